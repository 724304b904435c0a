"""The index's effect summaries: each effect across groups, and variables against responses."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.batch.index_series import ReportSeries
from reportgen.document.plots import Axis, Figure, Intervals, Panel, ReferenceLine
from reportgen.document.report import Block, Paragraph
from reportgen.document.sanitization import truncate_name
from reportgen.document.snapshot import VariableEffect
from reportgen.document.tables import Cell, Column, Entry, Table
from reportgen.document.truncation import select_round_robin
from reportgen.formatting import NumberStyle, format_list
from reportgen.immutable import immutable

_MAX_EFFECTS, _MAX_PANELS, _GROUPS_PER_PANEL = 12, 24, 50
_FEWER_LEVELS_MARKER = "†"


@immutable
class _GroupEstimate:
    """One group's estimate and limits on the reported scale. If they are NaN, `remark` says why."""

    group: str
    estimate: float = math.nan
    low: float = math.nan
    high: float = math.nan
    remark: str = ""


@immutable
class _CrossGroupEffect:
    """One slope, or one level's contrast with the reference level, in every group."""

    variable: VariableEffect
    level: str
    versus: str
    values: tuple[_GroupEstimate, ...]

    @property
    def is_ratio(self) -> bool:
        return self.variable.to_natural_log is not None

    def describe_scale(self, response: str) -> str:
        """Return the label of the effect's scale: a ratio, or a difference in `response`."""
        if self.is_ratio:
            return f"Ratio of {truncate_name(self.variable.ratio_of) or response}"
        return f"Difference in {response}"

    @property
    def title(self) -> str:
        label = truncate_name(self.variable.label)
        if self.variable.kind == "factor":
            return f"{label}: {truncate_name(self.level)} against {truncate_name(self.versus)}"
        step = "doubling" if self.variable.kind == "doubling" else self.variable.unit or "unit"
        return f"{label}, per {step}"


def _iter_cross_group_effects(series: ReportSeries) -> Iterator[_CrossGroupEffect]:
    """Yield the effects of `series`, with each factor against its most common reference level."""
    groups = [group for group, _ in series.current_snapshots]
    for group_effects in series.effects.values():
        kind = Counter(effect.kind for _, effect in group_effects).most_common(1)[0][0]
        by_group = {group: effect for group, effect in group_effects if effect.kind == kind}
        pairs = [(d.level, d.versus) for effect in by_group.values() for d in effect.differences]
        levels = list(dict.fromkeys(level for pair in pairs for level in pair[::-1]))
        references = Counter(effect.reference for effect in by_group.values() if effect.reference)
        versus = max(levels, key=references.__getitem__, default="")
        averaged_levels = {level for effect in by_group.values() for level in effect.averaged_over}
        for level in [other for other in levels if other != versus] or levels:
            values = (
                _get_group_estimate(g, by_group.get(g), level, versus, len(averaged_levels))
                for g in groups
            )
            yield _CrossGroupEffect(next(iter(by_group.values())), level, versus, tuple(values))


def _get_group_estimate(
    group: str, effect: VariableEffect | None, level: str, versus: str, averaged_level_count: int
) -> _GroupEstimate:
    """Return the contrast of `level` minus `versus` in `effect`, or a remark on its absence."""
    if effect is None:
        return _GroupEstimate(group, remark="no estimate")
    for difference in effect.differences:
        is_match = {difference.level, difference.versus} == {level, versus}
        if is_match and math.isfinite(difference.estimate):
            estimate = difference.estimate if difference.level == level else -difference.estimate
            interval = estimate + np.array([0, -difference.margin, difference.margin])
            if effect.to_natural_log is not None:
                interval = np.exp(np.clip(interval * effect.to_natural_log, -200, 200))
            has_fewer_levels = len(effect.averaged_over) < averaged_level_count
            remark = _FEWER_LEVELS_MARKER if has_fewer_levels else ""
            estimate, low, high = interval.tolist()
            return _GroupEstimate(group, estimate, low, high, remark)
    levels = {name for d in effect.differences for name in (d.level, d.versus)}
    # A factor with many levels stores only some pairs, so a missing pair proves nothing.
    has_all_pairs = 2 * len(effect.differences) == len(levels) * (len(levels) - 1)
    absent = [name for name in (versus, level) if name and name not in levels]
    if levels and has_all_pairs and absent:
        return _GroupEstimate(group, remark=f"no {truncate_name(absent[0])}")
    return _GroupEstimate(group, remark="no estimate")


