"""Score tests, with a model-based or a robust variance."""

from collections.abc import Iterable, Sequence

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable

_RANK_TOLERANCE = 1e-10


@immutable
class ScoreStatistic:
    """A χ² `value` on `df` degrees of freedom; NaN if there are none."""

    value: float
    df: int


def compute_score_statistic(
    score: FloatArray, variance: FloatArray, scale: float
) -> ScoreStatistic:
    """Test that `score` is 0, leaving out directions whose `variance` is tiny beside `scale`."""
    eigenvalues, eigenvectors = np.linalg.eigh(variance)
    is_kept = eigenvalues > _RANK_TOLERANCE * scale
    value = np.sum((score @ eigenvectors[:, is_kept]) ** 2 / eigenvalues[is_kept])
    return ScoreStatistic(float(value) if is_kept.any() else np.nan, int(is_kept.sum()))


def sum_by_cluster(residuals: Iterable[FloatArray], clusterings: Sequence[IntArray]) -> FloatArray:
    """Stack the score `residuals` of each column, summed within the coarsest of `clusterings`."""
    if not clusterings:
        return np.array(list(residuals))
    codes = min(clusterings, key=np.max)
    return np.array([np.bincount(codes, column) for column in residuals])
