"""Tables of unrounded values, with their truncation and number formatting."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from reportgen.document.text import Text, join_text
from reportgen.document.truncation import select_round_robin
from reportgen.formatting import NumberKind, NumberStyle, format_list
from reportgen.immutable import immutable

_MAX_GROUPS_NAMED = 3


@immutable
class Cell:
    """A value with formatting that overrides or extends its column's."""

    value: float | Text | None
    kind: NumberKind | None = None  # overrides the column's kind
    mark: str = ""  # printed after the value, such as "†" or "**"
    bracketed: bool = False  # printed in parentheses, as a standard error under its estimate
    strong: bool = False
    indented: bool = False
    decimals: int | None = None  # overrides every rounding rule
    wraps: bool = False  # text in a numeric column that may wrap


Entry = Cell | float | Text | None


class ArrayEntries(Sequence[Any]):
    """A sequence view of an array that converts items to Python values on access."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: int | slice) -> Any:
        return self.array[rows].tolist() if isinstance(rows, slice) else self.array.item(rows)


@immutable
class Column:
    """A table column. `kind` selects the number format of its entries."""

    header: Text
    kind: NumberKind
    entries: Sequence[Entry]
    spanner: Text = ""  # a header that spans adjacent columns with the same spanner
    errors: Sequence[float] = ()  # standard errors; each entry is rounded to its error's 3rd digit
    workbook_only: bool = False

    def to_cells(self) -> list[Cell]:
        """Return the entries, each wrapped in a `Cell` unless it already is one."""
        return [e if isinstance(e, Cell) else Cell(e) for e in self.entries]

    def take(self, rows: Sequence[int]) -> "Column":
        """Return the column restricted to the indices in `rows`."""
        errors = [self.errors[i] for i in rows if i < len(self.errors)]
        return replace(self, entries=[self.entries[i] for i in rows], errors=errors)


@immutable
class Ranking:
    """Row priorities for truncation: rows with higher `values` are retained first."""

    values: Sequence[float]
    phrase: str  # such as "those that change most"


@immutable
class Table:
    """A table. The first column holds the row labels and is repeated if the table is split."""

    name: str  # unique in the report, and safe as a file or sheet name
    caption: Text
    columns: tuple[Column, ...]
    notes: tuple[Text, ...] = ()
    rules_above: frozenset[int] = frozenset()  # rows that start a new group
    paired_rows: int = 0  # number of leading row pairs that a page break must not split
    row_limit: int | None = None  # applies to page formats; a workbook has every row
    # Each row's term, for round-robin selection under `row_limit`. None is always retained.
    row_groups: Sequence[str | None] = ()
    ranking: Ranking | None = None
    rows_not_built: int = 0  # rows that were skipped because no workbook is written

    def __len__(self) -> int:
        return len(self.columns[0].entries)

    @cached_property
    def truncated(self) -> "Table":
        """The table for page formats: limited to `row_limit`, without workbook-only columns.

        The heading of a retained indented row is retained too, and a pair counts as one row.
        """
        columns = tuple(column for column in self.columns if not column.workbook_only)
        max_rows = self.row_limit or len(self)
        if len(self) + self.rows_not_built <= max_rows:
            return replace(self, columns=columns)
        if self.row_groups or self.ranking:
            rows, truncation_note = self._select_rows(max_rows)
        else:
            rows = list(range(max_rows))
            truncation_note = f"The first {max_rows:,} of {len(self) + self.rows_not_built:,} rows"
        notes = self.notes
        if truncation_note:
            notes += (f"{truncation_note}; the .xlsx output holds all.",)
        return Table(
            self.name,
            self.caption,
            tuple(column.take(rows) for column in columns),
            notes,
            frozenset(bisect_left(rows, i) for i in self.rules_above) - {0, len(rows)},
            bisect_left(rows, 2 * self.paired_rows) // 2,
        )

    def _select_rows(self, max_rows: int) -> tuple[list[int], str]:
        """Return the retained row indices and the truncation note ("" if no row is dropped)."""
        groups = self.row_groups or [""] * len(self)
        paired_end = 2 * self.paired_rows
        headings, heading_row = {}, 0
        for i, entry in enumerate(self.columns[0].entries):
            if isinstance(entry, Cell) and entry.indented:
                headings[i] = heading_row
            else:
                heading_row = i
        dependent_rows = {*headings.values(), *range(1, paired_end, 2)}
        candidates = [
            i for i, group in enumerate(groups) if group is not None and i not in dependent_rows
        ]
        candidate_groups = [groups[i] for i in candidates]
        ranking = [self.ranking.values[i] for i in candidates] if self.ranking else []
        selected = [candidates[i] for i in select_round_robin(candidate_groups, max_rows, ranking)]
        rows = {*selected, *(i for i, group in enumerate(groups) if group is None)}
        rows |= {headings[i] for i in rows if i in headings}
        rows |= {i + 1 for i in selected if i < paired_end}
        selected_counts = Counter(groups[i] for i in selected)
        return sorted(rows), self._describe_truncation(selected_counts, Counter(candidate_groups))

    def _describe_truncation(
        self, selected: Counter[str | None], total: Counter[str | None]
    ) -> str:
        """Return the truncation note, given the `selected` and `total` row counts of each group."""
        truncated = [group for group in total if selected[group] < total[group]]
        if not truncated and not self.rows_not_built:
            return ""
        if 0 < len(truncated) <= _MAX_GROUPS_NAMED and all(g and selected[g] for g in truncated):
            counts = format_list(
                f"{selected[g]:,} of the {total[g]:,} rows of {g}" for g in truncated
            )
        else:
            counts = f"{selected.total():,} of {total.total() + self.rows_not_built:,} rows"
        criterion = f", {self.ranking.phrase}" if self.ranking else ""
        return f"Shown are {counts}{criterion}"


@immutable
class FormattedCell:
    """A cell's display text and style flags."""

    text: Text
    numeric: bool
    strong: bool = False
    indented: bool = False
    wraps: bool = False


def format_column(column: Column, style: NumberStyle) -> list[FormattedCell]:
    """Format the cells of `column` in the number `style`, identically for every page format."""
    cells = column.to_cells()
    values = (c.value for c in cells if c.kind is None and isinstance(c.value, int | float))
    decimals = style.choose_decimals(values, column.kind)
    formatted = []
    errors = [] if style.apa else _equalize_errors(column.errors[: len(cells)])
    for cell, error in zip(cells, errors + [math.nan] * len(cells), strict=False):
        numeric = isinstance(cell.value, int | float)
        if isinstance(cell.value, str | tuple):
            text = join_text((cell.value, cell.mark), "") if cell.mark else cell.value
        else:
            kind = cell.kind or column.kind
            if cell.value is not None and cell.decimals is not None:
                text = style.format_to_decimals(cell.value, kind, cell.decimals)
            elif cell.value is not None and error > 0:
                text = style.format_to_precision(cell.value, error, 3)
            else:
                text = style.format(cell.value, kind, None if cell.kind else decimals)
            text = text and (f"({text})" if cell.bracketed else text) + cell.mark
        formatted.append(FormattedCell(text, numeric, cell.strong, cell.indented, cell.wraps))
    return formatted


def _equalize_errors(errors: Sequence[float]) -> list[float]:
    """Replace positive `errors` by their minimum if all are within a factor of 10.

    Rows of similar precision then have the same number of decimals.
    """
    positive = [error for error in errors if error > 0]
    is_similar = positive and max(positive) < 10 * min(positive)
    return [min(positive) if is_similar and error > 0 else error for error in errors]
