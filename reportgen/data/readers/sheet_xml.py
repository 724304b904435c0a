"""Workbook details that calamine does not expose: extent, hidden rows, formulas and formats."""

import io
import re
import string
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from html import unescape
from typing import IO, NamedTuple
from xml.etree import ElementTree

from reportgen.data import limits
from reportgen.data.readers.cell_styles import is_percent_format, read_style_formats
from reportgen.data.table import CellFormats
from reportgen.document.sheet import CellFormat

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+[0-9]{1,12})["'][^>/]*>""")
_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row\b(?=[^>]*\shidden=.[1t])[^>]*?\sr=.([0-9]+)""")
# The groups are the cell's attributes, its column and row, any <v> tag, and that tag's text.
_FORMULA = re.compile(
    rb"""<(?:\w+:)?c\b([^>]*?\sr=.([A-Z]+)([0-9]+)[^>]*)>\s*"""
    rb"""<(?:\w+:)?f\b(?:[^>]*/>|[^<]*</(?:\w+:)?f>)\s*(<(?:\w+:)?v\b[^>]*>([^<]*))?"""
)
_STYLED_CELL = rb"""<(?:\w+:)?c\b(?=[^>]*\ss=["'](%b)["'])[^>]*?\sr=.([A-Z]+)([0-9]+)"""
_ODS_ROW = re.compile(rb"<table:table-row(?:\s[^>]*)?>")
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b[^>]*>")
_ODS_PERCENTAGE = re.compile(rb"office:value-type=.percentage")


class SheetMetadata(NamedTuple):
    """Hidden rows, and the (row, column) of each formula with no cached value, all 1-based.

    `percent_rows` maps a column to the rows in which its cells have a percentage format.
    """

    hidden_rows: list[int]
    uncalculated_cells: list[tuple[int, int]]
    percent_rows: Mapping[int, list[int]] = {}


def read_sheet_metadata(content: bytes, sheet: str) -> SheetMetadata:
    """Find the hidden rows and uncalculated formulas of `sheet` in the workbook `content`."""
    if not content.startswith(b"PK"):
        return SheetMetadata([], [])
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "content.xml" in archive.namelist():
            table = _find_ods_table(archive.read("content.xml"), sheet)
            return SheetMetadata(_find_hidden_ods_rows(table), [], _find_ods_percent_rows(table))
        if "xl/workbook.xml" not in archive.namelist():
            return SheetMetadata([], [])
        book = archive.read("xl/workbook.xml")
        xml = _read_sheet_part(archive, sheet)
        formats = read_style_formats(archive)
    formulas = [
        (int(row), _parse_column_letters(letters), value.strip())
        for attributes, letters, row, value_tag, value in (
            _FORMULA.findall(xml) if b"<f" in xml or b":f" in xml else ()
        )
        if not (value_tag and re.search(rb"\st=.str", attributes))  # a string result may be empty
    ]
    # XlsxWriter stores 0 for every formula, and asks Excel to calculate on opening.
    all_zero = b"fullCalcOnLoad" in book and all(value == b"0" for *_, value in formulas)
    percent_formats = {style: code for style, code in formats.items() if is_percent_format(code)}
    percent_cells = _find_cell_formats(xml, percent_formats)
    return SheetMetadata(
        list(map(int, _HIDDEN_ROW.findall(xml))) if b"hidden" in xml else [],
        [(row, column) for row, column, value in formulas if all_zero or not value],
        {index + 1: list(rows) for index, rows in percent_cells.items()},
    )


def read_number_formats(content: bytes, sheet: str) -> CellFormats:
    """Return the number format of each cell of `sheet` that has one other than General.

    The result is empty unless the workbook `content` is an .xlsx or .xlsm file.
    """
    if not content.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        return _find_cell_formats(_read_sheet_part(archive, sheet), read_style_formats(archive))


def _read_sheet_part(archive: zipfile.ZipFile, sheet: str) -> bytes:
    tags = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = [tag.attrib.values() for tag in tags if tag.get("name") == sheet]
    parts = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    part = next(tag.attrib["Target"] for tag in parts if tag.get("Id") in links[0])
    return archive.read(part[1:] if part.startswith("/") else f"xl/{part}")


def _find_cell_formats(xml: bytes, style_formats: Mapping[int, CellFormat]) -> CellFormats:
    """Return the formats of the cells in the worksheet `xml` whose style is in `style_formats`."""
    if not style_formats:
        return {}
    pattern = _STYLED_CELL % b"|".join(b"%d" % style for style in style_formats)
    formats: defaultdict[bytes, dict[int, CellFormat]] = defaultdict(dict)
    for style, letters, row in re.findall(pattern, xml):
        formats[letters][int(row)] = style_formats[int(style)]
    return {_parse_column_letters(letters) - 1: by_row for letters, by_row in formats.items()}


def _find_ods_table(xml: bytes, sheet: str) -> bytes:
    """Return the part of the OpenDocument `xml` that holds `sheet`."""
    for table in re.split(rb"<table:table\s", xml)[1:]:
        name = re.search(rb'table:name="([^"]*)', table)
        if name and unescape(name[1].decode()) == sheet:
            return table
    return b""


def _find_hidden_ods_rows(table: bytes) -> list[int]:
    hidden: list[int] = []
    height = 0
    for tag in _ODS_ROW.findall(table) if b"table:visibility" in table else ():
        top, height = height, height + _parse_repeat_count(tag, b"rows")
        if re.search(rb"visibility=.(collapse|filter)", tag):
            hidden += range(top + 1, min(height, 2**20) + 1)
    return hidden


def _find_ods_percent_rows(table: bytes) -> dict[int, list[int]]:
    """Map each column of the OpenDocument `table` to the rows whose cells are percentages."""
    if not _ODS_PERCENTAGE.search(table):
        return {}
    rows_by_column: dict[int, list[int]] = defaultdict(list)
    height = 0
    for row_tag, cells in zip(_ODS_ROW.findall(table), _ODS_ROW.split(table)[1:], strict=True):
        top, height = height, height + _parse_repeat_count(row_tag, b"rows")
        width = 0
        for tag in _ODS_CELL.findall(cells):
            left, width = width, width + _parse_repeat_count(tag, b"columns")
            if _ODS_PERCENTAGE.search(tag):
                for column in range(left + 1, width + 1):
                    rows_by_column[column] += range(top + 1, height + 1)
    return rows_by_column


def check_archive(content: IO[bytes], compressed_size: int) -> None:
    """Check the size limits of the zipped workbook `content`, of `compressed_size` bytes.

    Calamine allocates every cell up to the last used one, so the sheets are measured before it
    runs.
    """
    with zipfile.ZipFile(content) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        limits.check_compression_ratio(size, compressed_size)
        limits.check_bytes(size, limits.MAX_DOCUMENT_BYTES)
        for entry in archive.infolist():
            # Reading to the end also fails on an entry that is larger than it claims.
            with archive.open(entry) as part:
                if entry.filename == "content.xml":
                    _check_repeats(part.read())
                else:
                    _check_extent(part)


def _check_extent(part: IO[bytes]) -> None:
    row_count, column_count, overlap = 0, 0, b""
    while block := part.read(limits.MIB):
        if references := b" ".join(_FILLED_CELL.findall(overlap + block)):
            letters = set(references.translate(None, string.digits.encode()).split())
            numbers = set(references.translate(None, string.ascii_letters.encode()).split())
            row_count = max(row_count, *map(int, numbers))
            column_count = max(column_count, *map(_parse_column_letters, letters))
            limits.check_shape(row_count, column_count, limits.MAX_DOCUMENT_CELLS)
        overlap = block[-256:]


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters.upper()[:8][::-1]))


def _check_repeats(xml: bytes) -> None:
    """Check the extent of OpenDocument sheets, where one tag can repeat a cell endlessly."""
    for sheet in re.split(rb"<table:table\s", xml):
        height, row_count, column_count = 0, 0, 0
        for row in sheet.split(b"<table:table-row")[1:]:
            height += _parse_repeat_count(row.partition(b">")[0], b"rows")
            if b"value-type" in row:
                cells = row[: row.rindex(b"value-type")].split(b"<table:table-cell")[1:]
                last = row[row.rindex(b"value-type") :].partition(b">")[0]
                width = (
                    sum(_parse_repeat_count(cell, b"columns") for cell in cells)
                    + _parse_repeat_count(last, b"columns")
                    - 1
                )
                row_count, column_count = height, max(column_count, width)
        limits.check_shape(row_count, column_count, limits.MAX_DOCUMENT_CELLS)


def _parse_repeat_count(tag: bytes, axis: bytes) -> int:
    match = (
        re.search(rb"number-%b-repeated=.([0-9]{1,18})" % axis, tag) if b"repeated" in tag else None
    )
    return int(match[1]) if match else 1
