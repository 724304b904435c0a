"""The survival section: medians, Kaplan–Meier and adjusted curves, and survival at stated times."""

from collections.abc import Iterator

from reportgen.document.report import Block
from reportgen.models.cox.base import HasBaselineHazard
from reportgen.report.context import ReportContext

TITLE = "Survival"
REQUIRES = HasBaselineHazard


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the tables and curves of `context`, less the figure that the overview shows."""
    # Imported late, because every report loads its section modules.
    from reportgen.report.survival import plots, tables

    if not context.has_overview:
        yield from plots.build_kaplan_meier_figure(context)
    yield from tables.build_medians_table(context)
    yield from plots.build_adjusted_survival_figure(context)
    yield from tables.build_survival_table(context)
