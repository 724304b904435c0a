"""Missing-value codes: apply the configured ones, and detect undeclared sentinels such as -999."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.config.sources import DataSource
from reportgen.data.dataset import ColumnSpec
from reportgen.data.raw_column import RawColumn, format_number_label
from reportgen.data.types.inference_context import (
    TypeInferenceContext,
)
from reportgen.data.types.sentinel_numbers import find_sentinel_numbers

# A value label that contains one of these marks a code among numbers.
_NO_ANSWER = re.compile(r"(?i)refus|missing|(n.t|not) (know|appl|ask)|no (answer|response)|unknown")
# Among words the whole level must match, after any numeric code, or start with one of Stata's
# extended missing values. "Unknown" and "No response" are often real categories.
_NO_ANSWER_LEVEL = re.compile(
    r"(?i)\.[a-z](:.*)?|([-(\[]*\d+[\W_]+)?[(\[]?"
    r"(no answer|not (answered|applicable|asked|ascertained)"
    r"|inapplicable|refus(ed|al)( to answer)?|(don.?t|do not) know|missing)[.)\]]?"
)


def merge_missing_codes(source: DataSource, spec: ColumnSpec) -> DataSource:
    """Return `source` with the column's missing codes, from `spec`, added to the file's.

    An empty list in `spec` clears the file's codes for this column.
    """
    if spec.missing is None:
        return source
    codes = (*source.missing, *spec.missing) if spec.missing else ()
    return source.model_copy(update={"missing": tuple(dict.fromkeys(codes))})


def get_numeric_missing_codes(source: DataSource) -> list[float]:
    """Return the numeric missing codes of `source`, in double and in single precision."""
    codes = [
        float(code.replace(",", "."))
        for code in source.missing
        if re.fullmatch(r"[-+]?\d+(\.\d*|,\d\d?)?([eE][-+]?\d+)?", code, re.ASCII)
    ]
    return codes + [float(np.float32(code)) for code in codes if abs(code) < 1e38]


def mask_missing_codes(values: FloatArray, source: DataSource) -> FloatArray:
    """Return `values` with the missing codes of `source` replaced by NaN."""
    codes = get_numeric_missing_codes(source)
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def drop_missing_codes(cells: RawColumn, context: TypeInferenceContext) -> RawColumn:
    """Blank the `cells` that hold a missing code from `context`, unless it is a declared level."""
    source, declared_levels = context.source, context.spec.levels
    if not source.missing:
        return cells
    source = source.model_copy(
        update={"missing": [c for c in source.missing if c not in declared_levels]}
    )
    labelled_codes = [code for code, text in cells.value_labels.items() if text in source.missing]
    numbers = cells.numbers
    if numbers is not None:
        numbers = mask_missing_codes(numbers, source)
        if labelled_codes:
            numbers = np.where(np.isin(numbers, labelled_codes), np.nan, numbers)
    dates = cells.dates
    if dates is not None:
        is_missing = np.isin(dates.astype("M8[D]").astype(str), source.missing)
        dates = np.where(is_missing, np.datetime64("NaT", "us"), dates)
    # -999.0 and -999,00 are the code -999, whichever decimal mark the column turns out to have.
    integer_codes = [
        format_number_label(code) for code in get_numeric_missing_codes(source) if code.is_integer()
    ]
    code_variants = [
        code + suffix for code in integer_codes for suffix in ("", ".0", ".00", ",0", ",00")
    ]
    cells = cells.drop_strings(
        cells.isin([*(code.strip() for code in source.missing), *code_variants])
    )
    return replace(cells, numbers=numbers, dates=dates)


def get_min_max(values: FloatArray) -> tuple[float, float]:
    """Return the minimum and maximum of `values`, ignoring NaN. Both are NaN if none is left."""
    low, high = (float(ufunc.reduce(values, initial=np.nan)) for ufunc in (np.fmin, np.fmax))
    return low, high


def find_sentinel_values(
    values: FloatArray, min_max: tuple[float, float], labels: Mapping[float, str], spec: ColumnSpec
) -> dict[float, str]:
    """Map each suspected missing-value code in `values` to its value label, or to "".

    `min_max` is the range of `values`, and `labels` has the file's value labels. Detection is off
    if `spec` has an empty `missing` list, or has both `missing` and the numeric type.
    """
    if spec.missing == () or (spec.missing and spec.kind == "numeric"):
        return {}
    sentinels = _find_labelled_sentinels(values, labels)
    if sentinels:
        values = values[~np.isin(values, sentinels)]
        min_max = get_min_max(values)
    sentinels += find_sentinel_numbers(values, min_max)
    return {code: labels.get(code, "") for code in sorted(sentinels)}


def find_sentinel_levels(levels: Sequence[str], spec: ColumnSpec) -> tuple[str, ...]:
    """Return the `levels` that may denote non-response, such as "No answer".

    Detection is off if `spec` has an empty `missing` list, or has both `missing` and the
    categorical type, or if the column only groups rows.
    """
    is_declared = spec.missing == () or (spec.missing and spec.kind == "categorical")
    if is_declared or spec.kind == "group":
        return ()
    sentinels = tuple(filter(_NO_ANSWER_LEVEL.fullmatch, levels))
    # In a pair such as Approved and Refused, each is an outcome.
    return sentinels if len(levels) - len(sentinels) > 1 else ()


def is_non_response_label(label: str) -> bool:
    """Return whether the value label `label` denotes non-response, as "Refused" does."""
    return bool(_NO_ANSWER.search(label))


def _find_labelled_sentinels(values: FloatArray, labels: Mapping[float, str]) -> list[float]:
    """Return the labelled values that denote non-response or lie outside the unlabelled range.

    The endpoints of a rating scale are labelled too, but are adjacent to that range or zero.
    """
    if not labels:
        return []
    distinct = np.unique(values[~np.isnan(values)])
    is_labelled = np.isin(distinct, list(labels))
    unlabelled = distinct[~is_labelled]
    low, high = -np.inf, np.inf
    if len(unlabelled) > 1:
        margin = 1.5 * np.median(np.diff(unlabelled))
        low, high = unlabelled[0] - margin, unlabelled[-1] + margin
    return [
        code
        for code in distinct[is_labelled].tolist()
        if is_non_response_label(labels[code]) or (code != 0 and not low <= code <= high)
    ]
