"""Ordinal and multinomial models, against R (reference/make_categories.R) and brute force."""

import json
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from statsmodels.discrete.discrete_model import MNLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import reportgen
from reportgen.diagnostics.checks.proportional_odds import ProportionalOdds
from tests.benchmarks.proportional_odds import simulate_false_alarm_rate
from tests.parameters import limit_examples
from tests.support import ROOT, build_analysis, capture_error_message, extract_field

REFERENCE = json.loads((ROOT / "tests/reference/categories.json").read_text())
FRAME = pd.read_csv(ROOT / "tests/reference/categories.csv")
RESPONSES = {"ordinal": "rating", "multinomial": "travel"}
NEW_ROWS = [
    {"arm": "drug", "ward": "west", "age": 70},
    {"arm": "control", "ward": "east", "age": 41},
]
each_family = pytest.mark.parametrize("family", RESPONSES)


def analyze_family(family, terms="arm + ward + age", frame=FRAME, **options):
    return reportgen.analyze(frame, f"{RESPONSES[family]} ~ {terms}", family=family, **options)


def list_parameters(result, key):
    """List the thresholds and then the coefficients, as clm orders them."""
    model = result.results["model"]
    return extract_field([*model.get("thresholds", []), *model["coefficients"]], key)


def to_flat_approx(values, tolerance=2e-5):
    return pytest.approx(np.ravel(values).tolist(), rel=tolerance, abs=1e-8)


@each_family
def test_fit_matches_r(family):
    result, expected = analyze_family(family, predict=NEW_ROWS), REFERENCE[family]
    model = result.results["model"]
    assert list_parameters(result, "estimate") == to_flat_approx(expected["estimate"])
    assert list_parameters(result, "std_error") == to_flat_approx(expected["std_error"])
    assert model["summary"]["log_likelihood"] == pytest.approx(expected["log_likelihood"])
    assert model["summary"]["aic"] == pytest.approx(expected["aic"])
    assert extract_field(model["variables"], "chi_square") == to_flat_approx(expected["tests"])
    by_ward = [row for row in model["probabilities"] if row["variable"] == "ward"]
    assert extract_field(by_ward, "estimate") == to_flat_approx(expected["probabilities"])
    keys = {"probability": "predictions"}
    if family == "ordinal":
        keys |= {"ci_low": "prediction_low", "ci_high": "prediction_high"}
        assert model["checks"]["proportional_odds"]["statistic"] == pytest.approx(expected["brant"])
    else:
        counts = extract_field(model["classification"], "count")
        assert counts == to_flat_approx(expected["classification"])
    for key, name in keys.items():
        rows = result.results["predictions"]
        actual = [row[f"{key}_{level}"] for row in rows for level in model["categories"]]
        assert actual == to_flat_approx(expected[name])


@each_family
@pytest.mark.parametrize(
    ("key", "setting"),
    [("std_error", "classical"), ("hc0", "HC0"), ("clustered", {"cluster": "site"})],
)
def test_weighted_errors_match_sandwich(family, key, setting):
    result = analyze_family(family, weights="w", standard_errors=setting)
    expected = REFERENCE[family]["weighted"]
    assert list_parameters(result, "estimate") == to_flat_approx(expected["estimate"])
    assert list_parameters(result, "std_error") == to_flat_approx(expected[key])


def test_offset_matches_clm():
    result = analyze_family("ordinal", "arm + age + offset(shift)")
    assert list_parameters(result, "estimate") == to_flat_approx(REFERENCE["ordinal"]["offset"])


@each_family
def test_probability_errors_match_numerical_delta_method(family):
    result = analyze_family(family, "arm * age + ward", focal_predictor="arm")
    exported = result.to_statsmodels()
    params, x = np.ravel(exported.params, order="F"), exported.model.exog.copy()
    names = list(exported.model.exog_names)
    x[:, names.index("arm[drug]")], x[:, names.index("arm[drug]:age")] = 1, FRAME.age

    def average_predictions(values):
        return exported.model.predict(values.reshape(exported.params.shape, order="F"), x).mean(0)

    steps = 1e-6 * np.eye(len(params))
    jacobian = (
        np.array(
            [average_predictions(params + h) - average_predictions(params - h) for h in steps]
        ).T
        / 2e-6
    )
    errors = np.sqrt(np.diag(jacobian @ np.asarray(exported.cov_params()) @ jacobian.T))
    rows = result.results["model"]["probabilities"]
    rows = [row for row in rows if row["level"] == "drug" and not row["at"]]
    assert extract_field(rows, "estimate") == to_flat_approx(average_predictions(params))
    assert extract_field(rows, "std_error") == to_flat_approx(errors)


@each_family
def test_two_categories_equal_logistic_regression(family):
    frame = FRAME.assign(rating=(FRAME.rating > 2) * 1, travel=(FRAME.rating > 2) * 1)
    expected = reportgen.analyze(frame, "rating ~ arm + age", family="logistic").coefficients
    actual = analyze_family(family, "arm + age", frame).coefficients
    for key in ("estimate", "std_error"):
        assert actual[key].tolist()[-2:] == to_flat_approx(expected[key][1:], 1e-7)


