"""The rows of a sheet or text file, as lists of strings."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from reportgen.data.types.date_formats import is_date
from reportgen.data.types.inference_context import quote_values
from reportgen.data.types.number_formats import detect_number_format

SAMPLE_ROW_COUNT = 300
# The placeholder for a spreadsheet formula that was saved without its value.
UNCALCULATED_FORMULA = "=(not calculated)"
_HORIZONTAL_RULE = re.compile(r"[-=_+|: ]{3,}")


class Row(NamedTuple):
    """Trimmed cells, and the line or sheet row on which they start."""

    line: int
    cells: list[str]


@lru_cache(maxsize=2**13)
def is_number_or_date(cell: str) -> bool:
    """Return whether `cell` is a number or a date in any recognised format."""
    return detect_number_format(cell) is not None or is_date(cell)


def get_filled_cells(cells: Sequence[str]) -> list[str]:
    """Return the non-empty strings in `cells`."""
    return [cell for cell in cells if cell]


def is_blank_row(cells: list[str]) -> bool:
    """Return whether each of `cells` is empty or a horizontal rule, such as -----."""
    return all(map(_HORIZONTAL_RULE.fullmatch, get_filled_cells(cells)))


def has_gap_between(upper: Row, lower: Row) -> bool:
    """Return whether at least one line lies between the starts of `upper` and `lower`."""
    return lower.line > upper.line + 1


def quote_row(row: Row) -> str:
    """Format the non-empty cells of `row` for a message."""
    return quote_values([", ".join(get_filled_cells(row.cells))])
