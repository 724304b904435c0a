"""Hierarchical regression: blocks of terms added in order, with a test of each block."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from reportgen.analysis.comparison.model_comparison import compute_r_squared_change
from reportgen.diagnostics.base import Diagnostics, build_diagnostics
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.design import Design
from reportgen.formula.parsing import find_terms
from reportgen.formula.terms import Formula, Term
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.inference.nesting import compare_nested_models
from reportgen.models.options import ModelOptions
from reportgen.models.registry import fit_model

_FIT_METRICS = ("r_squared_within", "r_squared", "r_squared_marginal", "log_likelihood")


@immutable
class ModelStep:
    """The model after one block of terms is added, with the test of that block."""

    number: int
    title: str  # the step's name in the config, or ""
    terms: tuple[Term, ...]  # the terms that this step adds
    diagnostics: Diagnostics
    test: JointTest
    r_squared_change: float

    @property
    def name(self) -> str:
        return self.title or f"Step {self.number}"

    @property
    def metric_name(self) -> str | None:
        """The key of the goodness-of-fit statistic in the model's summary."""
        summary = self.diagnostics.inference.fit_statistics
        return next((name for name in _FIT_METRICS if name in summary), None)


def fit_steps(
    design: Design, options: ModelOptions, setting: Mapping[str, str] | Sequence[str]
) -> tuple[ModelStep, ...]:
    """Fit one model with `options` for each block of terms in `setting`, on all rows of `design`.

    Terms that no block lists form a final step.
    """
    formula, entered = design.formula, set[int]()
    steps: list[ModelStep] = []
    metric_name = "r_squared_within" if formula.absorbed else "r_squared"
    has_null_model = formula.intercept or formula.implicit_constant
    previous = fit_model(design.select_terms(()), options) if has_null_model else None
    for title, added in _parse_blocks(formula, setting):
        entered.update(added)
        model = fit_model(
            design.select_terms(entered), options, [previous.design] if previous else []
        )
        diagnostics = build_diagnostics(model)
        if previous:
            test = compare_nested_models(diagnostics.inference, previous)
            test = test or JointTest(0, model.test_df)
            change = compute_r_squared_change(previous, model, metric_name)
            if len(diagnostics.inference.fits) > 1 and not np.isnan(change):
                before = steps[-1].diagnostics.summary[metric_name] if steps else 0
                change = max(diagnostics.summary[metric_name] - before, 0)
        else:
            test, change = (
                diagnostics.inference.overall_test,
                diagnostics.inference.fit_statistics.get(metric_name, np.nan),
            )
        terms = tuple(formula.terms[i] for i in added)
        steps.append(ModelStep(len(steps) + 1, title, terms, diagnostics, test, change))
        previous = model
    return tuple(steps)


def _parse_blocks(
    formula: Formula, setting: Mapping[str, str] | Sequence[str]
) -> list[tuple[str, list[int]]]:
    """Return each step's title and new term indices. Terms of earlier steps are skipped."""
    blocks, remaining = [], set(range(len(formula.terms)))
    for key, text in setting.items() if isinstance(setting, Mapping) else enumerate(setting):
        with attach_config_key("steps", key):
            if formula.random and re.search(r"(^|\+)\s*\([^()]*\|", text):
                raise ReportError(
                    "every step has all the random terms, so list only fixed terms. To test a "
                    "random term, use `compare`."
                )
            if not (added := sorted(remaining.intersection(find_terms(formula, text)))):
                raise ReportError(f'"{text}" adds no term to the steps before it. Remove it.')
        blocks.append((key if isinstance(key, str) else "", added))
        remaining.difference_update(added)
    if remaining:
        blocks.append(("", sorted(remaining)))
    return blocks