@limit_examples(10)
@given(st.integers(0, 10_000), st.sampled_from([1e-6, 1, 1e7]))
def test_reversed_order_and_rescaling_change_only_sign_and_scale(seed, factor):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=80)
    frame = pd.DataFrame({"x": x, "y": np.digitize(x + rng.logistic(size=80), [-1, 0, 1])})
    changed = pd.DataFrame({"x": factor * (x + 2000), "y": -frame.y})
    first, second = (build_analysis(f, "y ~ x", family="ordinal").model for f in (frame, changed))
    assert -factor * second.coef == pytest.approx(first.coef, rel=1e-6)
    assert second.log_likelihood == pytest.approx(first.log_likelihood)


def test_reference_category_changes_no_test_or_probability():
    default = analyze_family("multinomial").results["model"]
    changed = analyze_family("multinomial", variables={"travel": {"reference": "car"}}).results[
        "model"
    ]
    assert extract_field(changed["coefficients"], "outcome") == ["bus"] * 5 + ["train"] * 5
    car, train = np.reshape(extract_field(default["coefficients"], "estimate"), (2, 5))
    assert extract_field(changed["coefficients"], "estimate") == to_flat_approx([-car, train - car])
    for key, field in (("variables", "chi_square"), ("probabilities", "std_error")):
        assert extract_field(changed[key], field) == to_flat_approx(
            extract_field(default[key], field)
        )


def test_each_outcome_has_unadjusted_and_subgroup_effects():
    options = {"focal_predictor": "arm", "unadjusted": True, "subgroups": ["ward"]}
    results = analyze_family("multinomial", "arm", **options).results

    def compute_log_odds_ratio(frame, outcome):
        counts = pd.crosstab(frame.arm, frame.travel)
        return np.diff(np.log(counts[outcome] / counts["bus"]))[0]

    expected = [compute_log_odds_ratio(FRAME, outcome) for outcome in ("car", "train")]
    assert extract_field(results["unadjusted"], "estimate") == to_flat_approx(expected)
    assert extract_field(results["focal_effect"]["adjusted"], "estimate") == to_flat_approx(
        expected
    )
    (subgroup,) = results["subgroups"]
    assert (subgroup["interaction"]["df"], len(subgroup["effects"])) == (4, 6)
    for row in subgroup["effects"]:
        group = FRAME[FRAME.ward == row["group"]]
        assert row["estimate"] == pytest.approx(compute_log_odds_ratio(group, row["outcome"]))


def test_hypothesis_compares_equations():
    result = analyze_family("multinomial", hypotheses=["car:age = train:age"])
    car, train = result.coefficients.loc[["car:age", "train:age"], "estimate"]
    assert result.results["hypotheses"][0]["estimate"] == pytest.approx(car - train)


def test_comparison_with_another_family_has_an_intercept():
    results = analyze_family("ordinal", compare={"Linear": {"family": "linear"}}).results
    assert results["comparison"][0]["model"]["coefficients"][0]["name"] == "Intercept"


@each_family
def test_validation_matches_predictions_of_the_holdout(family):
    metrics = analyze_family(family, validate={"holdout": "site > 30"}).results["validation"]
    test = FRAME[FRAME.site > 30]
    predicted = analyze_family(family, frame=FRAME[FRAME.site <= 30]).predict(test)
    observed = test[RESPONSES[family]].astype(str)
    likelihoods = [predicted.loc[i, f"probability_{level}"] for i, level in observed.items()]
    assert metrics["accuracy"] == pytest.approx((predicted.prediction == observed).mean())
    assert metrics["log_loss"] == pytest.approx(-np.log(likelihoods).mean())


def test_level_in_the_top_category_is_named_and_leaves_other_estimates():
    frame = FRAME.assign(ward=FRAME.ward.mask((FRAME.rating == 4) & (FRAME.site < 6), "icu"))
    result, rest = (
        analyze_family("ordinal", frame=frame),
        analyze_family("ordinal", frame=frame[frame.ward != "icu"]),
    )
    (warning, *_) = [f["text"] for f in result.results["findings"] if f["kind"] == "separation"]
    assert "where ward is icu, rating is always 4. So ward (icu) has no finite" in warning
    assert result.results["verdicts"]["separation"] == "concern"
    assert np.isnan(result.coefficients.loc["ward[icu]", "estimate"])
    for key in ("estimate", "std_error"):
        assert result.coefficients[key].dropna().tolist() == to_flat_approx(rest.coefficients[key])


def test_empty_cell_is_named_and_has_probability_zero():
    import_module("reportgen.report.findings.survival_checks")  # it words the check's base class
    frame = FRAME[(FRAME.ward != "west") | (FRAME.travel != "train")]
    results = analyze_family("multinomial", "ward", frame).results
    (warning, *_) = [f["text"] for f in results["findings"] if f["kind"] == "separation"]
    assert "where ward is west, travel is never train. So ward (west) for train has no" in warning
    assert any("Merge the category" in finding["text"] for finding in results["findings"])
    rows = [row for row in results["model"]["probabilities"] if row["level"] == "west"]
    car_share = (frame.travel[frame.ward == "west"] == "car").mean()
    assert extract_field(rows, "estimate") == to_flat_approx([1 - car_share, car_share, 0])
    counts = pd.crosstab(frame.ward, frame.travel).to_numpy()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    g_statistic = 2 * special.xlogy(counts, counts / expected).sum()
    assert results["model"]["variables"][0]["chi_square"] == pytest.approx(g_statistic)


