"""Splitting of fixed-width and whitespace-separated lines into cells."""

import math
import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from statistics import mode

from reportgen.data.layout.rows import get_filled_cells, is_number_or_date

Splitter = Callable[[str], list[str]]
_TOKEN = re.compile(r'"((?:[^"\\]|\\.|"")*)"(?!\S)|([^ \t\r\n]+)')
_NUMBER_OR_NA = re.compile(r"[-+]?[0-9.,]+([eE][-+]?[0-9]+)?[*#%]?|-+")
_MAX_TITLE_LINES = 10
_WIDE_GAP = re.compile(r"[ \t]{2,}|\t")


def _split_at_spaces(line: str) -> list[str]:
    # numpy writes its header as a comment.
    line = line.removeprefix("# ")
    if '"' not in line and line.isascii():
        return line.split()
    return [bare or re.sub(r'[\\"]"', '"', inner).strip() for inner, bare in _TOKEN.findall(line)]


def _split_at_wide_gaps(line: str) -> list[str]:
    return _WIDE_GAP.split(line.strip())


def _split_at_boundaries(boundaries: list[int], line: str) -> list[str]:
    line = line.rstrip().expandtabs()
    if any(len(line[boundary - 1 : boundary + 1].strip()) == 2 for boundary in boundaries):
        # A token crosses a column boundary, so the line's cells cannot be assigned.
        return [line.strip()]
    return [
        line[start:end].strip()
        for start, end in pairwise([0, *boundaries, len(line) + boundaries[-1]])
    ]


