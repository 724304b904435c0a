"""The values of weekday(), month(), quarter() and year()."""

import numpy as np

from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn
from reportgen.errors import ReportError
from reportgen.formula.time_index import to_numeric_times
from reportgen.formula.time_terms import TimeTerm

# The standard library's names follow the locale, and history stores these levels.
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"
_LEVELS = {"weekday": _WEEKDAYS, "month": _MONTHS, "quarter": "Q1 Q2 Q3 Q4"}
_EPOCH_YEAR, _EPOCH_WEEKDAY = 1970, 3


def compute_calendar_column(term: TimeTerm, source: Column) -> Column:
    """Return the calendar `term` of the dates in `source`: a number for year(), else a factor."""
    dates = to_numeric_times(source)
    if dates.origin is None and not dates.missing.all():
        raise ReportError(
            f'{term.name} needs dates, and "{term.source}" has none. Choose a column of dates, or '
            "set `type: date` under its name in variables."
        )
    offsets = np.round(np.nan_to_num(dates.values) * 86_400_000).astype("m8[ms]")
    moments = np.datetime64(dates.origin or "1970", "ms") + offsets
    months = moments.astype("M8[M]").astype(np.int64)
    description = f"The {term.function} of {term.source}"
    if term.function == "year":
        years = np.where(dates.missing, np.nan, _EPOCH_YEAR + months // 12)
        return NumericColumn(years, description)
    if term.function == "weekday":
        codes = (moments.astype("M8[D]").astype(np.int64) + _EPOCH_WEEKDAY) % 7
    else:
        codes = months % 12 // (3 if term.function == "quarter" else 1)
    levels = tuple(_LEVELS[term.function].split())
    return CategoricalColumn(np.where(dates.missing, -1, codes), levels, description)
