"""The `Analysis` class, which connects a report's inputs to each capability."""

from collections.abc import Callable, Mapping
from functools import cached_property
from operator import call
from typing import TYPE_CHECKING

from reportgen.analysis.descriptives.incomplete_rows import IncompleteRows, compare_incomplete_rows
from reportgen.analysis.descriptives.units import check_observation_name
from reportgen.analysis.effects.difference_in_differences import (
    DifferenceInDifferences,
    estimate_differences_in_differences,
)
from reportgen.analysis.effects.johnson_neyman import JohnsonNeyman, compute_johnson_neyman
from reportgen.analysis.effects.three_way import ThreeWayEffects, compute_three_way_effects
from reportgen.analysis.experiments.detection import has_planned_levels
from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.analysis.model_checking.recommendations import recommend_changes
from reportgen.analysis.model_checking.sensitivity import (
    Sensitivity,
    refit_without_influential_rows,
)
from reportgen.analysis.model_fit import ModelFit
from reportgen.analysis.records import Json
from reportgen.diagnostics.base import CheckResults
from reportgen.diagnostics.correlations import (
    Correlations,
    compute_correlations,
    list_numeric_predictors,
)
from reportgen.diagnostics.sums_of_squares import Anova
from reportgen.errors import attach_config_key
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable
from reportgen.models.capabilities import require_capability
from reportgen.models.qr_model import HasSumsOfSquares
from reportgen.threads import limit_blas_threads, map_in_threads

if TYPE_CHECKING:
    from reportgen.analysis.comparison.hierarchical_regression import ModelStep
    from reportgen.analysis.comparison.model_comparison import ModelComparison, ModelSpec
    from reportgen.analysis.descriptives.table_one import TableOne
    from reportgen.analysis.event_study.estimation import EventStudy
    from reportgen.analysis.experiments.coded_model import CodedModel
    from reportgen.analysis.focal.focal_effect import FocalEffect
    from reportgen.analysis.importance.relative_importance import Importance
    from reportgen.analysis.imputation.complete_cases import CompleteCaseFit
    from reportgen.analysis.inverse_prediction.estimation import InversePredictions
    from reportgen.analysis.mediation.estimation import Mediation
    from reportgen.analysis.model_checking.box_cox import BoxCox
    from reportgen.analysis.optimization.optimum import Optimum
    from reportgen.analysis.prediction.predictions import Predictions
    from reportgen.analysis.selection.best_subsets import Subset
    from reportgen.analysis.subgroups.estimation import Subgroup
    from reportgen.analysis.time_series.series import TimeSeries
    from reportgen.analysis.unadjusted.estimation import UnadjustedEffect
    from reportgen.analysis.validation.base import Validation
    from reportgen.analysis.visits.visit_effects import VisitEffects


