"""Linear combinations of a model's coefficients, in coordinates that inference can work in.

A combination is a row of weights on the coefficients, such as a row of the design. Every model has
whitened coordinates z, its `effects`, whose classical covariance is the dispersion times the
identity. A combination c′b then equals l′z for a vector of `loadings` l. Its classical variance is
the dispersion times ‖l‖², and a sandwich covariance of z needs no bread.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.immutable import immutable
from reportgen.models.parameters import ParameterIndex

_MIN_COSINE = 1e-6  # between loadings and a direction, for the quantity to depend on it


def depends_on_directions(loadings: FloatArray, directions: FloatArray) -> BoolArray:
    """Return whether each row of `loadings` has a component along a unit column of `directions`."""
    largest = np.abs(loadings @ directions).max(axis=1, initial=0)
    return np.asarray(largest > _MIN_COSINE * np.linalg.norm(loadings, axis=1))


class LinearMap(ABC):
    """Maps combinations of the coefficients to their values and loadings."""

    @property
    @abstractmethod
    def effects(self) -> FloatArray:
        """The estimates in whitened coordinates."""

    @property
    @abstractmethod
    def coefficient_loadings(self) -> FloatArray:
        """A row of loadings for each coefficient; NaN for an aliased one."""

    @property
    def parameter_loadings(self) -> FloatArray:
        """A row of loadings for each of the model's `parameter_estimates`."""
        return self.coefficient_loadings

    @abstractmethod
    def evaluate(self, combinations: FloatArray) -> FloatArray:
        """Return the value of each row of `combinations`, taking an aliased coefficient as 0."""

    @abstractmethod
    def compute_loadings(self, combinations: FloatArray) -> FloatArray:
        """Return a row of loadings for each row of `combinations`."""

    @abstractmethod
    def is_estimable(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` is independent of how aliasing is resolved."""

    @abstractmethod
    def find_term_directions(self, groups: Sequence[Collection[int]]) -> list[FloatArray]:
        """Return the orthonormal directions that are lost by dropping each of `groups` of terms."""

    @property
    @abstractmethod
    def regression_directions(self) -> FloatArray:
        """The orthonormal directions that the model adds to a constant."""

    def compute_leverage(self, combinations: FloatArray) -> FloatArray:
        """Return the leverage that each row of `combinations` would have with a weight of 1."""
        loadings = self.compute_loadings(combinations)
        return np.asarray(np.einsum("ij,ij->i", loadings, loadings))

    @property
    def term_effects(self) -> FloatArray:
        """`effects`, less any shift along the constant, which costs digits in a test of terms."""
        return self.effects

    @property
    def rank_tolerance(self) -> float:
        """The relative singular value below which rows of loadings are linearly dependent."""
        return 1e-9


@immutable
class CovarianceMap(LinearMap):
    """The map of a model that supplies only its coefficients and their covariance.

    `covariance` is the classical covariance divided by the dispersion. Its entries for aliased
    coefficients are ignored, and no combination that weights one of those is estimable.
    """

    parameters: ParameterIndex
    coef: FloatArray
    covariance: FloatArray

    @cached_property
    def _is_estimated(self) -> BoolArray:
        return np.isfinite(self.coef)

    @cached_property
    def _root(self) -> FloatArray:
        return np.linalg.cholesky(self.covariance[np.ix_(self._is_estimated, self._is_estimated)])

    @cached_property
    def effects(self) -> FloatArray:
        return np.asarray(np.linalg.solve(self._root, self.coef[self._is_estimated]))

    @cached_property
    def coefficient_loadings(self) -> FloatArray:
        loadings = np.full((len(self.coef), len(self._root)), np.nan)
        loadings[self._is_estimated] = self._root
        return loadings

    def evaluate(self, combinations: FloatArray) -> FloatArray:
        """Return the value of each row of `combinations`, taking an aliased coefficient as 0."""
        return np.asarray(combinations @ np.nan_to_num(self.coef))

    def compute_loadings(self, combinations: FloatArray) -> FloatArray:
        """Return a row of loadings for each row of `combinations`."""
        return np.asarray(combinations[:, self._is_estimated] @ self._root)

    def is_estimable(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` is finite and weights no aliased column."""
        weights_aliased = combinations[:, ~self._is_estimated].any(axis=1)
        return np.asarray(np.isfinite(combinations).all(axis=1) & ~weights_aliased)

    def find_term_directions(self, groups: Sequence[Collection[int]]) -> list[FloatArray]:
        """Return an orthonormal basis for the loadings of each of `groups` of terms."""
        loadings = (self.coefficient_loadings[self.parameters.get_indices(g)] for g in groups)
        return [np.linalg.qr(rows.T).Q for rows in loadings]

    @property
    def regression_directions(self) -> FloatArray:
        return self.find_term_directions([self.parameters.non_aliased_terms])[0]
