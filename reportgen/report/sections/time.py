"""The section with the chart of actual, fitted and forecast values over time."""

from collections.abc import Iterator

from reportgen.document.report import Block
from reportgen.report.context import ReportContext
from reportgen.report.plots.lead_figures import find_lead_figure_builder

TITLE = "Over time"


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the chart over time if `context` has `time`, unless its overview has the chart."""
    if not context.config.time:
        return
    from reportgen.report.plots.time_series import build_time_series_figure

    has_overview_figure = context.has_overview
    is_lead_figure = find_lead_figure_builder(context.analysis) is build_time_series_figure
    if not (has_overview_figure and is_lead_figure):
        yield from build_time_series_figure(context)
