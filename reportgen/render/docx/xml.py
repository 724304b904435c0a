"""WordprocessingML string builders. python-docx's object model is too slow for long tables."""

from copy import deepcopy
from html import escape

from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.oxml.xmlchemy import BaseOxmlElement

from reportgen.document.sanitization import sanitize_spans
from reportgen.document.text import Text

TWIPS_PER_POINT = 20
KEEP_WITH_NEXT = "<w:keepNext/>"
_RUN_PROPERTIES = {
    "plain": "",
    "italic": "<w:i/>",
    "bold": "<w:b/>",
    "code": '<w:rFonts w:ascii="Courier New" w:hAnsi="Courier New"/>',
}


def parse_elements(xml: str) -> list[BaseOxmlElement]:
    """Parse `xml`, a sequence of WordprocessingML elements."""
    # A copy declares its own namespace. Otherwise lxml takes quadratic time to move the element.
    return [deepcopy(child) for child in parse_xml(f"<w:body {nsdecls('w')}>{xml}</w:body>")]


def build_paragraph(style: str, content: str, properties: str = "") -> str:
    """Return a <w:p> with the given `style`, the runs in `content`, and extra `properties`."""
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{properties}</w:pPr>{content}</w:p>'


def build_runs(text: Text, style: str = "") -> str:
    """Return `text` as <w:r> elements, with the character `style` if one is given."""
    style_xml = f'<w:rStyle w:val="{style}"/>' if style else ""
    return "".join(
        f"<w:r><w:rPr>{style_xml}{_RUN_PROPERTIES[span.emphasis]}</w:rPr>"
        f'<w:t xml:space="preserve">{escape(span.text, quote=False)}</w:t></w:r>'
        for span in sanitize_spans(text)
    )


def build_field(instruction: str, result: str, style: str = "") -> str:
    """Return a field for `instruction` in the character `style`, with the cached value `result`."""
    run_properties = f'<w:rPr><w:rStyle w:val="{style}"/></w:rPr>' if style else ""
    parts = (
        '<w:fldChar w:fldCharType="begin"/>',
        f'<w:instrText xml:space="preserve"> {instruction} </w:instrText>',
        '<w:fldChar w:fldCharType="separate"/>',
        f"<w:t>{result}</w:t>",
        '<w:fldChar w:fldCharType="end"/>',
    )
    return "".join(f"<w:r>{run_properties}{part}</w:r>" for part in parts)


def build_border(side: str, eighths: int, colour: str = "000000", space: int = 0) -> str:
    """Return a border on `side`, `eighths` / 8 points wide, of `colour`, offset `space` points."""
    return f'<w:{side} w:val="single" w:sz="{eighths}" w:space="{space}" w:color="{colour}"/>'
