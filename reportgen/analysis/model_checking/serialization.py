"""Serialisation of verdicts, recommendations, sensitivity and Box–Cox for the results JSON."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.analysis.model_checking.sensitivity import Sensitivity
from reportgen.analysis.records import Json, build_records, get_estimate_columns
from reportgen.diagnostics.base import CheckResults
from reportgen.models.base import FittedModel

if TYPE_CHECKING:
    from reportgen.analysis.model_checking.box_cox import BoxCox


def serialize_verdicts(
    check_results: CheckResults | None, recommendations: Mapping[str, list[Recommendation]]
) -> Json:
    """Return the "verdicts" key for `check_results` and "remedies" for `recommendations`."""
    return {
        "verdicts": check_results.statuses if check_results else None,
        "remedies": recommendations,
    }


def serialize_sensitivity(sensitivity: Sensitivity | None, model: FittedModel) -> Json:
    """Return the "sensitivity" key for the refit of `model`. It is null if `sensitivity` is."""
    if sensitivity is None:
        return {"sensitivity": None}
    refit = sensitivity.inference.model
    columns = get_estimate_columns(sensitivity.inference.coefficients)
    return {
        "sensitivity": {
            "rows": model.design.sample.row_numbers[sensitivity.row_indices].tolist(),
            "summary": refit.fit_statistics,
            "coefficients": build_records(name=refit.design.coefficient_names, **columns),
        }
    }


def serialize_box_cox(box_cox: "BoxCox | None") -> Json:
    """Return the "box_cox" key, unless `box_cox` is None."""
    if box_cox is None:
        return {}
    return {
        "box_cox": {"lambda": box_cox.power, "ci_low": box_cox.ci_low, "ci_high": box_cox.ci_high}
    }
