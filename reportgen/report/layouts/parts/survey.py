"""The Methods clauses of a survey sample."""

from collections.abc import Iterator

from reportgen.formatting import format_count, format_list
from reportgen.inference.survey import SurveyInference
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import MethodsClause, MethodsSlot


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the design of the survey of `context`, and the errors and tests that rest on it."""
    if not isinstance(inference := context.inference, SurveyInference):
        return
    features = format_list(inference.list_design_features())
    yield MethodsClause(MethodsSlot.DESIGN, f"The analysis allowed for the survey’s {features}.")
    if inference.is_subpopulation:
        text = "Those analysed were treated as a subpopulation of the full sample."
        yield MethodsClause(MethodsSlot.DESIGN, text)
    units = f" ({inference.describe_units()})" if inference.survey.columns.clusters else ""
    text = (
        "Standard errors were estimated by Taylor linearisation. Wald tests were two-sided at "
        f"{context.alpha_text}, on {format_count(inference.design_df, 'design degree')} of "
        f"freedom{units}."
    )
    yield MethodsClause(MethodsSlot.ERRORS, text, is_override=True)
