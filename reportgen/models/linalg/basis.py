"""The design prepared for fitting: aliased columns left out, and the rest made orthonormal.

Given raw columns, statsmodels keeps no digit of NIST's Filip polynomial, and shares one slope among
aliased columns without saying which. So it is given U, where the kept columns, centred and
weighted, equal U R. What it fits are the `effects`, the coordinates of the fitted values in U, and
this module maps them back.

Take y ~ x with x = 1, 2, 3. Centred, the columns are (1, 1, 1) and (−1, 0, 1), so U is those over
√3 and √2, and R = diag(√3, √2). For y = 2, 4, 9 the effects are 15/√3 and 7/√2. Solving R gives the
mean 5 and the slope 3.5, and undoing the centring gives the intercept 5 − 2 × 3.5.

Every coefficient, and every combination of them, is thus some vector of `loadings` times the
effects. Under classical errors the effects are independent, so its variance is σ² ‖loadings‖².
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.errors import ReportError
from reportgen.formatting import format_count
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.linalg.columns import concatenate_designs
from reportgen.models.linalg.demeaning import Columns, FixedEffect
from reportgen.models.linalg.qr import (
    ColumnSpace,
    RowSource,
    Triangle,
    compute_column_space,
    reduce_rows,
)
from reportgen.models.linalg.sparse_factor import FactorSplit, split_by_factor

Blocks = Iterator[tuple[slice, FloatArray]]


@immutable
class Basis:
    """An orthonormal basis U of a design's independent columns, and the maps to and from it.

    The triangle's columns are the constant, the design's, any companions', and the response. `span`
    starts with the constant whenever the model spans one, even if no coefficient names it.
    """

    design: Design
    triangle: Triangle
    span: ColumnSpace
    coefficient_span: list[int]  # the columns that get a coefficient
    companion_offsets: tuple[int, ...]  # added to a companion's own column numbers
    split: FactorSplit | None = None  # keeps a large factor's dummies out of row passes

    @property
    def rank(self) -> int:
        return len(self.span.columns)

    @property
    def has_constant(self) -> bool:
        return self.span.columns[0] == 0

    @property
    def constant_columns(self) -> list[int]:
        """The columns that every submodel keeps."""
        return [0] if self.has_constant else []

    @property
    def coefficient_columns(self) -> range:
        return range(0 if self.design.formula.intercept else 1, self.design.width + 1)

    @cached_property
    def aliased_columns(self) -> list[int]:
        return sorted(set(self.coefficient_columns) - set(self.coefficient_span))

    @property
    def aliased_indices(self) -> list[int]:
        """The aliased columns, as indices among the coefficients."""
        return [column - self.coefficient_columns.start for column in self.aliased_columns]

    @cached_property
    def mixture_terms(self) -> list[int]:
        """The terms that only together span the constant, as shares of a total do."""
        if self.constant_weights is None:
            return []
        columns = np.flatnonzero(self.constant_weights)
        terms = {self.design.coding.columns[column - 1].term for column in columns}
        return sorted(terms) if len(terms) > 1 else []

    @cached_property
    def shift(self) -> FloatArray:
        return self.triangle.shift * self.has_constant

    @cached_property
    def reduced(self) -> FloatArray:
        """The triangle, centred if the basis is."""
        return self.triangle.shifted if self.has_constant else self.triangle.unshifted

    @cached_property
    def coordinates(self) -> FloatArray:
        """The coordinates in U of each column of the triangle."""
        return self.span.compute_coordinates(self.reduced)

    @property
    def condition(self) -> float:
        return self.span.condition

    def contains_columns(self, columns: Sequence[int]) -> bool:
        """Return whether the basis spans these `columns` of the triangle."""
        combined = [*self.span.columns, *(c for c in columns if c not in self.span.columns)]
        return (
            len(compute_column_space(self.reduced, self.triangle.norms, combined).columns)
            == self.rank
        )

    # From the basis to the coefficients

    def solve_slopes(self, effects: FloatArray) -> FloatArray:
        """Convert `effects` in U to coefficients of the centred independent columns."""
        return np.asarray(solve_triangular(self.span.r, effects, check_finite=False))

    def compute_coefficients(self, slopes: FloatArray) -> FloatArray:
        """Convert `slopes` of the centred columns to the reported coefficients, with NaN if
        aliased.
        """
        shifted_slopes = slopes.copy()
        shifted_slopes[0] += self.shift[-1]
        return self._to_uncentred(shifted_slopes[:, None])[:, 0]

    @cached_property
    def loadings(self) -> FloatArray:
        """A row of loadings for each coefficient; NaN for an aliased one."""
        return self._to_uncentred(self.span.r_inverse)

    def _to_uncentred(self, slopes: FloatArray) -> FloatArray:
        kept = self.span.columns
        values = np.zeros((self.design.width + 1, slopes.shape[1]))
        values[kept] = slopes
        values[0] -= self.shift[kept] @ slopes
        if self.constant_weights is not None:
            values += np.outer(self.constant_weights, values[0])
        values[self.aliased_columns] = np.nan
        return values[self.coefficient_columns.start :]

    @cached_property
    def constant_weights(self) -> FloatArray | None:
        """The weights on the columns that sum to the constant, in a model with no intercept.

        In `0 + g` each level has the weight 1. None if there is an intercept, or no constant.
        """
        if not self.has_constant or 0 in self.coefficient_span:
            return None
        kept, lengths = self.span.columns, self.triangle.centred_norms
        (replaced,) = set(self.coefficient_span) - set(kept)
        parts = self.solve_slopes(self.coordinates[:, replaced])
        parts[1:][np.abs(parts[1:]) * lengths[kept[1:]] <= 1e-11 * lengths[replaced]] = 0
        weights = np.zeros(self.design.width + 1)
        weights[kept[1:]] = -parts[1:]
        weights[replaced] = 1
        return np.asarray(weights / (parts[0] + self.shift[replaced] - self.shift[kept] @ parts))

    # From combinations of the coefficients to the basis

    def center_combinations(self, combinations: FloatArray) -> FloatArray:
        """Centre `combinations` as the fitted rows were, and transpose them, with the constant
        first.
        """
        block = combinations.T
        if not self.design.formula.intercept:
            constant_weights = self.constant_weights
            ones = (
                np.zeros(len(combinations))
                if constant_weights is None
                else constant_weights[1:] @ block
            )
            block = np.vstack([ones, block])
        return np.asarray(block - np.outer(self.shift[: len(block)], block[0]))

    def compute_loadings(self, combinations: FloatArray) -> FloatArray:
        """Return a row of loadings for each row of `combinations`."""
        return self.to_orthonormal(self.center_combinations(combinations)[self.span.columns]).T

    def is_estimable(
        self, combinations: FloatArray, aliased_subset: list[int] | None = None
    ) -> BoolArray:
        """Return whether each of `combinations` satisfies the design's linear dependencies.

        `aliased_subset` limits the test to the dependencies of those aliased columns.
        """
        if not self.aliased_columns:
            return np.ones(len(combinations), bool)
        kept, aliased, block = (
            self.span.columns,
            aliased_subset or self.aliased_columns,
            self.center_combinations(combinations),
        )
        alias_weights = self.solve_slopes(self.coordinates[:, aliased]).T
        discrepancy = block[aliased] - alias_weights @ block[kept]
        # The tolerance scales with the column's SD, and with the combination's length in SDs.
        spreads = self.triangle.centred_norms[:, None] / abs(self.triangle.shifted[0, 0])
        sizes = np.linalg.norm(self.span.r, axis=0)[:, None] / abs(self.triangle.shifted[0, 0])
        length = np.max(np.abs(block[kept]) / sizes, axis=0)
        raw = np.abs(block[kept] + np.outer(self.shift[kept], block[0]))
        rounding = 1e-11 * self.triangle.norms[aliased, None] / abs(self.triangle.shifted[0, 0])
        tolerance = (1e-7 * spreads[aliased] + rounding) * length + 1e-11 * np.abs(
            alias_weights
        ) @ raw
        if self.design.formula.absorbed:  # the absorbed effects add their own rounding error
            tolerance += rounding
        return np.asarray((np.abs(discrepancy) <= tolerance).all(axis=0))

    # Passes over the rows

    @property
    def source(self) -> RowSource:
        design = self.design
        return RowSource(design.fill_columns, design.width, len(design), design.weights)

    def get_rows(self, row_indices: IntArray) -> FloatArray:
        """Return the fitted rows at `row_indices`, in the columns that the basis was built from."""
        return self.design.build_matrix(row_indices)

    def iter_blocks(self) -> Blocks:
        """Yield blocks of the independent columns: centred, weighted and transposed."""
        is_full_rank = self.rank == self.design.width + 1
        for rows, block in self.source.iter_blocks(self.shift[: self.design.width + 1]):
            yield rows, block if is_full_rank else block[self.span.columns]

    def to_orthonormal(self, block: FloatArray) -> FloatArray:
        """Convert a `block` of independent columns to rows of U, transposed. It may overwrite
        it.
        """
        return self.span.to_orthonormal(block)

    def iter_orthonormal_blocks(self) -> Blocks:
        """Yield blocks of rows of U, transposed."""
        return ((rows, self.to_orthonormal(block)) for rows, block in self.iter_blocks())

    @property
    def fixed_effect(self) -> FixedEffect | None:
        """A factor whose dummies the model spans, and which `iter_within_blocks` leaves out."""
        return self.split.fixed_effect if self.split else None

    @property
    def split_rotation(self) -> FloatArray:
        """The map to U from the normalised dummies of `fixed_effect` and `iter_within_blocks`."""
        assert self.split
        return self.to_orthonormal(self.split.compute_coordinates(self.span.columns).T)

    def iter_within_blocks(self) -> Blocks:
        """Yield orthonormal columns for what the model spans beyond `fixed_effect`, or else U."""
        if self.split is None:
            return self.iter_orthonormal_blocks()
        span = self.split.within_span
        return (
            (rows, span.to_orthonormal(block))
            for rows, block in self.split.iter_blocks(span.columns)
        )

    def multiply_slopes(self, slopes: FloatArray) -> Blocks:
        """Yield blocks of the independent columns times each row of `slopes`, transposed."""
        if self.split:
            return self.split.multiply_slopes(slopes, self.span.columns)
        return ((rows, slopes @ block) for rows, block in self.iter_blocks())

    def multiply_directions(self, directions: FloatArray) -> Blocks:
        """Yield blocks of U times `directions`, transposed."""
        return self.multiply_slopes(self.solve_slopes(directions).T)

    def build_demeaning_function(
        self, columns: Columns
    ) -> Callable[[FloatArray, slice], FloatArray]:
        """Return a function that removes any absorbed effects from a block of the weighted
        `columns`.
        """
        return lambda block, rows: block

    def project(self, columns: Columns) -> FloatArray:
        """Return U′ times further weighted `columns`, which are built one transposed block at a
        time.
        """
        if self.split:
            products = self.split.compute_products(self.span.columns, columns)
        else:
            products = np.asarray(
                sum(block @ columns(rows).T for rows, block in self.iter_blocks())
            )
        return np.asarray(solve_triangular(self.span.r, products, trans="T", check_finite=False))

    def compute_response(self) -> FloatArray:
        """Return the response, centred and weighted as the blocks are."""
        y: FloatArray = self.design.y_minus_offset - self.shift[-1]
        return y if self.design.weights is None else y * np.sqrt(self.design.weights)


def prepare_basis(
    design: Design, companions: Sequence[Design] = (), is_working: bool = False
) -> Basis:
    """Build the basis of `design`, reducing the columns of `companions` in the same triangle.

    If `is_working`, the design is a likelihood's working problem, which has no error variance to
    estimate and may have weights of 0.
    """
    source, offsets = concatenate_designs([design, *companions])
    split = split_by_factor([design, *companions], source)
    triangle = split.triangle if split else reduce_rows(source)
    columns = range(design.width + 1)
    span = coefficient_span = compute_column_space(triangle.shifted, triangle.norms, columns)
    if not design.formula.intercept:
        coefficient_span = compute_column_space(triangle.unshifted, triangle.norms, columns[1:])
        if len(coefficient_span.columns) < len(span.columns):
            span = coefficient_span
    if not span.columns:
        raise ReportError("every column of the model is zero. Add a predictor that varies.")
    if len(span.columns) >= len(design) and not (is_working or design.is_two_level):
        raise build_too_few_rows_error(len(design), len(design.coefficient_names))
    if split and split.rank != len(span.columns):
        split = None  # a column is at the threshold of aliasing
    return Basis(design, triangle, span, coefficient_span.columns, offsets, split)


def build_too_few_rows_error(row_count: int, coefficient_count: int) -> ReportError:
    """Return the error for `row_count` rows, which cannot estimate `coefficient_count` and σ."""
    return ReportError(
        f"too few rows: {format_count(row_count, 'usable row')} cannot estimate "
        f"{format_count(coefficient_count, 'coefficient')} and the error, which takes at least "
        f"{coefficient_count + 1} rows. Add rows, or remove terms."
    )
