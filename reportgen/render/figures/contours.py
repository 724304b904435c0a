"""Filled contour plots, with a labelled line at each level."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import Contours
from reportgen.render.figures import theme
from reportgen.render.figures.painter import Painter, parse_colour
from reportgen.render.figures.ticks import compute_linear_ticks

_MAX_BANDS = 9
# Candidate label positions, as fractions of a line's arc length, in order of preference.
_LABEL_POSITIONS = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.1, 0.9)


def draw_contours(painter: Painter, layer: Contours) -> None:
    """Draw the bands, lines and labels of `layer` with `painter`."""
    from contourpy import contour_generator

    finite = layer.z[np.isfinite(layer.z)]
    if not len(finite) or min(layer.z.shape) < 2:
        return
    low, high = float(finite.min()), float(finite.max())
    levels = []
    if high - low > 1e-12 * max(abs(low), abs(high)):
        candidates = zip(*compute_linear_ticks((low, high), _MAX_BANDS), strict=True)
        levels = [(level, label) for level, label in candidates if low < level < high]
    x, y = (
        painter.to_points(layer.x, np.ones(len(layer.x))),
        painter.to_points(np.ones(len(layer.y)), layer.y),
    )
    surface: Any = contour_generator(
        x[:, 0],
        y[:, 1],
        np.ma.masked_invalid(layer.z),
        line_type="Separate",
        fill_type="OuterOffset",
    )

    bands = list(pairwise([-np.inf, *(level for level, _ in levels), np.inf]))
    light, dark = map(parse_colour, theme.SURFACE_COLOURS)
    for band, (r, g, b) in zip(bands, np.linspace(light, dark, len(bands)), strict=True):
        shapes = zip(*surface.filled(*band), strict=True)
        rings = [ring for points, starts in shapes for ring in np.split(points, starts[1:-1])]
        painter.draw_lines(rings, theme.CONTOUR_COLOUR, 0, fill=(r, g, b, 1))

    placed_labels: list[tuple[FloatArray, float]] = []
    segments = [
        segment
        for level, label in levels
        for line in surface.lines(level)
        for segment in _label_contour(painter, line, label, placed_labels)
    ]
    painter.draw_lines(segments, theme.CONTOUR_COLOUR, 0.5)


def _label_contour(
    painter: Painter, line: FloatArray, label: str, placed_labels: list[tuple[FloatArray, float]]
) -> list[FloatArray]:
    """Draw `label` at the first free position on `line`, and return the remaining segments."""
    arc_length = np.concatenate([[0], np.hypot(*np.diff(line, axis=0).T).cumsum()])
    half_width = theme.ANNOTATION_SIZE * estimate_text_width(label) / 2
    gap = half_width + 2
    for middle in arc_length[-1] * np.array(_LABEL_POSITIONS):
        if not gap < middle < arc_length[-1] - gap:
            continue
        ends = middle - gap, middle + gap
        start, end = np.column_stack([np.interp(ends, arc_length, values) for values in line.T])
        centre, (dx, dy) = (start + end) / 2, end - start
        overlaps = any(math.dist(centre, other) < gap + radius for other, radius in placed_labels)
        corners = centre + np.array([[-4], [4]])
        at_edge = (painter.clip_points(corners) != corners).any()
        if overlaps or at_edge or math.hypot(dx, dy) < 1.8 * gap:
            continue
        angle = math.atan2(dy, dx) if dx >= 0 else math.atan2(-dy, -dx)
        tangent, normal = np.array(
            [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
        )
        x, y = centre - half_width * tangent - 0.33 * theme.ANNOTATION_SIZE * normal
        painter.draw_text(label, x, y, theme.ANNOTATION_SIZE, angle=math.degrees(angle))
        placed_labels.append((centre, gap))
        return [
            np.vstack([line[arc_length < ends[0]], start]),
            np.vstack([end, line[arc_length > ends[1]]]),
        ]
    return [line]
