"""Structures for the covariance between times, each a function of unbounded parameters."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable


@immutable
class CovarianceStructure(ABC):
    """A covariance matrix over `time_count` times."""

    time_count: int

    label: ClassVar[str]  # the words before "covariance"

    @abstractmethod
    def build_start(self, variances: FloatArray) -> FloatArray:
        """Return the parameters of uncorrelated times with about these `variances`."""

    @abstractmethod
    def build_matrix(self, parameters: FloatArray) -> FloatArray:
        """Return the covariance at `parameters`."""

    @abstractmethod
    def propagate_gradient(self, parameters: FloatArray, by_matrix: FloatArray) -> FloatArray:
        """Return a gradient by `parameters`, given the symmetric gradient `by_matrix`."""


class Unstructured(CovarianceStructure):
    """Σ = LL′, where L is a unit lower triangle whose rows are scaled by exp(parameter)."""

    label = "unstructured"

    def build_start(self, variances: FloatArray) -> FloatArray:
        """Return the parameters of uncorrelated times with these `variances`."""
        pair_count = self.time_count * (self.time_count - 1) // 2
        return np.append(np.log(variances) / 2, np.zeros(pair_count))

    def _build_factor(self, parameters: FloatArray) -> FloatArray:
        factor = np.eye(self.time_count)
        factor[np.tril_indices(self.time_count, -1)] = parameters[self.time_count :]
        return np.asarray(np.exp(parameters[: self.time_count, None]) * factor)

    def build_matrix(self, parameters: FloatArray) -> FloatArray:
        """Return the covariance at `parameters`."""
        factor = self._build_factor(parameters)
        return factor @ factor.T

    def propagate_gradient(self, parameters: FloatArray, by_matrix: FloatArray) -> FloatArray:
        """Return a gradient by `parameters`, given the symmetric gradient `by_matrix`."""
        factor = self._build_factor(parameters)
        by_factor = 2 * by_matrix @ factor
        by_triangle = by_factor * factor.diagonal()[:, None]
        below_diagonal = np.tril_indices(self.time_count, -1)
        return np.append((by_factor * factor).sum(axis=1), by_triangle[below_diagonal])


class _Homogeneous(CovarianceStructure):
    """One variance, and correlations that depend on one parameter: (log SD, that parameter)."""

    @abstractmethod
    def _build_correlations(self, parameter: float) -> tuple[FloatArray, FloatArray]:
        """Return the correlation matrix at `parameter`, and its derivative."""

    def build_start(self, variances: FloatArray) -> FloatArray:
        """Return the parameters of uncorrelated times with the mean of `variances`."""
        return np.array([np.log(variances.mean()) / 2, 0.0])

    def build_matrix(self, parameters: FloatArray) -> FloatArray:
        """Return the covariance at `parameters`."""
        return np.asarray(np.exp(2 * parameters[0]) * self._build_correlations(parameters[1])[0])

    def propagate_gradient(self, parameters: FloatArray, by_matrix: FloatArray) -> FloatArray:
        """Return a gradient by `parameters`, given the symmetric gradient `by_matrix`."""
        correlations, derivative = self._build_correlations(parameters[1])
        sums = 2 * np.sum(by_matrix * correlations), np.sum(by_matrix * derivative)
        return np.asarray(np.exp(2 * parameters[0]) * np.array(sums))


class Autoregressive(_Homogeneous):
    """The correlation is ρ to the power of the number of steps between two times."""

    label = "first-order autoregressive"

    def _build_correlations(self, parameter: float) -> tuple[FloatArray, FloatArray]:
        times, rho = np.arange(self.time_count), np.tanh(parameter)
        lags = np.abs(times[:, None] - times)
        return rho**lags, lags * rho ** np.maximum(lags - 1, 0) * (1 - rho**2)


class CompoundSymmetry(_Homogeneous):
    """Every two times have one correlation, which may be as low as −1 / (times − 1)."""

    label = "compound-symmetry"

    def _build_correlations(self, parameter: float) -> tuple[FloatArray, FloatArray]:
        count, ratio = self.time_count, np.exp(parameter)  # of the matrix's two eigenvalues
        denominator, identity = ratio + count - 1, np.eye(count)
        correlations = identity + (1 - identity) * (ratio - 1) / denominator
        return correlations, (1 - identity) * count * ratio / denominator**2


STRUCTURES: dict[str, type[CovarianceStructure]] = {
    "unstructured": Unstructured,
    "ar1": Autoregressive,
    "compound_symmetry": CompoundSymmetry,
}
