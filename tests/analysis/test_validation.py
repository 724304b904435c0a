"""Validation against R and against explicit refits."""

import numpy as np
import pandas as pd
import pytest

import reportgen
from tests.support import (
    assert_contains,
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_prose,
    join_notices,
    load_sample_frame,
    make_random_frame,
)

DATA = load_sample_frame()


def compute_rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def test_column_folds_match_r():
    """predict(lm(log(y) ~ poly(x, 2) + g, the other sites), interval = "prediction"), pooled."""
    results = compute_results(DATA, "log(y) ~ poly(x, 2) + g", validate={"folds": "site"})
    expected = {
        "n": 70,
        "rmse": 0.0636614560113,
        "mae": 0.052765728549,
        "r_squared": 0.9138213753875,
    }
    assert_contains(
        results["validation"], expected | {"coverage": 68 / 70, "response_rmse": 4.2481294276416}
    )


def test_leave_one_out_error_equals_press():
    frame = DATA[:25]
    results = compute_results(frame, "y ~ x + z", validate={"folds": 500})
    summary, metrics = results["model"]["summary"], results["validation"]
    assert metrics["rmse"] ** 2 * 25 == pytest.approx(summary["press"])
    assert metrics["r_squared"] == pytest.approx(summary["r_squared_pred"])


def test_each_fold_repeats_selection_and_knot_placement():
    frame = make_random_frame(2, 45, 6).assign(y=np.random.default_rng(8).normal(size=45))
    formula = "y ~ cr(x0, df=3) + x1 + x2 + x3 + x4 + x5"
    selection = {"method": "backward", "alpha_remove": 0.4}
    errors, selected_models = [], set()
    for level, test in frame.groupby("g"):
        refit = reportgen.analyze(frame[frame.g != level], formula, selection=selection)
        errors += list(test.y - refit.predict(test).prediction)
        selected_models.add(tuple(refit.results["model"]["terms"]))
    assert len(selected_models) > 1
    analysis = build_analysis(frame, formula, selection=selection, validate={"folds": "g"})
    assert analysis.validation_metrics["rmse"] == pytest.approx(compute_rmse(errors))


def test_holdout_and_test_file_give_same_metrics():
    training, test = DATA[DATA.z <= 22], DATA[DATA.z > 22]
    errors = test.y - np.polyval(np.polyfit(training.x, training.y, 1), test.x)
    holdout = compute_results(DATA, "y ~ x", validate={"holdout": "z > 22"})
    assert holdout["data"]["rows_used"] == 70
    assert_contains(holdout["validation"], {"n": len(test), "rmse": compute_rmse(errors)})
    assert_contains(
        compute_results(training, "y ~ x", validate={"data": test})["validation"],
        holdout["validation"],
    )


def test_where_filters_test_data_unless_no_row_matches():
    partial_match = compute_results(DATA, "y ~ x", where="g != 'c'", validate={"data": DATA})
    assert partial_match["validation"]["n"] == (DATA.g != "c").sum()
    no_match = compute_results(
        DATA, "y ~ x", where="g != 'c'", validate={"data": DATA[DATA.g == "c"]}
    )
    assert no_match["validation"]["n"] == (DATA.g == "c").sum()
    assert "set aside" in join_notices(no_match)


def test_random_folds_are_seeded_and_never_split_clusters_or_repeats():
    def compute_fold_indices(**options):
        return build_analysis(DATA, "y ~ x", **options).validation.split.fold_indices

    default = compute_fold_indices(validate={"folds": 4})
    assert sorted(np.bincount(default)) == [17, 17, 18, 18]
    assert default[:8].tolist() == [1, 2, 2, 2, 3, 0, 1, 0]  # stored PDFs are verified with these
    assert (default != compute_fold_indices(validate={"folds": 4, "seed": 2})).any()
    clustered = compute_fold_indices(validate={"folds": 4}, standard_errors={"cluster": "site"})
    assert (pd.Series(clustered).groupby(DATA.site).nunique() == 1).all()
    repeated = compute_fold_indices(validate={"folds": 4}, frequencies="site")
    assert repeated.tolist() == np.repeat(default, DATA.site).tolist()


def test_unseen_level_is_counted_and_excluded():
    frame = DATA.assign(g=["solo", *DATA.g[1:]])
    results = compute_results(frame, "y ~ x + g", validate={"folds": 5})
    assert results["validation"]["n"] == 69
    assert "leaves out 1 row in which g has a level" in join_notices(results)


def test_hc3_validation_handles_singleton_level_in_fold():
    frame = DATA.assign(g=["pair", "pair", *DATA.g[2:]], part=np.arange(70) % 2)
    options = {"validate": {"folds": "part"}}
    robust = compute_results(frame, "y ~ x + g", standard_errors="HC3", **options)["validation"]
    classical = compute_results(frame, "y ~ x + g", **options)["validation"]
    assert robust["rmse"] == pytest.approx(classical["rmse"])


