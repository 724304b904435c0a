"""Contour plots of the fitted response over pairs of continuous predictors."""

import math
from collections.abc import Iterator
from itertools import combinations, islice, product

from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.scales import transform_means
from reportgen.document.plots import (
    Contours,
    Figure,
    Panel,
    Points,
)
from reportgen.formatting import format_list
from reportgen.immutable import immutable
from reportgen.report.plots.effect_panels import EffectPanelBuilder
from reportgen.report.plots.scatter_panels import build_numeric_axis
from reportgen.report.prose.averaging import describe_mean_averaging

_MAX_SURFACES = 2
_MAX_CANDIDATES = 8  # the strongest predictors, from which pairs are chosen
_SURFACE_POINTS = 25  # grid points along each axis
_MAX_SURFACE_ROWS = 200


@immutable
class SurfacePlotBuilder(EffectPanelBuilder):
    """Builds contour plots of the fitted response over two predictors."""

    def build_surface_figure(self) -> Iterator[Figure]:
        """Yield contour plots for pairs of continuous predictors that interact or both curve."""
        has_optimum_plot = len(self.context.config.optimize) == 1
        if not self.effects.has_means or has_optimum_plot:
            return
        continuous = [
            p for p in self.effects.identified_predictors if p.shape in ("linear", "log", "curve")
        ]
        formula_order = list(self.effects.predictors)
        pairs = (
            sorted((first, second), key=lambda p: formula_order.index(p.name))
            for first, second in combinations(continuous[:_MAX_CANDIDATES], 2)
            if second.name in first.interacting_variables or first.shape == second.shape == "curve"
        )
        plotted_pairs = list(islice(pairs, _MAX_SURFACES))
        shown = [[predictor.name for predictor in pair] for pair in plotted_pairs]
        if panels := [self._build_surface_panel(*pair) for pair in plotted_pairs]:
            axes = format_list(f"{panel.x.label} and {panel.y.label}" for panel in panels)
            yield Figure(
                "surfaces",
                f"Contours of fitted {self.fitted_name}",
                f"Contours of the fitted {self.response} over {axes}, with "
                f"{self.context.noun.plural} as points.",
                tuple(panels),
                columns=len(panels),
                notes=(
                    f"Points mark {self.context.noun.plural}; away from them the surface is "
                    "extrapolated.",
                    *describe_mean_averaging(self.context, shown),
                ),
            )

    def _build_surface_panel(self, x_variable: Predictor, y_variable: Predictor) -> Panel:
        x = x_variable.get_grid_values(_SURFACE_POINTS)
        y = y_variable.get_grid_values(_SURFACE_POINTS)
        points: list[Point] = [
            {x_variable.name: u, y_variable.name: v} for v, u in product(y.tolist(), x.tolist())
        ]
        means = transform_means(self.effects.scale, self.effects.estimate_means(points))
        z = means.estimate.reshape(len(y), -1)
        design = self.context.model.design
        sample = design.select_observed_rows(x_variable.name, y_variable.name).sample
        rows = slice(None, None, math.ceil(len(design) / _MAX_SURFACE_ROWS))
        layers = (
            Contours(x, y, z),
            Points(
                sample.get_numeric_values(x_variable.name)[rows],
                sample.get_numeric_values(y_variable.name)[rows],
            ),
        )
        return Panel(
            build_numeric_axis(self.context, x_variable.name),
            build_numeric_axis(self.context, y_variable.name),
            layers,
            name=f"{x_variable.name}-{y_variable.name}",
        )
