"""Two-stage least squares, its formula syntax, and the tests of its instruments."""

import json

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.diagnostics.instruments import InstrumentTests
from tests.support import (
    ROOT,
    assert_contains,
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    extract_prose,
)

DATA = pd.read_csv(ROOT / "tests/reference/instruments.csv")
EXPECTED = json.loads((ROOT / "tests/reference/instruments.json").read_text())
FORMULA = "y ~ x | d ~ z + u"
ROBUST = {"standard_errors": "HC1"}


def compute_tests(frame, formula, **options):
    return build_analysis(frame, formula, **options).diagnostics.get(InstrumentTests)


@pytest.mark.parametrize("case", EXPECTED["cases"], ids=lambda case: case["config"]["formula"])
def test_estimates_and_tests_match_fixest(case):
    assert_contains(compute_results(DATA, **case["config"])["model"], case["model"], 1e-6)


def test_interaction_matches_ivreg():
    expected = json.loads((ROOT / "tests/reference/ivreg.json").read_text())
    model = compute_results(DATA, "y ~ x | d + d:x ~ z + u + z:x")["model"]
    assert extract_field(model["coefficients"], "name") == ["Intercept", "d", "x", "d:x"]
    assert_contains(model, expected)


def test_robust_tests_match_their_regressions_in_r():
    instruments = compute_results(DATA, FORMULA, **ROBUST)["model"]["instruments"]
    assert_contains(instruments, EXPECTED["robust"])
    errors = build_analysis(DATA, FORMULA, standard_errors="HC3").inference.coefficients.std_error
    assert errors == pytest.approx(EXPECTED["hc3"])


def test_just_identified_model_has_no_sargan_test():
    results = compute_results(DATA, "y ~ x | d ~ z")
    assert results["model"]["instruments"]["sargan"] is None
    assert "overidentification" not in results["verdicts"]


@pytest.mark.parametrize("seed", range(4))
def test_anderson_rubin_set_holds_the_values_that_are_not_rejected(seed):
    rng = np.random.default_rng(seed)
    frame = DATA.assign(a=rng.normal(size=len(DATA)) + 0.05 * seed * DATA.z)
    options = {"standard_errors": {"cluster": "firm"}}
    intervals = compute_tests(frame, "y ~ x | d ~ a + noise", **options).anderson_rubin.intervals
    ends = [end for interval in intervals for end in interval if np.isfinite(end)]
    for value in [-50, 0, 50, *(end + shift for end in ends for shift in (-1e-3, 1e-3))]:
        shifted = frame.assign(y=frame.y - value * frame.d)
        inference = build_analysis(shifted, "y ~ x + a + noise", **options).inference
        is_accepted = inference.test_terms([[1, 2]])[0].p_value >= 0.05
        assert is_accepted == any(low < value < high for low, high in intervals)


def test_weak_instrument_is_a_warning():
    result = reportgen.analyze(DATA, "y ~ x | d ~ noise")
    assert result.results["verdicts"]["instrument_strength"] == "concern"
    assert result.results["model"]["instruments"]["anderson_rubin"]["ci_low"] is None
    assert "The instrument is weak" in result.summary()


def test_instruments_that_predict_two_columns_alike_are_weak():
    frame = DATA.assign(twin=DATA.d + DATA.noise)
    tests = compute_tests(frame, "y ~ x | d + twin ~ z + u")
    assert min(stage.test.statistic for stage in tests.first_stages) > 10
    assert tests.is_weak


def test_invalid_instrument_is_a_concern():
    for options in ({}, ROBUST):
        analysis = build_analysis(DATA.assign(y=DATA.y + DATA.u), FORMULA, **options)
        assert "overidentification" in analysis.check_results.concerns


def test_absorbed_factor_equals_its_dummies():
    rows = [{"x": 1, "d": 2, "firm": 4}]
    absorbed, dummies = (
        build_analysis(DATA, f"y ~ x {factor} | d ~ z + u", standard_errors="HC2", predict=rows)
        for factor in ("| firm", "+ C(firm)")
    )
    expected = dummies.inference.coefficients.std_error[1:3]
    assert absorbed.inference.coefficients.std_error == pytest.approx(expected)
    assert absorbed.predictions.mean.estimate == pytest.approx(dummies.predictions.mean.estimate)


def test_subgroups_instrument_the_interaction():
    results = compute_results(DATA, "y ~ 1 | d ~ z", focal_predictor="d", subgroups=["g"])
    expected = [np.cov(r.y, r.z)[0, 1] / np.cov(r.d, r.z)[0, 1] for _, r in DATA.groupby("g")]
    assert extract_field(results["subgroups"][0]["effects"], "estimate") == pytest.approx(expected)


def test_least_squares_is_not_nested_in_two_stages():
    analysis = build_analysis(DATA, FORMULA, compare={"plain": {"formula": "y ~ d + x"}})
    assert analysis.comparison.others[0].relation == "other instruments"


def test_export_has_the_same_errors():
    result = reportgen.analyze(DATA, FORMULA, weights="w")
    expected = extract_field(result.results["model"]["coefficients"], "std_error")
    assert list(result.to_statsmodels().bse) == pytest.approx(expected)


def test_report_has_no_least_squares_diagnostics():
    report = build_test_report(DATA, FORMULA)
    names = {section.name for section in report.sections}
    assert "instruments" in names
    assert names.isdisjoint({"residual_plots", "unusual"})
    assert "is estimated to make y" in extract_prose(report)
    model = compute_results(DATA, FORMULA)["model"]
    assert set(model["summary"]) == {"n", "s"}
    assert {"anova", "unusual"}.isdisjoint(model)


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("y ~ d + x | z + x", {}, "write y ~ x | d ~ z."),
        ("y ~ d + log(w) | z + u + log(w)", {}, "write y ~ log(w) | d ~ z + u."),
        ("y ~ x | d | z", {}, "write y ~ x | d ~ z."),
        ("y ~ x | d + e ~ z", {}, "too few instruments"),
        ("y ~ x | firm | d ~ I(firm > 9)", {}, "too few instruments"),
        ("y ~ x | d ~ x", {}, "every instrument is also a predictor"),
        ("y ~ d^2 | d ~ z", {}, "is also in an exogenous predictor"),
        ("y ~ x | d ~ y", {}, "is the response and also a predictor"),
        ("y ~ x | d ~ z | firm", {}, "the instruments come last"),
        ("w ~ x | d ~ z", {"family": "gamma"}, "instruments need a linear model"),
        ("y ~ x + (1 | firm) | d ~ z", {}, "cannot be combined with random terms"),
    ],
)
def test_invalid_formula_is_an_error(formula, options, expected):
    assert expected in capture_error_message(DATA, formula, **options)


@pytest.mark.slow
def test_checks_and_anderson_rubin_hold_their_level():
    rng, concern_count, miss_count = np.random.default_rng(3), 0, 0
    for _ in range(60):
        z, u, confounder, noise = rng.normal(size=(4, 200))
        d = 0.05 * z + confounder + noise
        frame = pd.DataFrame({"z": z, "u": u, "d": d, "e": d + z + u})
        frame = frame.assign(y=d + confounder, outcome=frame.e + confounder)
        miss_count += (
            compute_tests(frame, "y ~ 1 | d ~ z + u").anderson_rubin.test(1).p_value < 0.05
        )
        analysis = build_analysis(frame, "outcome ~ 1 | e ~ z + u")
        concern_count += bool(analysis.check_results.concerns)
    assert miss_count <= 8
    assert concern_count <= 5
