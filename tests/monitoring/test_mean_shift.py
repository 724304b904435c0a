"""The test of a shift in the mean error, and the variances that it uses."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen.monitoring.error_distribution import (
    compute_excess_covariance,
    compute_sum_variance,
    summarize_errors,
)
from reportgen.monitoring.records import ErrorDistribution
from tests.benchmarks import nightly_drift
from tests.benchmarks.drift import FORMULA, simulate_sales
from tests.monitoring.test_drift import compute_drift


def test_means_match_the_predictions_of_statsmodels():
    rng = np.random.default_rng(1)
    old, new = simulate_sales(rng, 200), simulate_sales(rng, 4, lift=-15)
    test = compute_drift(old, pd.concat([old, new])).mean_shift
    expected = smf.ols(FORMULA, old).fit().predict(new).mean()
    assert (test.expected, test.excess) == pytest.approx((expected, new.units.mean() - expected))


def test_variances_match_the_full_covariance_matrix():
    steps = np.repeat(np.arange(6), 2)
    distribution = ErrorDistribution((), 0, 10, time_correlation=0.5, serial_correlation=0.4)
    distances = np.abs(steps[:, None] - steps)
    # Two rows with correlation 0.5 have a mean with variance 0.75.
    covariance = np.where(distances, 0.75 * 0.4**distances, 0.5) + 0.5 * np.eye(12)
    assert compute_sum_variance(distribution, 12, steps, None) == pytest.approx(covariance.sum())
    basis = np.linalg.qr(np.column_stack([np.ones(12), steps]))[0]
    np.testing.assert_allclose(
        np.eye(2) + compute_excess_covariance(distribution, basis, steps),
        basis.T @ covariance @ basis,
        atol=1e-12,
    )


def test_correlation_within_times_is_recovered():
    rng, times = np.random.default_rng(2), np.repeat(np.arange(3000), 4)
    errors = 0.6 * rng.normal(size=3000)[times] + 0.8 * rng.normal(size=len(times))
    distribution = summarize_errors(errors, times, None)
    assert distribution.time_correlation == pytest.approx(0.36, abs=0.03)
    assert distribution.serial_correlation < 0.05


@pytest.mark.slow
def test_nightly_simulation_is_quiet_without_a_change_and_finds_a_fall():
    quiet = nightly_drift.NightlyScenario(tails=3, day_sd=2)
    assert nightly_drift.run_nights(0, quiet, 20, 15, report_count=20).sum() <= 1
    fall = nightly_drift.NightlyScenario(factor=0.65)
    assert nightly_drift.run_nights(1, fall, 10, 3, report_count=20).any(axis=1).all()
