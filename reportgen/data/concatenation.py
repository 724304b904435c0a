"""Several files as one table. Layout is detected per file, and column types jointly."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reportgen.config.sources import DataSource
from reportgen.data.limits import check_shape
from reportgen.data.raw_column import RawColumn, from_dictionary
from reportgen.data.raw_columns import RawColumns
from reportgen.data.source_table import SourceTable
from reportgen.data.table import NoRowsError, RequestedColumns, TableMetadata, attach_source_name
from reportgen.data.types.inference_context import quote_values
from reportgen.document.sheet import CellFormat
from reportgen.formatting import format_count, format_list
from reportgen.immutable import immutable

FILE_COLUMN = "file"


@immutable
class ConcatenatedTable(SourceTable):
    """The row-wise concatenation of `parts`, with a `file` column that names each row's file."""

    parts: Sequence[SourceTable] = field(default=(), repr=False)

    @classmethod
    def from_tables(
        cls, name: str, parts: Sequence[SourceTable], source: DataSource, sha256: Callable[[], str]
    ) -> Self:
        """Concatenate `parts` as a table called `name`, matching headers case-insensitively.

        `source` has the parsing options, and `sha256` returns the files' joint hash.
        """
        names: list[str] = []
        for part in parts:
            # Headers can differ in case between files, as in "Sales" and "sales".
            unmatched = {name.casefold() for name in names if name not in part.headers}
            names += [n for n in part.headers if n not in names and n.casefold() not in unmatched]
        # An unnamed column, such as column3, is known only by its alias.
        unnamed = [alias for alias, header in parts[0].aliases.items() if alias == header]
        delimiters = {part.metadata.delimiter for part in parts}
        verb = "were" if len(parts) > 1 else "was"
        summary = f"{format_count(len(parts), 'file')} {verb} read"
        metadata = TableMetadata(
            list(dict.fromkeys([*names, FILE_COLUMN, *unnamed])),
            lambda _: RawColumns({}),
            is_small=all(part.metadata.is_small for part in parts),
            notices=[f"{summary}: {format_list((part.name for part in parts), max_items=6)}."],
            hint=parts[0].header_hint,
            # A semicolon delimiter in any file makes "." ambiguous as a decimal mark.
            delimiter=";" if ";" in delimiters else max(delimiters),
            decimal_marks=frozenset().union(*(part.metadata.decimal_marks for part in parts)),
            frequency_column=next(filter(None, (part.frequency_column for part in parts)), None),
        )
        return cls(name, metadata, source, sha256, parts)

    @property
    def headers(self) -> tuple[str, ...]:
        aliases = self.aliases
        return tuple(name for name in self.metadata.names if aliases.get(name) != name)

    @property
    def aliases(self) -> Mapping[str, str]:
        return self.parts[0].aliases

    def load_columns(
        self,
        requested: RequestedColumns,
        levels: frozenset[str] = frozenset(),
        extra_indices: Iterable[int] = (),
    ) -> RawColumns:
        """Load the `requested` columns and `extra_indices` from each file, and concatenate them.

        `levels` is passed to each file's `SourceTable.load_columns`.
        """
        requested = dict.fromkeys(extra_indices, False) | dict(requested)
        names, parts = self.metadata.names, []
        chunks: dict[int, list[RawColumn]] = defaultdict(list)
        line_getters, sizes, files_by_notice = [], [], defaultdict(list)
        for part in self.parts:
            part_indices = {index: _find_column_index(part, names[index]) for index in requested}
            # If other files have decimal commas, "." in this one may be a thousands separator.
            is_ambiguous = "," in self.metadata.decimal_marks and not part.metadata.decimal_marks
            part_requested = {
                part_index: requested[index] or is_ambiguous
                for index, part_index in part_indices.items()
                if part_index is not None
            }
            with attach_source_name(part.name):
                try:
                    body = part.load_columns(part_requested, levels)
                except NoRowsError:
                    files_by_notice["There are no rows of data."].append(part.name)
                    continue
                sizes.append(body.row_count)
                check_shape(sum(sizes), len(requested))
            parts.append(part)
            line_getters.append(body.get_line)
            for notice in (*part.metadata.notices, *body.notices):
                files_by_notice[notice].append(part.name)
            for index, part_index in part_indices.items():
                column = None if part_index is None else body.columns[part_index]
                chunks[index].append(column or _make_absent_column(names[index], part, sizes[-1]))
        if not parts:
            raise NoRowsError("The files have column names but no rows of data.")
        starts = np.cumsum([0, *sizes])

        def get_location(row: int) -> tuple[str, int | None]:
            index = int(np.searchsorted(starts, row, side="right")) - 1
            get_line = line_getters[index]
            return parts[index].name, get_line(row - int(starts[index])) if get_line else None

        columns = {
            index: concatenate_columns(chunks.pop(index), [part.name for part in parts])
            for index in requested
        }
        notices = [
            f"In {format_list(files, max_items=3)}: {notice}"
            for notice, files in files_by_notice.items()
        ]
        return RawColumns(columns or {0: RawColumn(sum(sizes))}, notices, get_location=get_location)

    def _load_cell_formats(self, body: RawColumns) -> Mapping[int, NDArray[np.object_]]:
        formats = {part.name: part.metadata.load_cell_formats() for part in self.parts}
        if not (any(formats.values()) and body.get_location):
            return {}
        locations = list(map(body.get_location, range(body.row_count)))
        columns = {}
        for index, name in enumerate(self.metadata.names):
            by_location: dict[tuple[str, int | None], CellFormat] = {
                (part.name, line): cell_format
                for part in self.parts
                if (part_index := _find_column_index(part, name)) is not None
                for line, cell_format in formats[part.name].get(part_index, {}).items()
            }
            columns[index] = np.array(list(map(by_location.get, locations)), object)
        return columns


