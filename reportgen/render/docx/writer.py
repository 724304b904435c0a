"""A Word document with native headings, captions and tables."""

from datetime import UTC
from io import BytesIO
from pathlib import Path

import docx
from docx.document import Document
from docx.oxml.ns import qn
from docx.shared import Inches, Length, Mm

from reportgen.document.plots import Figure
from reportgen.document.report import Block, Bullets, Equation, Heading, Notice, Paragraph, Report
from reportgen.document.sanitization import sanitize_text, split_paragraphs
from reportgen.document.tables import Table
from reportgen.document.text import Text
from reportgen.render.docx.styles import set_styles
from reportgen.render.docx.tables import build_table_xml, layout_table
from reportgen.render.docx.xml import (
    KEEP_WITH_NEXT,
    build_field,
    build_paragraph,
    build_runs,
    parse_elements,
)
from reportgen.render.office_zip import set_zip_timestamps
from reportgen.render.page_text import (
    format_byline,
    format_equation,
    format_note,
    format_running_head,
    get_caption_label,
    make_statistics_nonbreaking,
)

_PAGE_SIZES: dict[str, tuple[Length, Length]] = {
    "A4": (Mm(210), Mm(297)),
    "Letter": (Inches(8.5), Inches(11)),
}
_MARGIN = Inches(1)
_MAX_FIGURE_HEIGHT = Inches(7.5)  # leaves space for a heading, the caption and a note
_MAX_PROPERTY_LENGTH = 255
_FIGURE_CAPTION_SPACING = '<w:spacing w:before="60" w:after="0"/>'


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Return `{target: contents}` for `report` as a Word document."""
    document = docx.Document()
    _clear_template(document)
    _set_properties(document, report)
    _set_page(document, report)
    _add_text(document, "Title", report.title)
    _add_text(document, "Subtitle", report.subtitle)
    _add_text(document, "Date", format_byline(report))
    for text in split_paragraphs(report.description):
        _add_text(document, "BodyText", text)
    for section in report.sections:
        _add_text(document, "Heading1", section.title)
        for index, block in enumerate(section.blocks):
            if index == 1 and section.opens_with_table and isinstance(block, Table):
                document.paragraphs[-1].paragraph_format.keep_with_next = True
            _add_block(document, block, report)
    if document.element.body[-2].tag == qn("w:tbl"):
        _add_xml(document, build_paragraph("Note", ""))  # the body cannot end with a table
    archive = BytesIO()
    document.save(archive)
    return {target: set_zip_timestamps(archive, report.created)}


def _clear_template(document: Document) -> None:
    """Remove the template's thumbnail and extra style part, and disable compatibility mode."""
    for relationships in (document.part.package.rels, document.part.rels):
        for key, relationship in list(relationships.items()):
            if relationship.reltype.endswith(("/thumbnail", "/stylesWithEffects")):
                del relationships[key]
    (mode,) = document.settings.element.xpath("w:compat/*[@w:name='compatibilityMode']")
    mode.set(qn("w:val"), "15")


def _set_properties(document: Document, report: Report) -> None:
    core = document.core_properties
    texts = (report.title, report.subtitle, report.author, report.description)
    core.title, core.subject, core.author, core.comments = (
        sanitize_text(text)[:_MAX_PROPERTY_LENGTH] for text in texts
    )
    core.last_modified_by = core.author
    # python-docx appends "Z" to a time without converting it.
    core.created = core.modified = report.created.astimezone(UTC)


def _set_page(document: Document, report: Report) -> None:
    set_styles(document, _get_text_width(report).twips)
    page = document.sections[0]
    page.page_width, page.page_height = _PAGE_SIZES[report.page.size]
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = _MARGIN
    page.different_first_page_header_footer = True
    number = build_field("PAGE", "1")
    head = build_runs(format_running_head(report)) + "<w:r><w:tab/></w:r>" + number
    page.header.paragraphs[0]._p.extend(parse_elements(head))
    page.first_page_footer.paragraphs[0]._p.extend(parse_elements(number))


def _get_text_width(report: Report) -> Length:
    return Length(_PAGE_SIZES[report.page.size][0] - 2 * _MARGIN)


def _add_xml(document: Document, xml: str) -> None:
    section_properties = document.element.body[-1]
    for element in parse_elements(xml):
        section_properties.addprevious(element)


def _add_text(document: Document, style: str, text: Text) -> None:
    if text:
        _add_xml(document, build_paragraph(style, build_runs(make_statistics_nonbreaking(text))))


def _add_block(document: Document, block: Block, report: Report) -> None:
    match block:
        case Paragraph():
            _add_text(document, "BodyText", block.text)
        case Heading():
            _add_text(document, "Heading2", block.text)
        case Bullets():
            for item in block.items:
                _add_text(document, "ListBullet", item)
        case Notice():
            _add_text(document, "Notice", block.text)
        case Equation():
            _add_text(document, "Equation", format_equation(block))
        case Table():
            _add_table(document, block, report)
        case Figure():
            _add_figure(document, block, report)


def _build_caption(block: Table | Figure, report: Report, keep_with_next: bool) -> str:
    number = build_field(
        f"SEQ {get_caption_label(block)} \\* ARABIC",
        str(report.get_block_numbers()[block.name]),
        "Strong",
    )
    if report.numbers.apa:
        title = "<w:r><w:br/></w:r>" + build_runs(block.caption, "Emphasis")
    else:
        title = build_runs(". ", "Strong") + build_runs(block.caption)
    content = build_runs(f"{get_caption_label(block)} ", "Strong") + number + title
    properties = KEEP_WITH_NEXT if keep_with_next else ""
    if isinstance(block, Figure) and not report.numbers.apa:
        properties += _FIGURE_CAPTION_SPACING
    return build_paragraph("Caption", content, properties)


def _add_table(document: Document, table: Table, report: Report) -> None:
    text = format_note(table, report.numbers.apa)
    label = f"Table {report.get_block_numbers()[table.name]}"
    continued_runs = build_runs(label, "Strong") + build_runs(" (continued)")
    continued = build_paragraph("Caption", continued_runs, KEEP_WITH_NEXT)
    for part in layout_table(table, report.numbers, _get_text_width(report).twips):
        _add_xml(
            document,
            continued if part.continued else _build_caption(table, report, keep_with_next=True),
        )
        _add_xml(document, build_table_xml(part, has_note=part.last and bool(text)))
    _add_text(document, "Note", text)


def _add_figure(document: Document, figure: Figure, report: Report) -> None:
    from reportgen.render.figures.drawing import measure_figure, render_figure

    apa = report.numbers.apa
    text = format_note(figure, apa)
    if apa:
        _add_xml(document, _build_caption(figure, report, keep_with_next=True))
    width, height = map(Inches, measure_figure(figure))
    scale = min(1, _get_text_width(report) / width, _MAX_FIGURE_HEIGHT / height)
    container = document.add_paragraph(style="Figure")
    container.paragraph_format.keep_with_next = bool(text) or not apa
    image = BytesIO(render_figure(figure, "png"))
    picture = container.add_run().add_picture(image, width=Length(round(width * scale)))
    for side in "TBLR":  # LibreOffice's default padding is not zero
        picture._inline.set(f"dist{side}", "0")
    picture._inline.docPr.set("descr", sanitize_text(figure.alt))
    if not apa:
        _add_xml(document, _build_caption(figure, report, keep_with_next=bool(text)))
    _add_text(document, "Note", text)
