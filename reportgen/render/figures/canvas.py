"""Draws every panel with a single matplotlib Axes, which is repositioned for each.

Constructing an Axes and its ticks costs several times as much as drawing it, so it is reused.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import Diagram, HorizontalBars, Intervals, Line, Points, Stack
from reportgen.render.figures import theme
from reportgen.render.figures.fonts import FAMILY, find_font_families
from reportgen.render.figures.layers import draw_layer, get_stack_fill
from reportgen.render.figures.layout import MAX_LEGEND_INDENT, PanelBox, Picture, format_row_label
from reportgen.render.figures.legend import KEY_LENGTH, KEY_WIDTH
from reportgen.render.figures.painter import Painter
from reportgen.render.figures.scales import Scale, wrap_text
from reportgen.render.figures.text_columns import draw_text_columns

_STYLE: dict[Any, object] = {
    "font.family": FAMILY,
    "font.size": theme.LABEL_SIZE,
    "text.color": theme.TEXT_COLOUR,
    "text.parse_math": False,
    "text.hinting": "none",
    "axes.labelcolor": theme.TEXT_COLOUR,
    "xtick.labelsize": theme.TICK_SIZE,
    "ytick.labelsize": theme.TICK_SIZE,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 4,
    "ytick.major.pad": 4,
}


class Canvas(Artist):
    """A matplotlib artist that draws the panels of a `Picture`."""

    def __init__(self) -> None:
        super().__init__()
        self._boxes: Sequence[PanelBox] = ()
        self._families: tuple[str, ...] = (FAMILY,)
        with matplotlib.rc_context():
            matplotlib.rcdefaults()  # the user's matplotlibrc must not affect the report
            matplotlib.rcParams.update(_STYLE)
            self.mpl_figure = Figure(dpi=72)
            self._axes = Axes(self.mpl_figure, (0, 0, 1, 1), frameon=False)
            self._text = Text(rotation_mode="anchor")
            for axis in (self._axes.xaxis, self._axes.yaxis):
                axis.get_major_ticks(1)  # later ticks copy the style of this one
        self._point_transform = Affine2D().scale(1 / 72) + self.mpl_figure.dpi_scale_trans
        self._text.set(figure=self.mpl_figure, transform=self._point_transform)
        self.mpl_figure.add_artist(self)

    def set_picture(self, picture: Picture) -> None:
        """Select `picture` for drawing and resize the figure to it."""
        self.mpl_figure.set_size_inches(picture.width / 72, picture.height / 72, forward=False)
        self._boxes = picture.boxes

    def draw(self, renderer: RendererBase) -> None:
        """Draw the selected picture with `renderer`."""
        for box in self._boxes:
            self._draw_panel(renderer, box)

    def _draw_panel(self, renderer: RendererBase, box: PanelBox) -> None:
        panel, x, y = box.panel, box.x, box.y
        left, right = box.left + box.axes_left, box.left + box.axes_right
        bottom, top = box.bottom + box.axes_bottom, box.bottom + box.axes_top
        to_pixels = Affine2D().scale(self.mpl_figure.dpi / 72)
        painter = Painter(renderer, to_pixels, self._text, (left, bottom, right, top), x, y)
        axes, (width, height) = self._axes, self.mpl_figure.get_size_inches() * 72
        axes.set_position(
            (left / width, bottom / height, (right - left) / width, (top - bottom) / height)
        )
        self._set_font_families(find_font_families(box.all_text))
        if panel.layers and isinstance(diagram := panel.layers[0], Diagram):
            from reportgen.render.figures.diagram import draw_diagram  # few reports have one

            draw_diagram(painter, diagram)
            return

        has_bar_labels = any(isinstance(layer, HorizontalBars) for layer in panel.layers)
        _draw_frame(painter, has_y_spine=not box.cells, has_grid=not has_bar_labels)
        if box.cells:
            draw_text_columns(painter, box.cells, box.left, box.width)
        label_x = min(
            (left + right) / 2, box.left + box.width - _measure_half_width(box.x_label) - 4
        )
        self._draw_tick_labels(painter, axes.xaxis, x)
        self._draw_axis_label(
            painter, axes.xaxis, box.x_label, label_x, bottom - x.label_height - 1
        )
        label_y = min((top + bottom) / 2, top + 3 - _measure_half_width(box.y_label))
        self._draw_tick_labels(painter, axes.yaxis, y)
        self._draw_axis_label(
            painter, axes.yaxis, box.y_label, box.left + theme.LINE_HEIGHT, label_y
        )
        for layer in panel.layers:
            draw_layer(painter, layer)
        _draw_tick_table(painter, box)
        if panel.title:
            title = wrap_text(panel.title, right - left, theme.LABEL_SIZE * 1.06, max_lines=1)
            painter.draw_text(title, left, box.bottom + box.height - 12, theme.LABEL_SIZE, "bold")
        if box.legend.side_width:
            _draw_legend(painter, box, right + 10, top + 3)
        else:
            legend_left = min(left, box.left + MAX_LEGEND_INDENT)
            _draw_legend(painter, box, legend_left, top + box.legend.top_height)

    def _draw_tick_labels(self, painter: Painter, axis: Axis, scale: Scale) -> None:
        """Draw the tick labels of `scale` on `axis`, whose view interval is 0 to 1.

        Axis.draw would also measure each label, which doubles the cost, and would put one-line and
        two-line labels on different baselines.
        """
        is_x_axis = axis is self._axes.xaxis
        line_step = theme.TICK_LINE_HEIGHT / (painter.box[3] - painter.box[1])
        ticks = axis.get_major_ticks(len(scale.ticks))
        for tick, fraction, label in zip(
            ticks, scale.normalize(scale.ticks), scale.labels, strict=True
        ):
            text, lines = tick.label1, label.splitlines()
            text.set_fontsize(scale.font_size)
            if is_x_axis:
                text.set_rotation(scale.angle)
                text.set_rotation_mode("anchor" if scale.angle else "default")
                text.set_horizontalalignment("right" if scale.angle else "center")
                text.set_verticalalignment("center_baseline" if scale.angle == 90 else "top")
            x, y = (fraction, 0) if is_x_axis else (0, fraction + line_step * (len(lines) - 1) / 2)
            for i, line in enumerate(lines):
                text.set_text(line)
                text.set_position((x, y - line_step * i))
                painter.draw_label(text)

    def _draw_axis_label(
        self, painter: Painter, axis: Axis, label: str, x: float, y: float
    ) -> None:
        is_x_axis = axis is self._axes.xaxis
        for i, line in enumerate(label.splitlines()):
            shift = i * theme.LINE_HEIGHT
            position = (x, y - shift) if is_x_axis else (x + shift, y)
            axis.label.set_text(line)
            axis.set_label_coords(*position, transform=self._point_transform)
            painter.draw_label(axis.label)

    def _set_font_families(self, families: tuple[str, ...]) -> None:
        if families != self._families:
            self._families = families
            for text in (
                self._text,
                *self._axes.xaxis.findobj(Text),
                *self._axes.yaxis.findobj(Text),
            ):
                text.set_fontfamily(families)


def _measure_half_width(label: str) -> float:
    return theme.LABEL_SIZE * max(map(estimate_text_width, label.split("\n"))) / 2


def _draw_frame(painter: Painter, has_y_spine: bool, has_grid: bool) -> None:
    """Draw any horizontal grid lines, then the spines and their tick marks as one path."""
    (left, bottom, right, top), x, y = painter.box, painter.x, painter.y
    x_tick_points = painter.to_points(x.ticks, [y.limits[0]] * len(x.ticks))
    y_tick_points = painter.to_points([x.limits[0]] * len(y.ticks), y.ticks)
    if has_grid:
        grid_lines = y_tick_points[:, None] + np.array([[0, 0], [right - left, 0]])
        painter.draw_lines(grid_lines, theme.GRID_COLOUR, 0.4)
    spines = np.array([[[left, top], [left, bottom]], [[left, bottom], [right, bottom]]])
    lines = [
        spines if has_y_spine else spines[1:],
        x_tick_points[:, None] + np.array([[0, 0], [0, -2.2]]),
        y_tick_points[:, None] + np.array([[0, 0], [-2.2, 0]]),
    ]
    painter.draw_lines(np.concatenate(lines), theme.RULE_COLOUR, 0.55)


def _draw_tick_table(painter: Painter, box: PanelBox) -> None:
    """Draw any tick table of `box` at its foot, with each text centred under its tick."""
    if (table := box.panel.tick_table) is None:
        return
    size, y = theme.TICK_SIZE, box.bottom + box.tick_table_height - 5
    centres = painter.to_points(box.x.ticks, [box.y.limits[0]] * len(box.x.ticks))[:, 0]
    painter.draw_text(table.title, box.left + 2, y, size, "bold")
    for label, texts in table.rows:
        y -= theme.LINE_HEIGHT
        painter.draw_text(format_row_label(label), box.left + 2, y, size)
        for centre, text in zip(centres.tolist(), texts, strict=True):
            painter.draw_text(text, centre - size * estimate_text_width(text) / 2, y, size)


def _draw_legend(painter: Painter, box: PanelBox, left: float, top: float) -> None:
    """Draw the legend. Each key has a line, a marker or both, to match the series."""
    layers = box.panel.layers
    has_lines = any(
        (isinstance(layer, Line) and layer.role == "data")
        or (isinstance(layer, Intervals) and layer.connected)
        for layer in layers
    )
    has_markers = any(
        isinstance(layer, Intervals if has_lines else Intervals | Points) for layer in layers
    )
    is_stacked = any(isinstance(layer, Stack) for layer in layers)
    for line in box.legend.lines:
        x, y = left + line.x_offset, top - line.y_offset
        if line.series is not None and is_stacked:
            swatch = np.array([[-12, -0.5], [-3, -0.5], [-3, 5.5], [-12, 5.5]]) + np.array([x, y])
            fill = get_stack_fill(line.series, len(box.panel.legend))
            painter.draw_lines([swatch], theme.RULE_COLOUR, 0, fill=fill)
        elif line.series is not None:
            series = theme.SERIES[line.series]
            key = np.array([[0, 0], [KEY_LENGTH, 0]]) + np.array([x - KEY_WIDTH, y + 2.3])
            if has_lines:
                painter.draw_lines([key], series.colour, 1.1, series.dashes)
            if has_markers:
                centre = key.mean(axis=0) + np.array([0 if has_lines else 5, 0])
                painter.draw_markers(centre[None], series.colour, series.marker, 2.2)
        painter.draw_text(line.text, x, y, theme.TICK_SIZE)
