"""Read a numeric column, inferring its decimal mark and thousands separator."""

import re
from collections.abc import Sequence

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.config.sources import DataSource
from reportgen.data.dataset import NumericColumn
from reportgen.data.raw_column import RawColumn, format_number_label
from reportgen.data.types.inference_context import (
    Setting,
    TypeInferenceContext,
    format_setting_hint,
    quote_values,
)
from reportgen.data.types.na_values import DASHES
from reportgen.data.types.number_formats import (
    CURRENCY,
    NumberFormats,
    get_possible_decimal_marks,
    has_thousands_evidence,
)
from reportgen.data.types.percentages import convert_percent_scale, infer_percent_scale
from reportgen.data.types.sentinel_values import (
    find_sentinel_values,
    get_min_max,
    mask_missing_codes,
)

_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
# Currencies by their usual decimal mark. A price has no third decimal, so the other mark before
# three digits is a thousands separator.
_POINT_CURRENCIES = {"$", "£", "¥", "₹", "US$"}
_COMMA_CURRENCIES = {"€", "EUR", "R$", "kr", "kr.", "zł", "Kč"}
_MULTIPLE_CHOICE = re.compile(r"(\d+)(,(?!0|\1$)\d+)?")
# Seven choices form 21 pairs. More distinct values such as 32,5 are measurements.
_MAX_ANSWER_PAIRS = 21
_CURRENCY_DASH = re.compile(rf"(?:{CURRENCY})\s*-+|-+\s*(?:{CURRENCY})")


def get_configured_decimal_mark(source: DataSource) -> str | None:
    """Return the decimal mark that `source` sets, directly or through `thousands`, or None."""
    return source.decimal or _OTHER_MARK.get(source.thousands or "")


def is_currency_dash(string: str) -> bool:
    """Return whether `string` is an accounting format's "$ -", which means zero or missing."""
    return bool(_CURRENCY_DASH.fullmatch(string))


def read_numbers(
    cells: RawColumn,
    formats: NumberFormats,
    na_values: Sequence[str],
    context: TypeInferenceContext,
) -> NumericColumn:
    """Read `cells` as a numeric column, and record assumptions in `context`.

    Every string in `cells` must be a number, with its format in `formats`. `na_values` lists the NA
    strings that were already removed.
    """
    values, unit, details = cells.numbers, cells.unit, []
    if len(cells.unique_strings):
        decimal = infer_decimal_mark(cells, formats, context)
        value_by_string = mask_missing_codes(formats.parse(decimal), context.source)
        unit = _infer_unit(cells, formats, value_by_string, context) or unit
        details = _record_formats(cells, formats, value_by_string, decimal, context)
        parsed = cells.broadcast_to_rows(value_by_string, np.nan)
        values = parsed if values is None else np.where(np.isnan(parsed), values, parsed)
    elif cells.decimal_comma:
        details = [_record_decimal_comma(context)]
    if values is None:
        values = np.full(cells.size, np.nan)
    dashes = [
        na_value for na_value in na_values if na_value in DASHES or is_currency_dash(na_value)
    ]
    if dashes and (re.fullmatch(CURRENCY, unit or "") or dashes[0] not in DASHES):
        codes = [*(context.spec.missing or ()), *dashes]
        setting: Setting = {("variables", context.name, "missing"): codes}
        raise context.build_error(
            f"{quote_values(dashes[:1])} among amounts of money may mean zero or a missing value. "
            f"If it is missing, add {format_setting_hint(setting)}. If it is zero, write 0.",
            setting=setting,
        )
    min_max = get_min_max(values)
    if np.isinf(min_max).any():
        raise build_infinite_value_error(np.isinf(values), context)
    _record_labelled_codes(cells, values, context)
    column = NumericColumn(
        values,
        ", ".join(["Numbers", *details]),
        cells.label,
        unit,
        is_float32=cells.is_float32,
        suspected_sentinels=find_sentinel_values(values, min_max, cells.value_labels, context.spec),
        percent_scale=infer_percent_scale(cells, formats, values),
    )
    return convert_percent_scale(column, context.spec.percent_scale)


def build_infinite_value_error(rows: BoolArray, context: TypeInferenceContext) -> Exception:
    """Build the error for infinite values in the mask `rows` of the column in `context`."""
    return context.build_cells_error(
        "the value is infinite. Correct it, or leave the cell blank.", rows
    )


def infer_decimal_mark(
    cells: RawColumn, formats: NumberFormats, context: TypeInferenceContext
) -> str:
    """Return the decimal mark of `cells`, or raise `ReportError` if it is ambiguous.

    The evidence, in order of priority, is the config in `context`, the column's own `formats`, and
    the file's other columns.
    """
    possible = get_possible_decimal_marks(formats.numeric_formats)
    configured = get_configured_decimal_mark(context.source)
    if configured or not possible:
        mark = configured or max(".,", key=lambda mark: np.isfinite(formats.parse(mark)).sum())
        _check_decimal_mark(mark, cells, formats, context)
        return mark
    if possible == {","}:
        _check_not_multiple_choice(cells, formats, context)
    if len(possible) == 1:
        return possible.pop()
    return _resolve_ambiguous_mark(cells, formats, context)


