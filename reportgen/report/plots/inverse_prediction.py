"""The fitted-line plot, with the inverse predictions and the detection limit drawn on it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.inverse_prediction.estimation import InversePredictions
from reportgen.analysis.inverse_prediction.observed_points import compute_observed_points
from reportgen.arrays import FloatArray
from reportgen.document.plots import Axis, Figure, Intervals, Layer, Line, Panel, Points, Region
from reportgen.report.context import ReportContext
from reportgen.report.plots.scatter_panels import build_numeric_axis
from reportgen.report.prose.inverse_prediction import (
    format_conditions,
    format_response_label,
    get_band_name,
)

_CURVE_POINTS = 101
_MAX_GUIDED_RESPONSES = 6
_MAX_EXTENSION = 2  # of the axis beyond the data, in multiples of their range


def build_inverse_prediction_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the curve of `context` over the data, with its band and the values read from it."""
    if (predictions := context.analysis.inverse_predictions) is None:
        return
    predictor, band_name = predictions.curve.predictor, get_band_name(predictions)
    is_logged = predictor.shape == "log" and predictor.low > 0
    x = _choose_x_values(predictions, is_logged)
    band = predictions.curve.predict(x)
    points = compute_observed_points(predictions.curve)
    layers: list[Layer] = [
        Points(points.x, points.y, role="summary" if points.is_binned else "background"),
        Line(x, band.estimate, 0, band.low, band.high),
    ]
    notes = [f"The band is the {context.confidence_level} {band_name} band."]
    if points.is_adjusted:
        notes.append("The points are adjusted to the stated values of the other predictors.")
    if solution_layers := list(
        _iter_solution_layers(
            predictions, x, float(np.nanmin(band.low, initial=np.nanmin(band.estimate)))
        )
    ):
        layers += solution_layers
        notes.append("Each square is an estimate, and its bar spans the band at that response.")
    if predictions.detection_limits and predictions.curve.has_prediction_band:
        limit = predictions.detection_limits.detection
        if limit > x[0]:
            layers.insert(0, Region(-np.inf, limit))
            notes.append("The grey range is below the detection limit.")
    response, label = format_response_label(context, predictions), context.get_label(predictor.name)
    conditions = format_conditions(context, predictions)
    caption = f"Fitted {response} against {label}" + (f", where {conditions}" if conditions else "")
    x_axis = replace(build_numeric_axis(context, predictor.name), log=is_logged)
    y_axis = Axis(format_response_label(context, predictions, with_unit=True))
    yield Figure(
        "inverse-prediction-plot",
        caption,
        f"{caption}, with the value of {label} at which it equals each given response.",
        (Panel(x_axis, y_axis, tuple(layers)),),
        shape="single",
        notes=tuple(notes),
    )


def _choose_x_values(predictions: InversePredictions, is_logged: bool) -> FloatArray:
    """Return a grid over the data, extended to the nearby estimates and limits of `predictions`."""
    predictor = predictions.curve.predictor
    candidates = np.concatenate([predictions.estimates, predictions.low, predictions.high])
    if predictions.detection_limits and predictions.curve.has_prediction_band:
        candidates = np.append(candidates, 0)
    extension = _MAX_EXTENSION * (predictor.high - predictor.low)
    is_near = (candidates > predictor.low - extension) & (candidates < predictor.high + extension)
    if is_logged:
        is_near &= candidates > predictor.low / 10
    values = np.append(candidates[is_near], [predictor.low, predictor.high])
    return (np.geomspace if is_logged else np.linspace)(values.min(), values.max(), _CURVE_POINTS)


def _iter_solution_layers(
    predictions: InversePredictions, x: FloatArray, bottom: float
) -> Iterator[Layer]:
    """Yield the estimates within `x` and their limits, with guides down to `bottom` for a few."""
    is_shown = (predictions.estimates >= x[0]) & (predictions.estimates <= x[-1])
    if not is_shown.any():
        return
    responses, estimates = predictions.responses[is_shown], predictions.estimates[is_shown]
    if len(responses) <= _MAX_GUIDED_RESPONSES:
        for response, estimate in zip(responses, estimates, strict=True):
            corner = np.array([x[0], estimate, estimate]), np.array([response, response, bottom])
            yield Line(*corner, role="limit")
    low = np.fmax(predictions.low[is_shown], x[0])
    high = np.fmin(predictions.high[is_shown], x[-1])
    yield Intervals(responses, estimates, low, high, series=1, horizontal=True)
