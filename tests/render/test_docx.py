from dataclasses import replace
from datetime import datetime
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import docx
import pdfplumber
import pytest
from hypothesis import given

from reportgen import render as writers
from reportgen.document.report import Heading, PageStyle, Paragraph
from reportgen.document.tables import Cell, Column, Table
from reportgen.document.text import format_markup
from tests.parameters import limit_examples
from tests.render import editable_fixtures as fixtures

TARGET = Path("report.docx")
HEADING = "Perceived stress at 2.06, and social support at 4.04, in the second wave"


def render_docx(report):
    return writers.render_report(report, TARGET)[TARGET]


def load_document(report):
    return docx.Document(BytesIO(render_docx(report)))


def list_paragraphs(report):
    return [(p.style.name, p.text) for p in load_document(report).paragraphs]


def test_headings_and_captions_use_builtin_styles():
    assert list_paragraphs(
        fixtures.build_report(Heading("Fit"), fixtures.build_coefficient_table())
    ) == [
        ("Title", "Growth"),
        ("Date", "5 March 2024"),
        ("Heading 1", "Results"),
        ("Heading 2", "Fit"),
        ("Caption", "Table 1. Coefficients"),
        ("Note", "R²\u00a0=\u00a095.53%."),
    ]


def test_table_is_native_with_caption_field_and_repeated_header():
    doc = load_document(fixtures.build_report(fixtures.build_coefficient_table()))
    rows = [[cell.text for cell in row.cells] for row in doc.tables[0].rows]
    assert rows[0] == ["", "", "95% CI", "95% CI", ""]
    assert rows[2] == ["Intercept", "−19.3858", "−27.90", "(−10.80)", "<\u00a00.001"]
    find = doc.element.xpath
    assert find("//w:p[w:pPr/w:keepNext]//w:instrText/text()") == [r" SEQ Table \* ARABIC "]
    assert (len(find("//w:tblHeader")), len(find("//w:cantSplit"))) == (2, 5)
    assert not find("//w:tblBorders/w:insideV | //w:tcBorders/w:left | //w:tcBorders/w:right")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ["", "Figure 1. Growth by area", "Hm."]),
        ({"numbers": fixtures.APA}, ["Figure 1\nGrowth by area", "", "Note. Hm."]),
    ],
)
def test_figure_has_alt_text_and_style_dependent_caption_position(fields, expected):
    doc = load_document(fixtures.build_report(fixtures.build_figure(notes=("Hm.",)), **fields))
    assert [p.text for p in doc.paragraphs[3:]] == expected
    assert doc.element.xpath("//wp:docPr/@descr") == ["Three rising points"]


def test_full_width_table_is_not_split(tmp_path):
    report = fixtures.build_report(
        fixtures.build_coefficient_table(), fixtures.build_full_width_table()
    )
    tables = docx.Document(fixtures.write_report(report, tmp_path / "r.docx")).tables
    assert [table.cell(2, 1).paragraphs[0].style.font.size.pt for table in tables] == [9.5, 8.5]


def test_document_has_page_size_header_and_core_properties():
    report = fixtures.build_report(author="Group", description="d" * 999, page=PageStyle("Letter"))
    doc = load_document(report)
    assert doc.sections[0].page_width.inches == 8.5
    assert doc.sections[0].header.paragraphs[0].text == "Growth\t1"
    core = doc.core_properties
    assert (core.title, core.author, core.created) == ("Growth", "Group", fixtures.CREATED)


def test_output_is_reproducible_with_report_timestamp():
    report = fixtures.build_report(fixtures.build_coefficient_table(), fixtures.build_figure())
    assert render_docx(report) == render_docx(report)
    assert {m.date_time for m in ZipFile(BytesIO(render_docx(report))).infolist()} == {
        fixtures.ZIP_TIME
    }


def test_creation_date_before_zip_epoch_is_accepted():
    report = replace(fixtures.build_report(), created=fixtures.CREATED.replace(year=1970))
    assert load_document(report).core_properties.created.year == 1970


