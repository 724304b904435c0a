"""Tables of median survival, of survival at stated times, and of hazard ratios over time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.scales import transform_log_ratios
from reportgen.analysis.survival.curves import Probabilities
from reportgen.arrays import FloatArray, IntArray
from reportgen.diagnostics.checks.proportional_hazards import ProportionalHazards
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_count
from reportgen.report.context import N, P, ReportContext, build_estimate_columns, to_float_list
from reportgen.report.survival.wording import (
    describe_averaging,
    format_time,
    format_time_label,
    get_group_label,
    get_log_rank_name,
    get_summary,
)

_MAX_ROWS = 42


def _iter_curve_notes(context: ReportContext) -> Iterator[str]:
    if context.model.design.weights is not None:
        yield "Estimates are weighted, and counts are not."
    groups = get_summary(context).groups
    if groups and groups.column in context.analysis.sample.dataset.imputed:
        label = context.get_label(groups.column)
        yield f"A group’s Kaplan–Meier estimates leave out those whose {label} was imputed."
    if context.inference.clustering.count:
        yield "The limits allow for the clusters."
    if get_summary(context).response.start:
        yield "Each row counts in its own group, and only between its start and end times."


def build_medians_table(context: ReportContext) -> Iterator[Table]:
    """Yield the events and the median survival time of any groups of `context`."""
    summary = get_summary(context)
    if summary.groups is None:
        return
    curves, spanner = [*summary.curves, summary.overall_curve], f"{context.confidence_level} CI"
    medians, lows, highs = (
        [Cell(format_time(context, value, with_unit=False)) for value in values]
        for values in zip(*(curve.median for curve in curves), strict=True)
    )
    notes: list[Text] = [f"Medians are Kaplan–Meier estimates of {format_time_label(context)}."]
    if (test := summary.log_rank) and not np.isnan(test.p_value):
        name = get_log_rank_name(context).capitalize()
        notes.append(format_markup("{}: {}.", name, context.format_test(test)))
    levels = [truncate_name(curve.level or "Overall") for curve in curves]
    yield Table(
        "median-survival",
        f"Events and median survival, by {get_group_label(context)}",
        (
            Column(get_group_label(context), "text", levels),
            Column(N, "integer", [len(curve.stops) for curve in curves]),
            Column("Events", "integer", [curve.event_count for curve in curves]),
            Column("Median", "rough", medians),
            Column("Lower", "rough", lows, spanner),
            Column("Upper", "rough", highs, spanner),
        ),
        (*notes, *_iter_curve_notes(context)),
        frozenset({len(curves) - 1}),
    )


def _iter_percentage_columns(
    spanner: str, estimates: Sequence[Probabilities], has_headings: bool
) -> Iterator[Column]:
    """Yield the columns of `estimates`, one for each group, with the times as the outer loop."""
    for header, name in (("Estimate", "estimate"), ("Lower", "low"), ("Upper", "high")):
        values = 100 * np.array([getattr(estimate, name) for estimate in estimates])
        cells = _interleave(values, has_headings)
        yield Column(header, "statistic", [Cell(value, decimals=1) for value in cells], spanner)


def _interleave(values: FloatArray | IntArray, has_headings: bool) -> list[float]:
    """Flatten `values`, a row for each group, by time. If `has_headings`, NaN starts each time."""
    padding = np.full((int(has_headings), values.shape[1]), np.nan)
    return to_float_list(np.vstack([padding, values]).T.ravel())


def build_survival_table(context: ReportContext) -> Iterator[Table]:
    """Yield the observed and any adjusted survival of `context` at each of its stated times."""
    summary = get_summary(context)
    times, curves, is_grouped = summary.stated_times, summary.curves, summary.groups is not None
    if not len(times):
        return
    stub: list[Entry] = []
    for time in times.tolist():
        stub.append(format_time(context, time, with_unit=False))
        stub += [Cell(truncate_name(c.level), indented=True) for c in curves if c.level is not None]
    header = format_time_label(context)
    at_risk = np.array([curve.count_at_risk(times) for curve in curves])
    observed = [curve.evaluate(times) for curve in curves]
    columns = [
        Column(f"{header} and {get_group_label(context)}" if is_grouped else header, "text", stub),
        Column("At risk", "integer", _interleave(at_risk, is_grouped)),
        *_iter_percentage_columns("Kaplan–Meier (%)", observed, is_grouped),
    ]
    notes = [f"Lower and Upper are {context.confidence_level} confidence limits."]
    if any(np.isnan(values.estimate).any() for values in observed):
        notes.append("There is no Kaplan–Meier estimate after a group’s last follow-up.")
    adjusted, differences = summary.adjusted_estimates
    if summary.adjusted:
        reference = summary.adjusted.reference_index
        blank = np.full(len(times), np.nan)
        differences = [*differences]
        differences[reference] = Probabilities(blank, blank, blank)
        columns += _iter_percentage_columns("Adjusted (%)", adjusted, is_grouped)
        columns += _iter_percentage_columns("Adjusted difference", differences, is_grouped)
        notes += describe_averaging(context)
        notes.append(
            f"Differences are in percentage points, against {get_group_label(context)} = "
            f"{truncate_name(curves[reference].level or '')}."
        )
    yield Table(
        "survival-at-times",
        "Survival, and the numbers at risk, at stated times",
        tuple(columns),
        (*notes, *_iter_curve_notes(context)),
        row_limit=_MAX_ROWS,
    )


def build_time_trends_table(context: ReportContext) -> Iterator[Table]:
    """Yield the proportional-hazards test of each term of `context`, if there are several."""
    check = context.diagnostics.find(ProportionalHazards)
    if check is None or len(check.trends.terms) < 2:
        return
    trends, terms = check.trends, context.model.design.formula.terms
    names = [context.format_term(terms[trend.term]) for trend in trends.terms]
    tests = [*(trend.test for trend in trends.terms), trends.global_test]
    yield Table(
        "proportional-hazards",
        "Tests of proportional hazards",
        (
            Column("Term", "text", [*names, "All terms"]),
            Column(context.df_header, "integer", [test.df for test in tests]),
            Column("χ²", "f", [test.statistic for test in tests]),
            Column(P, "p", [test.p_value for test in tests]),
        ),
        ("Each is a score test that the log hazard ratios have no trend over time.",),
        frozenset({len(names)}),
        row_limit=_MAX_ROWS,
    )


def build_period_table(context: ReportContext) -> Iterator[Table]:
    """Yield the early and late hazard ratios of the terms of `context` that change over time."""
    if (effects := get_summary(context).period_effects) is None:
        return
    labels = context.get_coefficient_labels(context.model.design)
    columns = [Column("Term", "text", [labels[i] for i in effects.indices])]
    split_time = format_time(context, effects.split_time)
    for spanner, estimates in (("Up to", effects.early), ("After", effects.late)):
        ratio, _, *limits = build_estimate_columns(
            context, "Hazard ratio", transform_log_ratios(estimates)
        )
        columns += (replace(c, spanner=f"{spanner} {split_time}") for c in (ratio, *limits))
    early, late = effects.event_counts
    notes = [
        f"The model is refitted to each period of {format_time_label(context)}, with "
        f"{format_count(early, 'event')} in the first and {late:,} in the second. Ratios are for "
        f"one unit or level, and Lower and Upper are {context.confidence_level} confidence limits."
    ]
    if np.isnan([effects.early.estimate, effects.late.estimate]).any():
        notes.append("A blank marks a ratio with no finite estimate.")
    yield Table(
        "hazard-ratios-by-period",
        "Hazard ratios in early and late follow-up",
        tuple(columns),
        tuple(notes),
        row_limit=_MAX_ROWS,
    )
