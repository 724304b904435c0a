"""One equation of a multinomial model, as a model of the log odds against the reference."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Engine, Family, FitStatistics
from reportgen.models.categorical.base import EquationModel, HasEquations
from reportgen.models.linear_map import LinearMap
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex
from reportgen.models.scale import EffectScale


@immutable
class EquationMap(LinearMap):
    """The map of the coefficients at `indices` of `parent`, whose terms span every equation."""

    parent: LinearMap
    indices: slice

    def _pad_combinations(self, combinations: FloatArray) -> FloatArray:
        padded = np.zeros((len(combinations), len(self.parent.coefficient_loadings)))
        padded[:, self.indices] = combinations
        return padded

    @property
    def effects(self) -> FloatArray:
        return self.parent.effects

    @property
    def coefficient_loadings(self) -> FloatArray:
        return self.parent.coefficient_loadings[self.indices]

    def evaluate(self, combinations: FloatArray) -> FloatArray:
        """Return the value of each row of `combinations`, taking an aliased coefficient as 0."""
        return self.parent.evaluate(self._pad_combinations(combinations))

    def compute_loadings(self, combinations: FloatArray) -> FloatArray:
        """Return a row of loadings for each row of `combinations`."""
        return self.parent.compute_loadings(self._pad_combinations(combinations))

    def is_estimable(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` is identified, and has a finite estimate."""
        return self.parent.is_estimable(self._pad_combinations(combinations))

    def find_term_directions(self, groups: Sequence[Collection[int]]) -> list[FloatArray]:
        """Return the directions lost by dropping each of `groups` of terms from every equation."""
        return self.parent.find_term_directions(groups)

    @property
    def regression_directions(self) -> FloatArray:
        return self.parent.regression_directions


@immutable
class MultinomialEquation(EquationModel):
    """The log odds of `outcome` against the reference category. It is fitted with the others."""

    @classmethod
    def from_parent(cls, parent: HasEquations, outcome: str) -> Self:
        """Return the equation of `outcome` in `parent`."""
        design = replace(parent.design, categories=replace(parent.categories, has_equations=False))
        return cls(parent.family, design, parent.options, parent, outcome)

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Raise a TypeError whatever the arguments are, since no equation is fitted alone."""
        raise TypeError("fit the whole model, and call get_equation")

    def refit(self, design: Design) -> Self:
        """Fit every equation to `design`, and return that of the same outcome."""
        parent = self.parent.refit(design)
        return self.from_parent(parent, parent.get_equation(self.outcome).outcome)

    @cached_property
    def scale(self) -> EffectScale:
        qualifier = f"{self.outcome} against {self.parent.categories.reference_level}"
        return replace(self.parent.scale, response_qualifier=qualifier)

    @property
    def has_means(self) -> bool:
        return False

    @cached_property
    def parameters(self) -> ParameterIndex:
        whole, own = self.parent.parameters, range(len(self.parent.coef))[self.parent_indices]
        aliased = [i - own.start for i in whole.aliased_indices if i in own]
        nonfinite = [i - own.start for i in whole.nonfinite_indices if i in own]
        return replace(
            whole,
            design=self.design,
            rank=len(own) - len(aliased) - len(nonfinite),
            aliased_indices=aliased,
            nonfinite_indices=nonfinite,
            nonfinite_rank=len(nonfinite),
        )

    @property
    def coef(self) -> FloatArray:
        return self.parent.coef[self.parent_indices]

    @cached_property
    def linear_map(self) -> LinearMap:
        return EquationMap(self.parent.linear_map, self.parent_indices)

    @property
    def fit_statistics(self) -> FitStatistics:
        return self.parent.fit_statistics

    @property
    def engine(self) -> Engine:
        return self.parent.engine
