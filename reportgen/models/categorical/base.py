"""The capabilities of models of categories, without their engines."""

from abc import abstractmethod
from itertools import pairwise

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.formula.response_categories import ResponseCategories
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel


@immutable
class ProbabilityDerivatives:
    """The probabilities of K categories in m rows, and their derivatives.

    Attributes:
        probabilities: K × m.
        by_predictors: K × E × m, by each of the model's E linear predictors.
        by_auxiliary: K × A, by each auxiliary parameter, as a weighted sum over the rows.
    """

    probabilities: FloatArray
    by_predictors: FloatArray
    by_auxiliary: FloatArray


class HasCategoryProbabilities(FittedModel):
    """Gives each row a probability for each category of the response.

    A combination of its parameters has the design's columns once for each linear predictor, and
    then any auxiliary parameters.
    """

    description = "a response with categories"

    @property
    def categories(self) -> ResponseCategories:
        assert self.design.categories is not None
        return self.design.categories

    @property
    def has_means(self) -> bool:
        return False

    @property
    @abstractmethod
    def is_ordered(self) -> bool:
        """Whether the model uses the order of the categories."""

    @property
    @abstractmethod
    def predictor_coef(self) -> FloatArray:
        """A row of finite coefficients for each linear predictor, which reproduce the fit."""

    @abstractmethod
    def compute_probabilities(self, eta: FloatArray) -> FloatArray:
        """Return the K × m probabilities for the E × m linear predictors `eta`."""

    @abstractmethod
    def differentiate_probabilities(
        self, eta: FloatArray, weights: FloatArray
    ) -> ProbabilityDerivatives:
        """Differentiate the probabilities at `eta`. `weights` sum the auxiliary derivatives."""

    @abstractmethod
    def compute_probability_jacobian(self, rows: FloatArray, eta: FloatArray) -> FloatArray:
        """Return the K × m × parameters derivatives for the design `rows`, which give `eta`."""

    @property
    @abstractmethod
    def fitted_probabilities(self) -> FloatArray:
        """The K × n probabilities of the fitted rows."""

    @abstractmethod
    def is_identified(self, rows: FloatArray) -> BoolArray:
        """Return whether each of the design `rows` satisfies the design's linear dependencies."""

    @property
    def category_codes(self) -> IntArray:
        """The index in `categories.levels` of each fitted row."""
        return self.design.y.astype(int)


@immutable
class CumulativeSplits:
    """Logistic fits of the response above and below several thresholds, for Brant's test.

    Attributes:
        thresholds: The index of each threshold.
        differences: The independent differences between the fits' slopes that are finite.
        covariance: The covariance of `differences`.
    """

    thresholds: list[int]
    differences: FloatArray
    covariance: FloatArray


class HasThresholds(HasCategoryProbabilities):
    """Has one linear predictor, and a threshold between each pair of adjacent categories."""

    @property
    def threshold_names(self) -> list[str]:
        levels = self.categories.levels
        return [f"{lower}|{upper}" for lower, upper in pairwise(levels)]

    @abstractmethod
    def fit_cumulative_splits(
        self, has_sampling_weights: bool, cluster_codes: IntArray | None
    ) -> CumulativeSplits | None:
        """Fit separate slopes at each threshold; return None if too few have enough rows.

        The covariance is a sandwich if `has_sampling_weights`, or if there are `cluster_codes`.
        """

    @abstractmethod
    def fit_unordered_model(self) -> HasCategoryProbabilities:
        """Fit the multinomial model of the same design, or raise a ReportError."""


class HasEquations(HasCategoryProbabilities):
    """Has a linear predictor for each of `design.equations`, so a design row is no estimand."""

    @abstractmethod
    def get_equation(self, outcome: str) -> "EquationModel":
        """Return the equation of the category `outcome`, as a model of one linear predictor."""


@immutable
class EquationModel(FittedModel):
    """The equation of `outcome` in `parent`, whose contrasts and slopes are estimated as usual."""

    parent: HasEquations
    outcome: str

    @property
    def parent_indices(self) -> slice:
        """The indices of this equation's coefficients among those of `parent`."""
        width = len(self.design.coefficient_names)
        start = width * self.parent.design.equations.index(self.outcome)
        return slice(start, start + width)
