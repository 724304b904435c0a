"""Outputs with the {figure} placeholder, which write one file for each figure."""

import io
import re
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from pypdf import PdfReader

import reportgen
from reportgen.render import render_report
from tests.render import gallery
from tests.render.editable_fixtures import build_report
from tests.support import load_sample_frame

SCATTER_SECTION = "sections: [scatterplots]"


def measure_width_mm(suffix, contents):
    if suffix == "png":
        image = Image.open(io.BytesIO(contents))
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        return image.width / 300 * 25.4
    if suffix == "svg":
        assert b"<text" not in contents
        return float(re.search(rb'width="([\d.]+)pt"', contents)[1]) / 72 * 25.4
    (page,) = PdfReader(io.BytesIO(contents)).pages
    for font in page["/Resources"]["/Font"].values():
        assert "/FontFile2" in font["/DescendantFonts"][0]["/FontDescriptor"]
    return page.mediabox.width / 72 * 25.4


@pytest.mark.parametrize("suffix", ["svg", "pdf", "png"])
def test_figures_and_named_panels_have_journal_widths(suffix):
    panels = [
        replace(gallery.build_slope_panel("x"), name=name) for name in ("../BA/ac", "ba:AC", "")
    ]
    panels.append(
        replace(gallery.build_factor_panel(gallery.build_category_names(28)), name="área")
    )
    report = build_report(gallery.build_figure(*panels, name="fx", shape="strip"))
    files = render_report(report, Path(f"out/fig-{{figure}}.{suffix}"))
    expected = {"fx": 175, "fx-BA-ac": 85, "fx-ba-AC-2": 85, "fx-área": 175}
    assert {path: measure_width_mm(suffix, data) for path, data in files.items()} == {
        Path(f"out/fig-{name}.{suffix}"): pytest.approx(width, abs=0.1)
        for name, width in expected.items()
    }


def test_figure_is_regenerated_when_deleted_or_edited(write_config):
    config = write_config(output="figures/{figure}.svg", extra_yaml=SCATTER_SECTION)
    path = Path("figures/scatterplots.svg").resolve()

    def run_and_get_status():
        (outcome,) = reportgen.run(config).outcomes
        assert (outcome.outputs, outcome.figures) == ((), (path,))
        return outcome.status

    assert [run_and_get_status(), run_and_get_status()] == ["written", "up to date"]
    path.unlink()
    assert run_and_get_status() == "written"
    path.write_text("Edited by hand")
    assert run_and_get_status() == "written"
    assert [backup.read_text() for backup in path.parent.glob("*.kept-*")] == ["Edited by hand"]


def test_each_group_gets_its_figure_files(write_config):
    run = reportgen.run(
        write_config(output="out/{group}/{figure}.png", extra_yaml=f"by: h\n{SCATTER_SECTION}")
    )
    groups = sorted(set(load_sample_frame().h))
    assert sorted(Path("out").glob("*/*.png")) == [
        Path(f"out/{g}/scatterplots.png") for g in groups
    ]
    assert f'href="./{groups[0]}"' in run.index.read_text("utf-8")


def test_save_writes_figure_files(tmp_path):
    reportgen.analyze(load_sample_frame(), "y ~ x").save(tmp_path / "{figure}.pdf")
    assert {"residuals.pdf", "influence.pdf"} <= {path.name for path in tmp_path.iterdir()}


def test_figure_does_not_overwrite_input(write_config):
    Path("scatterplots.svg").hardlink_to("data.csv")
    with pytest.raises(reportgen.ReportError, match="is an input"):
        reportgen.run(write_config(output="{figure}.svg", extra_yaml=SCATTER_SECTION))


def test_figure_does_not_overwrite_other_output(write_config):
    figures = write_config(output="out/{figure}.pdf", extra_yaml=SCATTER_SECTION)
    with pytest.raises(reportgen.ReportError, match="both have this name"):
        reportgen.run(figures, output=["{figure}.pdf", "scatterplots.pdf"])
    report = write_config("scatterplots", output="out/{name}.pdf", extra_yaml="sections: [summary]")
    with pytest.raises(reportgen.ReportError, match="name this output"):
        reportgen.run(report, figures)
    assert PdfReader("out/scatterplots.pdf").attachments


@pytest.mark.parametrize(
    ("output", "extra_yaml", "expected_text"),
    [
        ("plot.png", "", "Put {figure} in the file name"),
        ("{figure}/plot.pdf", "", "Put {figure} in the file name"),
        ("{figure}.html", "", "must end with .svg, .pdf or .png"),
        ("{figure}.svg", "by: h", "Put {group}"),
        ("{figure}.svg", "sections: [summary]", "has no figure"),
    ],
)
def test_invalid_figure_output_is_rejected(write_config, output, extra_yaml, expected_text):
    with pytest.raises(reportgen.ReportError, match=re.escape(expected_text)):
        reportgen.run(write_config(output=output, extra_yaml=extra_yaml))
