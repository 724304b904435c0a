"""Findings on inverse predictions and the limits of detection."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.inverse_prediction.estimation import DetectionLimits, InversePredictions
from reportgen.immutable import immutable

MAX_STATED_RESPONSES = 3


@immutable
class InverseEstimate(Finding):
    """The predictor's value for the response at `index` of `predictions`."""

    predictions: InversePredictions
    index: int

    kind = "inverse_prediction"

    @property
    def variables(self) -> Sequence[str]:
        return [self.predictions.curve.predictor.name]


@immutable
class InverseEstimateRange(Finding):
    """Too many `predictions` to state. `limits` are the smallest and largest estimates."""

    predictions: InversePredictions
    limits: tuple[float, float] | None
    unsolved_count: int

    kind = "inverse_predictions"


@immutable
class AssayLimits(Finding):
    """The limits of detection and quantitation of the predictor in `predictions`."""

    predictions: InversePredictions
    limits: DetectionLimits

    kind = "detection_limits"


def find_inverse_predictions(analysis: Analysis) -> Iterator[Finding]:
    """Yield the inverse predictions of `analysis`, and the limits of a calibration line."""
    if (predictions := analysis.inverse_predictions) is None:
        return
    count = len(predictions.responses)
    if count <= MAX_STATED_RESPONSES:
        yield from (InverseEstimate(predictions, index) for index in range(count))
    else:
        solved = predictions.estimates[~np.isnan(predictions.estimates)]
        limits = (float(solved.min()), float(solved.max())) if len(solved) else None
        yield InverseEstimateRange(predictions, limits, count - len(solved))
    # A confidence band is for a mean, as in a shelf life, where nothing is being detected.
    if predictions.detection_limits and predictions.curve.has_prediction_band:
        yield AssayLimits(predictions, predictions.detection_limits)
