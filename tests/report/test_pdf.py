"""PDF output: page layout, PDF/A and PDF/UA conformance, and attachments."""

import io
import json
import logging
import re
import subprocess
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pdfplumber
import pytest
from pypdf import PdfReader

import reportgen
from reportgen.document.report import Report
from reportgen.render import render_report
from reportgen.render.figures.backend_base import VectorRenderer
from tests.parameters import mark_slow_except
from tests.support import (
    CONFIGS,
    build_test_report,
    load_sample_frame,
    make_random_frame,
    require_program,
    run_cli,
)

TEXT_LEFT, TEXT_RIGHT = 63, 532.5  # the text block of an A4 page, in points
INJECTION_STRINGS = [
    "=1+1",
    "<b>",
    r"\input{x}",
    "50% & $x_1$",
    "a|b",
    '<img src="file:///missing/file">',
]


def save_long_names(path):
    rng = np.random.default_rng(0)
    names = [f"A predictor with a long and tiresome name, number {i}" for i in range(16)]
    frame = pd.DataFrame(rng.normal(size=(80, 16)) * 10.0 ** rng.integers(-7, 8, 16), columns=names)
    reportgen.analyze(frame.assign(y=rng.normal(size=80)), "y ~ .").save(path)


def save_many_rows(path):
    reportgen.analyze(make_random_frame(0, 100_000), "y ~ x0*g + x1").save(path)


def save_all_sections(path):
    options = {
        "style": "apa",
        "title": "Growth ★ ⅓ の",
        "selection": {"method": "stepwise"},
        "best_subsets": True,
        "box_cox": True,
        "compare": {"Small": "y ~ x"},
        "predict": [{"x": 20, "z": 20, "g": INJECTION_STRINGS[0], "h": "p"}],
        "variables": {"x": {"label": "Δόση Доза"}, "z": {"label": INJECTION_STRINGS[3]}},
    }
    frame = load_sample_frame().assign(g=np.resize(INJECTION_STRINGS, 70))
    reportgen.analyze(frame, "y ~ x*h + z + g", **options).save(path)


PDF_WRITERS = {
    "long_names": save_long_names,
    "many_rows": save_many_rows,
    "all_sections": save_all_sections,
}


@pytest.fixture(scope="module")
def get_pdf(tmp_path_factory):
    """Return a function that builds the named PDF on first use and returns its path."""
    directory = tmp_path_factory.mktemp("private-directory")

    @cache
    def build_pdf(name):
        path = directory / f"{name}.pdf"
        if name in PDF_WRITERS:
            PDF_WRITERS[name](path)
        else:
            reportgen.run(CONFIGS / f"{name}.yaml", output=path)
        return path

    return build_pdf


@cache
def extract_pdf_text(path):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())


def test_forest_pdf_contains_textbook_values(get_pdf):
    text = extract_pdf_text(get_pdf("forest"))
    for number in ("322.279", "3611.17", "686.37", "879.02", "170.918", "Row 7", "−19.3858"):
        assert number in text
    assert len(PdfReader(get_pdf("forest")).pages) <= 8


@pytest.mark.parametrize("name", mark_slow_except(["forest", "wheat", *PDF_WRITERS], "forest"))
def test_pages_are_filled_and_text_stays_within_margins(get_pdf, name):
    with pdfplumber.open(get_pdf(name)) as pdf:
        assert "assumptions hold" in pdf.pages[0].extract_text()
        for page in pdf.pages:
            visible_chars = [c for c in page.chars if c["text"].strip()]
            assert min(c["x0"] for c in visible_chars) > TEXT_LEFT - 1
            assert max(c["x1"] for c in visible_chars) < TEXT_RIGHT + 1
            body = [c for c in visible_chars if c["bottom"] < page.height - 60]
            last = max(body, key=lambda c: c["bottom"])
            assert last["size"] < 12, "the page ends with a heading"
            assert page is pdf.pages[-1] or last["bottom"] > 0.55 * page.height


@pytest.mark.slow
def test_file_size_is_bounded_for_large_sample(get_pdf):
    assert get_pdf("many_rows").stat().st_size < 500_000


@pytest.mark.slow
@require_program("verapdf")
@pytest.mark.parametrize("flavour", ["3a", "ua1"])
def test_verapdf_passes(get_pdf, flavour):
    paths = list(map(get_pdf, [*PDF_WRITERS, *(config.stem for config in CONFIGS.glob("*.yaml"))]))
    command = ["verapdf", "--flavour", flavour, "--format", "text", "--verbose", *paths]
    output = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    assert output.count("PASS") == len(paths), output


def test_metadata_declares_pdfa_and_pdfua(get_pdf):
    """WeasyPrint declares one standard at a time, so the writer adds the other to the XMP."""
    xml = PdfReader(get_pdf("forest")).root_object["/Metadata"].get_data()
    tags = {element.tag: element for element in ElementTree.fromstring(xml).iter()}
    assert tags["{http://www.aiim.org/pdfua/ns/id/}part"].text == "1"
    assert re.search(rb'pdfaid:part(="|>)3', xml)


