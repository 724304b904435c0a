import re
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reportgen import render as writers
from reportgen.document.report import Paragraph
from reportgen.document.text import Span, join_text, to_plain_text
from tests.parameters import limit_examples
from tests.render import editable_fixtures as fixtures

TARGET = Path("report.md")
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def render_html(report):
    return PARSER.render(writers.render_report(report, TARGET)[TARGET].decode())


def list_tags(page):
    return re.findall(r"<(\w+)", page)


def extract_text(page):
    return unescape(re.sub(r"<[^>]*>", "", page))


def test_table_has_caption_values_and_note():
    page = render_html(fixtures.build_report(fixtures.build_coefficient_table()))
    assert "<strong>Table 1.</strong> Coefficients" in page
    cells = [extract_text(cell).strip() for cell in re.findall("<t[hd].*?</t[hd]>", page)]
    assert cells[:5] == ["Term", "Estimate", "95% CI: Low", "95% CI: High", "p"]
    assert cells[5:10] == ["Intercept", "−19.3858", "−27.90", "(−10.80)", "< 0.001"]
    assert "<em>R</em>² = 95.53%." in page


def test_apa_style_formats_caption_and_note():
    page = render_html(
        fixtures.build_report(fixtures.build_coefficient_table(), numbers=fixtures.APA)
    )
    assert "<p><strong>Table 1</strong></p>\n<p><em>Coefficients</em></p>" in page
    assert "<em>Note.</em> <em>R</em>²" in page


def test_truncated_table_has_note():
    page = render_html(fixtures.build_report(fixtures.build_long_table(30, row_limit=5)))
    assert page.count("<tr>") == 6
    assert "The first 5 of 30 rows" in page


@pytest.mark.parametrize("label", fixtures.LABELS)
def test_labels_are_not_parsed_as_markup(label):
    assert (
        extract_text(render_html(fixtures.build_label_report(label))).count(label)
        == fixtures.LABEL_OCCURRENCES
    )


@limit_examples(300)
@given(fixtures.MARKUP_TEXT)
def test_arbitrary_text_preserves_document_structure(text):
    label = f"{text}x".strip()
    page, reference = (
        render_html(fixtures.build_label_report(label)),
        render_html(fixtures.build_label_report("¤x")),
    )
    assert list_tags(page) == list_tags(reference)
    assert extract_text(page) == extract_text(reference).replace("¤x", label)


@limit_examples(300)
@given(
    st.lists(
        st.builds(Span, fixtures.MARKUP_TEXT, st.sampled_from(["plain", "italic", "bold", "code"]))
    )
)
def test_emphasis_delimiters_are_never_visible(parts):
    text = join_text([(part,) for part in parts], "")
    body = render_html(fixtures.build_report(Paragraph(text))).partition("</h2>")[2]
    assert extract_text(body).strip() == to_plain_text(text).strip()


def test_control_characters_do_not_end_a_row():
    assert list_tags(render_html(fixtures.build_label_report("a\r\n# b\0\ud800"))) == list_tags(
        render_html(fixtures.build_label_report("a"))
    )


@pytest.mark.parametrize("name", ["forest.md", "50% #1 (лес).md"])
def test_figures_are_linked_with_alt_text(name, tmp_path):
    path = fixtures.write_report(
        fixtures.build_report(fixtures.build_figure(alt="Rising [fast")), tmp_path / name
    )
    (image,) = (
        t
        for b in PARSER.parse(path.read_text("utf-8"))
        for t in b.children or ()
        if t.type == "image"
    )
    assert "".join(child.content for child in image.children) == "Rising [fast"
    assert b"<svg" in (tmp_path / unquote(image.attrs["src"])).read_bytes()
