"""Numbers used as levels or identifiers, which stay distinct even if their floats are equal."""

import re
from collections import Counter
from decimal import Decimal

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.data.raw_column import MAX_EXACT_INTEGER, RawColumn, format_number_label
from reportgen.data.types.inference_context import (
    TypeInferenceContext,
    format_setting_hint,
    quote_values,
)
from reportgen.data.types.number_formats import NumberFormats
from reportgen.data.types.numbers import infer_decimal_mark
from reportgen.errors import ReportError

_EXACT_DIGITS = 15
# How a spreadsheet shows, and saves as text, an integer of 12 digits or more.
_ROUNDED_SCIENTIFIC = re.compile(r"\d[.,]\d{3,}[eE]\+(1[1-9]|2\d)")


def parse_decimal(text: str) -> Decimal | None:
    """Parse `text` as an exact `Decimal`, or return None if it is not a plain number."""
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?", text)
    return Decimal(text) if is_number else None


def parse_level_values(cells: RawColumn, context: TypeInferenceContext) -> FloatArray | None:
    """Return the value of each unique string in `cells`, or None unless all are finite numbers.

    `context` is used to infer the decimal mark.
    """
    formats = NumberFormats.from_strings(cells.unique_strings)
    if not formats.unique_formats or None in formats.unique_formats:
        return None
    try:
        # Stored numbers were formatted with a decimal point, whatever the file's text has.
        decimal = "." if cells.is_stringified else infer_decimal_mark(cells, formats, context)
    except ReportError:
        return None
    values = formats.parse(decimal)
    return values if np.isfinite(values).all() else None


def format_numeric_levels(cells: RawColumn, values: FloatArray) -> list[str]:
    """Return the level name for each unique string in `cells`, given its number in `values`.

    2.0 becomes the level 2. Codes such as 01 and 1E5 keep their text, as does 1.10 if 1.1 occurs
    too.
    """
    formats = NumberFormats.from_strings(cells.unique_strings)
    is_plain_format = formats.has_format(
        fmt for fmt in formats.numeric_formats if fmt.is_plain and not fmt.has_exponent
    )
    if (
        is_plain_format.all()
        and (np.abs(values) < 10**_EXACT_DIGITS).all()
        and not (values % 1).any()
    ):
        return list(map(str, values.astype(np.int64).tolist()))  # fast path for many ids
    value_counts = Counter(values[is_plain_format].tolist())

    def format_level(string: str, value: float) -> str:
        if abs(value) >= 10**_EXACT_DIGITS:
            return _format_long_integer(string)
        if value.is_integer() or value_counts[value] == 1:
            return format_number_label(value)
        return string

    entries = zip(
        cells.unique_strings.to_pylist(), values.tolist(), is_plain_format.tolist(), strict=True
    )
    return [
        format_level(string, value) if is_plain else string for string, value, is_plain in entries
    ]


def _format_long_integer(string: str) -> str:
    """Remove thousands separators and zero decimals from `string`, without parsing it as float."""
    match = re.fullmatch(r"(-?\d+(?:\D\d{3})*)(?:[.,]00?)?", string)
    # After four or more digits, a separator is a decimal mark.
    if not match or re.match(r"-?\d{4,}\D", match[1]):
        return string
    return re.sub(r"[^-\d]", "", match[1])


def find_rounded_ids(cells: RawColumn, context: TypeInferenceContext) -> list[str]:
    """Return identifiers in `cells` that the file stores rounded, so that they may collide.

    Text in scientific notation counts only if `context` requests a grouping column.
    """
    rounded = []
    if cells.numbers is not None:
        large_values = np.unique(cells.numbers[np.abs(cells.numbers) >= MAX_EXACT_INTEGER])
        # A round number such as 2.5e18 has lost no digits.
        rounded = [
            f"{value:.17g}" for value in large_values[:100] if float(f"{value:.6g}") != value
        ]
    if context.spec.kind == "group":
        rounded += filter(_ROUNDED_SCIENTIFIC.fullmatch, cells.unique_strings[:1000].to_pylist())
    return rounded


def check_ids_not_rounded(cells: RawColumn, context: TypeInferenceContext) -> None:
    """Raise an error from `context` if `cells` contain identifiers that were stored rounded."""
    if rounded := find_rounded_ids(cells, context):
        raise context.build_error(
            f"{quote_values(rounded[:1])} was saved as a rounded number, so different ids may have "
            "become one. Export the column as text. If none did, add "
            f"{format_setting_hint(context.build_type_setting('numeric'))}."
        )
