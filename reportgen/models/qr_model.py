"""Models that equal weighted least squares at their optimum, fitted in an orthonormal basis.

The basis has the fit's final weights, so the coordinates of the fitted values in it are the
whitened effects that `linear_map.py` describes.
"""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.capabilities import (
    HasErrorVariance,
    HasInfluence,
    HasScores,
    Scores,
)
from reportgen.models.fit_statistics import NullModel
from reportgen.models.linalg.basis import Basis
from reportgen.models.linalg.subspaces import Subspaces
from reportgen.models.linear_map import LinearMap
from reportgen.models.parameters import ParameterIndex


@immutable
class BasisMap(LinearMap):
    """The linear map of a fit in `basis`. It forms no covariance, so it keeps every digit."""

    basis: Basis
    centred_effects: FloatArray
    slopes: FloatArray  # on the centred columns; more accurate than R⁻¹ times the effects

    @cached_property
    def subspaces(self) -> Subspaces:
        return Subspaces(self.basis.coordinates, self.basis.triangle.norms, self.centred_effects)

    @cached_property
    def uncentred_subspaces(self) -> Subspaces:
        """For submodels without the constant, which centring would change."""
        basis = self.basis
        coordinates = basis.span.compute_coordinates(basis.triangle.unshifted)
        effects = self.centred_effects + basis.shift[-1] * coordinates[:, 0]
        return Subspaces(coordinates, basis.triangle.norms, effects)

    @property
    def submodel_subspaces(self) -> Subspaces:
        """The subspaces of models with fewer terms. A mixture loses its constant with any term."""
        return self.uncentred_subspaces if self.basis.mixture_terms else self.subspaces

    @property
    def submodel_constant(self) -> list[int]:
        """The columns of the triangle that every submodel keeps."""
        return [] if self.basis.mixture_terms else self.basis.constant_columns

    @property
    def effects(self) -> FloatArray:
        return self.uncentred_subspaces.effects

    @property
    def term_effects(self) -> FloatArray:
        return self.submodel_subspaces.effects

    @property
    def coefficient_loadings(self) -> FloatArray:
        return self.basis.loadings

    @property
    def rank_tolerance(self) -> float:
        return max(1e-9, 1e-13 * self.basis.condition)

    def evaluate(self, combinations: FloatArray) -> FloatArray:
        """Return the value of each row of `combinations`, computed on the centred columns."""
        centred = self.basis.center_combinations(combinations)
        return np.asarray(
            self.slopes @ centred[self.basis.span.columns] + self.basis.shift[-1] * centred[0]
        )

    def compute_loadings(self, combinations: FloatArray) -> FloatArray:
        """Return a row of loadings for each row of `combinations`."""
        return self.basis.compute_loadings(combinations)

    def is_estimable(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` is finite and in the design's row space."""
        return self.basis.is_estimable(combinations) & np.isfinite(combinations).all(axis=1)

    def find_term_directions(self, groups: Sequence[Collection[int]]) -> list[FloatArray]:
        """Return the orthonormal directions that are lost by dropping each of `groups` of terms."""
        design = self.basis.design
        term_columns = design.coding.term_columns
        return self.submodel_subspaces.find_lost_directions(
            [*self.submodel_constant, *range(1, design.width + 1)],
            [[column for term in group for column in term_columns[term]] for group in groups],
        )

    @property
    def regression_directions(self) -> FloatArray:
        return np.eye(self.basis.rank)[:, self.basis.has_constant :]


def build_parameter_index(design: Design, basis: Basis) -> ParameterIndex:
    """Return the parameters of a fit of `design` in `basis` whose estimates are all finite."""
    return ParameterIndex(
        design,
        basis.rank,
        basis.has_constant,
        basis.aliased_indices,
        mixture_terms=basis.mixture_terms,
    )


@immutable
class QRModel(HasInfluence, HasScores):
    """A model whose `basis` gives its covariance, leverages, scores and submodels."""

    basis: Basis
    effects: FloatArray  # the coordinates of the centred fitted values in the basis
    slopes: FloatArray

    @cached_property
    def linear_map(self) -> BasisMap:
        return BasisMap(self.basis, self.effects, self.slopes)

    @property
    def span_basis(self) -> Basis:
        """The basis for what the columns span on all the rows, whatever their weights."""
        return self.basis

    @property
    def working_weights(self) -> FloatArray | None:
        return self.basis.design.weights

    @cached_property
    def leverage(self) -> FloatArray:
        if self.leverage_unavailable_reason:
            return np.broadcast_to(np.nan, self.n)
        fixed_effect = self.basis.fixed_effect
        leverage = np.zeros(self.n) if fixed_effect is None else fixed_effect.leverage
        for rows, u in self.basis.iter_within_blocks():
            leverage[rows] += np.einsum("ij,ij->j", u, u)
        return np.minimum(leverage, 1, out=leverage)

    @property
    def leverage_tolerance(self) -> float:
        return max(1e-10, 1e-14 * self.basis.condition)

    @cached_property
    def unit_leverage_mask(self) -> BoolArray:
        return self.leverage > 1 - self.leverage_tolerance

    def compute_row_loadings(self, row_indices: IntArray) -> FloatArray:
        """Return the loadings of the fitted rows at `row_indices`, less any absorbed effects."""
        return self.basis.compute_loadings(self.basis.get_rows(row_indices))

    def compute_scores(self, allow_sparse: bool) -> Scores:
        """Return the scores, with a large factor's dummies kept sparse if `allow_sparse`."""
        basis = self.basis
        if not (basis.split and allow_sparse):
            return Scores(basis.iter_orthonormal_blocks(), self.pearson_residuals)
        return Scores(
            basis.iter_within_blocks(),
            self.pearson_residuals,
            basis.fixed_effect,
            basis.split_rotation,
        )


class HasSumsOfSquares(QRModel, HasErrorVariance):
    """Fitted by least squares, so that it has an analysis of variance and PRESS."""

    description = "sums of squares"
    sse: float

    @property
    def ssr(self) -> float:
        """The regression sum of squares, within any absorbed effects."""
        return float(np.sum(self.effects[self.basis.has_constant :] ** 2))

    @property
    @abstractmethod
    def null_model(self) -> NullModel: ...

    @property
    @abstractmethod
    def rounding_ss(self) -> float:
        """The largest sum of squares that rounding error in the response can explain."""

    @property
    def absorbed_leverage(self) -> FloatArray:
        """The leverage that every submodel has, apart from that of its columns of the basis."""
        return np.broadcast_to(0.0, self.n)
