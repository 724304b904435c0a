"""Decide cheaply whether a long table could contain totals, and so needs the full search."""

from collections.abc import Callable, Iterator, Sequence
from operator import call

import numpy as np
import pyarrow.compute as pc

from reportgen.arrays import FloatArray, IntArray, iter_row_blocks
from reportgen.data.layout.totals.annual_rows import find_annual_rows
from reportgen.data.layout.totals.candidate_groups import KEY_COLUMN_COUNT, MAX_ROUNDING_ERROR
from reportgen.data.layout.totals.column_statistics import (
    PeakedColumn,
    estimate_resolution,
    find_peaked_columns,
    sample_finite_values,
    sample_nonzero_magnitudes,
    sort_by_precision,
)
from reportgen.data.layout.totals.labels import has_summary_label
from reportgen.data.layout.totals.periods import find_aggregate_periods
from reportgen.data.layout.totals.subtotal_matching import match_rows
from reportgen.data.layout.totals.thresholds import (
    CERTAIN_P_VALUE,
    SUSPECTED_P_VALUE,
    WEAK_P_VALUE,
)
from reportgen.data.layout.totals.value_evidence import find_end_totals
from reportgen.data.raw_column import RawColumn
from reportgen.threads import map_in_threads

# A table of up to this many rows always gets the full search.
_MAX_UNSCREENED_ROWS = 10_000
_TAIL_QUANTILE = 0.995

# A candidate row is tested in a window of this many rows on each side, and this many columns.
_WINDOW_ROWS = 1000
_WINDOW_COLUMNS = 4
# The p-value thresholds for the row with the peak, and for any other row in a window.
_PEAK_ROW_P_VALUE = WEAK_P_VALUE / 10
_WINDOW_P_VALUE = CERTAIN_P_VALUE**1.5
# This is divided by the number of rows, since the best short block is chosen from all of them.
_SHORT_BLOCK_ALPHA = 0.1
# The blank cells of a column are candidate rows only if there are no more than this.
_MAX_BLANK_ROWS = 3

# A column of periods has fewer unique strings than this. Their lengths vary by at least this much
# if it includes aggregates, as with 2020 and 2020-01.
_MAX_PERIOD_COUNT = 1000
_MIN_PERIOD_LENGTH_RANGE = 3

# The search for short blocks rounds values to a unit. It needs a typical value to span more than
# the minimum number of units, and makes the unit coarser if it would span more than the maximum.
_MIN_UNITS_PER_VALUE = 200
_MAX_UNITS_PER_VALUE = 1e4
_FRACTION_BITS = 16
_MAX_SHORT_BLOCK_ROWS = 64
_MAX_CANDIDATES_PER_LENGTH = 1000
_LOW_QUANTILE = 0.01


@np.errstate(all="ignore")
def can_have_totals(columns: Sequence[RawColumn], numbers: Sequence[FloatArray]) -> bool:
    """Return whether a table is short, or has a summary label, an outlier, a sum or mixed periods.

    `columns` are the table's loaded columns, and `numbers` the values of those that have any.
    """
    row_count = columns[0].size
    if row_count <= _MAX_UNSCREENED_ROWS or any(map(has_summary_label, columns)):
        return True
    peaked_columns = find_peaked_columns(numbers)
    if not peaked_columns:
        return False
    if any(map(_has_extreme_peak, peaked_columns)):
        return True

    numbers = [column.values for column in peaked_columns]
    text_columns = [
        column for column in columns if column.numbers is None and len(column.unique_strings)
    ]
    checks: list[Callable[[], bool]] = [
        lambda: _has_short_block_total(numbers),
        lambda: _has_total_at_peak(numbers, peaked_columns[0]),
        lambda: any(_has_total_at_blank(numbers, column) for column in text_columns),
        lambda: any(map(_has_aggregate_periods, text_columns)),
        lambda: any(find_annual_rows(months, numbers).any() for months in numbers),
        lambda: bool(find_end_totals(numbers).any()),
    ]
    return any(map_in_threads(call, checks, row_count))


def _has_extreme_peak(column: PeakedColumn) -> bool:
    """Return whether the peak is larger than even a lognormal distribution would produce."""
    magnitudes = sample_nonzero_magnitudes(column.values)
    median, tail = np.quantile(magnitudes, [0.5, _TAIL_QUANTILE])
    # On a log scale, tail**2 / median is twice as far from the median as the tail quantile is.
    return bool(abs(column.peak) > 2 * tail**2 / median)


def _has_total_at_peak(numbers: Sequence[FloatArray], column: PeakedColumn) -> bool:
    peak_row = int((column.values == column.peak).argmax())
    return _has_total_near(numbers, peak_row, _PEAK_ROW_P_VALUE)


def _has_total_at_blank(numbers: Sequence[FloatArray], column: RawColumn) -> bool:
    blank_rows = np.flatnonzero(column.codes == np.int32(-1))
    if len(blank_rows) > _MAX_BLANK_ROWS:
        return False
    return any(_has_total_near(numbers, row, SUSPECTED_P_VALUE) for row in blank_rows.tolist())


