"""The round changes in a predictor for which its effect is reported."""

import math

from reportgen.analysis.effects.predictors import Predictor
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable

_DATE_STEP_DAYS = (1 / 1440, 1 / 24, 1.0, 7.0, 30.0, 365.25, 3652.5)
STEP_MULTIPLIERS = (2.0, 1.1, 1.01)


@immutable
class Increment:
    """The change in a predictor for which its effect is reported.

    `size` is in the predictor's units, or is a multiplier if `is_multiplicative`.
    """

    size: float
    is_multiplicative: bool = False


def choose_increment(predictor: Predictor) -> Increment:
    """Choose a round increment of `predictor` that suits its spread."""
    if predictor.shape == "binary":
        return Increment(predictor.high - predictor.low)
    if predictor.shape == "log":
        half_range_ratio = (predictor.high / predictor.low) ** 0.5
        multipliers = (m for m in STEP_MULTIPLIERS if m <= half_range_ratio)
        return Increment(next(multipliers, STEP_MULTIPLIERS[-1]), is_multiplicative=True)
    if predictor.origin:
        periods = (days for days in _DATE_STEP_DAYS if days <= 1.5 * predictor.sd)
        return Increment(max(periods, default=_DATE_STEP_DAYS[0]))
    is_integer_range = (
        predictor.low == round(predictor.low)
        and predictor.high == round(predictor.high) > predictor.low + 1
    )
    size = round_increment(predictor.sd)
    return Increment(max(size, 1.0) if is_integer_range else size)


def scale_to_increment(predictor: Predictor, slopes: EstimateTable) -> EstimateTable:
    """Convert `slopes`, taken at the mean of `predictor`, to changes per increment."""
    increment = choose_increment(predictor)
    if increment.is_multiplicative:
        return slopes.scale_by(math.log(increment.size) * predictor.mean)
    return slopes.scale_by(increment.size)


def round_increment(sd: float) -> float:
    """Return the largest value in the series 1, 5, 10, 50, ... that is at most 1.2 * `sd`."""
    power = float(10.0 ** math.floor(math.log10(1.2 * sd)))
    return 5 * power if 5 * power <= 1.2 * sd else power
