"""The Methods clause, Results paragraph and table of a comparison of models."""

from collections.abc import Iterator

from reportgen.document.report import Bullets
from reportgen.document.text import Text, join_text
from reportgen.formatting import format_count
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Position,
    Priority,
)
from reportgen.report.sections import comparison


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause that counts the other models of `context`, if it has any."""
    if count := len(context.config.compare):
        text = f"The model was compared with {format_count(count, 'other specification')}."
        yield MethodsClause(MethodsSlot.ANALYSES, text)


def iter_paragraphs(context: ReportContext) -> Iterator[Text]:
    """Yield the conclusion on each other model of `context`."""
    for block in comparison.build_blocks(context):
        if isinstance(block, Bullets):
            yield join_text(block.items)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the table of models, in place of the coefficients if it has the same fit's."""
    analysis = context.analysis
    is_same_fit = analysis.comparison and analysis.comparison.base.model.n == analysis.model.n
    is_replacement = is_same_fit and not (analysis.steps or analysis.unadjusted)
    yield Exhibit(
        "estimates" if is_replacement else "comparison",
        comparison.build_blocks,
        "the estimates of each model" if context.config.compare else "the estimates of the model",
        Priority.ESSENTIAL,
        Position.ESTIMATES,
    )
