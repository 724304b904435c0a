"""Inference of a text file's dialect, header and number formats from its first rows."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Self

from reportgen.config.sources import DataSource
from reportgen.data.layout.footer_detection import count_footer_rows
from reportgen.data.layout.header import Header, find_header
from reportgen.data.layout.rows import SAMPLE_ROW_COUNT, Row
from reportgen.data.limits import check_shape
from reportgen.data.readers.dialect import Dialect, detect_dialect, make_dialect
from reportgen.data.readers.row_names import has_row_names, has_split_thousands
from reportgen.data.readers.text import TextFile
from reportgen.data.readers.text_blocks import BlockParser
from reportgen.data.types.na_values import NUMERIC_NA_VALUES
from reportgen.data.types.number_formats import (
    NumberFormat,
    detect_number_format,
    get_possible_decimal_marks,
    has_thousands_evidence,
)
from reportgen.data.types.numbers import get_configured_decimal_mark
from reportgen.errors import ReportError
from reportgen.immutable import immutable

_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*\s*', re.IGNORECASE)
_ID_DIGITS = 16  # beyond the precision of float64
_FORMAT_SAMPLE_ROWS, _HEADER_LINES = 100, 5
# A quoted cell is matched only to skip the line breaks inside it.
_ROW_END_OR_QUOTED_CELL = re.compile(rb"""\r\n?|\n|"(?<!\w")[^"]*+(?:""[^"]*+)*+"(?!\w)""")


