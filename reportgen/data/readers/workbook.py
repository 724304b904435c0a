"""Read a sheet of an Excel or OpenDocument workbook."""

import io
import re
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from reportgen.arrays import BoolArray
from reportgen.config.sources import DataSource
from reportgen.data import limits
from reportgen.data.layout.footer_detection import count_footer_rows, format_footer_notice
from reportgen.data.layout.header import Header, find_header
from reportgen.data.layout.rows import SAMPLE_ROW_COUNT, UNCALCULATED_FORMULA, Row, is_blank_row
from reportgen.data.raw_column import RawColumn, format_number_label, from_values, to_text
from reportgen.data.raw_columns import RawColumns, format_line_numbers
from reportgen.data.readers.files import DataFile, translate_parse_errors
from reportgen.data.readers.sheet_xml import (
    SheetMetadata,
    check_archive,
    read_number_formats,
    read_sheet_metadata,
)
from reportgen.data.readers.skipped_rows import NonDataLines, build_raw_columns
from reportgen.data.table import CellFormats, RequestedColumns, TableMetadata
from reportgen.data.types.inference_context import quote_values
from reportgen.errors import ReportError, format_suggestion


def read_workbook(file: DataFile, source: DataSource) -> TableMetadata:
    """Read the sheet of `file` that `source` names, or else the first that contains a table."""
    limits.check_bytes(file.size, limits.MAX_DOCUMENT_BYTES)
    with file.open() as stream:
        content = io.BytesIO(stream.read())
    with translate_parse_errors("a workbook"):
        if file.head.startswith(b"PK"):
            check_archive(content, file.path.stat().st_size)
        content.seek(0)
        with CalamineWorkbook.from_filelike(content) as book:
            return _read_first_table(book, source, content.getvalue())


