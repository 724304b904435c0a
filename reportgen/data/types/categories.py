"""Read a categorical column: determine its levels, their order and its missing values."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.data.dataset import CategoricalColumn
from reportgen.data.raw_column import MAX_EXACT_INTEGER, RawColumn, format_number_label
from reportgen.data.types.date_formats import DAY_FIRST, MONTH_FIRST, parse_date_candidates
from reportgen.data.types.inference_context import (
    Setting,
    TypeInferenceContext,
    format_setting_hint,
    quote_values,
    truncate_value,
)
from reportgen.data.types.na_values import NA_SYMBOLS, NUMERIC_NA_VALUES, TEXT_NA_VALUES
from reportgen.data.types.near_duplicate_levels import (
    MAX_LEVELS_IN_HINT,
    check_mojibake,
    merge_case_variants,
    normalize_level,
    record_merges,
)
from reportgen.data.types.number_formats import NumberFormats
from reportgen.data.types.number_levels import (
    check_ids_not_rounded,
    format_numeric_levels,
    parse_decimal,
    parse_level_values,
)
from reportgen.data.types.sentinel_values import find_sentinel_levels

BOOLEANS = ("FALSE", "TRUE")
# No model has this many levels. Such a column is a cluster id, or will be rejected later.
_MAX_NORMALIZED_LEVELS = 100_000
_MAX_NA_SHARE = 0.2
_MAX_CODE_LENGTH = 5
_SAMPLE_SIZE = 1000


def read_ids(cells: RawColumn) -> CategoricalColumn:
    """Read `cells` as row identifiers: every distinct value is a level, and none is merged."""
    cells = _apply_value_labels(cells).to_strings()
    return _build_column(cells, cells.unique_strings.to_pylist(), None, description="Row names")


def read_categories(cells: RawColumn, context: TypeInferenceContext) -> CategoricalColumn:
    """Read `cells` as a categorical column, using any levels that `context` declares.

    Otherwise NA values are dropped, case variants are merged, and the levels are sorted unless the
    source orders them.
    """
    check_ids_not_rounded(cells, context)
    if context.spec.levels:
        return _read_declared_levels(cells, context)
    cells = _drop_na_values(_apply_value_labels(cells).to_strings(), context)
    strings: list[str] = cells.unique_strings.to_pylist()
    if not unicodedata.is_normalized("NFC", " ".join(strings)):
        composed = [unicodedata.normalize("NFC", string) for string in strings]
        cells = replace(cells.rename_strings(composed), ordered=cells.ordered)
        strings = cells.unique_strings.to_pylist()
    if (values := parse_level_values(cells, context)) is not None:
        return _read_numeric_levels(cells, values)
    if len(strings) > _MAX_NORMALIZED_LEVELS and context.spec.kind != "group":
        return _build_column(cells, strings, None)
    if is_boolean(strings):
        column = _build_column(cells, BOOLEANS, [string.upper() for string in strings])
        return replace(column, has_stated_order=True)
    check_mojibake(strings, context)
    labels = merge_case_variants(strings, cells, context)
    distinct = list(dict.fromkeys(labels))
    keep_order = cells.ordered or len(distinct) > _MAX_NORMALIZED_LEVELS
    levels = distinct if keep_order else _sort_levels(distinct)
    sentinels = find_sentinel_levels(levels, context.spec)
    # A stored factor has alphabetical levels by default, and that order means nothing.
    is_declared = cells.is_ranked or bool(cells.value_labels)
    has_order = cells.ordered and (is_declared or not _is_alphabetical(levels))
    column = _build_column(cells, levels, labels)
    return replace(column, suspected_sentinels=sentinels, has_stated_order=has_order)


def _is_alphabetical(levels: list[str]) -> bool:
    return levels in (sorted(levels), sorted(levels, key=str.casefold))


def _read_numeric_levels(cells: RawColumn, values: FloatArray) -> CategoricalColumn:
    """Read `cells` as levels that are sorted by their `values`, unless the source orders them."""
    labels = format_numeric_levels(cells, values)
    value_by_level = dict(zip(labels, values.tolist(), strict=True))
    levels = list(value_by_level)
    has_order = cells.ordered and (cells.value_labels or not cells.is_stringified)
    if not has_order:
        levels = [level for _, level in sorted(zip(value_by_level.values(), levels, strict=True))]
    level_values = np.array([value_by_level[level] for level in levels])
    return replace(_build_column(cells, levels, labels), level_values=level_values)


def is_boolean(strings: Sequence[str]) -> bool:
    """Return whether `strings` is non-empty and contains only TRUE and FALSE, in any case."""
    return bool(strings) and all(string.upper() in BOOLEANS for string in strings)


def _build_column(
    cells: RawColumn,
    levels: Sequence[str],
    labels: Sequence[str | None] | None,
    description: str = "Categories",
) -> CategoricalColumn:
    """Build the column. `labels` has each unique string's level; None means `levels` itself."""
    if labels is None:
        codes = np.arange(len(levels), dtype=np.int32)
    else:
        code_by_level = {level: index for index, level in enumerate(levels)}
        codes = np.array([-1 if x is None else code_by_level[x] for x in labels], np.int32)
    return CategoricalColumn(
        cells.broadcast_to_rows(codes, -1), tuple(levels), description, cells.label, cells.unit
    )


