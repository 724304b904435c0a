"""Serialisation of the results that each equation of a model has, with a key for its outcome."""

from collections.abc import Mapping

from reportgen.analysis.core import Analysis
from reportgen.analysis.focal.serialization import serialize_focal_effect
from reportgen.analysis.records import Json
from reportgen.analysis.subgroups.serialization import serialize_subgroups
from reportgen.analysis.unadjusted.serialization import serialize_unadjusted


def serialize_equations(analysis: Analysis, equations: Mapping[str, Analysis]) -> Json:
    """Return the focal, unadjusted and subgroup effects of `analysis`, for each of `equations`."""
    results = serialize_focal_effect(analysis.focal_effect)
    for outcome, equation in equations.items():
        scale = equation.model.scale
        if focal := serialize_focal_effect(equation.focal_effect).get("focal_effect"):
            for key in (key for key in ("crude", "adjusted") if key in focal):
                results["focal_effect"].setdefault(key, []).extend(
                    _add_outcome(focal[key], outcome)
                )
        if records := serialize_unadjusted(equation.unadjusted, scale).get("unadjusted"):
            results.setdefault("unadjusted", []).extend(_add_outcome(records, outcome))
        if records := serialize_subgroups(equation.subgroups, scale).get("subgroups"):
            merged = results.setdefault("subgroups", [r | {"effects": []} for r in records])
            for target, record in zip(merged, records, strict=True):
                target["effects"] += _add_outcome(record["effects"], outcome)
    return results


def _add_outcome(records: list[Json], outcome: str) -> list[Json]:
    return [{"outcome": outcome, **record} for record in records]
