"""The findings of an analysis, by topic, and the functions that produce them."""

from collections.abc import Callable, Iterator
from dataclasses import field
from enum import StrEnum, auto
from pkgutil import resolve_name

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.immutable import immutable


class Topic(StrEnum):
    """A part of a report that states findings, in the order of the first page."""

    SAMPLE = auto()  # rows that the analyst left out
    ANSWER = auto()  # the answer to the study's question
    FIT = auto()
    WARNING = auto()
    CAVEAT = auto()
    EFFECT = auto()  # significant effects, strongest first
    REMARK = auto()  # effects that are inconclusive or not identified
    PREDICTION = auto()
    CONCERN = auto()  # failed checks
    ROBUSTNESS = auto()
    INTERACTION = auto()  # stated in the APA results only


FIRST_PAGE_TOPICS = tuple(topic for topic in Topic if topic != Topic.INTERACTION)

# Each function takes an Analysis and yields findings. It is named as "module:function" in this
# package, so that it is imported only when its topic is needed. The module of the same name in
# `report/findings/` words its findings.
FINDERS: dict[Topic, list[str]] = {
    Topic.SAMPLE: ["warnings:find_excluded_rows", "imputation:find_imputed_data"],
    Topic.ANSWER: [
        "event_study:find_event_study_results",
        "mediation:find_mediation",
        "focal:find_focal_effect",
        "visits:find_visit_results",
        "response:find_response_answers",
        "subgroups:find_subgroup_interactions",
        "focal:find_omitted_interactions",
        "inverse_prediction:find_inverse_predictions",
        "optimum:find_best_settings",
        "importance:find_leading_shares",
        "experiments:find_active_effects",
    ],
    Topic.FIT: [
        "random_effects:find_grouped_design",
        "visits:find_repeated_design",
        "survey:find_sample_design",
        "fit:find_overall_fit",
        "instruments:find_instrument_design",
        "response:find_response_descriptions",
        "random_effects:find_variance_shares",
    ],
    Topic.WARNING: [
        "instruments:find_weak_instruments",
        "warnings:find_model_warnings",
        "warnings:find_stale_group",
        "imputation:find_unconverged_imputation",
        "random_effects:find_reused_ids",
        "random_effects:find_singular_terms",
    ],
    Topic.CAVEAT: [
        "instruments:find_exclusion_restriction",
        "warnings:find_selection",
        "warnings:find_incomplete_rows",
        "warnings:find_imputable_rows",
        "visits:find_missing_visits",
    ],
    Topic.EFFECT: ["associations:find_significant_effects"],
    Topic.REMARK: [
        "associations:find_inconclusive_effects",
        "identification:find_unidentified_effects",
    ],
    Topic.PREDICTION: [
        "forecast:find_forecast",
        "fit:find_precision",
        "response:find_response_precision",
        "validation:find_validation_accuracy",
    ],
    Topic.CONCERN: ["checks:find_failed_checks"],
    Topic.ROBUSTNESS: [
        "checks:find_other_checks",
        "influence:find_unusual_rows",
        "influence:find_sensitivity",
        "imputation:find_complete_case_differences",
    ],
    Topic.INTERACTION: ["interactions:find_interactions"],
}
# A module that is named here is imported only if its condition holds.
_MODULE_CONDITIONS: dict[str, Callable[[Analysis], object]] = {
    "event_study": lambda analysis: analysis.event_study,
    "instruments": lambda analysis: analysis.design.formula.instruments,
    "focal": lambda analysis: analysis.focal_effect,
    "subgroups": lambda analysis: analysis.subgroups,
    "experiments": lambda analysis: analysis.coded_model,
    "optimum": lambda analysis: analysis.optimum,
    "importance": lambda analysis: analysis.importance,
    "inverse_prediction": lambda analysis: analysis.inverse_predictions,
    "imputation": lambda analysis: analysis.imputation,
    "mediation": lambda analysis: analysis.mediation,
    "visits": lambda analysis: analysis.visit_effects,
    "random_effects": lambda analysis: analysis.design.formula.random,
    "survey": lambda analysis: analysis.options.survey,
    "forecast": lambda analysis: analysis.config.time,
    "validation": lambda analysis: analysis.validation,
}
_TOPICS_OF_EXACT_FIT = (Topic.SAMPLE, Topic.WARNING, Topic.CAVEAT)
_MODULES_OF_EXACT_FIT = ("experiments", "optimum", "inverse_prediction")  # they need no error


@immutable
class Findings:
    """The findings of `analysis`. Those of each topic are computed on first use."""

    analysis: Analysis
    _cache: dict[Topic, list[Finding]] = field(default_factory=dict, init=False)

    def get(self, *topics: Topic) -> list[Finding]:
        """Return the findings of `topics`, in that order."""
        for topic in topics:
            if topic not in self._cache:
                self._cache[topic] = list(self._run_finders(topic))
        return [finding for topic in topics for finding in self._cache[topic]]

    def _run_finders(self, topic: Topic) -> Iterator[Finding]:
        is_excluded = self.analysis.model.is_exact and topic not in _TOPICS_OF_EXACT_FIT
        for name in FINDERS[topic]:
            module = name.partition(":")[0]
            if is_excluded and module not in _MODULES_OF_EXACT_FIT:
                continue
            condition = _MODULE_CONDITIONS.get(module)
            if condition is None or condition(self.analysis):
                yield from resolve_name(f"{__package__}.{name}")(self.analysis)