def _find_table_lines(lines: list[str]) -> tuple[list[str], str]:
    """Return the lines from the header to the last numeric row, and the units line, if any."""
    lines = [line.rstrip().expandtabs() for line in lines if line.strip(" \t\r-=_+|")]
    value_counts = [sum(map(is_number_or_date, line.split()[:50])) for line in lines]
    median_count = sorted(value_counts)[len(value_counts) // 2] if value_counts else 0
    rows = [
        index
        for index, value_count in enumerate(value_counts)
        if value_count and 2 * value_count >= median_count
    ]
    if not rows:
        return lines, ""
    # A title can hold numbers too, but more text follows it.
    first_row = next(
        (index for index in rows[:_MAX_TITLE_LINES] if {index + 1, index + 2} <= set(rows)), rows[0]
    )
    if all(value_counts[rows[0] : first_row]):
        first_row = rows[0]
    body = lines[first_row : rows[-1] + 1]
    if first_row > 1:
        names, units = lines[first_row - 2], lines[first_row - 1]
        if len(units.split()) < len(names.split()) == len(body[0].split()):
            return [names, *body], units
    return [*lines[max(first_row - 1, 0) : first_row], *body], ""


def _align_units(names: str, units: str) -> list[str]:
    """Assign each token of the line `units` to the column of the nearest token of `names`."""
    centers = [sum(name.span()) for name in re.finditer(r"\S+", names)]
    cells: list[list[str]] = [[] for _ in centers]
    for token in re.finditer(r"\S+", units):
        distances = [abs(center - sum(token.span())) for center in centers]
        cells[distances.index(min(distances))].append(token[0])
    return [" ".join(tokens) for tokens in cells]


def _make_comment_stripper(table: list[str]) -> Callable[[str], str]:
    """Return a function that strips a trailing comment from a line of `table`.

    A comment is text that follows the last column's number and starts beyond the end of the header.
    """
    header, *rows = table
    widths = [len(tokens) for tokens in map(str.split, rows) if _NUMBER_OR_NA.fullmatch(tokens[-1])]
    # Text that ends every row is a column with no header, unless a wide gap precedes it.
    name_count = len(header.split())
    if not widths and all(len(_WIDE_GAP.split(row.strip())) > name_count for row in rows):
        widths = [name_count]
    if not widths:
        return str
    cells = rf"\s*(?:\S+\s+){{{mode(widths) - 1}}}(\S+)"
    comment = re.compile(rf"{cells}\s+(?!(?:{_NUMBER_OR_NA.pattern})(?:\s|$))(?=\S)")

    def strip_comment(line: str) -> str:
        match = comment.match(line)
        is_comment = match and match.end() > len(header) and _NUMBER_OR_NA.fullmatch(match[1])
        return line[: match.end(1)] if match and is_comment else line

    return strip_comment


def _find_boundaries(lines: list[str]) -> list[int]:
    """Return the start offset of each column but the first, from gaps common to all `lines`.

    A span with no header is one token of a cell, and a span with no cells is one token of a header.
    Either is merged with its nearer neighbour or, in a tie, according to the alignment of the
    table's columns.
    """
    occupied = {index for line in lines for index, character in enumerate(line) if character != " "}
    starts = sorted(index for index in occupied if index - 1 not in occupied)
    ends = sorted(index + 1 for index in occupied if index + 1 not in occupied)
    gaps = [
        math.inf,
        *(start - end for start, end in zip(starts[1:], ends, strict=False)),
        math.inf,
    ]
    names = [lines[0][start:end].strip() for start, end in zip(starts, ends, strict=True)]
    cells = [
        get_filled_cells([line[start:end].strip() for line in lines[1:]])
        for start, end in zip(starts, ends, strict=True)
    ]
    # (is left-aligned, is right-aligned) for each span that has a header and cells.
    alignments = {
        tuple(all(line[edge : edge + 1].strip() for line in lines) for edge in (start, end - 1))
        for start, end, name, filled in zip(starts, ends, names, cells, strict=True)
        if name and filled
    }
    has_left_aligned, has_right_aligned = (True, False) in alignments, (False, True) in alignments
    merged = set()
    for index, name in enumerate(names):
        left, right = gaps[index], gaps[index + 1]
        is_row_names = index == 0 and len(set(cells[0])) == len(lines) - 1
        is_column = (cells[index] or min(left, right) > 1) if name else is_row_names
        if is_column:
            continue
        if name and not (any(cells[:index]) and any(cells[index:])):
            left, right = (0, 1) if any(cells[:index]) else (1, 0)
        elif left == right and name and has_left_aligned != has_right_aligned:
            if has_right_aligned:
                left += 1
        elif left == right != math.inf:
            follows_values = all(map(is_number_or_date, cells[index - 1]))
            precedes_values = all(map(is_number_or_date, cells[index + 1]))
            right_aligned = all(
                line[ends[index + 1] - 1 : ends[index + 1]].strip() for line in lines
            )
            if follows_values or (right_aligned and not precedes_values):
                left += 1
        merged.add(index if left <= right else index + 1)
    return [start for index, start in enumerate(starts) if index and index not in merged]


def _is_aligned(lines: list[str], boundaries: list[int]) -> bool:
    """Return whether `lines` are padded so that each column is left- or right-aligned."""
    for start, end in pairwise([0, *boundaries, max(map(len, lines))]):
        cells = [line[start:end] for line in lines if line[start:end].strip()]
        indents = {len(cell) - len(cell.lstrip()) for cell in cells}
        if min(len(indents), len({len(cell.rstrip()) for cell in cells})) > 1:
            return False
    return any("  " in f" {line}" for line in lines)


def make_fixed_width_splitter(lines: list[str]) -> Splitter:
    """Return a function that splits a line into cells, inferred from the sample `lines`."""
    table, units = _find_table_lines(lines)
    if not table:
        return _split_at_spaces
    strip_comment = _make_comment_stripper(table)
    split = _choose_splitter([table[0], *map(strip_comment, table[1:])])

    def split_line(line: str) -> list[str]:
        if units and line.rstrip().expandtabs() == units:
            return _align_units(table[0], units)
        return split(strip_comment(line))

    return split_line


def _choose_splitter(table: list[str]) -> Splitter:
    """Split at whitespace if that gives rows of equal width, and otherwise at fixed offsets.

    Fixed offsets are needed if cells contain spaces or are blank.
    """

    def has_equal_widths(split: Splitter, extra: int) -> bool:
        header, *rows = (len(split(line)) for line in table)
        return header > 1 and set(rows) <= {header + extra}

    boundaries = _find_boundaries(table)
    by_position = partial(_split_at_boundaries, boundaries)
    # A gap that is missing in one line would leave two numbers in one cell.
    has_boundaries = bool(boundaries) and not any(
        len(tokens) > 1 and all(map(is_number_or_date, tokens))
        for line in table[1:]
        for tokens in map(str.split, by_position(line))
    )
    # Token counts can be equal by coincidence, as when every cell of a column has two tokens.
    is_printed = not table[0].startswith("# ") and not any('"' in line for line in table)
    if has_boundaries and is_printed and _is_aligned(table, boundaries):
        header, *rows = map(by_position, table)
        names = header if header[0] else header[1:]
        matches_tokens = [names, *rows] == list(map(_split_at_spaces, table))
        # Splitting at spaces also handles a later row that is wider than the sampled ones.
        return _split_at_spaces if matches_tokens else by_position
    for extra in (0, 1):
        for split in (_split_at_spaces, _split_at_wide_gaps):
            if has_equal_widths(split, extra):
                return split
    # A header with only single spaces does not determine which tokens belong to which column.
    return by_position if has_boundaries and "  " in f" {table[0]}" else _split_at_spaces
