"""Standardised probabilities of the categories, by each predictor and each two-way interaction."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property
from itertools import product

import numpy as np

from reportgen.analysis.categories.estimands import (
    RowProbabilities,
    StandardizedProbabilities,
    estimate_probabilities,
)
from reportgen.analysis.effects.engine import Effects, cache_on_effects
from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.nesting import compute_nest_codes, list_baseline_pairs
from reportgen.analysis.effects.population import Population
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.transforms import DifferencesAndLogRatios
from reportgen.arrays import BoolArray, FloatArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.estimands import Estimand, LinearCombinations, Linearization
from reportgen.inference.estimates import EstimateTable
from reportgen.models.base import FittedModel
from reportgen.models.categorical.base import HasCategoryProbabilities, HasThresholds
from reportgen.threads import map_in_threads

MAX_CURVE_ROWS = 10_000  # a drawn curve averages a random sample of at most so many rows
MAX_INTERACTION_CELLS = 40
MAX_LEVELS_CONTRASTED = 12
_CURVE_POINTS = 25


@immutable
class ProbabilityGrid:
    """The probabilities at each of `cells`, which are values of `predictors`.

    `estimates` lists all the categories of each cell in turn.
    """

    predictors: tuple[Predictor, ...]
    cells: list[tuple[float, ...]]
    estimates: EstimateTable

    @property
    def matrix(self) -> FloatArray:
        """The probabilities, with a row for each cell."""
        return self.estimates.estimate.reshape(len(self.cells), -1)

    def take_category(self, index: int) -> EstimateTable:
        """Return the estimates of the category at `index`, in each cell."""
        return self.estimates.take(slice(index, None, self.matrix.shape[1]))


@immutable
class ProbabilityContrasts:
    """The cells at `pairs` of `grid`, compared in each category in turn."""

    grid: ProbabilityGrid
    pairs: list[tuple[int, int]]  # the index of a level, and of its baseline
    differences: EstimateTable
    log_ratios: EstimateTable


@immutable
class CategoryEffects:
    """The probabilities in the model of `effects`. Each is computed on first use."""

    effects: Effects
    model: HasCategoryProbabilities
    _grids: dict[tuple[str, ...], ProbabilityGrid] = field(default_factory=dict, init=False)

    @property
    def predictors(self) -> list[Predictor]:
        """The identified predictors, in the order of the formula."""
        names = {predictor.name for predictor in self.effects.identified_predictors}
        return [p for name, p in self.effects.predictors.items() if name in names]

    @property
    def interactions(self) -> list[tuple[str, ...]]:
        """The pairs of interacting variables that have few enough combinations to list."""
        predictors = self.effects.predictors
        return [
            names
            for names in self.effects.effect_tests
            if len(names) == 2
            and np.prod([len(predictors[n].typical_values) for n in names]) <= MAX_INTERACTION_CELLS
        ]

    def _build_estimand(self, population: Population, points: Sequence[Point]) -> Estimand:
        is_focal = set(points[0]) == {self.model.options.focal_predictor}
        if self.effects.has_balanced_means and not is_focal:
            return RowProbabilities(population.grid.build_rows(points))
        return StandardizedProbabilities(population, points, not is_focal)

    def get_grid(self, *names: str) -> ProbabilityGrid:
        """Return the probabilities at each combination of the typical values of `names`."""
        if not self._grids:  # a report tabulates all of these, so compute them concurrently
            groups = [(predictor.name,) for predictor in self.predictors]
            grids = map_in_threads(self._estimate_grid, groups, self.model.n)
            self._grids.update(zip(groups, grids, strict=True))
        if names not in self._grids:
            self._grids[names] = self._estimate_grid(names)
        return self._grids[names]

    def _estimate_grid(self, names: tuple[str, ...]) -> ProbabilityGrid:
        predictors = tuple(self.effects.predictors[name] for name in names)
        cells = list(product(*(p.typical_values.tolist() for p in predictors)))
        points: list[Point] = [dict(zip(names, cell, strict=True)) for cell in cells]
        estimand = self._build_estimand(self.effects.population, points)
        estimates = estimate_probabilities(self.effects.inference, estimand)
        return ProbabilityGrid(predictors, cells, estimates)

    @cached_property
    def _curve_population(self) -> Population:
        if self.model.n <= MAX_CURVE_ROWS:
            return self.effects.population
        return replace(self.effects.population, select_rows=_select_curve_rows)

    def compute_curves(self, predictor: Predictor) -> tuple[FloatArray, FloatArray]:
        """Return values over the range of `predictor`, and a row of probabilities for each."""
        values = predictor.get_grid_values(_CURVE_POINTS)
        points: list[Point] = [{predictor.name: value} for value in values.tolist()]
        estimand = self._build_estimand(self._curve_population, points)
        probabilities = estimate_probabilities(self.effects.inference, estimand).estimate
        return values, probabilities.reshape(len(values), -1)

    @cached_property
    def focal_contrasts(self) -> ProbabilityContrasts | None:
        """The probabilities at each level of the focal predictor, against its reference level."""
        focal = self.effects.focal_predictor
        if focal is None or focal.shape not in ("factor", "binary"):
            return None
        values = focal.get_grid_values(2)
        if len(values) > MAX_LEVELS_CONTRASTED or not np.array_equal(values, focal.typical_values):
            return None
        reference = focal.levels.index(focal.reference) if focal.reference else 0
        pairs = list_baseline_pairs(compute_nest_codes(focal, self.effects.predictors), reference)
        count = len(self.model.categories.levels)
        levels, baselines = ((count * cells[:, None] + np.arange(count)).ravel() for cells in pairs)
        points: list[Point] = [{focal.name: value} for value in values.tolist()]
        means = self._build_estimand(self.effects.population, points)
        table = self.effects.inference.estimate(DifferencesAndLogRatios(means, levels, baselines))
        return ProbabilityContrasts(
            self.get_grid(focal.name),
            list(zip(pairs[0].tolist(), pairs[1].tolist(), strict=True)),
            table.take(slice(len(levels))),
            table.take(slice(len(levels), None)),
        )

    @cached_property
    def thresholds(self) -> EstimateTable | None:
        if not isinstance(self.model, HasThresholds):
            return None
        rows = np.eye(len(self.model.parameter_estimates))[len(self.model.coef) :]
        return self.effects.inference.estimate(ReportedParameters(rows))

    @cached_property
    def classification(self) -> FloatArray:
        """The weight of the rows with each observed (row) and most probable (column) category."""
        return self.effects.inference.average_over_fits(_classify_rows)


def _classify_rows(model: FittedModel) -> FloatArray:
    assert isinstance(model, HasCategoryProbabilities)
    count = len(model.categories.levels)
    cells = count * model.category_codes + model.fitted_probabilities.argmax(axis=0)
    totals = np.bincount(cells, model.design.weights, count**2)
    return np.asarray(totals, float).reshape(count, count)


@immutable
class ReportedParameters(LinearCombinations):
    """Single parameters as they are reported, with any aliased coefficient as 0."""

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the parameters of `model` that the rows of `weights` select."""
        values = model.parameter_estimates[self.weights.argmax(axis=1)]
        return Linearization(values, self.weights, np.isfinite(values))


def _select_curve_rows(design: Design) -> BoolArray:
    mask = np.zeros(len(design), bool)
    mask[np.random.default_rng(0).choice(len(design), MAX_CURVE_ROWS, replace=False)] = True
    return mask


@cache_on_effects
def get_category_effects(effects: Effects) -> CategoryEffects:
    """Return the probabilities in `effects`, whose model must have categories."""
    assert isinstance(effects.model, HasCategoryProbabilities)
    return CategoryEffects(effects, effects.model)
