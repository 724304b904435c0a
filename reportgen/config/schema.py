"""The type, default and description of every config key, except those in `sources.py`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
)

from reportgen.config.conditions import validate_condition
from reportgen.config.formats import validate_output_path
from reportgen.config.goals import GoalSetting
from reportgen.config.paths import expand_environment_variables
from reportgen.config.settings import (
    BaselineConfig,
    BootstrapConfig,
    ComparisonModelConfig,
    FamilyName,
    ImputationConfig,
    InversePredictionConfig,
    RepeatedConfig,
    SelectionConfig,
    StandardErrorsConfig,
    StandardErrorsSetting,
    SurveyConfig,
    TableSettings,
    ValidationConfig,
    VariableConfig,
)
from reportgen.config.sources import DataSetting, DataSource, PredictSource, PredictSourceSetting
from reportgen.config.values import (
    ConfigModel,
    ExpandedPath,
    Label,
    Labels,
    LocalPath,
    Probability,
    RowNumber,
    wrap_in_list,
)

SectionName = Literal[
    "overview",
    "data",
    "descriptives",
    "importance",
    "inverse_prediction",
    "optimum",
    "mediation",
    "visits",
    "survival",
    "time",
    "scatterplots",
    "correlations",
    "selection",
    "equation",
    "coefficients",
    "experiment",
    "instruments",
    "missing_data",
    "random_effects",
    "summary",
    "anova",
    "effects",
    "residual_plots",
    "assumptions",
    "proportional_hazards",
    "unusual",
    "box_cox",
    "best_subsets",
    "steps",
    "comparison",
    "validation",
    "predictions",
    "changes",
    "methods",
]
Estimation = Literal["reml", "ml"]
AdjustedSS = Literal["III", "II", "as_coded"]
MarginalMeans = Literal["observed", "balanced"]
MultipleComparisons = Literal["tukey", "dunnett", "holm", "bonferroni", "none"]


OutputPath = Annotated[ExpandedPath, AfterValidator(validate_output_path)]


def _expand_switch(value: object) -> object:
    """Convert true to a mapping of default settings, and false to None."""
    with suppress(ValidationError):
        return {} if TypeAdapter(bool).validate_python(value) else None
    return value


def _join_terms(value: object) -> object:
    return " + ".join(map(str, value)) if isinstance(value, list | tuple) else value


Terms = Annotated[Label, BeforeValidator(_join_terms, json_schema_input_type=str | list[str])]
Steps = (
    dict[Label, Terms]
    | Annotated[
        tuple[Terms, ...], BeforeValidator(wrap_in_list, json_schema_input_type=Terms | list[Terms])
    ]
)


NewRows = Annotated[tuple[dict[Label, Label | None], ...], Field(min_length=1)]


class Config(ConfigModel):
    """A reportgen config. Paths are relative to the config file."""

    title: Annotated[Label, AfterValidator(expand_environment_variables)] | None = None
    author: Label | None = None
    description: Label | None = Field(
        default=None, description="A paragraph printed under the title"
    )

    data: DataSetting
    formula: str = Field(description="response ~ predictor + predictor")
    family: FamilyName | None = Field(
        default=None, description="Default: logistic for a response of two categories, else linear"
    )
    trials: Label | None = Field(
        default=None, description="For logistic: the column that the response counts events out of"
    )
    estimation: Estimation | None = Field(
        default=None, description="For a linear mixed model. Default: reml"
    )
    focal_predictor: Label | None = Field(
        default=None, description="The treatment or exposure whose effect is the study's question"
    )
    variables: dict[Label, VariableConfig] = Field(
        default={}, description="Labels, units, types and levels"
    )

    time: Label | None = Field(
        default=None, description="The column of dates or periods that orders the rows"
    )
    where: str | None = Field(default=None, description="A condition that rows must meet")
    exclude_rows: Annotated[tuple[RowNumber, ...], BeforeValidator(wrap_in_list)] = Field(
        default=(), description="Data rows to leave out, counted from 1"
    )
    weights: Label | None = Field(
        default=None, description="Inverse-variance weights: a column or an expression"
    )
    frequencies: Label | None = Field(
        default=None, description="A column that says how many times each row counts"
    )
    repeated: RepeatedConfig | None = Field(
        default=None, description="A covariance between each subject's repeated measurements"
    )
    quadrature: int | None = Field(
        default=None,
        ge=1,
        le=100,
        description="Points for one random intercept in a logistic or count model; 1 is Laplace",
    )
    standard_errors: StandardErrorsSetting = "classical"
    survey: SurveyConfig | None = Field(
        default=None, description="The weights, strata and clusters of a survey sample"
    )
    bootstrap: Annotated[
        BootstrapConfig | None,
        BeforeValidator(_expand_switch, json_schema_input_type=bool | BootstrapConfig | None),
    ] = Field(default=None, description="Limits and tests from resampling: true, or its settings")
    imputation: Annotated[
        ImputationConfig | None,
        BeforeValidator(_expand_switch, json_schema_input_type=bool | ImputationConfig | None),
    ] = Field(default=None, description="Multiple imputation of predictors: true, or its settings")
    alpha: Probability = Field(
        default=0.05, description="The level of tests; intervals cover 1 − alpha"
    )
    adjusted_ss: AdjustedSS = Field(
        default="III", description="The kind of adjusted sums of squares"
    )
    marginal_means: MarginalMeans = Field(
        default="observed",
        description="Whether adjusted means average over the fitted rows or a balanced grid",
    )
    unadjusted: bool = Field(
        default=False, description="Whether to fit each predictor alone, beside its adjusted effect"
    )
    subgroups: Labels = Field(
        default=(),
        description="Factors or conditions in whose groups the focal effect is estimated",
    )
    mediators: Labels = Field(
        default=(),
        description="Columns through which the focal predictor acts, or a formula for each",
    )
    multiple_comparisons: MultipleComparisons = Field(
        default="tukey", description="The adjustment of the comparisons between a factor's levels"
    )

    observation_name: Annotated[Labels, Field(max_length=2)] = Field(
        default=(), description="What sentences call the rows: a plural, or [singular, plural]"
    )
    describe: Labels = Field(
        default=(), description="The columns in Table 1. Default: those of the formula"
    )
    describe_by: Label | None = Field(
        default=None, description="The column whose groups Table 1 describes"
    )
    selection: SelectionConfig | None = None
    best_subsets: bool = False
    steps: Steps = Field(
        default=(), description="The terms of each step of a hierarchical regression"
    )
    compare: dict[Label, str | ComparisonModelConfig] = Field(
        default={}, description="Other models, each a formula or its own settings, under its name"
    )
    table: TableSettings | None = None
    predict: NewRows | PredictSourceSetting | None = Field(
        default=None, description="Rows to predict, or a file of them"
    )
    # Pydantic has a method named validate.
    validation: ValidationConfig | None = Field(
        default=None, alias="validate", description="A test of the model on other rows"
    )
    importance: bool = Field(default=False, description="Whether to divide R² among the variables")
    optimize: dict[Label, GoalSetting] = Field(
        default={}, description="The goal for each response, for which the best settings are found"
    )
    inverse_prediction: InversePredictionConfig | None = Field(
        default=None, description="A predictor's value for a given response"
    )
    box_cox: bool = False
    hypotheses: Labels = Field(default=(), description="Tests such as SI = 0.1")

    layout: Literal["full", "paper", "brief"] = Field(
        default="full", description="The length and audience of the report. `sections` overrides it"
    )
    sections: (
        Annotated[tuple[SectionName, ...], BeforeValidator(wrap_in_list), Field(min_length=1)]
        | None
    ) = Field(default=None, description="The sections to print, in order. Default: all that apply")
    style: Literal["standard", "apa"] = "standard"
    page: Literal["A4", "Letter"] = "A4"
    css: LocalPath | None = Field(
        default=None, description="A style sheet, applied after the default"
    )
    template: LocalPath | None = Field(
        default=None, description="A Jinja template that extends the default"
    )

    by: Labels = Field(
        default=(), description="Write one report for each level of this column, or of these"
    )
    baseline: BaselineConfig | None = Field(
        default=None, description="Test drift against the rows up to a time, not the last run"
    )
    fail_on: Annotated[
        tuple[Annotated[Label, AfterValidator(validate_condition)], ...],
        BeforeValidator(wrap_in_list, json_schema_input_type=str | list[str]),
    ] = Field(default=(), description="For exit status 3: assumptions, drift, r_squared < 0.7")
    output: Annotated[
        tuple[OutputPath, ...],
        BeforeValidator(wrap_in_list, json_schema_input_type=str | list[str]),
    ] = Field(default=(), description="Files to write, with {name}, {response}, {group} and {date}")

    @property
    def clusters(self) -> tuple[str, ...]:
        errors = self.standard_errors
        return errors.cluster if isinstance(errors, StandardErrorsConfig) else ()

    @property
    def weight_column(self) -> str | None:
        """The column of sampling weights under `survey`, and otherwise that of `weights`."""
        return self.survey.weights if self.survey else self.weights

    @property
    def effective_layout(self) -> str:
        """The value of `layout`, or "full" if `sections` overrides it."""
        return "full" if self.sections else self.layout

    @property
    def table_settings(self) -> TableSettings:
        settings = self.table or TableSettings()
        if self.effective_layout == "paper" and "name" not in settings.model_fields_set:
            return settings.model_copy(update={"name": "Main model"})
        return settings

    @property
    def sets_standard_errors(self) -> bool:
        """Whether `standard_errors` was given. If not, weights can imply HC1."""
        return "standard_errors" in self.model_fields_set

    def with_comparison_model(self, name: str) -> Self:
        """Return a copy with the settings of the model `name` under `compare` applied."""
        comparison_model = self.compare[name]
        if isinstance(comparison_model, str):
            return self.model_copy(update={"formula": comparison_model})
        overridden_keys = (
            key
            for key, value in comparison_model
            if value != ComparisonModelConfig.model_fields[key].default
        )
        overrides = {key: getattr(comparison_model, key) for key in overridden_keys}
        if self.survey and overrides.keys() & {"weights", "standard_errors"}:
            # The model has its own errors, and keeps the sampling weights unless it sets others.
            overrides = {"survey": None, "weights": self.survey.weights} | overrides
        if "standard_errors" in overrides:
            overrides["bootstrap"] = None
        return self.model_copy(update=overrides)

    @property
    def sources(self) -> list[DataSource]:
        candidates = (self.data, self.predict, self.validation and self.validation.data)
        return [source for source in candidates if isinstance(source, DataSource)]

    @property
    def scored_path(self) -> Path | None:
        return self.predict.save if isinstance(self.predict, PredictSource) else None

    @property
    def input_files(self) -> list[Path]:
        """Every input path, including glob patterns and directories, which can match new files."""
        data = (file for source in self.sources for file in (*source.paths, *source.files))
        return [path for path in dict.fromkeys((*data, self.css, self.template)) if path]

    def to_portable_dict(self) -> dict[str, Any]:
        """Return the settings that define the analysis, without directories, URLs or queries."""
        dumped = self.model_dump(mode="json", exclude_defaults=True, by_alias=True)
        settings = remove_private_keys(dumped)
        # `verify` identifies a report from before release 3.0.0 by the absence of this key.
        settings["marginal_means"] = self.marginal_means
        if self.sets_standard_errors:
            settings.setdefault("standard_errors", "classical")
        for parent, key, source in (
            (settings, "data", self.data),
            (settings, "predict", self.predict),
            (settings.get("validate", {}), "data", self.validation and self.validation.data),
        ):
            if isinstance(source, DataSource) and (names := [path.name for path in source.paths]):
                parent[key]["path"] = names if source.is_concatenated else names[0]
        return settings


def remove_private_keys(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` without the keys that a PDF never embeds and `verify` never accepts."""
    public = {
        k: v for k, v in settings.items() if k not in ("css", "template", "output", "fail_on")
    }
    for key in ("data", "predict"):
        if isinstance(public.get(key), dict):
            public[key] = {
                k: v for k, v in public[key].items() if k not in ("url", "query", "save")
            }
    if isinstance(public.get("validate"), dict):
        public["validate"] = remove_private_keys(public["validate"])
    return public
