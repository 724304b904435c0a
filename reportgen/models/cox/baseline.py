"""The baseline hazard of a Cox model, with what the variance of a survival probability needs."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.models.cox.jackknife import CumulativeInfluence
from reportgen.models.cox.partial_likelihood import LikelihoodPoint
from reportgen.models.cox.risk_sets import RiskSets


@immutable
class CumulativeHazard:
    """Values of a baseline cumulative hazard.

    Attributes:
        independent_variances: Their variances, if the coefficients were known and the rows were
            independent.
        gradients: For each effect of the likelihood, minus the derivative of `values` by it.
        design_effects: The factors by which clusters multiply those variances.
    """

    values: FloatArray
    independent_variances: FloatArray
    gradients: FloatArray
    design_effects: FloatArray

    @property
    def variances(self) -> FloatArray:
        return self.independent_variances * self.design_effects

    def subtract(self, earlier: "CumulativeHazard") -> "CumulativeHazard":
        """Return the hazard that has accumulated since `earlier`, with the later design effects."""
        return CumulativeHazard(
            self.values - earlier.values,
            self.independent_variances - earlier.independent_variances,
            self.gradients - earlier.gradients,
            self.design_effects,
        )


@immutable
class BaselineHazard:
    """Efron's estimate at each event time of `risk_sets`, for a linear predictor of 0."""

    risk_sets: RiskSets
    increments: FloatArray
    totals: CumulativeHazard  # each array ends with a 0, for a time before the first event

    @classmethod
    def from_optimum(cls, point: LikelihoodPoint, clusterings: Sequence[IntArray] = ()) -> Self:
        """Estimate the baseline hazard at `point`, for rows that are correlated in `clusterings`.

        A design effect is at least 1, since the jackknife gives 0 for a stratum of one cluster.
        """
        likelihood, scale = point.likelihood, np.exp(-point.eta_shift)
        risk_sets = likelihood.risk_sets

        def accumulate(increments: FloatArray) -> FloatArray:
            return np.append(risk_sets.accumulate(increments), 0)

        # Squared weights keep the variance independent of the weights' scale.
        squared_weights = risk_sets.sum_over_events(likelihood.weights[risk_sets.event_rows] ** 2)
        variances = point.second_moments[0] * squared_weights / likelihood.total_event_weights
        increments = point.first_moments[0] * scale
        gradients = [accumulate(row * scale) for row in point.hazard_gradients]
        design_effects = np.ones(len(risk_sets) + 1)
        if clusterings:
            robust_variances = _build_influence(point).compute_variances(clusterings)
            design_effects[:-1] = np.fmax(robust_variances / risk_sets.accumulate(variances), 1)
        totals = CumulativeHazard(
            accumulate(increments),
            accumulate(variances * scale**2),
            np.reshape(gradients, (-1, len(risk_sets) + 1)),
            design_effects,
        )
        return cls(risk_sets, increments, totals)

    def evaluate(self, strata: IntArray, times: FloatArray) -> CumulativeHazard:
        """Return the cumulative hazard at each of `times`, in its one of `strata`."""
        indices, totals = self.risk_sets.find_time_indices(strata, times), self.totals
        return CumulativeHazard(
            totals.values[indices],
            totals.independent_variances[indices],
            totals.gradients[:, indices],
            totals.design_effects[indices],
        )


def _build_influence(point: LikelihoodPoint) -> CumulativeInfluence:
    """Return the derivatives of the baseline hazard at `point` by the rows' log weights."""
    likelihood = point.likelihood
    rows, indices = likelihood.risk_sets.event_rows, likelihood.risk_sets.event_indices
    unit_increments = point.first_moments[0] / likelihood.total_event_weights
    jumps = likelihood.weights[rows] * unit_increments[indices]
    jumps += point.risks[rows] * point.second_moments[1][indices]
    return CumulativeInfluence(likelihood.risk_sets, point.risks, point.second_moments[0], jumps)


def compute_survival_limits(
    hazards: FloatArray, margins: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return log–log limits of survival, from cumulative `hazards` and their `margins` of error."""
    with np.errstate(all="ignore"):
        factors = np.exp(margins / hazards)
        return np.exp(-hazards * factors), np.exp(-hazards / factors)
