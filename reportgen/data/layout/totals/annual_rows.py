"""Detect annual means or sums that are coded as an extra month, such as month 13."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.layout.totals.column_statistics import estimate_resolution, sample_finite_values

_MONTHS = np.arange(1, 13)
# A column is screened in this many leading rows, and in an evenly spaced sample.
_HEAD_ROWS = 1000
# A year with no more distinct values than this may be a design, whose centre point is its mean.
_MAX_DESIGN_LEVELS = 5
# A mean weighted by days differs from the plain mean by up to this many standard deviations.
_WEIGHTING_TOLERANCE = 0.03
_MIN_MATCHING_YEAR_SHARE = 0.75
_MIN_MATCHING_COLUMN_SHARE = 0.5
_MAX_P_VALUE = 1e-3


def find_annual_rows(months: FloatArray, numbers: Sequence[FloatArray]) -> BoolArray:
    """Return a mask of the rows whose `months` is not 1 to 12, if they summarise their years.

    `numbers` are the columns to compare. The mask is empty unless `months` holds all of 1 to 12 and
    one other code.
    """
    no_rows = np.zeros(len(months), bool)
    sample = np.append(months[:_HEAD_ROWS], sample_finite_values(months))
    if not np.isin(_MONTHS, sample).all() or len(np.setdiff1d(sample, _MONTHS)) > 1:
        return no_rows
    is_annual = ~np.isin(months, _MONTHS)
    if not 0 < is_annual.mean() < 0.5 or len(np.unique(months)) != len(_MONTHS) + 1:
        return no_rows
    other_columns = [values for values in numbers if values is not months]
    for annual_rows, month_rows in _iter_year_groupings(months, is_annual):
        p_values = [
            p_value
            for values in other_columns
            if (p_value := _test_column(values[annual_rows], values[month_rows])) is not None
        ]
        match_count = sum(p_value < 1 for p_value in p_values)
        is_majority = match_count >= _MIN_MATCHING_COLUMN_SHARE * len(p_values)
        if is_majority and np.prod(p_values) < _MAX_P_VALUE:
            return is_annual
    return no_rows


def _iter_year_groupings(
    months: FloatArray, is_annual: BoolArray
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield candidate pairings of annual rows with a matrix of their twelve monthly rows."""
    annual_rows = np.flatnonzero(is_annual)
    # The months are directly above or below their annual row.
    for direction in (-1, 1):
        month_rows = np.clip(annual_rows[:, None] + direction * _MONTHS, 0, len(months) - 1)
        is_complete = (np.sort(months[month_rows], axis=1) == _MONTHS).all(axis=1)
        yield annual_rows[is_complete], month_rows[is_complete]
    # In any other order, the nth occurrence of each month belongs to the nth annual row.
    rows_by_month = [np.flatnonzero(months == month) for month in _MONTHS]
    year_count = min(len(annual_rows), *map(len, rows_by_month))
    yield annual_rows[:year_count], np.column_stack([rows[:year_count] for rows in rows_by_month])


def _test_column(annual: FloatArray, monthly: FloatArray) -> float | None:
    """Return the p-value of `annual` as the means or sums of the rows of the matrix `monthly`.

    It is 1 if too few years match, and None if no year has enough distinct values to be tested.
    """
    distinct_counts = (np.diff(np.sort(monthly, axis=1), axis=1) > 0).sum(axis=1) + 1
    is_testable = (distinct_counts > _MAX_DESIGN_LEVELS) & np.isfinite(annual + monthly.sum(axis=1))
    if not is_testable.any():
        return None
    annual, monthly = annual[is_testable], monthly[is_testable]
    errors = np.fmin(np.abs(monthly.mean(axis=1) - annual), np.abs(monthly.sum(axis=1) - annual))
    resolution = estimate_resolution(np.append(monthly, annual))
    deviations = monthly.std(axis=1)
    is_match = errors <= np.maximum(resolution, _WEIGHTING_TOLERANCE * deviations)
    if is_match.mean() < _MIN_MATCHING_YEAR_SHARE:
        return 1.0
    # An ordinary month is within e of the mean with a probability below e over the SD.
    probabilities = np.fmin(np.maximum(errors, resolution / 2) / deviations, 1)
    return float(np.prod(probabilities[is_match]))
