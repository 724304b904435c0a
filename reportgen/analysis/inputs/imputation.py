"""Resolution of the `imputation` key to the columns that it may fill."""

from collections.abc import Collection

from reportgen.config.schema import Config
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.names import NameResolver
from reportgen.formula.terms import Formula
from reportgen.immutable import immutable


@immutable
class ImputationColumns:
    """The `predictors` whose missing values are imputed, and the `auxiliary` columns."""

    predictors: tuple[str, ...]
    auxiliary: tuple[str, ...]


def find_imputable_predictors(formula: Formula, reserved: Collection[str]) -> tuple[str, ...]:
    """Return the predictors of `formula` that are not `reserved`, as the weights and clusters are.

    A column that the response, an offset or a stratum uses is not imputed either.
    """
    if formula.instruments:
        raise ReportError(
            "`imputation` cannot be combined with instruments in the formula: two-stage least "
            "squares has no likelihood to impute from. Remove this key.",
            key=("imputation",),
        )
    if formula.random or formula.absorbed:
        groups = "random terms" if formula.random else "absorbed factors"
        raise ReportError(
            f"`imputation` cannot be combined with {groups} in the formula: the imputation models "
            "have no effects of groups. Remove this key, or enter the groups as a factor.",
            key=("imputation",),
        )
    variables = (formula.response, *formula.offsets, *formula.strata)
    fixed = {*reserved, *(name for v in variables for name in v.expression.columns)}
    return tuple(name for name in formula.predictor_columns if name not in fixed)


def resolve_imputation_columns(
    config: Config, names: NameResolver, formula: Formula, reserved: Collection[str]
) -> ImputationColumns | None:
    """Resolve `config.imputation` with `names`; return None if it is not set.

    The predictors are those of `formula` that are not `reserved`.
    """
    if config.imputation is None:
        return None
    with attach_config_key("imputation", "auxiliary"):
        auxiliary = tuple(dict.fromkeys(map(names.resolve_setting, config.imputation.auxiliary)))
        if repeated := [name for name in auxiliary if name in formula.columns]:
            raise ReportError(
                f'"{repeated[0]}" is in the formula, so the imputation already uses it. Remove it '
                "from `auxiliary`."
            )
    return ImputationColumns(find_imputable_predictors(formula, reserved), auxiliary)
