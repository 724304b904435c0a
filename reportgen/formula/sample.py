"""Selection of the rows to fit, with the reason why each other row is dropped."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, combine_codes, compress_codes
from reportgen.data.dataset import Column, Dataset, NumericColumn, to_categorical
from reportgen.errors import ReportError, attach_config_key
from reportgen.formatting import format_list
from reportgen.formula.expressions import Evaluator, Expression
from reportgen.formula.terms import Term
from reportgen.immutable import immutable

DropReason = Literal[
    "excluded",
    "filtered",
    "missing",
    "zero_weight",
    "zero_frequency",
    "zero_trials",
    "singleton",
    "zero_level",
]
MAX_OBSERVATIONS = 50_000_000


@immutable
class DroppedRows:
    """The row numbers dropped for one reason. Each row is under the first reason that applies."""

    reason: DropReason
    rows: IntArray
    column: str | None = None


@immutable
class Sample:
    """A selection of a dataset's rows. Columns are indexed on access, so the table is never copied.

    A row with frequency k occurs k times in `indices`, so other code need not handle frequencies.
    """

    dataset: Dataset
    indices: IntArray | None = None  # None for every row
    dropped: tuple[DroppedRows, ...] = ()

    def __len__(self) -> int:
        return len(self.dataset if self.indices is None else self.indices)

    def locate(self, rows: slice | IntArray = slice(None)) -> slice | IntArray:
        """Convert the sample indices `rows` to dataset indices."""
        return rows if self.indices is None else self.indices[rows]

    @property
    def row_numbers(self) -> IntArray:
        return self.dataset.row_numbers[self.locate()]

    @cached_property
    def first_occurrence_mask(self) -> BoolArray:
        """True for the first occurrence of each dataset row, and false for its frequency copies."""
        if self.indices is None:
            return np.ones(len(self), bool)
        return np.asarray(np.diff(self.indices, prepend=-1) > 0)

    @property
    def observed(self) -> "Sample":
        """The same rows, in which every imputed value is missing."""
        return replace(self, dataset=self.dataset.observed) if self.dataset.imputed else self

    @property
    def first_completion(self) -> "Sample":
        """The same rows, in which the first imputation counts as observed and is the only one."""
        return replace(self, dataset=replace(self.dataset, imputed={}))

    def find_imputed_rows(self, names: Iterable[str]) -> BoolArray:
        """Return a mask of the rows in which any of the columns `names` is imputed."""
        mask = np.zeros(len(self), bool)
        for name in self.dataset.imputed.keys() & names:
            mask |= self.observed.get_column(name).missing
        return mask

    def iter_completed_values(self, name: str) -> Iterator[FloatArray]:
        """Yield the numbers of column `name` under each imputation, or once if it has none."""
        if name not in self.dataset.imputed:
            yield self.get_numeric_values(name)
            return
        for dataset in self.dataset.iter_completions():
            yield replace(self, dataset=dataset).get_numeric_values(name)

    @property
    def distinct_row_count(self) -> int:
        return int(np.count_nonzero(self.first_occurrence_mask))

    def expand_frequencies(self, name: str) -> "Sample":
        """Return the sample with each row repeated by its frequency in column `name`."""
        counts = self.get_numeric_values(name)
        if (is_invalid := (counts < 0) | (counts != np.round(counts))).any():
            raise ReportError(
                f'"{name}" must count rows, and is {counts[is_invalid][0]:g} in '
                f"{format_masked_rows(self, is_invalid)}. "
                "For sampling weights, give it as `weights`, with `standard_errors: HC1`.",
                key=("frequencies",),
            )
        if counts.sum() > MAX_OBSERVATIONS:
            raise ReportError(
                f'"{name}" adds up to {counts.sum():,.0f} rows, over the limit of '
                f"{MAX_OBSERVATIONS:,}. For sampling weights, give it as `weights`, with "
                "`standard_errors: HC1`.",
                key=("frequencies",),
            )
        sample = self.drop_rows(counts == 0, "zero_frequency", name)
        indices = np.arange(len(self.dataset))[sample.locate()]
        return replace(sample, indices=np.repeat(indices, counts[counts > 0].astype(int)))

    def drop_zero_trials(self, name: str) -> "Sample":
        """Validate the trial counts in column `name`, and drop the rows with no trials."""
        trials = self.get_numeric_values(name)
        if (is_invalid := (trials < 0) | (trials != np.round(trials))).any():
            raise ReportError(
                f'"{name}" must count trials, and is {trials[is_invalid][0]:g} in '
                f"{format_masked_rows(self, is_invalid)}. Use non-negative integers.",
                key=("trials",),
            )
        return self.drop_rows(trials == 0, "zero_trials", name)

    def get_column(self, name: str) -> Column:
        """Return column `name` on the sample's rows."""
        return self.dataset.columns[name].take(self.locate())

    def get_numeric_values(self, name: str) -> FloatArray:
        """Return the numbers in column `name`, or its level codes if its levels are not numeric."""
        column = self.get_column(name)
        if isinstance(column, NumericColumn):
            return column.values
        level_values = column.level_values
        return column.codes.astype(float) if level_values is None else level_values[column.codes]

    def get_equality_keys(self, name: str) -> FloatArray | IntArray:
        """Return the numbers or level codes of column `name`, for comparing rows for equality."""
        column = self.get_column(name)
        return column.values if isinstance(column, NumericColumn) else column.codes

    def get_group_codes(self, name: str) -> IntArray:
        """Return codes that are equal exactly where the ids in column `name` are equal."""
        return to_categorical(self.get_column(name)).codes

    def compute_crossed_codes(self, columns: Iterable[str]) -> IntArray:
        """Return consecutive zero-based codes for the combinations of the ids in `columns`."""
        return combine_codes(*(compress_codes(self.get_group_codes(name)) for name in columns))

    def drop_singletons(self, factors: Sequence[Term]) -> "Sample":
        """Drop the rows that are the only row in a level of any of `factors`, until none is left.

        A singleton has no information about the slopes, and dropping one can create another.
        """
        if not (len(self) and factors):
            return self
        codes = [self.compute_crossed_codes(term.columns) for term in factors]
        rows = np.arange(len(self))
        # The index of the factor in which each row is a singleton, or -1.
        cause = np.full(len(self), -1, np.int16)
        while find_singletons(codes).any():
            for i in range(len(codes)):
                is_singleton = find_singletons(codes[i : i + 1])
                cause[rows[is_singleton]] = i
                codes = [factor_codes[~is_singleton] for factor_codes in codes]
                rows = rows[~is_singleton]
        sample = self
        for i, term in enumerate(factors):
            sample, cause = sample.drop_rows(cause == i, "singleton", term.name), cause[cause != i]
        return sample

    def merge_dropped_rows(self) -> "Sample":
        """Return the sample with one entry of `dropped` for each reason and column."""
        rows_by_cause: dict[tuple[DropReason, str | None], list[IntArray]] = {}
        for dropped in self.dropped:
            rows_by_cause.setdefault((dropped.reason, dropped.column), []).append(dropped.rows)
        merged = (
            DroppedRows(reason, np.sort(np.concatenate(rows)), column)
            for (reason, column), rows in rows_by_cause.items()
        )
        return replace(self, dropped=tuple(merged))

    def filter(self, mask: BoolArray) -> "Sample":
        """Return the rows where `mask` is true, without recording the others as dropped."""
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def take(self, rows: IntArray) -> "Sample":
        """Return the sample of the rows at the indices `rows`."""
        return replace(self, indices=rows if self.indices is None else self.indices[rows])

    def drop_missing(self, columns: Iterable[str]) -> "Sample":
        """Drop the rows that have a missing value in any of `columns`."""
        sample = self
        for name in columns:
            sample = sample.drop_rows(sample.get_column(name).missing, "missing", name)
        return sample

    def apply_condition(self, condition: Expression) -> "Sample":
        """Drop the rows where `condition` is false or unknown.

        An unknown row is recorded under its first missing column, and any other as filtered.
        """
        sample = self
        truth = np.broadcast_to(Evaluator(self.get_column).evaluate_condition(condition), len(self))
        for name in condition.columns:
            is_missing = np.isnan(truth) & sample.get_column(name).missing
            sample, truth = sample.drop_rows(is_missing, "missing", name), truth[~is_missing]
        return sample.drop_rows(truth != 1, "filtered")

    def drop_rows(self, mask: BoolArray, reason: DropReason, column: str | None = None) -> "Sample":
        """Drop the rows where `mask` is true, and record them under `reason` and `column`."""
        if not mask.any():
            return self
        dataset_rows = self.locate(np.flatnonzero(mask & self.first_occurrence_mask))
        dropped = DroppedRows(reason, np.sort(self.dataset.row_numbers[dataset_rows]), column)
        return replace(self.filter(~mask), dropped=(*self.dropped, dropped))


