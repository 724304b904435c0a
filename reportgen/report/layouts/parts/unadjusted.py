"""The Methods clause and the table of unadjusted and adjusted effects."""

from collections.abc import Iterator

from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Position,
    Priority,
)
from reportgen.report.tables.unadjusted import build_unadjusted_table


def iter_clauses(_: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause that defines an unadjusted effect."""
    text = "Unadjusted effects are from a model of each predictor alone, in the same sample."
    yield MethodsClause(MethodsSlot.ANALYSES, text)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the table for `context`, in place of the coefficients if it has all their effects."""
    predictors = context.analysis.effects.predictors.values()
    is_additive = all(len(p.terms) == 1 and p.shape != "curve" for p in predictors)
    yield Exhibit(
        "estimates" if is_additive else "unadjusted",
        build_unadjusted_table,
        "the unadjusted and adjusted effects",
        Priority.ESSENTIAL,
        Position.ESTIMATES,
    )
