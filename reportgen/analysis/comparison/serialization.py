"""Serialisation of hierarchical regression and model comparison for the results JSON."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.model_serialization import serialize_model
from reportgen.analysis.records import Json, serialize_test
from reportgen.models.base import FittedModel

if TYPE_CHECKING:
    from reportgen.analysis.comparison.hierarchical_regression import ModelStep
    from reportgen.analysis.comparison.model_comparison import ModelComparison


def serialize_steps(steps: "Sequence[ModelStep]", at: Mapping[str, tuple[str, ...]]) -> Json:
    """Return the "steps" key, unless `steps` is empty.

    Each model's effects are evaluated at the values in `at`.
    """
    records = [
        {
            "name": step.name,
            "terms": [term.name for term in step.terms],
            "r_squared_change": step.r_squared_change,
            "f_test": serialize_test(step.test),
            "model": serialize_model(Effects(step.diagnostics, at)),
        }
        for step in steps
    ]
    return {"steps": records} if records else {}


def serialize_comparison(
    comparison: "ModelComparison | None", model: FittedModel, at: Mapping[str, tuple[str, ...]]
) -> Json:
    """Return the "comparison" key, unless `comparison` is None.

    "comparison_base" is added if the report's `model` was refitted on fewer rows. Each model's
    effects are evaluated at the values in `at`.
    """
    if comparison is None:
        return {}
    records = [
        {
            "name": other.name,
            "model": serialize_model(Effects(other.diagnostics, at)),
            "relation": other.relation,
            "r_squared_change": other.r_squared_change,
            "f_test": serialize_test(other.test) if other.test else None,
        }
        for other in comparison.others
    ]
    result: Json = {"comparison": records}
    if comparison.base.model.n != model.n:
        result["comparison_base"] = serialize_model(Effects(comparison.base.diagnostics, at))
    return result
