"""The config's settings that affect a fit or its inference."""

from dataclasses import field, replace
from typing import TYPE_CHECKING, Self

from reportgen.config.schema import AdjustedSS, Estimation, MarginalMeans, MultipleComparisons
from reportgen.config.settings import BootstrapConfig, CovarianceStructureName
from reportgen.immutable import immutable

if TYPE_CHECKING:
    from reportgen.formula.survey_design import SurveyDesign
    from reportgen.formula.time_index import TimeIndex


@immutable
class CovarianceType:
    """What the standard errors assume. `kind` is classical, HC0 to HC3, cluster or hac.

    It is "survey" or "bootstrap" where that method of inference supplies the covariance.
    """

    kind: str = "classical"
    clusters: tuple[str, ...] = ()  # one column or two
    lags: int = 0
    # Whether `standard_errors` was omitted, so that `fit_model` may replace `kind`.
    is_default: bool = field(default=False, compare=False)

    @property
    def is_robust(self) -> bool:
        return self.kind != "classical"


@immutable
class RepeatedMeasures:
    """The columns of a repeated-measures design, by exact name, and its covariance structure."""

    subject: str
    time: str
    covariance: CovarianceStructureName
    has_declared_order: bool = False  # whether the config lists the levels of `time`


@immutable
class ModelOptions:
    """Settings for one model. A `family` of None is inferred from the response."""

    alpha: float = 0.05
    adjusted_ss: AdjustedSS = "III"
    cov_type: CovarianceType = field(default_factory=CovarianceType)
    family: str | None = None
    quadrature: int | None = None  # points for a mixed model with a link; None for the default
    repeated: RepeatedMeasures | None = None
    marginal_means: MarginalMeans = "observed"
    focal_predictor: str | None = None  # the column whose effects average over the fitted rows
    estimation: Estimation | None = None  # of variance parameters; None is the default
    multiple_comparisons: MultipleComparisons = "tukey"
    time: "TimeIndex | None" = None
    survey: "SurveyDesign | None" = None
    bootstrap: BootstrapConfig | None = None

    def without_bootstrap(self) -> Self:
        """Return the options with sandwich errors in place of a bootstrap, for a trial fit."""
        if self.bootstrap is None:
            return self
        cov_type = replace(self.cov_type, kind="cluster" if self.cov_type.clusters else "HC1")
        return replace(self, cov_type=cov_type, bootstrap=None)
