"""A table's loaded columns, and the removal of rows that are not observations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace

import numpy as np

from reportgen.arrays import IntArray
from reportgen.config.sources import DataSource
from reportgen.data.layout.totals.detection import TotalRows
from reportgen.data.raw_column import RawColumn
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.immutable import immutable


@immutable
class RawColumns:
    """Loaded columns by index. A reader may load more columns than were requested.

    `gaps` are the indices of rows that follow a blank line. `get_line` maps a row index to its line
    number, and `get_location` to its file and line in a concatenated table.
    """

    columns: Mapping[int, RawColumn]
    notices: Sequence[str] = ()
    get_line: Callable[[int], int] | None = None
    has_summary_label: bool = False
    gaps: IntArray = field(default_factory=lambda: np.zeros(0, int))
    get_location: Callable[[int], tuple[str, int | None]] | None = None
    source_rows: IntArray | None = None  # each row's index in the source, if rows were dropped

    @property
    def row_count(self) -> int:
        return next(iter(self.columns.values())).size

    def get_line_or_row(self, row: int) -> int:
        """Return the line number of `row`, or its 1-based row number if the format has no lines."""
        return self.get_line(int(row)) if self.get_line else int(row) + 1


def format_line_numbers(lines: Sequence[int], noun: str = "line") -> str:
    """Format `lines` after the singular or plural of `noun`, as in "lines 3, 4 and 9"."""
    label = f"{noun}s" if len(lines) > 1 else noun
    return f"{label} {format_list(lines, max_items=5)}"


def drop_total_rows(body: RawColumns, totals: TotalRows, source: DataSource) -> RawColumns:
    """Drop the rows in `totals` from `body` and add a notice.

    Raise if the rows are ambiguous and `source` has no setting that resolves them.
    """

    def format_rows(rows: IntArray) -> str:
        # Only the first five numbers are printed. The other rows are only counted.
        numbers = [*map(body.get_line_or_row, rows[:5]), *rows[5:]]
        return format_line_numbers(numbers, "line" if body.get_line else "row")

    if len(totals.suspected) and not source.totals:
        location = format_rows(totals.suspected)
        raise ReportError(
            f"The table may hold totals or means of other rows, in {location}. Under "
            'data, set "totals: skip" if so, or "totals: keep" if every row is an observation.',
            setting={("data", "totals"): "skip"},
            accepting_setting={("data", "totals"): "keep"},
        )
    if len(totals.below_grand_total) and not (source.last_row or source.totals):
        last_row = body.get_line_or_row(totals.below_grand_total[0] - 1)
        location = format_rows(totals.below_grand_total)
        raise ReportError(
            f"There are numbers below the total, in {location}. Under data, set "
            f'"last_row: {last_row}" if they are summaries, or "totals: skip" if they are not.',
            setting={("data", "last_row"): last_row},
        )
    rows = np.union1d(totals.certain, totals.suspected)
    if not len(rows):
        return body
    notice = (
        f"Totals or summaries of other rows were not read as data ({format_rows(rows)}). "
        '"totals: keep" under data keeps them.'
    )
    return drop_rows(replace(body, notices=[*body.notices, notice]), rows)


def drop_rows(body: RawColumns, rows: IntArray) -> RawColumns:
    """Return `body` without the row indices `rows`. Raise if no row remains."""
    remaining = np.delete(np.arange(body.row_count), rows)
    if not len(remaining):
        raise ReportError("The table has no rows of data left. Check first_row and last_row.")
    # A slice makes no copy of the columns.
    selection = slice(len(remaining)) if remaining[-1] == len(remaining) - 1 else remaining
    get_line = body.get_line
    gaps = np.unique(np.searchsorted(remaining, body.gaps))
    return replace(
        body,
        columns={index: column.take(selection) for index, column in body.columns.items()},
        get_line=(lambda row: get_line(int(remaining[row]))) if get_line else None,
        gaps=gaps[(gaps > 0) & (gaps < len(remaining))],
        source_rows=remaining if body.source_rows is None else body.source_rows[remaining],
    )
