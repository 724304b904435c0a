"""Back-transformation of effects from the scale of the linear predictor to the response scale."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable
from reportgen.models.scale import EffectScale

_MAX_LIMIT_RATIO = 30


@immutable
class Interval:
    """Transformed estimates and limits. The delta-method `std_error` only sets the precision."""

    estimate: FloatArray
    std_error: FloatArray
    low: FloatArray
    high: FloatArray
    is_ratio: bool = False

    @classmethod
    def from_estimates(cls, estimates: EstimateTable) -> "Interval":
        """Copy `estimates` without a transformation."""
        return cls(estimates.estimate, estimates.std_error, estimates.ci_low, estimates.ci_high)

    def get_precision(self, values: FloatArray) -> FloatArray:
        """Return the uncertainty that sets the digits of `values`, which are one of the arrays.

        Where a ratio's limits differ by orders of magnitude, it is each value's own size.
        """
        is_wide = self.is_ratio & (self.high / _MAX_LIMIT_RATIO > self.low)
        return np.where(is_wide, values, self.std_error)


def transform_means(scale: EffectScale, estimates: EstimateTable) -> Interval:
    """Back-transform `estimates` of means from the linear predictor to the response's `scale`."""
    interval = _transform_estimates(estimates, scale.inverse)
    # An inverse link clips its argument, and the mean of a level with no events is exactly 0.
    return replace(interval, estimate=np.where(estimates.estimate == -np.inf, 0, interval.estimate))


def transform_log_ratios(estimates: EstimateTable) -> Interval:
    """Return the ratios whose natural logarithms are `estimates`."""
    return replace(_transform_estimates(estimates, np.exp), is_ratio=True)


def transform_differences(scale: EffectScale, estimates: EstimateTable) -> Interval:
    """Return `estimates` of differences as ratios if `scale` has them, and else unchanged."""
    if scale.to_natural_log is None:
        return Interval.from_estimates(estimates)
    return transform_log_ratios(estimates.scale_by(scale.to_natural_log))


def compute_coefficient_ratios(scale: EffectScale, estimates: EstimateTable) -> Interval | None:
    """Return the odds, rate or risk ratios of `estimates`; None if `scale` has no such ratio."""
    return transform_differences(scale, estimates) if scale.has_coefficient_ratios else None


def _transform_estimates(
    estimates: EstimateTable, transform: Callable[[FloatArray], FloatArray] | None
) -> Interval:
    """Apply the increasing function `transform`, if any, to `estimates` and their limits."""
    if transform is None:
        return Interval.from_estimates(estimates)
    with np.errstate(all="ignore"):
        estimate = transform(estimates.estimate)
        std_error = (transform(estimates.estimate + estimates.std_error / 100) - estimate) * 100
        return Interval(
            estimate, std_error, transform(estimates.ci_low), transform(estimates.ci_high)
        )
