"""Goodness-of-fit plots for binomial and count models."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from reportgen.diagnostics.binning import Binner, Bins
from reportgen.diagnostics.checks.calibration import Calibration
from reportgen.diagnostics.count_distribution import Rootogram
from reportgen.document.plots import (
    Axis,
    Bars,
    Figure,
    Intervals,
    Line,
    Panel,
    Points,
    ReferenceLine,
)
from reportgen.formatting import format_list
from reportgen.inference.estimates import compute_critical_value
from reportgen.models.glm.base import HasDeviance
from reportgen.models.roc import RocCurve
from reportgen.report.context import ReportContext
from reportgen.report.plots.scatter_panels import (
    build_factor_axis,
    build_numeric_axis,
    choose_column_count,
    select_top_predictors,
)
from reportgen.report.prose.wording import EffectFormatter
from reportgen.threads import map_in_threads

_CURVE_POINTS = 400
_PLOTTED_CHECKS = {"calibration", "zero_counts"}
_DIAGONAL = np.array([0.0, 1.0])


def build_goodness_of_fit_figures(context: ReportContext) -> Iterator[Figure]:
    """Yield the calibration plot and the rootogram, where they apply to the model of `context`."""
    model, diagnostics = context.model, context.diagnostics
    if not _PLOTTED_CHECKS.isdisjoint(context.inference.traits.omitted_checks):
        return
    if (calibration := diagnostics.find(Calibration)) and model.parameters.df_model:
        roc = model.roc if isinstance(model, HasDeviance) and model.is_binary else None
        yield _build_calibration_figure(context, calibration, roc)
    if rootogram := diagnostics.find(Rootogram):
        yield _build_rootogram_figure(context, rootogram)


def _build_calibration_figure(
    context: ReportContext, calibration: Calibration, roc: RocCurve | None
) -> Figure:
    bins = calibration.bins
    z = float(compute_critical_value(context.config.alpha, None))
    low, high = bins.compute_wilson_limits(z)
    limits = np.array([min(bins.predicted.min(), low.min()), max(bins.predicted.max(), high.max())])
    layers = (
        Line(limits, limits, role="reference"),
        Intervals(bins.predicted, bins.observed, low, high),
    )
    panels = [Panel(Axis("Fitted probability"), Axis("Observed share"), layers, name="calibration")]
    notes = [
        f"Rows are grouped by their fitted probability, and each group’s share of events has its "
        f"{context.confidence_level} interval. A calibrated model follows the line."
    ]
    max_difference = context.format_number(float(np.abs(bins.residuals).max()), "unit")
    alt_text = (
        f"Observed shares against fitted probabilities, which differ by at most {max_difference}."
    )
    if roc:
        indices = np.unique(np.linspace(0, len(roc.true_positives) - 1, _CURVE_POINTS).astype(int))
        curve = Line(roc.false_positives[indices], roc.true_positives[indices])
        axes = Axis("1 − specificity"), Axis("Sensitivity")
        panels.append(
            Panel(*axes, (Line(_DIAGONAL, _DIAGONAL, role="reference"), curve), name="roc")
        )
        notes.append(
            f"The area under the ROC curve (AUC) is {context.format_number(roc.area, 'unit')}."
        )
        alt_text += f" {notes[-1]}"
    caption = "Calibration, and the ROC curve" if roc else "Calibration"
    return Figure("calibration", caption, alt_text, tuple(panels), len(panels), notes=tuple(notes))


def _build_rootogram_figure(context: ReportContext, rootogram: Rootogram) -> Figure:
    observed, expected = np.sqrt(rootogram.observed), np.sqrt(rootogram.expected)
    midpoints = (rootogram.edges[1:] + rootogram.edges[:-1]) / 2
    layers = (
        Bars(rootogram.edges, observed, expected - observed),
        ReferenceLine(y=0),
        Line(midpoints, expected),
        Points(midpoints, expected),
    )
    x = Axis(context.response_axis_label, integer_ticks=True)
    return Figure(
        "rootogram",
        "Rootogram: observed and expected counts",
        f"How many {context.noun.plural} have each count of {context.response_label}, "
        "hung from the expected numbers.",
        (Panel(x, Axis(f"Square root of {context.noun.plural}"), layers),),
        columns=1,
        notes=(
            f"Bars of the observed numbers of {context.noun.plural} hang from the expected curve. "
            "One that drops "
            "below zero is a count that occurs more often than the model expects.",
        ),
    )


def build_observed_proportions_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield a figure of binned event proportions against each predictor in `context`."""
    names, truncation_notes = select_top_predictors(context, context.analysis.design)
    z = float(compute_critical_value(context.config.alpha, None))
    binned = map_in_threads(partial(_bin_by_predictor, context), names, context.model.n)
    limits = [bins.compute_wilson_limits(z) for _, bins in binned]
    y_range = min(low.min() for low, _ in limits), max(high.max() for _, high in limits)
    y = Axis("Observed share", included_values=(float(y_range[0]), float(y_range[1])))
    panels = tuple(
        Panel(axis, y, (Intervals(bins.x, bins.observed, *bin_limits),))
        for (axis, bins), bin_limits in zip(binned, limits, strict=True)
    )
    response = EffectFormatter(context).response
    predictor_list = format_list(map(context.get_label, names), 18)
    yield Figure(
        "scatterplots",
        f"The observed share of {response} against each predictor",
        f"The share of events in groups of {context.noun.plural}, by {predictor_list}.",
        panels,
        choose_column_count(panels),
        notes=(
            f"Each point is a level, or a group of {context.noun.plural} with like values, with "
            "its "
            f"{context.confidence_level} interval. Nothing is adjusted for.",
            *truncation_notes,
        ),
    )