def test_group_without_test_rows_has_report():
    results = reportgen.analyze(DATA, "y ~ x", by="g", validate={"data": DATA[DATA.g == "a"]})
    assert results["a"].results["validation"]["n"] == (DATA.g == "a").sum()
    assert results["b"].results["validation"]["rmse"] is None


def test_overview_gives_one_prediction_error_in_response_units():
    options = {"variables": {"y": {"unit": "kg"}}, "sections": "overview"}
    text = extract_prose(
        build_test_report(DATA, "log(y) ~ poly(x, 2) + g", validate={"folds": "site"}, **options)
    )
    assert "predictions of y are typically off by" in text
    assert "root mean square error is 4.25 kg" in text
    assert "on new rows" not in text


@pytest.mark.parametrize(
    ("formula", "setting", "expected_message"),
    [
        ("y ~ x", {"folds": 1}, "greater than or equal to 2"),
        ("y ~ x", {"folds": 5, "holdout": "x > 3"}, "give one of"),
        ("y ~ x", {"fold": 5}, 'Did you mean "folds"'),
        ("y ~ x", {"folds": "sight"}, 'Did you mean "site"'),
        ("y ~ x", {"holdout": "x > 900"}, "no fitted row meets"),
        ("y ~ x", {"holdout": "x > 0"}, "every fitted row meets"),
        ("y ~ x", {"holdout": "0.2"}, "takes a condition"),
        ("y ~ x + z + u", {"holdout": "x > 7"}, "without the rows with x > 7: too few rows"),
        ("y ~ x + g", {"folds": "g"}, "no test row can be predicted"),
        ("y ~ x", {"data": DATA[["x"]]}, 'has no column "y"'),
    ],
)
def test_invalid_validate_setting_raises_specific_error(formula, setting, expected_message):
    assert expected_message in capture_error_message(DATA, formula, validate=setting)


EVENTS = DATA.assign(e=(DATA.u > 0).astype(int))
BY_SITE = {"validate": {"folds": "site"}}


@pytest.mark.parametrize(
    ("codes", "options"),
    [
        ((0, 1), {"family": "logistic"}),
        (("no", "yes"), {}),
        ((2, 1), {"family": "logistic", "variables": {"e": {"reference": 2}}}),
    ],
)
def test_auc_and_brier_match_r_for_any_event_coding(codes, options):
    """glm(e ~ x + g, binomial) on the other sites; the AUC counts the pairs within each site."""
    frame = EVENTS.assign(e=np.array(codes)[EVENTS.e])
    metrics = compute_results(frame, "e ~ x + g", **options, **BY_SITE)["validation"]
    assert metrics == pytest.approx({"n": 70, "auc": 0.469696969697, "brier": 0.284029773201})


def test_poisson_validation_with_offset_matches_r():
    metrics = compute_results(DATA, "k ~ z + offset(log(x))", family="poisson", **BY_SITE)[
        "validation"
    ]
    assert metrics["rmse"] == pytest.approx(1.940369443241)
    assert "coverage" not in metrics


def test_binomial_validation_uses_event_counts():
    frame = DATA.assign(m=DATA.k + DATA.site)
    training, test = frame[frame.z <= 22], frame[frame.z > 22]
    probability = (training.groupby("g").k.sum() / training.groupby("g").m.sum())[test.g].to_numpy()
    metrics = compute_results(frame, "k ~ g", trials="m", validate={"holdout": "z > 22"})[
        "validation"
    ]
    assert metrics["rmse"] == pytest.approx(compute_rmse(test.k - probability * test.m))


def test_separated_level_in_training_rows_is_still_tested():
    frame = EVENTS.assign(e=np.where((DATA.g == "c") & (DATA.z <= 22), 0, EVENTS.e))
    training, test = frame[frame.z <= 22], frame[frame.z > 22]
    errors = test.e - training.groupby("g").e.mean()[test.g].to_numpy()
    results = compute_results(frame, "e ~ g", family="logistic", validate={"holdout": "z > 22"})
    assert_contains(
        results["validation"], {"n": len(test), "brier": compute_rmse(errors) ** 2}, 1e-6
    )


def test_invalid_response_in_test_data_is_excluded():
    test = EVENTS.assign(e=[7, *EVENTS.e[1:]])
    results = compute_results(EVENTS, "e ~ x", family="logistic", validate={"data": test})
    assert results["validation"]["n"] == 69


@pytest.mark.parametrize("factors", ["site", "site + g"])
def test_absorbed_level_validation_matches_dummy_coding(factors):
    options = {"validate": {"folds": 5}, "variables": {"site": {"type": "categorical"}}}
    absorbed = compute_results(DATA, f"y ~ x | {factors}", **options)["validation"]
    dummies = compute_results(DATA, f"y ~ x + {factors}", **options)["validation"]
    assert_contains(dummies, absorbed, 1e-6)


def test_folds_clustered_on_absorbed_factor_raise_error_with_fix():
    with pytest.raises(
        reportgen.ReportError, match="stays in one fold, so take `folds` from a column"
    ):
        reportgen.analyze(
            DATA, "y ~ x | site", standard_errors={"cluster": "site"}, validate={"folds": 2}
        )
