"""The Methods clause on instruments, and the table of the stages."""

from collections.abc import Iterator

from reportgen.diagnostics.instruments import InstrumentTests
from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, MethodsClause, MethodsSlot, Position, Priority
from reportgen.report.prose.instruments import (
    format_endogenous_terms,
    format_instruments,
    get_instrument_noun,
)
from reportgen.report.prose.wording import EffectFormatter
from reportgen.report.tables.instruments import build_stages_table


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause that names the instruments of `context`, and their assumption."""
    noun, endogenous = get_instrument_noun(context), format_endogenous_terms(context)
    yield MethodsClause(
        MethodsSlot.MODEL,
        f"The {noun} for {endogenous} {'were' if noun.endswith('s') else 'was'} "
        f"{format_instruments(context)}, assumed to be related to "
        f"{EffectFormatter(context).response} only through {endogenous} and any other terms of "
        "the model.",
    )


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the table of the stages for `context`, in place of the table of estimates."""
    if context.diagnostics.find(InstrumentTests):
        content = "the estimates of least squares and of both stages"
        yield Exhibit(
            "estimates", build_stages_table, content, Priority.ESSENTIAL, Position.ESTIMATES
        )
