"""Infer whether a column is numeric, a date or categorical, for every file format."""

import re
from dataclasses import replace

import numpy as np

from reportgen.data.dataset import CategoricalColumn, Column, ColumnSpec, NumericColumn
from reportgen.data.raw_column import MAX_EXACT_INTEGER, RawColumn
from reportgen.data.types.categories import is_boolean, read_categories, read_ids
from reportgen.data.types.dates import is_date_column, read_dates
from reportgen.data.types.durations import is_duration_column, read_durations
from reportgen.data.types.footnotes import (
    detect_footnote_markers,
    find_common_unit,
    find_lettered_siblings,
    strip_footnotes,
)
from reportgen.data.types.inference_context import (
    Setting,
    TypeInferenceContext,
    format_setting_hint,
    quote_values,
    truncate_value,
)
from reportgen.data.types.na_values import NUMERIC_NA_VALUES
from reportgen.data.types.number_formats import NumberFormats
from reportgen.data.types.number_levels import find_rounded_ids
from reportgen.data.types.numbers import (
    build_infinite_value_error,
    is_currency_dash,
    read_numbers,
)
from reportgen.data.types.sentinel_values import (
    drop_missing_codes,
    is_non_response_label,
    merge_missing_codes,
)

_INFINITY = r"(?i)^[-+−]?(inf|infinity|∞)$"
_NUMBER_WITH_AFFIX = (
    r"^[<>~≈≤≥'] ?[-0-9.,]+$|^-?[0-9][0-9.,]*(( |[.,][0-9]+)[^0-9]{1,12}|,-+|[dD][-+][0-9]+"
    r"|(?i:[kcmµ]?[gml]|k|lbs?|oz|°[cf]?|m?s|min|h|yrs?))$"
)
# Up to this many distinct values such as "10 mg" are levels of a dose. More are measurements.
_MAX_DOSE_LEVELS = 12
_SAMPLE_SIZE = 1000
_MIN_LABELLED_SHARE = 0.9
# A factor may have this many unlabelled codes, or as many as it has labelled ones.
_MAX_UNLABELLED_CODES = 5


def infer_column(cells: RawColumn, context: TypeInferenceContext) -> Column:
    """Convert `cells` to a typed column, inferring the type unless `context` specifies it."""
    if cells.error:
        raise context.build_error(cells.error)
    spec, kind = context.spec, context.spec.kind
    if kind == "id":
        return read_ids(cells)
    context = replace(context, source=merge_missing_codes(context.source, spec))
    cells = drop_missing_codes(strip_footnotes(cells, context), context)
    if kind in ("categorical", "group") or spec.levels:
        return read_categories(cells, context)
    if kind is None and (cells.ordered or _is_labelled_factor(cells)):
        return read_categories(cells, context)

    # Only a stored factor can have strings that no row uses.
    no_strings = np.zeros(len(cells.unique_strings), bool)
    is_unused = cells.count_strings() == 0 if cells.ordered else no_strings
    is_na = cells.isin(NUMERIC_NA_VALUES) if len(cells.unique_strings) else no_strings
    na_values = cells.unique_strings.filter(is_na & ~is_unused).to_pylist()
    present = cells.drop_strings(is_na | is_unused)
    if kind == "date" or (kind is None and is_date_column(present, context)):
        context.record_na_values(na_values)
        return read_dates(present, context)
    if is_duration_column(present):
        context.record_na_values(na_values)
        return read_durations(present, context)
    column = _try_read_numbers(present, na_values, context)
    if column is None:
        return read_categories(cells, context)
    if spec.as_label:
        return replace(column, labels=_read_exact_labels(column, present, context))
    return column


def _read_exact_labels(
    column: NumericColumn, cells: RawColumn, context: TypeInferenceContext
) -> CategoricalColumn | None:
    """Read `cells` as levels if distinct identifiers in `column` have equal float values."""
    is_declared_numeric = context.spec.kind == "numeric"
    group_context = replace(context, spec=ColumnSpec("group"), assumptions=[])
    if (np.abs(column.values) >= MAX_EXACT_INTEGER).any():
        if is_declared_numeric and find_rounded_ids(cells, group_context):
            return None
        return read_categories(cells, group_context)
    if is_declared_numeric or cells.codes is None:
        return None
    if len(np.unique(column.values[cells.codes >= 0])) == len(cells.unique_strings):
        return None
    labels = read_categories(cells, group_context)
    if labels.level_values is None:
        return None
    tie_indices = np.flatnonzero(np.diff(labels.level_values) == 0)
    fractional_ties = tie_indices[labels.level_values[tie_indices] % 1 > 0]
    if len(fractional_ties):
        example = labels.levels[fractional_ties[0] : fractional_ties[0] + 2]
        context.record_assumption(
            f"{quote_values(example)} were told apart, as ids are; type: numeric makes them equal."
        )
    return labels if len(tie_indices) else None