@pytest.mark.parametrize("label", fixtures.LABELS)
def test_labels_are_not_parsed_as_markup(label):
    text = "\n".join(
        load_document(fixtures.build_label_report(label)).element.xpath("//w:t/text()")
    )
    assert text.replace("\u00a0", " ").count(label) == fixtures.LABEL_OCCURRENCES


@limit_examples(30)
@given(fixtures.ANY_TEXT)
def test_arbitrary_text_gives_valid_document(text):
    cell = load_document(fixtures.build_label_report(text)).tables[0].rows[-1].cells[0]
    assert cell.text == text or not text.isprintable()


@pytest.mark.slow
def test_libreoffice_layout_is_within_margins_and_decimal_aligned(tmp_path):
    blocks = (
        fixtures.build_coefficient_table(),
        fixtures.build_figure(),
        fixtures.build_wide_table(),
        fixtures.build_long_table(120),
    )
    blocks += (fixtures.build_full_width_table(),)
    fixtures.convert_with_libreoffice(
        fixtures.write_report(fixtures.build_report(*blocks), tmp_path / "r.docx"), "pdf"
    )
    pages = fixtures.read_page_texts(tmp_path / "r.pdf")
    assert "Table3.Everyrow" in "".join(pages)
    assert sum("RowResidual" in page for page in pages) >= 3
    assert "".join(pages).count("1018.25") == 3
    if "Liberation" not in fixtures.run_program("fc-match", "Times New Roman", directory=tmp_path):
        pytest.skip("alignment needs the widths of Times, from the Liberation fonts")
    with pdfplumber.open(tmp_path / "r.pdf") as pdf:
        assert fixtures.measure_decimal_spread(pdf.pages[0], "19.3858", "0.3000", "2.50") < 1


def build_grouped_table(heading):
    """Return a table of ten headings with three rows each, whose last column is text."""
    labels = [heading, *(Cell(level, indented=True) for level in "abc")] * 10
    numbers = [Column(f"x{i}", "number", [None, 1000.25, 2.5, 3.5] * 10) for i in range(6)]
    text_column = Column("Flag", "text", [None, "R", "R", "R"] * 10)
    return Table("grouped", "Grouped", (Column("Level", "text", labels), *numbers, text_column))


def test_heading_row_spans_columns_and_keeps_with_next():
    rows = load_document(fixtures.build_report(build_grouped_table(HEADING))).tables[0].rows[1:]
    keep_with_next = [
        bool(row.cells[0].paragraphs[0].paragraph_format.keep_with_next) for row in rows
    ]
    assert keep_with_next[4:36] == [True, False, False, False] * 8
    assert [row.cells[0].grid_span for row in rows] == [8, 1, 1, 1] * 10


def test_text_column_after_numeric_column_is_indented():
    header, _, row, *_ = (
        load_document(fixtures.build_report(build_grouped_table("Group"))).tables[0].rows
    )
    assert all(r.cells[-1].paragraphs[0].paragraph_format.left_indent for r in (header, row))


def test_statistics_get_no_break_spaces_except_in_code():
    report = fixtures.build_report(Paragraph(format_markup("`x > 1` holds, *p* < .001")))
    assert list_paragraphs(report)[-1][1] == "x > 1 holds, p\u00a0<\u00a0.001"


def test_paired_rows_reduce_font_size_before_losing_decimal_alignment():
    entries = [Cell(0.125, mark="***"), Cell(0.125, bracketed=True), -5291]
    for count in range(2, 12):
        models = (Column("M", "ratio", entries) for _ in range(count))
        table = Table("t", "T", (Column("Term", "text", ["x", "", "n"]), *models), paired_rows=1)
        last = load_document(fixtures.build_report(table)).tables[0].cell(3, 1).paragraphs[0]
        if not last.paragraph_format.right_indent:
            break
        last_aligned_style = last.style.name
    assert last_aligned_style == "Wide Table Text"


def test_timestamps_are_utc():
    created = datetime.fromisoformat("2024-03-05T01:30:00+09:00")
    archive = ZipFile(BytesIO(render_docx(replace(fixtures.build_report(), created=created))))
    assert archive.read("docProps/core.xml").count(b">2024-03-04T16:30:00Z<") == 2
