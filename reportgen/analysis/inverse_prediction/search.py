"""The points at which a curve, and its band, cross given responses."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.scales import Interval
from reportgen.arrays import BoolArray, FloatArray
from reportgen.immutable import immutable

_INNER_POINTS, _OUTER_POINTS = 401, 240
_MAX_DISTANCE = 1e6  # beyond the data, in multiples of their range
_BISECTIONS = 44


@immutable
class CrossingSearch:
    """A search along `predict`, which is densest between the data's `low` and `high` values."""

    predict: Callable[[FloatArray], Interval]
    low: float
    high: float

    @cached_property
    def _grid(self) -> tuple[FloatArray, Interval]:
        """Increasing values at which the curve is defined, and the predictions there."""
        distances = (self.high - self.low) * np.geomspace(1e-3, _MAX_DISTANCE, _OUTER_POINTS)
        parts = [np.linspace(self.low, self.high, _INNER_POINTS), self.low - distances]
        parts.append(self.high + distances)
        if self.low > 0:  # a logarithm changes fastest near 0
            parts.append(np.geomspace(self.low / _MAX_DISTANCE, self.high, _OUTER_POINTS))
        x = np.unique(np.concatenate(parts))
        x = x[np.isfinite(self.predict(x).estimate)]
        return x, self.predict(x)

    def find_solutions(self, responses: FloatArray) -> list[FloatArray]:
        """Return, for each of `responses`, every value at which the curve equals it."""
        x, predicted = self._grid
        is_above = predicted.estimate > responses[:, None]
        response_indices, starts = np.nonzero(is_above[:, 1:] != is_above[:, :-1])
        targets, was_above = responses[response_indices], is_above[response_indices, starts]
        solutions = self._bisect_intervals(
            x[starts], x[starts + 1], lambda middle: (middle.estimate > targets) == was_above
        )
        # A step of the curve changes the sign too, but is no solution.
        rises = np.abs(np.diff(predicted.estimate))[starts]
        is_solution = np.abs(self.predict(solutions).estimate - targets) <= 1e-4 * rises
        return [solutions[is_solution & (response_indices == i)] for i in range(len(responses))]

    def find_limits(self, responses: FloatArray, estimates: FloatArray) -> FloatArray:
        """Return the lower and upper values, about `estimates`, where the band leaves `responses`.

        A limit is NaN if the band never leaves. If the band then also holds the response at the
        other extreme, as it does when a slope is not significant, both limits are NaN.
        """
        x, predicted = self._grid
        is_outside = ~_is_within_band(predicted, responses[:, None]) & ~np.isnan(predicted.low)
        below = np.where(is_outside & (x < estimates[:, None]), x, -np.inf).max(axis=1)
        above = np.where(is_outside & (x > estimates[:, None]), x, np.inf).min(axis=1)
        outer = np.concatenate([below, above])
        is_bounded = np.isfinite(outer).reshape(2, -1)
        inner, targets = np.tile(estimates, 2), np.tile(responses, 2)
        outer = np.where(is_bounded.ravel(), outer, inner)
        limits = self._bisect_intervals(
            inner, outer, lambda middle: _is_within_band(middle, targets)
        )
        returns_at_extreme = ~is_outside[:, [0, -1]].T
        is_bounded &= is_bounded[::-1] | ~returns_at_extreme
        return np.where(is_bounded, limits.reshape(2, -1), np.nan)

    def _bisect_intervals(
        self, start: FloatArray, end: FloatArray, holds: Callable[[Interval], BoolArray]
    ) -> FloatArray:
        """Return the points between `start`, where `holds` is true, and `end`, where it is not."""
        for _ in range(_BISECTIONS if len(start) else 0):
            middle = (start + end) / 2
            is_near_side = holds(self.predict(middle))
            start, end = np.where(is_near_side, middle, start), np.where(is_near_side, end, middle)
        return (start + end) / 2


def _is_within_band(band: Interval, responses: FloatArray) -> BoolArray:
    return (band.low <= responses) & (responses <= band.high)