@immutable
class TextSample:
    """A text file's first data `rows`, which start at `body_line` and byte `body_offset`."""

    source: DataSource
    dialect: Dialect
    header: Header
    rows: list[Row]
    body_line: int
    body_offset: int

    @classmethod
    def from_text_file(cls, text: TextFile, source: DataSource) -> Self:
        """Sample the start of `text`, and detect whatever `source` does not specify."""
        last_configured_line = max(source.header_row or 1, source.first_row or 1)
        head, lines = b"", list[bytes]()
        with closing(text.iter_blocks('"')) as blocks:
            while len(lines) <= last_configured_line and (block := next(blocks, b"")):
                head += block
                lines = _split_first_lines(head, last_configured_line + SAMPLE_ROW_COUNT)
        sep_line = _SEP_LINE.fullmatch(lines[0]) if lines else None
        if sep_line and source.header_row == 1:
            source = source.model_copy(update={"header_row": 2})
        first_line = source.header_row or (2 if sep_line else 1)
        with text.translate_decode_errors():
            head_text = b"".join(lines[first_line - 1 :]).decode()
        skip_count = max(last_configured_line - first_line - _HEADER_LINES, 0)
        # Lines far above the first data row need not share its dialect.
        dialect_lines = head_text.splitlines(keepends=True)[skip_count:]
        if source.names:
            if source.header_row:
                dialect_lines = dialect_lines[1:]
            dialect_lines = [x for x in dialect_lines if re.match(r"(?!#).*\d", x)] or dialect_lines
        dialect_sample = "".join(dialect_lines)
        if delimiter := source.delimiter or (sep_line and sep_line[1].decode()):
            dialect = make_dialect(delimiter, dialect_sample, source.quote)
        else:
            dialect = detect_dialect(dialect_sample, source.quote)

        rows: list[Row] = []
        try:
            rows.extend(dialect.iter_rows(head_text, first_line))
        except ReportError:
            # A truncated sample can end inside a quoted cell. If the quote is really unclosed,
            # the block parser reports it.
            if sum(map(len, lines)) == len(head):
                raise
        check_shape(0, max((len(row.cells) for row in rows), default=0))
        header = find_header(rows, source, "line")
        quoted_rows = 2 * head_text.count('\n"') > len(rows)
        if (
            not source.names
            and has_row_names(header.cells, header.data_rows, quoted_rows)
            and not (
                dialect.delimiter == ","
                and not quoted_rows
                and has_split_thousands(header.data_rows)
            )
        ):
            header = _shift_header_for_row_names(header, rows, source)
        body_line = header.data_rows[0].line if header.data_rows else len(lines) + 1
        row_count = len(header.data_rows) - count_footer_rows(header.data_rows, header)
        body = header.data_rows[:row_count]
        return cls(source, dialect, header, body, body_line, sum(map(len, lines[: body_line - 1])))

    @cached_property
    def number_formats(self) -> list[Counter[NumberFormat | None]]:
        """The count of each number format in each column. The key None counts non-numeric cells."""
        na_values = NUMERIC_NA_VALUES | {"", *self.source.missing}
        counters: list[Counter[NumberFormat | None]] = [Counter() for _ in self.header.names]
        for row in self.rows[:_FORMAT_SAMPLE_ROWS]:
            for counter, cell in zip(counters, row.cells, strict=False):
                if cell not in na_values:
                    counter[detect_number_format(cell)] += 1
        return counters

    @cached_property
    def proven_decimal_marks(self) -> frozenset[str]:
        """Each decimal mark that is the only one under which some column parses as numbers."""
        candidates = (
            get_possible_decimal_marks(c) for c in self.number_formats if 2 * c[None] < c.total()
        )
        return frozenset(marks.pop() for marks in candidates if len(marks) == 1)

    @cached_property
    def _long_id_columns(self) -> set[int]:
        rows = (row.cells for row in self.rows if max(map(len, row.cells), default=0) >= _ID_DIGITS)
        cells = (pair for row in rows for pair in enumerate(row))
        return {index for index, cell in cells if len(cell) >= _ID_DIGITS and cell.isdecimal()}

    def get_separators(self, index: int) -> set[str]:
        """Return the separator characters that occur in the numbers of the column at `index`."""
        return {
            mark
            for number_format in self.number_formats[index]
            if number_format
            for mark in number_format.separators
        }

    def infer_decimal_mark(self, index: int) -> str | None:
        """Return the decimal mark of column `index`, if its numbers are plain and unambiguous."""
        formats = self.number_formats[index]
        if not formats or not all(
            number_format and number_format.is_plain for number_format in formats
        ):
            return None
        if index in self._long_id_columns:
            return None
        default_marks = set() if self.dialect.delimiter == ";" else {"."}
        column_marks = get_possible_decimal_marks(formats)
        table_marks = self.proven_decimal_marks or default_marks
        if has_thousands_evidence(formats):
            table_marks = set()
        marks = column_marks if len(column_marks) == 1 else table_marks
        if marks == {","} and ("." in self.proven_decimal_marks or self.dialect.delimiter == ","):
            marks = set()  # "1,3" may be a list, such as a multiple-choice response
        mark = get_configured_decimal_mark(self.source) or (min(marks) if len(marks) == 1 else None)
        return mark if self.get_separators(index) <= {mark} else None

    def make_parser(self, decimal_marks: Mapping[int, str | None]) -> BlockParser:
        """Return a parser for the columns in `decimal_marks`. See `BlockParser`."""
        name_count = len(self.header.names)
        widths = Counter(len(row.cells) for row in self.rows if not any(row.cells[name_count:]))
        modal_width = max(widths, key=lambda width: widths[width], default=name_count)
        numeric_indices = [
            index for index, formats in enumerate(self.number_formats) if any(formats)
        ]
        can_end_early = (
            any(len(row.cells) >= name_count for row in self.rows) and not self.dialect.split
        )
        return BlockParser(
            self.dialect,
            self.header,
            width=max(modal_width, name_count),
            decimal_marks=decimal_marks,
            missing=self.source.missing,
            allows_blank_extras=all(
                row.cells[name_count - 1 : name_count] != [""] for row in self.rows
            ),
            last_numeric_index=max(numeric_indices, default=-1) if can_end_early else -1,
            has_na_values=any(
                cell in NUMERIC_NA_VALUES
                for row in self.rows
                if not NUMERIC_NA_VALUES.isdisjoint(row.cells)
                for index, cell in enumerate(row.cells)
                if decimal_marks.get(index)
            ),
        )


def _shift_header_for_row_names(header: Header, rows: list[Row], source: DataSource) -> Header:
    """Detect the header again, with the header rows shifted one column to the right."""
    first_line, width = header.data_rows[0].line, len(header.cells)
    shifted_rows = [
        Row(line, ["", *cells] if line < first_line and len(cells) == width else cells)
        for line, cells in rows
    ]
    shifted = find_header(shifted_rows, source, "line")
    notice = "The header is one name short, so the first column was read as row names."
    return replace(shifted, cells=header.cells, notices=[*shifted.notices, notice])


def _split_first_lines(block: bytes, row_count: int) -> list[bytes]:
    """Return the lines of the first `row_count` rows of `block`. A quoted cell can span lines."""
    matches = _ROW_END_OR_QUOTED_CELL.finditer(block)
    row_ends = (match.end() for match in matches if not match[0].startswith(b'"'))
    end = next(islice(row_ends, row_count - 1, None), len(block))
    return block[:end].splitlines(keepends=True)
