"""Drawing of each type of layer inside a panel's axes."""

import numpy as np
from matplotlib.transforms import Affine2D

from reportgen.arrays import FloatArray
from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import (
    Bars,
    Contours,
    Density,
    HorizontalBars,
    Intervals,
    Labels,
    Layer,
    Line,
    Points,
    ReferenceLine,
    Region,
    Stack,
)
from reportgen.render.figures import theme
from reportgen.render.figures.contours import draw_contours
from reportgen.render.figures.painter import Box, Painter, has_overlap, mix_with_white, parse_colour
from reportgen.render.figures.scales import wrap_text


def draw_layer(painter: Painter, layer: Layer) -> None:
    """Draw `layer` with `painter`."""
    match layer:
        case Points(flagged=True):
            painter.draw_markers(
                painter.to_points(layer.x, layer.y), theme.FLAGGED_COLOUR, theme.DIAMOND, 2.1
            )
        case Points():
            _draw_points(painter, layer)
        case Line():
            _draw_line(painter, layer)
        case Contours():
            draw_contours(painter, layer)
        case Region():
            _draw_region(painter, layer)
        case ReferenceLine():
            xs = painter.x.limits if layer.x is None else (layer.x, layer.x)
            ys = painter.y.limits if layer.y is None else (layer.y, layer.y)
            dashes = (3, 2) if layer.dashed else ()
            painter.draw_lines([painter.to_points(xs, ys)], theme.RULE_COLOUR, 0.6, dashes)
        case Bars():
            _draw_bars(painter, layer)
        case HorizontalBars():
            _draw_horizontal_bars(painter, layer)
        case Stack():
            _draw_stack(painter, layer)
        case Intervals():
            _draw_intervals(painter, layer)
        case Density():
            _draw_density(painter, layer)
        case Labels():
            _draw_labels(painter, layer)


def _draw_points(painter: Painter, layer: Points) -> None:
    series, points = theme.SERIES[layer.series], painter.to_points(layer.x, layer.y)
    radius = float(np.interp(len(layer.x), (30, 200, 1000), (1.7, 1.25, 0.85)))
    match layer.role:
        case "data":
            painter.draw_markers(points, series.colour, series.marker, radius, 0.8)
        case "background":
            pale_colour = mix_with_white(series.colour, theme.BACKGROUND_TINT)
            painter.draw_markers(points, pale_colour, series.marker, 0.85 * radius, 0.8)
        case "summary":
            painter.draw_markers(points, series.colour, None, 2.1)
            painter.draw_markers(points, "#ffffff", None, 1.4)


def _draw_line(painter: Painter, line: Line) -> None:
    series = theme.SERIES[line.series]
    colour = series.colour if line.role == "data" else theme.RULE_COLOUR
    if line.low is not None and line.high is not None:
        low, high = (
            painter.clip_points(painter.to_points(line.x, y)) for y in (line.low, line.high)
        )
        finite_indices = np.flatnonzero(np.isfinite(low + high).all(axis=1))
        runs = np.split(finite_indices, np.flatnonzero(np.diff(finite_indices) > 1) + 1)
        outlines = [np.vstack([low[run], high[run[::-1]]]) for run in runs]
        painter.draw_lines(outlines, colour, 0, fill=(*parse_colour(colour), 0.16))
    curve = [painter.to_points(line.x, line.y)]
    match line.role:
        case "data":
            painter.draw_lines(curve, colour, 1.1, series.dashes)
        case "smooth":
            painter.draw_lines(curve, theme.TEXT_COLOUR, 1, opacity=0.6)
        case "reference":
            painter.draw_lines(curve, colour, 0.6)
        case "limit":
            painter.draw_lines(curve, colour, 0.6, (3, 2))


def _draw_region(painter: Painter, region: Region) -> None:
    ends = np.clip([region.low, region.high], *painter.x.limits)
    (left, bottom), (right, top) = painter.to_points(ends, painter.y.limits)
    if not right > left:
        return
    corners = np.array([[left, bottom], [left, top], [right, top], [right, bottom]])
    painter.draw_lines(
        [corners], theme.RULE_COLOUR, 0, fill=(*parse_colour(theme.RULE_COLOUR), 0.14)
    )
    free_width = right - left - theme.ANNOTATION_SIZE * estimate_text_width(region.label)
    if region.label and free_width > 4:
        painter.draw_text(region.label, left + free_width / 2, top - 9, theme.ANNOTATION_SIZE)


def _draw_bars(painter: Painter, bars: Bars) -> None:
    left, right = bars.edges[:-1], bars.edges[1:]
    base = np.zeros(len(left)) if bars.base is None else bars.base
    x = np.column_stack([left, left, right, right, left]).ravel()
    y = np.column_stack([base, base + bars.heights, base + bars.heights, base, base]).ravel()
    outlines = painter.to_points(x, y).reshape(-1, 5, 2)[bars.heights != 0]
    painter.draw_lines(
        outlines, theme.SERIES[0].colour, 0.5, fill=(*parse_colour(theme.BAR_COLOUR), 1)
    )


def _draw_horizontal_bars(painter: Painter, bars: HorizontalBars) -> None:
    positions = np.arange(len(bars.lengths), dtype=float)
    x = np.outer(bars.lengths, [0, 1, 1, 0, 0])
    y = positions[:, None] + 0.33 * np.array([-1, -1, 1, 1, -1])
    outlines = painter.to_points(x.ravel(), y.ravel()).reshape(-1, 5, 2)
    fill = (*parse_colour(theme.BAR_COLOUR), 1)
    painter.draw_lines(outlines, theme.SERIES[0].colour, 0.5, fill=fill)
    ends = painter.to_points(bars.lengths, positions).tolist()
    for label, (end, middle) in zip(bars.labels, ends, strict=False):
        painter.draw_text(label, end + 3, middle - 2.4, theme.ANNOTATION_SIZE)


