"""Figure layout: the positions of panels, axes, labels and legends, in points."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import Contours, Diagram, Figure, Labels, Panel, Region
from reportgen.immutable import immutable
from reportgen.render.figures.legend import Legend, layout_side_legend, layout_top_legend
from reportgen.render.figures.scales import (
    Scale,
    build_x_scale,
    build_y_scale,
    compute_data_limits,
    measure_unrotated_width,
    wrap_text,
)
from reportgen.render.figures.text_columns import HEADER_HEIGHT, PlacedText, layout_text_columns
from reportgen.render.figures.theme import LABEL_SIZE, LINE_HEIGHT, TICK_SIZE, WIDTH

TITLE_HEIGHT = 13.0
MAX_Y_LABEL_FRACTION = 0.48  # maximum fraction of a panel's width for y category labels
MAX_LEGEND_INDENT = 22.0  # from the left edge of a panel
_MARGIN, _RIGHT_MARGIN = 5.0, 9.0
_DIAGRAM_MARGIN = 6.0
_Y_AXIS_WIDTH = 34.0  # typical width of a y axis, including its label
_AXES_HEIGHTS = {1: 150.0, 2: 113.0, 3: 93.0, 4: 83.0}  # by the number of columns
_MAX_AXES_HEIGHT = 560.0  # leaves space on the page for the caption
_STRIP_HEIGHT, _MIN_AXES_HEIGHT = 128.0, 72.0
_STRIP_WIDTHS = (76.0, 220.0)
_WIDE_PANEL_WIDTH = 350.0
_SINGLE_PANEL_WIDTH, _SINGLE_AXES_HEIGHT = 290.0, 112.0
_MAX_ROW_LABEL_WIDTH = 90.0


@immutable
class PanelBox:
    """A laid-out panel.

    `left` and `bottom` locate it in a `Picture`. The `axes_*` fields are relative to that corner.
    """

    panel: Panel
    x: Scale
    y: Scale
    x_label: str
    y_label: str
    legend: Legend
    width: float
    axes_left: float
    axes_right: float
    axes_bottom: float = 0
    axes_top: float = 0
    height: float = 0
    left: float = 0
    bottom: float = 0
    cells: Sequence[PlacedText] = ()  # of the panel's text columns

    @property
    def tick_table_height(self) -> float:
        table = self.panel.tick_table
        return LINE_HEIGHT * (len(table.rows) + 1) if table else 0

    @property
    def all_text(self) -> str:
        """All text that the panel may draw, concatenated for font selection."""
        texts = [self.x_label, self.y_label, self.panel.title, *self.x.labels, *self.y.labels]
        texts += [line.text for line in self.legend.lines]
        texts += [label for label, _ in self.panel.tick_table.rows] if self.panel.tick_table else []
        texts += [cell.text for cell in self.cells]
        for layer in self.panel.layers:
            if isinstance(layer, Labels):
                texts += layer.texts
            elif isinstance(layer, Region):
                texts.append(layer.label)
            elif isinstance(layer, Diagram):
                texts += [node.label for node in layer.nodes]
                texts += [line for arrow in layer.arrows for line in arrow.lines]
        return "".join(texts)


@immutable
class Picture:
    """A rectangle of laid-out panels that is rendered as one image."""

    width: float
    height: float
    boxes: tuple[PanelBox, ...]


def layout_rows(figure: Figure, width: float = WIDTH) -> list[Picture]:
    """Lay out `figure` at `width` points and return one picture per row of panels."""
    if figure.shape == "strip":
        rows = list(_pack_strip_rows(figure.panels, width))
    elif figure.shape == "single":
        panel = figure.panels[0]
        panel_width = _WIDE_PANEL_WIDTH + 20 if panel.legend else _SINGLE_PANEL_WIDTH
        rows = [[(panel, min(width, max(panel_width, compute_min_width(panel))))]]
    else:
        rows = list(_pack_grid_rows(figure, width))
    return [_layout_row(figure, row, width, centred=len(rows) == 1) for row in rows]


def stack_rows(rows: Sequence[Picture]) -> Picture:
    """Combine `rows` vertically into one picture, the first at the top."""
    boxes: list[PanelBox] = []
    height = bottom = sum(row.height for row in rows)
    for row in rows:
        bottom -= row.height
        boxes += (replace(box, bottom=bottom) for box in row.boxes)
    return Picture(rows[0].width, height, tuple(boxes))


def split_row(row: Picture) -> list[Picture]:
    """Return one picture per panel of `row`."""
    return [Picture(box.width, box.height, (replace(box, left=0),)) for box in row.boxes]


def compute_min_width(panel: Panel) -> float:
    """Return the width that `panel` needs to label every x category at full font size."""
    return _Y_AXIS_WIDTH + _RIGHT_MARGIN + (TICK_SIZE + 0.5) * len(panel.x.categories)


def _pack_grid_rows(figure: Figure, width: float) -> Iterator[list[tuple[Panel, float]]]:
    column_width = width / figure.columns
    spans = [
        min(figure.columns, math.ceil(compute_min_width(p) / column_width)) for p in figure.panels
    ]
    return _pack_rows(figure.panels, [span * column_width for span in spans], width)


def _pack_strip_rows(panels: Sequence[Panel], width: float) -> Iterator[list[tuple[Panel, float]]]:
    """Pack the panels of a strip into one row, or more if category labels would be illegible."""
    available_width = width - _Y_AXIS_WIDTH
    requested_widths = [
        min(available_width, max(_STRIP_WIDTHS[0], 16 + 6.5 * len(p.x.categories))) for p in panels
    ]
    unrotated_widths = [
        max(panel_width, 16 + measure_unrotated_width(panel.x))
        for panel, panel_width in zip(panels, requested_widths, strict=True)
    ]
    if sum(unrotated_widths) <= available_width - _Y_AXIS_WIDTH:
        requested_widths = unrotated_widths
    for row in _pack_rows(panels, requested_widths, available_width):
        extra = (available_width - sum(panel_width for _, panel_width in row)) / len(row)
        widths = [min(w + extra, max(1.8 * w, _STRIP_WIDTHS[1])) for _, w in row]
        widths[0] += _Y_AXIS_WIDTH
        yield [(panel, w) for (panel, _), w in zip(row, widths, strict=True)]


def _pack_rows(
    panels: Sequence[Panel], widths: Sequence[float], available_width: float
) -> Iterator[list[tuple[Panel, float]]]:
    """Pack `panels` into rows by first fit, so a narrow panel may move ahead of a wide one."""
    pending = list(zip(panels, widths, strict=True))
    while pending:
        row = pending[:1]
        deferred: list[tuple[Panel, float]] = []
        for panel, width in pending[1:]:
            fits = sum(used_width for _, used_width in row) + width <= available_width + 0.01
            (row if fits else deferred).append((panel, width))
        yield row
        pending = deferred


def _layout_row(
    figure: Figure, cells: list[tuple[Panel, float]], width: float, centred: bool
) -> Picture:
    """Lay out one row of panels, whose axes share their bottom and top coordinates."""
    panel, panel_width = cells[0]
    if panel.layers and isinstance(diagram := panel.layers[0], Diagram):
        box = _layout_panel(figure, panel, panel_width, diagram.height, None)
        height = diagram.height + 2 * _DIAGRAM_MARGIN
        box = replace(box, axes_left=_DIAGRAM_MARGIN, axes_right=panel_width - _DIAGRAM_MARGIN)
        box = replace(
            box, height=height, axes_bottom=_DIAGRAM_MARGIN, axes_top=height - _DIAGRAM_MARGIN
        )
        return Picture(width, height, (box,))
    axes_height = max(
        _compute_axes_height(figure, panel, panel_width) for panel, panel_width in cells
    )
    has_one_legend = figure.has_shared_legend and len(cells) > 1
    shared_legend_width = sum(panel_width for _, panel_width in cells) if has_one_legend else 0
    previous_panels = [None, *(panel for panel, _ in cells)]
    boxes = [
        _layout_panel(figure, *cell, axes_height, previous, shared_legend_width)
        for cell, previous in zip(cells, previous_panels, strict=False)
    ]
    bottom_margin = _MARGIN + max(
        b.x.label_height + LINE_HEIGHT * len(b.x_label.splitlines()) + b.tick_table_height
        for b in boxes
    )
    top_margin = _MARGIN + max(
        (TITLE_HEIGHT if b.panel.title else 0)
        + (HEADER_HEIGHT if b.cells else 0)
        + b.legend.top_height
        for b in boxes
    )
    if figure.shape == "strip" and not any(panel.y.categories for panel, _ in cells):
        axes_height = max(_MIN_AXES_HEIGHT, _STRIP_HEIGHT - bottom_margin - top_margin)
    height = bottom_margin + axes_height + top_margin
    left = (width - sum(box.width for box in boxes)) / 2 if centred else 0.0
    for i, box in enumerate(boxes):
        boxes[i] = replace(
            box,
            left=left,
            height=height,
            axes_bottom=bottom_margin,
            axes_top=bottom_margin + axes_height,
        )
        left += box.width
    return Picture(width, height, tuple(boxes))


def _compute_axes_height(figure: Figure, panel: Panel, width: float) -> float:
    category_count = len(panel.y.categories)
    if figure.shape == "list":
        return min(_MAX_AXES_HEIGHT, 7.0 + 13 * category_count)
    if figure.shape == "strip":
        default_height = _AXES_HEIGHTS[3]
    elif figure.shape == "single":
        has_contours = any(isinstance(layer, Contours) for layer in panel.layers)
        default_height = _AXES_HEIGHTS[1] if has_contours else _SINGLE_AXES_HEIGHT
    elif any(isinstance(layer, Contours) for layer in panel.layers):
        default_height = min(0.7 * width, 210)
    else:
        default_height = _AXES_HEIGHTS[figure.columns]
    return min(_MAX_AXES_HEIGHT, max(default_height, 9.0 * category_count))


def _layout_panel(
    figure: Figure,
    panel: Panel,
    width: float,
    axes_height: float,
    previous: Panel | None,
    shared_legend_width: float = 0,
) -> PanelBox:
    is_strip = figure.shape == "strip"
    shared_panels = [p for p in figure.panels if _has_same_y_axis(p, panel)] if is_strip else []
    y_limits = compute_data_limits(shared_panels or [panel], 1)
    y = build_y_scale(panel.y, y_limits, axes_height, width * MAX_Y_LABEL_FRACTION)
    if is_strip and previous and _has_same_y_axis(previous, panel):
        y, y_label, left = replace(y, labels=[""] * len(y.ticks)), "", 5.0
    else:
        y_label = wrap_text(panel.y.label, axes_height + 13, LABEL_SIZE)
        left = LINE_HEIGHT * len(y_label.splitlines()) + max(y.max_label_width, 13) + 9
    if table := panel.tick_table:
        labels = (format_row_label(label) for label, _ in table.rows)
        half_cell = max(estimate_text_width(cells[0]) for _, cells in table.rows) / 2
        left = max(left, TICK_SIZE * (max(map(estimate_text_width, labels)) + half_cell) - 4)
    has_side_legend = panel.legend and width > _WIDE_PANEL_WIDTH and len(panel.x.categories) < 30
    has_side_legend = has_side_legend and not shared_legend_width
    legend = layout_side_legend(panel) if has_side_legend else Legend()
    right = width - _RIGHT_MARGIN - legend.side_width
    cells: Sequence[PlacedText] = ()
    if panel.text_columns:
        peers = [other.text_columns for other in figure.panels]
        text_layout = layout_text_columns(panel.text_columns, peers, width)
        cells, left, right = text_layout.cells, text_layout.axes_left, text_layout.axes_right
        y = replace(y, ticks=[], labels=[])
    x = build_x_scale(
        panel.x, compute_data_limits([panel], 0), right - left, 70 if is_strip else 130
    )
    if not x.angle and x.ticks:  # the last label is centred on its tick, and may pass the edge
        tick_position = left + (right - left) * float(x.normalize(x.ticks)[-1])
        right -= max(0.0, tick_position + float(x.label_widths[-1]) / 2 + 1 - width)
    if 0 < x.angle < 90:  # slanted labels overhang to the left; too far, and they become vertical
        label_extents = x.label_widths * math.cos(math.radians(x.angle)) + 3
        overhang = float((label_extents - (right - left) * x.normalize(x.ticks)).max())
        if overhang > left + 0.12 * width:
            x = replace(x, angle=90)
        else:
            left = max(left, overhang + 3)
    if panel.legend and not has_side_legend:
        legend = layout_top_legend(
            panel, (shared_legend_width or width) - min(left, MAX_LEGEND_INDENT) - 4
        )
    y_label_width = LINE_HEIGHT * len(y_label.splitlines())  # a long one passes below the axes
    x_label = wrap_text(panel.x.label, width - y_label_width - 8, LABEL_SIZE)
    return PanelBox(panel, x, y, x_label, y_label, legend, width, left, right, cells=cells)


def format_row_label(label: str) -> str:
    """Shorten `label` to fit beside a row of a tick table."""
    return wrap_text(label, _MAX_ROW_LABEL_WIDTH, TICK_SIZE, max_lines=1)


def _has_same_y_axis(a: Panel, b: Panel) -> bool:
    return replace(a.y, included_values=()) == replace(b.y, included_values=())
