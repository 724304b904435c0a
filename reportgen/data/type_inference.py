"""Conversion of a table's raw columns to typed columns, with notices of the assumptions made."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

import numpy as np

from reportgen.config.sources import DataSource
from reportgen.data.dataset import CategoricalColumn, Column, ColumnSpec, Dataset
from reportgen.data.layout.rows import UNCALCULATED_FORMULA
from reportgen.data.raw_column import RawColumn
from reportgen.data.raw_columns import RawColumns
from reportgen.data.table import TableMetadata
from reportgen.data.types.columns import infer_column
from reportgen.data.types.inference_context import TypeInferenceContext, quote_values
from reportgen.data.types.lenient_parsing import infer_column_leniently
from reportgen.data.types.na_values import NUMERIC_NA_VALUES
from reportgen.data.types.number_formats import NumberFormats, get_possible_decimal_marks
from reportgen.data.types.numbers import get_configured_decimal_mark
from reportgen.immutable import immutable
from reportgen.threads import map_in_threads


@immutable
class ColumnTypeInferrer:
    """Infers the column types of one table, using all loaded columns to resolve decimal marks."""

    table_name: str
    body: RawColumns
    metadata: TableMetadata
    source: DataSource

    @cached_property
    def _decimal_marks(self) -> frozenset[str]:
        loaded_marks = _find_proven_decimal_marks(self.body.columns.values(), self.source)
        return self.metadata.decimal_marks | loaded_marks

    def infer_decimal_mark(self) -> str:
        """Return a text file's decimal mark, or "" if it is ambiguous."""
        if configured := get_configured_decimal_mark(self.source):
            return configured
        proven = self._decimal_marks
        if len(proven) == 1:
            return min(proven)
        return "" if proven or self.metadata.delimiter == ";" else "."

    def infer_column(self, name: str, index: int) -> Column:
        """Parse the column `name`, at `index`, as the type inferred from its cells."""
        return _convert_column(self.body.columns[index], self._make_context(name, ColumnSpec()))

    def build_dataset(
        self,
        specs: Mapping[str, ColumnSpec],
        indices: Mapping[str, int],
        sha256: Callable[[], str],
    ) -> Dataset:
        """Parse the columns in `specs`, at `indices`. `sha256` returns the source's hash."""
        body = self.body
        contexts = {name: self._make_context(name, spec) for name, spec in specs.items()}

        def convert_column(name: str) -> tuple[Column, CategoricalColumn | None]:
            raw, context = body.columns[indices[name]], contexts[name]
            if specs[name].lenient:
                return infer_column_leniently(raw, context, _convert_column)
            return _convert_column(raw, context), None

        converted = map_in_threads(convert_column, specs, body.row_count)
        results = dict(zip(specs, converted, strict=True))
        columns = {name: column for name, (column, _) in results.items()}
        unparsed = {name: cells for name, (_, cells) in results.items() if cells}
        names_by_assumption = defaultdict(list)
        for name, context in contexts.items():
            for assumption in context.assumptions:
                names_by_assumption[assumption].append(name)
        notices = (
            *self.metadata.notices,
            *body.notices,
            *(
                f"In {quote_values(names)}, {assumption}"
                for assumption, names in names_by_assumption.items()
            ),
        )
        row_numbers = np.arange(1, body.row_count + 1)
        return Dataset(
            self.table_name, sha256(), columns, row_numbers, notices, {}, body.source_rows, unparsed
        )

    def _get_location(self, row: int | None) -> tuple[str, int | None]:
        body = self.body
        if row is not None and body.get_location:
            return body.get_location(row)
        return self.table_name, body.get_line(row) if row is not None and body.get_line else None

    def _make_context(self, name: str, spec: ColumnSpec) -> TypeInferenceContext:
        delimiter, others = self.metadata.delimiter, self.body.columns.values()
        return TypeInferenceContext(
            name,
            spec,
            self.source,
            self._get_location,
            lambda: self._decimal_marks,
            delimiter,
            others,
        )


def _find_proven_decimal_marks(columns: Iterable[RawColumn], source: DataSource) -> frozenset[str]:
    """Return each decimal mark that is the only one under which some column parses as numbers."""
    proven: Counter[str] = Counter()
    for raw in columns:
        if len(raw.unique_strings):
            present = raw.drop_strings(raw.isin(NUMERIC_NA_VALUES | set(source.missing)))
            formats = NumberFormats.from_strings(present.unique_strings)
            possible = get_possible_decimal_marks(formats.unique_formats)
            if len(possible) == 1 and formats.has_format([None]).mean() < 0.5:
                proven.update(possible)
    return frozenset(proven)


def _convert_column(raw: RawColumn, context: TypeInferenceContext) -> Column:
    if len(raw.unique_strings) and (uncalculated := raw.isin([UNCALCULATED_FORMULA])).any():
        raise context.build_error(
            "the cell holds a formula with no stored value. Open the workbook in Excel or "
            "LibreOffice, recalculate it and save it.",
            raw.find_first(uncalculated)[0],
        )
    return infer_column(raw, context)
