"""The figure that a method puts on the first page, in place of the effect plot."""

from collections.abc import Callable
from pkgutil import resolve_name

from reportgen.analysis.core import Analysis
from reportgen.report.context import ReportContext
from reportgen.report.response import FigureBuilder, get_response_report

# Each key is "module:function" in this package, for a function that takes a ReportContext and
# yields figures. The first whose condition holds is used, and only its module is imported.
LEAD_FIGURES: dict[str, Callable[[Analysis], object]] = {
    "visits:build_visit_means_figure": lambda analysis: analysis.visit_effects,
    "event_study:build_event_study_figure": lambda analysis: analysis.event_study,
    "path_diagram:build_path_diagram": lambda analysis: analysis.mediation,
    "inverse_prediction:build_inverse_prediction_figure": lambda analysis: (
        analysis.inverse_predictions
    ),
    "optimum:build_optimum_figure": lambda analysis: analysis.optimum,
    "experiments:build_pareto_chart": lambda analysis: (
        analysis.model.is_exact and analysis.coded_model
    ),
    "importance:build_importance_figure": lambda analysis: (
        analysis.importance and analysis.importance.variables[1:]
    ),
    "time_series:build_time_series_figure": lambda analysis: (
        analysis.time_series and analysis.time_series.has_forecast and not analysis.focal_effect
    ),
}


def find_lead_figure_builder(
    analysis: Analysis,
) -> FigureBuilder | None:
    """Return the function that builds the first page's figure of `analysis`, if it has its own."""
    if build := get_response_report(analysis.model).get_lead_figure_builder():
        return build
    name = next((name for name, applies in LEAD_FIGURES.items() if applies(analysis)), None)
    return resolve_name(f"{__package__}.{name}") if name else None


def is_on_first_page(context: ReportContext, build: FigureBuilder) -> bool:
    """Return whether the report of `context` has an overview, whose figure `build` makes."""
    return context.has_overview and find_lead_figure_builder(context.analysis) is build
