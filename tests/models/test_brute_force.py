"""Closed-form statistics and the QR reduction, compared with explicit refits."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from reportgen.inference.registry import build_inference
from tests.parameters import limit_examples
from tests.support import build_analysis, compute_results, extract_field, make_random_frame

SEEDS = st.integers(0, 10_000)
FORMULAS = st.sampled_from(
    ["y ~ x0 + x1 + x2", "y ~ g + x0", "y ~ 0 + x0 + x1", "y ~ 0 + g + x1", "y ~ g*x0", "y ~ x0*x1"]
)


def fit_reference(frame, formula, weighted):
    return smf.wls(formula, frame, weights=frame["w"] if weighted else 1.0).fit()


@limit_examples(40)
@given(SEEDS, st.sampled_from([15, 40, 5_000, 21_001]), FORMULAS, st.booleans())
def test_fit_matches_statsmodels(seed, row_count, formula, weighted):
    frame = make_random_frame(seed, row_count)
    reference = fit_reference(frame, formula, weighted)
    analysis = build_analysis(frame, formula, weights="w" if weighted else None)
    model = analysis.model
    order = [name.replace("T.", "") for name in reference.params.index]
    indices = [model.design.coefficient_names.index(name) for name in order]
    assert_allclose(
        build_inference(model).coefficients.estimate[indices], reference.params, rtol=1e-8
    )
    assert_allclose(
        build_inference(model).coefficients.std_error[indices], reference.bse, rtol=1e-8
    )
    assert_allclose(
        build_inference(model).coefficients.p_value[indices],
        reference.pvalues,
        rtol=1e-6,
        atol=1e-300,
    )
    assert_allclose(model.fit_statistics["r_squared_adj"], reference.rsquared_adj, rtol=1e-8)
    assert_allclose(
        analysis.diagnostics.inference.overall_test.statistic, reference.fvalue, rtol=1e-8
    )
    assert_allclose(model.residuals, reference.resid, atol=1e-9)


@pytest.mark.parametrize("row_count", [108_001, 115_000])  # the first ends in a block of one row
def test_chunked_qr_reduction_matches_statsmodels(row_count):
    frame = make_random_frame(4, row_count)
    model = build_analysis(frame, "y ~ x0 + x1 + x2", weights="w").model
    reference = fit_reference(frame, "y ~ x0 + x1 + x2", True)
    x = reference.model.wexog
    assert_allclose(build_inference(model).coefficients.estimate, reference.params, rtol=1e-9)
    assert_allclose(build_inference(model).coefficients.std_error, reference.bse, rtol=1e-9)
    assert_allclose(model.leverage, np.sum(x @ reference.normalized_cov_params * x, 1), rtol=1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "terms",
    [
        "x1 + x0",
        "0 + x1 + g*x0",
        "x1 + site + x0",
        "I(x1**2) + x0",
        "x1 + x0 + offset(w)",
        "x1 + x0 | site",
    ],
)
def test_correlations_use_untransformed_columns(terms, weights):
    frame = make_random_frame(3, 400).assign(site=[f"s{i % 25}" for i in range(400)])
    frame["x0"] += 1e6
    actual = build_analysis(frame, f"y ~ {terms}", weights=weights).correlations
    assert actual.columns[:2] == ("x1", "x0")
    assert_allclose(actual.r, frame[["y", *actual.columns]].corr(), atol=1e-9)


@limit_examples(10)
@given(SEEDS, FORMULAS, st.booleans())
def test_press_matches_leave_one_out_refits(seed, formula, weighted):
    frame = make_random_frame(seed, 18)
    errors = [
        frame["y"][i]
        - fit_reference(frame.drop(i), formula, weighted).predict(frame.loc[[i]]).item()
        for i in frame.index
    ]
    summary = compute_results(frame, formula, weights="w" if weighted else None)["model"]["summary"]
    assert summary["press"] == pytest.approx(np.sum(np.square(errors) * frame["w"] ** weighted))


@limit_examples(15)
@given(SEEDS, st.permutations(["x0", "x1", "g", "x2"]), st.booleans())
def test_sequential_ss_match_differences_of_nested_fits(seed, order, weighted):
    frame, terms = make_random_frame(seed, 30), [*order, "x0:g"]
    errors = [fit_reference(frame, "+".join(["y ~ 1", *terms[:k]]), weighted).ssr for k in range(6)]
    actual = compute_results(frame, f"y ~ {' + '.join(terms)}", weights="w" if weighted else None)
    assert_allclose(
        extract_field(actual["model"]["anova"]["terms"], "seq_ss"), -np.diff(errors), atol=1e-9
    )


@limit_examples(6)
@given(SEEDS, st.booleans())
def test_best_subsets_match_exhaustive_hierarchical_search(seed, nested):
    frame = make_random_frame(seed, 40)
    frame["site"] = frame["g"] + np.where(frame["w"] > 1.5, "1", "2")
    terms = ["x0", "g", "x0:g", "x1", "site" if nested else "x2"]
    actual = compute_results(frame, f"y ~ {' + '.join(terms)}", best_subsets=True)["best_subsets"]
    expected = []
    for size in range(1, 6):
        allowed = (c for c in combinations(terms, size) if "x0:g" not in c or {"x0", "g"} <= set(c))
        expected += sorted((compute_r_squared(frame, subset) for subset in allowed), reverse=True)[
            :2
        ]
    assert_allclose(extract_field(actual, "r_squared"), expected, rtol=1e-9)


def compute_r_squared(frame, terms):
    x = smf.ols(f"y ~ {' + '.join(terms)}", frame).exog
    residuals = frame["y"] - x @ np.linalg.lstsq(x, frame["y"], rcond=1e-10)[0]
    return 1 - residuals.var() / frame["y"].var()


def solve_exactly(x, y):
    """Solve the normal equations of `y` on `x` by elimination in rational arithmetic."""
    table = [[Fraction(v) for v in (*row, target)] for row, target in zip(x, y, strict=True)]
    size = len(x[0])
    system = [[sum(r[i] * r[j] for r in table) for j in range(size + 1)] for i in range(size)]
    for i in range(size):
        system[i] = [v / system[i][i] for v in system[i]]
        for k in set(range(size)) - {i}:
            system[k] = [a - system[k][i] * b for a, b in zip(system[k], system[i], strict=True)]
    return [float(row[-1]) for row in system]


@pytest.mark.parametrize(
    ("build_columns", "digits"),
    [
        (lambda t: [1.7e9 + 60 * t, t % 7], 10),
        (lambda t: [1e12 * t, 1e-3 * (t % 5)], 12),
        (lambda t: [(1990 + t) ** power for power in (1, 2, 3)], 7),
        (lambda t: [(-3 - t / 7) ** power for power in range(1, 11)], 5),
    ],
    ids=["unix-seconds", "mixed-scales", "cubic-in-a-year", "tenth-degree"],
)
def test_badly_scaled_columns_keep_precision(build_columns, digits):
    t = np.arange(40.0)
    x, y = (
        np.column_stack(build_columns(t)),
        np.sin(t / 5) + np.random.default_rng(1).normal(0, 0.1, 40),
    )
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    expected = solve_exactly(np.column_stack([np.ones(40), x]).tolist(), y.tolist())
    assert_allclose(build_analysis(frame, "y ~ .").model.coef, expected, rtol=10.0**-digits)


def test_cell_means_keep_precision_with_a_large_offset():
    frame = make_random_frame(3, 30).eval("y = y + 1e11").eval("x0 = 1.7e9 + 100 * x0")
    x = np.column_stack([pd.get_dummies(frame["g"], dtype=float), frame["x0"]])
    actual = build_analysis(frame, "y ~ 0 + g + x0").model.coef
    assert_allclose(actual, solve_exactly(x.tolist(), frame["y"].tolist()), rtol=1e-11)
