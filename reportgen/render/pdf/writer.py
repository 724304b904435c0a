"""A tagged PDF that conforms to PDF/A-3a and PDF/UA-1, with the config and results attached."""

import atexit
import logging
import re
import threading
from datetime import UTC
from functools import cache, partial
from pathlib import Path
from typing import Any

from reportgen.document.plots import Figure
from reportgen.document.report import CONFIG_ATTACHMENT, RESULTS_ATTACHMENT, Report
from reportgen.formatting import format_list
from reportgen.render.figures import fonts
from reportgen.render.figures.layout import layout_rows, stack_rows
from reportgen.render.html import writer as html_writer
from reportgen.render.html.markup import FigureImages, read_template_file, render_sections
from reportgen.render.html.page import render_page
from reportgen.render.pdf.pango import configure_pango_search

with configure_pango_search():
    import weasyprint
    from weasyprint.text.fonts import FontConfiguration

    from reportgen.render.pdf.images import VectorImage

_layout_lock = threading.Lock()  # the fonts are shared, and Pango is not thread-safe
# The title and author are copied into the XMP metadata, which must be well-formed XML.
_INVALID_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TABLE_WIDTH_EM = 50
_MAX_UNBROKEN_FIGURE_HEIGHT = 300  # points: a taller figure could leave half a page empty
_MARGINS = {"A4": "66pt 63.6pt 64pt", "Letter": "62pt 72pt 58pt"}  # both give a 468pt text width
_FONT_FACES = (
    (fonts.FAMILY, "STIXGeneral", "normal", "normal"),
    (fonts.FAMILY, "STIXGeneralBol", "bold", "normal"),
    (fonts.FAMILY, "STIXGeneralItalic", "normal", "italic"),
    (fonts.FAMILY, "STIXGeneralBolIta", "bold", "italic"),
    ("Report Symbols", "DejaVuSans", "normal", "normal"),
    ("Report Mono", "DejaVuSansMono", "normal", "normal"),
)
# PDF/A allows the PDF/UA identifier only with an extension schema that describes it.
_UA_IDENTIFIER = """<rdf:Description rdf:about=""
 xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
 xmlns:pdfuaid="http://www.aiim.org/pdfua/ns/id/"
 xmlns:pdfaExtension="http://www.aiim.org/pdfa/ns/extension/"
 xmlns:pdfaSchema="http://www.aiim.org/pdfa/ns/schema#"
 xmlns:pdfaProperty="http://www.aiim.org/pdfa/ns/property#">
<pdfuaid:part>1</pdfuaid:part>
<pdfaExtension:schemas><rdf:Bag><rdf:li rdf:parseType="Resource">
<pdfaSchema:schema>PDF/UA identification</pdfaSchema:schema>
<pdfaSchema:namespaceURI>http://www.aiim.org/pdfua/ns/id/</pdfaSchema:namespaceURI>
<pdfaSchema:prefix>pdfuaid</pdfaSchema:prefix>
<pdfaSchema:property><rdf:Seq><rdf:li rdf:parseType="Resource">
<pdfaProperty:name>part</pdfaProperty:name>
<pdfaProperty:valueType>Integer</pdfaProperty:valueType>
<pdfaProperty:category>internal</pdfaProperty:category>
<pdfaProperty:description>The part of ISO 14289 that the file follows</pdfaProperty:description>
</rdf:li></rdf:Seq></pdfaSchema:property>
</rdf:li></rdf:Bag></pdfaExtension:schemas>
</rdf:Description>"""


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Return `{target: contents}` for `report` as PDF."""
    missing_characters: set[str] = set()
    image_cache: dict[str, VectorImage] = {}
    render_images = partial(
        _register_figure_images, image_cache=image_cache, missing_characters=missing_characters
    )
    bodies, pad_rules = render_sections(report, render_images, _TABLE_WIDTH_EM)
    html = render_page(report, bodies, "print", pad_rules)
    html = fonts.replace_missing_characters(html, missing_characters)
    if missing_characters:
        codes = format_list(
            (f"U+{ord(character):04X}" for character in sorted(missing_characters)), max_items=20
        )
        message = (
            f"No installed font has {codes}, printed here as \ufffd. Install a font that does."
        )
        logging.getLogger("reportgen").warning("%s: %s", target.name, message)
        html = html.replace("</main>", f'<p class="notice">{message}</p></main>')
    html = _INVALID_IN_XML.sub(" ", _wrap_upright_characters(html))
    with _layout_lock:
        return {target: _write_pdf(report, html, image_cache)}


def preload_resources() -> None:
    """Load the templates, the figure canvas, the fonts and the A4 stylesheet."""
    html_writer.preload_resources()
    load_print_stylesheet("A4")


def _write_pdf(report: Report, html: str, image_cache: dict[str, VectorImage]) -> bytes:
    font_config, stylesheet = load_print_stylesheet(report.page.size)
    fetcher = weasyprint.URLFetcher(allowed_protocols=("data",))
    options = {"pdf_variant": "pdf/a-3a", "attachments": _build_attachments(report)}
    document = weasyprint.HTML(string=html, url_fetcher=fetcher).render(
        font_config, stylesheets=[stylesheet], cache=image_cache, **options
    )
    # The public `xmp_metadata` option would add the identifier outside the rdf:RDF element.
    generate_metadata = document.metadata.generate_rdf_metadata
    document.metadata.generate_rdf_metadata = lambda *variant: generate_metadata(*variant).replace(
        b"</rdf:RDF>", _UA_IDENTIFIER.encode() + b"</rdf:RDF>"
    )
    return bytes(document.write_pdf(**options))


@cache
def load_print_stylesheet(page_size: str) -> tuple[Any, Any]:
    """Return the font configuration and the stylesheet for `page_size`, parsed once per process.

    Only this stylesheet may fetch local files, which it needs for the fonts.
    """
    faces = "".join(
        f'@font-face {{ font-family: "{family}"; font-weight: {weight}; font-style: {style}; '
        f'src: url("{(fonts.FONT_DIRECTORY / file).with_suffix(".ttf").as_uri()}") }}'
        for family, file, weight, style in _FONT_FACES
    )
    page_rule = f"@page {{ size: {page_size}; margin: {_MARGINS[page_size]} }}"
    font_config = FontConfiguration()
    css = faces + page_rule + read_template_file("report.css") + read_template_file("print.css")
    stylesheet = weasyprint.CSS(
        string=css,
        font_config=font_config,
        url_fetcher=weasyprint.URLFetcher(allowed_protocols=("file",)),
    )
    atexit.register(font_config.__del__)  # deletes the temporary copies of the fonts
    return font_config, stylesheet


def _register_figure_images(
    figure: Figure, image_cache: dict[str, VectorImage], missing_characters: set[str]
) -> FigureImages:
    """Add one image per row of panels to `image_cache`, and return their URLs and alt texts."""
    images, rows = [], layout_rows(figure)
    for i, row in enumerate(rows):
        text = "".join(box.all_text for box in row.boxes)
        fonts.replace_missing_characters(text, missing_characters)
        continuation_alt = (
            f"The figure continues with {format_list(box.panel.x.label for box in row.boxes)}."
        )
        url = f"data:,picture-{len(image_cache)}"
        image_cache[url] = VectorImage(row)
        images.append((url, continuation_alt if i else figure.alt))
    return FigureImages(
        images, tall=len(rows) > 1 and stack_rows(rows).height > _MAX_UNBROKEN_FIGURE_HEIGHT
    )


def _wrap_upright_characters(html: str) -> str:
    """Mark the characters of `html` that have no bold or italic glyph as upright.

    Pango synthesizes a missing style from the regular font file. WeasyPrint then embeds that file
    for the whole style and prints wrong glyphs.
    """
    head, body_tag, body = html.partition("<body")
    if not (characters := fonts.find_upright_only_characters(body)):
        return html
    pattern = re.compile(f"(<[^>]*>)|[{characters}]+")
    return head + pattern.sub(
        lambda m: m[1] or f'<span class="upright">{m[0]}</span>', body_tag + body
    )


def _build_attachments(report: Report) -> list[Any]:
    contents = (
        (CONFIG_ATTACHMENT, report.config_json, "The settings of the analysis", "Source"),
        (RESULTS_ATTACHMENT, report.results_json, "The results at full precision", "Data"),
    )
    dates = dict.fromkeys(("created", "modified"), report.created.astimezone(UTC))
    return [
        weasyprint.Attachment(
            string=data, name=name, description=description, relationship=relationship, **dates
        )
        for name, data, description, relationship in contents
        if data
    ]
