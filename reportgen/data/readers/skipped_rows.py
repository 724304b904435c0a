"""Removal of titles and repeated headers between data rows, for text files and worksheets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from reportgen.arrays import IntArray
from reportgen.config.sources import DataSource
from reportgen.data.layout.header import Header
from reportgen.data.layout.multiple_tables import find_heading_rows
from reportgen.data.raw_column import RawColumn
from reportgen.data.raw_columns import RawColumns, drop_rows, format_line_numbers


@dataclass
class NonDataLines:
    """The numbers of lines that are not data rows. `skipped` are comments and horizontal rules."""

    blank: list[int] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)
    repeated_headers: list[int] = field(default_factory=list)


def _has_unexpected_text(column: RawColumn, index: int, header: Header) -> bool:
    """Return whether a numeric column contains text that may be a title or a repeated header."""
    if column.numbers is not None:
        return not column.isin(header.profile.na_values).all()
    is_numeric = index in header.profile.numeric_columns
    return is_numeric and bool(column.isin(header.names[index : index + 1]).any())


def build_raw_columns(
    columns: Mapping[int, RawColumn],
    header: Header,
    get_all_lines: Callable[[], IntArray],
    get_line: Callable[[int], int],
    non_data: NonDataLines,
    source: DataSource,
) -> tuple[RawColumns, list[int]]:
    """Drop embedded titles and headers from `columns`; return the rest and the dropped lines.

    `header` supplies units and labels. `get_all_lines` and `get_line` map rows to line numbers,
    `non_data` has the lines that the reader already skipped, and `source` the `last_row` setting.
    """
    naming = header.naming
    columns = {
        index: replace(
            column, unit=naming.units.get(index, column.unit), label=naming.labels.get(index)
        )
        for index, column in columns.items()
    }
    body, headings = RawColumns(columns, get_line=get_line), []
    has_unexpected_text = any(
        _has_unexpected_text(column, index, header) for index, column in columns.items()
    )
    if (non_data.blank or non_data.repeated_headers or has_unexpected_text) and body.row_count:
        lines = get_all_lines()[: body.row_count]
        # The row after a repeated header inherits the gap that precedes that header.
        lines_after_gap = np.array(non_data.blank + non_data.skipped, int) + 1
        gaps = np.isin(lines, np.array(non_data.blank, int) + 1)
        block_starts = np.searchsorted(
            lines, np.intersect1d(lines_after_gap, non_data.repeated_headers)
        )
        gaps[block_starts[block_starts < len(lines)]] = True
        # Some programs put a blank line after every row.
        if 2 * gaps.sum() > len(gaps):
            gaps[:] = False
        is_heading = find_heading_rows(
            columns, header, lines, gaps, non_data.repeated_headers, bool(source.last_row)
        )
        body, headings = replace(body, gaps=np.flatnonzero(gaps)), lines[is_heading].tolist()
        body = drop_rows(body, np.flatnonzero(is_heading)) if headings else body
    if skipped := sorted(non_data.skipped + non_data.repeated_headers + headings):
        notice = (
            f"Titles, rules or repeats of the header were skipped ({format_line_numbers(skipped)})."
        )
        body = replace(body, notices=[notice])
    return body, headings
