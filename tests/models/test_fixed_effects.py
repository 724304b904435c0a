"""Absorbed factors, compared with the same model with a dummy for each level."""

import json

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm

import reportgen
from reportgen.inference.registry import build_inference
from reportgen.models import within
from reportgen.models.linalg import demeaning
from tests.parameters import mark_slow_except
from tests.support import (
    ROOT,
    assert_contains,
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    join_notices,
    load_sample_frame,
    make_panel_frame,
)

FACTORS = ["worker", "firm", "year"]


def format_dummy_terms(factors):
    return " + ".join(f"C({name})" for name in factors)


def drop_singletons(frame, factors):
    while (
        is_singleton := np.any([~frame.duplicated(f, keep=False) for f in factors], axis=0)
    ).any():
        frame = frame[~is_singleton]
    return frame


def fit_full_rank(formula, frame, weights):
    """Fit without the aliased columns. Return the fit, and a function that codes new rows.

    On a singular design, statsmodels' pseudo-inverse can mistake rounding error for a nonzero
    singular value, so its result depends on the LAPACK build.
    """
    y, x = patsy.dmatrices(formula, frame, return_type="dataframe")
    # The triangle has the same singular values as the design, and fewer rows.
    triangle, indices = np.linalg.qr(x, mode="r"), []
    for index in range(x.shape[1]):
        if np.linalg.matrix_rank(triangle[:, [*indices, index]], tol=1e-8) > len(indices):
            indices.append(index)
    columns = x.columns[indices]

    def build_design(rows):
        return patsy.dmatrix(x.design_info, rows, return_type="dataframe")[columns]

    return sm.WLS(y, x[columns], weights=weights).fit(), build_design


