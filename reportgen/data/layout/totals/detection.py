"""The full search for total rows, which combines the evidence of labels and of numbers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.layout.totals.annual_rows import find_annual_rows
from reportgen.data.layout.totals.column_statistics import (
    compute_relative_sizes,
    find_peaked_columns,
    get_last_digit_unit,
)
from reportgen.data.layout.totals.labels import (
    AMBIGUOUS_WORDS,
    SUM_LABEL,
    SUM_WORDS,
    find_labelled_rows,
    get_row_label,
    get_statistics,
)
from reportgen.data.layout.totals.periods import find_aggregate_periods
from reportgen.data.layout.totals.subtotal_matching import HALF_UNIT, Matches, match_rows
from reportgen.data.layout.totals.thresholds import (
    CERTAIN_P_VALUE,
    SUPPORTING_P_VALUE,
    WEAK_P_VALUE,
)
from reportgen.data.layout.totals.value_evidence import (
    MIN_MATCHING_ROW_SHARE,
    classify_by_values,
    find_end_totals,
    find_outlying_sums,
    find_table_structure,
    keep_trailing_run,
)
from reportgen.data.raw_column import RawColumn

_MIN_ROW_COUNTER_LENGTH = 4
_MAX_PERIOD_COLUMNS = 40

# Rows are tried as the boundaries of blocks if they are among the last rows, are blank in one of
# the first few columns that have blanks, or are this many times the median size.
_MAX_FOOTER_ROWS = 50
_MAX_BLANK_BOUNDARY_MASKS = 4
_BOUNDARY_SIZE_RATIO = 2

# A row of ordinary size is data if less than this share of its numbers match its group.
_MIN_MATCH_SHARE = 0.2
# A label is confirmed if these shares of the row's numbers are sums, and are sums or means.
_MIN_LABELLED_SUM_SHARE = 0.5
_MIN_UNIQUE_LABEL_MATCH_SHARE = 0.5
_MIN_REPEATED_LABEL_MATCH_SHARE = 0.7
# Rows with a repeated label are also totals if they sum to the same as the data in enough columns,
# and are sufficiently fewer.
_COLUMN_SUM_TOLERANCE = 1e-5
_MIN_EQUAL_SUM_SHARE = 0.5
_MIN_DATA_ROWS_PER_TOTAL = 1.5

_MAX_STATISTIC_ROWS = 10
_MAX_UNCONFIRMED_LABELS = 50
# A last row labelled as a sum is dropped unconfirmed if it is this many times any ordinary row.
_UNCONFIRMED_TOTAL_SIZE = 2
# A row resembles a mean if it is within 1 / this many standard deviations of each column's mean.
_NEAR_MEAN_DIVISOR = 3

_MAX_ROWS_BELOW_TOTAL = 3
_MIN_ROWS_THROUGH_TOTAL = 4


class TotalRows(NamedTuple):
    """Indices of rows that are totals, that may be totals, and that follow a grand total."""

    certain: IntArray
    suspected: IntArray
    below_grand_total: IntArray


@np.errstate(all="ignore")
def find_totals(
    columns: Sequence[RawColumn], numbers: Sequence[FloatArray], declared_levels: frozenset[str]
) -> TotalRows:
    """Find the rows that are totals, means or other summaries of other rows.

    `columns` are the table's columns, and `numbers` the values of those that have any.
    `declared_levels` are the levels that the config lists, which are never treated as labels.
    """
    period_columns = numbers[:_MAX_PERIOD_COLUMNS]
    # A row counter continues through the totals, so it never matches.
    numbers = [values for values in numbers if not _is_row_counter(values)]
    numbers = [column.values for column in find_peaked_columns(numbers)]
    if not numbers:
        no_rows = np.zeros(0, int)
        return TotalRows(no_rows, no_rows, no_rows)
    return _TotalSearch(columns, numbers, declared_levels).run(period_columns)


def _is_row_counter(values: FloatArray) -> bool:
    return len(values) >= _MIN_ROW_COUNTER_LENGTH and bool((np.diff(values) == 1).all())


class _TotalSearch:
    """The state of one search. Each step adds rows to the masks `is_certain` and `is_suspected`."""

    def __init__(
        self,
        columns: Sequence[RawColumn],
        numbers: Sequence[FloatArray],
        declared_levels: frozenset[str],
    ) -> None:
        self.columns = columns
        self.numbers = numbers
        self.row_count = columns[0].size
        self.rows = np.arange(self.row_count)
        self.last_row = self.row_count - 1
        self.structure = find_table_structure(columns, numbers)
        self.labels = find_labelled_rows(columns, declared_levels)
        sizes = compute_relative_sizes(numbers, np.ones(self.row_count, bool))
        self.is_large = sizes > _BOUNDARY_SIZE_RATIO * np.median(sizes)
        self.is_certain = np.zeros(self.row_count, bool)
        self.is_suspected = np.zeros(self.row_count, bool)

    def run(self, period_columns: Sequence[FloatArray]) -> TotalRows:
        """Run every step of the search, and return the rows that they identify.

        `period_columns` are the numeric columns that may hold month numbers.
        """
        matches, relative_sizes = self._mark_sums_until_stable()
        self._mark_footer_statistics()
        self._mark_unconfirmed_labels(relative_sizes)
        self._mark_end_totals()
        is_marked = self.is_certain | self.is_suspected
        self.is_suspected |= find_outlying_sums(self.numbers, matches, is_marked)
        for column in self.columns[:_MAX_PERIOD_COLUMNS]:
            self.is_suspected |= find_aggregate_periods(column)
        for months in period_columns:
            self.is_suspected |= find_annual_rows(months, self.numbers)
        return TotalRows(
            certain=self.rows[self.is_certain],
            suspected=self.rows[self.is_suspected & ~self.is_certain],
            below_grand_total=self._find_rows_below_grand_total(matches),
        )

    def _mark_sums_until_stable(self) -> tuple[Matches, FloatArray]:
        """Mark sums and means, and return the last pass's matches and relative sizes.

        Each pass excludes the totals found so far from all groups, because a grand total matches
        only once its subtotals are excluded. The first pass excludes the labelled rows.
        """
        is_excluded = np.any([self.labels.has_unique_label, *self.labels.repeated_labels], axis=0)
        while True:
            matches, relative_sizes = self._match_rows(is_excluded)
            by_values = classify_by_values(matches, relative_sizes, self.structure, is_excluded)
            self.is_certain |= by_values.is_certain
            self.is_suspected |= by_values.is_suspected
            self._mark_confirmed_labels(matches, is_excluded)

            is_marked = self.is_certain | self.is_suspected
            if np.array_equal(is_marked, is_excluded):
                return matches, relative_sizes
            is_excluded = is_marked

    def _match_rows(self, is_excluded: BoolArray) -> tuple[Matches, FloatArray]:
        """Return each row's best match, and its size relative to the largest ordinary row."""
        blank_masks = self.structure.blank_masks[:_MAX_BLANK_BOUNDARY_MASKS]
        boundaries = [
            is_excluded,
            is_excluded | self.is_large,
            *(is_excluded | is_blank for is_blank in blank_masks),
            self.rows == 0,
            self.rows == self.last_row,
            self.rows >= self.row_count - _MAX_FOOTER_ROWS,
            *self.structure.closing_level_masks,
        ]
        matches = match_rows(self.numbers, self.structure.factors, is_excluded, boundaries)

        is_unmatched = matches.p_value > SUPPORTING_P_VALUE
        is_ordinary = is_unmatched & ~is_excluded & ~self.labels.has_unique_label
        relative_sizes = compute_relative_sizes(self.numbers, is_ordinary)
        # A row of ordinary size that matches in few columns is data, whatever its label.
        is_data = (matches.match_share < _MIN_MATCH_SHARE) & (relative_sizes <= 1)
        matches.p_value[is_data] = 1
        return matches, relative_sizes

    def _mark_confirmed_labels(self, matches: Matches, is_excluded: BoolArray) -> None:
        """Mark the rows that are labelled as totals, where their numbers confirm that."""
        is_confirmed = _is_label_confirmed(matches, _MIN_UNIQUE_LABEL_MATCH_SHARE)
        is_confirmed &= self.labels.has_unique_total_label
        # The total of a single row is only a copy, and counts only alongside a real sum.
        has_real_sum = matches.independent_sum_count[is_confirmed].any()
        self.is_certain |= is_confirmed & ((matches.group_size > 1) | has_real_sum)

        for has_label in self.labels.repeated_labels:
            if self._are_all_totals(has_label, matches, is_data=~is_excluded):
                self.is_certain |= has_label

    def _are_all_totals(self, has_label: BoolArray, matches: Matches, is_data: BoolArray) -> bool:
        """Return whether the rows that share one label, in the mask `has_label`, are totals.

        They are decided together: if "Total" is a real level, a few match by coincidence.
        """
        labelled_count = has_label.sum()
        if matches.p_value[has_label].min() < CERTAIN_P_VALUE / labelled_count:
            return True

        is_confirmed = has_label & _is_label_confirmed(matches, _MIN_REPEATED_LABEL_MATCH_SHARE)
        are_most_confirmed = is_confirmed[has_label].mean() >= MIN_MATCHING_ROW_SHARE
        if are_most_confirmed and np.prod(matches.p_value[is_confirmed]) < WEAK_P_VALUE:
            return True

        # However the data are grouped, their subtotals have the same sum as they do.
        labelled_sums = np.array([np.nansum(values[has_label]) for values in self.numbers])
        data_sums = np.array([np.nansum(values[is_data]) for values in self.numbers])
        is_equal_sum = np.isclose(labelled_sums, data_sums, rtol=_COLUMN_SUM_TOLERANCE)
        is_equal_sum &= labelled_sums != 0
        is_minority = _MIN_DATA_ROWS_PER_TOTAL * labelled_count < is_data.sum()
        return bool(is_minority and is_equal_sum.mean() >= _MIN_EQUAL_SUM_SHARE)

    def _mark_footer_statistics(self) -> None:
        """Mark rows such as Median and SD at the end of the table.

        Once one row there is a summary, so are the labelled rows below it and any between them.
        """
        is_labelled = self.labels.has_unique_label.copy()
        is_near_end = self.rows >= self.row_count - _MAX_STATISTIC_ROWS
        statistic_rows = self.rows[is_labelled & ~self.labels.has_unique_total_label & is_near_end]
        if len(statistic_rows):
            is_labelled[statistic_rows[0] : statistic_rows[-1]] = True

        is_data = ~(self.is_certain | self.is_suspected | is_labelled)
        can_be_footer = np.any([~is_data, *self.structure.blank_masks], axis=0)
        footer_rows = self.rows[keep_trailing_run(can_be_footer)][-_MAX_FOOTER_ROWS:]

        is_below_summary = False
        for row in footer_rows:
            label = get_row_label(self.columns, row)
            # On its own, a last row named Max may be a person who has the largest values.
            can_be_name = row == self.last_row and re.fullmatch(AMBIGUOUS_WORDS, label)
            if is_below_summary and is_labelled[row]:
                self.is_certain[row] = True
            elif is_below_summary or (is_labelled[row] and not can_be_name):
                is_other_data = is_data & (self.rows != row)
                self.is_certain[row] |= self._matches_statistic(row, label, is_other_data)
            if self.is_certain[row] or self.is_suspected[row]:
                is_below_summary = True

        # One certain row in the footer confirms the suspected rows there.
        if self.is_certain[footer_rows].any():
            self.is_certain[footer_rows] |= self.is_suspected[footer_rows]

    def _matches_statistic(self, row: int, label: str, is_data: BoolArray) -> bool:
        """Return whether each number in `row` is the statistic `label` of the rows `is_data`."""
        statistics = get_statistics(label)
        filled_columns = [values for values in self.numbers if np.isfinite(values[row])]
        if not filled_columns:
            return bool(label)
        for values in filled_columns:
            data = values[is_data & np.isfinite(values)]
            if not len(data):
                return False
            tolerance = HALF_UNIT * np.fmin(get_last_digit_unit(values[row]), 1)
            errors = [abs(statistic(data) - values[row]) for statistic in statistics]
            if not any(error <= tolerance for error in errors):
                return False
        return True

    def _mark_unconfirmed_labels(self, relative_sizes: FloatArray) -> None:
        """Mark large or last rows that are labelled as totals, but whose numbers do not match.

        Such a row may be an outdated sum, a weighted mean, or a company named Total.
        """
        is_unconfirmed = self.labels.has_unique_total_label & ~self.is_certain
        is_prominent = (relative_sizes > 1) | (self.rows == self.last_row)
        for row in self.rows[is_unconfirmed & is_prominent][:_MAX_UNCONFIRMED_LABELS]:
            label = get_row_label(self.columns, row)
            is_very_large = relative_sizes[row] > _UNCONFIRMED_TOTAL_SIZE
            if row == self.last_row and is_very_large and re.fullmatch(SUM_WORDS, label):
                self.is_certain[row] = True
            if re.match(SUM_LABEL, label) or self._is_near_mean(row):
                self.is_suspected[row] = True

    def _is_near_mean(self, row: int) -> bool:
        for values in self.numbers:
            deviation = abs(values[row] - np.nanmean(values))
            if _NEAR_MEAN_DIVISOR * deviation > np.nanstd(values):
                return False
        return True

    def _mark_end_totals(self) -> None:
        is_data = ~self.is_certain & ~self.is_suspected
        if is_data.any():
            data_columns = [values[is_data] for values in self.numbers]
            self.is_suspected[is_data] = find_end_totals(data_columns)

    def _find_rows_below_grand_total(self, matches: Matches) -> IntArray:
        """Return the last few rows, if they have numbers and follow a total of all the others."""
        no_rows = self.rows[:0]
        rows_below = self.rows[keep_trailing_run(~self.is_certain)]
        max_count = min(_MAX_ROWS_BELOW_TOTAL, self.row_count - _MIN_ROWS_THROUGH_TOTAL)
        if not 0 < len(rows_below) <= max_count:
            return no_rows
        has_numbers = any(np.isfinite(values[rows_below]).any() for values in self.numbers)
        total_row = rows_below[0] - 1
        data_row_count = (~self.is_certain[:total_row]).sum()
        is_grand_total = matches.group_size[total_row] == data_row_count
        return rows_below if has_numbers and is_grand_total else no_rows


def _is_label_confirmed(matches: Matches, min_match_share: float) -> BoolArray:
    """Return a mask of the rows whose numbers would confirm the label of a total.

    A row must match a group that needed no search, or else match significantly.
    """
    is_direct_match = (
        (matches.candidate_count == 1)
        & (matches.sum_share >= _MIN_LABELLED_SUM_SHARE)
        & (matches.match_share >= min_match_share)
    )
    return np.asarray(is_direct_match | (matches.p_value < SUPPORTING_P_VALUE))
