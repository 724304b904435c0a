"""The best settings section: the predictions there, and the profile of each predictor."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.scales import Interval
from reportgen.document.report import Block, Paragraph
from reportgen.document.tables import Column, Table
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext, build_estimate_columns
from reportgen.report.plots.lead_figures import is_on_first_page
from reportgen.report.plots.optimum import (
    build_contour_figure,
    build_optimum_figure,
    build_profile_figure,
)
from reportgen.report.prose.optimum import format_goal, format_setting, format_surface_label

TITLE = "Best settings"


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the tables of the optimum of `context`, and the plots that the first page lacks."""
    if (optimum := context.analysis.optimum) is None:
        return
    yield from build_settings_table(context)
    yield from build_responses_table(context)
    if (point := optimum.stationary_point) and (optimum.is_at_edge or optimum.predictors_at_limit):
        predictors = {predictor.name: predictor for predictor in optimum.space.predictors}
        settings = format_list(
            f"{context.get_label(name)} is {format_setting(context, predictors[name], value)}"
            for name, value in point.settings.items()
        )
        yield Paragraph(f"The fitted surface is level where {settings}.")
    has_lead_figure = is_on_first_page(context, build_optimum_figure)
    if not has_lead_figure:
        yield from build_contour_figure(context)
    if optimum.contour_indices or not has_lead_figure:
        yield from build_profile_figure(context)


def build_settings_table(context: ReportContext) -> Iterator[Table]:
    """Yield the best setting of each predictor in `context`, beside the range that was searched."""
    if (optimum := context.analysis.optimum) is None:
        return
    ranges = [
        f"{len(p.levels):,} levels"
        if p.is_factor
        else f"{format_setting(context, p, p.low)} to {format_setting(context, p, p.high)}"
        for p in optimum.space.predictors
    ]
    yield Table(
        "optimum-settings",
        "The best settings",
        (
            Column("Predictor", "text", [context.get_label(p.name) for p, _ in optimum.settings]),
            Column("Best", "text", [format_setting(context, *pair) for pair in optimum.settings]),
            Column("Searched", "text", ranges),
        ),
        ("Settings whose leverage exceeds that of every fitted row are excluded.",),
    )


def build_responses_table(context: ReportContext) -> Iterator[Table]:
    """Yield each response's goal in `context`, and its prediction at the best settings."""
    if (optimum := context.analysis.optimum) is None:
        return
    surfaces = optimum.space.surfaces
    predictions = [values.predicted for values in optimum.values]
    fit, _, *limits = build_estimate_columns(
        context, "Fit", _stack_intervals([p.mean for p in predictions])
    )
    observations = _stack_intervals([p.observation for p in predictions])
    limits += (
        replace(column, spanner=f"{context.confidence_level} PI")
        for column in build_estimate_columns(context, "", observations)[2:]
    )
    columns = [
        Column("Response", "text", [format_surface_label(context, s, True) for s in surfaces]),
        Column("Goal", "text", [format_goal(context, surface) for surface in surfaces]),
        fit,
        *(column for column in limits if any(entry == entry for entry in column.entries)),
    ]
    notes = ["Intervals do not allow for the search, so confirm the settings with new runs."]
    if len(surfaces) > 1:
        columns.append(Column("Desirability", "unit", optimum.scores))
        ranges = "; ".join(
            f"{format_surface_label(context, s)} {s.goal.low:.6g} to {s.goal.high:.6g}"
            for s in surfaces
        )
        notes.append(
            "A desirability rises in a straight line from 0 at an unacceptable limit to 1 at the "
            f"goal, and the overall one is their geometric mean. The limits are: {ranges}."
        )
    yield Table(
        "optimum-responses", "Predictions at the best settings", tuple(columns), tuple(notes)
    )


def _stack_intervals(intervals: list[Interval | None] | list[Interval]) -> Interval:
    """Join one-row `intervals`, with NaN for an absent one."""
    rows = [
        [item.estimate[0], item.std_error[0], item.low[0], item.high[0]] if item else [np.nan] * 4
        for item in intervals
    ]
    estimate, std_error, low, high = np.array(rows).T
    return Interval(estimate, std_error, low, high)
