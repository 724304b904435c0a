"""The mediation section: the indirect, direct and total effects, and the mediators' models."""

from collections.abc import Iterator

from reportgen.document.report import Block, Notice
from reportgen.report.context import ReportContext

TITLE = "Mediation"


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the mediation tables of `context`, and its diagram unless the overview has that."""
    if (mediation := context.analysis.mediation) is None:
        return
    # A report without mediators does not load these.
    from reportgen.report.plots.path_diagram import build_path_diagram
    from reportgen.report.tables.mediation import build_effects_table, build_mediator_models_table

    yield from map(Notice, mediation.notices)
    if not context.has_overview:
        yield from build_path_diagram(context)
    yield from build_effects_table(context)
    yield from build_mediator_models_table(context)
