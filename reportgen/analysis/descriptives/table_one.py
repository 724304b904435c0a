"""A paper's Table 1: the sample's characteristics in each group, and overall."""

from dataclasses import replace

import numpy as np

from reportgen.analysis.descriptives.descriptive_statistics import (
    ColumnDescriptives,
    GroupDescriptives,
    count_group_sizes,
    describe_column,
    get_described_column,
    list_model_variables,
    select_eligible_rows,
)
from reportgen.analysis.descriptives.units import Units, list_units
from reportgen.analysis.inputs.loading import Inputs
from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import CategoricalColumn, to_categorical
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable

MAX_GROUPS = 12
_MAX_DEFAULT_GROUPS = 6  # more columns than these and "Overall" do not fit a page


@immutable
class TableOne(GroupDescriptives):
    """Descriptive statistics by the groups of the column `by`, or only overall if it is None.

    Attributes:
        unit_sizes: For each kind of unit that lies within one group, under its id columns, the
            number of units in each group and overall. The largest units come first.
    """

    by: str | None
    unit_sizes: dict[tuple[str, ...], IntArray]
    is_weighted: bool


def describe_sample(inputs: Inputs, design: Design, weight_column: str | None = None) -> TableOne:
    """Describe the columns under `describe` in `inputs`, or else the variables of `design`.

    A column that is constant within units is described once for each unit, if the groups are
    constant too. `weight_column` weights everything but the counts, and then every row counts.
    """
    rows, resolved = select_eligible_rows(inputs), inputs.resolved
    weights: FloatArray | None = None
    if weight_column:
        rows = rows.drop_missing([weight_column])
        weights = rows.get_numeric_values(weight_column)
    by = resolved.describe_by or _choose_default_grouping(inputs, design)
    groups = _build_groups(rows, by)
    all_units = [] if weight_column else list_units(resolved, rows)
    group_units = [units for units in all_units if by is None or units.is_constant(by)]
    unit_groups = {
        units.columns: groups.take(units.select_representatives(by or units.columns[0]))
        for units in group_units
    }

    def describe_by_unit(name: str) -> ColumnDescriptives:
        column = get_described_column(inputs, design, rows, name)
        units = next((units for units in group_units if units.is_constant(name)), None)
        if units is None:
            return describe_column(name, column, groups, weights)
        unit_values = column.take(units.select_representatives(name))
        description = describe_column(name, unit_values, unit_groups[units.columns])
        return replace(description, unit_columns=units.columns)

    names = resolved.describe or _list_default_columns(design, all_units)
    return TableOne(
        groups.levels,
        count_group_sizes(groups),
        tuple(describe_by_unit(name) for name in names if name != by),
        by,
        {columns: count_group_sizes(values) for columns, values in unit_groups.items()},
        weights is not None,
    )


def _choose_default_grouping(inputs: Inputs, design: Design) -> str | None:
    """Return the focal predictor if it has few enough levels to head the table's columns."""
    name = inputs.resolved.focal_predictor
    if name is None:
        return None
    value_count = len(np.unique(design.sample.get_equality_keys(name)))
    max_count = _MAX_DEFAULT_GROUPS if design.is_factor_column(name) else 2
    return name if value_count <= max_count else None


def _list_default_columns(design: Design, units: list[Units]) -> list[str]:
    """Return the variables of `design`, less any that only numbers the rows of one of `units`.

    The mean of a censored time misleads, so such a response is left out beside any predictor.
    """
    formula, names = design.formula, list_model_variables(design)
    if formula.terms:
        names = [name for name in names if name not in formula.censored_columns]
    return [
        name
        for name in names
        if name in design.formula.response.expression.columns
        or not any(unit.is_occasion(name) for unit in units)
    ]


def _build_groups(rows: Sample, name: str | None) -> CategoricalColumn:
    """Return the levels of column `name` that occur in `rows`; no level if `name` is None."""
    if name is None:
        return CategoricalColumn(np.full(len(rows), -1), ())
    column = to_categorical(rows.get_column(name))
    used_codes = np.flatnonzero(np.bincount(column.codes + 1)[1:])
    if not 0 < len(used_codes) <= MAX_GROUPS:
        raise ReportError(
            f'"{name}" has {len(used_codes):,} values in the rows used, and `describe_by` supports '
            f"1 to {MAX_GROUPS} groups. Use a grouping column, such as the treatment arm."
        )
    codes = np.where(column.codes < 0, -1, np.searchsorted(used_codes, column.codes))
    return CategoricalColumn(codes, tuple(column.levels[i] for i in used_codes))
