"""Probabilities of categories as estimands. Each lists all the categories of a point in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from reportgen.analysis.effects.columns import ColumnBlock, multiply_blocks, sum_block_rows
from reportgen.analysis.effects.grid import Cells, Point
from reportgen.analysis.effects.population import Population
from reportgen.arrays import FloatArray, iter_row_blocks
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimands import Estimand, Linearization
from reportgen.inference.estimates import EstimateTable
from reportgen.models.base import FittedModel
from reportgen.models.categorical.base import HasCategoryProbabilities

_LIMIT_TOLERANCE = 1e-9  # under separation, a probability this near 0 or 1 has that limit


def _build_linearization(
    model: FittedModel, values: FloatArray, jacobian: FloatArray
) -> Linearization:
    """Return the probabilities `values` in `model`. A limit of 0 or 1 has no gradient."""
    if model.parameters.nonfinite_indices:
        is_limit = np.abs(values - values.round()) < _LIMIT_TOLERANCE
        values, jacobian = np.where(is_limit, values.round(), values), jacobian * ~is_limit[:, None]
    is_estimable = np.isfinite(values) & model.linear_map.is_estimable(jacobian)
    return Linearization(values, jacobian, is_estimable)


@immutable
class RowProbabilities:
    """The probabilities for each of the design `rows`, with `offsets`."""

    rows: FloatArray
    offsets: FloatArray | float = 0.0

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the probabilities in `model`."""
        assert isinstance(model, HasCategoryProbabilities)
        eta = model.predictor_coef @ self.rows.T + self.offsets
        jacobian = model.compute_probability_jacobian(self.rows, eta).transpose(1, 0, 2)
        values = model.compute_probabilities(eta).T.ravel()
        return _build_linearization(model, values, jacobian.reshape(len(values), -1))


@immutable
class StandardizedProbabilities:
    """The mean probabilities in `population` at each of `points`, which set the same variables.

    Attributes:
        holds_interacting: Whether variables that share a term with those of the points are on the
            reference grid. If false they stay as observed, as all other columns do.
    """

    population: Population
    points: Sequence[Point]
    holds_interacting: bool = True

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the probabilities in `model`, with any offset as observed."""
        assert isinstance(model, HasCategoryProbabilities)
        population = self.population.bind_model(model)
        shape = len(self.points), len(model.categories.levels)
        values, jacobian = np.zeros(shape), np.zeros((*shape, len(model.parameter_estimates)))
        is_matched = np.zeros(len(self.points), bool)
        for index, share, eta, blocks in self._iter_cells(model, population):
            means, gradients = _average_rows(model, eta, blocks, population)
            values[index] += share * means
            jacobian[index] += share * gradients
            is_matched[index] = True
        values[~is_matched] = np.nan
        return _build_linearization(model, values.ravel(), jacobian.reshape(values.size, -1))

    def _iter_cells(
        self, model: HasCategoryProbabilities, population: Population
    ) -> Iterator[tuple[int, float, FloatArray, list[ColumnBlock]]]:
        """Yield each cell's point index and share, and the rows' predictors and columns there."""
        grid, design = population.grid, population.design
        fixed_names = grid.find_fixed_names(self.points, self.holds_interacting)
        terms = population.partition_terms(fixed_names)
        cells: Cells = grid.enumerate_cells(self.points, fixed_names)
        observed = [*population.intercept_blocks, *population.get_blocks(terms.observed)]

        def compute_predictors(blocks: Sequence[ColumnBlock]) -> FloatArray:
            return np.array([multiply_blocks(blocks, b, len(design)) for b in model.predictor_coef])

        base = compute_predictors(observed) + (0 if design.offset is None else design.offset)
        for i, (index, share) in enumerate(zip(cells.point_indices, cells.weights, strict=True)):
            settings: Point = {name: cells.table[name][i] for name in fixed_names}
            changed = population.build_counterfactual_blocks([*terms.fixed, *terms.mixed], settings)
            yield int(index), share, base + compute_predictors(changed), [*observed, *changed]


def _average_rows(
    model: HasCategoryProbabilities,
    eta: FloatArray,
    blocks: Sequence[ColumnBlock],
    population: Population,
) -> tuple[FloatArray, FloatArray]:
    """Return the mean probabilities at `eta`, whose columns are `blocks`, and their Jacobian."""
    count, width = len(model.categories.levels), population.width
    means, jacobian = np.zeros(count), np.zeros((count, len(model.parameter_estimates)))
    for rows in iter_row_blocks(eta.shape[1], count * len(eta)):
        weights = population.weights[rows]
        derivatives = model.differentiate_probabilities(eta[:, rows], weights)
        multipliers = (derivatives.by_predictors * weights).reshape(-1, len(weights))
        by_coef = sum_block_rows((_take_rows(b, rows) for b in blocks), multipliers, width)
        means += derivatives.probabilities @ weights
        jacobian += np.hstack([by_coef.reshape(count, -1), derivatives.by_auxiliary])
    return means, jacobian


def _take_rows(block: ColumnBlock, rows: slice) -> ColumnBlock:
    codes = None if block.cell_codes is None else block.cell_codes[rows]
    return ColumnBlock(block.indices, block.numbers[:, rows], block.contrasts, codes)


@immutable
class LogOdds:
    """The log odds of `probabilities`, so that their limits stay between 0 and 1."""

    probabilities: Estimand

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the log odds in `model`. Those of 0 and 1 are infinite, and have no gradient."""
        linearization = self.probabilities.evaluate(model)
        p = linearization.values.clip(0, 1)
        variances = np.where((p > 0) & (p < 1), p * (1 - p), np.inf)
        jacobian = linearization.jacobian / variances[:, None]
        return Linearization(special.logit(p), jacobian, linearization.is_estimable)


def estimate_probabilities(inference: Inference, probabilities: Estimand) -> EstimateTable:
    """Estimate `probabilities` by `inference`, with limits from their log odds, and no p-value."""
    table = inference.estimate(LogOdds(probabilities))
    p = special.expit(table.estimate)
    return replace(
        table,
        estimate=p,
        std_error=p * (1 - p) * table.std_error,
        ci_low=special.expit(table.ci_low),
        ci_high=special.expit(table.ci_high),
        p_value=np.full(len(p), np.nan),
    )
