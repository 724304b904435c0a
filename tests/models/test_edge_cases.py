"""Aliasing, empty cells, exact fits, and options that must be rejected."""

import numpy as np
import pandas as pd
import pytest

from tests.support import (
    assert_contains,
    build_analysis,
    capture_error_message,
    compute_results,
    extract_field,
    join_notices,
    load_sample_frame,
    make_random_frame,
)

DATA = load_sample_frame()


@pytest.mark.parametrize(
    "copy", [DATA["x"] * 1.8 + 32, DATA["x"] * 0 + 0.1, DATA["x"] * 0, DATA["x"] - DATA["z"]]
)
def test_aliased_column_keeps_its_index_and_changes_no_result(copy):
    results = compute_results(DATA.assign(copy=copy), "y ~ x + z + copy + u")
    expected = compute_results(DATA, "y ~ x + z + u")["model"]
    assert results["model"]["coefficients"].pop(3)["estimate"] is None
    assert results["model"]["anova"]["terms"].pop(2)["df"] == 0
    assert_contains(
        results["model"], {key: expected[key] for key in ("summary", "coefficients", "anova")}
    )
    assert "copy is aliased" in join_notices(results)


def test_duration_is_aliased_with_its_start_and_end():
    frame = DATA.assign(start=1.7e9 + DATA["x"] * 1e5, duration=DATA["z"] * 7.001)
    results = compute_results(frame.eval("end = start + duration"), "y ~ start + end + duration")
    estimates = extract_field(results["model"]["coefficients"], "estimate")
    assert [estimate is None for estimate in estimates] == [False, False, False, True]


def test_aliasing_is_detected_across_many_blocks():
    frame = make_random_frame(1, 200_000).eval("copy = 0.1 * x0 + 273.15")
    assert "copy is aliased" in join_notices(compute_results(frame, "y ~ g + x0 + copy"))


def test_empty_cells_fall_back_to_type_two():
    frame = DATA[(DATA["g"] != "c") | (DATA["h"] != "q")]
    results = compute_results(frame, "y ~ g*h")
    assert "Type II" in join_notices(results)
    assert_contains(
        results["model"]["anova"],
        compute_results(frame, "y ~ g*h", adjusted_ss="II")["model"]["anova"],
    )
    assert extract_field(results["model"]["anova"]["terms"], "df") == [2, 1, 1]


def test_factor_has_no_adjusted_test_given_a_nested_factor():
    results = compute_results(DATA.assign(plot=DATA["g"] + DATA["h"]), "y ~ g + plot")
    region, plot = results["model"]["anova"]["terms"]
    assert (region["seq_df"], region["df"], region["p_value"], plot["df"]) == (2, 0, None, 3)
    assert "no adjusted test of g" in join_notices(results)


def test_exact_fit_reports_only_coefficients():
    results = compute_results(DATA.eval("y = 1 + 2 * x"), "y ~ x", standard_errors="HC3")
    assert extract_field(results["model"]["coefficients"], "estimate") == pytest.approx([1, 2])
    assert extract_field(results["model"]["coefficients"], "p_value") == [None, None]
    assert (results["model"]["unusual"], results["model"]["summary"]["s"]) == ([], None)
    assert "exact" in join_notices(results)


def test_large_response_offset_is_not_an_exact_fit():
    frame = pd.DataFrame({"g": list("aabb"), "y": 1e12 + np.array([0, 0.25, 1, 1.25])})
    anova = compute_results(frame, "y ~ g")["model"]["anova"]
    assert anova["regression"]["f_value"] == pytest.approx(32)


def test_press_is_null_with_unit_leverage():
    frame = DATA.assign(g=["only", *DATA["g"][1:]])
    results = compute_results(frame, "y ~ x + g")
    assert results["model"]["summary"]["press"] is None
    assert_contains(
        results["model"]["unusual"][0], {"row": 1, "std_residual": None, "flags": ["X"]}
    )
    assert "PRESS" in join_notices(results)
    assert "leverage is 1 in row 1" in capture_error_message(
        frame, "y ~ x + g", standard_errors="HC3"
    )


