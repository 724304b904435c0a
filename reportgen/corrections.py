"""The rules that changed after release 2.0.0, and which of them concern an earlier report."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import Any

from reportgen.analysis.core import Analysis
from reportgen.analysis.effects.engine import Effects
from reportgen.arrays import drop_redundant_factors
from reportgen.config.schema import Config
from reportgen.data.dataset import NumericColumn
from reportgen.diagnostics.base import Diagnostics
from reportgen.errors import ConfigKey, ReportError
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel

LEGACY_DEFAULTS = {"marginal_means": "balanced", "standard_errors": "classical"}
"""The settings that reproduce the defaults of releases 1.0.0 and 2.0.0."""

_DECIMAL_COMMA_LEVEL = re.compile(r"\[[-+]?[\d.]*\d,\d+\]")


def is_legacy_config(settings: Mapping[str, Any]) -> bool:
    """Return whether the stored `settings` are from release 2.0.0 or earlier.

    Every later release stores `marginal_means`, even at its default.
    """
    return "marginal_means" not in settings


@immutable
class Rerun:
    """An attempt to repeat the analysis of an earlier report.

    Attributes:
        settings: The config that the report stored, before migration.
        stored: The results that the report stored. They are untrusted, and may have any shape.
        answered_keys: The config keys that were set to read doubtful data as the report did.
        analysis: The repeated analysis; None if it failed with `error`.
        recomputed: The results JSON of `analysis`.
        changed_paths: The path of each stored result that differs from `recomputed`.
    """

    settings: Mapping[str, Any]
    stored: Mapping[str, Any]
    answered_keys: Collection[ConfigKey]
    analysis: Analysis | None = None
    recomputed: Mapping[str, Any] = field(default_factory=dict)
    changed_paths: Sequence[str] = ()
    error: ReportError | None = None

    @cached_property
    def diagnostics(self) -> list[Diagnostics]:
        """Those of the report's model and of each compared model."""
        if self.analysis is None:
            return []
        others = self.analysis.comparison.others if self.analysis.comparison else ()
        return [self.analysis.full_diagnostics, *(other.diagnostics for other in others)]

    @property
    def models(self) -> list[FittedModel]:
        return [diagnostics.model for diagnostics in self.diagnostics]

    @property
    def configs(self) -> list[Config]:
        """The configs of `models`."""
        if self.analysis is None:
            return []
        config = self.analysis.config
        return [config, *map(config.with_comparison_model, config.compare)]

    @property
    def verdicts(self) -> Mapping[str, str]:
        return self.recomputed.get("verdicts") or {}

    def has_changed_path(self, pattern: str) -> bool:
        """Return whether the regular expression `pattern` occurs in any of `changed_paths`."""
        return any(re.search(pattern, path) for path in self.changed_paths)

    def has_changed_verdict(self, name: str) -> bool:
        """Return whether the report's verdict on the check `name` differs from the present one."""
        stored = self.stored.get("verdicts")
        if not (isinstance(stored, dict) and self.verdicts):
            return False
        return stored.get(name) != self.verdicts.get(name)


@immutable
class Correction:
    """A changed rule. `applies_to` returns whether it concerns the report of a `Rerun`."""

    name: str
    description: str
    applies_to: Callable[[Rerun], bool]


def list_corrections(rerun: Rerun) -> list[str]:
    """Return the name and description of each changed rule that concerns the report of `rerun`."""
    return [f"{c.name}. {c.description}" for c in _CORRECTIONS if c.applies_to(rerun)]


def _has_factor_means(rerun: Rerun) -> bool:
    return bool(rerun.analysis and rerun.stored["model"].get("means"))


def _has_nested_factors(rerun: Rerun) -> bool:
    aliased = (d for d in rerun.diagnostics if d.model.parameters.aliased_indices)
    return any(p.outer_variables for d in aliased for p in Effects(d).predictors.values())


def _has_redundant_absorbed_factor(rerun: Rerun) -> bool:
    factors = (model.design.absorbed for model in rerun.models)
    return any(len(drop_redundant_factors(codes)) < len(codes) for codes in factors)


def _has_weights_with_classical_errors(rerun: Rerun) -> bool:
    return any(
        model.design.weights is not None
        and model.family.response_type.is_discrete
        and not model.options.cov_type.is_robust
        for model in rerun.models
    )


def _has_changed_condition(rerun: Rerun) -> bool:
    if rerun.has_changed_path(r"^data\.rows_used|summary\.n$"):
        return any(config.where for config in rerun.configs)
    validation = rerun.analysis and rerun.analysis.config.validation
    return bool(validation and validation.holdout) and rerun.has_changed_path(r"^validation\.n$")


def _has_changed_grouping(rerun: Rerun) -> bool:
    return rerun.has_changed_verdict("independence")


def _has_few_treated_clusters(rerun: Rerun) -> bool:
    has_untestable_term = any(d.inference.clustering.untestable_terms for d in rerun.diagnostics)
    lost_error = has_untestable_term and rerun.has_changed_path(r"std_error$")
    is_new_concern = rerun.verdicts.get("clusters") == "concern" and rerun.has_changed_verdict(
        "clusters"
    )
    return lost_error or is_new_concern


def _has_conditional_turning_point(rerun: Rerun) -> bool:
    if rerun.analysis is None:
        return False
    effects = rerun.analysis.effects
    names = (point["variable"] for point in rerun.recomputed["model"]["turning_points"])
    codes = (variable.expression.code for variable in effects.model.design.formula.variables)
    is_cyclic = any(re.search(r"\b(sin|cos)\(", code) for code in codes)
    return is_cyclic or any(effects.predictors[name].interacting_variables for name in names)


