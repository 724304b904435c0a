import json

import pandas as pd
import pytest

import reportgen
from tests.support import CONFIGS, FOREST_FORMULA, load_forest, load_sample_frame


def test_analyze_matches_run(tmp_path):
    run = reportgen.run(CONFIGS / "forest.yaml", output=tmp_path / "r.json")
    (outcome,) = run.outcomes
    assert (outcome.status, run.exit_status) == ("written", 0)
    written = json.loads(outcome.outputs[0].read_bytes())
    assert reportgen.analyze(load_forest(), FOREST_FORMULA).results["model"] == written["model"]


def test_result_has_tables_and_notebook_display():
    result = reportgen.analyze(load_forest(), FOREST_FORMULA)
    assert result.coefficients.loc["SI", "p_value"] == pytest.approx(0.432094, abs=1e-6)
    assert result.rows.loc[6, ["row", "flags"]].tolist() == [7, "R"]
    assert result._repr_html_().startswith("<iframe")
    assert "n = 28" in repr(result)


def test_result_is_unaffected_by_later_frame_mutation():
    frame = load_sample_frame()
    result = reportgen.analyze(frame, "y ~ x + z")
    frame.loc[:9, ["x", "y"]] = 0.0
    assert result.results == reportgen.analyze(load_sample_frame(), "y ~ x + z").results


def test_by_returns_result_for_each_level(tmp_path):
    frame = load_sample_frame()
    results = reportgen.analyze(frame, "y ~ x", by="h", output=tmp_path / "{group}.json")
    expected = reportgen.analyze(frame[frame["h"] == "q"], "y ~ x")
    assert results["q"].coefficients.equals(expected.coefficients)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["p.json", "q.json"]


def test_predict_accepts_frame():
    frame = load_sample_frame()
    result = reportgen.analyze(frame, "y ~ x + g", predict=frame)
    fits = [row["fit"] for row in result.results["predictions"]]
    assert fits == pytest.approx(result.rows["fit"].tolist())


def test_invalid_input_raises_report_error(tmp_path):
    with pytest.raises(reportgen.ReportError, match='Did you mean "alpha"'):
        reportgen.analyze(load_forest(), FOREST_FORMULA, alhpa=0.1)
    with pytest.raises(reportgen.ReportError, match="config not found"):
        reportgen.run(tmp_path / "absent.yaml")


def test_rows_align_with_frame_that_has_missing_values_and_total():
    frame = load_sample_frame()[["g", "x", "z", "y"]].set_axis(range(100, 170))
    frame.loc[103, "x"] = None
    total = pd.DataFrame([["Total", *frame[["x", "z", "y"]][:30].sum()]], [7], frame.columns)
    rows = reportgen.analyze(pd.concat([frame[:30], total, frame[30:]]), "y ~ x + z").rows
    assert rows["observed"].equals(frame["y"].drop(103).rename("observed"))
