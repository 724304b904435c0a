"""Table layout: column widths, decimal alignment, and splitting of tables wider than the page.

Widths are in em, estimated for a Times-like font.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby, pairwise

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.tables import Column, FormattedCell, Table, format_column
from reportgen.document.text import Text, to_plain_text
from reportgen.formatting import NumberStyle
from reportgen.immutable import immutable

_MAX_JOINED_ROWS = 6
COLUMN_GAP = 1.2
INDENT = 1.0
_BOLD_WIDTH_RATIO = 1.06
_MIN_TEXT_WIDTH = 11.0
_MAX_WRAPPED_CELL_WIDTH = 9.0  # for text in a numeric column
# (align on decimal points, minimum text width), tried in order until the table needs no split.
# Numbers of very different magnitudes are narrower right-aligned. The last entry is the fallback.
_LAYOUT_ATTEMPTS = (
    (True, _MIN_TEXT_WIDTH),
    (False, _MIN_TEXT_WIDTH),
    (False, 7.5),
    (True, _MIN_TEXT_WIDTH),
)
_INTEGER_PART = re.compile(r"[^\d.]*[\d,]*")


@immutable
class ColumnLayout:
    """A formatted column with its preferred and minimum widths."""

    header: Text
    spanner: Text
    numeric: bool
    cells: list[FormattedCell]
    pads: list[float]  # right padding of each cell, which aligns the decimal points
    width: float  # without the gap between columns
    min_width: float
    apart: bool = False  # indents a text column that follows a numeric one (CSS class "apart")


@immutable
class TableLayout:
    """A laid-out table, or one part of a split table. The note belongs under the last part."""

    table: Table
    columns: list[ColumnLayout]
    continued: bool
    last: bool
    aligned: bool  # on the decimal points
    font_size: float = 0  # in points; 0 if the format has a fixed size

    @property
    def heading_rows(self) -> set[int]:
        """The indices of the unindented rows that precede an indented row."""
        pairs = enumerate(pairwise(self.columns[0].cells))
        return {i for i, (cell, below) in pairs if below.indented and not cell.indented}

    @property
    def joined_rows(self) -> set[int]:
        """The indices of the heading rows, and of the rows followed by a blank first cell.

        The next row needs such a row's label. Groups beyond `_MAX_JOINED_ROWS` can still break.
        """
        rows, label_index = self.heading_rows, 0
        for i, cell in enumerate(self.columns[0].cells):
            if cell.text:
                label_index = i
            elif 0 < i - label_index < _MAX_JOINED_ROWS:
                rows.add(i - 1)
        return rows

    @property
    def spanners(self) -> list[tuple[Text, int]]:
        """(text, column count) for each run of equal spanners; empty if there is no spanner."""
        runs = [(text, len(list(run))) for text, run in groupby(c.spanner for c in self.columns)]
        return runs if any(text for text, _ in runs) else []


def split_table(table: Table, style: NumberStyle, width_em: float) -> list[TableLayout]:
    """Format `table` in the number `style` and split it into parts at most `width_em` wide."""
    table = table.truncated
    for aligned, min_text_width in _LAYOUT_ATTEMPTS:
        stub, *rest = _layout_columns(table, style, aligned, min_text_width)
        available_width = width_em - stub.min_width
        if len(_pack_columns(rest, available_width)) == 1:
            break
    groups = _pack_columns_evenly(rest, available_width)
    return [
        TableLayout(
            table, _shrink_columns([stub, *group], width_em), i > 0, i == len(groups) - 1, aligned
        )
        for i, group in enumerate(groups)
    ]


def split_at_best_size(
    table: Table, style: NumberStyle, widths_em: Mapping[float, float]
) -> list[TableLayout]:
    """Lay out `table` in the number `style` at the largest font size that suits it.

    `widths_em` maps each font size, in descending order, to the page width. A smaller size is used
    only if it gives fewer parts, or keeps paired rows aligned on the decimal point.
    """

    def compute_penalty(parts: list[TableLayout]) -> tuple[int, bool]:
        return len(parts), bool(table.paired_rows) and not parts[0].aligned

    best: list[TableLayout] = []
    for font_size, width_em in widths_em.items():
        parts = split_table(table, style, width_em)
        if not best or compute_penalty(parts) < compute_penalty(best):
            best = [replace(part, font_size=font_size) for part in parts]
        if compute_penalty(best) == (1, False):
            break
    return best


def _layout_columns(
    table: Table, style: NumberStyle, aligned: bool, min_text_width: float
) -> list[ColumnLayout]:
    columns = [_layout_column(column, style, aligned, min_text_width) for column in table.columns]
    for i, (previous, column) in enumerate(pairwise(columns), 1):
        if previous.numeric and not column.numeric:
            width, min_width = column.width + INDENT, column.min_width + INDENT
            columns[i] = replace(column, width=width, min_width=min_width, apart=True)
    runs = (list(run) for _, run in groupby(columns, key=lambda column: column.spanner))
    return [column for run in runs for column in _widen_to_spanner(run)]


def _widen_to_spanner(run: list[ColumnLayout]) -> list[ColumnLayout]:
    """Widen the columns of `run` equally until their common spanner fits."""
    spanner, gaps = to_plain_text(run[0].spanner), COLUMN_GAP * (len(run) - 1)
    shortfall = estimate_text_width(spanner) - gaps - sum(column.width for column in run)
    min_shortfall = _measure_longest_word(spanner) - gaps - sum(column.min_width for column in run)
    extra, min_extra = max(shortfall, min_shortfall, 0) / len(run), max(min_shortfall, 0) / len(run)
    return [replace(c, width=c.width + extra, min_width=c.min_width + min_extra) for c in run]


def _measure_longest_word(text: str) -> float:
    return min(max(map(estimate_text_width, text.split()), default=0.0), _MIN_TEXT_WIDTH)


def _pack_columns_evenly(
    columns: list[ColumnLayout], available_width: float
) -> list[list[ColumnLayout]]:
    """Pack `columns` into the minimum number of parts, with widths as equal as possible."""
    greedy = _pack_columns(columns, available_width)
    target_width = math.fsum(column.min_width + COLUMN_GAP for column in columns) / len(greedy)
    while len(greedy) > 1 and target_width < available_width:
        if len(balanced := _pack_columns(columns, target_width)) == len(greedy):
            return balanced
        target_width *= 1.05
    return greedy


def _layout_column(
    column: Column, style: NumberStyle, aligned: bool, min_text_width: float
) -> ColumnLayout:
    cells = format_column(column, style)
    texts = [to_plain_text(cell.text) for cell in cells]
    numeric = column.kind != "text"
    fraction_widths = [
        estimate_text_width(_INTEGER_PART.sub("", text, count=1))
        if aligned and numeric and cell.numeric
        else None
        for cell, text in zip(cells, texts, strict=True)
    ]
    max_fraction_width = max((w for w in fraction_widths if w is not None), default=0.0)
    pads = [0.0 if w is None else round(max_fraction_width - w, 2) for w in fraction_widths]
    widths = [_measure_cell(cell, pad) for cell, pad in zip(cells, pads, strict=True)]
    body_width = max(widths, default=0.0)
    header = to_plain_text(column.header)
    min_cell_widths = (
        min(width, max(_measure_longest_word(text), min_text_width / 2)) if cell.wraps else width
        for cell, text, width in zip(cells, texts, widths, strict=True)
    )
    min_width = max(min_cell_widths, default=0.0) if numeric else min(body_width, min_text_width)
    min_width = max(min_width, _measure_longest_word(header))
    width = max(body_width, estimate_text_width(header))
    return ColumnLayout(column.header, column.spanner, numeric, cells, pads, width, min_width)


def _measure_cell(cell: FormattedCell, pad: float) -> float:
    width = estimate_text_width(to_plain_text(cell.text))
    if cell.strong:
        width *= _BOLD_WIDTH_RATIO
    width += pad
    if cell.indented:
        width += INDENT
    return min(width, _MAX_WRAPPED_CELL_WIDTH) if cell.wraps else width


def _pack_columns(columns: list[ColumnLayout], available_width: float) -> list[list[ColumnLayout]]:
    """Pack `columns` greedily into parts, keeping those of one spanner together if they fit."""
    groups: list[list[ColumnLayout]] = [[]]
    used_width = 0.0
    for spanner, run in groupby(columns, key=lambda column: column.spanner):
        members = list(run)
        keep_together = (
            spanner and sum(c.min_width + COLUMN_GAP for c in members) <= available_width
        )
        for unit in [members] if keep_together else [[member] for member in members]:
            required_width = sum(column.min_width + COLUMN_GAP for column in unit)
            if groups[-1] and used_width + required_width > available_width:
                groups.append([])
                used_width = 0.0
            groups[-1] += unit
            used_width += required_width
    return groups


def _shrink_columns(columns: list[ColumnLayout], width_em: float) -> list[ColumnLayout]:
    """Shrink `columns` towards their minimum widths to fit `width_em`; the widest shrink most."""
    free_width = width_em - COLUMN_GAP * (len(columns) - 1) - sum(c.min_width for c in columns)
    requested = [column.width - column.min_width for column in columns]
    if sum(requested) <= free_width:
        return columns
    # Square-root weights make a column of sentences wrap before a column of short labels does.
    resized = list(columns)
    order = sorted(range(len(columns)), key=requested.__getitem__)
    for position, i in enumerate(order):
        total_weight = sum(math.sqrt(requested[j]) for j in order[position:])
        allocated = (
            min(requested[i], max(free_width, 0) * math.sqrt(requested[i]) / total_weight)
            if total_weight
            else 0
        )
        free_width -= allocated
        resized[i] = replace(columns[i], width=columns[i].min_width + allocated)
    return resized
