"""The result of a format's reader: column names and a function that loads columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field
from functools import cache

import numpy as np

from reportgen.data.groupings import HEAD_ROWS, MAX_SCREENED_COLUMNS
from reportgen.data.layout.totals.labels import has_summary_label
from reportgen.data.limits import check_shape
from reportgen.data.raw_column import RawColumn, to_text
from reportgen.data.raw_columns import RawColumns
from reportgen.document.sheet import CellFormat
from reportgen.errors import ReportError
from reportgen.immutable import immutable

_MAX_SMALL_TABLE_CELLS = 200_000

# Maps each column index to whether its original text is needed, as it is for identifiers.
RequestedColumns = Mapping[int, bool]
# A worksheet's number formats, by column index and then by 1-based sheet row.
CellFormats = Mapping[int, Mapping[int, CellFormat]]


class NoRowsError(ReportError):
    """A table has a header but no rows. This is tolerated in one file of a concatenation."""


@immutable
class TableMetadata:
    """What a format's reader knows before it loads any column.

    `decimal_marks` are those that a sample of rows proves to be in use. `aliases` maps alternative
    names to column indices. A reader with `has_lines` applies the `first_row`, `last_row` and
    `names` settings itself.
    """

    names: Sequence[str]
    load_columns: Callable[[RequestedColumns], RawColumns]
    is_small: bool = True
    notices: Sequence[str] = ()
    hint: str = ""
    delimiter: str = ""
    decimal_marks: frozenset[str] = frozenset()
    aliases: Mapping[str, int] = field(default_factory=dict)
    has_lines: bool = True
    frequency_column: str | None = None
    get_head: Callable[[int], RawColumn] | None = None  # a column's first rows, by column index
    load_cell_formats: Callable[[], CellFormats] = dict


def build_columnar_metadata(
    names: Sequence[object], row_count: int, get_column: Callable[[int], RawColumn]
) -> TableMetadata:
    """Build the metadata of a source with column `names` and `row_count` rows.

    `get_column` loads the single column at an index.
    """
    check_shape(0, len(names))

    @cache
    def inspect_column(index: int) -> tuple[RawColumn, bool]:
        column = get_column(index)
        return column.take(np.arange(min(row_count, HEAD_ROWS))), has_summary_label(column)

    def load_columns(requested: RequestedColumns) -> RawColumns:
        check_shape(row_count, len(requested))
        others = [index for index in range(len(names)) if index not in requested]
        has_label = any(inspect_column(index)[1] for index in others[:MAX_SCREENED_COLUMNS])
        columns = {index: get_column(index) for index in requested}
        return RawColumns(columns, has_summary_label=has_label)

    is_small = row_count * len(names) <= _MAX_SMALL_TABLE_CELLS
    return TableMetadata(
        [to_text(name) for name in names],
        load_columns,
        is_small,
        has_lines=False,
        get_head=lambda index: inspect_column(index)[0],
    )


@contextmanager
def attach_source_name(name: str) -> Iterator[None]:
    """Set `name` as the location of any `ReportError` without one. Readers set only the line."""
    try:
        yield
    except ReportError as error:
        if error.location:
            raise
        raise error.with_location(name, error.line) from None
