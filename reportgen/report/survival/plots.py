"""Survival curves, and the plots of hazard ratios over time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reportgen.analysis.survival.curves import GroupCurve
from reportgen.arrays import FloatArray
from reportgen.diagnostics.checks.proportional_hazards import ProportionalHazards
from reportgen.diagnostics.time_trends import TimeTrends
from reportgen.document.plots import (
    MAX_SERIES,
    Axis,
    Figure,
    Layer,
    Line,
    Panel,
    Points,
    ReferenceLine,
    TickTable,
)
from reportgen.document.sanitization import truncate_name
from reportgen.report.context import ReportContext
from reportgen.report.plots.scatter_panels import choose_column_count
from reportgen.report.survival.wording import (
    describe_averaging,
    format_time,
    format_time_label,
    get_group_label,
    get_summary,
)

_MAX_STEPS, _MAX_ADJUSTED_STEPS = 400, 120
_MAX_MARKS = 150
_MAX_BANDS = 3
_MAX_TREND_PANELS, _MAX_TREND_POINTS = 6, 400
_MIN_AXIS_DROP = 0.5  # curves that stay above this get an axis that does not reach 0


def _thin_values(values: FloatArray, max_count: int) -> FloatArray:
    """Return the sorted `values`, or `max_count` of them, evenly spaced in rank and in value."""
    if len(values) <= max_count:
        return values
    by_value = np.searchsorted(values, np.linspace(values[0], values[-1], max_count // 2))
    by_rank = np.linspace(0, len(values) - 1, max_count // 2).astype(int)
    return np.asarray(values[np.union1d(np.minimum(by_value, len(values) - 1), by_rank)])


def _build_step_line(
    span: tuple[float, float], times: FloatArray, series: int, curves: Sequence[FloatArray]
) -> Line:
    """Return steps over `span` that start at 100%. `curves` has the estimate and any limits."""
    x = np.concatenate([span[:1], np.repeat(times, 2), span[1:]])
    estimate, *limits = (100 * np.repeat(np.append(1, values), 2) for values in curves)
    low, high = limits or (None, None)
    return Line(x, estimate, series, low, high)


def _build_survival_panel(
    context: ReportContext, curves: Sequence[GroupCurve], layers: list[Layer], label: str
) -> Panel:
    summary = get_summary(context)
    ticks = tuple(
        (time, format_time(context, time, False)) for time in summary.round_times.tolist()
    )
    lowest = min(np.nanmin(layer.y) for layer in layers if isinstance(layer, Line))
    return Panel(
        Axis(format_time_label(context), ticks=ticks, included_values=summary.time_range),
        Axis(label, included_values=(100,) if lowest > 100 * _MIN_AXIS_DROP else (0, 100)),
        tuple(layers),
        legend=tuple(truncate_name(curve.level) for curve in curves if curve.level is not None),
        legend_title=get_group_label(context) if len(curves) > 1 else "",
    )


def build_kaplan_meier_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the Kaplan–Meier curves of `context`, with the numbers at risk under the axis."""
    summary, layers = get_summary(context), list[Layer]()
    curves = summary.curves if len(summary.curves) <= MAX_SERIES else [summary.overall_curve]
    has_bands = len(curves) <= _MAX_BANDS
    mark_count = sum(len(group.censoring_times) for group in curves)
    has_marks = summary.response.start is None and 0 < mark_count <= _MAX_MARKS
    for series, group in enumerate(curves):
        curve, times = group.curve, _thin_values(group.curve.times, _MAX_STEPS)
        limits = curve.compute_limits(group.alpha) if has_bands else ()
        first = 0.0 if group.starts is None else float(group.starts[0])
        values = [curve.evaluate(steps, times) for steps in (curve.survival, *limits)]
        layers.append(_build_step_line((first, float(group.stops[-1])), times, series, values))
        if has_marks and len(marks := group.censoring_times):
            layers.append(Points(marks, 100 * curve.evaluate(curve.survival, marks), series))
    rows = tuple(
        (
            truncate_name(group.level or ""),
            tuple(f"{count:,}" for count in group.count_at_risk(summary.round_times).tolist()),
        )
        for group in curves
    )
    panel = _build_survival_panel(context, curves, layers, "Survival (%)")
    grouping = f" by {get_group_label(context)}" if len(curves) > 1 else ""
    notes = [f"Bands are {context.confidence_level} confidence intervals."] if has_bands else []
    if has_marks:
        notes.append("Marks show censoring.")
    if context.model.design.weights is not None:
        notes.append("The curves are weighted, and the numbers at risk are not.")
    yield Figure(
        "kaplan-meier",
        f"Kaplan–Meier survival{grouping}, with the numbers at risk",
        f"Step curves of the percentage without the event against {panel.x.label}{grouping}.",
        (replace(panel, tick_table=TickTable("Number at risk", rows)),),
        columns=1,
        notes=tuple(notes),
    )


