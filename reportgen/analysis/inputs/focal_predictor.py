"""Resolution of the `focal_predictor` key to a column of the model."""

from reportgen.config.schema import Config
from reportgen.errors import ReportError, attach_config_key
from reportgen.formatting import format_list
from reportgen.formula.names import NameResolver
from reportgen.formula.terms import Formula


def resolve_focal_predictor(config: Config, names: NameResolver, formula: Formula) -> str | None:
    """Return the header in `names` that `config.focal_predictor` refers to, or None if it is unset.

    Raises:
        ReportError: If no fixed term of `formula` uses that column.
    """
    if config.focal_predictor is None:
        return None
    with attach_config_key("focal_predictor"):
        name = names.resolve_setting(config.focal_predictor)
        if name in formula.predictor_columns:
            return name
        if name in formula.response.expression.columns:
            problem = "is the response of the formula"
        elif name in formula.columns:
            problem = "has no coefficient in the formula"
        else:
            problem = "is not in the formula"
        choices = format_list(f'"{column}"' for column in formula.predictor_columns)
        advice = f"The predictors are {choices}. " if formula.predictor_columns else ""
        raise ReportError(
            f'the focal predictor "{name}" {problem}. {advice}'
            "Name a predictor, or add the column to the formula as a term."
        )
