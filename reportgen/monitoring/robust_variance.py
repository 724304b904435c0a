"""Conservative variance estimates for tests at the very small levels of a large batch.

HC3 alone is not enough: a factor level with two rows can get a variance near 0. So in each
direction the variance is the largest of the HC3, the classical and, if rows are correlated, the
cluster-robust estimate.
"""

from collections.abc import Iterable

import numpy as np

from reportgen.arrays import FloatArray, IntArray, compress_codes
from reportgen.formula.sample import Sample
from reportgen.models.options import CovarianceType
from reportgen.monitoring.records import ResidualStats

MAX_LEVERAGE = 0.99  # a row at or above it is fitted almost exactly, so its residual is ignored
_BLOCK_ROWS_PER_LAG = 3


def get_cluster_codes(sample: Sample, cov_type: CovarianceType) -> IntArray | None:
    """Return the cluster of each row of `sample` under `cov_type`; None for independent rows.

    Two-way clustering uses the variable with fewer clusters. Newey–West uses blocks of consecutive
    rows that are much longer than the maximum lag.
    """
    if cov_type.kind == "hac" and cov_type.lags:
        return np.arange(len(sample)) // (_BLOCK_ROWS_PER_LAG * (cov_type.lags + 1))
    clusterings = [compress_codes(sample.get_group_codes(name)) for name in cov_type.clusters]
    return min(clusterings, key=lambda codes: int(codes.max()), default=None)


def compute_covariance_root(
    basis_blocks: Iterable[tuple[slice, FloatArray]],
    residuals: FloatArray,
    leverage: FloatArray,
    s: float,
    clusters: IntArray | None,
) -> FloatArray:
    """Return a square root of the conservative covariance of U′e, where e is `residuals`.

    `basis_blocks` yields the orthonormal basis U, transposed, in blocks of rows. `leverage` gives
    the HC3 correction, the residual SD `s` the classical lower bound, and `clusters` each row's
    cluster code, if rows are correlated.
    """
    deleted_residuals = residuals / s * (leverage < MAX_LEVERAGE) / np.maximum(1 - leverage, 1e-9)
    meat: FloatArray | float = 0.0
    cluster_count = 0 if clusters is None else int(clusters.max()) + 1
    cluster_totals = None
    for rows, u in basis_blocks:
        scores = u * deleted_residuals[rows]
        meat = meat + scores @ scores.T
        if clusters is not None:
            if cluster_totals is None:
                cluster_totals = np.zeros((len(scores), cluster_count))
            for totals, values in zip(cluster_totals, scores, strict=True):
                np.add.at(totals, clusters[rows], values)
    # In units of s, the classical covariance is the identity, so flooring at 1 takes the maximum.
    root = _compute_floored_root(np.asarray(meat))
    if cluster_totals is not None and cluster_count > 1:
        whitened = np.linalg.solve(root, cluster_totals) * cluster_count / (cluster_count - 1)
        root = root @ _compute_floored_root(whitened @ whitened.T)
    return s * root


def _compute_floored_root(matrix: FloatArray) -> FloatArray:
    """Return a square root of `matrix` after raising each eigenvalue to at least 1."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return np.asarray(eigenvectors * np.sqrt(np.maximum(eigenvalues, 1)))


def summarize_residuals(
    residuals: FloatArray, leverage: FloatArray, clusters: IntArray | None, centred: bool = True
) -> ResidualStats:
    """Return the statistics of `residuals` that the Brown–Forsythe test needs.

    Each residual is divided by the square root of 1 − `leverage`. Absolute deviations are taken
    from the median if `centred`, and otherwise from 0; the mean would give false alerts for skewed
    errors. With `clusters`, their variance is at least the cluster-robust one.
    """
    informative = leverage < MAX_LEVERAGE
    if (row_count := int(informative.sum())) < 2:
        return ResidualStats(row_count, row_count, np.nan, np.nan, np.nan)
    scaled = residuals[informative] / np.sqrt(1 - leverage[informative])
    deviations = np.abs(scaled - (np.median(scaled) if centred else 0))
    unit_count, variance = row_count, float(deviations.var(ddof=1))
    if clusters is not None:
        cluster_totals = np.bincount(
            compress_codes(clusters[informative]), deviations - deviations.mean()
        )
        unit_count = len(cluster_totals)
        cluster_variance = float(cluster_totals @ cluster_totals) / row_count
        variance = max(variance, cluster_variance * unit_count / max(unit_count - 1, 1))
    rms = float(np.sqrt(np.mean(scaled**2)))
    # Use the df, not the row count: in a level with two rows, the residuals sum to 0.
    df = max(round(float(np.sum(1 - np.maximum(leverage[informative], 0)))), 1)
    return ResidualStats(df, min(unit_count, df), rms, float(deviations.mean()), variance)
