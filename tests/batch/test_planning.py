"""Output names, what is up to date, the index, and changes between runs."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.formula.api import ols

import reportgen
from reportgen.batch.output_paths import build_safe_file_names
from reportgen.cli import execute_command
from reportgen.storage import normalize_path_key
from tests.support import ROOT, load_sample_frame, make_random_frame

UNSAFE_NAMES = [
    "../x",
    "a/b",
    "a_b",
    "A",
    "a",
    "..",
    "index",
    "CON",
    "é",
    "e\u0301",
    "{date}",
    "x" * 300,
]


def run_and_get_statuses(config, **options):
    return [outcome.status for outcome in reportgen.run(config, **options).outcomes]


def read_json(path):
    return json.loads(Path(path).read_bytes())


@given(st.lists(st.sampled_from(UNSAFE_NAMES) | st.text(max_size=4), unique=True, max_size=12))
def test_group_file_names_are_safe_and_distinct(groups):
    names = list(build_safe_file_names(groups).values())
    assert len({normalize_path_key(name) for name in names}) == len(groups)
    for name in names:
        assert name == Path(name).name
        assert 0 < len(name.encode()) < 120
        assert name[0] != "."
        assert set(name).isdisjoint('\\/:*?"<>|{}\0')


def test_by_writes_report_for_each_level_and_index(write_config):
    levels = ["../x", "a/b", "a_b", "A", "a", "North"]
    frame = load_sample_frame().assign(region=np.resize(levels, 70))
    frame.loc[69, "region"] = "alone"
    frame.to_csv("data.csv", index=False)
    assert (
        execute_command(["run", write_config(output="out/{group}.json", extra_yaml="by: region")])
        == 1
    )
    entries = {entry["group"]: entry for entry in read_json("out/index.json")["reports"]}
    assert "too few rows" in entries.pop("alone")["error"]
    assert entries["North"]["outputs"] == ["North.json"]
    for level in levels:
        rows = frame[frame["region"] == level]
        summary = read_json(Path("out", entries[level]["outputs"][0]))["model"]["summary"]
        assert summary == reportgen.analyze(rows, "y ~ x + z").results["model"]["summary"]
        assert (entries[level]["n"], entries[level]["r_squared"]) == (
            len(rows),
            summary["r_squared"],
        )
    page = Path("out/index.html").read_text("utf-8")
    assert ('href="./North.json"' in page, "<svg" in page, "too few rows" in page) == (True,) * 3
    assert sorted(path.name for path in Path().iterdir()) == ["a.yaml", "data.csv", "out"]


def test_invalid_config_fails_only_its_report(write_config, capsys):
    (
        write_config("good"),
        write_config("typo", extra_yaml="alhpa: 1"),
        write_config("column", formula="y ~ q"),
    )
    assert execute_command(["run", "."]) == 1
    output = capsys.readouterr()
    assert "3 reports: 1 written, 0 up to date, 2 failed" in output.out
    assert ("typo.yaml:4" in output.err, "column.yaml:2" in output.err) == (True, True)
    assert read_json("out/good.json")["data"]["rows_used"] == 70


def test_output_collision_is_rejected_before_any_write(write_config, capsys):
    configs = [
        write_config("first"),
        write_config("a", output="out/R.json"),
        write_config("b", output="out/r.json"),
    ]
    assert execute_command(["run", *configs]) == 1
    assert "both a.yaml and b.yaml" in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("output", "extra_yaml", "expected_text"),
    [
        ("r.json", "by: g", "Put {group}"),
        ("{group}.json", "", "needs `by`"),
        ("{day}.json", "", "{day}"),
    ],
)
def test_invalid_placeholder_is_rejected(write_config, output, extra_yaml, expected_text):
    with pytest.raises(reportgen.ReportError, match=expected_text):
        reportgen.run(write_config(output=output, extra_yaml=extra_yaml))


def test_unrelated_index_page_is_not_overwritten(write_config):
    Path("out").mkdir()
    Path("out/index.html").write_text("my site")
    assert (
        reportgen.run(write_config("a"), write_config("b"), jobs=1).index.name
        == "reportgen-index.html"
    )
    assert Path("out/index.html").read_text() == "my site"


def test_up_to_date_check_uses_content_hashes(write_config, monkeypatch):
    Path("house.css").write_text("h1 { color: red }")
    config = write_config(extra_yaml="css: house.css")
    assert run_and_get_statuses(config) + run_and_get_statuses(config) == ["written", "up to date"]
    os.utime("data.csv", (1, 1))
    assert run_and_get_statuses(config) + run_and_get_statuses(config, force=True) == [
        "up to date",
        "written",
    ]

    def edit_data():
        before = Path("data.csv").stat()
        Path("data.csv").write_text(Path("data.csv").read_text().replace("1", "2", 1))
        os.utime("data.csv", ns=(before.st_atime_ns, before.st_mtime_ns))

    for change in (
        edit_data,
        lambda: write_config(extra_yaml="css: house.css\nalpha: 0.1"),
        lambda: Path("house.css").write_text("h1 { color: tan }"),
        lambda: Path("out/a.json").write_text("{}"),
        Path("out/a.json").unlink,
        lambda: next(Path("out/.reportgen").glob("a-*.json")).write_text('{"format_v'),
        lambda: monkeypatch.setattr("reportgen.batch.tasks.VERSION", "99"),
    ):
        change()
        assert run_and_get_statuses(config) + run_and_get_statuses(config) == [
            "written",
            "up to date",
        ]


def test_missing_side_file_or_changed_prediction_rows_trigger_rerun(write_config):
    Path("new.csv").write_text("x,z\n1,2\n")
    config = write_config(
        output="out/r.md", extra_yaml="predict: new.csv\nsections: [scatterplots, predictions]"
    )
    assert run_and_get_statuses(config) + run_and_get_statuses(config) == ["written", "up to date"]
    next(Path("out").glob("*/*.svg")).unlink()
    assert run_and_get_statuses(config) == ["written"]
    Path("new.csv").write_text("x,z\n1,3\n")
    assert run_and_get_statuses(config) == ["written"]


def test_up_to_date_check_uses_query_result(write_config):
    with closing(sqlite3.connect("d.db")) as database:
        load_sample_frame().to_sql("plots", database)
        config = write_config(data="{url: 'sqlite:///d.db', query: select * from plots}")
        assert run_and_get_statuses(config) + run_and_get_statuses(config) == [
            "written",
            "up to date",
        ]
        database.execute("update plots set y = y + 1")
        database.commit()
        assert run_and_get_statuses(config) == ["written"]


def test_drift_is_reported_across_dated_outputs(write_config, monkeypatch, capsys):
    def run_on(day, frame, *flags):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(86_400 * day))
        frame.to_csv("data.csv", index=False)
        exit_status = execute_command(["run", config, *flags])
        return exit_status, Path(f"out/1970-01-0{day + 1}/a.md").read_text("utf-8")

    config = write_config(
        formula="y ~ x0 + x1",
        output="out/{date}/{name}.md",
        extra_yaml="fail_on: drift\nsections: [summary, changes]",
    )
    frame = make_random_frame(2, 200)
    exit_status, text = run_on(0, frame[:190])
    assert (exit_status, "Changes since" in text) == (0, False)
    exit_status, text = run_on(1, frame)
    assert (
        exit_status,
        "200, against 190" in text,
        "no drift on the 10 new rows" in text,
    ) == (
        0,
        True,
        True,
    )
    drifted = frame.eval("y = y + x1")
    exit_status, text = run_on(2, drifted)
    # Ten rows give little power, so the first day's model is still the baseline.
    before, after = (ols("y ~ x0 + x1", rows).fit().params["x1"] for rows in (frame[:190], drifted))
    assert exit_status == 3
    assert f"The slope of x1 went from {before:.2f} to {after:.2f}." in text
    assert "fail_on drift" in capsys.readouterr().err
    assert run_on(2, drifted) == run_on(2, drifted, "--force") == (0, text)


def test_fail_on_assumptions_applies_to_up_to_date_report(write_config):
    load_sample_frame().eval("y = y + x * x").to_csv("data.csv", index=False)
    config = write_config(output="r.csv", extra_yaml="fail_on: [assumptions]")
    assert [execute_command(["run", config, "--quiet"]) for _ in range(2)] == [3, 3]
    assert Path("r.csv").exists()


def test_format_1_history_gives_changes_section(tmp_path):
    directory = shutil.copytree(ROOT / "tests/stored/format-1", tmp_path / "copy")
    lines = (directory / "data.csv").read_text().splitlines(keepends=True)
    (directory / "data.csv").write_text("".join(lines[:-3]))
    (directory / "history").rename(directory / ".reportgen")
    with (directory / "report.yaml").open("a") as config:
        config.write("output: report.md\n")
    reportgen.run(directory / "report.yaml")
    assert "67, against 70" in (directory / "report.md").read_text("utf-8")


def test_inputs_of_invalid_config_and_sqlite_file_are_protected(write_config):
    shutil.copy("data.csv", "b.csv")
    (
        write_config("b", output="{name}.csv"),
        write_config("z", data="{path: b.csv}", extra_yaml="alhpa: 1"),
    )
    with closing(sqlite3.connect("d.csv")) as database:
        load_sample_frame().to_sql("t", database)
    write_config("d", output="d.csv", data="{url: 'sqlite:///d.csv', query: select * from t}")
    before = [Path(name).read_bytes() for name in ("b.csv", "d.csv")]
    assert execute_command(["run", "."]) == 1
    assert [Path(name).read_bytes() for name in ("b.csv", "d.csv")] == before


def test_index_omits_directories_and_is_updated_when_no_config_loads(write_config, tmp_path):
    write_config("a"), write_config("b", data="absent.csv")
    execute_command(["run", str(tmp_path), "--jobs", "1"])
    assert str(tmp_path) not in Path("out/index.json").read_text()
    write_config("a", extra_yaml="alhpa: 1"), write_config("b", extra_yaml="alhpa: 1")
    execute_command(["run", str(tmp_path)])
    assert all("alhpa" in entry["error"] for entry in read_json("out/index.json")["reports"])


def test_empty_directory_does_not_stop_other_configs(write_config):
    Path("empty").mkdir()
    assert execute_command(["run", "empty", "x" * 300, write_config()]) == 1
    assert Path("out/a.json").exists()


def test_group_excluded_by_where_gets_no_report(write_config):
    config = write_config(output="out/{group}.json", extra_yaml="by: g\nwhere: g != 'c'")
    assert [outcome.group for outcome in reportgen.run(config, jobs=1).outcomes] == ["a", "b"]


def test_run_with_output_override_does_not_consume_alert(write_config):
    config = write_config(extra_yaml="fail_on: drift")
    execute_command(["run", config])
    load_sample_frame().eval("y = 3 * y").to_csv("data.csv", index=False)
    execute_command(["run", config, "-o", "out/look.json"])
    assert execute_command(["run", config]) == 3
