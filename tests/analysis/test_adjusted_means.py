"""Means that average over the fitted rows, against R and against brute force."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special

from reportgen.analysis.effects import quadrature
from reportgen.analysis.effects.averages import AveragePredictions, AverageSlopes
from reportgen.analysis.effects.marginal import AverageDerivatives
from reportgen.analysis.effects.population import Population
from reportgen.analysis.effects.standardization import StandardizedMeans
from reportgen.analysis.effects.transforms import Differences
from reportgen.immutable import immutable
from reportgen.models.mean_function import MeanFunction
from tests.support import (
    ROOT,
    assert_contains,
    build_analysis,
    build_test_report,
    compute_results,
    extract_prose,
)

DATA = pd.read_csv(ROOT / "tests/reference/glm.csv")
DATA["h"] = np.where(DATA["site"] <= 8, "p", "q")
R = json.loads((ROOT / "tests/reference/means.json").read_text())
LEVEL_POINTS = [{"g": 0}, {"g": 1}, {"g": 2}]


def fit_statsmodels(formula, family, frame=DATA):
    distribution = sm.families.Binomial() if family == "logistic" else sm.families.Gaussian()
    return smf.glm(formula.replace("log(", "np.log("), frame, family=distribution).fit(tol=1e-12)


def select_level_p(design):
    return design.get_level_codes(design.formula.terms[1].variables[0].key) == 0


@pytest.mark.parametrize("interpolates", [False, True])
@pytest.mark.parametrize("name", R)
def test_means_and_ratios_match_r(name, interpolates, monkeypatch):
    if interpolates:
        monkeypatch.setattr(quadrature, "_FIXED_COST", -np.inf)
    case = R[name]
    model = compute_results(DATA, case["formula"], **case["options"])["model"]
    for key, expected_rows in case["model"].items():
        for expected in expected_rows:
            labels = {k: expected[k] for k in ("variable", "level", "at") if k in expected}
            (actual,) = (row for row in model[key] if all(row[k] == labels[k] for k in labels))
            assert_contains(actual, expected, 1e-6)


@pytest.mark.parametrize(("response", "family"), [("visits", "linear"), ("ill", "logistic")])
@pytest.mark.parametrize(
    "terms",
    [
        "g + h + x + I(x**2)",
        "g*h*b + x",
        "0 + g:h + x:z + h:x",
        "g*log(z) + I(z*x) + h",
        "g*b + I((h == 'p') * b) + I(x > 50)",
        "C(g, Sum)*x + h*bs(z, df=4)",
    ],
)
def test_all_observed_means_match_counterfactual_predictions(terms, response, family):
    formula = f"{response} ~ {terms}"
    effects = build_analysis(DATA, formula, family=family).effects
    estimand_class = StandardizedMeans if family == "logistic" else AveragePredictions
    expected = fit_statsmodels(formula, family)
    for name, values, labels in (("g", range(3), "abc"), ("x", (41.0, 60.0), (41.0, 60.0))):
        points = [{name: value} for value in values]
        estimand = estimand_class(effects.population, points, holds_interacting=False)
        assert_allclose(
            estimand.evaluate(effects.model).values,
            [expected.predict(DATA.assign(**{name: label})).mean() for label in labels],
            rtol=1e-6,
        )


@pytest.mark.parametrize("formula", ["visits ~ g*h + h*x", "ill ~ g*h + h*x"])
def test_cell_mean_is_the_same_under_both_factors(formula):
    family = "logistic" if formula.startswith("ill") else "linear"
    means = compute_results(DATA, formula, family=family)["model"]["means"]
    (first,) = (m for m in means if m["level"] == "b" and m["at"] == {"h": "q"})
    (second,) = (m for m in means if m["level"] == "q" and m["at"] == {"g": "b"})
    assert first["estimate"] == pytest.approx(second["estimate"])


def test_contrast_of_a_linear_model_is_the_difference_of_its_means():
    model = compute_results(DATA, "visits ~ g*h + h*log(z) + g*x + b")["model"]
    means = {(m["level"], str(m["at"])): m["estimate"] for m in model["means"]}
    for contrast in model["contrasts"]:
        level, versus = (means[contrast[key], str(contrast["at"])] for key in ("level", "versus"))
        assert contrast["estimate"] == pytest.approx(level - versus)


@pytest.mark.parametrize("formula", ["visits ~ g*x + h + log(z)", "ill ~ g*h + x"])
def test_balanced_means_change_no_contrast_slope_or_test(formula):
    family = "logistic" if formula.startswith("ill") else "linear"
    observed, balanced = (
        compute_results(DATA, formula, family=family, marginal_means=setting)["model"]
        for setting in ("observed", "balanced")
    )
    assert observed.pop("means") != balanced.pop("means")
    assert observed == balanced


def test_subgroup_estimands_are_evaluated_on_the_rows_of_a_refit():
    formula = "visits ~ g + h + g:x + h:x + I(x**2) + g:z"
    effects = build_analysis(DATA, formula).effects
    subgroup = Population(effects.grid, select_level_p)
    refit = effects.model.refit_without_rows(np.arange(40))
    expected = fit_statsmodels(formula, "linear", DATA[40:])
    rows = DATA[40:].query("h == 'p'")

    def predict_mean(**values):
        return expected.predict(rows.assign(**values)).mean()

    means = AveragePredictions(subgroup, LEVEL_POINTS, holds_interacting=False)
    contrast = Differences(means, np.array([2]), np.array([0])).evaluate(refit)
    assert contrast.values == pytest.approx([predict_mean(g="c") - predict_mean(g="a")])
    slope = AverageSlopes(subgroup, ["x"]).evaluate(refit)
    assert slope.values == pytest.approx(
        [predict_mean(x=rows.x + 0.5) - predict_mean(x=rows.x - 0.5)]
    )


def test_standardized_means_are_evaluated_on_the_rows_of_a_refit():
    effects = build_analysis(DATA, "ill ~ g + x", family="logistic").effects
    refit = effects.model.refit_without_rows(np.arange(40))
    expected = fit_statsmodels("ill ~ g + x", "logistic", DATA[40:])
    assert StandardizedMeans(effects.population, LEVEL_POINTS).evaluate(refit).values == (
        pytest.approx([expected.predict(DATA[40:].assign(g=level)).mean() for level in "abc"])
    )


@immutable
class AttenuatedProbability(MeanFunction):
    def evaluate(self, eta, order=0):
        p = special.expit(eta / 2)
        return (p, p * (1 - p) / 2, p * (1 - p) * (1 - 2 * p) / 4)[order]


def test_estimands_use_the_supplied_mean_function():
    effects = build_analysis(DATA, "ill ~ g + x", family="logistic").effects
    expected = fit_statsmodels("ill ~ g + x", "logistic")
    options = {"get_mean_function": lambda _: AttenuatedProbability()}

    def predict_mean(**values):
        return special.expit(expected.predict(DATA.assign(**values), which="linear") / 2).mean()

    means = StandardizedMeans(effects.population, LEVEL_POINTS, **options)
    assert means.evaluate(effects.model).values == pytest.approx([predict_mean(g=v) for v in "abc"])
    slope = AverageDerivatives(effects.population, ["x"], **options).evaluate(effects.model)
    difference = predict_mean(x=DATA.x + 5e-4) - predict_mean(x=DATA.x - 5e-4)
    assert slope.values == pytest.approx([difference / 1e-3])


@pytest.mark.parametrize("reference", ["a", "c"])
@pytest.mark.parametrize("response", ["spared", "I(1 - spared)"])
def test_separated_level_has_its_limiting_mean_for_any_reference(response, reference):
    options = {"family": "logistic", "variables": {"g": {"reference": reference}}}
    means = compute_results(DATA, f"{response} ~ g + h + x", **options)["model"]["means"]
    for expected in R["no_events"]["model"]["means"]:
        (actual,) = (mean for mean in means if mean["level"] == expected["level"])
        risk = actual["response"] if response == "spared" else 1 - actual["response"]
        assert risk == pytest.approx(expected["response"], rel=1e-5)


def test_mean_that_depends_on_opposite_infinite_coefficients_is_not_estimable():
    frame = DATA.query("g != 'c' or h != 'p'")
    frame = frame.assign(event=np.where(frame.h == "p", 1, frame.spared))
    means = compute_results(frame, "event ~ g + h + x", family="logistic")["model"]["means"]
    assert {mean["response"] for mean in means if mean["level"] in ("c", "p")} == {None}


@pytest.mark.parametrize("formula", ["visits ~ g*h + x", "ill ~ g*h + x"])
def test_mean_that_needs_an_empty_cell_is_not_estimable(formula):
    frame = DATA.query("g != 'b' or h != 'p'")
    family = "logistic" if formula.startswith("ill") else "linear"
    means = compute_results(frame, formula, family=family)["model"]["means"]
    assert [m["level"] for m in means if not m["at"] and m["estimate"] is None] == ["b", "p"]


def test_level_without_events_is_counted_in_the_overview():
    frame = DATA.assign(ward=np.where(DATA.g == "c", "c", DATA.g + DATA.h))
    prose = extract_prose(build_test_report(frame, "spared ~ ward + x", family="logistic"))
    assert "its 5 levels" in prose
    assert "from 0% for c" in prose
