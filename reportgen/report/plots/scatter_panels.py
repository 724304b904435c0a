"""Scatter panels (a 2-D histogram above `MAX_POINTS` rows), and shared axis and layout helpers."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from reportgen.arrays import (
    FloatArray,
    IntArray,
    compress_codes,
    find_largest_indices,
    iter_row_blocks,
)
from reportgen.data.dataset import CategoricalColumn
from reportgen.diagnostics.influence import Influence
from reportgen.diagnostics.smoothing import smooth_scatter
from reportgen.document.plots import Axis, Density, Labels, Layer, Line, Panel, Points
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import format_count
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.report.context import ReportContext
from reportgen.threads import map_in_threads

MAX_POINTS = 1_000
MAX_PANELS = 20
_GRID_WIDTH, _GRID_HEIGHT = 72, 54  # bins of the 2-D histogram
_MAX_MARKED_ROWS = 20
_MAX_LABELLED_ROWS = 6
_GOLDEN_RATIO_CONJUGATE = 0.6180339887  # its multiples modulo 1 give even, deterministic jitter


@immutable
class BinnedYValues:
    """Y values whose 2-D histogram bins are computed once for all panels that share them."""

    values: FloatArray

    @cached_property
    def limits(self) -> tuple[float, float]:
        return _compute_limits(self.values)

    @cached_property
    def offsets(self) -> IntArray:
        """For each value, the flat index of the first cell in its row of the density grid."""
        offsets = np.empty(len(self.values), np.int16)
        for rows in iter_row_blocks(len(offsets), 3):
            bin_indices = _compute_bin_indices(self.values[rows], self.limits, _GRID_HEIGHT)
            offsets[rows] = bin_indices * _GRID_WIDTH
        return offsets


@immutable
class ScatterPlotBuilder:
    """Builds scatter layers and panels of the sample, with unusual rows marked."""

    context: ReportContext

    @cached_property
    def marked_indices(self) -> IntArray:
        influence = self.context.diagnostics.find(Influence)
        return influence.unusual_indices[:_MAX_MARKED_ROWS] if influence else np.zeros(0, np.intp)

    @cached_property
    def _point_labels(self) -> tuple[str, ...]:
        """Names of all marked rows if there are few, otherwise of the most influential only."""
        label_count = (
            _MAX_LABELLED_ROWS
            if len(self.marked_indices) <= _MAX_LABELLED_ROWS
            else _MAX_LABELLED_ROWS // 2
        )
        return tuple(self.context.get_row_names(self.marked_indices[:label_count]))

    @property
    def notes(self) -> tuple[str, ...]:
        influence, notes = self.context.diagnostics.find(Influence), []
        noun = self.context.row_noun
        if self.context.model.n > MAX_POINTS:
            notes.append(f"Darker cells hold more {noun.plural}.")
        if influence and len(influence.flagged_indices) > len(self.marked_indices):
            notes.append(
                f"Diamonds mark the {len(self.marked_indices)} most influential unusual "
                f"{noun.plural}."
            )
        elif len(self.marked_indices) > 1:
            notes.append(f"Diamonds mark unusual {noun.plural}.")
        elif len(self.marked_indices):
            notes.append(f"The diamond marks the unusual {noun.singular}.")
        return tuple(notes)

    def build_scatter_layers(
        self, x: FloatArray, y: BinnedYValues, smoothed: bool = False
    ) -> tuple[Layer, ...]:
        """Build the layers of `y` against `x`: data, a smoother if `smoothed`, then markers."""
        if len(x) > MAX_POINTS:
            data_layer: Layer = build_density_layer(x, y)
        else:
            data_layer = Points(
                np.delete(x, self.marked_indices), np.delete(y.values, self.marked_indices)
            )
        curve = smooth_scatter(x, y.values) if smoothed else None
        lines = [Line(curve[0], curve[1], role="smooth")] if curve else []
        return (
            data_layer,
            *lines,
            *self.build_marker_layers(x[self.marked_indices], y.values[self.marked_indices]),
        )

    def build_marker_layers(self, x: FloatArray, y: FloatArray) -> tuple[Layer, ...]:
        """Build the label and marker layers of the marked rows, at coordinates `x` and `y`."""
        label_count = len(self._point_labels)
        labels = Labels(x[:label_count], y[:label_count], self._point_labels)
        return labels, Points(x, y, flagged=True)

    def build_predictor_panels(
        self,
        names: Sequence[str],
        y: BinnedYValues,
        y_label: str,
        *background: Layer,
        smoothed: bool = False,
    ) -> tuple[Panel, ...]:
        """Build a panel of `y`, labelled `y_label`, against each predictor in `names`.

        The `background` layers are drawn first. `smoothed` adds a smoother for numeric predictors.
        """
        build_panel = partial(self._build_predictor_panel, y, y_label, background, smoothed)
        return tuple(map_in_threads(build_panel, names, len(y.values)))

    def _build_predictor_panel(
        self, y: BinnedYValues, y_label: str, background: Sequence[Layer], smoothed: bool, name: str
    ) -> Panel:
        """Build the panel for predictor `name`, with horizontal jitter if it is a factor."""
        context, sample = self.context, self.context.analysis.sample
        if column := context.analysis.design.get_factor_column(name):
            x: FloatArray = compress_codes(column.codes) + 0.4 * build_jitter(len(sample))
            axis = build_factor_axis(context, name, column)
        else:
            x, axis = sample.get_numeric_values(name), build_numeric_axis(context, name)
        layers = self.build_scatter_layers(x, y, smoothed and not column)
        return Panel(axis, Axis(y_label), (*background, *layers))


def build_jitter(count: int) -> FloatArray:
    """Return `count` displacements that are spread evenly between -0.5 and 0.5."""
    return np.arange(count) * _GOLDEN_RATIO_CONJUGATE % 1 - 0.5


def build_factor_axis(context: ReportContext, name: str, column: CategoricalColumn) -> Axis:
    """Build an axis of the levels that occur in `column`, with the label of `name` in `context`."""
    observed_codes = np.flatnonzero(np.bincount(column.codes))
    return Axis(
        context.get_label(name), tuple(truncate_name(column.levels[i]) for i in observed_codes)
    )


def build_numeric_axis(context: ReportContext, name: str) -> Axis:
    """Build an axis for the numeric or date column `name`, labelled by `context`."""
    if origin := context.get_date_origin(name):
        return Axis(context.get_label(name), origin=origin)
    return Axis(context.get_label_with_unit(name))


def select_top_predictors(
    context: ReportContext, design: Design, max_count: int = MAX_PANELS
) -> tuple[list[str], tuple[str, ...]]:
    """Return up to `max_count` predictors of `design` in formula order, and any truncation note.

    Predictors are ranked by the loss of fit in their joint tests in `context`.
    """
    names = design.formula.predictor_columns
    if len(names) <= max_count:
        return list(names), ()
    tests = context.analysis.effects.variable_tests
    importance = [
        np.nan_to_num(tests[name].deviance_increase) if name in tests else 0 for name in names
    ]
    note = f"Shown are the {max_count} strongest of {format_count(len(names), 'predictor')}."
    indices = np.sort(find_largest_indices(np.array(importance), max_count))
    return [names[i] for i in indices], (note,)


def choose_column_count(panels: Sequence[Panel]) -> int:
    """Return a grid column count (2 to 4) that keeps `panels` compact and legible."""
    needs_wide_panels = any(
        sum(map(len, panel.x.categories)) > 16 or panel.legend for panel in panels
    )
    has_long_levels = any(
        len(panel.x.categories) < 7 and sum(map(len, panel.x.categories)) > 45 for panel in panels
    )
    if (
        len(panels) < 3
        or (has_long_levels and len(panels) <= 6)
        or (needs_wide_panels and len(panels) == 4)
    ):
        return 2
    has_long_labels = any(len(panel.x.label) > 36 or len(panel.y.label) > 30 for panel in panels)
    if needs_wide_panels or has_long_labels:
        return 3
    return 4 if len(panels) in (4, 7, 8) or len(panels) > 9 else 3


def build_density_layer(x: FloatArray, y: BinnedYValues) -> Density:
    """Build a 2-D histogram layer of `y` against `x`."""
    limits = _compute_limits(x)
    counts = np.zeros(_GRID_WIDTH * _GRID_HEIGHT, np.int64)
    for rows in iter_row_blocks(len(x), 0):
        cell_indices = _compute_bin_indices(x[rows], limits, _GRID_WIDTH) + y.offsets[rows]
        counts += np.bincount(cell_indices, minlength=len(counts))
    return Density(counts.reshape(_GRID_HEIGHT, _GRID_WIDTH), limits, y.limits)


def _compute_limits(values: FloatArray) -> tuple[float, float]:
    """Return the range of `values`, padded if they are constant to within rounding error."""
    low, high = float(values.min()), float(values.max())
    if high - low > 1e-12 * abs(high):
        return low, high
    padding = abs(high) / 100 or 0.5
    return low - padding, high + padding


def _compute_bin_indices(
    values: FloatArray, limits: tuple[float, float], bin_count: int
) -> IntArray:
    shifted = values - limits[0]
    shifted *= (bin_count - 1e-3) / (limits[1] - limits[0])
    return shifted.astype(np.int16)
