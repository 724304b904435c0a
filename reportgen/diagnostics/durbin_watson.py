"""The Durbin–Watson test of first-order autocorrelation in the residuals."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from reportgen.arrays import FloatArray, IntArray, add_by_level, iter_row_blocks
from reportgen.diagnostics.checks.base import Check
from reportgen.models.linalg.basis import Basis, Blocks
from reportgen.models.linalg.demeaning import FixedEffect
from reportgen.models.qr_model import QRModel


def check_durbin_watson(model: QRModel, order: IntArray | None = None) -> Check:
    """Run the two-sided Durbin–Watson test on the residuals of `model`.

    The p-value uses a normal approximation with the exact mean and variance (Durbin and Watson,
    1971). `order` permutes the rows first, and applies only to a model with absorbed factors.
    """
    n, e, fixed_effect = model.n, model.pearson_residuals, model.basis.fixed_effect
    blocks = model.basis.iter_within_blocks()
    if order is not None and fixed_effect:
        e, blocks = e[order], _iter_reordered_blocks(model.basis, order)
        weights = None if fixed_effect.weights is None else fixed_effect.weights[order]
        fixed_effect = FixedEffect(fixed_effect.codes[order], weights)
    differences = np.diff(e)
    statistic = float(differences @ differences / (e @ e))
    trace, squares, lag_products = _compute_difference_moments(blocks, fixed_effect)
    # The moments omit all absorbed factors except the largest.
    omitted_rank = (
        model.parameters.absorbed_rank - len(fixed_effect)
        if model.parameters.absorbed_rank and fixed_effect
        else 0
    )
    df = model.df_residual + omitted_rank
    p = 2 * (n - 1) - trace
    q = 2 * (3 * n - 4) - 4 * (trace - lag_products) + squares
    variance = 2 * (q - p * p / df) / (df * (df + 2))
    if variance <= 1e-12 / n:
        return Check(statistic)
    # Each omitted dimension reduces p by 0 to 4, so use the nearest possible mean.
    min_mean, max_mean = np.array([p - 4 * omitted_rank, p]) / model.df_residual
    deviation = statistic - np.clip(statistic, min_mean, max_mean)
    # Within a small absorbed level, even independent errors give negatively correlated residuals.
    effect_size = -deviation / 2 if model.parameters.absorbed_rank else e[1:] @ e[:-1] / (e @ e)
    p_value = float(2 * special.ndtr(-abs(deviation) / np.sqrt(variance)))
    return Check(statistic, p_value, float(effect_size))


def check_score_residuals(residuals: FloatArray, rank: int) -> Check:
    """Return the clearest Durbin–Watson test among the series `residuals`, with a Bonferroni p.

    The test is of the sum of the lag-one products, whose variance is estimated from their squares.
    A fit of `rank` columns lowers their correlation by up to rank/n, so the nearest mean is used.
    """
    checks = []
    for e in residuals:
        products, total = e[1:] * e[:-1], float(e @ e)
        lag_sum, max_bias = float(products.sum()), total * rank / len(e)
        z = (lag_sum - np.clip(lag_sum, -max_bias, 0)) / (np.linalg.norm(products) or np.inf)
        p_value = min(1.0, 2 * len(residuals) * float(special.ndtr(-abs(z))))
        if total:
            statistic = 2 - float(2 * lag_sum + e[0] ** 2 + e[-1] ** 2) / total
            checks.append(Check(statistic, p_value, lag_sum / total))
    return min(checks, key=lambda c: (c.p_value, -abs(c.effect_size)), default=Check())


def _iter_reordered_blocks(basis: Basis, order: IntArray) -> Blocks:
    weights = basis.design.weights
    for rows in iter_row_blocks(len(order), basis.rank):
        u = basis.compute_loadings(basis.get_rows(order[rows])).T
        yield rows, u if weights is None else u * np.sqrt(weights[order[rows]])


def _compute_difference_moments(
    blocks: Blocks, fixed_effect: FixedEffect | None
) -> tuple[float, float, float]:
    """Return three moments of S, the first differences of the rows of an orthonormal basis.

    They are the trace of S′S, the sum of squares of S′S, and the sum of the lag-one products of the
    rows of S. The basis consists of `blocks` and the dummies of `fixed_effect`.
    """
    products: Any = 0.0
    lag_products, last_row, last_difference = 0.0, None, None
    dummy_products = np.zeros((0, 0))  # cross-products with the dummies' differences
    dummy_values = np.zeros(0) if fixed_effect is None else np.sqrt(fixed_effect.leverage)
    for rows, u in blocks:
        differences = np.empty_like(u)
        differences[:, 0] = 0 if last_row is None else u[:, 0] - last_row
        np.subtract(u[:, 1:], u[:, :-1], out=differences[:, 1:])
        products += differences @ differences.T
        lag_products += np.einsum("ij,ij", differences[:, 1:], differences[:, :-1])
        lag_products += 0 if last_difference is None else differences[:, 0] @ last_difference
        last_row, last_difference = u[:, -1], differences[:, -1]
        if fixed_effect is not None:
            dummy_products = dummy_products if rows.start else np.zeros((len(u), len(fixed_effect)))
            previous_rows = np.arange(rows.start - 1, rows.stop - 1)
            add_by_level(dummy_products, fixed_effect.codes[rows], differences * dummy_values[rows])
            add_by_level(
                dummy_products,
                fixed_effect.codes[previous_rows],
                differences * -dummy_values[previous_rows],
            )
    dummy_moments = (
        (0, 0, 0) if fixed_effect is None else _compute_dummy_moments(fixed_effect, dummy_values)
    )
    squares = np.vdot(products, products) + 2 * np.vdot(dummy_products, dummy_products)
    return (
        float(np.trace(products) + dummy_moments[0]),
        float(squares + dummy_moments[1]),
        lag_products + dummy_moments[2],
    )


def _compute_dummy_moments(
    fixed_effect: FixedEffect, dummy_values: FloatArray
) -> tuple[float, float, float]:
    """Return the same moments for the dummies of `fixed_effect` alone.

    `dummy_values` holds the single nonzero entry of each row.
    """
    codes, level_count = fixed_effect.codes, len(fixed_effect)
    is_same_level, adjacent = codes[1:] == codes[:-1], dummy_values[1:] * dummy_values[:-1]
    transitions = np.flatnonzero(~is_same_level)
    level_pairs = np.sort([codes[transitions], codes[transitions + 1]], axis=0)
    off_diagonal = np.bincount(
        pd.factorize(level_pairs[0] * level_count + level_pairs[1])[0], adjacent[transitions]
    )
    adjacent *= is_same_level
    # The first and last rows are each in one difference, not two.
    boundary_ss = np.bincount(codes[[0, -1]], dummy_values[[0, -1]] ** 2, level_count)
    diagonal = (
        2 * np.bincount(codes, dummy_values**2)
        - boundary_ss
        - 2 * np.bincount(codes[1:], adjacent, level_count)
    )
    lag_two_products = np.einsum(
        "i,i,i", dummy_values[2:], dummy_values[:-2], codes[2:] == codes[:-2]
    )
    interior_ss = dummy_values[1:-1] @ dummy_values[1:-1]
    lag_products = adjacent[1:].sum() + adjacent[:-1].sum() - interior_ss - lag_two_products
    return (
        float(diagonal.sum()),
        float(diagonal @ diagonal + 2 * off_diagonal @ off_diagonal),
        lag_products,
    )
