"""XlsxWriter subclasses for full precision and fast long tables.

XlsxWriter spends several microseconds per cell, and writes 16 significant digits where a double can
need 17. Number cells are therefore stored as serialized XML, and Arrow generates the XML of long
runs of rows. The tests read the output with openpyxl.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from io import BytesIO
from typing import Any

import xlsxwriter
from xlsxwriter.packager import Packager
from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.worksheet import Worksheet

from reportgen.immutable import immutable
from reportgen.render.office_zip import build_zip

_CHUNK_ROWS = 20_000


@immutable
class CellRun:
    """Consecutive cells of one column.

    `values` is an Arrow array of numbers or, if `is_text`, of shared string indices; a null writes
    no cell. `styles` is a format index or an array of them.
    """

    column: int
    values: Any
    styles: Any
    is_text: bool = False


class NumberSheet(Worksheet):  # type: ignore[misc]
    """A worksheet that accepts serialized number cells and vectorized runs of cells."""

    def __init__(self) -> None:
        super().__init__()
        self._runs: dict[range, list[CellRun]] = {}

    def write_numbers(self, column: int, cells: Iterable[tuple[int, float, int]]) -> None:
        """Write `cells`, (row, value, format index) tuples in ascending row order, to `column`."""
        letters, table, row = xl_col_to_name(column), self.table, 0
        for row, value, style in cells:
            table[row][column] = f'<c r="{letters}{row + 1}" s="{style}"><v>{value}</v></c>'
        self._check_dimensions(row, column)

    def write_run(self, rows: range, cells: CellRun) -> None:
        """Write `cells` to `rows`, which no other method may write to.

        Calls must be ordered from left to right and from top to bottom.
        """
        if rows:
            self._runs.setdefault(rows, []).append(cells)
            self._check_dimensions(rows[-1], cells.column)

    def add_shared_strings(self, texts: Iterable[str]) -> list[int]:
        """Add `texts` to the shared string table and return their indices."""
        return list(map(self.str_table._get_shared_string_index, texts))

    def _write_cell(self, row: int, col: int, cell: Any) -> None:
        if type(cell) is str:
            self.fh.write(cell)
        else:
            super()._write_cell(row, col, cell)

    def _write_rows(self) -> None:
        first, last = self.dim_rowmin, self.dim_rowmax  # type: ignore[has-type]
        for rows, runs in self._runs.items():
            self.dim_rowmax = rows.start - 1
            super()._write_rows()
            self.fh.writelines(_iter_rows_xml(rows, runs))
            self.dim_rowmin = rows.stop
        self.dim_rowmax = last
        super()._write_rows()
        self.dim_rowmin = first

    def _calculate_spans(self) -> None:
        """Omit row spans: they are an optional hint, and would not include the runs."""


def _iter_rows_xml(rows: range, runs: Sequence[CellRun]) -> Iterator[str]:
    import pyarrow as pa
    import pyarrow.compute as pc

    def build_cells_xml(run: CellRun, chunk: slice, row_numbers: Any) -> Any:
        styles = (
            str(run.styles) if isinstance(run.styles, int) else run.styles[chunk].cast("string")
        )
        value = ('" t="s"><v>' if run.is_text else '"><v>', run.values[chunk].cast("string"))
        reference = (f'<c r="{xl_col_to_name(run.column)}', row_numbers)
        return pc.binary_join_element_wise(*reference, '" s="', styles, *value, "</v></c>", "")

    for start in range(0, len(rows), _CHUNK_ROWS):
        chunk = slice(start, start + _CHUNK_ROWS)
        row_numbers = pc.add(pa.array(rows[chunk]), 1).cast("string")
        pieces = (
            '<row r="',
            row_numbers,
            '">',
            *(build_cells_xml(run, chunk, row_numbers) for run in runs),
            "</row>",
        )
        yield "".join(pc.binary_join_element_wise(*pieces, "", null_handling="skip").to_pylist())


class _InMemoryPackager(Packager):  # type: ignore[misc]
    def _create_package(self) -> list[Any]:
        self.members = super()._create_package()
        return []


class ReproducibleWorkbook(xlsxwriter.Workbook):  # type: ignore[misc]
    """An in-memory workbook that is compressed once, with fixed timestamps."""

    worksheet_class = NumberSheet

    def __init__(self) -> None:
        super().__init__(BytesIO(), {"in_memory": True})
        self._packager = _InMemoryPackager()

    def _get_packager(self) -> Any:
        return self._packager

    def to_bytes(self, created: datetime) -> bytes:
        """Close the workbook and return the file's contents, with the zip timestamp `created`."""
        self.close()
        members = self._packager.members
        return build_zip(((name, text.getvalue().encode()) for text, name, _ in members), created)


def get_format_index(cell_format: Any) -> int:
    """Return the index of `cell_format` in the workbook's style table."""
    return int(cell_format._get_xf_index())
