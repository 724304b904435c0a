"""Wald inference with Satterthwaite's degrees of freedom, as in lmerTest and mmrm."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.inference.covariance import Covariance
from reportgen.inference.estimates import JointTest
from reportgen.inference.wald import WaldInference
from reportgen.models.capabilities import HasVarianceParameters


@immutable(kw_only=True)
class SatterthwaiteCovariance(Covariance):
    """A classical covariance that depends on estimated variance parameters.

    `derivatives` and `parameter_covariance` are as in `HasVarianceParameters`.
    """

    derivatives: FloatArray
    parameter_covariance: FloatArray

    def compute_df(self, loadings: FloatArray) -> FloatArray:
        """Return 2v²/Var(v) for the variance v of each row of `loadings`; NaN if v is 0."""
        variances = self.variance * np.einsum("ij,ij->i", loadings, loadings)
        gradients = np.array(
            [np.einsum("ij,ij->i", loadings @ matrix, loadings) for matrix in self.derivatives]
        )
        gradients /= np.where(variances > 0, variances, np.nan)
        return np.asarray(2 / np.sum(gradients * (self.parameter_covariance @ gradients), axis=0))

    def test(self, directions: FloatArray, effects: FloatArray) -> JointTest:
        """Return the F test that `effects` are 0 along the orthonormal `directions`.

        The denominator df give F the mean of the directions' squared t statistics (Fai and
        Cornelius, 1996), and are 2 if one of those has no mean.
        """
        test = super().test(directions, effects)
        if not test.df:
            return test
        dfs = self.compute_df(directions.T)
        if np.ptp(dfs) <= 1e-6 * dfs[0]:
            return replace(test, df_error=float(dfs.mean()))
        if dfs.min() <= 2:
            return replace(test, df_error=2.0)
        return replace(test, df_error=float(2 + len(dfs) / np.sum(1 / (dfs - 2))))


@immutable
class SatterthwaiteInference(WaldInference):
    """Inference in which each estimate and each test has its own denominator df."""

    model: HasVarianceParameters

    @cached_property
    def covariance(self) -> SatterthwaiteCovariance:
        model = self.model
        return SatterthwaiteCovariance(
            model.dispersion,
            model.df_residual,
            derivatives=model.covariance_derivatives,
            parameter_covariance=model.variance_parameter_covariance,
        )

    def test_directions(self, terms: Collection[int], directions: FloatArray) -> JointTest:
        """Return the F test of the orthonormal `directions` that `terms` add to a submodel.

        The df depend slightly on the basis, so `directions` are rotated to the principal axes of
        the terms' coefficients, which lmerTest uses.
        """
        indices = self.model.parameters.get_indices(terms)
        loadings = self.model.linear_map.coefficient_loadings[indices]
        if len(indices) >= directions.shape[1] > 1:
            directions = directions @ np.linalg.svd(loadings @ directions).Vh.T
        return super().test_directions(terms, directions)
