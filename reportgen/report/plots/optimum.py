"""The contour plot that marks the best settings, and the profile of each predictor."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.optimization.optimum import Optimum, SettingProfile
from reportgen.analysis.optimization.search import is_discrete
from reportgen.document.plots import (
    Axis,
    Contours,
    Figure,
    Intervals,
    Labels,
    Layer,
    Line,
    Panel,
    Points,
    ReferenceLine,
)
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.plots.scatter_panels import build_numeric_axis
from reportgen.report.prose.optimum import format_surface_label
from reportgen.report.prose.wording import EffectFormatter

_MAX_PLOTTED_ROWS = 200


def build_optimum_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the contour plot of `context`, or the profiles if it has no two numbers to plot."""
    if optimum := context.analysis.optimum:
        yield from (build_contour_figure if optimum.contour_indices else build_profile_figure)(
            context
        )


def build_contour_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the response, or the desirability of several, over the two strongest predictors."""
    optimum = context.analysis.optimum
    if not (optimum and optimum.contour_indices):
        return
    names = [optimum.space.predictors[index].name for index in optimum.contour_indices]
    layers: list[Layer] = [Contours(*optimum.compute_contours())]
    sample = context.model.design.sample
    rows = slice(None, None, 1 + len(sample) // _MAX_PLOTTED_ROWS)
    x, y = (sample.get_numeric_values(name)[rows] for name in names)
    layers.append(Points(x, y))
    x, y = optimum.point[optimum.contour_indices, None]
    layers += Labels(x, y, ("Best",)), Points(x, y, flagged=True)
    first, *others = optimum.space.surfaces
    quantity = (
        "the desirability" if others else f"the fitted {format_surface_label(context, first, True)}"
    )
    notes = ["The diamond marks the best settings, and dots the data. An extrapolation is blank."]
    if len(optimum.point) > len(names):
        notes.append("The other predictors are at their best settings.")
    axes = [build_numeric_axis(context, name) for name in names]
    yield Figure(
        "optimum-contours",
        f"Contours of {quantity}",
        f"Contours of {quantity} over {format_list(axis.label for axis in axes)}, with the "
        "optimum.",
        (Panel(axes[0], axes[1], tuple(layers)),),
        shape="single",
        notes=tuple(notes),
    )


def build_profile_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield each response of `context` against each predictor, through the best settings."""
    if (optimum := context.analysis.optimum) is None:
        return
    panels: list[Panel] = []
    for surface_index, surface in enumerate(optimum.space.surfaces):
        means = [profile.values[surface_index].predicted.mean for profile in optimum.profiles]
        heights = np.concatenate([values for m in means for values in (m.low, m.estimate, m.high)])
        heights = heights[np.isfinite(heights)]
        y = Axis(
            format_surface_label(context, surface, with_unit=True),
            included_values=(float(heights.min()), float(heights.max())),
        )
        panels += (
            _build_profile_panel(context, optimum, index, surface_index, y)
            for index in range(len(optimum.profiles))
        )
    notes = ["The dashed line marks the best setting, and the other predictors are at theirs."]
    if not context.model.is_exact:
        notes.append(f"The limits are {context.confidence_level} confidence limits.")
    yield Figure(
        "optimum-profiles",
        "Profiles through the best settings",
        "The fitted response against each predictor, with the others at their best settings.",
        tuple(panels),
        columns=min(4, max(2, len(optimum.profiles))),
        notes=tuple(notes),
    )


def _build_profile_panel(
    context: ReportContext, optimum: Optimum, index: int, surface_index: int, y: Axis
) -> Panel:
    profile: SettingProfile = optimum.profiles[index]
    predictor, mean = profile.predictor, profile.values[surface_index].predicted.mean
    marker = ReferenceLine(x=float(optimum.point[index]), dashed=True)
    if not is_discrete(predictor):
        curve = Line(profile.x, mean.estimate, 0, mean.low, mean.high)
        return Panel(build_numeric_axis(context, predictor.name), y, (marker, curve))
    levels = tuple(EffectFormatter(context).format_value(predictor, value) for value in profile.x)
    intervals = Intervals(profile.x, mean.estimate, mean.low, mean.high)
    return Panel(Axis(context.get_label(predictor.name), levels), y, (marker, intervals))
