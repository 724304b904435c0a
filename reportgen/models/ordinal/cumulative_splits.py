"""Separate logistic fits at each threshold, and the differences of their slopes (Brant, 1990)."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg, special

from reportgen.arrays import FloatArray, IntArray, add_by_level, iter_row_blocks
from reportgen.models.categorical.base import CumulativeSplits
from reportgen.models.categorical.likelihood import compute_covariance_root
from reportgen.models.ordinal.likelihood import OrdinalLikelihood
from reportgen.threads import reduce_in_threads

MAX_SPLITS = 10
MIN_ROWS_BETWEEN_SPLITS = 5
_MAX_DIFFERENCES = 1_000
# This saves a pass over the rows for each split, and moves no estimate by 0.04 standard errors.
_LARGE_SAMPLE_SIZE, _LARGE_SAMPLE_TOLERANCE = 100_000, 1e-3


def fit_cumulative_splits(
    likelihood: OrdinalLikelihood,
    params: FloatArray,
    weight_scale: float | None,
    cluster_codes: IntArray | None,
) -> CumulativeSplits | None:
    """Fit `likelihood` at each threshold alone, starting from its maximum `params`.

    `weight_scale` converts its weights to counts of rows, and is None for sampling weights. With
    `cluster_codes`, the covariance sums the scores by cluster. Return None if nothing is testable.
    """
    slope_count = len(likelihood.columns)
    thresholds = _choose_thresholds(likelihood)
    if not 0 < slope_count * (len(thresholds) - 1) <= _MAX_DIFFERENCES:
        return None
    tolerance = _LARGE_SAMPLE_TOLERANCE if len(likelihood.codes) > _LARGE_SAMPLE_SIZE else 0.0
    splits, estimates, inverses, divergent = [], [], [], []
    for threshold in thresholds:
        codes = (likelihood.codes > threshold).astype(np.intp)
        split = replace(likelihood, codes=codes, category_count=2)
        start = np.append(params[:slope_count], params[slope_count + threshold])
        optimum = split.maximize(split.evaluate(start), tolerance=tolerance)
        divergent.append(split.find_divergent_directions(optimum))
        root = compute_covariance_root(optimum.information, divergent[-1])
        splits.append(split)
        estimates.append(optimum.params)
        inverses.append(root @ root.T)
    slopes = np.eye(slope_count + 1)[:slope_count]
    contrasts = np.kron(np.diff(np.eye(len(thresholds)), axis=0), slopes)
    if (infinite := contrasts @ linalg.block_diag(*divergent)).size:
        vectors, singular_values, _ = np.linalg.svd(infinite)
        contrasts = vectors[:, np.count_nonzero(singular_values > 1e-6) :].T @ contrasts
    if not len(contrasts):
        return None
    if cluster_codes is not None:
        meat = _compute_cluster_products(splits, estimates, cluster_codes)
    elif weight_scale is None:
        meat = _compute_expected_products(likelihood, estimates, likelihood.weights**2)
    else:
        meat = _compute_expected_products(likelihood, estimates, likelihood.weights / weight_scale)
    loadings = contrasts @ linalg.block_diag(*inverses)
    differences = contrasts @ np.concatenate(estimates)
    return CumulativeSplits(thresholds, differences, loadings @ meat @ loadings.T)


def _choose_thresholds(likelihood: OrdinalLikelihood) -> list[int]:
    """Return the thresholds that remain when each rare category is merged with the next.

    The test rejects too often where two splits differ in fewer rows than they have slopes.
    """
    counts = np.bincount(likelihood.codes)
    min_count = max(MIN_ROWS_BETWEEN_SPLITS, len(likelihood.columns))
    if len(counts) > MAX_SPLITS + 1:
        min_count = max(min_count, len(likelihood.codes) // (MAX_SPLITS + 1) + 1)
    thresholds, previous_total = [], 0
    for threshold, total in enumerate(counts.cumsum()[:-1].tolist()):
        if min(total - previous_total, len(likelihood.codes) - total) >= min_count:
            thresholds.append(threshold)
            previous_total = total
    return thresholds


def _compute_expected_products(
    likelihood: OrdinalLikelihood, estimates: list[FloatArray], weights: FloatArray
) -> FloatArray:
    """Return the covariance of the splits' stacked scores, with `weights` on the rows."""
    count, width = len(estimates), len(estimates[0])

    def compute_block_products(rows: slice) -> FloatArray:
        columns = np.vstack([likelihood.columns[:, rows], -np.ones(len(weights[rows]))])
        probabilities = [  # of a category above each split
            special.expit(likelihood.compute_linear_predictor(params, rows) - params[-1])
            for params in estimates
        ]
        products = np.zeros((count, width, count, width))
        for lower, upper in combinations_with_replacement(range(count), 2):
            covariances = weights[rows] * probabilities[upper] * (1 - probabilities[lower])
            products[lower, :, upper] = (columns * covariances) @ columns.T
            products[upper, :, lower] = products[lower, :, upper]
        return products.reshape(count * width, -1)

    blocks = iter_row_blocks(len(weights), width)
    total: FloatArray = reduce_in_threads(compute_block_products, np.add, blocks, len(weights))
    return total


def _compute_cluster_products(
    splits: list[OrdinalLikelihood], estimates: list[FloatArray], cluster_codes: IntArray
) -> FloatArray:
    """Return the cross-products of the stacked scores of `splits`, summed by `cluster_codes`."""
    cluster_count = int(cluster_codes.max()) + 1
    totals = np.zeros((len(splits), len(estimates[0]), cluster_count))
    for table, split, params in zip(totals, splits, estimates, strict=True):
        for rows, scores in split.iter_scores(params):
            add_by_level(table, cluster_codes[rows], scores)
    stacked = totals.reshape(-1, cluster_count)
    return np.asarray(stacked @ stacked.T * cluster_count / (cluster_count - 1))
