"""Word styles. They use the built-in names, so pasted text adopts the destination's styles."""

from docx.document import Document

from reportgen.render.docx.xml import KEEP_WITH_NEXT, TWIPS_PER_POINT, build_border, parse_elements

TABLE_STYLES = {9.5: "Table Text", 8.5: "Wide Table Text"}  # by font size in points
_FONT = "Times New Roman"
_RETAINED_STYLES = {"Normal", "DefaultParagraphFont", "TableNormal", "NoList", "Strong", "Emphasis"}
_BOLD, _GREY = "<w:b/>", '<w:color w:val="555555"/>'
_KEEP_TOGETHER = KEEP_WITH_NEXT + "<w:keepLines/>"
_DEFAULTS = (
    f'<w:rPrDefault><w:rPr><w:rFonts w:ascii="{_FONT}" w:hAnsi="{_FONT}" w:cs="{_FONT}"/>'
    '<w:sz w:val="22"/><w:lang w:val="en-GB"/></w:rPr></w:rPrDefault>'
    "<w:pPrDefault><w:pPr><w:widowControl/></w:pPr></w:pPrDefault>"
)


def set_styles(document: Document, text_twips: int) -> None:
    """Replace the 160 default styles of `document`. `text_twips` is the text width."""
    styles = document.styles.element
    for style in styles.style_lst:
        if style.styleId not in _RETAINED_STYLES:
            styles.remove(style)
    styles.xpath("w:docDefaults")[0][:] = parse_elements(_DEFAULTS)
    styles.extend(parse_elements("".join(_build_paragraph_styles(text_twips))))


def _build_paragraph_styles(text_twips: int) -> list[str]:
    # Spacing precedes paragraphs, because a table cannot have spacing after it.
    bullet = '<w:numPr><w:numId w:val="1"/></w:numPr>'
    bar = f"<w:pBdr>{build_border('left', 18, '777777', 8)}</w:pBdr>"
    right_tab = f'<w:tabs><w:tab w:val="right" w:pos="{text_twips}"/></w:tabs>'
    hanging = '<w:ind w:left="960" w:hanging="480"/>'
    return [
        _build_style("Title", 20, _KEEP_TOGETHER + _build_spacing(0, 2), _BOLD),
        _build_style("Subtitle", 12.5, _build_spacing(4)),
        _build_style("Date", 10.5, _build_spacing(4, 6), _GREY),
        _build_style(
            "heading 1",
            14,
            _KEEP_TOGETHER + _build_spacing(20) + '<w:outlineLvl w:val="0"/>',
            _BOLD,
        ),
        _build_style(
            "heading 2",
            11.5,
            _KEEP_TOGETHER + _build_spacing(14) + '<w:outlineLvl w:val="1"/>',
            _BOLD,
        ),
        _build_style("Body Text", 11, _build_spacing(8, line=1.08)),
        _build_style("List Bullet", 11, bullet + _build_spacing(4, line=1.08)),
        _build_style("caption", 10, "<w:keepLines/>" + _build_spacing(12, 4)),
        _build_style("header", 9, right_tab, _GREY),
        _build_style("footer", 9, '<w:jc w:val="center"/>', _GREY),
        _build_style(
            "Notice", 10.5, bar + _build_spacing(8) + '<w:ind w:left="200"/>', custom=True
        ),
        _build_style("Equation", 11, _build_spacing(8, line=1.15) + hanging, custom=True),
        _build_style(
            "Figure",
            11,
            _KEEP_TOGETHER + _build_spacing(10) + '<w:jc w:val="center"/>',
            custom=True,
        ),
        *(
            _build_style(name, size, _build_spacing(1.5, 1.5), custom=True)
            for size, name in TABLE_STYLES.items()
        ),
        _build_style("Note", 9, "<w:keepLines/>" + _build_spacing(4), custom=True),
    ]


def _build_style(
    name: str, font_size: float, layout: str, font: str = "", custom: bool = False
) -> str:
    identifier = name.title().replace(" ", "")
    custom_attribute = ' w:customStyle="1"' if custom else ""
    return (
        f'<w:style w:type="paragraph"{custom_attribute} w:styleId="{identifier}">'
        f'<w:name w:val="{name}"/>'
        f'<w:basedOn w:val="Normal"/><w:next w:val="BodyText"/><w:qFormat/><w:pPr>{layout}</w:pPr>'
        f'<w:rPr>{font}<w:sz w:val="{round(2 * font_size)}"/></w:rPr></w:style>'
    )


def _build_spacing(before: float, after: float = 0, line: float = 1) -> str:
    above, below = (round(points * TWIPS_PER_POINT) for points in (before, after))
    return (
        f'<w:spacing w:before="{above}" w:after="{below}" w:line="{round(240 * line)}" '
        'w:lineRule="auto"/>'
    )
