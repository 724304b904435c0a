"""The arrows of a mediation model: the effect of one variable in the equation of a later one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.average_changes import AverageChanges
from reportgen.analysis.effects.columns import build_blocks, sum_block_rows
from reportgen.analysis.effects.engine import Effects
from reportgen.arrays import FloatArray
from reportgen.errors import ReportError
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable

ModeratorValues = Mapping[str, float]
"""The value of each moderator, by column name. A factor's is the index of a level."""


@immutable(eq=False)
class PathEdge:
    """The effect of `source` in the model of `equation`.

    A node is 0 for the focal predictor, then counts the mediators and the outcome. A number has one
    effect, its slope. A factor has one for each of `levels` but the reference.
    """

    source_node: int
    target_node: int
    source: FormulaVariable
    equation: Effects
    levels: tuple[str, ...] = ()
    reference_index: int = 0

    @cached_property
    def terms(self) -> list[int]:
        terms = self.equation.model.design.formula.terms
        return [i for i, term in enumerate(terms) if self.source.key in term.keys]

    @cached_property
    def moderators(self) -> tuple[str, ...]:
        """The other columns of the terms that hold `source`."""
        terms = self.equation.model.design.formula.terms
        names = dict.fromkeys(name for i in self.terms for name in terms[i].columns)
        return tuple(name for name in names if name not in self.source.expression.columns)

    @property
    def interaction_indices(self) -> list[int]:
        """The coefficients by which the moderators change the effect."""
        model = self.equation.model
        terms = [i for i in self.terms if len(model.design.formula.terms[i].variables) > 1]
        return model.parameters.get_indices(terms)

    @cached_property
    def average(self) -> EstimateTable:
        """The effects, averaged over the moderators' values in the fitted rows."""
        population = self.equation.population
        changes = AverageChanges(population, self.source, self.levels, self.reference_index)
        return self.equation.inference.estimate(changes)

    @property
    def has_significant_coefficient(self) -> bool:
        interactions = self.equation.inference.coefficients.take(self.interaction_indices)
        return bool(self.average.significant.any() or interactions.significant.any())

    def build_rows(self, at: ModeratorValues) -> FloatArray:
        """Return the combination of the coefficients that gives each effect, `at` those values."""
        population, count = self.equation.population, len(self.levels) or 2
        table: dict[str | FormulaVariable, FloatArray]
        table = {name: np.full(count, at[name]) for name in self.moderators}
        # The design is linear in a number, so its slope is the change from 0 to 1.
        values = {
            variable.key: np.arange(count)
            if variable.key == self.source.key
            else population.grid.evaluate_variable(variable, table)
            for variable in population.get_variables(self.terms)
        }
        blocks = build_blocks(population.design, self.terms, values)
        rows = sum_block_rows(blocks, np.eye(count), population.width)
        rows = np.delete(rows - rows[self.reference_index], self.reference_index, axis=0)
        if not self.equation.model.linear_map.is_estimable(rows).all():
            raise ReportError(
                f"the data do not identify the effect of {self.source.name} on "
                f"{population.design.formula.response.name}. Remove any term that duplicates it, "
                "or merge levels that leave a cell empty."
            )
        return np.asarray(rows)


def build_edges(equations: Sequence[Effects], focal_name: str) -> list[PathEdge]:
    """Return the edges among the column `focal_name` and the responses of `equations`.

    `equations` holds the mediators' models in order, and then the outcome's.
    """
    designs = [equation.model.design for equation in equations]
    focal = next(v for v in designs[-1].formula.variables if focal_name in v.expression.columns)
    sources = [focal, *(design.formula.response for design in designs[:-1])]
    source_columns = [name for source in sources for name in source.expression.columns]
    if len(set(source_columns)) < len(source_columns):
        raise ReportError(f'"{focal_name}" is the focal predictor, so it cannot be a mediator.')
    factor = designs[-1].factors.get(focal.key)
    levels = factor.levels if factor else ()
    reference_index = factor.reference if factor and not factor.sum_coded else 0
    edges = []
    for target_node, equation in enumerate(equations, 1):
        for node, source in enumerate(sources[:target_node]):
            coding = (levels, reference_index) if node == 0 else ((), 0)
            edge = PathEdge(node, target_node, source, equation, *coding)
            _check_edge(edge, source_columns)
            edges += [edge] if edge.terms else []
        if not any(edge.target_node == target_node for edge in edges):
            raise ReportError(
                f"the formula of {sources[target_node].name} has neither {focal.name} nor an "
                "earlier mediator. Add one of them."
            )
    return edges


def _check_edge(edge: PathEdge, source_columns: Sequence[str]) -> None:
    """Raise a ReportError unless the effect along `edge` is one slope, or one set of contrasts."""
    design, source = edge.equation.model.design, edge.source
    location = f"in the formula of {design.formula.response.name}"
    for variable in design.formula.variables:
        if set(variable.expression.columns).isdisjoint(source.expression.columns):
            continue
        if variable.key != source.key or design.values[variable.key].ndim > 1:
            raise ReportError(
                f"{variable.name} {location} does not give one slope for an indirect effect. "
                "Write the focal predictor and each mediator in one form throughout, without a "
                "curve."
            )
        factor = design.factors.get(variable.key)
        if (factor.levels if factor else ()) != edge.levels:
            raise ReportError(
                f"{variable.name} must be {'a factor' if edge.levels else 'a number'} {location}. "
                "Write it the same way in each formula."
            )
    if interacting := [name for name in edge.moderators if name in source_columns]:
        raise ReportError(
            f"{source.name} interacts with {interacting[0]} {location}, so the indirect effect is "
            "not a product of slopes. Remove that interaction."
        )


def iter_paths(
    edges: Sequence[PathEdge], start_node: int, end_node: int
) -> Iterator[tuple[PathEdge, ...]]:
    """Yield each sequence of `edges` that leads from `start_node` to `end_node`."""
    if start_node == end_node:
        yield ()
    for edge in (edge for edge in edges if edge.source_node == start_node):
        yield from ((edge, *rest) for rest in iter_paths(edges, edge.target_node, end_node))
