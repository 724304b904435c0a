"""Phrases that the sentences, tables and plots of the best settings share."""

from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.optimization.surface import ResponseSurface
from reportgen.document.sanitization import truncate_name
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import EffectFormatter, attach_unit


def format_surface_label(
    context: ReportContext, surface: ResponseSurface, with_unit: bool = False
) -> str:
    """Name the response of `surface` as `context` does, with its unit if `with_unit`."""
    # Another report's response is not among this report's columns.
    columns = surface.inputs.dataset.columns
    label = surface.back_transform.response.format_label(
        lambda name: truncate_name(columns[name].label or name)
    )
    model = surface.effects.model
    if model.scale.has_link and model.scale.terminology.in_percent:
        event = f" ({truncate_name(model.design.outcomes.event)})" if model.design.outcomes else ""
        return f"probability of {label}{event}"
    unit = get_surface_unit(surface)
    return f"{label} ({unit})" if with_unit and unit else label


def get_surface_unit(surface: ResponseSurface) -> str:
    """Return the unit of the response of `surface`, or "" if it has none."""
    name = surface.back_transform.response.expression.column
    return (name and surface.inputs.dataset.columns[name].unit) or ""


def format_goal(context: ReportContext, surface: ResponseSurface) -> str:
    """Format the goal of `surface` as "maximise", "minimise" or "target 65", as `context` does."""
    if surface.goal.kind == "target":
        return f"target {context.number_style.format_exact(surface.goal.target)}"
    return "maximise" if surface.goal.kind == "maximize" else "minimise"


def format_setting(context: ReportContext, predictor: Predictor, value: float) -> str:
    """Format `value` of `predictor` in `context`, to about a thousandth of its range."""
    if predictor.is_factor or predictor.origin or value in (predictor.low, predictor.high):
        return EffectFormatter(context).format_value(predictor, value)
    precision = predictor.high - predictor.low
    text = context.number_style.format_to_spread(value, precision)
    return attach_unit(text, context.get_unit(predictor.name))
