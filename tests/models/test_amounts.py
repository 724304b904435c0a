"""Gamma models, and Poisson models of fractional amounts or with absorbed factors."""

import json

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.data.dataset import NumericColumn
from reportgen.diagnostics.influence import Influence
from reportgen.scaffold.column_roles import guess_family
from tests.support import (
    ROOT,
    assert_contains,
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    extract_prose,
    join_notices,
)

DATA = pd.read_csv(ROOT / "tests/reference/amounts.csv")
EXPECTED = json.loads((ROOT / "tests/reference/amounts.json").read_text())
GAMMA, POISSON = {"family": "gamma"}, {"family": "poisson"}
BY_FIRM = {"standard_errors": {"cluster": "firm"}}
FORMULA = "cost ~ x + z + g"


def assert_coefficients(analysis, expected, tolerance=1e-6):
    table = analysis.inference.coefficients
    assert table.estimate == pytest.approx(extract_field(expected, "estimate"), rel=tolerance)
    assert table.std_error == pytest.approx(extract_field(expected, "std_error"), rel=tolerance)


def test_gamma_matches_r():
    assert_contains(compute_results(DATA, FORMULA, **GAMMA)["model"], EXPECTED["gamma"], 1e-5)
    influence = build_analysis(DATA, FORMULA, **GAMMA).diagnostics.get(Influence)
    assert influence.standardised == pytest.approx(EXPECTED["gamma_rows"]["rstandard"], abs=1e-6)
    assert influence.cooks_distance == pytest.approx(EXPECTED["gamma_rows"]["cooks"], abs=1e-7)


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("gamma_weighted", "cost ~ x + g + offset(log(exposure))", GAMMA | {"weights": "w"}),
        ("gamma_hc3", FORMULA, GAMMA | {"standard_errors": "HC3"}),
        ("gamma_clustered", FORMULA, GAMMA | BY_FIRM),
        ("gamma_absorbed", "cost ~ x + z | firm + year", GAMMA),
        ("fractional", "flow ~ x + z + g", POISSON),
    ],
)
def test_coefficients_match_r(name, formula, options):
    assert_coefficients(build_analysis(DATA, formula, **options), EXPECTED[name])


def test_gamma_steps_have_f_tests():
    *_, step = build_analysis(DATA, FORMULA, steps=["x"], **GAMMA).steps
    assert (step.test.df, step.test.df_error) == (3, 235)
    assert step.test.statistic == pytest.approx(EXPECTED["gamma_nested"])


def test_gamma_export_has_the_same_errors():
    exported = reportgen.analyze(DATA, FORMULA, **GAMMA).to_statsmodels()
    expected = EXPECTED["gamma"]["coefficients"]
    assert list(exported.bse) == pytest.approx(extract_field(expected, "std_error"))
    assert list(exported.pvalues) == pytest.approx(extract_field(expected, "p_value"), rel=1e-4)


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("classical", "count ~ x + z + g | firm", {}),
        ("robust", "flow ~ x + z | firm + year", {}),
        (
            "clustered",
            "flow ~ x + z + offset(log(exposure)) | firm + year:g",
            BY_FIRM | {"weights": "w"},
        ),
    ],
)
def test_absorbed_poisson_matches_fixest(name, formula, options):
    analysis, expected = (
        build_analysis(DATA, formula, **POISSON, **options),
        EXPECTED["absorbed"][name],
    )
    assert_coefficients(analysis, expected["coefficients"], 1e-5)
    assert len(analysis.sample) == analysis.model.n == expected["n"]
    assert analysis.model.deviance == pytest.approx(expected["deviance"])
    assert analysis.model.fitted[:5] == pytest.approx(expected["fitted"])


def test_absorbed_poisson_equals_the_model_with_dummies():
    frame, rows = DATA[DATA.firm != 3], [{"x": 1, "z": 0.5, "g": "b", "firm": 5}]
    absorbed, dummies = (
        build_analysis(frame, f"count ~ x * g + z {factor}", predict=rows, **POISSON)
        for factor in ("| firm", "+ C(firm)")
    )
    groups = [[0], [2], [3]]
    for test, expected in zip(
        *(a.inference.test_terms(groups) for a in (absorbed, dummies)), strict=True
    ):
        assert (test.df, test.statistic) == pytest.approx((expected.df, expected.statistic))
    assert absorbed.model.leverage == pytest.approx(dummies.model.leverage, rel=1e-5)
    assert absorbed.model.fit_statistics["aic"] == pytest.approx(
        dummies.model.fit_statistics["aic"]
    )
    for name in ("estimate", "low", "high"):
        expected = getattr(dummies.predictions.mean, name)
        assert getattr(absorbed.predictions.mean, name) == pytest.approx(expected, rel=1e-5)


