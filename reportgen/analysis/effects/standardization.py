"""Standardised means: predictions on the response's scale, averaged over the fitted rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from operator import attrgetter

import numpy as np

from reportgen.analysis.effects.averages import iter_cell_groups
from reportgen.analysis.effects.columns import (
    ColumnBlock,
    RowWeights,
    build_blocks,
    multiply_blocks,
    sum_block_rows,
)
from reportgen.analysis.effects.grid import Cells, Point, ValueTable
from reportgen.analysis.effects.population import Population
from reportgen.analysis.effects.quadrature import Quadrature, build_quadrature
from reportgen.analysis.effects.replicates import (
    can_average_replicates,
    expand_blocks,
    iter_replicate_predictors,
)
from reportgen.analysis.effects.separation import add_separation_limits
from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.inference.estimands import Linearization
from reportgen.models.base import FittedModel
from reportgen.models.mean_function import MeanFunction

MeanFunctionGetter = Callable[[FittedModel], MeanFunction]

_MAX_BATCH_ELEMENTS = 200_000


@immutable
class StandardizedMeans:
    """The mean response of `population` at each of `points`, which set the same variables.

    Attributes:
        holds_interacting: Whether variables that share a term with those of the points are on the
            reference grid. If false they stay as observed, as all other columns do.
        per_exposure: Whether a rate is the sum of predicted counts over the sum of exposures. If
            false it is a row's mean count.
        get_mean_function: Returns a model's mean function, such as one category's probability.
    """

    population: Population
    points: Sequence[Point]
    holds_interacting: bool = True
    per_exposure: bool = True
    get_mean_function: MeanFunctionGetter = attrgetter("mean_function")

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the means in `model`. That of a level with no events is 0, with no gradient."""
        population = self.population.bind_model(model)
        grid, design, coef = population.grid, population.design, population.coef
        fixed_names = grid.find_fixed_names(self.points, self.holds_interacting)
        terms = population.partition_terms(fixed_names)
        changed_terms = [*terms.fixed, *terms.mixed]
        cells = grid.enumerate_cells(self.points, fixed_names)
        function = self.get_mean_function(model)
        sums = _MeanAccumulator(function, cells, len(self.points), population.width)
        if len(cells.weights):
            variables = population.get_variables(terms.fixed)
            values = {v.key: grid.evaluate_variable(v, cells.table) for v in variables}
            fixed_blocks = build_blocks(design, terms.fixed, values)
            shifts = multiply_blocks(fixed_blocks, coef, len(cells.weights))
            eta, weights = self._apply_offset(population)
            eta = eta - multiply_blocks(population.get_blocks(changed_terms), coef, len(design))
            observed_blocks = [*population.intercept_blocks, *population.get_blocks(terms.observed)]
            groups = iter_cell_groups(population, cells.table, fixed_names, terms.mixed)
            for indices, mixed_blocks in groups:
                group_eta = eta + multiply_blocks(mixed_blocks, coef, len(design))
                blocks = [*observed_blocks, *mixed_blocks]
                if function.depends_on_random_columns:
                    quadrature = Quadrature(group_eta, weights)
                    parts = _iter_cell_functions(function, population, cells, fixed_names, indices)
                else:
                    quadrature = build_quadrature(group_eta, weights, len(indices))
                    parts = iter([(indices, function)])
                for part_indices, part_function in parts:
                    limited = add_separation_limits(part_function, grid, changed_terms)
                    sums.add_cells(limited, part_indices, shifts, quadrature, blocks)
            sums.add_fixed_columns(fixed_blocks)
        return sums.build_linearization(model)

    def evaluate_replicates(self, model: FittedModel, coef: FloatArray) -> FloatArray | None:
        """Return the means of `model` at each column of `coef`; None if that is too costly."""
        population, function = self.population.bind_model(model), self.get_mean_function(model)
        grid, design = population.grid, population.design
        fixed_names = grid.find_fixed_names(self.points, self.holds_interacting)
        cells = grid.enumerate_cells(self.points, fixed_names)
        if not can_average_replicates(population, coef, len(cells.weights)):
            return None
        terms = population.partition_terms(fixed_names)
        variables = population.get_variables(terms.fixed)
        values = {v.key: grid.evaluate_variable(v, cells.table) for v in variables}
        fixed_blocks = build_blocks(design, terms.fixed, values)
        shifts = expand_blocks(fixed_blocks, len(cells.weights), population.width) @ coef
        eta, weights = self._apply_offset(population)
        offset = eta - population.linear_predictor
        observed_blocks = [*population.intercept_blocks, *population.get_blocks(terms.observed)]
        means = np.zeros((len(self.points), coef.shape[1]))
        for indices, blocks in iter_cell_groups(population, cells.table, fixed_names, terms.mixed):
            rows = expand_blocks([*observed_blocks, *blocks], len(design), population.width)
            for batch, group_eta in iter_replicate_predictors(rows, coef, offset):
                for i in indices:
                    cell_means = weights @ function.evaluate(group_eta + shifts[i, batch])
                    means[cells.point_indices[i], batch] += cells.weights[i] * cell_means
        return means

    def _apply_offset(self, population: Population) -> tuple[FloatArray, FloatArray]:
        """Return the rows' linear predictor and weights, with any offset in one of the two."""
        eta, weights = population.linear_predictor, population.weights
        if (offset := population.design.offset) is None:
            return eta, weights
        if self.per_exposure and population.grid.model.scale.terminology.is_rate:
            exposures = weights * np.exp(offset - offset.max())
            return eta, exposures / exposures.sum()
        return eta + offset, weights