def _get_code_labels(cells: RawColumn) -> dict[str, str]:
    """Map each labelled code to its value label, appending the code if the label is not unique."""
    label_counts = Counter(cells.value_labels.values())
    labels = {}
    for value, text in cells.value_labels.items():
        code = format_number_label(value)
        labels[code] = text if label_counts[text] == 1 else f"{text} ({code})"
    return labels


def _apply_value_labels(cells: RawColumn) -> RawColumn:
    if not cells.value_labels:
        return cells
    labels, coded = _get_code_labels(cells), cells.to_strings()
    return coded.rename_strings(
        [labels.get(string, string) for string in coded.unique_strings.to_pylist()]
    )


def _drop_na_values(cells: RawColumn, context: TypeInferenceContext) -> RawColumn:
    if cells.ordered:
        # A stored factor encodes missing values separately, so "NA" there is a real level.
        return cells
    remaining = cells.drop_strings(cells.isin(NUMERIC_NA_VALUES))
    if len(remaining.unique_strings) == len(cells.unique_strings):
        return cells
    all_numbers = (
        len(remaining.unique_strings)
        and None not in NumberFormats.from_strings(remaining.unique_strings).unique_formats
    )
    if context.spec.missing == () and not all_numbers:
        return cells
    is_na = cells.isin(NUMERIC_NA_VALUES if all_numbers else TEXT_NA_VALUES)
    na_values = cells.unique_strings.filter(is_na).to_pylist()
    remaining = cells.drop_strings(is_na)
    other_levels: list[str] = remaining.unique_strings[:_SAMPLE_SIZE].to_pylist()
    is_yes_no = all(level.upper() in ("YES", "NO") for level in other_levels)
    if not (all_numbers or is_yes_no or is_boolean(other_levels)):
        for na_value in na_values:
            is_likely_level = _can_be_level(na_value, other_levels)
            if is_likely_level or (na_value == "NA" and _is_na_too_frequent(cells, context)):
                raise _build_ambiguous_na_error(
                    na_value, sorted(other_levels), is_likely_level, context
                )
    context.record_na_values(na_values)
    return remaining


def _is_na_too_frequent(cells: RawColumn, context: TypeInferenceContext) -> bool:
    """Return whether "NA" is frequent enough to be a level, such as North America.

    It is taken as missing, however frequent, if a numeric column of the file contains it too.
    """
    share = cells.count_strings()[cells.isin(["NA"])].sum() / cells.size
    return share >= _MAX_NA_SHARE and not any(map(_has_na_among_numbers, context.loaded_columns))


def _has_na_among_numbers(cells: RawColumn) -> bool:
    if not cells.isin(["NA"]).any():
        return False
    if cells.numbers is not None:
        return True
    remaining = cells.drop_strings(cells.isin(NUMERIC_NA_VALUES)).unique_strings
    is_text = NumberFormats.from_strings(remaining).has_format([None])
    return len(remaining) > 0 and bool(is_text.mean() < 0.5)


def _build_ambiguous_na_error(
    na_value: str, other_levels: list[str], is_likely_level: bool, context: TypeInferenceContext
) -> Exception:
    key = ("variables", context.name)
    missing_setting: Setting = {(*key, "missing"): [*(context.spec.missing or ()), na_value]}
    level_setting: Setting = {(*key, "levels"): [*other_levels, na_value]}
    if len(other_levels) >= MAX_LEVELS_IN_HINT:
        level_setting = {(*key, "missing"): []}
    return context.build_error(
        f'"{na_value}" among {quote_values(other_levels)} could be a level or a missing value. '
        f"If it is a level, add {format_setting_hint(level_setting)}. "
        f"If it is missing, add {format_setting_hint(missing_setting)}.",
        setting=level_setting if is_likely_level else missing_setting,
    )


