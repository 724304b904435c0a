"""Minimisation of a negative log-likelihood that has an exact gradient but no exact Hessian.

L-BFGS finds the neighbourhood of a minimum. Newton's method, on differences of the gradient, then
leaves any saddle point and judges convergence by the decrement, which has no units.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable

Objective = Callable[[FloatArray], tuple[float, FloatArray]]
"""Returns a value and its gradient. The value is infinite where it cannot be computed."""

_DIFFERENCE_STEP = 1e-5  # in scaled coordinates, so about this many standard errors
_MAX_DECREMENT = 1e-8
_FLAT_CURVATURE = 1e-4
_MAX_ROUNDS, _MAX_HALVINGS, _MAX_QUASI_NEWTON_STEPS = 25, 40, 200


class ConvergenceError(ArithmeticError):
    """No minimum was reached. `point` is the last one visited."""

    def __init__(self, point: FloatArray) -> None:
        super().__init__(point)
        self.point = point


@immutable
class Minimum:
    """A converged minimum. `covariance` inverts the Hessian, leaving out flat directions."""

    point: FloatArray
    value: float
    covariance: FloatArray
    flat_directions: FloatArray  # a column for each direction in which the value does not change


def descend(objective: Objective, start: FloatArray, scaling: FloatArray) -> FloatArray:
    """Return the point that L-BFGS reaches from `start` on `objective`.

    It moves along the columns of `scaling`, which should be a root of a rough covariance.
    """
    penalty = objective(start)[0] + 1e6

    def evaluate_scaled(step: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = objective(start + scaling @ step)
        return (value, gradient @ scaling) if np.isfinite(value) else (penalty, step)

    options = {"gtol": 1e-5, "ftol": 1e-15, "maxfun": _MAX_QUASI_NEWTON_STEPS, "maxcor": 25}
    origin = np.zeros(scaling.shape[1])
    result = minimize(evaluate_scaled, origin, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(start + scaling @ result.x)


def find_minimum(
    objective: Objective,
    start: FloatArray,
    scaling: FloatArray,
    compute_hessian: Callable[[FloatArray], FloatArray] | None = None,
) -> Minimum:
    """Minimise `objective` from `start`, or raise a ConvergenceError.

    `scaling` is a square root of a rough covariance of the parameters. `compute_hessian`, if
    given, replaces the differences of the gradient.
    """
    point = start
    for _ in range(_MAX_ROUNDS):
        point = descend(objective, point, scaling)
        value, gradient = objective(point)
        if not np.isfinite(value):
            break
        hessian: FloatArray
        if compute_hessian:
            hessian = scaling.T @ compute_hessian(point) @ scaling
        else:
            shifted = [objective(point + _DIFFERENCE_STEP * column)[1] for column in scaling.T]
            hessian = (np.array(shifted) - gradient) @ scaling / _DIFFERENCE_STEP
        if not np.isfinite(hessian).all():
            break
        curvatures, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
        is_flat = np.abs(curvatures) < _FLAT_CURVATURE
        scaling = scaling @ vectors / np.sqrt(np.where(is_flat, 1, np.abs(curvatures)))
        slopes = gradient @ scaling
        # A variance parameter of 0 has no gradient, even where that is a maximum.
        is_concave = ~is_flat & (curvatures < 0)
        step = -scaling @ (slopes + is_concave * np.copysign(1, slopes))
        if slopes @ slopes < _MAX_DECREMENT and not is_concave.any():
            root = scaling[:, ~is_flat]
            return Minimum(point + step, value, root @ root.T, scaling[:, is_flat])
        for _ in range(_MAX_HALVINGS):
            if objective(point + step)[0] <= value + 1e-12 * abs(value):
                break
            step /= 2
        else:
            break
        point = point + step
    raise ConvergenceError(point)
