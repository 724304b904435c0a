"""The likelihood of the multinomial logit model, log P(Y = k) / P(Y = 0) = ηₖ."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, iter_row_blocks
from reportgen.immutable import immutable
from reportgen.models.categorical.likelihood import (
    VANISHING_PROBABILITY,
    CategoryLikelihood,
    CategoryPoint,
)


def compute_log_probabilities(eta: FloatArray) -> FloatArray:
    """Return the log probabilities for the linear predictors `eta`, with the reference's first."""
    scores = np.vstack([np.zeros(eta.shape[1]), eta])
    scores -= scores.max(axis=0)
    return np.asarray(scores - np.log(np.exp(scores).sum(axis=0)))


@immutable
class MultinomialLikelihood(CategoryLikelihood):
    """The code 0 is the reference. The parameters are those of each other category in turn."""

    has_constant: bool = True

    @property
    def null_params(self) -> FloatArray:
        params = np.zeros((self.category_count - 1, len(self.columns)))
        if self.has_constant:
            totals = self.category_totals
            params[:, 0] = np.log(totals[1:] / totals[0]) / self.columns[0, 0]
        return params.ravel()

    def iter_log_probabilities(self, params: FloatArray) -> Iterator[tuple[slice, FloatArray]]:
        """Yield blocks of rows, with each category's log probability at `params`."""
        slopes = params.reshape(self.category_count - 1, -1)
        for rows in iter_row_blocks(len(self.codes), len(params)):
            yield rows, compute_log_probabilities(slopes @ self.columns[:, rows])

    def _compute_residuals(self, rows: slice, probabilities: FloatArray) -> FloatArray:
        is_observed = self.codes[rows] == np.arange(1, self.category_count)[:, None]
        return np.asarray((is_observed - probabilities[1:]) * self.weights[rows])

    def _compute_products(
        self, rows: slice, probabilities: FloatArray, weights: FloatArray | float
    ) -> FloatArray:
        """Return the information of `rows`, which have these `probabilities` and `weights`."""
        columns = self.columns[:, rows] * np.sqrt(weights)
        width = len(columns)
        scaled = (probabilities[1:, None] * columns).reshape(-1, columns.shape[1])
        products, diagonal_blocks = -(scaled @ scaled.T), scaled @ columns.T
        for start in range(0, len(products), width):
            block = slice(start, start + width)
            products[block, block] += diagonal_blocks[block]
        return np.asarray(products)

    def evaluate(self, params: FloatArray) -> CategoryPoint:
        """Return the log-likelihood at `params`, with its derivatives."""
        gradient, information = np.zeros(len(params)), np.zeros((len(params), len(params)))
        log_likelihood, min_probability = 0.0, 1.0
        for rows, logs in self.iter_log_probabilities(params):
            weights, probabilities = self.weights[rows], np.exp(logs)
            log_likelihood += float(weights @ logs[self.codes[rows], np.arange(len(weights))])
            residuals = self._compute_residuals(rows, probabilities)
            gradient += (residuals @ self.columns[:, rows].T).ravel()
            information += self._compute_products(rows, probabilities, weights)
            min_probability = min(min_probability, float(probabilities.min()))
        return CategoryPoint(params, log_likelihood, gradient, information, min_probability)

    def compute_constraint_products(self, params: FloatArray) -> FloatArray:
        """Return the information if the categories possible at `params` were equally likely."""
        products = np.zeros((len(params), len(params)))
        for rows, logs in self.iter_log_probabilities(params):
            is_possible = logs > np.log(VANISHING_PROBABILITY)
            is_possible[self.codes[rows], np.arange(logs.shape[1])] = True
            products += self._compute_products(rows, is_possible / is_possible.sum(axis=0), 1.0)
        return products

    def iter_scores(self, params: FloatArray) -> Iterator[tuple[slice, FloatArray]]:
        """Yield blocks of the rows' weighted scores at `params`, with a column for each row."""
        for rows, logs in self.iter_log_probabilities(params):
            residuals = self._compute_residuals(rows, np.exp(logs))
            yield rows, (residuals[:, None] * self.columns[:, rows]).reshape(len(params), -1)

    def add_columns(
        self, params: FloatArray, columns: FloatArray, row_mask: BoolArray
    ) -> tuple[Self, FloatArray, IntArray]:
        """Return the likelihood of the rows in `row_mask`, with `columns` added to each equation.

        Also return `params` with zeros for those columns, and each column's indices among them.
        """
        padded = np.pad(params.reshape(self.category_count - 1, -1), ((0, 0), (0, len(columns))))
        indices = np.arange(padded.size).reshape(padded.shape)[:, len(self.columns) :]
        return self._select_rows(row_mask, columns), padded.ravel(), indices.T

    def compute_unit_information(self, params: FloatArray) -> float:
        """Return Σ wp(1 − p) at `params`, averaged over the categories."""
        blocks = ((rows, np.exp(logs)) for rows, logs in self.iter_log_probabilities(params))
        return float(sum((p * (1 - p)).mean(axis=0) @ self.weights[rows] for rows, p in blocks))
