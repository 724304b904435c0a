"""The capability of a model of repeated measures, without its engine."""

from abc import abstractmethod
from typing import Self

from reportgen.arrays import FloatArray
from reportgen.models.capabilities import HasConditionalFit
from reportgen.models.repeated.schedule import Schedule


class HasRepeatedMeasures(HasConditionalFit):
    """Has a covariance between the errors of one subject at different times."""

    description = "repeated measures"
    schedule: Schedule

    @property
    @abstractmethod
    def residual_covariance(self) -> FloatArray:
        """The covariance between the schedule's times, for rows whose weight is 1."""

    @property
    @abstractmethod
    def structure_label(self) -> str:
        """The words before "covariance"."""

    @property
    @abstractmethod
    def covariance_parameter_count(self) -> int: ...

    @abstractmethod
    def compute_subject_distances(self) -> FloatArray:
        """Return each subject's Cook's distance, with the covariance held at its estimate."""

    @abstractmethod
    def compare_precision(self, other: Self) -> float:
        """Return the largest factor by which a standard error differs in `other`, either way.

        `other` is a fit of the same design. Every combination of the coefficients counts.
        """
