"""What only some models can supply. A model declares a capability by inheriting its class.

Sections, checks, inference methods and config keys name the capabilities that they need. These are
abstract base classes, because a structural check would have to evaluate the lazy properties.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, TypeVar, cast

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.dataset import Column
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.linalg.demeaning import FixedEffect

_Capable = TypeVar("_Capable", bound=FittedModel)


class HasLikelihood(FittedModel):
    """Fitted by maximum likelihood, so that nested models have a likelihood-ratio test."""

    description = "a likelihood"

    @property
    @abstractmethod
    def log_likelihood(self) -> float: ...


class HasRestrictedFits(HasLikelihood):
    """Can maximise its likelihood under linear restrictions, which tests terms without a basis."""

    @property
    def has_affordable_refits(self) -> bool:
        """Whether a refit for each term takes a few seconds at most. If not, tests are Wald's."""
        return True

    @abstractmethod
    def compute_deviance_increase(self, directions: FloatArray) -> float:
        """Refit with the linear map's effects held at 0 along the orthonormal `directions`.

        Return twice the fall in the log-likelihood, or NaN if the refit does not converge.
        """


@immutable
class ParameterDraw:
    """A posterior draw of a model's parameters, at which its rows have the linear predictor `eta`.

    `rng` draws any further parameters, such as a baseline hazard.
    """

    coef: FloatArray
    dispersion: float
    eta: FloatArray
    rng: np.random.Generator


RowLikelihood = Callable[[IntArray, FloatArray], FloatArray]
"""Maps row indices, and a linear predictor for each, to log-likelihoods up to a constant."""


class HasRowLikelihood(FittedModel):
    """Has independent rows, each with a likelihood of its response given its linear predictor."""

    description = "a likelihood for each row"

    @property
    def finite_coef(self) -> FloatArray:
        """Finite values of `parameter_estimates` that reproduce every fitted value."""
        return get_limiting_coef(self)

    def get_design_coef(self, coef: FloatArray) -> FloatArray:
        """Return the part of `coef` that multiplies the design; a column for each of several η."""
        return coef

    @abstractmethod
    def build_row_likelihood(self, draw: ParameterDraw) -> RowLikelihood:
        """Return the likelihood of the fitted rows at the parameters of `draw`."""


class HasResiduals(FittedModel):
    """Has a fitted mean and a residual for each row."""

    description = "a fitted mean for each row"

    @property
    @abstractmethod
    def residuals(self) -> FloatArray:
        """Observed minus fitted values."""

    @property
    @abstractmethod
    def pearson_residuals(self) -> FloatArray:
        """Residuals scaled so that their variance is the dispersion."""

    @cached_property
    def fitted(self) -> FloatArray:
        return self.design.y - self.residuals

    @cached_property
    def linear_predictor(self) -> FloatArray:
        return self.fitted


class HasLeverage(FittedModel):
    """Has each row's leverage, which HC2 and HC3 need."""

    @property
    @abstractmethod
    def leverage(self) -> FloatArray:
        """NaN where `leverage_unavailable_reason` is set."""

    @property
    def leverage_unavailable_reason(self) -> str:
        """Why this design has no leverages, as a clause; empty if it has them."""
        return ""

    @property
    @abstractmethod
    def unit_leverage_mask(self) -> BoolArray:
        """The rows that are fitted exactly whatever their response is."""


class HasInfluence(HasResiduals, HasLeverage):
    """Has each row's first-order influence on the coefficients."""

    @property
    @abstractmethod
    def working_weights(self) -> FloatArray | None:
        """The weights of the equivalent least-squares problem; None if all are 1."""

    @abstractmethod
    def compute_row_loadings(self, row_indices: IntArray) -> FloatArray:
        """Return the linear map's loadings for the fitted rows at `row_indices`."""


@immutable
class Scores:
    """Each row's contribution to the estimating equations, in whitened coordinates.

    Row i's score is column i of `blocks` times `residuals[i]`. A large factor may be left out of
    `blocks`: then the normalised dummies of `sparse_factor` come first, and `rotation` maps these
    coordinates to those of the linear map.
    """

    blocks: Iterable[tuple[slice, FloatArray]]
    residuals: FloatArray
    sparse_factor: FixedEffect | None = None
    rotation: FloatArray | None = None


class HasScores(FittedModel):
    """Has a score for each row, which sandwich standard errors need."""

    description = "a score for each row"
    # If false, clustered errors have no factor G/(G − 1), and weights imply HC0 and not HC1.
    has_small_sample_factors: ClassVar[bool] = True

    @abstractmethod
    def compute_scores(self, allow_sparse: bool) -> Scores:
        """Return the scores. Only if `allow_sparse` may they have a `sparse_factor`."""


class HasScoreResiduals(FittedModel):
    """Has no mean, but residuals that are uncorrelated between independent rows."""

    @abstractmethod
    def compute_score_residuals(self) -> FloatArray:
        """Return one or more series of weighted residuals, with a column for each fitted row."""


