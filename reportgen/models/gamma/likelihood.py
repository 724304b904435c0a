"""The gamma distribution with a log link, at a dispersion of 1."""

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.models.glm.likelihoods import Likelihood
from reportgen.models.glm.links import LOG
from reportgen.models.scale import Link


@immutable
class Gamma(Likelihood):
    """Positive amounts whose SD is proportional to their mean. `trials` is the shape, 1/φ."""

    link: Link = LOG

    statsmodels_name = "Gamma"

    def compute_variance(self, eta: FloatArray) -> FloatArray:
        """Return μ² at `eta`."""
        return self.link.inverse(eta) ** 2

    def compute_information(self, eta: FloatArray) -> FloatArray:
        """Return the expected information at `eta`, which is 1."""
        return np.ones_like(eta)

    def compute_derivatives(self, y: FloatArray, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the score of `y` by `eta`, and the observed information."""
        ratios = y / self.link.inverse(eta)
        return ratios - 1, ratios

    def compute_deviances(self, y: FloatArray, eta: FloatArray) -> FloatArray:
        """Return the unit deviance of each of `y` at `eta`."""
        log_ratios = np.log(y / self.link.inverse(eta))
        return np.asarray(2 * np.maximum(np.expm1(log_ratios) - log_ratios, 0))

    def compute_log_probability(
        self, events: FloatArray, trials: FloatArray | float, eta: FloatArray
    ) -> FloatArray:
        """Return the log density of the amounts `events` at `eta`, for the shape `trials`."""
        scaled = trials * events / self.link.inverse(eta)
        log_density = trials * np.log(scaled) - scaled - special.gammaln(trials)
        return np.asarray(log_density - np.log(events))

    def compute_cdf(
        self, events: FloatArray, trials: FloatArray | float, eta: FloatArray
    ) -> FloatArray:
        """Return the CDF at the amounts `events`, given `eta` and the shape `trials`."""
        return np.asarray(special.gammainc(trials, trials * events / self.link.inverse(eta)))
