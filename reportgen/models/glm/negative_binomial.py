"""Negative binomial regression, whose dispersion parameter θ is estimated with the coefficients."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.models.base import Engine, FittedModel
from reportgen.models.glm.likelihoods import NegativeBinomial
from reportgen.models.glm.model import GeneralizedLinearModel
from reportgen.models.glm.newton import NewtonSolution, NewtonSolver, build_convergence_error
from reportgen.models.glm.poisson_limit import HasPoissonLimit

_MAX_ITERATIONS = 200
_THETA_RANGE = (1e-8, 1e6)


@immutable
class NegativeBinomialModel(HasPoissonLimit, GeneralizedLinearModel):
    """A negative binomial fit. Without overdispersion it is the Poisson fit, and says so."""

    @classmethod
    def find_start(cls, solver: NewtonSolver) -> tuple[NewtonSolver, NewtonSolution]:
        """Starting from the Poisson `solver`, estimate θ and the coefficients in turn."""
        poisson_start = solver.find_start()
        start, theta, link = poisson_start, np.inf, solver.likelihood.link
        for _ in range(_MAX_ITERATIONS):
            previous_theta, theta = theta, _estimate_theta(solver, link.inverse(start.eta))
            if np.isinf(theta):
                return solver, poisson_start
            theta_solver = replace(solver, likelihood=NegativeBinomial(link, theta))
            start = theta_solver.maximize_likelihood(start.effects, solver.null_start)
            # The larger θ is, the flatter its likelihood, and the fewer digits it has.
            if abs(previous_theta - theta) < 1e-9 * theta * (1 + theta):
                return theta_solver, start
        raise build_convergence_error()

    def refit_without_rows(self, row_indices: IntArray) -> Self:
        """Refit without `row_indices` from the beginning, since θ changes too."""
        return FittedModel.refit_without_rows(self, row_indices)

    @property
    def theta(self) -> float:
        return self.likelihood.theta if isinstance(self.likelihood, NegativeBinomial) else np.inf

    @property
    def has_dispersion_parameter(self) -> bool:
        return True

    @property
    def parameter_count(self) -> int:
        return super().parameter_count + isinstance(self.likelihood, NegativeBinomial)

    @property
    def engine(self) -> Engine:
        engine = super().engine
        if self.requested_family:
            return engine
        return replace(engine, description=f"{engine.description} reportgen also estimated θ.")


def _estimate_theta(solver: NewtonSolver, mean: FloatArray) -> float:
    """Return the maximum-likelihood θ for the fitted `mean`; infinite without overdispersion."""
    from scipy.optimize import brentq  # slow to import

    y, weights = solver.y, solver.weights
    counts, count_indices = np.unique(y, return_inverse=True)
    count_weights = np.bincount(count_indices, weights)

    def compute_score(log_theta: float) -> float:
        theta = np.exp(log_theta)
        count_part = count_weights @ (special.digamma(counts + theta) - special.digamma(theta))
        mean_part = (mean - y) / (mean + theta) - np.log1p(mean / theta)
        return float(count_part + weights @ mean_part)

    low, high = np.log(_THETA_RANGE)
    if weights @ ((y - mean) ** 2 - y) <= 0:  # the score for 1/θ, at 0
        return np.inf
    # Search upward, because rounding error swamps the score where θ is far beyond the counts.
    candidates = np.arange(0, high + np.log1p(mean.mean()), 2.0)
    upper_bound = next((bound for bound in candidates if compute_score(bound) < 0), None)
    if not compute_score(low) > 0:
        raise build_convergence_error()
    if upper_bound is None:
        return np.inf
    return float(np.exp(brentq(compute_score, low, upper_bound, xtol=1e-12)))
