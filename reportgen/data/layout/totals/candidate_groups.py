"""Propose groups of rows that another row may be the total of: adjacent blocks, or factor levels.

Groups are searched for in the key columns, which are those with the most significant digits.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.layout.totals.column_statistics import (
    estimate_resolution,
    sample_finite_values,
)

KEY_COLUMN_COUNT = 3
# Rounding can explain a difference between a total and its group's sum up to this relative size.
MAX_ROUNDING_ERROR = 1e-3
# So only a total of this many units of resolution may be wrong by one unit.
_MIN_UNITS_FOR_ROUNDING = 1000
_PAIRS_PER_BATCH = 50_000


class CandidateGroups(NamedTuple):
    """Pairs of a row and a group of other rows. A row can occur in several pairs.

    `candidate_count` is the number of groups that were tried to find each pair, which is 1 if no
    search was needed. `sum_groups` returns the sum of a column over each pair's group.
    """

    rows: IntArray
    candidate_count: IntArray
    sum_groups: Callable[[FloatArray], FloatArray]


class _BlocksAbove(NamedTuple):
    """For each of `rows`, the block from the matching index in `starts` up to that row."""

    rows: IntArray
    starts: IntArray
    candidate_count: IntArray


def iter_batches(candidates: Sequence[CandidateGroups]) -> Iterator[CandidateGroups]:
    """Concatenate consecutive `candidates` into batches, preserving the order of their pairs.

    Scoring a batch has a fixed cost for each column, and needs memory for each pair.
    """
    batch_indices = np.cumsum([len(groups.rows) for groups in candidates]) // _PAIRS_PER_BATCH
    for batch_index in np.unique(batch_indices):
        batch = [
            candidates[index] for index in np.flatnonzero(batch_indices == batch_index).tolist()
        ]
        yield CandidateGroups(
            np.concatenate([groups.rows for groups in batch]),
            np.concatenate([groups.candidate_count for groups in batch]),
            partial(_sum_batch, batch),
        )


def _sum_batch(batch: Sequence[CandidateGroups], values: FloatArray) -> FloatArray:
    return np.concatenate([groups.sum_groups(values) for groups in batch])


def find_block_groups(
    key_columns: Sequence[FloatArray], is_excluded: BoolArray, boundaries: Sequence[BoolArray]
) -> CandidateGroups:
    """Pair rows with the blocks of consecutive rows directly above or below them.

    Each mask in `boundaries` marks rows that may delimit blocks. Further blocks are those whose
    sum equals the row in one of `key_columns`. The rows in the mask `is_excluded` count as zero.
    """
    row_count = len(is_excluded)
    resolutions = [estimate_resolution(sample_finite_values(values)) for values in key_columns]
    batches = []
    for direction in (1, -1):
        # The blocks below a row are the blocks above it in the reversed table.
        blocks: list[_BlocksAbove] = []
        for is_boundary in boundaries:
            blocks += _iter_delimited_blocks(is_boundary[::direction])
        for values, resolution in zip(key_columns, resolutions, strict=True):
            blocks += _iter_summing_blocks(
                values[::direction], is_excluded[::direction], resolution
            )
        for rows, starts, candidate_count in blocks:
            stops = rows
            if direction == -1:
                rows, starts, stops = row_count - 1 - rows, row_count - stops, row_count - starts
            batches.append(np.array([rows, starts, stops, candidate_count]))
    table = np.hstack(batches)

    # A block adjoins its row, so the row and start + stop identify it. Of duplicates the first is
    # kept, because delimited blocks precede searched ones and are stronger evidence.
    rows, starts, stops, _ = table
    block_ids = rows * (2 * row_count + 1) + starts + stops
    _, first_indices = np.unique(block_ids, return_index=True)
    rows, starts, stops, candidate_count = table[:, first_indices]
    return CandidateGroups(rows, candidate_count, partial(_sum_blocks, starts, stops))


def _iter_delimited_blocks(is_boundary: BoolArray) -> Iterator[_BlocksAbove]:
    """Pair each boundary row with the rows since the previous one, then with all rows above."""
    rows = np.flatnonzero(is_boundary)
    after_previous_boundary = np.append(0, rows + 1)[:-1]
    candidate_count = np.ones_like(rows)
    yield _BlocksAbove(rows, after_previous_boundary, candidate_count)
    yield _BlocksAbove(rows, np.zeros_like(rows), candidate_count)


def _iter_summing_blocks(
    values: FloatArray, is_excluded: BoolArray, resolution: float
) -> Iterator[_BlocksAbove]:
    """Pair each row with the shortest block above it that sums to its value, if there is one."""
    addends = np.where(is_excluded, 0, np.nan_to_num(values))
    sum_above = np.append(0, addends.cumsum())[:-1]
    # The block from `start` sums to the row if sum_above[start] == sum_above[row] - values[row].
    # Complex numbers sort by real and then imaginary part. With the sum as the real part and the
    # index as the imaginary part, one binary search finds the last such start before the row.
    sorted_keys = np.sort(np.rint(sum_above / resolution) + 1j * np.arange(len(values)))
    for rounding_error in (-1, 0, 1):
        min_units = _MIN_UNITS_FOR_ROUNDING if rounding_error else 0.5
        rows = np.flatnonzero(np.abs(values) >= resolution * min_units)
        targets = np.rint((sum_above[rows] - values[rows]) / resolution) + rounding_error
        preceding_keys = sorted_keys[np.searchsorted(sorted_keys, targets + 1j * rows) - 1]
        is_match = (preceding_keys.real == targets) & (preceding_keys.imag < rows)
        rows = rows[is_match]
        starts = preceding_keys.imag[is_match].astype(int)
        # In effect, every shorter block was tried too.
        yield _BlocksAbove(rows, starts, candidate_count=rows - starts)


def _sum_blocks(starts: IntArray, stops: IntArray, values: FloatArray) -> FloatArray:
    sum_above = np.append(0, values.cumsum())
    return np.asarray(sum_above[stops] - sum_above[starts])


def find_level_groups(
    codes: IntArray,
    key_columns: Sequence[FloatArray],
    is_excluded: BoolArray,
    is_boundary: BoolArray,
) -> CandidateGroups:
    """Pair rows with levels of the factor `codes`: their own, and the one with the nearest sum.

    A pair is kept if the sum matches in one of `key_columns`, or if the row is in the mask
    `is_boundary`. The rows in the mask `is_excluded` count as zero.
    """
    all_rows = np.arange(len(codes))
    pairs = []
    for values in key_columns:
        addends = np.where(is_excluded, 0, np.nan_to_num(values))
        level_sums = np.asarray(np.bincount(codes, addends), float)
        nearest_levels = _find_nearest_indices(level_sums, values)
        for levels, candidate_count in ((codes, 1), (nearest_levels, len(level_sums))):
            errors = np.abs(_sum_levels(codes, all_rows, levels, addends) - values)
            is_match = errors <= MAX_ROUNDING_ERROR * np.abs(values)
            rows = np.flatnonzero(is_match | is_boundary)
            pairs.append(np.array([rows, levels[rows], np.full(len(rows), candidate_count)]))
    rows, levels, candidate_counts = np.hstack(pairs)
    return CandidateGroups(rows, candidate_counts, partial(_sum_levels, codes, rows, levels))


def _find_nearest_indices(candidates: FloatArray, values: FloatArray) -> IntArray:
    """Return the index of the nearest of `candidates` to each of `values`."""
    order = candidates.argsort()
    sorted_candidates = candidates[order]
    midpoints = (sorted_candidates[1:] + sorted_candidates[:-1]) / 2
    return np.asarray(order[np.searchsorted(midpoints, values)])


def _sum_levels(
    codes: IntArray, rows: IntArray, levels: IntArray, values: FloatArray
) -> FloatArray:
    """Sum `values` over each of `levels`, leaving out the row in `rows` that it is paired with."""
    row_contributions = np.where(codes[rows] == levels, values[rows], 0)
    return np.asarray(np.bincount(codes, values)[levels] - row_contributions)
