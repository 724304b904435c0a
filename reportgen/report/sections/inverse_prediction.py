"""The inverse prediction section: the predictor's value for each given response."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.inverse_prediction.estimation import (
    DETECTION_MULTIPLIER,
    QUANTITATION_MULTIPLIER,
    InversePredictions,
)
from reportgen.arrays import FloatArray
from reportgen.document.report import Block
from reportgen.document.tables import ArrayEntries, Column, Table
from reportgen.document.text import Text, format_markup
from reportgen.report.context import ReportContext
from reportgen.report.plots.inverse_prediction import build_inverse_prediction_figure
from reportgen.report.plots.lead_figures import is_on_first_page
from reportgen.report.prose.inverse_prediction import (
    format_conditions,
    format_response_label,
    format_solution,
    get_band_name,
)

TITLE = "Inverse prediction"
_MAX_ROWS = 40


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the table of estimates for `context`, and their plot unless the first page has it."""
    yield from build_inverse_prediction_table(context)
    if not is_on_first_page(context, build_inverse_prediction_figure):
        yield from build_inverse_prediction_figure(context)


def build_inverse_prediction_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table of the estimates and their limits, if `context` has inverse predictions."""
    if (predictions := context.analysis.inverse_predictions) is None:
        return
    predictor, band_name = predictions.curve.predictor, get_band_name(predictions)
    precision = np.fmin((predictions.high - predictions.low) / 4, np.abs(predictions.estimates))

    def build_column(header: str, values: FloatArray, spanner: str = "") -> Column:
        if not predictor.origin:
            return Column(header, "number", ArrayEntries(values), spanner, ArrayEntries(precision))
        dates = [None if np.isnan(v) else format_solution(context, predictions, v) for v in values]
        return Column(header, "text", dates, spanner)

    spanner = f"{context.confidence_level} {band_name} limits"
    responses = [context.number_style.format_exact(v) for v in predictions.responses.tolist()]
    columns = [
        Column(format_response_label(context, predictions, with_unit=True), "text", responses),
        build_column("Estimate", predictions.estimates),
        build_column("Lower", predictions.low, spanner),
        build_column("Upper", predictions.high, spanner),
    ]
    flags = np.select(
        [
            np.isnan(predictions.estimates),
            predictions.undetected_mask,
            predictions.extrapolation_mask,
        ],
        ["No solution", "Below detection", "Extrapolation"],
        "",
    )
    if (flags != "").any():
        columns.append(Column("Flag", "text", flags.tolist()))
    label = (
        context.get_label(predictor.name)
        if predictor.origin
        else context.get_label_with_unit(predictor.name)
    )
    conditions = format_conditions(context, predictions)
    yield Table(
        "inverse-predictions",
        f"Estimates of {label}" + (f", where {conditions}" if conditions else ""),
        tuple(columns),
        tuple(_iter_notes(context, predictions)),
        row_limit=_MAX_ROWS,
    )


def _iter_notes(context: ReportContext, predictions: InversePredictions) -> Iterator[Text]:
    yield f"The limits are where the {get_band_name(predictions)} band crosses the response."
    if not predictions.curve.has_prediction_band:
        one_sided_level = f"{100 * (1 - context.config.alpha / 2):g}%"
        yield f"Either one alone is a one-sided {one_sided_level} limit."
    if (np.isnan(predictions.low + predictions.high) & ~np.isnan(predictions.estimates)).any():
        yield "A blank limit is unbounded."
    if predictions.detection_limits and predictions.curve.has_prediction_band:
        yield format_markup(
            f"The detection and quantitation limits are {DETECTION_MULTIPLIER:g} and "
            f"{QUANTITATION_MULTIPLIER:g} times *S* over the slope."
        )
