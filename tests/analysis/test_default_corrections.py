"""Redundant absorbed factors, default errors under weights, the AUC of folds, and AIC rankings."""

import json

import pandas as pd
import pytest

import reportgen
from tests.support import (
    ROOT,
    assert_contains,
    build_test_report,
    compute_results,
    extract_field,
    extract_prose,
)

DATA = pd.read_csv(ROOT / "tests/reference/glm.csv")
GLM = json.loads((ROOT / "tests/reference/glm.json").read_text())
NESTED = json.loads((ROOT / "tests/reference/nested.json").read_text())
LOGISTIC = {"family": "logistic"}


def get_std_errors(model):
    return extract_field(model["coefficients"], "std_error")


@pytest.mark.parametrize("errors", ["classical", "HC1", {"cluster": "w"}, {"cluster": "site"}])
@pytest.mark.parametrize("factors", ["w + w:g", "w:g + g + w", "w:g + copy:g"])
def test_redundant_absorbed_factor_changes_no_error(factors, errors):
    frame = DATA.assign(copy=DATA.w)
    actual, expected = (
        reportgen.analyze(frame, f"visits ~ x | {text}", standard_errors=errors).coefficients
        for text in (factors, "w:g")
    )
    (fields,) = expected[["estimate", "std_error", "df"]].to_dict("records")
    assert_contains(actual.to_dict("records"), [fields])


@pytest.mark.parametrize("scale", [1, 1000.5])
def test_weights_imply_hc1_at_any_scale(scale):
    frame = DATA.assign(w=DATA.w * scale)
    model = compute_results(frame, "ill ~ x + g + b", weights="w", **LOGISTIC)["model"]
    assert get_std_errors(model) == pytest.approx(GLM["weighted"]["errors"]["HC1"], rel=1e-6)


@pytest.mark.parametrize(
    ("family", "kind"), [("linear", "classical"), ("poisson", "HC1"), ("negative_binomial", "HC1")]
)
def test_default_errors_under_weights_depend_on_the_family(family, kind):
    actual, expected = (
        compute_results(DATA, "visits ~ x", family=family, weights="w", **options)["model"]
        for options in ({}, {"standard_errors": kind})
    )
    assert get_std_errors(actual) == get_std_errors(expected)


def test_each_compared_model_has_its_own_default_errors():
    compare = {
        "Weighted": {"weights": "w"},
        "Set": {"weights": "w", "standard_errors": "classical"},
    }
    results = compute_results(DATA, "ill ~ x + g + b", compare=compare, **LOGISTIC)
    implied, classical = (get_std_errors(entry["model"]) for entry in results["comparison"])
    assert implied == pytest.approx(GLM["weighted"]["errors"]["HC1"], rel=1e-6)
    assert classical == pytest.approx(get_std_errors(GLM["weighted"]["model"]), rel=1e-6)


def test_auc_within_folds_matches_r():
    results = compute_results(DATA, "ill ~ x + g", validate={"folds": "w"}, **LOGISTIC)
    assert results["validation"]["auc"] == pytest.approx(NESTED["auc"])


def test_auc_is_null_when_each_fold_has_one_outcome():
    options = {"validate": {"folds": "fold"}, **LOGISTIC}
    frame = DATA.assign(fold=2 * DATA.w + DATA.ill)
    assert compute_results(frame, "ill ~ x", **options)["validation"]["auc"] is None
    assert "Each fold has one outcome" in extract_prose(
        build_test_report(frame, "ill ~ x", **options)
    )


@pytest.mark.parametrize(
    ("response", "families", "is_ranked"),
    [
        ("ill", ("logistic", "poisson"), False),
        ("ill", ("poisson", "logistic"), False),
        ("visits", ("negative_binomial", "poisson"), True),
    ],
)
def test_poisson_model_is_ranked_only_for_counts(response, families, is_ranked):
    compare = {"Other": {"family": families[1]}}
    report = build_test_report(DATA, f"{response} ~ g", family=families[0], compare=compare)
    (table,) = (b for b in report.iter_blocks() if getattr(b, "name", "") == "comparison")
    assert ("AIC" in table.columns[0].entries) == is_ranked
    assert ("its AIC is" in extract_prose(report)) == is_ranked
