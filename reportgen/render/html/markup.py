"""Conversion of blocks to HTML, for both HTML and PDF output."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.plots import Figure
from reportgen.document.report import Block, Report
from reportgen.document.sanitization import sanitize_text
from reportgen.document.tables import FormattedCell, Table
from reportgen.document.text import Span, Text, to_spans
from reportgen.immutable import immutable
from reportgen.render.page_text import format_note, is_long_table
from reportgen.render.table_layout import COLUMN_GAP, ColumnLayout, TableLayout, split_table

_TAGS = {"italic": "i", "bold": "b", "code": "code"}
_POWER = re.compile("×10([⁻⁰¹²³⁴-⁹]+)")
# A line must not end inside "F(2, 25) = 259.81", or after the point of ".001".
_STATISTIC = re.compile(
    r"(?:(?:<i>\w</i>²?|χ²)(?:\([\d, ]+\))?|α|η²) (?:=|&lt;|&gt;) −?[\d,]*\.?\d+%?"
    r"|(?<=[ \[])−?\.\d+"
)
_MAX_NOWRAP_WIDTH = 32  # em
_PROSE_WIDTH = 14  # em: a wider text column wraps even on a phone
_MIN_SPARKLINE_SLOTS = 12
_SCREEN_WIDTH = 1000  # em: a wide table scrolls


@immutable
class FigureImages:
    """A rendered figure: (URL, alt text) pairs for the PDF, or inline SVG panels for HTML."""

    images: Sequence[tuple[str, str]] = ()
    panels: Sequence[Markup] = ()
    tall: bool = False  # allows a page break between the images


@cache
def read_template_file(name: str) -> str:
    """Return the text of the file `name` in the templates package."""
    return files("reportgen_templates").joinpath(name).read_text(encoding="utf-8")


def render_sections(
    report: Report, render_images: Callable[[Figure], FigureImages], width_em: float | None
) -> tuple[list[Markup], str]:
    """Return the HTML of each section of `report`, and the CSS rules for decimal alignment.

    `render_images` renders a figure. If the page width `width_em` is given, tables are split to fit
    it and get fixed column widths.
    """
    pads: set[float] = set()
    macros, numbers, apa = load_block_macros(), report.get_block_numbers(), report.numbers.apa

    def render_block(block: Block) -> Markup:
        if not isinstance(block, Table | Figure):
            text = getattr(macros, type(block).__name__.lower())(block)
            return Markup(wrap_trailing_spaces(text) if width_em else text)
        number, note_text = numbers[block.name], format_note(block, apa)
        if isinstance(block, Figure):
            return Markup(macros.figure(block, number, apa, render_images(block), note_text))
        parts = split_table(block, report.numbers, width_em or _SCREEN_WIDTH)
        pads.update(pad for part in parts for column in part.columns for pad in column.pads)
        return Markup().join(
            macros.table(
                part,
                number,
                apa,
                note_text,
                width_em and _compute_width_percentages(part, width_em),
                _render_rows(part, is_paged=bool(width_em)),
            )
            for part in parts
        )

    bodies = [Markup("\n").join(map(render_block, section.blocks)) for section in report.sections]
    rules = (
        f".{_format_padding_class(pad)} {{ padding-right: {pad}em; }}\n"
        for pad in sorted(pads)
        if pad
    )
    return bodies, "".join(rules)


def wrap_trailing_spaces(html: str) -> str:
    """Wrap each space that precedes an opening tag of `html` in a span.

    WeasyPrint breaks a text node after its first word if only its trailing space overflows.
    """
    return re.sub(r" (?=<[^/])", "<span> </span>", html)


def _format_padding_class(pad: float) -> str:
    """Return the CSS class for `pad`. A style attribute would defeat WeasyPrint's style cache."""
    return f"pad-{round(100 * pad)}"


