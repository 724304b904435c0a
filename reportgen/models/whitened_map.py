"""The linear map of a model whose estimates are correlated in the design's orthonormal basis."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.immutable import immutable
from reportgen.models.linalg.basis import Basis
from reportgen.models.linear_map import LinearMap
from reportgen.models.qr_model import BasisMap


@immutable
class WhitenedMap(LinearMap):
    """The map `base`, whose effects have the covariance `root` times its transpose."""

    base: BasisMap
    root: FloatArray

    @classmethod
    def from_estimates(cls, basis: Basis, effects: FloatArray, covariance: FloatArray) -> Self:
        """Return the map of the centred `effects` in `basis`, which have this `covariance`."""
        base = BasisMap(basis, effects, basis.solve_slopes(effects))
        return cls(base, np.linalg.cholesky(covariance))

    @cached_property
    def effects(self) -> FloatArray:
        return np.asarray(np.linalg.solve(self.root, self.base.effects))

    @cached_property
    def term_effects(self) -> FloatArray:
        return np.asarray(np.linalg.solve(self.root, self.base.term_effects))

    @cached_property
    def coefficient_loadings(self) -> FloatArray:
        return self.base.coefficient_loadings @ self.root

    @property
    def rank_tolerance(self) -> float:
        return self.base.rank_tolerance

    def evaluate(self, combinations: FloatArray) -> FloatArray:
        """Return the value of each row of `combinations`, taking an aliased coefficient as 0."""
        return self.base.evaluate(combinations)

    def compute_loadings(self, combinations: FloatArray) -> FloatArray:
        """Return a row of loadings for each row of `combinations`."""
        return self.base.compute_loadings(combinations) @ self.root

    def is_estimable(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` is finite and in the design's row space."""
        return self.base.is_estimable(combinations)

    def whiten_directions(self, directions: FloatArray) -> FloatArray:
        """Return orthonormal directions for the same hypothesis as `directions` of `base`."""
        return np.asarray(np.linalg.qr(self.root.T @ directions).Q)

    def find_term_directions(self, groups: Sequence[Collection[int]]) -> list[FloatArray]:
        """Return the orthonormal directions that are lost by dropping each of `groups` of terms."""
        return list(map(self.whiten_directions, self.base.find_term_directions(groups)))

    @property
    def regression_directions(self) -> FloatArray:
        return self.whiten_directions(self.base.regression_directions)
