"""Logistic and count models against R (tests/reference/make_glm.R), and their edge cases."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import reportgen
from reportgen.models.glm import newton
from tests.parameters import limit_examples
from tests.support import (
    ROOT,
    assert_contains,
    build_analysis,
    capture_error_message,
    compute_results,
    extract_field,
    join_notices,
)

DATA = pd.read_csv(ROOT / "tests/reference/glm.csv")
R = json.loads((ROOT / "tests/reference/glm.json").read_text())
LOGISTIC, POISSON = {"family": "logistic"}, {"family": "poisson"}
MODELS = {
    "logistic": ("ill ~ x + g + b", LOGISTIC),
    "weighted": ("ill ~ x + g + b", LOGISTIC | {"weights": "w", "standard_errors": "classical"}),
    "trials": ("hits ~ x + g + b", {"trials": "tried"}),
    "curved": ("ill ~ x + x^2 + g + b + log(z)", LOGISTIC),
    "poisson": ("falls ~ x + g + b + offset(log(years))", POISSON),
    "negative_binomial": ("visits ~ x + g + b", {"family": "negative_binomial"}),
}


def analyze_model(name, **extra_options):
    formula, options = MODELS[name]
    return reportgen.analyze(DATA, formula, **options, **extra_options)


@pytest.mark.parametrize("name", MODELS)
def test_fit_matches_r(name):
    actual, expected = analyze_model(name), R[name]
    model = actual.results["model"]
    assert_contains(model, expected["model"], 1e-6)
    assert_contains(model["marginal_effects"][:4], expected["marginal"], 1e-5)
    assert_contains(actual.rows[:6].to_dict("list"), expected["rows"], 1e-6)
    if "auc" not in model["summary"]:
        assert model["summary"]["dispersion"] == pytest.approx(expected["dispersion"])
    assert actual.anova["chi_square"].tolist() == extract_field(
        model["analysis_of_deviance"], "chi_square"
    )


@pytest.mark.parametrize("name", ["weighted", "trials", "poisson", "negative_binomial"])
def test_robust_errors_match_r_sandwich(name):
    (formula, options), settings = MODELS[name], {"cluster": {"cluster": "site"}, "hac": {"hac": 3}}
    for kind, expected in R[name]["errors"].items():
        errors = settings.get(kind, kind)
        actual = build_analysis(
            DATA, formula, **options | {"standard_errors": errors}
        ).inference.coefficients
        assert actual.std_error == pytest.approx(expected, rel=1e-6), kind
        assert actual.statistic_symbol == "z"


def test_theta_auc_and_deleted_residuals_match_r():
    assert analyze_model("negative_binomial").results["model"]["summary"]["theta"] == pytest.approx(
        R["theta"]
    )
    actual = analyze_model("logistic")
    assert actual.results["model"]["summary"]["auc"] == pytest.approx(R["auc"])
    assert actual.rows["deleted_residual"][:6].tolist() == pytest.approx(R["deleted"])


def test_auc_counts_identical_rows_as_ties():
    proportion = DATA.groupby("ill")["b"].mean()
    actual = compute_results(DATA, "ill ~ b", **LOGISTIC)["model"]["summary"]["auc"]
    assert actual == pytest.approx(0.5 + abs(proportion[1] - proportion[0]) / 2)


@pytest.mark.parametrize("kind", ["II", "III"])
def test_term_tests_match_r_car(kind):
    actual = reportgen.analyze(DATA, "ill ~ x*g + b", adjusted_ss=kind, **LOGISTIC).anova
    assert actual["chi_square"][["x", "g", "x:g", "b"]].tolist() == pytest.approx(R[kind])


def test_large_table_gets_the_same_fit_and_wald_tests(monkeypatch):
    monkeypatch.setattr(newton, "_MAX_SAMPLED_CELLS", 0)
    monkeypatch.setattr("reportgen.inference.likelihood_ratio.MAX_REFIT_COST", 0)
    model = analyze_model("logistic").results["model"]
    assert_contains(model["coefficients"], R["logistic"]["model"]["coefficients"], 1e-6)
    assert model["term_tests"] == "wald"
    z = model["coefficients"][1]["z_value"]
    assert model["analysis_of_deviance"][0]["chi_square"] == pytest.approx(z * z)


@pytest.mark.parametrize("name", MODELS)
def test_to_statsmodels_returns_standard_results(name):
    actual = analyze_model(name)
    exported, expected = actual.to_statsmodels(), R[name]["model"]
    assert exported.bse.tolist() == pytest.approx(
        extract_field(expected["coefficients"], "std_error")
    )
    assert exported.llf == pytest.approx(expected["summary"]["log_likelihood"])
    assert exported.model.fit().params.tolist() == pytest.approx(exported.params.tolist(), rel=1e-4)
    assert "g[b]" in str(exported.summary())


@pytest.mark.parametrize("name", MODELS)
def test_sensitivity_refit_matches_a_fit_with_the_rows_excluded(name):
    actual = analyze_model(name).results["sensitivity"]
    refit = analyze_model(name, exclude_rows=actual["rows"]).results["model"]
    assert_contains(refit["coefficients"], actual["coefficients"], 1e-6)
    assert_contains(refit["summary"], actual["summary"], 1e-6)


def test_frequencies_match_repeated_rows():
    repeated = compute_results(DATA.loc[DATA.index.repeat(DATA["w"])], "ill ~ x + g", **LOGISTIC)[
        "model"
    ]
    actual = compute_results(DATA, "ill ~ x + g", frequencies="w", **LOGISTIC)["model"]
    for key in ("summary", "coefficients", "marginal_effects", "analysis_of_deviance"):
        assert_contains(actual[key], repeated[key])


@pytest.mark.parametrize(
    ("values", "options", "event", "sign"),
    [
        (["no", "yes"], {}, "yes", 1),
        (["no", "yes"], {"variables": {"ill": {"reference": "yes"}}}, "no", -1),
        ([1, 2], {"variables": {"ill": {"reference": 1}}, **LOGISTIC}, "2", 1),
    ],
)
def test_event_is_the_non_reference_level(values, options, event, sign):
    frame, validation = DATA.assign(ill=np.array(values)[DATA["ill"]]), {"holdout": "site > 24"}
    actual = compute_results(frame, "ill ~ x + g + b", validate=validation, **options)
    expected = extract_field(R["logistic"]["model"]["coefficients"], "estimate")
    assert extract_field(actual["model"]["coefficients"], "estimate") == pytest.approx(
        sign * np.array(expected)
    )
    assert actual["model"]["event"] == event
    assert_contains(
        actual["validation"], analyze_model("logistic", validate=validation).results["validation"]
    )


def test_validation_scales_predictions_by_trials():
    test = DATA.query("site > 24")
    fit = reportgen.analyze(DATA.query("site <= 24"), "hits ~ x + g + b", trials="tried")
    errors = test["hits"] - test["tried"] * fit.predict(test)["prediction"]
    actual = analyze_model("trials", validate={"holdout": "site > 24"}).results["validation"]
    assert actual["mae"] == pytest.approx(errors.abs().mean())


@pytest.mark.parametrize("method", ["backward", "forward", "stepwise"])
def test_selection_by_bic_matches_r_step(method):
    selection = {"method": method, "criterion": "bic"}
    actual = compute_results(DATA, "ill ~ x + g + b + z + years", selection=selection, **LOGISTIC)
    assert actual["model"]["terms"] == np.atleast_1d(R["by_bic"]).tolist()


def test_selection_by_p_uses_the_likelihood_ratio():
    selection = {"method": "backward", "alpha_remove": 1e-9}
    first = analyze_model("logistic", selection=selection).results["selection"]["steps"][0]
    tests = extract_field(R["logistic"]["model"]["analysis_of_deviance"], "chi_square")
    assert first["chi_square"] == pytest.approx(tests["xgb".index(first["term"])])


def test_level_without_events_has_the_only_null_estimate():
    actual = compute_results(DATA, "spared ~ x + g", **LOGISTIC)
    model, expected = actual["model"], R["separated"]
    assert extract_field(model["coefficients"], "estimate") == pytest.approx(
        [*expected["estimate"], None]
    )
    assert model["summary"]["deviance"] == pytest.approx(expected["deviance"])
    assert model["summary"]["n"] == len(DATA)
    assert [e["std_error"] is None for e in model["marginal_effects"]] == [False, False, True]
    assert "where g is c have no events" in join_notices(actual)


def test_reference_level_without_events_is_kept_with_a_notice():
    actual = compute_results(
        DATA, "spared ~ x + g", variables={"g": {"reference": "c"}}, **LOGISTIC
    )
    _, slope, difference = R["separated"]["estimate"]
    model = actual["model"]
    assert extract_field(model["coefficients"], "estimate") == pytest.approx(
        [None, slope, None, None]
    )
    assert extract_field(model["contrasts"], "estimate") == pytest.approx([difference, None, None])
    assert "The reference of g is such a level" in join_notices(actual)


def find_separable_rows(x, y):
    """Return a mask of the largest set of rows of `x` that one direction separates by `y`."""
    signed, (n, width) = x * (2 * y - 1)[:, None], x.shape
    cost, bounds = np.r_[np.zeros(width), -np.ones(n)], [(None, None)] * width + [(0, 1)] * n
    return linprog(cost, np.c_[-signed, np.eye(n)], np.zeros(n), bounds=bounds).x[width:] > 0.5


@limit_examples(60)
@given(st.integers(0, 10_000), st.integers(10, 40))
def test_separated_rows_match_linear_programming(seed, n):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.integers(-3, 4, n), "g": np.resize(list("abc"), n)})
    eta = frame["x"] * rng.uniform(0, 2) + np.resize(rng.normal(0, 3, 3), n)
    frame["y"] = np.r_[0, 1, (rng.logistic(size=n) < eta)[2:]]
    x = np.c_[frame["x"], pd.get_dummies(frame["g"])].astype(float)
    expected = find_separable_rows(x, frame["y"].to_numpy())
    # In so few rows, a repeated -3 can resemble a missing-value code.
    options = {"variables": {"x": {"missing": []}}, **LOGISTIC}
    if expected.all():
        assert "complete separation" in capture_error_message(frame, "y ~ x + g", **options)
    else:
        actual = build_analysis(frame, "y ~ x + g", **options).model.separated_mask
        assert (actual == expected).all()


def test_events_computed_from_shares_are_rounded_to_counts():
    frame = pd.DataFrame({"arm": ["a", "b"], "share": [0.07, 0.57], "tried": [100, 100]})
    frame["hits"] = frame["share"] * frame["tried"]
    assert (frame["hits"] % 1 != 0).all()
    actual = compute_results(frame, "hits ~ arm", trials="tried")["model"]["coefficients"][1]
    assert actual["ratio"] == pytest.approx((57 / 43) / (7 / 93))


def test_extreme_predictor_value_is_not_separation():
    frame = pd.concat([DATA, DATA[:1].assign(x=5000, ill=1)])
    actual = compute_results(frame, "ill ~ x + g + b", **LOGISTIC)
    assert_contains(actual["model"]["coefficients"], R["logistic"]["model"]["coefficients"], 1e-6)
    assert not actual["notices"]


def test_saturated_model_gives_the_sample_odds_ratio():
    frame = pd.DataFrame({"arm": ["a", "b"], "hits": [10, 30], "tried": [50, 60]})
    actual = compute_results(frame, "hits ~ arm", trials="tried")["model"]["coefficients"][1]
    assert actual["ratio"] == pytest.approx(4)
    assert actual["std_error"] == pytest.approx(np.sqrt(1 / 10 + 1 / 40 + 2 / 30))


def test_negative_binomial_falls_back_to_poisson_without_overdispersion():
    actual = compute_results(DATA, "w ~ x", family="negative_binomial")
    assert_contains(
        actual["model"]["summary"], compute_results(DATA, "w ~ x", **POISSON)["model"]["summary"]
    )
    assert "no overdispersion" in join_notices(actual)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("tried ~ x", LOGISTIC, f"is {DATA['tried'][0]} in row 1 "),
        (
            "z ~ x",
            {"family": "negative_binomial"},
            f"whole number, and is {DATA['z'][0]} in row 1 ",
        ),
        ("I(w - 2) ~ x", POISSON, "cannot be negative, and is -1 in row"),
        ("hits ~ x", {"trials": "w"}, "more events than trials"),
        ("ill ~ x", {"trials": "z"}, "must count trials"),
        ("hits ~ x", {"trials": "tried", **POISSON}, "only a logistic model has trials"),
        ("ill ~ x", {"family": "binomial"}, "family: logistic"),
        ("cbind(hits, tried - hits) ~ x", {}, "`trials`"),
        ("g ~ x", {}, "3 categories"),
        ("g ~ x", {"where": "g != 'a'", "family": "linear"}, "family: logistic"),
        ("I(b > ill) ~ x + b + ill", LOGISTIC, "b and ill together predict"),
        ("falls ~ x + offset(200 * years)", POISSON, "does not converge"),
        (
            "falls ~ x",
            {"box_cox": True, **POISSON},
            "which a Poisson model (`family: poisson`) does not have",
        ),
        (
            "ill ~ x",
            {"best_subsets": True, **LOGISTIC},
            "which a logistic model (`family: logistic`) does not have",
        ),
        ("spared ~ g", {"hypotheses": ["g[c] = 0"], **LOGISTIC}, "no finite estimate"),
        ("ill ~ x | site", LOGISTIC, "cannot absorb factors"),
    ],
)
def test_input_incompatible_with_the_family_is_rejected(formula, options, message):
    assert message in capture_error_message(DATA, formula, **options)
