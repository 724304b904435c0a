"""Figure descriptions: panels of layers that hold small arrays. Imports no plotting library."""

from datetime import datetime
from typing import Literal

from reportgen.arrays import FloatArray, IntArray
from reportgen.document.text import Text
from reportgen.immutable import immutable

MAX_SERIES = 6


@immutable
class Points:
    """A scatter plot layer.

    `role` selects the style: "background" is pale, so that a fit can be drawn over it, and
    "summary" is an open circle, for the mean of a group of rows.
    """

    x: FloatArray
    y: FloatArray
    series: int = 0  # index of the colour and marker style
    flagged: bool = False  # highlights unusual observations
    role: Literal["data", "background", "summary"] = "data"


@immutable
class Density:
    """A 2-D histogram that replaces too many points. `counts[0]` is the bottom row."""

    counts: IntArray
    x_range: tuple[float, float]
    y_range: tuple[float, float]


@immutable
class Line:
    """A curve with an optional shaded band from `low` to `high`. NaN leaves a gap.

    `role` selects the style: "data" uses the series colour, "smooth" is translucent so that it can
    overlay points, "reference" is thin, "limit" is thin and dashed, and "band" draws only the band.
    """

    x: FloatArray
    y: FloatArray
    series: int = 0
    low: FloatArray | None = None
    high: FloatArray | None = None
    role: Literal["data", "smooth", "reference", "limit", "band"] = "data"


@immutable
class Contours:
    """A filled contour plot with labelled lines. `z[i, j]` is at `x[j]`, `y[i]`; NaN is blank."""

    x: FloatArray
    y: FloatArray
    z: FloatArray


@immutable
class Region:
    """A shaded range of x. It is clipped to the axes, so either bound may be infinite."""

    low: float
    high: float
    label: str = ""  # drawn at the top, if it fits


@immutable
class ReferenceLine:
    """A vertical (`x`) or horizontal (`y`) line. The axis limits are extended to include it."""

    x: float | None = None
    y: float | None = None
    dashed: bool = False


@immutable
class Bars:
    """Adjacent bars; bar i extends from `edges[i]` to `edges[i + 1]`."""

    edges: FloatArray
    heights: FloatArray
    base: FloatArray | None = None  # each bar spans base to base + height; None means zero


@immutable
class HorizontalBars:
    """A bar from 0 to each of `lengths`, one for each y category, with `labels` at their ends."""

    lengths: FloatArray
    labels: tuple[str, ...] = ()


@immutable
class Stack:
    """Stacked parts, shaded from light at the bottom to dark. `heights[i]` is series i at each x.

    They are bars at `x`, or areas between those if `is_continuous`. NaN leaves a gap.
    """

    x: FloatArray
    heights: FloatArray
    is_continuous: bool = False


@immutable
class Intervals:
    """Estimates with error bars. `position` is on the y axis if `horizontal`, else on the x axis.

    An infinite limit is drawn to the edge of the axes.
    """

    position: FloatArray
    estimate: FloatArray
    low: FloatArray
    high: FloatArray
    series: int = 0
    horizontal: bool = False
    connected: bool = False  # a line links the estimates, as in an interaction plot


@immutable
class Labels:
    """Point labels in descending priority. A label that would overlap another is omitted."""

    x: FloatArray
    y: FloatArray
    texts: tuple[str, ...]


@immutable
class DiagramNode:
    """A labelled box, whose centre is at `x` and `y` in the unit square."""

    label: str
    x: float
    y: float


@immutable
class Arrow:
    """An arrow between the nodes at the indices `source` and `target`, labelled with `lines`."""

    source: int
    target: int
    lines: tuple[str, ...]
    dashed: bool = False


@immutable
class Diagram:
    """Boxes and arrows, `height` points high. It is its panel's only layer, and has no axes."""

    nodes: tuple[DiagramNode, ...]
    arrows: tuple[Arrow, ...]
    height: float


Layer = (
    Diagram
    | Points
    | Density
    | Line
    | Contours
    | Region
    | ReferenceLine
    | Bars
    | HorizontalBars
    | Stack
    | Intervals
    | Labels
)


@immutable
class Axis:
    """An axis. `categories` labels positions 0, 1, 2, ..., from the top on a y axis."""

    label: str
    categories: tuple[str, ...] = ()
    integer_ticks: bool = False
    included_values: tuple[float, ...] = ()  # the limits include these, to share a scale
    log: bool = False  # logarithmic scale; values are given untransformed
    origin: datetime | None = None  # if set, values are days since `origin` and ticks are dates
    ticks: tuple[tuple[float, str], ...] = ()  # positions and labels that replace an x axis's own


@immutable
class TickTable:
    """A table under an x axis. Each of `rows` has a label, and a text for each of its `ticks`."""

    title: str
    rows: tuple[tuple[str, tuple[str, ...]], ...]


@immutable
class TextColumn:
    """A column of text beside a panel's axes, with one of `texts` for each y category."""

    header: str
    texts: tuple[str, ...]
    is_after_axes: bool = False
    heading_rows: frozenset[int] = frozenset()  # set in bold


@immutable
class Panel:
    """One pair of axes with its layers, title and legend."""

    x: Axis
    y: Axis
    layers: tuple[Layer, ...]
    title: str = ""
    legend: tuple[str, ...] = ()  # the name of each series, when there are several
    legend_title: str = ""
    name: str = ""  # a named panel is also exported separately, as <figure>-<name>
    tick_table: TickTable | None = None
    text_columns: tuple[TextColumn, ...] = ()  # they replace the y axis; the first holds labels
    variables: tuple[str, ...] = ()  # the predictors that an effect plot sets


@immutable
class Figure:
    """A grid of panels, `columns` per row, that spans the text width.

    A panel with many categories spans more columns, so that every category is labelled. Shape
    "list" is one panel whose height is proportional to the number of y categories. Shape "strip" is
    one short row of up to four panels and ignores `columns`; its panels with equal y labels share
    the label and the scale. Shape "single" is one centred panel, a little taller than a strip.
    """

    name: str  # unique in the report, and safe as a file name
    caption: Text
    alt: str
    panels: tuple[Panel, ...]
    columns: int = 3
    shape: Literal["grid", "list", "strip", "single"] = "grid"
    notes: tuple[Text, ...] = ()
    has_shared_legend: bool = False  # whether the first panel's legend may span its whole row
