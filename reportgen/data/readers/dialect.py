"""Detection of a text file's dialect: its delimiter, quote character and escape character."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from reportgen.data.layout.rows import SAMPLE_ROW_COUNT, Row, is_number_or_date
from reportgen.data.limits import MAX_LINE_BYTES, check_shape
from reportgen.data.raw_column import PADDING
from reportgen.data.readers.fixed_width import make_fixed_width_splitter
from reportgen.errors import ReportError
from reportgen.immutable import immutable

_DELIMITERS = "\t;|,¦"
_RARE_DELIMITERS = "~^\x01\x1f:"
_DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
_WHITESPACE_NAMES = (" ", "space", "spaces", "whitespace", r"\s+")
_DELIMITER_PLACEHOLDER = "\x1f"
_MIN_CONSISTENCY = 0.8
_TEXT_ONLY_SCORE = 0.2  # the score of equal-width rows that have no numeric cell


@immutable
class Dialect:
    """The syntax of a text table. `split` is set only for fixed-width text, and splits one line."""

    delimiter: str
    quote: str = '"'
    escape: str | None = None
    split: Callable[[str], list[str]] | None = None

    def iter_rows(self, text: str, first_line: int = 1) -> Iterator[Row]:
        """Yield the rows of `text` with trimmed cells, numbering lines from `first_line`."""
        lines = io.StringIO(text, newline=None).readlines()
        if self.split:
            yield from (
                Row(index, self.split(line)) for index, line in enumerate(lines, first_line)
            )
            return
        csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_BYTES))
        reader, lines_read = self._make_reader(lines), 0
        for cells in reader:
            if reader.line_num > lines_read + 1:
                self._check_quotes(
                    lines[lines_read : reader.line_num], len(cells), first_line + lines_read
                )
            yield Row(first_line + lines_read, [cell.strip(PADDING) for cell in cells])
            lines_read = reader.line_num

    def _make_reader(self, lines: list[str], strict: bool = False) -> Any:
        delimiter = self.delimiter
        if len(delimiter) > 1:
            lines = [line.replace(delimiter, _DELIMITER_PLACEHOLDER) for line in lines]
            delimiter = _DELIMITER_PLACEHOLDER
        return csv.reader(
            lines,
            delimiter=delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )

    def _check_quotes(self, lines: list[str], width: int, line: int) -> None:
        """Raise if a cell spans `lines` because an unbalanced quote has consumed later rows."""
        are_complete_rows = width > 2 and all(x.count(self.delimiter) == width - 1 for x in lines)
        with suppress(csv.Error):
            unpadded = [re.sub(rf"(?<={self.quote}) +", "", text) for text in lines]
            list(self._make_reader(unpadded, strict=True))
            if not are_complete_rows:
                return
        raise ReportError(
            f"A quotation mark ({self.quote}) opens a cell here and runs on over the next lines. "
            f"Close it or remove it. {self.quote_hint}",
            line=line,
        )

    @property
    def quote_hint(self) -> str:
        """Advice on the `quote` setting, for errors that the wrong quote character can cause."""
        if self.quote == "'":
            return """If single quotes are part of the cells, set `quote: '"'` under data."""
        return """If single quotes enclose the cells, set `quote: "'"` under data."""


def make_dialect(delimiter: str, sample: str, quote: str | None) -> Dialect:
    """Return the dialect for a configured `delimiter` and, unless it is None, `quote`.

    The rest of the dialect is detected from `sample`.
    """
    if delimiter.lower() in _WHITESPACE_NAMES:
        return _score_delimiter(" ", sample, quote).dialect
    delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
    if set(delimiter) & set(f'"\r\n\0{quote or ""}'):
        raise ReportError(f'{delimiter!r} cannot be a delimiter. Set one such as ";" or tab.')
    return _score_delimiter(delimiter, sample, quote).dialect


def detect_dialect(sample: str, quote: str | None) -> Dialect:
    """Return the dialect that splits `sample` into equal-width rows with the most numeric cells.

    Equal widths alone are insufficient: "75,6;2,0" also splits consistently at its commas. `quote`
    is the configured quote character, or None to detect it.
    """
    first_line = sample.partition("\n")[0]

    def score_delimiters(delimiters: str) -> list[_Candidate]:
        return [_score_delimiter(d, sample, quote) for d in delimiters if d in sample]

    candidates = score_delimiters(_DELIMITERS)
    best = max(candidates, key=lambda candidate: candidate.score, default=None)
    if best and best.dialect.delimiter == "\t" and best.has_unsplit_numbers:
        whitespace = _score_delimiter(" ", sample, quote)
        if whitespace.consistency == 1 and whitespace.has_full_header:
            return whitespace.dialect
    if best and best.consistency >= _MIN_CONSISTENCY and best.has_header:
        if best.score > _TEXT_ONLY_SCORE:
            return best.dialect
    elif " " in sample or "\t" in sample:
        candidates.append(_score_delimiter(" ", sample, quote))
    # Rare delimiters also occur inside cells, as in times and URLs, so they need more evidence.
    if not any(candidate.has_header and candidate.score > 0.3 for candidate in candidates):
        candidates += [
            candidate
            for candidate in score_delimiters(_RARE_DELIMITERS)
            if candidate.consistency >= _MIN_CONSISTENCY
            and (candidate.has_header or first_line.count(candidate.dialect.delimiter) > 1)
        ]
    best = max(candidates, key=lambda candidate: candidate.score, default=None)
    # If the header has no delimiter, commas are the decimal marks of a single column.
    splits_first_line = best and best.dialect.delimiter in first_line
    if best and (best.has_header or best.width > 2 or (best.width and splits_first_line)):
        return best.dialect
    return _score_delimiter("\t", sample, quote).dialect


def get_delimiter_hint(dialect: Dialect, names: Sequence[str]) -> str:
    """Return advice on the `delimiter` setting if the header's `names` look unsplit, or else ""."""
    if len(names) == 1:
        return "Only one column was found: check delimiter under data."
    alternatives = _DELIMITERS if dialect.delimiter in _RARE_DELIMITERS else _RARE_DELIMITERS
    for delimiter in alternatives:
        if any(re.search(rf"\w{re.escape(delimiter)}[^\W\d]", name) for name in names):
            setting = f"delimiter: {json.dumps(delimiter)}"
            return f"If {delimiter!r} separates the fields, set `{setting}` under data."
    return ""