def test_label_layout_cache_does_not_change_page_content(monkeypatch):
    report = build_test_report(
        load_sample_frame(), "y ~ x + g", sections=["overview", "coefficients", "residual_plots"]
    )

    def render_pages():
        (contents,) = render_report(report, Path("r.pdf")).values()
        return [page.get_contents().get_data() for page in PdfReader(io.BytesIO(contents)).pages]

    optimized = render_pages()
    monkeypatch.setattr(VectorRenderer, "draw_label", lambda renderer, text: text.draw(renderer))
    assert optimized == render_pages()


def test_control_characters_in_title_become_spaces_in_metadata():
    report = Report("a\x0cb\x01c", datetime(2024, 1, 1, tzinfo=UTC), ())
    (contents,) = render_report(report, Path("r.pdf")).values()
    assert PdfReader(io.BytesIO(contents)).xmp_metadata.dc_title == {"x-default": "a b c"}


def test_pdf_has_bookmarks_and_alt_text(get_pdf):
    reader = PdfReader(get_pdf("forest"))
    assert "Analysis of variance" in str(reader.outline)

    def collect_alt_texts(node):
        node = node.get_object()
        if isinstance(node, list):
            return [alt for child in node for alt in collect_alt_texts(child)]
        if not isinstance(node, dict):
            return []
        return (
            [node["/Alt"]]
            if "/Alt" in node
            else collect_alt_texts(node["/K"])
            if "/K" in node
            else []
        )

    alt_texts = collect_alt_texts(reader.root_object["/StructTreeRoot"])
    assert len(alt_texts) == extract_pdf_text(get_pdf("forest")).count("Figure ")
    assert "rises with Basal area, with a correlation of 0.816" in alt_texts[1]


def test_pdf_attaches_config_and_results_without_local_paths(get_pdf):
    reader = PdfReader(get_pdf("forest-house-style"))
    attached = {name: content[0].decode() for name, content in reader.attachments.items()}
    assert set(attached) == {"config.json", "results.json"}
    assert json.loads(attached["config.json"])["config"]["data"] == {"path": "forest.csv"}
    objects = (reader.get_object(i) for i in range(1, reader.trailer["/Size"]))
    pdf_contents = " ".join(
        f"{o} {o.get_data() if hasattr(o, 'get_data') else ''}" for o in objects if o is not None
    )
    assert "Volume growth" in pdf_contents
    for local_path in (str(CONFIGS), "private-directory", "site-packages"):
        assert local_path not in pdf_contents


def test_user_text_is_escaped_in_a_table_and_a_figure(tmp_path):
    frame = load_sample_frame().assign(g=np.resize(INJECTION_STRINGS[:5], 70))
    options = {"variables": {"x": {"label": "Δόση Доза"}}, "sections": ["coefficients", "effects"]}
    text = extract_pdf_text(
        reportgen.analyze(frame, "y ~ x + g", **options).save(tmp_path / "r.pdf")
    )
    assert [label for label in [*INJECTION_STRINGS[:5], "Δόση Доза"] if label not in text] == []


@pytest.mark.slow
def test_user_text_is_escaped_in_every_section(get_pdf):
    text = extract_pdf_text(get_pdf("all_sections"))
    assert [label for label in [*INJECTION_STRINGS[:5], "Δόση Доза"] if label not in text] == []
    assert len(PdfReader(get_pdf("all_sections")).attachments) == 2


@pytest.mark.slow
def test_output_is_reproducible_with_source_date_epoch(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    run_cli("run", CONFIGS / "wheat.yaml", "-o", "a/r.pdf", "-o", "a/r.html", cwd=tmp_path)
    run_cli("run", CONFIGS / "wheat.yaml", "-o", "b/r.html", "-o", "b/r.pdf", cwd=tmp_path)
    for name in ("r.pdf", "r.html"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert "14 November 2023" in extract_pdf_text(tmp_path / "a/r.pdf")


def test_very_long_label_is_truncated_in_the_middle(tmp_path):
    options = {"variables": {"x": {"label": f"Start {'middle ' * 430}end"}}}
    result = reportgen.analyze(load_sample_frame(), "y ~ x", sections=["coefficients"], **options)
    text = extract_pdf_text(result.save(tmp_path / "r.pdf"))
    assert re.search("Start [a-z ]{150,250}…[a-z ]{50,110} end", text)
    assert text.count("middle") < 130


def test_missing_glyph_is_reported_by_code_point(tmp_path, caplog):
    options = {"variables": {"x": {"label": "Dose \U000f0abc"}}, "sections": ["scatterplots"]}
    with caplog.at_level(logging.WARNING):
        path = reportgen.analyze(load_sample_frame(), "y ~ x", **options).save(tmp_path / "r.pdf")
    assert "U+F0ABC" in extract_pdf_text(path)
    assert "U+F0ABC" in caplog.text


@pytest.mark.slow
@require_program("fc-list")
def test_cjk_labels_render_in_text_and_figures(tmp_path):
    if not subprocess.run(["fc-list", ":lang=ja"], capture_output=True).stdout:
        pytest.skip("no CJK font is installed")
    options = {
        "variables": {"x": {"label": "胸高断面積"}},
        "sections": ["scatterplots", "coefficients"],
    }
    path = reportgen.analyze(load_sample_frame(), "y ~ x", **options).save(tmp_path / "r.pdf")
    assert len(re.findall("胸高断面積", extract_pdf_text(path))) == 2
    assert "No installed font" not in extract_pdf_text(path)
