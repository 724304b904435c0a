"""Coded units, Lenth's method and the best settings, against statsmodels and grid searches."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import reportgen
from tests.parameters import mark_slow
from tests.support import capture_error_message, compute_results, extract_field, load_sample_frame

QUADRATIC = "time * heat + I(time**2) + I(heat**2)"


def simulate_composite_design(seed, heat_curvature=-1.0):
    """Simulate a central composite design, in the coded columns t and h and in natural units."""
    rng, axial = np.random.default_rng(seed), 1.414
    points = [*product((-1, 1), repeat=2), (axial, 0), (-axial, 0), (0, axial), (0, -axial)]
    t, h = np.array(points + [(0, 0)] * 4, float).T
    output = 80 + 0.9 * t - 0.4 * h - 1.3 * t**2 + heat_curvature * h**2 + 0.5 * t * h
    columns = {"t": t, "h": h, "time": 85 + 5 * t, "heat": 175 + 10 * h}
    noise = rng.normal(0, 0.1, (2, len(t)))
    return pd.DataFrame(columns | {"output": output + noise[0], "cost": 65 + 4 * t - h + noise[1]})


def list_supported_grid(fit, frame):
    """Return a fine grid of settings whose leverage in `fit` is within that of its rows."""
    ranges = (np.linspace(frame[name].min(), frame[name].max(), 301) for name in ("time", "heat"))
    grid = pd.DataFrame(product(*ranges), columns=["time", "heat"])
    leverage = fit.get_prediction(grid).se_mean ** 2 / fit.scale
    return grid[leverage <= fit.get_influence().hat_matrix_diag.max()]


def test_coded_coefficients_match_a_fit_to_coded_columns():
    frame = simulate_composite_design(1)
    coded = compute_results(frame, f"output ~ {QUADRATIC}")["coded_coefficients"]
    fit = smf.ols("output ~ t + h + I(t**2) + I(h**2) + t:h", frame).fit()
    for key, expected in (("estimate", fit.params), ("p_value", fit.pvalues)):
        assert extract_field(coded, key) == pytest.approx(expected.to_list(), rel=1e-6)
    assert [coded[i]["vif"] for i in (1, 2, 5)] == pytest.approx([1, 1, 1])


@pytest.mark.parametrize(
    ("frame", "formula"),
    [
        (load_sample_frame(), "y ~ x * z"),
        (load_sample_frame()[:64].assign(a=[0, 1] * 32, b=[0, 0, 1, 1] * 16), "y ~ a * b"),
        (simulate_composite_design(1), "output ~ time + time:heat"),
        (simulate_composite_design(1), "output ~ log(time) + heat"),
    ],
)
def test_other_models_have_no_coded_units(frame, formula):
    assert "coded_coefficients" not in compute_results(frame, formula)


def test_saturated_factorial_matches_the_textbook_example_of_lenths_method():
    # The filtration rates of Montgomery's unreplicated 2⁴ design, whose pseudo standard error is
    # 2.625 for an effect, with the active effects A, AC, AD, D and C.
    rates = [45, 71, 48, 65, 68, 60, 80, 65, 43, 100, 45, 104, 75, 86, 70, 96]
    frame = pd.DataFrame(product((10, 20), repeat=4), columns=list("dcba")).assign(rate=rates)
    results = compute_results(frame, "rate ~ a * b * c * d")
    assert 2 * results["pseudo_standard_error"] == pytest.approx(2.625)
    records = {record["name"]: record for record in results["coded_coefficients"][1:]}
    assert records["a"]["p_value"] == pytest.approx(2 * stats.t.sf(21.625 / 2.625, 5))
    active = {name for name, record in records.items() if record["p_value"] < 0.05}
    assert active == {"a", "c", "d", "a:c", "a:d"}
    assert "Lenth’s method, 5 of the 15 terms" in results["findings"][0]["text"]


@pytest.mark.parametrize("seed", [0, mark_slow(1)])
@pytest.mark.parametrize(("curvature", "kind"), [(-1.0, "maximum"), (0.6, "saddle")])
def test_maximum_is_no_worse_than_a_grid_search(curvature, kind, seed):
    frame = simulate_composite_design(seed, curvature)
    fit = smf.ols(f"output ~ {QUADRATIC}", frame).fit()
    optimum = compute_results(frame, f"output ~ {QUADRATIC}", optimize={"output": "maximize"})[
        "optimum"
    ]
    prediction = fit.get_prediction(pd.DataFrame([optimum["settings"]])).summary_frame().iloc[0]
    (response,) = optimum["responses"]
    expected = prediction[["mean", "obs_ci_lower", "obs_ci_upper"]].to_list()
    assert [response["fit"], response["pi_low"], response["pi_high"]] == pytest.approx(expected)
    assert 0 <= response["fit"] - fit.predict(list_supported_grid(fit, frame)).max() < 0.02
    assert optimum["stationary_point"]["kind"] == kind


def test_compromise_matches_a_grid_search():
    frame = simulate_composite_design(1)
    fits = [smf.ols(f"{name} ~ {QUADRATIC}", frame).fit() for name in ("output", "cost")]
    output, cost = (fit.predict(list_supported_grid(fits[0], frame)) for fit in fits)
    scores = np.clip((output - 76) / 6, 0, 1) * np.clip((68 - cost) / 8, 0, 1)
    goals = {
        "output": {"goal": "maximize", "min": 76, "max": 82},
        "cost": {"goal": "minimize", "min": 60, "max": 68},
    }
    results = reportgen.analyze(frame, f"output, cost ~ {QUADRATIC}", optimize=goals)
    first, second = (result.results["optimum"] for result in results.values())
    assert first == second
    assert first["desirability"] == pytest.approx(np.sqrt(scores.max()), abs=1e-4)


def test_factor_takes_its_best_level_and_a_logged_response_its_own_units():
    frame = load_sample_frame()
    fit = smf.ols("np.log(y) ~ g", frame).fit()
    means = np.exp(fit.fittedvalues).groupby(frame.g).first()
    optimum = compute_results(frame, "log(y) ~ g", optimize={"y": "minimize"})["optimum"]
    assert optimum["settings"] == {"g": means.idxmin()}
    assert optimum["responses"][0]["fit"] == pytest.approx(means.min())


def test_unreachable_limit_is_a_warning():
    goals = {"output": {"goal": "maximize", "min": 90, "max": 95}}
    results = compute_results(simulate_composite_design(1), f"output ~ {QUADRATIC}", optimize=goals)
    assert "unmet_goals" in extract_field(results["findings"], "kind")


@pytest.mark.parametrize(
    ("goals", "expected"),
    [
        ({"cost": "minimize"}, '"cost" is not the response'),
        ({"output": {"target": 99}}, "Set both `min` and `max`"),
        ({"output": {"min": 70}}, "give one of goal"),
    ],
)
def test_invalid_goal_is_rejected(goals, expected):
    frame = simulate_composite_design(1)
    assert expected in capture_error_message(frame, "output ~ time + heat", optimize=goals)
