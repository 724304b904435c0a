"""Writing of formatted text and number cells."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.document.sanitization import sanitize_spans, sanitize_text
from reportgen.document.tables import (
    ArrayEntries,
    Cell,
    Column,
    Entry,
    FormattedCell,
    format_column,
)
from reportgen.document.text import Text, to_plain_text
from reportgen.formatting import NumberStyle
from reportgen.render.xlsx.sheet import CellRun, get_format_index

# XlsxWriter has no type information.
Workbook: TypeAlias = Any
Sheet: TypeAlias = Any

_EMPHASIS: dict[str, dict[str, object]] = {
    "plain": {},
    "italic": {"italic": True},
    "bold": {"bold": True},
    "code": {"font_name": "Courier New"},
}
MAX_TEXT_LENGTH = 32_767
_FORMATTED_ROW_COUNT, _FIRST_NON_NUMERIC_KEY = 2000, 2000
_FORMULA_PREFIXES = ("=", "+", "-", "@", "'")
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_NUMBER_PATTERN = re.compile(
    r"\(?(?P<bound>[<>] )?−?(?P<integer>[0,]*)(?P<fraction>\.0+)?(?P<suffix>[×%]?)"
)


class CellLayout(NamedTuple):
    """The format properties that depend on a cell's position. Borders are Excel style codes."""

    align: str
    indent: int
    top: int
    bottom: int


class CellStyle(NamedTuple):
    """A cell's Excel number format and its formatted page equivalent."""

    number_format: str  # empty for text
    formatted: FormattedCell


class CellWriter:
    """Writes cells with cached formats.

    Strings are always written as strings: XlsxWriter's `write` would convert some to formulas or
    links.
    """

    def __init__(self, workbook: Workbook) -> None:
        self.get_format = cache(lambda **properties: workbook.add_format(properties))

    def write_text(
        self, sheet: Sheet, row: int, column: int, text: Text, **properties: object
    ) -> None:
        """Write `text` to `sheet` at (`row`, `column`), with the format `properties`."""
        parts = sanitize_spans(text)
        if not parts:
            sheet.write_blank(row, column, None, self.get_format(**properties))
            return
        if parts[0].text.startswith(_FORMULA_PREFIXES):
            properties["quote_prefix"] = True  # the cell remains text after it is edited
        if len(parts) == 1:
            cell_format = self.get_format(**properties | _EMPHASIS[parts[0].emphasis])
            sheet.write_string(row, column, parts[0].text, cell_format)
            return
        runs: list[object] = []
        for part in parts:
            runs += (self.get_format(**properties | _EMPHASIS[part.emphasis]), part.text)
        error_code = sheet.write_rich_string(row, column, *runs, self.get_format(**properties))
        if error_code:  # the markup exceeds the length limit
            self.write_text(sheet, row, column, to_plain_text(text), **properties)

    def write_entries(
        self,
        sheet: Sheet,
        column: int,
        rows: range,
        entries: Sequence[Entry],
        cell_styles: Sequence[CellStyle],
        style_indices: IntArray,
        layout: CellLayout,
    ) -> None:
        """Write `entries` to `rows` of `column` in `sheet`, unrounded but displayed as on a page.

        Entry i has the style `cell_styles[style_indices[i]]`, and every cell has `layout`.
        """
        lookup_format = cache(partial(self._get_number_format_index, layout))
        numbers = []
        for row, entry, style_index in zip(rows, entries, style_indices.tolist(), strict=True):
            number_format, formatted = cell_styles[style_index]
            if number_format:
                value: Any = entry.value if isinstance(entry, Cell) else entry
                numbers.append((row, float(value), lookup_format(number_format, formatted.strong)))
            elif formatted.text or layout.top or layout.bottom:
                self.write_text(
                    sheet, row, column, formatted.text, **_build_text_properties(layout, formatted)
                )
        sheet.write_numbers(column, numbers)

    def write_long_run(
        self,
        sheet: Sheet,
        column: int,
        rows: range,
        entries: Sequence[Entry],
        cell_styles: Sequence[CellStyle],
        style_indices: IntArray,
        layout: CellLayout,
    ) -> None:
        """Write `entries` to `rows` of `column` in `sheet` with vectorized operations.

        `cell_styles`, `style_indices` and `layout` are as in `write_entries`. Text loses its
        emphasis.
        """
        import pyarrow as pa

        lookup_format, texts = cache(partial(self._get_number_format_index, layout)), {}
        format_indices = np.zeros(len(cell_styles), int)
        string_indices = np.full(len(cell_styles), -1)
        for index in np.unique(style_indices).tolist():
            number_format, formatted = cell_styles[index]
            if number_format:
                format_indices[index] = lookup_format(number_format, formatted.strong)
            elif text := sanitize_text(to_plain_text(formatted.text)):
                texts[index] = text[:MAX_TEXT_LENGTH]
                quote_prefix = {"quote_prefix": True} if text.startswith(_FORMULA_PREFIXES) else {}
                format_indices[index] = get_format_index(
                    self.get_format(**_build_text_properties(layout, formatted), **quote_prefix)
                )
        string_indices[list(texts)] = sheet.add_shared_strings(texts.values())
        row_formats = pa.array(format_indices[style_indices])
        is_numeric = np.array([bool(style.number_format) for style in cell_styles])[style_indices]
        if is_numeric.any():
            numbers = pa.array(_to_float_array(entries), mask=~is_numeric)
            sheet.write_run(rows, CellRun(column, numbers, row_formats))
        if texts:
            row_indices = string_indices[style_indices]
            row_strings = pa.array(row_indices, mask=row_indices < 0)
            sheet.write_run(rows, CellRun(column, row_strings, row_formats, is_text=True))

    def _get_number_format_index(self, layout: CellLayout, number_format: str, bold: bool) -> int:
        return get_format_index(
            self.get_format(**layout._asdict(), num_format=number_format, bold=bold, valign="top")
        )


