"""Cox regression against R's survival package and against sums over explicit risk sets."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.duration.hazard_regression import PHReg

import reportgen
from reportgen.analysis.core import Analysis
from reportgen.analysis.inputs.groups import iter_groups
from reportgen.analysis.row_table import build_row_table
from reportgen.formula.follow_up import FollowUp
from reportgen.models.cox.concordance import count_concordant_pairs
from reportgen.models.cox.partial_likelihood import PartialLikelihood
from reportgen.models.cox.risk_sets import RiskSets
from tests.parameters import limit_examples
from tests.support import ROOT, build_analysis, capture_error_message, compute_results

REFERENCE = json.loads((ROOT / "tests/reference/cox.json").read_text())


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(ROOT / "tests/reference/cox.csv")


@pytest.mark.parametrize("case", REFERENCE["fits"], ids=lambda case: case["formula"])
def test_fit_matches_coxph(case, frame):
    options = {"weights": case["weights"]}
    if case["cluster"]:
        options["standard_errors"] = {"cluster": case["cluster"]}
    analysis = build_analysis(frame, case["formula"], **options)
    model, inference = analysis.model, analysis.inference
    order = [0, 1, 3, 4, 2] if "*" in case["formula"] else slice(None)  # R puts interactions last
    assert model.coef[order] == pytest.approx(case["estimate"], rel=1e-7)
    assert inference.coefficients.std_error[order] == pytest.approx(case["std_error"], rel=1e-7)
    assert model.log_likelihood == pytest.approx(case["log_likelihood"], rel=1e-10)
    assert model.fit_statistics["concordance"] == pytest.approx(case["concordance"], rel=1e-9)
    assert inference.overall_test.statistic == pytest.approx(case["overall"], rel=1e-7)
    residuals = build_row_table(analysis)["martingale_residual"]
    assert residuals[:20] == pytest.approx(case["martingale"], abs=1e-7)
    if "zph" in case:
        check = analysis.check_results.results["proportional_hazards"].serialize()
        *terms, overall = case["zph"]
        tests = check["proportional_hazards"]
        assert tests["statistic"] == pytest.approx(overall, rel=1e-6)
        assert sorted(t["statistic"] for t in tests["terms"]) == pytest.approx(sorted(terms), 1e-5)
        assert model.fit_statistics["bic"] == pytest.approx(case["bic"])
        test = analysis.effects.variable_tests["g"]
        assert test.statistic == pytest.approx(case["chi_square_g"], rel=1e-6)


@st.composite
def draw_survival_rows(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    row_count, stratum_count = draw(st.sampled_from([(6, 1), (30, 1), (30, 4), (700, 300)]))
    stop = rng.integers(1, 7, row_count).astype(float)
    start = np.floor(stop * rng.random(row_count)) if draw(st.booleans()) else None
    events = np.append(1.0, rng.random(row_count - 1) < 0.7)
    follow_up = FollowUp(start, stop, rng.integers(0, stratum_count, row_count))
    return follow_up, events, rng.integers(0, 4, row_count) / 2, rng.uniform(0.5, 2, row_count)


@limit_examples(25)
@given(draw_survival_rows())
def test_likelihood_and_concordance_match_explicit_risk_sets(rows):
    follow_up, events, eta, weights = rows
    start = np.zeros(len(eta)) if follow_up.start is None else follow_up.start
    log_likelihood = concordant = total = 0
    for stratum, time in set(
        zip(follow_up.strata[events > 0], follow_up.stop[events > 0], strict=True)
    ):
        at_risk = (follow_up.strata == stratum) & (start < time) & (time <= follow_up.stop)
        tied = at_risk & (follow_up.stop == time) & (events > 0)
        risks, fractions = weights * np.exp(eta), np.arange(tied.sum()) / tied.sum()
        denominators = risks[at_risk].sum() - fractions * risks[tied].sum()
        log_likelihood += weights[tied] @ eta[tied]
        log_likelihood -= weights[tied].mean() * np.log(denominators).sum()
        pair_weights = np.outer(weights[tied], weights[at_risk & ~tied])
        signs = np.sign(eta[tied][:, None] - eta[at_risk & ~tied])
        concordant += np.sum(pair_weights * (signs + 1) / 2)
        total += pair_weights.sum()
    risk_sets = RiskSets.from_follow_up(follow_up, events)
    point = PartialLikelihood(risk_sets, eta[None], events, weights).evaluate(np.ones(1))
    assert point.log_likelihood == pytest.approx(log_likelihood)
    assert count_concordant_pairs(risk_sets, eta, weights) == pytest.approx((concordant, total))


def test_splitting_follow_up_into_rows_changes_nothing(frame):
    early = frame.assign(
        start=0, time=frame.time.clip(upper=10), died=frame.died * (frame.time <= 10)
    )
    split = pd.concat([early, frame[frame.time > 10].assign(start=10)])
    expected = build_analysis(frame, "Surv(time, died) ~ arm + x").model
    actual = build_analysis(split, "Surv(start, time, died) ~ arm + x").model
    assert actual.coef == pytest.approx(expected.coef)
    for key in ("log_likelihood", "concordance", "events"):
        assert actual.fit_statistics[key] == pytest.approx(expected.fit_statistics[key])


def test_times_that_differ_by_rounding_are_tied(frame):
    noisy = frame.assign(time=frame.time * (1 + 1e-13 * np.arange(len(frame))))
    coef = build_analysis(noisy, "Surv(time, died) ~ arm + g + x").model.coef
    assert coef == pytest.approx(REFERENCE["fits"][0]["estimate"])


def test_weight_scale_changes_no_error_or_check(frame):
    formula = "Surv(time, died) ~ arm + g + x"
    expected, actual = (
        build_analysis(frame.assign(w=frame.w * scale), formula, weights="w") for scale in (1, 1e6)
    )
    assert actual.inference.vcov == pytest.approx(expected.inference.vcov)
    checks = [a.check_results.results["proportional_hazards"].check for a in (expected, actual)]
    assert checks[0].statistic == pytest.approx(checks[1].statistic)


def test_infinite_coefficient_is_named_and_others_are_at_the_limit(frame):
    results = compute_results(frame, "Surv(time, died) ~ arm + x + rare")
    *finite, infinite = results["model"]["coefficients"]
    assert infinite["estimate"] is None
    for key, expected in REFERENCE["limit"].items():
        assert [row[key] for row in finite] == pytest.approx(expected, rel=1e-6)
    assert results["verdicts"]["separation"] == "concern"
    assert any("rare has no finite hazard ratio" in f["text"] for f in results["findings"])
    assert results["model"]["variables"][2]["p_value"] < 0.01


def test_reference_level_without_events_leaves_other_contrasts_finite(frame):
    data = frame.assign(h=np.where(frame.rare == 1, "a", frame.arm))
    results = compute_results(data, "Surv(time, died) ~ h + x")["model"]
    assert [row["estimate"] is None for row in results["coefficients"]] == [True, True, False]
    contrast = next(c for c in results["contrasts"] if c["versus"] == "control")
    assert contrast["estimate"] == pytest.approx(REFERENCE["limit"]["estimate"][0], rel=1e-6)


def test_predictor_that_orders_the_events_is_named(frame):
    data = frame.assign(time=np.arange(1, len(frame) + 1), leak=np.arange(len(frame)) ** 1.5)
    assert "leak orders the" in capture_error_message(data, "Surv(time, died) ~ leak + x")


def test_column_that_is_constant_within_strata_is_aliased(frame):
    formula = "Surv(time, died) ~ C(site) + arm + g + x + strata(site)"
    analysis = build_analysis(frame, formula)
    assert np.isnan(analysis.model.coef[:2]).all()
    assert analysis.model.coef[2:] == pytest.approx(REFERENCE["fits"][2]["estimate"])
    tests = analysis.effects.variable_tests
    assert tests["site"].df == 0
    assert tests["g"].statistic == pytest.approx(REFERENCE["fits"][2]["chi_square_g"])


@pytest.mark.parametrize(
    ("values", "event", "options", "label"),
    [
        ((1, 2), "s", {}, "2"),
        ((False, True), "s", {}, "TRUE"),
        (("alive", "dead"), "s", {}, "dead"),
        (("well", "ill"), "s", {"variables": {"s": {"reference": "well"}}}, "ill"),
        ((1, 0), "s", {"variables": {"s": {"reference": 1}}}, "0"),
        ((3, 7), "s == 7", {}, None),
        ((0, 1), "event = s", {}, None),
    ],
)
def test_event_codings_give_one_fit(values, event, options, label, frame):
    data = frame.assign(s=np.array(values)[frame.died])
    model = build_analysis(data, f"Surv(time, {event}) ~ arm + g + x", **options).model
    assert model.coef == pytest.approx(REFERENCE["fits"][0]["estimate"])
    assert (model.design.outcomes and model.design.outcomes.event) == label


@pytest.mark.parametrize(
    ("change", "formula", "options", "expected"),
    [
        ({"time": -2}, "Surv(time, died) ~ x", {}, "cannot be negative, and is -2 in row 5"),
        ({"time": 0}, "Surv(start, time, died) ~ x", {}, '"start", and is 0 in row 5'),
        ({"died": 3}, "Surv(time, died) ~ x", {}, "is 3 in row 5. Name the event"),
        ({}, "Surv(time, g) ~ x", {}, "must have two levels, and has 3"),
        ({}, "Surv(time, died) ~ x", {"where": "died == 0"}, "has no event"),
        ({}, "Surv(time, died + 1) ~ x", {"where": "died == 0"}, "has no event"),
        ({}, "Surv(time, died) ~ x + log(time)", {}, "also a predictor"),
        ({}, "Surv(time, died, type='left') ~ x", {}, "only right-censored"),
        ({}, "Surv(time, died) ~ x:strata(g)", {}, "x * g + strata(g)"),
        ({}, "Surv(time, died) ~ x + (1 | clinic)", {}, "cluster"),
        ({}, "Surv(time, died) ~ x", {"family": "poisson"}, "family: cox"),
        ({}, "Surv(time, died) ~ x", {"standard_errors": "HC3"}, "Use HC1"),
        ({}, "Surv(time, died) ~ x", {"fail_on": "drift"}, "censored"),
        ({}, "time ~ x", {"family": "cox"}, "Surv(time, EVENT)"),
        ({}, "time ~ x + strata(g)", {}, "Surv(time, event)"),
    ],
)
def test_invalid_input_is_explained(change, formula, options, expected, frame):
    data = frame.copy()
    for name, value in change.items():
        data.loc[4, name] = value
    with pytest.raises(reportgen.ReportError) as exc_info:
        build_analysis(data, formula, **options).compute_all()
    assert expected in str(exc_info.value).replace("−", "-")


def test_group_with_only_the_censoring_code_has_no_event(frame):
    data = frame.assign(s=frame.died + 1)
    groups = iter_groups(build_analysis(data, "Surv(time, s) ~ x", by="rare").inputs)
    mixed, censored = map(Analysis, groups)
    assert mixed.model.fit_statistics["events"] == frame.died.sum()
    with pytest.raises(reportgen.ReportError, match="has no event"):
        censored.compute_all()


def test_dates_need_a_difference(frame):
    enrolled = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.clinic, "D")
    data = frame.assign(enrolled=enrolled, ended=enrolled + pd.to_timedelta(frame.time, "D"))
    assert "holds dates" in capture_error_message(data, "Surv(ended, died) ~ x")
    coef = build_analysis(data, "Surv(ended - enrolled, died) ~ arm + g + x").model.coef
    assert coef == pytest.approx(REFERENCE["fits"][0]["estimate"])


def test_dot_leaves_out_the_response_and_the_strata(frame):
    data = frame[["arm", "g", "x", "site", "time", "died"]]
    coef = build_analysis(data, "Surv(time, died) ~ . + strata(site)").model.coef
    assert coef == pytest.approx(REFERENCE["fits"][2]["estimate"])


def test_reported_estimates_come_from_statsmodels(frame, monkeypatch):
    expected, original_fit = build_analysis(frame, "Surv(time, died) ~ x").model.coef, PHReg.fit

    def fit_and_shift(model, **options):
        results = original_fit(model, **options)
        results.params = results.params + 0.01
        return results

    monkeypatch.setattr(PHReg, "fit", fit_and_shift)
    assert abs(build_analysis(frame, "Surv(time, died) ~ x").model.coef - expected) > 1e-5


def test_export_has_the_likelihood_of_the_report(frame):
    case = REFERENCE["fits"][4]
    results = reportgen.analyze(frame, case["formula"]).to_statsmodels()
    assert results.bse == pytest.approx(case["std_error"])
    assert results.model.loglike(np.asarray(results.params)) == pytest.approx(
        case["log_likelihood"]
    )
    assert "HR" in str(results.summary())
