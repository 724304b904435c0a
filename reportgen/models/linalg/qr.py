"""Rows reduced to a triangle by blocked QR, and the rank of its columns.

The table [1, X − shift] √w equals Q R for some orthonormal Q, so R has all its sums of squares and
products in a few rows, and normal equations are never formed. Shifting by rough means keeps the
digits of a column such as Unix seconds. Because the constant comes first, the shift alters only the
first row of R, and can be put back exactly when a model has no constant.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack, qr, qr_delete

from reportgen.arrays import FloatArray, IntArray, iter_row_blocks
from reportgen.immutable import immutable
from reportgen.threads import MIN_ROWS_FOR_THREADS, map_in_threads

ALIAS_TOLERANCE = 1e-13
_ROWS_FOR_MEANS = 1_000
_MAX_CONDITION_FOR_INVERSE = 1e3
_PARTITION_COUNT = 4  # fixed, so that the last digits do not depend on the number of cores
_MAX_NARROW_WIDTH = 40  # columns
_PANEL_WIDTH = 16  # columns that are tested for aliasing at once

Fill = Callable[[FloatArray, slice | IntArray], None]
"""Writes the given rows of some columns into an array that has one row for each column."""


@immutable
class RowSource:
    """Columns that are built one block of rows at a time, after a constant at index 0."""

    fill: Fill
    width: int
    length: int
    weights: FloatArray | None = None

    def get_columns(self, rows: slice | IntArray) -> FloatArray:
        """Return `rows` of the raw columns, transposed, without the constant. A slice needs both
        ends.
        """
        block = np.empty(
            (self.width, rows.stop - rows.start if isinstance(rows, slice) else len(rows))
        )
        self.fill(block, rows)
        return block

    def estimate_means(self) -> FloatArray:
        """Return approximate column means, from evenly spaced rows."""
        sampled_rows = np.arange(0, self.length, max(1, self.length // _ROWS_FOR_MEANS))
        block = np.zeros((self.width + 1, len(sampled_rows)))
        self.fill(block[1:], sampled_rows)
        weights = None if self.weights is None else self.weights[sampled_rows]
        return np.asarray(np.average(block, axis=1, weights=weights if np.any(weights) else None))

    def iter_blocks(
        self, shift: FloatArray, partition: slice = slice(None)
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield the blocks in `partition`, less `shift`, weighted and transposed, for
        overwriting.
        """
        for rows in list(iter_row_blocks(self.length, self.width))[partition]:
            block = np.empty((self.width + 1, rows.stop - rows.start))
            block[0] = 1
            self.fill(block[1:], rows)
            block -= shift[:, None]
            if self.weights is not None:
                block *= np.sqrt(self.weights[rows])
            yield rows, block


@immutable
class Triangle:
    """The factor R of the columns minus `shift`."""

    shifted: FloatArray
    shift: FloatArray
    source_norms: FloatArray | None = None  # of the columns before demeaning

    @cached_property
    def unshifted(self) -> FloatArray:
        r = self.shifted.copy()
        r[0] += self.shift * r[0, 0]
        return r

    @cached_property
    def norms(self) -> FloatArray:
        """The norm of each column, against which its rounding error is measured."""
        norms = np.linalg.norm(self.unshifted, axis=0)
        return np.asarray(
            norms if self.source_norms is None else np.maximum(norms, self.source_norms)
        )

    @cached_property
    def centred_norms(self) -> FloatArray:
        return np.asarray(np.linalg.norm(self.shifted[1:], axis=0))


def reduce_rows(source: RowSource) -> Triangle:
    """Return the triangle of `source`. A long, narrow table is reduced in parallel partitions."""
    shift = source.estimate_means()
    size = len(shift)
    if source.length < MIN_ROWS_FOR_THREADS or size > _MAX_NARROW_WIDTH:
        return Triangle(
            _merge_blocks((block.T for _, block in source.iter_blocks(shift)), size), shift
        )

    def reduce_partition(first: int) -> FloatArray:
        # Unlike SciPy's dtpqrt, its dgeqrf lets other threads run.
        blocks = source.iter_blocks(shift, slice(first, None, _PARTITION_COUNT))
        factored = (lapack.dgeqrf(block.T, overwrite_a=True)[0] for _, block in blocks)
        return _merge_blocks((np.triu(block[:size]) for block in factored), size)

    return Triangle(
        _merge_blocks(
            map_in_threads(reduce_partition, range(_PARTITION_COUNT), source.length), size
        ),
        shift,
    )


