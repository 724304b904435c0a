"""The `OpenTable` implementation: column lookup, loading and removal of total rows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import field, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from reportgen.arrays import FloatArray
from reportgen.config.sources import DataSource
from reportgen.data.dataset import Column, ColumnSpec, Dataset
from reportgen.data.groupings import (
    MAX_EXTRA_COLUMNS,
    MAX_SCREENED_COLUMNS,
    find_groupings,
    is_grouping_candidate,
)
from reportgen.data.layout.multiple_tables import MAX_TABLE_BREAKS, check_single_table
from reportgen.data.layout.totals.detection import find_totals
from reportgen.data.layout.totals.screening import can_have_totals
from reportgen.data.raw_column import RawColumn
from reportgen.data.raw_columns import RawColumns, drop_rows, drop_total_rows
from reportgen.data.raw_table import build_user_sheet
from reportgen.data.table import NoRowsError, RequestedColumns, TableMetadata, attach_source_name
from reportgen.data.type_inference import ColumnTypeInferrer
from reportgen.data.types.inference_context import quote_values
from reportgen.data.types.number_formats import NumberFormats
from reportgen.data.types.numbers import coerce_to_numbers, get_configured_decimal_mark
from reportgen.data.types.sentinel_errors import check_sentinel_values
from reportgen.data.types.sentinel_values import mask_missing_codes
from reportgen.document.sheet import UserSheet
from reportgen.errors import ReportError, format_suggestion
from reportgen.formatting import format_list
from reportgen.immutable import immutable

# The names that pandas, Arrow and readr give to an unnamed column.
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")


@immutable
class SourceTable:
    """An opened data source. See `OpenTable` for the interface."""

    name: str
    metadata: TableMetadata = field(repr=False)
    source: DataSource = field(repr=False)
    sha256: Callable[[], str] = field(repr=False)

    @property
    def headers(self) -> tuple[str, ...]:
        return tuple(name for name in self.metadata.names if name and not _UNNAMED.fullmatch(name))

    @property
    def aliases(self) -> Mapping[str, str]:
        names, headers = self.metadata.names, set(self.headers)
        return {
            alias: names[index] if names[index] in headers else alias
            for alias, index in self._alias_indices.items()
        }

    @property
    def _alias_indices(self) -> Mapping[str, int]:
        names, headers = self.metadata.names, set(self.headers)
        unnamed = {
            f"column{index + 1}": index for index, name in enumerate(names) if name not in headers
        }
        folded_headers = set(map(str.casefold, headers))
        return {
            name: index
            for name, index in (unnamed | dict(self.metadata.aliases)).items()
            if name.casefold() not in folded_headers
        }

    @property
    def header_hint(self) -> str:
        return self.metadata.hint

    @property
    def frequency_column(self) -> str | None:
        return self.metadata.frequency_column

    def read(
        self, specs: Mapping[str, ColumnSpec], non_grouping: Collection[str] | None = None
    ) -> Dataset:
        """Load the columns in `specs`, and screen those outside `non_grouping` for groupings."""
        with attach_source_name(self.name):
            indices = {name: self.get_column_index(name) for name in specs}
            requested = {indices[name]: spec.needs_raw_text for name, spec in specs.items()}
            levels = frozenset(level for spec in specs.values() for level in spec.levels)
            candidates = (
                {} if non_grouping is None else self._find_grouping_candidates(non_grouping)
            )
            body = self.load_columns(requested, levels, candidates.values())
            groupings = find_groupings(
                (name, body.columns[index]) for name, index in candidates.items()
            )
            return replace(self._build_dataset(body, specs), groupings=groupings)

    def _build_dataset(self, body: RawColumns, specs: Mapping[str, ColumnSpec]) -> Dataset:
        indices = {name: self.get_column_index(name) for name in specs}
        return self._make_inferrer(body).build_dataset(specs, indices, self.sha256)

    def _make_inferrer(self, body: RawColumns) -> ColumnTypeInferrer:
        return ColumnTypeInferrer(self.name, body, self.metadata, self.source)

    def read_with_sheet(self, specs: Mapping[str, ColumnSpec]) -> tuple[Dataset, UserSheet]:
        """Load and parse the columns in `specs`, and also return every column unchanged."""
        metadata = self.metadata
        all_columns = dict.fromkeys(range(len(metadata.names)), True)
        with attach_source_name(self.name):
            levels = frozenset(level for spec in specs.values() for level in spec.levels)
            body = self.load_columns(all_columns, levels)
            dataset = self._build_dataset(body, specs)
            row_numbers = dataset.row_numbers
            if (data_rows := body.source_rows) is not None:  # reload with the total rows
                source = self.source.model_copy(update={"totals": "keep"})
                body = replace(self, source=source).load_columns(all_columns)
                all_rows = (
                    np.arange(body.row_count) if body.source_rows is None else body.source_rows
                )
                row_numbers = np.where(
                    np.isin(all_rows, data_rows), np.searchsorted(data_rows, all_rows) + 1, 0
                )
            numeric_indices = {
                self.get_column_index(n) for n, spec in specs.items() if spec.kind == "numeric"
            }
            decimal = self._make_inferrer(body).infer_decimal_mark() if metadata.delimiter else None
            named_columns = [
                (name, body.columns[index]) for index, name in enumerate(metadata.names)
            ]
            sheet = build_user_sheet(
                named_columns, row_numbers, numeric_indices, metadata.delimiter, decimal
            )
            formats = self._load_cell_formats(body)
        columns = (replace(c, formats=formats.get(index)) for index, c in enumerate(sheet.columns))
        return dataset, replace(sheet, columns=tuple(columns))

    def _load_cell_formats(self, body: RawColumns) -> Mapping[int, NDArray[np.object_]]:
        """Return the number format, or None, of each row of `body`, by column index."""
        if not (formats := self.metadata.load_cell_formats()):
            return {}
        lines = list(map(body.get_line_or_row, range(body.row_count)))
        return {
            index: np.array(list(map(by_line.get, lines)), object)
            for index, by_line in formats.items()
        }

    def _find_grouping_candidates(self, non_grouping: Collection[str]) -> dict[str, int]:
        metadata, name_counts = self.metadata, Counter(self.metadata.names)
        candidates = [n for n in self.headers if n not in non_grouping and name_counts[n] == 1]
        if not metadata.is_small:
            get_head, screened = metadata.get_head, candidates[:MAX_SCREENED_COLUMNS]
            likely = (
                n
                for n in screened
                if not get_head or is_grouping_candidate(get_head(self.get_column_index(n)))
            )
            candidates = list(islice(likely, MAX_EXTRA_COLUMNS))
        return {name: self.get_column_index(name) for name in candidates}

    def infer_all_columns(self) -> Mapping[str, Column | ReportError]:
        """Return each named column with its inferred type, or the error that parsing it raised."""
        with attach_source_name(self.name):
            body = self.load_columns(dict.fromkeys(range(len(self.metadata.names)), False))
        inferrer = self._make_inferrer(body)
        columns: dict[str, Column | ReportError] = {}
        for name in self.headers:
            try:
                columns[name] = column = inferrer.infer_column(name, self.get_column_index(name))
                check_sentinel_values({name: column}, {name: ColumnSpec()}, self.source)
            except ReportError as error:
                columns[name] = error
        return columns

    def get_column_index(self, name: str) -> int:
        """Return the index of the header or alias `name`. Raise if it is unknown or duplicated."""
        names = self.metadata.names
        if name not in names and name in self._alias_indices:
            return self._alias_indices[name]
        if name not in names:
            suggestion = format_suggestion(name, self.headers, "columns")
            problem = f"There is no column {quote_values([name])}. {suggestion}"
            raise ReportError(f"{problem} {self.header_hint}".strip(), self.name)
        if names.count(name) > 1:
            column_numbers = format_list(
                index for index, other in enumerate(names, 1) if other == name
            )
            raise ReportError(
                f"More than one column is named {quote_values([name])} (columns {column_numbers}). "
                "Give each a unique name.",
                self.name,
            )
        return names.index(name)

    def load_columns(
        self,
        requested: RequestedColumns,
        levels: frozenset[str] = frozenset(),
        extra_indices: Iterable[int] = (),
    ) -> RawColumns:
        """Load the `requested` columns and those at `extra_indices`, and drop total rows.

        Detection uses every column of a small table; for a large table, the other columns are
        loaded only if screening finds a candidate total row. `levels` are configured level names,
        which are not treated as labels of totals.
        """
        metadata, source = self.metadata, self.source
        if not metadata.names:
            raise ReportError("There are no data: the table has no columns.")
        all_columns = dict.fromkeys(range(len(metadata.names)), False) | dict(requested)
        selected = dict.fromkeys(extra_indices, False) | dict(requested)
        body = self._load_row_range(all_columns if metadata.is_small else selected or {0: False})
        columns, numbers = self._extract_numbers(body)
        has_total_hint = body.has_summary_label or 0 < len(body.gaps) <= MAX_TABLE_BREAKS
        if not (has_total_hint or can_have_totals(columns, numbers)):
            return body
        if len(body.columns) < len(all_columns):
            del body, columns, numbers
            body = self._load_row_range(all_columns)
            columns, numbers = self._extract_numbers(body)
        data_body = body
        if source.totals != "keep":
            data_body = drop_total_rows(body, find_totals(columns, numbers, levels), source)
        if not source.last_row:
            if data_body is not body:
                columns, numbers = self._extract_numbers(data_body)
            check_single_table(data_body, columns, numbers)
        return data_body

    def _load_row_range(self, requested: RequestedColumns) -> RawColumns:
        body, source = self.metadata.load_columns(requested), self.source
        if not self.metadata.has_lines and source.names:
            raise ReportError("This table names its own columns. Remove names under data.")
        if not self.metadata.has_lines and (source.first_row or source.last_row):
            rows = np.arange(body.row_count)
            row_range = slice((source.first_row or 1) - 1, source.last_row)
            body = drop_rows(body, np.delete(rows, row_range))
        if not body.row_count:
            raise NoRowsError("The table has column names but no rows of data.")
        return body

    def _extract_numbers(self, body: RawColumns) -> tuple[list[RawColumn], list[FloatArray]]:
        """Return the columns in file order, and approximate values of the numeric ones."""
        detected_mark = "," if self.metadata.decimal_marks == {","} else "."
        decimal = get_configured_decimal_mark(self.source) or detected_mark
        columns = [body.columns[index] for index in sorted(body.columns)]
        return columns, [
            mask_missing_codes(coerce_to_numbers(column, decimal), self.source)
            for column in columns
            if column.numbers is not None
            or NumberFormats.from_strings(column.unique_strings[:200]).numeric_formats
        ]