ShiftDerivatives = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
"""Returns the score and information matrix at a shift of the effects, all whitened."""


class HasResampleLikelihood(HasScores):
    """Can differentiate the likelihood of a resample, which costs a fraction of a refit."""

    @abstractmethod
    def build_resample_derivatives(self, counts: IntArray) -> ShiftDerivatives:
        """Return the derivatives of the likelihood that has each fitted row `counts` times."""


class HasErrorVariance(FittedModel):
    """Has normal errors of an estimated variance, and so prediction intervals."""

    description = "normal errors"

    def compute_error_variance(
        self, weights: FloatArray | float, columns: Mapping[str, Column]
    ) -> FloatArray | float:
        """Return the variance of new rows about their means, given `weights` and data `columns`."""
        return self.dispersion / weights


class HasVarianceParameters(FittedModel):
    """Has a covariance that depends on m estimated parameters, and so Satterthwaite's df."""

    @property
    @abstractmethod
    def covariance_derivatives(self) -> FloatArray:
        """The derivative of the covariance of the linear map's r effects by each parameter.

        The shape is m × r × r. The map is held fixed, so the covariance is the dispersion times
        the identity only at the estimates. The dispersion counts among the parameters.
        """

    @property
    @abstractmethod
    def variance_parameter_covariance(self) -> FloatArray:
        """The m × m asymptotic covariance of the parameters, from the observed information."""


class HasConditionalFit(FittedModel):
    """Has dependent rows, which become independent given something that the fit estimates."""

    @abstractmethod
    def fit_conditional_model(self) -> FittedModel:
        """Fit the fixed terms alone, with what makes the rows dependent added to the offset."""


class HasSeparation(FittedModel):
    """Can predict some rows perfectly, which leaves coefficients with no finite estimate."""

    @property
    @abstractmethod
    def separated_mask(self) -> BoolArray:
        """The rows that a coefficient with no finite estimate predicts perfectly."""

    @property
    @abstractmethod
    def limiting_coef(self) -> FloatArray:
        """Finite coefficients that reproduce every fitted value; 0 for an aliased one."""


class HasAbsorbedEffects(FittedModel):
    """Fits the levels of some factors without giving them coefficients."""

    @classmethod
    @abstractmethod
    def drop_uninformative_rows(cls, design: Design) -> Design:
        """Return `design` without the rows that the effect of a level fits exactly."""

    @abstractmethod
    def is_absorbed(self, values: FloatArray) -> bool:
        """Return whether the absorbed factors account for `values`, one for each fitted row."""

    @property
    @abstractmethod
    def prediction_errors_unavailable_reason(self) -> str:
        """Why predictions have no standard errors, as a clause; empty if they have them."""

    @abstractmethod
    def predict_at_levels(
        self, rows: FloatArray, levels: Sequence[IntArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the linear predictor, less any offset, and the leverage of new design `rows`.

        `levels` has their codes for each absorbed factor, as in `Design.absorbed`.
        """


class HasWarnings(FittedModel):
    """Can detect signs that it is not the model that was intended."""

    @abstractmethod
    def iter_warnings(self) -> Iterator[tuple[str, str]]:
        """Yield a stable identifier and the text of each warning."""


class HasStatsmodelsResults(FittedModel):
    """Can be exported as a statsmodels results object."""

    description = "a fit made by statsmodels"

    @abstractmethod
    def to_statsmodels(self, vcov: FloatArray, test_df: float | None) -> Any:
        """Return the results on the raw columns, less aliased ones.

        Under robust errors they carry the covariance `vcov`, and tests on `test_df`.
        """


def get_separated_mask(model: FittedModel) -> BoolArray:
    """Return the separated rows of `model`, which are none unless it has that capability."""
    return model.separated_mask if isinstance(model, HasSeparation) else np.zeros(model.n, bool)


def get_limiting_coef(model: FittedModel) -> FloatArray:
    """Return finite coefficients that reproduce every fitted value of `model`."""
    return model.limiting_coef if isinstance(model, HasSeparation) else np.nan_to_num(model.coef)


def get_leverage_unavailable_reason(model: FittedModel) -> str:
    """Return why `model` has no leverages, as a clause; empty if it has them."""
    if isinstance(model, HasInfluence):
        return model.leverage_unavailable_reason
    return f"leverage is not computed for a {model.label} model"


def require_capability(
    model: FittedModel,
    capability: Callable[..., _Capable],
    setting: str,
    advice: str = "Remove this key.",
) -> _Capable:
    """Return `model` as the class `capability`, which the config key `setting` needs.

    If it lacks that, raise a ReportError that names both settings and ends with `advice`.
    """
    # The annotation is a Callable because mypy rejects an abstract class as a `type[...]`.
    assert isinstance(capability, type)
    assert issubclass(capability, FittedModel)
    if not isinstance(model, capability):
        raise ReportError(
            f"`{setting}` needs {capability.description}, which a {model.label} model "
            f"({model.defining_setting}) does not have. {advice}"
        )
    return cast(_Capable, model)
