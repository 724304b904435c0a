"""Local maxima and minima of fitted curves."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from reportgen.analysis.effects.engine import CURVE_POINTS, Effects, cache_on_effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.immutable import immutable


@immutable
class TurningPoint:
    """A local maximum or minimum of a fitted curve, at the predictor value `value`."""

    value: float
    is_maximum: bool


@cache_on_effects
def find_turning_points(effects: Effects) -> dict[str, list[TurningPoint]]:
    """Return the turning points of each curve in `effects`, by variable name.

    A point qualifies only if the slope is significantly positive on one side of it and
    significantly negative on the other.
    """
    curves = (
        p for p in effects.identified_predictors if p.shape == "curve" and effects.has_contrasts
    )
    return {curve.name: list(_iter_turning_points(effects, curve)) for curve in curves}


def _iter_turning_points(effects: Effects, curve: Predictor) -> Iterator[TurningPoint]:
    x = curve.get_grid_values(CURVE_POINTS)
    slopes = effects.estimate_slopes(curve.name, [{curve.name: value} for value in x])
    for before, after in pairwise(np.flatnonzero(slopes.significant)):
        if slopes.estimate[before] * slopes.estimate[after] < 0:
            fine_x = np.linspace(x[before], x[after], 4 * CURVE_POINTS)
            slope = effects.estimate_slopes(curve.name, [{curve.name: v} for v in fine_x]).estimate
            is_maximum = bool(slope[0] > 0)
            # If the slope crosses zero several times, choose the curve's most extreme point.
            signed_integral = np.cumsum(slope) * (1 if is_maximum else -1)
            i = min(int(np.argmax(signed_integral)), len(fine_x) - 2)
            value = fine_x[i] + (fine_x[i + 1] - fine_x[i]) * slope[i] / (slope[i] - slope[i + 1])
            if np.isfinite(value):
                yield TurningPoint(float(value), is_maximum)