def get_stack_fill(series: int, series_count: int) -> tuple[float, float, float, float]:
    """Return the fill of `series`, in a stack of `series_count`."""
    stops = np.array([parse_colour(colour) for colour in theme.STACK_COLOURS])
    position = series / max(series_count - 1, 1) * (len(stops) - 1)
    red, green, blue = (float(np.interp(position, range(len(stops)), c)) for c in stops.T)
    return red, green, blue, 1


def _draw_stack(painter: Painter, stack: Stack) -> None:
    bounds = np.vstack([np.zeros(len(stack.x)), stack.heights.cumsum(axis=0)])
    finite_indices = np.flatnonzero(np.isfinite(bounds[-1]))
    if stack.is_continuous:
        runs = np.split(finite_indices, np.flatnonzero(np.diff(finite_indices) > 1) + 1)
        spans = [(stack.x[run], run) for run in runs if len(run)]
    else:
        sides = np.array([-0.5, 0.5]) * theme.STACK_BAR_WIDTH
        spans = [(stack.x[i] + sides, np.array([i, i])) for i in finite_indices]
    for series in range(len(stack.heights)):
        outlines = [
            painter.to_points(
                np.append(x, x[::-1]), np.append(bounds[series, run], bounds[series + 1, run][::-1])
            )
            for x, run in spans
        ]
        painter.draw_lines(
            outlines, "#ffffff", 0.4, fill=get_stack_fill(series, len(stack.heights))
        )


def _draw_intervals(painter: Painter, layer: Intervals) -> None:
    def to_points(values: FloatArray) -> FloatArray:
        if layer.horizontal:
            return painter.to_points(values, layer.position)
        return painter.to_points(layer.position, values)

    series, is_dense = theme.SERIES[layer.series], len(layer.position) > 60
    whiskers = painter.clip_points(np.stack([to_points(layer.low), to_points(layer.high)], axis=1))
    painter.draw_lines(
        whiskers[np.isfinite(whiskers).all(axis=(1, 2))], series.colour, 0.4 if is_dense else 1
    )
    if layer.connected:
        painter.draw_lines([to_points(layer.estimate)], series.colour, 0.9, series.dashes)
    painter.draw_markers(
        to_points(layer.estimate), series.colour, series.marker, 0.9 if is_dense else 2.2
    )


def _draw_density(painter: Painter, layer: Density) -> None:
    """Shade cells by log count, so that a cell with a single observation is visible."""
    intensity = np.log(np.maximum(layer.counts, 1)) / np.log(max(layer.counts.max(), 8))
    light, dark = (np.array(parse_colour(colour)) for colour in theme.DENSITY_COLOURS)
    shades = light + np.round(intensity * 24)[..., None] / 24 * (dark - light)
    image = (255 * np.dstack([shades, layer.counts > 0])).astype(np.uint8)
    lower_left, upper_right = painter.to_pixels.transform(
        painter.to_points(layer.x_range, layer.y_range)
    )
    context = painter.renderer.new_gc()
    if painter.renderer.option_scale_image():
        stretch = Affine2D().scale(*(upper_right - lower_left))
        painter.renderer.draw_image(context, lower_left[0], lower_left[1], image, stretch)
    else:
        columns, rows = (
            np.linspace(0, cells, round(size), endpoint=False).astype(int)
            for cells, size in zip(image.shape[1::-1], upper_right - lower_left, strict=True)
        )
        painter.renderer.draw_image(context, lower_left[0], lower_left[1], image[rows][:, columns])
    context.restore()


def _draw_labels(painter: Painter, layer: Labels) -> None:
    left, bottom, right, top = painter.box
    points = painter.to_points(layer.x, layer.y).tolist()
    occupied: list[Box] = [(x - 2, y - 2, x + 2, y + 2) for x, y in points]
    positioned = []
    for (x, y), name in zip(points, layer.texts, strict=True):
        text = wrap_text(name, 56, theme.ANNOTATION_SIZE, max_lines=1)
        width = theme.ANNOTATION_SIZE * estimate_text_width(text)
        height = 0.75 * theme.ANNOTATION_SIZE
        for dx, dy in ((4, -2), (-4 - width, -2), (-width / 2, 4), (-width / 2, -4 - height)):
            box = (x + dx, y + dy, x + dx + width, y + dy + height)
            is_inside = (
                box[0] > left and box[1] > bottom and box[2] < right + 4 and box[3] < top + 4
            )
            if is_inside and not any(has_overlap(box, other) for other in occupied):
                occupied.append((box[0] - 1.5, box[1] - 1, box[2] + 1.5, box[3] + 1))
                positioned.append((text, box))
                break
    # A translucent white background keeps a label legible over the points.
    backgrounds = np.array([[(a, (b + d) / 2), (c, (b + d) / 2)] for _, (a, b, c, d) in positioned])
    painter.draw_lines(backgrounds, "#ffffff", theme.ANNOTATION_SIZE - 1, opacity=0.7)
    for text, box in positioned:
        painter.draw_text(text, box[0], box[1], theme.ANNOTATION_SIZE)
