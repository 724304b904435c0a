"""The choice of a method of inference, from a model's options and capabilities."""

from reportgen.errors import attach_config_key
from reportgen.inference.base import Inference
from reportgen.inference.likelihood_ratio import LikelihoodRatioInference
from reportgen.inference.wald import WaldInference
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import (
    HasRestrictedFits,
    HasScores,
    HasVarianceParameters,
    require_capability,
)
from reportgen.models.categorical.base import EquationModel
from reportgen.models.glm.base import HasDeviance

_SURVEY_ADVICE = "Fit it without random effects: the design's clusters allow for correlated rows."
_BOOTSTRAP_ADVICE = (
    "Remove this key, or fit independent rows and resample whole groups with "
    "`standard_errors: {cluster: COLUMN}`."
)


def build_inference(model: FittedModel) -> Inference:
    """Return the inference that the options of `model` ask for.

    The coefficients' errors are computed now, so that any ReportError is raised here. A method is
    imported only when it is chosen.
    """
    inference: Inference
    if isinstance(model, EquationModel):
        from reportgen.inference.equations import EquationInference

        inference = EquationInference(model, build_inference(model.parent))
    elif model.design.sample.dataset.imputed:
        from reportgen.inference.pooling import PooledInference

        inference = PooledInference.from_model(model, build_inference)
    elif model.options.survey and not model.is_exact:
        from reportgen.inference.survey import SurveyInference

        with attach_config_key("survey"):
            scored_model = require_capability(model, HasScores, "survey", _SURVEY_ADVICE)
        inference = SurveyInference(scored_model, model.options.survey)
    elif model.options.bootstrap and not model.is_exact:
        from reportgen.inference.bootstrap import BootstrapInference

        with attach_config_key("bootstrap"):
            scored_model = require_capability(model, HasScores, "bootstrap", _BOOTSTRAP_ADVICE)
            inference = BootstrapInference(scored_model, model.options.bootstrap)
            _ = inference.coefficients
    elif model.options.cov_type.is_robust and not model.is_exact:
        from reportgen.inference.sandwich import SandwichInference

        with attach_config_key("standard_errors"):
            inference = SandwichInference(require_capability(model, HasScores, "standard_errors"))
    elif isinstance(model, HasVarianceParameters):
        from reportgen.inference.satterthwaite import SatterthwaiteInference

        inference = SatterthwaiteInference(model)
    elif isinstance(model, HasRestrictedFits):
        from reportgen.inference.restricted_fits import RestrictedFitInference

        inference = RestrictedFitInference(model)
    elif isinstance(model, HasDeviance):
        inference = LikelihoodRatioInference(model)
    else:
        inference = WaldInference(model)
    _ = inference.coefficients
    return inference
