"""The bootstrap, against refits by NumPy and statsmodels to the same resamples."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

from reportgen.config.settings import BootstrapConfig
from reportgen.inference import bootstrap_resamples
from reportgen.inference.bootstrap_intervals import summarize_replicates
from reportgen.models import reweighting
from reportgen.progress import progress_listener
from tests.support import (
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_prose,
    join_notices,
    make_panel_frame,
    make_random_frame,
)

SETTINGS = {"resamples": 200, "seed": 7}


def draw_resamples(unit_count):
    return np.random.default_rng(SETTINGS["seed"]).integers(unit_count, size=(200, unit_count))


def assert_percentile_limits(table, replicates, tolerance=1e-8):
    """Assert that `table` has the SD, and the fifth smallest and largest, of 200 `replicates`."""
    ordered = np.sort(replicates, axis=0)
    assert table.std_error == pytest.approx(ordered.std(axis=0, ddof=1), tolerance)
    assert table.ci_low == pytest.approx(ordered[4], tolerance)
    assert table.ci_high == pytest.approx(ordered[-5], tolerance)


@pytest.mark.parametrize("max_product_cells", [0, 10**7])
def test_weighted_least_squares_matches_refits(monkeypatch, max_product_cells):
    monkeypatch.setattr(reweighting, "_MAX_PRODUCT_CELLS", max_product_cells)
    frame = make_random_frame(1, 40)
    analysis = build_analysis(frame, "y ~ x0 + x1", weights="w", bootstrap=SETTINGS)
    root = np.sqrt(frame[["w"]].to_numpy())
    x, y = sm.add_constant(frame[["x0", "x1"]].to_numpy()) * root, frame.y.to_numpy() * root[:, 0]
    replicates = [np.linalg.lstsq(x[rows], y[rows])[0] for rows in draw_resamples(40)]
    assert_percentile_limits(analysis.inference.coefficients, replicates)


def test_clusters_are_resampled_whole_and_absorbed_effects_match_dummies():
    frame = make_panel_frame(2, workers=25, min_rows=3)
    errors = {"cluster": "worker"}
    analysis = build_analysis(
        frame, "y ~ x + z | worker", standard_errors=errors, bootstrap=SETTINGS
    )
    columns = frame[["x", "z", "y"]]
    within = (columns - columns.groupby(frame.worker).transform("mean")).to_numpy()
    blocks = [within[frame.worker == worker] for worker in range(25)]
    resamples = (np.vstack([blocks[i] for i in units]) for units in draw_resamples(25))
    replicates = [np.linalg.lstsq(rows[:, :2], rows[:, 2])[0] for rows in resamples]
    assert_percentile_limits(analysis.inference.coefficients, replicates)


def test_logistic_coefficients_and_marginal_effects_match_refits():
    frame = make_random_frame(3, 120).assign(y=lambda f: (f.y > 0) * 1, b=lambda f: (f.x2 > 0) * 1)
    analysis = build_analysis(frame, "y ~ x0 * b", family="logistic", bootstrap=SETTINGS)

    def build_matrix(b):
        return np.column_stack([np.ones(120), frame.x0, b + 0 * frame.x0, frame.x0 * b])

    x, y = build_matrix(frame.b), frame.y.to_numpy()
    coef = np.array([sm.Logit(y[r], x[r]).fit(disp=0).params for r in draw_resamples(120)])
    assert_percentile_limits(analysis.inference.coefficients, coef, 1e-5)
    means = [special.expit(coef @ build_matrix(b).T).mean(axis=1) for b in (0, 1)]
    slopes = stats.logistic.pdf(coef @ x.T) * (coef[:, [1]] + np.outer(coef[:, 3], frame.b))
    slope, difference = analysis.effects.marginal_effects
    assert_percentile_limits(slope.estimates, slopes.mean(axis=1)[:, None], 1e-5)
    assert_percentile_limits(difference.estimates, (means[1] - means[0])[:, None], 1e-5)
    assert_percentile_limits(difference.log_ratio, np.log(means[1] / means[0])[:, None], 1e-5)


@pytest.mark.slow
def test_batches_agree_with_the_refit_loop(monkeypatch):
    frame = make_random_frame(4, 60).assign(y=lambda f: np.round(np.exp(f.y / 3 + 1)))
    options = {"family": "poisson", "bootstrap": SETTINGS}
    batched = build_analysis(frame, "y ~ x0 + offset(log(w))", **options).inference.vcov
    monkeypatch.setattr(bootstrap_resamples, "build_batch_solver", lambda _: None)
    looped = build_analysis(frame, "y ~ x0 + offset(log(w))", **options).inference.vcov
    assert batched == pytest.approx(looped, 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("grade ~ x0 + rare + offset(x1 / 4)", {"family": "ordinal", "weights": "w"}),
        ("grade ~ x0 + rare", {"family": "multinomial"}),
        ("Surv(entry, days, x2 > -0.5) ~ x0 + rare + strata(g)", {"weights": "w"}),
    ],
)
def test_likelihood_of_a_resample_has_the_maximum_of_its_refit(formula, options, monkeypatch):
    frame = make_random_frame(5, 80)
    frame = frame.assign(grade=np.digitize(frame.y, [-1, 1]), days=np.ceil(8 - frame.y))
    frame["entry"] = frame.days * (frame.index % 2) / 2
    frame["rare"] = frame.groupby("grade").cumcount().lt(2) * 1  # some resamples are separated
    model = build_analysis(frame, formula, **options).model
    resamples = bootstrap_resamples.Resamples(model, BootstrapConfig())
    counts = [np.bincount(rows, minlength=80) for rows in draw_resamples(80)[:12]]
    actual = np.array([reweighting.solve_resample(model, row) for row in counts])
    monkeypatch.setattr(bootstrap_resamples, "solve_resample", lambda *_: np.nan)
    expected = np.array(
        [resamples._refit_resample(row) + 0 * model.linear_map.effects for row in counts]
    )
    is_solved = np.isfinite(actual[:, 0])
    assert is_solved.sum() >= 5
    np.testing.assert_allclose(actual[is_solved], expected[is_solved], atol=1e-5)


def test_bca_limits_of_a_skewed_mean_match_scipy():
    y = np.random.default_rng(5).lognormal(size=25)
    settings = {"resamples": 40_000, "interval": "bca"}
    table = build_analysis(
        pd.DataFrame({"y": y}), "y ~ 1", bootstrap=settings
    ).inference.coefficients
    low, high = stats.bootstrap(
        [y], np.mean, n_resamples=40_000, random_state=1
    ).confidence_interval
    assert [table.ci_low[0], table.ci_high[0]] == pytest.approx(
        [low, high], abs=0.015 * (high - low)
    )


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.2])
@pytest.mark.parametrize("count", [399, 1000])
@pytest.mark.parametrize("is_bca", [False, True])
def test_interval_excludes_zero_exactly_when_p_is_under_alpha(alpha, count, is_bca):
    rng = np.random.default_rng(6)
    estimates = rng.normal(0, 2.5, 500)
    replicates = estimates[:, None] + rng.normal(rng.normal(0, 0.3, (500, 1)), size=(500, count))
    influence = rng.standard_t(2, (500, 15)) if is_bca else None
    table = summarize_replicates(estimates, replicates, influence, alpha)
    assert np.array_equal(table.significant, table.p_value < alpha)


def test_seed_determines_the_results_and_a_term_has_the_p_value_of_its_interval():
    frame = make_random_frame(7, 30)
    first, same, other = (
        compute_results(frame, "y ~ x0 + g", bootstrap={"resamples": 300, "seed": seed})["model"]
        for seed in (1, 1, 2)
    )
    assert first == same
    assert first["coefficients"] != other["coefficients"]
    assert first["wald"]["terms"][0]["p_value"] == first["coefficients"][1]["p_value"]


def test_failed_resamples_are_counted_and_limited():
    frame = make_random_frame(8, 60)
    frame["rare"] = (np.arange(60) < 4) * 1
    failed_count = sum(rows.min() >= 4 for rows in draw_resamples(60))
    notices = join_notices(compute_results(frame, "y ~ rare", bootstrap=SETTINGS))
    assert f"leaves out {failed_count} resamples of 200" in notices
    frame["rare"] = (np.arange(60) < 2) * 1
    assert "over the limit of 5%" in capture_error_message(frame, "y ~ rare", bootstrap=True)


def test_progress_is_reported_up_to_the_total():
    events = []
    token = progress_listener.set(lambda *event: events.append(event))
    build_analysis(make_random_frame(9, 30), "y ~ x0", bootstrap={"resamples": 600}).compute_all()
    progress_listener.reset(token)
    assert events == [("Resamples", count, 600) for count in (250, 500, 600)]


def test_report_quotes_no_t_statistic():
    frame = make_random_frame(10, 40)
    prose = extract_prose(build_test_report(frame, "y ~ x0 + g", bootstrap=SETTINGS, style="apa"))
    assert "200 resamples of the rows" in prose
    assert "t(" not in prose


def test_non_normal_residuals_in_a_small_sample_lead_to_the_bootstrap():
    frame = make_random_frame(11, 50)
    frame["y"] = frame.x0 + np.random.default_rng(11).lognormal(size=50)
    assert "bootstrap: true" in extract_prose(build_test_report(frame, "y ~ x0"))
    analysis = build_analysis(frame, "y ~ x0", bootstrap=True)
    assert analysis.check_results.statuses["normality"] == "handled"


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("y ~ x0", {"standard_errors": "HC3"}, "with this `standard_errors`"),
        ("y ~ x0", {"standard_errors": {"hac": 2}}, "with this `standard_errors`"),
        ("y ~ x0", {"selection": {"method": "backward"}}, "with `selection`"),
        ("y ~ x0", {"alpha": 0.0001}, "too few for limits"),
        ("y ~ x0 + (1 | g)", {}, "`bootstrap` needs a score"),
    ],
)
def test_unsupported_combination_is_refused(formula, options, expected):
    frame = make_random_frame(12, 30)
    assert expected in capture_error_message(frame, formula, bootstrap=True, **options)


@pytest.mark.slow
def test_intervals_cover_under_unequal_variances():
    rng, covered = np.random.default_rng(13), []
    for _ in range(300):
        x = rng.uniform(0, 2, 150)
        frame = pd.DataFrame({"x": x, "y": x + x * rng.laplace(size=150)})
        table = build_analysis(frame, "y ~ x", bootstrap={"resamples": 599}).inference.coefficients
        covered.append(table.ci_low[1] < 1 < table.ci_high[1])
    assert 0.915 < np.mean(covered) < 0.98


def test_two_stage_least_squares_matches_refits():
    frame = make_random_frame(14, 60).assign(x1=lambda f: f.x1 + 2 * f.x2)
    analysis = build_analysis(frame, "y ~ 1 | x1 ~ x2", bootstrap=SETTINGS)
    x, z = (sm.add_constant(frame[name].to_numpy()) for name in ("x1", "x2"))
    y = frame.y.to_numpy()
    replicates = [np.linalg.solve(z[r].T @ x[r], z[r].T @ y[r]) for r in draw_resamples(60)]
    assert_percentile_limits(analysis.inference.coefficients, replicates)
