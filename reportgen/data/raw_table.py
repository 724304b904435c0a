"""Conversion of raw columns to a sheet that can be written back with its values unchanged."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.arrays import IntArray
from reportgen.data.layout.rows import UNCALCULATED_FORMULA
from reportgen.data.raw_column import RawColumn, to_bool_array
from reportgen.document.sheet import SheetColumn, UserSheet
from reportgen.errors import ReportError

# A spreadsheet would drop the zeros of 007, and all digits after the fifteenth.
_IDENTIFIER_PATTERN = r"^(0[0-9]+|[0-9]{16,})$"
_MAX_FIXED_DECIMALS = 9


def build_user_sheet(
    named_columns: Sequence[tuple[str, RawColumn]],
    row_numbers: IntArray,
    numeric_indices: Collection[int],
    delimiter: str,
    decimal: str | None,
) -> UserSheet:
    """Build a sheet that reproduces `named_columns`, whose rows have `row_numbers`.

    `numeric_indices` are the columns that the model uses as numbers. `delimiter` and `decimal` are
    those of a text file; `decimal` is None for formats that store cell types.
    """
    columns = (
        _build_sheet_column(name, raw, decimal, index in numeric_indices)
        for index, (name, raw) in enumerate(named_columns)
    )
    delimiter = delimiter if delimiter in (";", "\t", "|") else ","
    return UserSheet(tuple(columns), row_numbers, delimiter, decimal or ".")


def _build_sheet_column(
    name: str, raw: RawColumn, decimal: str | None, is_numeric: bool
) -> SheetColumn:
    if raw.error:
        raise ReportError(f'Column "{name}" cannot be saved: {raw.error}')
    raw = raw.to_strings() if raw.is_duration else raw
    numbers = raw.numbers
    if numbers is not None and raw.is_float32:
        numbers = numbers.astype(np.float32).astype(str).astype(float)
    raw = raw.drop_strings(raw.isin([UNCALCULATED_FORMULA]))
    if raw.codes is None:
        return SheetColumn(name, numbers, raw.dates)
    text = raw.unique_strings.cast(pa.large_string()).take(pa.array(raw.codes, mask=raw.codes < 0))
    column = SheetColumn(name, numbers, raw.dates, text)
    if decimal is None or numbers is not None:
        return column
    return _parse_plain_numbers(column, raw, decimal, is_numeric)


def _parse_plain_numbers(
    column: SheetColumn, raw: RawColumn, decimal: str, is_numeric: bool
) -> SheetColumn:
    """Return `column` with its plain numbers parsed, unless they look like identifiers."""
    pattern = r"-?(0|[1-9][0-9]{0,14})"
    if decimal:
        pattern += rf"([{decimal}][0-9]+([eE][-+]?[0-9][0-9]?)?|[eE][-+][0-9][0-9]?)?"
    is_plain = raw.match_regex(f"^{pattern}$")
    strings = pc.replace_substring(raw.unique_strings.filter(is_plain), ",", ".")
    values = strings.cast(pa.float64()).to_numpy(zero_copy_only=False)
    # Distinct strings with equal values, such as 1.1 and 1.10, are also identifiers.
    are_ids = not is_numeric and (
        raw.match_regex(_IDENTIFIER_PATTERN).any() or len(np.unique(values)) < len(values)
    )
    if are_ids or not len(values):
        return column
    by_string = np.full(len(is_plain), np.nan)
    by_string[is_plain] = values
    fractions = pc.replace_substring_regex(strings, r"^-?[0-9]+\.?", "")
    lengths = np.unique(pc.binary_length(fractions).to_numpy())
    is_fixed = (
        len(lengths) == 1 and not to_bool_array(pc.match_substring_regex(fractions, "[eE]")).any()
    )
    decimals = int(lengths[0]) if is_fixed and lengths[0] <= _MAX_FIXED_DECIMALS else None
    return replace(column, numbers=raw.broadcast_to_rows(by_string, np.nan), decimals=decimals)
