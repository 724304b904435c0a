"""The methods through which statsmodels maximises a likelihood of categories.

Its own classes ignore weights, and OrderedModel differentiates numerically, so that it can report
convergence several standard errors from the maximum.
"""

import warnings
from typing import Any

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.models.categorical.likelihood import (
    CategoryLikelihood,
    CategoryPoint,
    build_convergence_error,
    compute_covariance_root,
)

_STEP_TOLERANCE = 1e-4  # in standard errors; the error after that step is about its square


class AnalyticDerivatives:
    """A mixin for a statsmodels model, which supplies its weighted likelihood and derivatives."""

    _likelihood: CategoryLikelihood
    _point: CategoryPoint
    _divergent: FloatArray

    def _evaluate(self, params: FloatArray) -> CategoryPoint:
        params = np.ravel(params, order="F")
        if not np.array_equal(params, self._point.params):
            self._point = self._likelihood.evaluate(params)
        return self._point

    def loglike(self, params: FloatArray) -> float:
        """Return the log-likelihood at `params`."""
        return self._evaluate(params).log_likelihood

    def score(self, params: FloatArray) -> FloatArray:
        """Return the gradient at `params`, except along the directions that diverge."""
        gradient = self._evaluate(params).gradient
        return np.asarray(gradient - self._divergent @ (gradient @ self._divergent))

    def hessian(self, params: FloatArray) -> FloatArray:
        """Return the Hessian at `params`, with a unit curvature along those directions."""
        return -(self._evaluate(params).information + self._divergent @ self._divergent.T)

    def maximize_likelihood(
        self, likelihood: CategoryLikelihood, start: CategoryPoint, divergent: FloatArray
    ) -> CategoryPoint:
        """Return statsmodels' maximum of `likelihood`, from `start`.

        The parameters keep their starting values along the `divergent` directions.
        """
        self._likelihood, self._point, self._divergent = likelihood, start, divergent
        root = compute_covariance_root(start.information, divergent)
        tolerance = _STEP_TOLERANCE * float(np.linalg.norm(root, axis=1).max())
        # Convergence is judged from the result.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            results = self._run_newton(start.params, tolerance)
        optimum = self._evaluate(np.asarray(results.params))
        allowance = 1e-9 * (abs(start.log_likelihood) + 1)
        is_maximum = optimum.log_likelihood >= start.log_likelihood - allowance
        if not (results.mle_retvals["converged"] and is_maximum):
            raise build_convergence_error()
        return optimum

    def _run_newton(self, start_params: FloatArray, tolerance: float) -> Any:
        return self.fit(  # type: ignore[attr-defined]
            start_params,
            method="newton",
            disp=False,
            callback=lambda _: None,  # the default looks for separation in a pass over the rows
            tol=tolerance,
            ridge_factor=0,
        )