def _has_aggregate_periods(column: RawColumn) -> bool:
    if len(column.unique_strings) >= _MAX_PERIOD_COUNT:
        return False
    length_range = np.ptp(pc.utf8_length(column.unique_strings))
    return bool(length_range >= _MIN_PERIOD_LENGTH_RANGE and find_aggregate_periods(column).any())


def _has_total_near(numbers: Sequence[FloatArray], row: int, max_p_value: float) -> bool:
    """Return whether `row` matches a block below `max_p_value`, or a nearby row does decisively."""
    start = max(row - _WINDOW_ROWS, 0)
    filled_columns = [values for values in numbers if np.isfinite(values[row])]
    windows = [values[start : row + _WINDOW_ROWS] for values in filled_columns[:_WINDOW_COLUMNS]]
    no_rows = np.zeros(len(windows[0]), bool)
    p_values = match_rows(windows, factors=[], is_excluded=no_rows, boundaries=[]).p_value
    return bool(p_values[row - start] < max_p_value or p_values.min() < _WINDOW_P_VALUE)


def _has_short_block_total(numbers: Sequence[FloatArray]) -> bool:
    row = _find_short_block_total(numbers)
    return row is not None and _has_total_near(numbers, row, _SHORT_BLOCK_ALPHA / len(numbers[0]))


def _find_short_block_total(numbers: Sequence[FloatArray]) -> int | None:
    """Return the row that best matches the sum of a short adjacent block, or None if none does.

    Candidates are found in the most precise column, and checked in all the key columns.
    """
    key_columns = sort_by_precision(numbers)[:KEY_COLUMN_COUNT]
    sample = sample_finite_values(key_columns[0])
    mean_magnitude = np.abs(sample).mean()
    unit = max(estimate_resolution(sample), mean_magnitude / _MAX_UNITS_PER_VALUE)
    if mean_magnitude <= _MIN_UNITS_PER_VALUE * unit:
        return None

    max_length = _get_max_block_length(key_columns)
    best_matches = []
    for rows, offsets in _iter_short_block_candidates(key_columns[0], unit, max_length):
        blocks = rows[:, None] + offsets
        ratios = [np.nansum(values[blocks], axis=1) / values[rows] for values in key_columns]
        errors = np.max([np.abs(ratio - 1) for ratio in ratios], axis=0)
        # argsort puts NaN last, whereas argmin would select it.
        best_index = np.argsort(errors)[0]
        if errors[best_index] < MAX_ROUNDING_ERROR:
            best_matches.append((errors[best_index], int(rows[best_index])))
    if not best_matches:
        return None
    _, best_row = min(best_matches)
    return best_row


def _get_max_block_length(key_columns: Sequence[FloatArray]) -> int:
    """Return the longest block to try. A sum of positive values cannot exceed the maximum."""
    max_length = float(_MAX_SHORT_BLOCK_ROWS)
    for values in key_columns:
        low_value = np.quantile(sample_finite_values(values), _LOW_QUANTILE)
        if low_value > 0:
            max_length = min(max_length, np.fmax.reduce(values) / low_value)
    return int(max_length)


def _iter_short_block_candidates(
    values: FloatArray, unit: float, max_length: int
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield rows that may equal the sum of an adjacent block, with the block's offsets from them.

    Cumulative sums are compared in multiples of `unit` modulo 2**16, because 16-bit comparisons
    are the fastest. So some candidates are false.
    """
    row_count = len(values)
    # Fixed-point numbers with 16 integer and 16 fraction bits, which wrap around on overflow.
    addends = np.empty(row_count, np.uint32)
    scale = 2**_FRACTION_BITS / unit
    for chunk in iter_row_blocks(row_count, 1):
        addends[chunk] = np.where(np.isnan(values[chunk]), 0, values[chunk] * scale).astype(int)
    inclusive_sums = addends.cumsum(dtype=np.uint32)
    # Adding one half makes the later truncation round to the nearest unit.
    inclusive_sums += np.uint32(2 ** (_FRACTION_BITS - 1))
    exclusive_sums = inclusive_sums - addends

    # A row is the total of the block below it if the cumulative sum grows by the row's value over
    # that block. Likewise above it, with the table reversed and the sum shrinking.
    for direction, sums, targets in (
        (1, inclusive_sums, inclusive_sums + addends),
        (-1, exclusive_sums, exclusive_sums - addends),
    ):
        rounded_sums = (sums[::direction] >> _FRACTION_BITS).astype(np.uint16)
        rounded_targets = (targets[::direction] >> _FRACTION_BITS).astype(np.uint16)
        for length in range(2, max_length + 1):
            is_match = rounded_targets[:-length] == rounded_sums[length:]
            indices = np.flatnonzero(is_match)[:_MAX_CANDIDATES_PER_LENGTH]
            if len(indices):
                rows = indices if direction == 1 else row_count - 1 - indices
                yield rows, direction * np.arange(1, length + 1)
