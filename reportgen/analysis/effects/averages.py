"""Estimands that average over the fitted rows on the scale of the linear predictor."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from reportgen.analysis.effects.columns import ColumnBlock, sum_block_rows
from reportgen.analysis.effects.grid import Point, ValueTable
from reportgen.analysis.effects.population import Population
from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimands import LinearCombinations, Linearization
from reportgen.models.base import FittedModel


@immutable
class AveragePredictions:
    """The mean linear predictor of `population` at each of `points`, which set the same variables.

    Attributes:
        holds_interacting: Whether variables that share a term with those of the points are on the
            reference grid. If false they stay as observed, as all other columns do.
    """

    population: Population
    points: Sequence[Point]
    holds_interacting: bool = True

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the means in `model`, with any offset as observed."""
        population = self.population.bind_model(model)
        offset = population.design.offset
        mean_offset = 0.0 if offset is None else float(population.weights @ offset)
        return LinearCombinations(self._build_rows(population), mean_offset).evaluate(model)

    def build_rows(self, inference: Inference) -> FloatArray:
        """Return the mean design row at each point, over the fits of `inference`."""
        return inference.average_over_fits(
            lambda model: self._build_rows(self.population.bind_model(model))
        )

    def _build_rows(self, population: Population) -> FloatArray:
        grid, design = population.grid, population.design
        fixed_names = grid.find_fixed_names(self.points, self.holds_interacting)
        terms = population.partition_terms(fixed_names)
        rows = grid.build_rows(self.points)
        if observed := [c for i in terms.observed for c in design.term_coefficients[i]]:
            rows[:, observed] = population.mean_row[observed]
        if mixed := [c for i in terms.mixed for c in design.term_coefficients[i]]:
            cells = grid.expand_points(self.points)
            rows[np.unique(cells.point_indices)[:, None], mixed] = 0
            groups = iter_cell_groups(population, cells.table, fixed_names, terms.mixed)
            for indices, blocks in groups:
                mean_row = sum_block_rows(blocks, population.weights[None], population.width)[0]
                shares = np.bincount(cells.point_indices[indices], cells.weights[indices])
                point_indices = np.flatnonzero(shares)
                rows[point_indices] += np.outer(shares[point_indices], mean_row)
        return rows


@immutable
class AverageSlopes:
    """The mean derivative of the linear predictor by each of `names`, over `population`.

    If `is_by_log`, each derivative is by the natural logarithm of the variable.
    """

    population: Population
    names: Sequence[str]
    is_by_log: bool = False

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the slopes in `model`, with every column as observed."""
        population = self.population.bind_model(model)
        weights, width = population.weights[None], population.width
        rows = []
        for name in self.names:
            factors = population.design.sample.get_numeric_values(name) if self.is_by_log else 1
            blocks = population.iter_derivative_blocks(name)
            rows.append(sum_block_rows(blocks, weights * factors, width))
        return LinearCombinations(np.reshape(rows, (-1, width))).evaluate(model)


def iter_cell_groups(
    population: Population,
    table: ValueTable,
    fixed_names: Collection[str],
    mixed_terms: Sequence[int],
) -> Iterator[tuple[IntArray, list[ColumnBlock]]]:
    """Group the cells in `table` that give `mixed_terms` the same columns in `population`.

    Yield each group's cell indices and those columns. Variables outside `fixed_names` stay as
    observed.
    """
    variables = population.get_variables(mixed_terms)
    names = {name for variable in variables for name in variable.expression.columns}
    keys = [
        key
        for key in table
        if (key in names and key in fixed_names)
        or (key in variables and not np.isnan(table[key]).any())
    ]
    cell_count = len(next(iter(table.values())))
    if not keys:
        yield np.arange(cell_count), []
        return
    settings, codes = np.unique([table[key] for key in keys], axis=1, return_inverse=True)
    for code, values in enumerate(settings.T.tolist()):
        setting = dict(zip(keys, values, strict=True))
        blocks = population.build_counterfactual_blocks(mixed_terms, setting)
        yield np.flatnonzero(codes == code), blocks