@immutable
class Analysis(ModelFit):
    """All numerical results of one report. Each is computed on first access and cached.

    An optional analysis is imported only if the config asks for it.
    """

    @limit_blas_threads()
    def compute_all(self) -> None:
        """Compute the fit and each configured analysis, to raise any `ReportError` now."""
        check_observation_name(self.inputs, self.complete_rows)
        _ = self.diagnostics, self.best_subsets, self.box_cox, self.steps
        _ = self.descriptives, self.comparison, self.hypotheses, self.predictions, self.validation
        _ = self.unadjusted, self.subgroups, self.mediation
        _ = self.importance, self.inverse_predictions, self.optimum
        self.response_results.compute_all()
        _ = self.inputs.resolved.at and self.effects.predictors

    @limit_blas_threads()
    def precompute_diagnostics(self, with_verdicts: bool) -> None:
        """Run concurrently the passes over the data that nearly every report needs.

        `with_verdicts` includes the assumption checks.
        """
        diagnostics = self.diagnostics
        passes: list[Callable[[], object]] = [
            lambda: (diagnostics.summary, with_verdicts and diagnostics.check_results),
            lambda: (
                self.correlations,
                (anova := diagnostics.find(Anova)) and anova.repeated_rows,
                with_verdicts and self.effects.predictors,
            ),
        ]
        if with_verdicts:
            passes = self.response_results.schedule_passes(passes)
        map_in_threads(call, passes, self.model.n)

    @cached_property
    def complete_case_fit(self) -> "CompleteCaseFit | None":
        if not self.imputation:
            return None
        from reportgen.analysis.imputation.complete_cases import fit_complete_cases

        return fit_complete_cases(self.imputation, self.effects, self.inputs.resolved.roles)

    @cached_property
    def response_results(self) -> "ResponseResults":
        response_type = self.model.family.response_type
        return response_type.resolve_extension("results", ResponseResults)(self)

    @property
    def differences_in_differences(self) -> list[DifferenceInDifferences]:
        return estimate_differences_in_differences(self.effects)

    @property
    def three_way_effects(self) -> list[ThreeWayEffects]:
        return compute_three_way_effects(self.effects)

    @property
    def johnson_neyman(self) -> list[JohnsonNeyman]:
        return compute_johnson_neyman(self.effects)

    @cached_property
    def event_study(self) -> "EventStudy | None":
        if not (self.options.focal_predictor and self.design.formula.absorbed):
            return None
        if self.config.mediators:  # the path would be of the direct effects alone
            return None
        from reportgen.analysis.event_study.estimation import estimate_event_study

        return estimate_event_study(self.effects)

    @cached_property
    def focal_effect(self) -> "FocalEffect | None":
        """The effect of the focal predictor, unless `event_study` describes it."""
        if not self.options.focal_predictor or self.event_study:
            return None
        from reportgen.analysis.focal.focal_effect import estimate_focal_effect

        return estimate_focal_effect(self.effects)

    @cached_property
    def visit_effects(self) -> "VisitEffects | None":
        if not self.options.repeated:
            return None
        from reportgen.analysis.visits.visit_effects import estimate_visit_effects

        return estimate_visit_effects(self.effects)

    @cached_property
    def unadjusted(self) -> "list[UnadjustedEffect]":
        if not self.config.unadjusted or not self.model.has_contrasts:
            return []
        from reportgen.analysis.unadjusted.estimation import estimate_unadjusted_effects

        return estimate_unadjusted_effects(self.effects)

    @cached_property
    def subgroups(self) -> "list[Subgroup]":
        resolved = self.inputs.resolved
        if not (
            (focal := resolved.focal_predictor) and resolved.subgroups and self.model.has_contrasts
        ):
            return []
        from reportgen.analysis.subgroups.estimation import estimate_subgroup

        return [
            estimate_subgroup(self.effects, focal, v, resolved.roles) for v in resolved.subgroups
        ]

    @cached_property
    def mediation(self) -> "Mediation | None":
        resolved = self.inputs.resolved
        if not resolved.mediators:
            return None
        from reportgen.analysis.mediation.estimation import estimate_mediation

        with attach_config_key("mediators"):
            return estimate_mediation(self.effects, resolved.mediators, resolved.roles, resolved.at)

    @cached_property
    def importance(self) -> "Importance | None":
        if not self.config.importance:
            return None
        from reportgen.analysis.importance.relative_importance import estimate_importance

        with attach_config_key("importance"):
            return estimate_importance(self.model)

    @cached_property
    def inverse_predictions(self) -> "InversePredictions | None":
        if not self.config.inverse_prediction:
            return None
        from reportgen.analysis.inverse_prediction.estimation import estimate_inverse_predictions

        with attach_config_key("inverse_prediction"):
            return estimate_inverse_predictions(self.effects, self.inputs)

    @cached_property
    def coded_model(self) -> "CodedModel | None":
        config = self.config
        if config.focal_predictor or config.imputation or not has_planned_levels(self.model):
            return None
        from reportgen.analysis.experiments.coded_model import estimate_coded_model

        return estimate_coded_model(self.effects)

    @cached_property
    def optimum(self) -> "Optimum | None":
        if not (goals := self.config.optimize):
            return None
        from reportgen.analysis.optimization.optimum import find_optimum

        others = {key: Analysis(inputs) for key, inputs in self.inputs.other_responses.items()}
        analyses = {key: others.get(key, self) for key in goals}
        with attach_config_key("optimize"):
            return find_optimum(goals, {key: (a.effects, a.inputs) for key, a in analyses.items()})

    @cached_property
    def table_one(self) -> "TableOne":
        from reportgen.analysis.descriptives.table_one import describe_sample

        with attach_config_key("describe_by"):
            survey = self.inputs.resolved.survey
            return describe_sample(self.inputs, self.design, survey.weights if survey else None)

    @property
    def descriptives(self) -> "TableOne | None":
        """`table_one`, if a key of the config asks for it."""
        config = self.config
        is_requested = config.describe or config.describe_by or config.layout == "paper"
        return self.table_one if is_requested else None

    @cached_property
    def incomplete_rows(self) -> IncompleteRows | None:
        return compare_incomplete_rows(self.inputs, self.design)

    @cached_property
    def correlations(self) -> Correlations:
        design = self.full_model.design
        has_mean = self.full_model.scale.has_observed_mean
        columns = list_numeric_predictors(design) if has_mean else []
        return compute_correlations(self.full_model, columns)

    @property
    def check_results(self) -> CheckResults | None:
        return self.diagnostics.check_results

    @cached_property
    def recommendations(self) -> dict[str, list[Recommendation]]:
        compared = self.comparison.others if self.comparison else ()
        other_models = [self.full_model, *(other.diagnostics.model for other in compared)]
        return recommend_changes(
            self.effects, self.config, self.inputs.resolved.roles, other_models
        )

    @cached_property
    def sensitivity(self) -> Sensitivity | None:
        return refit_without_influential_rows(self.effects)

    @cached_property
    def best_subsets(self) -> "list[Subset] | None":
        if not self.config.best_subsets:
            return None
        from reportgen.analysis.selection.best_subsets import find_best_subsets

        with attach_config_key("best_subsets"):
            advice = "Use `selection`, with `criterion: bic`."
            model = require_capability(self.full_model, HasSumsOfSquares, "best_subsets", advice)
            return find_best_subsets(model)

    @cached_property
    def box_cox(self) -> "BoxCox | None":
        if not self.config.box_cox:
            return None
        from reportgen.analysis.model_checking.box_cox import estimate_box_cox

        with attach_config_key("box_cox"):
            return estimate_box_cox(require_capability(self.model, HasSumsOfSquares, "box_cox"))

    @cached_property
    def comparison(self) -> "ModelComparison | None":
        config = self.config
        # With `steps` and no `compare`, `table` configures the table of steps.
        if not (config.compare or (config.table and not config.steps)):
            return None
        from reportgen.analysis.comparison.model_comparison import compare_models
        from reportgen.analysis.inputs.comparison_specs import attach_model_name

        base, comparison_inputs = self.inputs.build_comparison_inputs(self.model.design.formula)
        others = {}
        for name, inputs in comparison_inputs.items():
            with attach_model_name(name):
                others[name] = Analysis(inputs).model_spec
        with attach_config_key("compare"):
            return compare_models(Analysis(base).model_spec, others)

    @property
    def model_spec(self) -> "ModelSpec":
        from reportgen.analysis.comparison.model_comparison import ModelSpec

        return ModelSpec(self.config, self.inputs.resolved, self.design, self.options)

    @cached_property
    def steps(self) -> "tuple[ModelStep, ...]":
        if not self.config.steps:
            return ()
        from reportgen.analysis.comparison.hierarchical_regression import fit_steps

        with attach_config_key("steps"):
            return fit_steps(self.design, self.options, self.config.steps)

    @cached_property
    def hypotheses(self) -> EstimateTable | None:
        if not self.config.hypotheses:
            return None
        from reportgen.analysis.hypotheses.linear_combinations import estimate_hypotheses

        return estimate_hypotheses(self.inference, self.full_model.design, self.config.hypotheses)

    @cached_property
    def predictions(self) -> "Predictions | None":
        if (new_rows := self.inputs.new_rows) is None:
            return None
        from reportgen.analysis.prediction.predictions import predict_configured_rows

        with attach_config_key("predict"):
            return predict_configured_rows(self.inference, self.inputs, new_rows)

    @cached_property
    def time_series(self) -> "TimeSeries | None":
        if not self.config.time:
            return None
        from reportgen.analysis.time_series.series import compute_time_series

        return compute_time_series(self.inference, self.inputs, self.predictions)

    @cached_property
    def validation(self) -> "Validation | None":
        if self.config.validation is None:
            return None
        from reportgen.analysis.validation.cross_validation import validate_model

        inference = self.inference
        with attach_config_key("validate"):
            return validate_model(
                inference, self.inputs, lambda training: Analysis(training).inference
            )

    @property
    def validation_metrics(self) -> Mapping[str, float]:
        """The validation metrics under their JSON keys. Empty without `validate`."""
        return self.validation.metrics if self.validation else {}


@immutable
class ResponseResults:
    """The extension point for the results of `analysis` that only some kinds of response have."""

    analysis: Analysis

    def compute_all(self) -> None:
        """Compute the configured results, to raise any `ReportError` now."""

    def schedule_passes(self, passes: list[Callable[[], object]]) -> list[Callable[[], object]]:
        """Return the concurrent passes over the data. The first of `passes` runs the checks."""
        return passes

    def extend_results(self, results: Json) -> Json:
        """Return the results JSON, given the `results` that every response has."""
        return results
