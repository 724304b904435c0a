"""The linear map of a model of categories, whose parameters are coordinates in a basis."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.immutable import immutable
from reportgen.models.linalg.basis import Basis
from reportgen.models.linear_map import LinearMap, depends_on_directions
from reportgen.models.qr_model import BasisMap


@immutable
class CategoryMap(LinearMap):
    """The map of the likelihood's `params`, which multiply the columns of `basis` times √n.

    Attributes:
        root: A root of the covariance of `params`, with a column for each finite direction.
        divergent: The orthonormal directions of `params` that separation leaves infinite.
    """

    basis: Basis
    params: FloatArray
    root: FloatArray
    divergent: FloatArray

    @abstractmethod
    def to_params(self, combinations: FloatArray) -> FloatArray:
        """Convert `combinations` of the reported parameters to combinations of `params`."""

    @abstractmethod
    def is_identified(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` satisfies the design's linear dependencies."""

    @abstractmethod
    def expand_directions(self, directions: FloatArray) -> FloatArray:
        """Convert `directions` of the basis to those of `params`, in every linear predictor."""

    @property
    @abstractmethod
    def aliased_mask(self) -> BoolArray:
        """For each reported parameter, auxiliary ones included, whether it is aliased."""

    def _compute_basis_weights(self, rows: FloatArray) -> FloatArray:
        """Return the weights on one predictor's parameters that equal the design `rows`."""
        return np.asarray(self.basis.compute_loadings(rows) * np.sqrt(len(self.basis.design)))

    @cached_property
    def parameter_weights(self) -> FloatArray:
        """Each reported parameter as a combination of `params`."""
        return self.to_params(np.eye(len(self.aliased_mask)))

    @cached_property
    def limiting_estimates(self) -> FloatArray:
        """Finite values of the reported parameters that reproduce the fit; 0 if aliased."""
        return np.where(self.aliased_mask, 0, self.parameter_weights @ self.params)

    @cached_property
    def nonfinite_mask(self) -> BoolArray:
        return depends_on_directions(self.parameter_weights, self.divergent) & ~self.aliased_mask

    @cached_property
    def effects(self) -> FloatArray:
        return np.asarray(np.linalg.lstsq(self.root, self.params)[0])

    @cached_property
    def parameter_loadings(self) -> FloatArray:
        return np.where(self.aliased_mask[:, None], np.nan, self.parameter_weights @ self.root)

    @property
    def rank_tolerance(self) -> float:
        return self._basis_map.rank_tolerance

    def evaluate(self, combinations: FloatArray) -> FloatArray:
        """Return the value of each row of `combinations`, taking an aliased coefficient as 0."""
        return np.asarray(self.to_params(combinations) @ self.params)

    def compute_loadings(self, combinations: FloatArray) -> FloatArray:
        """Return a row of loadings for each row of `combinations`."""
        return np.asarray(self.to_params(combinations) @ self.root)

    def is_estimable(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` is identified, and has a finite estimate."""
        is_estimable = self.is_identified(combinations) & np.isfinite(combinations).all(axis=1)
        if self.divergent.size:
            is_estimable &= ~depends_on_directions(self.to_params(combinations), self.divergent)
        return np.asarray(is_estimable)

    @cached_property
    def _basis_map(self) -> BasisMap:
        return BasisMap(self.basis, *np.zeros((2, self.basis.rank)))

    def find_param_directions(self, groups: Sequence[Collection[int]]) -> list[FloatArray]:
        """Return the directions of `params` that are lost by dropping each of `groups` of terms."""
        return list(map(self.expand_directions, self._basis_map.find_term_directions(groups)))

    def _whiten_directions(self, directions: FloatArray) -> FloatArray:
        return np.asarray(np.linalg.qr(self.root.T @ directions).Q)

    def find_term_directions(self, groups: Sequence[Collection[int]]) -> list[FloatArray]:
        """Return the orthonormal directions that are lost by dropping each of `groups` of terms."""
        return list(map(self._whiten_directions, self.find_param_directions(groups)))

    @property
    def regression_directions(self) -> FloatArray:
        directions = self._basis_map.regression_directions
        return self._whiten_directions(self.expand_directions(directions))
