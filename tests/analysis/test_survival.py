"""Survival curves, predictions, validation, and the checks of a Cox model with their remedies."""

import json

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.document.plots import Figure
from reportgen.scaffold.config_generator import propose_config
from tests.benchmarks.cox_checks import simulate_rows, simulate_statuses
from tests.support import (
    ROOT,
    assert_contains,
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    extract_prose,
)

REFERENCE = json.loads((ROOT / "tests/reference/cox.json").read_text())
AT_TIMES = {"time": {"at": [5, 20, 40]}}


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(ROOT / "tests/reference/cox.csv")


def assert_curves_match(model, expected):
    for key in ("median", "median_low", "median_high"):
        assert extract_field(model["survival"], key) == expected[key]
    for key in ("estimate", "ci_low", "ci_high"):
        assert extract_field(model["survival_at_times"], key) == pytest.approx(expected[key])


def test_curves_match_survfit(frame):
    formula, expected = "Surv(time, died) ~ x", REFERENCE["curves"]
    model = compute_results(frame, formula, describe_by="g", variables=AT_TIMES)["model"]
    assert_curves_match(model, expected)
    assert extract_field(model["survival_at_times"], "at_risk") == expected["at_risk"]
    assert model["log_rank"]["chi_square"] == pytest.approx(expected["log_rank"])
    assert model["median_follow_up"] == expected["follow_up"]
    assert model["adjusted_survival"] == []


def test_curves_with_late_entry_match_survfit(frame):
    model = compute_results(frame, "Surv(start, time, died) ~ arm", variables=AT_TIMES)["model"]
    assert_curves_match(model, REFERENCE["late_curves"])
    expected = frame.query("arm == 'control' and start < 20 <= time")
    assert model["survival_at_times"][1]["at_risk"] == len(expected)


def test_weighted_curves_have_a_robust_log_rank_test(frame):
    options = {"weights": "w", "standard_errors": {"cluster": "clinic"}, "variables": AT_TIMES}
    model = compute_results(frame, "Surv(time, died) ~ g", **options)["model"]
    expected = REFERENCE["curves"]
    assert extract_field(model["survival_at_times"], "estimate") == pytest.approx(
        expected["weighted"]
    )
    assert model["log_rank"]["chi_square"] == pytest.approx(expected["robust_log_rank"])


@pytest.mark.parametrize("case", REFERENCE["robust_curves"], ids=["cluster", "weights", "both"])
def test_robust_limits_match_survfit(case, frame):
    options = {"weights": case["weights"], "variables": AT_TIMES}
    if case["cluster"]:
        options["standard_errors"] = {"cluster": case["cluster"]}
    assert_curves_match(compute_results(frame, case["formula"], **options)["model"], case)


def compute_curve_variances(frame, cluster):
    analysis = build_analysis(frame, "Surv(time, died) ~ x", standard_errors={"cluster": cluster})
    return analysis.response_results.summary.overall_curve.curve.log_variance


def test_copies_of_a_row_in_one_cluster_keep_greenwoods_variance(frame):
    expected = build_analysis(
        frame, "Surv(time, died) ~ x"
    ).response_results.summary.overall_curve.curve
    copies = pd.concat([frame.assign(subject=frame.index)] * 3, ignore_index=True)
    assert compute_curve_variances(copies, "subject") == pytest.approx(expected.log_variance)


def test_two_way_variance_of_a_curve_subtracts_that_of_the_intersections(frame):
    data = frame.assign(cell=frame.clinic * 1000 + frame.pair)
    clinic, pair, cell = (compute_curve_variances(data, c) for c in ("clinic", "pair", "cell"))
    expected = np.max([clinic, pair, clinic + pair - cell], axis=0)
    assert compute_curve_variances(data, ["clinic", "pair"]) == pytest.approx(expected)


def test_curve_of_one_cluster_has_no_limits(frame):
    options = {"standard_errors": {"cluster": "site"}, "describe_by": "site"}
    model = compute_results(frame, "Surv(time, died) ~ x", **options)["model"]
    assert set(extract_field(model["survival_at_times"], "ci_low")) == {None}
    assert set(extract_field(model["survival"], "median_low")) == {None}


def test_median_at_exactly_a_half_is_a_midpoint():
    data = pd.DataFrame({"t": [1, 2, 5, 6], "d": 1})
    assert compute_results(data, "Surv(t, d) ~ 1")["model"]["survival"][0]["median"] == 3.5


