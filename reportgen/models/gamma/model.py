"""Gamma fits, whose dispersion is estimated, so that tests are t and F as in R's glm."""

from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.models.glm.absorbed import AbsorbedGLM
from reportgen.models.glm.model import GeneralizedLinearModel
from reportgen.models.glm.working_fit import WorkingFit


class HasGammaErrors(WorkingFit):
    """A fit in which a row's variance is φμ²/w, for the dispersion φ and its weight w."""

    @property
    def test_df(self) -> int:
        return self.df_residual

    @property
    def has_exact_distribution(self) -> bool:
        return not self.is_exact

    @property
    def parameter_count(self) -> int:
        return super().parameter_count + 1

    @cached_property
    def log_likelihood(self) -> float:
        """The log-likelihood with φ at the mean deviance, and the weights scaled as precisions."""
        shapes = self.design.prior_weights * self.n / self.deviance
        return float(self.likelihood.compute_log_probability(self.design.y, shapes, self.eta).sum())

    def compute_cdf_bounds(self, rows: slice | list[int]) -> tuple[FloatArray, FloatArray]:
        """Return P(Y < y) and P(Y ≤ y), which are equal, for the response y of each of `rows`."""
        shapes = np.asarray(self.design.prior_weights[rows] / self.dispersion)
        probabilities = self.likelihood.compute_cdf(self.design.y[rows], shapes, self.eta[rows])
        return probabilities, probabilities


class GammaModel(HasGammaErrors, GeneralizedLinearModel):
    """A gamma fit whose every term has coefficients."""


class AbsorbedGammaModel(HasGammaErrors, AbsorbedGLM):
    """A gamma fit within the levels of absorbed factors."""
