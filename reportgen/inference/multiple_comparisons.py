"""Adjustments of p-values and confidence limits for a set of comparisons."""

from dataclasses import replace

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.inference.base import Inference
from reportgen.inference.estimands import LinearCombinations
from reportgen.inference.estimates import EstimateTable, compute_critical_value, compute_p_value
from reportgen.inference.studentized_range import compute_range_quantile, compute_range_tail


def adjust_comparisons(
    inference: Inference, differences: EstimateTable, rows: FloatArray, mean_count: int
) -> EstimateTable:
    """Adjust one set of `differences` among `mean_count` means, as the model's options say.

    `rows` holds the combination of the coefficients of `inference` for each difference.
    """
    method, alpha = inference.model.options.multiple_comparisons, inference.model.options.alpha
    if method == "tukey":
        return adjust_by_tukey(differences, mean_count, alpha)
    is_tested = np.isfinite(differences.p_value)
    if method == "none" or is_tested.sum() < 2:
        return differences
    if not inference.traits.has_test_statistics:  # so that the p-values match the adjusted limits
        df = None if differences.statistic_symbol == "z" else differences.df
        differences = replace(differences, p_value=compute_p_value(differences.statistic, df))
    if method == "dunnett":
        correlation = _compute_correlation(inference, rows[is_tested])
        return adjust_by_dunnett(differences, correlation, alpha)
    return (adjust_by_holm if method == "holm" else adjust_by_bonferroni)(differences, alpha)


def _compute_correlation(inference: Inference, rows: FloatArray) -> FloatArray:
    """Return the correlations of the combinations `rows`, from the variances of their differences.

    Unlike `inference.vcov`, those variances are defined when a coefficient is aliased.
    """
    first, second = np.triu_indices(len(rows), 1)
    errors = inference.estimate(LinearCombinations(rows)).std_error
    difference_errors = inference.estimate(LinearCombinations(rows[first] - rows[second])).std_error
    covariances = (errors[first] ** 2 + errors[second] ** 2 - difference_errors**2) / 2
    correlation = np.eye(len(rows))
    correlation[first, second] = np.nan_to_num(covariances / (errors[first] * errors[second]))
    correlation[second, first] = correlation[first, second]
    return correlation


def adjust_by_dunnett(
    differences: EstimateTable, correlation: FloatArray, alpha: float
) -> EstimateTable:
    """Adjust `differences` by the multivariate t, with limits at level `alpha`.

    `correlation` is that of the differences that have a p-value. Each uses its own df.
    """
    from reportgen.inference.dunnett import MaxAbsoluteT  # scipy.stats is slow to import

    distribution = MaxAbsoluteT.from_correlation(correlation)
    p_values, critical_values = np.full((2, len(differences)), np.nan)
    for i in np.flatnonzero(np.isfinite(differences.p_value)):
        p_values[i] = distribution.compute_tail(differences.statistic[i], differences.df[i])
        critical_values[i] = distribution.compute_quantile(alpha, differences.df[i])
    return _apply_adjustment(differences, p_values, critical_values)


def adjust_by_bonferroni(differences: EstimateTable, alpha: float) -> EstimateTable:
    """Adjust `differences` for the number that have a p-value, with limits at level `alpha`."""
    count = int(np.isfinite(differences.p_value).sum())
    df = None if differences.statistic_symbol == "z" else differences.df
    p_values = np.minimum(count * differences.p_value, 1)
    return _apply_adjustment(differences, p_values, compute_critical_value(alpha / count, df))


def adjust_by_holm(differences: EstimateTable, alpha: float) -> EstimateTable:
    """Give `differences` Holm's step-down p-values, and Bonferroni limits at level `alpha`."""
    count = int(np.isfinite(differences.p_value).sum())
    order = np.argsort(differences.p_value)[:count]  # NaN sorts last
    p_values = np.full(len(differences), np.nan)
    p_values[order] = np.maximum.accumulate(differences.p_value[order] * np.arange(count, 0, -1))
    adjusted = adjust_by_bonferroni(differences, alpha)
    return replace(adjusted, p_value=np.minimum(p_values, 1), stepwise_alpha=alpha)


def adjust_by_tukey(differences: EstimateTable, mean_count: int, alpha: float) -> EstimateTable:
    """Adjust pairwise `differences` among `mean_count` means, with limits at level `alpha`.

    Each difference uses its own df.
    """
    if mean_count <= 2:
        return differences
    ranges = np.sqrt(2) * np.abs(differences.statistic)
    p_values, critical_values = np.full((2, len(differences)), np.nan)
    for value in np.unique(differences.df[~np.isnan(differences.df)]).tolist():
        rows, df = differences.df == value, value if np.isfinite(value) else None
        guess = float(np.sqrt(2) * compute_critical_value(alpha, df))
        p_values[rows] = compute_range_tail(ranges[rows], mean_count, df)
        critical_values[rows] = compute_range_quantile(alpha, mean_count, df, guess) / np.sqrt(2)
    return _apply_adjustment(differences, p_values, critical_values)


def _apply_adjustment(
    differences: EstimateTable, p_values: FloatArray, critical_values: FloatArray
) -> EstimateTable:
    margin = critical_values * differences.std_error
    return replace(
        differences,
        ci_low=differences.estimate - margin,
        ci_high=differences.estimate + margin,
        p_value=p_values,
    )
