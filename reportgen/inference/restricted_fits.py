"""Likelihood-ratio tests of terms, for a model that can refit itself under linear restrictions."""

from collections.abc import Collection
from dataclasses import field

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.inference.wald import WaldInference
from reportgen.models.capabilities import HasRestrictedFits


@immutable
class RestrictedFitInference(WaldInference):
    """Wald estimates, with terms tested by likelihood ratio where the refits are affordable."""

    model: HasRestrictedFits
    _increases: list[tuple[FloatArray, float]] = field(default_factory=list, init=False)

    @property
    def uses_likelihood_ratio(self) -> bool:
        return self.model.has_affordable_refits

    def test_directions(self, terms: Collection[int], directions: FloatArray) -> JointTest:
        """Test the orthonormal `directions` that `terms` add to a submodel."""
        if self.model.parameters.has_nonfinite_estimate(terms):
            return self._test_separated_terms(terms)
        if not (self.uses_likelihood_ratio and directions.size):
            return super().test_directions(terms, directions)
        increase = self._compute_deviance_increase(directions)
        return JointTest(directions.shape[1], None, increase, increase)

    def _compute_deviance_increase(self, directions: FloatArray) -> float:
        """Refit once for each subspace, since several tables test the same hypothesis."""
        for known, increase in self._increases:
            is_same_size = known.shape == directions.shape
            if is_same_size and np.allclose(known @ (known.T @ directions), directions, atol=1e-9):
                return increase
        self._increases.append((directions, self.model.compute_deviance_increase(directions)))
        return self._increases[-1][1]

    def _test_separated_terms(self, terms: Collection[int]) -> JointTest:
        """Refit on all the rows without `terms`, which have no Wald test at any size."""
        model = self.model
        other_terms = set(range(len(model.design.formula.terms))).difference(terms)
        reduced = model.refit(model.design.select_terms(other_terms))
        df = reduced.df_residual - model.df_residual
        if not df:  # an interaction is recoded to span them
            return JointTest(len(model.parameters.get_indices(terms)), None)
        increase = max(2 * (model.log_likelihood - reduced.log_likelihood), 0.0)
        return JointTest(df, None, increase, increase)
