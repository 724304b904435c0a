"""Focal, unadjusted and subgroup effects and their adjustments, against R (make_focal.R)."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from reportgen import analyze
from reportgen.document.plots import Figure
from tests.support import assert_contains, build_test_report, compute_results, extract_field

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "reference"
MODELS = {
    "linear": ("y ~ arm + sex + age", {}, 1e-7),
    "logistic": ("event ~ arm + sex + age", {"family": "logistic"}, 1e-5),
    "mixed": ("y ~ arm + sex + age + (1 | id)", {}, 1e-3),
    "mixed_logistic": (
        "event ~ arm + sex + age + (1 | id)",
        {"family": "logistic", "quadrature": 15},
        5e-3,
    ),
}


@pytest.fixture(scope="module")
def trial():
    return pd.read_csv(REFERENCE_DIRECTORY / "focal.csv")


@pytest.fixture(scope="module")
def reference():
    return json.loads((REFERENCE_DIRECTORY / "focal.json").read_text())


@pytest.mark.parametrize("method", ["tukey", "dunnett", "holm", "bonferroni", "none"])
def test_comparisons_match_emmeans_and_multcomp(trial, reference, method):
    contrasts = analyze(trial, "y ~ arm + age", multiple_comparisons=method).contrasts
    expected = pd.DataFrame(reference["comparisons"][method])
    tolerance = 1e-3 if method == "dunnett" else 1e-6
    np.testing.assert_allclose(contrasts[expected.columns], expected, atol=tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_crude_adjusted_and_subgroup_effects_match_r(trial, reference, name):
    formula, options, tolerance = MODELS[name]
    keys = {"unadjusted": True, "subgroups": ["sex"], "multiple_comparisons": "none"}
    results = compute_results(trial, formula, focal_predictor="arm", **keys, **options)
    (subgroup,) = results["subgroups"]
    actual = {
        "adjusted": results["focal_effect"]["adjusted"],
        "crude": results["focal_effect"]["crude"],
        "subgroup": subgroup["effects"],
        "interaction_p_value": subgroup["interaction"]["p_value"],
    }
    assert_contains(actual, reference["models"][name], tolerance)
    assert_contains(results["unadjusted"][:2], reference["models"][name]["crude"], tolerance)


def test_effect_is_averaged_over_interacting_columns(trial, reference):
    options = {"focal_predictor": "arm", "multiple_comparisons": "none"}
    results = compute_results(trial, "y ~ arm * sex + arm * age", **options)
    assert_contains(results["focal_effect"]["adjusted"], reference["averaged"], 1e-7)


@pytest.mark.parametrize(("focal", "key"), [("arm", "risks"), ("age", "quartile_risks")])
def test_standardized_risks_match_the_delta_method(trial, reference, focal, key):
    options = {"family": "logistic", "focal_predictor": focal}
    results = compute_results(trial, "event ~ arm * sex + age", **options)
    effect = results["focal_effect"]
    assert_contains(effect["mean_differences"][0], reference[key]["difference"], 1e-5)
    assert_contains(effect["log_mean_ratios"][0], reference[key]["log_ratio"], 1e-5)
    assert "percentage points" in results["findings"][0]["text"]


def test_average_over_visits_precedes_the_last_visit(trial, reference):
    options = {"repeated": {"subject": "id", "time": "visit"}, "subgroups": ["sex"]}
    results = compute_results(trial, "y ~ arm * visit", focal_predictor="arm", **options)
    assert_contains(results["focal_effect"]["adjusted"], reference["repeated"], 1e-4)
    assert extract_field(results["findings"], "kind")[:2] == ["focal_effect", "visit_differences"]


def test_subgroup_slope_of_a_logarithm_is_by_that_logarithm(trial, reference):
    result = analyze(trial, "y ~ log(dose)", focal_predictor="dose", subgroups=["sex"])
    np.testing.assert_allclose(result.subgroups.estimate, reference["log_subgroup"], 1e-7)


def test_modification_test_matches_anova(trial, reference):
    results = compute_results(trial, "y ~ arm + age", focal_predictor="arm")
    (test,) = results["focal_effect"]["modification_tests"]
    assert test["f_value"] == pytest.approx(reference["modification"])


def test_omitted_curve_is_not_reported_as_an_interaction(trial):
    frame = trial.assign(is_older=np.where(trial.age + 8 * np.log(trial.dose) > 55, "yes", "no"))
    frame["y"] += ((frame.age - 55) / 8) ** 2
    results = compute_results(frame, "y ~ is_older + age", focal_predictor="is_older")
    assert results["focal_effect"]["modification_tests"][0]["p_value"] < 0.001
    assert "omitted_interaction" not in extract_field(results["findings"], "kind")


@pytest.mark.parametrize("level_count", [8, 14])
def test_factor_of_many_levels_leads_with_its_extreme_comparisons(trial, level_count):
    frame = trial.assign(site=[f"s{i % level_count:02}" for i in range(len(trial))])
    means = frame.groupby("site").y.mean()
    text = compute_results(frame, "y ~ site", focal_predictor="site")["findings"][0]["text"]
    assert f"for {means[1:].idxmin()} than for s00" in text
    assert f"for {means[1:].idxmax()} than for s00" in text
    assert f"of {level_count - 1} comparisons" in text


def test_summary_states_the_focal_effect_before_the_coefficients(trial):
    lines = analyze(trial, "y ~ age + arm", focal_predictor="arm").summary().splitlines()
    assert lines[1].startswith("Comparing the levels of arm")


def test_forest_plot_has_columns_of_counts_and_interaction_tests(trial, reference):
    formula, options, _ = MODELS["logistic"]
    keys = {"focal_predictor": "arm", "subgroups": ["sex"], "sections": ["effects"]}
    (section,) = build_test_report(trial, formula, **keys, **options).sections
    figure = next(b for b in section.blocks if isinstance(b, Figure) and b.name == "subgroup-plot")
    columns = {column.header: column.texts for column in figure.panels[0].text_columns}
    events = trial[trial.arm == "b"].groupby("sex").event
    assert columns["arm: b"][1:] == tuple(f"{group.sum()}/{len(group)}" for _, group in events)
    p_value = reference["models"]["logistic"]["interaction_p_value"]
    assert columns["Interaction p"][0] == f"{p_value:.3f}"


def test_sensitivity_is_judged_by_the_adjusted_comparisons():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=20)
    errors = (errors - errors.mean()) / errors.std(ddof=1)
    frame = pd.DataFrame({"arm": np.repeat(list("abc"), 20), "y": np.tile(errors, 3)})
    frame["y"] += np.repeat([0, 0.55, 3], 20)
    frame.loc[20, "y"] += 5  # makes the coefficient of b significant, but not its Tukey comparison
    results = compute_results(frame, "y ~ arm", focal_predictor="arm")
    assert results["model"]["coefficients"][1]["p_value"] < 0.05
    assert results["focal_effect"]["adjusted"][0]["p_value"] > 0.05
    (text,) = (f["text"] for f in results["findings"] if f["kind"] == "sensitivity")
    assert "the conclusions on arm are the same" in text
