"""Figure colours, line styles and sizes. Sizes are in points."""

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable

WIDTH = 468.0
TICK_SIZE, LABEL_SIZE, ANNOTATION_SIZE = 7.5, 8.5, 7.0
LINE_HEIGHT, TICK_LINE_HEIGHT = 10.0, 9.0
TEXT_COLOUR, RULE_COLOUR, GRID_COLOUR = "#1a1a1a", "#707070", "#e6e6e6"
FLAGGED_COLOUR = "#d55e00"
BACKGROUND_TINT = 0.45  # the share of white in the points behind a fit
BAR_COLOUR = "#9cc0dc"
STACK_COLOURS = ("#cfe1f2", "#4f97c7", "#08306b")  # from the bottom to the top
STACK_BAR_WIDTH = 0.7  # of the distance between bars
DENSITY_COLOURS = ("#a9c8e1", "#08306b")
SURFACE_COLOURS = ("#f3f8fc", "#93bedd")  # low to high; black text is legible on both
CONTOUR_COLOUR = "#3d5f7d"


def _build_polygon(vertex_count: int, rotation: float = 0.0, radius: float = 1.0) -> FloatArray:
    angles = np.pi / 2 + rotation + 2 * np.pi * np.arange(vertex_count + 1) / vertex_count
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])


DIAMOND = _build_polygon(4, radius=1.3)


@immutable
class SeriesStyle:
    """The colour, dash pattern and marker of one data series."""

    colour: str
    dashes: tuple[float, ...]
    marker: FloatArray | None  # None for a dot


# The Okabe-Ito palette. Dashes and markers distinguish the series in greyscale.
SERIES = (
    SeriesStyle("#0067a5", (), None),
    SeriesStyle("#d55e00", (5, 2), _build_polygon(4, np.pi / 4, 1.2)),
    SeriesStyle("#009e73", (1.2, 1.6), _build_polygon(3, radius=1.4)),
    SeriesStyle("#cc79a7", (5, 1.6, 1.2, 1.6), DIAMOND),
    SeriesStyle("#1a1a1a", (2.5, 2), _build_polygon(3, np.pi, 1.4)),
    SeriesStyle("#e69f00", (8, 2), _build_polygon(5, radius=1.2)),
)