def _score_delimiter(delimiter: str, sample: str, quote: str | None) -> "_Candidate":
    """Score `delimiter` on `sample`, with `quote` or else the quote character that fits best."""
    quotes = [quote] if quote else _list_possible_quotes(sample, delimiter)
    candidates = [_score_dialect(_build_dialect(sample, delimiter, q), sample) for q in quotes]
    return max(candidates, key=lambda candidate: candidate.consistency)


def _list_possible_quotes(sample: str, delimiter: str) -> list[str]:
    """Return the double quote, preceded by the single quote if that encloses more cells.

    Cells that span lines are not counted, because they may be apostrophes in different rows.
    """
    if "'" not in sample:
        return ['"']
    separator = re.escape(delimiter)
    cell = r"""(["'])(?:\\\1|\1\1|(?!\1).)*+\1"""
    counts = Counter(re.findall(rf"(?m)(?:^|{separator}) ?{cell}(?= ?{separator}|\r?$)", sample))
    return ["'", '"'] if counts["'"] > counts['"'] else ['"']


def _build_dialect(sample: str, delimiter: str, quote: str) -> Dialect:
    """Build a dialect that uses backslash escapes if `sample` contains an escaped `quote`.

    A backslash before a closing or doubled quote, as in a Windows path, is not an escape.
    """
    if delimiter == " " and quote == '"':
        splitter = make_fixed_width_splitter(sample.splitlines()[:SAMPLE_ROW_COUNT])
        return Dialect(delimiter, split=splitter)
    cell_end = rf"(?:{re.escape(delimiter)}|\r?$)"
    escaped_quote = rf"(?m)\\{quote}(?:(?!{quote}|{cell_end})|{quote}{cell_end})"
    has_escapes = f"\\{quote}" in sample and re.search(escaped_quote, sample)
    return Dialect(delimiter, quote, "\\" if has_escapes else None)


@immutable
class _Candidate:
    dialect: Dialect
    width: int = 0
    consistency: float = 0
    has_header: bool = False
    score: float = 0
    has_full_header: bool = False  # whether a header row has exactly `width` cells
    has_unsplit_numbers: bool = False  # whether most rows have a cell such as "6.8   20"


def _score_dialect(dialect: Dialect, sample: str) -> _Candidate:
    rows: list[list[str]] = []
    with suppress(ReportError):
        for row in islice(dialect.iter_rows(sample), SAMPLE_ROW_COUNT):
            if any(row.cells) and not (row.cells[0].startswith("#") and len(row.cells) == 1):
                rows.append(row.cells)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return _Candidate(dialect)
    width = max(widths, key=lambda width: (widths[width], width))
    check_shape(0, width)
    regular = [index for index, cells in enumerate(rows) if len(cells) == width]
    density = len(regular) / (regular[-1] - regular[0] + 1)
    coverage = min(1, 2 * len(regular) / len(rows))
    consistency = density * coverage
    top_rows = rows[max(0, regular[0] - 2) : regular[0] + 1]
    has_header = any(
        len(cells) >= max(2, width - 1) and _can_be_header(cells) for cells in top_rows
    )
    cells = [cell for index in regular[-20:] for cell in rows[index][:50] if cell]
    value_fraction = sum(map(is_number_or_date, cells)) / max(len(cells), 1)
    # A tab or a semicolon inside a cell suggests that the delimiter is wrong.
    unsplit_fraction = sum("\t" in cell or ";" in cell for cell in cells) / max(len(cells), 1)
    score = (
        consistency
        * (_TEXT_ONLY_SCORE + value_fraction)
        * (1 - unsplit_fraction / 2)
        * (1 if has_header else 0.5)
    )
    has_full_header = any(len(cells) == width and _can_be_header(cells) for cells in top_rows)
    has_unsplit_numbers = 2 * sum(map(_has_several_numbers, cells)) > len(regular[-20:])
    return _Candidate(
        dialect, width, consistency, has_header, score, has_full_header, has_unsplit_numbers
    )


def _has_several_numbers(cell: str) -> bool:
    tokens = cell.split()
    return len(tokens) > 1 and not is_number_or_date(cell) and all(map(is_number_or_date, tokens))


def _can_be_header(cells: list[str]) -> bool:
    return any(re.search(r"[^\W\d]", cell) and not is_number_or_date(cell) for cell in cells)