def select_rows(
    dataset: Dataset,
    columns: Iterable[str],
    where: Expression | None,
    excluded: Collection[int],
    weights: str | None,
) -> Sample:
    """Select the rows of `dataset` to fit.

    Drop, in this order, the `excluded` row numbers, the rows that fail `where`, those with a
    missing value in `columns`, and those with 0 in the `weights` column.
    """
    sample = Sample(dataset)
    if excluded:
        sample = sample.drop_rows(np.isin(dataset.row_numbers, list(excluded)), "excluded")
    if where and len(sample):
        with attach_config_key("where"):
            sample = sample.apply_condition(where)
    sample = sample.drop_missing(columns)
    if weights:
        values = sample.get_numeric_values(weights)
        for is_invalid, problem in ((values < 0, "negative"), (np.isinf(values), "not finite")):
            if is_invalid.any():
                rows = format_masked_rows(sample, is_invalid)
                raise ReportError(
                    f'the weights in "{weights}" are {problem} in {rows}. '
                    "Correct those rows, or exclude them.",
                    key=("weights",),
                )
        sample = sample.drop_rows(values == 0, "zero_weight", weights)
    return sample


def find_singletons(factors: Sequence[IntArray]) -> BoolArray:
    """Return a mask of the rows that are the only row in their level of any of `factors`."""
    return np.asarray(np.any([(np.bincount(codes) == 1)[codes] for codes in factors], axis=0))


def format_masked_rows(sample: Sample, mask: BoolArray) -> str:
    """Format the row numbers of `sample` where `mask` is true, as in "rows 3 and 7"."""
    return format_row_numbers(np.unique(sample.row_numbers[mask]))


def format_row_numbers(rows: IntArray, max_count: int = 8) -> str:
    """Format up to `max_count` of the row numbers `rows`, followed by a count of the rest."""
    items = [str(row) for row in rows[:max_count]]
    if len(rows) > max_count:
        items.append(f"{len(rows) - max_count:,} more")
    noun = "rows" if len(rows) > 1 else "row"
    return f"{noun} {format_list(items, max_count + 1)}"
