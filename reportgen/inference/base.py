"""The interface of a method of inference."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Self

from reportgen.arrays import FloatArray, IntArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.estimands import CombinationsOfFit, Estimand, LinearCombinations
from reportgen.inference.estimates import EstimateTable, JointTest
from reportgen.inference.traits import InferenceTraits
from reportgen.models.base import FitStatistics, FittedModel

ScoreBlocks = Iterable[tuple[slice, FloatArray]]
"""Slices of the fitted rows, each with a matrix that has a column of scores for each row."""

ScoreCovarianceEstimator = Callable[[ScoreBlocks], tuple[FloatArray, int | None]]
"""Returns the covariance of the sum of scores over the rows, and its df (None for χ² tests)."""


@immutable
class CoefficientMeasure:
    """A further column of the coefficient table, with its JSON `key` and the table's `note`."""

    key: str
    header: str
    note: str
    values: FloatArray


@immutable
class Clustering:
    """The clusters within which a method of inference allows rows to be correlated."""

    codes: Sequence[IntArray] = ()  # for each cluster column, each fitted row's cluster
    untestable_terms: Sequence[int] = ()  # terms with a coefficient that rests on one cluster

    @property
    def count(self) -> int:
        """The number of clusters, in the column that has fewer; 0 without clustering."""
        return min((int(codes.max()) + 1 for codes in self.codes), default=0)


@immutable
class Inference(ABC):
    """Standard errors, limits and tests for the estimates of `model`."""

    model: FittedModel

    @abstractmethod
    def estimate(self, estimand: Estimand) -> EstimateTable:
        """Return each quantity of `estimand` with its standard error, df, limits and p-value."""

    @abstractmethod
    def test(self, estimand: Estimand) -> JointTest:
        """Test that every quantity of `estimand` is 0. The df is their rank."""

    @abstractmethod
    def test_terms(self, groups: Sequence[Collection[int]]) -> list[JointTest]:
        """Test dropping each of `groups` of terms. The df is the fall in rank."""

    @property
    @abstractmethod
    def overall_test(self) -> JointTest:
        """The test of all the terms, against a constant alone."""

    @property
    @abstractmethod
    def coefficients(self) -> EstimateTable: ...

    @property
    @abstractmethod
    def vcov(self) -> FloatArray:
        """The covariance of the coefficients; NaN for one that has no standard error."""

    @property
    def uses_likelihood_ratio(self) -> bool:
        """Whether `test_terms` compares the maximised likelihoods of the two models."""
        return False

    @property
    def parameter_vcov(self) -> FloatArray:
        """The covariance of the model's `parameter_estimates`; `vcov` if only that is known."""
        return self.vcov

    def refit(self, modify_design: Callable[[Design], Design]) -> Self:
        """Return this method for a refit of the model, to its design after `modify_design`."""
        return replace(self, model=self.model.refit(modify_design(self.model.design)))

    @property
    def unpooled(self) -> Sequence["Inference"]:
        """The inference from each completed data set that this one pools; otherwise itself."""
        return (self,)

    @property
    def fits(self) -> list[FittedModel]:
        return [inference.model for inference in self.unpooled]

    def average_over_fits(self, compute: Callable[[FittedModel], FloatArray]) -> FloatArray:
        """Return the mean over `fits` of `compute`, a statistic that has no standard error."""
        first, *others = map(compute, self.fits)
        return (first + sum(others)) / len(self.fits) if others else first

    def estimate_combinations(
        self, build_rows: Callable[[FittedModel], FloatArray]
    ) -> EstimateTable:
        """Estimate the combinations of coefficients that `build_rows` gives for each of `fits`."""
        if len(self.unpooled) > 1:
            return self.estimate(CombinationsOfFit(build_rows))
        return self.estimate(LinearCombinations(build_rows(self.model)))

    @property
    def missing_information(self) -> FloatArray | None:
        """Each coefficient's fraction of missing information; None unless values are imputed."""
        return None

    @property
    def traits(self) -> InferenceTraits:
        """How a report names this method, and which of its parts apply."""
        is_robust = self.model.options.cov_type.is_robust
        return InferenceTraits(covariance_name="robust" if is_robust else "")

    @property
    def fit_statistics(self) -> FitStatistics:
        """The measures of the fit that a report states under this method."""
        omitted = self.traits.omitted_statistics
        return {k: v for k, v in self.model.fit_statistics.items() if k not in omitted}

    @property
    def coefficient_measures(self) -> list[CoefficientMeasure]:
        return []

    @property
    def score_covariance_estimator(self) -> ScoreCovarianceEstimator | None:
        """What score tests of added columns must use; None if the model's own variance serves."""
        return None

    @property
    def clustering(self) -> Clustering:
        return Clustering()

    @property
    def notices(self) -> list[str]:
        """Sentences about standard errors that are missing or less certain than usual."""
        return []