@each_family
def test_complete_separation_names_the_term(family):
    frame = FRAME.assign(copy=FRAME.rating + FRAME["shift"] / 10)
    message = capture_error_message(frame, "rating ~ arm + copy", family=family)
    assert "copy predicts rating perfectly" in message


@pytest.mark.parametrize(
    ("formula", "family", "fragments"),
    [
        ("travel ~ age", None, ["family: ordinal", "family: multinomial", "type: numeric"]),
        ("travel ~ age", "logistic", ["holds 3 categories"]),
        ("travel ~ age", "ordinal", [f'"{FRAME.travel[0]}" in row 1', "`levels`"]),
        ("w ~ age", "ordinal", ["different values, such as", " in row "]),
        ("w ~ age", "multinomial", [f"is {FRAME.w[0]} in row 1"]),
        ("travel ~ age + offset(w)", "multinomial", ["offset"]),
    ],
)
def test_unsuitable_response_is_refused(formula, family, fragments):
    message = capture_error_message(FRAME, formula, family=family)
    assert [fragment for fragment in fragments if fragment not in message] == []


@pytest.mark.parametrize("suffix", ["parquet", "feather", "dta", "sav"])
def test_order_comes_from_the_file(suffix, tmp_path):
    labels, path = ["none", "mild", "moderate", "severe"], tmp_path / f"data.{suffix}"
    frame = FRAME.assign(rating=pd.Categorical.from_codes(FRAME.rating - 1, labels))
    if suffix == "sav":
        value_labels = {"rating": dict(enumerate(labels, 1))}
        pytest.importorskip("pyreadstat").write_sav(FRAME, path, variable_value_labels=value_labels)
    else:
        getattr(frame, {"dta": "to_stata"}.get(suffix, f"to_{suffix}"))(path)
    config = {"data": path.name, "formula": "rating ~ arm + ward + age", "family": "ordinal"}
    (tmp_path / "c.yaml").write_text(json.dumps(config | {"output": "r.json"}))
    reportgen.run(tmp_path / "c.yaml")
    model = json.loads((tmp_path / "r.json").read_text())["model"]
    assert model["categories"] == labels
    assert model["summary"]["aic"] == pytest.approx(REFERENCE["ordinal"]["aic"])


def test_alphabetical_factor_has_an_order_only_if_it_is_declared():
    frame = FRAME.assign(travel=FRAME.travel.astype("category"))
    assert "`levels`" in capture_error_message(frame, "travel ~ age", family="ordinal")
    frame["travel"] = frame.travel.cat.as_ordered()
    model = build_analysis(frame, "travel ~ age", family="ordinal").model
    assert model.categories.levels == ("bus", "car", "train")


def test_linear_model_of_a_rating_names_the_ordinal_family():
    for response, is_named in (("rating", True), ("site", False)):
        findings = reportgen.analyze(FRAME, f"{response} ~ age").results["findings"]
        assert any("family: ordinal" in finding["text"] for finding in findings) == is_named


@pytest.mark.parametrize(
    ("family", "engine"), [("ordinal", OrderedModel), ("multinomial", MNLogit)]
)
def test_reported_estimates_come_from_statsmodels(family, engine, monkeypatch):
    expected, fit = analyze_family(family).coefficients["estimate"], engine.fit

    def corrupt_fit(*arguments, **options):
        results = fit(*arguments, **options)
        results._results.params = results._results.params + 1e-6
        return results

    monkeypatch.setattr(engine, "fit", corrupt_fit)
    assert analyze_family(family).coefficients["estimate"].tolist() != to_flat_approx(
        expected, 1e-7
    )


@pytest.mark.parametrize(
    ("row_count", "spread", "status"), [(600, 2.5, "concern"), (30_000, 1.12, "slight")]
)
def test_unequal_spread_is_a_concern_only_if_probabilities_differ(row_count, spread, status):
    rng, arm = np.random.default_rng(1), np.arange(row_count) % 2
    y = np.digitize(rng.logistic(size=row_count) * spread**arm, [-1.5, 0, 1.5])
    analysis = build_analysis(pd.DataFrame({"arm": arm, "y": y}), "y ~ arm", family="ordinal")
    assert analysis.diagnostics.get(ProportionalOdds).status == status
    if status == "concern":
        assert analysis.recommendations["proportional_odds"][0].value == "multinomial"


@pytest.mark.slow
@pytest.mark.parametrize("design", ["plain", "weighted", "clustered"])
def test_proportional_odds_check_rarely_raises_a_false_alarm(design):
    assert simulate_false_alarm_rate(design, row_count=400, category_count=4, runs=100) <= 0.04
