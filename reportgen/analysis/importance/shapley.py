"""Shapley values of the regression sum of squares, from cross-products of the columns.

A variable's value is the mean, over all orders of entry, of what it adds to those before it.
"""

from math import comb

import numpy as np
from scipy.linalg import solve_triangular

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.immutable import immutable

_RIDGE = 1e-11  # added to the diagonal, so that a column which earlier ones span adds nothing
_MAX_BATCH_CELLS = 2_000_000


@immutable
class CrossProductGame:
    """Regressions of one response on subsets of the variables.

    Attributes:
        products: The cross-products of columns of unit length, with the response last.
        requirements: For each column, a mask of the variables that must all be in the model.
    """

    products: FloatArray
    requirements: BoolArray

    @property
    def variable_count(self) -> int:
        return int(self.requirements.shape[1])

    def compute_exact_values(self) -> FloatArray:
        """Return each variable's Shapley value, from the fits of all the subsets."""
        count, explained = self.variable_count, self._fit_all_subsets()
        subsets = np.arange(len(explained))
        size_weights = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
        values = np.empty(count)
        for variable in range(count):
            others = subsets[subsets & (1 << variable) == 0]
            gains = explained[others | (1 << variable)] - explained[others]
            values[variable] = size_weights[np.bitwise_count(others)] @ gains
        return values

    def sample_values(self, order_count: int, seed: int) -> FloatArray:
        """Estimate the Shapley values from `order_count` orders, drawn from `seed`.

        Every second order is the reverse of the one before, which lowers the variance.
        """
        rng, values = np.random.default_rng(seed), np.zeros(self.variable_count)
        products = self._add_ridge(self.products)
        for _ in range(order_count // 2):
            positions = rng.permutation(self.variable_count)
            for entry_steps in (positions, positions.max() - positions):
                steps = np.where(self.requirements, entry_steps, -1)
                columns = np.argsort(steps.max(axis=1), kind="stable")
                lower = np.linalg.cholesky(products[np.ix_(columns, columns)])
                gains = solve_triangular(lower, products[columns, -1], lower=True) ** 2
                values += np.bincount(steps.argmax(axis=1)[columns], gains, len(values))
        return values / order_count

    @staticmethod
    def _add_ridge(products: FloatArray) -> FloatArray:
        return products + _RIDGE * np.diag(np.arange(len(products)) < len(products) - 1)

    def _fit_all_subsets(self) -> FloatArray:
        """Return the explained sum of squares of each subset. Bit i of its index is variable i."""
        # Variables with many columns are decided first, while there are few subsets.
        order = np.argsort(-self.requirements.sum(axis=0), kind="stable")
        steps = np.where(self.requirements, np.argsort(order), -1).max(axis=1)
        columns = np.argsort(steps, kind="stable")
        masks = self.requirements[columns] @ (1 << np.arange(self.variable_count))
        masks_by_step = [masks[steps[columns] == step] for step in range(self.variable_count)]
        indices = np.append(columns, len(columns))
        start = self._add_ridge(self.products)[np.ix_(indices, indices)]
        residual_ss = np.empty(1 << self.variable_count)
        pending: list[tuple[int, IntArray, FloatArray]] = [(0, np.zeros(1, int), start[:, :, None])]
        while pending:
            step, subsets, products = pending.pop()
            if step == self.variable_count:
                residual_ss[subsets] = products[0, 0]
            elif products.size > _MAX_BATCH_CELLS and len(subsets) > 1:
                halves = np.array_split(subsets, 2), np.array_split(products, 2, axis=2)
                pending += [(step, *half) for half in zip(*halves, strict=True)]
            else:
                extended, entering = subsets | (1 << int(order[step])), masks_by_step[step]
                without = products[len(entering) :, len(entering) :]
                for mask in entering:
                    products = _eliminate_first_column(products, extended & mask == mask)
                subsets = np.concatenate([subsets, extended])
                pending.append((step + 1, subsets, np.concatenate([without, products], axis=2)))
        return float(self.products[-1, -1]) - residual_ss


def _eliminate_first_column(products: FloatArray, is_entered: BoolArray) -> FloatArray:
    """Remove the first column from a batch of `products`, adjusting for it where `is_entered`."""
    multipliers = products[0, 1:] * (is_entered / products[0, 0])
    return np.asarray(products[1:, 1:] - products[1:, :1] * multipliers)
