"""A user's table as a workbook that has no styling but its number formats."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.document.sheet import CellFormat, SheetColumn, UserSheet
from reportgen.errors import FormatUnavailableError
from reportgen.render.xlsx.cells import MAX_TEXT_LENGTH, Sheet
from reportgen.render.xlsx.sheet import CellRun, ReproducibleWorkbook, get_format_index

ROWS_PER_SHEET = 1_048_575  # Excel's limit, minus the header row
_MAX_COLUMN_COUNT = 16_384
_MAX_COLUMN_WIDTH = 80
# Excel treats 1900 as a leap year, so dates before March 1900 are written as text.
_EXCEL_EPOCH, _MIN_DATE = np.datetime64("1899-12-30"), np.datetime64("1900-03-01")


def render_sheet_xlsx(sheet: UserSheet, created: datetime) -> bytes:
    """Return `sheet` as the contents of an XLSX file with the creation time `created`."""
    if len(sheet.columns) > _MAX_COLUMN_COUNT:
        raise FormatUnavailableError(
            f"the {len(sheet.columns):,} columns, with the predictions, exceed Excel's limit of "
            f"{_MAX_COLUMN_COUNT:,}. Save the rows as .csv."
        )
    workbook = ReproducibleWorkbook()

    @cache
    def get_style(number_format: CellFormat) -> int:
        return get_format_index(workbook.add_format({"num_format": number_format}))

    workbook.set_properties({"created": created})
    header = workbook.add_format({"bold": True, "bottom": 1, "num_format": "@"})
    for number, start in enumerate(range(0, max(len(sheet), 1), ROWS_PER_SHEET), 1):
        part = sheet.take(slice(start, start + ROWS_PER_SHEET))
        name = "Predictions" if number == 1 else f"Predictions ({number})"
        worksheet = workbook.add_worksheet(name)
        worksheet.freeze_panes(1, 0)
        for x, column in enumerate(part.columns):
            worksheet.write_string(0, x, column.name, header)
            worksheet.set_column(x, x, _compute_column_width(column))
            for values, number_format in _iter_cell_values(worksheet, column):
                is_text, styles = number_format == "@", get_style(number_format)
                if column.formats is not None and not is_text:
                    styles = pa.array([get_style(code or number_format) for code in column.formats])
                worksheet.write_run(range(1, len(part) + 1), CellRun(x, values, styles, is_text))
    return workbook.to_bytes(created)


def _compute_column_width(column: SheetColumn) -> int:
    max_length = 0 if column.text is None else pc.max(pc.utf8_length(column.text)).as_py() or 0
    # A number or date that is too wide for its format is shown as ####.
    min_width = 10 if column.dates is None and column.formats is None else 18
    return min(max(len(column.name), max_length, min_width) + 2, _MAX_COLUMN_WIDTH)


def _iter_cell_values(worksheet: Sheet, column: SheetColumn) -> Iterator[tuple[Any, str]]:
    """Yield (values, number format) for each cell type of `column`. At most one is set per row."""
    text = column.text
    if (numbers := column.numbers) is not None:
        yield pa.array(numbers, mask=~np.isfinite(numbers)), _choose_number_format(column)
        text = _replace_text(text, np.isfinite(numbers), None)
        text = _replace_text(text, np.isinf(numbers), numbers)
    if (dates := column.dates) is not None:
        days = np.where(dates >= _MIN_DATE, (dates - _EXCEL_EPOCH) / np.timedelta64(1, "D"), np.nan)
        has_times = any(days % 1 > 0)
        yield pa.array(days, from_pandas=True), "yyyy-mm-dd hh:mm:ss" if has_times else "yyyy-mm-dd"
        if (early := dates < _MIN_DATE).any():
            text = _replace_text(text, early, np.datetime_as_string(dates, "auto"))
    if text is not None:
        encoded = pc.dictionary_encode(text)
        unique_strings = encoded.dictionary.to_pylist()
        if max(map(len, unique_strings), default=0) > MAX_TEXT_LENGTH:
            raise FormatUnavailableError(
                f'a cell of "{column.name}" exceeds Excel\'s limit of '
                f"{MAX_TEXT_LENGTH:,} characters. Save the rows as .csv."
            )
        string_indices = pa.array(worksheet.add_shared_strings(unique_strings), pa.int64())
        # The text format "@" preserves =1+1 and 007 even after the cell is edited.
        yield string_indices.take(encoded.indices), "@"


def _replace_text(text: Any, mask: Any, values: Any) -> Any:
    """Return `text` with the rows in `mask` taken from `values`, or null if `values` is None."""
    if not mask.any() or (text is None and values is None):
        return text
    blank = pa.scalar(None, pa.large_string())
    replacement = blank if values is None else pa.array(values).cast(pa.large_string())
    return pc.if_else(mask, replacement, blank if text is None else text)


def _choose_number_format(column: SheetColumn) -> str:
    """Choose a number format. "General" would show a 12-digit identifier as 1.23457E+11."""
    decimals, numbers = column.decimals, column.numbers
    if decimals is None and numbers is not None:
        finite = numbers[np.isfinite(numbers)]
        decimals = 0 if ((finite % 1 == 0) & (np.abs(finite) < 1e16)).all() else None
    return "General" if decimals is None else f"0.{'0' * decimals}".rstrip(".")