def _merge_blocks(blocks: Iterable[FloatArray], size: int) -> FloatArray:
    """Return the triangle of these `blocks` of rows, which may be overwritten."""
    r, panel = np.zeros((size, size), order="F"), min(size, max(4, min(32, size // 12)))
    for block in blocks:
        r = lapack.dtpqrt(0, panel, r, block, overwrite_a=True, overwrite_b=True)[0]
    return np.triu(r)


@immutable
class ColumnSpace:
    """The columns that are independent of those on their left, and their factors `q` and `r`."""

    columns: list[int]
    q: FloatArray
    r: FloatArray
    r_inverse: FloatArray

    @cached_property
    def condition(self) -> float:
        """An estimate of the factor by which rounding error in the columns is magnified in `q`."""
        return float(np.max(np.linalg.norm(self.r, axis=0) @ np.abs(self.r_inverse), initial=1))

    @cached_property
    def _has_identity_q(self) -> bool:
        """Whether the columns were a triangle already, as those of a full-rank fit are."""
        return np.array_equal(self.q, np.eye(*self.q.shape))

    def compute_coordinates(self, vectors: FloatArray) -> FloatArray:
        """Return the coordinates in `q` of the columns `vectors`."""
        return vectors[: len(self.r)].copy() if self._has_identity_q else self.q.T @ vectors

    def expand_coordinates(self, coordinates: FloatArray) -> FloatArray:
        """Return the vectors that have these `coordinates` in `q`."""
        is_identity = self._has_identity_q and len(self.q) == len(self.r)
        return coordinates if is_identity else self.q @ coordinates

    def to_orthonormal(self, block: FloatArray) -> FloatArray:
        """Convert a transposed `block` of the columns to rows of their basis. It may overwrite
        it.
        """
        if not self.columns:
            return block
        # Multiplying by R⁻¹ is faster, but squares the condition number, unlike solving.
        if self.condition >= _MAX_CONDITION_FOR_INVERSE:
            return np.asarray(blas.dtrsm(1.0, self.r, block.T, side=1, overwrite_b=True).T)
        if len(self.r) <= _MAX_NARROW_WIDTH:  # twice the work, but it lets other threads run
            return self.r_inverse.T @ block
        return np.asarray(blas.dtrmm(1.0, self.r_inverse, block.T, side=1, overwrite_b=True).T)


def compute_column_space(
    matrix: FloatArray, norms: FloatArray, columns: Sequence[int]
) -> ColumnSpace:
    """Factorise `columns` of `matrix`, dropping aliased ones from left to right.

    `norms` are the columns' uncentred lengths. Column j is aliased when its remainder r[j, j] is
    within rounding error of the sum that made it: |r[j, j]| < tolerance × (‖x_j‖ + Σ |c_k| ‖x_k‖),
    where c regresses it on the earlier columns. Column j of r⁻¹ is (−c, 1) / r[j, j], so one
    inverse tests every column.
    """
    independent = [column for column in columns if norms[column] > 0]
    max_rank = len(matrix)
    while independent:
        q, r = _factorize(matrix[:, independent[:max_rank]])
        _replace_zero_pivots(r)
        inverse = lapack.dtrtri(r)[0]
        first_aliased = _count_leading_independent(norms[independent[:max_rank]], inverse)
        if first_aliased == len(r):
            return ColumnSpace(independent[:max_rank], q, r, inverse)
        independent[:max_rank] = _drop_aliased(independent[:max_rank], norms, r, first_aliased)
    return ColumnSpace([], np.zeros((max_rank, 0)), np.zeros((0, 0)), np.zeros((0, 0)))


def _factorize(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the thin factors Q and R of `matrix`, which is often a triangle already."""
    row_count, column_count = matrix.shape
    if not np.tril(matrix, -1).any():
        return np.eye(row_count, column_count), matrix[:column_count].copy()
    q, r = qr(matrix, mode="economic", check_finite=False)
    return q, r


def _replace_zero_pivots(r: FloatArray) -> None:
    """Make the triangle `r` invertible in place, by a negligible change to its diagonal."""
    np.fill_diagonal(r, np.where(r.diagonal() == 0, 1e-300, r.diagonal()))


def _count_leading_independent(norms: FloatArray, inverse_columns: FloatArray) -> int:
    """Return how many of `inverse_columns`, of r⁻¹, precede that of the first aliased column."""
    with np.errstate(all="ignore"):
        is_independent = ALIAS_TOLERANCE * (norms @ np.abs(inverse_columns)) <= 1
    return len(is_independent) if is_independent.all() else int(np.argmin(is_independent))


def _drop_aliased(columns: list[int], norms: FloatArray, r: FloatArray, index: int) -> list[int]:
    """Return `columns` without the aliased ones, of which the first is at `index`.

    Their triangle `r` is updated by rotations and inverted a panel at a time, so that each removal
    takes quadratic time, and not the cubic time of a new factorisation.
    """
    kept, q = list(columns), np.eye(len(r), order="F")
    is_aliased = True
    while index < len(kept):
        if is_aliased:
            del kept[index]
            if index == len(kept):
                break
            q, r = qr_delete(q, r, index, which="col", overwrite_qr=True, check_finite=False)
            _replace_zero_pivots(r)
        stop = min(index + _PANEL_WIDTH, len(kept))
        inverse_columns = blas.dtrsm(1.0, r[:stop, :stop], np.eye(stop, stop - index, -index))
        index += _count_leading_independent(norms[kept[:stop]], inverse_columns)
        is_aliased = index < stop
    return kept
