"""Generalised linear mixed models against glmmTMB, lme4 and brute-force integration."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

from reportgen.models.glmm import estimation
from reportgen.models.glmm.conditional import LogisticRows, NegativeBinomialRows, PoissonRows
from reportgen.models.glmm.estimation import MarginalLikelihood
from reportgen.models.glmm.integration import RandomBlock
from tests.support import ROOT, build_analysis, capture_error_message, compute_results, join_notices

REFERENCE = json.loads((ROOT / "tests/reference/glmm.json").read_text())


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(ROOT / "tests/reference/glmm.csv")


@pytest.mark.parametrize("case", REFERENCE["laplace"], ids=lambda case: case["formula"])
def test_laplace_matches_glmmtmb(case, frame):
    settings = {key: case[key] for key in ("family", "trials", "weights")}
    analysis = build_analysis(frame, case["formula"], quadrature=1, **settings)
    model, coefficients = analysis.model, analysis.inference.coefficients
    assert coefficients.estimate == pytest.approx(case["estimate"], abs=2e-4)
    assert coefficients.std_error == pytest.approx(case["std_error"], rel=1e-3)
    sds = np.sort(np.concatenate([effects.sds for effects in model.random_effects]))
    assert sds == pytest.approx(case["sd"], abs=1e-3)
    assert model.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-5)
    assert model.fit_statistics["aic"] == pytest.approx(case["aic"], abs=1e-4)
    assert model.fit_statistics.get("theta", 1) == pytest.approx(case["theta"], rel=1e-3)
    assert model.linear_predictor[:5] == pytest.approx(case["fitted"], abs=1e-3)
    test = analysis.inference.test_terms([[1]])[0]
    assert (test.df, test.df_error) == (2, None)
    assert test.statistic == pytest.approx(case["chi_square_g"], abs=1e-4)


def test_quadrature_is_the_default_and_matches_lme4(frame):
    expected = REFERENCE["quadrature"]
    model = build_analysis(frame, "ill ~ x + g + (1 | unit)", family="logistic").model
    (effects,) = model.random_effects
    assert "15 points" in model.engine.description
    assert model.coef == pytest.approx(expected["estimate"], abs=1e-5)
    assert effects.sds == pytest.approx([expected["sd"]], abs=1e-5)
    assert effects.modes[:, 0] == pytest.approx(expected["modes"], abs=1e-5)
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-6)


def compute_log_probabilities(family, y, eta, theta):
    if family == "logistic":
        return stats.binom.logpmf(y, 1, special.expit(eta))
    if family == "poisson":
        return stats.poisson.logpmf(y, np.exp(eta))
    return stats.nbinom.logpmf(y, theta, theta / (theta + np.exp(eta)))


@pytest.mark.parametrize(
    ("family", "response"),
    [("logistic", "ill"), ("poisson", "falls"), ("negative_binomial", "visits")],
)
def test_quadrature_matches_brute_force_integration(family, response, frame):
    frame = frame.iloc[:200]
    analysis = build_analysis(frame, f"{response} ~ x + (1 | unit)", family=family)
    model, grid = analysis.model, np.linspace(-7, 7, 141)
    indicators = pd.get_dummies(frame.unit).to_numpy(float)

    def compute_log_likelihood(parameters):
        intercept, slope, sd, theta = [*parameters, 1][:4]
        eta = intercept + slope * frame.x.to_numpy() + sd * grid[:, None]
        log_terms = compute_log_probabilities(family, frame[response].to_numpy(), eta, theta)
        densities = np.exp(log_terms @ indicators) * stats.norm.pdf(grid)[:, None]
        return np.log(integrate.trapezoid(densities, grid, axis=0)).sum()

    dispersion = [model.theta] if family == "negative_binomial" else []
    point = np.array([*model.coef, *model.random_effects[0].sds, *dispersion])
    steps = 1e-3 * np.eye(len(point))

    def compute_gradient(at):
        values = [compute_log_likelihood(at + s) - compute_log_likelihood(at - s) for s in steps]
        return np.array(values) / 2e-3

    hessian = np.array([compute_gradient(point + s) - compute_gradient(point - s) for s in steps])
    errors = np.sqrt(np.linalg.inv(-hessian / 2e-3).diagonal())
    assert model.log_likelihood == pytest.approx(compute_log_likelihood(point), abs=1e-5)
    assert compute_gradient(point) * errors == pytest.approx(0, abs=1e-3)
    assert analysis.inference.coefficients.std_error == pytest.approx(errors[:2], rel=1e-3)


def build_random_likelihood(seed, rows_class, point_count):
    """Simulate unbalanced rows with nested, crossed and disconnected random terms."""
    rng, n = np.random.default_rng(seed), 60
    inner = rng.integers(12, size=n)
    codes = [inner, inner // 5, inner, 2 * rng.integers(3, size=n) + (inner >= 10)]
    blocks = [
        RandomBlock(c, c.max() + 1, rng.normal(size=(rng.integers(1, 3), n)), rng.random() < 0.7)
        for c in codes[: rng.integers(1, 5)]
    ]
    if point_count > 1:
        blocks = [RandomBlock(inner, 12, np.ones((1, n)))]
    y = rng.integers(2 if rows_class is LogisticRows else 6, size=n).astype(float)
    rows = rows_class(y, rng.uniform(0.5, 2, n))
    likelihood = MarginalLikelihood(rows, rng.normal(size=(2, n)), np.zeros(n), blocks, point_count)
    return likelihood, rng.normal(0, 0.7, len(likelihood.build_start(np.zeros(2))))


@pytest.mark.parametrize("point_count", [1, 3])
@pytest.mark.parametrize("rows_class", [LogisticRows, PoissonRows, NegativeBinomialRows])
def test_gradient_matches_finite_differences(rows_class, point_count):
    for seed in range(5):
        likelihood, point = build_random_likelihood(seed, rows_class, point_count)
        differences = [
            likelihood.evaluate(point + step)[0] - likelihood.evaluate(point - step)[0]
            for step in 1e-5 * np.eye(len(point))
        ]
        expected = np.array(differences) / 2e-5
        assert likelihood.evaluate(point)[1] == pytest.approx(expected, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_laplace_matches_dense_computation(seed):
    likelihood, point = build_random_likelihood(seed, LogisticRows, 1)
    rows, eta, factors = likelihood.unpack_parameters(point)
    a = np.hstack(
        [
            np.eye(block.level_count)[block.codes] * column[:, None]
            for block, factor in zip(likelihood.blocks, factors, strict=True)
            for column in factor.T @ block.columns
        ]
    )

    def compute_gradient(u):
        return u - a.T @ (rows.weights * (rows.y - special.expit(eta + a @ u)))

    u = optimize.root(compute_gradient, np.zeros(a.shape[1]), tol=1e-12).x
    mean = special.expit(eta + a @ u)
    precision = np.eye(len(u)) + (a.T * rows.weights * mean * (1 - mean)) @ a
    expected = (u @ u + np.linalg.slogdet(precision).logabsdet) / 2
    expected -= rows.weights @ stats.binom.logpmf(rows.y, 1, mean)
    assert likelihood.evaluate(point)[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_information_formula_matches_differences(family, frame, monkeypatch):
    expected = build_analysis(frame, "visits ~ x + g + (1 | unit)", family=family).inference.vcov
    monkeypatch.setattr(estimation, "_MAX_CELLS_FOR_DIFFERENCES", 0)
    actual = build_analysis(frame, "visits ~ x + g + (1 | unit)", family=family).inference.vcov
    assert actual == pytest.approx(expected, rel=1e-3, abs=1e-8)


def test_trials_equal_their_binary_rows(frame):
    frame = frame.iloc[:150]
    rows = frame.loc[frame.index.repeat(frame.total)]
    rows = rows.assign(hits=(rows.groupby(level=0).cumcount() < rows.hits).astype(int))
    grouped = build_analysis(frame, "hits ~ x + (1 | unit)", trials="total").inference
    binary = build_analysis(rows, "hits ~ x + (1 | unit)", family="logistic").inference
    assert grouped.coefficients.estimate == pytest.approx(binary.coefficients.estimate, abs=1e-6)
    assert grouped.coefficients.std_error == pytest.approx(binary.coefficients.std_error, 1e-4)


def test_fit_does_not_depend_on_origin_or_units(frame):
    shifted = frame.assign(x=1.7e9 + 86_400 * frame.x)
    formula = "visits ~ x + (1 + x | unit)"
    expected, actual = (build_analysis(f, formula, family="poisson") for f in (frame, shifted))
    assert actual.model.log_likelihood == pytest.approx(expected.model.log_likelihood, abs=1e-6)
    assert actual.inference.coefficients.p_value[1] == pytest.approx(
        expected.inference.coefficients.p_value[1], 1e-3
    )


@pytest.mark.parametrize("terms", ["0 + x + years", "0 + g + x"])
def test_likelihood_ratio_without_intercept_equals_refit(terms, frame):
    full = build_analysis(frame, f"falls ~ {terms} + (1 | unit)", family="poisson")
    reduced = full.model.refit(full.design.select_terms([0]))
    expected = 2 * (full.model.log_likelihood - reduced.log_likelihood)
    assert full.inference.test_terms([[1]])[0].statistic == pytest.approx(expected, abs=1e-5)


def test_zero_variance_is_singular_and_equals_plain_fit():
    frame = pd.DataFrame({"y": [0, 1, 1, 0, 1, 1, 0, 0] * 10, "x": [0, 1, 2, 1] * 20})
    frame["site"] = np.arange(80) // 8
    mixed = build_analysis(frame, "y ~ x + (1 | site)", family="logistic")
    plain = build_analysis(frame, "y ~ x", family="logistic")
    assert mixed.model.fit_statistics["singular"]
    assert mixed.model.random_effects[0].sds == pytest.approx([0])
    assert mixed.model.coef == pytest.approx(plain.model.coef, abs=1e-6)
    assert mixed.inference.vcov == pytest.approx(plain.inference.vcov, rel=1e-4)


def test_negative_binomial_without_overdispersion_is_poisson(frame):
    frame = frame.assign(y=np.random.default_rng(1).binomial(8, 0.2 + frame.unit % 5 / 10))
    results = compute_results(frame, "y ~ x + (1 | unit)", family="negative_binomial")
    assert results["model"]["family"] == "poisson"
    assert "θ is infinite" in join_notices(results)


def test_separated_level_is_named_and_left_out(frame):
    frame = frame.assign(ill=frame.ill * (frame.g != "c"))
    formula = "ill ~ x + g + (1 | unit)"
    results = compute_results(frame, formula, family="logistic")
    assert "where g is c have no events" in join_notices(results)
    analysis = build_analysis(frame, formula, family="logistic")
    expected = build_analysis(frame[frame.g != "c"], formula, family="logistic").model
    assert analysis.model.coef == pytest.approx([*expected.coef, np.nan], abs=1e-5, nan_ok=True)
    reduced = build_analysis(frame, "ill ~ x + (1 | unit)", family="logistic").model
    assert analysis.inference.test_terms([[1]])[0].statistic == pytest.approx(
        2 * (expected.log_likelihood - reduced.log_likelihood), abs=1e-5
    )


@pytest.mark.parametrize("quadrature", [None, 1])
def test_separation_within_groups_is_an_error(quadrature, frame):
    frame = frame.assign(ill=(frame.x > 2 + frame.unit / 16).astype(int))
    settings = {"family": "logistic", "quadrature": quadrature}
    message = capture_error_message(frame, "ill ~ x + (1 | unit)", **settings)
    assert "perfectly" in message
    assert "within" in message


@pytest.mark.parametrize(
    ("formula", "settings", "expected"),
    [
        ("odd ~ x + (1 | unit)", {}, "odd never varies within a unit"),
        ("ill ~ x + (1 | row)", {}, "each row has one row"),
        ("ill ~ x + (1 + x | unit)", {"quadrature": 7}, "only random effect is one intercept"),
        ("ill ~ x + (1 | unit)", {"standard_errors": "HC1"}, "`standard_errors`"),
        ("ill ~ x + (1 + x + I(2 * x) | unit)", {}, "linearly dependent"),
    ],
)
def test_unusable_model_is_an_error(formula, settings, expected, frame):
    frame = frame.assign(odd=frame.unit % 2, row=np.arange(len(frame)))
    assert expected in capture_error_message(frame, formula, family="logistic", **settings)


def test_points_are_added_where_fifteen_are_inaccurate():
    rng, subject = np.random.default_rng(3), np.arange(2400) // 4
    x = rng.normal(size=2400)
    y = (rng.logistic(size=2400) < x + 7 * rng.normal(size=600)[subject]).astype(int)
    frame, formula = pd.DataFrame({"y": y, "x": x, "id": subject}), "y ~ x + (1 | id)"
    default, accurate = (
        build_analysis(frame, formula, family="logistic", quadrature=count).model
        for count in (None, 100)
    )
    assert default.point_count > 15
    assert default.random_effects[0].sds == pytest.approx(accurate.random_effects[0].sds, 0.03)


def test_checks_find_overdispersion_that_the_negative_binomial_resolves(frame):
    formula = "visits ~ x + g + (1 | unit)"
    poisson = build_analysis(frame, formula, family="poisson")
    assert {"dispersion", "zeros"} <= set(poisson.check_results.concerns)
    assert poisson.recommendations["dispersion"][0].value == "negative_binomial"
    statuses = build_analysis(frame, formula, family="negative_binomial").check_results.statuses
    assert statuses["dispersion"] == statuses["zeros"] == "ok"


def test_quadrature_without_random_terms_is_an_error(frame):
    message = capture_error_message(frame, "ill ~ x", family="logistic", quadrature=5)
    assert message.startswith("quadrature:")
