"""Means, marginal effects and predictions of mixed models with a link, against brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from reportgen.analysis.effects.marginal import AverageDerivatives
from reportgen.analysis.effects.standardization import StandardizedMeans
from tests.support import ROOT, build_analysis

CASES = [
    ("hits ~ x + g + (1 | site/ward)", {"trials": "total"}),
    ("hits ~ x + g + (1 + x | unit) + (1 | item)", {"trials": "total"}),
    ("visits ~ x + g + (1 + x | unit)", {"family": "poisson"}),
    ("visits ~ x + g + (1 + years || unit)", {"family": "negative_binomial"}),
]


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(ROOT / "tests/reference/glmm.csv")


def integrate_mean(model, rows):
    """Average the response of `rows` over the random effects of `model`, on 60 Hermite nodes."""
    eta = model.coef @ [np.ones(len(rows)), rows.x, rows.g == "b", rows.g == "c"]
    variances = 0
    for effects in model.random_effects:
        z = rows.assign(Intercept=1.0)[effects.design.effect_names].to_numpy()
        variances = variances + np.sum(z @ effects.covariance * z, axis=1)
    nodes, weights = hermegauss(60)
    inverse = np.exp if model.design.trials is None else special.expit
    means = weights @ inverse(eta + np.outer(nodes, np.sqrt(variances))) / weights.sum()
    return np.average(means, weights=model.design.trials)


def compute_delta_errors(model, function):
    """Return the standard errors of `function` of `model`, from differences in every parameter."""
    minimum = model.minimum

    def evaluate_at_point(point):
        return np.array(function(replace(model, minimum=replace(minimum, point=point))))

    steps = 1e-4 * np.eye(len(minimum.point))
    jacobian = np.array(
        [evaluate_at_point(minimum.point + s) - evaluate_at_point(minimum.point - s) for s in steps]
    )
    return np.sqrt(np.diag(jacobian.T @ minimum.covariance @ jacobian)) / 2e-4


@pytest.mark.parametrize(("formula", "settings"), CASES)
def test_means_and_slopes_integrate_over_the_random_effects(formula, settings, frame):
    analysis = build_analysis(frame, formula, **settings)
    model, population = analysis.model, analysis.effects.population

    def compute_expected(fit):
        above, below = (integrate_mean(fit, frame.assign(x=frame.x + h)) for h in (1e-3, -1e-3))
        at_values = [integrate_mean(fit, frame.assign(**v)) for v in ({"g": "b"}, {"x": 4.5})]
        return [*at_values, (above - below) / 2e-3]

    estimands = [
        StandardizedMeans(population, [{"g": 1}]),
        StandardizedMeans(population, [{"x": 4.5}]),
        AverageDerivatives(population, ["x"]),
    ]
    tables = [analysis.inference.estimate(estimand) for estimand in estimands]
    assert [t.estimate[0] for t in tables] == pytest.approx(compute_expected(model), 1e-5)
    errors = compute_delta_errors(model, compute_expected)
    assert [t.std_error[0] for t in tables] == pytest.approx(errors, 1e-3)


def test_prediction_variance_matches_the_dense_joint_precision(frame):
    analysis = build_analysis(frame, "falls ~ x + (1 | site) + (1 | site:ward)", family="poisson")
    model = analysis.model
    z = [np.eye(e.design.level_count)[e.design.codes] * e.sds for e in model.random_effects]
    a = np.column_stack([np.ones(len(frame)), frame.x, *z])
    precision = (a.T * model.fitted) @ a + np.diag([0, 0, *[1] * (a.shape[1] - 2)])
    rows = np.arange(5)
    values, variances = model.predict_random_part(
        model.linear_map.compute_loadings(a[rows, :2]),
        [effects.design.codes[rows] for effects in model.random_effects],
        [np.ones((5, 1))] * 2,
    )
    assert values + a[rows, :2] @ model.coef == pytest.approx(model.linear_predictor[rows])
    # The fitted covariance of the coefficients is slightly wider, as the variances are estimated.
    assert variances == pytest.approx(
        np.diag(a[rows] @ np.linalg.solve(precision, a[rows].T)), 0.02
    )


def test_new_group_is_predicted_at_the_population_mean(frame):
    rows = [{"x": 3, "g": "a", "unit": unit} for unit in (1, 999)]
    formula = "visits ~ x + g + (1 + x | unit)"
    analysis = build_analysis(frame, formula, family="poisson", predict=rows)
    model, mean = analysis.model, analysis.predictions.mean
    eta = (model.coef[:2] + model.random_effects[0].modes[0]) @ [1, 3]
    assert mean.estimate == pytest.approx([np.exp(eta), integrate_mean(model, pd.DataFrame(rows))])
    assert mean.high[1] / mean.low[1] > mean.high[0] / mean.low[0]
    assert not analysis.predictions.extrapolation_mask.any()
