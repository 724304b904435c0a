"""Resolution of the `subgroups` key to columns and conditions."""

from reportgen.config.schema import Config
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.names import NameResolver
from reportgen.formula.terms import Formula
from reportgen.formula.variables import FormulaVariable, parse_variable

MAX_SUBGROUPS = 100  # each needs a refit


def resolve_subgroups(
    config: Config, names: NameResolver, formula: Formula
) -> tuple[FormulaVariable, ...]:
    """Parse each distinct item of `config.subgroups`, whose columns are in `names`.

    Raises:
        ReportError: If `focal_predictor` is unset, there are too many items, or one uses the
            response of `formula`.
    """
    variables = {}
    with attach_config_key("subgroups"):
        if config.subgroups and config.focal_predictor is None:
            raise ReportError(
                "`subgroups` needs `focal_predictor`. Add that key, with the predictor whose "
                "effect is to be estimated in each subgroup."
            )
        if len(config.subgroups) > MAX_SUBGROUPS:
            raise ReportError(
                f"`subgroups` has {len(config.subgroups):,} items, over the limit of "
                f"{MAX_SUBGROUPS}. Keep those that the study planned."
            )
        for text in config.subgroups:
            code = (
                names.get_placeholder(text) if text in names.visible_names else names.encode(text)
            )
            variable = parse_variable(code, names)
            if set(variable.expression.columns) >= set(formula.response.expression.columns):
                raise ReportError(
                    f'the subgroup "{text}" is defined by the response, which biases the effect '
                    "in each group. Remove it."
                )
            variables[variable.key] = variable
    return tuple(variables.values())
