"""The family record and capability of generalised linear models, without their engine."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.models.base import Family
from reportgen.models.capabilities import HasLikelihood, HasResiduals, HasSeparation
from reportgen.models.glm.likelihoods import Likelihood, NegativeBinomial
from reportgen.models.qr_model import QRModel
from reportgen.models.roc import RocCurve, compute_roc_curve


@immutable(kw_only=True)
class GLMFamily(Family):
    """A family of generalised linear models with this `likelihood`."""

    likelihood: Likelihood

    def build_likelihood(self, theta: float | None) -> Likelihood:
        """Return the likelihood of a stored fit, whose dispersion parameter was `theta` or none."""
        return self.likelihood if theta is None else NegativeBinomial(self.likelihood.link, theta)


class HasDistribution(HasResiduals, HasLikelihood, HasSeparation):
    """Has a distribution of events, counts or amounts for each row, at its `linear_predictor`."""

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood: ...

    @property
    @abstractmethod
    def leverage(self) -> FloatArray:
        """The derivative of each row's fitted value by its response."""

    @property
    def trials(self) -> FloatArray | float:
        return 1.0 if self.design.trials is None else self.design.trials

    @cached_property
    def is_binary(self) -> bool:
        """Whether each row is a single trial."""
        return self.family.response_type.has_trials and bool(np.all(self.trials == 1))

    @cached_property
    def is_discrete(self) -> bool:
        """Whether the response is events or whole counts, whose mean fixes their variance."""
        response_type = self.family.response_type
        return response_type.is_discrete and not response_type.needs_robust_errors(self.design)

    @property
    def has_exact_distribution(self) -> bool:
        """Whether `compute_cdf_bounds` applies. It does not to a Poisson model of fractions."""
        return self.is_discrete

    def compute_cdf_bounds(self, rows: slice | list[int]) -> tuple[FloatArray, FloatArray]:
        """Return P(Y < y) and P(Y ≤ y) for the observed response y of each of `rows`."""
        y, eta = self.design.y[rows], self.linear_predictor[rows]
        trials = 1.0 if self.design.trials is None else self.design.trials[rows]
        p_below = self.likelihood.compute_cdf(np.maximum(y - 1, 0), trials, eta)
        return np.where(y > 0, p_below, 0), self.likelihood.compute_cdf(y, trials, eta)

    def compute_zero_probabilities(self) -> FloatArray:
        """Return the probability that each row has no event."""
        return self.likelihood.compute_cdf(np.zeros(self.n), self.trials, self.linear_predictor)


class HasDeviance(QRModel, HasDistribution):
    """Has a deviance for each submodel."""

    @property
    @abstractmethod
    def deviance(self) -> float: ...

    @property
    @abstractmethod
    def deviance_residuals(self) -> FloatArray: ...

    @property
    @abstractmethod
    def mean(self) -> FloatArray:
        """The fitted mean of each row, for one trial where there are trials."""

    @cached_property
    def roc(self) -> RocCurve:
        """The ROC curve of the fitted rows, which is defined if `is_binary`."""
        return compute_roc_curve(self.linear_predictor, self.design.y, self.design.weights)

    @property
    def has_dispersion_parameter(self) -> bool:
        """Whether a refit estimates a parameter of the variance, which `fit_submodel` does not."""
        return not self.is_discrete

    @abstractmethod
    def fit_submodel(self, columns: Sequence[int]) -> tuple[int, float]:
        """Return the rank and deviance of the model of these `columns` of the triangle.

        Any dispersion parameter is held at this model's estimate.
        """

    def prefit_submodels(self, column_sets: Iterable[Sequence[int]]) -> None:
        """Prepare for a call of `fit_submodel` on each of `column_sets`, if that saves time."""
