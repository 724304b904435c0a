"""Rubin's rules, and the D1 test, for estimates from several completed data sets.

Each function takes arrays whose first axis is the imputation.
"""

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest

_MIN_MISSING_SHARE = 1e-4  # of the total variance, which keeps the df finite, as in R's mice


@immutable
class PooledEstimates:
    """Pooled estimates. `missing_information` is each one's fraction of missing information."""

    estimate: FloatArray
    std_error: FloatArray
    df: FloatArray
    missing_information: FloatArray


def pool_estimates(
    estimates: FloatArray, std_errors: FloatArray, complete_df: FloatArray | float
) -> PooledEstimates:
    """Pool `estimates` and their `std_errors`, each of which has `complete_df` in a full table."""
    count = len(estimates)
    with np.errstate(invalid="ignore", divide="ignore"):  # an infinite estimate has no variance
        between = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
        total = np.mean(std_errors**2, axis=0) + between
        share = between / total
        df = compute_barnard_rubin_df(share, count - 1, complete_df)
        missing_information = share + (1 - share) * 2 / (df + 3)
        return PooledEstimates(estimates.mean(axis=0), np.sqrt(total), df, missing_information)


def compute_barnard_rubin_df(
    missing_share: FloatArray | float, between_df: float, complete_df: FloatArray | float
) -> FloatArray:
    """Return the df of Barnard and Rubin (1999), given the finite `complete_df`.

    `missing_share` is the share of the total variance that is between the imputations, whose
    estimate has `between_df`.
    """
    share = np.maximum(missing_share, _MIN_MISSING_SHARE)
    observed_df = (complete_df + 1) / (complete_df + 3) * complete_df * (1 - share)
    return np.asarray(1 / (share**2 / between_df + 1 / observed_df))


def pool_wald_tests(
    estimates: FloatArray, covariances: FloatArray, complete_df: float
) -> JointTest:
    """Return the D1 test (Li, Raghunathan and Rubin, 1991) that the mean of `estimates` is 0.

    `covariances` are those within each imputation, on `complete_df`. A test of one quantity is the
    square of its pooled t test.
    """
    count, size = estimates.shape
    mean, within = estimates.mean(axis=0), covariances.mean(axis=0)
    between = (estimates - mean).T @ (estimates - mean) / (count - 1)
    increase = (1 + 1 / count) * float(np.trace(np.linalg.solve(within, between))) / size
    statistic = float(mean @ np.linalg.solve(within, mean)) / (size * (1 + increase))
    between_df = size * (count - 1)
    df = _compute_reiter_df(increase, between_df, complete_df) if size > 1 else None
    if df is None:
        df = float(compute_barnard_rubin_df(increase / (1 + increase), between_df, complete_df))
    return JointTest(size, df, statistic)


def _compute_reiter_df(increase: float, between_df: int, complete_df: float) -> float | None:
    """Return the denominator df of Reiter (2007); None if either df is too small for its series.

    `increase` is the mean relative increase in variance that is due to the missing values.
    """
    if between_df <= 4:
        return None
    a = increase * between_df / (between_df - 2)
    observed_df = (complete_df + 1) / (complete_df + 3) * complete_df
    first, second = observed_df - 2 * (1 + a), observed_df - 4 * (1 + a)
    if second <= 0:
        return None
    series = (
        first / ((1 + a) ** 2 * second)
        + 8 * first / ((1 + a) * second**2)
        + 4 / ((1 + a) * second)
        + 4 / (second * first)
        + 16 * first / second**3
        + 8 / second**2
    )
    return 4 + 1 / (1 / second + a**2 * series / (between_df - 4))


def pool_r_squared(values: FloatArray) -> float:
    """Average the roots of `values` on Fisher's z scale; or `values` if one is not in (0, 1)."""
    if not ((values > 0) & (values < 1)).all():
        return float(values.mean())
    return float(np.tanh(np.arctanh(np.sqrt(values)).mean()) ** 2)
