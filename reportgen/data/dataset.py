"""Typed columns and datasets: the interface between the readers and the rest of the program."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.data.raw_column import format_number_label
from reportgen.document.sheet import UserSheet
from reportgen.errors import ReportError
from reportgen.immutable import immutable


@immutable
class NumericColumn:
    """A numeric column, or dates as days since `origin`. NaN marks a missing value.

    `labels` holds the cells as levels if distinct identifiers convert to equal floats. `is_float32`
    means that the source stores single precision, and `is_duration` that the values are seconds.
    `suspected_sentinels` maps values that look like missing-value codes to their value labels.
    In a column of percentages, `percent_scale` is the value that means 100%: either 100 or 1.
    """

    values: FloatArray
    type_description: str = "Numbers"
    label: str | None = None
    unit: str | None = None
    origin: datetime | None = None
    labels: "CategoricalColumn | None" = None
    is_float32: bool = False
    is_duration: bool = False
    suspected_sentinels: Mapping[float, str] = field(default_factory=dict)
    percent_scale: int | None = None

    @property
    def missing(self) -> BoolArray:
        return np.isnan(self.values)

    def take(self, rows: IntArray | slice) -> Self:
        """Return the values at `rows`."""
        labels = self.labels and self.labels.take(rows)
        return replace(self, values=self.values[rows], labels=labels)


@immutable
class CategoricalColumn:
    """A categorical column, as `codes` that index `levels`. -1 marks a missing value.

    `level_values` holds each level's numeric value if all levels are numbers.
    `suspected_sentinels` are the levels that look like missing-value labels.
    `has_stated_order` means that the config or the file gives the order of `levels`.
    """

    codes: IntArray
    levels: tuple[str, ...]
    type_description: str = "Categories"
    label: str | None = None
    unit: str | None = None
    level_values: FloatArray | None = None
    suspected_sentinels: tuple[str, ...] = ()
    has_stated_order: bool = False

    @property
    def missing(self) -> BoolArray:
        return self.codes < 0

    def take(self, rows: IntArray | slice) -> Self:
        """Return the values at `rows`, with all levels retained."""
        return replace(self, codes=self.codes[rows])


Column = NumericColumn | CategoricalColumn


def with_values(column: Column, values: NDArray[Any]) -> Column:
    """Return a column of the same type as `column`, with the numbers or level codes `values`."""
    if isinstance(column, NumericColumn):
        return replace(column, values=values, labels=None)
    return replace(column, codes=values)


@immutable
class ImputedValues:
    """A column's numbers or level codes in the ascending `rows`: one row of `draws` each time."""

    rows: IntArray
    draws: NDArray[Any]

    def take(self, rows: IntArray) -> "ImputedValues":
        """Return the imputed values of the subset of the dataset at the indices `rows`."""
        kept = np.flatnonzero(np.isin(rows, self.rows))
        return ImputedValues(kept, self.draws[:, np.searchsorted(self.rows, rows[kept])])

    def fill_column(self, column: Column, values: NDArray[Any] | float) -> Column:
        """Return a copy of `column` that has `values` in `rows`."""
        filled = (column.values if isinstance(column, NumericColumn) else column.codes).copy()
        filled[self.rows] = values
        return with_values(column, filled)


def to_categorical(column: Column) -> CategoricalColumn:
    """Convert `column` to a grouping variable, using its exact labels if it has any."""
    if isinstance(column, CategoricalColumn):
        return column
    if column.labels:
        return column.labels
    distinct, codes = np.unique(column.values, return_inverse=True)
    distinct = distinct[~np.isnan(distinct)]
    levels = tuple(map(format_number_label, distinct.tolist()))
    return CategoricalColumn(np.where(column.missing, -1, codes), levels, level_values=distinct)


