"""Serialisation of an event study for the results JSON."""

from reportgen.analysis.effects.serialization import get_difference_columns
from reportgen.analysis.event_study.estimation import EventStudy
from reportgen.analysis.records import Json, build_records, serialize_test
from reportgen.models.scale import EffectScale


def serialize_event_study(study: EventStudy, scale: EffectScale) -> Json:
    """Return the "event_study" key for `study`, with any ratios of `scale`."""
    (average_effect,) = build_records(**get_difference_columns(scale, study.average_effect))
    path = get_difference_columns(scale, study.path)
    return {
        "event_study": {
            "variable": study.predictor.name,
            "reference": study.predictor.reference,
            "identified": study.is_identified,
            "pre_trend": serialize_test(study.pre_trend),
            "average_effect": average_effect,
            "path": build_records(level=study.predictor.levels, n=study.row_counts, **path),
        }
    }
