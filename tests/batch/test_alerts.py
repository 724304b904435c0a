"""Thresholds, pending alerts, removed groups, and stored or corrupt history."""

import copy
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reportgen
from reportgen.batch import runner
from reportgen.batch.records import parse_record, to_json_values
from reportgen.cli import execute_command
from tests.benchmarks.drift import simulate_sales
from tests.parameters import limit_examples
from tests.support import ROOT, assert_contains, load_sample_frame

STORED = ROOT / "tests/stored"


@pytest.fixture
def run_stores(write_config, capsys):
    """Return a function that writes each store's data, runs, and returns the status and stderr."""
    rng = np.random.default_rng(5)

    def run_once(fail_on="drift", extra_yaml="", **stores):
        if stores:
            frames = [
                simulate_sales(rng, 120, **changes).assign(store=name)
                for name, changes in stores.items()
            ]
            pd.concat(frames).to_csv("data.csv", index=False)
        extra_yaml = f"by: store\nfail_on: [{fail_on}]\n{extra_yaml}"
        config = write_config(
            formula="units ~ price", output="out/{group}.csv", extra_yaml=extra_yaml
        )
        return execute_command(["run", config, "--quiet"]), capsys.readouterr().err

    return run_once


@pytest.fixture(autouse=True)
def stub_index_rendering(monkeypatch):
    monkeypatch.setattr("reportgen.render.render_report", build_renderer_with_stub_index())


def build_renderer_with_stub_index():
    from reportgen.render import render_report

    page = b'<meta name="generator" content="reportgen">'
    return lambda report, path: (
        {path: page} if path.stem == "index" else render_report(report, path)
    )


def test_drift_alert_names_report_and_change_and_is_reported_once(run_stores):
    assert run_stores(North={}, South={}) == (0, "")
    status, stderr = run_stores(North={}, South={"slope": 3})
    assert (status, "North" in stderr) == (3, False)
    assert "a [South]: fail_on drift: The relationship has moved" in stderr
    south = pd.read_csv("data.csv").query("store == 'South'")
    assert f" to {np.polyfit(south['price'], south['units'], 1)[0]:.2f}. " in stderr
    assert run_stores() == (0, "")


def test_appended_rows_accumulate_and_history_stores_no_rows(write_config):
    rng = np.random.default_rng(3)
    old, new = simulate_sales(rng, 300), simulate_sales(rng, 12, lift=7)
    config = write_config(
        formula="units ~ price + product",
        output="r.md",
        extra_yaml="fail_on: drift\nsections: [changes]",
    )
    statuses = []
    for added in (0, 2, 12):
        pd.concat([old, new[:added]]).to_csv("data.csv", index=False)
        statuses.append(reportgen.run(config).exit_status)
    assert statuses == [0, 0, 3]
    assert "On the 12 new rows tested" in Path("r.md").read_text("utf-8")
    (record,) = (path.read_text() for path in Path(".reportgen").glob("*.json"))
    assert len(record) < 9_000 + 5 * 312  # a fingerprint is under 5 characters
    assert json.loads(record)["format_version"] == 2


def test_model_change_warns_of_new_baseline(run_stores):
    run_stores(North={})
    status, stderr = run_stores(extra_yaml="where: price > 0", North={"slope": 3})
    assert (status, "[North]: its model was edited" in stderr) == (0, True)
    assert run_stores(extra_yaml="where: price > 0", North={"slope": 3}) == (0, "")


def test_pending_alert_survives_failed_run_and_newer_data(run_stores):
    run_stores(North={}, South={})
    assert run_stores(North={"noise": 9}, South={"blank": 1})[0] == 1
    status, stderr = run_stores(North={"noise": 9}, South={})
    assert (status, "[North]" in stderr, "errors have grown" in stderr) == (3, True, True)
    assert run_stores() == (0, "")


