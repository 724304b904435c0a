"""Parse one block of a text table, by the fastest method that is exact for it.

1. Arrow parses the plain numeric columns directly to floats.
2. If that fails (NA values, blank rows), Arrow splits the cells and each column is converted.
3. If rows are ragged or cells span lines, Python's csv module splits them.
"""

from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.layout.header import Header
from reportgen.data.layout.rows import SAMPLE_ROW_COUNT, Row, is_blank_row, is_number_or_date
from reportgen.data.raw_column import PADDING, StringArray, to_bool_array
from reportgen.data.readers.dialect import Dialect
from reportgen.data.types.na_values import NUMERIC_NA_VALUES
from reportgen.data.types.number_formats import translate_ascii
from reportgen.immutable import immutable

_PLAIN_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_SWAP_MARKS = bytes.maketrans(b".,", b",.")


@immutable
class ColumnChunk:
    """Part of a column. If `numbers` is set, `text` holds only the other cells, at `text_rows`."""

    numbers: FloatArray | None
    text: StringArray = None
    text_rows: IntArray | None = None


@immutable
class Block:
    """A parsed block, with line numbers counted from 0 within it.

    `ragged` maps the lines whose cells may have shifted to their field counts. `skipped` are the
    lines with comments or horizontal rules.
    """

    chunks: Mapping[int, ColumnChunk]
    lines: IntArray | range
    line_count: int
    ragged: dict[int, int] = field(default_factory=dict)
    skipped: list[int] = field(default_factory=list)
    blank: list[int] = field(default_factory=list)
    repeated_headers: list[int] = field(default_factory=list)
    tail: list[Row] = field(default_factory=list)
    has_total_label: bool = False


