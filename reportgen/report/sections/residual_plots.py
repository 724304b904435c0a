"""The residual plots section: distribution, and residuals by fitted value, row and predictor."""

from collections.abc import Callable, Iterator
from operator import call
from typing import Any

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.diagnostics.count_distribution import QuantileResiduals
from reportgen.diagnostics.smoothing import (
    compute_normal_band,
    compute_normal_scores,
    select_plot_ranks,
)
from reportgen.document.plots import Axis, Bars, Figure, Line, Panel, Points, ReferenceLine
from reportgen.document.report import Block, Notice, Paragraph
from reportgen.formatting import format_list
from reportgen.models.capabilities import HasResiduals
from reportgen.models.glm.base import HasDeviance
from reportgen.report.context import ReportContext
from reportgen.report.plots.glm import build_binned_residuals_figure
from reportgen.report.plots.scatter_panels import (
    MAX_POINTS,
    BinnedYValues,
    ScatterPlotBuilder,
    choose_column_count,
    select_top_predictors,
)
from reportgen.threads import map_in_threads

TITLE = "Residual plots"
REQUIRES = HasResiduals
_BAND_POINTS = 25


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the residual figures for `context`, or a notice if there are no residuals to plot."""
    model = context.model
    assert isinstance(model, HasResiduals)
    if model.design.formula.instruments:
        return  # the residuals follow the instrumented terms and the fit, even in a correct model
    if model.is_exact:
        yield Notice(
            "The fit is exact, so the residuals are only rounding error and are not shown."
        )
        return
    if not model.df_residual:
        yield Notice("The model has a coefficient for every row, so there are no residuals.")
        return
    if len(context.inference.fits) > 1:
        yield Paragraph("These are the residuals of the first completed data set.")
    plots, quantiles = ScatterPlotBuilder(context), context.diagnostics.find(QuantileResiduals)
    residuals = BinnedYValues(model.pearson_residuals)
    label = "Residual" if model.design.weights is None else "Weighted residual"
    if model.options.repeated:
        label = "Normalised residual"
    note_prefix = "Normal errors follow"
    spread_clause = "the band is even and "
    if quantiles is not None:
        residuals, label = BinnedYValues(quantiles.values), "Quantile residual"
        note_prefix = "Quantile residuals are normal if the model holds, and then follow"
    elif isinstance(model, HasDeviance) and not model.is_discrete:
        residuals, label = BinnedYValues(model.deviance_residuals), "Deviance residual"
        note_prefix = "The model assumes no distribution. Normal residuals would follow"
        spread_clause = ""
    elif model.family.response_type.is_discrete:
        yield from build_binned_residuals_figure(context)
        return
    zero_line, positions = ReferenceLine(y=0), model.design.sample.row_numbers.astype(float)
    order_axis, order_phrase = Axis("Row", integer_ticks=True), "in row order"
    if index := model.options.time:
        from reportgen.report.plots.time_series import build_time_axis

        positions = index.get_times(model.design.sample)
        order_axis, order_phrase = build_time_axis(context), "over time"
    tasks: list[Callable[[], Any]] = [
        lambda: (
            plots.build_scatter_layers(model.fitted, residuals, True),
            plots.build_scatter_layers(positions, residuals),
        ),
        lambda: np.sort(residuals.values),
    ]
    (fitted_layers, row_layers), sorted_residuals = map_in_threads(call, tasks, model.n)
    panels = (
        Panel(Axis("Fitted value"), Axis(label), (zero_line, *fitted_layers)),
        Panel(order_axis, Axis(label), (zero_line, *row_layers)),
    )
    extreme_index = int(np.argmax(np.abs(residuals.values)))
    minimum = context.format_number(sorted_residuals[0])
    maximum = context.format_number(sorted_residuals[-1])
    range_sentence = (
        f"The residuals run from {minimum} to {maximum}; "
        f"{context.format_row(extreme_index)} lies furthest from zero."
    )
    yield Figure(
        "residual-distribution",
        "Normal probability plot and histogram of the residuals",
        f"The residuals against normal scores, and their histogram. {range_sentence}",
        (
            _build_qq_panel(plots, residuals.values, sorted_residuals, label),
            _build_histogram_panel(sorted_residuals, label),
        ),
        columns=2,
        notes=(f"{note_prefix} the line, each within the band 19 times in 20.",),
    )
    yield Figure(
        "residuals",
        f"Residuals against the fitted values and {order_phrase}",
        f"The residuals against the fitted values, and {order_phrase}. {range_sentence}",
        panels,
        columns=2,
        notes=(
            f"Where the assumptions hold, {spread_clause}the smooth line is flat.",
            *plots.notes,
        ),
    )
    names, truncation_notes = select_top_predictors(context, model.design)
    if names:
        predictor_panels = plots.build_predictor_panels(
            names, residuals, label, zero_line, smoothed=True
        )
        predictor_list = format_list(map(context.get_label, names), 12)
        yield Figure(
            "residuals-by-predictor",
            "Residuals against each predictor",
            f"The residuals plotted against {predictor_list}. {range_sentence}",
            predictor_panels,
            choose_column_count(predictor_panels),
            notes=(
                "A bend suggests a missing curve, and a fan suggests unequal variance.",
                *truncation_notes,
            ),
        )


def _build_qq_panel(
    plots: ScatterPlotBuilder, residuals: FloatArray, sorted_residuals: FloatArray, label: str
) -> Panel:
    n = len(residuals)
    ranks = np.arange(n) if n <= MAX_POINTS else select_plot_ranks(n)
    score_range = compute_normal_scores(np.array([0.0, n - 1.0]), n)
    marked_ranks = np.searchsorted(sorted_residuals, residuals[plots.marked_indices])
    ranks = np.setdiff1d(ranks, marked_ranks)
    scores = np.linspace(score_range[0], score_range[1], _BAND_POINTS)
    mean = residuals.mean()
    sd = residuals.std(ddof=1)
    low, high = (mean + sd * limit for limit in compute_normal_band(scores, n))
    layers = (
        Line(scores, mean + sd * scores, 0, low, high),
        Points(compute_normal_scores(ranks.astype(float), n), sorted_residuals[ranks]),
        *plots.build_marker_layers(
            compute_normal_scores(marked_ranks.astype(float), n), residuals[plots.marked_indices]
        ),
    )
    return Panel(Axis("Normal score"), Axis(label), layers)


def _build_histogram_panel(sorted_residuals: FloatArray, label: str) -> Panel:
    bin_count = int(np.clip(2 * len(sorted_residuals) ** (1 / 3) + 1, 5, 60))
    padding = 0.0 if sorted_residuals[-1] > sorted_residuals[0] else 0.5
    edges = np.linspace(
        sorted_residuals[0] - padding, sorted_residuals[-1] + padding, bin_count + 1
    )
    cumulative_counts = [0, *np.searchsorted(sorted_residuals, edges[1:-1]), len(sorted_residuals)]
    counts = np.diff(cumulative_counts).astype(float)
    return Panel(Axis(label), Axis("Rows", integer_ticks=True), (Bars(edges, counts),))