def _check_decimal_mark(
    mark: str, cells: RawColumn, formats: NumberFormats, context: TypeInferenceContext
) -> None:
    """Raise `InvalidCellsError` if any of `cells` is invalid with the decimal mark `mark`."""
    forbids_thousands = context.source.thousands == ""
    conflicting = [
        fmt
        for fmt in formats.numeric_formats
        if mark not in fmt.decimal_marks
        or (forbids_thousands and _OTHER_MARK[mark] in fmt.separators)
    ]
    if not conflicting:
        return
    is_conflicting = formats.has_format(conflicting)
    _, string = cells.find_first(is_conflicting)
    cause = "the config sets" if get_configured_decimal_mark(context.source) else "other cells have"
    type_hint = format_setting_hint(context.build_type_setting("categorical"))
    raise context.build_cells_error(
        f"{quote_values([string])} is not a number with a decimal {_MARK_NAMES[mark]}, which "
        f"{cause}. Correct the cell, or check decimal and thousands under data. If the column "
        f"holds categories, add {type_hint}.",
        cells.to_row_mask(is_conflicting),
    )


def _resolve_ambiguous_mark(
    cells: RawColumn, formats: NumberFormats, context: TypeInferenceContext
) -> str:
    """Return the decimal mark of `cells`, all of which are valid with either mark, like 1,200."""
    numeric_formats = formats.numeric_formats
    ambiguous = [fmt for fmt in numeric_formats if set(fmt.separators) & set(".,")]
    separators = {mark for fmt in ambiguous for mark in fmt.separators if mark in ".,"}
    if not separators:
        return "."
    if context.source.thousands is not None and len(separators) == 1:
        return separators.pop()

    units = {fmt.unit for fmt in ambiguous}
    inferred = _infer_decimal_mark_from_file(separators, units, context)
    # Evidence in this column that the separator is for thousands outweighs that inference.
    if separators == {","}:
        is_price = units <= _POINT_CURRENCIES
    else:
        is_price = units <= _COMMA_CURRENCIES and not context.get_file_decimal_marks()
    is_grouped = has_thousands_evidence(numeric_formats) or _are_large_counts(cells.numbers)
    is_contradicted = inferred in separators and (is_price or is_grouped)
    if inferred and not is_contradicted:
        return inferred
    row, string = cells.find_first(formats.has_format(ambiguous))
    mark = "," if "," in string else "."
    raise context.build_error(
        f"the {_MARK_NAMES[mark]} in {quote_values([string])} could mark decimals or thousands. "
        f'Under data, set decimal: "{mark}" or thousands: "{mark}".',
        row,
        {("data", "thousands"): mark},
    )


def _check_not_multiple_choice(
    cells: RawColumn, formats: NumberFormats, context: TypeInferenceContext
) -> None:
    """Raise if values such as 1,3 could be a survey's multiple-choice answers, not decimals."""
    if context.spec.kind == "numeric":
        return
    has_comma = formats.has_format(fmt for fmt in formats.numeric_formats if fmt.separators)
    if has_comma.sum() > _MAX_ANSWER_PAIRS:
        return
    file_has_points = "." in context.get_file_decimal_marks()
    if not file_has_points and context.delimiter not in (",", ""):
        return
    if cells.numbers is not None and (cells.numbers % 1 > 0).any():
        return
    if not all(_MULTIPLE_CHOICE.fullmatch(string.as_py()) for string in cells.unique_strings):
        return
    answers = [string.split(",") for string in cells.to_strings().unique_strings.to_pylist()]
    # If no column has decimal points, require a choice that occurs both alone and after another.
    if file_has_points or any(choices[1:] in answers for choices in answers):
        row, string = cells.find_first(has_comma)
        setting = context.build_type_setting("categorical")
        raise context.build_error(
            f"{quote_values([string])} could be a list of answers, or a number with a decimal "
            f"comma. For answers, add {format_setting_hint(setting)}. For numbers, use "
            '`type: numeric` instead, or set decimal: "," under data if every column has such '
            "commas.",
            row,
            setting,
        )


def _are_large_counts(stored: FloatArray | None) -> bool:
    """Return whether the `stored` numbers are large integers, so that the text 1.200 means 1200."""
    values = np.zeros(0) if stored is None else stored[~np.isnan(stored)]
    return bool((values == np.rint(values)).all() and (np.abs(values) >= 100).any())


