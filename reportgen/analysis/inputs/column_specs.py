"""Column specs derived from a config, and checks of the loaded columns against that config."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from reportgen.config.schema import Config
from reportgen.config.settings import VariableConfig
from reportgen.data.dataset import Column, ColumnSpec, Dataset, NumericColumn, OpenTable
from reportgen.data.table import attach_source_name
from reportgen.data.types.sentinel_errors import check_sentinel_values
from reportgen.errors import ReportError
from reportgen.formula.design import ColumnRoles
from reportgen.formula.expressions import Expression
from reportgen.formula.sample import select_rows
from reportgen.formula.terms import Formula


def apply_variable_settings(
    spec: ColumnSpec, variable: VariableConfig | None, as_label: bool
) -> ColumnSpec:
    """Return `spec` with the levels and missing values of `variable`, and with `as_label` set."""
    if variable is None:
        return replace(spec, as_label=as_label)
    levels = variable.levels
    names = tuple(levels.values()) if isinstance(levels, dict) else ()
    return ColumnSpec(spec.kind, tuple(levels), names, variable.missing, as_label)


def find_id_columns(formulas: Sequence[Formula], conditions: Sequence[Expression]) -> set[str]:
    """Return the columns that `formulas` and `conditions` compare as identifiers.

    A column that enters a model directly is excluded: it holds quantities, so 1.10 equals 1.1.
    """
    variables = [variable for f in formulas for variable in (f.response, *f.evaluated_variables)]
    expressions = [variable.expression for variable in variables]
    compared = {name for e in (*expressions, *conditions) for name in e.id_columns}
    return compared - {expression.column for expression in expressions}


def build_new_data_specs(
    formula: Formula, roles: ColumnRoles, fitted: Dataset, specs: Mapping[str, ColumnSpec]
) -> dict[str, ColumnSpec]:
    """Return `specs` with the column types of the `fitted` data, for reading new data.

    `formula` and `roles` determine which categorical columns are read as numbers.
    """
    factors = {v.expression.column for v in formula.variables_with_slopes if v.factor}
    numeric_columns = set(roles.numeric_unless_factor) - factors
    return {
        name: _match_fitted_type(spec, fitted.columns[name], name in numeric_columns)
        for name, spec in specs.items()
    }


def _match_fitted_type(spec: ColumnSpec, column: Column, as_numbers: bool) -> ColumnSpec:
    if isinstance(column, NumericColumn):
        return replace(
            spec,
            kind="date" if column.origin else "numeric",
            origin=column.origin,
            percent_scale=column.percent_scale,
        )
    if column.level_values is not None and as_numbers:
        return replace(spec, kind="numeric")
    if spec.level_names:
        return spec
    if spec.levels or spec.kind == "id":
        return ColumnSpec("id")
    return replace(spec, kind="group")


def check_fitted_sentinel_values(
    config: Config,
    conditions: Sequence[Expression | None],
    dataset: Dataset,
    specs: Mapping[str, ColumnSpec],
) -> None:
    """Raise an error if `dataset` has a suspected missing-value code in a row that `config` uses.

    Each of `conditions` is the `where` of one model. `specs` holds the spec of each column.
    """
    if any(column.suspected_sentinels for column in dataset.columns.values()):
        selections = [
            select_rows(dataset, (), where, config.exclude_rows, None).locate()
            for where in conditions
        ]
        with attach_source_name(dataset.name):
            check_sentinel_values(dataset.columns, specs, config.data, selections)


def get_file_frequency_column(config: Config, table: OpenTable, weights: str | None) -> str | None:
    """Return the SPSS WEIGHT BY column of `table`, or None.

    The column is ignored if `config` sets `frequencies` or disables `weight_by`, or if it is the
    `weights` column.
    """
    if config.frequencies or not config.data.weight_by:
        return None
    return None if table.frequency_column == weights else table.frequency_column


def apply_file_frequencies(name: str, dataset: Dataset) -> Dataset:
    """Check that the WEIGHT BY column `name` holds counts, and return `dataset` with a notice."""
    column, prefix = dataset.columns[name], f'The file was saved with WEIGHT BY "{name}"'
    if isinstance(column, NumericColumn) and ((column.values < 0) | (column.values % 1 > 0)).any():
        raise ReportError(
            f"{prefix}, whose values are not counts of rows, and so cannot be frequencies. For "
            f"sampling weights, add `weights: {name}` and `standard_errors: HC1`. To count each "
            "row once, add `weight_by: false` under data.",
            dataset.name,
            setting={("weights",): name, ("standard_errors",): "HC1"},
        )
    notice = (
        f"{prefix}, so that column gives the frequencies of the rows; weight_by: false under data "
        "counts each row once."
    )
    return replace(dataset, notices=(*dataset.notices, notice))
