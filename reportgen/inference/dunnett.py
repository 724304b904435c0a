"""The distribution of the largest absolute value of a multivariate t, for Dunnett's method.

A multivariate t vector is a radius times a uniform direction. The squared radius over the dimension
has an F distribution, so only the directions are integrated numerically, by seeded Sobol points.
"""

from functools import lru_cache
from typing import Self

import numpy as np
from scipy import optimize, special
from scipy.stats import qmc

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.inference.estimates import compute_critical_value, compute_p_value

_DIRECTION_COUNT = 2**17
_BIN_COUNT = 1024
_SEED = 0


@lru_cache(maxsize=2)
def _generate_directions(dimension: int) -> FloatArray:
    points = qmc.Sobol(dimension, seed=_SEED).random(_DIRECTION_COUNT)
    normal = special.ndtri(points + 2.0**-31)  # the centre of each cell, which is never 0
    return np.asarray(normal / np.linalg.norm(normal, axis=1, keepdims=True))


@immutable
class MaxAbsoluteT:
    """The largest absolute value of `dimension` correlated t statistics."""

    dimension: int
    projections: FloatArray  # the largest absolute statistic at radius 1, binned over directions
    weights: FloatArray  # the share of the directions in each bin

    @classmethod
    def from_correlation(cls, correlation: FloatArray) -> Self:
        """Return the distribution for statistics with the matrix `correlation`."""
        values, vectors = np.linalg.eigh(correlation)
        root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
        root /= np.linalg.norm(root, axis=0)
        projections = np.abs(_generate_directions(len(root)) @ root).max(axis=1)
        bins = (projections * _BIN_COUNT).astype(int)
        counts, totals = np.bincount(bins), np.bincount(bins, projections)
        is_used = counts > 0
        return cls(len(root), totals[is_used] / counts[is_used], counts[is_used] / len(bins))

    def compute_tail(self, statistic: float, df: float) -> float:
        """Return the probability of exceeding `statistic` in absolute value; `df` may be inf."""
        squared_radii = (statistic / self.projections) ** 2
        if np.isinf(df):
            tails = special.chdtrc(self.dimension, squared_radii)
        else:
            tails = special.fdtrc(self.dimension, df, squared_radii / self.dimension)
        # The exact tail lies between the unadjusted p-value and Bonferroni's.
        unadjusted = float(compute_p_value(statistic, df if np.isfinite(df) else None))
        return float(np.clip(self.weights @ tails, unadjusted, self.dimension * unadjusted))

    def compute_quantile(self, alpha: float, df: float) -> float:
        """Return the value that is exceeded with probability `alpha`; `df` may be inf."""
        bound = compute_critical_value(alpha / self.dimension, df if np.isfinite(df) else None)
        return float(optimize.brentq(lambda t: self.compute_tail(t, df) - alpha, 0, 2 * bound))
