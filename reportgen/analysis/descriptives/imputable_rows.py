"""The incomplete rows that the `imputation` key would return to an analysis that lacks it."""

from dataclasses import replace

from reportgen.analysis.inputs.imputation import ImputationColumns, find_imputable_predictors
from reportgen.analysis.inputs.loading import Inputs
from reportgen.config.compatibility import check_key_compatibility
from reportgen.config.settings import ImputationConfig
from reportgen.errors import ReportError
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasRowLikelihood


def count_imputable_rows(inputs: Inputs, model: FittedModel) -> int:
    """Return how many rows `imputation` would add to `model`; 0 if `inputs` cannot take it."""
    resolved = inputs.resolved
    has_sampling_weights = resolved.roles.weights and model.test_df is None
    if resolved.imputation or resolved.roles.frequencies or has_sampling_weights:
        return 0
    if not isinstance(model, HasRowLikelihood):
        return 0
    try:
        check_key_compatibility(inputs.config.model_copy(update={"imputation": ImputationConfig()}))
        columns = ImputationColumns(find_imputable_predictors(resolved.formula, ()), ())
        sample = replace(inputs, resolved=replace(resolved, imputation=columns)).select_sample()
    except ReportError:
        return 0
    return len(sample) - model.n
