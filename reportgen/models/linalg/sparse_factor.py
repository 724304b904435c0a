"""A design with a factor of many levels, held without the factor's dummy columns.

Every column is its level's mean plus a within-level deviation, which is 0 for the factor's own
columns. The two parts are orthogonal, so a row for each level, stacked on the triangle of the
deviations, has the data's sums of squares and products. A pass over the rows then builds only the
few columns that vary within levels. An interaction of factors counts as one factor, whose levels
are its observed cells.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import prod

import numpy as np
from scipy.linalg import qr

from reportgen.arrays import FloatArray, IntArray, add_by_level, combine_codes, compress_codes
from reportgen.formula.design import Design
from reportgen.formula.terms import Term
from reportgen.immutable import immutable
from reportgen.models.linalg.columns import concatenate_designs
from reportgen.models.linalg.demeaning import Columns, Demeaner, FixedEffect
from reportgen.models.linalg.qr import (
    ColumnSpace,
    RowSource,
    Triangle,
    compute_column_space,
    reduce_rows,
)

MIN_LEVELS = 20


@immutable
class FactorSplit:
    """A design split into level means and deviations. Columns are numbered as in the triangle."""

    fixed_effect: FixedEffect
    varying: list[int]  # the columns that are not the factor's own
    within: RowSource  # their deviations from the level means
    means: FloatArray  # levels by columns, less `shift`
    shift: FloatArray
    design_width: int  # how many of `varying` are the design's

    @cached_property
    def stacked(self) -> FloatArray:
        within_part = np.zeros((len(self.varying), len(self.shift)))
        within_part[:, self.varying] = reduce_rows(self.within).shifted[1:, 1:]
        between = np.sqrt(self.fixed_effect.total_weights)[:, None] * self.means
        return np.vstack([between, within_part])

    @cached_property
    def triangle(self) -> Triangle:
        r = np.zeros((len(self.shift),) * 2)
        upper = qr(self.stacked, mode="r", check_finite=False)[0][: len(r)]
        r[: len(upper)] = upper
        return Triangle(r, self.shift)

    @cached_property
    def within_span(self) -> ColumnSpace:
        """The span of the deviations, which with the factor's dummies is that of the design."""
        within_part = self.stacked[len(self.fixed_effect) :]
        return compute_column_space(
            within_part, self.triangle.norms, self.varying[: self.design_width]
        )

    @property
    def rank(self) -> int:
        """The rank of the design, to which a level whose rows have no weight adds nothing."""
        return int(np.count_nonzero(self.fixed_effect.total_weights)) + len(
            self.within_span.columns
        )

    def compute_coordinates(self, columns: Sequence[int]) -> FloatArray:
        """Return `columns` in the basis of the normalised dummies followed by `within_span`."""
        between, within_part = np.split(self.stacked[:, columns], [len(self.fixed_effect)])
        return np.vstack([between, self.within_span.q.T @ within_part])

    def iter_blocks(self, columns: Sequence[int]) -> Iterator[tuple[slice, FloatArray]]:
        """Yield blocks of the deviations of these varying `columns`, weighted and transposed."""
        indices = np.searchsorted(self.varying, columns) + 1
        blocks = self.within.iter_blocks(np.zeros(self.within.width + 1))
        return ((rows, block[indices]) for rows, block in blocks)

    def multiply_slopes(
        self, slopes: FloatArray, columns: Sequence[int]
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield blocks of `columns`, shifted and weighted, times each row of `slopes`."""
        varies, level_sums = np.isin(columns, self.varying), slopes @ self.means[:, columns].T
        for rows, within_part in self.iter_blocks(np.compress(varies, columns).tolist()):
            between = level_sums.take(self.fixed_effect.codes[rows], axis=1)
            yield rows, self._apply_weights(between, rows) + slopes[:, varies] @ within_part

    def compute_products(self, columns: Sequence[int], others: Columns) -> FloatArray:
        """Return the cross-products of `columns`, shifted and weighted, with the weighted
        `others`.
        """
        varies, width = np.isin(columns, self.varying), len(others(slice(0, 1)))
        products, totals = (
            np.zeros((len(columns), width)),
            np.zeros((width, len(self.fixed_effect))),
        )
        for rows, within_part in self.iter_blocks(np.compress(varies, columns).tolist()):
            block = others(rows)
            products[varies] += within_part @ block.T
            add_by_level(totals, self.fixed_effect.codes[rows], self._apply_weights(block, rows))
        return np.asarray(products + (totals @ self.means[:, columns]).T)

    def _apply_weights(self, block: FloatArray, rows: slice) -> FloatArray:
        weights = self.fixed_effect.weights
        return block if weights is None else block * np.sqrt(weights[rows])


def _count_cells(design: Design, term: Term) -> int:
    """Return the number of combinations of the levels in `term`; 0 unless it has only factors."""
    if not term.keys <= design.factors.keys():
        return 0
    return prod(len(design.factors[key].levels) for key in term.keys)


def _mask_weightless_rows(source: RowSource) -> RowSource:
    """Return `source` with each row of weight 0 replaced by a copy of one that has weight.

    A column that is 0 in all the other rows then stays exactly 0 when it is demeaned. Rounding
    error would make it independent, and so hide the separation that it causes.
    """
    if (weights := source.weights) is None or weights.all():
        return source
    replacement = source.get_columns(np.array([weights.argmax()]))

    def fill_masked(out: FloatArray, rows: slice | IntArray) -> None:
        source.fill(out, rows)
        out[:, weights[rows] == 0] = replacement

    return replace(source, fill=fill_masked)


def split_by_factor(designs: Sequence[Design], full_source: RowSource) -> FactorSplit | None:
    """Split `designs` by the first one's largest factor or interaction of factors, if it is large.

    `full_source` holds the columns of all the designs, and then the response.
    """
    design = designs[0]
    largest = max(design.formula.terms, key=partial(_count_cells, design), default=None)
    if largest is None or _count_cells(design, largest) < MIN_LEVELS:
        return None
    cell_codes = combine_codes(*map(design.get_level_codes, sorted(largest.keys)))
    fixed_effect = FixedEffect(compress_codes(cell_codes), design.weights)
    codings, is_factor_column = [], [True]
    for part in designs:
        keys = largest.keys & part.factors.keys()
        is_factor_term = [term.keys <= keys for term in part.formula.terms]
        products = tuple(
            product for product in part.coding.products if not is_factor_term[product[0]]
        )
        codings.append(replace(part.coding, products=products))
        is_factor_column += [is_factor_term[column.term] for column in part.coding.columns]
    varying = [i for i, is_factor in enumerate([*is_factor_column, False]) if not is_factor]
    source = _mask_weightless_rows(concatenate_designs(designs, codings)[0])
    projection = Demeaner([fixed_effect]).project(source.get_columns)

    def fill_within(out: FloatArray, rows: slice | IntArray) -> None:
        source.fill(out, rows)
        projection.residualize(out, rows)

    means = np.ones((full_source.width + 1, len(fixed_effect)))
    full_source.fill(means[1:], fixed_effect.first_rows)
    shift = np.append(0, np.average(means[1:], axis=1, weights=fixed_effect.total_weights))
    means -= shift[:, None]
    means[varying], shift[varying] = projection.effects[0], projection.centre
    within = replace(source, fill=fill_within)
    return FactorSplit(fixed_effect, varying, within, means.T, shift, len(codings[0].columns))
