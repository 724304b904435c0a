"""The layout and drawing of columns of text beside a panel's axes, as in a forest plot."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import TextColumn
from reportgen.immutable import immutable
from reportgen.render.figures.painter import Painter
from reportgen.render.figures.scales import wrap_text
from reportgen.render.figures.theme import RULE_COLOUR, TICK_SIZE

HEADER_HEIGHT = 14.0
_GAP, _INDENT = 9.0, 7.0
_BOLD_WIDTH_FACTOR = 1.1
_MAX_WIDTH_FRACTION = 0.24  # of the panel's width, for a column of labels or a header


@immutable
class PlacedText:
    """One cell, whose left edge is at `x` points in its panel. `row` is None for a header."""

    text: str
    x: float
    row: int | None
    is_bold: bool


@immutable
class TextColumnLayout:
    """The `cells` of a panel, and the span from `axes_left` to `axes_right` that they leave."""

    cells: Sequence[PlacedText]
    axes_left: float
    axes_right: float


def layout_text_columns(
    columns: Sequence[TextColumn], peers: Sequence[Sequence[TextColumn]], width: float
) -> TextColumnLayout:
    """Lay out `columns` in a panel of `width` points. The first is left-aligned, the rest right.

    Each is as wide as the widest at its index in `peers`, the columns of every panel of the figure.
    """
    cells: list[PlacedText] = []
    left, right = 1.0, width - 3
    before = [i for i, column in enumerate(columns) if not column.is_after_axes]
    after = [i for i, column in enumerate(columns) if column.is_after_axes]
    for index in (*before, *reversed(after)):
        column, is_stub = columns[index], index == 0
        column_width = (_INDENT if is_stub else 0) + max(
            _measure_text(cell)
            for peer in peers
            for other in peer[index : index + 1]
            for cell in _list_cells(other, is_stub, width)
        )
        start = right - column_width if column.is_after_axes else left
        for cell in _list_cells(column, is_stub, width):
            indent = 0 if cell.is_bold else _INDENT
            offset = indent if is_stub else column_width - _measure_text(cell)
            cells.append(replace(cell, x=start + offset))
        if column.is_after_axes:
            right -= column_width + _GAP
        else:
            left += column_width + _GAP
    return TextColumnLayout(cells, left + _GAP / 2, right)


def _list_cells(column: TextColumn, is_stub: bool, panel_width: float) -> list[PlacedText]:
    """Return the header and the filled cells of `column` at x = 0, with long names truncated."""
    max_width = _MAX_WIDTH_FRACTION * panel_width / (1 if is_stub or column.is_after_axes else 2)
    cells = [PlacedText(wrap_text(column.header, max_width, TICK_SIZE, 1), 0, None, True)]
    for row, text in enumerate(column.texts):
        if text:
            fitted = wrap_text(text, max_width, TICK_SIZE, 1) if is_stub else text
            cells.append(PlacedText(fitted, 0, row, row in column.heading_rows))
    return cells


def _measure_text(cell: PlacedText) -> float:
    return TICK_SIZE * estimate_text_width(cell.text) * (_BOLD_WIDTH_FACTOR if cell.is_bold else 1)


def draw_text_columns(
    painter: Painter, cells: Sequence[PlacedText], left: float, width: float
) -> None:
    """Draw `cells` and a header rule with `painter`, in the panel at `left` of `width` points."""
    _, bottom, _, top = painter.box
    for cell in cells:
        y = top + 4
        if cell.row is not None:
            y = bottom + float(painter.y.normalize([cell.row])[0]) * (top - bottom) - TICK_SIZE / 3
        painter.draw_text(
            cell.text, left + cell.x, y, TICK_SIZE, "bold" if cell.is_bold else "normal"
        )
    painter.draw_lines([np.array([[left + 1, top], [left + width - 1, top]])], RULE_COLOUR, 0.55)
