"""The schemas of the config's keys whose values are mappings."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    model_validator,
)

from reportgen.config.sources import DataSetting
from reportgen.config.values import (
    ConfigModel,
    Label,
    Labels,
    Probability,
    wrap_in_list,
)

CovarianceStructureName = Literal["unstructured", "ar1", "compound_symmetry"]
ColumnKind = Literal["numeric", "categorical", "date"]
STEPWISE_ALPHA = 0.15
_R_FAMILY_HINTS = {
    "binomial": "is written `family: logistic` here",
    "Gamma": "is written `family: gamma` here, and has a log link",
    "quasibinomial": "is not offered. Use `family: logistic` with `standard_errors: HC3`",
    "quasipoisson": "is not offered. Use `family: poisson` with `standard_errors: HC3`",
}


def _reject_r_family(value: object) -> object:
    if isinstance(value, str) and value in _R_FAMILY_HINTS:  # a spelling suggestion would mislead
        raise ValueError(f"R's {value} family {_R_FAMILY_HINTS[value]}")
    return value


# The registry in `models` holds the names, and rejects any other.
FamilyName = Annotated[str, BeforeValidator(_reject_r_family)]


class VariableConfig(ConfigModel):
    """How one column is read and named."""

    label: Label | None = Field(default=None, description="The name that the report prints")
    unit: Label | None = None
    type: ColumnKind | None = None
    missing: Labels | None = Field(
        default=None, description="This column's codes for a missing value; [] if it has none"
    )
    levels: Labels | dict[Label, Label] = Field(
        default=(), description="A factor's levels in order, or its codes with their names"
    )
    reference: Label | None = Field(
        default=None, description="The level that others are compared with"
    )
    at: Labels = Field(default=(), description="The values at which effects are shown")

    @property
    def declared_kind(self) -> ColumnKind | None:
        """The column's `type`, which levels or a reference imply."""
        return "categorical" if self.levels or self.reference is not None else self.type

    def get_level_name(self, level: str) -> str:
        """Return the name configured for the code `level`, or `level` itself if it has none."""
        names = self.levels if isinstance(self.levels, dict) else {}
        return level if level in names.values() else names.get(level, level)

    @model_validator(mode="after")
    def _validate_levels(self) -> Self:
        if (self.levels or self.reference is not None) and self.type in ("numeric", "date"):
            raise ValueError("only a categorical column has levels or a reference")
        if len(set(self.levels)) < len(self.levels):
            raise ValueError("levels lists a level twice. Remove the repeat")
        return self


class StandardErrorsConfig(ConfigModel):
    """Standard errors that allow for correlated rows."""

    cluster: Labels = Field(default=(), description="The column, or two, that group the rows")
    hac: int | None = Field(default=None, ge=0, description="The number of Newey–West lags")

    @model_validator(mode="after")
    def _validate_estimator(self) -> Self:
        if bool(self.cluster) == (self.hac is not None):
            raise ValueError("give one of cluster and hac")
        if len(self.cluster) > 2:
            raise ValueError("cluster takes one column or two. Keep the two that matter most")
        return self


StandardErrorsSetting = Literal["classical", "HC0", "HC1", "HC2", "HC3"] | StandardErrorsConfig


class RepeatedConfig(ConfigModel):
    """Measurements of each subject at several times, with one row for each measurement."""

    subject: Label = Field(description="The column that identifies the subject")
    time: Label = Field(description="The column of the visits or occasions")
    covariance: CovarianceStructureName = "unstructured"


class SurveyConfig(ConfigModel):
    """The columns that describe how a survey sample was drawn."""

    weights: Label | None = Field(default=None, description="The sampling weights")
    strata: Label | None = None
    clusters: Label | None = Field(
        default=None, description="The primary sampling units, whose ids are nested in the strata"
    )
    fpc: Label | None = Field(
        default=None,
        description="Each stratum's number of units in the population, or its sampling fraction",
    )

    @model_validator(mode="after")
    def _validate_columns(self) -> Self:
        if not any(name for _, name in self):
            raise ValueError("give at least one of weights, strata, clusters and fpc")
        return self


class BootstrapConfig(ConfigModel):
    """How rows or clusters are resampled."""

    resamples: int = Field(default=5_000, ge=200, le=100_000)
    interval: Literal["percentile", "bca"] = "percentile"
    seed: int = Field(default=1, ge=0, lt=2**32)


