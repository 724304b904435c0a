"""Detect a second table below the first, by its heading or by a change in the values."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.layout.header import Header
from reportgen.data.raw_column import RawColumn
from reportgen.data.raw_columns import RawColumns
from reportgen.data.types.number_formats import NumberFormats
from reportgen.errors import ReportError

# With more breaks than this, they separate groups of rows and not tables.
MAX_TABLE_BREAKS = 2
_MIN_FIRST_TABLE_ROWS = 5
# Two blocks of a column differ in scale if their magnitudes are more than this factor apart.
_MIN_SCALE_RATIO = 2
_MIN_RESCALED_COLUMNS = 2
# Text formats are compared over this many rows on each side of a break.
_FORMAT_WINDOW_ROWS = 99
_MIN_DISTINCT_STRINGS = 3


class _CellCounts(NamedTuple):
    """Counts of cells in each row. All but `filled` cover only the numeric columns."""

    filled: IntArray
    numbers: IntArray
    texts: IntArray
    column_names: IntArray


def build_second_table_error(line: int, first_end: int, second_end: int) -> ReportError:
    """Build the error for a second table at `line`.

    `first_end` and `second_end` are the last lines of the two tables.
    """
    return ReportError(
        f'Another table seems to start here. Under data, set "last_row: {first_end}" to read the '
        f'first alone, or "last_row: {second_end}" to read both as one.',
        setting={("data", "last_row"): first_end},
        line=line,
    )


def find_heading_rows(
    columns: Mapping[int, RawColumn],
    header: Header,
    lines: IntArray,
    follows_blank_line: BoolArray,
    repeated_header_lines: Sequence[int],
    allow_multiple_tables: bool,
) -> BoolArray:
    """Return a mask of the rows of `columns` that are titles or headers below the first `header`.

    `lines` has each row's line number, and `follows_blank_line` is a mask of rows.
    `repeated_header_lines` lists the exact copies of the header, which are already removed.
    A heading between data rows raises `ReportError`, unless `allow_multiple_tables` is true.
    """
    counts = _count_cells(columns, header, len(lines))
    lacks_numbers = (counts.numbers == 0) & counts.numbers.any()
    rows_after_repeats = np.searchsorted(lines, repeated_header_lines)
    follows_repeat = np.isin(np.arange(len(lines)), rows_after_repeats)

    # A header has text in the numeric columns, and either follows a break or repeats a name.
    is_single_text = lacks_numbers & (counts.filled <= 1)
    follows_break = follows_blank_line | follows_repeat | np.roll(is_single_text, 1)
    has_text_for_numbers = lacks_numbers & (counts.texts >= min(counts.numbers.max(), 2))
    is_header = has_text_for_numbers & (follows_break | (counts.column_names > 0))

    # A title is a single cell of text, after a blank line or before a header.
    precedes_header = np.roll(is_header | follows_repeat, -1)
    is_title = is_single_text & (follows_blank_line | precedes_header)

    # Text with no numbers anywhere below it does not start a table.
    is_trailing_text = np.logical_and.accumulate(lacks_numbers[::-1])[::-1]
    is_heading = is_header | is_title
    starts_table = (is_heading | (follows_repeat & follows_blank_line)) & ~is_trailing_text
    has_data_above = counts.numbers.cumsum() > counts.numbers
    table_starts = np.flatnonzero(starts_table & has_data_above)
    if len(table_starts) and not allow_multiple_tables:
        start = table_starts[0]
        raise build_second_table_error(int(lines[start]), int(lines[start - 1]), int(lines[-1]))

    for row in np.flatnonzero(is_header).tolist():
        _check_column_order(columns, header, row, int(lines[row]))
    return np.asarray(is_heading & ~is_trailing_text)


def _count_cells(columns: Mapping[int, RawColumn], header: Header, row_count: int) -> _CellCounts:
    filled, numbers, texts, column_names = np.zeros((4, row_count), int)
    for index, column in columns.items():
        has_stored_value = np.zeros(row_count, bool)
        for stored in (column.numbers, column.dates):
            if stored is not None:
                has_stored_value |= ~np.isnan(stored)
        has_string = column.to_row_mask(np.ones(len(column.unique_strings), bool))
        filled += has_stored_value | has_string

        if index in header.profile.numeric_columns:
            is_text = NumberFormats.from_strings(column.unique_strings).has_format([None])
            is_na = column.isin(header.profile.na_values)
            is_column_name = column.isin(header.names[index : index + 1])
            numbers += has_stored_value | column.to_row_mask(~is_text)
            texts += column.to_row_mask(is_text & ~is_na)
            column_names += column.to_row_mask(is_column_name)
    return _CellCounts(filled, numbers, texts, column_names)


def _check_column_order(
    columns: Mapping[int, RawColumn], header: Header, row: int, line: int
) -> None:
    """Raise `ReportError` if `row` has one of the names of `header` in a different column."""
    index_by_name = {name: index for index, name in enumerate(header.names) if name}
    for index, column in columns.items():
        name = column.get_string(row)
        if name in index_by_name and index_by_name[name] != index:
            raise ReportError(
                "This header has the columns in another order. Set last_row above it.", line=line
            )


def check_single_table(
    body: RawColumns, columns: Sequence[RawColumn], numbers: Sequence[FloatArray]
) -> None:
    """Raise `ReportError` if the rows of `body` change in kind at a blank line or a title.

    `columns` are its columns in file order, and `numbers` the values of those that have any.
    """
    for row in _get_table_breaks(body.gaps):
        if _has_scale_change(numbers, row) or _has_format_change(columns, row):
            raise _build_error_at_row(body, row)

    has_number = np.zeros(body.row_count, bool)
    for values in numbers:
        has_number |= np.isfinite(values)
    # A title needs at least two rows below it.
    for row in _get_table_breaks(np.flatnonzero(~has_number[:-2])):
        has_title = bool(columns[0].get_string(row))
        if has_title and _has_scale_change(numbers, row):
            raise _build_error_at_row(body, row)


def _get_table_breaks(rows: IntArray) -> list[int]:
    """Return those of `rows` at which a second table could start."""
    if len(rows) > MAX_TABLE_BREAKS:
        return []
    return [row for row in rows.tolist() if row >= _MIN_FIRST_TABLE_ROWS]


def _build_error_at_row(body: RawColumns, row: int) -> ReportError:
    return build_second_table_error(
        line=body.get_line_or_row(row),
        first_end=body.get_line_or_row(row - 1),
        second_end=body.get_line_or_row(body.row_count - 1),
    )


def _has_scale_change(numbers: Sequence[FloatArray], row: int) -> bool:
    """Return whether at least half of the columns in `numbers` change in magnitude at `row`."""
    compared_count = rescaled_count = 0
    for values in numbers:
        above, below = (np.abs(side[np.isfinite(side)]) for side in (values[:row], values[row:]))
        if len(above) and len(below):
            compared_count += 1
            shrinks = above.min() > _MIN_SCALE_RATIO * below.max()
            grows = below.min() > _MIN_SCALE_RATIO * above.max()
            if shrinks or grows:
                rescaled_count += 1
    return rescaled_count >= max(_MIN_RESCALED_COLUMNS, compared_count / 2)


def _has_format_change(columns: Sequence[RawColumn], row: int) -> bool:
    """Return whether one of `columns` has no text format in common above and below `row`."""
    rows_above = slice(max(row - _FORMAT_WINDOW_ROWS, 0), row)
    rows_below = slice(row, row + _FORMAT_WINDOW_ROWS)
    for column in columns:
        if row >= column.size - 1:
            continue
        above = column.take(rows_above).to_strings()
        below = column.take(rows_below).to_strings()
        is_varied = len(above.unique_strings) >= _MIN_DISTINCT_STRINGS
        if is_varied and _get_text_shapes(above).isdisjoint(_get_text_shapes(below)):
            return True
    return False


def _get_text_shapes(column: RawColumn) -> set[str]:
    return {_get_text_shape(column.get_string(row)) for row in range(column.size)}


def _get_text_shape(text: str) -> str:
    """Reduce `text` to a shape: "Jan 2020" is a0, "2020-01" 0-0, a number 0, and plain text a."""
    shape = re.sub(r"(^-)?\d[\d.,]*", "0", text)
    if "0" in shape:
        return re.sub(r"[^0/:-]+", "a", shape)
    return re.sub(".+", "a", shape)
