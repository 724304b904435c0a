"""Read CSV, TSV and fixed-width text in blocks, without holding the entire file in memory."""

import os
import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from reportgen.arrays import IntArray
from reportgen.config.sources import DataSource
from reportgen.data import limits
from reportgen.data.layout.footer_detection import count_footer_rows, format_footer_notice
from reportgen.data.layout.rows import Row
from reportgen.data.layout.totals.labels import SUM_LABEL, SUMMARY_LABEL
from reportgen.data.raw_column import RawColumn, StringArray, from_text, from_values
from reportgen.data.raw_columns import RawColumns, format_line_numbers
from reportgen.data.readers.dialect import get_delimiter_hint
from reportgen.data.readers.files import DataFile
from reportgen.data.readers.skipped_rows import NonDataLines, build_raw_columns
from reportgen.data.readers.sniffing import TextSample
from reportgen.data.readers.text import TextFile
from reportgen.data.readers.text_blocks import Block, BlockParser, ColumnChunk
from reportgen.data.table import RequestedColumns, TableMetadata
from reportgen.data.types.number_formats import NumberFormats
from reportgen.data.types.numbers import get_configured_decimal_mark
from reportgen.errors import ReportError
from reportgen.formatting import format_count
from reportgen.threads import map_in_threads

_TAIL_BYTES = 2**18
_THREAD_COUNT = min(os.cpu_count() or 1, 8)


def read_delimited(file: DataFile, source: DataSource) -> TableMetadata:
    """Detect the encoding, dialect and header of `file`, unless `source` specifies them."""
    text = replace(TextFile.from_file(file, source.encoding), last_line=source.last_row)
    sample = TextSample.from_text_file(text, source)
    header = sample.header
    encoding_notices = [text.notice] if text.notice else []
    hints = [*encoding_notices, header.hint, get_delimiter_hint(sample.dialect, header.names)]
    if any(name.startswith("'") for name in header.names):
        hints.append(sample.dialect.quote_hint)
    return TableMetadata(
        names=header.names,
        aliases=header.naming.aliases,
        load_columns=partial(_load_columns, text, sample),
        is_small=file.size <= 2 * limits.BLOCK_BYTES,
        notices=[*encoding_notices, *header.notices],
        hint=" ".join(filter(None, hints)),
        delimiter=sample.dialect.delimiter,
        decimal_marks=sample.proven_decimal_marks,
        get_head=lambda index: from_values(
            [row.cells[index] for row in sample.rows if row.cells[index:]]
        ),
    )


def _load_columns(text: TextFile, sample: TextSample, requested: RequestedColumns) -> RawColumns:
    decimal_marks = {
        index: None if as_text else sample.infer_decimal_mark(index)
        for index, as_text in requested.items()
    }
    body = _read_body(text, sample, decimal_marks)
    unparsed = [
        column.drop_strings(column.isin(sample.source.missing)).unique_strings
        for column in body.columns.values()
        if column.numbers is not None and len(column.unique_strings)
    ]
    has_other_format = any(
        NumberFormats.from_strings(strings).numeric_formats for strings in unparsed
    )
    if not has_other_format and not _has_ambiguous_points(body, sample):
        return body
    # Later rows contradict the sample's number format, so reload every column as text.
    del body
    return _read_body(text, sample, dict.fromkeys(requested))


def _has_ambiguous_points(body: RawColumns, sample: TextSample) -> bool:
    """Return whether points assumed to be decimal marks may be thousands separators.

    That is the case if a column also contains integers of at least 100, such as 980.
    """
    if sample.proven_decimal_marks or get_configured_decimal_mark(sample.source):
        return False
    for index, column in body.columns.items():
        if column.numbers is None:
            continue
        # Decimal points in a comma-delimited file are the common case, and are not read twice.
        if sample.get_separators(index) and sample.dialect.delimiter == ",":
            continue
        is_integer = np.trunc(column.numbers) == column.numbers
        has_fractions = not (is_integer | np.isnan(column.numbers)).all()
        if has_fractions and (np.abs(column.numbers[is_integer]) >= 100).any():
            return True
    return False


