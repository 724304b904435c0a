"""The search of the settings for the most desirable responses."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.optimize import differential_evolution

from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.optimization.desirability import compute_merit
from reportgen.analysis.optimization.surface import ResponseSurface, SurfaceValues
from reportgen.arrays import FloatArray
from reportgen.immutable import immutable

_SEED = 1
_RANDOM_STARTS, _MAX_OBSERVED_STARTS = 4_000, 500
_MAX_GENERATIONS = 1_000
_OVERHANG = 0.05  # the search extends this far beyond each range, so that it reaches the ends
_INFEASIBLE_COST = 1e6


def is_discrete(predictor: Predictor) -> bool:
    """Return whether `predictor` is a factor or a 0/1 indicator, and has no values in between."""
    is_indicator = predictor.shape == "binary" and (predictor.low, predictor.high) == (0, 1)
    return predictor.is_factor or is_indicator


@immutable
class SettingSpace:
    """The predictors of `surfaces`. A point has a value, or a level's index, for each of them."""

    surfaces: Sequence[ResponseSurface]

    @cached_property
    def predictors(self) -> list[Predictor]:
        by_name: dict[str, Predictor] = {}
        for surface in self.surfaces:
            by_name = surface.effects.predictors | by_name
        return list(by_name.values())

    def evaluate(self, points: FloatArray) -> list[SurfaceValues]:
        """Return each surface's predictions at `points`, which have a row for each predictor."""
        pairs = zip(self.predictors, points, strict=True)
        columns = {predictor.name: predictor.build_column(values) for predictor, values in pairs}
        return [surface.evaluate(columns) for surface in self.surfaces]

    def compute_scores(self, values: Sequence[SurfaceValues]) -> list[FloatArray]:
        """Return each surface's desirability of its `values`, without the limits of 0 and 1."""
        pairs = zip(self.surfaces, values, strict=True)
        return [s.goal.compute_scores(item.predicted.mean.estimate) for s, item in pairs]

    def find_best_point(self) -> FloatArray:
        """Return the most desirable point that is no extrapolation for any surface.

        Differential evolution follows the ridges that targets make, and takes factors too.
        """
        rng, dimension = np.random.default_rng(_SEED), len(self.predictors)
        random_starts = rng.uniform(-_OVERHANG, 1 + _OVERHANG, (dimension, _RANDOM_STARTS))
        starts = np.hstack([self._list_observed_fractions(), random_starts])
        best_indices = np.argsort(self._compute_costs(starts), kind="stable")
        # Half of the population is the best starts, and half is spread out.
        half_size = 20 + 4 * dimension
        population = np.hstack([starts[:, best_indices[:half_size]], random_starts[:, :half_size]])
        result = differential_evolution(
            self._compute_costs,
            [(-_OVERHANG, 1 + _OVERHANG)] * dimension,
            init=population.T,
            strategy="randtobest1bin",
            recombination=0.9,
            maxiter=_MAX_GENERATIONS,
            tol=0,
            atol=1e-11,
            polish=False,
            updating="deferred",
            vectorized=True,
            seed=_SEED,
        )
        return self._to_points(result.x[:, None])[:, 0]

    def _to_points(self, fractions: FloatArray) -> FloatArray:
        """Convert `fractions` of each predictor's range, or of its list of levels, to points."""
        points = np.clip(fractions, 0, 1)
        for predictor, row in zip(self.predictors, points, strict=True):
            if is_discrete(predictor):
                level_count = len(predictor.levels) or 2
                row[:] = np.minimum(np.floor(row * level_count), level_count - 1)
            else:
                row[:] = (1 - row) * predictor.low + row * predictor.high
        return points

    def _list_observed_fractions(self) -> FloatArray:
        """Return some fitted rows of the first surface, which are certainly within the data."""
        effects = self.surfaces[0].effects
        rows = slice(None, None, 1 + effects.model.n // _MAX_OBSERVED_STARTS)
        fractions = np.full((len(self.predictors), len(effects.model.design.y[rows])), 0.5)
        for predictor, row in zip(self.predictors, fractions, strict=True):
            if predictor.name not in effects.predictors:
                continue
            if predictor.is_factor:
                row[:] = (predictor.codes[rows] + 0.5) / len(predictor.levels)
            else:
                values = effects.model.design.sample.get_numeric_values(predictor.name)[rows]
                row[:] = (values - predictor.low) / (predictor.high - predictor.low or 1)
        return fractions

    def _compute_costs(self, fractions: FloatArray) -> FloatArray:
        values = self.evaluate(self._to_points(fractions))
        is_supported = np.all([item.supported_mask for item in values], axis=0)
        leverage = np.nan_to_num(np.max([item.leverage_ratios for item in values], axis=0), nan=1e6)
        merit = compute_merit(self.compute_scores(values))
        return np.where(is_supported, -merit, _INFEASIBLE_COST + leverage)
