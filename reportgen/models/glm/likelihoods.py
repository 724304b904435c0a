"""The distribution of one row's response, given its linear predictor η."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy import special

from reportgen.arrays import BoolArray, FloatArray
from reportgen.immutable import immutable
from reportgen.models.glm.links import LOGIT, compute_exp
from reportgen.models.scale import Link

_MIN_PROBABILITY = 1e-16


@immutable
class Likelihood(ABC):
    """A distribution with a link. `y` is a count, or a row's events divided by its trials."""

    link: Link

    statsmodels_name: ClassVar[str]  # of a class in statsmodels.genmod.families

    def build_statsmodels_family(self, **arguments: float) -> Any:
        """Return the same distribution and link in statsmodels, built with `arguments`."""
        from statsmodels.genmod import families  # a linear model starts sooner without it

        link = getattr(families.links, self.link.statsmodels_name)()
        return getattr(families, self.statsmodels_name)(link, **arguments)

    @abstractmethod
    def compute_variance(self, eta: FloatArray) -> FloatArray:
        """Return the variance of one count or trial at `eta`."""

    def compute_information(self, eta: FloatArray) -> FloatArray:
        """Return the expected information about `eta` in a row whose prior weight is 1."""
        derivative = self.link.derivative(eta)
        return derivative * (derivative / self.compute_variance(eta))

    def compute_derivatives(self, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the score of `y` by `eta`, and a positive curvature for Newton's step."""
        derivative = self.link.derivative(eta)
        ratio = derivative / self.compute_variance(eta)
        return (y - self.link.inverse(eta)) * ratio, derivative * ratio

    @abstractmethod
    def compute_deviances(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        """Return the unit deviance of each of `y` at `eta`."""

    def is_boundary(self, y: FloatArray) -> BoolArray:
        """Return which of `y` only an infinite η fits exactly."""
        return np.asarray(y == 0)

    @abstractmethod
    def compute_log_probability(
        self, events: FloatArray, trials: FloatArray | float, eta: FloatArray
    ) -> FloatArray:
        """Return the log probability of `events` out of `trials` at `eta`."""

    @abstractmethod
    def compute_cdf(
        self, events: FloatArray, trials: FloatArray | float, eta: FloatArray
    ) -> FloatArray:
        """Return the probability of at most `events` (0 or more) out of `trials` at `eta`."""


@immutable
class Binomial(Likelihood):
    """Events out of trials, with any link onto the unit interval."""

    statsmodels_name = "Binomial"

    def _compute_probabilities(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the probabilities of an event and of a non-event."""
        probability = np.clip(self.link.inverse(eta), _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        return probability, 1 - probability

    def _compute_trial_log_likelihood(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        probability, complement = self._compute_probabilities(eta)
        return np.asarray(y * np.log(probability) + (1 - y) * np.log(complement))

    def compute_variance(self, eta: FloatArray) -> FloatArray:
        """Return μ(1 − μ) at `eta`."""
        probability, complement = self._compute_probabilities(eta)
        return probability * complement

    def compute_deviances(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        """Return the deviance of one trial for each of `y` at `eta`."""
        saturated = 0 if self.is_boundary(y).all() else -special.entr(y) - special.entr(1 - y)
        deviances = 2 * (saturated - self._compute_trial_log_likelihood(y, eta))
        return np.asarray(np.maximum(deviances, 0))

    def is_boundary(self, y: FloatArray) -> BoolArray:
        """Return which of `y` are 0 or 1."""
        return np.asarray((y == 0) | (y == 1))

    def compute_log_probability(
        self, events: FloatArray, trials: FloatArray | float, eta: FloatArray
    ) -> FloatArray:
        """Return the log probability of `events` out of `trials` at `eta`."""
        if isinstance(trials, float):
            return self._compute_trial_log_likelihood(events, eta)
        log_coefficient = -np.log1p(trials) - special.betaln(events + 1, trials - events + 1)
        log_likelihood = trials * self._compute_trial_log_likelihood(events / trials, eta)
        return np.asarray(log_coefficient + log_likelihood)

    def compute_cdf(
        self, events: FloatArray, trials: FloatArray | float, eta: FloatArray
    ) -> FloatArray:
        """Return the probability of at most `events` out of `trials` at `eta`."""
        _, complement = self._compute_probabilities(eta)
        if isinstance(trials, float):
            return np.where(events < 1, complement, 1.0)
        tail = special.betainc(np.maximum(trials - events, 1), events + 1, complement)
        return np.where(events < trials, tail, 1.0)


@immutable
class Logistic(Binomial):
    """The binomial with a logit link, in forms that keep their digits when μ rounds to 1."""

    link: Link = LOGIT

    def _compute_probabilities(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        odds = compute_exp(eta)
        complement = 1 / (1 + odds)
        return odds * complement, complement

    def _compute_trial_log_likelihood(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        return np.asarray((y - (eta > 0)) * eta - np.log1p(np.exp(-np.abs(eta))))

    def compute_information(self, eta: FloatArray) -> FloatArray:
        """Return the information at `eta`, which for this link is the variance."""
        return self.compute_variance(eta)

    def compute_derivatives(self, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the score of `y` by `eta`, and the information."""
        probability, complement = self._compute_probabilities(eta)
        return y - probability, probability * complement


@immutable
class Poisson(Likelihood):
    """Counts whose variance is their mean."""

    statsmodels_name = "Poisson"

    def compute_variance(self, eta: FloatArray) -> FloatArray:
        """Return the mean at `eta`."""
        return self.link.inverse(eta)

    def compute_deviances(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        """Return the unit deviance of each of `y` at `eta`."""
        return np.asarray(2 * np.maximum(special.kl_div(y, self.link.inverse(eta)), 0))

    def compute_log_probability(
        self, events: FloatArray, trials: FloatArray | float, eta: FloatArray
    ) -> FloatArray:
        """Return the log probability of `events` at `eta`. `trials` is unused."""
        family = self.build_statsmodels_family()
        return np.asarray(family.loglike_obs(events, self.link.inverse(eta)))

    def compute_cdf(
        self, events: FloatArray, trials: FloatArray | float, eta: FloatArray
    ) -> FloatArray:
        """Return the probability of at most `events` at `eta`. `trials` is unused."""
        return np.asarray(special.pdtr(events, self.link.inverse(eta)))


@immutable
class NegativeBinomial(Poisson):
    """NB2, whose variance is μ + μ²/θ, with a log link."""

    theta: float

    statsmodels_name = "NegativeBinomial"

    def build_statsmodels_family(self, **arguments: float) -> Any:
        """Return statsmodels' family for this θ, built with any further `arguments`."""
        return super().build_statsmodels_family(alpha=1 / self.theta, **arguments)

    def compute_variance(self, eta: FloatArray) -> FloatArray:
        """Return μ + μ²/θ at `eta`."""
        mean = self.link.inverse(eta)
        return mean + mean**2 / self.theta

    def compute_deviances(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        """Return statsmodels' unit deviance of each of `y` at `eta`."""
        family = self.build_statsmodels_family()
        return np.asarray(family.resid_dev(y, self.link.inverse(eta)) ** 2)

    def compute_derivatives(self, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the score of `y` by `eta`, and the observed information."""
        mean = self.link.inverse(eta)
        variance_ratio = 1 + mean / self.theta
        return (y - mean) / variance_ratio, mean * (1 + y / self.theta) / variance_ratio**2

    def compute_cdf(
        self, events: FloatArray, trials: FloatArray | float, eta: FloatArray
    ) -> FloatArray:
        """Return the probability of at most `events` at `eta`. `trials` is unused."""
        probability = self.theta / (self.theta + self.link.inverse(eta))
        return np.asarray(special.betainc(self.theta, events + 1, probability))
