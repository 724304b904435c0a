"""The Methods clause and the chart of a report with `time`."""

from collections.abc import Iterator

from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import Exhibit, MethodsClause, MethodsSlot, Position, Priority
from reportgen.report.plots.time_series import build_time_series_figure
from reportgen.report.prose.time_order import describe_time_order


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clause on the order in time and the lags of `context`."""
    yield MethodsClause(MethodsSlot.DESIGN, " ".join(describe_time_order(context)))


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the chart over time, which is the answer if `context` has a forecast."""
    if series := context.analysis.time_series:
        kinds = "actual, fitted and forecast" if series.has_forecast else "actual and fitted"
        yield Exhibit(
            "time-series",
            build_time_series_figure,
            f"the {kinds} values over time",
            Priority.ANSWER if series.has_forecast else Priority.REQUESTED,
            Position.ANSWER,
            in_brief=not context.analysis.focal_effect,
        )
