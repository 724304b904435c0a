"""The caterpillar plot and the groups' fitted lines of a mixed model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.diagnostics.group_lines import GroupLines
from reportgen.diagnostics.variance_components import Component, VarianceComponents
from reportgen.document.plots import Axis, Figure, Intervals, Line, Panel, Points, ReferenceLine
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import format_list
from reportgen.inference.estimates import compute_critical_value
from reportgen.report.context import ReportContext
from reportgen.report.plots.scatter_panels import build_numeric_axis
from reportgen.report.prose.random_effects import format_component, format_grouping

_MAX_PANELS = 6
_MAX_LABELLED_GROUPS, _MAX_INTERVALS = 18, 60


def build_caterpillar_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the ranked conditional modes of each random effect in `context` that varies."""
    components = context.diagnostics.get(VarianceComponents).components
    varying = [component for component in components if component.sd.estimate > 0]
    if not (shown := varying[:_MAX_PANELS]):
        return
    notes = [
        f"Each point is a group’s conditional mode, with a {context.confidence_level} interval "
        "from its conditional SD. The modes are shrunk towards 0."
    ]
    if any(component.effects.design.level_count > _MAX_INTERVALS for component in shown):
        notes.append(f"Of more than {_MAX_INTERVALS} groups, evenly spaced ranks are shown.")
    if len(shown) < len(varying):
        notes.append(f"Shown are {len(shown)} of the {len(varying)} random effects.")
    names = format_list(format_component(context, component) for component in shown)
    yield Figure(
        "random-effects",
        "Each group’s deviation from the fixed effects",
        f"Caterpillar plots of the ranked conditional modes of {names}.",
        tuple(_build_caterpillar_panel(context, component) for component in shown),
        columns=min(2, len(shown)),
        notes=tuple(notes),
    )


def _build_caterpillar_panel(context: ReportContext, component: Component) -> Panel:
    effects, i = component.effects, component.index
    count = effects.design.level_count
    ranks = np.unique(np.linspace(0, count - 1, _MAX_INTERVALS).round().astype(int))
    groups = np.argsort(effects.modes[:, i], kind="stable")[ranks]
    modes = effects.modes[groups, i]
    z = compute_critical_value(context.config.alpha, None)
    margins = z * np.sqrt(effects.conditional_covariances[groups, i, i])
    limits = modes, modes - margins, modes + margins
    title, deviation = format_component(context, component), Axis("Deviation")
    if count > _MAX_LABELLED_GROUPS:
        layers = ReferenceLine(y=0), Intervals(ranks + 1.0, *limits)
        return Panel(Axis("Rank", integer_ticks=True), deviation, layers, title)
    labels = tuple(truncate_name(effects.design.level_labels[group]) for group in groups)
    layers = ReferenceLine(x=0), Intervals(ranks.astype(float), *limits, horizontal=True)
    return Panel(deviation, Axis("", labels), layers, title)


def build_group_lines_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield a panel for each group in `context`, with its fitted line over its rows."""
    if (result := context.diagnostics.find(GroupLines)) is None:
        return
    lines, group = result.lines, format_grouping(context, result.grouping)
    x = np.concatenate([line.x for line in lines])
    y = np.concatenate([(line.observed, line.fitted, line.population) for line in lines], axis=None)
    x_axis = replace(build_numeric_axis(context, result.column), included_values=(x.min(), x.max()))
    y_axis = Axis(context.response_axis_label, included_values=(y.min(), y.max()))
    panels = tuple(
        Panel(
            x_axis,
            y_axis,
            (
                Line(line.x, line.population, role="reference"),
                Points(line.x, line.observed),
                Line(line.x, line.fitted),
            ),
            truncate_name(line.label),
        )
        for line in lines
    )
    notes = ["The heavy line is the group’s fit, and the thin line is that of the fixed effects."]
    if result.is_adjusted:
        shift = "" if context.model.scale.has_link else ", and the points are shifted to match"
        notes.append(f"Other terms are held at the group’s means{shift}.")
    if len(lines) < (count := result.grouping.level_count):
        notes.append(f"Shown are {len(lines)} of the {count:,} groups, from the whole range.")
    predictor = context.get_label(result.column)
    yield Figure(
        "group-lines",
        f"The data and fitted line of each {group}",
        f"{context.response_label} against {predictor}, in a panel for each {group}.",
        panels,
        columns=4 if len(panels) > 9 else 3,
        notes=tuple(notes),
    )
