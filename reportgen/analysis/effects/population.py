"""The fitted rows over which means and slopes are averaged, and their counterfactual columns."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.columns import (
    ColumnBlock,
    build_blocks,
    iter_products,
    multiply_blocks,
    sum_block_rows,
)
from reportgen.analysis.effects.grid import ReferenceGrid, ValueTable
from reportgen.analysis.effects.separation import compute_divergent_coef
from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.formula.design import Design
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel

_RELATIVE_STEP = 1e-5  # finite-difference step, as a fraction of the predictor's SD


@immutable
class TermPartition:
    """Term indices, by whether all, some or none of a term's columns are set to given values."""

    fixed: Sequence[int]
    mixed: Sequence[int]
    observed: Sequence[int]


@immutable
class Population:
    """The fitted rows of the model of `grid`, weighted by their weights and trials.

    `select_rows` restricts them to a subgroup. It returns a mask for the design that it is given,
    because a refitted model may have other rows.
    """

    grid: ReferenceGrid
    select_rows: Callable[[Design], BoolArray] | None = None

    def bind_model(self, model: FittedModel) -> "Population":
        """Return the same population in `model`, which may be a refit with the same coding."""
        if model is self.grid.model:
            return self
        return replace(self, grid=replace(self.grid, model=model))

    @cached_property
    def design(self) -> Design:
        design = self.grid.model.design
        return design.filter_rows(self.select_rows(design)) if self.select_rows else design

    @cached_property
    def weights(self) -> FloatArray:
        """The rows' weights, which sum to 1."""
        return np.asarray(self.design.prior_weights / self.design.prior_weights.sum())

    @property
    def width(self) -> int:
        return self.design.width + self.design.formula.intercept

    @cached_property
    def mean_row(self) -> FloatArray:
        """The weighted mean of the design's rows."""
        blocks = (b for i in range(len(self.design.formula.terms)) for b in self._build_term(i))
        row = sum_block_rows(blocks, self.weights[None], self.width)[0]
        row[: self.design.formula.intercept] = 1
        return np.asarray(row)

    @cached_property
    def coef(self) -> FloatArray:
        return compute_divergent_coef(self.grid.model)

    @cached_property
    def linear_predictor(self) -> FloatArray:
        """Each row's linear predictor, without any offset."""
        return multiply_blocks(self.get_blocks(), self.coef, len(self.design))

    def get_blocks(self, terms: Collection[int] | None = None) -> list[ColumnBlock]:
        """Return the observed columns of `terms`, or all of them and the intercept for None."""
        if terms is None:
            return [*self.intercept_blocks, *self.get_blocks(range(len(self._term_blocks)))]
        return [block for term in terms for block in self._term_blocks[term]]

    @cached_property
    def intercept_blocks(self) -> list[ColumnBlock]:
        if not self.design.formula.intercept:
            return []
        return [ColumnBlock(np.zeros(1, int), np.ones((1, len(self.design))))]

    @cached_property
    def _term_blocks(self) -> list[list[ColumnBlock]]:
        return [self._build_term(i) for i in range(len(self.design.formula.terms))]

    def _build_term(self, term: int) -> list[ColumnBlock]:
        return self.build_counterfactual_blocks([term], {})

    def partition_terms(self, fixed_names: Collection[str]) -> TermPartition:
        """Partition the terms by how many of their columns are in `fixed_names`."""
        fixed, mixed, observed = [], [], []
        for i, term in enumerate(self.design.formula.terms):
            is_fixed = [name in fixed_names for name in term.columns]
            if not any(is_fixed):
                observed.append(i)
            elif all(is_fixed):
                fixed.append(i)
            else:
                mixed.append(i)
        return TermPartition(fixed, mixed, observed)

    def get_variables(self, terms: Collection[int]) -> list[FormulaVariable]:
        """Return the distinct variables of `terms`."""
        formula_terms = self.design.formula.terms
        return list({v.key: v for i in terms for v in formula_terms[i].variables}.values())

    def build_counterfactual_blocks(
        self, terms: Collection[int], settings: Mapping[str | FormulaVariable, float]
    ) -> list[ColumnBlock]:
        """Return the columns of `terms`, with `settings` in every row and all else as observed."""
        table = {key: np.full(len(self.design), value) for key, value in settings.items()}
        values = {v.key: self._evaluate_variable(v, table) for v in self.get_variables(terms)}
        return build_blocks(self.design, terms, values)

    def build_random_columns(self, table: ValueTable) -> list[FloatArray]:
        """Return each random term's columns, with the row values in `table` and others observed."""
        columns = []
        for random in self.design.random:
            variables = (variable for term in random.term.terms for variable in term.variables)
            values = {v.key: self._evaluate_variable(v, table) for v in variables}
            rows = slice(0, len(self.design))
            columns.append(random.coding.build_matrix(values, rows, random.term.intercept))
        return columns

    def _evaluate_variable(
        self, variable: FormulaVariable, table: ValueTable
    ) -> FloatArray | IntArray:
        if any(name in table for name in variable.expression.columns):
            return self.grid.evaluate_variable(variable, table, self.design.sample)
        return self.design.values[variable.key][self.design.sample.locate()]

    def iter_derivative_blocks(self, name: str) -> Iterator[ColumnBlock]:
        """Yield blocks that sum to the derivative of each row by the numeric variable `name`.

        Conditions such as I(x > 30) keep their observed values, so that no threshold is crossed.
        """
        terms = self.grid.predictors[name].terms
        variables = self.get_variables(terms)
        values = {variable.key: self._evaluate_variable(variable, {}) for variable in variables}
        derivatives = {
            variable.key: self._differentiate_variable(variable, name)
            for variable in variables
            if name in variable.expression.columns and variable.key not in self.design.factors
        }
        for indices, components in iter_products(self.design, terms):
            for key in (component.variable.key for component in components):
                if key in derivatives:  # the product rule
                    factors = values | {key: derivatives[key]}
                    yield ColumnBlock.from_components(indices, components, factors)

    def _differentiate_variable(self, variable: FormulaVariable, name: str) -> FloatArray:
        """Differentiate `variable` by the column `name`, with nodes inside its observed range."""
        if variable.expression.column:
            return np.ones(len(self.design))
        low, high = self.build_difference_nodes(name)
        with np.errstate(all="ignore"):
            above, below = (self._evaluate_variable(variable, {name: v}) for v in (high, low))
            return np.asarray(((above - below).T / (high - low)).T)

    def build_difference_nodes(self, name: str) -> tuple[FloatArray, FloatArray]:
        """Return values just below and above each row's `name`, inside its observed range."""
        predictor, x = self.grid.predictors[name], self.design.sample.get_numeric_values(name)
        step = _RELATIVE_STEP * (np.minimum(predictor.sd, x) if predictor.low > 0 else predictor.sd)
        low = np.where(x - step < predictor.low, x, x - step)
        return low, np.where(x + step > predictor.high, x, x + step)
