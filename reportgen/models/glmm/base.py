"""The capability of a generalised linear mixed model, without its engine."""

from abc import abstractmethod

from reportgen.arrays import FloatArray
from reportgen.models.capabilities import HasRestrictedFits
from reportgen.models.glm.base import HasDistribution
from reportgen.models.random_effects import HasRandomEffects

MAX_REFIT_COST = 200_000  # rows × terms × random terms², at which the refits take a few seconds


class HasMarginalLikelihood(HasRandomEffects, HasDistribution, HasRestrictedFits):
    """Has a discrete distribution for each row, given random effects that are integrated out.

    Its fitted values, residuals and `linear_predictor` are at the conditional modes.
    """

    @property
    @abstractmethod
    def point_count(self) -> int:
        """The number of quadrature points; 1 for the Laplace approximation."""

    @abstractmethod
    def compute_mean_over_groups(self, eta: FloatArray, variances: FloatArray) -> FloatArray:
        """Return the mean response at `eta` plus normal effects of these `variances`."""

    @property
    def has_affordable_refits(self) -> bool:
        formula = self.design.formula
        return self.n * len(formula.terms) * len(formula.random) ** 2 <= MAX_REFIT_COST
