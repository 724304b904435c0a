"""Means, contrasts and slopes.

All are on the scale of the linear predictor and use the model's covariance estimator.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np

from reportgen.analysis.effects.averages import AveragePredictions, AverageSlopes
from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.marginal import MarginalEffect, estimate_marginal_effects
from reportgen.analysis.effects.nesting import (
    compute_nest_codes,
    list_baseline_pairs,
    list_pairs_within_nests,
)
from reportgen.analysis.effects.population import Population
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.standardization import StandardizedMeans
from reportgen.analysis.effects.transforms import LinkOfMeans
from reportgen.analysis.effects.variable_tests import VariableTests
from reportgen.arrays import FloatArray, IntArray
from reportgen.config.schema import MultipleComparisons
from reportgen.diagnostics.base import Diagnostics
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.estimands import LinearCombinations
from reportgen.inference.estimates import EstimateTable, concatenate_estimates
from reportgen.inference.multiple_comparisons import adjust_comparisons
from reportgen.models.base import FittedModel
from reportgen.models.scale import EffectScale

CURVE_POINTS = 49
MAX_LEVELS_COMPARED = 12
_Result = TypeVar("_Result")


@immutable
class LevelEffects:
    """A factor's means and pairwise contrasts, overall or at one value of a moderator."""

    levels: tuple[str, ...]
    means: EstimateTable
    level_indices: IntArray
    versus_indices: IntArray
    contrasts: EstimateTable  # level minus versus; empty above MAX_LEVELS_COMPARED levels
    compared_count: int  # the largest number of means that a contrast is adjusted for
    moderator: Predictor | None = None
    moderator_value: float = np.nan
    method: MultipleComparisons = "tukey"
    reference: str | None = None

    def orient_to_reference(self) -> "LevelEffects":
        """Return these effects, with every contrast that has `reference` as a level minus it."""
        is_reversed = np.array([self.levels[i] == self.reference for i in self.level_indices], bool)
        return replace(
            self,
            level_indices=np.where(is_reversed, self.versus_indices, self.level_indices),
            versus_indices=np.where(is_reversed, self.level_indices, self.versus_indices),
            contrasts=self.contrasts.scale_by(np.where(is_reversed, -1.0, 1.0)),
        )

    @property
    def adjustment(self) -> str:
        """The name of the method that adjusts the contrasts, or "" if they are not adjusted."""
        return self.method.capitalize() if self.compared_count > 2 and self.method != "none" else ""


@immutable
class Slopes:
    """A numeric predictor's overall slope, or its slopes at the typical values of `moderator`.

    For a nonlinear effect, `moderator` can be the predictor itself.
    """

    estimates: EstimateTable
    moderator: Predictor | None = None


@immutable
class Discontinuity:
    """The contrasts among the levels of a discretised number, such as I(x > 30)."""

    cut: FormulaVariable
    threshold: float | None  # set if `cut` compares one column with a constant
    effects: LevelEffects


