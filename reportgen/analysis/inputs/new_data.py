"""Reading of prediction and test data with the column types of the fitted data."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from reportgen.analysis.inputs.weight_expressions import WeightExpressions
from reportgen.config.schema import Config
from reportgen.config.sources import DataSource
from reportgen.data.dataset import ColumnSpec, Dataset, OpenTable, to_categorical
from reportgen.data.sources import open_frame, open_table
from reportgen.document.sheet import UserSheet
from reportgen.errors import ReportError, attach_config_key
from reportgen.formatting import format_list
from reportgen.formula.names import NameResolver, normalize_name
from reportgen.formula.sample import format_row_numbers
from reportgen.immutable import immutable

if TYPE_CHECKING:
    from reportgen.analysis.inputs.time_columns import TimeColumns


@immutable
class NewDataReader:
    """A reader that applies the fitted columns' `column_specs` to another table.

    Columns that the table lacks are skipped. `time_columns` adds the calendar terms, and names the
    columns that lags need.
    """

    column_specs: Mapping[str, ColumnSpec]
    weight_expressions: WeightExpressions
    time_columns: "TimeColumns | None" = None

    def read(self, table: OpenTable, names: Iterable[str], lenient: bool = True) -> Dataset:
        """Read the columns `names` from `table`.

        If `lenient`, a cell that cannot be parsed is recorded and raises no error.
        """
        column_specs, fitted_names = self._match_columns(table, names, lenient)
        return self._add_computed_columns(_rename_columns(table.read(column_specs), fitted_names))

    def read_with_sheet(self, table: OpenTable, names: Iterable[str]) -> tuple[Dataset, UserSheet]:
        """Read the columns `names` of `table` leniently, and return the full table as a sheet."""
        column_specs, fitted_names = self._match_columns(table, names, True)
        dataset, sheet = table.read_with_sheet(column_specs)
        return self._add_computed_columns(_rename_columns(dataset, fitted_names)), sheet

    def _add_computed_columns(self, rows: Dataset) -> Dataset:
        rows = self.time_columns.add_to_new_rows(rows) if self.time_columns else rows
        return self.weight_expressions.add_columns(rows)

    def _match_columns(
        self, table: OpenTable, column_names: Iterable[str], lenient: bool
    ) -> tuple[dict[str, ColumnSpec], dict[str, str]]:
        names = NameResolver(table.headers, hint=table.header_hint, aliases=table.aliases)
        column_names = self.weight_expressions.list_source_columns(column_names)
        if self.time_columns:
            column_names = self.time_columns.list_required_columns(column_names)
        fitted_names = {names.resolve(name): name for name in column_names if names.has_name(name)}
        column_specs = {
            header: replace(self.column_specs[name], lenient=lenient)
            for header, name in fitted_names.items()
        }
        return column_specs, fitted_names


def _rename_columns(dataset: Dataset, names: Mapping[str, str]) -> Dataset:
    columns = {names[header]: column for header, column in dataset.columns.items()}
    unparsed = {names[header]: cells for header, cells in dataset.unparsed.items()}
    return replace(dataset, columns=columns, unparsed=unparsed)


def read_prediction_data(
    config: Config,
    table: OpenTable | None,
    reader: NewDataReader,
    column_names: list[str],
    names: NameResolver,
) -> tuple[Dataset | None, UserSheet | None]:
    """Read `column_names` from the `predict` rows of `config` with `reader`.

    Also return the full table if a scored copy is to be saved. `table` overrides the configured
    source. `names` resolves the column names of inline rows.
    """
    rows = config.predict
    with _redirect_setting_hints("predict"):
        if isinstance(rows, tuple):
            inline_table = build_inline_table(config, rows, names)
            return reader.read(inline_table, column_names, lenient=False), None
        table = table or (_open_new_data(rows, config.data) if rows else None)
        if table and config.scored_path:
            return reader.read_with_sheet(table, column_names)
        return (reader.read(table, column_names) if table else None), None


def read_test_data(
    config: Config, table: OpenTable | None, reader: NewDataReader, column_names: list[str]
) -> Dataset | None:
    """Read `column_names` from the `validate.data` source of `config`, if any, with `reader`.

    `table` overrides the configured source.
    """
    if not (config.validation and config.validation.data):
        return None
    with _redirect_setting_hints("validate", "data"):
        return reader.read(
            table or _open_new_data(config.validation.data, config.data), column_names
        )


@contextmanager
def _redirect_setting_hints(*key: str) -> Iterator[None]:
    """Attach `key` to errors, and redirect any hint about a `data` setting to `key`."""
    with attach_config_key(*key):
        try:
            yield
        except ReportError as error:
            if not any(setting[0] == "data" for setting in error.setting):
                raise
            message = f"{error.message} For this file, put that under {'.'.join(key)}."
            raise ReportError(message, error.location, error.key, line=error.line) from None


def _open_new_data(source: DataSource, fitted: DataSource) -> OpenTable:
    if not (source.path or source.url):
        raise ReportError("no file is named. Add `path: new.csv`.")
    # New data usually share the fitted data's missing-value codes and date format.
    inherited_keys = ("missing", "footnotes", "date_format", "century")
    settings = {key: getattr(source, key) or getattr(fitted, key) for key in inherited_keys}
    return open_table(source.model_copy(update=settings))


def build_inline_table(
    config: Config, rows: Iterable[Mapping[str, str | None]], names: NameResolver
) -> OpenTable:
    """Return the `rows` written in `config` as a table, with the headers that `names` resolves."""
    resolved_rows = [{names.resolve(name): cell for name, cell in row.items()} for row in rows]
    has_iso_dates = any(
        re.match(r"\d{4}-\d\d-\d\d", cell or "") for row in resolved_rows for cell in row.values()
    )
    date_format = None if has_iso_dates else config.data.date_format
    source = DataSource(
        decimal=".", date_format=date_format, century=config.data.century, totals="keep"
    )
    return open_frame(pd.DataFrame(resolved_rows, dtype=object), source, "predict")


def select_group_rows(
    rows: Dataset | None, by: Sequence[str], levels: Sequence[str]
) -> Dataset | None:
    """Return the `rows` whose `by` columns equal `levels`, or None if there are none.

    A `by` column that `rows` lacks is ignored.
    """
    for name, level in zip(by, levels, strict=True):
        if rows is not None and name in rows.columns:
            column = to_categorical(rows.columns[name])
            normalized_matches = (
                code
                for code, other in enumerate(column.levels)
                if normalize_name(other) == normalize_name(level)
            )
            codes = (
                [column.levels.index(level)] if level in column.levels else list(normalized_matches)
            )
            indices = np.flatnonzero(np.isin(column.codes, codes))
            rows = rows.take(indices) if len(indices) else None
    return rows


def select_ungrouped_rows(
    rows: Dataset | None, group_datasets: Iterable[Dataset | None]
) -> Dataset | None:
    """Return the `rows` that are in none of `group_datasets`, or None if there are none."""
    if rows is None:
        return None
    is_ungrouped = np.ones(len(rows), bool)
    for group_rows in filter(None, group_datasets):
        is_ungrouped[group_rows.row_numbers - 1] = False
    return rows.take(np.flatnonzero(is_ungrouped)) if is_ungrouped.any() else None


def format_ungrouped_notice(rows: Dataset, by: Sequence[str]) -> str:
    """Return the notice for the prediction `rows` that are in no group of `by`."""
    row_numbers = format_row_numbers(rows.row_numbers)
    return f"There is no prediction for new {row_numbers}: no report is for that {format_list(by)}."


def subset_sheet(sheet: UserSheet | None, rows: Dataset | None) -> UserSheet | None:
    """Return the part of `sheet` that holds one group's `rows`."""
    if sheet is None or (rows is not None and len(rows) == np.count_nonzero(sheet.row_numbers)):
        return sheet
    row_numbers = () if rows is None else rows.row_numbers
    return sheet.take(np.flatnonzero(np.isin(sheet.row_numbers, row_numbers)))
