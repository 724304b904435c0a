"""Plots of a repeated-measures design: the arms' means and differences, and subjects' profiles."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.scales import Interval, transform_differences, transform_means
from reportgen.analysis.visits.visit_effects import VisitEffects
from reportgen.arrays import FloatArray
from reportgen.document.plots import Axis, Figure, Intervals, Layer, Line, Panel, ReferenceLine
from reportgen.document.sanitization import truncate_name
from reportgen.immutable import immutable
from reportgen.inference.estimates import concatenate_estimates
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import EffectFormatter

_MAX_LABELLED_TIMES = 12  # more numeric times are drawn on a numeric axis
_MAX_PROFILES = 60  # in each panel


@immutable
class VisitPlotBuilder(EffectFormatter):
    """Builds the figures of `visit_effects`."""

    visit_effects: VisitEffects

    @property
    def arm_labels(self) -> tuple[str, ...]:
        arm, values = self.visit_effects.arm, self.visit_effects.arm_values
        return tuple(self.format_value(arm, value) for value in values) if arm else ()

    @property
    def _time_axis(self) -> tuple[FloatArray, Axis]:
        """The position of each time, and their axis."""
        schedule = self.visit_effects.schedule
        name = schedule.setting.time
        if schedule.time_values is None or len(schedule.times) <= _MAX_LABELLED_TIMES:
            labels = tuple(map(truncate_name, schedule.times))
            return np.arange(len(labels), dtype=float), Axis(self.context.get_label(name), labels)
        origin = self.context.get_date_origin(name)
        return schedule.time_values, Axis(self.context.get_label(name), origin=origin)

    def _build_series(self, estimates: Interval, series_count: int) -> list[Layer]:
        """Return a layer for each series of `estimates`, which are ordered by time, then series."""
        positions = self._time_axis[0]
        spacing = np.abs(np.diff(positions)).min()
        layers: list[Layer] = []
        for i in range(series_count):
            dodge = 0.3 * spacing * ((i + 0.5) / series_count - 0.5)
            values = (
                v[i::series_count] for v in (estimates.estimate, estimates.low, estimates.high)
            )
            estimate, low, high = values
            layers.append(Intervals(positions + dodge, estimate, low, high, i, connected=True))
        return layers

    def build_means_figure(self) -> Figure:
        """Build the figure of the adjusted means and, for two arms, of their difference."""
        context, visits, arm = self.context, self.visit_effects.visits, self.visit_effects.arm
        scale, axis, labels = context.model.scale, self._time_axis[1], self.arm_labels
        means = transform_means(scale, concatenate_estimates([visit.means for visit in visits]))
        layers = self._build_series(means, len(labels) or 1)
        legend_title = context.get_label(arm.name) if arm else ""
        panels = [Panel(axis, Axis(self.axis_label), tuple(layers), "", labels, legend_title)]
        subject = f"{self.means_name.capitalize()} of {self.response}"
        oriented = [v.differences.orient_to_reference() for v in visits if v.differences]
        if oriented and len(labels) == 2:
            contrasts = [level_effects.contrasts for level_effects in oriented]
            differences = transform_differences(scale, concatenate_estimates(contrasts))
            is_ratio = bool(self.terminology.ratio)
            null_line = ReferenceLine(y=1 if is_ratio else 0)
            level = int(oriented[0].level_indices[0])
            y = Axis(f"{labels[level]} {'/' if is_ratio else '−'} {labels[1 - level]}")
            panels.append(Panel(axis, y, (null_line, *self._build_series(differences, 1))))
            subject += f", and their {'ratio' if is_ratio else 'difference'},"
        caption = f"{subject} by {axis.label}, with {context.confidence_level} confidence limits"
        return Figure("visit-plot", caption, f"{caption}.", tuple(panels), shape="strip")

    def build_profiles_figure(self) -> Figure:
        """Build a panel for each arm, with a line for each subject and the observed means."""
        visit_effects, design = self.visit_effects, self.context.model.design
        schedule, (positions, axis) = visit_effects.schedule, self._time_axis
        table = np.full((schedule.subject_count, len(positions) + 1), np.nan)
        table[schedule.subject_codes, schedule.time_codes] = design.y_minus_offset
        y = Axis(
            self.context.response_axis_label, included_values=(np.nanmin(table), np.nanmax(table))
        )
        panels, is_sampled = [], False
        for code, label in enumerate(self.arm_labels or ("",)):
            subjects = np.flatnonzero(visit_effects.subject_arm_codes == code)
            is_sampled |= len(subjects) > _MAX_PROFILES
            subjects = subjects[:: -(-len(subjects) // _MAX_PROFILES)]
            # The last column is blank, which separates one subject's line from the next.
            x = np.tile(np.append(positions, np.nan), len(subjects))
            means = np.array([visit.observed_means[code] for visit in visit_effects.visits])
            layers = (
                Line(x, table[subjects].ravel(), role="reference"),
                Line(positions, means, code),
            )
            panels.append(Panel(axis, y, layers, self.format_level(visit_effects.arm, label)))
        subject_label = self.context.get_label(schedule.setting.subject)
        notes = ["A thin line is one subject, and the thick line joins the observed means."]
        if is_sampled:
            notes.append(f"At most {_MAX_PROFILES} evenly spaced subjects are drawn in a panel.")
        caption = f"Observed {self.context.response_label} of each {subject_label}"
        return Figure(
            "profiles",
            caption,
            f"{caption}, against {axis.label}.",
            tuple(panels),
            columns=2 if len(panels) == 4 else min(len(panels), 3),
            notes=tuple(notes),
        )


def build_visit_means_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the figure of the means at each time, if `context` has repeated measures."""
    if visit_effects := context.analysis.visit_effects:
        yield VisitPlotBuilder(context, visit_effects).build_means_figure()
