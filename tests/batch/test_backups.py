"""A file that reportgen did not write, or that was edited, is backed up before it is replaced."""

import errno
import os
import shutil
from datetime import date
from pathlib import Path

import pytest
from pypdf import PdfWriter

import reportgen
from reportgen.batch import output_checksums
from reportgen.cli import execute_command
from tests.support import ROOT, load_sample_frame

SUMMARY_SECTION = "sections: [summary]"
STORED = ROOT / "tests/stored/format-1"


def list_backups(directory="."):
    return sorted(Path(directory).rglob("*.kept-*"))


def read_files(directory="out"):
    return {path: path.read_bytes() for path in Path(directory).iterdir() if path.is_file()}


def analyze_sample(formula="y ~ x", **options):
    return reportgen.analyze(load_sample_frame(), formula, sections="summary", **options)


def test_user_file_is_backed_up_and_reported_even_when_quiet(write_config, capsys):
    config = write_config(output="thesis.md", extra_yaml=SUMMARY_SECTION)
    names = [f"thesis.kept-{date.today()}{ending}.md" for ending in ("", "-2")]
    for name in names:
        Path("thesis.md").write_text(f"my words for {name}")
        assert execute_command(["run", config, "--quiet"]) == 0
        assert f"It is kept as {name}." in capsys.readouterr().err
        assert Path("thesis.md").read_text("utf-8").startswith("# Regression")
    assert [Path(name).read_text() for name in names] == [f"my words for {n}" for n in names]


def test_unmodified_output_is_replaced_by_any_config_or_api(write_config):
    reportgen.run(write_config(output="out/r.json"))
    reportgen.run(write_config("renamed", formula="y ~ z"), output="out/r.json")
    analyze_sample("y ~ u").save("out/r.json")
    analyze_sample("y ~ v", output="out/r.json")
    reportgen.run(write_config(formula="y ~ k"), output="out/other.json")
    Path("out").rename("moved")
    reportgen.run(write_config(output="moved/r.json"))
    assert list_backups() == []
    assert len(list(Path("moved/.reportgen/written").iterdir())) == 2


def test_identical_output_needs_no_history(write_config):
    reportgen.run(write_config())
    shutil.rmtree("out/.reportgen")
    assert reportgen.run("a.yaml").outcomes[0].kept == ()


def test_api_backs_up_user_file_and_warns(write_config, caplog):
    for write in (analyze_sample().save, lambda path: analyze_sample(output=path)):
        Path("r.json").write_text("mine")
        write("r.json")
    assert [path.read_text() for path in list_backups()] == ["mine", "mine"]
    assert all(path.name in caplog.text for path in list_backups())


def test_edited_side_file_is_backed_up(write_config):
    config = write_config(output="out/r.md", extra_yaml="sections: [scatterplots]")
    reportgen.run(config)
    (figure,) = Path("out").glob("r-md/*.svg")
    figure.write_text("retouched")
    ((file,),) = [outcome.kept for outcome in reportgen.run(config).outcomes]
    assert (file.backup_path.read_text(), file.backup_path.suffix, len(list_backups())) == (
        "retouched",
        ".svg",
        1,
    )


def test_edited_index_is_backed_up(write_config, caplog):
    write_config()
    page = reportgen.run(".").index
    page.write_bytes(edited := page.read_bytes() + b"<p>my remark</p>")
    assert reportgen.run(".").index == page
    assert [path.read_bytes() for path in list_backups()] == [edited]
    assert list_backups()[0].name in caplog.text


def test_format_1_history_supplies_checksums(tmp_path):
    directory = shutil.copytree(STORED, tmp_path / "copy")
    (directory / "history").rename(directory / ".reportgen")
    sha256 = "abe01f89571ed1e8e414ea5afcf278b450838ad1054c8ccda0c7898d104fe6ce"
    assert output_checksums.has_recorded_checksum(directory / "report.pdf", sha256)
    assert not output_checksums.has_recorded_checksum(directory / "data.csv", sha256)


def test_pdf_without_history_is_replaced_only_if_unmodified(write_config):
    shutil.copy(STORED / "report.pdf", "r.pdf")
    for name, writer in {
        "appended.pdf": PdfWriter("r.pdf", incremental=True),
        "rewritten.pdf": PdfWriter(clone_from="r.pdf"),
    }.items():
        writer.pages[0].rotate(90)
        writer.write(name)
        assert not output_checksums.is_unmodified_report_pdf(Path(name))
    analyze_sample().save("r.pdf")
    assert list_backups() == []
    assert output_checksums.is_unmodified_report_pdf(Path("r.pdf"))


@pytest.mark.parametrize("supports_links", [True, False])
@pytest.mark.parametrize("edited", [True, False])
def test_locked_output_rolls_back_all_outputs(write_config, monkeypatch, supports_links, edited):
    outputs = ["out/a.json", "out/a.md", "out/a.docx"]
    reportgen.run(write_config(extra_yaml=SUMMARY_SECTION), output=outputs)
    for name in outputs[1 : 2 + edited]:
        Path(name).write_text("edited")
    before, config = read_files(), write_config(formula="y ~ x", extra_yaml=SUMMARY_SECTION)

    def mock_windows_lock(move):
        def move_unless_locked(source, target):
            if "a.docx" in (Path(source).name, Path(target).name):
                raise PermissionError(errno.EACCES, "It is being used by another process")
            move(source, target)

        return move_unless_locked

    def reject_link(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", mock_windows_lock(os.replace))
        patch.setattr(os, "rename", mock_windows_lock(os.rename))
        patch.setattr(os, "link", os.link if supports_links else reject_link)
        with pytest.raises(reportgen.ReportError, match=r"a\.docx: .* Close Word"):
            reportgen.run(config, output=["out/new.csv", *outputs])
    assert read_files() == before
    reportgen.run(config, output=outputs)
    assert [path.read_text() for path in list_backups()] == ["edited"] * (1 + edited)


def test_output_written_before_history_update_is_replaceable(write_config):
    reportgen.run(write_config())
    (record,) = Path("out/.reportgen").glob("*.json")
    before = record.read_bytes()
    reportgen.run(write_config(formula="y ~ x"))
    record.write_bytes(before)
    reportgen.run(write_config(formula="y ~ z"))
    assert list_backups() == []