@cache
def load_block_macros() -> Any:
    """Compile blocks.html.j2 and return the module that holds its macros."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"rich": _format_rich_text, "unbroken": _prevent_line_breaks}
    environment.tests["long"] = is_long_table
    return environment.from_string(read_template_file("blocks.html.j2")).module


def _format_rich_text(text: Text) -> Markup:
    parts = []
    for span in to_spans(text):
        if span.bars:
            parts.append(_draw_sparkline(span))
            continue
        html = _POWER.sub(
            r'×10<span class="power">\1</span>', str(escape(sanitize_text(span.text)))
        )
        if tag := _TAGS.get(span.emphasis):
            html = f"<{tag}>{html}</{tag}>"
        parts.append(f'<a href="{escape(span.link)}">{html}</a>' if span.link else html)
    return Markup(_STATISTIC.sub(r'<span class="whole">\g<0></span>', "".join(parts)))


def _draw_sparkline(span: Span) -> str:
    """Return an SVG of the bars of `span`, aligned right, with its text as the alternative."""
    slot_count = max(len(span.bars), _MIN_SPARKLINE_SLOTS)
    bars = enumerate(span.bars, slot_count - len(span.bars))
    paths = {"above": "", "below": ""}
    for slot, height in bars:
        paths["below" if height < 0 else "above"] += f"M{slot + 0.1:g} 0v{-height:.2f}h0.8V0z"
    return (
        f'<svg class="sparkline" viewBox="0 -1 {slot_count} 2" preserveAspectRatio="none" '
        f'role="img" aria-label="{escape(span.text)}"><path class="zero" d="M0 0H{slot_count}"/>'
        + "".join(f'<path class="{name}" d="{path}"/>' for name, path in paths.items() if path)
        + "</svg>"
    )


def _prevent_line_breaks(html: Markup) -> Markup:
    is_short = estimate_text_width(html.striptags()) < _MAX_NOWRAP_WIDTH
    return Markup('<span class="unbroken">{}</span>').format(html) if is_short else html


def _compute_width_percentages(part: TableLayout, width_em: float) -> list[float]:
    """Return the column widths as percentages. Unused width is divided equally."""
    first, *others = (column.width for column in part.columns)
    widths = [first, *(width + COLUMN_GAP for width in others)]
    extra = max(width_em - sum(widths), 0) / len(widths)
    total = sum(widths) + extra * len(widths)
    return [round(100 * (width + extra) / total, 2) for width in widths]


def _render_rows(part: TableLayout, is_paged: bool) -> list[Markup]:
    """Render the body rows, for a PDF if `is_paged`. A template loop is too slow for many cells."""
    columns = [
        [
            _render_cell(column, cell, pad, i == 0, is_paged)
            for cell, pad in zip(column.cells, column.pads, strict=True)
        ]
        for i, column in enumerate(part.columns)
    ]
    table = part.table
    for i in range(0, 2 * table.paired_rows, 2):  # the label cell spans both rows of a pair
        columns[0][i : i + 2] = columns[0][i].replace("<th ", '<th rowspan="2" ', 1), ""

    joined_rows = part.joined_rows

    def format_row_tag(i: int) -> str:
        classes = {
            "ruled": i in table.rules_above,
            "heads": i in joined_rows,
            "paired": i % 2 == 0 and i < 2 * table.paired_rows,
        }
        return f"<tr{_format_class_attribute(classes)}>"

    rows = enumerate(zip(*columns, strict=True))
    return [Markup(f"{format_row_tag(i)}{''.join(cells)}</tr>") for i, cells in rows]


def _render_cell(
    column: ColumnLayout, cell: FormattedCell, pad: float, is_row_header: bool, is_paged: bool
) -> str:
    classes = {
        "strong": cell.strong,
        "indented": cell.indented,
        _format_padding_class(pad): pad != 0,
        "wraps": cell.wraps,
    }
    if not column.numeric:
        classes |= {"text": True, "apart": column.apart, "prose": column.width > _PROSE_WIDTH}
    attributes, content = _format_class_attribute(classes), str(_format_rich_text(cell.text))
    if is_paged and classes.get("prose"):
        content = wrap_trailing_spaces(content)
    if is_row_header:
        return f'<th scope="row"{attributes}>{content}</th>'
    return f"<td{attributes}>{content}</td>"


def _format_class_attribute(classes: dict[str, bool]) -> str:
    """Return a class attribute with the enabled `classes`, or "" if none is enabled."""
    names = " ".join(name for name, enabled in classes.items() if enabled)
    return f' class="{names}"' if names else ""
