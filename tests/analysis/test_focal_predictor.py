"""The focal predictor, against counterfactual predictions from statsmodels' formula interface."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf

from tests.support import (
    assert_contains,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_prose,
)


@pytest.fixture(scope="module")
def trial():
    rng, row_count = np.random.default_rng(7), 240
    frame = pd.DataFrame(
        {
            "arm": rng.choice(["control", "drug"], row_count),
            "dose": rng.choice(["high", "low", "none"], row_count),
            "site": rng.choice(["east", "north", "west"], row_count, p=[0.6, 0.3, 0.1]),
            "age": rng.uniform(30, 80, row_count),
            "noise": rng.normal(size=row_count),
            "years": rng.uniform(1, 4, row_count),
            "clinic": np.repeat([f"c{i}" for i in range(20)], 12),
        }
    )
    frame["treated"] = treated = (frame.arm == "drug").astype(int)
    frame["y"] = 0.1 * frame.age - 2 * treated + rng.normal(size=row_count)
    frame["y"] += np.repeat(rng.normal(size=20), 12)
    frame["unequal"] = frame.y + 0.15 * treated * frame.age
    frame["event"] = rng.binomial(1, 1 / (1 + np.exp(2 + treated - 0.04 * frame.age)))
    frame["visits"] = rng.poisson(frame.years * np.exp(0.01 * frame.age - 0.4 * treated))
    return frame


def build_matrix(fit, frame, **settings):
    formula = fit.model.formula.split("~")[1]
    design_info = patsy.dmatrix(formula, frame).design_info
    return np.asarray(patsy.dmatrix(design_info, frame.assign(**settings)))


def compute_contrast(fit, row):
    return {"estimate": row @ fit.params, "std_error": np.sqrt(row @ fit.cov_params() @ row)}


@pytest.mark.parametrize("marginal_means", ["observed", "balanced"])
def test_means_and_contrasts_average_interacting_columns_as_observed(trial, marginal_means):
    formula = "y ~ arm * (site + age)"
    results = compute_results(trial, formula, focal_predictor="arm", marginal_means=marginal_means)
    fit = smf.ols(formula, trial).fit()
    control, drug = (build_matrix(fit, trial, arm=a).mean(axis=0) for a in ("control", "drug"))
    expected = compute_contrast(fit, drug - control)
    assert_contains(results["model"]["means"][1], compute_contrast(fit, drug))
    assert_contains(results["model"]["contrasts"][0], expected)
    focal = results["focal_effect"]
    assert_contains(focal["adjusted"], [expected])
    crude = compute_contrast(smf.ols("y ~ arm", trial).fit(), np.array([0, 1]))
    assert_contains(focal["crude"], [crude])
    groups = trial.groupby("arm").y
    assert_contains(focal["levels"], [{"n": len(y), "observed_mean": y.mean()} for _, y in groups])


def test_slope_is_the_mean_derivative(trial):
    results = compute_results(trial, "y ~ age * site + I(age**2)", focal_predictor="age")
    fit = smf.ols("y ~ age * site + I(age**2)", trial).fit()
    above, below = (build_matrix(fit, trial, age=trial.age + step) for step in (0.5, -0.5))
    expected = compute_contrast(fit, (above - below).mean(axis=0))
    assert_contains(results["model"]["slopes"][0], expected, 1e-5)


def test_logged_predictor_has_the_exact_effect_of_its_multiplier(trial):
    results = compute_results(trial, "y ~ log(age) + arm", focal_predictor="age")
    (change,) = results["focal_effect"]["adjusted"]
    coefficient = smf.ols("y ~ np.log(age) + arm", trial).fit().params["np.log(age)"]
    assert change["estimate"] == pytest.approx(coefficient * np.log(change["multiplier"]))


def test_observed_rate_is_events_over_exposure(trial):
    formula = "visits ~ treated + age + offset(log(years))"
    results = compute_results(trial, formula, focal_predictor="treated", family="poisson")
    focal, totals = results["focal_effect"], trial.groupby("treated")[["visits", "years"]].sum()
    rates = (totals.visits / totals.years).to_numpy()
    assert [level["observed_mean"] for level in focal["levels"]] == pytest.approx(rates)
    assert focal["crude"][0]["estimate"] == pytest.approx(np.log(rates[1] / rates[0]))


def test_levels_are_compared_with_the_reference(trial):
    variables = {"dose": {"reference": "none"}}
    results = compute_results(trial, "y ~ dose + age", focal_predictor="dose", variables=variables)
    coefficients = smf.ols("y ~ C(dose, Treatment('none')) + age", trial).fit().params
    expected = [
        {"level": level, "versus": "none", "estimate": coefficients.iloc[i]}
        for i, level in enumerate(["high", "low"], 1)
    ]
    assert_contains(results["focal_effect"]["adjusted"], expected)


def test_mixed_model_keeps_its_random_effects_in_the_crude_fit(trial):
    results = compute_results(trial, "y ~ arm + age + (1 | clinic)", focal_predictor="arm")
    for key, formula in (("crude", "y ~ arm"), ("adjusted", "y ~ arm + age")):
        expected = smf.mixedlm(formula, trial, groups="clinic").fit().params["arm[T.drug]"]
        assert results["focal_effect"][key][0]["estimate"] == pytest.approx(expected, 1e-3)


def test_absorbed_effects_stay_in_the_crude_fit(trial):
    results = compute_results(trial, "y ~ arm + age | clinic", focal_predictor="arm")
    for key, formula in (("crude", "y ~ arm + clinic"), ("adjusted", "y ~ arm + age + clinic")):
        expected = smf.ols(formula, trial).fit().params["arm[T.drug]"]
        assert results["focal_effect"][key][0]["estimate"] == pytest.approx(expected)


def test_null_result_leads_and_covariates_have_no_sentences(trial):
    results = compute_results(trial, "y ~ age + arm + noise", focal_predictor="noise")
    first = results["findings"][0]
    assert (first["kind"], first["variable"]) == ("focal_effect", "noise")
    assert "not significant, p = " in first["text"].replace("\xa0", " ")
    assert not {"age", "arm"} & {finding["variable"] for finding in results["findings"]}


def test_apa_results_state_the_focal_effect_before_the_fit(trial):
    report = build_test_report(trial, "y ~ age + arm", focal_predictor="arm", style="apa")
    paragraph = extract_prose(report).split("regression (")[1]
    assert paragraph.index("drug − control was significant") < paragraph.index("²")


def test_unequal_slopes_are_reported(trial):
    results = compute_results(trial, "unequal ~ arm + age + noise", focal_predictor="arm")
    expected = smf.ols("unequal ~ arm * age + noise", trial).fit().tvalues["arm[T.drug]:age"] ** 2
    assert results["focal_effect"]["modification_tests"][0]["f_value"] == pytest.approx(expected)
    names = [f["variable"] for f in results["findings"] if f["kind"] == "omitted_interaction"]
    assert names == ["arm", "age"]


def test_selection_keeps_the_focal_predictor(trial):
    results = compute_results(
        trial, "y ~ age + noise", focal_predictor="noise", selection={"method": "backward"}
    )
    assert results["focal_effect"]["variable"] == "noise"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("arm", "not in the formula"), ("y", "is the response"), ("clinic", "has no coefficient")],
)
def test_focal_predictor_must_be_in_a_term(trial, name, expected):
    assert expected in capture_error_message(trial, "y ~ age | clinic", focal_predictor=name)


def test_condition_leads_with_its_jump(trial):
    results = compute_results(trial, "y ~ I(noise > 0) + age", focal_predictor="noise")
    expected = smf.ols("y ~ I(noise > 0) + age", trial).fit().params.iloc[1]
    assert f"y is {abs(expected):.2f} " in results["findings"][0]["text"]


@pytest.mark.parametrize("method", ["dunnett", "holm"])
def test_answer_names_the_adjustment(trial, method):
    results = compute_results(
        trial, "y ~ dose + age", focal_predictor="dose", multiple_comparisons=method
    )
    assert f"{method.capitalize()}’s method" in results["findings"][0]["text"]


def test_focal_predictor_is_the_arm_of_repeated_measures(trial):
    subjects = np.repeat(np.arange(80), 3)
    frame = trial.assign(id=subjects, time=np.tile(list("abc"), 80))
    frame = frame.assign(
        sex=np.where(subjects % 2, "f", "m"), arm=np.where(subjects < 40, "p", "q")
    )
    repeated = {"subject": "id", "time": "time"}
    results = compute_results(
        frame, "y ~ (sex + arm) * time", focal_predictor="arm", repeated=repeated
    )
    names = [f["variable"] for f in results["findings"] if f["kind"] == "visit_differences"]
    assert names == ["arm"]