@immutable
class BlockParser:
    """Parses blocks. `decimal_marks` maps each column to load to its mark, or to None for text.

    `allows_blank_extras` means that blank fields beyond `width` do not indicate a shifted row.
    `last_numeric_index` is the column after which a row can end without having shifted, or -1.
    """

    dialect: Dialect
    header: Header
    width: int
    decimal_marks: Mapping[int, str | None]
    missing: tuple[str, ...]
    allows_blank_extras: bool
    has_na_values: bool
    last_numeric_index: int

    def parse(self, data: bytes, is_last: bool) -> Block:
        """Parse the UTF-8 block `data`. If `is_last`, keep its tail for footer detection."""
        if not (is_last or self.has_na_values) and (block := self._parse_directly(data)):
            return block
        if (columns := self._split_with_arrow(data)) is None:
            columns, block = self._split_with_python(data)
        else:
            columns, block = _drop_blank_rows(columns)
        lines = block.lines
        tail = []
        if is_last:
            start = max(len(lines) - SAMPLE_ROW_COUNT // 3, 0)
            rows = zip(*(column[start:].to_pylist() for column in columns), strict=True)
            tail = [
                Row(int(line), list(row)) for line, row in zip(lines[start:], rows, strict=True)
            ]
        chunks = {
            index: self._convert_chunk(columns[index], mark)
            for index, mark in self.decimal_marks.items()
        }
        return replace(block, chunks=chunks, tail=tail)

    def _read_arrow_table(self, data: bytes, types: dict[str, Any], decimal: str = ".") -> Any:
        """Parse `data` with Arrow. Return None unless that gives exactly one row for each line."""
        dialect, quote = self.dialect, self.dialect.quote.encode()
        if dialect.split or dialect.escape or len(dialect.delimiter.encode()) > 1 or not data:
            return None
        has_quotes = quote in data
        # Arrow treats a quote that follows padding as cell content.
        if has_quotes and any(
            prefix + quote in data for prefix in self._list_padding_prefixes(data)
        ):
            return None
        try:
            table = csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(
                    column_names=[str(index) for index in range(self.width)],
                    use_threads=False,
                    block_size=len(data) + 1,
                ),
                csv.ParseOptions(
                    delimiter=dialect.delimiter,
                    quote_char=has_quotes and dialect.quote,
                    ignore_empty_lines=False,
                ),
                csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=[""],
                    decimal_point=decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if has_quotes:
            line_count = data.count(b"\n") + (0 if data.endswith(b"\n") else 1)
            if table.num_rows != line_count:
                return None
        return table

    def _list_padding_prefixes(self, data: bytes) -> list[bytes]:
        if b" " + self.dialect.quote.encode() not in data:
            return []
        prefixes = [self.dialect.delimiter.encode() + b" ", b"\n ", b"  "]
        return [*prefixes, b" "] if data.startswith(b" ") else prefixes

    def _parse_directly(self, data: bytes) -> Block | None:
        marks = {mark for mark in self.decimal_marks.values() if mark}
        types = {
            str(index): pa.float64() if mark else pa.string()
            for index, mark in self.decimal_marks.items()
        }
        if len(marks) != 1 or (table := self._read_arrow_table(data, types, marks.pop())) is None:
            return None
        chunks, has_full_column = {}, False
        for (index, mark), column in zip(self.decimal_marks.items(), table.columns, strict=True):
            if not mark:
                chunks[index] = ColumnChunk(None, column.combine_chunks())
                continue
            numbers = column.to_numpy()
            if np.count_nonzero(np.isnan(numbers)) > column.null_count:
                return None
            chunks[index] = ColumnChunk(numbers)
            has_full_column |= not column.null_count
        # Unless some column has no nulls, the block may have blank rows.
        return Block(chunks, range(len(table)), len(table)) if has_full_column else None

    def _split_with_arrow(self, data: bytes) -> list[StringArray] | None:
        table = self._read_arrow_table(
            data, {str(index): pa.string() for index in range(self.width)}
        )
        if table is None:
            return None
        columns = [column.combine_chunks() for column in table.columns]
        if not data.isascii() or any(
            c in data for c in b"\0 \t\x1a" if chr(c) != self.dialect.delimiter
        ):
            columns = [pc.utf8_trim(column, PADDING) for column in columns]
        names = self.header.names
        first_named = next((index for index, name in enumerate(names) if name), 0)
        header_text = ([""] * len(names) + self.header.cells)[first_named - len(names)]
        has_repeated_header = (
            pc.any(pc.equal(columns[first_named], header_text)) if header_text else pa.scalar(False)
        )
        has_extras = any(_get_lengths(column).any() for column in columns[len(names) :])
        has_rule = any(
            pc.any(pc.starts_with(columns[first_named], r)).as_py() for r in ("---", "===", "___")
        )
        return None if has_repeated_header.as_py() or has_extras or has_rule else columns

    def _split_with_python(self, data: bytes) -> tuple[list[StringArray], Block]:
        width, name_count = self.width, len(self.header.names)
        rows, lines, block = [], [], Block({}, range(0), len(data.splitlines()))
        for line, cells in self.dialect.iter_rows(data.decode(), first_line=0):
            if not any(cells):
                block.blank.append(line)
            elif self.header.is_repeated_in(cells):
                block.repeated_headers.append(line)
            elif is_blank_row(cells) or (
                cells[0].startswith("#")
                and len(cells) != width
                and not any(map(is_number_or_date, cells))
            ):
                block.skipped.append(line)
            else:
                if len(cells) != name_count and self._is_possibly_shifted(cells):
                    block.ragged[line] = len(cells)
                rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
                lines.append(line)
        columns = list(zip(*rows, strict=True)) or [()] * width
        arrays = [pa.array(column, pa.string()) for column in columns]
        return arrays, replace(block, lines=np.array(lines, int))

    def _is_possibly_shifted(self, cells: list[str]) -> bool:
        names = self.header.names
        if len(cells) > len(names):
            return any(cells[len(names) :]) or (
                len(cells) > self.width and not self.allows_blank_extras
            )
        # If an earlier field were missing, the last numeric column would be text or blank.
        lacks_only_text = len(cells) - 1 == self.last_numeric_index and is_number_or_date(cells[-1])
        return any(names[len(cells) :]) and not lacks_only_text

    @cached_property
    def _na_values(self) -> StringArray:
        return pa.array(["", *NUMERIC_NA_VALUES, *self.missing], pa.string())

    def _convert_chunk(self, text: StringArray, decimal: str | None) -> ColumnChunk:
        if not decimal:
            return ColumnChunk(None, text)
        is_number = ~to_bool_array(pc.is_in(text, self._na_values))
        # Swap "." and ",", so that a "." among decimal commas fails the cast.
        normalized = text if decimal == "." else translate_ascii(text, _SWAP_MARKS)
        try:
            numbers = _cast_to_floats(normalized, is_number)
        except pa.ArrowInvalid:
            is_number &= to_bool_array(pc.match_substring_regex(normalized, _PLAIN_NUMBER))
            numbers = _cast_to_floats(normalized, is_number)
        if is_number.all():
            return ColumnChunk(numbers)
        rows = np.flatnonzero(~is_number & (_get_lengths(text) > 0))
        return ColumnChunk(numbers, text.take(rows), rows) if len(rows) else ColumnChunk(numbers)


def _cast_to_floats(text: StringArray, mask: Any) -> FloatArray:
    """Cast the cells selected by `mask` to floats. A validity bitmap avoids copying `text`."""
    valid = pa.py_buffer(np.packbits(mask, bitorder="little"))
    masked = pa.Array.from_buffers(text.type, len(text), [valid, *text.buffers()[1:]])
    return np.asarray(masked.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _get_lengths(text: StringArray) -> IntArray:
    return np.asarray(pc.binary_length(text))


def _drop_blank_rows(columns: list[StringArray]) -> tuple[list[StringArray], Block]:
    filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        filled |= _get_lengths(column) > 0
        if filled.all():
            return columns, Block({}, range(len(filled)), len(filled))
    block = Block({}, np.flatnonzero(filled), len(filled), blank=np.flatnonzero(~filled).tolist())
    return [column.filter(filled) for column in columns], block
