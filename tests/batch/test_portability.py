"""Behaviour on Windows, macOS and network drives, tested with mocks."""

import os
import pickle
import sys
from ctypes.macholib.dyld import dyld_find
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pytest

import reportgen
from reportgen.batch.cluster import run_serialized_job, serialize_portably
from reportgen.batch.planning import plan_reports
from reportgen.batch.tasks import ConfigTask
from reportgen.cli import execute_command
from reportgen.config.loading import find_referenced_paths
from reportgen.render.pdf.pango import configure_pango_search
from reportgen.storage import get_report_time
from tests.support import load_sample_frame, run_cli


def test_run_works_when_all_inode_numbers_are_0(write_config, monkeypatch):
    real_stat = Path.stat

    def mock_stat(path, **options):
        mode, _, *rest = real_stat(path, **options)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(Path, "stat", mock_stat)
    reportgen.run(write_config())
    assert reportgen.run(write_config(formula="y ~ x")).outcomes[0].status == "written"
    with pytest.raises(reportgen.ReportError, match="is an input"):
        reportgen.run(write_config(output="out/../data.csv"))


class UnpicklableWindowsPath(PureWindowsPath):
    def __reduce__(self):
        raise NotImplementedError("cannot instantiate 'WindowsPath' on your system")


@pytest.mark.parametrize("directory", [r"C:\My reports", r"\\server\share\reports"])
def test_job_from_windows_runs_on_linux(write_config, directory):
    task = ConfigTask.load(
        Path(write_config(extra_yaml="sections: [scatterplots]")), (), get_report_time()
    )
    (report,) = plan_reports(task, False, False, lambda: None)
    job, target = report.with_inputs().to_job(), UnpicklableWindowsPath(directory, "r.md")
    file = replace(job.config_file, path=UnpicklableWindowsPath(directory, "a.yaml"))
    result = pickle.loads(
        run_serialized_job(serialize_portably(replace(job, config_file=file, targets=(target,))))
    )
    (files,) = result.outputs.values()
    assert {PureWindowsPath(str(path)).parent for path in files} == {
        PureWindowsPath(directory),
        PureWindowsPath(directory, "r-md"),
    }


def create_file(library):
    library.parent.mkdir(parents=True)
    library.touch()
    return library


def test_pango_is_found_in_homebrew(tmp_path, monkeypatch):
    library = create_file(tmp_path / "lib/libpangoft2-1.0.dylib")
    monkeypatch.setenv("HOMEBREW_PREFIX", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path / "python"))
    before = dict(os.environ)
    with configure_pango_search():
        assert dyld_find(library.name) == str(library)  # how Python searches on macOS
    assert dict(os.environ) == before


@pytest.mark.parametrize(
    "name", ["msys64/ucrt64/bin/libpangoft2-1.0-0.dll", "conda/Library/bin/pangoft2-1.0-0.dll"]
)
def test_pango_is_found_on_windows(tmp_path, monkeypatch, name):
    library = create_file(tmp_path / name)
    monkeypatch.setenv("SYSTEMDRIVE", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path / "conda"))
    with configure_pango_search():
        assert os.environ["WEASYPRINT_DLL_DIRECTORIES"] == str(library.parent)


@pytest.fixture
def no_pango(tmp_path, monkeypatch):
    """A directory with a mock weasyprint module that fails as the real one does without Pango."""
    module = create_file(tmp_path / "libraries/weasyprint.py")
    module.write_text("raise OSError(\"cannot load library 'libgobject-2.0-0'\")")
    monkeypatch.syspath_prepend(module.parent)
    for name in ("weasyprint", "reportgen.render.pdf.writer"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    return module.parent


def test_missing_pango_does_not_block_other_outputs(write_config, no_pango, capsys):
    config = write_config(extra_yaml="sections: [summary]")
    for _ in range(2):
        assert execute_command(["run", config, "-o", "r.pdf", "-o", "r.json"]) == 1
        output, errors = capsys.readouterr()
        assert "Wrote r.json" in output
        assert all(word in errors for word in ("r.pdf", "environment.yml", "HTML", "Word"))
    with pytest.raises(reportgen.ReportError, match="Pango"):
        reportgen.analyze(
            load_sample_frame(), "y ~ x", sections="summary", output=["s.pdf", "s.json"]
        )
    assert sorted(path.name for path in Path().glob("[rs].*")) == ["r.json", "s.json"]


@pytest.mark.slow
@pytest.mark.parametrize("by", ["", "by: h"])
def test_missing_pango_does_not_block_other_outputs_in_subprocesses(write_config, no_pango, by):
    stem = "o/r{group}" if by else "o/r"
    outputs = ("-o", f"{stem}.pdf", "-o", f"{stem}.html")
    environment = os.environ | {"PYTHONPATH": str(no_pango)}
    process = run_cli("run", write_config(extra_yaml=by), *outputs, cwd=".", env=environment)
    assert (process.returncode, "Pango" in process.stderr) == (1, True)
    assert len(list(Path("o").glob("r*.html"))) == (2 if by else 1)


@pytest.mark.parametrize("name", ["{date}", "{group}", "{name} {other}"])
def test_braces_in_config_directory_are_not_expanded(write_config, name):
    directory = Path(name).absolute()
    directory.mkdir()
    Path(write_config(data="../data.csv")).rename(directory / "a.yaml")
    assert reportgen.run(directory / "a.yaml").outcomes[0].outputs == (directory / "out/a.json",)
    assert (directory / "out/.reportgen").is_dir()


def test_referenced_paths_are_found_in_invalid_yaml(tmp_path):
    config = tmp_path / "c.yaml"
    config.write_text("formula: `a` ~ b\ndata:\n  path: 'x, y.csv'\noutput:\n- a.pdf\n- b.md\n")
    paths = find_referenced_paths(config, "data", "output")
    assert [path.name for path in paths] == ["x, y.csv", "a.pdf", "b.md"]
