"""The comparison of the rows dropped for missing values with the complete rows."""

import numpy as np
from scipy.special import gammaln

from reportgen.analysis.descriptives.descriptive_statistics import (
    ColumnDescriptives,
    GroupDescriptives,
    count_group_sizes,
    describe_column,
    get_described_column,
    list_model_variables,
    select_eligible_rows,
)
from reportgen.analysis.inputs.loading import Inputs
from reportgen.data.dataset import CategoricalColumn
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.estimates import compute_p_value
from reportgen.models.repeated.schedule import Schedule

MIN_INCOMPLETE_PROPORTION, MIN_STD_DIFFERENCE = 0.1, 0.1


@immutable
class IncompleteRows:
    """A comparison of the rows dropped for missing values with the complete rows."""

    descriptives: GroupDescriptives  # two groups: complete rows, then incomplete rows
    p_values: tuple[float, ...]  # one for each column, Bonferroni-adjusted
    differing_columns: tuple[str, ...]

    @property
    def n(self) -> int:
        return int(self.descriptives.sizes[1])

    @property
    def proportion(self) -> float:
        return self.n / int(self.descriptives.sizes[-1])


def compare_incomplete_rows(inputs: Inputs, design: Design) -> IncompleteRows | None:
    """Compare the incomplete rows of `inputs` with the complete ones, on the variables of `design`.

    Return None if fewer than `MIN_INCOMPLETE_PROPORTION` of the rows lack a required value.
    """
    if not any(dropped.reason == "missing" for dropped in design.sample.dropped):
        return None
    rows = select_eligible_rows(inputs)
    is_incomplete = np.zeros(len(rows), bool)
    for name in inputs.resolved.required_columns:
        is_incomplete |= rows.get_column(name).missing
    if np.count_nonzero(is_incomplete) / len(rows) < MIN_INCOMPLETE_PROPORTION:
        return None
    names = dict.fromkeys(
        filter(None, (*list_model_variables(design), inputs.resolved.describe_by))
    )
    if repeated := inputs.resolved.repeated:  # dropout rises with time, and the model allows for it
        for name in Schedule.from_sample(design.sample, repeated).list_time_columns(list(names)):
            del names[name]
    groups = CategoricalColumn(is_incomplete.astype(np.intp), ("kept", "left out"))
    columns = tuple(
        describe_column(name, get_described_column(inputs, design, rows, name), groups)
        for name in names
    )
    descriptives = GroupDescriptives(groups.levels, count_group_sizes(groups), columns)
    p = np.array([_compute_difference_p_value(column) for column in descriptives.columns])
    p = np.minimum(p * np.isfinite(p).sum(), 1)
    differing = (
        column.name
        for column, p_value in zip(descriptives.columns, p, strict=True)
        if p_value < inputs.config.alpha and (column.std_differences > MIN_STD_DIFFERENCE).any()
    )
    return IncompleteRows(descriptives, tuple(p.tolist()), tuple(differing))


def _compute_difference_p_value(column: ColumnDescriptives) -> float:
    """Test `column` for a difference between two groups.

    A numeric column gets Student's t test. A categorical one gets Fisher's exact test of each
    level, with a Bonferroni adjustment.
    """
    n_first, n_second, total = column.nonmissing_counts.tolist()
    if not (n_first and n_second) or total < 3 or len(column.levels) == 1:
        return np.nan
    if column.levels:
        # With two levels, the second test would repeat the first.
        tested_counts = (column.counts[:1] if len(column.levels) == 2 else column.counts).tolist()
        return len(tested_counts) * min(
            _compute_fisher_p_value(second_count, total_count, n_second, total)
            for _, second_count, total_count in tested_counts
        )
    a, b, _ = column.statistics
    sum_of_squares = np.nansum([(n_first - 1) * a.sd**2, (n_second - 1) * b.sd**2])
    with np.errstate(divide="ignore", invalid="ignore"):
        t = (a.mean - b.mean) / np.sqrt(sum_of_squares / (total - 2) * (1 / n_first + 1 / n_second))
    return float(compute_p_value(t, total - 2))


def _compute_fisher_p_value(observed: int, successes: int, draws: int, total: int) -> float:
    """Return the two-sided p-value of Fisher's exact test for the hypergeometric count `observed`.

    scipy.stats is not used, because importing it would increase the startup time.
    """
    k = np.arange(max(0, successes + draws - total), min(successes, draws) + 1)
    cells = np.array([k, successes - k, draws - k, total - successes - draws + k])
    log_probabilities = -gammaln(cells + 1).sum(axis=0)
    probabilities = np.exp(log_probabilities - log_probabilities.max())
    is_as_extreme = log_probabilities <= log_probabilities[observed - k[0]] + 1e-7
    return float(probabilities[is_as_extreme].sum() / probabilities.sum())