def test_wald_test_is_null_with_more_df_than_clusters_allow():
    results = compute_results(DATA, "y ~ x + g", standard_errors={"cluster": "h"})
    p_values = extract_field(results["model"]["wald"]["terms"], "p_value")
    assert [p is None for p in p_values] == [False, True]
    assert "2 clusters" in join_notices(results)


def test_standard_error_is_null_for_a_level_that_is_one_cluster():
    results = compute_results(DATA, "y ~ g", standard_errors={"cluster": "g"})
    assert extract_field(results["model"]["coefficients"], "std_error") == [None] * 3


def test_row_numbers_are_preserved_when_rows_are_dropped():
    frame = DATA.assign(w=np.where(DATA.index == 3, 0, 1.0), x=DATA["x"].mask(DATA.index == 5))
    frame.loc[49, "y"] = 500
    results = compute_results(frame, "y ~ x", weights="w", exclude_rows=[1, 2], where="z > 13")
    sample = frame.drop([0, 1, 3, 5]).query("z > 13")
    assert 50 in extract_field(results["model"]["unusual"], "row")
    assert_contains(
        results["model"]["summary"], compute_results(sample, "y ~ x")["model"]["summary"]
    )
    assert "exclude_rows): rows 1 and 2" in join_notices(results)


def test_unusual_rows_are_limited_to_one_hundred():
    model = compute_results(make_random_frame(2, 5_000), "y ~ x0 + x1")["model"]
    rows = extract_field(model["unusual"], "row")
    assert (len(rows), rows) == (100, sorted(rows))
    assert model["unusual_count"] > 200


def test_selection_retains_keep_terms_and_their_lower_order_terms():
    selection = {"method": "backward", "keep": ["u:h"], "alpha_remove": 1e-30}
    results = compute_results(DATA, "y ~ v + u*h", selection=selection)
    assert results["model"]["terms"] == ["u", "h", "u:h"]


def test_selection_retains_the_base_of_a_squared_term():
    frame = DATA.eval("y = u * u + z / 50")
    results = compute_results(frame, "y ~ u + u^2 + k", selection={"method": "backward"})
    assert results["model"]["terms"] == ["u", "u^2"]


def test_selection_can_end_with_the_intercept_only_model():
    results = compute_results(DATA, "u ~ k", selection={"method": "forward", "alpha_enter": 1e-9})
    assert extract_field(results["model"]["coefficients"], "estimate") == pytest.approx(
        [DATA["u"].mean()]
    )


def test_comparison_uses_common_rows_and_detects_nesting_by_column_space():
    frame = DATA.assign(u=DATA["u"].mask(DATA.index < 5))
    comparison_models = {
        "Sum": "y ~ I(x + z)",
        "Same": "y ~ I(x - z) + z",
        "Other": "y ~ u",
        "Log": "log(y) ~ x",
    }
    results = compute_results(frame, "y ~ x + z", compare=comparison_models)
    assert [comparison["f_test"] is None for comparison in results["comparison"]] == [
        False,
        True,
        True,
        True,
    ]
    assert {comparison["model"]["summary"]["n"] for comparison in results["comparison"]} == {65}
    assert results["model"]["summary"]["n"] == 70


def test_prediction_is_null_for_a_row_that_violates_an_aliasing():
    rows = [{"x": 10, "f": 50}, {"x": 10, "f": 70}]
    results = compute_results(DATA.eval("f = 1.8 * x + 32"), "y ~ x + f", predict=rows)[
        "predictions"
    ]
    expected = compute_results(DATA, "y ~ x", predict=[{"x": 10}])["predictions"][0]["fit"]
    assert extract_field(results, "fit") == [pytest.approx(expected), None]


