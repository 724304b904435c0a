"""The values of lag(), in the fitted data and in new rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, combine_codes
from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn, to_categorical
from reportgen.formatting import format_count
from reportgen.formula.level_matching import match_levels
from reportgen.immutable import immutable

# The shortest and longest gap, in days, between consecutive times of each calendar period.
_PERIOD_DAYS = {
    "minute": (1 / 1440, 1 / 1440),
    "hour": (1 / 24, 1 / 24),
    "day": (1, 1),
    "week": (7, 7),
    "month": (28, 31),
    "quarter": (89, 92),
    "year": (365, 366),
}
# A new time skips periods if it follows a gap this many times the longest in the data.
_SKIPPING_GAP_RATIO = 1.25


@immutable
class LagLookup:
    """Finds earlier rows of the same series.

    Attributes:
        series: Each row's series code.
        steps: Each row's index among the distinct times; -1 if its time is missing.
    """

    series: IntArray
    steps: IntArray

    @cached_property
    def _keys(self) -> IntArray:
        return self.series.astype(np.int64) * (int(self.steps.max()) + 1) + self.steps

    def find_source_rows(self, is_available: BoolArray, lag: int) -> IntArray:
        """Return for each row the first row `lag` steps earlier that `is_available`, or -1."""
        candidates = np.flatnonzero(is_available & (self.steps >= 0))
        keys, first_indices = np.unique(self._keys[candidates], return_index=True)
        if not len(keys):
            return np.full(len(self.steps), -1)
        indices = np.minimum(np.searchsorted(keys, self._keys - lag), len(keys) - 1)
        has_match = (keys[indices] == self._keys - lag) & (self.steps >= lag)
        return np.where(has_match, candidates[first_indices[indices]], -1)

    def find_conflicts(self, column: Column) -> IntArray:
        """Return pairs of rows with the same series and time and different values in `column`."""
        values = column.values if isinstance(column, NumericColumn) else column.codes
        first_rows = self.find_source_rows(~column.missing, 0)
        rows = np.flatnonzero((first_rows >= 0) & ~column.missing & (values != values[first_rows]))
        return np.column_stack([first_rows[rows], rows])


def compute_steps(times: FloatArray, groups: IntArray) -> IntArray:
    """Return indices that count the distinct `times` within each of `groups`; -1 for NaN."""
    steps = combine_codes(groups, np.unique(times, return_inverse=True)[1])
    return np.where(np.isnan(times), -1, steps)


def compute_extended_steps(times: FloatArray, data_row_count: int) -> IntArray:
    """Return the steps of `times`, of which the first `data_row_count` are the data's.

    Each distinct time is one step, unless a new time follows a longer gap than any in the data.
    The periods that it skips then count too, so that its lag is not an older value.
    """
    distinct, indices = np.unique(times, return_inverse=True)
    gaps = np.nan_to_num(np.diff(distinct))
    data_gaps = np.diff(np.unique(times[:data_row_count]))
    step_counts = np.ones(len(gaps))
    if len(data_gaps := data_gaps[~np.isnan(data_gaps)]):
        skips_periods = gaps > _SKIPPING_GAP_RATIO * data_gaps.max()
        step_counts[skips_periods] = np.clip(gaps[skips_periods] / np.median(data_gaps), 2, 1e6)
    steps = np.append(0, np.cumsum(np.round(step_counts))).astype(np.int64)
    return np.where(np.isnan(times), -1, steps[indices])


def take_or_missing(column: Column, rows: IntArray) -> Column:
    """Return `column` at the indices `rows`, with a missing value for -1."""
    if isinstance(column, CategoricalColumn):
        codes = np.append(column.codes, -1)[rows]
        return replace(column, codes=codes, suspected_sentinels=())
    values = np.append(column.values, np.nan)[rows]
    return replace(column, values=values, labels=None, suspected_sentinels={})


def concatenate_columns(first: Column, second: Column) -> Column:
    """Return `first` followed by `second`, whose levels are matched to those of `first`."""
    if isinstance(first, NumericColumn) and isinstance(second, NumericColumn):
        return replace(first, values=np.append(first.values, second.values), labels=None)
    first, second = to_categorical(first), to_categorical(second)
    indices = np.array(match_levels(first.levels, second.levels), np.intp)
    new_indices = np.flatnonzero(indices < 0)
    indices[new_indices] = len(first.levels) + np.arange(len(new_indices))
    level_values = None
    if first.level_values is not None and second.level_values is not None:
        level_values = np.append(first.level_values, second.level_values[new_indices])
    return replace(
        first,
        codes=np.append(first.codes, np.append(indices, -1)[second.codes]),
        levels=(*first.levels, *(second.levels[index] for index in new_indices)),
        level_values=level_values if len(new_indices) else first.level_values,
    )


def format_lag(lag: int, times: NumericColumn, groups: IntArray) -> str:
    """Format `lag` as "2 days" if the `times` in all `groups` are that regular, or "2 periods"."""
    if times.origin:
        order = np.lexsort((times.values, groups))
        gaps = np.diff(times.values[order])[np.diff(groups[order]) == 0]
        gaps = gaps[gaps > 0]
        for period, (shortest, longest) in _PERIOD_DAYS.items():
            if len(gaps) and gaps.min() > 0.999 * shortest and gaps.max() < 1.001 * longest:
                return format_count(lag, period)
    return format_count(lag, "period")
