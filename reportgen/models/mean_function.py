"""The mean of the response as a function of a row's linear predictor η."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.models.scale import Link


class MeanFunction(ABC):
    """A smooth function of η, which adjusted means and marginal effects average over rows.

    It may depend on auxiliary parameters, such as a random-effect variance or a threshold. In the
    model's linear map, these must follow the coefficients of the design columns.
    """

    @abstractmethod
    def evaluate(self, eta: FloatArray, order: int = 0) -> FloatArray:
        """Return the derivative of `order` 0, 1 or 2 by η, at each element of `eta`."""

    def compute_auxiliary_gradients(self, eta: FloatArray, order: int = 0) -> FloatArray:
        """Differentiate `evaluate(eta, order)` by each auxiliary parameter, along a new first axis.

        `order` is 0 or 1.
        """
        return np.zeros((0, *eta.shape))

    @property
    def depends_on_random_columns(self) -> bool:
        """Whether the function differs between rows, as it does with random slopes."""
        return False

    def with_random_columns(self, columns: Sequence[FloatArray]) -> Self:
        """Return the function for rows whose random terms have these `columns`.

        The last axis of an η that it is then given must index those rows.
        """
        return self


@immutable
class InverseLink(MeanFunction):
    """The mean function of a model whose mean is the inverse of `link`."""

    link: Link

    def evaluate(self, eta: FloatArray, order: int = 0) -> FloatArray:
        """Return the inverse link, or its derivative of `order` 1 or 2, at `eta`."""
        return (self.link.inverse, self.link.derivative, self.link.second_derivative)[order](eta)
