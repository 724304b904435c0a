"""Serialisation of inverse predictions for the results JSON."""

from dataclasses import asdict

import numpy as np

from reportgen.analysis.inverse_prediction.estimation import InversePredictions
from reportgen.analysis.records import Json


def serialize_inverse_predictions(predictions: InversePredictions) -> Json:
    """Return the keys "inverse_predictions" and "detection_limits" for `predictions`."""
    predictor, limits = predictions.curve.predictor, predictions.detection_limits
    columns = {
        "estimate": predictions.estimates,
        "ci_low": predictions.low,
        "ci_high": predictions.high,
    }
    is_extrapolation = predictions.extrapolation_mask.tolist()
    records = [
        {
            "response": response,
            **{
                key: None if np.isnan(values[i]) else predictor.serialize_value(values[i])
                for key, values in columns.items()
            },
            "extrapolation": is_extrapolation[i],
        }
        for i, response in enumerate(predictions.responses.tolist())
    ]
    return {"inverse_predictions": records, "detection_limits": limits and asdict(limits)}
