"""Plots of the observed shares and the adjusted probabilities of the categories."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from reportgen.analysis.categories.observed import compute_observed_shares
from reportgen.analysis.categories.probabilities import ProbabilityGrid
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.findings.evidence import assess_predictors
from reportgen.arrays import FloatArray
from reportgen.document.plots import MAX_SERIES, Axis, Figure, Intervals, Layer, Line, Panel, Stack
from reportgen.formatting import format_list
from reportgen.report.categories.tables import list_probability_notes
from reportgen.report.categories.wording import CategoryFormatter
from reportgen.report.context import ReportContext
from reportgen.threads import map_in_threads

_MAX_OVERVIEW_PANELS, _MAX_PANELS, _MAX_INTERACTIONS = 3, 8, 3
_MAX_BARS = 40
_MAX_LEGEND_ENTRIES = 12
_DODGE_WIDTH = 0.5


class ProbabilityPlotBuilder(CategoryFormatter):
    """Builds stacked bars for ordered or many categories, and otherwise a series for each."""

    @property
    def _is_stacked(self) -> bool:
        return self.results.model.is_ordered or len(self.levels) > MAX_SERIES

    def _list_overview_groups(self) -> list[tuple[str, ...]]:
        """Return the strongest predictors or, if the first is in an interaction, only that."""
        effects = self.results.effects
        evidence = [
            e for e in assess_predictors(effects) if not effects.is_covariate(e.predictor.name)
        ]
        groups = []
        for item in [e for e in evidence if e.strength == "significant"] or evidence:
            pair = {item.predictor.name, item.moderator}
            names = next((n for n in self.results.interactions if {*n} == pair), None)
            if names is None:
                groups.append((item.predictor.name,))
            elif not groups:
                return [names]
        return list(groups[:_MAX_OVERVIEW_PANELS])

    def build_overview_figure(self) -> Iterator[Figure]:
        """Yield the probabilities by the strongest predictors, or by their interaction."""
        for figure in self._build_figure("main-effects", self._list_overview_groups()):
            yield replace(figure, notes=())

    def build_figures(self) -> Iterator[Figure]:
        """Yield the probabilities by each predictor and interaction that the overview lacks."""
        effects = self.results.effects
        shown = self._list_overview_groups() if self.context.has_overview else []
        strongest = {p.name for p in effects.identified_predictors[:_MAX_PANELS]}
        pairs = self.results.interactions[:_MAX_INTERACTIONS]
        strongest.difference_update(*pairs, *shown)
        names = [(p.name,) for p in self.results.predictors if p.name in strongest]
        yield from self._build_figure("probabilities-plot", names)
        for index, pair in enumerate((pair for pair in pairs if pair not in shown), 1):
            yield from self._build_figure(f"probabilities-interaction-{index}", [pair])

    def _build_figure(self, name: str, groups: Sequence[tuple[str, ...]]) -> Iterator[Figure]:
        panels = [panel for names in groups for panel in self._iter_panels(names)]
        if not panels:
            return
        labels = format_list(self.context.get_label(n) for names in groups for n in names)
        caption = f"Adjusted probability of each category of {self.response}"
        notes = list_probability_notes(self.context)
        if any(isinstance(layer, Intervals) for panel in panels for layer in panel.layers):
            caption += f", with {self.context.confidence_level} confidence intervals as bars"
        alt = f"The adjusted probabilities of {self.response}, by {labels}."
        yield Figure(
            name,
            caption,
            alt,
            self._add_legend(panels),
            shape="strip",
            notes=notes,
            has_shared_legend=True,
        )

    def _add_legend(self, panels: Sequence[Panel]) -> tuple[Panel, ...]:
        labels = self.level_labels
        if len(labels) > _MAX_LEGEND_ENTRIES:
            named = np.linspace(0, len(labels) - 1, 5).round()
            labels = tuple(label if i in named else "" for i, label in enumerate(labels))
        return replace(panels[0], legend=labels, legend_title=self.response), *panels[1:]

    def _iter_panels(self, names: tuple[str, ...]) -> Iterator[Panel]:
        """Yield the panel of the first of `names`, for each value of any second."""
        predictor = self.results.effects.predictors[names[0]]
        y_axis = Axis("Probability (%)", included_values=(0,))
        if len(names) == 1 and predictor.shape not in ("factor", "binary"):
            values, probabilities = self.results.compute_curves(predictor)
            x_axis = Axis(self._format_axis_label(predictor), origin=predictor.origin)
            yield Panel(x_axis, y_axis, self._build_curves(values, 100 * probabilities))
            return
        if len(predictor.typical_values) > _MAX_BARS:
            return
        grid = self.results.get_grid(*names)
        labels = tuple(self.format_value(predictor, v, False) for v in predictor.typical_values)
        x_axis = Axis(self._format_axis_label(predictor), labels)
        for cells in np.arange(len(grid.cells)).reshape(len(labels), -1).T:
            if np.isfinite(grid.matrix[cells]).any():
                title = self.format_condition(grid.predictors[1:], grid.cells[cells[0]][1:], "=")
                yield Panel(x_axis, y_axis, self._build_levels(grid, cells.tolist()), title)

    def _format_axis_label(self, predictor: Predictor) -> str:
        context, name = self.context, predictor.name
        return context.get_label(name) if predictor.origin else context.get_label_with_unit(name)

    def _build_curves(self, values: FloatArray, percentages: FloatArray) -> tuple[Layer, ...]:
        if self._is_stacked:
            return (Stack(values, percentages.T, is_continuous=True),)
        return tuple(Line(values, y, series) for series, y in enumerate(percentages.T))

    def _build_levels(self, grid: ProbabilityGrid, cells: list[int]) -> tuple[Layer, ...]:
        positions = np.arange(len(cells), dtype=float)
        if self._is_stacked:
            return (Stack(positions, 100 * grid.matrix[cells].T),)
        shifts = np.linspace(-_DODGE_WIDTH, _DODGE_WIDTH, 2 * len(self.levels) + 1)[1::2] / 2
        tables = (grid.take_category(i).take(cells).scale_by(100) for i in range(len(shifts)))
        return tuple(
            Intervals(positions + shift, t.estimate, t.ci_low, t.ci_high, series, connected=True)
            for series, (shift, t) in enumerate(zip(shifts, tables, strict=True))
        )

    def build_observed_figure(self) -> Iterator[Figure]:
        """Yield the observed shares of the categories, by level or by bin of each predictor."""
        effects, panels = self.results.effects, []
        strongest = {p.name for p in effects.identified_predictors[:_MAX_PANELS]}
        predictors = [p for p in self.results.predictors if p.name in strongest]
        predictors = [p for p in predictors if len(p.levels) <= _MAX_BARS]
        has_bins = False
        model = self.results.model
        shares = map_in_threads(partial(compute_observed_shares, model), predictors, model.n)
        for predictor, observed in zip(predictors, shares, strict=True):
            has_bins |= observed.is_binned
            labels = tuple(self.format_value(predictor, v, False) for v in observed.values.tolist())
            layer = Stack(np.arange(len(labels), dtype=float), 100 * observed.shares.T)
            y_axis = Axis("Share (%)", included_values=(0,))
            panels.append(Panel(Axis(self._format_axis_label(predictor), labels), y_axis, (layer,)))
        if not panels:
            return
        notes = ["No other predictor is adjusted for."]
        if has_bins:
            notes.append("A number is cut into groups of similar size, labelled by their medians.")
        if len(predictors) < len(effects.identified_predictors):
            notes.append(
                f"Shown are {len(predictors)} of {len(effects.identified_predictors):,} predictors."
            )
        caption = f"Observed share of each category of {self.response}"
        alt = f"{caption}, by {format_list(self.context.get_label(p.name) for p in predictors)}."
        yield Figure(
            "scatterplots",
            caption,
            alt,
            self._add_legend(panels),
            shape="strip",
            notes=tuple(notes),
            has_shared_legend=True,
        )


def build_overview_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the figure of the first page of `context`."""
    return ProbabilityPlotBuilder(context).build_overview_figure()
