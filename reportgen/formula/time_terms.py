"""The syntax of lag() and the calendar functions.

Each call defines a column of its own, named as in `lag(ads, 2)`. `analysis/inputs/` computes it, so
the design, the effects and the stored coding treat it as any other column.
"""

import re

from reportgen.errors import ReportError
from reportgen.immutable import immutable

CALENDAR_FUNCTIONS = ("weekday", "month", "quarter", "year")
TIME_FUNCTIONS = ("lag", *CALENDAR_FUNCTIONS)
TIME_CALL = re.compile(rf"({'|'.join(TIME_FUNCTIONS)})\s*\((.*)\)", re.DOTALL)
MAX_LAG = 100_000

_LAG_NAME = re.compile(r"lag\((.+), ([0-9]+)\)", re.DOTALL)
_QUOTED_OR_DELIMITER = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|[(),]""")


@immutable
class TimeTerm:
    """The column that results from applying `function` to the column `source`."""

    function: str
    source: str
    lag: int = 0  # the number of distinct times to go back; 0 for a calendar function

    @property
    def name(self) -> str:
        return f"lag({self.source}, {self.lag})" if self.lag else f"{self.function}({self.source})"


def parse_lag_name(name: str) -> TimeTerm | None:
    """Return the lag that defines the column `name`, or None if it is another column."""
    match = _LAG_NAME.fullmatch(name)
    return TimeTerm("lag", match[1], int(match[2])) if match else None


def find_closing_bracket(text: str, start: int) -> int:
    """Return the index in `text` of the bracket that closes the one just before `start`."""
    depth = 1
    for token in _QUOTED_OR_DELIMITER.finditer(text, start):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            return token.start()
    raise ReportError("a bracket is never closed. Add the missing ).")


def parse_lag_arguments(arguments: str) -> tuple[str, int]:
    """Split the `arguments` of lag() into the text of its operand and the lag, by default 1."""
    depth, comma_index = 0, None
    for token in _QUOTED_OR_DELIMITER.finditer(arguments):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == "," and not depth:
            comma_index = token.start()
    if comma_index is None:
        return arguments, 1
    count = re.fullmatch(r"\s*(?:[kn]\s*=\s*)?([0-9]{1,9})\s*", arguments[comma_index + 1 :])
    if not count or not 1 <= int(count[1]) <= MAX_LAG:
        raise ReportError(
            f"the lag in lag({arguments}) must be one integer from 1 to {MAX_LAG:,}. For several "
            "lags, write lag(x, 1) + lag(x, 2)."
        )
    return arguments[:comma_index].strip(), int(count[1])