def test_levels_of_zeros_are_counted():
    results = compute_results(DATA, "flow ~ x | firm", **POISSON)
    assert "Left out 8 rows in levels of firm whose responses are all 0" in join_notices(results)
    assert "Left out 1 row alone in a level of firm" in join_notices(results)


@pytest.mark.parametrize("factors", ["firm", "firm + year"])
def test_separation_within_levels_is_named(factors):
    frame = DATA.assign(embargo=((DATA.flow == 0) & (DATA.year < 3)).astype(int))
    results = compute_results(frame, f"flow ~ x + embargo | {factors}", **POISSON, **BY_FIRM)
    remaining = build_analysis(frame[frame.embargo == 0], f"flow ~ x | {factors}", **POISSON)
    estimates = extract_field(results["model"]["coefficients"], "estimate")
    assert estimates == [pytest.approx(remaining.model.coef[0]), None]
    assert results["verdicts"]["separation"] == "concern"
    assert "embargo" in join_notices(results)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("cost ~ x + g", GAMMA), ("cost ~ x + g", POISSON), ("cost ~ x | firm + year", POISSON)],
)
@pytest.mark.parametrize("factor", [1.3e-7, 1.3e6 + 0.1])
def test_conclusions_do_not_depend_on_the_unit(formula, options, factor):
    base, scaled = (
        build_analysis(frame, formula, **options)
        for frame in (DATA, DATA.assign(cost=DATA.cost * factor))
    )
    expected = base.inference.coefficients.p_value[-1]
    assert scaled.inference.coefficients.p_value[-1] == pytest.approx(expected, rel=1e-4)
    assert scaled.check_results.statuses == base.check_results.statuses


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("count ~ x", GAMMA, "must be above 0 in a gamma model, and is 0 in row"),
        ("x ~ z", POISSON, "cannot be negative, and is -"),
        ("cost ~ x", POISSON | {"standard_errors": "classical"}, "would depend on its unit"),
        ("cost ~ x + (1 | firm)", POISSON, "must be a whole number"),
        (
            "cost ~ x",
            POISSON | {"selection": {"method": "backward", "criterion": "bic"}},
            "needs a likelihood",
        ),
    ],
)
def test_unsuitable_input_is_an_error(formula, options, expected):
    assert expected in capture_error_message(DATA, formula, **options)


def test_absorbed_poisson_has_no_drift_test():
    with pytest.raises(reportgen.ReportError, match="depends on absorbed effects"):
        build_analysis(DATA, "count ~ x | firm", fail_on=["drift"], **POISSON).compute_all()


def test_fractional_response_can_be_selected_by_p_value():
    report = build_test_report(DATA, "cost ~ x + w", selection={"method": "backward"}, **POISSON)
    assert "removed w" in extract_prose(report)


def test_sensitivity_refit_with_an_interacting_factor_and_absorbed_effects():
    assert build_analysis(DATA, "cost ~ x * g | firm", **GAMMA).sensitivity.inference.model.n < len(
        DATA
    )


def test_large_whole_values_are_amounts_with_absorbed_factors():
    frame = DATA.assign(cost=(DATA.cost * 1e6).round())
    model = build_analysis(frame, "cost ~ x | firm", **POISSON).model
    assert (model.scale.terminology.ratio, model.options.cov_type.kind) == ("mean ratio", "HC1")


def test_init_proposes_gamma_only_for_skewed_amounts():
    rng = np.random.default_rng(0)
    costs, heights = rng.lognormal(6, 1, 200), rng.normal(170, 10, 200)
    assert guess_family("cost", NumericColumn(costs))[0] == "gamma"
    assert guess_family("height", NumericColumn(np.append(heights, 1700))) is None


def test_linear_model_of_costs_recommends_gamma():
    rng = np.random.default_rng(1)
    x = rng.normal(size=500)
    frame = pd.DataFrame({"x": x, "cost": rng.gamma(1, np.exp(1 + 0.6 * x))})
    recommendations = build_analysis(frame, "cost ~ x").recommendations
    assert "gamma" in [r.value for r in recommendations["constant_variance"]]


@pytest.mark.parametrize("options", [GAMMA, POISSON])
def test_amounts_are_not_called_counts(options):
    prose = extract_prose(build_test_report(DATA, FORMULA, **options))
    assert "the mean cost" in prose
    assert "On average the amount is" in prose
    assert not {"rate", "events"}.intersection(prose.split())


@pytest.mark.slow
@pytest.mark.parametrize("options", [GAMMA, POISSON])
def test_checks_seldom_flag_a_correct_model(options):
    rng, concern_count = np.random.default_rng(2), 0
    for _ in range(40):
        x, z = rng.normal(size=(2, 200))
        frame = pd.DataFrame({"x": x, "z": z, "y": rng.gamma(2, np.exp(0.4 * x - 0.3 * z))})
        concern_count += bool(build_analysis(frame, "y ~ x + z", **options).check_results.concerns)
    assert concern_count <= 8
