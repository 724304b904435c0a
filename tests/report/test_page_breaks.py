"""Line breaks and page breaks under the print style sheet."""

from dataclasses import replace

import weasyprint

from reportgen.document.report import Paragraph, Section
from reportgen.document.tables import Cell, Column, Table
from reportgen.document.text import format_markup
from reportgen.render.html.markup import (
    load_block_macros,
    read_template_file,
    render_sections,
    wrap_trailing_spaces,
)
from tests.support import build_test_report, load_sample_frame


def layout_pages(body, css=""):
    style = read_template_file("report.css") + read_template_file("print.css") + css
    page = f'<style>{style}</style><body class="apa">{body}'
    return [page._page_box for page in weasyprint.HTML(string=page).render().pages]


def find_boxes(page, box_type):
    return [box for box in page.descendants() if type(box).__name__ == box_type]


def test_overflowing_trailing_space_does_not_break_line_early():
    text = format_markup(
        "So the predicted *R*², which leaves out one row at a time, is .763. It held up."
    )
    paragraph = wrap_trailing_spaces(load_block_macros().paragraph(Paragraph(text)))
    widths = range(260, 420, 4)
    for page in layout_pages(
        "".join(f'<div style="width:{w}px">{paragraph}</div>' for w in widths)
    ):
        for block in (box for box in find_boxes(page, "BlockBox") if box.element_tag == "p"):
            assert all(line.width > block.width - 80 for line in block.children[:-1])


def test_page_break_does_not_separate_table_number_from_title():
    caption = f'<p class="caption">{load_block_macros().label("Table", 1, "Means", True)}</p>'
    rows = "<tr><td>1</td></tr>" * 9
    for height in range(130, 200, 10):
        table = f'<div class="table long">{caption}<table>{rows}</table></div>'
        first_page, *_ = layout_pages(
            f'<p style="height:{height}px">Text</p>{table}', "@page{size:400px 350px}"
        )
        texts = [box.text for box in find_boxes(first_page, "TextBox")]
        assert ("Table 1" in texts) == ("Means" in texts)


def test_page_break_does_not_follow_row_group_heading():
    stub = [entry for i in range(12) for entry in (f"Set{i}", Cell("level", indented=True))]
    table = Table("t", "Means", (Column("Level", "text", stub), Column("N", "integer", [1] * 24)))
    report = replace(
        build_test_report(load_sample_frame(), "y ~ x"), sections=(Section("s", "S", (table,)),)
    )
    (body,), _ = render_sections(report, None, 50)
    for height in range(450, 490, 10):
        first_page, *_ = layout_pages(f"<p>Text</p>{body}", f"@page{{size:600px {height}px}}")
        stubs = [box.text for box in find_boxes(first_page, "TextBox") if box.element_tag == "th"]
        assert stubs[-1] == "level"
