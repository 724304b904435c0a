"""The forest plot of the focal predictor's effect in each subgroup."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.scales import Interval
from reportgen.analysis.subgroups.estimation import GroupEffect, Subgroup
from reportgen.document.plots import Axis, Figure, Intervals, Panel, ReferenceLine, TextColumn
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable, concatenate_estimates
from reportgen.report.context import ReportContext
from reportgen.report.prose.average_changes import (
    choose_increment_size,
    format_change_label,
    format_source,
    get_effect_name,
    transform_changes,
)
from reportgen.report.prose.subgroups import format_caption, format_group, iter_subgroup_notes
from reportgen.report.prose.unit_counts import UnitCounter, find_unit_counter

_MAX_PANELS = 4
_MAX_ROWS = 44
_MAX_HEADER_LENGTH = 10  # characters


@immutable
class _ForestRow:
    """The heading of a subgroup, with its `p_value`, or a group, with its `estimates`."""

    label: str
    counts: Sequence[str] = ("", "")
    estimates: EstimateTable | None = None
    p_value: str = ""


def build_subgroup_figures(context: ReportContext) -> Iterator[Figure]:
    """Yield a forest plot for `context`, with a panel for each focal comparison or for the slope.

    Yield nothing if it would exceed `_MAX_PANELS` or `_MAX_ROWS`, which leaves only the table.
    """
    subgroups = context.analysis.subgroups
    comparisons = list(dict.fromkeys((level, s.reference) for s in subgroups for level in s.levels))
    if len(comparisons) > _MAX_PANELS or sum(len(s.groups) + 1 for s in subgroups) > _MAX_ROWS:
        return
    counter = find_unit_counter(context)
    panels = [
        panel
        for level, reference in comparisons
        for panel in _build_panel(
            context,
            [s for s in subgroups if level in s.levels and s.reference == reference],
            level,
            counter,
        )
    ]
    if not panels:
        return
    limits = tuple(value for panel in panels for value in panel.x.included_values)
    panels = [replace(panel, x=replace(panel.x, included_values=limits)) for panel in panels]
    caption = f"{format_caption(context)}, with {context.confidence_level} confidence intervals"
    notes = list(iter_subgroup_notes(context))
    has_events = subgroups[0].groups[0].counts.event_counts is not None
    if counter or has_events or len(subgroups[0].count_labels) > 1:
        description = _describe_counts(context, subgroups[0].groups[0])
        suffix = f", with {counter.plural} in brackets" if counter else ""
        notes.insert(0, f"Counts are {description}{suffix}.")
    yield Figure("subgroup-plot", caption, f"{caption}.", tuple(panels), 1, "list", tuple(notes))


def _describe_counts(context: ReportContext, group: GroupEffect) -> str:
    total = context.noun.plural if group.counts.trial_counts is None else "trials"
    return f"numbers of {total}" if group.counts.event_counts is None else f"events/{total}"


def _build_panel(
    context: ReportContext,
    subgroups: list[Subgroup],
    level: str | None,
    counter: UnitCounter | None,
) -> Iterator[Panel]:
    """Yield the panel of `level` against the reference in `subgroups`, if it has any estimate."""
    rows = [row for subgroup in subgroups for row in _iter_rows(context, subgroup, level, counter)]
    plotted = {
        i: r.estimates for i, r in enumerate(rows) if r.estimates and _is_estimable(r.estimates)
    }
    if not plotted:
        return
    interval = transform_changes(context, concatenate_estimates(list(plotted.values())))
    positions = np.array(list(plotted), float)
    layers = (
        ReferenceLine(x=1 if interval.is_ratio else 0),
        Intervals(positions, interval.estimate, interval.low, interval.high, horizontal=True),
    )
    first, name = subgroups[0], get_effect_name(context)
    headings = frozenset(i for i, row in enumerate(rows) if row.estimates is None)
    count_columns = (
        TextColumn(
            _format_count_header(context, first, index), tuple(row.counts[i] for row in rows)
        )
        for i, index in enumerate(first.get_count_indices(level))
    )
    columns = (
        TextColumn("Subgroup", tuple(row.label for row in rows), heading_rows=headings),
        *count_columns,
        TextColumn(
            f"{name} ({context.confidence_level} CI)",
            tuple(_format_estimate(context, row.estimates) for row in rows),
            is_after_axes=True,
        ),
        TextColumn("Interaction p", tuple(row.p_value for row in rows), is_after_axes=True),
    )
    source = context.analysis.subgroups[0].source
    change = format_change_label(context, source, level, first.reference)
    limits = (v for v in (interval.low.min(), interval.high.max()) if np.isfinite(v))
    x = Axis(f"{name}, {change}", included_values=tuple(map(float, limits)), log=interval.is_ratio)
    yield Panel(x, Axis("", ("",) * len(rows)), layers, text_columns=columns)


def _iter_rows(
    context: ReportContext, subgroup: Subgroup, level: str | None, counter: UnitCounter | None
) -> Iterator[_ForestRow]:
    p_value = subgroup.interaction.p_value
    yield _ForestRow(
        context.format_plain_variable(subgroup.variable),
        p_value="not testable" if np.isnan(p_value) else context.format_number(p_value, "p"),
    )
    size = choose_increment_size(context, context.analysis.subgroups[0].source)
    for group in subgroup.groups:
        yield _ForestRow(
            format_group(subgroup, group),
            [_format_count(group, index, counter) for index in subgroup.get_count_indices(level)],
            group.estimates.take([subgroup.levels.index(level)]).scale_by(size),
        )


def _format_count_header(context: ReportContext, subgroup: Subgroup, index: int) -> str:
    """Return the header of the counts at `index`, with the focal predictor's label if it fits."""
    level = subgroup.count_labels[index]
    if level not in (*subgroup.levels, subgroup.reference):
        return level or "n"
    label = format_source(context, subgroup.source)
    fits = len(label) + max(map(len, subgroup.count_labels)) <= _MAX_HEADER_LENGTH
    return f"{label}: {level}" if fits else level


def _format_count(group: GroupEffect, index: int, counter: UnitCounter | None) -> str:
    counts = group.counts
    totals = counts.row_counts if counts.trial_counts is None else counts.trial_counts
    events = "" if counts.event_counts is None else f"{counts.event_counts[index]:,.0f}/"
    text = f"{events}{totals[index]:,.0f}"
    if counter:
        text += f" ({counter.count_units(group.rows, group.count_codes, len(totals))[index]:,})"
    return text


def _is_estimable(estimates: EstimateTable) -> bool:
    return bool(estimates.std_error[0] > 0)


def _format_estimate(context: ReportContext, estimates: EstimateTable | None) -> str:
    if estimates is None:
        return ""
    if not _is_estimable(estimates):
        return "not estimable"
    return _format_interval(context, transform_changes(context, estimates))


def _format_interval(context: ReportContext, interval: Interval) -> str:
    """Format `interval` with two decimals, or more or fewer if its standard error needs them."""
    error = float(interval.std_error[0])
    values = (float(v[0]) for v in (interval.estimate, interval.low, interval.high))
    estimate, low, high = (
        context.number_style.format_two_decimals(
            v, min(error, v, 1) if interval.is_ratio else error
        )
        for v in values
    )
    return f"{estimate} ({low} to {high})"
