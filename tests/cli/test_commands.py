"""End-to-end tests of the command line."""

import contextlib
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from reportgen.cli import execute_command
from tests.support import CLI_COMMAND, CONFIGS, load_sample_frame, run_cli

SCIENTIFIC_PACKAGES = {
    "numpy",
    "pandas",
    "scipy",
    "statsmodels",
    "patsy",
    "matplotlib",
    "weasyprint",
}


@pytest.mark.slow
def test_init_then_run_writes_forest_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert execute_command(["init"]) == 0
    process = run_cli("run", "config.yaml", cwd=tmp_path)
    assert process.returncode == 0
    assert "95.53%" in process.stdout
    assert "Wrote config.pdf" in process.stdout
    assert (tmp_path / "config.pdf").read_bytes().startswith(b"%PDF")


def test_check_prints_column_types_and_writes_nothing(working_directory, capsys):
    frame = load_sample_frame()
    frame.assign(x=frame["x"].mask(frame.index == 4)).to_csv("data.csv", index=False)
    assert execute_command(["check", "config.yaml"]) == 0
    output = capsys.readouterr().out
    assert "Categories: a, b and c" in output
    assert "missing x: row 5" in output
    assert sorted(path.name for path in working_directory.iterdir()) == ["config.yaml", "data.csv"]


def test_schema_lists_required_keys(capsys):
    assert execute_command(["schema"]) == 0
    schema = json.loads(capsys.readouterr().out)
    assert (schema["required"], schema["additionalProperties"]) == (["data", "formula"], False)


@pytest.mark.parametrize(
    "arguments", [[], ["run"], ["run", "a.yaml", "-o", "a.doc"], ["run", "a", "--jobs", "0"]]
)
def test_invalid_arguments_exit_with_status_2(arguments):
    with pytest.raises(SystemExit, match="2"):
        execute_command(arguments)


def test_config_error_gives_line_and_keeps_previous_report(working_directory, capsys):
    execute_command(["run", "config.yaml"])
    before = (working_directory / "r.json").read_bytes()
    (working_directory / "config.yaml").write_text(
        "data: data.csv\nformula: y ~ x + sight\noutput: r.json\n"
    )
    assert execute_command(["run", "config.yaml"]) == 1
    assert (
        capsys.readouterr().err == 'config.yaml:2: unknown column "sight". Did you mean "site"?\n'
    )
    assert (working_directory / "r.json").read_bytes() == before


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_input_is_never_overwritten(working_directory, capsys, link):
    before = (working_directory / "data.csv").read_bytes()
    if link:
        link("data.csv", "other.csv")
    assert execute_command(["run", "config.yaml", "-o", "other.csv" if link else "./data.csv"]) == 1
    assert "is an input" in capsys.readouterr().err
    assert (working_directory / "data.csv").read_bytes() == before


def list_imported_packages(*arguments, cwd):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    lines = run_cli(*arguments, cwd=cwd, env=environment).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


@pytest.mark.slow
def test_help_and_planning_import_no_scientific_library(working_directory):
    (working_directory / "bad.yaml").write_text("data: data.csv\nformula: y ~ x\nalhpa: 1\n")
    (working_directory / "by.yaml").write_text(
        "data: data.csv\nformula: y ~ x\nby: h\noutput: o/{group}.json\n"
    )
    assert "statsmodels" in list_imported_packages("run", "config.yaml", cwd=working_directory)
    run_cli("run", "by.yaml", cwd=working_directory)
    for arguments in ("--help", "--version", "run bad.yaml", "run config.yaml", "run by.yaml"):
        assert not SCIENTIFIC_PACKAGES & list_imported_packages(
            *arguments.split(), cwd=working_directory
        ), arguments


@pytest.mark.slow
def test_json_output_imports_no_plotting_library(working_directory):
    assert not {"matplotlib", "weasyprint"} & list_imported_packages(
        "run", "config.yaml", cwd=working_directory
    )


@pytest.mark.slow
def test_renderer_works_with_spawn_start_method(working_directory):
    script = "import sys, numpy; from reportgen.cli import main; main()"
    line = [sys.executable, "-c", script, "run", "config.yaml", "-o", "r.html"]
    assert subprocess.run(line, capture_output=True, timeout=120).returncode == 0
    assert "<svg" in (working_directory / "r.html").read_text("utf-8")


@pytest.mark.slow
def test_watch_reruns_on_each_change_and_survives_errors(working_directory):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    lines = queue.Queue()

    def wait_for_output(expected_text):
        while expected_text not in lines.get(timeout=60):
            pass

    def read_terms():
        return json.loads((working_directory / "r.json").read_text())["model"]["terms"]

    with subprocess.Popen([*CLI_COMMAND, "run", "config.yaml", "--watch"], **pipes) as process:
        reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
        reader.start()
        try:
            wait_for_output("Watching")
            assert read_terms() == ["x", "g"]
            (working_directory / "config.yaml").write_text(
                "data: data.csv\nformula: y ~ q\noutput: r.json\n"
            )
            wait_for_output('unknown column "q"')
            load_sample_frame().eval("q = u").to_csv("saved.tmp", index=False)
            shutil.move("saved.tmp", "data.csv")
            wait_for_output("Wrote")
            assert read_terms() == ["q"]
        finally:
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()  # otherwise Popen.__exit__ could block indefinitely
            reader.join()
    assert process.returncode == 0


def test_example_configs_are_valid():
    assert execute_command(["check", str(CONFIGS)]) == 0


@pytest.mark.skipif(os.name != "posix", reason="closes a POSIX file descriptor")
@pytest.mark.parametrize("is_pipe", [True, False])
@pytest.mark.parametrize("arguments", [["--help"], ["init"]])
def test_closed_stdout_gives_no_traceback(working_directory, arguments, is_pipe):
    read_end, write_end = os.pipe()
    os.close(read_end)
    completed = subprocess.run(
        [*CLI_COMMAND, *arguments],
        stdout=write_end,
        stderr=subprocess.PIPE,
        preexec_fn=None if is_pipe else lambda: os.close(1),
        env=os.environ | {"PYTHONUNBUFFERED": ""},
        check=False,
    )
    os.close(write_end)
    assert completed.returncode == 0
    assert b"Error" not in completed.stderr
