"""The Kaplan–Meier estimate of a survival function, and its median."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.models.cox.jackknife import CumulativeInfluence
from reportgen.models.cox.risk_sets import RiskSets

_HALF_TOLERANCE = 1.5e-8


@immutable
class KaplanMeier:
    """The `survival` just after each event time in `times`, and the variance of its logarithm."""

    times: FloatArray
    survival: FloatArray
    log_variance: FloatArray

    @classmethod
    def from_risk_sets(
        cls, risk_sets: RiskSets, weights: FloatArray, clusterings: Sequence[IntArray] = ()
    ) -> Self:
        """Estimate the curve of the rows of the unstratified `risk_sets` that have `weights`.

        Without `clusterings` the variance is Greenwood's, which takes `weights` as counts. With
        them it is the infinitesimal jackknife's, which does not depend on the scale of `weights`.
        """
        at_risk, events = risk_sets.sum_at_risk_and_tied(weights)
        has_event = events > 0
        has_survivors = has_event & (events <= at_risk * (1 - 1e-10))
        with np.errstate(all="ignore"):
            hazards = np.where(has_survivors, events / at_risk, has_event)
            reciprocals = np.where(has_survivors, 1 / (at_risk - events), 0)
        increments = hazards * reciprocals
        variances = np.cumsum(increments)
        if clusterings:
            jumps = weights[risk_sets.event_rows] * reciprocals[risk_sets.event_indices]
            influence = CumulativeInfluence(risk_sets, weights, increments, jumps)
            variances = influence.compute_variances(clusterings)
        survival = np.cumprod(1 - hazards[has_event])
        return cls(risk_sets.times[has_event], survival, variances[has_event])

    def compute_limits(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """Return pointwise limits at the level 1 − `alpha`, on the log scale; NaN at 0."""
        margin = special.ndtri(1 - alpha / 2) * np.sqrt(self.log_variance)
        factor = np.exp(np.where(self.survival > 0, margin, np.nan))
        return self.survival / factor, np.minimum(self.survival * factor, 1)

    def evaluate(self, values: FloatArray, times: FloatArray) -> FloatArray:
        """Return the step function with `values`, which is 1 before any event, at `times`."""
        indices = np.searchsorted(self.times, times + 1e-9 * np.abs(times), side="right")
        return np.append(1.0, values)[indices]

    def find_median(self, values: FloatArray) -> float:
        """Return the time at which the step function with `values` reaches ½; NaN if it never does.

        If it stays at exactly ½ for a while, that is the middle of the interval, as in R.
        """
        reached = self.times[values < 0.5 + _HALF_TOLERANCE]
        passed = self.times[values < 0.5 - _HALF_TOLERANCE]
        if not len(reached):
            return np.nan
        return float(reached[0] + passed[0]) / 2 if len(passed) else float(reached[0])
