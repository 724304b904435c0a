"""Text and pagination rules shared by the page formats."""

import math
import re
from itertools import accumulate

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import Figure
from reportgen.document.report import Equation, Report
from reportgen.document.sanitization import sanitize_text
from reportgen.document.tables import Table
from reportgen.document.text import Span, Text, format_markup, join_text, to_plain_text, to_spans
from reportgen.render.table_layout import TableLayout

NO_BREAK_SPACE = "\u00a0"
_ROWS_KEPT_TOGETHER = 3  # at each end of a long table
_MAX_HEADER_WIDTH, _MAX_NOWRAP_TERM_WIDTH = 36.0, 24.0  # em
_MAX_UNBROKEN_LINES, _MAX_UNBROKEN_GROUPED_LINES = 16, 34
_RELATION = re.compile(r" ([=<>]) (?=−?\.?\d)")


def format_date(report: Report) -> str:
    """Format the creation date of `report`, as in "5 March 2026"."""
    return f"{report.created.day} {report.created:%B %Y}"


def format_byline(report: Report) -> str:
    """Format the author, if any, and the creation date of `report`."""
    return f"{report.author} · {format_date(report)}" if report.author else format_date(report)


def format_running_head(report: Report) -> str:
    """Return the title of `report`, truncated to the width of the page header."""
    title = sanitize_text(report.title)
    fitting_length = sum(
        width <= _MAX_HEADER_WIDTH for width in accumulate(map(estimate_text_width, title))
    )
    return title if fitting_length == len(title) else title[:fitting_length].rstrip() + "…"


def get_caption_label(block: Table | Figure) -> str:
    """Return "Table" or "Figure", according to the type of `block`."""
    return "Table" if isinstance(block, Table) else "Figure"


def format_note(block: Table | Figure, apa: bool) -> Text:
    """Join the notes of `block`, with the prefix "Note." if `apa`."""
    text = join_text((block.truncated if isinstance(block, Table) else block).notes)
    return format_markup("*Note.* {}", text) if apa and text else text


def format_equation(equation: Equation) -> Text:
    """Format `equation` as text whose lines break between terms."""
    return join_text((equation.left, "=", *map(_make_term_nonbreaking, equation.terms)))


def is_long_table(part: TableLayout, max_lines: int = _MAX_UNBROKEN_LINES) -> bool:
    """Return whether `part` exceeds an estimated `max_lines` lines and so may span pages."""
    lines = (
        [
            math.ceil(estimate_text_width(to_plain_text(cell.text)) / max(column.width, 1))
            for cell in column.cells
        ]
        for column in part.columns
    )
    return sum(max(1, *row) for row in zip(*lines, strict=True)) > max_lines


def is_long_editable_table(part: TableLayout) -> bool:
    """Return whether `part` may span pages in Word or LaTeX output.

    A table with paired standard errors or with heading rows has a higher limit, because it is
    copied into a paper as one unit, even if that leaves a gap on the preceding page.
    """
    has_row_groups = part.table.paired_rows or part.heading_rows
    max_lines = _MAX_UNBROKEN_GROUPED_LINES if has_row_groups else _MAX_UNBROKEN_LINES
    return is_long_table(part, max_lines)


def find_keep_with_next_rows(part: TableLayout) -> set[int]:
    """Return the indices of the rows of `part` that a page break must not follow.

    These are the rows near either end, the first row of each pair, and those whose label the next
    row needs.
    """
    row_count = len(part.columns[0].cells)
    return {
        *range(_ROWS_KEPT_TOGETHER - 1),
        *range(row_count - _ROWS_KEPT_TOGETHER, row_count),
        *range(0, 2 * part.table.paired_rows, 2),
        *part.joined_rows,
    }


def find_spanning_rows(part: TableLayout) -> set[int]:
    """Return the indices of the rows of `part` whose label should span all columns.

    Such a label is wider than the first column, and the other cells of its row are empty.
    """
    stub, *others = part.columns
    table_width = sum(column.width for column in part.columns)
    return {
        i
        for i, cell in enumerate(stub.cells)
        if i >= 2 * part.table.paired_rows
        and not (cell.indented or any(column.cells[i].text for column in others))
        and stub.width < estimate_text_width(to_plain_text(cell.text)) <= table_width
    }


def make_statistics_nonbreaking(text: Text) -> Text:
    """Use no-break spaces around relations in `text`, so that "p < .001" stays on one line."""
    replacement = rf"{NO_BREAK_SPACE}\1{NO_BREAK_SPACE}"
    return tuple(
        span
        if span.emphasis == "code"
        else Span(_RELATION.sub(replacement, span.text), span.emphasis)
        for span in to_spans(text)
    )


def _make_term_nonbreaking(term: Text) -> Text:
    if estimate_text_width(to_plain_text(term)) > _MAX_NOWRAP_TERM_WIDTH:
        return term
    return tuple(Span(s.text.replace(" ", NO_BREAK_SPACE), s.emphasis) for s in to_spans(term))
