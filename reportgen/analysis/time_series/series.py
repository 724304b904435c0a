"""The actual, fitted and forecast values at each time, in the response's units."""

from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.inputs.lags import concatenate_columns
from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.prediction.back_transformation import BackTransform, build_back_transform
from reportgen.analysis.prediction.method import get_prediction_method
from reportgen.analysis.prediction.predictions import Predictions, get_row_weights
from reportgen.arrays import FloatArray, IntArray, add_by_level, iter_row_blocks
from reportgen.data.dataset import to_categorical
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.new_data import EncodedRows, encode_rows
from reportgen.formula.sample import Sample
from reportgen.formula.time_index import TimeIndex, compute_unit_codes
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimands import LinearCombinations
from reportgen.inference.estimates import compute_critical_value
from reportgen.models.capabilities import HasResiduals

MAX_TIMES = 1_000  # only the latest are kept
_MAX_SEPARATE_UNITS = 4


@immutable
class ValuesOverTime:
    """The mean prediction of the rows at each of `times`, and the band around it.

    The band is a prediction interval if `has_prediction_band`, and otherwise a confidence interval.
    It is NaN where there is none.
    """

    times: FloatArray
    row_counts: IntArray
    actual: FloatArray  # NaN for a forecast
    predicted: FloatArray
    low: FloatArray
    high: FloatArray
    has_prediction_band: bool


@immutable
class UnitSeries:
    """The values of the unit `name`, or of all rows if that is empty."""

    name: str
    fitted: ValuesOverTime | None
    forecast: ValuesOverTime | None


@immutable
class TimeSeries:
    """One series for each unit of a small panel, and otherwise a single series."""

    index: TimeIndex
    rows: Sample  # the time and unit of the data and the rows to predict, for formatting times
    units: list[UnitSeries]
    back_transform: BackTransform
    is_truncated: bool  # whether times before the latest `MAX_TIMES` were left out

    @property
    def parts(self) -> list[ValuesOverTime]:
        return [part for unit in self.units for part in (unit.fitted, unit.forecast) if part]

    @property
    def has_forecast(self) -> bool:
        return any(unit.forecast for unit in self.units)

    @property
    def is_averaged(self) -> bool:
        return any(part.row_counts.max() > 1 for part in self.parts)


def compute_time_series(
    inference: Inference, inputs: Inputs, predictions: Predictions | None
) -> TimeSeries | None:
    """Return the series of the model of `inference`, with any `predictions` that have a time.

    Return None if `inputs` has no `time`, or the model has no fitted value for each row.
    """
    model, index = inference.model, inputs.time_index
    if index is None or not isinstance(model, HasResiduals):
        return None
    sample, names = model.design.sample, (index.column, *index.unit)
    columns = {name: sample.get_column(name) for name in names}
    new_rows = predictions.rows if predictions else None
    if new_rows and new_rows.dataset.columns.keys() >= set(names):
        columns = {n: concatenate_columns(c, new_rows.get_column(n)) for n, c in columns.items()}
    row_count = len(columns[index.column].missing)
    rows = Sample(replace(sample.dataset, columns=columns, row_numbers=np.arange(row_count)))
    times, is_new = index.get_times(rows), np.arange(row_count) >= len(sample)
    distinct_times = np.unique(times[~is_new])
    is_shown = times >= distinct_times[-MAX_TIMES:][0]
    unit_codes = compute_unit_codes(rows, index.unit)
    is_separate = len(np.unique(unit_codes[is_shown])) <= _MAX_SEPARATE_UNITS
    unit_codes = unit_codes * is_separate
    back_transform, units = build_back_transform(model), []
    for code in np.unique(unit_codes[is_shown]):
        indices = np.flatnonzero(is_shown & (unit_codes == code))
        old, new = indices[~is_new[indices]], indices[is_new[indices]]
        actual, forecast = model.design.y_per_trial[old], None
        fitted = _predict_by_time(inference, inputs, sample.take(old), times[old], actual)
        if new_rows:
            selected, unknown = new_rows.take(new - len(sample)), np.full(len(new), np.nan)
            forecast = _predict_by_time(inference, inputs, selected, times[new], unknown)
        name = _format_unit(rows.take(indices[:1]), index.unit if is_separate else ())
        if fitted or forecast:
            units.append(UnitSeries(name, fitted, forecast))
    is_truncated = len(distinct_times) > MAX_TIMES
    return TimeSeries(index, rows, units, back_transform, is_truncated) if units else None


def _format_unit(row: Sample, names: tuple[str, ...]) -> str:
    columns = (to_categorical(row.get_column(name)) for name in names)
    return ", ".join((*column.levels, "(blank)")[column.codes[0]] for column in columns)


def _predict_by_time(
    inference: Inference, inputs: Inputs, rows: Sample, times: FloatArray, actual: FloatArray
) -> ValuesOverTime | None:
    """Average the `actual` and predicted values of `rows` by their `times`; None without any."""
    if not len(rows):
        return None
    model = inference.model
    encoded = encode_rows(DesignInfo.from_design(model.design), rows)
    weights = get_row_weights(rows, inputs.resolved.roles.weights)
    predicted, _ = get_prediction_method(inference).predict(encoded, weights)
    mean, observation = predicted.mean, predicted.observation
    if not len(usable := np.flatnonzero(np.isfinite(mean.estimate))):
        return None
    distinct_times, steps, counts = np.unique(
        times[usable], return_inverse=True, return_counts=True
    )

    def average(values: FloatArray) -> FloatArray:
        return np.bincount(steps, values[usable]) / counts

    estimate, band = average(mean.estimate), observation or mean
    if counts.max() == 1:
        low, high = average(band.low), average(band.high)
    else:
        margin = np.full(len(counts), np.nan)
        formula = model.design.formula
        if observation and not (formula.absorbed or formula.random):
            error_variance = average(observation.std_error**2 - mean.std_error**2) / counts
            margin = _compute_mean_margin(inference, encoded, usable, steps, error_variance)
        low, high = estimate - margin, estimate + margin
    back_transform = build_back_transform(model)
    interval = back_transform.transform_interval(Interval(estimate, 0 * estimate, low, high))
    return ValuesOverTime(
        distinct_times,
        counts,
        back_transform(average(actual)),
        interval.estimate,
        interval.low,
        interval.high,
        observation is not None,
    )


def _compute_mean_margin(
    inference: Inference,
    encoded: EncodedRows,
    usable: IntArray,
    steps: IntArray,
    error_variance: FloatArray,
) -> FloatArray:
    """Return the half-width of the prediction interval for the mean of the rows at each step.

    `steps` has the step of each of the `usable` rows of `encoded`. `error_variance` is that of the
    mean of each step's errors.
    """
    totals = np.zeros((len(encoded.design_info.coefficient_names), len(error_variance)))
    for block in iter_row_blocks(len(usable), len(totals)):
        add_by_level(totals, steps[block], encoded.build_matrix(usable[block]).T)
    table = inference.estimate(LinearCombinations((totals / np.bincount(steps)).T))
    critical_value = compute_critical_value(inference.model.options.alpha, table.df)
    return np.asarray(critical_value * np.sqrt(table.std_error**2 + error_variance))
