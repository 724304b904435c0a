"""Heuristics that recognise the time and the event of a survival study."""

import re
from collections.abc import Callable, Mapping

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn
from reportgen.immutable import immutable
from reportgen.scaffold.column_roles import split_words

_EVENT_WORD = re.compile(
    r"f?u?stat(us)?|events?|died|dead|deaths?|deceased|relapsed?|recur(red|rence)?|fail(ed|ure)?"
    r"|churn(ed)?|arrest(ed)?|censor(ed)?"
)
_TIME_WORD = re.compile(
    r"(f?u?|surv(ival)?)times?|days|weeks?|months|years|duration|tenure|followup"
)
_START_WORD, _STOP_WORD = re.compile(r"t?start|entry"), re.compile(r"t?stop|exit")
_EVENT_LEVEL = re.compile(r"true|yes|dead|died|deceased|death|event|failed|relapsed?|churned")
_MIN_DISTINCT_TIMES = 10


@immutable
class SurvivalColumns:
    """The `times`, with any start first, and the `event`, which `condition` completes."""

    times: tuple[str, ...]
    event: str
    condition: str = ""

    def format_response(self, quote_name: Callable[[str], str]) -> str:
        """Return the call of Surv(), with each column passed through `quote_name`."""
        return f"Surv({', '.join(map(quote_name, (*self.times, self.event)))}{self.condition})"


def guess_survival_columns(
    columns: Mapping[str, Column], response: str | None
) -> SurvivalColumns | None:
    """Return those of `columns` that are named and coded like a time and an event, if any.

    A requested `response` must be one of them.
    """

    def find_names(pattern: re.Pattern[str]) -> list[str]:
        names = (n for n in columns if any(map(pattern.fullmatch, split_words(n))))
        # A name that is only the keyword, such as "time", is the likeliest.
        return sorted(names, key=lambda name: (name != response, len(split_words(name))))

    def find_times(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in find_names(pattern) if _are_times(columns[name])]

    conditions = {name: _guess_condition(name, columns[name]) for name in find_names(_EVENT_WORD)}
    events = [(name, condition) for name, condition in conditions.items() if condition is not None]
    starts, stops = find_times(_START_WORD), find_times(_STOP_WORD)
    stops += [name for name in find_times(_TIME_WORD) if name not in starts]
    if not (events and stops):
        return None
    times, (event, condition) = (*starts[:1], stops[0]), events[0]
    if starts and (_get_numbers(columns[starts[0]]) >= _get_numbers(columns[stops[0]])).any():
        times = times[1:]
    has_many_times = len(np.unique(_get_numbers(columns[stops[0]]))) >= _MIN_DISTINCT_TIMES
    if not has_many_times or response not in (None, stops[0], event):
        return None
    return SurvivalColumns(times, event, condition)


def _get_numbers(column: Column) -> FloatArray:
    assert isinstance(column, NumericColumn)
    return column.values


def _are_times(column: Column) -> bool:
    return isinstance(column, NumericColumn) and not (column.origin or (column.values < 0).any())


def _guess_condition(name: str, column: Column) -> str | None:
    """Return the comparison, perhaps empty, that makes `column` an event; None if it is not one."""
    marks_censoring = any(word.startswith("censor") for word in split_words(name))
    if isinstance(column, CategoricalColumn):
        levels = [level for level in column.levels if _EVENT_LEVEL.fullmatch(level.lower())]
        if len(levels) != 1 or len(column.levels) not in (2, 3):
            return None
        return f" {'!=' if marks_censoring else '=='} '{levels[0]}'"
    codes = np.unique(column.values[~column.missing]).tolist()
    if codes == [0, 1]:
        return " == 0" if marks_censoring else ""
    return {(1, 2): "", (0, 1, 2): " == 2"}.get(tuple(codes)) if not marks_censoring else None
