"""The likelihood of the proportional-odds model, logit P(Y ≤ j) = τⱼ − η.

For a row between the thresholds b = τⱼ₋₁ − η and a = τⱼ − η, with σ the logistic function,

    P = σ(a) − σ(b) = σ(a) · σ(−b) · (1 − exp(b − a)).

The last factor depends only on the category. So the log-likelihood is that of two binary
logistic terms for each row, plus one term for each gap between thresholds, and no difference of
nearly equal probabilities is formed.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, iter_row_blocks
from reportgen.immutable import immutable
from reportgen.models.categorical.likelihood import (
    VANISHING_PROBABILITY,
    CategoryLikelihood,
    CategoryPoint,
)
from reportgen.threads import reduce_in_threads

_MAX_EXPONENT = 300.0


@immutable
class OrdinalLikelihood(CategoryLikelihood):
    """The parameters are the slopes of `columns`, which are centred, and then the thresholds."""

    offset: FloatArray | None = None

    @property
    def null_params(self) -> FloatArray:
        totals = self.category_totals
        thresholds = np.log(totals.cumsum()[:-1] / totals[::-1].cumsum()[-2::-1])
        shift = 0.0 if self.offset is None else float(np.median(self.offset))
        return np.concatenate([np.zeros(len(self.columns)), thresholds + shift])

    def compute_linear_predictor(self, params: FloatArray, rows: slice) -> FloatArray:
        """Return η at `params` for `rows`, on the scale of the thresholds in `params`."""
        eta = params[: len(self.columns)] @ self.columns[:, rows]
        return np.asarray(eta if self.offset is None else eta + self.offset[rows])

    def _compute_odds(self, params: FloatArray, rows: slice) -> tuple[FloatArray, FloatArray]:
        """Return the odds at `params` of a higher and of a lower category, for `rows`."""
        bounds = np.concatenate([[-np.inf], params[len(self.columns) :], [np.inf]])
        eta, codes = self.compute_linear_predictor(params, rows), self.codes[rows]
        exponents = eta - bounds[1:].take(codes), bounds.take(codes) - eta
        above, below = (np.exp(np.minimum(x, _MAX_EXPONENT)) for x in exponents)
        return above, below

    def _spread_over_thresholds(
        self, rows: slice, upper: FloatArray, lower: FloatArray
    ) -> FloatArray:
        """Return a thresholds × rows matrix with `upper` and `lower` at each row's two bounds."""
        codes = self.codes[rows]
        cells = np.zeros((self.category_count + 1) * len(codes))
        indices = codes * len(codes) + np.arange(len(codes))  # flat indices are faster than pairs
        cells[indices + len(codes)], cells[indices] = upper, lower
        return cells.reshape(-1, len(codes))[1:-1]

    def _compute_products(self, rows: slice, upper: FloatArray, lower: FloatArray) -> FloatArray:
        """Return the cross-products of the log odds at the bounds, weighted `upper` and `lower`."""
        columns, spread = self.columns[:, rows], self._spread_over_thresholds(rows, upper, lower)
        count = len(columns)
        products = np.diag(np.concatenate([np.zeros(count), spread.sum(axis=1)]))
        products[:count, :count] = (columns * (upper + lower)) @ columns.T
        products[count:, :count] = -(spread @ columns.T)
        products[:count, count:] = products[count:, :count].T
        return products

    def evaluate(self, params: FloatArray) -> CategoryPoint:
        """Return the log-likelihood at `params`, which is −∞ unless the thresholds ascend."""
        slope_count, size = len(self.columns), len(params)
        gaps, gap_weights = np.diff(params[slope_count:]), self.category_totals[1:-1]
        if not (np.isfinite(params).all() and (gaps > 0).all()):
            return CategoryPoint(params, -np.inf, np.zeros(size), np.zeros((size, size)), 0.0)
        gap_probabilities = -np.expm1(-gaps)
        gap_rows = np.diff(np.eye(size)[slope_count:], axis=0)
        gap_slopes = np.exp(-gaps) / gap_probabilities
        gap_terms = CategoryPoint(
            params,
            float(gap_weights @ np.log(gap_probabilities)),
            (gap_weights * gap_slopes) @ gap_rows,
            (gap_rows.T * (gap_weights * gap_slopes / gap_probabilities)) @ gap_rows,
            1.0,
        )
        row_terms = reduce_in_threads(
            partial(self._evaluate_rows, params),
            CategoryPoint.add,
            iter_row_blocks(len(self.codes), size),
            len(self.codes),
        )
        return row_terms.add(gap_terms)

    def _evaluate_rows(self, params: FloatArray, rows: slice) -> CategoryPoint:
        """Return the two binary logistic terms at `params`, summed over `rows`."""
        above, below = self._compute_odds(params, rows)
        weights, codes, count = self.weights[rows], self.codes[rows], self.category_count
        above_total, below_total = 1 + above, 1 + below
        upper, lower = weights * above / above_total, weights * below / below_total
        by_thresholds = np.bincount(codes, upper, count)[:-1] - np.bincount(codes, lower, count)[1:]
        above += codes == count - 1  # which has no upper bound
        below += codes == 0
        return CategoryPoint(
            params,
            -float(weights @ np.log(above_total * below_total)),
            np.concatenate([self.columns[:, rows] @ (lower - upper), by_thresholds]),
            self._compute_products(rows, upper / above_total, lower / below_total),
            min(float(above.min()), float(below.min())),
        )

    def compute_constraint_products(self, params: FloatArray) -> FloatArray:
        """Return the cross-products of the rows' bounds that are finite at `params`."""
        products = np.zeros((len(params), len(params)))
        for rows in iter_row_blocks(len(self.codes), len(params)):
            odds = self._compute_odds(params, rows)
            upper, lower = (np.greater(values, VANISHING_PROBABILITY) * 1.0 for values in odds)
            products += self._compute_products(rows, upper, lower)
        return products

    def iter_scores(self, params: FloatArray) -> Iterator[tuple[slice, FloatArray]]:
        """Yield blocks of the rows' weighted scores at `params`, with a column for each row."""
        gaps = np.diff(params[len(self.columns) :])
        gap_slopes = np.concatenate([[0], np.exp(-gaps) / -np.expm1(-gaps), [0]])
        for rows in iter_row_blocks(len(self.codes), len(params)):
            above, below = self._compute_odds(params, rows)
            upper, lower = above / (1 + above), below / (1 + below)
            gap = gap_slopes.take(self.codes[rows])
            by_thresholds = self._spread_over_thresholds(rows, upper + gap, -lower - gap)
            scores = np.vstack([self.columns[:, rows] * (lower - upper), by_thresholds])
            yield rows, scores * self.weights[rows]

    def compute_residuals(self, params: FloatArray) -> FloatArray:
        """Return the weighted scores by η at `params`: P(a lower category) − P(a higher one)."""
        residuals = np.empty(len(self.codes))
        for rows in iter_row_blocks(len(self.codes), len(params)):
            above, below = self._compute_odds(params, rows)
            residuals[rows] = (1 / (1 + above) - 1 / (1 + below)) * self.weights[rows]
        return residuals

    def add_columns(
        self, params: FloatArray, columns: FloatArray, row_mask: BoolArray
    ) -> tuple[Self, FloatArray, IntArray]:
        """Return the likelihood of the rows in `row_mask`, with `columns` before the thresholds.

        Also return `params` with zeros for those columns, and each column's index among them.
        """
        offset = None if self.offset is None else self.offset[row_mask]
        return (
            replace(self._select_rows(row_mask, columns), offset=offset),
            np.insert(params, len(self.columns), np.zeros(len(columns))),
            len(self.columns) + np.arange(len(columns))[:, None],
        )

    def compute_unit_information(self, params: FloatArray) -> float:
        """Return the information at `params` of a shift in every row's η."""
        odds = self._compute_odds(params, slice(None))
        return float(sum(self.weights @ (values / (1 + values) ** 2) for values in odds))
