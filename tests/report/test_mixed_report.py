"""The report of a mixed model: its findings, checks, advice, and use with other settings."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import reportgen
from reportgen.config.formats import OUTPUT_SUFFIXES
from reportgen.diagnostics.checks.group_influence import GroupInfluence
from reportgen.diagnostics.group_lines import GroupLines
from tests.support import (
    ROOT,
    assert_contains,
    build_analysis,
    capture_error_message,
    compute_results,
    extract_field,
    join_notices,
    run_cli,
)

FRAME = pd.read_csv(ROOT / "tests/reference/mixed.csv")
REFERENCE = {
    (case["formula"], case["estimation"]): case
    for case in json.loads((ROOT / "tests/reference/mixed.json").read_text())
}
FIXED = "y ~ x + z + g"


def simulate_groups(seed, group_count=30, group_size=8):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(group_count), group_size)
    x = rng.normal(size=len(group))
    y = x + rng.normal(size=group_count)[group] + rng.normal(size=len(group))
    return pd.DataFrame({"y": y, "x": x, "school": [f"s{i}" for i in group], "index": group})


def get_finding(results, kind):
    return next(finding["text"] for finding in results["findings"] if finding["kind"] == kind)


@pytest.mark.parametrize(
    ("random_terms", "expected"),
    [
        ("(1 | school)", "260 rows in 12 schools."),
        ("(1 | school/room)", " rooms, nested in 12 schools."),
        ("(1 | school) + (1 | item)", "12 schools and 9 items, which are crossed."),
    ],
)
def test_first_page_states_the_design_and_tests_match_ranova(random_terms, expected):
    results = compute_results(FRAME, formula := f"{FIXED} + {random_terms}")
    assert expected in get_finding(results, "design")
    statistics = sorted(extract_field(results["model"]["random_tests"], "chi_square"))
    assert statistics == pytest.approx(REFERENCE[formula, "reml"]["random_chi_square"], rel=1e-6)


def test_random_slope_is_tested_on_a_mixture_of_chi_squares():
    model = compute_results(FRAME, formula := f"{FIXED} + (1 + x | school)")["model"]
    (expected,) = REFERENCE[formula, "reml"]["random_chi_square"]
    p_value = stats.chi2.sf(expected, [1, 2]).mean()
    test = {"term": "x", "df": 2, "chi_square": expected, "p_value": p_value}
    assert_contains(model["random_tests"][1], test, 1e-5)
    assert model["summary"]["icc"] is None
    assert 0 < model["null_model"]["summary"]["icc"] < 1


def test_intervals_of_a_balanced_design_match_the_mean_squares():
    frame = simulate_groups(0)
    groups = frame.groupby("school").y
    between, within = 8 * groups.mean().var(), groups.var().mean()
    variance = (between - within) / 8
    error = np.sqrt(2 * between**2 / 29 + 2 * within**2 / 210) / 8
    factor = np.exp(stats.norm.ppf(0.975) * error / (2 * variance))
    expected = {"sd": variance**0.5, "ci_high": variance**0.5 * factor}
    (actual,) = reportgen.analyze(frame, "y ~ (1 | school)").random_effects.to_dict("records")
    assert_contains(actual, expected, 1e-4)


def test_singular_fit_and_reused_ids_are_explained():
    frame = simulate_groups(1).assign(room=np.resize(["a", "b"], 240))
    frame["y"] -= frame.groupby("school").y.transform("mean")
    results = compute_results(frame, "y ~ (1 | school) + (1 | room)")
    assert "levels of school is estimated as 0" in get_finding(results, "singular_fit")
    assert "(1 | school/room)" in join_notices(results)
    assert results["model"]["summary"]["singular"] is True


def test_correct_model_raises_no_concern():
    results = compute_results(simulate_groups(2).drop(columns="index"), "y ~ x + (1 | school)")
    assert set(results["verdicts"].values()) == {"ok"}
    assert results["notices"] == []


@pytest.mark.parametrize(
    ("check", "shift"),
    [
        ("linearity", lambda frame: frame.x**2),
        ("random_effects", lambda frame: 12.0 * (frame["index"] < 3)),
        ("group_influence", lambda frame: 12 * frame.x * (frame["index"] == 3)),
        ("groups", None),
    ],
)
def test_violation_raises_its_concern(check, shift):
    frame = simulate_groups(3, group_count=30 if shift else 4)
    frame["y"] += shift(frame) if shift else 0
    results = compute_results(frame.drop(columns="index"), "y ~ x + (1 | school)")
    assert results["verdicts"][check] == "concern"
    assert "standard_errors" not in json.dumps(results["remedies"])


def test_group_cooks_distance_matches_a_refit():
    analysis = build_analysis(FRAME, formula := "y ~ x + z + (1 | school)")
    influence = analysis.diagnostics.get(GroupInfluence)
    school = influence.grouping.level_labels[influence.group_index]
    change = build_analysis(FRAME[FRAME.school != school], formula).model.coef - analysis.model.coef
    expected = change @ np.linalg.solve(analysis.inference.vcov, change) / 3
    assert influence.distance == pytest.approx(expected)


def test_group_lines_are_straight_and_keep_the_residuals():
    analysis = build_analysis(FRAME, f"{FIXED} + (x | school) + (1 | item)")
    result = analysis.diagnostics.get(GroupLines)
    assert result.is_adjusted
    for line in result.lines:
        assert np.polyval(np.polyfit(line.x, line.fitted, 1), line.x) == pytest.approx(line.fitted)
        residuals = analysis.model.residuals[FRAME.school == line.label]
        assert np.sort(line.observed - line.fitted) == pytest.approx(np.sort(residuals))


def test_recommended_random_term_resolves_dependence():
    frame = simulate_groups(4).drop(columns="index")
    clustering, random_term = compute_results(frame, "y ~ x")["remedies"]["independence"]
    assert clustering["value"] == {"cluster": "school"}
    assert random_term == {"kind": "random_term", "value": "(1 | school)"}
    results = compute_results(frame, f"y ~ x + {random_term['value']}")
    assert results["verdicts"]["independence"] == "ok"


def test_comparisons_never_use_reml_likelihoods_of_different_fixed_terms():
    formula = f"{FIXED} + (1 | school)"
    compare = {"fewer terms": "y ~ x + z + (1 | school)", "plain": "y ~ x"}
    fewer_terms, plain = compute_results(FRAME, formula, compare=compare)["comparison"]
    expected = REFERENCE[formula, "reml"]
    f_test = {"f_value": expected["f_value"][2], "df_denominator": expected["df_denominator"][2]}
    assert_contains(fewer_terms["f_test"], f_test, 1e-5)
    increase = 2 * (REFERENCE[formula, "ml"]["log_likelihood"] - smf.ols("y ~ x", FRAME).fit().llf)
    assert_contains(plain["f_test"], {"df": 4, "chi_square": increase}, 1e-6)


def test_selection_ranks_models_by_maximum_likelihood():
    formula, setting = f"{FIXED} + (1 | school)", {"method": "backward", "criterion": "bic"}
    path = build_analysis(FRAME, formula, selection=setting).selection
    assert path.summaries[0]["bic"] == pytest.approx(REFERENCE[formula, "ml"]["bic"])


def test_new_group_has_no_effect_and_a_wider_interval():
    result = reportgen.analyze(FRAME, formula := f"{FIXED} + (1 | school)")
    rows = FRAME.iloc[[0, 0]].assign(school=[FRAME.school[0], "unseen"])
    known, new = result.predict(rows).to_dict("records")
    assert known["prediction"] == pytest.approx(REFERENCE[formula, "reml"]["fitted"][0])
    row = np.array([1, FRAME.x[0], FRAME.z[0], FRAME.g[0] == "b", FRAME.g[0] == "c"])
    assert new["prediction"] == pytest.approx(row @ REFERENCE[formula, "reml"]["estimate"])
    assert new["pi_high"] - new["pi_low"] > known["pi_high"] - known["pi_low"]
    assert "school is new" in new["warning"]
    for blank_rows in (rows.drop(columns="school"), rows.assign(school=[None, "s01"])):
        assert result.predict(blank_rows).pi_high.iloc[0] == pytest.approx(new["pi_high"])


def test_random_folds_keep_each_group_together():
    analysis = build_analysis(FRAME, "y ~ x + (1 | school)", validate={"folds": 3})
    folds = pd.Series(analysis.validation.split.fold_indices)
    assert folds.groupby(FRAME.school).nunique().eq(1).all()
    assert analysis.validation_metrics["n"] == len(FRAME)


@pytest.mark.parametrize(
    ("setting", "value"),
    [("standard_errors", "HC1"), ("box_cox", True), ("best_subsets", True)],
)
def test_unsupported_setting_is_an_error(setting, value):
    message = capture_error_message(FRAME, "y ~ x + (1 | school)", **{setting: value})
    assert setting in message
    assert "linear mixed model" in message


def test_estimation_needs_a_random_term_and_statsmodels_made_no_fit():
    assert "needs a linear model with a random term" in capture_error_message(
        FRAME, "y ~ x", estimation="ml"
    )
    with pytest.raises(reportgen.ReportError, match="a fit made by statsmodels"):
        reportgen.analyze(FRAME, "y ~ x + (1 | school)").to_statsmodels()


def test_drift_alert_is_an_error():
    with pytest.raises(reportgen.ReportError, match="drift tests cannot score"):
        _ = build_analysis(FRAME, "y ~ x + (1 | school)", fail_on="drift").model


@pytest.mark.slow
def test_report_of_each_by_group_verifies(tmp_path):
    FRAME.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "c.yaml").write_text(
        "data: data.csv\nformula: y ~ x + (1 | school)\nestimation: ml\nby: g\nwhere: g != 'c'\n"
        "sections: [overview]\noutput: '{group}.pdf'"
    )
    reportgen.run(tmp_path / "c.yaml")
    assert run_cli("verify", "b.pdf", "--data", "data.csv", cwd=tmp_path).returncode == 0


@pytest.mark.slow
def test_every_format_is_written(tmp_path):
    result = reportgen.analyze(FRAME, "y ~ x * g + (x | school)", style="apa", steps=["x"])
    for suffix in OUTPUT_SUFFIXES:
        assert result.save(tmp_path / f"report{suffix}").stat().st_size > 500
    words = (tmp_path / "report.md").read_text().replace("|", " ").split()
    assert {"nan", "None", "inf"}.isdisjoint(word.strip(".,;()") for word in words)


def test_main_effect_has_the_error_df_of_its_term():
    frame = FRAME.assign(
        a=np.resize(list("pqr"), len(FRAME)), b=FRAME.school.rank(method="dense") % 3
    )
    model = compute_results(frame, "y ~ a * C(b) + (1 | school)")["model"]
    expected = extract_field(model["fixed_effect_tests"], "df_denominator")
    assert extract_field(model["effect_tests"], "df_denominator") == pytest.approx(
        expected, rel=1e-7
    )
