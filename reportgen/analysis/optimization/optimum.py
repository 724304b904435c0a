"""The best settings for the responses under `optimize`, and the surfaces around them."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.optimization.desirability import Goal, combine_scores
from reportgen.analysis.optimization.search import SettingSpace, is_discrete
from reportgen.analysis.optimization.stationary_point import StationaryPoint, find_stationary_point
from reportgen.analysis.optimization.surface import ResponseSurface, SurfaceValues
from reportgen.analysis.prediction.back_transformation import build_back_transform
from reportgen.arrays import FloatArray
from reportgen.config.goals import GoalConfig
from reportgen.errors import ReportError, attach_config_key
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasResiduals, require_capability

MAX_PREDICTORS = 30
_PROFILE_POINTS, _CONTOUR_POINTS = 41, 101
_EDGE_LEVERAGE_RATIO = 0.999


@immutable
class SettingProfile:
    """Each surface's `values` as `predictor` runs over `x`, with the others at the optimum."""

    predictor: Predictor
    x: FloatArray
    values: Sequence[SurfaceValues]


@immutable
class Optimum:
    """The best `point` of `space`, with each surface's `values` there."""

    space: SettingSpace
    point: FloatArray
    values: Sequence[SurfaceValues]

    @property
    def settings(self) -> list[tuple[Predictor, float]]:
        return list(zip(self.space.predictors, self.point.tolist(), strict=True))

    @property
    def desirability(self) -> float:
        return float(combine_scores(self.space.compute_scores(self.values))[0].round(6))

    @property
    def scores(self) -> list[float]:
        """Each response's own desirability, between 0 and 1."""
        return [
            float(np.clip(item[0], 0, 1).round(6))
            for item in self.space.compute_scores(self.values)
        ]

    @property
    def predictors_at_limit(self) -> list[Predictor]:
        """The continuous predictors that are at an end of their range."""
        return [
            p
            for p, value in self.settings
            if not is_discrete(p) and min(value - p.low, p.high - value) < 1e-5 * (p.high - p.low)
        ]

    @property
    def is_at_edge(self) -> bool:
        """Whether the limit on leverage, which excludes extrapolations, has been reached."""
        return any(item.leverage_ratios[0] > _EDGE_LEVERAGE_RATIO for item in self.values)

    @cached_property
    def stationary_point(self) -> StationaryPoint | None:
        return find_stationary_point(self.space, self.point) if len(self.values) == 1 else None

    @cached_property
    def profiles(self) -> list[SettingProfile]:
        grids = [
            p.get_grid_values(2 if is_discrete(p) else _PROFILE_POINTS)
            for p in self.space.predictors
        ]
        return [
            SettingProfile(predictor, x, self._evaluate_around({index: x}))
            for index, (predictor, x) in enumerate(zip(self.space.predictors, grids, strict=True))
        ]

    @cached_property
    def contour_indices(self) -> list[int]:
        """The two continuous predictors whose profiles vary most; empty if there are not two."""
        spans = {
            index: max(np.nanmax(s) - np.nanmin(s) for s in self.space.compute_scores(p.values))
            for index, p in enumerate(self.profiles)
            if not is_discrete(p.predictor) and p.predictor.high > p.predictor.low
        }
        strongest = sorted(spans, key=spans.__getitem__, reverse=True)[:2]
        return sorted(strongest) if len(strongest) == 2 else []

    def compute_contours(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return x, y and the one response or the desirability, which is NaN outside the data."""
        predictors = (self.space.predictors[index] for index in self.contour_indices)
        x, y = (np.linspace(p.low, p.high, _CONTOUR_POINTS) for p in predictors)
        grids = (grid.ravel() for grid in np.meshgrid(x, y))
        values = self._evaluate_around(dict(zip(self.contour_indices, grids, strict=True)))
        z = values[0].predicted.mean.estimate
        if len(values) > 1:
            z = combine_scores(self.space.compute_scores(values))
        is_supported = np.all([item.supported_mask for item in values], axis=0)
        return x, y, np.where(is_supported, z, np.nan).reshape(len(y), -1)

    def _evaluate_around(self, replacements: Mapping[int, FloatArray]) -> list[SurfaceValues]:
        """Evaluate the optimum with some predictors, by index, set to their `replacements`."""
        point_count = len(next(iter(replacements.values())))
        points = np.repeat(self.point[:, None], point_count, axis=1)
        for index, values in replacements.items():
            points[index] = values
        return self.space.evaluate(points)


def find_optimum(
    goals: Mapping[str, GoalConfig], fits: Mapping[str, tuple[Effects, Inputs]]
) -> Optimum:
    """Return the best settings for `goals`. `fits` has the model of each, under the same key."""
    surfaces = []
    for name, setting in goals.items():
        with attach_config_key("optimize", name):
            surfaces.append(_build_surface(name, setting, *fits[name]))
    space = SettingSpace(surfaces)
    if not 0 < len(space.predictors) <= MAX_PREDICTORS:
        raise ReportError(
            f"`optimize` searches 1 to {MAX_PREDICTORS} predictors, and the model has "
            f"{len(space.predictors):,}. Keep in the formula those that can be set."
        )
    point = space.find_best_point()
    values = space.evaluate(point[:, None])
    if not all(item.supported_mask[0] for item in values):
        raise ReportError(
            "no settings are within the data of every response. Fit the responses to the same rows."
        )
    return Optimum(space, point, values)


def _build_surface(
    name: str, setting: GoalConfig, effects: Effects, inputs: Inputs
) -> ResponseSurface:
    model = require_capability(effects.model, HasResiduals, "optimize")
    formula, back_transform = model.design.formula, build_back_transform(model)
    if (
        formula.absorbed
        or formula.offsets
        or not set(formula.value_columns) <= {*effects.predictors}
    ):
        raise ReportError(
            "`optimize` sets the columns of the fixed terms, so it cannot be combined with "
            "absorbed "
            "factors, an offset, or a random slope that has no fixed term. Write that column as a "
            "term."
        )
    if back_transform.origin:
        raise ReportError("the response is a date. Optimise a duration instead.")
    goal = Goal.from_config(setting, back_transform(model.design.y_per_trial))
    return ResponseSurface(effects.inference, inputs, name, effects, goal)
