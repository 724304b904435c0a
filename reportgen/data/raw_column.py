"""A column's cells before type inference."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.immutable import immutable

StringArray: TypeAlias = Any  # An Arrow array of strings
DatetimeArray: TypeAlias = NDArray[np.datetime64]

PADDING = "\0 \t\r\n\x1a\xa0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
NO_STRINGS = pa.array([], pa.string())
MAX_EXACT_INTEGER = 2**53


@immutable
class RawColumn:
    """A column in which each cell is a stored number, a stored date, a string, or blank.

    Strings are dictionary-encoded: `codes` (-1 for none) index the trimmed `unique_strings`, so
    each distinct string is parsed once. `ordered` means that the source defines the strings' order,
    `decimal_comma` that `numbers` were parsed from text with a decimal comma, and `is_stringified`
    that the strings were formatted from stored values. `is_float32`, `is_duration` (in seconds)
    and `is_percent_formatted` (0.045 is displayed as 4.5%) describe `numbers`. An unreadable column
    has only `size` and `error`.
    """

    size: int
    numbers: FloatArray | None = None
    dates: DatetimeArray | None = None
    codes: IntArray | None = None
    unique_strings: StringArray = field(default_factory=lambda: NO_STRINGS)
    ordered: bool = False
    is_ranked: bool = False  # whether the source also declares that order to be a scale
    decimal_comma: bool = False
    is_stringified: bool = False
    is_float32: bool = False
    is_duration: bool = False
    is_percent_formatted: bool = False
    error: str = ""
    value_labels: Mapping[float, str] = field(default_factory=dict)
    label: str | None = None
    unit: str | None = None

    def take(self, rows: IntArray | slice) -> Self:
        """Return the cells at `rows`. Unused strings are dropped unless the column is ordered."""
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        subset = replace(
            self,
            size=size,
            numbers=None if self.numbers is None else self.numbers[rows],
            dates=None if self.dates is None else self.dates[rows],
            codes=None if self.codes is None else self.codes[rows],
        )
        return subset if self.ordered else subset.drop_strings(subset.count_strings() == 0)

    def drop_strings(self, string_mask: BoolArray) -> Self:
        """Return a copy in which the unique strings selected by `string_mask` are blank."""
        if self.codes is None or not string_mask.any():
            return self
        if string_mask.all():
            return replace(self, codes=None, unique_strings=NO_STRINGS)
        new_codes = np.where(string_mask, -1, np.cumsum(~string_mask) - 1).astype(np.int32)
        return replace(
            self,
            codes=self.broadcast_to_rows(new_codes, -1),
            unique_strings=self.unique_strings.filter(~string_mask),
        )

    def broadcast_to_rows(self, by_string: NDArray[Any], fill_value: object) -> NDArray[Any]:
        """Map `by_string`, one value per unique string, to rows. Other rows get `fill_value`."""
        values = np.append(by_string, np.array([fill_value], by_string.dtype))
        return np.repeat(values[-1:], self.size) if self.codes is None else values[self.codes]

    def count_strings(self) -> IntArray:
        """Return the number of rows that contain each unique string."""
        if self.codes is None:
            return np.zeros(0, int)
        return np.bincount(self.codes + 1, minlength=len(self.unique_strings) + 1)[1:]

    def to_row_mask(self, string_mask: BoolArray) -> BoolArray:
        """Convert `string_mask`, a mask of the unique strings, to a mask of rows."""
        return self.broadcast_to_rows(string_mask, False)

    def find_first(self, string_mask: BoolArray) -> tuple[int, str]:
        """Return the index and text of the first row whose string is selected by `string_mask`."""
        row = int(self.to_row_mask(string_mask).argmax())
        return row, self.get_string(row)

    def get_string(self, row: int) -> str:
        """Return the string in `row`, or "" if the cell is not a string."""
        code = -1 if self.codes is None else int(self.codes[row])
        return str(self.unique_strings[code].as_py()) if code >= 0 else ""

    def format_cell(self, row: int) -> str:
        """Return the string in `row`, or its stored number or date formatted as a string."""
        if self.dates is not None and not np.isnat(self.dates[row]):
            return _format_dates(self.dates[[row]])[0]
        if self.numbers is not None and not np.isnan(self.numbers[row]):
            format_number = _format_duration if self.is_duration else format_number_label
            return format_number(float(self.numbers[row]))
        return self.get_string(row)

    def isin(self, values: Sequence[str] | frozenset[str]) -> BoolArray:
        """Return a mask of the unique strings that are in `values`."""
        return to_bool_array(pc.is_in(self.unique_strings, pa.array(list(values), pa.string())))

    def match_regex(self, pattern: str) -> BoolArray:
        """Return a mask of the unique strings that contain a match for `pattern`."""
        return to_bool_array(pc.match_substring_regex(self.unique_strings, pattern))

    def to_strings(self) -> "RawColumn":
        """Return a copy with stored numbers and dates formatted as strings, for use as levels."""
        labels: list[str] = self.unique_strings.to_pylist()
        codes = self.codes
        format_numbers = _format_durations if self.is_duration else _format_number_labels
        for stored, format_values in ((self.numbers, format_numbers), (self.dates, _format_dates)):
            if stored is not None:
                present = stored == stored
                distinct, inverse = np.unique(stored[present], return_inverse=True)
                codes = np.full(self.size, -1, np.int32) if codes is None else codes.copy()
                codes[present] = inverse + len(labels)
                labels += format_values(distinct)
        if codes is self.codes or codes is None:
            return self
        merged = from_dictionary(codes, pa.array(labels, pa.string()))
        return replace(
            self,
            numbers=None,
            dates=None,
            codes=merged.codes,
            unique_strings=merged.unique_strings,
            is_stringified=self.codes is None,
        )

    def rename_strings(self, strings: list[str]) -> "RawColumn":
        """Return an ordered copy with `strings` as its unique strings. Duplicates merge."""
        if self.codes is None:
            return self
        merged = from_dictionary(self.codes, pa.array(strings, pa.string()))
        return replace(self, codes=merged.codes, unique_strings=merged.unique_strings, ordered=True)


def to_bool_array(booleans: Any) -> BoolArray:
    """Convert the Arrow array `booleans` to NumPy, with null as False."""
    filled = booleans.fill_null(False) if booleans.null_count else booleans
    return np.asarray(filled.to_numpy(zero_copy_only=False), bool)


def format_number_label(value: float) -> str:
    """Format `value` as a level name: "2", not "2.0"."""
    if abs(value) < 1e21 and value == int(value):
        return str(int(value))
    # A float32 value widened to float64 has spurious trailing digits.
    if abs(value) < 1e7 and float(np.float32(value)) == value and len(repr(value)) > 12:
        return str(np.float32(value))
    return f"{value:.15g}"


def _format_number_labels(values: Any) -> list[str]:
    if (np.abs(values) <= MAX_EXACT_INTEGER).all() and (values == np.rint(values)).all():
        return list(map(str, values.astype(np.int64).tolist()))
    return list(map(format_number_label, values.tolist()))


def _format_duration(seconds: float) -> str:
    minutes, microseconds = divmod(round(abs(seconds) * 1e6), 60_000_000)
    seconds_text = f"{microseconds / 1e6:09.6f}".rstrip("0").rstrip(".")
    sign = "-" if seconds < 0 else ""
    return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds_text}"


def _format_durations(values: Any) -> list[str]:
    return list(map(_format_duration, values.tolist()))


def _format_dates(values: Any) -> list[str]:
    unit = next((u for u in ("D", "s") if (values == values.astype(f"M8[{u}]")).all()), "us")
    return [text.replace("T", " ") for text in values.astype(f"M8[{unit}]").astype(str).tolist()]


def _encode_dictionary(text: StringArray) -> tuple[IntArray, StringArray]:
    encoded = pc.dictionary_encode(text)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def from_dictionary(codes: IntArray, strings: StringArray) -> RawColumn:
    """Build a column from `codes` that index `strings`.

    Strings are trimmed; those that become equal are merged, and empty ones become blank cells.
    """
    new_codes, trimmed = _encode_dictionary(pc.utf8_trim(strings, PADDING))
    if len(trimmed) < len(strings):
        codes = np.append(new_codes, np.int32(-1))[codes]
    column = RawColumn(len(codes), codes=codes, unique_strings=trimmed)
    return column.drop_strings(column.isin([""])) if len(trimmed) else RawColumn(len(codes))


def from_text(text: StringArray) -> RawColumn:
    """Build a column from `text`, an Arrow array of strings."""
    return from_dictionary(*_encode_dictionary(text))


def from_arrow(array: Any) -> RawColumn:
    """Build a column from an Arrow `array` of any type."""
    dtype, types = array.type, pa.types
    if types.is_dictionary(dtype):
        return _from_dictionary_array(array.combine_chunks() if hasattr(array, "chunks") else array)
    if types.is_string(dtype) or types.is_large_string(dtype) or types.is_string_view(dtype):
        return from_text(array.cast(pa.large_string()))
    if types.is_boolean(dtype):
        return from_text(pc.if_else(array, "TRUE", "FALSE"))
    if types.is_integer(dtype) or types.is_decimal(dtype):
        # Arrow's direct cast of a decimal can be off in the last digit.
        exact = array.cast(pa.string()) if types.is_decimal(dtype) else array
        numbers = _copy_as_floats(exact)
        # Distinct long identifiers would convert to equal floats.
        if np.nanmax(np.abs(numbers), initial=0) >= MAX_EXACT_INTEGER:
            return from_text(array.cast(pa.string()))
        return RawColumn(len(array), numbers)
    if types.is_floating(dtype):
        return RawColumn(len(array), _copy_as_floats(array), is_float32=types.is_float32(dtype))
    if types.is_timestamp(dtype) or types.is_date(dtype):
        times = array.cast(pa.timestamp("us"), safe=False)
        return RawColumn(len(array), dates=times.to_numpy(zero_copy_only=False))
    if types.is_duration(dtype):
        microseconds = array.cast(pa.duration("us"), safe=False).cast(pa.int64())
        return RawColumn(len(array), _copy_as_floats(microseconds) / 1e6, is_duration=True)
    return from_values(array.to_pylist())


def _copy_as_floats(array: Any) -> FloatArray:
    """Copy `array`, so that Arrow can reuse its buffers and no caller's array is shared."""
    values, offset = np.empty(len(array)), 0
    for chunk in getattr(array, "chunks", [array]):
        chunk_values = chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        values[offset : offset + len(chunk_values)] = chunk_values
        offset += len(chunk_values)
    return values


