"""The linear mixed model's engine, against lmerTest, statsmodels and dense matrix algebra."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.linalg import block_diag

from reportgen.errors import ReportError
from reportgen.models.minimization import ConvergenceError
from reportgen.models.mixed import estimation, groupings
from tests.support import ROOT, build_analysis

FRAME = pd.read_csv(ROOT / "tests/reference/mixed.csv")
REFERENCE = json.loads((ROOT / "tests/reference/mixed.json").read_text())
STRUCTURES = [
    "(1 | a)",
    "(1 + x + z | a)",
    "(x || a) + (1 | a:b)",
    "(1 + x | a/b) + (1 | a:b:c)",
    "(1 + x | a) + (1 + z | b)",
    "(1 | a/b) + (0 + x | c)",
]


def simulate_unbalanced_frame(seed, row_count=150):
    rng = np.random.default_rng(seed)
    a = rng.choice(8, row_count, p=rng.dirichlet(np.full(8, 4)))
    b, c = rng.integers(4, size=row_count), rng.integers(3, size=row_count)
    x, z = rng.normal(3, 2, row_count), rng.normal(size=row_count)
    effects = rng.normal(size=(3, 8))[:, a]
    y = x + effects[0] + 0.4 * x * effects[1] + z * effects[2] + rng.normal(size=(8, 4))[a, b]
    y += rng.normal(size=4)[b] + rng.normal(size=row_count)
    weights = rng.uniform(0.5, 2, row_count)
    return pd.DataFrame({"a": a, "b": b, "c": c, "x": x, "z": z, "y": y, "w": weights})


def build_dense_matrices(model):
    """Return X, Z and the covariance G of all the random effects of `model`."""
    z_blocks, g_blocks = [], []
    for effects in model.random_effects:
        identity = np.eye(effects.design.level_count)
        rows = identity[effects.design.codes][:, :, None] * effects.design.columns[:, None]
        z_blocks.append(rows.reshape(model.n, -1))
        g_blocks.append(np.kron(identity, effects.covariance))
    return model.design.build_matrix(slice(0, model.n)), np.hstack(z_blocks), block_diag(*g_blocks)


@pytest.mark.parametrize("expected", REFERENCE, ids=lambda case: case["formula"])
def test_fit_matches_lmertest(expected):
    options = {key: expected[key] for key in ("weights", "estimation") if expected[key]}
    inference = build_analysis(FRAME, expected["formula"], **options).inference
    model, table = inference.model, inference.coefficients
    tests = inference.test_terms([[i] for i in range(len(model.design.formula.terms))])
    pairs = (e.correlations[np.triu_indices(len(e.sds), 1)] for e in model.random_effects)
    actual = {
        **{key: getattr(table, key) for key in ("estimate", "std_error", "df")},
        **{key: model.fit_statistics[key] for key in ("s", "log_likelihood", "aic", "bic")},
        "sds": sorted(sd for effects in model.random_effects for sd in effects.sds),
        "correlations": sorted(r for values in pairs for r in values if r),
        "f_value": [test.statistic for test in tests],
        "df_denominator": [test.df_error for test in tests],
        "fitted": model.fitted[:5],
    }
    for key, value in actual.items():
        assert value == pytest.approx(expected[key], rel=3e-5, abs=1e-6), key


@pytest.mark.parametrize(("seed", "random_terms"), list(enumerate(STRUCTURES)))
@pytest.mark.parametrize("method", ["reml", "ml"])
def test_fit_matches_dense_algebra(seed, random_terms, method):
    frame = simulate_unbalanced_frame(seed)
    model = build_analysis(frame, f"y ~ x + {random_terms}", weights="w", estimation=method).model
    x, z, g = build_dense_matrices(model)
    v = z @ g @ z.T + np.diag(model.dispersion / frame.w)
    precision = np.linalg.inv(v)
    vcov = np.linalg.inv(x.T @ precision @ x)
    coef = vcov @ x.T @ precision @ frame.y
    e = frame.y.to_numpy() - x @ coef
    deviance = np.linalg.slogdet(2 * np.pi * v)[1] + e @ precision @ e
    if method == "reml":
        deviance -= np.linalg.slogdet(2 * np.pi * vcov)[1]
    assert model.fit_statistics["log_likelihood"] == pytest.approx(-deviance / 2, abs=1e-7)
    assert model.coef == pytest.approx(coef)

    gain = g @ z.T @ precision
    modes = np.concatenate([effects.modes.ravel() for effects in model.random_effects])
    assert modes == pytest.approx(gain @ e, abs=1e-8)
    conditional = g - gain @ z @ g
    diagonals = (np.einsum("gii->gi", r.conditional_covariances) for r in model.random_effects)
    assert np.concatenate([d.ravel() for d in diagonals]) == pytest.approx(conditional.diagonal())

    adjusted = x - z @ gain @ x
    values, variances = model.predict_random_part(
        model.linear_map.compute_loadings(x),
        [random.codes for random in model.design.random],
        [random.columns for random in model.design.random],
    )
    assert values + x @ coef == pytest.approx(model.fitted)
    assert variances == pytest.approx(np.diag(z @ conditional @ z.T + adjusted @ vcov @ adjusted.T))


@pytest.mark.parametrize(("seed", "random_terms"), list(enumerate(STRUCTURES)))
def test_gradient_matches_differences(seed, random_terms):
    model = build_analysis(simulate_unbalanced_frame(seed), f"y ~ x + {random_terms}").model
    evaluate = model.criterion.evaluate
    theta = np.random.default_rng(seed).normal(size=len(model.minimum.point))
    steps = 1e-6 * np.eye(len(theta))
    expected = [(evaluate(theta + h)[0] - evaluate(theta - h)[0]) / 2e-6 for h in steps]
    assert evaluate(theta)[1] == pytest.approx(expected, abs=1e-5)


def test_fit_matches_statsmodels():
    expected = smf.mixedlm("y ~ x + z", FRAME, groups="school").fit(gtol=1e-8)
    model = build_analysis(FRAME, "y ~ x + z + (1 | school)").model
    assert model.coef == pytest.approx(expected.fe_params.to_numpy(), rel=1e-5)
    assert model.fit_statistics["log_likelihood"] == pytest.approx(expected.llf)


def test_fit_is_invariant_to_units_origin_and_aliased_columns():
    expected = build_analysis(FRAME, "y ~ x + (x | school)").inference.coefficients
    frame = FRAME.assign(y=1e-6 * FRAME.y + 5, x=1e3 * FRAME.x + 1e9, twice=2e3 * FRAME.x)
    actual = build_analysis(frame, "y ~ x + twice + (x | school)").inference.coefficients
    assert actual.statistic[1] == pytest.approx(expected.statistic[1], rel=1e-5)
    assert actual.df[1] == pytest.approx(expected.df[1], rel=1e-4)
    assert np.isnan(actual.estimate[2])


@pytest.mark.parametrize("group_sd", [1, 30, 1000])
def test_balanced_design_gives_the_analysis_of_variance(group_sd):
    rng = np.random.default_rng(1)
    y = rng.normal(size=(10, 4)) + rng.normal(0, group_sd, (10, 1))
    frame = pd.DataFrame({"y": y.ravel(), "a": np.repeat(np.arange(10), 4)})
    inference = build_analysis(frame, "y ~ (1 | a)").inference
    assert inference.model.dispersion == pytest.approx(y.var(axis=1, ddof=1).mean(), rel=1e-5)
    assert inference.vcov[0, 0] == pytest.approx(y.mean(axis=1).var(ddof=1) / 10, rel=1e-5)
    assert inference.coefficients.df[0] == pytest.approx(9, rel=1e-3)


@pytest.mark.slow
def test_group_level_predictor_has_nominal_false_positive_rate():
    rng = np.random.default_rng(2)
    groups = np.repeat(np.arange(12), rng.integers(4, 20, 12))
    p_values = []
    for _ in range(600):
        y = rng.normal(0, 0.6, 12)[groups] + rng.normal(size=len(groups))
        frame = pd.DataFrame({"y": y, "x": rng.normal(size=12)[groups], "a": groups})
        p_values.append(build_analysis(frame, "y ~ x + (1 | a)").inference.coefficients.p_value[1])
    assert np.mean(np.array(p_values) < 0.05) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + (1 | row)", "each level of row has one row"),
        ("y ~ x + (1 | constant)", "needs at least two"),
        ("y ~ x + school + (1 | school)", "already fit each level of school"),
        ("y ~ x + (is_large | school)", "does not vary within"),
        ("y ~ x + (1 | school) + (1 | school:is_large)", "group the rows identically"),
        ("y ~ x + (half | pair)", "an effect for every row"),
        ("y ~ x + (x + I(2 * x) | school)", "exact combination"),
        ("shift ~ doubled + (1 | school)", "fit the response exactly"),
        ("z ~ x + (1 | school)", "did not converge"),
    ],
)
def test_unidentified_model_is_an_error(formula, message):
    rows = np.arange(len(FRAME))
    frame = FRAME.assign(row=rows, constant="k", is_large=1 * (FRAME.z > 0), pair=rows // 2)
    frame = frame.assign(half=rows % 2, doubled=2 * FRAME["shift"])
    with pytest.raises(ReportError, match=re.escape(message)):
        _ = build_analysis(frame, formula).model


def test_too_many_crossed_effects_is_an_error(monkeypatch):
    monkeypatch.setattr(groupings, "MAX_CROSSED_EFFECTS", 8)
    with pytest.raises(ReportError, match="other than school have 9 random effects"):
        _ = build_analysis(FRAME, "y ~ x + (1 | school) + (1 | item)").model


def test_unconverged_fit_is_an_error(monkeypatch):
    def fail_minimization(objective, start, scaling):
        raise ConvergenceError(start)

    monkeypatch.setattr(estimation, "find_minimum", fail_minimization)
    with pytest.raises(ReportError, match="did not converge"):
        _ = build_analysis(FRAME, "y ~ x + (1 | school)").model


@pytest.mark.slow
def test_criterion_is_never_worse_than_lme4_on_hard_sets():
    sets = pd.read_csv(ROOT / "tests/reference/mixed_hard.csv.gz").groupby("set")
    expected = json.loads((ROOT / "tests/reference/mixed_hard.json").read_text())
    models = (build_analysis(frame, "y ~ x + (x | group)").model for _, frame in sets)
    actual = np.array([-2 * model.fit_statistics["log_likelihood"] for model in models])
    assert np.flatnonzero(actual > np.array(expected) + 1e-5).tolist() == []
