"""Detect the notes below a table, such as a source line or footnotes."""

import re
from enum import Enum, auto

from reportgen.data.layout.header import Header
from reportgen.data.layout.rows import Row, has_gap_between, quote_row
from reportgen.data.layout.table_profile import TableProfile
from reportgen.formatting import format_count

_NOTE_PREFIX = re.compile(
    r"(?i)(#|//|[*†‡©¹²³]+)\s?\D"  # a comment or a footnote
    r"|\(\d+ rows?\b"  # a database client's row count
    r"|(sources?|notes?|quellen?|fuente|fonte|nb)\s?\d?\s?:"
    r"|(generated|exported|printed|downloaded|retrieved|last updated|copyright)\b"
    r"|.*\w:$"  # a heading, such as "Abbreviations:"
    r"|```"  # the end of a Markdown code block
)
_MIN_SENTENCE_SPACES = 2


class _RowKind(Enum):
    DATA = auto()
    NOTE = auto()
    # For example a name with no values. It is part of the footer only if a note is above it.
    AMBIGUOUS = auto()


def count_footer_rows(tail: list[Row], header: Header) -> int:
    """Count the notes at the end of `tail`, the last non-blank rows of the table of `header`."""
    named_columns = frozenset(index for index, name in enumerate(header.names) if name)
    profile = TableProfile(named_columns, header.profile.numeric_columns, header.profile.na_values)
    footer_row_count = 0
    for index in reversed(range(1, len(tail))):
        follows_gap = has_gap_between(tail[index - 1], tail[index])
        kind = _classify_row(tail[index], follows_gap, profile)
        if kind is _RowKind.DATA:
            break
        if kind is _RowKind.NOTE:
            footer_row_count = len(tail) - index
    return footer_row_count


def format_footer_notice(notes: list[Row]) -> str:
    """Return the notice that the rows `notes` were skipped."""
    line_count = format_count(len(notes), "line")
    return f"Notes below the table were skipped ({line_count}, from {quote_row(notes[0])})."


def _classify_row(row: Row, follows_gap: bool, profile: TableProfile) -> _RowKind:
    """Classify `row` by how many cells it fills, and by the text of the first of them."""
    filled_cells = ((index, cell) for index, cell in enumerate(row.cells) if cell)
    column_index, text = next(filled_cells, (0, ""))
    filled_count = profile.count_filled_cells(row)
    is_single_cell = filled_count <= 1 and len(profile.used_columns) > 1
    is_sparse = filled_count < len(profile.used_columns)
    has_note_prefix = bool(_NOTE_PREFIX.match(text))
    is_in_numeric_column = column_index in profile.numeric_columns
    is_misplaced = is_in_numeric_column and text in profile.get_unexpected_text(row)
    # An NA value such as "***" can resemble a footnote.
    note_unless_na = _RowKind.AMBIGUOUS if text in profile.na_values else _RowKind.NOTE

    if profile.get_values(row):
        # "Source: survey, 2023" has a number, but also a note's prefix and too few cells.
        is_unlike_data = is_misplaced or (is_sparse and (" " in text or follows_gap))
        return note_unless_na if has_note_prefix and is_unlike_data else _RowKind.DATA
    if not profile.numeric_columns and not is_single_cell:
        return _RowKind.DATA

    # Prose starts with a letter. "4.5 approx" is a malformed number, which must be reported.
    starts_with_letter = text[:1].isalpha()
    is_sentence = starts_with_letter and text.count(" ") >= _MIN_SENTENCE_SPACES
    is_single_phrase = is_single_cell and starts_with_letter and not text[-1].isdigit()
    is_misplaced_prose = is_misplaced and (is_sentence or is_single_phrase)
    if has_note_prefix or (follows_gap and is_sparse) or is_misplaced_prose:
        return note_unless_na
    if is_single_cell and is_sentence and profile.numeric_columns:
        return _RowKind.NOTE
    return _RowKind.AMBIGUOUS
