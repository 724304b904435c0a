"""Simulated false positive and detection rates of the logistic and count model checks."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.parameters import mark_slow
from tests.support import build_analysis

SAMPLERS = {
    "logistic": lambda eta, rng: rng.binomial(1, expit(eta)),
    "trials": lambda eta, rng: rng.binomial(8, expit(eta)),
    "poisson": lambda eta, rng: rng.poisson(np.exp(eta + 0.5)),
    "negative_binomial": lambda eta, rng: rng.negative_binomial(2, expit(-eta)),
}


def simulate_analysis(
    seed, row_count, kind, perturb=None, sampler=None, formula="y ~ a + b + g", **options
):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.normal(size=row_count) for name in "ab"})
    frame = frame.assign(g=rng.permutation(np.resize(list("pqr"), row_count)), tried=8)
    eta = 0.7 * frame["a"] + 0.3 * frame["b"] + (perturb(frame, rng) if perturb else 0)
    frame["y"] = (sampler or SAMPLERS[kind])(eta, rng)
    family = {"trials": "tried"} if kind == "trials" else {"family": kind}
    return build_analysis(frame, formula, **family | options)


@pytest.mark.parametrize(
    ("row_count", "run_count"), [(120, 5), mark_slow(120, 25), mark_slow(3000, 8)]
)
@pytest.mark.parametrize("kind", SAMPLERS)
def test_correct_models_rarely_have_a_concern(kind, row_count, run_count):
    analyses = (simulate_analysis(seed, row_count, kind) for seed in range(run_count))
    assert np.mean([not analysis.check_results.concerns for analysis in analyses]) >= 0.8


def make_curvature(frame, rng):
    return 0.6 * (1 - frame["b"] ** 2)


def make_noise(frame, rng):
    return rng.normal(0, 0.8, len(frame))


def draw_zero_inflated(eta, rng):
    return rng.poisson(np.exp(eta + 1.5)) * (rng.random(len(eta)) > 0.25)


VIOLATIONS = {
    "logistic-curve": ("linearity", "logistic", make_curvature, None),
    "count-curve": ("linearity", "negative_binomial", make_curvature, None),
    "step": ("calibration", "trials", lambda d, rng: 1.5 * np.sign(d["a"]), None),
    "overdispersed": ("dispersion", "poisson", make_noise, None),
    "overdispersed-trials": ("dispersion", "trials", make_noise, None),
    "zeros": ("zeros", "poisson", None, draw_zero_inflated),
    "rare": ("amount_of_data", "logistic", lambda d, rng: -3.8, None),
}


@pytest.mark.parametrize("run_count", [2, mark_slow(10)])
@pytest.mark.parametrize("violation", VIOLATIONS)
def test_injected_violation_is_detected(violation, run_count):
    check, *model = VIOLATIONS[violation]
    analyses = (simulate_analysis(seed, 600, *model) for seed in range(run_count))
    assert np.mean([check in analysis.check_results.concerns for analysis in analyses]) >= 0.9


@pytest.mark.parametrize("violation", ["logistic-curve", "overdispersed", "overdispersed-trials"])
def test_each_recommendation_resolves_its_concern(violation):
    check, *model = VIOLATIONS[violation]
    recommendations = simulate_analysis(0, 600, *model).recommendations[check]
    assert recommendations
    for recommendation in recommendations:
        change = {recommendation.kind: recommendation.value}
        if recommendation.kind == "add_term":
            change = {"formula": f"y ~ a + b + g + {recommendation.value}"}
        assert check not in simulate_analysis(0, 600, *model, **change).check_results.concerns


def test_linear_model_of_counts_is_recommended_a_count_family():
    recommendations = simulate_analysis(0, 600, "poisson", family="linear").recommendations[
        "constant_variance"
    ]
    assert (recommendations[0].kind, recommendations[0].value) == ("family", "poisson")


def test_few_clusters_are_a_concern():
    options = {"formula": "y ~ a", "standard_errors": {"cluster": "g"}}
    assert "clusters" in simulate_analysis(0, 300, "logistic", **options).check_results.concerns
