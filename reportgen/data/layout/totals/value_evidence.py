"""Identify total rows by their numbers and positions, whatever their labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.layout.totals.column_statistics import (
    MAX_SEARCHED_COLUMNS,
    compute_relative_sizes,
    get_last_digit_unit,
    sample_finite_values,
)
from reportgen.data.layout.totals.subtotal_matching import Matches, match_rows
from reportgen.data.layout.totals.thresholds import (
    CERTAIN_P_VALUE,
    SUPPORTING_P_VALUE,
    SUSPECTED_P_VALUE,
    WEAK_P_VALUE,
)
from reportgen.data.raw_column import RawColumn

# Limits on the columns that are used as factors, whose levels are candidate groups.
_MAX_FACTORS = 6
_MAX_NUMERIC_FACTORS = 2
_MIN_ROWS_PER_LEVEL = 1.5
_MIN_ROWS_PER_NUMERIC_LEVEL = 3
_MAX_NUMERIC_LEVELS = 200
_MAX_CLOSING_LEVEL_SHARE = 0.25

# A row is an outlier if it is this many times the largest ordinary row. The limit is above 2
# because doses and calibration standards often double.
_OUTLIER_SIZE = 2.2
_OUTLYING_SUM_P_VALUE = 0.2
# The factors by which a blank cell, and an outlier's size, make a row more likely to be a total.
_BLANK_LIKELIHOOD_RATIO = 100
_OUTLIER_LIKELIHOOD_RATIO = 25
# The bounds of the factor that penalises a row with neither a blank nor a large sum.
_MIN_ORDINARY_ROW_PENALTY = 10
_MAX_ORDINARY_ROW_PENALTY = 10_000
# A sum of fewer rows than this is only suspected, unless a blank or a second column supports it.
_MIN_UNCORROBORATED_ADDENDS = 6

# Rows that share a marker are totals if enough of them match, and enough match significantly.
MIN_MATCHING_ROW_SHARE = 0.75
_MIN_SIGNIFICANT_ROW_SHARE = 0.5
# Each p-value is multiplied by this before they are combined, as the rows were selected by it.
_SELECTION_PENALTY = 10

# Small subtotals must cover most of the table, with few overlaps between their groups.
_MAX_SMALL_GROUP_ROWS = 50
_MIN_COVERED_SHARE = 0.75
_MIN_PAIRS_PER_OVERLAP = 6

# A block of totals at one end of the table must be a minority, and match to this relative error.
_MAX_END_BLOCK_SHARE = 0.4
_END_BLOCK_TOLERANCE = 1e-3
_END_BLOCK_P_VALUE = CERTAIN_P_VALUE * 10


class TableStructure(NamedTuple):
    """Features of a table that suggest where totals are, and which rows they summarise.

    - `blank_masks`: for each mostly filled column, the rows in which it is blank. One more mask
      has the rows with unusually many decimals.
    - `factors`: the level codes of the columns that may group the rows.
    - `closing_level_masks`: for each factor, the rows of the level that appears last, if it is
      rare. Such a level may close each block, as M13 or Annual closes a year.
    """

    blank_masks: list[BoolArray]
    factors: list[IntArray]
    closing_level_masks: list[BoolArray]


class Classification(NamedTuple):
    """Masks of the rows that are certainly totals, and of those that may be. They can overlap."""

    is_certain: BoolArray
    is_suspected: BoolArray


def find_table_structure(
    columns: Sequence[RawColumn], numbers: Sequence[FloatArray]
) -> TableStructure:
    """Find the blanks and factors among the text `columns` and the numeric columns `numbers`."""
    row_count = columns[0].size
    # Adding 1 gives blank cells the code 0.
    text_codes = [
        column.codes + 1
        for column in columns
        if column.codes is not None and column.numbers is None
    ]

    blank_masks = [codes == 0 for codes in text_codes[:MAX_SEARCHED_COLUMNS]]
    blank_masks += [np.isnan(values) for values in numbers]
    # An unrounded mean marks its row just as a blank does.
    blank_masks.append(np.any([_has_extra_decimals(values) for values in numbers], axis=0))
    blank_masks = [mask for mask in blank_masks if 0 < mask.sum() < row_count / 2]

    discrete_columns = [values for values in numbers if _is_discrete(values)]
    numeric_codes = [
        np.unique(values, return_inverse=True)[1]
        for values in discrete_columns[:_MAX_NUMERIC_FACTORS]
    ]
    factors = [
        codes
        for codes in (*text_codes, *numeric_codes)
        if _MIN_ROWS_PER_LEVEL * codes.max() < row_count
    ][:_MAX_FACTORS]

    last_level_masks = [codes == pd.unique(codes)[-1] for codes in factors]
    closing_level_masks = [
        mask for mask in last_level_masks if mask.sum() < _MAX_CLOSING_LEVEL_SHARE * row_count
    ]
    return TableStructure(blank_masks, factors, closing_level_masks)


def _has_extra_decimals(values: FloatArray) -> BoolArray:
    """Return a mask of the `values` that have more decimals than two thirds of them have."""
    units = np.where(values % 1 > 0, get_last_digit_unit(values), 1)
    usual_unit = np.quantile(units, 1 / 3)
    return np.asarray(units < usual_unit / 2)


def _is_discrete(values: FloatArray) -> bool:
    level_count = len(np.unique(sample_finite_values(values)))
    has_repeats = _MIN_ROWS_PER_NUMERIC_LEVEL * level_count < len(values)
    return has_repeats and level_count < _MAX_NUMERIC_LEVELS


def keep_trailing_run(mask: BoolArray) -> BoolArray:
    """Return a copy of `mask` that keeps only the run of true values at its end."""
    return np.logical_and.accumulate(mask[::-1])[::-1]


def classify_by_values(
    matches: Matches, relative_sizes: FloatArray, structure: TableStructure, is_excluded: BoolArray
) -> Classification:
    """Classify rows by their `matches`, first individually and then jointly.

    `relative_sizes` compares each row with the largest ordinary row, and `structure` has the blank
    cells. `is_excluded` is the mask of presumed totals with which `matches` was computed.
    """
    is_certain, is_suspected = _classify_single_rows(matches, relative_sizes, structure.blank_masks)

    # Rows that are weak evidence individually can be strong evidence together.
    is_suspected |= _find_tiling_subtotals(matches, relative_sizes, is_certain, is_excluded)
    is_weak_match = (matches.match_share == 1) & (matches.p_value < WEAK_P_VALUE)
    is_trailing_match = keep_trailing_run(is_weak_match)
    if np.prod(matches.p_value[is_trailing_match]) < CERTAIN_P_VALUE:
        is_suspected |= is_trailing_match

    for is_blank in structure.blank_masks:
        is_match, joint_p_value = _test_marked_rows(matches, is_blank)
        if joint_p_value < SUSPECTED_P_VALUE:
            is_suspected |= is_match
        if joint_p_value < CERTAIN_P_VALUE and matches.independent_sum_count[is_blank].any():
            is_certain |= is_match

    # A closing level may be a real category, so its rows are never more than suspected.
    for has_closing_level in structure.closing_level_masks:
        is_match, joint_p_value = _test_marked_rows(matches, has_closing_level)
        if joint_p_value < SUSPECTED_P_VALUE:
            is_suspected |= is_match
    return Classification(is_certain, is_suspected)


def _classify_single_rows(
    matches: Matches, relative_sizes: FloatArray, blank_masks: list[BoolArray]
) -> Classification:
    has_blank = np.any([np.zeros(len(relative_sizes), bool), *blank_masks], axis=0)
    adjusted_p_value = _adjust_p_values(matches, relative_sizes, blank_masks, has_blank)
    is_full_match = matches.match_share == 1
    has_sum = matches.independent_sum_count > 0
    # In a sum of few values, the digits may be copied from one addend, as in 1 + 1.125 = 2.125.
    is_corroborated = (
        has_blank
        | (matches.independent_sum_count > 1)
        | (matches.group_size >= _MIN_UNCORROBORATED_ADDENDS)
    )
    is_certain = is_full_match & has_sum & is_corroborated & (adjusted_p_value < CERTAIN_P_VALUE)

    # A row of means has no sum, so it needs a blank cell as well.
    is_likely_mean = has_blank & (matches.p_value < SUSPECTED_P_VALUE)
    is_summary = is_full_match & (has_sum | is_likely_mean)
    is_suspected = is_summary & (adjusted_p_value < SUSPECTED_P_VALUE)

    # A row that matches in only some columns needs several sums and a smaller p-value.
    is_summed_outlier = (matches.sum_share > 0.5) & (relative_sizes > _OUTLIER_SIZE)
    is_partial_total = (matches.independent_sum_count > 1) & (has_blank | is_summed_outlier)
    is_suspected |= is_partial_total & (adjusted_p_value < CERTAIN_P_VALUE)
    return Classification(is_certain, is_suspected)


def _adjust_p_values(
    matches: Matches, relative_sizes: FloatArray, blank_masks: list[BoolArray], has_blank: BoolArray
) -> FloatArray:
    """Apply a Bonferroni correction, weighted by how distinctive each row is.

    Among many rows, one will match by coincidence. It is unlikely to be the first or last row, a
    row with a blank cell, or an outlier.
    """
    row_count = len(relative_sizes)
    comparison_count = np.full(row_count, float(row_count))
    comparison_count[[0, -1]] = 1
    comparison_count[has_blank] /= _BLANK_LIKELIHOOD_RATIO
    for is_blank in blank_masks:
        # A row competes only with the rows that are blank in the same column.
        comparison_count[is_blank] = np.minimum(comparison_count[is_blank], is_blank.sum())

    is_outlier = relative_sizes > _OUTLIER_SIZE
    outlier_weight = np.where(is_outlier, relative_sizes**-2 / _OUTLIER_LIKELIHOOD_RATIO, 1)
    adjusted_p_value = matches.p_value * comparison_count * outlier_weight

    is_large_sum = (matches.independent_sum_count > 0) & (relative_sizes > 1)
    is_ordinary = ~(has_blank | is_large_sum)
    penalty = 1 / CERTAIN_P_VALUE / row_count
    penalty = np.clip(penalty, _MIN_ORDINARY_ROW_PENALTY, _MAX_ORDINARY_ROW_PENALTY)
    adjusted_p_value[is_ordinary] *= penalty
    return np.asarray(adjusted_p_value)


def _test_marked_rows(matches: Matches, is_marked: BoolArray) -> tuple[BoolArray, float]:
    """Return a mask of the rows in `is_marked` that match their groups, and their joint p-value.

    The p-value is 1 if too few of them match.
    """
    is_full_match = matches.match_share == 1
    is_significant = is_full_match & (matches.p_value < SUPPORTING_P_VALUE)
    # A search over several groups often finds a match, so such a match must be significant.
    is_match = is_significant | (is_full_match & (matches.candidate_count == 1))
    is_marked_match = is_marked & is_match
    has_enough_matches = (
        is_marked.sum() > 1
        and is_match[is_marked].mean() >= MIN_MATCHING_ROW_SHARE
        and is_significant[is_marked].mean() >= _MIN_SIGNIFICANT_ROW_SHARE
    )
    if not has_enough_matches:
        return is_marked_match, 1.0
    penalized_p_values = np.fmin(_SELECTION_PENALTY * matches.p_value[is_marked_match], 1)
    return is_marked_match, float(np.prod(penalized_p_values))


def _find_tiling_subtotals(
    matches: Matches, relative_sizes: FloatArray, is_certain: BoolArray, is_excluded: BoolArray
) -> BoolArray:
    """Return a mask of weakly matching subtotals whose groups cover the rest of the table."""
    row_count = len(is_certain)
    spans = matches.group_size + 1  # the group and its subtotal
    is_weak_match = matches.p_value < WEAK_P_VALUE
    is_full_sum = (matches.match_share == 1) & (matches.sum_share > 0)
    # A grand total spans all the rows, and does not count.
    is_subtotal = is_full_sum & (spans < row_count - is_certain.sum())
    is_known = is_subtotal & (is_certain | (is_excluded & is_weak_match))
    uncovered_count = row_count - spans[is_known].sum()

    is_small = spans <= min(uncovered_count + 1, _MAX_SMALL_GROUP_ROWS)
    is_candidate = is_subtotal & ~is_known & is_weak_match & is_small
    if (is_known & is_excluded).any():
        # The subtotal of a single row is a copy of it, so each of the two matches the other. They
        # have equal sizes, and the first of each size is the observation.
        is_copy = is_subtotal & ~is_excluded & (spans == 2) & (matches.candidate_count == 1)
        copy_rows = np.flatnonzero(is_copy)
        _, first_indices = np.unique(relative_sizes[copy_rows], return_index=True)
        is_candidate[np.delete(copy_rows, first_indices)] = True

    candidate_spans = spans[is_candidate]
    distances = np.diff(np.flatnonzero(is_candidate))
    overlaps_next = distances < np.minimum(candidate_spans[1:], candidate_spans[:-1])
    has_few_overlaps = _MIN_PAIRS_PER_OVERLAP * overlaps_next.sum() <= len(overlaps_next)
    is_tiling = is_known.any() or has_few_overlaps

    required_count = _MIN_COVERED_SHARE * uncovered_count
    covers_table = required_count > 1 and candidate_spans.sum() + 1 >= required_count
    joint_p_value = np.prod(matches.p_value[is_candidate | is_known])
    if is_tiling and covers_table and joint_p_value < CERTAIN_P_VALUE:
        return np.asarray(is_candidate)
    return np.zeros(row_count, bool)


def find_outlying_sums(
    numbers: Sequence[FloatArray], matches: Matches, is_excluded: BoolArray
) -> BoolArray:
    """Return a mask of the outliers whose `matches` are sums in all of the columns `numbers`.

    Small integers never have a decisive p-value, but an outlier is rarely a sum in every column.
    Sizes are relative to the other rows outside the mask `is_excluded`.
    """
    is_sum = (matches.sum_share == 1) & (matches.independent_sum_count > 1)
    is_sum &= matches.p_value < _OUTLYING_SUM_P_VALUE
    relative_sizes = compute_relative_sizes(numbers, ~is_sum & ~is_excluded)
    return np.asarray(is_sum & (relative_sizes > _OUTLIER_SIZE))


def find_end_totals(numbers: Sequence[FloatArray]) -> BoolArray:
    """Return a mask of a block at either end of the table that sums to the same as all other rows.

    This finds subtotals in the columns `numbers` without knowing how the other rows are grouped.
    """
    row_count = len(numbers[0])
    no_rows = np.zeros(row_count, bool)
    # Such a block ends where the cumulative sum reaches half of the column's sum. One buffer is
    # reused, because the column may have millions of rows.
    buffer = np.where(np.isnan(numbers[0]), 0, numbers[0])
    cumulative_sums = np.cumsum(buffer, out=buffer)
    half_sum = cumulative_sums[-1] / 2
    differences = np.subtract(cumulative_sums, half_sum, out=buffer)
    errors = np.abs(differences, out=buffer)
    split_index = int(errors.argmin()) + 1

    is_in_block = np.zeros(row_count, bool)
    if split_index < row_count / 2:
        is_in_block[:split_index] = True
    else:
        is_in_block[split_index:] = True
    block_size = is_in_block.sum()
    if not 1 < block_size < _MAX_END_BLOCK_SHARE * row_count:
        return no_rows
    is_half = errors[split_index - 1] < _END_BLOCK_TOLERANCE * abs(half_sum) / block_size
    if not is_half:
        return no_rows

    # Collapse the block into one last row, and test that row as a grand total.
    collapsed_columns = [
        np.append(values[~is_in_block], np.nansum(values[is_in_block]))
        for values in numbers
        if np.isfinite(values[is_in_block]).any()
    ]
    other_row_count = row_count - block_size
    is_last_row = np.arange(other_row_count + 1) == other_row_count
    matches = match_rows(
        collapsed_columns,
        factors=[],
        is_excluded=np.zeros_like(is_last_row),
        boundaries=[is_last_row],
    )
    is_grand_total = (
        matches.independent_sum_count[-1] > 1
        and matches.group_size[-1] == other_row_count
        and matches.p_value[-1] * block_size < _END_BLOCK_P_VALUE
    )
    return is_in_block if is_grand_total else no_rows