class ImputationConfig(ConfigModel):
    """How missing predictors are imputed."""

    count: int | None = Field(
        default=None,
        ge=2,
        le=1_000,
        description="Imputations. Default: the percentage of incomplete rows, and at least 20",
    )
    auxiliary: Labels = Field(default=(), description="Columns that only the imputation uses")
    seed: int = Field(default=1, ge=0, lt=2**32)


class SelectionConfig(ConfigModel):
    """How terms are chosen."""

    method: Literal["backward", "forward", "stepwise"]
    criterion: Literal["p", "aicc", "bic"] = "p"
    alpha_enter: Probability | None = None
    alpha_remove: Probability | None = None
    keep: Labels = Field(default=(), description="Terms that stay in every model")

    def get_thresholds(self, alpha: float) -> tuple[float, float]:
        """Return the p-value thresholds for entering and for removing a term.

        Both default to `STEPWISE_ALPHA` for stepwise selection, and otherwise to `alpha`.
        """
        default = STEPWISE_ALPHA if self.method == "stepwise" else alpha
        return self.alpha_enter or default, self.alpha_remove or default

    @model_validator(mode="after")
    def _validate_thresholds(self) -> Self:
        enter, remove = self.get_thresholds(STEPWISE_ALPHA)
        both_given = self.alpha_enter and self.alpha_remove
        if enter > remove and (self.method == "stepwise" or both_given):
            raise ValueError(
                f"alpha_enter ({enter}) is above alpha_remove ({remove}), so a term could enter "
                "and leave for ever. Lower alpha_enter or raise alpha_remove"
            )
        return self


def _parse_fold_count(value: object) -> object:
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,9}", value) else value


Folds = Annotated[
    Annotated[int, Field(ge=2, strict=True)] | str, BeforeValidator(_parse_fold_count)
]


class ValidationConfig(ConfigModel):
    """How the model is tested on rows that it was not fitted to."""

    folds: Folds | None = Field(
        default=None, description="A number of random folds, or a column whose levels are the folds"
    )
    holdout: str | None = Field(default=None, description="A condition that the test rows meet")
    data: DataSetting | None = Field(default=None, description="A file of test rows")
    rolling: int | None = Field(
        default=None,
        ge=1,
        description="The number of blocks of time, each predicted from earlier rows",
    )
    seed: int = Field(default=1, ge=0, lt=2**32, description="The seed for the random folds")

    @model_validator(mode="after")
    def _validate_method(self) -> Self:
        if sum(map(bool, (self.folds, self.holdout, self.data, self.rolling))) != 1:
            raise ValueError("give one of folds, holdout, data and rolling, such as `folds: 10`")
        return self


class BaselineConfig(ConfigModel):
    """The fixed reference rows of the drift tests."""

    until: Label = Field(description="The last date or period of the reference rows")


class InversePredictionConfig(ConfigModel):
    """The responses for which one predictor's value is estimated."""

    predictor: Label = Field(alias="for", description="The predictor to solve for")
    response: Annotated[
        tuple[FiniteFloat, ...],
        BeforeValidator(wrap_in_list, json_schema_input_type=float | list[float]),
        Field(min_length=1, max_length=2_000, description="The values of the response"),
    ]
    at: dict[Label, Label] = Field(default={}, description="The other predictors' values")
    interval: Literal["prediction", "confidence"] | None = Field(
        default=None, description="The band that gives the limits. Default: prediction, if any"
    )


class ComparisonModelConfig(ConfigModel):
    """A comparison model. It inherits any omitted setting from the report's main model."""

    formula: str | None = None
    family: FamilyName | None = None
    where: str | None = Field(
        default="", description="Replaces the main model's; null for all rows"
    )
    weights: Label | None = Field(default="", description="null for none")
    standard_errors: StandardErrorsSetting | None = None


class TableSettings(ConfigModel):
    """How the model comparison table is printed. Stars and digits apply to the steps table too."""

    name: Label = Field(default="This report", description="The column heading of the main model")
    order: Labels = Field(default=(), description="The models, from left to right")
    show: Labels = Field(default=(), description="The terms to print, in order. Default: all")
    stars: Annotated[
        tuple[Probability, ...], BeforeValidator(wrap_in_list), Field(max_length=4)
    ] = Field(
        default=(0.05, 0.01, 0.001), description="The p-value threshold for each star; [] for none"
    )
    ratios: bool = Field(
        default=False,
        description="Odds or rate ratios with their intervals, in place of their logs",
    )
    digits: Annotated[int, Field(ge=0, le=10)] | None = Field(
        default=None, description="Decimals. Default: those that the standard errors support"
    )
