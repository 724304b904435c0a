"""Cox's partial likelihood with Efron's ties, and its derivatives, in time linear in the rows.

Write r for a row's weight times exp(η), S for a sum over a risk set, and E for a sum over the d
rows whose event is at its time. The jth of those events, from 0, has the fraction f = j/d, the
denominator D = S(r) − f E(r) and the mean covariates (S(ru) − f E(ru))/D. Each has the mean weight
of the d rows. All the derivatives need only the sums over j of fᵃ/Dᵇ, which are the moments here.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray, iter_row_blocks
from reportgen.immutable import immutable
from reportgen.models.cox.risk_sets import RiskSets
from reportgen.threads import map_in_threads, reduce_in_threads


@immutable
class PartialLikelihood:
    """The partial likelihood of the columns `u`, which has one row for each column."""

    risk_sets: RiskSets
    u: FloatArray
    events: FloatArray
    weights: FloatArray
    offset: FloatArray | float = 0.0

    @cached_property
    def event_weights(self) -> FloatArray:
        """Each row's weight if it ends in an event, and otherwise 0."""
        weights, rows = np.zeros(len(self.events)), self.risk_sets.event_rows
        weights[rows] = self.weights[rows]
        return weights

    @cached_property
    def tie_fractions(self) -> FloatArray:
        indices, counts = self.risk_sets.event_indices, self.risk_sets.event_counts
        starts = self.risk_sets.event_starts
        return np.asarray((np.arange(len(indices)) - starts[indices]) / counts[indices])

    @cached_property
    def total_event_weights(self) -> FloatArray:
        """The weight of the events at each event time."""
        return self.risk_sets.sum_over_events(self.weights[self.risk_sets.event_rows])

    @cached_property
    def tie_weights(self) -> FloatArray:
        """For each event, the mean weight of the events at its time."""
        risk_sets = self.risk_sets
        return (self.total_event_weights / risk_sets.event_counts)[risk_sets.event_indices]

    def evaluate(self, effects: FloatArray) -> "LikelihoodPoint":
        """Return the likelihood at `effects`, the coefficients of `u`."""
        return LikelihoodPoint(self, effects)


