"""Simulated false positive and detection rates of the linear model checks."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tests.parameters import mark_slow
from tests.support import build_analysis


def simulate_checks(seed, row_count, perturb=None, formula="y ~ a + b + c", **options):
    rng = np.random.default_rng(seed)
    data = {name: rng.normal(size=row_count) for name in "abce"}
    data["g"] = rng.permutation(np.resize(["p", "q", "r"], row_count))
    if perturb:
        data |= perturb(data, rng)
    frame = pd.DataFrame(data)
    frame["y"] = frame["a"] + 0.5 * frame["b"] + frame.pop("e")
    return build_analysis(frame, formula, **options).check_results


@pytest.mark.parametrize(
    ("row_count", "run_count"),
    [(300, 10), mark_slow(30, 150), mark_slow(300, 80), mark_slow(30_000, 15)],
)
@pytest.mark.parametrize("formula", ["y ~ a + b + c", "y ~ a + b + g"])
def test_correct_models_rarely_have_a_concern(row_count, run_count, formula):
    runs = (simulate_checks(seed, row_count, formula=formula) for seed in range(run_count))
    assert np.mean([not results.concerns for results in runs]) >= 0.8


def inject_influential_outlier(data, rng):
    return {"a": np.r_[6, data["a"][1:]], "e": np.r_[-10, data["e"][1:]]}


VIOLATIONS = {
    "curve": ("linearity", lambda d, rng: {"e": d["e"] + 0.4 * d["a"] ** 2}),
    "curve-with-no-slope": ("linearity", lambda d, rng: {"e": d["e"] + 0.4 * d["c"] ** 2}),
    "heteroscedasticity": (
        "constant_variance",
        lambda d, rng: {"e": d["e"] * np.exp(0.5 * d["a"])},
    ),
    "skew": ("normality", lambda d, rng: {"e": rng.exponential(size=300)}),
    "heavy-tails": ("normality", lambda d, rng: {"e": rng.standard_t(3, 300)}),
    "serial": ("independence", lambda d, rng: {"e": lfilter([1], [1, -0.4], d["e"])}),
    "near-duplicate": ("collinearity", lambda d, rng: {"c": d["a"] + 0.15 * d["c"]}),
    "influential-outlier": ("influence", inject_influential_outlier),
}


@pytest.mark.parametrize("run_count", [2, mark_slow(40)])
@pytest.mark.parametrize("violation", VIOLATIONS)
def test_injected_violation_is_detected(violation, run_count):
    check, perturb = VIOLATIONS[violation]
    runs = (simulate_checks(seed, 300, perturb) for seed in range(run_count))
    assert np.mean([check in results.concerns for results in runs]) >= 0.9


def test_too_many_predictors_are_a_concern():
    def make_noise_columns(data, rng):
        return {f"n{i}": rng.normal(size=300) for i in range(80)}

    assert "amount_of_data" in simulate_checks(0, 300, make_noise_columns, "y ~ .").concerns


def test_small_significant_departure_is_slight():
    results = simulate_checks(0, 30_000, lambda d, rng: {"e": d["e"] + 0.04 * d["a"] ** 2})
    assert results.statuses["linearity"] == "slight"


def test_collinearity_ignores_a_square_and_its_base():
    results = simulate_checks(0, 300, lambda d, rng: {"a": d["a"] + 50}, "y ~ a + a^2 + b*g")
    assert results.statuses["collinearity"] == "ok"


def test_robust_errors_mark_heteroscedasticity_as_handled():
    results = simulate_checks(0, 300, VIOLATIONS["heteroscedasticity"][1], standard_errors="HC3")
    assert results.statuses["constant_variance"] == "handled"
