"""Average marginal effects: changes on the response scale, averaged over the fitted rows.

For a factor, each row is predicted at a level and at the reference level, and the two averages are
compared. For a numeric variable, the derivative is averaged. statsmodels' `get_margeff` works on
design columns, so it would vary x independently of x².
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from reportgen.analysis.effects.columns import multiply_blocks, sum_block_rows
from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.nesting import compute_nest_codes, list_baseline_pairs
from reportgen.analysis.effects.population import Population
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.replicates import (
    can_average_replicates,
    expand_blocks,
    iter_replicate_predictors,
)
from reportgen.analysis.effects.separation import add_separation_limits
from reportgen.analysis.effects.standardization import MeanFunctionGetter, StandardizedMeans
from reportgen.analysis.effects.transforms import (
    DifferencesAndLogRatios,
    concatenate_linearizations,
)
from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimands import Linearization
from reportgen.inference.estimates import EstimateTable
from reportgen.models.base import FittedModel
from reportgen.models.mean_function import MeanFunction

MAX_LEVELS_AVERAGED = 30


@immutable
class MarginalEffect:
    """An average marginal effect: per unit of `predictor`, or of `level` against `versus`.

    `log_ratio` compares the two standardised means of a factor or a two-valued number.
    """

    predictor: Predictor
    estimates: EstimateTable  # a single estimate
    level: str | None = None
    versus: str | None = None
    log_ratio: EstimateTable | None = None


def estimate_marginal_effects(inference: Inference, population: Population) -> list[MarginalEffect]:
    """Estimate, by `inference`, the average marginal effect of each predictor in `population`."""
    predictors = population.grid.predictors
    effects: dict[str, list[MarginalEffect]] = {name: [] for name in predictors}
    if names := [p.name for p in predictors.values() if p.shape in ("linear", "log", "curve")]:
        slopes = inference.estimate(AverageDerivatives(population, names))
        for name, slope in zip(names, slopes.split_rows(), strict=True):
            effects[name].append(MarginalEffect(predictors[name], slope))
    for p in predictors.values():
        if p.shape == "binary" or 1 < len(p.levels) <= MAX_LEVELS_AVERAGED:
            effects[p.name] += iter_level_marginal_effects(inference, population, p)
    return [effect for predictor_effects in effects.values() for effect in predictor_effects]


def iter_level_marginal_effects(
    inference: Inference, population: Population, predictor: Predictor
) -> Iterator[MarginalEffect]:
    """Compare each value of a factor or two-valued `predictor` with its reference value.

    The means are over `population`, and `inference` supplies the errors. A level in another nest
    than the reference is compared with the first level of its own nest.
    """
    levels = predictor.levels
    points: list[Point] = [{predictor.name: v} for v in predictor.get_grid_values(2).tolist()]
    reference = levels.index(predictor.reference) if predictor.reference else 0
    nest_codes = compute_nest_codes(predictor, population.grid.predictors)
    level_indices, versus_indices = list_baseline_pairs(nest_codes, reference)
    means = StandardizedMeans(population, points, holds_interacting=False, per_exposure=False)
    rows = inference.estimate(
        DifferencesAndLogRatios(means, level_indices, versus_indices)
    ).split_rows()
    for k, (i, j) in enumerate(zip(level_indices, versus_indices, strict=True)):
        level, versus = (levels[i], levels[j]) if levels else (None, None)
        yield MarginalEffect(predictor, rows[k], level, versus, rows[len(level_indices) + k])


@immutable
class AverageDerivatives:
    """The mean derivative of the response by each of the numeric `names`, over `population`.

    `get_mean_function` returns a model's mean function, such as one category's probability.
    """

    population: Population
    names: Sequence[str]
    get_mean_function: MeanFunctionGetter = attrgetter("mean_function")

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the derivatives in `model`, with every column and any offset as observed."""
        population = self.population.bind_model(model)
        grid, function = population.grid, self.get_mean_function(model)
        if function.depends_on_random_columns:
            function = function.with_random_columns(population.build_random_columns({}))
        slopes = (term for random in model.design.formula.random for term in random.terms)
        slope_names = {name for term in slopes for name in term.columns}
        parts: list[Linearization] = []
        derivatives = None
        for name in self.names:
            limited = add_separation_limits(function, grid, grid.predictors[name].terms)
            if derivatives is None or limited is not function:
                derivatives = _RowDerivatives(population, limited)
            part = derivatives.average_derivative(name)
            if function.depends_on_random_columns and name in slope_names:
                value, gradient = derivatives.differentiate_through_variance(function, name)
                part = replace(part, values=part.values + value, jacobian=part.jacobian + gradient)
            parts.append(part)
        return concatenate_linearizations(parts)

    def evaluate_replicates(self, model: FittedModel, coef: FloatArray) -> FloatArray | None:
        """Return the derivatives of `model` at each column of `coef`; None if too costly."""
        population, function = self.population.bind_model(model), self.get_mean_function(model)
        if not can_average_replicates(population, coef, 2):
            return None
        shape, offset = (len(population.design), population.width), population.design.offset
        rows = expand_blocks(population.get_blocks(), *shape)
        derivative_rows = [
            expand_blocks(population.iter_derivative_blocks(name), *shape) for name in self.names
        ]
        used_columns = [np.flatnonzero(matrix.any(axis=0)) for matrix in derivative_rows]
        values = np.empty((len(self.names), coef.shape[1]))
        for batch, eta in iter_replicate_predictors(rows, coef, offset):
            slopes = population.weights[:, None] * function.evaluate(eta, 1)
            for i, columns in enumerate(used_columns):
                gradients = derivative_rows[i][:, columns].T @ slopes
                values[i, batch] = np.sum(gradients * coef[columns, batch], axis=0)
        return values