@immutable
class Effects(VariableTests):
    """The lazily computed effects of a fitted model's variables."""

    derived_results: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    @cached_property
    def population(self) -> Population:
        return Population(self.grid)

    @cached_property
    def equations(self) -> dict[str, "Effects"]:
        """The effects in each equation, by outcome; empty for a model of one linear predictor."""
        if not (outcomes := self.model.design.equations):
            return {}
        from reportgen.inference.equations import EquationInference  # other reports do not load it

        inferences = {
            name: EquationInference.from_parent(self.inference, name) for name in outcomes
        }
        return {k: Effects(Diagnostics(v), self.configured_values) for k, v in inferences.items()}

    @property
    def focal_predictor(self) -> Predictor | None:
        name = self.model.options.focal_predictor
        return None if name is None else self.predictors.get(name)

    def is_covariate(self, *names: str) -> bool:
        """Return whether the model has a focal predictor, and that is none of `names`."""
        return self.focal_predictor is not None and self.focal_predictor.name not in names

    def _sets_only_focal_predictor(self, points: Sequence[Point]) -> bool:
        focal = self.focal_predictor
        return focal is not None and {key for point in points for key in point} == {focal.name}

    def build_contrast_rows(self, points: Sequence[Point]) -> FloatArray:
        """Return a design row for each of `points`, whose differences are the reported contrasts.

        They are on the reference grid, except that the focal predictor's average the fitted rows.
        """
        if self._sets_only_focal_predictor(points):
            return AveragePredictions(self.population, points, holds_interacting=False).build_rows(
                self.inference
            )
        return self.grid.build_rows(points)

    @property
    def has_balanced_means(self) -> bool:
        """Whether means are on the reference grid, rather than averaged over the fitted rows."""
        return self.model.options.marginal_means == "balanced"

    @property
    def scale(self) -> EffectScale:
        return self.model.scale

    @property
    def has_means(self) -> bool:
        """Whether means are reported. If not, as with absorbed effects, differences still are."""
        return self.model.has_means

    @property
    def has_contrasts(self) -> bool:
        """Whether contrasts and slopes are estimated. If not, each of `equations` has its own."""
        return self.model.has_contrasts

    def estimate_rows(self, rows: FloatArray) -> EstimateTable:
        """Estimate the linear combination of the coefficients that each of `rows` gives."""
        return self.inference.estimate(LinearCombinations(rows))

    def estimate_changes(self, name: str | FormulaVariable, rows: FloatArray) -> EstimateTable:
        """Estimate the contrasts or slopes in `rows`; NaN if the variable `name` is absorbed."""
        return self.estimate_rows(rows).scale_by(np.nan if name in self.absorbed_variables else 1)

    def estimate_average_changes(
        self,
        name: str | FormulaVariable,
        points: Sequence[Point],
        level_indices: IntArray,
        versus_indices: IntArray,
    ) -> EstimateTable:
        """Estimate each of `points` at `level_indices` less that at `versus_indices`.

        Other variables than `name` are as observed, in each fit's own rows.
        """

        def build_differences(model: FittedModel) -> FloatArray:
            rows = AveragePredictions(self.population, points, False).evaluate(model).jacobian
            return rows[level_indices] - rows[versus_indices]

        changes = self.inference.estimate_combinations(build_differences)
        return changes.scale_by(np.nan if name in self.absorbed_variables else 1)

    @cached_property
    def marginal_effects(self) -> list[MarginalEffect]:
        """Average marginal effects. Empty for the identity link, which needs none."""
        if not (self.scale.has_link and self.has_means):
            return []
        return estimate_marginal_effects(self.inference, self.population)

    def estimate_means(self, points: Sequence[Point]) -> EstimateTable:
        """Estimate the adjusted mean at each of `points`, on the scale of the linear predictor.

        The points must set the same variables. Means are NaN if the model has absorbed effects.
        """
        is_focal = self._sets_only_focal_predictor(points)
        if (self.has_balanced_means and not is_focal) or not self.has_means:
            means = self.estimate_rows(self.grid.build_rows(points))
            return means.scale_by(1 if self.has_means else np.nan)
        if self.scale.has_link:
            standardized = StandardizedMeans(self.population, points, not is_focal)
            return self.inference.estimate(LinkOfMeans(standardized))
        return self.inference.estimate(AveragePredictions(self.population, points, not is_focal))

    def estimate_slopes(self, name: str, points: Sequence[Point]) -> EstimateTable:
        """Estimate the slope of the variable `name` at each of `points`."""
        return self.estimate_changes(
            name, self.grid.build_slope_rows([(name, point) for point in points])
        )

    @cached_property
    def level_effects(self) -> dict[str, list[LevelEffects]]:
        """Each factor's effects: overall, then at each typical value of each moderator."""
        return {
            p.name: list(self._iter_level_effects(p))
            for p in self.predictors.values()
            if p.is_factor and self.has_contrasts
        }

    def _iter_level_effects(self, factor: Predictor) -> Iterator[LevelEffects]:
        yield from self.compare_levels(factor.name, factor.levels, [{}])
        for moderator in (self.predictors[name] for name in factor.interacting_variables):
            values = moderator.typical_values.tolist()
            points: list[Point] = [{moderator.name: value} for value in values]
            cells = self.compare_levels(factor.name, factor.levels, points)
            for value, level_effects in zip(values, cells, strict=True):
                yield replace(level_effects, moderator=moderator, moderator_value=value)

    def compare_levels(
        self, key: str | FormulaVariable, levels: tuple[str, ...], points: Sequence[Point]
    ) -> list[LevelEffects]:
        """Estimate means and pairwise contrasts of the `levels` of `key` at each of `points`."""
        count = len(levels)
        level_points: list[Point] = [{**point, key: i} for point in points for i in range(count)]
        means = self.estimate_means(level_points)
        spans = (slice(start, start + count) for start in range(0, len(level_points), count))
        return [
            self._contrast_levels(key, levels, level_points[span], means.take(span))
            for span in spans
        ]

    def _contrast_levels(
        self,
        key: str | FormulaVariable,
        levels: tuple[str, ...],
        points: Sequence[Point],
        means: EstimateTable,
    ) -> LevelEffects:
        if len(levels) > MAX_LEVELS_COMPARED:
            nest_codes: IntArray = np.zeros(0, np.intp)
        elif isinstance(key, str):
            nest_codes = compute_nest_codes(self.predictors[key], self.predictors)
        else:
            nest_codes = np.zeros(len(levels), np.intp)
        points = points[: len(nest_codes)]
        rows = self.build_contrast_rows(points)
        level_indices, versus_indices = self._list_compared_pairs(key, nest_codes)
        rows = rows[level_indices] - rows[versus_indices]
        if len(self.inference.fits) > 1 and self._sets_only_focal_predictor(points):
            contrasts = self.estimate_average_changes(key, points, level_indices, versus_indices)
        else:
            contrasts = self.estimate_changes(key, rows)
        adjusted, compared_count = [contrasts.take(slice(0))], 2
        for nest in np.unique(nest_codes):  # each nest is one set of comparisons
            in_nest = nest_codes[level_indices] == nest
            is_counted = in_nest & np.isfinite(contrasts.estimate)
            count = len({*level_indices[is_counted], *versus_indices[is_counted]})
            adjusted.append(
                adjust_comparisons(self.inference, contrasts.take(in_nest), rows[in_nest], count)
            )
            compared_count = max(compared_count, count)
        contrasts = concatenate_estimates(adjusted)
        method = self.model.options.multiple_comparisons
        return LevelEffects(
            levels,
            means,
            level_indices,
            versus_indices,
            contrasts,
            compared_count,
            method=method,
            reference=self.predictors[key].reference if isinstance(key, str) else None,
        )

    def _list_compared_pairs(
        self, key: str | FormulaVariable, nest_codes: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Return the level and baseline indices of the comparisons of `key`, ordered by nest."""
        if self.model.options.multiple_comparisons != "dunnett" or not len(nest_codes):
            return list_pairs_within_nests(nest_codes)
        reference = 0
        if isinstance(key, str) and (name := self.predictors[key].reference) is not None:
            reference = self.predictors[key].levels.index(name)
        level_indices, versus_indices = list_baseline_pairs(nest_codes, reference)
        order = np.argsort(nest_codes[level_indices], kind="stable")
        return level_indices[order], versus_indices[order]

    @cached_property
    def slopes(self) -> dict[str, list[Slopes]]:
        """Each numeric predictor's slopes: overall, then at each moderator's typical values.

        A nonlinear predictor has a last entry, at its own typical values.
        """
        if not self.has_contrasts:
            return {}
        numeric_predictors = [
            p for p in self.predictors.values() if p.shape not in ("factor", "steps")
        ]
        rows = self.grid.build_slope_rows([(p.name, {}) for p in numeric_predictors])
        nan_if_absorbed = [
            np.nan if p.name in self.absorbed_variables else 1 for p in numeric_predictors
        ]
        overall = self.estimate_rows(rows).scale_by(np.array(nan_if_absorbed))
        return {
            predictor.name: [Slopes(overall.take([i])), *self._iter_simple_slopes(predictor)]
            for i, predictor in enumerate(numeric_predictors)
        }

    def list_reported_slopes(self, name: str) -> list[Slopes]:
        """Return the `slopes` of `name`; a focal predictor's overall one averages the rows."""
        slopes = self.slopes.get(name, [])
        if not slopes or name != self.model.options.focal_predictor:
            return slopes
        average = self.inference.estimate(AverageSlopes(self.population, [name]))
        is_absorbed = name in self.absorbed_variables
        return [Slopes(average.scale_by(np.nan if is_absorbed else 1)), *slopes[1:]]

    def _iter_simple_slopes(self, predictor: Predictor) -> Iterator[Slopes]:
        moderators = [self.predictors[name] for name in predictor.interacting_variables]
        if predictor.shape in ("curve", "log"):
            moderators.append(predictor)
        for moderator in moderators:
            values = moderator.typical_values.tolist()
            points: list[Point] = [{moderator.name: value} for value in values]
            yield Slopes(self.estimate_slopes(predictor.name, points), moderator)

    @cached_property
    def discontinuities(self) -> list[Discontinuity]:
        cuts = {cut.key: cut for predictor in self.predictors.values() for cut in predictor.cuts}
        results = []
        for key, cut in cuts.items() if self.has_contrasts else ():
            threshold = self._find_threshold(cut)
            point: Point = {} if threshold is None else {cut.expression.columns[0]: threshold}
            levels = self.model.design.factors[key].levels
            (level_effects,) = self.compare_levels(cut, levels, [point])
            results.append(Discontinuity(cut, threshold, level_effects))
        return results

    def _find_threshold(self, cut: FormulaVariable) -> float | None:
        """Return the constant that `cut` compares a column with, or None.

        The discontinuity is evaluated there, because a change of slope makes the contrast differ at
        any other value.
        """
        node, subexpression = cut.expression.node, cut.expression.get_subexpression
        if not isinstance(node, ast.Compare) or len(node.ops) > 1:
            return None
        for column, limit in ((node.left, node.comparators[0]), (node.comparators[0], node.left)):
            if (name := subexpression(column).column) and not subexpression(limit).columns:
                return self.predictors[name].parse_value(subexpression(limit).code.strip("'"))
        return None

    @property
    def residual_sd(self) -> float | None:
        """The residual SD of a row of average weight. S itself depends on the weights' scale."""
        s, weights = self.inference.fit_statistics.get("s"), self.model.design.weights
        return s if s is None or weights is None else s / float(np.sqrt(weights.mean()))

    def compute_cohens_d(self, contrasts: EstimateTable) -> FloatArray | None:
        """Divide `contrasts` by the residual SD; return None if the model has none.

        A mixed model has several SDs, and so no single d.
        """
        if self.model.design.formula.random:
            return None
        return None if (sd := self.residual_sd) is None else contrasts.estimate / sd


def cache_on_effects(function: Callable[[Effects], _Result]) -> Callable[[Effects], _Result]:
    """Decorate `function` so that it runs once for each `Effects`, which stores the result."""

    @wraps(function)
    def get_result(effects: Effects) -> _Result:
        if function not in effects.derived_results:
            effects.derived_results[function] = function(effects)
        result: _Result = effects.derived_results[function]
        return result

    return get_result
