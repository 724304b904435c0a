"""Descriptive statistics of a column by group, before any transformation in the formula."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from reportgen.analysis.inputs.loading import Inputs
from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn, to_categorical
from reportgen.diagnostics.correlations import SummaryStatistics, describe_values
from reportgen.formula.design import Design
from reportgen.formula.sample import Sample, select_rows
from reportgen.immutable import immutable

MAX_SKEWNESS = 1
EMPTY_STATISTICS = SummaryStatistics(*[np.nan] * 7)


@immutable
class ColumnDescriptives:
    """One column's statistics. Each array has an entry for each group, then one for all rows.

    A numeric column with at most two distinct values has both `statistics` and `levels`.

    Attributes:
        sizes: The number of rows, or of units, with a value or without one.
        unit_columns: The ids of the units that are each counted once; empty if rows are counted.
    """

    name: str
    sizes: IntArray
    nonmissing_counts: IntArray
    statistics: tuple[SummaryStatistics, ...]
    is_skewed: bool
    levels: tuple[str, ...]
    counts: IntArray  # shape (levels, groups + 1)
    proportions: FloatArray  # of those with a value, in the same shape
    unit_columns: tuple[str, ...] = ()

    @property
    def std_differences(self) -> FloatArray:
        """The largest standardised difference between two groups, of each level or the mean."""
        if self.levels:
            means, variances = self.proportions, self.proportions * (1 - self.proportions)
        else:
            means = np.array([[group.mean for group in self.statistics]])
            variances = np.array([[group.sd**2 for group in self.statistics]])
        largest = np.full(len(means), np.nan)
        for a, b in combinations(range(len(self.nonmissing_counts) - 1), 2):
            difference = abs(means[:, a] - means[:, b])
            variance_sum = variances[:, a] + variances[:, b]
            with np.errstate(divide="ignore", invalid="ignore"):
                largest = np.fmax(largest, difference / np.sqrt(variance_sum / 2))
        return largest


@immutable
class GroupDescriptives:
    """Descriptive statistics of several columns, by group."""

    groups: tuple[str, ...]
    sizes: IntArray  # row count of each group, then the total, including rows with no group
    columns: tuple[ColumnDescriptives, ...]


def select_eligible_rows(inputs: Inputs) -> Sample:
    """Return the rows that the config of `inputs` selects, including incomplete ones."""
    resolved = inputs.resolved
    rows = select_rows(inputs.dataset, (), resolved.where, inputs.config.exclude_rows, None)
    if weights := resolved.roles.weights:
        rows = rows.filter(rows.get_numeric_values(weights) != 0)
    if frequencies := resolved.roles.frequencies:
        counts = rows.get_numeric_values(frequencies)
        rows = rows.filter((counts > 0) & (counts % 1 == 0)).expand_frequencies(frequencies)
    return rows


def list_model_variables(design: Design) -> list[str]:
    """Return the columns in the formula of `design`, less those that only group the rows."""
    formula = design.formula
    groupings = {*formula.absorbed_columns, *formula.group_columns} - {*formula.predictor_columns}
    return [name for name in formula.columns if name not in groupings]


def get_described_column(inputs: Inputs, design: Design, rows: Sample, name: str) -> Column:
    """Return column `name` on `rows`, as numbers unless `inputs` or `design` makes it a factor."""
    column = rows.get_column(name)
    if name in inputs.resolved.roles.numeric_unless_factor and not design.is_factor_column(name):
        return NumericColumn(np.where(column.missing, np.nan, rows.get_numeric_values(name)))
    return column


def count_group_sizes(groups: CategoricalColumn) -> IntArray:
    """Return the count of each level of `groups`, then the total, which includes missing ones."""
    counts = np.bincount(groups.codes + 1, minlength=len(groups.levels) + 1)
    return np.append(counts[1:], len(groups.codes))


def describe_column(
    name: str, column: Column, groups: CategoricalColumn, weights: FloatArray | None = None
) -> ColumnDescriptives:
    """Describe `column`, which is called `name`, in each of `groups` and overall.

    `weights` apply to everything but the counts.
    """
    has_value = ~column.missing
    group_indices = [
        *(np.flatnonzero(has_value & (groups.codes == i)) for i in range(len(groups.levels))),
        np.flatnonzero(has_value),
    ]
    group_weights = [None if weights is None else weights[indices] for indices in group_indices]
    no_levels = np.zeros((0, len(group_indices)), int)
    description = ColumnDescriptives(
        name,
        sizes=count_group_sizes(groups),
        nonmissing_counts=np.array([len(indices) for indices in group_indices]),
        statistics=(),
        is_skewed=False,
        levels=(),
        counts=no_levels,
        proportions=no_levels.astype(float),
    )
    if isinstance(column, NumericColumn):
        group_values = [column.values[indices] for indices in group_indices]
        statistics = tuple(map(_summarize_values, group_values, group_weights))
        description = replace(description, statistics=statistics)
        overall, values = statistics[-1], group_values[-1]
        if column.origin or ((values > overall.minimum) & (values < overall.maximum)).any():
            z = (values - overall.mean) / (overall.sd or 1)
            skewness = np.average(z * z * z, weights=group_weights[-1]) if len(z) else 0
            return replace(description, is_skewed=bool(abs(skewness) > MAX_SKEWNESS))
    factor = to_categorical(column)
    group_codes = [factor.codes[indices] for indices in group_indices]
    counts = np.array([np.bincount(codes, None, len(factor.levels)) for codes in group_codes]).T
    totals = np.array(
        [
            np.bincount(codes, code_weights, len(factor.levels))
            for codes, code_weights in zip(group_codes, group_weights, strict=True)
        ]
    ).T
    used_codes = np.flatnonzero(counts[:, -1])
    group_totals = totals.sum(axis=0)
    return replace(
        description,
        levels=tuple(factor.levels[i] for i in used_codes),
        counts=counts[used_codes],
        proportions=totals[used_codes] / np.where(group_totals, group_totals, np.nan),
    )


def _summarize_values(values: FloatArray, weights: FloatArray | None) -> SummaryStatistics:
    return describe_values(values, weights) if len(values) else EMPTY_STATISTICS