def _find_column_index(part: SourceTable, name: str) -> int | None:
    if part.aliases.get(name) == name:
        return part.get_column_index(name)
    matches = [header for header in part.headers if header.casefold() == name.casefold()]
    if name not in matches and (len(matches) != 1 or name == FILE_COLUMN):
        return None
    return part.get_column_index(name if name in matches else matches[0])


def _make_absent_column(name: str, part: SourceTable, row_count: int) -> RawColumn:
    if name == FILE_COLUMN:
        return RawColumn(
            row_count,
            codes=np.zeros(row_count, np.int32),
            unique_strings=pa.array([part.name]),
            ordered=True,
        )
    fix = "Add the column, or exclude that file."
    return RawColumn(row_count, error=f"{quote_values([part.name])} has no such column. {fix}")


def concatenate_columns(chunks: Sequence[RawColumn], file_names: Sequence[str]) -> RawColumn:
    """Concatenate one column's `chunks`, which come from the files `file_names`."""
    size = sum(chunk.size for chunk in chunks)
    errors = (chunk.error for chunk in chunks if chunk.error)
    if error := next(errors, _describe_label_conflict(chunks, file_names)):
        return RawColumn(size, error=error)
    if len({chunk.is_duration for chunk in chunks}) > 1:
        chunks = [chunk.to_strings() for chunk in chunks]

    def concatenate_arrays(
        arrays: Sequence[NDArray[Any] | None], fill_value: object
    ) -> NDArray[Any] | None:
        if all(array is None for array in arrays):
            return None
        filled = [
            np.full(chunk.size, fill_value) if array is None else array
            for array, chunk in zip(arrays, chunks, strict=True)
        ]
        return np.concatenate(filled)

    offsets = np.cumsum([0, *(len(chunk.unique_strings) for chunk in chunks)]).tolist()
    shifted = [
        None if chunk.codes is None else np.where(chunk.codes < 0, -1, chunk.codes + offset)
        for chunk, offset in zip(chunks, offsets, strict=False)
    ]
    codes = concatenate_arrays(shifted, np.int32(-1))
    strings = pa.concat_arrays([chunk.unique_strings.cast(pa.large_string()) for chunk in chunks])
    return replace(
        RawColumn(size) if codes is None else from_dictionary(codes, strings),
        numbers=concatenate_arrays([chunk.numbers for chunk in chunks], np.nan),
        dates=concatenate_arrays([chunk.dates for chunk in chunks], np.datetime64("NaT", "us")),
        ordered=all(chunk.ordered for chunk in chunks),
        decimal_comma=any(chunk.decimal_comma for chunk in chunks),
        is_stringified=all(chunk.is_stringified for chunk in chunks),
        is_duration=all(chunk.is_duration for chunk in chunks),
        is_float32=any(chunk.is_float32 for chunk in chunks),
        is_percent_formatted=any(chunk.is_percent_formatted for chunk in chunks),
        value_labels={code: text for chunk in chunks for code, text in chunk.value_labels.items()},
        label=next(filter(None, (chunk.label for chunk in chunks)), None),
        unit=next(filter(None, (chunk.unit for chunk in chunks)), None),
    )


def _describe_label_conflict(chunks: Sequence[RawColumn], file_names: Sequence[str]) -> str:
    """Describe a unit or value label that differs between files, or return "" if there is none."""
    first_seen: dict[float | None, tuple[str, str]] = {}
    for chunk, name in zip(chunks, file_names, strict=True):
        labels: Mapping[float | None, str | None] = {None: chunk.unit} | dict(chunk.value_labels)
        for code, text in labels.items():
            if not text:
                continue
            first_text, first_name = first_seen.setdefault(code, (text, name))
            if first_text.lower() != text.lower():
                subject = "the unit" if code is None else f"the code {code:g}"
                return (
                    f"{subject} is {quote_values([first_text])} in {first_name}, but "
                    f"{quote_values([text])} in {name}. Make the files agree."
                )
    return ""
