"""The first page, the results JSON, the terminal and the index state one list of findings."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.analysis.effects import johnson_neyman
from reportgen.analysis.findings import fit, registry
from reportgen.analysis.findings.base import Finding
from reportgen.cli import execute_command
from reportgen.immutable import immutable
from reportgen.report.findings.base import render_apa_sentences, render_sentences
from tests.support import build_test_report, extract_prose, make_random_frame


@pytest.fixture
def separated_frame():
    """Simulate events, of which the ward "west" has none."""
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"age": rng.normal(50, 10, 300), "half": np.resize(["a", "b"], 300)})
    frame["ward"] = rng.choice(["east", "north", "south", "west"], 300)
    frame["ill"] = ((rng.random(300) < 0.5) & (frame.ward != "west")).astype(int)
    return frame


def write_config(frame, directory, **settings):
    frame.to_csv(directory / "data.csv", index=False)
    path = directory / "config.yaml"
    path.write_text(json.dumps({"data": "data.csv", **settings}))
    return path


def run_command(config, capsys):
    execute_command(["run", str(config), "--jobs", "1"])
    return capsys.readouterr().out


@pytest.mark.parametrize("seed", range(4))
def test_json_findings_are_the_sentences_of_the_first_page(seed):
    frame, options = make_random_frame(seed, 80), {"where": "x0 < 2", "validate": {"folds": 3}}
    formula = "y ~ x0 * g + x1 + w"
    findings = reportgen.analyze(frame, formula, **options).findings
    page = extract_prose(build_test_report(frame, formula, sections=["overview"], **options))
    assert {"x0", "x1", "g", "w"} <= set(findings.variable)
    assert {"fit", "association", "validation", "sensitivity"} <= set(findings.kind)
    for text in findings.text:
        assert text in page


def test_separation_is_a_warning_and_a_concern(separated_frame, tmp_path, capsys):
    settings = {"formula": "ill ~ age + ward", "family": "logistic", "fail_on": ["assumptions"]}
    config = write_config(separated_frame, tmp_path, output="r.json", **settings)
    output = run_command(config, capsys)
    assert "rows where ward is west have no events" in output
    assert "Assumptions: check separation." in output
    assert json.loads((tmp_path / "r.json").read_text())["verdicts"]["separation"] == "concern"
    assert reportgen.run(config, force=True).exit_status == 3
    result = reportgen.analyze(separated_frame, settings["formula"], family="logistic")
    assert output.startswith(result.summary() + "\n")
    assert "Over its 4 levels" in result.summary()


def test_terminal_warns_without_a_first_page(separated_frame, tmp_path, capsys):
    settings = {"formula": "ill ~ age + ward", "family": "logistic", "output": "rows.csv"}
    output = run_command(write_config(separated_frame, tmp_path, **settings), capsys)
    assert "Warning: Separation" in output


def test_batch_repeats_warnings_in_terminal_and_index(separated_frame, tmp_path, capsys):
    settings = {"formula": "ill ~ ward", "family": "logistic", "by": "half"}
    config = write_config(separated_frame, tmp_path, output="out/{group}.json", **settings)
    assert run_command(config, capsys).count("ward is west have no events") == 2
    index = Path(tmp_path, "out/index.html").read_text("utf-8")
    assert index.count("ward is west have no events") == 2


def test_few_clusters_are_a_concern_in_a_linear_model():
    frame = make_random_frame(0, 120).assign(site=np.arange(120) % 8)
    summary = reportgen.analyze(frame, "y ~ x0", standard_errors={"cluster": "site"}).summary()
    assert "Assumptions: check number of clusters." in summary
    assert "With only 8 clusters" in summary


def test_new_type_of_finding_reaches_every_output(monkeypatch):
    @immutable
    class RowCount(Finding):
        count: int
        kind = "row_count"

    render_sentences.register(RowCount, lambda finding, _: [f"There are {finding.count} rows."])
    render_apa_sentences.register(RowCount, lambda finding, _: [f"There were {finding.count}."])
    monkeypatch.setattr(fit, "count_rows", lambda a: [RowCount(a.model.n)], raising=False)
    monkeypatch.setitem(registry.FINDERS, registry.Topic.ANSWER, ["fit:count_rows"])
    frame = make_random_frame(0, 40)
    result = reportgen.analyze(frame, "y ~ x0")
    expected = {"kind": "row_count", "variable": None, "text": "There are 40 rows."}
    assert result.results["findings"][0] == expected
    assert "There are 40 rows." in result.summary()
    page = extract_prose(build_test_report(frame, "y ~ x0", style="apa", sections=["overview"]))
    assert page.startswith("There are 40 rows.")
    assert "There were 40." in page


def test_johnson_neyman_bounds_are_solved_once_for_json_and_pages(monkeypatch):
    calls, solve_bounds = [], johnson_neyman._solve_bounds

    def record_call(effects, predictor, moderator):
        calls.append(predictor.name)
        return solve_bounds(effects, predictor, moderator)

    monkeypatch.setattr(johnson_neyman, "_solve_bounds", record_call)
    build_test_report(make_random_frame(0, 60), "y ~ x0 * x1", style="apa")
    assert calls == ["x0", "x1"]
