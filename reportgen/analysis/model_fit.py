"""The `ModelFit` class, which takes a report's inputs to its model, inference and effects."""

from functools import cached_property
from typing import TYPE_CHECKING

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.inputs.loading import Inputs
from reportgen.config.schema import Config
from reportgen.config.settings import StandardErrorsConfig
from reportgen.diagnostics.base import Diagnostics, build_diagnostics
from reportgen.errors import ReportError, attach_config_key
from reportgen.formatting import format_list
from reportgen.formula.design import Design, build_design
from reportgen.formula.parsing import find_terms
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.models.base import FittedModel
from reportgen.models.glmm.base import HasMarginalLikelihood
from reportgen.models.options import CovarianceType, ModelOptions
from reportgen.models.registry import fit_model, select_informative_rows

if TYPE_CHECKING:
    from reportgen.analysis.imputation.completion import Imputation
    from reportgen.analysis.selection.stepwise import SelectionPath


@immutable
class ModelFit:
    """The steps from `inputs` to the reported model. Each is computed on first access."""

    inputs: Inputs

    @property
    def config(self) -> Config:
        return self.inputs.config

    @cached_property
    def options(self) -> ModelOptions:
        setting = self.config.standard_errors
        if self.config.survey:
            cov_type = CovarianceType("survey")
        elif self.config.bootstrap:
            cov_type = CovarianceType("bootstrap", clusters=self.inputs.resolved.clusters)
        elif not isinstance(setting, StandardErrorsConfig):
            cov_type = CovarianceType(setting, is_default=not self.config.sets_standard_errors)
        elif setting.hac is None:
            cov_type = CovarianceType("cluster", clusters=self.inputs.resolved.clusters)
        else:
            cov_type = CovarianceType("hac", lags=setting.hac)
        return ModelOptions(
            self.config.alpha,
            self.config.adjusted_ss,
            cov_type,
            self.config.family,
            quadrature=self.config.quadrature,
            estimation=self.config.estimation,
            repeated=self.inputs.resolved.repeated,
            time=self.inputs.time_index,
            marginal_means=self.config.marginal_means,
            multiple_comparisons=self.config.multiple_comparisons,
            focal_predictor=self.inputs.resolved.focal_predictor,
            survey=self.inputs.survey_design if self.config.survey else None,
            bootstrap=self.config.bootstrap,
        )

    @cached_property
    def complete_rows(self) -> Sample:
        """The complete rows, including the singletons that a model with absorbed effects drops."""
        if self.imputation:
            return self.imputation.completed
        return _require_rows(self.inputs.select_sample())

    @cached_property
    def imputation(self) -> "Imputation | None":
        """The imputations; None without that key, or if no predictor is missing."""
        if not self.config.imputation:
            return None
        from reportgen.analysis.imputation.completion import impute_sample

        sample = _require_rows(self.inputs.select_sample())
        with attach_config_key("imputation"):
            return impute_sample(self.inputs, sample, self.options)

    @property
    def sample(self) -> Sample:
        return self.design.sample if self.inputs.resolved.formula.absorbed else self.complete_rows

    @cached_property
    def design(self) -> Design:
        """The design of the full formula, before any selection."""
        formula, roles = self.inputs.resolved.formula, self.inputs.resolved.roles
        with attach_config_key("formula"):
            design = build_design(formula, self.complete_rows, roles)
            if not formula.absorbed:
                return design
            sample = select_informative_rows(design, self.options)
            return design if sample is design.sample else build_design(formula, sample, roles)

    @cached_property
    def full_model(self) -> FittedModel:
        with attach_config_key("formula"):
            model = fit_model(self.design, self.options)
        _check_variance_settings(model, self.config)
        return model

    @cached_property
    def selection(self) -> "SelectionPath | None":
        setting, formula = self.config.selection, self.inputs.resolved.formula
        if setting is None:
            return None
        from reportgen.analysis.selection.least_squares import select_terms

        with attach_config_key("selection", "keep"):
            keep = [term for text in setting.keep for term in find_terms(formula, text)]
        if focal := self.inputs.resolved.focal_predictor:
            keep += formula.find_lowest_order_terms(focal)
        with attach_config_key("selection"):
            return select_terms(self.full_diagnostics.inference, setting, keep)

    @cached_property
    def model(self) -> FittedModel:
        """The reported model: the selected one under `selection`, otherwise the full model."""
        terms = self.selection.stages[-1].terms if self.selection else None
        if terms is None or len(terms) == len(self.design.formula.terms):
            return self.full_model
        return self.full_model.refit(self.design.select_terms(terms))

    @cached_property
    def full_diagnostics(self) -> Diagnostics:
        return build_diagnostics(self.full_model)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        if self.model is self.full_model:
            return self.full_diagnostics
        return build_diagnostics(self.model)

    @property
    def inference(self) -> Inference:
        return self.diagnostics.inference

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.diagnostics, self.inputs.resolved.at)


def _check_variance_settings(model: FittedModel, config: Config) -> None:
    """Raise a ReportError if a key of `config` does not suit the variance structure of `model`."""
    if (requested := model.options.estimation) and requested != model.estimation:
        raise ReportError(
            f"`estimation: {requested}` needs a linear model with a random term, such as (1 | g), "
            f"and this model is fitted by {model.engine.estimator}. Remove this key.",
            key=("estimation",),
        )
    if model.options.quadrature and not isinstance(model, HasMarginalLikelihood):
        raise ReportError(
            "`quadrature` needs a logistic or count model with a random term, such as "
            "(1 | g). Remove this key.",
            key=("quadrature",),
        )
    if "drift" in config.fail_on and model.drift_unavailable_reason:
        raise ReportError(
            f"the drift tests cannot score new rows, because {model.drift_unavailable_reason}. "
            "Remove drift from `fail_on`.",
            key=("fail_on",),
        )
    if "drift" in config.fail_on and model.estimation:
        raise ReportError(
            f"the drift tests cannot score new rows of a {model.label} model with correlated "
            "rows. Remove drift from `fail_on`, or monitor a model without that correlation, "
            "with `standard_errors: {cluster: COLUMN}`.",
            key=("fail_on",),
        )


def _require_rows(sample: Sample) -> Sample:
    if len(sample):
        return sample
    causes = {
        "excluded": "are in exclude_rows",
        "filtered": "fail `where`",
        "missing": 'have no "{}"',
        "zero_weight": 'have a weight of 0 in "{}"',
        "zero_frequency": 'have a frequency of 0 in "{}"',
        "zero_trials": 'have no trials in "{}"',
    }
    reasons = (f"{len(d.rows):,} {causes[d.reason].format(d.column)}" for d in sample.dropped)
    raise ReportError(
        f"no rows are left to fit: of {len(sample.dataset):,}, {format_list(reasons)}. "
        "Use other columns, or a less restrictive `where`."
    )