def _is_labelled_factor(cells: RawColumn) -> bool:
    """Return whether nearly all of `cells` have value labels, and the rest are a few codes.

    An amount whose most frequent value is labelled, as 0 "None" or 99 "Refused", is no factor.
    """
    if not cells.value_labels or cells.numbers is None:
        return False
    codes, counts = np.unique(cells.numbers[~np.isnan(cells.numbers)], return_counts=True)
    is_labelled = np.isin(codes, list(cells.value_labels))
    if is_labelled.all():
        return True
    labels = [cells.value_labels[code] for code in codes[is_labelled].tolist()]
    answer_count = sum(not is_non_response_label(label) for label in labels)
    return bool(
        answer_count > 1
        and counts[is_labelled].sum() >= _MIN_LABELLED_SHARE * counts.sum()
        and (~is_labelled).sum() <= max(answer_count, _MAX_UNLABELLED_CODES)
    )


def _try_read_numbers(
    cells: RawColumn, na_values: list[str], context: TypeInferenceContext
) -> NumericColumn | None:
    """Read `cells` as numbers, or return None if no type is declared and they are mostly text."""
    if cells.dates is not None:
        raise context.build_cells_error(
            "the cell holds a date, not a number. Correct it, or set type: date under variables.",
            ~np.isnat(cells.dates),
        )
    formats = NumberFormats.from_strings(cells.unique_strings)
    if None in formats.unique_formats:
        is_text = formats.has_format([None])
        if context.spec.kind is None and not _is_mostly_numeric(cells, formats):
            return None
        text: list[str] = cells.unique_strings.filter(is_text).to_pylist()
        if context.spec.kind and is_boolean(text):
            return _try_read_numbers(_convert_booleans_to_digits(cells), na_values, context)
        if not all(map(is_currency_dash, text)):
            raise _build_non_numeric_error(cells, formats, context)
        na_values, cells = text + na_values, cells.drop_strings(is_text)
        formats = NumberFormats.from_strings(cells.unique_strings)
    numbers = read_numbers(cells, formats, na_values, context)
    context.record_na_values(na_values)
    return numbers


def _convert_booleans_to_digits(cells: RawColumn) -> RawColumn:
    digits = {"FALSE": "0", "TRUE": "1"}
    strings = [digits.get(string.upper(), string) for string in cells.unique_strings.to_pylist()]
    return replace(cells.rename_strings(strings), ordered=False)


def _is_mostly_numeric(cells: RawColumn, formats: NumberFormats) -> bool:
    """Return whether numbers are the majority, either of the rows or of the distinct values.

    Counting distinct values detects a numeric column in which most cells are "<LOD".
    """
    is_text, counts = formats.has_format([None]), cells.count_strings()
    stored = np.zeros(0) if cells.numbers is None else cells.numbers[~np.isnan(cells.numbers)]
    if len(stored) + counts[~is_text].sum() >= counts[is_text].sum():
        return True
    text = cells.unique_strings.filter(is_text)[:_SAMPLE_SIZE].to_pylist()
    # Stages such as 1a and 1b are levels, but 1.5 b is a number with a footnote.
    if any(re.search("[ .,]", string) for string in text) and detect_footnote_markers(text):
        return True
    if is_text.sum() > _MAX_DOSE_LEVELS:
        has_affix = cells.match_regex(_NUMBER_WITH_AFFIX)
        is_text = is_text & ~has_affix
    return bool(len(np.unique(stored)) + (~is_text).sum() >= max(is_text.sum(), 2))


def _build_non_numeric_error(
    cells: RawColumn, formats: NumberFormats, context: TypeInferenceContext
) -> Exception:
    is_text = formats.has_format([None])
    infinite = cells.match_regex(_INFINITY)
    if infinite.any():
        return build_infinite_value_error(cells.to_row_mask(infinite), context)
    rows = cells.to_row_mask(is_text)
    _, string = cells.find_first(is_text)
    problem = f"{quote_values([string])} is not a number"
    type_hint = format_setting_hint(context.build_type_setting("categorical"))

    if siblings := find_lettered_siblings(cells):
        return context.build_cells_error(
            f"{problem}, and {quote_values(siblings)} differ only by a letter. If the column "
            f"holds categories or ids, add {type_hint}. Otherwise correct the cells.",
            rows,
            context.build_type_setting("categorical"),
        )
    sample = cells.unique_strings.filter(is_text)[:_SAMPLE_SIZE].to_pylist()
    if markers := detect_footnote_markers(sample):
        setting: Setting = {("data", "footnotes"): sorted({*context.source.footnotes, *markers})}
        return context.build_cells_error(
            f"{problem}. If it is a value with a footnote marker, add "
            f"{format_setting_hint(setting)}. If the column holds categories, add {type_hint}.",
            rows,
            setting,
        )
    if cells.numbers is None and (unit := find_common_unit(cells)):
        setting = {("data", "footnotes"): [*context.source.footnotes, unit]}
        return context.build_cells_error(
            f"{problem}. Move the unit to the header, or add {format_setting_hint(setting)} to "
            f"strip it. If the column holds categories, add {type_hint}.",
            rows,
            setting,
        )

    other_count = int(cells.count_strings()[is_text].sum()) - 1
    if other_count == 1:
        problem += " (nor is 1 other cell)"
    elif other_count > 1:
        problem += f" (nor are {other_count:,} other cells)"
    codes = [*(context.spec.missing or ()), truncate_value(string)]
    missing_hint = format_setting_hint({("variables", context.name, "missing"): codes})
    return context.build_cells_error(
        f"{problem}. Correct it, or if it means a missing value, add {missing_hint}. If the column "
        "holds categories, set `type: categorical` there instead.",
        rows,
    )
