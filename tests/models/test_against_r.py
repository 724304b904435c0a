"""Every statistic against R. tests/reference/make_reference.R generated the expected values."""

from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reportgen
from reportgen.diagnostics.correlations import describe_values
from reportgen.diagnostics.effect_sizes import standardize_coefficients
from reportgen.diagnostics.influence import Influence, iter_added_variables
from reportgen.diagnostics.variance_inflation import compute_vif
from tests.support import (
    assert_contains,
    build_analysis,
    compute_results,
    load_r_reference,
    load_sample_frame,
)

R = load_r_reference()
DATA = load_sample_frame()


@pytest.fixture(scope="module")
def weighted_analysis():
    return build_analysis(DATA, "y ~ x + z + g", weights="w")


@pytest.mark.parametrize("name", R["cases"])
def test_results_match_r(name):
    case = R["cases"][name]
    assert_contains(compute_results(DATA, case["formula"], **case["options"]), case["results"])


@pytest.mark.parametrize("name", R["cases"])
def test_results_match_r_with_blockwise_qr_reduction(name, monkeypatch):
    monkeypatch.setattr("reportgen.arrays._BLOCK_CELLS", 1)
    monkeypatch.setattr("reportgen.arrays._MIN_BLOCK_ROWS", 3)
    monkeypatch.setattr("reportgen.models.linear.model.MAX_UNREDUCED_CELLS", 0)
    case = R["cases"][name]
    assert_contains(compute_results(DATA, case["formula"], **case["options"]), case["results"])


@pytest.mark.parametrize(("name", "weights"), [("plain", None), ("weighted", "w")])
def test_box_cox_matches_r(name, weights):
    actual = compute_results(DATA, "y ~ x + g", box_cox=True, weights=weights)["box_cox"]
    assert actual == pytest.approx(R["box_cox"][name], abs=1.1e-4)


@pytest.mark.parametrize("measure", R["rows"])
def test_row_measures_match_r(measure):
    rows = reportgen.analyze(DATA, "y ~ x + z + g", weights="w").rows
    assert_allclose(rows[measure], R["rows"][measure], rtol=1e-8)


def test_dfbetas_match_r(weighted_analysis):
    assert_allclose(
        weighted_analysis.diagnostics.get(Influence).compute_dfbetas(np.arange(len(DATA))),
        R["dfbetas"],
        rtol=1e-7,
    )


def test_beta_and_vif_match_r(weighted_analysis):
    assert_allclose(
        standardize_coefficients(weighted_analysis.inference).estimate[1:], R["beta"], rtol=1e-9
    )
    assert_allclose(compute_vif(weighted_analysis.model)[1:], R["vif"], rtol=1e-9)


def test_added_variable_residuals_match_r(weighted_analysis):
    ((x, y),) = iter_added_variables(weighted_analysis.model, [2])
    assert_allclose(np.column_stack([x, y]), R["added_variable"], rtol=1e-8)


def test_sensitivity_refit_matches_r(weighted_analysis):
    actual = weighted_analysis.sensitivity.inference.coefficients
    for measure in ("estimate", "std_error", "p_value"):
        expected = [row[measure] for row in R["without_top_rows"]]
        assert_allclose(getattr(actual, measure), expected, rtol=1e-8)


def test_fitted_effect_by_level_matches_r():
    effects = build_analysis(DATA, "y ~ x*h + g + z", marginal_means="balanced").effects
    x_limits = (DATA["x"].min(), DATA["x"].max())
    actual = effects.estimate_means([{"x": x, "h": level} for level in (0, 1) for x in x_limits])
    for measure, expected in R["fitted_effect"].items():
        assert_allclose(getattr(actual, measure), expected, rtol=1e-9)


def test_adjusted_means_match_r():
    actual = build_analysis(DATA, "y ~ g*h + x").effects.level_effects["g"][0].means
    for measure, expected in R["adjusted_means"].items():
        assert_allclose(getattr(actual, measure), expected, rtol=1e-9)


def test_descriptive_statistics_match_r():
    assert_allclose(astuple(describe_values(DATA["x"].to_numpy())), R["description"], rtol=1e-12)
