"""Many responses, and `by` on several columns."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reportgen
from reportgen.batch.output_paths import build_placeholder_values
from reportgen.cli import execute_command
from reportgen.config.report_key import ReportKey, can_have_multiple_responses
from reportgen.verify import verify_report
from tests.support import load_sample_frame


def fit_slope(rows, response):
    return np.polyfit(rows["x"], rows[response], 1)[0]


def read_slope(path):
    return json.loads(Path(path).read_bytes())["model"]["coefficients"][1]["estimate"]


def test_each_response_and_group_is_fitted_on_its_rows(write_config):
    frame = load_sample_frame()
    frame.loc[:4, "z"] = None
    frame.to_csv("data.csv", index=False)
    config = write_config(
        formula="y, z ~ x", output="out/{response}/{group}.json", extra_yaml="by: [g, h]"
    )
    assert len(reportgen.run(config).outcomes) == 12
    for (g, h), rows in frame.groupby(["g", "h"]):
        for response in "yz":
            expected = fit_slope(rows.dropna(subset=response), response)
            assert read_slope(f"out/{response}/{g}-{h}.json") == pytest.approx(expected)
    assert {outcome.status for outcome in reportgen.run(config).outcomes} == {"up to date"}
    assert Path("out/index.html").exists()


def test_default_output_names_response_and_verifies(write_config):
    Path("c.yaml").write_text(
        "data: data.csv\nformula: y, log(w) ~ x\nby: [g, h]\nsections: summary\n"
        "where: g == 'a' and h == 'p'"
    )
    assert execute_command(["check", "c.yaml"]) == execute_command(["run", "c.yaml"]) == 0
    assert sorted(path.name for path in Path().glob("*.pdf")) == ["c-log(w)-a-p.pdf", "c-y-a-p.pdf"]
    assert verify_report(Path("c-log(w)-a-p.pdf"), [Path("data.csv")]).matches


def test_response_placeholder_is_required_only_for_multiple_responses(write_config):
    with pytest.raises(reportgen.ReportError, match=r"a\.yaml:3.*Put \{response\}"):
        reportgen.run(write_config(formula="y, z ~ x"))
    assert reportgen.run(write_config(output="{response}.json")).index is None
    assert Path("y.json").exists()


def test_comma_in_header_or_call_does_not_split_responses(write_config):
    load_sample_frame().rename(columns={"y": "Sales, net"}).to_csv("data.csv", index=False)
    assert reportgen.run(write_config(formula="Sales, net ~ x")).index is None
    results = reportgen.analyze(load_sample_frame(), "I(g in ['a', 'b']), y ~ x", family="linear")
    assert list(results) == ["I(g in ['a', 'b'])", "y"]


def test_dot_excludes_all_responses_and_comparisons_match_response():
    frame = load_sample_frame()[["y", "w", "x", "z"]]
    results = reportgen.analyze(frame, "y, log(w) ~ .", compare={"Small": "y, log(w) ~ x"})
    for response in ("y", "log(w)"):
        result = results[response].results
        assert result["model"]["terms"] == ["x", "z"]
        assert result["comparison"][0]["model"]["response"] == response


def test_query_supports_multiple_responses(write_config):
    with closing(sqlite3.connect("d.db")) as database:
        load_sample_frame().to_sql("t", database)
    source = "{url: 'sqlite:///d.db', query: select * from t}"
    reportgen.run(write_config(formula="y, z ~ x", output="{response}.json", data=source))
    assert read_slope("z.json") == pytest.approx(fit_slope(load_sample_frame(), "z"))


def test_unreadable_response_fails_only_its_report(write_config, capsys):
    frame = load_sample_frame().astype({"z": object})
    frame.loc[3, "z"] = "twelve"
    frame.to_csv("data.csv", index=False)
    assert execute_command(["run", write_config(formula="y, z ~ x", output="{response}.json")]) == 1
    assert "a [z]: " in capsys.readouterr().err
    assert (Path("y.json").exists(), Path("z.json").exists()) == (True, False)


def test_analyze_keeps_other_groups_when_one_fails(tmp_path, caplog):
    frame = load_sample_frame()
    frame.loc[0, "g"] = "alone"
    results = reportgen.analyze(frame, "y ~ x", by="g", output=tmp_path / "{group}.json")
    assert (list(results), list(results.errors)) == (["a", "b", "c"], ["alone"])
    assert ("alone has no result" in caplog.text, (tmp_path / "c.json").exists()) == (True, True)
    with pytest.raises(reportgen.ReportError, match="too few rows"):
        results["alone"]
    with pytest.raises(reportgen.ReportError, match="too few rows"):
        reportgen.analyze(frame[:2], "y ~ x", by="g")


def test_analyze_uses_tuple_keys_and_assigns_prediction_rows_to_groups():
    frame = load_sample_frame()
    new = [{"x": 1, "h": "p"}, {"x": 2, "h": "q"}, {"x": 3, "h": "q"}]
    results = reportgen.analyze(frame, "y, z ~ x", by=["g", "h"], predict=new)
    rows, result = frame.query("g == 'b' and h == 'q'"), results["z", "b", "q"]
    assert result.rows.index.equals(rows.index)
    expected = np.polyval(np.polyfit(rows["x"], rows["z"], 1), [2, 3])
    assert [row["fit"] for row in result.results["predictions"]] == pytest.approx(expected)


@given(st.sets(st.tuples(*[st.text('aA-, "', min_size=1, max_size=3)] * 2), max_size=30))
def test_level_combinations_have_distinct_names_and_files(combinations):
    keys = [ReportKey(levels=levels) for levels in combinations]
    files = {values["group"].lower() for values in build_placeholder_values(keys, "", "").values()}
    assert len({key.group for key in keys}) == len(files) == len(keys)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y, z ~ x", True),
        ("log(y), log(z) ~ x", True),
        ("Surv(time, died), Surv(time, relapsed) ~ x", True),
        ("1) cost, 2) units ~ x", True),
        ("Surv(time, died) ~ x", False),
        ("Surv(pmin(time, 5), (status == 2)) ~ x", False),
        ("y ~ poly(x, 2)", False),
    ],
)
def test_only_a_comma_outside_parentheses_can_separate_responses(formula, expected):
    assert can_have_multiple_responses(formula) is expected