def _iter_cell_functions(
    function: MeanFunction,
    population: Population,
    cells: Cells,
    fixed_names: Collection[str],
    indices: IntArray,
) -> Iterator[tuple[IntArray, MeanFunction]]:
    """Yield each of the `cells` at `indices`, and `function` with that cell's random slopes.

    Variables outside `fixed_names` stay as observed in `population`.
    """
    for i in indices.tolist():
        table: ValueTable = {
            name: np.full(len(population.design), cells.table[name][i]) for name in fixed_names
        }
        yield np.array([i]), function.with_random_columns(population.build_random_columns(table))


class _MeanAccumulator:
    """Accumulates the mean of each point and its gradient, over the point's cells."""

    def __init__(self, function: MeanFunction, cells: Cells, point_count: int, width: int) -> None:
        self.cells, self.width = cells, width
        auxiliary_count = len(function.compute_auxiliary_gradients(np.zeros(1)))
        self.means = np.full(point_count, np.nan)  # a point with no cell is not estimable
        self.means[cells.point_indices] = 0
        self.jacobian = np.zeros((point_count, width + auxiliary_count))
        self.cell_slopes = np.zeros(len(cells.weights))  # the mean derivative by η

    def add_cells(
        self,
        function: MeanFunction,
        cell_indices: IntArray,
        shifts: FloatArray,
        quadrature: Quadrature,
        blocks: Sequence[ColumnBlock],
    ) -> None:
        """Add `function` for the cells at `cell_indices`, which differ only in `shifts` of η.

        `quadrature` and `blocks` hold the rest of η and its columns.
        """
        weights = quadrature.weights
        points, positions = np.unique(self.cells.point_indices[cell_indices], return_inverse=True)
        node_slopes = np.zeros((len(points), len(weights)))
        batch_size = max(1, _MAX_BATCH_ELEMENTS // len(weights))
        for start in range(0, len(cell_indices), batch_size):
            batch = cell_indices[start : start + batch_size]
            targets, codes = np.unique(positions[start : start + batch_size], return_inverse=True)
            shares = _build_share_matrix(codes, self.cells.weights[batch], len(targets))
            eta = shifts[batch, None] + quadrature.nodes
            slopes = function.evaluate(eta, 1)
            self.cell_slopes[batch] = slopes @ weights
            node_slopes[targets] += shares @ slopes
            self.means[points[targets]] += shares @ (function.evaluate(eta) @ weights)
            auxiliary_gradients = function.compute_auxiliary_gradients(eta) @ weights
            self.jacobian[points[targets], self.width :] += shares @ auxiliary_gradients.T
        self.jacobian[points, : self.width] += quadrature.sum_rows(node_slopes, blocks, self.width)

    def add_fixed_columns(self, blocks: Sequence[ColumnBlock]) -> None:
        """Add the gradient by the coefficients of `blocks`, which have a row for each cell."""
        weights = self.cells.weights * self.cell_slopes
        shares = _build_share_matrix(self.cells.point_indices, weights, len(self.means))
        self.jacobian[:, : self.width] += sum_block_rows(blocks, shares, self.width)

    def build_linearization(self, model: FittedModel) -> Linearization:
        """Return the accumulated means, and whether `model` can estimate each."""
        # The weights may not sum to exactly 1, and a probability of 1 must have an infinite logit.
        means = np.where(self.jacobian.any(axis=1), self.means, self.means.round(12))
        is_estimable = np.isfinite(means) & model.linear_map.is_estimable(self.jacobian)
        return Linearization(means, self.jacobian, is_estimable)


def _build_share_matrix(point_indices: IntArray, weights: FloatArray, count: int) -> RowWeights:
    """Return the `count` × cells matrix that has each cell's weight in the row of its point."""
    from scipy.sparse import csr_array  # a linear model starts sooner without it

    return csr_array((weights, (point_indices, np.arange(len(weights)))), (count, len(weights)))