def test_pending_alert_survives_interrupted_run(run_stores, monkeypatch):
    run_stores(North={}, South={})
    with monkeypatch.context() as patch:
        patch.setattr(runner, "write_index", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            run_stores(North={"slope": 4})
    status, stderr = run_stores()
    assert (status, "[North]" in stderr, "[South]" in stderr) == (3, True, True)
    assert run_stores() == (0, "")


def test_removed_group_alerts_once_and_is_stale_while_its_report_exists(run_stores):
    def list_stale_groups():
        entries = json.loads(Path("out/index.json").read_bytes())["reports"]
        return [entry["group"] for entry in entries if entry["stale_since"]]

    run_stores(North={}, South={})
    status, stderr = run_stores(North={})
    assert (status, "a [South]: fail_on drift: This group has gone" in stderr) == (3, True)
    assert (run_stores(), run_stores(North={}), list_stale_groups()) == (
        (0, ""),
        (0, ""),
        ["South"],
    )
    assert (run_stores(North={}, South={}), list_stale_groups()) == ((0, ""), [])
    assert run_stores(North={})[0] == 3
    Path("out/South.csv").unlink()
    assert (run_stores(), list_stale_groups()) == ((0, ""), [])


def test_group_keeps_history_when_its_letter_case_changes(run_stores):
    run_stores(Ayr={}, Bath={})
    status, stderr = run_stores(AYR={}, BATH={"slope": 4})
    assert status == 3
    assert "[BATH]: fail_on drift: The relationship has moved" in stderr
    assert "gone" not in stderr
    assert run_stores() == (0, "")


def test_fail_on_drift_stores_baseline_of_large_model(run_stores, monkeypatch):
    monkeypatch.setattr("reportgen.monitoring.baseline._MAX_DEFAULT_COST", 0)

    def has_baseline():
        paths = Path("out/.reportgen").glob("a-*.json")
        return any(parse_record(path.read_bytes()).baseline for path in paths)

    run_stores("n < 5", Ayr={})
    assert not has_baseline()
    run_stores("n < 5, drift")
    assert has_baseline()


def test_group_excluded_by_where_is_not_reported_as_removed(run_stores):
    run_stores(North={}, South={})
    status, stderr = run_stores(extra_yaml="where: store == 'North'")
    assert (status, "South" in stderr) == (0, False)


def test_threshold_alert_repeats_and_survives_failed_run(run_stores):
    def run_once(**stores):
        return run_stores("r_squared < 0.7", **stores)

    status, stderr = run_once(North={}, South={"noise": 9})
    assert (status, "a [South]: fail_on r_squared < 0.7: r_squared is 0." in stderr) == (3, True)
    assert run_once() == (status, stderr)
    assert run_once(North={"blank": 1}, South={"noise": 9})[0] == 1
    status, stderr = run_once(North={}, South={})
    assert (status, "This was found on" in stderr) == (3, True)
    assert run_once() == (0, "")


@pytest.mark.parametrize(
    ("condition", "status", "expected_text"),
    [
        ("validation.rmse > 0.1", 3, "validation.rmse is "),
        ("validation.rmse > 1e3", 0, ""),
        ("summary.n <= 70", 3, "n is 70."),
        ("n < 70", 0, ""),
        ("r_squared_pred < 99.9%", 3, "r_squared_pred is 0."),
        ("r_sqared < 0.7", 1, 'a.yaml:4: this report has no "r_sqared" to check. Did you mean'),
        ("r_squared = 0.7", 1, "is no condition"),
        ("drif", 1, 'Write "drift"'),
    ],
)
def test_threshold_sets_exit_status_and_message(
    write_config, capsys, condition, status, expected_text
):
    config = write_config(extra_yaml=f"fail_on: {condition}\nvalidate: {{folds: 3}}")
    assert execute_command(["run", config, "--quiet"]) == status
    assert expected_text in capsys.readouterr().err


@pytest.mark.parametrize(
    ("extra_yaml", "status", "expected_text"),
    [
        ("fail_on: r_sqared < 0.7", 1, 'a.yaml:4: this report has no "r_sqared" to check'),
        ("fail_on: validation.rmse > 3", 1, "Add `validate`"),
        ("fail_on: validation.rmse > 0\nvalidate: {folds: 3}", 0, ""),
        ("predict: {path: data.csv, save: '{group}.csv'}", 1, "{group} needs `by`"),
    ],
)
def test_check_rejects_configs_that_run_rejects(
    write_config, capsys, extra_yaml, status, expected_text
):
    assert execute_command(["check", write_config(extra_yaml=extra_yaml)]) == status
    assert expected_text in capsys.readouterr().err


def test_corrupt_manifest_warns_once(run_stores):
    run_stores(Ayr={}, Bath={})
    for path in Path("out/.reportgen").glob("a-*.json"):
        if parse_record(path.read_bytes()).parts:
            path.write_text("{")
    assert run_stores(Ayr={}) == (0, "a: its list of groups was damaged, so it starts again.\n")
    assert run_stores() == (0, "")


def test_run_error_has_outcomes_and_leaves_alert_pending(write_config):
    configs = write_config(extra_yaml="fail_on: drift"), write_config("b", data="absent.csv")
    reportgen.run(configs[0])
    load_sample_frame().eval("y = 3 * y").to_csv("data.csv", index=False)
    with pytest.raises(reportgen.ReportError) as exc_info:
        reportgen.run(*configs)
    assert exc_info.value.run.outcomes[0].alerts == ("drift",)
    assert [reportgen.run(configs[0]).exit_status for _ in range(2)] == [3, 0]


def copy_stored_format(version, directory):
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(STORED / f"format-{version}", directory)
    (directory / "history").rename(directory / ".reportgen")
    return directory


def copy_format_1_with_steeper_slope(directory):
    copy_stored_format(1, directory)
    config = (directory / "report.yaml").read_text()
    (directory / "report.yaml").write_text(f"{config}output: report.md\nfail_on: drift\n")
    frame = pd.read_csv(directory / "data.csv")
    frame.eval("y = y + 2 * x").to_csv(directory / "data.csv", index=False)
    return directory / "report.yaml"


def test_format_1_history_serves_as_baseline(tmp_path):
    (outcome,) = reportgen.run(copy_format_1_with_steeper_slope(tmp_path / "copy")).outcomes
    assert "The slope of x went from 0.852 to 2.85." in outcome.due[0].message
    assert [point.rows_used for point in outcome.trend] == [70, 70]


def test_format_2_history_loads_all_fields_baselines_and_pending_alerts(tmp_path):
    directory = copy_stored_format(2, tmp_path / "copy")
    for path in (directory / ".reportgen").glob("*.json"):
        stored = json.loads(path.read_bytes())
        del stored["format_version"], stored["sha256"]
        assert_contains(to_json_values(parse_record(path.read_bytes())), stored)
    old = pd.read_csv(directory / "data.csv")
    south = old.query("store == 'South'").eval("units = units + 20")
    pd.concat([old, south]).to_csv(directory / "data.csv", index=False)
    run = reportgen.run(directory / "report.yaml")
    stderr = {o.report_name: o.due[0].message for o in (*run.outcomes, *run.stale) if o.due}
    assert sorted(stderr) == ["bought: West", "units: North", "units: South", "units: West"]
    assert "On the 70 new rows tested" in stderr["units: South"]
    old_mean = south["units"].mean() - 20
    assert f"units averages {20 / old_mean:.0%} above expected" in stderr["units: South"]
    assert stderr["units: North"].endswith("This was found on 2027-01-02.")


def iter_json_paths(value, path=()):
    yield path
    children = dict(enumerate(value)) if isinstance(value, list) else value
    for key, child in children.items() if isinstance(children, dict) else ():
        yield from iter_json_paths(child, (*path, key))


INVALID_VALUES = [
    None,
    -1,
    0,
    1e308,
    10**400,
    1e-320,
    "",
    "\0",
    "\ud800",
    True,
    [],
    [[]],
    {},
    {"\0": {"\0": ""}},
]


@limit_examples(40)
@given(st.data())
def test_corrupt_record_does_not_crash_run(tmp_path, data):
    config = copy_format_1_with_steeper_slope(tmp_path / "copy")
    config.write_text(config.read_text().replace("best_subsets: true\nbox_cox: true\n", ""))
    (path,) = (config.parent / ".reportgen").iterdir()
    container = record = [json.loads(path.read_bytes())]
    *parent_keys, last_key = (0, *data.draw(st.sampled_from(list(iter_json_paths(record[0])))))
    for key in parent_keys:
        container = container[key]
    container[last_key] = copy.deepcopy(data.draw(st.sampled_from(INVALID_VALUES)))
    path.write_text(json.dumps(record[0]))
    if last_key != "format_version":
        assert reportgen.run(config).outcomes[0].status == "written"


@pytest.mark.parametrize("text", ["", "[" * 100_000, "3", '{"format_version": 2}', None])
def test_corrupt_history_warns_and_keeps_pending_alert(run_stores, text):
    run_stores(North={}, South={})
    run_stores(North={"slope": 4}, South={"blank": 1})
    for path in (*Path("out/.reportgen").glob("*.json"), *Path("out/.reportgen").glob("*.due")):
        path.write_text(path.read_text().replace("1", "2") if text is None else text)
    status, stderr = run_stores(North={}, South={})
    assert (status, "history was damaged" in stderr, "[North]: fail_on" in stderr) == (
        3,
        True,
        True,
    )
    assert run_stores() == (0, "")
