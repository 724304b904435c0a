"""The instruments section: the three fits side by side, and the tests of the instruments."""

from collections.abc import Iterator

from reportgen.document.report import Block
from reportgen.models.iv.base import HasInstruments
from reportgen.report.context import ReportContext

TITLE = "Instruments"
REQUIRES = HasInstruments


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the table of the stages and that of the tests for `context`."""
    # A model without instruments does not load these.
    from reportgen.diagnostics.instruments import InstrumentTests
    from reportgen.report.tables.instruments import build_instrument_tests_table, build_stages_table

    if tests := context.diagnostics.find(InstrumentTests):
        yield from build_stages_table(context)
        yield build_instrument_tests_table(context, tests)
