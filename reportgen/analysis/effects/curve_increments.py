"""The increment by which the local slopes of a curve are scaled."""

import math
from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.increments import (
    STEP_MULTIPLIERS,
    Increment,
    choose_increment,
    round_increment,
)
from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import BoolArray, FloatArray
from reportgen.inference.estimates import EstimateTable

_MAX_RELATIVE_ERROR = 0.5  # of a scaled slope, as a share of the curve's largest change in a step
_MAX_REDUCTIONS = 4


def choose_curve_increment(
    effects: Effects, curve: Predictor, allows_multiplier: bool = True
) -> Increment:
    """Choose an increment over which `curve` in `effects` is nearly straight at its typical values.

    The usual increment is tried first, then multipliers if `allows_multiplier`, then smaller
    increments. The result is the usual increment if none qualifies.
    """
    candidates = _iter_candidates(curve, allows_multiplier)
    straight = (step for step in candidates if not _find_bent_values(effects, curve, step).any())
    return next(straight, choose_increment(curve))


def scale_local_slopes(effects: Effects, curve: Predictor) -> tuple[Increment, EstimateTable]:
    """Return an increment of `curve` in `effects`, and its typical slopes scaled to that.

    A slope is NaN if the curve is far from straight over the increment, as sqrt(x) is at 0.
    """
    increment = choose_curve_increment(effects, curve)
    steps = compute_step_sizes(increment, curve.typical_values)
    steps[_find_bent_values(effects, curve, increment)] = np.nan
    return increment, effects.slopes[curve.name][-1].estimates.scale_by(steps)


def compute_step_sizes(increment: Increment, values: FloatArray) -> FloatArray:
    """Return the factors that convert slopes at `values` to changes per `increment`."""
    if increment.is_multiplicative:
        return math.log(increment.size) * values
    return np.full(len(values), increment.size)


def _iter_candidates(curve: Predictor, allows_multiplier: bool) -> Iterator[Increment]:
    yield (increment := choose_increment(curve))
    if curve.origin:
        return
    if allows_multiplier and curve.low > 0:
        multipliers = (m for m in STEP_MULTIPLIERS[:-1] if m**2 <= curve.high / curve.low)
        yield from (Increment(m, is_multiplicative=True) for m in multipliers)
    for _ in range(_MAX_REDUCTIONS):
        yield (increment := Increment(round_increment(increment.size / 4)))


def _find_bent_values(effects: Effects, curve: Predictor, increment: Increment) -> BoolArray:
    """Mark the typical values of `curve` whose scaled slope misstates the change over `increment`.

    Each step is centred on its value, and then shifted into the observed range.
    """
    values, size = curve.typical_values, increment.size
    if curve.cuts or curve.name not in effects.slopes:  # a step could cross a jump
        return np.zeros(len(values), bool)
    if increment.is_multiplicative:
        starts = np.clip(values / math.sqrt(size), curve.low, curve.high / size)
        ends = starts * size
    else:
        starts = np.clip(values - size / 2, curve.low, curve.high - size)
        ends = starts + size
    start_rows, end_rows = (
        effects.grid.build_rows([{curve.name: x} for x in limits.clip(curve.low, curve.high)])
        for limits in (starts, ends)
    )
    changes = effects.estimate_rows(end_rows - start_rows).estimate
    slopes = effects.slopes[curve.name][-1].estimates.estimate
    errors = np.abs(slopes * compute_step_sizes(increment, values) - changes)
    is_observed = (curve.low <= values) & (values <= curve.high)
    return np.asarray(is_observed & (errors > _MAX_RELATIVE_ERROR * np.abs(changes).max()))
