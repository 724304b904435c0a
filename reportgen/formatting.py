"""Number and list formatting, shared by all output formats."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

from reportgen.immutable import immutable

NumberKind = Literal[
    "text",
    "integer",  # a count
    "index",  # a row or step number, printed without a thousands separator
    "number",  # in the data's units: six significant digits for the column's largest value
    "rough",  # as "number", with four significant digits
    "statistic",  # t, VIF, a standardised residual: two decimals
    "f",  # an F ratio: three decimals, as Minitab prints it
    "unit",  # bounded by ±1: a correlation, a leverage
    "ratio",  # near 1 but unbounded: beta, Cook's distance
    "share",  # a fraction, printed as a percentage
    "fraction",  # a fraction, printed as a decimal
    "p",
]

MINUS = "−"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SIGNIFICANT_DIGITS: dict[NumberKind, int] = {"number": 6, "rough": 4}
_MIN_FIXED_POINT, _MAX_FIXED_POINT = 1e-5, 1e10
_GUARD_DIGITS = 7
_MAX_DIGITS = 17  # of a double-precision number


@immutable
class NumberStyle:
    """Number formatting rules. `apa` selects APA style, and `alpha` is the significance level.

    With `is_concise`, F ratios and percentages have one decimal fewer than the textbook prints.
    """

    apa: bool = False
    alpha: float = 0.05
    is_concise: bool = False

    def format(self, value: float | None, kind: NumberKind, decimals: int | None = None) -> str:
        """Format `value` as a number of `kind`, or return "" if it is None or NaN.

        `decimals` is the column's common decimal count, from `choose_decimals`.
        """
        if value is None or math.isnan(value):
            return ""
        if math.isinf(value):
            return "∞" if value > 0 else f"{MINUS}∞"
        return self._format_finite(value, kind, decimals).replace("-", MINUS)

    def choose_decimals(self, values: Iterable[float], kind: NumberKind) -> int | None:
        """Return a common decimal count for `values`, or None if `kind` fixes the count."""
        if kind not in _SIGNIFICANT_DIGITS:
            return None
        magnitudes = [abs(value) for value in values if math.isfinite(value)]
        if all(magnitude == round(magnitude) for magnitude in magnitudes):
            return 0
        if self.apa:
            return 2 if max(magnitudes) < 1e6 else 0
        decimals = max(0, _SIGNIFICANT_DIGITS[kind] - 1 - _get_exponent(max(magnitudes)))
        # Avoid trailing zeros for data recorded with few decimals.
        exact = (d for d in range(min(decimals, 3)) if all(round(s, d) == s for s in magnitudes))
        return next(exact, decimals)

    def format_to_precision(
        self, value: float, std_error: float, digits: int, min_digits: int = 1
    ) -> str:
        """Round `value` to the position of the last of `digits` significant digits of `std_error`.

        At least `min_digits` significant digits are kept, so a nonzero estimate never prints as 0.
        """
        if not (math.isfinite(value) and math.isfinite(std_error) and std_error > 0):
            return self.format(value, "rough" if digits < 3 else "number")
        last_exponent = _get_exponent(float(f"{std_error:.{digits - 1}e}")) - digits + 1
        if abs(value) < 1e-6 * std_error:  # zero, up to rounding error
            return _format_fixed(0, min(max(0, -last_exponent), 9))
        value_digits = max(min_digits, min(_get_exponent(value) - last_exponent + 1, _MAX_DIGITS))
        max_zeros = max(last_exponent, 0) if digits < 3 else 0
        return format_significant(value, value_digits, max_zeros)

    def format_to_decimals(self, value: float, kind: NumberKind, decimals: int) -> str:
        """Format `value`, a number of `kind`, with exactly `decimals` decimals."""
        if not math.isfinite(value):
            return self.format(value, kind)
        text = _format_fixed(value, decimals)
        return (self._strip_leading_zero(text) if kind == "fraction" else text).replace("-", MINUS)

    def format_to_spread(self, value: float, spread: float) -> str:
        """Format a mean or quartile `value` to the third significant digit of `spread`.

        APA style uses two decimals if `spread` is between 0.1 and 1000.
        """
        if not _MIN_FIXED_POINT <= spread < _MAX_FIXED_POINT:
            return format_significant(value, 3)
        decimals = 2 if self.apa and 0.1 <= spread < 1000 else max(0, 2 - _get_exponent(spread))
        return _format_fixed(value, decimals).replace("-", MINUS)

    def format_two_decimals(self, value: float, std_error: float) -> str:
        """Format `value` with APA's two decimals, unless `std_error` is outside [0.01, 100)."""
        if std_error < 0.01 or not math.isfinite(value):
            return self.format_to_precision(value, std_error, 2)
        decimals = 0 if std_error >= 100 and abs(value) >= 1 else 2
        return _format_fixed(value, decimals).replace("-", MINUS)

    def format_exact(self, value: float) -> str:
        """Format an exact `value`, such as a setting or a step size, without trailing zeros."""
        if value == round(value) and abs(value) < _MAX_FIXED_POINT:
            return _format_fixed(value, 0).replace("-", MINUS)
        mantissa = f"{abs(value):.12e}".partition("e")[0]
        return format_significant(value, len(mantissa.replace(".", "").rstrip("0")))

    def format_p_clause(self, p: float) -> str:
        """Format the p-value `p` with its relation, as in "= 0.432" or "< 0.001"."""
        text = self.format(p, "p")
        return text if text.startswith(("<", ">")) else f"= {text}"

    def _format_finite(self, value: float, kind: NumberKind, decimals: int | None) -> str:
        match kind:
            case "integer":
                return f"{value:,.0f}"
            case "index" | "text":
                return f"{value:.0f}"
            case "p":
                return self._strip_leading_zero(self._format_p_value(value))
            case "share" | "fraction" if self.apa or kind == "fraction":
                return self._strip_leading_zero(_format_below_limit(value, 1, 3))
            case "share":
                return _format_below_limit(100 * value, 100, 1 if self.is_concise else 2) + "%"
            case "unit":
                return self._strip_leading_zero(_format_below_limit(value, 1, 2 if self.apa else 3))
            case "f" if self.is_concise:
                return _format_fixed(value, 2)
            case "statistic":
                return _format_fixed(value, 2)
            case "f" | "ratio":
                return _format_fixed(value, 2 if self.apa else 3)
        min_digits = 3 if kind == "number" and not self.apa else 2
        if value and not _MIN_FIXED_POINT <= abs(value) < _MAX_FIXED_POINT:
            digits = _SIGNIFICANT_DIGITS[kind] if decimals is None and not self.apa else 3
            return _format_scientific(value, digits)
        if decimals is None:
            decimals = self.choose_decimals([value], kind) or 0
        return _format_measurement(value, decimals, min_digits)

    def _strip_leading_zero(self, text: str) -> str:
        """In APA style, drop the leading zero from `text`, a statistic that cannot exceed 1."""
        integer_part, point, fraction = text.partition(".")
        leading_zero = point and integer_part.lstrip("<> -") == "0"
        return f"{integer_part[:-1]}.{fraction}" if self.apa and leading_zero else text

    def _format_p_value(self, p: float) -> str:
        threshold = min(0.001, self.alpha)
        if p < threshold:
            return f"< {Decimal(repr(threshold)):f}"
        if self.apa and p >= 0.9995:
            return "> 0.999"
        # Add digits until the printed value lies on the same side of alpha as the true one.
        for decimals in range(max(3, -_get_exponent(threshold)), 17):
            rounded = round(p, decimals)
            if (rounded < self.alpha, rounded > self.alpha) == (p < self.alpha, p > self.alpha):
                break
        return f"{p:.{decimals}f}"


