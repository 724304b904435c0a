"""The Methods clause, Results paragraph and table of a hierarchical regression."""

from collections.abc import Iterator

from reportgen.document.text import Text, join_text
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Position,
    Priority,
)
from reportgen.report.prose.hierarchical_regression import describe_steps
from reportgen.report.sections import steps


def iter_clauses(_: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause on the order of entry."""
    text = (
        "The terms were entered hierarchically, and each step was tested against the one before. "
        "Effects are those of the final step."
    )
    yield MethodsClause(MethodsSlot.MODEL, text)


def iter_paragraphs(context: ReportContext) -> Iterator[Text]:
    """Yield the terms and the test of each step of `context`."""
    yield join_text(describe_steps(context, context.analysis.steps))


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the table of steps, whose last step replaces the coefficients of `context`."""
    yield Exhibit(
        "steps" if context.analysis.unadjusted else "estimates",
        steps.build_blocks,
        "the estimates at each step",
        Priority.ESSENTIAL,
        Position.ESTIMATES,
    )