def test_adjusted_survival_averages_the_curves_of_survfit(frame):
    options = {"focal_predictor": "arm", "variables": AT_TIMES}
    actual = reportgen.analyze(frame, "Surv(time, died) ~ arm + x", **options).adjusted_survival
    expected = np.array(REFERENCE["adjusted"])
    assert actual["estimate"].tolist() == pytest.approx(expected)
    assert actual["difference"][3:].tolist() == pytest.approx(expected[3:] - expected[:3])


def test_adjusted_limits_equal_those_of_a_prediction_when_rows_are_alike(frame):
    options = {"focal_predictor": "arm", "variables": {"time": {"at": [20]}}}
    result = reportgen.analyze(frame.assign(k=1.0), "Surv(time, died) ~ arm + offset(k)", **options)
    predicted = result.predict(pd.DataFrame({"arm": ["control", "drug"], "k": 1.0}))
    for key in ("ci_low", "ci_high"):
        assert result.adjusted_survival[key].tolist() == pytest.approx(predicted[key].tolist())


def test_predictions_match_survfit(frame):
    rows = [*REFERENCE["new_rows"], {"arm": "drug", "x": 50, "site": 1, "time": 500}]
    formula = "Surv(time, died) ~ arm + x + strata(site)"
    *predictions, late = compute_results(frame, formula, predict=rows)["predictions"]
    assert_contains(predictions, REFERENCE["predictions"], 1e-7)
    assert late["fit"] is None
    assert "outside the follow-up" in late["warning"]


def test_prediction_is_conditional_on_the_start_time(frame):
    result = reportgen.analyze(frame, "Surv(start, time, died) ~ x")
    rows = pd.DataFrame({"x": 50, "start": [0, 0, 10], "time": [10, 30, 30]})
    early, whole, late = result.predict(rows)["prediction"]
    assert early * late == pytest.approx(whole)


@pytest.mark.slow
def test_prediction_pools_the_hazards_of_the_imputations(frame):
    data, rows = frame.assign(x=frame.x.where(frame.index % 4 > 0)), [{"x": 65, "time": 20}]
    analysis = build_analysis(data, "Surv(time, died) ~ x", imputation={"count": 5}, predict=rows)
    hazards = []
    for fit in analysis.inference.fits:
        completed = frame.assign(x=fit.design.sample.get_numeric_values("x"))
        alone = build_analysis(completed, "Surv(time, died) ~ x", predict=rows)
        hazards.append(-np.log(alone.predictions.mean.estimate[0]))
    assert analysis.predictions.mean.estimate[0] == pytest.approx(np.exp(-np.mean(hazards)))


def test_prediction_needs_a_time(frame):
    message = capture_error_message(frame, "Surv(time, died) ~ x", predict=[{"x": 50}])
    assert 'have no "time"' in message


def test_validation_on_the_fitted_rows_reproduces_the_fit(frame, tmp_path):
    frame.to_csv(tmp_path / "test.csv", index=False)
    case = REFERENCE["fits"][2]
    options = {"validate": {"data": str(tmp_path / "test.csv")}}
    metrics = compute_results(frame, case["formula"], **options)["validation"]
    assert metrics["concordance"] == pytest.approx(case["concordance"])
    assert metrics["calibration_slope"] == pytest.approx(1, abs=1e-4)
    assert metrics["events"] == frame.died.sum()


def test_models_with_other_strata_or_times_are_not_compared(frame):
    others = {
        "A": "Surv(time, died) ~ arm + strata(site)",
        "B": "Surv(start, time, died) ~ arm",
        "C": "died ~ arm",
    }
    prose = extract_prose(build_test_report(frame, "Surv(time, died) ~ arm + x", compare=others))
    assert "A has other strata" in prose
    assert prose.count("its fit cannot be ranked") == 3


@pytest.fixture(scope="module")
def crossing():
    rng = np.random.default_rng(5)
    data = simulate_rows(rng, 500)
    lifetime = rng.weibull(np.where(data.arm == "drug", 2.2, 0.8)) * 100
    return data.assign(time=np.ceil(np.minimum(lifetime, 200)), died=(lifetime < 200) * 1)


