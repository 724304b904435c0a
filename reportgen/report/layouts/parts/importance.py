"""The Methods clause and bar chart of the variables' importance."""

from collections.abc import Iterator

from reportgen.document.text import format_markup
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, MethodsClause, MethodsSlot, Position, Priority
from reportgen.report.plots.importance import build_importance_figure


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause that defines the shares of R² in `context`."""
    importance = context.analysis.importance
    assert importance
    text = format_markup(
        "Relative importance was each variable’s increase in *R*², averaged over {} orders of "
        "entry "
        "(the Shapley or LMG decomposition).",
        f"{importance.order_count:,} random" if importance.order_count else "all",
    )
    yield MethodsClause(MethodsSlot.ANALYSES, text)


def iter_exhibits(_: ReportContext) -> Iterator[Exhibit]:
    """Yield the bar chart."""
    content = "each variable’s share of the explained variation"
    yield Exhibit(
        "importance",
        build_importance_figure,
        content,
        Priority.ANSWER,
        Position.ANSWER,
        in_brief=True,
    )
