"""The drift tests: a stored baseline against new rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import reportgen
from reportgen.monitoring.records import PreviousRun
from reportgen.monitoring.run_comparison import build_snapshot, compare_with_previous_run
from tests.benchmarks import drift as simulation
from tests.benchmarks.drift import simulate_sales
from tests.support import build_analysis

FORMULA = "units ~ price + product"


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def compute_drift(first, second, formula=FORMULA, with_baseline=True, **options):
    previous_run = None
    for frame in (first, second):
        analysis = build_analysis(frame, formula, **options)
        snapshot = build_snapshot(analysis, "2027-01-01", False, False)
        changes, baseline = compare_with_previous_run(analysis, snapshot, previous_run)
        previous_run = PreviousRun(snapshot, baseline if with_baseline else None)
    return changes.drift


def add_dates(frame, start):
    days = start + np.arange(len(frame))
    day = pd.Timestamp("2026-01-01 08:30") + pd.to_timedelta(days, "D")
    return frame.assign(day=day, units=frame["units"] + 0.3 * days)


def test_coefficient_shifts_match_ols_on_appended_rows(rng):
    old, new = simulate_sales(rng, 3000), simulate_sales(rng, 2000, slope=2.1)
    result = compute_drift(old, pd.concat([old, new])).relationship
    before, after = (smf.ols(FORMULA, rows).fit(cov_type="HC3") for rows in (old, new))
    shift = next(shift for shift in result.shifts if shift.name == "price")
    assert (shift.before, shift.after) == pytest.approx(
        (before.params["price"], after.params["price"])
    )
    gap = np.sqrt(np.mean((after.fittedvalues - before.predict(new)) ** 2))
    assert (result.gap_in_units, result.gap) == pytest.approx((gap, gap / before.scale**0.5), 2e-3)
    # The classical variance is a lower bound, so z is slightly smaller than with HC3 alone.
    z = (shift.after - shift.before) / np.hypot(before.bse["price"], after.bse["price"])
    assert 0.9 * z < shift.z <= z
    assert [variable.name for variable in result.variables] == ["price"]


@pytest.mark.parametrize(
    "formula",
    [
        "units ~ price + day + product",
        "units ~ poly(price, 3) + center(day) * product",
        "units ~ 0 + product + cr(price, df=3) + day",
    ],
)
def test_changed_origin_reference_or_basis_does_not_alert(rng, formula):
    rows = add_dates(simulate_sales(rng, 900), 0)
    rows.loc[880:, "product"] = "Apples"
    window = compute_drift(rows[:600], rows[300:], formula)
    assert (window.has_alert, window.appended, window.tested_rows) == (False, True, 280)
    assert window.new_levels == {"product": ("Apples",)}
    assert window.relationship.p_value > 0.05
    assert not compute_drift(rows[:600], rows[300:], formula, with_baseline=False).has_alert


def test_rows_with_only_new_levels_do_not_alert(rng):
    old, new = simulate_sales(rng, 200), simulate_sales(rng, 50).assign(product="Apples")
    result = compute_drift(old, pd.concat([old, new]), "units ~ price * product")
    assert result.new_levels == {"product": ("Apples",)}
    assert not result.has_alert


def test_appended_and_prepended_rows_are_detected(rng):
    old, new = add_dates(simulate_sales(rng, 200), 100), add_dates(simulate_sales(rng, 50), 0)
    edited = old.assign(units=old["units"].mask(old.index == 7, 1.0))
    for parts, expected in (([old, new], 50), ([new, old], 50), ([edited, new], 51), ([old], 0)):
        assert compute_drift(old, pd.concat(parts), f"{FORMULA} + day").new_rows == expected


def test_cubic_in_year_is_numerically_stable(rng):
    def make_cubic_rows(lift):
        year = rng.integers(1990, 2021, 400)
        return pd.DataFrame(
            {"year": year, "y": lift + (year - 2000) ** 3 / 99 + rng.normal(size=400)}
        )

    first, formula = make_cubic_rows(0), "y ~ year + year^2 + year^3"
    assert not compute_drift(first, make_cubic_rows(0), formula).has_alert
    assert compute_drift(
        first, make_cubic_rows(1), formula
    ).relationship_change.excess == pytest.approx(1, abs=0.25)


def test_significant_but_small_change_does_not_alert(rng):
    result = compute_drift(
        simulate_sales(rng, 20_000), simulate_sales(rng, 20_000, lift=0.3, noise=1.2)
    )
    assert max(result.relationship.p_value, result.growth.p_value) < 1e-9
    assert not result.has_alert


def test_variance_increase_and_slope_change_are_distinguished(rng):
    old = simulate_sales(rng, 400)
    noisy, steep = (
        compute_drift(old, simulate_sales(rng, 400, **c)) for c in ({"noise": 3}, {"slope": 4})
    )
    assert (noisy.relationship_change, steep.error_increase) == (None, None)
    assert noisy.error_increase.after / noisy.error_increase.before == pytest.approx(3, 0.15)


def test_non_estimable_rows_are_excluded(rng):
    old, new = (
        simulate_sales(rng, 300).assign(promo=0),
        simulate_sales(rng, 300).assign(promo=[0, 1] * 150),
    )
    new["units"] += 30 * new["promo"]
    result = compute_drift(old, new, f"{FORMULA} + promo")
    assert (result.has_alert, result.tested_rows) == (False, 150)


def test_exact_fit_alerts_only_when_relationship_changes(rng):
    def make_exact_line(slope):
        return simulate_sales(rng, 40).eval(f"units = 1 + {slope} * price")

    assert not compute_drift(make_exact_line(2), make_exact_line(2)).has_alert
    assert compute_drift(make_exact_line(2), make_exact_line(3)).relationship_change
    assert compute_drift(make_exact_line(2), simulate_sales(rng, 40)).error_increase


def test_row_count_drop_matches_fisher_exact_test(rng):
    old, new = simulate_sales(rng, 12), simulate_sales(rng, 6)
    assert not compute_drift(old, new, "units ~ price").has_row_count_drop
    old, new = simulate_sales(rng, 60), simulate_sales(rng, 120)
    new.loc[50:, "units"] = np.nan
    fisher = stats.fisher_exact([[50, 70], [60, 0]], alternative="less").pvalue
    assert compute_drift(old, new).fewer_rows_p_value == pytest.approx(2 * fisher)
    assert (
        compute_drift(old, pd.concat([old, new.assign(price=99)]), where="price < 50").has_alert
        is False
    )


def test_absorbed_effects_are_refitted_and_slopes_tested(rng):
    formula, old = f"{FORMULA} | shop", simulation.simulate_panel(rng, 600)
    new = simulation.simulate_panel(rng, 600, slope=2.5)
    result = compute_drift(old, new, formula)
    expected = smf.ols(f"{FORMULA} + C(shop)", new).fit().params["price"]
    assert (result.slopes_only, result.relationship_change.variables[0].after) == (
        True,
        pytest.approx(expected),
    )
    assert not compute_drift(old, simulation.simulate_panel(rng, 600), formula).has_alert
    assert compute_drift(old, pd.concat([old, new[:30]]), formula).should_keep_baseline


@pytest.mark.parametrize(
    ("make_frame", "family"),
    [
        (simulation.simulate_purchases, "logistic"),
        (simulation.simulate_counts, "poisson"),
        (simulation.simulate_counts, "negative_binomial"),
    ],
)
def test_glm_excess_is_on_response_scale(rng, make_frame, family):
    old, new = make_frame(rng, 800), make_frame(rng, 800, lift=1)
    assert not compute_drift(old, make_frame(rng, 800), family=family).has_alert
    predicted = reportgen.analyze(old, FORMULA, family=family).predict(new)["prediction"]
    change = compute_drift(old, new, family=family).relationship_change
    assert change.excess == pytest.approx((new["units"] - predicted).mean())
    assert change.variables == ()


def test_logistic_shifts_match_logit_on_new_rows(rng):
    old, new = (
        simulation.simulate_purchases(rng, 3000),
        simulation.simulate_purchases(rng, 3000, lift=2),
    )
    change = compute_drift(old, new, "units ~ price", family="logistic").relationship_change
    expected = smf.logit("units ~ price", new).fit(disp=0).params.tolist()
    assert ([shift.after for shift in change.shifts], change.variables) == (
        pytest.approx(expected, 1e-5),
        (),
    )
    # No finite coefficient fits appended rows that are all events, and they still alert.
    all_events = pd.concat([old, new[:200].assign(units=1.0)])
    assert (
        compute_drift(
            old, all_events, "units ~ price", family="logistic"
        ).relationship_change.excess
        > 0.5
    )


def test_logistic_drift_supports_text_events_trials_and_separation(rng):
    def make_text_events(lift):
        frame = simulation.simulate_purchases(rng, 600, lift)
        frame.loc[frame["product"] == "Eggs", "units"] = 0
        return frame.assign(units=frame["units"].map({0: "no", 1: "yes"}))

    def make_binomial_counts(probability):
        return simulate_sales(rng, 80).assign(tried=20, units=rng.binomial(20, probability, 80))

    old, new = make_text_events(0), make_text_events(0)
    result = compute_drift(old, new)
    assert (result.has_alert, result.left_out) == (False, (new["product"] == "Eggs").sum())
    assert compute_drift(old, make_text_events(1.5)).relationship_change.excess > 0
    assert not compute_drift(
        make_binomial_counts(0.3), make_binomial_counts(0.3), trials="tried"
    ).has_alert
    change = compute_drift(
        make_binomial_counts(0.3), make_binomial_counts(0.4), trials="tried"
    ).relationship_change
    assert change.excess == pytest.approx(0.1, abs=0.04)


def test_summary_comparison_detects_drift_without_baseline(rng):
    old = simulate_sales(rng, 400)
    steep = compute_drift(old, simulate_sales(rng, 400, slope=2.5), with_baseline=False)
    assert [variable.name for variable in steep.relationship_change.variables] == ["price"]
    assert compute_drift(old, simulate_sales(rng, 400, noise=3), with_baseline=False).error_increase
    assert not compute_drift(old, simulate_sales(rng, 400), with_baseline=False).has_alert


def test_column_removed_from_dot_falls_back_to_summary_comparison(rng):
    result = compute_drift(
        simulate_sales(rng, 300), simulate_sales(rng, 300).drop(columns="product"), "units ~ ."
    )
    assert (result.from_headlines, result.relationship_change) == (True, None)


def test_variance_test_matches_brown_forsythe_for_skewed_errors(rng):
    old, new = (pd.DataFrame({"y": scale * rng.lognormal(size=500)}) for scale in (1, 1.3))
    two_sided = stats.levene(old["y"], new["y"], center="median").pvalue
    assert compute_drift(old, new, "y ~ 1").growth.p_value == pytest.approx(two_sided / 2, 0.1)


@pytest.mark.slow
def test_simulation_meets_documented_error_rates():
    null_trials = simulation.run_trials(1, 150, simulation.make_sampler())
    assert simulation.compute_alert_rate(null_trials, 1) <= 0.05
    assert simulation.compute_alert_rate(null_trials, 500) == 0
    for name in ("Every response higher by S", "Errors three times as large"):
        changed = simulation.run_trials(
            2, 10, simulation.make_sampler(), **simulation.CHANGE_SCENARIOS[name]
        )
        assert simulation.compute_alert_rate(changed, 500) == 1


CLUSTER_COUNT, CLUSTER_SIZE = 40, 25


def test_coefficient_test_matches_statsmodels_cluster_robust_covariance(rng):
    def make_frame(slope):
        """Each shop has a random intercept and slope, which HC3 alone would ignore."""
        shop = np.repeat(np.arange(CLUSTER_COUNT), CLUSTER_SIZE)
        intercepts, slopes = rng.normal(size=(2, CLUSTER_COUNT))
        x, noise = rng.normal(size=(2, len(shop)))
        y = intercepts[shop] + (slope + slopes[shop]) * x + noise
        return pd.DataFrame({"shop": shop, "x": x, "y": y})

    def fit_clustered(frame):
        options = {"groups": frame["shop"], "use_correction": False}
        return smf.ols("y ~ x", frame).fit(cov_type="cluster", cov_kwds=options)

    old, new = make_frame(slope=1), make_frame(slope=2)
    before, after = fit_clustered(old), fit_clustered(new)
    change = (after.params - before.params).to_numpy()
    # The drift test scales cluster totals by G / (G - 1), as the jackknife does. Its HC3 factor,
    # about 1.002 here, is left to the tolerances.
    correction = (CLUSTER_COUNT / (CLUSTER_COUNT - 1)) ** 2
    covariance = correction * (before.cov_params() + after.cov_params()).to_numpy()
    expected_z = change / np.sqrt(np.diag(covariance))
    f_statistic = change @ np.linalg.solve(covariance, change) / 2
    expected_p_value = stats.f.sf(f_statistic, 2, CLUSTER_COUNT - 1)

    actual = compute_drift(old, new, "y ~ x", standard_errors={"cluster": "shop"}).relationship
    assert [shift.z for shift in actual.shifts] == pytest.approx(expected_z, rel=0.01)
    assert actual.p_value == pytest.approx(expected_p_value, rel=0.1)


def test_variance_test_matches_t_test_of_cluster_mean_deviations(rng):
    def make_frame(scale):
        """Each shop has a random error SD, so absolute deviations are correlated within it."""
        shop = np.repeat(np.arange(CLUSTER_COUNT), CLUSTER_SIZE)
        error_sd = scale * rng.lognormal(sigma=0.5, size=CLUSTER_COUNT)
        return pd.DataFrame({"shop": shop, "y": rng.normal(0, error_sd[shop])})

    def compute_mean_deviations(frame):
        return (frame["y"] - frame["y"].median()).abs().groupby(frame["shop"]).mean()

    old, new = make_frame(scale=1), make_frame(scale=1.5)
    t = stats.ttest_ind(compute_mean_deviations(new), compute_mean_deviations(old)).statistic
    actual = compute_drift(old, new, "y ~ 1", standard_errors={"cluster": "shop"}).growth
    assert actual.p_value == pytest.approx(stats.t.sf(t, CLUSTER_COUNT - 1), rel=0.02)
