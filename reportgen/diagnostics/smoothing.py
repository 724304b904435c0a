"""Reference curves for residual plots: a scatter smoother and the band of a normal Q–Q plot."""

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray, IntArray

_BIN_COUNT, _MAX_ROWS, _MIN_OCCUPIED_BINS = 40, 50_000, 7
_THINNED_POINTS, _TAIL_POINTS = 300, 40


def smooth_scatter(x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray] | None:
    """Return a local linear smooth of `y` on `x`, or None if `x` has too few distinct values.

    It uses tricube weights on binned rows, because lowess takes O(n²) time. The span is 0.75 up to
    100 rows, and falls to 0.3 as the row count grows.
    """
    stride = max(1, len(x) // _MAX_ROWS)
    x, y = x[::stride].astype(float), y[::stride]
    if not (width := np.ptp(x)) > 1e-12 * abs(x[0]):
        return None
    u = (x - x.min()) / width
    bins = (u * (_BIN_COUNT - 1e-6)).astype(np.intp)
    sizes = np.bincount(bins)
    if np.count_nonzero(is_occupied := sizes > 0) < _MIN_OCCUPIED_BINS:
        return None
    sizes = sizes[is_occupied]
    centres, means = (np.bincount(bins, values)[is_occupied] / sizes for values in (u, y))
    grid = np.linspace(centres[0], centres[-1], _BIN_COUNT)
    distances = centres - grid[:, None]
    order = np.argsort(np.abs(distances), axis=1)
    span = np.clip(0.75 * (100 / len(x)) ** 0.2, 0.3, 0.75)
    last_neighbour = np.maximum(np.sum(sizes[order].cumsum(axis=1) < span * len(x), axis=1), 4)
    bandwidth = 1.1 * np.sort(np.abs(distances), axis=1)[np.arange(_BIN_COUNT), last_neighbour]
    weights = sizes * np.clip(1 - (np.abs(distances) / bandwidth[:, None]) ** 3, 0, 1) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = np.sum(weights * distances, axis=1)
    offsets = distances - centre[:, None]
    slope = (weights * offsets) @ means / np.sum(weights * offsets**2, axis=1)
    return x.min() + width * grid, weights @ means - slope * centre


def compute_normal_scores(ranks: FloatArray, n: int) -> FloatArray:
    """Return the normal quantiles at Benard's plotting positions, for zero-based `ranks` of `n`."""
    return np.asarray(special.ndtri((ranks + 0.7) / (n + 0.4)))


def select_plot_ranks(n: int) -> IntArray:
    """Return the ranks to draw in a normal plot of `n` rows.

    They are evenly spaced in normal score, and include every rank in both tails.
    """
    low, high = compute_normal_scores(np.array([0.0, n - 1.0]), n)
    even = special.ndtr(np.linspace(low, high, _THINNED_POINTS)) * (n - 1)
    tail = np.arange(_TAIL_POINTS)
    return np.unique(np.concatenate([tail, even.astype(int), n - 1 - tail]))


def compute_normal_band(scores: FloatArray, n: int) -> tuple[FloatArray, FloatArray]:
    """Return the pointwise 95% limits at `scores` of the order statistics of `n` normal values."""
    rank = special.ndtr(scores) * (n + 0.4) + 0.3
    low, high = (special.ndtri(special.betaincinv(rank, n + 1 - rank, p)) for p in (0.025, 0.975))
    return low, high
