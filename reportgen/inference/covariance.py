"""The covariance of a model's whitened effects, and the Wald tests that rest on it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.models.linear_map import depends_on_directions


@immutable
class Covariance:
    """A covariance of effects. `matrix` is None when they are independent with one `variance`."""

    variance: float
    df: int | None  # of t and F tests; None for z and χ²
    matrix: FloatArray | None = None
    max_test_df: float = np.inf  # a clustered covariance supports only so many joint restrictions
    is_repaired: bool = False  # whether negative eigenvalues were set to 0
    # Unit columns along which `matrix` omits variance, so that nothing can be tested there.
    untestable_directions: FloatArray | None = None

    def to_semidefinite(self, loadings: FloatArray) -> "Covariance":
        """Set to 0 any negative eigenvalues of the covariance of the coefficients' `loadings`.

        Two-way clustering subtracts, so it can give a negative variance. This is the repair of
        Cameron, Gelbach and Miller (2011).
        """
        if self.matrix is None or np.linalg.eigvalsh(self.matrix)[0] >= -self._variance_tolerance:
            return self
        excess = np.linalg.solve(loadings, _compute_negative_root(self.transform(loadings)))
        matrix = self.matrix + excess @ excess.T
        # Rounding error leaves a remainder when the coefficients' units differ widely.
        remainder = _compute_negative_root(matrix)
        return replace(self, matrix=matrix + remainder @ remainder.T, is_repaired=True)

    def transform(self, loadings: FloatArray) -> FloatArray:
        """Return the covariance of the combinations whose rows are `loadings`."""
        product = self.variance * loadings if self.matrix is None else loadings @ self.matrix
        return product @ loadings.T

    def compute_std_errors(self, loadings: FloatArray) -> FloatArray:
        """Return the standard error for each row of `loadings`; NaN if it has no valid one."""
        if self.matrix is None:
            return np.asarray(np.sqrt(self.variance) * np.linalg.norm(loadings, axis=1))
        variances = np.einsum("ij,ij->i", loadings @ self.matrix, loadings)
        floor = self._variance_tolerance * np.einsum("ij,ij->i", loadings, loadings)
        is_valid = (variances > floor) & ~self._is_untestable(loadings)
        return np.asarray(np.sqrt(np.where(is_valid, variances, np.nan)))

    def _is_untestable(self, loadings: FloatArray) -> BoolArray:
        if self.untestable_directions is None:
            return np.zeros(len(loadings), bool)
        return depends_on_directions(loadings, self.untestable_directions)

    def compute_df(self, loadings: FloatArray) -> FloatArray | float | None:
        """Return the df of the t test for each row of `loadings`; None for z tests."""
        return self.df

    @cached_property
    def _variance_tolerance(self) -> float:
        """A robust variance below this is rounding error, as for a level that has one row."""
        largest = 0 if self.matrix is None else self.matrix.diagonal().max(initial=0)
        return 1e-14 * max(largest, 1e-6 * self.variance)

    def test(self, directions: FloatArray, effects: FloatArray) -> JointTest:
        """Return the Wald test that `effects` are 0 along the orthonormal `directions`."""
        components = effects @ directions
        wald = self._compute_wald_statistic(directions, components)
        return JointTest.from_wald(len(components), self.df, wald, float(components @ components))

    def _compute_wald_statistic(self, directions: FloatArray, components: FloatArray) -> float:
        if not 0 < len(components) <= self.max_test_df or self._is_untestable(directions.T).any():
            return np.nan
        if self.matrix is None:
            return float(components @ components) / self.variance
        eigenvalues, eigenvectors = np.linalg.eigh(directions.T @ self.matrix @ directions)
        if eigenvalues[0] <= self._variance_tolerance:
            return np.nan
        return float(np.sum((components @ eigenvectors) ** 2 / eigenvalues))


def _compute_negative_root(matrix: FloatArray) -> FloatArray:
    """Return a root R such that `matrix` + RR′ has its negative eigenvalues set to 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return np.asarray(eigenvectors[:, eigenvalues < 0] * np.sqrt(-eigenvalues[eigenvalues < 0]))
