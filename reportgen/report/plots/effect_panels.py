"""One panel of an effect plot: the fitted response against a predictor, over the data."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.cycles import count_curve_points
from reportgen.analysis.effects.difference_in_differences import (
    estimate_baseline_differences,
    get_baseline,
)
from reportgen.analysis.effects.engine import CURVE_POINTS, Effects
from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.observed_values import ObservedValues
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.scales import Interval, transform_differences, transform_means
from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import Dataset
from reportgen.document.plots import (
    MAX_SERIES,
    Axis,
    Intervals,
    Layer,
    Line,
    Panel,
    Points,
    ReferenceLine,
)
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasResiduals
from reportgen.report.plots.scatter_panels import build_jitter, build_numeric_axis
from reportgen.report.prose.wording import EffectFormatter

MAX_LEVELS = 40
_MAX_UNSORTED_LEVELS = 12  # a factor with more levels is plotted in order of its means
_MIN_LOG_AXIS_RATIO = 30  # of the largest to the smallest value of a logged variable
_DODGE_WIDTH = 0.4  # of the series at one level, together


@immutable
class _Curve:
    """One series of a panel. `conditions` sets the other predictors that the panel names."""

    predictor: Predictor
    x: FloatArray
    estimates: FloatArray
    conditions: Point
    contrasted: list[Predictor]
    series_index: int
    series_count: int

    @property
    def is_discrete(self) -> bool:
        return self.predictor.shape in ("factor", "binary")

    @property
    def positions(self) -> FloatArray:
        """The position of each level on the axis, moved aside for the other series."""
        dodge = _DODGE_WIDTH * ((self.series_index + 0.5) / self.series_count - 0.5)
        return np.arange(len(self.x)) + dodge

    def find_level_indices(self, values: FloatArray) -> IntArray:
        """Return the index in `x` of each of `values`, or -1 for a level that is not plotted."""
        matches = np.isclose(values[:, None], self.x, rtol=1e-9, atol=0)
        return np.where(matches.any(axis=1), matches.argmax(axis=1), -1)


@immutable
class EffectPanelBuilder(EffectFormatter):
    """Builds panels of adjusted means or, where a model has none, of differences."""

    @property
    def effects(self) -> Effects:
        return self.context.analysis.effects

    @property
    def fitted_name(self) -> str:
        if self.exposure:
            return self.axis_label
        if self.terminology.in_percent:
            return f"probability of {self.response}"
        return self.response

    @property
    def is_single_predictor(self) -> bool:
        """Whether the model has one column, so that its effect plot shows the raw data."""
        formula = self.context.model.design.formula
        return len(formula.predictor_columns) == 1 and not (formula.absorbed or formula.offsets)

    @cached_property
    def _has_log_axis(self) -> bool:
        """Whether the response is logged, and too widely spread for an ordinary axis."""
        scale, y = self.effects.scale, self.context.model.design.y
        log_range = np.ptp(y) * (scale.to_natural_log or 0) if scale.is_logged_response else 0
        return bool(log_range > np.log(_MIN_LOG_AXIS_RATIO))

    @cached_property
    def observed(self) -> ObservedValues | None:
        """The data that the panels draw; None if they have no place on the panels' scale."""
        model = self.context.model
        if not isinstance(model, HasResiduals):
            return None
        has_other_offset = model.design.offset is not None and not self.has_exposure
        if model.scale.has_link and (has_other_offset or not self.effects.has_means):
            return None
        return ObservedValues(model, self.context.inference)

    def build_panel(
        self,
        focal: Predictor,
        moderator: Predictor | None,
        max_levels: int = MAX_LEVELS,
        fixed_values: Point | None = None,
    ) -> Iterator[Panel]:
        """Yield a panel of the fitted response against `focal`, with series by `moderator`.

        The two are swapped if that puts the one with more values on the x axis. At most
        `max_levels` factor levels are plotted, and `fixed_values` sets other predictors. Yield
        nothing if the values are not estimable.
        """
        has_many_levels = len(focal.levels) > max_levels or (
            moderator and len(moderator.levels) > max_levels
        )
        key = (
            focal.name,
            moderator and moderator.name,
            max_levels if has_many_levels else MAX_LEVELS,
            *(fixed_values or {}).items(),
        )
        cache = self.context.effect_panels
        if key not in cache:
            cache[key] = list(self._compute_panel(focal, moderator, max_levels, fixed_values))
        yield from cache[key]

    def _compute_panel(
        self,
        focal: Predictor,
        moderator: Predictor | None,
        max_levels: int,
        fixed_values: Point | None,
    ) -> Iterator[Panel]:
        def count_values(predictor: Predictor) -> int:
            return len(predictor.get_grid_values(CURVE_POINTS))

        if (
            moderator
            and count_values(moderator) > count_values(focal)
            and len(focal.typical_values) <= MAX_SERIES
        ):
            focal, moderator = moderator, focal
        if moderator and len(moderator.typical_values) > MAX_SERIES:
            moderator = None
        x, axis = self._choose_x_values(focal, max_levels)
        contrasted = self._get_contrasted_variables(focal, moderator)
        series = moderator.typical_values.tolist() if moderator else [np.nan]
        baseline_suffix = ""
        if moderator and any(p is moderator for p in contrasted):
            series = [value for value in series if value != get_baseline(moderator)]
            baseline_suffix = f" vs {self.format_value(moderator, get_baseline(moderator))}"
        conditions: list[Point] = [
            {**(fixed_values or {}), **({moderator.name: value} if moderator else {})}
            for value in series
        ]
        points: list[Point] = [{**c, focal.name: v} for c in conditions for v in x.tolist()]
        estimates, y = self._estimate_y_values(points, contrasted)
        if estimates is None:
            return
        data_layers: list[Layer] = []
        layers: list[Layer] = []
        if contrasted:
            layers.append(ReferenceLine(y=1 if self.terminology.ratio else 0))
        values_by_series = (
            values.reshape(len(series), -1)
            for values in (estimates.estimate, estimates.low, estimates.high)
        )
        for i, (mean, low, high) in enumerate(zip(*values_by_series, strict=True)):
            curve = _Curve(focal, x, mean, conditions[i], contrasted, i, len(series))
            if not baseline_suffix:  # a difference between two series has no rows of its own
                data_layers += self._build_data_layers(curve)
            if curve.is_discrete:
                is_connected = moderator is not None
                layers.append(Intervals(curve.positions, mean, low, high, i, False, is_connected))
            else:
                layers += (*self._build_prediction_limits(curve), Line(x, mean, i, low, high))
        legend = (
            tuple(self.format_value(moderator, value) + baseline_suffix for value in series)
            if moderator
            else ()
        )
        title = self.context.get_label(moderator.name) if moderator else ""
        panel = Panel(axis, y, (*data_layers, *layers), "", legend, title, focal.name)
        yield replace(panel, variables=tuple(map(str, points[0])))

    def _build_prediction_limits(self, curve: _Curve) -> Iterator[Line]:
        """Yield the two prediction limits of `curve`, if its predictor is the model's only one."""
        model = self.context.model
        has_one_variance = model.design.weights is None and not model.design.formula.random
        if model.scale.has_link or not (self.is_single_predictor and has_one_variance):
            return
        from reportgen.analysis.prediction.predictions import predict_rows

        columns = {curve.predictor.name: curve.predictor.build_column(curve.x)}
        rows = Dataset("", "", columns, np.arange(1, len(curve.x) + 1))
        if interval := predict_rows(self.context.inference, rows, None).observation:
            inverse = model.scale.inverse or np.asarray
            for limit in (interval.low, interval.high):
                yield Line(curve.x, inverse(limit), role="limit")

    def _build_data_layers(self, curve: _Curve) -> Iterator[Points]:
        """Yield the data of the rows that are nearest to the conditions of `curve`."""
        if (observed := self.observed) is None:
            return
        has_link = self.effects.scale.has_link
        row_indices = observed.complete_indices if has_link else observed.plotted_indices
        for name, value in curve.conditions.items():
            predictor = self.effects.predictors[str(name)]
            values = observed.get_values(predictor)[row_indices]
            if not predictor.is_factor:
                distances = np.abs(values[:, None] - predictor.typical_values)
                values = predictor.typical_values[distances.argmin(axis=1)]
            row_indices = row_indices[values == value]
        if len(row_indices):
            build_layer = self._build_binned_layer if has_link else self._build_row_layer
            yield build_layer(observed, curve, row_indices)

    def _build_row_layer(
        self, observed: ObservedValues, curve: _Curve, row_indices: IntArray
    ) -> Points:
        """Build a point for each of `row_indices`, at `curve` plus its residual."""
        x = observed.get_values(curve.predictor)[row_indices]
        if curve.is_discrete:
            level_indices = curve.find_level_indices(x)
            fitted = np.where(level_indices < 0, np.nan, curve.estimates[level_indices])
            # The points are beside the interval, which they would otherwise hide.
            displacements = (0.42 + 0.55 * build_jitter(len(x))) * _DODGE_WIDTH / curve.series_count
            x = curve.positions[level_indices] - displacements
        else:
            fitted = self._evaluate_curve(curve, x)
        residuals, inverse = observed.residuals[row_indices], self.effects.scale.inverse
        y = fitted * inverse(residuals) if inverse else fitted + residuals
        return Points(x, y, curve.series_index, role="background")

    def _build_binned_layer(
        self, observed: ObservedValues, curve: _Curve, row_indices: IntArray
    ) -> Points:
        """Build the observed mean of each level, or `curve` plus the mean residual of each bin."""
        values = observed.get_values(curve.predictor)
        bins = observed.average_in_bins(values, row_indices, curve.is_discrete)
        if curve.is_discrete:
            level_indices = curve.find_level_indices(bins.x)
            x = curve.positions[level_indices] + _DODGE_WIDTH * 0.3 / curve.series_count
            y = np.where(level_indices < 0, np.nan, bins.observed)
        elif self.is_single_predictor:
            x, y = bins.x, bins.observed
        else:
            x, maximum = bins.x, 1 if self.terminology.in_percent else None
            y = np.clip(self._evaluate_curve(curve, x) + bins.residuals, 0, maximum)
        return Points(x, y, curve.series_index, role="summary")

    def _evaluate_curve(self, curve: _Curve, x: FloatArray) -> FloatArray:
        """Return the height of the continuous `curve` at each of `x`."""
        if curve.predictor.shape == "linear" and not self._has_log_axis:
            return np.interp(x, curve.x, curve.estimates)
        points: list[Point] = [{**curve.conditions, curve.predictor.name: v} for v in x.tolist()]
        estimates, _ = self._estimate_y_values(points, curve.contrasted)
        return estimates.estimate if estimates else np.full(len(x), np.nan)

    def _choose_x_values(self, focal: Predictor, max_levels: int) -> tuple[FloatArray, Axis]:
        """Return the values of `focal` to plot, and their axis.

        A factor with many levels is sorted by its means and thinned evenly to `max_levels`.
        """
        x = focal.get_grid_values(count_curve_points(self.effects, focal))
        if focal.shape == "log" and focal.high > _MIN_LOG_AXIS_RATIO * focal.low > 0:
            axis = replace(build_numeric_axis(self.context, focal.name), log=True)
            return np.geomspace(focal.low, focal.high, len(x)), axis
        if focal.shape not in ("factor", "binary"):
            return x, build_numeric_axis(self.context, focal.name)
        label = self.context.get_label(focal.name)
        level_effects = self.effects.level_effects.get(focal.name)
        if level_effects and len(x) > min(max_levels, _MAX_UNSORTED_LEVELS):
            x = np.argsort(level_effects[0].means.estimate, kind="stable").astype(float)
            x = x[np.unique(np.linspace(0, len(x) - 1, max_levels).round().astype(int))]
            if len(x) < len(focal.levels):
                label += f" ({len(x)} of {len(focal.levels):,})"
        return x, Axis(label, tuple(self.format_value(focal, value) for value in x))

    def _get_contrasted_variables(
        self, focal: Predictor, moderator: Predictor | None
    ) -> list[Predictor]:
        """Return the variables to plot as differences from baseline; none if there are means."""
        if self.effects.has_means:
            return []
        variables = [focal, moderator] if moderator else [focal]
        unabsorbed = [p for p in variables if p.name not in self.effects.absorbed_variables]
        return unabsorbed[:1] or variables

    def _estimate_y_values(
        self, points: list[Point], contrasted: list[Predictor]
    ) -> tuple[Interval | None, Axis]:
        """Return the estimates at `points`, or None if they are not estimable, and the y axis.

        The estimates are means, or contrasts with the baselines of the `contrasted` variables.
        """
        scale = self.effects.scale
        if not contrasted:
            means = transform_means(scale, self.effects.estimate_means(points))
            y = Axis(self.axis_label, log=self._has_log_axis)
            return None if np.isnan(means.estimate).all() else means, y
        contrasts = estimate_baseline_differences(self.effects, points, contrasted)
        ratio_label = f"Ratio of {self.fitted_name}"
        if self.effects.scale.has_coefficient_ratios:
            ratio_label = self.terminology.ratio.capitalize()
        y = Axis(
            ratio_label if self.terminology.ratio else f"Difference in {self.axis_label}",
            log=self._has_log_axis,
        )
        if np.isnan(contrasts.std_error).all() or (
            len(contrasted) == 1 and contrasted[0].name in self.effects.absorbed_variables
        ):
            return None, y
        # The baseline's difference from itself is exactly 0, with no uncertainty.
        errors, low, high = (
            np.where(contrasts.estimate == 0, 0, values)
            for values in (contrasts.std_error, contrasts.ci_low, contrasts.ci_high)
        )
        contrasts = replace(contrasts, std_error=errors, ci_low=low, ci_high=high)
        return transform_differences(scale, contrasts), y
