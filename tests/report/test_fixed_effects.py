"""Report text, figures and recommendations for models with absorbed fixed effects."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen.document.plots import Figure, Intervals
from tests.support import (
    build_test_report,
    compute_results,
    extract_field,
    extract_prose,
    make_panel_frame,
    run_cli,
)


def make_did_frame(effect=3.0):
    frame = make_panel_frame(0, workers=60, min_rows=5)
    frame["post"] = (frame.year > 2003).astype(int)
    return frame.assign(y=frame.y + effect * frame.female * frame.post)


def get_first_interval_layers(report):
    figure = next(block for block in report.iter_blocks() if isinstance(block, Figure))
    return [layer for layer in figure.panels[0].layers if isinstance(layer, Intervals)]


def test_overview_reports_within_r_squared_and_differences():
    frame, formula = make_panel_frame(1), "y ~ union + female | worker + year"
    report, model = build_test_report(frame, formula), compute_results(frame, formula)["model"]
    text = extract_prose(report)
    assert f"{model['summary']['r_squared_within']:.2%} of the variation that these leave" in text
    assert "alone in an absorbed level" in text
    assert "Nothing can be said of female" in text
    assert "adjusted mean" not in text
    assert get_first_interval_layers(report)[0].estimate == pytest.approx(
        [0, model["slopes"][0]["estimate"]]
    )


@pytest.mark.parametrize("terms", ["female * post", "female:post", "C(female) * C(post)"])
def test_interaction_of_absorbed_variables_is_reported_as_difference_in_differences(terms):
    frame, formula = make_did_frame(), f"y ~ {terms} + x | worker + year"
    expected = (
        smf.ols("y ~ female:post + x + C(worker) + C(year)", frame).fit().params["female:post"]
    )
    (result,) = compute_results(frame, formula)["model"]["differences_in_differences"]
    assert result["estimate"] == pytest.approx(expected)
    report = build_test_report(frame, formula, style="apa")
    assert f"y is {expected:.2f} higher" in extract_prose(report)
    assert f"post was 1 rather than 0, was positive, b = {expected:.2f}" in extract_prose(report)
    assert get_first_interval_layers(report)[0].estimate == pytest.approx([0, expected])


def test_absorbed_variable_without_main_effect_term_has_no_slope():
    frame = make_did_frame().assign(y=lambda f: f.y + 3 * f.union * f.female)
    formula = "y ~ union + union:female | worker"
    slopes = compute_results(frame, formula)["model"]["slopes"]
    assert {s["variable"] for s in slopes if s["estimate"] is not None} == {"union"}
    text = extract_prose(build_test_report(frame, formula, style="apa"))
    assert "depends on female" in text
    assert "depends on union" not in text
    assert "1 rather than 0 for female" not in text


def make_ar1_panel(seed, rho):
    rng = np.random.default_rng(seed)
    e = rng.normal(size=(150, 6))
    for year in range(1, 6):
        e[:, year] += rho * e[:, year - 1]
    worker, year = np.divmod(np.arange(900), 6)
    frame = pd.DataFrame({"worker": worker, "year": year, "x": rng.normal(size=900)})
    return frame.assign(y=frame.x + e.ravel() + rng.normal(size=150)[worker])


@pytest.mark.parametrize("order", ["worker", "year"])
@pytest.mark.parametrize("absorbed", ["worker", "worker + year"])
def test_serial_correlation_is_detected_and_handled_by_recommended_clusters(absorbed, order):
    formula = f"y ~ x | {absorbed}"
    uncorrelated, frame = (make_ar1_panel(1, p).sort_values(order, kind="stable") for p in (0, 0.7))
    assert compute_results(uncorrelated, formula)["verdicts"]["independence"] == "ok"
    (recommendation,) = compute_results(frame, formula)["remedies"]["independence"]
    assert recommendation["value"] == {"cluster": "worker"}
    refit = compute_results(frame, formula, standard_errors=recommendation["value"])
    assert refit["verdicts"]["independence"] == "handled"


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x | worker"])
def test_second_grouping_column_recommends_two_way_clusters(formula):
    frame, rng = make_ar1_panel(2, 0), np.random.default_rng(0)
    frame["firm"] = rng.integers(30, size=900)
    frame["y"] += rng.normal(size=30)[frame.firm]
    result = compute_results(frame, formula, standard_errors={"cluster": "worker"})
    (recommendation,) = result["remedies"]["independence"]
    assert recommendation["value"] == {"cluster": ["worker", "firm"]}
    refit = compute_results(frame, formula, standard_errors=recommendation["value"])
    assert refit["verdicts"]["independence"] == "handled"


def test_hc3_is_not_recommended_without_leverage():
    frame = make_ar1_panel(3, 0)
    frame["y"] = frame.x + np.random.default_rng(0).normal(size=900) * np.exp(frame.x / 2)
    recommendations = compute_results(frame, "y ~ x | worker + year")["remedies"][
        "constant_variance"
    ]
    assert extract_field(recommendations, "value") == ["HC1"]


def test_logistic_family_is_not_recommended_with_absorbed_effects():
    frame = make_ar1_panel(4, 0).assign(y=lambda f: (f.y > 0).astype(int))
    recommendations = compute_results(frame, "y ~ x | worker")["remedies"]
    assert recommendations
    assert "family" not in [
        recommendation["kind"] for group in recommendations.values() for recommendation in group
    ]


def test_partly_absorbed_variable_is_reported():
    frame = make_panel_frame(2).assign(age=lambda f: f.year - 1950 - f.worker % 17)
    assert "Of age, only the part" in extract_prose(
        build_test_report(frame, "y ~ age + age^2 | worker + year")
    )


@pytest.mark.slow
def test_pdf_of_absorbed_model_verifies(tmp_path):
    make_did_frame().to_csv(tmp_path / "panel.csv", index=False)
    (tmp_path / "config.yaml").write_text(
        "data: panel.csv\nformula: y ~ x + female * post | worker + year\n"
        "standard_errors: {cluster: [worker, firm]}\nsections: [summary]\noutput: report.pdf"
    )
    assert "within R²" in run_cli("run", "config.yaml", cwd=tmp_path).stdout
    assert run_cli("verify", "report.pdf", "--data", "panel.csv", cwd=tmp_path).returncode == 0
