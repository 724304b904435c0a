"""`time`, lags, calendar terms and rolling validation, against pandas and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from statsmodels.stats.stattools import durbin_watson

import reportgen
from tests.parameters import limit_examples
from tests.support import (
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_prose,
)


def simulate_series(day_count=90, stores=("a",), seed=0):
    rng = np.random.default_rng(seed)
    days = pd.date_range("2025-11-20", periods=day_count)
    frame = pd.DataFrame([(s, d) for s in stores for d in days], columns=["store", "day"])
    frame["ads"] = rng.uniform(1, 10, len(frame))
    errors = np.convolve(rng.normal(size=len(frame) + 2), [1, 0.8, 0.5], "valid")
    return frame.assign(units=50 + 2 * frame.ads.shift(1, fill_value=5) + errors)


def shuffle_rows(frame):
    return frame.sample(frac=1, random_state=1)


def get_column_in_file_order(analysis, name):
    dataset = analysis.inputs.dataset
    return dataset.columns[name].values[np.argsort(dataset.row_numbers)]


@limit_examples(15)
@given(seed=st.integers(0, 10_000), lag=st.integers(1, 4), is_grouped=st.booleans())
def test_lag_matches_a_lookup_by_unit_and_distinct_time(seed, lag, is_grouped):
    frame = simulate_series(12, "abc", seed).sample(frac=0.8, random_state=seed)
    formula = f"units ~ lag(ads, {lag})" + ("" if is_grouped else " | store")
    analysis = build_analysis(frame, formula, time="day", by="store" if is_grouped else [])
    expected = []
    for row in frame.itertuples():
        same_store = frame[frame.store == row.store]
        days = sorted(set((same_store if is_grouped else frame).day))
        index = days.index(row.day) - lag
        source = same_store.ads[same_store.day == days[index]] if index >= 0 else []
        expected.append(next(iter(source), np.nan))
    np.testing.assert_allclose(get_column_in_file_order(analysis, f"lag(ads, {lag})"), expected)


def test_lags_of_expressions_and_of_the_response_are_taken_before_where():
    frame = simulate_series()
    result = reportgen.analyze(
        shuffle_rows(frame),
        "units ~ lag(units) + lag(log(ads), k=2) + lag(ads / units,3)",
        time="day",
        where="weekday(day) != 'Sunday'",
        hypotheses=["lag(units,1) = 0"],
    )
    lagged = frame.assign(
        a=frame.units.shift(1), b=np.log(frame.ads.shift(2)), c=(frame.ads / frame.units).shift(3)
    )
    expected = smf.ols("units ~ a + b + c", lagged[frame.day.dt.day_of_week != 6]).fit()
    np.testing.assert_allclose(result.coefficients.estimate, expected.params)
    np.testing.assert_allclose(result.rows.fit.sort_index(), expected.fittedvalues)
    assert result.results["hypotheses"][0]["p_value"] == pytest.approx(expected.pvalues["a"])


def test_calendar_terms_match_pandas_and_need_no_time_key():
    days = pd.Series(pd.date_range("1968-12-25 23:30", periods=150, freq="127h"))
    frame = pd.DataFrame({"day": days, "y": np.arange(150) % 11})
    analysis = build_analysis(frame, "y ~ weekday(day) + month(day) + quarter(day) + year(day)")
    columns = analysis.inputs.dataset.columns
    for name, expected in (
        ("weekday(day)", days.dt.day_name()),
        ("month(day)", days.dt.month_name()),
        ("quarter(day)", "Q" + days.dt.quarter.astype(str)),
    ):
        assert [columns[name].levels[code] for code in columns[name].codes] == list(expected)
    assert list(columns["year(day)"].values) == list(days.dt.year)
    assert analysis.design.coefficient_names[1] == "weekday(day)[Tuesday]"


def test_time_orders_the_rows_for_durbin_watson_and_newey_west():
    frame = simulate_series()
    results = compute_results(
        shuffle_rows(frame), "units ~ ads", time="day", standard_errors={"hac": 3}
    )
    expected = smf.ols("units ~ ads", frame).fit(cov_type="HAC", cov_kwds={"maxlags": 3})
    model = results["model"]
    assert [c["std_error"] for c in model["coefficients"]] == pytest.approx(list(expected.bse))
    assert model["checks"]["durbin_watson"]["statistic"] == pytest.approx(
        durbin_watson(expected.resid)
    )


@pytest.mark.parametrize("has_unit", [True, False])
def test_newey_west_stays_within_units_and_sums_simultaneous_rows(has_unit):
    frame = simulate_series(30, "abcd")
    formula = "units ~ ads + store" if has_unit else "units ~ ads"
    analysis = build_analysis(shuffle_rows(frame), formula, time="day", standard_errors={"hac": 2})
    options = {"maxlags": 2, "use_correction": False, "time": np.tile(np.arange(30), 4)}
    expected = smf.ols(formula, frame).fit(
        cov_type="hac-panel" if has_unit else "hac-groupsum", cov_kwds=options
    )
    assert analysis.inference.coefficients.std_error[1] == pytest.approx(expected.bse["ads"])


def test_rows_to_predict_take_lags_from_the_data_and_each_other():
    frame = simulate_series(40, "ab")
    result = reportgen.analyze(frame, "units ~ lag(ads, 1) + store", time="day")
    days = frame.day.max() + pd.to_timedelta([2, 1, 1, 20], "D")
    new_rows = pd.DataFrame({"day": days, "store": list("aaba"), "ads": [1.0, 7.0, 3.0, 2.0]})
    intercept, slope, store_b = result.coefficients.estimate
    last_a, last_b = frame.groupby("store").ads.last()
    expected = intercept + slope * np.array([7, last_a, last_b, np.nan]) + [0, 0, store_b, 0]
    np.testing.assert_allclose(result.predict(new_rows).prediction, expected)


def test_rolling_validation_predicts_each_block_from_earlier_rows():
    frame = simulate_series(23, "ab")
    metrics = compute_results(
        shuffle_rows(frame), "units ~ ads", time="day", validate={"rolling": 3}
    )["validation"]
    steps, errors = frame.day.rank(method="dense") - 1, []
    for start in (8, 13, 18):
        test = frame[steps.between(start, start + 4)]
        fit = smf.ols("units ~ ads", frame[steps < start]).fit()
        errors.append(test.units - fit.predict(test))
    errors = pd.concat(errors).abs()
    assert metrics["n"] == 30
    assert metrics["median_absolute_error"] == pytest.approx(errors.median())
    assert metrics["mape"] == pytest.approx((errors / frame.units).mean())


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("units ~ lag(ads)", {}, "Add `time`"),
        ("units ~ ads", {"validate": {"rolling": 2}}, "Add `time`"),
        ("units ~ lag(ads)", {"time": "day"}, "rows 1 and 11 have the same"),
        ("units ~ lag(ads, 0)", {"time": "day"}, "one integer from 1"),
        ("units ~ lag(ads, 1:3)", {"time": "day"}, "For several lags"),
        ("units ~ lag()", {"time": "day"}, "needs a column"),
        ("units ~ month(ads)", {}, "needs dates"),
        ("units ~ lag(ads) | store", {"time": "day", "predict": [{"ads": 1}]}, 'needs "day"'),
        ("units ~ ads", {"baseline": {"until": 3}}, "Add `time`"),
        ("units ~ ads", {"time": "day", "baseline": {"until": "June"}}, "Write a date"),
        ("units ~ ads", {"time": "store"}, "list its `levels`"),
        ("units ~ ads", {"time": "day", "validate": {"rolling": 10}}, "at least 11 distinct"),
        ("units ~ ads", {"time": "day", "standard_errors": {"hac": 10}}, "10 distinct values"),
    ],
)
def test_invalid_time_settings_are_explained(formula, options, expected):
    assert expected in capture_error_message(simulate_series(10, "ab"), formula, **options)


def test_series_has_the_prediction_intervals_of_statsmodels_in_original_units():
    frame = simulate_series(40)
    new_rows = [{"day": "2026-01-05", "ads": 4}]
    analysis = build_analysis(shuffle_rows(frame), "log(units) ~ ads", time="day", predict=new_rows)
    (unit,) = analysis.time_series.units
    fit = smf.ols("np.log(units) ~ ads", frame).fit()
    for values, rows in ((unit.fitted, frame), (unit.forecast, pd.DataFrame(new_rows))):
        expected = np.exp(fit.get_prediction(rows).summary_frame())
        np.testing.assert_allclose(
            np.column_stack([values.predicted, values.low, values.high]),
            expected[["mean", "obs_ci_lower", "obs_ci_upper"]],
        )
    np.testing.assert_allclose(unit.fitted.actual, frame.units)


def test_band_of_simultaneous_rows_is_that_of_their_mean():
    frame = simulate_series(12, "abcde")
    (unit,) = build_analysis(frame, "units ~ ads", time="day").time_series.units
    means = frame.groupby("day")[["ads", "units"]].mean()
    prediction = smf.wls("units ~ ads", frame).fit().get_prediction(means, weights=5)
    np.testing.assert_allclose(unit.fitted.high, prediction.summary_frame().obs_ci_upper)
    np.testing.assert_allclose(unit.fitted.actual, means.units)


@pytest.mark.parametrize("layout", ["full", "paper", "brief"])
def test_every_layout_states_and_charts_the_forecast_once(layout):
    new_rows = [{"day": "2025-12-30", "ads": 4}, {"day": "2025-12-31"}]
    report = build_test_report(
        simulate_series(40), "units ~ lag(ads)", time="day", predict=new_rows, layout=layout
    )
    names = [getattr(block, "name", "") for block in report.iter_blocks()]
    assert names.count("time-series") == 1
    assert "for 2025-12-30 (95% prediction interval" in extract_prose(report)


@pytest.mark.parametrize("standard_errors", ["classical", {"hac": 4}], ids=str)
def test_serial_correlation_beside_a_lagged_response_needs_another_lag(standard_errors):
    shocks = np.random.default_rng(1).normal(size=300)
    frame = pd.DataFrame({"day": np.arange(300), "y": lfilter([1], [1, -1.2, 0.5], shocks)})
    options = {"time": "day", "standard_errors": standard_errors}
    analysis = build_analysis(frame, "y ~ lag(y)", **options)
    (recommendation,) = analysis.recommendations["independence"]
    assert (recommendation.kind, recommendation.value) == ("add_term", "lag(y, 2)")
    corrected = compute_results(frame, "y ~ lag(y) + lag(y, 2)", **options)
    assert corrected["verdicts"]["independence"] == "ok"


@pytest.mark.parametrize(
    ("day_count", "formula", "is_biased"),
    [
        (6, "units ~ lag(units) | store", True),
        (6, "units ~ lag(ads) | store", False),
        (40, "units ~ lag(units) | store", False),
    ],
)
def test_lagged_response_in_a_short_panel_gets_a_warning(day_count, formula, is_biased):
    frame = simulate_series(day_count, stores="abcdefgh")
    summary = reportgen.analyze(frame, formula, time="day").summary()
    assert ("so short a panel" in " ".join(summary.split())) == is_biased
