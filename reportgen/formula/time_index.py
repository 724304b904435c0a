"""The order of rows in time: the `time` column, and the unit of a panel."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from reportgen.arrays import FloatArray, IntArray, combine_codes
from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn, to_categorical
from reportgen.data.raw_column import format_number_label
from reportgen.errors import ReportError
from reportgen.formula.level_matching import find_level
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable

_DAY = timedelta(days=1)
_EPOCH = datetime(1970, 1, 1)


@immutable
class TimeIndex:
    """The `column` that orders the rows, and the `unit` columns that identify a panel's series.

    The dataset is sorted by unit and then by time, so every sample of it is too.
    """

    column: str
    unit: tuple[str, ...] = ()

    def get_times(self, sample: Sample) -> FloatArray:
        """Return the time of each row of `sample` as a number."""
        return to_numeric_times(sample.get_column(self.column)).values

    def compute_positions(self, sample: Sample, max_lag: int) -> IntArray:
        """Return positions for the rows of `sample` whose differences count distinct times.

        That holds up to `max_lag`. Rows of different units are further apart than `max_lag`.
        """
        gaps = np.diff(np.unique(self.get_times(sample), return_inverse=True)[1])
        gaps[np.diff(compute_unit_codes(sample, self.unit)) != 0] = max_lag + 1
        return np.append(0, np.cumsum(np.minimum(gaps, max_lag + 1)))

    def get_origin(self, sample: Sample) -> datetime | None:
        """Return the date from which the times of `sample` count days; None if not dates."""
        return to_numeric_times(sample.dataset.columns[self.column].take(slice(0))).origin

    def to_absolute_time(self, sample: Sample, time: float) -> float:
        """Convert `time`, a value of `get_times` for `sample`, to one with a fixed origin."""
        return time + ((self.get_origin(sample) or _EPOCH) - _EPOCH) / _DAY

    def parse_end_time(self, sample: Sample, text: str) -> float:
        """Return the last value of `get_times` for `sample` that is not after the time `text`.

        A date includes its whole day. Raise `ReportError` if `text` is not of the column's type.
        """
        column, origin = sample.dataset.columns[self.column], self.get_origin(sample)
        if not origin and isinstance(column, CategoricalColumn) and column.level_values is None:
            return find_level(column.levels, text, self.column)
        try:
            if not origin:
                return float(text)
            moment = datetime.fromisoformat(text).replace(tzinfo=None)
        except ValueError:
            expected = "a date such as 2026-06-30" if origin else "a number"
            raise ReportError(
                f'"{text}" is not a value of "{self.column}". Write {expected}.'
            ) from None
        has_time_of_day = len(text) > len("2026-06-30")
        margin = timedelta(milliseconds=1)
        return (moment - origin + (margin if has_time_of_day else _DAY - margin)) / _DAY

    def format_time(self, sample: Sample, time: float) -> str:
        """Format `time`, a value of `get_times` for `sample`, as a date, level or number."""
        column = sample.dataset.columns[self.column]
        if origin := self.get_origin(sample):
            moment = origin + timedelta(seconds=round(time * 86_400))
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        if isinstance(column, CategoricalColumn) and column.level_values is None:
            return column.levels[int(time)]
        return format_number_label(float(time))


def to_numeric_times(column: Column) -> NumericColumn:
    """Convert `column` to numbers that increase with time.

    Levels become their numbers, their ISO 8601 dates, or otherwise their indices.
    """
    if isinstance(column, NumericColumn):
        return column
    level_values, origin = column.level_values, None
    if level_values is None:
        dates = pd.to_datetime(pd.Index(column.levels), format="ISO8601", errors="coerce", utc=True)
        level_values = np.arange(len(dates), dtype=float)
        if len(dates) and not dates.hasnans:
            level_values = np.asarray((dates - dates[0]) / pd.Timedelta(days=1))
            origin = dates[0].tz_localize(None).to_pydatetime()
    return NumericColumn(np.append(level_values, np.nan)[column.codes], origin=origin)


def compute_unit_codes(sample: Sample, columns: tuple[str, ...]) -> IntArray:
    """Return a code for each row's combination of `columns` in `sample`; blank is a level too."""
    codes = (to_categorical(sample.get_column(name)).codes + 1 for name in columns)
    return combine_codes(np.zeros(len(sample), np.intp), *codes)
