"""Killed runs, dead workers, full disks and concurrent runs."""

import errno
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import reportgen
from reportgen.cli import execute_command
from tests.support import CLI_COMMAND, make_random_frame, run_cli

GROUP_COUNT = 40
pytestmark = pytest.mark.skipif(os.name != "posix", reason="these use POSIX signals")


@pytest.fixture
def batch_config(write_config):
    frame = make_random_frame(0, 30 * GROUP_COUNT)
    frame.assign(site=frame.index % GROUP_COUNT).to_csv("data.csv", index=False)
    return write_config(formula="y ~ x0 + x1", output="out/{group}.html", extra_yaml="by: site")


def start_run(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([*CLI_COMMAND, "run", *arguments], **pipes)


def count_complete_reports():
    pages = [path for path in Path("out").glob("*.html") if path.stem != "index"]
    assert all(path.read_text("utf-8").endswith("</html>") for path in pages)
    return len(pages)


def list_stray_files():
    files = (path for path in Path("out").rglob("*") if path.is_file())
    return [path for path in files if path.suffix == ".partial" or ".kept-" in path.name]


@pytest.mark.slow
def test_dead_worker_fails_at_most_one_report(batch_config):
    with start_run(batch_config, "--jobs", "2") as run:
        for _ in range(4):
            run.stdout.readline()
        children = psutil.Process(run.pid).children()
        worker = next(child for child in children if "popen_loky" in " ".join(child.cmdline()))
        while worker.status() != psutil.STATUS_RUNNING:
            time.sleep(0.001)
        worker.kill()
        _, errors = run.communicate(timeout=120)
    failed_count = errors.count("its worker died")
    assert failed_count <= 1  # 0 if the worker had just returned its result
    assert (run.returncode, count_complete_reports()) == (failed_count, GROUP_COUNT - failed_count)
    assert (
        f"{failed_count} written, {GROUP_COUNT - failed_count} up to date"
        in run_cli("run", batch_config, cwd=".").stdout
    )


@pytest.mark.slow
def test_killed_run_leaves_no_worker_and_next_run_completes(batch_config):
    with start_run(batch_config) as run:
        for _ in range(5):
            run.stdout.readline()
        workers = psutil.Process(run.pid).children()
        run.kill()
        run.communicate(timeout=60)  # returns once no worker holds the pipes
    assert workers
    assert 5 <= count_complete_reports() < GROUP_COUNT
    assert run_cli("run", batch_config, cwd=".").returncode == 0
    assert (count_complete_reports(), list_stray_files()) == (GROUP_COUNT, [])


@pytest.mark.slow
@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_kill_during_write_keeps_old_file_and_releases_lock(write_config, call):
    config = write_config()
    reportgen.run(config)
    old = Path("out/a.json").read_bytes()
    write_config(formula="y ~ x")
    kill_script = f"import os; os.{call} = lambda *_, **__: os.kill(os.getpid(), 9)"
    argv = [sys.executable, "-c", f"{kill_script}; import reportgen; reportgen.run('a.yaml')"]
    assert subprocess.run(argv, timeout=60).returncode == -signal.SIGKILL
    assert Path("out/a.json").read_bytes() == old
    assert list_stray_files()
    reportgen.run(config)
    assert json.loads(Path("out/a.json").read_bytes())["model"]["terms"] == ["x"]
    assert list_stray_files() == []


def test_full_disk_leaves_outputs_unchanged(write_config, monkeypatch):
    outputs = ["out/a.json", "out/a.csv"]
    reportgen.run(write_config(), output=outputs)
    old = [Path(name).read_bytes() for name in outputs]
    fsync_errors = iter([None, OSError(errno.ENOSPC, "No space left on device")])

    def mock_fsync(_):
        if error := next(fsync_errors):
            raise error

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", mock_fsync)
        with pytest.raises(reportgen.ReportError, match="No space left"):
            reportgen.run(write_config(formula="y ~ x"), output=outputs)
    assert ([Path(name).read_bytes() for name in outputs], list_stray_files()) == (old, [])
    assert reportgen.run("a.yaml", output=outputs).outcomes[0].status == "written"


@pytest.mark.slow
def test_concurrent_runs_both_succeed(batch_config):
    with (
        start_run(batch_config, "--jobs", "1") as first,
        start_run(batch_config, "--jobs", "1") as second,
    ):
        errors = [run.communicate(timeout=120)[1] for run in (first, second)]
    assert (first.returncode, second.returncode, errors) == (0, 0, ["", ""])
    assert (count_complete_reports(), list_stray_files()) == (GROUP_COUNT, [])
    assert f"{GROUP_COUNT} up to date" in run_cli("run", batch_config, cwd=".").stdout


def test_run_writes_nothing_in_config_directory(write_config, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("elsewhere")
    reportgen.run(write_config(output=f"{output_directory}/r.json"))
    assert sorted(path.name for path in Path().iterdir()) == ["a.yaml", "data.csv"]


@pytest.fixture
def cluster(write_config):
    """The address of a scheduler on loopback, then its process and those of two workers."""
    pytest.importorskip("distributed")
    dask = [sys.executable, "-m", "dask"]
    no_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    loopback_options = [
        "--host",
        "127.0.0.1",
        "--dashboard-address",
        "127.0.0.1:0",
        "--no-dashboard",
    ]
    scheduler_file = ["--scheduler-file", "cluster.json"]
    cluster = [
        subprocess.Popen(
            [*dask, "scheduler", "--port", "0", *loopback_options, *scheduler_file], **no_output
        )
    ]
    for _ in range(2):
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", "scratch"]
        cluster.append(
            subprocess.Popen(
                [*dask, "worker", *options, *loopback_options, *scheduler_file], **no_output
            )
        )
    try:
        deadline = time.monotonic() + 60
        while not (
            Path("cluster.json").exists()
            and (match := re.search(r"tcp://[\d.:]+", Path("cluster.json").read_text()))
        ):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        yield match[0], *cluster
    finally:
        for process in cluster:
            process.kill()
            process.wait()


def run_and_kill(process, *arguments):
    with start_run(*arguments) as run:
        for _ in range(8):
            run.stdout.readline()
        process.kill()
        output, errors = run.communicate(timeout=180)
    return run.returncode, output, errors


@pytest.mark.slow
def test_dask_completes_batch_when_worker_is_killed(batch_config, cluster):
    address, _, worker, _ = cluster
    status, _, errors = run_and_kill(worker, batch_config, "--scheduler", address)
    assert (status, errors, count_complete_reports()) == (0, "", GROUP_COUNT)


@pytest.mark.slow
def test_lost_scheduler_prints_summary(batch_config, cluster):
    address, scheduler, *_ = cluster
    status, output, errors = run_and_kill(scheduler, batch_config, "--scheduler", address)
    written = count_complete_reports()
    assert (status, "Traceback" in errors) == (1, False), errors
    assert f"{written} written, 0 up to date, {GROUP_COUNT - written} failed" in output
    assert errors.count("the Dask scheduler was lost") == GROUP_COUNT - written > 0


@pytest.mark.skipif("REPORTGEN_TEST_POSTGRES_URL" not in os.environ, reason="no PostgreSQL server")
def test_password_appears_in_no_report_log_or_record(write_config, monkeypatch, capsys):
    from pypdf import PdfReader
    from sqlalchemy import make_url

    url = os.environ["REPORTGEN_TEST_POSTGRES_URL"]
    query = "select i as x, sin(i) as z, i + cos(i * i) as y from generate_series(1, 40) i"
    monkeypatch.setenv("DATABASE_URL", url)
    configs = [
        write_config(
            "env", output="out/env.pdf", data=f"{{url: '${{DATABASE_URL}}', query: '{query}'}}"
        ),
        write_config(
            "literal", output="out/literal.html", data=f"{{url: '{url}', query: '{query}'}}"
        ),
        write_config("broken", data=f"{{url: '{url}-absent', query: '{query}'}}"),
    ]
    assert execute_command(["run", *configs]) == 1
    pdf = PdfReader("out/env.pdf")
    texts = [
        *capsys.readouterr(),
        str(dict(pdf.attachments)),
        *(p.extract_text() for p in pdf.pages),
    ]
    texts += [path.read_text("latin-1") for path in Path("out").rglob("*") if path.is_file()]
    assert "2 written" in texts[0]
    assert not any(make_url(url).password in text for text in texts)
