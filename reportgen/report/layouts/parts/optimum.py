"""The Methods clause, table and plot of the best settings."""

from collections.abc import Iterator

from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, MethodsClause, MethodsSlot, Position, Priority
from reportgen.report.plots.optimum import build_optimum_figure
from reportgen.report.sections.optimum import build_responses_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause on the search for the best settings of `context`."""
    criterion = "the fitted response"
    if len(context.config.optimize) > 1:
        criterion = "the geometric mean of the responses’ Derringer–Suich desirabilities"
    text = (
        f"The best settings were found by optimising {criterion} over the observed range of each "
        "predictor, excluding settings whose leverage exceeded that of every observation."
    )
    yield MethodsClause(MethodsSlot.ANALYSES, text)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the plot of the optimum of `context`, and the table of goals if there are several."""
    build, content = build_optimum_figure, "the fitted surface around the best settings"
    yield Exhibit("effect-plot", build, content, Priority.ANSWER, Position.ANSWER, in_brief=True)
    if len(context.config.optimize) > 1:
        yield Exhibit("optimum", build_responses_table, "the goals and the predictions")