def _infer_decimal_mark_from_file(
    separators: set[str], units: set[str], context: TypeInferenceContext
) -> str | None:
    """Infer the decimal mark from the other columns, the delimiter or `units`, or return None."""
    file_marks = context.get_file_decimal_marks()
    if len(separators) > 1 or len(file_marks) > 1:
        return None
    if file_marks:
        # In a comma-delimited file, a quoted "1,2" is as likely to be a list as a number.
        is_weak_evidence = file_marks == {","} and separators == {"."} and context.delimiter == ","
        return None if is_weak_evidence else next(iter(file_marks))
    if separators == {"."}:
        # Spreadsheets delimit with semicolons in locales where the point separates thousands.
        return None if context.delimiter == ";" else "."
    return "." if units <= _POINT_CURRENCIES else None


def _infer_unit(
    cells: RawColumn,
    formats: NumberFormats,
    value_by_string: FloatArray,
    context: TypeInferenceContext,
) -> str:
    """Return the column's currency or percent sign, or raise `ReportError` if it mixes units."""
    # Zero is the same in every unit.
    is_nonzero = ~np.isnan(value_by_string) & (value_by_string != 0)
    examples = {}
    for unit in sorted({fmt.unit for fmt in formats.numeric_formats}):
        has_unit = is_nonzero & formats.has_format(
            fmt for fmt in formats.numeric_formats if fmt.unit == unit
        )
        if has_unit.any():
            examples[unit] = cells.find_first(has_unit)
    if cells.numbers is not None and (stored := np.abs(cells.numbers) > 0).any():
        row = int(stored.argmax())
        examples.setdefault("", (row, format_number_label(float(cells.numbers[row]))))
    if "%" not in examples:
        examples.pop("", None)
    if len(examples) > 1:
        (_, first), (row, second) = sorted(examples.values())[:2]
        mix = "percentages with other numbers" if "%" in examples else "currencies"
        raise context.build_error(
            f"{quote_values([first, second])} mix {mix}. Write the whole column in one unit.", row
        )
    return next(iter(examples), "")


def _record_decimal_comma(context: TypeInferenceContext) -> str:
    if not get_configured_decimal_mark(context.source):
        context.record_assumption("the comma was read as the decimal mark.")
    return "decimal comma"


def _record_formats(
    cells: RawColumn,
    formats: NumberFormats,
    value_by_string: FloatArray,
    decimal: str,
    context: TypeInferenceContext,
) -> list[str]:
    """Record an assumption for each special number format in use, and return their short names."""
    numeric_formats = formats.numeric_formats
    details = []
    if decimal == "," and any("," in fmt.separators for fmt in numeric_formats):
        details.append(_record_decimal_comma(context))
    formats_by_detail = {
        "thousands marks": [fmt for fmt in numeric_formats if fmt.separators.replace(decimal, "")],
        "percentages": [fmt for fmt in numeric_formats if fmt.unit == "%"],
        "currency signs": [fmt for fmt in numeric_formats if fmt.unit not in ("", "%")],
        "accounting negatives": [fmt for fmt in numeric_formats if fmt.is_accounting_negative],
        "leading zeros": [fmt for fmt in numeric_formats if fmt.is_zero_padded],
    }
    for detail, affected_formats in formats_by_detail.items():
        is_affected = formats.has_format(affected_formats) & ~np.isnan(value_by_string)
        if is_affected.any():
            details.append(detail)
            example_index = int(is_affected.argmax())
            string = cells.unique_strings[example_index].as_py()
            value = format_number_label(float(value_by_string[example_index]))
            clause = f"values such as {quote_values([string])} were read as numbers ({value})."
            if clause not in context.assumptions:
                context.record_assumption(clause)
    return details


def _record_labelled_codes(
    cells: RawColumn, values: FloatArray, context: TypeInferenceContext
) -> None:
    used_labels = {
        code: text for code, text in cells.value_labels.items() if (values == code).any()
    }
    if used_labels and context.spec.kind is None:
        codes = quote_values(
            f"{format_number_label(code)} = {text}" for code, text in used_labels.items()
        )
        context.record_assumption(f"the labelled codes ({codes}) were used as numbers.")


def coerce_to_numbers(cells: RawColumn, decimal: str) -> FloatArray:
    """Return the numeric value of each of `cells`, or NaN, without raising an error.

    `decimal` is the decimal mark to use if the column does not determine it.
    """
    formats = NumberFormats.from_strings(cells.unique_strings)
    if not formats.numeric_formats:
        return np.full(cells.size, np.nan) if cells.numbers is None else cells.numbers
    possible = get_possible_decimal_marks(formats.numeric_formats)
    if len(possible) == 1:
        decimal = possible.pop()
    parsed: FloatArray = cells.broadcast_to_rows(formats.parse(decimal), np.nan)
    return parsed if cells.numbers is None else np.where(np.isnan(parsed), cells.numbers, parsed)
