"""The columns that a partial likelihood identifies, and the linear map of a fit on them.

The design is made orthonormal beside a constant, which the baseline hazard then replaces. A column
is also aliased if it is constant within every risk set, as one that only varies between strata is.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.linalg.basis import Basis, prepare_basis
from reportgen.models.linalg.qr import ALIAS_TOLERANCE, compute_column_space
from reportgen.models.linalg.subspaces import Subspaces
from reportgen.models.linear_map import LinearMap, depends_on_directions

_MIN_INFORMATION = 1e-11  # for each event, in a direction whose variance over the rows is 1
_DIRECTION_TOLERANCE = 1e-7  # of a column's length, once estimated directions are removed


@immutable
class IdentifiedColumns:
    """Orthonormal coordinates for the design columns that a fit can estimate.

    Attributes:
        basis: The basis of the design with a constant. The arrays leave out that constant.
        kept: The coefficients that are not aliased.
        rotation: The identified directions in `basis`, as orthonormal columns.
        null_directions: The directions in `basis` that are constant within every risk set.
    """

    basis: Basis
    kept: list[int]
    rotation: FloatArray
    null_directions: FloatArray

    @classmethod
    def from_design(cls, design: Design) -> Self:
        """Return the columns of `design` that are independent over all its rows."""
        formula = replace(design.formula, intercept=True)
        unweighted = replace(design, formula=formula, weights=None, offset=None)
        basis = prepare_basis(unweighted, is_working=True)
        identity = np.eye(basis.rank - 1)
        return cls(basis, [c - 1 for c in basis.span.columns[1:]], identity, identity[:, :0])

    @property
    def _scale(self) -> float:
        """The factor that gives an orthonormal column a variance of 1."""
        return float(np.sqrt(len(self.basis.design)))

    @property
    def _basis_coordinates(self) -> FloatArray:
        return self.basis.coordinates[1:, 1 : self.basis.design.width + 1] / self._scale

    @cached_property
    def _basis_loadings(self) -> FloatArray:
        return np.nan_to_num(self.basis.loadings[1:, 1:]) * self._scale

    def build_columns(self) -> FloatArray:
        """Return the identified directions on the fitted rows, each with a variance of 1."""
        u = np.empty((self.rotation.shape[1], len(self.basis.design)))
        for rows, block in self.basis.iter_orthonormal_blocks():
            u[:, rows] = (self._scale * self.rotation.T) @ block[1:]
        return u

    def drop_uninformative(self, information: FloatArray, event_weight: float) -> Self:
        """Alias the columns that have no `information`, from events of total `event_weight`."""
        eigenvalues, eigenvectors = np.linalg.eigh(information)
        is_null = eigenvalues < _MIN_INFORMATION * event_weight
        if not is_null.any():
            return self
        coordinates, kept = self._basis_coordinates, []
        if not is_null.all():
            informative = eigenvectors[:, ~is_null].T @ coordinates
            kept = compute_column_space(informative, self.loose_norms, self.kept).columns
        rotation = np.linalg.qr(coordinates[:, kept]).Q
        return replace(self, kept=kept, rotation=rotation, null_directions=eigenvectors[:, is_null])

    @cached_property
    def loose_norms(self) -> FloatArray:
        """Column norms that make `compute_column_space` allow for an estimated direction."""
        norms = np.linalg.norm(self._basis_coordinates, axis=0)
        return np.asarray(np.maximum(norms * _DIRECTION_TOLERANCE / ALIAS_TOLERANCE, self.norms))

    @property
    def norms(self) -> FloatArray:
        return self.basis.triangle.norms[1 : self.basis.design.width + 1] / self._scale

    @property
    def aliased(self) -> list[int]:
        return sorted(set(range(self.basis.design.width)) - set(self.kept))

    @cached_property
    def loadings(self) -> FloatArray:
        """The map from effects to coefficients, with a row of zeros for an aliased one."""
        loadings = self._basis_loadings @ self.rotation
        loadings[self.aliased] = 0
        return loadings

    @cached_property
    def coordinates(self) -> FloatArray:
        """The effects that give each design column, up to a constant in each risk set."""
        if not self.null_directions.size:
            return self._basis_coordinates
        directions = np.hstack([self.rotation, self.null_directions])
        return np.linalg.solve(directions, self._basis_coordinates)[: len(self.kept)]

    @cached_property
    def mean_row(self) -> FloatArray:
        """The mean of each design column, at which every identified direction is 0."""
        triangle, width = self.basis.triangle, self.basis.design.width
        means: FloatArray = triangle.shift + triangle.shifted[0] / triangle.shifted[0, 0]
        return means[1 : width + 1]

    def is_estimable(self, contrasts: FloatArray) -> BoolArray:
        """Return whether each of `contrasts`, a difference of design rows, is identified."""
        is_in_span = self.basis.is_estimable(np.insert(contrasts, 0, 0, axis=1))
        loadings = contrasts @ self._basis_loadings
        return is_in_span & ~depends_on_directions(loadings, self.null_directions)


@immutable
class HazardRatioMap(LinearMap):
    """The linear map of a fit on `columns`. Only differences of design rows have a meaning.

    Attributes:
        column_effects: The estimates in the coordinates of `columns`.
        root: Columns that span the finite directions there, and whiten their covariance.
        infinite_directions: Orthonormal columns for the other directions.
    """

    columns: IdentifiedColumns
    column_effects: FloatArray
    root: FloatArray
    infinite_directions: FloatArray

    @cached_property
    def _whitening(self) -> FloatArray:
        return np.linalg.pinv(self.root)

    @cached_property
    def effects(self) -> FloatArray:
        return self._whitening @ self.column_effects

    @cached_property
    def limiting_coef(self) -> FloatArray:
        """The coefficients, with 0 for an aliased one and a large value for an infinite one."""
        return self.columns.loadings @ self.column_effects

    @cached_property
    def nonfinite_indices(self) -> list[int]:
        is_infinite = depends_on_directions(self.columns.loadings, self.infinite_directions)
        return [int(index) for index in np.flatnonzero(is_infinite)]

    @cached_property
    def coefficient_loadings(self) -> FloatArray:
        loadings = self.columns.loadings @ self.root
        loadings[self.columns.aliased] = np.nan
        return loadings

    def evaluate(self, combinations: FloatArray) -> FloatArray:
        """Return the value of each row of `combinations`, taking an aliased coefficient as 0."""
        return combinations @ self.limiting_coef

    def compute_loadings(self, combinations: FloatArray) -> FloatArray:
        """Return a row of loadings for each row of `combinations`."""
        return combinations @ self.columns.loadings @ self.root

    def is_estimable(self, combinations: FloatArray) -> BoolArray:
        """Return whether each row of `combinations` is identified and has a finite estimate."""
        loadings = combinations @ self.columns.loadings
        is_finite = ~depends_on_directions(loadings, self.infinite_directions)
        is_defined = np.isfinite(combinations).all(axis=1)
        return np.asarray(is_defined & is_finite & self.columns.is_estimable(combinations))

    def find_term_directions(self, groups: Sequence[Collection[int]]) -> list[FloatArray]:
        """Return the orthonormal directions that are lost by dropping each of `groups` of terms."""
        if not len(self.effects):
            return [np.zeros((0, 0)) for _ in groups]
        columns = self.columns
        is_exact = not (columns.null_directions.size or self.infinite_directions.size)
        norms = (columns.norms if is_exact else columns.loose_norms) * np.abs(self._whitening).max()
        subspaces = Subspaces(self._whitening @ columns.coordinates, norms, self.effects)
        term_columns = columns.basis.design.coding.term_columns
        return subspaces.find_lost_directions(
            range(len(norms)),
            [[column - 1 for term in group for column in term_columns[term]] for group in groups],
        )

    @property
    def regression_directions(self) -> FloatArray:
        return np.eye(len(self.effects))
