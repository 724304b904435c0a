"""Axis limits, ticks and tick labels, chosen to fit the length of the axis."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import (
    Axis,
    Bars,
    Contours,
    Density,
    HorizontalBars,
    Intervals,
    Layer,
    Line,
    Panel,
    Points,
    ReferenceLine,
    Stack,
)
from reportgen.document.sanitization import sanitize_text
from reportgen.immutable import immutable
from reportgen.render.figures.theme import TICK_LINE_HEIGHT, TICK_SIZE
from reportgen.render.figures.ticks import Limits, iter_tick_candidates

_LABELLED_BAR_MARGIN = 1.06  # leaves space for the label of the longest bar
_PADDING = 0.05
_SLANT_DEGREES, _MIN_SLANTED_PITCH = 40, 11.0
_MIN_FONT_SIZE = 5.5


@immutable
class Scale:
    """An axis's limits, ticks and tick labels. `angle` is the labels' rotation in degrees."""

    limits: Limits
    ticks: list[float]
    labels: list[str]
    log: bool = False
    angle: float = 0
    font_size: float = TICK_SIZE

    def normalize(self, values: FloatArray | Sequence[float]) -> FloatArray:
        """Map `values` to fractions of the axis length: the limits map to 0 and 1."""
        low, high = _transform_values(self.limits, self.log)
        return np.asarray((_transform_values(values, self.log) - low) / (high - low))

    @property
    def label_widths(self) -> FloatArray:
        widths = [max(map(estimate_text_width, label.split("\n"))) for label in self.labels]
        return np.array([self.font_size * width for width in widths])

    @property
    def max_label_width(self) -> float:
        return float(self.label_widths.max(initial=0))

    @property
    def label_height(self) -> float:
        """The height of the tick labels under an x axis."""
        if self.angle:
            radians = math.radians(self.angle)
            return 5 + 7 * math.cos(radians) + self.max_label_width * math.sin(radians)
        return 4 + TICK_LINE_HEIGHT * max(label.count("\n") + 1 for label in self.labels)


def _transform_values(values: FloatArray | Sequence[float], log: bool) -> FloatArray:
    if not log:
        return np.asarray(values, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log10(values))


def compute_data_limits(panels: Sequence[Panel], dimension: int) -> Limits:
    """Return padded limits that include all data of `panels` in `dimension` (0 for x, 1 for y)."""
    axes = [(panel.x, panel.y)[dimension] for panel in panels]
    layers = [layer for panel in panels for layer in panel.layers]
    extents = (v for layer in layers for d, v in _iter_extents(layer) if d == dimension)
    values = _transform_values(
        np.concatenate([*(a.included_values for a in axes), *extents]), axes[0].log
    )
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    padding = 0.02 if any(isinstance(layer, Contours) for layer in layers) else _PADDING
    pad = padding * (high - low) if high - low > 1e-13 * abs(high) else abs(high) / 10 or 1
    starts_at_zero = any(
        isinstance(b, Bars) and b.base is None if dimension else isinstance(b, HorizontalBars)
        for b in layers
    )
    if not starts_at_zero:
        low -= pad
    high += pad
    return (10 ** max(low, -307), 10 ** min(high, 308)) if axes[0].log else (low, high)


def _iter_extents(layer: Layer) -> Iterator[tuple[int, FloatArray]]:
    match layer:
        case Points() | Contours():
            yield from enumerate((layer.x, layer.y))
        case Line():
            yield 0, layer.x
            curves = (None if layer.role == "band" else layer.y, layer.low, layer.high)
            yield from ((1, y) for y in curves if y is not None)
        case Density():
            yield from enumerate(map(np.array, (layer.x_range, layer.y_range)))
        case ReferenceLine():
            yield from enumerate(np.array([v], float) for v in (layer.x, layer.y))
        case Bars():
            base = np.zeros(1) if layer.base is None else layer.base
            yield from ((0, layer.edges), (1, base), (1, base + layer.heights))
        case HorizontalBars():
            yield 0, np.append(layer.lengths * (_LABELLED_BAR_MARGIN if layer.labels else 1), 0)
        case Stack():
            yield from ((0, layer.x), (1, np.append(0, layer.heights.sum(axis=0))))
        case Intervals():
            value_dimension = int(not layer.horizontal)
            yield 1 - value_dimension, layer.position
            yield from ((value_dimension, v) for v in (layer.estimate, layer.low, layer.high))


def build_x_scale(axis: Axis, limits: Limits, axis_length: float, max_label_width: float) -> Scale:
    """Choose ticks and labels for a horizontal `axis` of `axis_length` points.

    `limits` applies to a numeric axis. Category labels that do not fit are rotated and truncated to
    `max_label_width`.
    """
    if axis.ticks:
        return Scale(limits, [x for x, _ in axis.ticks], [label for _, label in axis.ticks])
    if not axis.categories:
        for ticks in iter_tick_candidates(axis, limits, min(7, max(5, int(axis_length / 28)))):
            scale = Scale(limits, *ticks, axis.log)
            widths = scale.label_widths
            spacing = axis_length * np.diff(scale.normalize(scale.ticks))
            if (spacing >= (widths[1:] + widths[:-1]) / 2 + 6).all():
                break
        return scale
    category_count = len(axis.categories)
    limits, pitch = (-0.55, category_count - 0.45), axis_length / (category_count + 0.1)
    labels = [wrap_text(name, pitch - 3, TICK_SIZE, max_lines=3) for name in axis.categories]
    if all(map(_has_whole_words, labels, axis.categories)):
        horizontal = Scale(limits, list(map(float, range(category_count))), labels)
        if horizontal.max_label_width < pitch:
            return horizontal
    rotated = _build_category_scale(axis.categories, limits, pitch, max_label_width)
    return replace(rotated, angle=_SLANT_DEGREES if pitch >= _MIN_SLANTED_PITCH else 90)


def _has_whole_words(label: str, name: str) -> bool:
    """Return whether the wrapped `label` has every word of `name`, with none broken."""
    label_words = (word for line in label.splitlines() for word in split_words(line))
    name_words = split_words(" ".join(sanitize_text(name).split()))
    return list(map(str.strip, label_words)) == list(map(str.strip, name_words))


def measure_unrotated_width(axis: Axis) -> float:
    """Return the length at which the categories of `axis` fit side by side, on three lines."""

    def measure_label(name: str) -> float:
        widest_word = max(map(estimate_text_width, split_words(name)), default=0)
        return TICK_SIZE * max(widest_word, estimate_text_width(name) / 2.2) + 3

    return max(map(measure_label, axis.categories), default=0) * (len(axis.categories) + 0.1)


def build_y_scale(axis: Axis, limits: Limits, axis_length: float, max_label_width: float) -> Scale:
    """Choose ticks and labels for a vertical `axis` of `axis_length` points.

    `limits` applies to a numeric axis. Category labels are truncated to `max_label_width`.
    """
    if not axis.categories:
        for ticks in iter_tick_candidates(axis, limits, min(6, max(5, int(axis_length / 19)))):
            scale = Scale(limits, *ticks, axis.log)
            spacing = axis_length * np.diff(scale.normalize(scale.ticks))
            if (spacing >= scale.label_height - 4).all():
                break
        return scale
    category_count = len(axis.categories)
    return _build_category_scale(
        axis.categories, (category_count - 0.4, -0.6), axis_length / category_count, max_label_width
    )


def _build_category_scale(
    names: Sequence[str], limits: Limits, pitch: float, max_label_width: float
) -> Scale:
    """Space `names` by `pitch` points. Reduce the font size first, and only then omit labels."""
    font_size = max(_MIN_FONT_SIZE, min(TICK_SIZE, math.floor(2 * pitch) / 2))
    indices = range(0, len(names), math.ceil(font_size / pitch))
    labels = [wrap_text(names[i], max_label_width, font_size, max_lines=1) for i in indices]
    return Scale(limits, list(map(float, indices)), labels, font_size=font_size)


def wrap_text(text: str, max_width: float, font_size: float, max_lines: int = 2) -> str:
    """Wrap `text` at `font_size` to at most `max_lines` lines of `max_width` points.

    Longer text is truncated in the middle, because similar names usually differ at the end.
    """
    text = " ".join(sanitize_text(text).split())
    width = font_size * estimate_text_width(text)
    if width <= max_width:
        return text
    max_ems = max_width / font_size
    max_length = int(1.3 * max_lines * len(text) * max_width / width) + 4
    for length in range(min(len(text), max_length), 0, -1):
        suffix_length = length // 3
        truncated = (
            text
            if length == len(text)
            else f"{text[: length - suffix_length]}…{text[len(text) - suffix_length :]}"
        )
        if len(lines := _break_lines(truncated, max_ems)) <= max_lines:
            break
    return "\n".join(lines)


def split_words(text: str) -> list[str]:
    """Split `text` after each space, underscore or hyphen, where a line may end."""
    return re.findall(r"[^ _-]+[ _-]*|[ _-]+", text)


def _break_lines(text: str, max_ems: float) -> list[str]:
    """Break `text` into lines of `max_ems`, inside a word only if that is longer than a line."""
    lines = [""]
    for word in split_words(text):
        is_too_long = estimate_text_width(word.rstrip()) > max_ems
        for piece in word if is_too_long else [word]:
            if lines[-1] and estimate_text_width((lines[-1] + piece).rstrip()) > max_ems:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]
