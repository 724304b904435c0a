"""Resolution of the `inverse_prediction` key to the model's columns."""

from reportgen.analysis.inputs.new_data import NewDataReader, build_inline_table
from reportgen.config.schema import Config
from reportgen.data.dataset import Dataset
from reportgen.errors import ReportError, attach_config_key
from reportgen.formatting import format_list
from reportgen.formula.names import NameResolver
from reportgen.formula.terms import Formula
from reportgen.immutable import immutable


@immutable
class InverseTarget:
    """The predictor to solve for, and one row with the values under `at`; None without `at`."""

    name: str
    conditions: Dataset | None


def resolve_inverse_target(
    config: Config, names: NameResolver, formula: Formula, reader: NewDataReader
) -> InverseTarget | None:
    """Resolve the `inverse_prediction` of `config` against `names`, and read `at` with `reader`.

    Raises:
        ReportError: If `for` is not a predictor in `formula`, or `at` sets an unused column.
    """
    if (setting := config.inverse_prediction) is None:
        return None
    with attach_config_key("inverse_prediction", "for"):
        if (name := names.resolve_setting(setting.predictor)) not in formula.predictor_columns:
            choices = format_list(f'"{column}"' for column in formula.predictor_columns)
            raise ReportError(
                f'"{name}" is not a predictor in the formula. Name the one to solve for: {choices}.'
            )
    if not setting.at:
        return InverseTarget(name, None)
    with attach_config_key("inverse_prediction", "at"):
        columns = list(map(names.resolve, setting.at))
        for column in columns:
            if column == name or column not in reader.column_specs:
                problem = "is the one to solve for" if column == name else "is not in the model"
                raise ReportError(f'"{column}" {problem}. Remove it from `at`.')
        table = build_inline_table(config, [setting.at], names)
        return InverseTarget(name, reader.read(table, columns, lenient=False))
