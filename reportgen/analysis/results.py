"""Assembly of the results JSON from the serialiser of each capability.

A serialiser returns its top-level keys, or an empty dict if it has no result. The keys are a stored
format: add keys, but never rename one.
"""

from pkgutil import resolve_name

from reportgen.analysis.comparison.serialization import serialize_comparison, serialize_steps
from reportgen.analysis.core import Analysis
from reportgen.analysis.descriptives.serialization import (
    serialize_correlations,
    serialize_descriptives,
    serialize_incomplete_rows,
)
from reportgen.analysis.hypotheses.serialization import serialize_hypotheses
from reportgen.analysis.inputs.serialization import serialize_inputs
from reportgen.analysis.model_checking.serialization import (
    serialize_box_cox,
    serialize_sensitivity,
    serialize_verdicts,
)
from reportgen.analysis.model_serialization import serialize_model
from reportgen.analysis.notices.serialization import serialize_notices
from reportgen.analysis.prediction.serialization import serialize_predictions
from reportgen.analysis.records import Json
from reportgen.analysis.selection.serialization import serialize_best_subsets, serialize_selection
from reportgen.analysis.validation.serialization import serialize_validation
from reportgen.analysis.visits.serialization import serialize_visits
from reportgen.threads import limit_blas_threads
from reportgen.version import VERSION

FORMAT_VERSION = 1
# For each attribute of `Analysis` that is usually None, its serialiser, which is imported on use.
_OPTIONAL_SERIALIZERS = {
    "mediation": "mediation.serialization:serialize_mediation",
    "coded_model": "experiments.serialization:serialize_coded_model",
    "optimum": "optimization.serialization:serialize_optimum",
    "importance": "importance.serialization:serialize_importance",
    "inverse_predictions": "inverse_prediction.serialization:serialize_inverse_predictions",
}


@limit_blas_threads()
def build_results(analysis: Analysis) -> Json:
    """Return the results JSON of `analysis`."""
    at, omitted_sections = analysis.inputs.resolved.at, analysis.inference.traits.omitted_sections
    correlations = serialize_correlations(analysis.correlations, analysis.design)
    results = {
        "format_version": FORMAT_VERSION,
        "reportgen_version": VERSION,
        **serialize_inputs(analysis.inputs, analysis.sample),
        **serialize_notices(analysis),
        **({} if "correlations" in omitted_sections else correlations),
        "model": serialize_model(analysis.effects),
        **_serialize_question(analysis),
        **_serialize_optional_results(analysis),
        **_serialize_imputation(analysis),
        **serialize_visits(analysis.visit_effects),
        **serialize_verdicts(analysis.check_results, analysis.recommendations),
        **serialize_sensitivity(analysis.sensitivity, analysis.model),
        **serialize_descriptives(analysis.descriptives),
        **serialize_incomplete_rows(analysis.incomplete_rows),
        **serialize_selection(analysis.selection, analysis.full_diagnostics, at),
        **serialize_best_subsets(analysis.best_subsets, analysis.design),
        **serialize_steps(analysis.steps, at),
        **serialize_comparison(analysis.comparison, analysis.model, at),
        **serialize_predictions(analysis.predictions),
        **serialize_validation(analysis.validation),
        **serialize_box_cox(analysis.box_cox),
        **serialize_hypotheses(analysis.hypotheses, analysis.config.hypotheses),
    }
    return analysis.response_results.extend_results(results)


def _serialize_question(analysis: Analysis) -> Json:
    """Return the keys of `analysis` for `focal_predictor`, `unadjusted` and `subgroups`."""
    if not (analysis.config.focal_predictor or analysis.config.unadjusted):
        return {}
    from reportgen.analysis.event_study.serialization import serialize_event_study
    from reportgen.analysis.focal.serialization import serialize_focal_effect
    from reportgen.analysis.subgroups.serialization import serialize_subgroups
    from reportgen.analysis.unadjusted.serialization import serialize_unadjusted

    scale = analysis.model.scale
    return {
        **serialize_focal_effect(analysis.focal_effect),
        **(serialize_event_study(analysis.event_study, scale) if analysis.event_study else {}),
        **serialize_unadjusted(analysis.unadjusted, scale),
        **serialize_subgroups(analysis.subgroups, scale),
    }


def _serialize_optional_results(analysis: Analysis) -> Json:
    results: Json = {}
    for attribute, serializer in _OPTIONAL_SERIALIZERS.items():
        if (result := getattr(analysis, attribute)) is not None:
            results |= resolve_name(f"{__package__}.{serializer}")(result)
    return results


def _serialize_imputation(analysis: Analysis) -> Json:
    if analysis.imputation is None:
        return {}
    from reportgen.analysis.imputation.serialization import serialize_imputation

    return serialize_imputation(analysis.imputation, analysis.complete_case_fit)
