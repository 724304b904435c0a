"""The deviances of many submodels of one generalised linear fit, found together.

In the fit's whitened effects the information matrix is the identity, and that of a submodel which
lacks only weak terms is close to it. So Newton's step is nearly the score, and one matrix product
takes that step for every submodel.
"""

from collections.abc import Sequence

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.models.glm.base import HasDeviance

_MAX_GAIN_RATIO = 0.1  # between consecutive steps; at a slower rate Newton's method costs less
_TOLERANCE = 1e-14  # of a step's predicted fall in deviance, relative to the deviance


def compute_submodel_deviances(
    model: HasDeviance, restrictions: Sequence[FloatArray]
) -> FloatArray:
    """Return the deviance of `model` with its effects set to 0 along each of `restrictions`.

    Each restriction is a matrix of orthonormal directions. The deviance is NaN if the submodel is
    too far from `model` for the iteration to converge quickly.
    """
    y, weights, likelihood = model.design.y_per_trial, model.design.prior_weights, model.likelihood
    loadings = model.compute_row_loadings(np.arange(model.n))
    steps = np.array([-directions @ (model.effects @ directions) for directions in restrictions])
    eta = model.linear_predictor + steps @ loadings.T
    gains = np.sum(steps**2, axis=1)
    deviances, pending = np.full(len(steps), np.nan), np.arange(len(steps))
    while len(pending):
        steps = (weights * likelihood.compute_derivatives(y, eta)[0]) @ loadings
        for step, index in zip(steps, pending.tolist(), strict=True):
            step -= restrictions[index] @ (step @ restrictions[index])
        previous_gains, gains = gains, np.sum(steps**2, axis=1)
        is_converged = gains <= _TOLERANCE * model.deviance
        unit_deviances = likelihood.compute_deviances(y, eta[is_converged])
        deviances[pending[is_converged]] = np.sum(weights * unit_deviances, axis=1)
        is_pending = ~is_converged & (gains < _MAX_GAIN_RATIO * previous_gains)
        pending, gains = pending[is_pending], gains[is_pending]
        eta = eta[is_pending] + steps[is_pending] @ loadings.T
    return deviances
