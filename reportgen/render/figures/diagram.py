"""Drawing of a diagram: labelled boxes, and arrows whose labels avoid the other arrows."""

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import Diagram
from reportgen.render.figures import theme
from reportgen.render.figures.painter import Painter, parse_colour
from reportgen.render.figures.scales import wrap_text

_MAX_NODE_WIDTH, _MIN_NODE_WIDTH, _MAX_LABEL_WIDTH = 84.0, 48.0, 130.0
_HEAD_LENGTH, _HEAD_HALF_WIDTH = 6.0, 2.2
_LABEL_POSITIONS = (0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74)  # along an arrow, best first
_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
_WHITE = (1.0, 1.0, 1.0, 1.0)


def draw_diagram(painter: Painter, diagram: Diagram) -> None:
    """Draw `diagram` so that it fills the box of `painter`."""
    texts = [
        wrap_text(node.label, _MAX_NODE_WIDTH, theme.LABEL_SIZE).splitlines()
        for node in diagram.nodes
    ]
    half_size = np.max([_measure_half_size(lines, theme.LABEL_SIZE) for lines in texts], axis=0)
    half_size = np.maximum(half_size + 6, [_MIN_NODE_WIDTH / 2, 0])
    low, high = np.array(painter.box[:2]) + half_size, np.array(painter.box[2:]) - half_size
    centres = low + np.array([[node.x, node.y] for node in diagram.nodes]) * (high - low)
    segments = []
    for arrow in diagram.arrows:
        start, end = centres[arrow.source], centres[arrow.target]
        inset = (end - start) / np.max(np.abs(end - start) / half_size)
        segments.append((start + inset, end - inset))
        _draw_arrow(painter, *segments[-1], arrow.dashed)
    occupied = [(centre, half_size) for centre in centres]
    for i, arrow in enumerate(diagram.arrows):
        lines = [wrap_text(line, _MAX_LABEL_WIDTH, theme.TICK_SIZE, 1) for line in arrow.lines]
        if lines:
            size = _measure_half_size(lines, theme.TICK_SIZE) + np.array([6, 1])
            centre = _position_label(size, segments[i], segments[:i] + segments[i + 1 :], occupied)
            occupied.append((centre, size))
            painter.draw_lines([centre + size * _CORNERS], "#ffffff", 0.1, fill=_WHITE)
            _draw_centred_lines(painter, lines, centre, theme.TICK_SIZE)
    for lines, centre in zip(texts, centres, strict=True):
        painter.draw_lines([centre + half_size * _CORNERS], theme.TEXT_COLOUR, 0.6)
        _draw_centred_lines(painter, lines, centre, theme.LABEL_SIZE)


def _measure_half_size(lines: list[str], font_size: float) -> FloatArray:
    width = font_size * max(map(estimate_text_width, lines), default=0)
    return np.array([width / 2, (font_size + 1.5) * len(lines) / 2])


def _draw_arrow(painter: Painter, start: FloatArray, end: FloatArray, is_dashed: bool) -> None:
    direction = (end - start) / np.linalg.norm(end - start)
    base, side = end - _HEAD_LENGTH * direction, _HEAD_HALF_WIDTH * direction[::-1] * [-1, 1]
    colour = theme.SERIES[0].colour
    painter.draw_lines([np.array([start, base])], colour, 0.8, (3, 2) if is_dashed else ())
    head = np.array([end, base + side, base - side, end])
    painter.draw_lines([head], colour, 0.3, fill=(*parse_colour(colour), 1))


def _position_label(
    half_size: FloatArray,
    segment: tuple[FloatArray, FloatArray],
    other_segments: list[tuple[FloatArray, FloatArray]],
    occupied: list[tuple[FloatArray, FloatArray]],
) -> FloatArray:
    """Return the point on `segment` where a label covers the least of the others and `occupied`."""
    points = np.vstack([np.linspace(start, end, 80) for start, end in other_segments])

    def count_collisions(centre: FloatArray) -> tuple[int, int]:
        overlaps = sum(
            (np.abs(centre - other) < half_size + size).all() for other, size in occupied
        )
        return int(overlaps), int((np.abs(points - centre) < half_size + 2).all(axis=1).sum())

    start, end = segment
    return min((start + (end - start) * p for p in _LABEL_POSITIONS), key=count_collisions)


def _draw_centred_lines(
    painter: Painter, lines: list[str], centre: FloatArray, font_size: float
) -> None:
    for i, line in enumerate(lines):
        x = centre[0] - font_size * estimate_text_width(line) / 2
        y = centre[1] + (font_size + 1.5) * ((len(lines) - 1) / 2 - i) - 0.3 * font_size
        painter.draw_text(line, float(x), float(y), font_size)