def _has_quasi_likelihood_ranking(rerun: Rerun) -> bool:
    comparison = rerun.analysis and rerun.analysis.comparison
    if not (comparison and comparison.others):
        return False
    return any(compared.has_quasi_likelihood for compared in comparison.columns)


def _has_missing_value_codes(rerun: Rerun) -> bool:
    return any(key[0] == "variables" for key in rerun.answered_keys)


def _has_percentages_and_other_rows(rerun: Rerun) -> bool:
    if rerun.analysis is None:
        return False
    validation = rerun.settings.get("validate")
    has_test_file = isinstance(validation, dict) and "data" in validation
    columns = rerun.analysis.inputs.dataset.columns.values()
    return (has_test_file or "predict" in rerun.settings) and any(
        isinstance(column, NumericColumn) and column.percent_scale for column in columns
    )


def _iter_stored_coefficient_names(rerun: Rerun) -> Iterator[str]:
    coefficients = rerun.stored["model"]["coefficients"]
    for coefficient in coefficients if isinstance(coefficients, list) else ():
        if isinstance(coefficient, dict):
            yield str(coefficient.get("name"))


def _had_decimal_comma_levels(rerun: Rerun) -> bool:
    had_levels = any(map(_DECIMAL_COMMA_LEVEL.search, _iter_stored_coefficient_names(rerun)))
    return had_levels and rerun.has_changed_path(r"^model\.coefficients")


def _has_new_factor(rerun: Rerun) -> bool:
    """Return whether a column that had one coefficient in the report is now a factor."""
    if rerun.analysis is None:
        return False
    design, names = rerun.analysis.design, set(_iter_stored_coefficient_names(rerun))
    return any(v.key in design.factors and v.name in names for v in design.formula.variables)


def _has_new_concern(rerun: Rerun) -> bool:
    is_separated = any(model.parameters.nonfinite_indices for model in rerun.models[:1])
    return is_separated or rerun.verdicts.get("clusters") == "concern"


_CORRECTIONS = (
    Correction(
        "Adjusted means",
        "The report's were checked with `marginal_means: balanced`. The default is now to average "
        "over the fitted rows.",
        _has_factor_means,
    ),
    Correction(
        "Nested factors",
        "The outer variable is now compared and tested by averaging within its nests, and inner "
        "levels are compared only within a nest.",
        _has_nested_factors,
    ),
    Correction(
        "Degrees of freedom of absorbed factors",
        "A factor that another absorbed factor determines now adds nothing to K. The report's "
        "standard errors were too large.",
        _has_redundant_absorbed_factor,
    ),
    Correction(
        "Weights in a logistic or count model",
        "They now imply HC1. The report's errors were checked with `standard_errors: classical`, "
        "which is right only if the weights count rows.",
        _has_weights_with_classical_errors,
    ),
    Correction(
        "Missing values in a condition",
        "`where` and `holdout` now use three-valued logic, so a row can meet `a == 1 or b == 1` "
        "although b is missing.",
        _has_changed_condition,
    ),
    Correction(
        "Independence",
        "A grouping that would widen a standard error by a quarter is now a concern, and crossings "
        "of factors are tested too.",
        _has_changed_grouping,
    ),
    Correction(
        "Few treated clusters",
        "An effect that rests on one cluster now has no standard error or test, and one that rests "
        "on fewer than five is a concern.",
        _has_few_treated_clusters,
    ),
    Correction(
        "Table 1 of clustered rows",
        "A column that is constant within clusters is now described once for each cluster.",
        lambda rerun: (
            rerun.has_changed_path(r"^descriptives")
            and any(config.clusters for config in rerun.configs[:1])
        ),
    ),
    Correction(
        "Cross-validated AUC",
        "It now counts only the pairs of an event and a non-event in the same fold.",
        lambda rerun: rerun.has_changed_path(r"^validation\.auc$"),
    ),
    Correction(
        "Turning points",
        "A sentence now gives the value at which an interacting variable is held, and describes a "
        "variable in sin or cos by its trend and its cycle.",
        _has_conditional_turning_point,
    ),
    Correction(
        "AIC in a comparison",
        "It is now left out for a Poisson model of a 0/1 or fractional response, which it cannot "
        "rank.",
        _has_quasi_likelihood_ranking,
    ),
    Correction(
        "Missing-value codes",
        "The data have values that may be codes for no answer. They were checked as real values, "
        "as the report took them; `reportgen check` lists them.",
        _has_missing_value_codes,
    ),
    Correction(
        "Percentages",
        "Rows to predict or test are now put on the fitted scale. If they stored a percentage "
        "differently from the fitted rows, the report was wrong by a factor of 100.",
        _has_percentages_and_other_rows,
    ),
    Correction(
        "An ivreg formula",
        "A number on both sides of the | is now an error. The report absorbed the columns after "
        "the |, and did not use them as instruments.",
        lambda rerun: rerun.error is not None and "ivreg" in rerun.error.message,
    ),
    Correction(
        "Totals",
        "The data have rows that may be totals or means of other rows. They were checked as "
        "observations, as the report took them; `reportgen check` lists them.",
        lambda rerun: ("data", "totals") in rerun.answered_keys,
    ),
    Correction(
        "Decimal commas",
        "A column of many values such as 32,5 is now read as numbers. The report took it as a "
        "factor.",
        _had_decimal_comma_levels,
    ),
    Correction(
        "Value labels",
        "A column whose rows nearly all have labels is now a factor. The report took it as "
        "numbers.",
        _has_new_factor,
    ),
    Correction(
        "Warnings",
        "Separation and few clusters are now concerns, like a failed check.",
        _has_new_concern,
    ),
)
