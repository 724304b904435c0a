"""The Methods clause on absorbed factors."""

from collections.abc import Iterator

from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    MethodsClause,
    MethodsSlot,
)
from reportgen.report.prose.absorbed import format_absorbed_factors


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause that names the absorbed factors of `context`."""
    factors = format_absorbed_factors(context, context.model, with_level_counts=True)
    yield MethodsClause(MethodsSlot.DESIGN, f"The model included fixed effects for {factors}.")
