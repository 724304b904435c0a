"""Wald inference: the delta method on a covariance of the model's effects."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.covariance import Covariance
from reportgen.inference.estimands import Estimand
from reportgen.inference.estimates import EstimateTable, JointTest

_MIN_WEIGHT = 1e-12  # on a coefficient, for a combination to depend on it


@immutable
class WaldInference(Inference):
    """Inference from the classical covariance. A subclass replaces `covariance` with another."""

    @cached_property
    def covariance(self) -> Covariance:
        return Covariance(self.model.dispersion, self.model.test_df)

    @property
    def indices_without_error(self) -> list[int]:
        """The coefficients whose variance `covariance` cannot estimate."""
        return []

    def estimate(self, estimand: Estimand) -> EstimateTable:
        """Return each quantity of `estimand`, with Wald limits; NaN if it is not estimable."""
        linearization = estimand.evaluate(self.model)
        jacobian, is_estimable = linearization.jacobian, linearization.is_estimable
        loadings = self.model.linear_map.compute_loadings(jacobian)
        errors = self.covariance.compute_std_errors(loadings)
        errors[~is_estimable | self._has_no_error(jacobian) | (errors == 0)] = np.nan
        values = np.where(is_estimable, linearization.values, np.nan)
        return self._build_table(values, errors, loadings)

    def test(self, estimand: Estimand) -> JointTest:
        """Return the Wald test that the linear `estimand` is 0; of 0 df if it is inestimable."""
        linear_map, linearization = self.model.linear_map, estimand.evaluate(self.model)
        if not len(linearization.values) or not linearization.is_estimable.all():
            return JointTest(0, self.covariance.df)
        loadings = linear_map.compute_loadings(linearization.jacobian)
        vectors, singular_values, _ = np.linalg.svd(loadings.T, full_matrices=False)
        directions = vectors[:, singular_values > singular_values[0] * linear_map.rank_tolerance]
        test = self.covariance.test(directions, linear_map.effects)
        if self._has_no_error(linearization.jacobian).any():
            return replace(test, statistic=np.nan)
        return test

    def test_terms(self, groups: Sequence[Collection[int]]) -> list[JointTest]:
        """Return the Wald test of each of `groups` of terms."""
        directions = self.model.linear_map.find_term_directions(groups)
        return [self.test_directions(*pair) for pair in zip(groups, directions, strict=True)]

    @cached_property
    def overall_test(self) -> JointTest:
        all_terms = range(len(self.model.design.formula.terms))
        return self.test_directions(all_terms, self.model.linear_map.regression_directions)

    def test_directions(self, terms: Collection[int], directions: FloatArray) -> JointTest:
        """Return the Wald test of the orthonormal `directions` that `terms` add to a submodel."""
        parameters = self.model.parameters
        test = self.covariance.test(directions, self.model.linear_map.term_effects)
        if parameters.has_nonfinite_estimate(terms):
            return replace(test, df=len(parameters.get_indices(terms)), statistic=np.nan)
        if not set(self.clustering.untestable_terms).isdisjoint(terms):
            return replace(test, statistic=np.nan)
        return test

    @cached_property
    def coefficients(self) -> EstimateTable:
        coef, loadings = self.model.coef, self.model.linear_map.coefficient_loadings
        errors = self.covariance.compute_std_errors(loadings)
        errors[self.indices_without_error] = np.nan
        return self._build_table(coef, np.where(np.isnan(coef), np.nan, errors), loadings)

    @cached_property
    def vcov(self) -> FloatArray:
        has_error = np.isfinite(self.coefficients.std_error)
        vcov = self.covariance.transform(self.model.linear_map.coefficient_loadings)
        return np.where(np.outer(has_error, has_error), vcov, np.nan)

    @property
    def parameter_vcov(self) -> FloatArray:
        vcov = self.covariance.transform(self.model.linear_map.parameter_loadings)
        vcov[: len(self.vcov), : len(self.vcov)] = self.vcov
        return vcov

    def _has_no_error(self, jacobian: FloatArray) -> BoolArray:
        weights = np.abs(jacobian[:, self.indices_without_error])
        return np.asarray((weights > _MIN_WEIGHT).any(axis=1))

    def _build_table(
        self, estimates: FloatArray, errors: FloatArray, loadings: FloatArray
    ) -> EstimateTable:
        df, alpha = self.covariance.compute_df(loadings), self.model.options.alpha
        return EstimateTable.from_std_errors(estimates, errors, df, alpha)