@immutable
class LikelihoodPoint:
    """A partial likelihood at `effects`. Each quantity is computed on first use.

    A `time_factor` multiplies the contribution of each event time, as a covariate that varies with
    time does.
    """

    likelihood: PartialLikelihood
    effects: FloatArray

    @cached_property
    def eta(self) -> FloatArray:
        return self.effects @ self.likelihood.u + self.likelihood.offset

    @cached_property
    def eta_shift(self) -> float:
        """The constant that `risks` leave out of η, so that they do not overflow."""
        return float(self.eta.max())

    @cached_property
    def risks(self) -> FloatArray:
        return np.asarray(self.likelihood.weights * np.exp(self.eta - self.eta_shift))

    @cached_property
    def denominators(self) -> FloatArray:
        """D for each event."""
        risk_sets = self.likelihood.risk_sets
        at_risk, tied = risk_sets.sum_at_risk_and_tied(self.risks)
        # With late entry the sum is a difference, which rounding error can take below `tied`.
        at_risk, indices = np.maximum(at_risk, tied), risk_sets.event_indices
        return np.asarray(at_risk[indices] - self.likelihood.tie_fractions * tied[indices])

    @cached_property
    def log_likelihood(self) -> float:
        """The log partial likelihood; −∞ where exp(η) underflows."""
        likelihood = self.likelihood
        if not (self.denominators > 1e-150).all():
            return -np.inf
        linear_part = likelihood.event_weights @ (self.eta - self.eta_shift)
        return float(linear_part - likelihood.tie_weights @ np.log(self.denominators))

    def _sum_moments(self, power: int) -> list[FloatArray]:
        """Return, for a from 0 to `power`, each event time's weighted sum of fᵃ/D^`power`."""
        likelihood = self.likelihood
        terms, moments = likelihood.tie_weights / self.denominators**power, []
        for _ in range(power + 1):
            moments.append(likelihood.risk_sets.sum_over_events(terms))
            terms = terms * likelihood.tie_fractions
        return moments

    @cached_property
    def first_moments(self) -> list[FloatArray]:
        """The sums of 1/D and f/D. The first is the increment of the cumulative hazard."""
        return self._sum_moments(1)

    @cached_property
    def second_moments(self) -> list[FloatArray]:
        """The sums of 1/D², f/D² and f²/D²."""
        return self._sum_moments(2)

    @cached_property
    def _column_sums(self) -> tuple[FloatArray, FloatArray]:
        """S(ru) and E(ru), each with a row for each column."""
        risk_sets, u, risks = self.likelihood.risk_sets, self.likelihood.u, self.risks
        at_risk, tied = np.empty((2, len(u), len(risk_sets)))

        def sum_column(index: int) -> None:
            at_risk[index], tied[index] = risk_sets.sum_at_risk_and_tied(u[index] * risks)

        map_in_threads(sum_column, range(len(u)), len(risks))
        return at_risk, tied

    def _combine_column_sums(self, moments: list[FloatArray], index: int = 0) -> FloatArray:
        at_risk, tied = self._column_sums
        return at_risk * moments[index] - tied * moments[index + 1]

    @cached_property
    def hazard_gradients(self) -> FloatArray:
        """For each column and event time, the hazard increment times the risk set's mean."""
        return self._combine_column_sums(self.second_moments)

    @cached_property
    def risk_set_means(self) -> FloatArray:
        """For each column and event time, the mean that the events there are compared with."""
        return self._combine_column_sums(self.first_moments) / self.likelihood.total_event_weights

    def _integrate(self, increments: FloatArray, tie_corrections: FloatArray) -> FloatArray:
        """Return each row's risk times the sum of `increments` over its follow-up."""
        risk_sets = self.likelihood.risk_sets
        sums = risk_sets.sum_over_follow_up(increments)
        sums[risk_sets.event_rows] -= tie_corrections[risk_sets.event_indices]
        return sums * self.risks

    def _compute_expected_events(self, time_factor: FloatArray | None) -> FloatArray:
        if time_factor is None:
            return self.expected_events
        return self._integrate(*(moment * time_factor for moment in self.first_moments))

    def _get_observed_events(self, time_factor: FloatArray | None) -> FloatArray:
        weights, last = self.likelihood.event_weights, self.likelihood.risk_sets.last
        return weights if time_factor is None else weights * np.append(time_factor, 0)[last]

    @cached_property
    def expected_events(self) -> FloatArray:
        """Each row's cumulative hazard over its follow-up, times its weight."""
        return self._integrate(*self.first_moments)

    @cached_property
    def score(self) -> FloatArray:
        return self.compute_score()

    @cached_property
    def information(self) -> FloatArray:
        return self.compute_information()

    def compute_score(self, time_factor: FloatArray | None = None) -> FloatArray:
        """Return the gradient of the log-likelihood, with `time_factor` applied."""
        observed = self._get_observed_events(time_factor)
        return self.likelihood.u @ (observed - self._compute_expected_events(time_factor))

    def compute_information(self, time_factor: FloatArray | None = None) -> FloatArray:
        """Return the negative Hessian of the log-likelihood, with `time_factor` applied."""
        u, expected = self.likelihood.u, self._compute_expected_events(time_factor)
        information: FloatArray = reduce_in_threads(
            lambda rows: (u[:, rows] * expected[rows]) @ u[:, rows].T,
            np.add,
            iter_row_blocks(len(expected), len(u)),
            len(expected),
        )
        at_risk, tied = self._column_sums
        factor = 1.0 if time_factor is None else time_factor
        information -= (self.hazard_gradients * factor) @ at_risk.T
        information += (self._combine_column_sums(self.second_moments, 1) * factor) @ tied.T
        return (information + information.T) / 2

    def iter_score_residuals(
        self, time_factor: FloatArray | None = None, directions: FloatArray | None = None
    ) -> Iterator[FloatArray]:
        """Yield every row's weighted share of `compute_score(time_factor)`, for each column.

        `directions` replaces the columns by these combinations of them, one in each row.
        """
        u, last = self.likelihood.u, self.likelihood.risk_sets.last
        observed = self._get_observed_events(time_factor)
        martingale_residuals = observed - self._compute_expected_events(time_factor)
        factor = 1.0 if time_factor is None else time_factor
        corrections = self._combine_column_sums(self.second_moments, 1)
        for direction in np.eye(len(u)) if directions is None else directions:
            residuals = (direction @ u) * martingale_residuals
            residuals -= observed * np.append(direction @ self.risk_set_means, 0)[last]
            yield residuals + self._integrate(
                direction @ self.hazard_gradients * factor, direction @ corrections * factor
            )