def build_binned_residuals_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield binned residual plots for the model of `context`.

    There is a panel for the fitted probability and one for each non-binary numeric predictor.
    """
    names, truncation_notes = select_top_predictors(context, context.model.design)
    label = (
        "Probability from the fixed terms"
        if context.model.design.formula.random
        else "Fitted probability"
    )
    binned = [(Axis(label), context.diagnostics.get(Binner).bin_by_fitted_probability())]
    # Skip factors and binary predictors: the residuals within each of their levels sum to zero.
    predictors = context.analysis.effects.predictors
    binned += [
        _bin_by_predictor(context, name)
        for name in names
        if predictors[name].shape not in ("factor", "binary")
    ]
    panels = tuple(_build_residual_panel(*pair) for pair in binned)
    axis_list = format_list((axis.label for axis, _ in binned), 12)
    yield Figure(
        "residuals",
        "Binned residuals against the fitted probability and each measured predictor",
        f"Mean residuals in groups of {context.noun.plural}, by {axis_list}.",
        panels,
        choose_column_count(panels),
        notes=(
            "Each point is a group’s observed share less its fitted probability. Under the "
            "model, 19 in 20 lie within the limits; a bend suggests a missing curve.",
            *truncation_notes,
        ),
    )


def _build_residual_panel(axis: Axis, bins: Bins) -> Panel:
    zero, margin = np.zeros(len(bins.x)), 2 * bins.residual_error
    if len(bins.x) < 3:
        intervals = Intervals(
            bins.x, bins.residuals, bins.residuals - margin, bins.residuals + margin
        )
        return Panel(axis, Axis("Mean residual"), (ReferenceLine(y=0), intervals))
    band = Line(bins.x, zero, 0, -margin, margin, "band")
    return Panel(
        axis, Axis("Mean residual"), (band, ReferenceLine(y=0), Points(bins.x, bins.residuals))
    )


def _bin_by_predictor(context: ReportContext, name: str) -> tuple[Axis, Bins]:
    """Return the x axis and the bins for predictor `name`."""
    column = context.analysis.design.get_factor_column(name)
    axis = build_factor_axis(context, name, column) if column else build_numeric_axis(context, name)
    bins = context.diagnostics.get(Binner).bin_by_column(name)
    if (
        not column
        and len(bins.x) == 2
        and name in (predictors := context.analysis.effects.predictors)
    ):
        tick_labels = tuple(
            EffectFormatter(context).format_value(predictors[name], round(x, 9))
            for x in bins.x.tolist()
        )
        return Axis(context.get_label(name), tick_labels), replace(bins, x=np.arange(2.0))
    return axis, bins