def build_adjusted_survival_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the adjusted survival curves of `context`, if it has few enough to tell apart."""
    summary = get_summary(context)
    if summary.adjusted is None or len(summary.curves) > MAX_SERIES:
        return
    times = _thin_values(np.unique(summary.model.baseline.risk_sets.times), _MAX_ADJUSTED_STEPS)
    has_bands = len(summary.curves) <= _MAX_BANDS
    layers: list[Layer] = [
        _build_step_line(
            summary.time_range,
            times,
            series,
            [curve.estimate, curve.low, curve.high] if has_bands else [curve.estimate],
        )
        for series, curve in enumerate(summary.adjusted.estimate(times)[0])
    ]
    panel = _build_survival_panel(context, summary.curves, layers, "Adjusted survival (%)")
    has_bands &= not context.model.parameters.nonfinite_indices  # which leave no standard error
    band_notes = (
        [f"Bands are {context.confidence_level} confidence intervals."] if has_bands else []
    )
    yield Figure(
        "adjusted-survival",
        f"Adjusted survival by {get_group_label(context)}",
        f"Step curves of the model’s mean survival against {panel.x.label}, one for each level.",
        (panel,),
        columns=1,
        notes=(*describe_averaging(context), *band_notes),
    )


def build_time_trends_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the scaled Schoenfeld residuals of the coefficients of `context` that change most."""
    if (check := context.diagnostics.find(ProportionalHazards)) is None:
        return
    candidates = context.model.parameters.get_indices([t.term for t in check.ranked_terms])
    if not candidates:
        return
    indices = sorted(candidates[:_MAX_TREND_PANELS])
    panels = [_build_trend_panel(context, check.trends, index) for index in indices]
    notes = [
        "Points are scaled Schoenfeld residuals, and the curve smooths them. Under proportional "
        "hazards it stays near the dashed line, which is the coefficient. The time axis is spaced "
        "by the Kaplan–Meier curve."
    ]
    if len(indices) < len(candidates):
        notes.append(
            f"Shown are {len(indices)} of {len(candidates):,}, from the most significant trend."
        )
    if context.model.design.y.sum() > _MAX_TREND_POINTS:
        notes.append("The points are a sample of the events.")
    yield Figure(
        "hazard-ratios-over-time",
        f"Log hazard ratios over time, with {context.confidence_level} confidence bands",
        "Scaled Schoenfeld residuals against time, with a smooth curve for each coefficient.",
        tuple(panels),
        choose_column_count(panels),
        notes=tuple(notes),
    )


def _build_trend_panel(context: ReportContext, trends: TimeTrends, index: int) -> Panel:
    path, times = trends.compute_path(index), trends.model.baseline.risk_sets.times
    order = np.argsort(times)
    positions = trends.transformed_times[order]
    targets = np.linspace(positions[0], positions[-1], 7)[1::2]
    tick_times = np.unique([float(f"{t:.2g}") for t in np.interp(targets, positions, times[order])])
    tick_positions = np.interp(tick_times, times[order], positions).tolist()
    labels = (format_time(context, time, False) for time in tick_times.tolist())
    shown = np.unique(np.linspace(0, len(path.positions) - 1, _MAX_TREND_POINTS).astype(int))
    return Panel(
        Axis(format_time_label(context), ticks=tuple(zip(tick_positions, labels, strict=True))),
        Axis("Log hazard ratio"),
        (
            Points(path.positions[shown], path.residuals[shown]),
            ReferenceLine(y=float(context.model.coef[index]), dashed=True),
            Line(
                path.grid,
                path.smooth,
                low=path.smooth - path.margin,
                high=path.smooth + path.margin,
                role="smooth",
            ),
        ),
        title=context.get_coefficient_labels(context.model.design)[index],
    )