def format_significant(value: float, digits: int, max_zeros: int = 0) -> str:
    """Format `value` to `digits` significant digits.

    At most `max_zeros` trailing digits of the integer part are rounded to zero.
    """
    if value == 0:
        return "0"
    if not _MIN_FIXED_POINT <= abs(value) < _MAX_FIXED_POINT:
        return _format_scientific(value, digits).replace("-", MINUS)
    decimals = digits - 1 - _get_exponent(value)
    rounded = _round_consistently(value, max(decimals, -max_zeros))
    return _format_fixed(rounded, max(decimals, 0)).replace("-", MINUS)


def format_percent(fraction: float) -> str:
    """Format `fraction`, such as 0.95 or 0.975, as a percentage without trailing zeros."""
    return f"{100 * fraction:.10g}%"


def format_superscript(number: int) -> str:
    """Format `number` in Unicode superscript digits."""
    return str(number).translate(_SUPERSCRIPTS)


def format_count(number: int, noun: str, plural: str = "") -> str:
    """Format `number` followed by `noun`, or by its `plural` (by default `noun` + "s")."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_list(
    items: Iterable[object],
    max_items: int = 8,
    conjunction: str = "and",
    serial_comma: bool = False,
) -> str:
    """Join `items` as prose: "a, b and c", or "a, b and 12 more" beyond `max_items`.

    `conjunction` precedes the last item, after a comma if `serial_comma` is set.
    """
    texts = [str(item) for item in items]
    if len(texts) > max_items:
        texts[max_items:] = [f"{len(texts) - max_items:,} more"]
    if len(texts) < 2:
        return "".join(texts)
    comma = "," if serial_comma and len(texts) > 2 else ""
    return f"{', '.join(texts[:-1])}{comma} {conjunction} {texts[-1]}"


def _get_exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _round_consistently(value: float, decimals: int) -> float:
    """Round `value` to `decimals`, so that rounding error cannot decide a tie such as 250.625."""
    return round(round(float(value), decimals + _GUARD_DIGITS), decimals)


def _format_fixed(value: float, decimals: int) -> str:
    if abs(value) >= _MAX_FIXED_POINT:
        return _format_scientific(value, 4)
    grouping = "," if abs(value) >= 1e4 else ""
    return f"{_round_consistently(value, decimals):z{grouping}.{decimals}f}"


def _format_below_limit(value: float, limit: float, decimals: int) -> str:
    """Format with `decimals` decimals, or more if `value` would otherwise round up to `limit`."""
    for precision in range(decimals, decimals + 5):
        if abs(round(value, precision)) != limit or abs(value) >= limit:
            return _format_fixed(value, precision)
    relation = ">" if value > 0 else "<"
    bound = math.copysign(limit - 10**-precision, value)
    return f"{relation} {bound:.{precision}f}"


def _format_measurement(value: float, decimals: int, min_digits: int) -> str:
    if value == 0:
        return _format_fixed(0, decimals if decimals < 10 else 0)
    if round(value, decimals) == value:
        return _format_fixed(value, decimals)
    return _format_fixed(value, max(decimals, min_digits - 1 - _get_exponent(value)))


def _format_scientific(value: float, digits: int) -> str:
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa}×10{format_superscript(int(exponent))}"
