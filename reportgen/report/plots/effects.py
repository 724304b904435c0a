"""Plots of the fitted response against its predictors, adjusted for the other variables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.engine import CURVE_POINTS
from reportgen.analysis.effects.increments import Increment, choose_increment, scale_to_increment
from reportgen.analysis.effects.johnson_neyman import JohnsonNeyman
from reportgen.analysis.effects.observed_values import MAX_PLOTTED_ROWS
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.scales import transform_differences
from reportgen.analysis.effects.three_way import MAX_THREE_WAYS, ThreeWayEffects
from reportgen.analysis.findings.evidence import assess_predictors
from reportgen.document.plots import (
    Axis,
    Figure,
    Intervals,
    Layer,
    Line,
    Panel,
    Points,
    ReferenceLine,
    Region,
)
from reportgen.formatting import format_list
from reportgen.immutable import immutable
from reportgen.report.plots.effect_panels import EffectPanelBuilder
from reportgen.report.plots.lead_figures import find_lead_figure_builder
from reportgen.report.plots.scatter_panels import build_numeric_axis, choose_column_count
from reportgen.report.prose.averaging import describe_mean_averaging

_BASELINE_NOTE = (
    "The model has no mean to show, so comparisons are with a number’s mean, the lower of two "
    "values, or a factor’s reference level."
)
_MAX_PANELS = 8
_MAX_INTERACTIONS = 3
_MAX_OVERVIEW_PANELS = 3
_MAX_OVERVIEW_LEVELS = 7


@immutable
class EffectPlotBuilder(EffectPanelBuilder):
    """Builds main-effect, interaction and Johnson–Neyman figures."""

    def build_overview_figure(self) -> Iterator[Figure]:
        """Yield the overview's figure, which is a fitted-line plot if there is one predictor."""
        if panels := self._overview_panels:
            figure = self._build_figure("main-effects", panels)
            notes = tuple(self._describe_data_layers(panels))
            if len(panels) == 1:
                yield replace(figure, shape="single", notes=notes)
            else:
                yield replace(figure, shape="strip", notes=notes)

    @cached_property
    def _overview_panels(self) -> list[Panel]:
        """The panels of the strongest effects, each split by any moderator.

        A difference in differences takes the first panel. Without one, a three-way interaction of
        the strongest finding comes first if its panels fit.
        """
        analysis = self.context.analysis
        is_covariate = self.effects.is_covariate
        findings = [
            e for e in assess_predictors(self.effects) if not is_covariate(e.predictor.name)
        ]
        plotted_names: set[str | None] = set()
        panels: list[Panel] = []
        pairs = [
            d.predictors
            for d in analysis.differences_in_differences
            if len(d.predictors) == 2 and not is_covariate(*(p.name for p in d.predictors))
        ]
        if pairs:
            focal, moderator = pairs[0]
            panels += self.build_panel(focal, moderator)
        if findings and not panels and analysis.three_way_effects:
            three_way = analysis.three_way_effects[0]
            if three_way.names in findings[0].interactions:
                cell_panels = self._build_three_way_panels(three_way)
                if (
                    0 < len(cell_panels) <= _MAX_OVERVIEW_PANELS
                    and len(cell_panels[0].x.categories) <= _MAX_OVERVIEW_LEVELS
                ):
                    panels, plotted_names = cell_panels, {*three_way.names}
        significant_findings = [
            finding for finding in findings if finding.strength == "significant"
        ]
        for finding in significant_findings or findings:
            if finding.predictor.name not in plotted_names and len(panels) < _MAX_OVERVIEW_PANELS:
                plotted_names |= {finding.predictor.name, finding.moderator}
                series_variable = self.effects.predictors.get(finding.moderator or "")
                panels += self.build_panel(finding.predictor, series_variable, _MAX_OVERVIEW_LEVELS)
        return panels

    def _is_on_first_page(self, panel: Panel) -> bool:
        """Return whether the report's overview has the same axis and series as `panel`."""
        has_own_figure = find_lead_figure_builder(self.context.analysis)
        if not self.context.has_overview or has_own_figure:
            return False
        return any(
            (other.x, other.title, other.legend_title) == (panel.x, panel.title, panel.legend_title)
            for other in self._overview_panels
        )

    def build_main_effects_figure(self) -> Iterator[Figure]:
        """Yield a figure of the strongest predictors that no other figure shows."""
        interacting_names = {p.name for pair in self._interacting_pairs for p in pair}
        candidates = [
            p for p in self.effects.identified_predictors if p.name not in interacting_names
        ]
        selected_names = {predictor.name for predictor in candidates[:_MAX_PANELS]}
        selected = (p for name, p in self.effects.predictors.items() if name in selected_names)
        panels = [panel for predictor in selected for panel in self.build_panel(predictor, None)]
        other_panels = [panel for panel in panels if not self._is_on_first_page(panel)]
        if not other_panels:
            return
        notes = []
        if len(other_panels) < len(panels):
            labels = (self.context.get_label(p.name) for p in panels if self._is_on_first_page(p))
            notes.append(f"The overview’s figure has {format_list(labels)}.")
        if len(selected_names) < len(candidates):
            notes.append(
                f"Only the {len(selected_names)} strongest of {len(candidates):,} are plotted."
            )
        yield self._build_figure("fitted-effects", other_panels, *notes)

    def build_interaction_figures(self) -> Iterator[Figure]:
        """Yield a figure for each selected two-way interaction, then the Johnson–Neyman figures."""
        for number, pair in enumerate(self._interacting_pairs, 1):
            is_visit_plot = {p.name for p in pair} == set(self.context.visit_variables)
            panels = [] if is_visit_plot else list(self.build_panel(*pair))
            if panels and not self._is_on_first_page(panels[0]):
                figure = self._build_figure(f"interaction-{number}", panels)
                figure = replace(figure, panels=(replace(figure.panels[0], name=""),))
                names = format_list(self.context.get_label(predictor.name) for predictor in pair)
                yield replace(figure, caption=f"{self._caption} by {names}", columns=1)
        results_by_pair = {
            (j.variable.name, j.moderator.name): j for j in self.context.analysis.johnson_neyman
        }
        for number, (focal, moderator) in enumerate(self._interacting_pairs, 1):
            result = results_by_pair.get((focal.name, moderator.name))
            if result and result.is_reportable:
                yield self.build_johnson_neyman_figure(f"johnson-neyman-{number}", result)

    def build_three_way_figures(self) -> Iterator[Figure]:
        """Yield a figure for each reported three-way interaction."""
        three_ways = self.context.analysis.three_way_effects[:MAX_THREE_WAYS]
        for number, three_way in enumerate(three_ways, 1):
            panels = self._build_three_way_panels(three_way)
            if not all(map(self._is_on_first_page, panels)):
                names = format_list(map(self.context.get_label, three_way.names))
                figure = self._build_figure(f"three-way-{number}", panels)
                yield replace(figure, caption=f"{self._caption} by {names}")

    def _build_three_way_panels(self, three_way: ThreeWayEffects) -> list[Panel]:
        """Build a two-way panel for each typical value of the moderator that has fewer of them.

        Return an empty list if a panel would have too many series for a legend.
        """
        series_variable, panel_variable = sorted(
            three_way.moderators, reverse=True, key=lambda p: len(p.typical_values)
        )
        label = self.context.get_label(panel_variable.name)
        panels = [
            replace(panel, title=f"{label} = {self.format_value(panel_variable, value)}", name="")
            for value in panel_variable.typical_values.tolist()
            for panel in self.build_panel(
                three_way.focal_predictor,
                series_variable,
                fixed_values={panel_variable.name: value},
            )
        ]
        return panels if all(panel.legend for panel in panels) else []

    @property
    def _interacting_pairs(self) -> list[tuple[Predictor, Predictor]]:
        """The two-way interactions with the smallest p-values, in formula order.

        The focal predictor is the first of its pair.
        """
        eligible_names = {
            f.predictor.name for f in assess_predictors(self.effects) if not f.composite
        }
        eligible_names |= self.effects.absorbed_variables
        tests = self.effects.effect_tests
        pairs = [names for names in tests if len(names) == 2 and eligible_names >= {*names}]
        ranked = sorted(pairs, key=lambda names: np.nan_to_num(tests[names].p_value, nan=1))
        strongest = ranked[:_MAX_INTERACTIONS]
        predictors, is_covariate = self.effects.predictors, self.effects.is_covariate
        ordered = (sorted(names, key=is_covariate) for names in pairs if names in strongest)
        return [(predictors[first], predictors[second]) for first, second in ordered]

    @property
    def _caption(self) -> str:
        contrast_prefix = "Ratios of fitted" if self.terminology.ratio else "Differences in fitted"
        if self.effects.scale.has_coefficient_ratios:
            contrast_prefix = f"{self.terminology.ratio.capitalize()}s for"
        prefix = "Fitted" if self.effects.has_means else contrast_prefix
        return (
            f"{prefix} {self.fitted_name}, with {self.context.confidence_level} confidence limits,"
        )

    def _build_figure(self, name: str, panels: list[Panel], *notes: str) -> Figure:
        x_labels = format_list(dict.fromkeys(panel.x.label for panel in panels), 9)
        baseline_notes = () if self.effects.has_means else (_BASELINE_NOTE,)
        return Figure(
            name,
            self._caption.rstrip(","),
            f"{self._caption} against {x_labels}{self._format_adjustment(panels)}.",
            _align_y_limits(panels),
            choose_column_count(panels),
            notes=(
                *self._describe_data_layers(panels),
                *describe_mean_averaging(self.context, [panel.variables for panel in panels]),
                *baseline_notes,
                *notes,
            ),
        )

    def _format_adjustment(self, panels: Sequence[Panel]) -> str:
        """Return a clause on the adjustment for the variables that `panels` do not show, if any."""
        formula, first = self.context.model.design.formula, panels[0]
        others = [p for p in self.effects.predictors.values() if p.name != first.name]
        has_series_only = (
            len(others) == 1 and first.legend and others[0].shape in ("factor", "binary")
        )
        if (others and not has_series_only) or formula.offsets or formula.absorbed:
            return ", adjusted for the other predictors"
        return ""

    def _describe_data_layers(self, panels: Sequence[Panel]) -> Iterator[str]:
        """Yield the notes on the points and the prediction limits in `panels`."""
        context, noun = self.context, self.context.noun
        roles = [
            {layer.role for layer in p.layers if isinstance(layer, Points | Line)} for p in panels
        ]
        imputation = context.analysis.imputation
        row_count = context.model.n - (imputation.incomplete_count if imputation else 0)
        if any("background" in panel_roles for panel_roles in roles):
            subject = "the data"
            if row_count > MAX_PLOTTED_ROWS:
                subject = f"a random sample of {noun.format_count(MAX_PLOTTED_ROWS)}"
            yield f"Points show {subject}{self._format_adjustment(panels)}."
        summarized = [p for p, r in zip(panels, roles, strict=True) if "summary" in r]
        quantity = "share" if self.terminology.in_percent else "rate" if self.exposure else "mean"
        adjustment = "" if self.is_single_predictor else " after adjustment"
        clauses = dict.fromkeys(
            "at each level" if p.x.categories else f"in groups of {noun.plural}{adjustment}"
            for p in summarized
        )
        if clauses:
            yield f"Open circles are the observed {quantity} {', or '.join(sorted(clauses))}."
        if imputation and any(panel_roles & {"background", "summary"} for panel_roles in roles):
            yield "They are of the complete cases only, and the estimates are pooled."
        if any("limit" in panel_roles for panel_roles in roles):
            yield f"Dashed lines are the {context.confidence_level} prediction limits."

    def build_johnson_neyman_figure(self, name: str, result: JohnsonNeyman) -> Figure:
        """Build the figure `name` of the slope in `result` at each value of its moderator.

        In a paper, a difference is for one unit, as the simple slopes in its text are.
        """
        focal, moderator = result.variable, result.moderator
        x = moderator.get_grid_values(CURVE_POINTS)
        slopes = self.effects.estimate_slopes(focal.name, [{moderator.name: value} for value in x])
        increment, changes = choose_increment(focal), scale_to_increment(focal, slopes)
        is_difference = not (self.terminology.ratio or increment.is_multiplicative)
        if is_difference and self.context.config.effective_layout == "paper":
            increment, changes = Increment(1), slopes
        estimates = transform_differences(self.effects.scale, changes)
        regions = (
            Region(-np.inf if r.low is None else r.low, np.inf if r.high is None else r.high)
            for r in result.regions
        )
        ratio, label = self.terminology.ratio, self.context.get_label(focal.name)
        layers: tuple[Layer, ...] = (
            *regions,
            ReferenceLine(y=1 if ratio else 0),
            Line(x, estimates.estimate, 0, estimates.low, estimates.high),
        )
        y = Axis(ratio.capitalize() or f"Change in {self.fitted_name}", log=bool(ratio))
        step = self.format_increment(increment, focal, label)
        caption = f"The slope of {label} at each value of {self.context.get_label(moderator.name)}"
        return Figure(
            name,
            caption,
            f"{caption}, with its confidence limits, and shading where they exclude no change.",
            (Panel(build_numeric_axis(self.context, moderator.name), y, layers),),
            columns=1,
            shape="strip",
            notes=(f"For {step}. In any shaded range it is significant (Johnson–Neyman).",),
        )


def _align_y_limits(panels: Sequence[Panel]) -> tuple[Panel, ...]:
    """Give all `panels` the same y range, so that effect sizes are visually comparable."""
    layers = [layer for panel in panels for layer in panel.layers]
    limits = np.concatenate(
        [
            *(layer.y for layer in layers if isinstance(layer, Points)),
            *(
                limit
                for layer in layers
                if isinstance(layer, Line | Intervals)
                for limit in (layer.low, layer.high)
                if limit is not None
            ),
        ]
    )
    limits = limits[np.isfinite(limits)]
    y_range = (float(limits.min()), float(limits.max())) if len(limits) else ()
    return tuple(replace(panel, y=replace(panel.y, included_values=y_range)) for panel in panels)