@pytest.mark.parametrize("seed", mark_slow_except(range(18), 0, 1, 2, 10, 17))
def test_estimates_match_dummies_on_unbalanced_and_disconnected_panels(seed):
    factors, weighted = FACTORS[: 1 + seed % 3], seed % 2
    frame = make_panel_frame(seed, components=1 + seed // 6)
    formula = f"y ~ x + union + g | {' + '.join(factors)}"
    model = build_analysis(frame, formula, **{"weights": "w"} if weighted else {}).model
    sample = drop_singletons(frame, factors)
    weights = sample.w if weighted else 1
    dummy_terms = format_dummy_terms(factors)
    fit, _ = fit_full_rank(f"y ~ x + union + g + {dummy_terms}", sample, weights)
    dummies_only, _ = fit_full_rank(f"y ~ {dummy_terms}", sample, weights)
    names = ["x", "union", "g[T.b]", "g[T.c]"]
    assert list(model.design.sample.row_numbers) == list(sample.index + 1)
    assert model.parameters.rank == 4 + 1 + sum(sample[name].nunique() - 1 for name in factors)
    np.testing.assert_allclose(model.coef, fit.params[names], rtol=1e-9)
    np.testing.assert_allclose(model.residuals, fit.resid, atol=1e-8)
    # The df count one redundant effect for each extra connected component of the panel.
    errors = fit.bse[names] * np.sqrt(fit.df_resid / model.df_residual)
    np.testing.assert_allclose(build_inference(model).coefficients.std_error, errors, rtol=1e-8)
    expected = {"r_squared": fit.rsquared, "r_squared_within": 1 - fit.ssr / dummies_only.ssr}
    assert_contains(model.fit_statistics, expected)


@pytest.mark.parametrize("options", [{}, {"weights": "w", "standard_errors": "HC3"}])
def test_single_factor_results_match_dummies(options):
    frame = drop_singletons(make_panel_frame(3, workers=15), ["worker"])
    options = {**options, "hypotheses": ["x = union"], "box_cox": True}
    absorbed = reportgen.analyze(frame, "y ~ x * g + union | worker", **options)
    with_dummies = reportgen.analyze(frame, "y ~ C(worker) + x * g + union", **options)
    measures = ["fit", "leverage", "std_residual", "cooks_distance", "dffits", "flags"]
    pd.testing.assert_frame_equal(absorbed.rows[measures], with_dummies.rows[measures], rtol=1e-8)
    model, expected = absorbed.results["model"], with_dummies.results["model"]
    assert_contains(model["summary"], expected["summary"])
    for key in ("hypotheses", "box_cox"):
        assert_contains(absorbed.results[key], with_dummies.results[key], 1e-6)
    for key in ("slopes", "contrasts"):
        assert_contains(model[key], [r for r in expected[key] if r["variable"] != "worker"], 1e-7)
    for key in ("reset", "outlier", "curvature", "durbin_watson", "anderson_darling"):
        assert_contains(model["checks"][key], expected["checks"][key], 1e-7)
    for term, expected_term in zip(
        model["anova"]["terms"], expected["anova"]["terms"][1:], strict=True
    ):
        assert_contains(
            term, {key: expected_term[key] for key in ("df", "seq_ss", "adj_ss", "f_value")}
        )
    assert model["anova"]["absorbed"]["seq_ss"] == pytest.approx(
        expected["anova"]["terms"][0]["seq_ss"]
    )
    assert model["means"] == []


@pytest.mark.parametrize("errors", ["classical", "HC3", "HC1"])
@pytest.mark.parametrize("method", ["backward", "forward"])
def test_selection_steps_match_dummies(method, errors):
    frame = drop_singletons(make_panel_frame(4, workers=15), ["worker"])
    options = {"standard_errors": errors, "best_subsets": True}
    absorbed = compute_results(
        frame, "y ~ x + w + z | worker", selection={"method": method}, **options
    )
    selection = {"method": method, "keep": ["worker"]}
    with_dummies = compute_results(
        frame, "y ~ x + w + z + C(worker)", selection=selection, **options
    )
    assert absorbed["selection"]["steps"]
    assert_contains(absorbed["selection"]["steps"], with_dummies["selection"]["steps"])
    expected = {key: with_dummies["best_subsets"][-1][key] for key in ("cp", "press", "bic")}
    assert_contains(absorbed["best_subsets"][-1], expected)


@pytest.mark.parametrize("case", json.loads((ROOT / "tests/reference/panel.json").read_text()))
def test_standard_errors_and_df_match_fixest(case):
    results = compute_results(load_sample_frame(), **case["config"])
    assert_contains(results["model"], case["model"], 1e-7)
    assert ("negative eigenvalues" in join_notices(results)) == case["repaired"]


def test_demeaning_converges_on_a_long_chain_of_movers():
    rng = np.random.default_rng(0)
    worker = np.repeat(np.arange(150), 4)
    frame = pd.DataFrame({"worker": worker, "firm": worker + np.tile([0, 0, 1, 1], 150)})
    frame["x"] = rng.normal(size=600) + frame.firm
    frame["size"] = np.sin(frame.firm) + frame.worker
    frame["y"] = frame.x + rng.normal(size=600)
    model = build_analysis(frame, "y ~ size + x | worker + firm").model
    x, y = (np.diff(frame[name].to_numpy().reshape(-1, 2)).ravel() for name in "xy")
    assert model.parameters.absorbed_indices == [0]
    assert model.coef[1] == pytest.approx(x @ y / (x @ x), rel=1e-10)


def test_frequencies_match_repeated_rows():
    frame = make_panel_frame(5).assign(times=lambda f: f.index % 3)
    formula, errors = "y ~ x + union | worker + year", {"cluster": "firm"}
    with_frequencies = compute_results(frame, formula, frequencies="times", standard_errors=errors)[
        "model"
    ]
    repeated = compute_results(
        frame.loc[frame.index.repeat(frame.times)], formula, standard_errors=errors
    )
    for key in ("summary", "coefficients", "absorbed"):
        assert_contains(with_frequencies[key], repeated["model"][key])


def test_results_are_unchanged_above_the_cache_limits(monkeypatch):
    frame, formula = make_panel_frame(6), "y ~ x * g | worker + firm:year"
    expected = compute_results(frame, formula)["model"]
    monkeypatch.setattr(within, "_MAX_CACHED_CELLS", 0)
    monkeypatch.setattr(demeaning, "_MAX_CROSSED_LEVELS", 0)
    assert_contains(
        compute_results(frame, formula)["model"]["coefficients"], expected["coefficients"]
    )


def test_singletons_are_dropped_iteratively():
    frame = make_panel_frame(7, min_rows=3)
    # Dropping one singleton creates the next, so these three rows need several passes.
    chain = frame[:3].assign(worker=[900, 900, frame.worker[0]], year=[1, 2, 2])
    results = compute_results(pd.concat([chain, frame]), "y ~ x | worker + year")
    assert results["data"]["rows_used"] == len(frame)
    assert "1 row alone in a level of worker" in join_notices(results)
    assert "2 rows alone in a level of year" in join_notices(results)


@pytest.mark.parametrize(
    ("factor", "expected_label"), [("firm:year", "firm × year"), ("C(firm)", "firm")]
)
def test_data_section_names_the_absorbed_term_of_a_singleton(factor, expected_label):
    frame = make_panel_frame(7)
    frame.loc[0, "firm"] = 99
    report = build_test_report(frame, f"y ~ x | {factor}", sections=["data"])
    dropped = next(b for b in report.iter_blocks() if getattr(b, "name", "") == "dropped")
    assert list(dropped.columns[1].entries) == [expected_label]


def test_spanned_columns_are_omitted_with_a_notice():
    frame = make_panel_frame(8).assign(age=lambda f: f.year - 1950 - f.worker % 17)
    frame["tenure"] = 1e6 * np.sqrt(frame.worker) + frame.year + frame.x
    results = compute_results(frame, "y ~ female + age + x + tenure | worker + year")
    expected = compute_results(frame, "y ~ x | worker + year")["model"]["coefficients"][0]
    estimates = extract_field(results["model"]["coefficients"], "estimate")
    assert estimates == [None, None, pytest.approx(expected["estimate"]), None]
    assert "female and age are left out: the absorbed effects of worker and year" in join_notices(
        results
    )
    assert "tenure is aliased" in join_notices(results)


def test_leverage_statistics_are_absent_with_several_factors():
    result = reportgen.analyze(make_panel_frame(9), "y ~ x | worker + year")
    results = result.results
    assert results["model"]["summary"]["press"] is results["sensitivity"] is None
    assert results["verdicts"]["influence"] == "unchecked"
    assert result.rows[["leverage", "std_residual", "cooks_distance"]].isna().all(axis=None)
    assert "leverage is not computed" in join_notices(results)


def test_to_statsmodels_returns_the_within_regression():
    result = reportgen.analyze(make_panel_frame(10), "y ~ x + union | worker + year", weights="w")
    fit, model = result.to_statsmodels(), result.results["model"]
    for exported, key in (
        (fit.params, "estimate"),
        (fit.bse, "std_error"),
        (fit.pvalues, "p_value"),
    ):
        assert list(exported) == pytest.approx(extract_field(model["coefficients"], key))
    assert fit.rsquared == pytest.approx(model["summary"]["r_squared_within"])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ female | worker", {}, "every predictor is determined by worker"),
        ("female ~ x | worker", {"family": "linear"}, "female is determined by worker"),
        ("union ~ x | firm:year", {"family": "logistic"}, "cannot absorb factors"),
        ("y ~ x | z", {}, "every row is alone"),
        ("y ~ x | worker + year", {"standard_errors": "HC3"}, "Use HC1"),
        ("y ~ z | worker", {"selection": {"method": "backward"}}, "only the absorbed effects"),
    ],
)
def test_invalid_absorbed_models_are_rejected(formula, options, message):
    assert message in capture_error_message(make_panel_frame(11), formula, **options)


