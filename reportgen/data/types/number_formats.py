"""Recognise and parse the text formats of numbers.

A format is detected from the string's shape, in which every digit but 0 is replaced by 1:
"$1,801.13" and "$2,604.42" are both "$1,101.11". A million values have few distinct shapes, so the
rules can be plain Python.
"""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.raw_column import StringArray
from reportgen.immutable import immutable

_SHAPE_TABLE = bytes.maketrans(b"23456789", b"11111111")
_MAX_LENGTH = 400
_CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|KRW|RUB"
)
CURRENCY = rf"[A-Z]{{0,2}}\$|[£¥¢₠-₿元円]|{_CURRENCY_CODES}|kr\.?|zł|Kč"
_SPACES = " \xa0\u2009\u202f"
_OPTIONAL_SPACES = f"[{_SPACES}]*"
_SIGN = "[-+−–]"
_NUMBER = re.compile(
    rf"(?P<sign>{_SIGN})?(?:(?P<before>{CURRENCY}){_OPTIONAL_SPACES})?(?P<open>\()?"
    rf"(?(sign)|(?P<late>{_SIGN})?)(?(before)|(?:(?P<inside>{CURRENCY}){_OPTIONAL_SPACES})?)"
    rf"(?P<digits>[.,]?[01](?:[01.,'’_{_SPACES}]*[01])?\.?)(?P<power>[eE][-+−]?[01]+)?"
    rf"(?:{_OPTIONAL_SPACES}(?P<after>%|{CURRENCY}))?(?(open)\)|(?P<trailing>-)?)"
)
_DIGITS = {
    decimal: re.compile(
        # Groups of three, or India's groups of two and then three.
        rf"(?:[01]*|1[01]{{0,2}}(?P<group>[{other}'’{_SPACES}])"
        rf"(?:(?:[01]{{3}}(?P=group))*|(?:[01]{{2}}(?P=group))*)[01]{{3}})(?:[{decimal}][01]*)?"
    )
    for decimal, other in (".,", ",.")
}


class NumberFormat(NamedTuple):
    """The format of one numeric string.

    `decimal_marks` lists the decimal marks under which the string is a valid number, and
    `separators` the non-digit characters among its digits. `has_ambiguous_trailing_zero` is true of
    1.200, whose separator could be for decimals or for thousands.
    """

    decimal_marks: str
    separators: str
    is_negative: bool
    unit: str
    is_accounting_negative: bool
    is_zero_padded: bool
    has_exponent: bool
    is_three_digit_integer: bool
    has_ambiguous_trailing_zero: bool

    @property
    def is_plain(self) -> bool:
        """Whether the string has no unit, accounting sign or leading zero to preserve."""
        return not (self.unit or self.is_accounting_negative or self.is_zero_padded)


def detect_number_format(text: str) -> NumberFormat | None:
    """Return the format of `text`, or None if it is not a number."""
    if len(text) > _MAX_LENGTH:
        return None
    return _parse_shape(text.encode(errors="replace").translate(_SHAPE_TABLE))


@lru_cache(maxsize=2**16)
def _parse_shape(shape: bytes) -> NumberFormat | None:
    if len(shape) > _MAX_LENGTH or not (parts := _NUMBER.fullmatch(shape.decode())):
        return None
    digits, has_exponent = parts["digits"], bool(parts["power"])
    matches = {mark: match for mark in ".," if (match := _DIGITS[mark].fullmatch(digits))}
    decimal_marks = "".join(
        mark for mark, match in matches.items() if not (has_exponent and match["group"] is not None)
    )
    units = [unit for unit in parts.group("before", "inside", "after") if unit]
    signs = [sign for sign in parts.group("sign", "late", "open", "trailing") if sign]
    if not decimal_marks or len(units) > 1 or len(signs) > 1:
        return None
    is_ambiguous = len(decimal_marks) == 2 and digits[-4:-3] in (".", ",")
    return NumberFormat(
        decimal_marks=decimal_marks,
        separators="".join(sorted(set(digits) - set("01"))),
        is_negative=bool(signs) and signs != ["+"],
        unit="".join(units),
        is_accounting_negative=bool(parts["open"] or parts["trailing"]),
        is_zero_padded=digits.startswith(("00", "01")),
        has_exponent=has_exponent,
        is_three_digit_integer=len(digits) == 3 and digits.isdecimal(),
        has_ambiguous_trailing_zero=is_ambiguous and digits.endswith("0"),
    )


