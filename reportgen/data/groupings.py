"""Detection of unused columns that may group the rows, such as subject identifiers."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from reportgen.arrays import FloatArray
from reportgen.data.dataset import CategoricalColumn
from reportgen.data.raw_column import RawColumn

MIN_GROUPS = 10
HEAD_ROWS = 1_000
# Limits on the unused columns of a large table, so that they cost less than the used ones.
MAX_SCREENED_COLUMNS, MAX_EXTRA_COLUMNS = 40, 8
_SECOND = np.timedelta64(1, "s")


def is_grouping_candidate(head: RawColumn) -> bool:
    """Return whether labels repeat in `head`, the first rows of a column.

    Fewer than `MIN_GROUPS` labels suffice if they are in contiguous runs, since more may follow.
    """
    labels = _to_group_labels(head)
    if labels is None:
        return False
    codes = labels.codes[labels.codes >= 0]
    level_count, run_count = len(np.unique(codes)), int(np.count_nonzero(np.diff(codes))) + 1
    return level_count < len(codes) and (level_count >= MIN_GROUPS or run_count <= level_count)


def find_groupings(columns: Iterable[tuple[str, RawColumn]]) -> dict[str, CategoricalColumn]:
    """Return those of the named `columns` in which at least `MIN_GROUPS` labels repeat.

    The levels have no names, since none is printed.
    """
    return {
        name: labels
        for name, column in columns
        if (labels := _to_group_labels(column))
        and np.count_nonzero(np.bincount(labels.codes + 1)[1:] > 1) >= MIN_GROUPS
    }


def _to_group_labels(column: RawColumn) -> CategoricalColumn | None:
    """Encode strings, dates or integers as groups. Return None for non-integer measurements."""
    stored: FloatArray | None = column.numbers
    if column.dates is not None:
        stored = (column.dates - np.datetime64(0, "s")) / _SECOND
    if stored is not None and np.isfinite(stored).any():
        if column.dates is None and np.nan_to_num(stored[:HEAD_ROWS] % 1).any():
            return None
        codes, values = pd.factorize(stored)
        return CategoricalColumn(
            codes.astype(np.int32), (), label=column.label, level_values=values
        )
    if column.codes is None or column.error:
        return None
    strings = pd.Series(column.unique_strings[:HEAD_ROWS].to_pylist())
    numbers = pd.to_numeric(strings, errors="coerce")
    if numbers.notna().mean() < 0.9:
        return CategoricalColumn(column.codes, (), label=column.label)
    if (numbers.dropna() % 1).any():
        return None
    values = pd.to_numeric(column.unique_strings.to_pandas(), errors="coerce").to_numpy(float)
    is_number = np.append(np.isfinite(values), False)[column.codes]
    return CategoricalColumn(np.where(is_number, column.codes, -1), (), level_values=values)