def test_level_limit_error_suggests_absorbing():
    frame = pd.DataFrame({"y": np.arange(4100.0), "x": 1, "worker id": np.arange(4100) // 2})
    assert "y ~ x | `worker id`" in capture_error_message(frame, "y ~ x + C(worker id)")


@pytest.mark.parametrize("absorbed", ["worker", "worker + firm:union"])
def test_prediction_is_null_only_for_rows_with_unknown_levels(absorbed, tmp_path):
    frame = make_panel_frame(12, workers=16, components=2, min_rows=4)
    new = frame[:12].assign(x=0.5)
    new.loc[0, "worker"], new.loc[1, "female"], new.loc[2, "firm"] = 99, 1, 7  # other component
    new.to_csv(path := tmp_path / "new.csv", index=False)
    results = compute_results(frame, f"y ~ x + female | {absorbed}", predict=str(path), weights="w")
    terms = absorbed.replace("worker", "C(worker)").replace("firm:union", "C(2 * firm + union)")
    fit, build_design = fit_full_rank(f"y ~ x + {terms}", frame, frame.w)
    null_count = 2 if absorbed == "worker" else 3
    known = new[null_count:]
    expected = fit.get_prediction(build_design(known), weights=known.w).summary_frame()
    fits, lower_limits = (extract_field(results["predictions"], key) for key in ("fit", "pi_low"))
    assert fits[:null_count] == [None] * null_count
    assert fits[null_count:] == pytest.approx(list(expected["mean"]))
    assert lower_limits[null_count:] == (
        pytest.approx(list(expected.obs_ci_lower)) if null_count == 2 else [None] * 9
    )


def test_validation_matches_dummies_and_counts_unknown_levels():
    frame = make_panel_frame(13, workers=15, min_rows=5)
    frame.loc[frame.index[-2:], ["worker", "z"]] = 99, 5
    absorbed, with_dummies = (
        compute_results(frame, formula, validate={"holdout": "z > 1.2"})
        for formula in ("y ~ x | worker + year", "y ~ x + C(worker) + C(year)")
    )
    assert_contains(
        absorbed["validation"], {k: with_dummies["validation"][k] for k in ("n", "rmse", "mae")}
    )
    assert "2 rows in which worker has a level that the fitted rows lack" in join_notices(absorbed)
