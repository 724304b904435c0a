"""Estimands: quantities that are functions of a fitted model."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel


@immutable
class Linearization:
    """The values of an estimand, and their derivatives by the coefficients, one row for each."""

    values: FloatArray
    jacobian: FloatArray
    is_estimable: BoolArray


class Estimand(Protocol):
    """A vector of quantities, such as means, contrasts, slopes or marginal effects."""

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the quantities and their Jacobian at the estimates of `model`."""


@runtime_checkable
class NonlinearEstimand(Protocol):
    """An estimand that can be evaluated exactly at other coefficients."""

    def evaluate_replicates(self, model: FittedModel, coef: FloatArray) -> FloatArray | None:
        """Return the quantities at each column of `coef`; None if that is too costly."""


def evaluate_replicates(
    estimand: Estimand, model: FittedModel, coef: FloatArray
) -> FloatArray | None:
    """Return `estimand` of `model` at each column of `coef`; None if its Jacobian must serve."""
    if isinstance(estimand, NonlinearEstimand):
        return estimand.evaluate_replicates(model, coef)
    return None


@immutable
class LinearCombinations:
    """Rows of `weights` times the coefficients, plus `offsets`."""

    weights: FloatArray
    offsets: FloatArray | float = 0.0

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the combinations in `model`. That of an empty cell, say, is not estimable."""
        linear_map = model.linear_map
        values = linear_map.evaluate(self.weights) + self.offsets
        return Linearization(values, self.weights, linear_map.is_estimable(self.weights))


@immutable
class CoefficientCombinations(LinearCombinations):
    """Combinations of the coefficients as they are reported, with any aliased one as 0."""

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the combinations in `model`, all of which count as estimable."""
        values = model.linear_map.evaluate(self.weights) + self.offsets
        return Linearization(values, self.weights, np.ones(len(values), bool))


@immutable
class CombinationsOfFit:
    """Linear combinations whose weights `build_rows` computes from each fit's own data."""

    build_rows: Callable[[FittedModel], FloatArray]

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the combinations in `model`."""
        return LinearCombinations(self.build_rows(model)).evaluate(model)
