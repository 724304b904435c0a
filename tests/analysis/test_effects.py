"""Means, contrasts and slopes against emmeans, and against their own definitions."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import reportgen
from reportgen.analysis.findings.evidence import assess_predictors
from reportgen.inference.studentized_range import compute_range_quantile, compute_range_tail
from tests.parameters import limit_examples
from tests.support import (
    ROOT,
    capture_error_message,
    compute_results,
    extract_field,
    join_notices,
    load_sample_frame,
    make_random_frame,
)

EMMEANS = json.loads((ROOT / "tests/reference/effects.json").read_text())
DATA = load_sample_frame()
DATA["plot"] = DATA["g"] + (DATA["k"] % DATA["g"].map({"a": 1, "b": 2, "c": 3})).astype(str)


def matches_expected(actual, expected):
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            matches_expected(actual.get(k), v) for k, v in expected.items()
        )
    if not isinstance(expected, float):
        return actual == expected
    # R finds Tukey's quantile to 1e-4, and its tail to 1e-8.
    return actual == pytest.approx(expected, rel=2e-5, abs=1e-8)


@pytest.mark.parametrize("name", EMMEANS)
def test_effects_match_emmeans(name):
    case = EMMEANS[name]
    options = case["options"] | {"marginal_means": "balanced"}
    model = compute_results(DATA, case["formula"], **options)["model"]
    for key, rows in case["model"].items():
        assert [
            row for row in rows if not any(matches_expected(actual, row) for actual in model[key])
        ] == []


@pytest.mark.parametrize(
    ("mean_count", "df"), [(3, 1), (3, 7), (5, 60), (12, 3), (12, 5000), (4, None)]
)
def test_studentized_range_matches_scipy(mean_count, df):
    q, expected = np.array([0.3, 2.0, 4.5, 7.0]), stats.studentized_range(mean_count, df or np.inf)
    assert_allclose(compute_range_tail(q, mean_count, df), expected.sf(q), rtol=1e-7)
    assert expected.sf(compute_range_quantile(0.05, mean_count, df, 3.0)) == pytest.approx(
        0.05, rel=1e-7
    )


def test_studentized_range_of_two_means_matches_t_in_extreme_tail():
    t = np.array([1.0, 8.0, 30.0])
    assert_allclose(compute_range_tail(t * 2**0.5, 2, 40), 2 * stats.t.sf(t, 40), rtol=1e-8)


@pytest.mark.parametrize("moderator", ["z", "log(z)"])
def test_slope_p_value_equals_alpha_at_johnson_neyman_bounds(moderator):
    frame = DATA.eval("y = y + x * (z - 15) / 4")
    model = compute_results(frame, f"y ~ x*{moderator} + g", standard_errors="HC1")["model"]
    bounds = next(j["bounds"] for j in model["johnson_neyman"] if j["variable"] == "x")
    at = {"z": {"at": bounds}}
    at_bounds = compute_results(
        frame, f"y ~ x*{moderator} + g", standard_errors="HC1", variables=at
    )
    slopes = [s for s in at_bounds["model"]["slopes"] if s["variable"] == "x" and s["at"]]
    assert extract_field(slopes, "p_value") == pytest.approx([0.05, 0.05])


def test_turning_point_is_at_zero_derivative():
    frame = DATA.eval("y = y - (x - 30) ** 2 / 5")
    _, linear, square = smf.ols("y ~ x + I(x**2)", frame).fit().params
    (turning_point,) = compute_results(frame, "y ~ poly(x, 2)")["model"]["turning_points"]
    assert (turning_point["value"], turning_point["kind"]) == (
        pytest.approx(-linear / 2 / square),
        "maximum",
    )


def test_discontinuity_is_estimated_at_threshold():
    fit = smf.ols("y ~ x * I(x > 25)", DATA).fit()
    below, above = fit.predict(pd.DataFrame({"x": [25, 25 + 1e-9]}))
    (discontinuity,) = compute_results(DATA, "y ~ x * I(x > 25)")["model"]["contrasts"]
    assert discontinuity["estimate"] == pytest.approx(above - below)


def test_mean_of_empty_cell_is_null():
    frame = DATA.query("g != 'a' or h != 'p'")
    means = compute_results(frame, "y ~ g*h")["model"]["means"]
    cells = {(m["level"], m["at"] and m["at"]["h"]): m["estimate"] for m in means[:9]}
    assert [cell for cell, mean in cells.items() if mean is None] == [("a", None), ("a", "p")]
    assert cells["b", "q"] == pytest.approx(frame.query("g == 'b' and h == 'q'")["y"].mean())


def test_predictor_constant_within_factor_is_not_identified():
    frame = DATA.assign(size=DATA["g"].map({"a": 3, "b": 8, "c": 4}))
    results = compute_results(frame, "y ~ size + x + g")
    assert extract_field(results["model"]["variables"], "df") == [0, 1, 1]
    assert extract_field(results["model"]["slopes"], "estimate")[0] is None
    assert "size is not identified" in join_notices(results)


def test_at_setting_rejects_invalid_value():
    assert '"soon" is not a value of x' in capture_error_message(
        DATA, "y ~ x*g", variables={"x": {"at": "soon"}}
    )


@limit_examples(20)
@given(
    st.integers(0, 10_000),
    st.sampled_from(["g*{x} + x1", "g*{x}*x1", "{x}*x1 + g", "{x} + I({x}^2) + g:x1", "g/{x}"]),
    st.sampled_from(["center(x0)", "scale(x0)", "I(x0 + 1000)"]),
    st.sampled_from(["b", "c"]),
    st.sampled_from([1e-4, 12, 1e6]),
    st.sampled_from(["classical", "HC3"]),
)
def test_effects_are_invariant_to_reference_level_centring_and_units(
    seed, terms, centred, reference, unit, errors
):
    frame = make_random_frame(seed, 50)
    original = reportgen.analyze(frame, "y ~ " + terms.format(x="x0"), standard_errors=errors)
    recoded = reportgen.analyze(
        frame.assign(x0=frame["x0"] * unit),
        "y ~ " + terms.format(x=centred.replace("1000", f"{100 * unit}")),
        standard_errors=errors,
        variables={"g": {"reference": reference}},
    )
    a, b = original.results["model"], recoded.results["model"]
    for key in ("means", "contrasts", "slopes"):
        assert_allclose(
            extract_field(b[key], "t_value"), extract_field(a[key], "t_value"), rtol=1e-5, atol=1e-6
        )
    assert_allclose(
        extract_field(b["means"], "estimate"), extract_field(a["means"], "estimate"), atol=1e-7
    )
    for key in ("variables", "effect_tests"):
        assert_allclose(
            extract_field(b[key], "p_value"), extract_field(a[key], "p_value"), rtol=1e-5
        )
    findings = [
        [
            (f.predictor.name, f.strength, f.interactions)
            for f in assess_predictors(result._analysis.effects)
        ]
        for result in (original, recoded)
    ]
    assert findings[0] == findings[1]
