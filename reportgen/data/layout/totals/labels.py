"""Recognise the labels of summary rows, such as "Total", "Mean" and "SD"."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.data.raw_column import RawColumn

SUM_WORDS = (
    r"((grand|sub)[- ]?)?(totals?|sums?)|totale|totaal|totalt|total général|total general|summe"
    r"|zwischensumme|summa|suma|somme|gesamt|insgesamt|gesamtergebnis|итого|всего|合计|合計|总计|σ"
)
_MEAN_WORDS = (
    r"all|overall|means?|averages?|avg|mittelwert|durchschnitt|moyenne|media|média|promedio|ø"
)
# Statistics that are also ordinary values, such as the name Max or the state SD.
AMBIGUOUS_WORDS = r"max|min|n|sd|se|sem|var|cv|range|mode"
_STATISTIC_WORDS = (
    r"median|m(in|ax)imum|count|variance|std?\.? ?(dev|err(or)?)?|standard (deviation|error)"
)
# These three must be valid both in Arrow's regular expressions (RE2) and in Python's.
SUM_LABEL = rf"(?i)^(({SUM_WORDS})([ :(/].*|\.)?|.* (sub)?total)$"
_SUM_OR_MEAN_LABEL = rf"{SUM_LABEL}|^({_MEAN_WORDS})[.:]?$"
SUMMARY_LABEL = rf"{_SUM_OR_MEAN_LABEL}|^({AMBIGUOUS_WORDS}|{_STATISTIC_WORDS})[.:]?$"

_MAX_REPEATED_LABELS_PER_COLUMN = 50


def _compute_std(values: FloatArray) -> Any:
    return values.std(ddof=1 if len(values) > 1 else 0)


# Each pattern is matched at the start of a label. An empty label may be a standard deviation.
_STATISTIC_BY_PATTERN: dict[str, Callable[[FloatArray], Any]] = {
    rf"({_MEAN_WORDS})\b": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "sd|st|$": _compute_std,
    r"count|n\b": len,
}


class LabelledRows(NamedTuple):
    """Masks of the rows that have summary labels.

    - `has_unique_label`: the label occurs once in its column.
    - `has_unique_total_label`: the label occurs once, and means a sum or a mean.
    - `repeated_labels`: one mask for each label of a sum or mean that occurs several times.
    """

    has_unique_label: BoolArray
    has_unique_total_label: BoolArray
    repeated_labels: list[BoolArray]


def has_summary_label(column: RawColumn) -> bool:
    """Return whether `column` has the label of a sum anywhere, or any summary label at its end."""
    if column.match_regex(SUM_LABEL).any():
        return True
    return column.size > 0 and bool(re.match(SUMMARY_LABEL, column.get_string(-1)))


def find_labelled_rows(
    columns: Sequence[RawColumn], declared_levels: frozenset[str]
) -> LabelledRows:
    """Find the rows with a summary label in any of `columns`, ignoring `declared_levels`."""
    has_unique_label, has_unique_total_label = np.zeros((2, columns[0].size), bool)
    repeated_labels = []
    for column in columns:
        if not len(column.unique_strings):
            continue
        is_label = column.match_regex(SUMMARY_LABEL)
        if not is_label.any():
            continue
        counts = np.where(column.isin(declared_levels), 0, column.count_strings())
        is_total_label = column.match_regex(_SUM_OR_MEAN_LABEL)
        has_unique_label |= column.to_row_mask(is_label & (counts == 1))
        has_unique_total_label |= column.to_row_mask(is_total_label & (counts == 1))

        # Totals cannot outnumber the rows that they summarise.
        is_repeated = (counts > 1) & (counts <= column.size / 2)
        codes = np.flatnonzero(is_total_label & is_repeated)[:_MAX_REPEATED_LABELS_PER_COLUMN]
        repeated_labels += [column.codes == code for code in codes]
    return LabelledRows(has_unique_label, has_unique_total_label, repeated_labels)


def get_row_label(columns: Sequence[RawColumn], row: int) -> str:
    """Return the first summary label that `row` has in `columns`, in lower case, or ""."""
    for column in columns:
        text = column.get_string(row)
        if re.match(SUMMARY_LABEL, text):
            return text.lower()
    return ""


def get_statistics(label: str) -> list[Callable[[FloatArray], Any]]:
    """Return the functions that compute the statistics that the lower-case `label` may denote."""
    return [
        statistic
        for pattern, statistic in _STATISTIC_BY_PATTERN.items()
        if re.match(pattern, label)
    ]
