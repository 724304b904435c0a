"""The Methods clause, coded coefficients and Pareto chart of a designed experiment."""

from collections.abc import Iterator

from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Position,
    Priority,
    omit_exhibit,
)
from reportgen.report.plots.experiments import build_pareto_chart
from reportgen.report.sections.experiment import build_coded_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clauses on the coding, and on Lenth's method if `context` uses it."""
    yield MethodsClause(MethodsSlot.ESTIMATES, "Each factor was coded from −1 to +1.")
    if context.model.is_exact:
        text = (
            "The design left no degrees of freedom for error, so effects were tested at "
            f"{context.alpha_text} by Lenth’s method."
        )
        yield MethodsClause(MethodsSlot.ERRORS, text, is_override=True)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the coded coefficients of `context` in place of the natural ones, and their chart."""
    content = "the coefficients in coded units"
    yield Exhibit("estimates", build_coded_table, content, Priority.ESSENTIAL, Position.ESTIMATES)
    if not (context.config.describe or context.config.describe_by):
        yield omit_exhibit("table-one")  # the experimenter chose the settings
    is_answer = context.model.is_exact
    priority = Priority.ANSWER if is_answer else Priority.OPTIONAL
    content = "the sizes of the effects"
    yield Exhibit("pareto-chart", build_pareto_chart, content, priority, in_brief=is_answer)