def test_new_dates_use_the_fitted_origin():
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(DATA.index * 3, "D")
    by_date = compute_results(DATA.assign(t=dates), "y ~ t", predict=[{"t": "2024-02-10"}])
    by_number = compute_results(DATA.assign(t=DATA.index * 3), "y ~ t", predict=[{"t": 40}])
    assert_contains(by_date["predictions"], by_number["predictions"])


def test_extrapolation_is_flagged_inside_the_marginal_ranges():
    frame = make_random_frame(5, 60).eval("x1 = x0 + x1 / 20")
    rows = [{"x0": 1, "x1": 1}, {"x0": 1, "x1": -1}]
    results = compute_results(frame, "y ~ x0 + x1", predict=rows)["predictions"]
    assert extract_field(results, "extrapolation") == [False, True]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"weights": "u"}, 'weights in "u" are negative'),
        ("y ~ x", {"exclude_rows": [71]}, "no row 71"),
        ("y ~ x", {"where": "x > 1000"}, "no rows are left"),
        ("y ~ x + z + u", {"where": "x < 7"}, "too few rows"),
        ("k ~ x", {"where": "k == 2"}, "is constant"),
        ("y ~ x", {"standard_errors": {"hac": 70}}, "70 lags"),
        ("y ~ x", {"standard_errors": {"cluster": "g"}, "where": "g == 'a'"}, "two clusters"),
        ("u ~ x", {"box_cox": True}, "positive response"),
        ("y ~ 0 + g + x", {"selection": {"method": "backward"}}, "add up to a constant"),
        ("y ~ x:g + x:h", {"best_subsets": True}, "shares a lower term"),
        ("y ~ (x+z+u+v+k+w+site)^2", {"best_subsets": True}, "at most 22 terms"),
        ("y ~ x", {"selection": {"method": "forward", "keep": ["z"]}}, "not a term"),
        ("y ~ x + z", {"hypotheses": ["x * z = 1"]}, "linear"),
        ("y ~ x + u", {"hypotheses": ["u = 1"], "selection": {"method": "backward"}}, "keep"),
        ("y ~ x + g", {"predict": [{"x": 1, "g": "north"}]}, '"north" is not a level'),
        ("y ~ x + z", {"predict": [{"x": 1}]}, 'needs "z"'),
        ("y ~ x", {"predict": [{"x": 1}], "weights": "w"}, 'needs "w"'),
        ("y ~ bs(x, 4)", {"predict": [{"x": 100}]}, "outside the range"),
    ],
)
def test_invalid_options_are_rejected_with_the_reason(formula, options, message):
    assert message in capture_error_message(DATA, formula, **options)


def test_mixture_components_are_tested_against_zero():
    proportions = DATA[["x", "z", "w"]].div(DATA[["x", "z", "w"]].sum(axis=1), axis=0)
    model = compute_results(proportions.assign(y=DATA["y"]), "y ~ 0 + x + z + w")["model"]
    squares = np.square(extract_field(model["coefficients"], "t_value"))
    assert extract_field(model["anova"]["terms"], "f_value") == pytest.approx(squares)
    assert model["anova"]["total"]["df"] == 69


def test_sensitivity_refit_keeps_every_level():
    frame = DATA.assign(g=["a0", "a0", *DATA["g"][2:]], y=[0, 200, *DATA["y"][2:]])
    assert len({0, 1} & set(build_analysis(frame, "y ~ x + g").sensitivity.row_indices)) == 1


def test_prediction_interpolates_a_column_that_only_a_comparison_uses_as_a_factor():
    expected = compute_results(DATA, "y ~ k", predict=[{"k": 2.5}])
    with_comparison = compute_results(
        DATA, "y ~ k", predict=[{"k": 2.5}], compare={"Levels": "y ~ C(k)"}
    )
    assert_contains(with_comparison["predictions"], expected["predictions"])
