"""A self-contained HTML page. Each panel is a separate SVG, so figures reflow on small screens."""

from pathlib import Path

from markupsafe import Markup

from reportgen.document.plots import Figure
from reportgen.document.report import Report
from reportgen.render.figures.drawing import preload_canvas, render_inline_svg
from reportgen.render.figures.layout import Picture, layout_rows, split_row
from reportgen.render.figures.theme import WIDTH
from reportgen.render.html.markup import (
    FigureImages,
    load_block_macros,
    read_template_file,
    render_sections,
)
from reportgen.render.html.page import load_page_template, render_page


def render_report(report: Report, target: Path) -> dict[Path, bytes]:
    """Return `{target: contents}` for `report` as HTML."""
    css = read_template_file("report.css") + read_template_file("screen.css")
    bodies, pad_rules = render_sections(report, _render_figure_panels, None)
    html = render_page(report, bodies, "screen", css + pad_rules)
    return {target: html.encode(errors="replace")}


def preload_resources() -> None:
    """Compile the templates and initialize the figure canvas."""
    load_block_macros()
    load_page_template("")
    preload_canvas()


def _render_figure_panels(figure: Figure) -> FigureImages:
    rows = layout_rows(figure)
    if figure.shape != "strip":  # a strip is not split, because its panels share one y axis
        rows = [panel for row in rows for panel in split_row(row)]
    return FigureImages(panels=list(map(_render_sized_svg, rows)))


def _render_sized_svg(picture: Picture) -> Markup:
    width_fraction = picture.width / WIDTH
    css_class = "wide" if width_fraction > 0.51 else "half" if width_fraction > 0.49 else "small"
    opening_tag = f'<svg class="{css_class}" style="--share:{int(1e4 * width_fraction) / 100:g}%"'
    return Markup(render_inline_svg(picture).replace("<svg", opening_tag, 1))
