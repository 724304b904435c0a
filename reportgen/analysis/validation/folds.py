"""Training and test splits: random folds, folds from a column, a holdout, periods or a file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from reportgen.analysis.inputs.loading import Inputs
from reportgen.arrays import BoolArray, IntArray, is_nested
from reportgen.data.dataset import CategoricalColumn, Dataset, to_categorical
from reportgen.errors import ReportError, attach_config_key
from reportgen.formatting import format_count
from reportgen.formula.expressions import Evaluator, Expression
from reportgen.formula.level_matching import match_levels
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable

MAX_FOLDS = 1_000


@immutable
class Fold:
    """The test rows and training rows of one fold."""

    name: str
    test: Sample
    training: IntArray | None = None  # row indices in the dataset; None to use the report's fit


@immutable
class Split:
    """An assignment of rows to folds.

    `source` depends on `kind`: the cluster column of random folds, the fold column, the holdout
    condition, the time column, or the name of the test file.
    """

    kind: Literal["random", "column", "holdout", "rolling", "file"]
    source: str
    rows: Sample
    fold_names: Sequence[str]
    fold_indices: IntArray  # the fold of each of `rows`; -1 if the row is never tested
    notices: Sequence[str] = ()

    @property
    def folds(self) -> Iterator[Fold]:
        indices = np.arange(len(self.rows.dataset))[self.rows.locate()]
        for fold_index, name in enumerate(self.fold_names):
            is_test = self.fold_indices == fold_index
            is_training = self.fold_indices < fold_index if self.kind == "rolling" else ~is_test
            training = indices[is_training & self.rows.first_occurrence_mask]
            yield Fold(name, self.rows.filter(is_test), None if self.kind == "file" else training)


def split_rows(inputs: Inputs, fitted: Sample) -> Split:
    """Split the `fitted` rows, or the test file, by the `validate` setting of `inputs`."""
    setting, resolved = inputs.config.validation, inputs.resolved
    assert setting
    if setting.data:
        return _split_by_test_file(inputs)
    if setting.rolling:
        split = _split_by_time(inputs, fitted, setting.rolling)
    elif isinstance(setting.folds, int):
        split = _split_randomly(fitted, setting.folds, setting.seed, _list_unit_columns(inputs))
    elif resolved.folds:
        split = _split_by_column(fitted, resolved.folds)
    else:
        assert resolved.holdout
        with attach_config_key("validate", "holdout"):
            split = _split_by_holdout(
                fitted, resolved.holdout, str(setting.holdout), inputs.group is not None
            )
    if len(split.fold_names) > MAX_FOLDS:
        raise ReportError(
            f"{len(split.fold_names):,} folds exceed the limit of {MAX_FOLDS:,} refits. Use fewer, "
            "such as `folds: 10`, which keeps each cluster of `standard_errors` in one fold."
        )
    cluster_notices = [
        f"Some clusters of {name} have rows on both sides of the validation, so it shows how well "
        "the model predicts further rows of known clusters."
        for name in _list_unit_columns(inputs)
        if split.kind != "rolling"
        and not is_nested(fitted.get_group_codes(name), split.fold_indices)
    ]
    return replace(split, notices=[*split.notices, *cluster_notices])


def _list_unit_columns(inputs: Inputs) -> Sequence[str]:
    """Return the columns whose levels each stay in one fold: clusters, subjects or groups."""
    groups = inputs.resolved.formula.optional_columns
    return inputs.resolved.clusters or inputs.resolved.repeated_columns[:1] or groups[:1]


def _split_randomly(rows: Sample, fold_count: int, seed: int, clusters: Sequence[str]) -> Split:
    """Assign `rows` to random folds, never splitting a cluster or the repeats of a row."""
    units = rows.get_group_codes(clusters[0]) if clusters else np.cumsum(rows.first_occurrence_mask)
    unique_units, unit_indices = np.unique(units, return_inverse=True)
    fold_count = min(fold_count, len(unique_units))
    # Only RandomState's stream is stable across NumPy releases, which `verify` depends on.
    unit_folds = np.random.RandomState(seed).permutation(len(unique_units)) % fold_count
    names = [f"fold {number}" for number in range(1, fold_count + 1)]
    return Split("random", clusters[0] if clusters else "", rows, names, unit_folds[unit_indices])


def _split_by_time(inputs: Inputs, rows: Sample, fold_count: int) -> Split:
    """Cut the distinct times of `rows` into `fold_count` test blocks and a first, untested block.

    The blocks are equal, except that the first also has the remainder.
    """
    index = inputs.time_index
    assert index
    times, steps = np.unique(index.get_times(rows), return_inverse=True)
    if not (block_size := len(times) // (fold_count + 1)):
        problem = (
            f"`rolling: {fold_count}` needs at least {fold_count + 1:,} distinct values of "
            f'"{index.column}", and the fitted rows have {len(times):,}'
        )
        if inputs.group is None:
            raise ReportError(f"{problem}. Use fewer blocks.")
        notice = f"The model is not validated: {problem}."
        return Split("rolling", index.column, rows, [], np.full(len(rows), -1), [notice])
    first_tested = len(times) - fold_count * block_size
    names = [
        f"the rows from {index.format_time(rows, time)} on"
        for time in times[first_tested::block_size]
    ]
    fold_indices = np.maximum((steps - first_tested) // block_size, -1)
    return Split("rolling", index.column, rows, names, fold_indices)


def _split_by_column(rows: Sample, name: str) -> Split:
    column = to_categorical(rows.get_column(name))
    used_codes = np.unique(column.codes[~column.missing])
    if len(used_codes) < 2:
        raise ReportError(
            f'"{name}" has {format_count(len(used_codes), "level")} in the fitted rows, and folds '
            "need two or more. Choose another column, or a number of folds."
        )
    names = [f'the rows whose {name} is "{column.levels[code]}"' for code in used_codes]
    fold_indices = np.where(column.missing, -1, np.searchsorted(used_codes, column.codes))
    notices = []
    if missing_count := int(column.missing.sum()):
        count_text = format_count(missing_count, "row")
        notices.append(f"Validation fits, and never tests, the {count_text} with no {name}.")
    return Split("column", name, rows, names, fold_indices, notices)


def _split_by_holdout(rows: Sample, condition: Expression, text: str, in_group: bool) -> Split:
    is_test = _evaluate_condition(rows, condition)
    if is_test.any() and not is_test.all():
        return Split("holdout", text, rows, [f"the rows with {text}"], np.where(is_test, 0, -1))
    problem = f"{'every' if is_test.any() else 'no'} fitted row meets the condition {text}"
    if not in_group:
        raise ReportError(f"{problem}. Choose one that some rows meet, and others do not.")
    notice = f"The model is not validated: {problem}."
    return Split("holdout", text, rows, [], np.full(len(rows), -1), [notice])


def _evaluate_condition(rows: Sample, condition: Expression) -> BoolArray:
    """Return a mask of the `rows` where `condition` is true, as opposed to false or unknown."""
    truth = Evaluator(rows.get_column).evaluate_condition(condition)
    return np.asarray(np.broadcast_to(truth, len(rows)) == 1)


def _split_by_test_file(inputs: Inputs) -> Split:
    resolved, dataset = inputs.resolved, inputs.test_rows
    if dataset is None:
        notice = "The model is not validated: the test data have no rows of this group."
        return Split("file", "", Sample(inputs.dataset), [], np.zeros(0, int), [notice])
    dataset = inputs.add_lags(dataset)
    rows, notices = Sample(dataset), [f"In the test data: {text}" for text in dataset.notices]
    if resolved.where:
        # `where` may define the population, or only the training rows, as in year < 2024.
        mask = np.zeros(len(rows), bool)
        if all(name in dataset.columns for name in resolved.where.columns):
            mask = _evaluate_condition(
                Sample(_add_fitted_levels(inputs.dataset, dataset)), resolved.where
            )
        condition = f"the condition {inputs.config.where}"
        if not mask.any():
            notices.append(f"No test row is known to meet {condition}, so it was set aside there.")
        elif excluded_count := int(np.count_nonzero(~mask)):
            rows = rows.filter(mask)
            notices.append(
                f"Validation leaves out {format_count(excluded_count, 'row')} outside {condition}."
            )
    if (frequencies := resolved.roles.frequencies) and frequencies in dataset.columns:
        rows = rows.drop_missing([frequencies]).expand_frequencies(frequencies)
    return Split("file", dataset.name, rows, [dataset.name], np.zeros(len(rows), int), notices)


def _add_fitted_levels(fitted: Dataset, test: Dataset) -> Dataset:
    """Add to `test` the levels that only `fitted` has, so that a condition can refer to them."""
    columns = dict(test.columns)
    for name, column in test.columns.items():
        fitted_column = fitted.columns[name]
        if isinstance(column, CategoricalColumn) and isinstance(fitted_column, CategoricalColumn):
            absent_codes = np.flatnonzero(
                np.array(match_levels(column.levels, fitted_column.levels)) < 0
            )
            levels = (*column.levels, *(fitted_column.levels[code] for code in absent_codes))
            test_values, fitted_values = column.level_values, fitted_column.level_values
            values = None
            if test_values is not None and fitted_values is not None:
                values = np.append(test_values, fitted_values[absent_codes])
            columns[name] = replace(column, levels=levels, level_values=values)
    return replace(test, columns=columns)
