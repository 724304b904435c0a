"""Percentile and BCa limits from bootstrap replicates, and the p-values that invert them."""

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray
from reportgen.errors import ReportError
from reportgen.inference.estimates import EstimateTable

INTERVAL_NAMES = {"percentile": "percentile", "bca": "bias-corrected and accelerated (BCa)"}


def summarize_replicates(
    estimates: FloatArray, replicates: FloatArray, influence: FloatArray | None, alpha: float
) -> EstimateTable:
    """Return `estimates` with the SD of their `replicates`, limits at level `alpha`, and p-values.

    `replicates` has a row for each estimate. The limits are percentiles, or BCa limits if
    `influence` has a row of the resampled units' influence values for each estimate. They are order
    statistics, so that an interval excludes 0 exactly when its p-value is under `alpha`.
    """
    count = replicates.shape[1]
    if (count + 1) * alpha <= 2:
        raise ReportError(
            f"{count:,} resamples are too few for limits at alpha = {alpha:g}. Set at least "
            f"{round(50 / alpha):,} under `bootstrap: {{resamples: N}}`."
        )
    bias = acceleration = np.zeros(len(estimates))
    if influence is not None:
        below_count = np.count_nonzero(replicates < estimates[:, None], axis=1)
        bias = special.ndtri(np.clip(below_count, 1, count - 1) / count)
        cubes, squares = np.sum(influence**3, axis=1), np.sum(influence**2, axis=1)
        acceleration = cubes / (6 * np.where(squares > 0, squares, 1) ** 1.5)
    ordered = np.sort(replicates, axis=1)
    low, low_tail = _compute_lower_limits(ordered, bias, acceleration, alpha)
    high, high_tail = _compute_lower_limits(-ordered[:, ::-1], -bias, -acceleration, alpha)
    return EstimateTable(
        estimates,
        replicates.std(axis=1, ddof=1),
        np.full(len(estimates), np.inf),
        low,
        -high,
        np.minimum(2 * np.minimum(low_tail, high_tail), 1),
        "z",
    )


def _compute_lower_limits(
    ordered: FloatArray, bias: FloatArray, acceleration: FloatArray, alpha: float
) -> tuple[FloatArray, FloatArray]:
    """Return the lower limit of each sorted row of `ordered`, and the tail area where it is 0."""
    count = ordered.shape[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        z = bias + special.ndtri(alpha / 2)
        levels = special.ndtr(bias + z / np.maximum(1 - acceleration * z, 0))
        nonpositive_count = np.minimum(np.count_nonzero(ordered <= 0, axis=1), count - 1)
        w = special.ndtri((nonpositive_count + 1) / (count + 1)) - bias
        tails = special.ndtr(w / np.maximum(1 + acceleration * w, 0) - bias)
    ranks = np.ceil(np.nan_to_num(levels) * (count + 1) - 1e-7).astype(int) - 1
    limits = ordered[np.arange(len(ordered)), np.clip(ranks, 1, count) - 1]
    # Beyond the smallest replicate the limit is that replicate, whatever the level.
    tails = np.where((ranks < 1) & (limits > 0), np.minimum(tails, 1 / (count + 1)), tails)
    return limits, tails.round(12)
