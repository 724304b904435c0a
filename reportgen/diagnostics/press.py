"""PRESS, the sum of squared leave-one-out prediction errors, computed without refitting."""

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.models.base import FitStatistics
from reportgen.models.qr_model import HasSumsOfSquares


def compute_press(model: HasSumsOfSquares) -> float:
    """Return the PRESS of `model`: NaN if the fit is exact, or a leverage is 1 or unavailable."""
    if model.is_exact or model.leverage_unavailable_reason or model.unit_leverage_mask.any():
        return np.nan
    return float(np.sum((model.pearson_residuals / (1 - model.leverage)) ** 2))


def add_press_statistics(summary: FitStatistics, press: float, total_ss: float) -> FitStatistics:
    """Return a copy of `summary` with `press` and the predicted R², 1 − `press` / `total_ss`."""
    return {**summary, "press": press, "r_squared_pred": 1 - press / total_ss}


def compute_submodel_press(
    model: HasSumsOfSquares, directions: FloatArray, membership: FloatArray
) -> FloatArray:
    """Return the PRESS of several submodels of `model`, in one pass over the rows.

    A submodel's hat matrix is the sum of the hat matrices of the unit vectors in `directions`, each
    multiplied by its entry (1, 0 or −1) in the submodel's row of `membership`.
    """
    # The part of the effects that each submodel omits, which adds to the full model's residuals.
    unexplained = model.effects - (membership * (model.effects @ directions)) @ directions.T
    sums, absorbed_leverage = np.zeros(len(membership)), model.absorbed_leverage
    for rows, block in model.basis.multiply_directions(np.hstack([directions, unexplained.T])):
        projections, extra_residuals = np.split(block, [directions.shape[1]])
        one_minus_leverage = 1 - absorbed_leverage[rows] - membership @ projections**2
        one_minus_leverage[one_minus_leverage < model.leverage_tolerance] = np.nan
        residuals = model.pearson_residuals[rows] + extra_residuals
        sums += np.sum((residuals / one_minus_leverage) ** 2, axis=1)
    return sums
