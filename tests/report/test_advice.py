"""Each recommendation, applied verbatim, runs, resolves its concern, and is not repeated."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy.signal import lfilter

import reportgen
from reportgen.document.report import Bullets
from tests.support import build_test_report, compute_results, extract_prose

ROW_COUNT = 240


def make_frame(seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"Dose (mg)": rng.uniform(1, 9, ROW_COUNT), "b": rng.normal(size=ROW_COUNT)}
    )
    frame = frame.assign(e=rng.normal(size=ROW_COUNT), code=rng.integers(1, 6, ROW_COUNT))
    frame["person id"] = [f"p{i}" for i in rng.permutation(ROW_COUNT) % 40]
    return frame.assign(g=rng.choice(["u", "v"], ROW_COUNT))


def extract_recommendations(frame, formula, **options):
    """Return the recommended code snippets for `formula` fitted to `frame`, by check name."""
    report = build_test_report(frame.drop(columns="e"), formula, sections="overview", **options)
    items = (
        item for block in report.iter_blocks() if isinstance(block, Bullets) for item in block.items
    )
    snippets = {
        item[0].text.strip("."): [s.text for s in item if s.emphasis == "code"] for item in items
    }
    return {name: code for name, code in snippets.items() if code}


def apply_recommendation(code, formula, options):
    if code.startswith("+"):
        return f"{formula} {code}", options
    if re.match(r"\w+: ", code):
        return formula, options | YAML(typ="safe").load(code)
    return code + formula[formula.index(" ~") :], options


def get_dose(frame):
    return frame["Dose (mg)"]


def add_singleton_level(frame):
    return frame.assign(g=["w", *frame["g"][1:]], y=get_dose(frame) + frame.e * get_dose(frame))


def add_outliers(frame):
    return frame.assign(y=get_dose(frame) + frame.e + 30 * frame.index.isin([4, 9]))


def add_person_effects(frame):
    return frame.assign(
        y=get_dose(frame) + frame.e + frame.groupby("person id").e.transform("first")
    )


CASES = {
    "square": (
        "Linearity",
        "+ `Dose (mg)`^2",
        lambda frame: frame.assign(y=(get_dose(frame) - 5) ** 2 / 3 + frame.e),
        {},
    ),
    "product": (
        "Linearity",
        ":",
        lambda frame: frame.assign(y=(get_dose(frame) - 3) * (frame.b + 1) + frame.e),
        {},
    ),
    "codes": (
        "Linearity",
        "categorical",
        lambda frame: frame.assign(y=3 * (frame.code % 2) + frame.e),
        {},
    ),
    "exponential": (
        "Normality",
        "log(y)",
        lambda frame: frame.assign(y=np.exp(get_dose(frame) / 3 + frame.e / 2)),
        {},
    ),
    "heteroscedastic": (
        "Constant variance",
        "HC3",
        lambda frame: frame.assign(y=get_dose(frame) + frame.e * get_dose(frame)),
        {},
    ),
    "heteroscedastic-singleton-level": ("Constant variance", "HC1", add_singleton_level, {}),
    "serial": (
        "Independence",
        "hac",
        lambda frame: frame.assign(y=lfilter([1], [1, -0.6], frame.e)),
        {},
    ),
    "clustered": ("Independence", '{cluster: "person id"}', add_person_effects, {}),
    "outliers": ("Influence", "[5, 10]", add_outliers, {"exclude_rows": [5]}),
}


@pytest.mark.parametrize("case", CASES)
def test_applying_recommendation_resolves_concern(case):
    check, expected_code, add_response, options = CASES[case]
    frame, formula = add_response(make_frame()), "y ~ Dose (mg) + b + code + g"
    recommendations = extract_recommendations(frame, formula, **options)
    assert any(expected_code in code for code in recommendations[check])
    for name, code in [(n, c) for n, codes in recommendations.items() for c in codes]:
        new_formula, new_options = apply_recommendation(code, formula, options)
        remaining = extract_recommendations(frame, new_formula, **new_options)
        assert code not in [other for codes in remaining.values() for other in codes]
        assert name != check or check not in remaining


def test_independence_is_unchecked_when_sorted_by_response():
    frame = make_frame().eval("y = e + b / 3").drop(columns="e").sort_values("y")
    assert compute_results(frame, "y ~ b")["verdicts"]["independence"] == "unchecked"
    assert "hac" not in extract_prose(build_test_report(frame, "y ~ b"))


def test_rounded_response_is_not_detected_as_grouping():
    frame = make_frame().eval("y = 4 * e + b").eval("rounded = y // 1")
    assert compute_results(frame, "y ~ b")["verdicts"]["independence"] == "ok"


def test_continuous_column_with_ties_is_not_detected_as_grouping():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=900), "e": rng.standard_t(3, 900)})
    frame = frame.assign(y=frame.x + frame.e, size=(frame.e + rng.normal(0, 2, 900)).round(2))
    assert "Independence" not in extract_recommendations(frame, "y ~ x")


def test_collinearity_advice_removes_most_redundant_predictor():
    frame = (
        make_frame()
        .eval("y = 9 * b + e")
        .assign(twin=lambda frame: frame.b + 0.1 * make_frame(2).e)
    )
    for formula in ("y ~ b + twin", "y ~ twin + b"):
        assert "Remove twin from" in extract_prose(
            build_test_report(frame, formula, sections="overview")
        )
    assert compute_results(frame, "y ~ b")["verdicts"]["collinearity"] == "ok"


def test_clustered_errors_mark_independence_as_handled():
    errors = {"cluster": "person id"}
    results = compute_results(
        add_person_effects(make_frame()), "y ~ Dose (mg)", standard_errors=errors
    )
    assert results["verdicts"]["independence"] == "handled"


def test_central_composite_design_passes_sample_size_check():
    axial = [(1.414, 0), (-1.414, 0), (0, 1.414), (0, -1.414)]
    runs = pd.DataFrame(
        [(-1, -1), (-1, 1), (1, -1), (1, 1), *axial, *[(0, 0)] * 5], columns=["a", "b"]
    )
    runs["y"] = runs.eval("80 + a - a * a - b * b") + np.random.default_rng(1).normal(0, 0.3, 13)
    formula = "y ~ a*b + a^2 + b^2"
    assert compute_results(runs, formula)["verdicts"]["amount_of_data"] == "ok"
    observed = runs.assign(a=make_frame().b[:13])
    assert compute_results(observed, formula)["verdicts"]["amount_of_data"] == "concern"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("large", [False, True])
def test_grouping_is_detected_in_small_and_large_files(suffix, large, tmp_path, monkeypatch):
    if large:
        monkeypatch.setattr("reportgen.data.limits.BLOCK_BYTES", 4096)
        monkeypatch.setattr("reportgen.data.table._MAX_SMALL_TABLE_CELLS", 0)
    frame = add_person_effects(make_frame()).drop(columns="e")
    frame["person id"] = frame["person id"].str[1:].astype(int)
    getattr(frame, f"to_{suffix}")(tmp_path / f"d.{suffix}", index=False)
    (tmp_path / "c.yaml").write_text(f"data: d.{suffix}\nformula: y ~ Dose (mg)")
    reportgen.run(tmp_path / "c.yaml", output=tmp_path / "r.json")
    recommendations = json.loads((tmp_path / "r.json").read_text())["remedies"]
    assert recommendations["independence"][0]["value"] == {"cluster": "person id"}
