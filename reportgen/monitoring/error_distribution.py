"""The shape and the correlations of a baseline's residuals, which the mean shift test needs."""

from dataclasses import replace

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray, IntArray, add_by_level
from reportgen.monitoring.records import ErrorDistribution

_QUANTILE_COUNT = 25
_MAX_SCORE = 3.0
_MAX_SERIAL_CORRELATION = 0.9
_MAX_SERIAL_LAG = 64  # the correlation there is at most 0.001


def summarize_errors(
    errors: FloatArray, times: FloatArray | None, clusters: IntArray | None
) -> ErrorDistribution:
    """Summarise `errors`, residuals in units of S, whose rows have these `times` and `clusters`.

    The correlations are those of the normal scores, so that outliers do not determine them.
    """
    max_score = min(float(special.ndtri(len(errors) / (len(errors) + 1))), _MAX_SCORE)
    probabilities = special.ndtr(np.linspace(-max_score, max_score, _QUANTILE_COUNT))
    quantiles = np.quantile(errors, probabilities, method="weibull")
    distribution = ErrorDistribution(tuple(quantiles.tolist()), max_score, len(errors) - 1)
    if times is None and clusters is None:
        return distribution
    scores = compute_normal_scores(distribution, errors)
    scores = (scores - scores.mean()) / (scores.std() or 1)
    if clusters is not None:
        distribution = replace(
            distribution,
            df=min(distribution.df, int(clusters.max())),
            cluster_correlation=_estimate_intraclass_correlation(scores, clusters),
        )
    if times is None:
        return distribution
    steps = np.unique(times, return_inverse=True)[1]
    totals = np.bincount(steps, scores) / np.sqrt(np.bincount(steps))
    serial = float(totals[1:] @ totals[:-1]) / (float(totals @ totals) or 1)
    # The estimate of an AR(1) coefficient r is too low by about (1 + 4r) / T (Kendall, 1954).
    serial += (1 + 4 * serial) / len(totals)
    distribution = replace(
        distribution,
        df=min(distribution.df, len(totals) - 1),
        time_correlation=_estimate_intraclass_correlation(scores, steps),
        serial_correlation=float(np.clip(serial, 0, _MAX_SERIAL_CORRELATION)),
    )
    variance = compute_sum_variance(distribution, len(errors), steps, None)
    return replace(distribution, design_effect=variance / len(errors))


def compute_normal_scores(distribution: ErrorDistribution, errors: FloatArray) -> FloatArray:
    """Return the normal score of each of `errors` in `distribution`. Ties get their mean score."""
    quantiles, limit = np.array(distribution.quantiles), distribution.max_score
    scores = np.linspace(-limit, limit, len(quantiles))
    from_above = np.interp(errors, quantiles, scores)
    from_below = np.interp(-errors, -quantiles[::-1], scores[::-1])
    return np.asarray((from_above + from_below) / 2)


def compute_sum_variance(
    distribution: ErrorDistribution,
    row_count: int,
    steps: IntArray | None,
    clusters: IntArray | None,
) -> float:
    """Return the variance of the sum of `row_count` errors of unit variance from `distribution`.

    `steps` numbers the rows' distinct times consecutively, and `clusters` has their cluster codes.
    The totals of successive times are an AR(1) process.
    """
    variance = float(row_count)
    if steps is not None:
        sd = _compute_total_sd(distribution, np.bincount(steps - steps.min()))
        variance = float(sd @ sd)
        for lag in range(1, min(len(sd), _MAX_SERIAL_LAG)):
            variance += 2 * distribution.serial_correlation**lag * float(sd[lag:] @ sd[:-lag])
    if clusters is not None:
        counts = np.bincount(clusters)
        variance += distribution.cluster_correlation * float(counts @ (counts - 1))
    return variance


def compute_excess_covariance(
    distribution: ErrorDistribution, basis: FloatArray, times: FloatArray
) -> FloatArray:
    """Return what correlation in time adds to the covariance of U′e, where U is `basis`.

    The errors e have unit variance, the correlations of `distribution`, and these `times`.
    Directions in which the correlation would reduce the variance are left unchanged.
    """
    steps = np.unique(times, return_inverse=True)[1]
    counts = np.bincount(steps)
    totals = np.zeros((basis.shape[1], len(counts)))
    add_by_level(totals, steps, basis.T)
    loadings = totals * _compute_total_sd(distribution, counts) / counts
    earlier = np.zeros_like(loadings)
    for lag in range(1, min(len(counts), _MAX_SERIAL_LAG)):
        earlier[:, lag:] += distribution.serial_correlation**lag * loadings[:, :-lag]
    serial = loadings @ earlier.T
    excess = loadings @ loadings.T - (totals / counts) @ totals.T + serial + serial.T
    eigenvalues, eigenvectors = np.linalg.eigh(excess)
    return np.asarray((eigenvectors * np.maximum(eigenvalues, 0)) @ eigenvectors.T)


def _compute_total_sd(distribution: ErrorDistribution, counts: IntArray) -> FloatArray:
    """Return the SD of the sum of the errors at each time, which has one of `counts` rows."""
    return np.asarray(np.sqrt(counts + distribution.time_correlation * counts * (counts - 1)))


def _estimate_intraclass_correlation(scores: FloatArray, codes: IntArray) -> float:
    """Return the mean product of the standardised `scores` of two rows with equal `codes`."""
    counts, totals = np.bincount(codes), np.bincount(codes, scores)
    pair_count = float(counts @ (counts - 1))
    products = float(totals @ totals - scores @ scores)
    return float(np.clip(products / pair_count, 0, 1)) if pair_count else 0.0
