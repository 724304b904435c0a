"""Phrases that the sentences, table and plot of inverse predictions share."""

import math

from reportgen.analysis.inverse_prediction.estimation import InversePredictions
from reportgen.analysis.row_table import get_column_values
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import format_list, format_percent, format_significant
from reportgen.formula.sample import Sample
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import EffectFormatter, attach_unit


def get_band_name(predictions: InversePredictions) -> str:
    """Return "prediction" or "confidence", for the band that gives the limits of `predictions`."""
    return "prediction" if predictions.curve.has_prediction_band else "confidence"


def is_probability(context: ReportContext) -> bool:
    """Return whether the responses that are solved for in `context` are probabilities."""
    return context.model.scale.has_link and context.model.scale.terminology.in_percent


def format_response_label(
    context: ReportContext, predictions: InversePredictions, with_unit: bool = False
) -> str:
    """Name the response of `predictions` as `context` does, with its unit if `with_unit`."""
    if is_probability(context):
        return f"probability of {EffectFormatter(context).response}"
    response = predictions.curve.back_transform.response
    if with_unit and (name := response.expression.column):
        return context.get_label_with_unit(name)
    return response.format_label(context.get_label)


def format_response(context: ReportContext, predictions: InversePredictions, index: int) -> str:
    """Format the response at `index` of `predictions` as given, with its unit in `context`."""
    value = float(predictions.responses[index])
    if is_probability(context):
        return format_percent(value)
    unit = context.get_unit(predictions.curve.back_transform.response.expression.column)
    return attach_unit(context.number_style.format_exact(value), unit)


def format_solution(
    context: ReportContext, predictions: InversePredictions, value: float, width: float = math.nan
) -> str:
    """Format `value` of the predictor of `predictions`, to the digits that an interval supports.

    `width` is the interval's, and `context` has the number style.
    """
    predictor = predictions.curve.predictor
    if predictor.origin:
        return EffectFormatter(context).format_value(predictor, value)
    if width > 0:
        return context.number_style.format_to_precision(
            value, min(width / 4, abs(value) or width), 2
        )
    return format_significant(value, 3)


def format_conditions(context: ReportContext, predictions: InversePredictions) -> str:
    """Format the values under `at` as "batch is c", with the labels of `context`; "" for none."""
    if (conditions := predictions.curve.conditions) is None:
        return ""
    clauses = []
    for name in conditions.columns:
        (value,) = get_column_values(Sample(conditions), name)
        text = (
            truncate_name(value)
            if isinstance(value, str)
            else context.number_style.format_exact(value)
        )
        clauses.append(f"{context.get_label(name)} is {text}")
    return format_list(clauses)