def _from_dictionary_array(array: Any) -> RawColumn:
    levels = from_arrow(array.dictionary).to_strings()
    level_codes = levels.broadcast_to_rows(np.arange(len(levels.unique_strings)), -1)
    # to_strings sorts numbers and dates by value, so restore the dictionary's order.
    order = level_codes[np.sort(np.unique(level_codes, return_index=True)[1])]
    order = order[order >= 0]
    strings = levels.unique_strings.take(order)
    ranks = levels.broadcast_to_rows(np.argsort(order), -1)
    new_codes = np.append(ranks, -1)
    codes = new_codes[array.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    return RawColumn(
        len(array), codes=codes, unique_strings=strings, ordered=True, is_ranked=array.type.ordered
    )


def _to_naive_utc(value: date) -> date:
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    return value


def to_text(value: object) -> str:
    """Convert any stored `value` to trimmed text."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, timedelta):
        return _format_duration(value.total_seconds())
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    text = "" if value is None else str(value)
    return (text if text.isascii() else text.encode(errors="replace").decode()).strip(PADDING)


def _is_number(value: object) -> bool:
    if isinstance(value, bool):
        return False
    if isinstance(value, int | np.integer):
        return abs(int(value)) < MAX_EXACT_INTEGER
    if isinstance(value, Decimal):
        return not value.is_finite() or abs(value) < MAX_EXACT_INTEGER
    return isinstance(value, float | np.floating)


def from_values(values: Sequence[Any]) -> RawColumn:
    """Build a column from Python `values` of mixed types, with None for a blank cell."""
    size = len(values)
    value_types = set(map(type, values)) - {type(None)}
    if value_types == {float}:
        return RawColumn(size, np.array(values, float))
    numbers, dates = np.full(size, np.nan), np.full(size, "NaT", "M8[us]")
    text: list[str | None] = [None] * size
    for row, value in enumerate(values):
        if isinstance(value, date | np.datetime64):
            dates[row] = _to_naive_utc(value) if isinstance(value, date) else value
        elif isinstance(value, str) or not _is_number(value):
            text[row] = to_text(value)
        else:
            numbers[row] = value
    return replace(
        from_text(pa.array(text, pa.large_string())),
        numbers=None if np.isnan(numbers).all() else numbers,
        dates=None if np.isnat(dates).all() else dates,
        is_float32=np.float32 in value_types,
    )


def hash_columns(names: Sequence[str], get_column: Callable[[int], RawColumn]) -> str:
    """Return a SHA-256 digest of `names` and their columns that is independent of memory layout.

    `get_column` returns the column at an index.
    """
    digest = hashlib.sha256()
    for index, name in enumerate(names):
        column = get_column(index)
        digest.update(repr((name, column.size, column.unique_strings.to_pylist())).encode())
        if column.numbers is not None:
            digest.update(b"n" + np.where(np.isnan(column.numbers), np.nan, column.numbers).data)
        for tag, array in ((b"d", column.dates), (b"w", column.codes)):
            if array is not None:
                digest.update(tag + array.astype("<i8").data)
    return digest.hexdigest()