def get_possible_decimal_marks(formats: Iterable[NumberFormat | None]) -> set[str]:
    """Return the decimal marks that are valid for all of `formats`, ignoring None."""
    return {".", ","}.intersection(*{fmt.decimal_marks for fmt in formats if fmt})


def has_thousands_evidence(formats: Collection[NumberFormat | None]) -> bool:
    """Return whether `formats` include both 1.200 and 980, which implies a thousands separator.

    A program that pads to three decimals would have written 980.000.
    """
    numeric_formats = [fmt for fmt in formats if fmt]
    has_integer = any(fmt.is_three_digit_integer for fmt in numeric_formats)
    return has_integer and any(fmt.has_ambiguous_trailing_zero for fmt in numeric_formats)


def translate_ascii(text: StringArray, table: bytes) -> StringArray:
    """Apply the byte translation `table` to `text`, many times faster than Arrow's replacement."""
    validity, offsets, data = text.buffers()
    translated_data = pa.py_buffer(data.to_pybytes().translate(table)) if data else data
    return pa.Array.from_buffers(
        text.type, len(text), [validity, offsets, translated_data], offset=text.offset
    )


def _strip_formatting(text: StringArray, decimal: str) -> StringArray:
    """Remove the sign, unit and thousands separators from each number in `text`."""
    text = pc.replace_substring(text, "−", "-")
    prefix = rf"^(kr\.|[^0-9{decimal}])+"
    pattern = rf"{prefix}|-$|kr\.|{_CURRENCY_CODES}|[^-+0-9eE{decimal}]"
    return pc.replace_substring_regex(text, pattern, "")


@immutable
class NumberFormats:
    """The formats of an array of strings.

    String i has the format `unique_formats[format_indices[i]]`, which is None if it is not a
    number.
    """

    strings: StringArray
    unique_formats: tuple[NumberFormat | None, ...]
    format_indices: IntArray

    @classmethod
    def from_strings(cls, strings: StringArray) -> Self:
        """Detect the format of each of `strings`."""
        if not len(strings):
            return cls(strings, (), np.zeros(0, int))
        shapes = translate_ascii(strings, _SHAPE_TABLE).dictionary_encode()
        index_by_format: dict[NumberFormat | None, int] = {}
        index_by_shape = [
            index_by_format.setdefault(_parse_shape(shape.encode()), len(index_by_format))
            for shape in shapes.dictionary.to_pylist()
        ]
        return cls(
            strings, tuple(index_by_format), np.array(index_by_shape)[shapes.indices.to_numpy()]
        )

    @property
    def numeric_formats(self) -> list[NumberFormat]:
        return [fmt for fmt in self.unique_formats if fmt]

    def has_format(self, formats: Iterable[NumberFormat | None]) -> BoolArray:
        """Return a mask of the strings whose format is in `formats`. None selects non-numbers."""
        requested = set(formats)
        is_requested = np.array([fmt in requested for fmt in self.unique_formats], bool)
        return is_requested[self.format_indices]

    def parse(self, decimal: str) -> FloatArray:
        """Parse each string with the decimal mark `decimal`, giving NaN where it is invalid."""
        parsable_formats = [fmt for fmt in self.numeric_formats if decimal in fmt.decimal_marks]
        is_parsable = self.has_format(parsable_formats)
        values = np.full(len(self.strings), np.nan)
        if parsable_formats:
            text = self.strings.filter(is_parsable)
            if any(
                fmt.unit or fmt.is_negative or fmt.has_exponent or fmt.separators.strip(decimal)
                for fmt in parsable_formats
            ):
                text = _strip_formatting(text, decimal)
            text = translate_ascii(text, bytes.maketrans(b",", b"."))
            values[is_parsable] = text.cast(pa.float64()).to_numpy()
            values[self.has_format(fmt for fmt in parsable_formats if fmt.is_negative)] *= -1
        return values
