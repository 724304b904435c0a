"""A variable's differences from its reference level, or its slope, averaged over fitted rows."""

from collections.abc import Sequence

import numpy as np

from reportgen.analysis.effects.averages import AverageSlopes
from reportgen.analysis.effects.columns import build_blocks, sum_block_rows
from reportgen.analysis.effects.difference_in_differences import get_baseline
from reportgen.analysis.effects.population import Population
from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray
from reportgen.formula.design import Design
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.estimands import LinearCombinations, Linearization
from reportgen.models.base import FittedModel


@immutable
class AverageChanges:
    """The effect of `source` on the linear predictor, with all else in `population` as observed.

    Attributes:
        source: A column, or a formula variable such as log(x) or I(x > 30).
        levels: The levels of a factor, or () for a number, whose effect is a slope.
        reference_index: The index in `levels` of the level that the others are compared with.
    """

    population: Population
    source: Predictor | FormulaVariable
    levels: tuple[str, ...]
    reference_index: int

    @classmethod
    def build(cls, population: Population, source: str | FormulaVariable) -> "AverageChanges":
        """Return the effect over `population` of `source`, a column's name or a variable."""
        if isinstance(source, str):
            predictor = population.grid.predictors[source]
            reference_index = int(get_baseline(predictor)) if predictor.is_factor else 0
            return cls(population, predictor, predictor.levels, reference_index)
        if factor := population.grid.model.design.factors.get(source.key):
            return cls(
                population, source, factor.levels, 0 if factor.sum_coded else factor.reference
            )
        return cls(population, source, (), 0)

    @property
    def reference(self) -> str | None:
        return self.levels[self.reference_index] if self.levels else None

    @property
    def compared_levels(self) -> Sequence[str | None]:
        """The level of each quantity; a single None for a slope."""
        return (
            [level for level in self.levels if level != self.reference] if self.levels else [None]
        )

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the differences or the slope in `model`."""
        population = self.population.bind_model(model)
        if isinstance(self.source, Predictor) and not self.levels:
            return AverageSlopes(population, [self.source.name]).evaluate(model)
        # The design is linear in a numeric variable, so its slope is the change from 0 to 1.
        rows = np.array([self._average_row(population, i) for i in range(len(self.levels) or 2)])
        changes = np.delete(rows - rows[self.reference_index], self.reference_index, axis=0)
        return LinearCombinations(changes).evaluate(model)

    def _average_row(self, population: Population, value: int) -> FloatArray:
        """Return the mean of the columns that use `source`, with it set to `value` in every row."""
        design, source = population.design, self.source
        if isinstance(source, Predictor):
            blocks = population.build_counterfactual_blocks(source.terms, {source.name: value})
        else:
            terms = [i for i, term in enumerate(design.formula.terms) if source.key in term.keys]
            variables = population.get_variables(terms)
            values = {v.key: design.values[v.key][design.sample.locate()] for v in variables}
            values[source.key] = np.full_like(values[source.key], value)
            blocks = build_blocks(design, terms, values)
        return np.asarray(sum_block_rows(blocks, population.weights[None], population.width)[0])


def list_effect_sources(design: Design, predictor: Predictor) -> list[str | FormulaVariable]:
    """Return what the effect of `predictor` in `design` is expressed in.

    That is its name, unless it enters only through a logarithm, conditions, levels or expressions
    of several columns, which are then returned. A spline of such an expression is omitted.
    """
    variables = [v for v in design.formula.variables if predictor.name in v.expression.columns]
    own_variables = [v for v in variables if len(v.expression.columns) == 1]
    if predictor.shape == "log" and len(variables) == 1:
        return [*variables]  # the slope by the logarithm is constant, unlike that by the column
    if own_variables and predictor.shape != "steps":
        return [predictor.name]
    return [v for v in variables if design.values[v.key].ndim == 1]
