"""Serialisation of a mediation analysis for the results JSON."""

from reportgen.analysis.mediation.estimation import MediatedEffect, Mediation
from reportgen.analysis.model_serialization import serialize_coefficients
from reportgen.analysis.records import Json, build_records, get_estimate_columns

EFFECT_KEYS = ("indirect", "total_indirect", "direct", "total", "moderation_index")
_ESTIMATE_KEYS = ("estimate", "std_error", "df", "p_value", "ci_low", "ci_high")


def serialize_mediation(mediation: Mediation) -> Json:
    """Return the "mediation" key: the effects of `mediation`, and its mediators' models."""
    effects = {
        key: [_serialize_effect(mediation, effect) for effect in getattr(mediation, key)]
        for key in EFFECT_KEYS
    }
    models = [
        {
            "response": equation.model.design.formula.response.name,
            "terms": [term.name for term in equation.model.design.formula.terms],
            "summary": equation.diagnostics.summary,
            "coefficients": serialize_coefficients(equation.diagnostics),
        }
        for equation in mediation.equations[:-1]
    ]
    bootstrap = mediation.resamples.settings.model_dump()
    return {"mediation": {**effects, "bootstrap": bootstrap, "models": models}}


def _serialize_effect(mediation: Mediation, effect: MediatedEffect) -> Json:
    (estimate,) = build_records(**get_estimate_columns(effect.estimates))
    record = {
        "through": [mediator.name for mediator in effect.through],
        "level": effect.level,
        "at": {n: mediation.moderators[n].serialize_value(v) for n, v in effect.at.items()},
    }
    if effect.moderator:
        record |= {"moderator": effect.moderator.name, "moderator_level": effect.moderator_level}
    return record | {key: estimate[key] for key in _ESTIMATE_KEYS}