def test_strata_are_recommended_for_a_covariate_and_resolve_the_concern(crossing):
    analysis = build_analysis(crossing, "Surv(time, died) ~ arm + x")
    (change,) = analysis.recommendations["proportional_hazards"]
    formula = analysis.config.formula.replace(change.value["term"], change.value["with"])
    assert build_analysis(crossing, formula).check_results.statuses["proportional_hazards"] == "ok"


@pytest.mark.parametrize("codes", [(0, 1), (1, 2), ("alive", "dead")], ids=str)
def test_period_fits_are_recommended_for_the_focal_predictor(codes, crossing):
    data = crossing.assign(died=np.array(codes)[crossing.died])
    formula, options = "Surv(time, died) ~ arm + x", {"focal_predictor": "arm"}
    (change,) = build_analysis(data, formula, **options).recommendations["proportional_hazards"]
    analysis = build_analysis(data, formula, **options, **{change.kind: change.value})
    early, late = (other.model.coef[0] for other in analysis.comparison.others)
    periods = analysis.response_results.summary.period_effects
    assert (early, late) == pytest.approx((periods.early.estimate[0], periods.late.estimate[0]))
    assert early < 0 < late
    after_split = crossing[crossing.time > periods.split_time]
    assert late == pytest.approx(build_analysis(after_split, formula).model.coef[0])


def test_spline_is_recommended_for_a_curve_and_resolves_it():
    rng = np.random.default_rng(6)
    data = simulate_rows(rng, 400)
    data = data.assign(time=data.time * np.exp(-0.5 * data.x**2))
    analysis = build_analysis(data, "Surv(time, died) ~ arm + x")
    (change,) = analysis.recommendations["log_linearity"]
    refit = build_analysis(data, f"Surv(time, died) ~ arm + {change.value['with']}")
    assert not refit.model.parameters.aliased_indices
    assert refit.model.log_likelihood > analysis.model.log_likelihood + 20


@pytest.mark.parametrize("layout", ["full", "paper"])
def test_model_without_terms_reports_only_curves(layout, frame):
    report = build_test_report(frame, "Surv(time, died) ~ 1", describe_by="g", layout=layout)
    names = [getattr(block, "name", "") for block in report.iter_blocks()]
    assert "kaplan-meier" in names
    assert "coefficients" not in names


def test_table_one_leaves_out_the_censored_time(frame):
    analysis = build_analysis(frame, "Surv(time, died) ~ arm + x", describe_by="arm")
    assert [column.name for column in analysis.descriptives.columns] == ["x"]


def test_first_page_has_the_curves_with_their_numbers_at_risk(frame):
    report = build_test_report(frame, "Surv(time, died) ~ arm + x", focal_predictor="arm")
    figures = [block for block in report.iter_blocks() if isinstance(block, Figure)]
    assert [figure.name for figure in figures].count("kaplan-meier") == 1
    (panel,) = figures[0].panels
    for level, counts in panel.tick_table.rows:
        times = frame.time[frame.arm == level]
        assert counts == tuple(str((times >= time).sum()) for time, _ in panel.x.ticks)
    assert f"{frame.died.sum()} events (died = 1)" in extract_prose(report)


@pytest.mark.parametrize(
    ("names", "response", "expected"),
    [
        ({}, None, "Surv(time, died)"),
        ({"time": "os_months", "died": "Status"}, "os_months", "Surv(os_months, Status)"),
        ({"time": "stop"}, None, "Surv(start, stop, died)"),
        ({"died": "censored"}, None, "Surv(time, censored == 0)"),
        ({}, "x", "x"),
    ],
)
def test_init_proposes_a_survival_response(names, response, expected, frame, tmp_path):
    data = frame[["arm", "x", "time", "died"]]
    data = data.assign(start=frame.start) if "stop" in names.values() else data
    data.rename(columns=names).to_csv(tmp_path / "data.csv", index=False)
    proposal = propose_config(tmp_path / "data.csv", response)
    assert proposal.formula.startswith(f"{expected} ~ arm + ")
    assert ("family: cox" in proposal.to_yaml()) == expected.startswith("Surv")


@pytest.mark.slow
@pytest.mark.parametrize("design", ["plain", "weighted", "clustered"])
def test_checks_rarely_raise_a_false_alarm(design):
    statuses = simulate_statuses(design, row_count=200, repeats=80)
    assert ((statuses == "concern").drop(columns="amount_of_data").mean() <= 0.05).all()