def build_cross_group_blocks(name: str, series: ReportSeries) -> Iterator[Block]:
    """Yield a paragraph and a forest plot, called `name`, of the group effects in `series`."""
    effects = list(_iter_cross_group_effects(series))
    if len(series.current_snapshots) < 2 or not effects:
        return
    panel_count = math.ceil(len(series.current_snapshots) / _GROUPS_PER_PANEL)
    max_effects = max(1, min(_MAX_EFFECTS, _MAX_PANELS // panel_count))
    selected = [
        effects[i]
        for i in select_round_robin([effect.variable.name for effect in effects], max_effects)
    ]
    notes = list(_iter_caveats(selected))
    if len(selected) < len(effects):
        notes.append(f"Shown are {len(selected)} of {len(effects)} effects; the workbook has all.")
    yield Paragraph(
        f"How {series.response} differs with each variable while the others stay the same. A line "
        "that crosses the vertical rule marks an effect that is not significant."
    )
    titles = format_list((effect.title for effect in selected), _MAX_EFFECTS)
    yield Figure(
        name,
        f"Effects on {series.response} by {series.by_label}, with confidence intervals",
        f"Estimates and intervals of {titles} across {len(series.current_snapshots)} groups.",
        tuple(panel for effect in selected for panel in _build_panels(series, effect, panel_count)),
        columns=2,
        shape="list",
        notes=tuple(notes),
    )


def _build_panels(
    series: ReportSeries, effect: _CrossGroupEffect, panel_count: int
) -> Iterator[Panel]:
    """Yield `panel_count` panels on a shared axis, with the largest estimate first."""
    values = sorted(
        effect.values, key=lambda v: (math.isnan(v.estimate), -np.nan_to_num(v.estimate))
    )
    numbers = np.array([(value.estimate, value.low, value.high) for value in values])
    finite = numbers[np.isfinite(numbers)]
    label = effect.describe_scale(series.response)
    limits = (float(finite.min()), float(finite.max())) if len(finite) else ()
    x = Axis(label, included_values=limits, log=effect.is_ratio)
    no_effect = ReferenceLine(x=1.0 if effect.is_ratio else 0.0)
    for number, rows in enumerate(np.array_split(np.arange(len(values)), panel_count), 1):
        names = tuple(_format_group_label(values[row]) for row in rows)
        drawn = np.flatnonzero(np.isfinite(numbers[rows, 0]))
        estimate, low, high = numbers[rows[drawn]].T
        marks = Intervals(drawn.astype(float), estimate, low, high, horizontal=True)
        title = f"{effect.title} ({number} of {panel_count})" if panel_count > 1 else effect.title
        yield Panel(x, Axis("", names), (no_effect, marks), title)


def _format_group_label(value: _GroupEstimate) -> str:
    if value.remark in ("", _FEWER_LEVELS_MARKER):
        return value.group + value.remark
    return f"{value.group} ({value.remark})"


def _iter_caveats(effects: Sequence[_CrossGroupEffect]) -> Iterator[str]:
    """Yield notes on the limits of comparing `effects` across groups."""
    if moderators := dict.fromkeys(name for e in effects for name in e.variable.at_mean_of):
        names = format_list(map(truncate_name, moderators), conjunction="or")
        yield (
            f"What depends on {names} is taken at its mean in "
            "all groups together, and has no estimate in a group that does not reach that value."
        )
    if any(value.remark == _FEWER_LEVELS_MARKER for effect in effects for value in effect.values):
        yield (
            f"{_FEWER_LEVELS_MARKER} Averaged over fewer levels than other groups: "
            "not fully comparable."
        )


def build_effects_table(all_series: Sequence[ReportSeries]) -> Iterator[Table]:
    """Yield a table with a row for each effect in each report of `all_series`, if there is any."""
    effects = [
        (series, effect) for series in all_series for effect in _iter_cross_group_effects(series)
    ]
    rows = [(series, effect, value) for series, effect in effects for value in effect.values]
    if not rows:
        return
    scales = [effect.describe_scale(series.response) for series, effect, _ in rows]
    yield Table(
        "effects",
        "Each effect in each report, on common terms",
        (
            Column("Report", "text", [series.title for series, _, _ in rows]),
            Column("Response", "text", [series.response for series, _, _ in rows]),
            Column("Group", "text", [value.group for _, _, value in rows]),
            Column("Effect", "text", [effect.title for _, effect, _ in rows]),
            Column("Told as", "text", scales),
            Column("Estimate", "rough", [value.estimate for _, _, value in rows]),
            Column("Lower", "rough", [value.low for _, _, value in rows]),
            Column("Upper", "rough", [value.high for _, _, value in rows]),
            Column("Remark", "text", [value.remark for _, _, value in rows]),
        ),
        tuple(_iter_caveats([effect for _, effect in effects])),
    )


def build_variable_tables(all_series: Sequence[ReportSeries]) -> Iterator[Table]:
    """Yield the variable-by-response tables of `all_series`.

    There is one for each config with several reports, and one for all other configs together.
    """
    series_counts = Counter(series.outcomes[0].config for series in all_series)
    tables: dict[str, list[ReportSeries]] = {}
    for series in (series for series in all_series if series.effects):
        has_multiple_reports = series.is_grouped or series_counts[series.outcomes[0].config] > 1
        tables.setdefault(series.title if has_multiple_reports else "", []).append(series)
    for number, (title, members) in enumerate(tables.items(), 1):
        effects = [series.effects for series in members]
        labels = {
            name: group_effects[0][1].label
            for by_variable in effects
            for name, group_effects in by_variable.items()
        }
        columns = [Column("Variable", "text", list(map(truncate_name, labels.values())))]
        for series, by_variable in zip(members, effects, strict=True):
            entries = [
                _summarize_effects(series, [e for _, e in by_variable.get(name, ())])
                for name in labels
            ]
            columns.append(Column(series.response, "text", entries, "" if title else series.title))
        shows_counts = any(series.is_grouped for series in members)
        note = (
            "The number of groups in which the variable has a significant effect."
            if shows_counts
            else "The change in the response for each unit, with a significant effect in bold. "
            "After × it is a ratio: for a yes or no, of the odds."
        )
        caption = "Variables against responses"
        if title and len(tables) > 1:
            caption += f": {title}"
        yield Table(f"variables-{number}", caption, tuple(columns), (note,))


def _summarize_effects(series: ReportSeries, effects: Sequence[VariableEffect]) -> Entry:
    if not effects:
        return None
    significant = [effect for effect in effects if effect.clear]
    if not series.is_grouped:
        return (
            Cell(_format_effect_size(effects[0]), strong=True) if significant else "Not significant"
        )
    slopes = [d for e in significant if _has_constant_slope(e) for d in e.differences]
    directions = Counter("up" if slope.estimate > 0 else "down" for slope in slopes)
    text = f"{len(significant):,} of {len(effects):,}"
    if len(directions) == 1 and len(slopes) == len(significant):
        return f"{text}, {next(iter(directions))}"
    return f"{text}: {directions['up']:,} up, {directions['down']:,} down" if directions else text


def _has_constant_slope(effect: VariableEffect) -> bool:
    """Return whether `effect` is a slope that depends on no other variable."""
    return effect.kind != "factor" and not (effect.at_mean_of or effect.averaged_over)


def _format_effect_size(effect: VariableEffect) -> str:
    if effect.kind == "factor":
        return "Differs by level"
    if not (_has_constant_slope(effect) and effect.differences):
        return "Significant, but varies"
    slope, log_factor = effect.differences[0], effect.to_natural_log
    estimate, std_error = slope.estimate, slope.margin / 2
    if log_factor is not None:
        estimate = math.exp(min(estimate * log_factor, 200))
        std_error *= estimate * log_factor
    text = NumberStyle().format_to_precision(estimate, std_error, 2)
    if log_factor is not None:
        text = f"×{text}"
    elif estimate > 0:
        text = f"+{text}"
    return f"{text} per doubling" if effect.kind == "doubling" else text