@immutable
class ColumnSpec:
    """How to parse a column. If `kind` is None, the type is inferred from the cells.

    "group" is a categorical column that only groups rows (`by`, clusters), and "id" one that only
    identifies rows. `as_label` means that numbers also serve as identifiers. `level_names` are the
    display names of coded `levels`. `missing` has the column's missing-value codes, and dates count
    from `origin`. If `lenient` is set, an unparsable cell becomes missing and is recorded in
    `Dataset.unparsed`. Percentages are converted to `percent_scale`, as in `NumericColumn`.
    """

    kind: Literal["numeric", "categorical", "date", "group", "id"] | None = None
    levels: tuple[str, ...] = ()
    level_names: tuple[str, ...] = ()
    missing: tuple[str, ...] | None = None
    as_label: bool = False
    origin: datetime | None = None
    lenient: bool = False
    percent_scale: int | None = None

    @property
    def needs_raw_text(self) -> bool:
        """Whether a reader must preserve the original text of numbers."""
        return self.as_label or bool(self.levels) or self.kind in ("categorical", "group", "id")


@immutable
class Dataset:
    """The columns that a config uses. `row_numbers` numbers the table's data rows from 1."""

    name: str
    sha256: str
    columns: Mapping[str, Column]
    row_numbers: IntArray
    notices: tuple[str, ...] = ()
    # Columns outside the formula whose values repeat, so that they might group the residuals.
    groupings: Mapping[str, CategoricalColumn] = field(default_factory=dict)
    source_rows: IntArray | None = None  # each row's index in the source, if rows were dropped
    unparsed: Mapping[str, CategoricalColumn] = field(default_factory=dict)
    # The multiple imputations, by column. `columns` then holds the first of them.
    imputed: Mapping[str, ImputedValues] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def get_label(self, name: str) -> str:
        """Return the label of the column `name`, or `name` itself if it has none."""
        return self.columns[name].label or name

    def take(self, rows: IntArray) -> Self:
        """Return the subset at the indices `rows`, which keeps its original row numbers."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        groupings = {name: column.take(rows) for name, column in self.groupings.items()}
        return replace(
            self,
            columns=columns,
            row_numbers=self.row_numbers[rows],
            groupings=groupings,
            source_rows=None,
            unparsed={name: column.take(rows) for name, column in self.unparsed.items()},
            imputed={name: values.take(rows) for name, values in self.imputed.items()},
        )

    def iter_completions(self) -> Iterator[Self]:
        """Yield the data set that each of the imputations completes."""
        for draws in zip(*(values.draws for values in self.imputed.values()), strict=True):
            pairs = zip(self.imputed.items(), draws, strict=True)
            filled = {n: values.fill_column(self.columns[n], draw) for (n, values), draw in pairs}
            yield replace(self, columns={**self.columns, **filled}, imputed={})

    @cached_property
    def observed(self) -> Self:
        """The data set in which every imputed value is missing."""
        columns = dict(self.columns)
        for name, values in self.imputed.items():
            is_numeric = isinstance(columns[name], NumericColumn)
            columns[name] = values.fill_column(columns[name], np.nan if is_numeric else -1)
        return replace(self, columns=columns, imputed={}) if self.imputed else self


class OpenTable(Protocol):
    """An opened source whose headers are known and whose columns are not yet typed."""

    @property
    def name(self) -> str:
        """The name used in messages and in the report: a file's name without its directory."""

    @property
    def headers(self) -> tuple[str, ...]:
        """The trimmed names of the named columns, in order and including duplicates."""

    @property
    def aliases(self) -> Mapping[str, str]:
        """Alternative names, mapped to headers. An unnamed column's, "column3", maps to itself."""

    @property
    def header_hint(self) -> str:
        """A sentence for unknown-column errors on why the names may be misread, or ""."""

    @property
    def frequency_column(self) -> str | None:
        """The column that the file's metadata declares as frequency weights, if any."""

    def read(
        self, specs: Mapping[str, ColumnSpec], non_grouping: Collection[str] | None = None
    ) -> Dataset:
        """Load and parse the columns in `specs`.

        If `non_grouping` is given, columns outside it are screened for `Dataset.groupings`.
        """

    def read_with_sheet(self, specs: Mapping[str, ColumnSpec]) -> tuple[Dataset, UserSheet]:
        """Load and parse the columns in `specs`, and also return every column unchanged."""

    def infer_all_columns(self) -> Mapping[str, Column | ReportError]:
        """Return each named column with its inferred type, or the error that parsing it raised."""
