"""The reported fit of a generalised linear model, made by statsmodels."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from statsmodels.genmod.generalized_linear_model import GLM

from reportgen.arrays import BoolArray, FloatArray
from reportgen.models.glm.links import MAX_ETA
from reportgen.models.glm.newton import NewtonSolution, NewtonSolver, build_convergence_error

_STEP_TOLERANCE = 1e-6  # in standard errors
_SPAN_TOLERANCE = 1e-10  # of an orthonormal column's squared length
_DEVIANCE_TOLERANCE = 1e-8


class _OrthonormalGLM(GLM):  # type: ignore[misc]
    """statsmodels' GLM on columns of full rank, without the steps that copy the whole design."""

    def __init__(self, solver: NewtonSolver, start: NewtonSolution) -> None:
        self._solver = solver
        self._point = start
        self._hessian_params = start.effects
        self._information = solver.compute_derivatives(start.eta)[1]
        largest_variance = np.linalg.inv(self._information).diagonal().max()
        self.tolerance = _STEP_TOLERANCE * np.sqrt(abs(largest_variance))
        family = solver.likelihood.build_statsmodels_family()
        super().__init__(
            solver.y,
            solver.columns.matrix.T,
            family,
            solver.offset,
            var_weights=solver.weights,
            hasconst=False,
        )

    def initialize(self) -> None:
        """Set the degrees of freedom, without the SVD that the base class takes for the rank."""
        self.wnobs, column_count = self.exog.shape
        self.df_model, self.df_resid = column_count - 1, self.wnobs - column_count

    def evaluate(self, params: FloatArray) -> NewtonSolution:
        """Return the linear predictor and deviance at `params`. The latest result is cached."""
        if not np.array_equal(params, self._point.effects):
            self._point = self._solver.evaluate(params.copy())
        return self._point

    def loglike(self, params: FloatArray, scale: float | None = None) -> float:
        """Return the log-likelihood at `params`, up to a constant. `scale` is always 1."""
        return -self.evaluate(params).deviance / 2

    def hessian(self, params: FloatArray, *_: Any, **__: Any) -> FloatArray:
        """Return the Hessian at `params`, or the latest one if they are within `tolerance`."""
        if np.abs(params - self._hessian_params).max() > self.tolerance:
            self._hessian_params = params.copy()
            self._information = self._solver.compute_derivatives(self.evaluate(params).eta)[1]
        return -self._information


def fit_with_statsmodels(
    solver: NewtonSolver, start: NewtonSolution, separated_mask: BoolArray
) -> NewtonSolution:
    """Return statsmodels' maximum of the likelihood in `solver`, searched for from `start`.

    The rows in `separated_mask` have no finite fit. They are left out, with the directions that
    only they determine, which keep their values from `start`.
    """
    is_informative = ~separated_mask & (np.abs(start.eta) <= MAX_ETA)
    if is_informative.all():
        optimum = _maximize_likelihood(solver, start)
    else:
        informative = solver.select_rows(is_informative & (solver.weights > 0))
        ones = np.ones(len(informative.y))
        _, products = informative.columns.sum_derivatives(lambda rows: (ones[rows], ones[rows]))
        eigenvalues, eigenvectors = np.linalg.eigh(products)
        directions = eigenvectors[:, eigenvalues > _SPAN_TOLERANCE]
        coordinates = start.effects @ directions
        restricted = informative.restrict(directions)
        fitted = _maximize_likelihood(restricted, restricted.evaluate(coordinates)).effects
        optimum = solver.evaluate(start.effects + directions @ (fitted - coordinates))
    allowance = _DEVIANCE_TOLERANCE * (start.deviance + solver.weights.mean())
    if not optimum.deviance <= start.deviance + allowance:
        raise build_convergence_error()
    return replace(optimum, information=start.information)


def _maximize_likelihood(solver: NewtonSolver, start: NewtonSolution) -> NewtonSolution:
    if not len(start.effects):
        return start
    # Convergence is judged from the result, and an extreme row may overflow harmlessly.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            model = _OrthonormalGLM(solver, start)
            results = model.fit(start.effects, method="newton", tol=model.tolerance, ridge_factor=0)
        except np.linalg.LinAlgError:
            raise build_convergence_error() from None
    if not results.mle_retvals["converged"]:
        raise build_convergence_error()
    return model.evaluate(np.asarray(results.params))
