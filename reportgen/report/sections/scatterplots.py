"""The scatterplots section: the response against each predictor."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.observed_values import MAX_PLOTTED_ROWS
from reportgen.document.plots import Figure
from reportgen.document.report import Block
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.plots.effects import EffectPlotBuilder
from reportgen.report.plots.glm import build_observed_proportions_figure
from reportgen.report.plots.lead_figures import find_lead_figure_builder
from reportgen.report.plots.scatter_panels import (
    BinnedYValues,
    ScatterPlotBuilder,
    choose_column_count,
    select_top_predictors,
)
from reportgen.report.prose.wording import EffectFormatter

TITLE = "Scatterplots"


def get_title(context: ReportContext) -> str:
    """Return the section title for the model of `context`."""
    return "Observed shares" if _should_plot_proportions(context) else TITLE


def _should_plot_proportions(context: ReportContext) -> bool:
    return (
        context.analysis.effects.scale.has_link and EffectFormatter(context).terminology.in_percent
    )


def _repeats_overview(context: ReportContext) -> bool:
    """Return whether the overview's figure already shows the raw data of the only predictor."""
    plots = EffectPlotBuilder(context)
    if context.config.sections or context.model.is_exact or context.model.n > MAX_PLOTTED_ROWS:
        return False
    if find_lead_figure_builder(context.analysis):
        return False
    shows_raw_data = plots.is_single_predictor and context.analysis.selection is None
    return bool(shows_raw_data and plots.observed and any(plots.build_overview_figure()))


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the scatterplots for `context`, or binned proportions for a binomial model."""
    names, truncation_notes = select_top_predictors(context, context.analysis.design)
    if not names or _repeats_overview(context):
        return
    if _should_plot_proportions(context):
        yield from build_observed_proportions_figure(context)
        return
    plots = ScatterPlotBuilder(context)
    design = context.model.design
    formatter = EffectFormatter(context)
    y, y_name, y_label = design.y, context.response_label, context.response_axis_label
    trend = f" {_describe_strongest_correlation(context)}"
    if design.offset is not None and formatter.has_exposure:
        # Plot rates, because raw counts are confounded with the exposure.
        y = y / np.exp(design.offset)
        y_name = y_label = formatter.axis_label
        trend = ""
    predictor_list = format_list(map(context.get_label, names), 18)
    panels = plots.build_predictor_panels(names, BinnedYValues(y), y_label)
    yield Figure(
        "scatterplots",
        f"{y_name} against each predictor",
        f"Scatterplots of {y_name} against {predictor_list}.{trend}",
        panels,
        choose_column_count(panels),
        notes=(*truncation_notes, *plots.notes),
    )


def _describe_strongest_correlation(context: ReportContext) -> str:
    correlations = context.analysis.correlations
    pairs = [
        (r, name)
        for r, name in zip(correlations.r[0, 1:], correlations.columns, strict=True)
        if not np.isnan(r)
    ]
    if not pairs:
        return "The points are grouped by level."
    r, name = max(pairs, key=lambda pair: abs(pair[0]))
    return (
        f"The strongest straight-line trend {'rises' if r > 0 else 'falls'} with "
        f"{context.get_label(name)}, with a correlation of {context.format_number(r, 'unit')}."
    )
