"""Inverse predictions against Fieller's formula and statsmodels' bands, and computed weights."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import reportgen
from tests.support import assert_contains, capture_error_message, compute_results

SETTING = {"for": "conc", "response": [0.41, 0.77]}


def simulate_assay(seed, slope=0.02, noise=0.01):
    rng = np.random.default_rng(seed)
    conc = np.repeat([1.0, 2, 5, 10, 20, 50], 4)
    signal = 0.05 + slope * conc + rng.normal(0, noise, len(conc))
    return pd.DataFrame({"conc": conc, "signal": signal, "batch": np.resize(list("ab"), len(conc))})


def compute_solutions(frame, formula, options=(), **setting):
    results = compute_results(frame, formula, inverse_prediction=SETTING | setting, **dict(options))
    return pd.DataFrame(results["inverse_predictions"])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("interval", ["prediction", "confidence"])
def test_straight_line_limits_match_fiellers_formula(interval, seed):
    frame = simulate_assay(seed, slope=(-1) ** seed * 0.02, noise=0.02 * (1 + seed))
    fit = smf.ols("signal ~ conc", frame).fit()
    (a, b), v, t = fit.params, fit.cov_params().to_numpy(), stats.t.isf(0.025, fit.df_resid)
    error_variance = fit.scale if interval == "prediction" else 0
    for row in compute_solutions(frame, "signal ~ conc", interval=interval).itertuples():
        gap = a - row.response
        variance = np.array([v[1, 1], 2 * v[0, 1], v[0, 0] + error_variance])
        roots = np.roots(np.array([b**2, 2 * b * gap, gap**2]) - t**2 * variance)
        assert row.estimate == pytest.approx(-gap / b, rel=1e-8)
        assert [row.ci_low, row.ci_high] == pytest.approx(sorted(roots), rel=1e-8)


def test_detection_limits_are_multiples_of_s_over_the_slope():
    frame = simulate_assay(1)
    fit = smf.ols("signal ~ conc", frame).fit()
    ratio = fit.scale**0.5 / fit.params["conc"]
    results = compute_results(frame, "signal ~ conc", inverse_prediction=SETTING)
    assert_contains(
        results["detection_limits"], {"detection": 3.3 * ratio, "quantitation": 10 * ratio}
    )


@pytest.mark.parametrize(
    ("formula", "weights", "transform"),
    [
        ("signal ~ conc + I(conc**2) + batch", None, np.asarray),
        ("np.log(signal) ~ np.log(conc) + batch", None, np.log),
        ("signal ~ conc + batch", "1 / conc**2", np.asarray),
    ],
)
def test_band_equals_the_response_at_the_limits(formula, weights, transform):
    frame = simulate_assay(2)
    fit = smf.wls(formula, frame, weights=frame.eval(weights) if weights else 1).fit()
    solutions = compute_solutions(
        frame, formula.replace("np.", ""), {"weights": weights}, at={"batch": "b"}
    )
    for key, column in (
        ("estimate", "mean"),
        ("ci_low", "obs_ci_upper"),
        ("ci_high", "obs_ci_lower"),
    ):
        rows = pd.DataFrame({"conc": solutions[key], "batch": "b"})
        new_weights = rows.eval(weights) if weights else 1
        band = fit.get_prediction(rows, weights=new_weights).summary_frame()
        assert band[column].to_numpy() == pytest.approx(transform(SETTING["response"]), rel=1e-7)


def test_flat_line_has_unbounded_limits():
    solutions = compute_solutions(
        simulate_assay(3, slope=0.0001, noise=0.1), "signal ~ conc", response=[0.05, 3]
    )
    assert solutions[["ci_low", "ci_high"]].isna().all(axis=None)


def test_median_effective_dose_of_a_logistic_model():
    frame = pd.DataFrame({"conc": [1.0, 2, 4, 8, 16], "dead": [1, 4, 9, 15, 19], "n": 20})
    options = {"family": "logistic", "trials": "n"}
    intercept, slope = reportgen.analyze(frame, "dead ~ log(conc)", **options).coefficients.estimate
    (estimate,) = compute_solutions(frame, "dead ~ log(conc)", options, response=0.5).estimate
    assert estimate == pytest.approx(np.exp(-intercept / slope))


@pytest.mark.parametrize(
    ("formula", "setting", "expected"),
    [
        ("I((conc - 25)^2 / 500 + signal / 9) ~ poly(conc, 2)", {}, "at 2 values of"),
        ("signal ~ conc + batch", {}, "at: {batch: VALUE}"),
        ("signal ~ conc + batch", {"at": {"batch": "z"}}, "Correct the value under `at`"),
        ("signal ~ conc + batch", {"for": "batch"}, "is used as categories"),
        ("signal ~ conc", {"for": "signal"}, "is not a predictor"),
    ],
)
def test_unanswerable_setting_is_rejected(formula, setting, expected):
    message = capture_error_message(
        simulate_assay(1), formula, inverse_prediction=SETTING | setting
    )
    assert expected in message


def test_weight_expression_equals_its_column():
    frame = simulate_assay(1).assign(w=lambda frame: frame.conc**-2.0)
    new_rows = pd.DataFrame({"conc": [3.0, 30]})
    actual = reportgen.analyze(frame, "signal ~ conc", weights="1 / conc^2").predict(new_rows)
    expected = reportgen.analyze(frame, "signal ~ conc", weights="w").predict(
        new_rows.assign(w=new_rows.conc**-2.0)
    )
    pd.testing.assert_frame_equal(actual, expected)


def test_infinite_weight_names_its_rows():
    message = capture_error_message(simulate_assay(1), "signal ~ conc", weights="1 / (conc - 2)^2")
    assert "not finite in rows 5, 6, 7 and 8" in message
