"""The Methods clause, table and plot of inverse predictions."""

from collections.abc import Iterator

from reportgen.analysis.findings.inverse_prediction import MAX_STATED_RESPONSES
from reportgen.analysis.inverse_prediction.estimation import (
    DETECTION_MULTIPLIER,
    QUANTITATION_MULTIPLIER,
)
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, MethodsClause, MethodsSlot, Position, Priority
from reportgen.report.plots.inverse_prediction import build_inverse_prediction_figure
from reportgen.report.prose.inverse_prediction import get_band_name
from reportgen.report.sections.inverse_prediction import build_inverse_prediction_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clauses that define the estimates and limits of `context`."""
    predictions = context.analysis.inverse_predictions
    assert predictions
    text = (
        f"Values of {context.get_label(predictions.curve.predictor.name)} were estimated by "
        f"inverting the fitted curve, with limits where its {context.confidence_level} "
        f"{get_band_name(predictions)} band crossed the response."
    )
    if predictions.detection_limits and predictions.curve.has_prediction_band:
        text += (
            f" The detection and quantitation limits were {DETECTION_MULTIPLIER:g} and "
            f"{QUANTITATION_MULTIPLIER:g} times the residual standard deviation over the slope."
        )
    yield MethodsClause(MethodsSlot.ANALYSES, text)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the plot of `context`, and its table if the text does not state every estimate."""
    predictions = context.analysis.inverse_predictions
    assert predictions
    build, content = build_inverse_prediction_figure, "the fitted curve and the values read from it"
    yield Exhibit("effect-plot", build, content, Priority.ANSWER, Position.ANSWER, in_brief=True)
    if len(predictions.responses) > MAX_STATED_RESPONSES:
        content = "the estimate for each response"
        yield Exhibit("inverse-predictions", build_inverse_prediction_table, content, in_brief=True)