def _read_first_table(book: CalamineWorkbook, source: DataSource, content: bytes) -> TableMetadata:
    """Read the configured sheet, or else the first visible one that has a table with numbers."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if source.sheet is not None:
        visible = [_resolve_sheet_name(source.sheet, book.sheet_names)]
    fallback: TableMetadata | ReportError | None = None
    for name in visible:
        try:
            sheet, supports_merges = book.get_sheet_by_name(name, load_merged_cells=True), True
        except MergedCellsNotSupported:
            sheet, supports_merges = book.get_sheet_by_name(name, load_merged_cells=False), False
        if not sheet.end:
            continue
        limits.check_shape(sheet.end[0] + 1, sheet.end[1] + 1, limits.MAX_DOCUMENT_CELLS)
        try:
            metadata, header = _read_sheet(
                sheet, source, supports_merges, read_sheet_metadata(content, name)
            )
        except ReportError as error:
            message = f"Sheet {quote_values([name])}: {error.message}"
            fallback = fallback or ReportError(message, setting=error.setting)
            continue
        metadata = replace(metadata, load_cell_formats=partial(_load_cell_formats, content, name))
        if source.sheet is None and (others := [s.name for s in sheets if s.name != name]):
            notice = (
                f"The data were read from the sheet {quote_values([name])}, not from "
                f"{quote_values(others)}; sheet under data chooses another."
            )
            hint = f"{notice} {metadata.hint}".strip()
            metadata = replace(metadata, notices=[notice, *metadata.notices], hint=hint)
        if (
            header.profile.numeric_columns
            and len(header.data_rows) > 2
            and sum(map(bool, header.names)) > 1
        ):
            return metadata
        fallback = fallback if isinstance(fallback, TableMetadata) else metadata
    if isinstance(fallback, TableMetadata):
        return fallback
    raise fallback or ReportError("The sheet is empty: it has no data. Set sheet under data.")


def _load_cell_formats(content: bytes, sheet: str) -> CellFormats:
    with translate_parse_errors("a workbook"):
        return read_number_formats(content, sheet)


def _resolve_sheet_name(requested: str, names: list[str]) -> str:
    matches = [name for name in names if name.strip().casefold() == requested.strip().casefold()]
    if requested in names or len(matches) == 1:
        return requested if requested in names else matches[0]
    if re.fullmatch(r"[0-9]{1,6}", requested) and 1 <= int(requested) <= len(names):
        return names[int(requested) - 1]
    suggestion = format_suggestion(requested, names, "sheets")
    raise ReportError(f"There is no sheet {quote_values([requested])}. {suggestion}")


def _format_cell(value: object) -> str:
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    if isinstance(value, float) and value == value:
        return format_number_label(value)
    return to_text(_unwrap_error(value)).removesuffix(" 00:00:00")


def _make_row(line: int, values: list[Any]) -> Row:
    return Row(line, [_format_cell(value) for value in values])


def _read_sheet(
    sheet: CalamineSheet, source: DataSource, supports_merges: bool, sheet_metadata: SheetMetadata
) -> tuple[TableMetadata, Header]:
    grid: list[list[Any]] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
    for line, column in sheet_metadata.uncalculated_cells:
        grid += [[None] * len(grid[0]) for _ in range(line - len(grid))]
        if column > len(grid[0]):
            grid = [values + [None] * (column - len(values)) for values in grid]
        grid[line - 1][column - 1] = UNCALCULATED_FORMULA
    has_merges = supports_merges and _fill_merged_cells(grid, sheet)
    rows = {
        line: values
        for line, values in enumerate(grid[: source.last_row], 1)
        if line >= (source.header_row or 1) and values.count(None) < len(values)
    }
    sample = [
        _make_row(line, rows[line])
        for line in list(rows)[: (source.first_row or 0) + SAMPLE_ROW_COUNT]
    ]
    if source.names:
        source = source.model_copy(update={"names": _align_names(source.names, sample)})
    header = find_header(sample, source, "row")
    notices = list(header.notices)
    if has_merges:
        notices.append("A cell that is merged over several rows was read in each of them.")
    lines, non_data = list[int](), NonDataLines()
    for line in range(header.data_rows[0].line, max(rows) + 1) if header.data_rows else ():
        category = _classify_non_data_row(line, rows.get(line), header, non_data)
        (lines if category is None else category).append(line)
    tail = [_make_row(line, rows[line]) for line in lines[-SAMPLE_ROW_COUNT // 3 :]]
    if note_count := count_footer_rows(tail, header):
        notices.append(format_footer_notice(tail[-note_count:]))
        del lines[-note_count:]
    if hidden := sorted(set(sheet_metadata.hidden_rows).intersection(lines)):
        location = format_line_numbers(hidden, "row")
        notices.append(
            f"Rows that are hidden or filtered out in the sheet were read too ({location})."
        )

    def load_columns(requested: RequestedColumns) -> RawColumns:
        columns = {
            index: from_values([_unwrap_error(rows[line][index]) for line in lines])
            for index in requested
        }
        for index, column in columns.items():
            if percent_rows := sheet_metadata.percent_rows.get(index + 1):
                columns[index] = _apply_percent_format(column, np.isin(lines, percent_rows))
        body, _ = build_raw_columns(
            columns, header, lambda: np.array(lines), lines.__getitem__, non_data, source
        )
        return body

    aliases = header.naming.aliases
    metadata = TableMetadata(
        header.names, load_columns, notices=notices, hint=header.hint, aliases=aliases
    )
    return metadata, header


def _apply_percent_format(column: RawColumn, is_percent: BoolArray) -> RawColumn:
    """Mark `column` as percentages if most of its numbers are in the row mask `is_percent`."""
    if column.numbers is None:
        return column
    percent_share = is_percent[~np.isnan(column.numbers)].mean()
    return replace(column, is_percent_formatted=bool(percent_share > 0.5))


def _align_names(names: tuple[str, ...], sample: list[Row]) -> tuple[str, ...]:
    """Assign the configured `names` to the sheet's columns, skipping empty columns if needed."""
    width = len(sample[0].cells) if sample else len(names)
    used = [index for index in range(width) if any(row.cells[index] for row in sample)]
    if len(names) not in (width, len(used)):
        raise ReportError(f"The table has {len(used)} columns, but names lists {len(names)}.")
    by_index = dict(zip(used if len(names) < width else range(width), names, strict=True))
    return tuple(by_index.get(index, "") for index in range(width))


def _classify_non_data_row(
    line: int, values: list[Any] | None, header: Header, non_data: NonDataLines
) -> list[int] | None:
    """Return the list in `non_data` that the row belongs to, or None for a data row.

    Comments in unnamed columns are ignored.
    """
    named_values = [value for value, name in zip(values or (), header.names, strict=False) if name]
    if float in map(type, named_values) and not any(name.isdecimal() for name in header.names[-1:]):
        return None
    cells = _make_row(line, values or []).cells
    if (
        not any(map(_format_cell, named_values))
        and not header.profile.get_values(Row(line, cells))[1:]
    ):
        return non_data.blank
    if header.is_repeated_in(cells):
        return non_data.repeated_headers
    return non_data.skipped if is_blank_row(cells) else None


def _unwrap_error(value: Any) -> Any:
    """Return the displayed text of an error cell, such as #DIV/0!, and any other `value` as is."""
    return getattr(value, "value", value)


def _fill_merged_cells(grid: list[list[Any]], sheet: CalamineSheet) -> bool:
    """Copy each vertically merged cell's value to its other rows; return whether any was filled."""
    filled = False
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if left == right and top < len(grid) and left < len(grid[top]):
            for values in grid[top + 1 : bottom + 1]:
                if values.count(None) < len(values) and grid[top][left] is not None:
                    values[left], filled = grid[top][left], True
    return filled
