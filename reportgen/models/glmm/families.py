"""The mixed model of each generalised linear family."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Family
from reportgen.models.glm.likelihoods import Likelihood, NegativeBinomial
from reportgen.models.glm.poisson_limit import HasPoissonLimit
from reportgen.models.glmm.conditional import LogisticRows, NegativeBinomialRows, PoissonRows
from reportgen.models.glmm.estimation import MarginalLikelihood
from reportgen.models.glmm.model import GeneralizedMixedModel
from reportgen.models.minimization import Minimum
from reportgen.models.options import ModelOptions

_MAX_LOGIT_SD = 10  # beyond it, a fit that classifies every row correctly is separated
_MIN_EXCESS_VARIANCE = 1e-4  # μ/θ at the mean count, below which θ counts as infinite


class LogisticMixedModel(GeneralizedMixedModel):
    """Events out of trials."""

    rows_class = LogisticRows

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` as `family` with `options`, unless it is separated within the groups."""
        model = super().fit(family, design, options, companions)
        # An approximate likelihood can have a maximum where the exact one rises for ever.
        variance = sum(
            effects.compute_row_variances(effects.design.columns).mean()
            for effects in model.random_effects
        )
        errors = model.residuals / model.trials
        if variance > _MAX_LOGIT_SD**2 and np.abs(errors).max() < 0.5:
            raise ReportError(
                f"the predictors and the groups together predict {design.formula.response.name} "
                "perfectly in every row (complete separation within groups), so the estimates "
                "are not finite. Remove any predictor that follows from the response, or add rows."
            )
        return model

    @property
    def residual_variance(self) -> float:
        """The variance of the logistic distribution."""
        return np.pi**2 / 3


class PoissonMixedModel(GeneralizedMixedModel):
    """Counts whose variance, given the random effects, is their mean."""

    rows_class = PoissonRows

    @property
    def theta(self) -> float:
        return np.inf

    @property
    def residual_variance(self) -> float:
        """The log-normal approximation of Nakagawa, Johnson and Schielzeth (2017)."""
        mean = np.average(self.design.y, weights=self.design.weights)
        return float(np.log1p(1 / mean + 1 / self.theta))


@immutable
class NegativeBinomialMixedModel(HasPoissonLimit, PoissonMixedModel):
    """Overdispersed counts. Without overdispersion it is the Poisson fit, and says so."""

    @classmethod
    def maximize_likelihood(
        cls, marginal: MarginalLikelihood, start: FloatArray, may_add_points: bool
    ) -> tuple[MarginalLikelihood, Minimum]:
        """Fit the Poisson `marginal` from `start`, and then θ if it improves the likelihood.

        The number of quadrature points may rise if `may_add_points`.
        """
        poisson, limit = super().maximize_likelihood(marginal, start, may_add_points)
        rows = poisson.rows
        marginal = replace(poisson, rows=NegativeBinomialRows(rows.y, rows.weights))
        large_log_theta = np.log(max(rows.y.mean(), 1) / _MIN_EXCESS_VARIANCE)
        log_thetas = np.arange(large_log_theta, -3, -2)
        starts = [np.array([*limit.point, log_theta]) for log_theta in log_thetas]
        values = [marginal.evaluate(point)[0] for point in starts]
        if min(values) >= limit.value:
            return poisson, limit
        return super().maximize_likelihood(marginal, starts[np.argmin(values)], may_add_points)

    @property
    def theta(self) -> float:
        is_estimated = self.marginal.rows.dispersion_count
        return float(np.exp(self.minimum.point[-1])) if is_estimated else np.inf

    @property
    def likelihood(self) -> Likelihood:
        poisson = super().likelihood
        return poisson if self.requested_family else NegativeBinomial(poisson.link, self.theta)
