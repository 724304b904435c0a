"""Findings on unusual rows, and on whether the conclusions depend on them."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import judge_test
from reportgen.analysis.model_checking.sensitivity import (
    ChangedTest,
    Sensitivity,
    has_own_estimates,
)
from reportgen.arrays import IntArray
from reportgen.diagnostics.checks.outliers import Outliers
from reportgen.diagnostics.influence import Influence
from reportgen.formula.design import Design
from reportgen.immutable import immutable

MAX_ROWS_NAMED = 3


@immutable
class UnusualRows(Finding):
    """The indices of the rows with a large residual, and of those with a high leverage."""

    large_residual_indices: IntArray
    high_leverage_indices: IntArray
    only_residual: float | None = (
        None  # its absolute standardised value, if no other row is flagged
    )
    is_outlier: bool | None = None  # whether the outlier test rejects; None without that test

    kind = "unusual_rows"


@immutable
class SensitivityToRows(Finding):
    """The conclusions that change in a refit without the most influential rows."""

    sensitivity: Sensitivity
    changed_tests: list[ChangedTest]  # without those of covariates
    # The indices of the coefficients whose change no changed test of their own term states.
    coefficient_indices: list[int]
    has_significant_predictor: bool  # in the fit to all rows

    kind = "sensitivity"

    @property
    def is_warning(self) -> bool:
        return bool(self.changed_tests or self.coefficient_indices)


def summarize_unusual_rows(analysis: Analysis) -> UnusualRows:
    """Return the flagged rows of `analysis`, whose model must have leverages."""
    influence = analysis.diagnostics.get(Influence)
    flagged = influence.flagged_indices
    large_residual = flagged[influence.has_large_residual[flagged]]
    high_leverage = flagged[influence.has_high_leverage[flagged]]
    if len(large_residual) != 1 or len(high_leverage):
        return UnusualRows(large_residual, high_leverage)
    residual = abs(float(influence.standardised[large_residual[0]]))
    outliers = analysis.diagnostics.find(Outliers)
    p_value = outliers.check.p_value if outliers else np.nan
    is_outlier = None if np.isnan(p_value) else bool(p_value < analysis.config.alpha)
    return UnusualRows(large_residual, high_leverage, residual, is_outlier)


def find_unusual_rows(analysis: Analysis) -> Iterator[Finding]:
    """Yield the flagged rows of `analysis`, if they were checked and are few enough to name."""
    influence, checks = analysis.diagnostics.find(Influence), analysis.check_results
    is_unchecked = checks is None or checks.statuses.get(Outliers.name) == "unchecked"
    if influence and not is_unchecked and len(influence.flagged_indices) <= MAX_ROWS_NAMED:
        yield summarize_unusual_rows(analysis)


def _is_basis_coefficient(design: Design, index: int) -> bool:
    """Return whether coefficient `index` is of a spline or polynomial basis, and so arbitrary."""
    parts = design.get_model_column(index).parts
    return any(part and variable.key not in design.factors for variable, part in parts)


def find_sensitivity(analysis: Analysis) -> Iterator[Finding]:
    """Yield the refit of `analysis` without its most influential rows, if there is one."""
    if (sensitivity := analysis.sensitivity) is None:
        return
    design, effects = analysis.model.design, analysis.effects
    stated_names = [{*test.names} for test in sensitivity.changed_tests if test.role == "effect"]
    own_names = {name for name, p in effects.predictors.items() if has_own_estimates(effects, p)}
    changed_tests = [
        test
        for test in (*sensitivity.changed_tests, *sensitivity.changed_estimates)
        if not effects.is_covariate(*test.names)
        and not (effects.focal_predictor and test.role == "main effect")
    ]
    coefficient_indices = [
        index
        for term, indices in zip(design.formula.terms, design.term_coefficients, strict=True)
        if len(indices) > 1 or {*term.columns} not in stated_names
        if not (
            effects.is_covariate(*term.columns)
            or (len(term.columns) == 1 and term.columns[0] in own_names)
        )
        for index in indices
        if sensitivity.coefficient_changes[index] and not _is_basis_coefficient(design, index)
    ]
    tests = (*effects.variable_tests.values(), *effects.effect_tests.values())
    is_any_significant = any(judge_test(effects, test).is_significant for test in tests)
    yield SensitivityToRows(sensitivity, changed_tests, coefficient_indices, is_any_significant)
