"""HTML output, themes and custom templates."""

import html
import re

import matplotlib
import numpy as np
import pytest

import reportgen
from tests.support import CONFIGS, load_sample_frame, read_title_in_chromium, require_program

DATA = load_sample_frame()


def render_html(output_directory, frame=DATA, formula="y ~ x + g", **options):
    return (
        reportgen.analyze(frame, formula, **options)
        .save(output_directory / "r.html")
        .read_text("utf-8")
    )


def test_html_is_self_contained_and_escapes_user_text(tmp_path):
    levels = ["<script>alert(1)</script>", "$x_1$", "_hidden\x0b"]
    text = render_html(
        tmp_path, DATA.assign(g=np.resize(levels, 70)), "y ~ x*g", title="</title><b>"
    )
    assert "<script" not in text
    assert "</title><b>" not in text
    assert "\x0b" not in text
    svg_labels = {html.unescape(label) for label in re.findall(r">([^<>]+)</text>", text)}
    assert {"$x_1$", "_hidden"} <= svg_labels
    assert all(a.startswith(("#", "data:")) for a in re.findall(r'(?:src|href)="([^"]*)"', text))


def test_user_matplotlib_settings_are_ignored_and_preserved(tmp_path):
    before = render_html(tmp_path)
    with matplotlib.rc_context({"font.size": 40, "svg.fonttype": "path", "text.usetex": True}):
        after = render_html(tmp_path)
        assert matplotlib.rcParams["svg.fonttype"] == "path"
    assert after.partition("<body")[2] == before.partition("<body")[2]


def test_large_tick_labels_have_no_offset(tmp_path):
    text = render_html(tmp_path, DATA.eval("x = x + 1.7e9"), "y ~ x", sections=["scatterplots"])
    assert ">1,700,000,0" in text


@pytest.mark.slow
@require_program("chromium")
def test_html_fits_mobile_viewport(tmp_path):
    reportgen.run(CONFIGS / "wheat.yaml", output=tmp_path / "r.html")
    (tmp_path / "phone.html").write_text(
        '<iframe src="r.html" style="width:360px;border:0" onload="const d = this.contentDocument;'
        "document.title = [d.documentElement.scrollWidth, d.querySelector('svg').clientWidth]\">"
    )
    page_width, panel_width = map(int, read_title_in_chromium(tmp_path / "phone.html").split(","))
    assert page_width <= 360
    assert panel_width > 140


def test_example_theme_is_applied(tmp_path):
    reportgen.run(CONFIGS / "forest-house-style.yaml", output=tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text("utf-8")
    for part in ('class="logo" src="data:image/svg+xml', "#1f5c46", "Not yet peer", "Table 1"):
        assert part in text


@pytest.mark.parametrize(
    ("source", "error_pattern"),
    [
        ("\n{{ title.__class__.__mro__ }}", "house.j2:2: the template failed: access to attribute"),
        ("{{ titel }}", "'titel' is undefined"),
        ("\n\n{% if %}", "house.j2:3"),
        ('{% include "secret.txt" %}', 'no template "secret.txt"'),
        ('{{ asset("secret.txt") }}', "only pictures and fonts"),
        ('{{ asset("../outside.png") }}', "only pictures and fonts"),
        ('{{ asset("out" ~ "side.png") }}', "only pictures and fonts|in quotes|cannot read"),
    ],
)
def test_invalid_or_unsafe_template_raises_report_error(tmp_path, source, error_pattern):
    (tmp_path / "style").mkdir()
    (tmp_path / "outside.png").write_bytes(b"x")
    (tmp_path / "style/secret.txt").write_text("secret")
    (tmp_path / "style/house.j2").write_text(source)
    with pytest.raises(reportgen.ReportError, match=error_pattern):
        render_html(tmp_path, template=tmp_path / "style/house.j2")


def test_template_cannot_attach_local_file_to_pdf(tmp_path):
    from pypdf import PdfReader

    (tmp_path / "secret.txt").write_text("secret")
    link = f'<link rel="attachment" href="{(tmp_path / "secret.txt").as_uri()}">'
    template = tmp_path / "house.j2"
    template.write_text(f'{{% extends "report.html.j2" %}}{{% block head %}}{link}{{% endblock %}}')
    result = reportgen.analyze(DATA, "y ~ x", template=template, sections=["summary"])
    assert set(PdfReader(result.save(tmp_path / "r.pdf")).attachments) == {
        "config.json",
        "results.json",
    }
