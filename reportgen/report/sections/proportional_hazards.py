"""The proportional-hazards section: each term's test, its plot, and hazard ratios by period."""

from collections.abc import Iterator

from reportgen.document.report import Block, Paragraph
from reportgen.models.cox.base import HasBaselineHazard
from reportgen.report.context import ReportContext

TITLE = "Proportional hazards"
REQUIRES = HasBaselineHazard


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the tests and plots of the hazard ratios of `context` over time."""
    # Imported late, because every report loads its section modules.
    from reportgen.report.survival import plots, tables

    if len(context.inference.fits) > 1:
        yield Paragraph("The tests and plots here are of the first completed data set.")
    yield from tables.build_time_trends_table(context)
    yield from plots.build_time_trends_figure(context)
    yield from tables.build_period_table(context)
