"""The predictions section: predicted values and intervals for new rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.prediction.predictions import Predictions
from reportgen.analysis.prediction.values import PredictedValues
from reportgen.document.report import Block, Notice
from reportgen.document.tables import ArrayEntries, Column, Table
from reportgen.document.text import Text
from reportgen.report.context import ReportContext, build_data_column, build_estimate_columns
from reportgen.report.prose.wording import EffectFormatter

TITLE = "Predictions"
_MAX_ROWS, _MAX_INPUT_COLUMNS = 15, 12


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the tables of new rows and their predictions, if `context` has any."""
    predictions = context.analysis.predictions
    if predictions is None:
        return
    yield from map(Notice, predictions.notices)
    stub = Column("New row", "index", ArrayEntries(predictions.rows.row_numbers))
    yield Table(
        "new-rows",
        "The rows to predict",
        (stub, *_build_input_columns(context, predictions)),
        row_limit=_MAX_ROWS,
    )
    flag_labels = np.array(["", "Extrapolation", "No prediction"], object)
    flag_codes = np.where(np.isnan(predictions.mean.estimate), 2, predictions.extrapolation_mask)
    columns = [stub, *_build_prediction_columns(context, "Fit", predictions.values)]
    if flag_codes.any():
        columns.append(Column("Flag", "text", ArrayEntries(flag_labels[flag_codes])))
    note = "The confidence interval (CI) is for the mean of such rows"
    if predictions.observation:
        note += (
            ", and the prediction interval (PI) for one new row. The PI assumes normal errors of "
            "the fitted variance"
        )
    yield Table(
        "predictions",
        f"Predicted {_format_predicted_quantity(context, predictions)}",
        tuple(columns),
        () if predictions.no_intervals_reason else (f"{note}.",),
        row_limit=_MAX_ROWS,
    )
    if predictions.back_transform.inverses:
        yield _build_original_scale_table(context, predictions, stub)


def _format_predicted_quantity(context: ReportContext, predictions: Predictions) -> str:
    formatter = EffectFormatter(context)
    is_probability = formatter.terminology.in_percent and not predictions.observation
    return f"probability of {formatter.response}" if is_probability else context.response_axis_label


def _build_input_columns(context: ReportContext, predictions: Predictions) -> Iterator[Column]:
    plan = context.analysis.inputs.resolved
    names = [
        plan.id,
        plan.time,
        *context.model.design.formula.input_columns[:_MAX_INPUT_COLUMNS],
        plan.roles.weights,
    ]
    for name in dict.fromkeys(n for n in names if n and n in predictions.rows.dataset.columns):
        yield build_data_column(context, predictions.rows, name)


def _build_prediction_columns(
    context: ReportContext, estimate_header: Text, predicted: PredictedValues
) -> list[Column]:
    if np.isnan(predicted.mean.std_error).all():
        return list(build_estimate_columns(context, estimate_header, predicted.mean)[:1])
    limits = (
        build_estimate_columns(context, "", predicted.observation)[2:]
        if predicted.observation
        else ()
    )
    pi_columns = (replace(column, spanner=f"{context.confidence_level} PI") for column in limits)
    return [*build_estimate_columns(context, estimate_header, predicted.mean), *pi_columns]


def _build_original_scale_table(
    context: ReportContext, predictions: Predictions, stub: Column
) -> Table:
    response = predictions.back_transform.response
    is_nonlinear = predictions.back_transform.is_nonlinear
    name = response.expression.column
    label = context.get_label_with_unit(name) if name else response.format_label(context.get_label)
    estimate, *others = _build_prediction_columns(
        context, "Median" if is_nonlinear else "Fit", predictions.in_response_units
    )
    note = "Undoing the transformation gives the median of such rows, and not their mean."
    if context.analysis.effects.scale.is_logged_response:
        note = "Undoing the logarithm gives the median, which lies below the mean."
    return Table(
        "predictions-original",
        f"Predicted {label}, on its original scale",
        (stub, estimate, *others[1:]),  # others[0] is the standard error
        (note,) if is_nonlinear else (),
        row_limit=_MAX_ROWS,
    )