class _RowDerivatives:
    """The weighted derivatives of a mean function by η, which all predictors share."""

    def __init__(self, population: Population, function: MeanFunction) -> None:
        eta, offset = population.linear_predictor, population.design.offset
        eta = eta if offset is None else eta + offset
        self.population, self.eta = population, eta
        self.first, self.second = (population.weights * function.evaluate(eta, k) for k in (1, 2))
        self.auxiliary = population.weights * function.compute_auxiliary_gradients(eta, 1)
        self.second_sums = self._sum_rows(self.second)

    def _sum_rows(self, weights: FloatArray) -> FloatArray:
        population = self.population
        return np.asarray(sum_block_rows(population.get_blocks(), weights[None], population.width))

    def average_derivative(self, name: str) -> Linearization:
        """Return the mean derivative of the response by the variable `name`."""
        population = self.population
        blocks = list(population.iter_derivative_blocks(name))
        slopes = multiply_blocks(blocks, population.coef, len(self.first))
        gradient = sum_block_rows(blocks, self.first[None], population.width)
        if (slopes == slopes[0]).all():  # saves a pass over all the columns
            gradient += slopes[0] * self.second_sums
        else:
            gradient += self._sum_rows(slopes * self.second)
        jacobian = np.hstack([gradient, (self.auxiliary @ slopes)[None]])
        is_estimable = population.grid.model.linear_map.is_estimable(jacobian) & jacobian.any()
        return Linearization(np.array([self.first @ slopes]), jacobian, is_estimable)

    def differentiate_through_variance(
        self, function: MeanFunction, name: str
    ) -> tuple[float, FloatArray]:
        """Return what a random slope of `name` adds to the mean derivative, and its gradient.

        The variable then changes the variance over which `function` integrates, as well as η.
        """
        population, eta = self.population, self.eta
        low, high = population.build_difference_nodes(name)
        value, gradients = 0.0, []
        for nodes, sign in ((high, 1), (low, -1)):
            bound = function.with_random_columns(population.build_random_columns({name: nodes}))
            bound = add_separation_limits(bound, population.grid, ())
            weights = sign * population.weights / (high - low)
            value += float(bound.evaluate(eta) @ weights)
            by_coef = self._sum_rows(weights * bound.evaluate(eta, 1))
            gradients.append(np.append(by_coef, bound.compute_auxiliary_gradients(eta) @ weights))
        return value, gradients[0] + gradients[1]
