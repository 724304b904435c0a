"""Detect aggregate periods in a time series, such as the year 2020 among 2020-01 to 2020-12."""

import re

import numpy as np
import pandas as pd

from reportgen.arrays import BoolArray
from reportgen.data.raw_column import RawColumn

# The three groups are the text before the year, the year, and the text after it.
_PERIOD = r"^(\D*|[\d./-]*[./-])((?:18|19|20)\d\d)([^\d.].{0,8}|\d\d|)$"
# Quarters, months, weeks or days.
_PERIODS_PER_YEAR = (4, 12, 52, 53, 365, 366)


def find_aggregate_periods(column: RawColumn) -> BoolArray:
    """Return a mask of the rows of `column` whose period is longer than the series' finest one."""
    no_rows = np.zeros(column.size, bool)
    if not re.match(_PERIOD, column.format_cell(0)):
        return no_rows

    # Each series below has one entry for each unique string.
    column = column.to_strings()
    parts = pd.Series(column.unique_strings.to_pylist()).str.extract(_PERIOD)
    years = parts[1]
    subperiods = (parts[0] + parts[2]).fillna("")
    # "-01" has the shape "-0", and " Q1" the shape " a0".
    shapes = subperiods.replace([r"[^\W\d]+", r"\d+"], ["a", "0"], regex=True)
    finest_shape = subperiods.groupby(shapes).nunique().idxmax()
    is_finest = shapes == finest_shape
    is_aggregate = ~is_finest & years.notna()
    periods_per_year = subperiods[is_finest].nunique()
    if periods_per_year not in _PERIODS_PER_YEAR:
        return no_rows

    # A year must be complete, with all its periods equally frequent. Among irregular dates, a bare
    # year is only a date whose day is unknown.
    row_counts = column.count_strings()
    has_usual_count = row_counts == np.median(row_counts[is_finest])
    period_count_by_year = years[is_finest & has_usual_count].value_counts()
    is_in_complete_year = years.map(period_count_by_year) == periods_per_year
    if not (is_aggregate & is_in_complete_year).any():
        return no_rows

    # Full dates are a regular series only if the same days recur in another year.
    has_day_and_month = str(finest_shape).count("0") >= 2
    if has_day_and_month and years[is_in_complete_year].nunique() < 2:
        return no_rows
    return column.to_row_mask(is_aggregate.to_numpy())
