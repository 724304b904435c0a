"""The log-likelihood of each row given its linear predictor η, and its derivatives.

Integrating about the conditional modes makes the marginal likelihood depend on the curvature, so
its exact gradient needs the third derivative by η. The methods broadcast over leading axes of η.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import special

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.models.glm.links import MAX_ETA, compute_exp


@immutable
class ConditionalLikelihood(ABC):
    """Rows with a response `y` (per trial) and prior `weights`. Constant terms are omitted."""

    y: FloatArray
    weights: FloatArray

    dispersion_count: ClassVar[int] = 0

    def select_rows(self, rows: slice | IntArray | BoolArray) -> Self:
        """Return the likelihood of `rows` alone."""
        return replace(self, y=self.y[rows], weights=self.weights[rows])

    def with_dispersion(self, parameters: FloatArray) -> Self:
        """Return the likelihood at these `dispersion_count` `parameters`."""
        return self

    @abstractmethod
    def evaluate(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each row's log-likelihood at `eta`, and its score by η."""

    @abstractmethod
    def compute_curvature(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return minus the second derivative at `eta`, and the derivative of that by η."""

    def compute_derivatives(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the score and the curvature at `eta`, which are all that Newton's step needs."""
        return self.evaluate(eta)[1], self.compute_curvature(eta)[0]

    def differentiate_by_dispersion(
        self, eta: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the derivatives of the log-likelihood, score and curvature at `eta`."""
        zeros = np.zeros_like(eta)
        return zeros, zeros, zeros


class LogisticRows(ConditionalLikelihood):
    """Binomial rows with a logit link."""

    @cached_property
    def _non_event_weights(self) -> FloatArray:
        return self.weights * (1 - self.y)

    def evaluate(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each row's log-likelihood at `eta`, and its score by η."""
        # This is most of a fit's time, so the arrays are reused.
        total = np.minimum(eta, MAX_ETA)
        np.exp(total, out=total)
        total += 1
        score = self.weights / total
        score -= self._non_event_weights
        log_likelihood = np.maximum(np.log(total, out=total), eta, out=total)
        log_likelihood -= self.y * eta
        log_likelihood *= -self.weights
        return log_likelihood, score

    def compute_derivatives(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the score and the curvature at `eta`, without the cost of a logarithm."""
        complement = 1 / (1 + np.exp(np.minimum(eta, MAX_ETA)))
        weighted = self.weights * complement
        return weighted - self._non_event_weights, weighted * (1 - complement)

    def compute_curvature(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return minus the second derivative at `eta`, and the derivative of that by η."""
        odds = compute_exp(eta)
        complement = 1 / (1 + odds)
        curvature = self.weights * odds * complement**2
        return curvature, curvature * (2 * complement - 1)


class PoissonRows(ConditionalLikelihood):
    """Poisson rows with a log link, relative to the saturated model so as to keep the digits."""

    @cached_property
    def _log_y(self) -> FloatArray:
        return np.asarray(np.log(np.maximum(self.y, 1)))

    def evaluate(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each row's log-likelihood at `eta`, and its score by η."""
        score = self.weights * (self.y - compute_exp(eta))
        return self.weights * self.y * (eta - self._log_y) + score, score

    def compute_curvature(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return minus the second derivative at `eta`, and the derivative of that by η."""
        curvature = self.weights * compute_exp(eta)
        return curvature, curvature


@immutable
class NegativeBinomialRows(PoissonRows):
    """NB2 rows, which omit the same constant as Poisson rows. The parameter is log θ."""

    theta: float = 1.0

    dispersion_count = 1

    def with_dispersion(self, parameters: FloatArray) -> Self:
        """Return the likelihood whose log θ is the one item of `parameters`."""
        return replace(self, theta=float(np.exp(np.clip(parameters[0], -30, 30))))

    @cached_property
    def _constant(self) -> FloatArray:
        """log Γ(y + θ) − log Γ(θ) − y log θ + y, by the beta function, which suits a large θ."""
        counts, indices = np.unique(self.y, return_inverse=True)
        positive = np.maximum(counts, 1)
        log_ratio = special.gammaln(positive) - special.betaln(positive, self.theta)
        values = np.where(counts > 0, log_ratio + counts * (1 - np.log(self.theta)), 0)
        return np.asarray(values[indices])

    def evaluate(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each row's log-likelihood at `eta`, and its score by η."""
        y, theta, mean = self.y, self.theta, compute_exp(eta)
        kernel = y * (eta - self._log_y) - (y + theta) * np.log1p(mean / theta)
        score = (y - mean) / (1 + mean / theta)
        return self.weights * (kernel + self._constant), self.weights * score

    def compute_curvature(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return minus the second derivative at `eta`, and the derivative of that by η."""
        theta, mean = self.theta, compute_exp(eta)
        share = mean / (mean + theta)
        curvature = self.weights * (self.y + theta) * share * theta / (mean + theta)
        return curvature, curvature * (1 - 2 * share)

    def differentiate_by_dispersion(
        self, eta: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the derivatives of the log-likelihood, score and curvature at `eta` by log θ."""
        y, theta, mean = self.y, self.theta, compute_exp(eta)
        share, complement = mean / (mean + theta), theta / (mean + theta)
        digamma_difference = special.digamma(y + theta) - special.digamma(theta)
        score = (y - mean) * complement
        log_likelihood = theta * (digamma_difference - np.log1p(mean / theta)) - score
        curvature = share * complement * (theta + (y + theta) * (share - complement))
        weights = self.weights
        return weights * log_likelihood, weights * score * share, weights * curvature
