"""A workbook with the report's prose on the first sheet, then one untruncated table per sheet."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.report import Block, Bullets, Equation, Heading, Notice, Paragraph, Report
from reportgen.document.sanitization import sanitize_text, split_paragraphs
from reportgen.document.tables import ArrayEntries, Entry, Table
from reportgen.document.text import Text, join_text, to_plain_text
from reportgen.formatting import NumberStyle
from reportgen.immutable import immutable
from reportgen.render.page_text import format_byline
from reportgen.render.xlsx.cells import (
    CellLayout,
    CellStyle,
    CellWriter,
    Sheet,
    Workbook,
    compute_cell_styles,
)
from reportgen.render.xlsx.sheet import ReproducibleWorkbook

ROWS_PER_SHEET = 1_000_000  # Excel's limit is 1,048,576
_FIRST_SHEET = "Report"
_MAX_SHEET_NAME_LENGTH = 31
_PAPER_CODES = {"A4": 9, "Letter": 1}
_HAIRLINE_BORDER, _THIN_BORDER = 7, 1  # Excel's border styles
_FONT_SIZE, _MAX_ROW_HEIGHT = 11, 400
_DIGIT_EM = 0.47  # Excel's column widths are in units of one digit
_PROSE_WIDTH, _MAX_COLUMN_WIDTH, _MAX_HEADER_WIDTH = 110, 60, 20
_TERMS_PER_CELL = 12
_MIN_LONG_RUN_ROWS = 2_000


@immutable
class _TablePart:
    """The range of a table's rows that is written to one sheet."""

    sheet: Sheet
    title: Text
    rows: range


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Return `{target: contents}` for `report` as a workbook."""
    workbook = ReproducibleWorkbook()
    texts = {"title": report.title, "subject": report.subtitle, "author": report.author}
    properties = {key: sanitize_text(text) for key, text in texts.items()}
    workbook.set_properties({**properties, "created": report.created})
    writer = CellWriter(workbook)
    first_sheet = _add_sheet(workbook, _FIRST_SHEET, report)
    numbering = report.get_block_numbers()
    parts: dict[str, list[_TablePart]] = {}
    for table in report.iter_blocks():
        if isinstance(table, Table):
            parts[table.name] = _add_parts(workbook, table, numbering[table.name], report)
            _write_table(writer, table, parts[table.name], report.numbers)
    _write_first_sheet(writer, first_sheet, report, parts)
    return {target: workbook.to_bytes(report.created)}


def _add_sheet(workbook: Workbook, name: str, report: Report) -> Sheet:
    used_names = {sheet.name.lower() for sheet in workbook.worksheets()}
    used_names.add("history")  # reserved by Excel
    unique_name, copy_number = name[:_MAX_SHEET_NAME_LENGTH], 1
    while unique_name.lower() in used_names:
        copy_number += 1
        unique_name = f"{name[: _MAX_SHEET_NAME_LENGTH - len(f' ({copy_number})')]} ({copy_number})"
    sheet = workbook.add_worksheet(unique_name)
    sheet.hide_gridlines(2)
    sheet.set_paper(_PAPER_CODES[report.page.size])
    sheet.fit_to_pages(1, 0)
    return sheet


def _add_parts(workbook: Workbook, table: Table, number: int, report: Report) -> list[_TablePart]:
    return [
        _TablePart(
            _add_sheet(workbook, table.name, report),
            join_text((f"Table {number}.", table.caption, "(continued)" if start else "")),
            range(start, min(start + ROWS_PER_SHEET, len(table))),
        )
        for start in range(0, max(len(table), 1), ROWS_PER_SHEET)
    ]


def _write_first_sheet(
    writer: CellWriter, sheet: Sheet, report: Report, parts: dict[str, list[_TablePart]]
) -> None:
    sheet.set_column(0, 0, _PROSE_WIDTH)
    row = 0

    def write_line(text: Text, size: int = _FONT_SIZE, **properties: object) -> None:
        nonlocal row
        writer.write_text(
            sheet, row, 0, text, font_size=size, text_wrap=True, valign="top", **properties
        )
        sheet.set_row(row, _estimate_row_height(text, _PROSE_WIDTH, size) + 3)
        row += 1

    def write_links(table: str) -> None:
        for part in parts[table]:
            sheet.write_url(row, 0, f"internal:'{part.sheet.name}'!A1")
            write_line(part.title, font_color="#1F4E79", underline=1)

    write_line(report.title, bold=True, size=16)
    front_matter = (report.subtitle, format_byline(report), *split_paragraphs(report.description))
    for text in filter(None, front_matter):
        write_line(text)
    if parts:
        row += 1
        write_line("Contents", bold=True, size=13)
    for name in parts:
        write_links(name)
    for section in report.sections:
        if not any(map(_extract_prose, section.blocks)):
            continue
        row += 1
        write_line(section.title, bold=True, size=13)
        for block in section.blocks:
            if isinstance(block, Table):
                write_links(block.name)
            for line in _extract_prose(block):
                write_line(
                    line, bold=isinstance(block, Heading), indent=int(isinstance(block, Notice))
                )
    # LibreOffice applies fit-to-page only if the sheet has a second column.
    sheet.set_column(1, 1, 1)
    sheet.print_area(0, 0, row, 1)


def _extract_prose(block: Block) -> list[Text]:
    match block:
        case Paragraph() | Heading() | Notice():
            return [block.text]
        case Bullets():
            return [join_text(("•", item)) for item in block.items]
        case Equation():
            terms = (join_text((block.left, "=")), *block.terms)
            starts = range(0, len(terms), _TERMS_PER_CELL)
            return [join_text(terms[start : start + _TERMS_PER_CELL]) for start in starts]
    return []


def _write_table(
    writer: CellWriter, table: Table, parts: list[_TablePart], style: NumberStyle
) -> None:
    has_spanners = any(column.spanner for column in table.columns)
    first_row = 4 if has_spanners else 3
    print_columns = range(1 + max(x for x, c in enumerate(table.columns) if not c.workbook_only))
    total_width = 0.0
    for x, column in enumerate(table.columns):
        cell_styles, style_indices = compute_cell_styles(column, style)
        align = "left" if column.kind == "text" else "right"
        indent = int(x > 0 and align == "left")  # separates text from a number on its left
        width = _compute_column_width(column.header, cell_styles)
        if x in print_columns:
            total_width += width
        for part in parts:
            part.sheet.set_column(x, x, width)
            header_top = 0 if has_spanners else _THIN_BORDER
            properties = CellLayout(align, indent, header_top, _THIN_BORDER)._asdict()
            writer.write_text(
                part.sheet, first_row - 1, x, column.header, **properties, bold=True, text_wrap=True
            )
            start, stop = part.rows.start, part.rows.stop
            ruled = {i for i in table.rules_above if i in part.rows}
            breaks = {start, max(start, stop - 1), stop, *ruled, *(i + 1 for i in ruled)}
            for a, b in pairwise(sorted(breaks)):  # runs of rows with the same borders
                top = _HAIRLINE_BORDER if a in ruled else 0
                bottom = _THIN_BORDER if b == stop else 0
                layout = CellLayout(align, indent, top, bottom)
                rows = range(first_row + a - start, first_row + b - start)
                entries = _slice_entries(column.entries, a, b)
                is_long = len(rows) >= _MIN_LONG_RUN_ROWS
                write = writer.write_long_run if is_long else writer.write_entries
                write(part.sheet, x, rows, entries, cell_styles, style_indices[a:b], layout)
    for part in parts:
        _write_full_width(writer, part.sheet, 0, part.title, print_columns, total_width, bold=True)
        if has_spanners:
            _write_spanners(writer, part.sheet, table)
        for y, note in enumerate(table.notes, first_row + len(part.rows) + 1):
            _write_full_width(writer, part.sheet, y, note, print_columns, total_width)
        part.sheet.freeze_panes(first_row, 0)
        part.sheet.repeat_rows(2, first_row - 1)
        if len(print_columns) < len(table.columns):  # the others would make the print illegible
            part.sheet.print_area(
                0, 0, first_row + len(part.rows) + len(table.notes), print_columns[-1]
            )


def _compute_column_width(header: Text, cell_styles: Sequence[CellStyle]) -> float:
    texts = dict.fromkeys(cell_style.formatted.text for cell_style in cell_styles)
    longest = max(map(to_plain_text, texts), key=len, default="")
    header_width = min(_measure_in_digits(header), _MAX_HEADER_WIDTH)
    content_width = max(_measure_in_digits(longest), len(longest), header_width, 8)
    return min(content_width + 3, _MAX_COLUMN_WIDTH)


def _slice_entries(entries: Sequence[Entry], start: int, stop: int) -> Sequence[Entry]:
    return (
        ArrayEntries(entries.array[start:stop])
        if isinstance(entries, ArrayEntries)
        else entries[start:stop]
    )


def _write_spanners(writer: CellWriter, sheet: Sheet, table: Table) -> None:
    x = 0
    for text, run in groupby(column.spanner for column in table.columns):
        count = len(list(run))
        properties = {
            "bold": True,
            "align": "center",
            "top": _THIN_BORDER,
            "bottom": _HAIRLINE_BORDER if text else 0,
        }
        _write_merged(writer, sheet, 2, range(x, x + count), text, **properties, text_wrap=True)
        x += count


def _write_full_width(
    writer: CellWriter,
    sheet: Sheet,
    row: int,
    text: Text,
    columns: range,
    width: float,
    **properties: object,
) -> None:
    """Write `text` in a cell merged across `columns`, and set the row height to fit it."""
    _write_merged(writer, sheet, row, columns, text, **properties, text_wrap=True, valign="top")
    sheet.set_row(row, _estimate_row_height(text, width))


def _write_merged(
    writer: CellWriter, sheet: Sheet, row: int, columns: range, text: Text, **properties: object
) -> None:
    if len(columns) > 1:
        sheet.merge_range(row, columns[0], row, columns[-1], "", writer.get_format(**properties))
    writer.write_text(sheet, row, columns[0], text, **properties)


def _estimate_row_height(text: Text, width: float, size: int = _FONT_SIZE) -> float:
    """Estimate the height of wrapped `text` in points. Not every spreadsheet computes it."""
    lines = max(1, math.ceil(1.1 * _measure_in_digits(text) * size / _FONT_SIZE / width))
    return min(round(1.36 * size * lines), _MAX_ROW_HEIGHT)


def _measure_in_digits(text: Text) -> float:
    return estimate_text_width(to_plain_text(text)) / _DIGIT_EM
