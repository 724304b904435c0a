"""The Methods clause and the figure of out-of-sample validation."""

from collections.abc import Iterator

from reportgen.document.plots import Figure
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Priority,
)
from reportgen.report.sections import validation


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause on the validation of `context`. Results names the scheme."""
    text = (
        f"Predictive accuracy was measured on {context.noun.plural} that were left out of the fit."
    )
    yield MethodsClause(MethodsSlot.ANALYSES, text)


def iter_exhibits(_: ReportContext) -> Iterator[Exhibit]:
    """Yield the table of validation metrics, and the plot of the held-out predictions."""
    yield Exhibit(
        "validation", validation.build_blocks, "the predictive accuracy", Priority.DEFAULT
    )
    yield Exhibit("validation-plot", _build_figures, "the out-of-sample predictions")


def _build_figures(context: ReportContext) -> Iterator[Figure]:
    return (block for block in validation.build_blocks(context) if isinstance(block, Figure))
