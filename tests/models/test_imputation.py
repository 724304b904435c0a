"""Multiple imputation: the pooling against R's mice, the sampler, and the report under it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special

import reportgen
from reportgen.analysis.imputation import completion
from reportgen.analysis.records import encode_json
from reportgen.analysis.results import build_results
from reportgen.data.dataset import CategoricalColumn, NumericColumn
from reportgen.imputation import chain
from reportgen.imputation.columns import ContinuousColumn, build_incomplete_column
from reportgen.imputation.predictors import PredictorMatrix
from reportgen.imputation.regression import CategoryRegression
from reportgen.models.capabilities import ParameterDraw
from tests.benchmarks.imputation_coverage import measure_coverage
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
    load_sample_frame,
)

EXPECTED = json.loads((ROOT / "tests/reference/imputation.json").read_text())
FEW = {"count": 3}


def make_incomplete_frame(row_count=120):
    rng = np.random.default_rng(5)
    x, z, noise = rng.normal(size=(3, row_count))
    arm, sex = rng.choice(["a", "b"], row_count), rng.choice(["f", "m"], row_count)
    eta = x + z / 2 + (arm == "b")
    frame = pd.DataFrame({"x": x, "z": z, "arm": arm, "sex": sex, "proxy": x + noise / 10})
    frame["g"] = rng.choice(["p", "q", "r"], row_count)
    frame["size"] = np.exp(rng.normal(size=row_count))
    for name in ("x", "arm", "sex", "g", "size"):
        frame[name] = frame[name].mask(rng.random(row_count) < 0.15)
    return frame.assign(
        y=eta + rng.normal(size=row_count),
        event=(rng.logistic(size=row_count) < eta).astype(int),
        time=rng.exponential(np.exp(-eta)),
        visits=rng.poisson(np.exp(eta / 2)),
        grade=np.digitize(eta + rng.logistic(size=row_count), [-0.5, 1]),
        site=np.arange(row_count) // 6,
    )


FRAME = make_incomplete_frame()


@pytest.fixture
def short_chain(monkeypatch):
    monkeypatch.setattr(chain, "MIN_BURN_IN", 6)
    monkeypatch.setattr(chain, "compute_spacing", lambda _: 1)


@pytest.fixture
def mice_frame(monkeypatch):
    """The reference data, whose imputations are replaced by those that mice made."""
    frame = load_sample_frame()
    index, levels = np.arange(len(frame)), sorted(frame["g"].unique())
    draws = {
        "x": np.array(EXPECTED["draws"]["x"]),
        "g": np.searchsorted(levels, EXPECTED["draws"]["g"]),
    }

    def run_chain(formula, *_):
        used = {name: draws[name] for name in draws if name in formula.columns}
        return chain.ChainResult(used, dict.fromkeys(used, "normal"), 1, 1, True)

    monkeypatch.setattr(completion, "run_chain", run_chain)
    return frame.assign(
        x=frame["x"].mask(index % 4 == 1),
        g=frame["g"].mask(index % 5 == 2),
        event=(frame["y"] > frame["y"].median()).astype(int),
    )


@pytest.mark.parametrize(
    ("family", "formula"), [("linear", "y ~ x + z + g"), ("logistic", "event ~ z + g")]
)
def test_pooling_matches_mice(mice_frame, family, formula):
    model = compute_results(mice_frame, formula, family=family, imputation={"count": 5})["model"]
    expected = EXPECTED[family]
    assert_contains(model["coefficients"], expected["coefficients"], 1e-6)
    assert_contains(model["fixed_effect_tests"][-1], expected["g_test"], 1e-6)
    assert_contains(model["overall_test"], expected["overall_test"], 1e-6)
    assert not {"aic", "bic", "log_likelihood", "deviance", "press"} & model["summary"].keys()


def test_r_squared_matches_mice_and_a_term_test_matches_its_coefficient(mice_frame):
    model = compute_results(mice_frame, "y ~ x + z + g", imputation={"count": 5})["model"]
    assert_contains(model["summary"], EXPECTED["summary"])
    expected_p_value = EXPECTED["linear"]["coefficients"][1]["p_value"]
    assert model["fixed_effect_tests"][0]["p_value"] == pytest.approx(expected_p_value)


def test_complete_case_fit_is_the_fit_without_the_key(mice_frame):
    results = compute_results(mice_frame, "y ~ x + z + g", imputation={"count": 5})
    expected = compute_results(mice_frame, "y ~ x + z + g")["model"]["coefficients"]
    assert_contains(results["imputation"]["complete_case"]["coefficients"], expected)


def test_slice_sampler_reaches_the_product_of_the_column_model_and_the_likelihood():
    rng = np.random.default_rng(0)
    values = rng.normal(size=100_000)
    column = ContinuousColumn(
        "x", NumericColumn(np.where(np.arange(100_000) < 3_000, np.nan, values))
    )
    predictors = PredictorMatrix(np.ones((1, len(values))), {"x": column.build_features(values)})
    for _ in range(15):
        values[column.rows] = column.draw_values(
            values, predictors, lambda _, x: -((4 - x**2) ** 2) / 2 + x / 4, rng
        )
        predictors.update_rows("x", column.rows, column.build_features(values[column.rows]))
    grid = np.linspace(-6, 6, 2_001)
    weights = special.softmax(-(grid**2) / 2 - (4 - grid**2) ** 2 / 2 + grid / 4)
    drawn = values[column.rows]
    assert np.mean(drawn**2) == pytest.approx(weights @ grid**2, abs=0.1)
    assert np.mean(drawn > 0) == pytest.approx(weights @ (grid > 0), abs=0.07)


@pytest.mark.parametrize("scores", [np.eye(3)[1:], np.array([[-1.0, 0.2, 1.0]])])
def test_category_regression_recovers_its_parameters(scores):
    rng, regression = np.random.default_rng(0), CategoryRegression(scores)
    z, expected = rng.normal(size=(2, 20_000)), rng.uniform(-1, 1, 2 + 2 * len(scores))
    logits = np.append(0, expected[:2])[:, None] + scores.T @ expected[2:].reshape(-1, 2) @ z
    codes = np.argmax(logits + rng.gumbel(size=logits.shape), axis=0)
    assert regression.draw_parameters(z, codes, rng) == pytest.approx(expected, abs=0.1)


def test_spacing_follows_the_autocorrelation():
    noise, trace = np.random.default_rng(0).normal(size=(5_000, 1)), np.zeros((5_000, 2))
    for i in range(1, len(trace)):
        trace[i, 0] = 0.9 * trace[i - 1, 0] + noise[i, 0]
    assert chain.compute_spacing(trace) == pytest.approx(np.log(0.1) / np.log(0.9), abs=4)
    assert chain.compute_spacing(noise) == chain.MIN_SPACING


@pytest.mark.parametrize(
    ("column", "expected_method"),
    [
        (NumericColumn(np.arange(60.0)), "normal"),
        (NumericColumn(np.arange(60.0) % 2), "logistic"),
        (NumericColumn(np.arange(60.0) % 5), "ordinal"),
        (NumericColumn(np.maximum(np.arange(60.0) - 30, 0)), "ordinal"),
        (CategoricalColumn(np.arange(60) % 3, ("a", "b", "c")), "multinomial"),
    ],
)
def test_method_suits_the_observed_values(column, expected_method):
    assert build_incomplete_column("x", column).method == expected_method


def test_imputation_is_seeded_and_respects_the_domain_of_a_logarithm(short_chain):
    def impute_with_seed(seed):
        setting = {"count": 3, "seed": seed}
        return build_analysis(FRAME, "y ~ log(size) + log(x + 4)", imputation=setting).imputation

    first, repeat, other = (
        impute_with_seed(1).chain,
        impute_with_seed(1).chain,
        impute_with_seed(2).chain,
    )
    assert first.methods == {"size": "lognormal", "x": "normal"}
    assert first.draws["size"].min() > 0
    assert np.array_equal(first.draws["x"], repeat.draws["x"])
    assert not np.array_equal(first.draws["x"], other.draws["x"])


def test_auxiliary_column_informs_the_imputation_and_is_not_in_the_model():
    analysis = build_analysis(FRAME, "y ~ x", imputation={"count": 3, "auxiliary": "proxy"})
    assert analysis.model.parameters.names == ["Intercept", "x"]
    errors = analysis.imputation.chain.draws["x"] - FRAME["proxy"][FRAME["x"].isna()].to_numpy()
    assert errors.std() < 0.2


def test_rows_without_a_response_are_left_out_and_count_follows_the_incomplete_share(short_chain):
    frame = FRAME.assign(y=FRAME["y"].mask(FRAME.index < 20))
    analysis = build_analysis(frame, "y ~ x + g + arm", imputation=True)
    assert analysis.model.n == 100
    assert analysis.imputation.count == frame[20:][["x", "g", "arm"]].isna().any(axis=1).sum() > 20
    assert sum(pattern.row_count for pattern in analysis.imputation.patterns) == 100


def test_complete_data_give_the_ordinary_fit_with_a_notice():
    results = compute_results(FRAME, "y ~ z", imputation=True)
    assert results["model"] == compute_results(FRAME, "y ~ z")["model"]
    assert "nothing was imputed" in join_notices(results)


def test_descriptions_are_of_the_observed_values(short_chain):
    result = reportgen.analyze(FRAME, "y ~ x + arm", imputation=FEW, describe=["x"])
    (row,) = result.results["descriptives"]
    assert row["mean"] == pytest.approx(FRAME["x"].mean())
    assert row["missing"] == FRAME["x"].isna().sum()
    with pytest.raises(reportgen.ReportError, match="pooled fit"):
        result.to_statsmodels()


def strip_checks(value):
    if isinstance(value, dict):
        omitted = ("checks", "verdicts", "remedies", "findings")
        return {k: strip_checks(v) for k, v in value.items() if k not in omitted}
    return list(map(strip_checks, value)) if isinstance(value, list) else value


QUESTION = {"focal_predictor": "arm", "unadjusted": True, "subgroups": ["sex"]}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ arm * center(x) + g", {**QUESTION, "steps": ["g"]}),
        pytest.param("visits ~ x * z + arm", {"family": "poisson"}, marks=pytest.mark.slow),
        pytest.param("grade ~ arm + x", {"family": "ordinal"}, marks=pytest.mark.slow),
        pytest.param("grade ~ arm * x", {"family": "multinomial"}, marks=pytest.mark.slow),
        pytest.param("Surv(time, event) ~ arm + x", QUESTION, marks=pytest.mark.slow),
    ],
)
def test_no_result_depends_on_which_imputation_is_first(short_chain, formula, options):
    def collect_results(analysis):
        return strip_checks(json.loads(encode_json(build_results(analysis))))

    analysis = build_analysis(FRAME, formula, imputation=FEW, **options)
    rotated, result = replace(analysis), analysis.imputation.chain
    draws = {name: np.roll(values, 1, axis=0) for name, values in result.draws.items()}
    vars(rotated)["imputation"] = replace(analysis.imputation, chain=replace(result, draws=draws))
    assert not np.allclose(analysis.model.coef, rotated.model.coef)
    assert_contains(collect_results(rotated), collect_results(analysis), 1e-5)


@pytest.mark.parametrize("layout", ["full", "paper", "brief"])
def test_every_layout_states_the_imputation(short_chain, layout):
    report = build_test_report(FRAME, "y ~ x + g", imputation=FEW, layout=layout)
    prose, incomplete_count = extract_prose(report), FRAME[["x", "g"]].isna().any(axis=1).sum()
    assert f"A value of x or g was missing for {incomplete_count} " in prose
    assert "No missing value was imputed" not in prose
    if layout != "brief":
        names = {getattr(block, "name", "") for block in report.iter_blocks()}
        assert {"missing-patterns", "complete-cases", "imputed-values"} <= names
        assert not {"influence", "added-variables", "correlations"} & names
        assert "imputed 3 times by substantive-model-compatible chained equations" in prose
        assert "are of the first of the 3 completed data sets" in prose


def test_chain_that_does_not_become_stationary_is_a_warning(monkeypatch):
    monkeypatch.setattr(chain, "MIN_BURN_IN", 6)
    monkeypatch.setattr(chain, "MAX_BURN_IN", 12)
    monkeypatch.setattr(chain, "compute_spacing", lambda _: 3)
    findings = compute_results(FRAME, "y ~ x", imputation=FEW)["findings"]
    assert "imputation_not_converged" in extract_field(findings, "kind")


@pytest.mark.parametrize(
    ("formula", "options", "is_advised"),
    [
        ("y ~ x + g", {}, True),
        ("x ~ z", {}, False),
        ("y ~ x + g | site", {}, False),
        ("y ~ x + g", {"best_subsets": True}, False),
    ],
)
def test_first_page_names_the_key_only_where_it_would_keep_rows(formula, options, is_advised):
    findings = compute_results(FRAME, formula, **options)["findings"]
    assert any("imputation: true" in finding["text"] for finding in findings) == is_advised


@pytest.mark.parametrize(
    ("formula", "options", "expected_message"),
    [
        ("y ~ x", {"selection": {"method": "backward"}}, "combined with `selection`"),
        ("y ~ x", {"bootstrap": True}, "combined with `bootstrap`"),
        ("y ~ x + (1 | site)", {}, "combined with random terms"),
        ("y ~ x | site", {}, "combined with absorbed factors"),
        ("y ~ g | x ~ z", {}, "combined with instruments"),
        ("visits ~ x", {"family": "poisson", "weights": "time"}, "combined with `weights`"),
        ("y ~ x", {"imputation": {"auxiliary": "x"}}, "already uses it"),
        ("y ~ x + constant", {}, "one distinct observed value"),
        ("y ~ area", {"standard_errors": {"cluster": "site"}}, "constant within each site"),
    ],
)
def test_unsupported_settings_are_refused(formula, options, expected_message):
    frame = FRAME.assign(constant=FRAME["x"] * 0 + 1, area=FRAME["site"].mask(FRAME["site"] < 3))
    assert expected_message in capture_error_message(
        frame, formula, **{"imputation": True, **options}
    )


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["interaction", "curve"])
def test_estimates_are_unbiased_where_complete_cases_are_not(scenario):
    (estimate, coverage), (complete_estimate, _) = measure_coverage(scenario, 20, 5)
    assert estimate == pytest.approx(1, abs=0.04)
    assert abs(complete_estimate - 1) > abs(estimate - 1)
    assert coverage >= 0.8


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("event", "logistic"),
        ("visits", "poisson"),
        ("time", "gamma"),
        ("grade", "ordinal"),
        ("grade", "multinomial"),
    ],
)
def test_row_likelihood_has_its_maximum_at_the_estimates(response, family):
    model = build_analysis(FRAME, f"{response} ~ proxy + z", family=family).model
    matrix, rows = model.design.build_matrix(slice(0, model.n)), np.arange(model.n)
    coef = model.get_design_coef(model.finite_coef)
    draw = ParameterDraw(model.finite_coef, 1.0, matrix @ coef, np.random.default_rng(0))
    likelihood = model.build_row_likelihood(draw)
    for step in 1e-4 * np.eye(coef.size).reshape(-1, *coef.shape):
        above, below = (likelihood(rows, matrix @ (coef + s)).sum() for s in (step, -step))
        assert above == pytest.approx(below, abs=1e-7)
        assert above < likelihood(rows, draw.eta).sum()
