"""The finding that states a forecast."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.immutable import immutable

if TYPE_CHECKING:
    from reportgen.analysis.time_series.series import TimeSeries, ValuesOverTime


@immutable
class Forecast(Finding):
    """The predicted `values` of the one series in `series`, with one row for each time."""

    series: "TimeSeries"
    values: "ValuesOverTime"

    kind = "forecast"


def find_forecast(analysis: Analysis) -> Iterator[Forecast]:
    """Yield the forecast of `analysis`, if it predicts later times of a single series."""
    if not (analysis.config.time and analysis.predictions and (series := analysis.time_series)):
        return
    fitted, forecast = series.units[0].fitted, series.units[0].forecast
    if len(series.units) > 1 or series.is_averaged or series.back_transform.origin:
        return
    if fitted and forecast and forecast.times[0] > fitted.times[-1]:
        yield Forecast(series, forecast)
