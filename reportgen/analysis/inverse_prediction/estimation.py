"""Inverse predictions, such as a concentration from a reading, and the limits of detection."""

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.inverse_prediction.curve import ResponseCurve
from reportgen.analysis.inverse_prediction.search import CrossingSearch
from reportgen.analysis.prediction.predictions import predict_rows
from reportgen.arrays import BoolArray, FloatArray
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasErrorVariance, HasResiduals, require_capability

DETECTION_MULTIPLIER, QUANTITATION_MULTIPLIER = 3.3, 10.0


@immutable
class DetectionLimits:
    """Multiples of the residual SD over the slope, in the predictor's units."""

    detection: float
    quantitation: float


@immutable
class InversePredictions:
    """The predictor's value for each of `responses`; NaN for none, or for an unbounded limit."""

    curve: ResponseCurve
    responses: FloatArray
    estimates: FloatArray
    low: FloatArray
    high: FloatArray
    detection_limits: DetectionLimits | None

    @property
    def extrapolation_mask(self) -> BoolArray:
        return _compute_distances(self.curve.predictor, self.estimates) > 0

    @property
    def undetected_mask(self) -> BoolArray:
        """The readings whose estimates are below the limit of detection."""
        limits = self.detection_limits if self.curve.has_prediction_band else None
        return self.estimates < (limits.detection if limits else -np.inf)


def estimate_inverse_predictions(effects: Effects, inputs: Inputs) -> InversePredictions:
    """Solve the model of `effects` for the `inverse_prediction` of `inputs`."""
    setting = inputs.config.inverse_prediction
    assert setting
    curve = _build_curve(effects, inputs)
    predictor, responses = curve.predictor, np.array(setting.response)
    if effects.scale.has_link and effects.scale.terminology.in_percent:
        _check_probabilities(responses)
    search = CrossingSearch(curve.predict, predictor.low, predictor.high)
    solutions = zip(responses, search.find_solutions(responses), strict=True)
    estimates = np.array([_choose_solution(predictor, *pair) for pair in solutions])
    limits, is_solved = np.full((2, len(responses)), np.nan), ~np.isnan(estimates)
    if is_solved.any() and not effects.model.is_exact:
        limits[:, is_solved] = search.find_limits(responses[is_solved], estimates[is_solved])
    detection_limits = _compute_detection_limits(effects, curve)
    return InversePredictions(curve, responses, estimates, limits[0], limits[1], detection_limits)


def _build_curve(effects: Effects, inputs: Inputs) -> ResponseCurve:
    """Return the curve that `inputs` asks for, or raise a ReportError if it cannot be computed."""
    setting, target, inference = (
        inputs.config.inverse_prediction,
        inputs.inverse_target,
        effects.inference,
    )
    assert setting
    assert target
    model = require_capability(effects.model, HasResiduals, "inverse_prediction")
    predictor = effects.predictors.get(target.name)
    if predictor is None or predictor.is_factor or predictor.shape == "steps":
        problem = "is used as categories" if predictor else "was removed by `selection`"
        raise ReportError(
            f'"{target.name}" {problem}, so the fit is no curve in it. Solve for a numeric '
            "predictor that is in the model."
        )
    can_predict = isinstance(model, HasErrorVariance) and inference.traits.has_prediction_intervals
    if setting.interval == "prediction" and not can_predict:
        raise ReportError(
            "this model has no prediction interval for one new response. Set `interval: "
            "confidence`."
        )
    has_prediction_band = can_predict and setting.interval != "confidence"
    curve = ResponseCurve(inference, inputs, predictor, target.conditions, has_prediction_band)
    _check_conditions(curve)
    return curve


def _check_conditions(curve: ResponseCurve) -> None:
    """Raise a ReportError unless the conditions of `curve` give a fit with a band."""
    inputs, rows = curve.inputs, curve.build_rows(np.array([curve.predictor.mean]))
    required = list(curve.inference.model.design.formula.input_columns)
    if curve.has_prediction_band and (weights := inputs.resolved.roles.weights):
        sources = inputs.reader.weight_expressions.list_source_columns([weights])
        required += [n for n in sources if n != curve.back_transform.response.expression.column]
    if unset := [name for name in dict.fromkeys(required) if name not in rows.columns]:
        names, example = format_list(f'"{name}"' for name in unset), f"{{{unset[0]}: VALUE}}"
        raise ReportError(f"the answer depends on {names}. Give a value, as in `at: {example}`.")
    predictions = predict_rows(curve.inference, rows, None)
    for problem in predictions.problems:
        raise ReportError(f"{problem.text}. Correct the value under `at`.")
    if predictions.inestimable_mask.any():
        raise ReportError(f"there is no fit: {predictions.inestimable_reason}. Change `at`.")
    if reason := predictions.no_intervals_reason:
        raise ReportError(f"the fit has no band: {reason}. Write those factors as terms.")
    if curve.back_transform.origin:
        raise ReportError("the response is a date, and `response` takes numbers. Remove this key.")


def _check_probabilities(responses: FloatArray) -> None:
    if len(invalid := responses[(responses <= 0) | (responses >= 1)]):
        raise ReportError(
            f"the model is of a probability, and {invalid[0]:g} is not between 0 and 1. "
            "Write 50% as 0.5."
        )


def _compute_distances(predictor: Predictor, values: FloatArray) -> FloatArray:
    """Return how far each of `values` is outside the range of `predictor`, beyond rounding."""
    tolerance = 1e-9 * (predictor.high - predictor.low)
    distances = np.maximum(predictor.low - values, values - predictor.high)
    return np.asarray(np.maximum(distances - tolerance, 0))


def _choose_solution(predictor: Predictor, response: float, solutions: FloatArray) -> float:
    """Return the one of `solutions` in or nearest to the range of `predictor`; NaN for none."""
    distances = _compute_distances(predictor, solutions)
    if len(in_range := solutions[distances == 0]) > 1:
        values = format_list(f"{value:.4g}" for value in in_range)
        raise ReportError(
            f'the fit equals {response:g} at {len(in_range)} values of "{predictor.name}" within '
            f"the data: {values}. Keep one side of the turning point with `where`."
        )
    return float(solutions[distances.argmin()]) if len(solutions) else np.nan


def _compute_detection_limits(effects: Effects, curve: ResponseCurve) -> DetectionLimits | None:
    """Return the limits of an unweighted straight line in one predictor; otherwise None."""
    model, formula = effects.model, effects.model.design.formula
    is_line = curve.predictor.shape in ("linear", "binary") and formula.response.expression.column
    has_one_column = formula.input_columns == (curve.predictor.name,) and not curve.predictor.origin
    is_plain = isinstance(model, HasErrorVariance) and model.design.weights is None
    if not (is_line and has_one_column and is_plain) or model.estimation or model.is_exact:
        return None
    x = np.array([curve.predictor.low, curve.predictor.high])
    slope = float(np.diff(curve.predict(x).estimate)[0] / np.diff(x)[0])
    ratio = float(np.sqrt(model.dispersion)) / abs(slope) if slope else np.nan
    return DetectionLimits(DETECTION_MULTIPLIER * ratio, QUANTITATION_MULTIPLIER * ratio)
