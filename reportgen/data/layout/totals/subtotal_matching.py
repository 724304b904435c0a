"""Match each row with the group of rows that it may be the sum or mean of, and give a p-value.

Suppose that the rows 12.5 | 3 and 30.2 | 4 are followed by 42.7 | 7. A number near 42.7 with one
decimal matches by coincidence once in 427 trials, and a number near 7 once in 7. The p-value is the
product of these probabilities, multiplied by the number of groups that were tried.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.layout.totals.candidate_groups import (
    KEY_COLUMN_COUNT,
    MAX_ROUNDING_ERROR,
    CandidateGroups,
    find_block_groups,
    find_level_groups,
    iter_batches,
)
from reportgen.data.layout.totals.column_statistics import (
    estimate_resolution,
    get_last_digit_unit,
    sample_finite_values,
    sort_by_precision,
)

# Half a unit of the last digit, with a margin for floating-point error.
HALF_UNIT = 0.5001
_LEVEL_KEY_COLUMN_COUNT = 2
# Tolerances for floating-point error, relative to a value and to the unit of its last digit.
_RELATIVE_TOLERANCE = 1e-6
_UNIT_TOLERANCE = 1e-9
# A column with no more distinct values than this holds the settings of a designed experiment.
_MAX_DESIGN_LEVELS = 5
# Two columns are fully independent evidence if their ratio varies by this much within a group.
_INDEPENDENT_VARIATION = 0.2
_MIN_INDEPENDENCE = 0.01
# In a series that grows by a steady factor of 1.4 to 2.2, a term is near the sum of earlier ones.
_GROWTH_FACTOR = 1.8
_GROWTH_FACTOR_TOLERANCE = 0.4
_MAX_GROWTH_CHANGE = 0.1
# In choosing a row's best group, matching in every column is worth this factor in the p-value.
_FULL_MATCH_BONUS = 100


class Matches(NamedTuple):
    """How well rows match their groups. Each field has one entry per row.

    - `p_value`: the probability of so close a match by coincidence.
    - `sum_share`: the share of the row's numbers that equal the group's sum.
    - `match_share`: the share that equal either its sum or its mean.
    - `independent_sum_count`: the number of matching sums that are independent evidence.
    - `group_size`: the number of rows in the group.
    - `candidate_count`: the number of groups that were tried to find this one.
    """

    p_value: FloatArray
    sum_share: FloatArray
    match_share: FloatArray
    independent_sum_count: FloatArray
    group_size: FloatArray
    candidate_count: FloatArray


class _ColumnMatch(NamedTuple):
    """How one column's value in each candidate row compares with the row's group."""

    is_sum: BoolArray
    is_mean: BoolArray
    # The probability of the match by coincidence.
    probability: FloatArray
    group_sum: FloatArray
    value_count: FloatArray


def match_rows(
    columns: Sequence[FloatArray],
    factors: Sequence[IntArray],
    is_excluded: BoolArray,
    boundaries: Sequence[BoolArray],
) -> Matches:
    """Match each row of the numeric `columns` with its best group. With none, its p-value is 1.

    A group is a block of adjacent rows, or a level of one of `factors`. Each mask in `boundaries`
    marks rows that may delimit blocks. The rows in the mask `is_excluded` belong to no group.
    """
    columns = sort_by_precision(columns)
    candidates = [find_block_groups(columns[:KEY_COLUMN_COUNT], is_excluded, boundaries)]
    level_key_columns = columns[:_LEVEL_KEY_COLUMN_COUNT]
    for codes in factors:
        is_boundary = np.any(boundaries, axis=0)
        candidates.append(find_level_groups(codes, level_key_columns, is_excluded, is_boundary))

    rows = np.concatenate([groups.rows for groups in candidates])
    scores = [_score_groups(columns, is_excluded, batch) for batch in iter_batches(candidates)]
    all_matches = Matches(*np.hstack(scores))
    return _select_best_matches(all_matches, rows, len(is_excluded))


def _select_best_matches(matches: Matches, rows: IntArray, row_count: int) -> Matches:
    """Reduce `matches`, which has an entry for each of `rows`, to one entry per table row."""
    # An exact sum in every column, found without a search, is preferred to a partial match even
    # if the partial match has the smaller p-value.
    is_direct_sum = (matches.sum_share == 1) & (matches.candidate_count == 1)
    bonus_exponent = matches.match_share + np.where(is_direct_sum, 2, 0)
    adjusted_p_value = matches.p_value / _FULL_MATCH_BONUS**bonus_exponent
    # Sort by row, then by adjusted p-value, then by descending share of sums.
    order = np.lexsort((-matches.sum_share, adjusted_p_value, rows))
    matched_rows, first_indices = np.unique(rows[order], return_index=True)
    best_indices = order[first_indices]

    best = Matches(*np.zeros((len(Matches._fields), row_count)))
    best.p_value[:] = 1
    for best_field, field in zip(best, matches, strict=True):
        best_field[matched_rows] = field[best_indices]
    return best


def _score_groups(
    columns: Sequence[FloatArray], is_excluded: BoolArray, groups: CandidateGroups
) -> Matches:
    """Score every pair in `groups`. `columns` are sorted from the most precise to the least."""
    pair_count = len(groups.rows)
    p_value = groups.candidate_count.astype(float)
    filled_count, sum_count, match_count, independent_sum_count = np.zeros((4, pair_count))
    # A column's signature in a group is the mean of these pseudo-random numbers, weighted by the
    # column's values. Columns that are proportional in the group have the same signature.
    noise = np.sin(np.arange(len(is_excluded)) ** 2.0)
    earlier_signatures: list[FloatArray] = []

    for column in reversed(columns):
        is_included = np.isfinite(column) & ~is_excluded
        addends = np.where(is_included, column, 0)
        match = _compare_column(column, addends, is_included, groups)
        is_match = match.is_sum | match.is_mean
        has_values = match.value_count > 0
        filled_count += np.isfinite(column[groups.rows])
        sum_count += match.is_sum & has_values
        match_count += is_match & has_values

        # A copy of a single row is no evidence, and neither is a term of a geometric series.
        nonzero_count = groups.sum_groups((addends != 0).astype(float))
        pairs = np.flatnonzero(is_match & (nonzero_count > 1))
        pairs = pairs[~_is_in_geometric_series(column, groups.rows[pairs])]

        # A column that is nearly a multiple of a less precise one matches whenever that one does,
        # so its evidence is discounted.
        signatures = np.full(pair_count, np.inf)
        signatures[pairs] = groups.sum_groups(addends * noise)[pairs] / match.group_sum[pairs]
        distance = np.full(len(pairs), np.inf)
        for earlier in earlier_signatures:
            distance = np.fmin(distance, np.abs(signatures[pairs] - earlier[pairs]))
        earlier_signatures.append(signatures)
        variation = distance * np.sqrt(match.value_count[pairs])
        independence = np.fmin(variation / _INDEPENDENT_VARIATION, 1)

        probability = match.probability[pairs] / independence
        min_probability = _estimate_tie_probability(column, groups.rows[pairs])
        p_value[pairs] *= np.clip(probability, min_probability, 1)
        independent_sum_count[pairs] += match.is_sum[pairs] & (independence > _MIN_INDEPENDENCE)

    return Matches(
        p_value=p_value,
        sum_share=sum_count / np.maximum(filled_count, 1),
        match_share=match_count / np.maximum(filled_count, 1),
        independent_sum_count=independent_sum_count,
        group_size=groups.sum_groups((~is_excluded).astype(float)),
        candidate_count=groups.candidate_count.astype(float),
    )


def _compare_column(
    column: FloatArray, addends: FloatArray, is_included: BoolArray, groups: CandidateGroups
) -> _ColumnMatch:
    """Compare the value of `column` in each row of `groups` with its group's sum and mean."""
    values = column[groups.rows]
    magnitudes = np.abs(values)
    group_sum = groups.sum_groups(addends)
    value_count = groups.sum_groups(is_included.astype(float))
    sample = sample_finite_values(column)
    distinct_values = np.unique(sample)
    resolution = estimate_resolution(sample)
    # Both branches give the same result; the shorter array is faster.
    if len(values) < len(column):
        digit_unit = get_last_digit_unit(values)
    else:
        digit_unit = get_last_digit_unit(column)[groups.rows]
    float_tolerance = _RELATIVE_TOLERANCE * magnitudes

    # The values in the file are rounded, but their total may have been computed before rounding.
    sum_error = np.abs(group_sum - values)
    rounding_unit = np.maximum(digit_unit, resolution)
    accumulated_rounding = rounding_unit * np.sqrt(value_count) / 2
    sum_tolerance = np.minimum(accumulated_rounding, MAX_ROUNDING_ERROR * magnitudes)
    sum_tolerance += _UNIT_TOLERANCE * rounding_unit
    is_sum = (sum_error <= sum_tolerance) | (sum_error <= float_tolerance)

    # The probability is the width of the interval that matches, relative to the value. Scores in
    # thirds have many digits but few distinct values, so their spacing bounds that width.
    is_discrete = 1 < len(distinct_values) < len(sample) / 2
    spacing = np.diff(distinct_values).min() if is_discrete else 0
    finest_unit = np.minimum(digit_unit, resolution)
    sum_interval = np.maximum(finest_unit, np.maximum(2 * sum_error, spacing))
    sum_probability = sum_interval / magnitudes

    mean_error = np.abs(group_sum / value_count - values)
    mean_tolerance = np.maximum(np.minimum(digit_unit, 1) * HALF_UNIT, float_tolerance)
    is_mean = mean_error <= mean_tolerance

    # An integer mean, or the mean of a design's few settings, matches too easily to be evidence.
    is_informative = (digit_unit < 1) & (len(distinct_values) > _MAX_DESIGN_LEVELS)
    if (is_mean & is_informative).any():
        # So does the mean of equal values, as in a level of the column itself.
        deviations = np.where(is_included, column - sample.mean(), 0)
        mean_deviation = groups.sum_groups(deviations) / value_count
        group_variance = groups.sum_groups(deviations**2) / value_count - mean_deviation**2
        is_informative &= group_variance > _RELATIVE_TOLERANCE * sample.var()
    mean_interval = 2 * np.maximum(digit_unit, mean_error)
    mean_probability = np.where(is_mean & is_informative, mean_interval / sample.std(), 1)

    probability = np.where(is_sum, sum_probability, mean_probability)
    return _ColumnMatch(is_sum, is_mean, probability, group_sum, value_count)


def _estimate_tie_probability(column: FloatArray, rows: IntArray) -> FloatArray:
    """Estimate the share of other rows of `column` that have the same value as each of `rows`."""
    sample = sample_finite_values(column)
    values = column[rows]
    equal_count = np.searchsorted(sample, values, "right") - np.searchsorted(sample, values, "left")
    return np.asarray((equal_count - 1) / len(sample))


def _is_in_geometric_series(column: FloatArray, rows: IntArray) -> BoolArray:
    """Return a mask of the `rows` that continue a roughly doubling series, up or down `column`."""
    is_in_series = np.zeros(len(rows), bool)
    for direction in (1, -1):
        current = column[rows]
        previous = np.take(column, rows - direction, mode="wrap")
        before_previous = np.take(column, rows - 2 * direction, mode="wrap")
        growth = current / previous
        growth_change = current * before_previous / previous**2 - 1
        is_doubling = np.abs(growth - _GROWTH_FACTOR) < _GROWTH_FACTOR_TOLERANCE
        is_in_series |= is_doubling & (np.abs(growth_change) < _MAX_GROWTH_CHANGE)
    return is_in_series
