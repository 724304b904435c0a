"""Products with a design matrix that is never built.

A factor is stored as one level code for each row, so the cost does not grow with its level count.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.formula.coding import AVERAGE_LEVEL, CodedVariable
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.threads import map_in_threads

if TYPE_CHECKING:
    from scipy.sparse import sparray

RowWeights: TypeAlias = "FloatArray | sparray"
"""A matrix with a row for each weighted sum, and a column for each row of the design."""

VariableValues = Mapping[str, FloatArray | IntArray]


@immutable
class ColumnBlock:
    """The design columns of one product of variables.

    Attributes:
        indices: The coefficient indices, with an axis for `numbers` and then one for each factor.
        numbers: The products of the numeric variables, with a row for each combination of columns.
        contrasts: For each factor, its columns × levels matrix.
        cell_codes: Each row's combination of the factors' levels; None if there is no factor.
    """

    indices: IntArray
    numbers: FloatArray
    contrasts: Sequence[FloatArray] = ()
    cell_codes: IntArray | None = None

    @classmethod
    def from_components(
        cls, indices: IntArray, components: Sequence[CodedVariable], values: VariableValues
    ) -> Self:
        """Build the block of the coefficients at `indices`, for the `values` of `components`."""
        numeric_axes, factor_axes, numeric_columns, contrasts, codes = [], [], [], [], []
        for axis, component in enumerate(components):
            column = values[component.variable.key]
            if component.contrasts is None:
                numeric_axes.append(axis)
                numeric_columns.append(np.atleast_2d(column.T).astype(float, copy=False))
            else:
                has_average = (column == AVERAGE_LEVEL).any()
                factor_axes.append(axis)
                contrasts.append(component.contrasts[:, : None if has_average else -1])
                codes.append(column.astype(np.intp, copy=False))
        numbers, *others = numeric_columns or [np.broadcast_to(1.0, (1, len(codes[0])))]
        for other in others:
            numbers = (numbers[:, None] * other).reshape(-1, numbers.shape[1])
        # In the design, the first variable varies fastest.
        indices = indices.reshape([len(c.suffixes) for c in components], order="F")
        indices = indices.transpose(numeric_axes + factor_axes)
        indices = indices.reshape(len(numbers), *map(len, contrasts))
        if not contrasts:
            return cls(indices, numbers)
        level_counts = [matrix.shape[1] for matrix in contrasts]
        cell_codes = np.ravel_multi_index(codes, level_counts, mode="wrap")
        return cls(indices, numbers, contrasts, np.asarray(cell_codes))

    def multiply(self, coef: FloatArray) -> FloatArray:
        """Return each row's contribution to the linear predictor, given all the `coef`."""
        table = coef[self.indices]
        if self.cell_codes is None:
            return np.asarray(np.dot(table, self.numbers))
        for matrix in self.contrasts:
            table = np.tensordot(table, matrix, (1, 0))
        cell_coef = table.reshape(len(table), -1).take(self.cell_codes, axis=1)
        return np.asarray(np.einsum("ij,ij->j", cell_coef, self.numbers))

    def sum_rows(self, weights: RowWeights) -> FloatArray:
        """Return the sum of the rows for each row of `weights`, each shaped like `indices`."""
        if self.cell_codes is None:
            return np.asarray(weights @ self.numbers.T)
        level_counts = [matrix.shape[1] for matrix in self.contrasts]
        sums = [
            _sum_by_code(weights, values, self.cell_codes, prod(level_counts))
            for values in self.numbers
        ]
        totals = np.stack(sums, axis=1).reshape(-1, len(sums), *level_counts)
        for matrix in self.contrasts:
            totals = np.tensordot(totals, matrix, (2, 1))
        return totals


def _sum_by_code(
    weights: RowWeights, values: FloatArray, codes: IntArray, code_count: int
) -> FloatArray:
    if isinstance(weights, np.ndarray):
        return np.array([np.bincount(codes, row * values, code_count) for row in weights])
    from scipy.sparse import csr_array  # a linear model starts sooner without it

    indicators = csr_array((values, codes, np.arange(len(codes) + 1)), (len(codes), code_count))
    return np.asarray((weights @ indicators).toarray())


def iter_products(
    design: Design, terms: Collection[int]
) -> Iterator[tuple[IntArray, tuple[CodedVariable, ...]]]:
    """Yield the coefficient indices and the variables of each product in `terms` of `design`."""
    start = int(design.formula.intercept)
    for term, components in design.coding.products:
        stop = start + prod(len(component.suffixes) for component in components)
        if term in terms and stop > start:
            yield np.arange(start, stop), components
        start = stop


def build_blocks(
    design: Design, terms: Collection[int], values: VariableValues
) -> list[ColumnBlock]:
    """Return the columns of `terms` in `design`, for the `values` of their variables."""
    return [
        ColumnBlock.from_components(indices, components, values)
        for indices, components in iter_products(design, terms)
    ]


def multiply_blocks(blocks: Iterable[ColumnBlock], coef: FloatArray, row_count: int) -> FloatArray:
    """Return the part of the linear predictor of `row_count` rows that `blocks` and `coef` give."""
    total = np.zeros(row_count)
    for block in blocks:
        total += block.multiply(coef)
    return total


def sum_block_rows(blocks: Iterable[ColumnBlock], weights: RowWeights, width: int) -> FloatArray:
    """Return `weights` times the design of `width` columns, which is 0 outside `blocks`."""
    totals = np.zeros((weights.shape[0], width))
    blocks = list(blocks)
    sums = map_in_threads(lambda block: block.sum_rows(weights), blocks, weights.shape[1])
    for block, block_sums in zip(blocks, sums, strict=True):
        totals[:, block.indices] += block_sums
    return totals
