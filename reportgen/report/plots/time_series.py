"""The chart of actual, fitted and forecast values over time."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.time_series.series import MAX_TIMES, TimeSeries, UnitSeries
from reportgen.data.dataset import CategoricalColumn
from reportgen.document.plots import Axis, Figure, Intervals, Layer, Line, Panel, Points, Region
from reportgen.document.sanitization import truncate_name
from reportgen.report.context import ReportContext

_MAX_FORECAST_ERROR_BARS = 3  # a longer forecast is a line with a band
_MAX_LABELLED_LEVELS = 36


def build_time_axis(context: ReportContext) -> Axis:
    """Build the axis of the `time` column of `context`, for the values of `TimeIndex.get_times`."""
    index, rows = context.analysis.inputs.time_index, context.analysis.sample
    assert index
    label, column = context.get_label(index.column), rows.dataset.columns[index.column]
    if origin := index.get_origin(rows):
        return Axis(label, origin=origin)
    if isinstance(column, CategoricalColumn) and column.level_values is None:
        if len(column.levels) <= _MAX_LABELLED_LEVELS:
            return Axis(label, tuple(map(truncate_name, column.levels)))
        first_level = truncate_name(column.levels[0])
        return Axis(f"{label}, in periods since {first_level}", integer_ticks=True)
    is_whole = not (index.get_times(rows) % 1).any()
    return Axis(context.get_label_with_unit(index.column), integer_ticks=is_whole)


def build_time_series_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the chart of the time series of `context`, if it has one."""
    if (series := context.analysis.time_series) is None:
        return
    response, origin = series.back_transform.response, series.back_transform.origin
    name = response.format_label(context.get_label) + context.event_suffix
    column = response.expression.column
    y_label = context.get_label_with_unit(column) if column and not origin else name
    if context.model.scale.terminology.in_percent:
        y_label = f"Proportion: {name}"
    x_axis, y_axis = build_time_axis(context), Axis(y_label, origin=origin)
    panels = tuple(
        Panel(x_axis, y_axis, tuple(_iter_layers(unit)), truncate_name(unit.name))
        for unit in series.units
    )
    kinds = "Actual, fitted and forecast" if series.has_forecast else "Actual and fitted"
    times = np.concatenate([part.times for part in series.parts])
    first, last = (series.index.format_time(series.rows, t) for t in (times.min(), times.max()))
    yield Figure(
        "time-series",
        f"{kinds} values of {name} over time",
        f"{kinds} values of {name} against {x_axis.label}, from {first} to {last}.",
        panels,
        columns=min(len(panels), 2),
        notes=tuple(_iter_notes(context, series)),
    )


def _iter_layers(unit: UnitSeries) -> Iterator[Layer]:
    fitted, forecast = unit.fitted, unit.forecast
    if fitted and forecast and forecast.times[0] > fitted.times[-1]:
        yield Region((fitted.times[-1] + forecast.times[0]) / 2, np.inf, "Forecast")
    if fitted:
        yield Line(fitted.times, fitted.predicted, 0, fitted.low, fitted.high)
        yield Points(fitted.times, fitted.actual)
    if forecast and len(forecast.times) > _MAX_FORECAST_ERROR_BARS:
        yield Line(forecast.times, forecast.predicted, 1, forecast.low, forecast.high)
    elif forecast:
        yield Intervals(forecast.times, forecast.predicted, forecast.low, forecast.high, 1)


def _iter_notes(context: ReportContext, series: TimeSeries) -> Iterator[str]:
    text = "Points are actual values, and the solid line is the fit."
    if forecasts := [unit.forecast for unit in series.units if unit.forecast]:
        is_line = any(len(part.times) > _MAX_FORECAST_ERROR_BARS for part in forecasts)
        text += f" The forecast is {'the dashed line' if is_line else 'marked with error bars'}."
    yield text
    if series.is_averaged:
        scale = ", on the model’s scale" if series.back_transform.is_nonlinear else ""
        yield f"Each value is the mean of the {context.noun.plural} at that time{scale}."
    if banded := [part for part in series.parts if np.isfinite(part.low).any()]:
        level = context.confidence_level
        if not banded[0].has_prediction_band:
            yield f"The band is the {level} confidence interval of the mean."
        elif series.is_averaged:
            yield f"The band is that mean’s {level} prediction interval, for independent errors."
        else:
            yield f"The band is the {level} prediction interval."
    if series.is_truncated:
        yield f"Only the last {MAX_TIMES:,} times of the data are shown."
