"""Serialisation of predictions for the results JSON."""

from typing import TYPE_CHECKING

import numpy as np

from reportgen.analysis.records import Json, LazyRecords

if TYPE_CHECKING:
    from reportgen.analysis.prediction.predictions import Predictions


def serialize_predictions(predictions: "Predictions | None") -> Json:
    """Return the "predictions" key, unless `predictions` is None."""
    if predictions is None:
        return {}
    is_valid = predictions.problem_indices < 0
    records = LazyRecords(
        **predictions.values.build_result_columns(),
        extrapolation=np.where(is_valid, predictions.extrapolation_mask, np.array(None)),
        warning=predictions.warnings,
    )
    return {"predictions": records}
