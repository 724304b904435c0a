"""The decimals of a table in a short layout, which are fewer than those of the full layout."""

import math
from collections.abc import Sequence
from dataclasses import replace

from reportgen.document.tables import Cell, Column, Table
from reportgen.formatting import NumberStyle

_MAX_DECIMALS = 6
_MAX_EVEN_DECIMALS = 3
_MAX_ROW_COUNT = 1_000  # a longer table is printed in part, and is unrounded in a workbook


def choose_decimals(std_error: float) -> int:
    """Return the decimals of an estimate with the positive `std_error`, as sentences print it."""
    if std_error < 0.01:
        return 1 - math.floor(math.log10(float(f"{std_error:.1e}")))
    return 2 if std_error < 100 else 0


def round_table(table: Table, style: NumberStyle) -> Table:
    """Return `table` with fixed decimals in each column that has standard errors.

    In APA `style` all such columns have the same decimals, unless a row needs more than
    `_MAX_EVEN_DECIMALS`. A cell that already has fixed decimals keeps them.
    """
    if len(table) > _MAX_ROW_COUNT:
        return table
    min_decimals = 0
    if style.apa:
        errors = [e for column in table.columns for e in column.errors if 0 < e < math.inf]
        needed = (max(choose_decimals(e) - (e < 0.01), 0) for e in errors)
        min_decimals = max((d for d in needed if d <= _MAX_EVEN_DECIMALS), default=0)
    return replace(
        table, columns=tuple(_round_column(c, min_decimals, style.apa) for c in table.columns)
    )


def _round_column(column: Column, min_decimals: int, is_apa: bool) -> Column:
    if not len(column.errors):
        return column
    errors: Sequence[float] = [*column.errors[:], *[math.nan] * len(column.entries)]

    def round_cell(cell: Cell, error: float) -> Cell:
        if cell.decimals is not None or not 0 < error < math.inf:
            return cell
        decimals = max(min_decimals, choose_decimals(error) - (is_apa and error < 0.01))
        return replace(cell, decimals=decimals) if decimals <= _MAX_DECIMALS else cell

    return replace(column, entries=list(map(round_cell, column.to_cells(), errors)))