def _can_be_level(na_value: str, other_levels: list[str]) -> bool:
    """Return whether `na_value` resembles `other_levels`, as "-" does "+", or NA does EU."""
    if na_value in NA_SYMBOLS:
        return any(not any(map(str.isalnum, level)) for level in other_levels)
    codes = [
        level
        for level in other_levels
        if len(level) <= _MAX_CODE_LENGTH and level.isupper() and not re.search(r"\d", level)
    ]
    are_mostly_codes = len(codes) > len(other_levels) / 2
    return na_value == "NA" and are_mostly_codes and any(len(code) > 1 for code in codes)


def _sort_levels(levels: list[str]) -> list[str]:
    """Sort `levels` chronologically if all are dates, and otherwise naturally (2 before 10)."""
    for order in (DAY_FIRST, MONTH_FIRST):
        if all(order in parse_date_candidates(level) for level in levels):
            return sorted(levels, key=lambda level: (parse_date_candidates(level)[order], level))
    return sorted(levels, key=_get_natural_sort_key)


def _get_natural_sort_key(level: str) -> tuple[list[str | float], str]:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", level)).casefold()
    parts = re.split(r"([0-9]+)", unaccented)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], level


def _read_declared_levels(cells: RawColumn, context: TypeInferenceContext) -> CategoricalColumn:
    """Match each cell to a level that the config declares, or raise `InvalidCellsError`."""
    spec = context.spec
    # A cell may hold a level's name instead of its code, as in prediction data.
    names = {name: name for name in spec.level_names}
    names |= dict(zip(spec.levels, spec.level_names or spec.levels, strict=True))
    names_by_key = _index_level_names(names)
    labels = _get_code_labels(cells)
    cells = cells.to_strings()
    strings: list[str] = cells.unique_strings.to_pylist()
    counts = cells.count_strings()
    number_by_text = _normalize_numbers(cells, context)
    # If the declared level 1.1 occurs with exactly that text, then 1.10 is a different level.
    observed_numbers = map(parse_decimal, names.keys() & strings)
    exact_levels = {number for number in observed_numbers if number and number != int(number)}

    matched_levels: list[str | None] = []
    na_values, merges = [], []
    for index, string in enumerate(strings):
        label = labels.get(string, string)
        number = parse_decimal(number_by_text.get(string, string))
        candidates = list(names_by_key[normalize_level(label)])
        if not candidates and number not in exact_levels:
            candidates = list(names_by_key[number])
        is_na = string in TEXT_NA_VALUES or (number_by_text and string in NUMERIC_NA_VALUES)

        if string in spec.levels or label in names:
            matches_label = label in spec.levels or string not in names
            matched_levels.append(names[label if matches_label else string])
        elif not counts[index]:
            matched_levels.append(None)
        elif is_na:
            matched_levels.append(None)
            na_values.append(string)
        elif len(candidates) == 1:
            matched_levels.append(candidates[0])
            if number is None and not is_boolean([string]):
                merges.append(f'{quote_values([label])} as "{truncate_value(candidates[0])}"')
        else:
            raise context.build_cells_error(
                f"{quote_values([label])} is not one of the listed levels, "
                f"{quote_values(spec.levels)}. Add it to levels, correct the cell, or list it "
                "under missing.",
                cells.to_row_mask(np.arange(len(strings)) == index),
            )
    context.record_na_values(na_values)
    record_merges(merges, context)
    levels = list(dict.fromkeys(spec.level_names or spec.levels))
    exact = [parse_decimal(level) for level in levels]
    return replace(
        _build_column(cells, levels, matched_levels),
        level_values=None if None in exact else np.array(exact, float),
        has_stated_order=True,
    )


def _index_level_names(names: dict[str, str]) -> dict[str | Decimal | None, set[str]]:
    """Index `names`, a map from level to name, by each level's normalised text and its number."""
    names_by_key: dict[str | Decimal | None, set[str]] = defaultdict(set)
    for level, name in names.items():
        names_by_key[normalize_level(level)].add(name)
        if (number := parse_decimal(level)) is not None:
            names_by_key[number].add(name)
    return names_by_key


def _normalize_numbers(cells: RawColumn, context: TypeInferenceContext) -> dict[str, str]:
    """Map each non-NA string in `cells` to its plain form, or return {} unless all are numbers."""
    numbers = cells.drop_strings(cells.isin(NUMERIC_NA_VALUES))
    values = parse_level_values(numbers, context)
    if values is None:
        return {}
    return {
        string: string if abs(value) >= MAX_EXACT_INTEGER else format_number_label(value)
        for string, value in zip(numbers.unique_strings.to_pylist(), values.tolist(), strict=True)
    }
