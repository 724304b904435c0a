"""Serialisation of a mixed model's random terms for the results JSON."""

from reportgen.analysis.records import Json, serialize_test
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.variance_components import (
    InterceptOnlyFit,
    RandomTermTests,
    VarianceComponents,
)


def serialize_random_terms(diagnostics: Diagnostics) -> Json:
    """Return the keys of the model of `diagnostics` that describe its random terms, if any."""
    if not diagnostics.model.design.formula.random:
        return {}
    tests, null_fit = diagnostics.get(RandomTermTests).tests, diagnostics.find(InterceptOnlyFit)
    null_model = null_fit and {
        "summary": null_fit.model.fit_statistics,
        "random_effects": [
            {"group": effects.design.group_name, "term": "Intercept", "sd": effects.sds[0]}
            for effects in null_fit.model.random_effects
        ],
    }
    return {
        "random_effects": serialize_random_effects(diagnostics),
        "random_correlations": serialize_random_correlations(diagnostics),
        "random_tests": [
            {"group": row.term.group.name, "term": row.slope and row.slope.name}
            | serialize_test(row.test)
            for row in tests
        ],
        "null_model": null_model,
    }


def serialize_random_effects(diagnostics: Diagnostics) -> list[Json]:
    """Serialise the SD of each random effect of the model of `diagnostics`."""
    table = diagnostics.find(VarianceComponents)
    return [
        {
            "group": component.effects.design.group_name,
            "levels": component.effects.design.level_count,
            "term": component.name,
            "sd": component.sd.estimate,
            "ci_low": component.sd.low,
            "ci_high": component.sd.high,
        }
        for component in (table.components if table else ())
    ]


def serialize_random_correlations(diagnostics: Diagnostics) -> list[Json]:
    """Serialise the correlations between the random effects of the model of `diagnostics`."""
    table = diagnostics.find(VarianceComponents)
    return [
        {
            "group": row.effects.design.group_name,
            "a": row.effects.design.effect_names[row.indices[0]],
            "b": row.effects.design.effect_names[row.indices[1]],
            "r": row.r.estimate,
            "ci_low": row.r.low,
            "ci_high": row.r.high,
        }
        for row in (table.correlations if table else ())
    ]