def _iter_body_blocks(text: TextFile, sample: TextSample) -> Iterator[tuple[bytes, bool]]:
    """Yield (block, is last) for the data rows. The last is long enough to hold any footnotes."""
    with closing(text.iter_blocks(sample.dialect.quote)) as blocks:
        buffer = next(blocks)
        while len(buffer) < sample.body_offset:
            buffer += next(blocks)
        buffer = buffer[sample.body_offset :]
        for block in blocks:
            if len(block) < limits.BLOCK_BYTES:
                buffer += block
            else:
                yield buffer, False
                buffer = block
        # The last block is parsed by a slower method, so keep it short.
        split_offset = buffer.rfind(b"\n", 0, max(len(buffer) - _TAIL_BYTES, 0)) + 1
        if split_offset and sample.dialect.quote.encode() not in buffer:
            yield buffer[:split_offset], False
            buffer = buffer[split_offset:]
        yield buffer, True


def _contains_total_label(data: bytes) -> bool:
    """Search `data` for "total". Bytes are tested first: that is faster, and usually fails."""
    stems = (stem for stem in (b"otal", b"OTAL") if all(letter in data for letter in stem))
    return any(stem in data and re.search(stem + rb"s?\b", data) for stem in stems)


def _iter_parsed_blocks(text: TextFile, sample: TextSample, parser: BlockParser) -> Iterator[Block]:
    def parse_block(data: bytes, is_last: bool) -> Block:
        has_unloaded_columns = len(parser.decimal_marks) < len(sample.header.names)
        return replace(
            parser.parse(data, is_last),
            has_total_label=has_unloaded_columns and _contains_total_label(data),
        )

    blocks = _iter_body_blocks(text, sample)
    if text.file.size <= limits.BLOCK_BYTES:
        yield from (parse_block(*block) for block in blocks)
        return
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        pending: deque[Future[Block]] = deque()
        for block in blocks:
            pending.append(pool.submit(parse_block, *block))
            if len(pending) > _THREAD_COUNT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class _ColumnBuilder:
    """Accumulates a column's chunks in one array, so that its numbers are never stored twice."""

    def __init__(self) -> None:
        self.numbers = np.empty(0)
        self.text: list[StringArray] = []
        self.text_rows: list[IntArray] = []

    def add(self, chunk: ColumnChunk, start: int, expected_rows: int) -> None:
        """Store `chunk` from row `start`. `expected_rows` is the capacity to allocate."""
        if chunk.numbers is not None:
            end = start + len(chunk.numbers)
            if end > len(self.numbers):
                # Unused capacity takes no physical memory until it is written.
                grown = np.empty(max(expected_rows, end + start // 2))
                grown[:start] = self.numbers[:start]
                self.numbers = grown
            self.numbers[start:end] = chunk.numbers
        if chunk.text is not None:
            self.text.append(chunk.text)
        if chunk.text_rows is not None:
            self.text_rows.append(chunk.text_rows + start)

    def build(self, row_count: int, has_numbers: bool) -> RawColumn:
        """Return the first `row_count` rows, as text only unless `has_numbers` is set."""
        text = pa.chunked_array(self.text, pa.string())
        if not has_numbers:
            return from_text(text[:row_count].cast(pa.large_string()))
        column = RawColumn(row_count, self.numbers[:row_count])
        if not self.text_rows:
            return column
        rows = np.concatenate(self.text_rows)
        rows = rows[rows < row_count]
        text_column = from_text(text[: len(rows)])
        if text_column.codes is None:
            return column
        codes = np.full(row_count, -1, np.int32)
        codes[rows] = text_column.codes
        return replace(column, codes=codes, unique_strings=text_column.unique_strings)


class _LineIndex:
    """Maps the rows of parsed blocks to line numbers in the file."""

    def __init__(self, first_line: int) -> None:
        self.row_count, self.next_line = 0, first_line
        self.spans: list[tuple[int, int, IntArray | range]] = []
        self.ragged: dict[int, int] = {}
        self.non_data = NonDataLines()
        self.tail: list[Row] = []
        self.has_total_label = False

    def add(self, block: Block) -> None:
        """Record the rows and the non-data lines of the next `block`."""
        self.spans.append((self.row_count, self.next_line, block.lines))
        self.ragged |= {
            self.next_line + line: field_count for line, field_count in block.ragged.items()
        }
        self.non_data.blank += [self.next_line + line for line in block.blank]
        self.non_data.skipped += [self.next_line + line for line in block.skipped]
        self.non_data.repeated_headers += [self.next_line + line for line in block.repeated_headers]
        self.tail = [Row(self.next_line + row.line, row.cells) for row in block.tail]
        self.has_total_label |= block.has_total_label
        self.row_count += len(block.lines)
        self.next_line += block.line_count

    def get_all_lines(self) -> IntArray:
        """Return the line number of every row."""
        return np.concatenate(
            [first_line + np.asarray(lines, int) for _, first_line, lines in self.spans]
        )

    def get_line(self, row: int) -> int:
        """Return the line number of `row`."""
        start, first_line, lines = self.spans[bisect_right(self.spans, row, key=lambda s: s[0]) - 1]
        return first_line + int(lines[row - start])


def _read_body(
    text: TextFile, sample: TextSample, decimal_marks: Mapping[int, str | None]
) -> RawColumns:
    builders = {index: _ColumnBuilder() for index in decimal_marks}
    lines = _LineIndex(sample.body_line)
    padded_block_count = 1.1 * text.file.size / limits.BLOCK_BYTES
    try:
        with text.translate_decode_errors():
            for block in _iter_parsed_blocks(text, sample, sample.make_parser(decimal_marks)):
                limits.check_shape(lines.row_count + len(block.lines), len(decimal_marks))
                expected_rows = min(int(padded_block_count * len(block.lines)), limits.MAX_ROWS)
                for index, chunk in block.chunks.items():
                    builders[index].add(chunk, lines.row_count, expected_rows)
                lines.add(block)
    except ReportError as error:
        error_line = None if error.line is None else lines.next_line + error.line
        raise error.with_location("", error_line) from None

    first_note = len(lines.tail) - count_footer_rows(lines.tail, sample.header)
    last_rows, notes = lines.tail[:first_note], lines.tail[first_note:]

    def build_column(index: int) -> RawColumn:
        column = builders.pop(index).build(lines.row_count - len(notes), bool(decimal_marks[index]))
        return replace(
            column, decimal_comma=decimal_marks[index] == "," and bool(sample.get_separators(index))
        )

    built = map_in_threads(build_column, decimal_marks, lines.row_count)
    columns = dict(zip(decimal_marks, built, strict=True))
    del built
    pa.default_memory_pool().release_unused()  # lowers peak memory during the fit
    body, headings = build_raw_columns(
        columns, sample.header, lines.get_all_lines, lines.get_line, lines.non_data, sample.source
    )
    for line in (*headings, *(row.line for row in notes)):
        lines.ragged.pop(line, None)
    notices = [*_check_ragged_rows(lines.ragged, sample), *body.notices]
    if notes:
        notices.append(format_footer_notice(notes))
    # The first and last rows also have the text of the columns that were not loaded.
    sampled_cells = {cell for row in sample.rows + last_rows for cell in row.cells}
    has_label = any(map(re.compile(SUM_LABEL).match, sampled_cells)) or any(
        re.match(SUMMARY_LABEL, cell) for row in last_rows[-1:] for cell in row.cells
    )
    return replace(body, notices=notices, has_summary_label=has_label or lines.has_total_label)


def _check_ragged_rows(ragged: dict[int, int], sample: TextSample) -> list[str]:
    """Raise for `ragged` lines, or return a notice if `short_rows` allows them.

    A short row is ambiguous: the missing fields may be at its end or in its middle.
    """
    names, name_count = sample.header.names, len(sample.header.names)
    source, delimiter = sample.source, sample.dialect.delimiter
    for line, field_count in ragged.items():
        subject = "names lists" if source.names else "the header has"
        problem = (
            f"Line {line} has {format_count(field_count, 'field')}, but {subject} {name_count}."
        )
        if field_count > name_count:
            fix = f"Remove the extra field, or quote the cell that holds {delimiter!r}."
            hints = (sample.dialect.quote_hint, get_delimiter_hint(sample.dialect, names))
            raise ReportError(" ".join(filter(None, (problem, fix, *hints))), line=line)
        if (
            sample.dialect.split
            and not (source.names or source.short_rows)
            and len(ragged) >= len(sample.rows)
        ):
            names = [f"column{index + 1}" for index in range(field_count)]
            raise ReportError(
                f'{problem} If its names hold spaces, set "names: [{", ".join(names)}]" under '
                "data, with your own names.",
                setting={("data", "names"): names},
                line=line,
            )
        if not source.short_rows:
            short_lines = [line for line, field_count in ragged.items() if field_count < name_count]
            location = format_line_numbers(short_lines)
            raise ReportError(
                f"{problem} Cells may have shifted in {location}. Mark each missing "
                'value, with NA for example, or set "short_rows: blank" under data if only the '
                "last cells are missing.",
                setting={("data", "short_rows"): "blank"},
                line=line,
            )
    if not ragged:
        return []
    location = format_line_numbers(list(ragged))
    return [f"Rows that end early ({location}) were read as blank in their last columns."]
