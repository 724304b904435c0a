"""The studentised range distribution, for Tukey's method.

SciPy's takes 0.1 s for a quantile and longer to import, and statsmodels' stops at p = 0.001. Both
integrands here are smooth and unimodal, so the trapezoidal rule is exact to many digits.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray

_STEP = 0.25
_NODES = np.arange(-9, 9 + _STEP, _STEP)


def compute_range_tail(q: FloatArray, mean_count: int, df: float | None) -> FloatArray:
    """Return the probability that the studentised range of `mean_count` means on `df` exceeds
    `q`.
    """
    if df is None:
        return _compute_normal_range_tail(q, mean_count)
    # The sum is over the log of the estimated SD, about the place where the tail has its mass.
    width = df**-0.5
    step = min(0.1, 0.5 * width)
    logs = np.arange(-30 / df - 6 * width, min(6 * width, 3), step)

    def compute_density(log_sd: FloatArray) -> FloatArray:
        return np.asarray(np.exp(df * (log_sd - np.expm1(2 * log_sd) / 2)))

    shifted = logs - np.log1p(q[:, None] ** 2 / (2 * df)) / 2
    tails = _compute_normal_range_tail(q[:, None] * np.exp(shifted), mean_count)
    return np.asarray(
        np.sum(compute_density(shifted) * tails, axis=1) / compute_density(logs).sum()
    ).clip(0, 1)


@lru_cache(maxsize=256)
def compute_range_quantile(alpha: float, mean_count: int, df: float | None, guess: float) -> float:
    """Return the upper `alpha` quantile for `mean_count` means on `df`, searching from `guess`.

    It uses the secant method on the logarithms, where the tail is nearly linear, because importing
    a solver costs more.
    """

    def compute_excess(log_q: float) -> float:
        return math.log(compute_range_tail(np.exp([log_q]), mean_count, df)[0] / alpha)

    last, current = math.log(guess), math.log(guess) + 0.2
    last_excess = compute_excess(last)
    while abs(current - last) > 1e-10:
        current_excess = compute_excess(current)
        step = current_excess * (current - last) / (last_excess - current_excess)
        last, last_excess, current = current, current_excess, current + min(step, 0.5)
    return math.exp(current)


def _compute_normal_range_tail(width: FloatArray, mean_count: int) -> FloatArray:
    """Integrate over the largest value the probability that another is more than `width` below
    it.
    """
    maximum = width[..., None] / 2 + _NODES
    below = special.ndtr(maximum)
    with np.errstate(divide="ignore"):
        log_all_within = np.log1p(-np.minimum(special.ndtr(maximum - width[..., None]) / below, 1))
    integrand = (
        np.exp(-(maximum**2) / 2)
        * below ** (mean_count - 1)
        * -np.expm1((mean_count - 1) * log_all_within)
    )
    return np.asarray(mean_count * _STEP / math.sqrt(2 * math.pi) * integrand.sum(axis=-1)).clip(
        0, 1
    )
