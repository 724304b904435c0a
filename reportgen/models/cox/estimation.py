"""Maximisation of the partial likelihood: starting values, infinite directions, and the fit.

A coefficient is infinite when the likelihood rises without bound, as for a level with no events.
Newton's steps then stay large while the gain vanishes, and the information in that direction tends
to 0. Such directions keep their last values, and statsmodels fits the others.
"""

import numpy as np
from statsmodels.duration.hazard_regression import PHReg

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.models.cox.partial_likelihood import LikelihoodPoint, PartialLikelihood

_MAX_ITERATIONS, _MAX_HALVINGS = 100, 30
_DECREMENT_TOLERANCE = 1e-8  # twice the gain that a further step promises
_MAX_CONVERGED_STEP = 0.01  # in the range of η
_MAX_FINITE_VARIANCE = 1e6  # of the range of η along a direction
_STEP_TOLERANCE = 1e-3  # in standard errors; the error after such a step is about its square
_MIN_CONTRACTION = 0.1  # of the decrement at each step, for a fixed Hessian to be worthwhile


@immutable
class NewtonResult:
    """The last `point` of a search, and whether the likelihood had stopped rising there."""

    point: LikelihoodPoint
    has_converged: bool


def maximize_likelihood(start: LikelihoodPoint, basis: FloatArray) -> NewtonResult:
    """Run Newton's method with step halving from `start`, along the columns of `basis`."""
    point = start
    for _ in range(_MAX_ITERATIONS):
        step = _compute_newton_step(point, basis)
        if point.score @ step < _DECREMENT_TOLERANCE:
            return NewtonResult(point, True)
        floor = point.log_likelihood - 1e-13 * abs(point.log_likelihood)
        for halvings in range(_MAX_HALVINGS):
            trial = point.likelihood.evaluate(point.effects + step / 2**halvings)
            if trial.log_likelihood >= floor:
                break
        else:
            break
        point = trial
    return NewtonResult(point, False)


def maximize_whitened_likelihood(start: LikelihoodPoint, basis: FloatArray) -> NewtonResult:
    """Maximise from `start` along `basis`, in which the information is near the identity.

    Steps along the gradient need no Hessian, and so cost a fraction of Newton's.
    """
    point, previous_decrement = start, np.inf
    while np.isfinite(point.log_likelihood):
        gradient = point.score @ basis
        decrement = float(gradient @ gradient)
        if decrement < _DECREMENT_TOLERANCE:
            return NewtonResult(point, True)
        if not decrement < _MIN_CONTRACTION * previous_decrement:
            break
        previous_decrement = decrement
        point = point.likelihood.evaluate(point.effects + basis @ gradient)
    # Far from the maximum the quadratic approximation can put `start` anywhere.
    origin = start.effects - basis @ np.linalg.lstsq(basis, start.effects)[0]
    candidates = (point, start, start.likelihood.evaluate(origin))
    best = max(candidates, key=lambda candidate: candidate.log_likelihood)
    return (
        maximize_likelihood(best, basis)
        if best.log_likelihood > -np.inf
        else NewtonResult(best, False)
    )


def _compute_newton_step(point: LikelihoodPoint, basis: FloatArray) -> FloatArray:
    information = basis.T @ point.information @ basis
    return np.asarray(basis @ np.linalg.lstsq(information, point.score @ basis, rcond=1e-15)[0])


def split_directions(point: LikelihoodPoint) -> tuple[FloatArray, FloatArray]:
    """Return orthonormal columns for the finite and the infinite directions at a final `point`."""
    u, identity = point.likelihood.u, np.eye(len(point.effects))
    eigenvalues, eigenvectors = np.linalg.eigh(point.information)
    is_flat = eigenvalues <= 1e-13 * point.likelihood.event_weights.sum()
    if (
        not is_flat.any()
        and np.ptp(_compute_newton_step(point, identity) @ u) < _MAX_CONVERGED_STEP
    ):
        return identity, identity[:, :0]
    ranges = np.array([np.ptp(direction @ u) for direction in eigenvectors.T])
    is_infinite = is_flat | (ranges**2 > _MAX_FINITE_VARIANCE * eigenvalues)
    return eigenvectors[:, ~is_infinite], eigenvectors[:, is_infinite]


class _CumulativeSumPHReg(PHReg):  # type: ignore[misc]
    """statsmodels' PHReg, with the likelihood of `start` along the columns of `basis`.

    The base class loops over the event times, ignores weights, and counts a row as at risk at its
    entry time. Its constructor, which builds those loops' indices, is skipped.
    """

    def __init__(self, start: LikelihoodPoint, basis: FloatArray) -> None:
        self._start, self._basis, self._point = start, basis, start
        self.endog, self.exog, self.ties = start.likelihood.events, None, "efron"
        self.df_model = basis.shape[1]
        self.df_resid, self.k_constant = len(self.endog) - self.df_model, 0

    def get_point(self, params: FloatArray) -> LikelihoodPoint:
        """Return the likelihood at `params`, which are measured from the starting values."""
        effects = self._start.effects + self._basis @ params
        if not np.array_equal(effects, self._point.effects):
            self._point = self._start.likelihood.evaluate(effects)
        return self._point

    def loglike(self, params: FloatArray) -> float:
        """Return the log partial likelihood at `params`."""
        return self.get_point(params).log_likelihood

    def score(self, params: FloatArray) -> FloatArray:
        """Return the gradient at `params`."""
        return self.get_point(params).score @ self._basis

    def hessian(self, params: FloatArray) -> FloatArray:
        """Return the Hessian at `params`."""
        return -self._basis.T @ self.get_point(params).information @ self._basis


def fit_with_statsmodels(start: LikelihoodPoint, directions: FloatArray) -> LikelihoodPoint:
    """Return statsmodels' maximum along the orthonormal `directions`, searched for from `start`."""
    if not directions.size:
        return start
    model = _CumulativeSumPHReg(start, whiten_directions(start, directions))
    start_params = np.zeros(directions.shape[1])
    results = model.fit(start_params=start_params, tol=_STEP_TOLERANCE, ridge_factor=0)
    return model.get_point(np.asarray(results.params))


def whiten_directions(point: LikelihoodPoint, directions: FloatArray) -> FloatArray:
    """Return a basis of `directions` that makes the information at `point` the identity."""
    root = np.linalg.cholesky(directions.T @ point.information @ directions)
    return np.asarray(np.linalg.solve(root, directions.T).T)


def evaluate_at_origin(likelihood: PartialLikelihood) -> LikelihoodPoint:
    """Return `likelihood` where every coefficient is 0."""
    return likelihood.evaluate(np.zeros(len(likelihood.u)))