def _build_text_properties(layout: CellLayout, formatted: FormattedCell) -> dict[str, object]:
    overrides = {"bold": formatted.strong, "indent": layout.indent + formatted.indented}
    return layout._asdict() | overrides | {"text_wrap": True, "valign": "top"}


def _to_float_array(entries: Sequence[Entry]) -> FloatArray:
    """Return the values of `entries` as floats, with NaN for non-numeric entries."""
    if isinstance(entries, ArrayEntries) and entries.array.dtype.kind in "iuf":
        return entries.array.astype(float)
    values = (entry.value if isinstance(entry, Cell) else entry for entry in entries[:])
    return np.array([value if isinstance(value, int | float) else np.nan for value in values])


def compute_cell_styles(column: Column, style: NumberStyle) -> tuple[list[CellStyle], IntArray]:
    """Return the cell styles of `column` in the number `style`, and each row's index into them.

    Formatting every number of a long column would dominate the run time. After the first
    `_FORMATTED_ROW_COUNT` rows, numbers with the same binary exponent share one style.
    """
    entries = column.entries
    samples, style_indices = list(entries[:_FORMATTED_ROW_COUNT]), np.arange(len(entries))
    if len(entries) > _FORMATTED_ROW_COUNT:
        keys = _compute_style_keys(entries)[_FORMATTED_ROW_COUNT:]
        _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        style_indices[_FORMATTED_ROW_COUNT:] = _FORMATTED_ROW_COUNT + inverse
        samples += [entries[_FORMATTED_ROW_COUNT + index] for index in first_indices.tolist()]
    sampled = replace(column, entries=samples)
    pairs = zip(sampled.to_cells(), format_column(sampled, style), strict=True)
    cell_styles = [
        CellStyle(_build_number_format(cell, to_plain_text(formatted.text)), formatted)
        for cell, formatted in pairs
    ]
    return cell_styles, style_indices


def _compute_style_keys(entries: Sequence[Entry]) -> IntArray:
    """Return a key per entry: a plain number's binary exponent, else a code per distinct entry."""
    if isinstance(entries[0], str) and set(map(type, texts := entries[:])) == {str}:
        text_indices = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        return np.fromiter(map(text_indices.__getitem__, texts), int)
    values, other_keys = _to_float_array(entries), dict[object, int]()
    has_magnitude = np.isfinite(values) & (values != 0)
    if not isinstance(entries, ArrayEntries):
        has_magnitude &= [not isinstance(entry, Cell) for entry in entries]
    style_keys = np.frexp(values)[1].astype(int)
    other_entries = (entries[index] for index in np.flatnonzero(~has_magnitude).tolist())
    keys = (entry if entry == entry else None for entry in other_entries)  # NaN becomes None
    style_keys[~has_magnitude] = [
        other_keys.setdefault(key, _FIRST_NON_NUMERIC_KEY + len(other_keys)) for key in keys
    ]
    return style_keys


def _build_number_format(cell: Cell, formatted_text: str) -> str:
    """Return the Excel format, such as #,##0.00, that shows the digits of `formatted_text`."""
    if not isinstance(cell.value, int | float) or not math.isfinite(cell.value):
        return ""
    pattern = formatted_text.removesuffix(cell.mark).translate(_DIGITS_TO_ZERO)
    parts = _NUMBER_PATTERN.match(pattern)
    assert parts  # every part is optional
    integer_code = "#,##0" if "," in parts["integer"] else parts["integer"][:1]
    digits = integer_code + (parts["fraction"] or "")
    percent = "%" if "%" in pattern else ""
    if parts["bound"] == "< " and "−" not in pattern:
        code = "0.00E+00"  # a page shows "< 0.001"; a sheet shows the value
    elif parts["bound"]:
        code = "0.##########" + percent
    else:
        code = digits + ("E+00" if parts["suffix"] == "×" else percent)
    mark = "".join(f"\\{character}" for character in cell.mark)
    return f"\\({code}\\){mark};\\(\\-{code}\\){mark}" if cell.bracketed else code + mark
