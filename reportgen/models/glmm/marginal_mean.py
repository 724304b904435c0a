"""The mean of the response over the distribution of the random effects, and its uncertainty."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.immutable import immutable
from reportgen.models.glm.links import LOG
from reportgen.models.mean_function import InverseLink, MeanFunction
from reportgen.models.scale import Link
from reportgen.models.whitened_map import WhitenedMap

# The trapezoid rule's error on a logistic curve is about exp(−2π² / step in η), here 1e-7.
_MAX_ETA_STEP, _MAX_NORMAL_STEP, _NORMAL_RANGE = 1.2, 0.8, 5.6


def integrate_inverse_link(
    link: Link, eta: FloatArray, variances: FloatArray, order: int = 0, by_sd: bool = False
) -> FloatArray:
    """Average the inverse of `link` over normal errors of these `variances` added to `eta`.

    Return its derivative of `order` by η and then, if `by_sd`, by the errors' SD.
    """
    sds = np.sqrt(variances)
    if link == LOG:
        return np.asarray(link.inverse(eta + variances / 2) * (sds if by_sd else 1))
    step = _MAX_ETA_STEP / max(sds.max(initial=0), _MAX_ETA_STEP / _MAX_NORMAL_STEP)
    nodes = step * np.arange(-(count := np.ceil(_NORMAL_RANGE / step)), count + 1)
    densities = np.exp(-(nodes**2) / 2)
    weights = densities / densities.sum() * (nodes if by_sd else 1)
    function, total = InverseLink(link), np.zeros(np.broadcast_shapes(eta.shape, sds.shape))
    for node, weight in zip(nodes, weights, strict=True):
        total += weight * function.evaluate(eta + node * sds, order + by_sd)
    return total


@immutable
class MarginalMean(MeanFunction):
    """The inverse of `link`, averaged over random effects with these `covariances`.

    Attributes:
        derivatives: For each term, the derivative of its covariance by each auxiliary parameter.
        columns: Each term's columns, with one row or with a row for each η along its last axis.
    """

    link: Link
    covariances: Sequence[FloatArray]
    derivatives: Sequence[FloatArray]
    columns: Sequence[FloatArray]

    @property
    def depends_on_random_columns(self) -> bool:
        return any(len(columns) > 1 for columns in self.columns)

    def with_random_columns(self, columns: Sequence[FloatArray]) -> Self:
        """Return the function for rows whose random terms have these `columns`."""
        return replace(self, columns=columns)

    @cached_property
    def _variances(self) -> FloatArray:
        pairs = zip(self.columns, self.covariances, strict=True)
        variances = sum(np.einsum("ij,ij->i", z @ matrix, z) for z, matrix in pairs)
        return np.asarray(np.maximum(variances, 0))

    @cached_property
    def _sd_derivatives(self) -> FloatArray:
        """The derivative of each row's SD by each auxiliary parameter; 0 where the SD is 0."""
        pairs = zip(self.columns, self.derivatives, strict=True)
        by_variance = [np.einsum("pij,ij->pi", z @ matrices, z) for z, matrices in pairs]
        sds = np.sqrt(self._variances)
        return np.vstack([part / np.where(sds > 0, 2 * sds, np.inf) for part in by_variance])

    def evaluate(self, eta: FloatArray, order: int = 0) -> FloatArray:
        """Return the mean, or its derivative of `order` 1 or 2, at `eta`."""
        return integrate_inverse_link(self.link, eta, self._variances, order)

    def compute_auxiliary_gradients(self, eta: FloatArray, order: int = 0) -> FloatArray:
        """Differentiate `evaluate(eta, order)` by each parameter of the covariances."""
        by_sd = integrate_inverse_link(self.link, eta, self._variances, order, by_sd=True)
        return np.array([by_sd * derivative for derivative in self._sd_derivatives])


@immutable
class VarianceAwareMap(WhitenedMap):
    """A map that also takes combinations of the coefficients followed by variance parameters.

    `auxiliary_loadings` has a row for each such parameter. Its columns are the map's effects and
    then further independent ones, which only those longer combinations load on.
    """

    auxiliary_loadings: FloatArray

    def compute_loadings(self, combinations: FloatArray) -> FloatArray:
        """Return a row of loadings for each row of `combinations`."""
        width = len(self.coefficient_loadings)
        loadings = super().compute_loadings(combinations[:, :width])
        if combinations.shape[1] == width:
            return loadings
        extended = combinations[:, width:] @ self.auxiliary_loadings
        extended[:, : loadings.shape[1]] += loadings
        return extended

    def is_estimable(self, combinations: FloatArray) -> BoolArray:
        """Return whether the coefficients' part of each row of `combinations` is estimable."""
        return super().is_estimable(combinations[:, : len(self.coefficient_loadings)])

    @classmethod
    def from_map(cls, whitened: WhitenedMap, covariance: FloatArray) -> Self:
        """Extend `whitened`, given the joint `covariance` of its base effects and the others."""
        rank = len(whitened.root)
        shared = np.linalg.solve(whitened.root, covariance[:rank, rank:]).T
        variances, vectors = np.linalg.eigh(covariance[rank:, rank:] - shared @ shared.T)
        specific = vectors * np.sqrt(np.maximum(variances, 0))
        return cls(whitened.base, whitened.root, np.hstack([shared, specific]))
