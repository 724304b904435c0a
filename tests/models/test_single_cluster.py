"""Clustered errors of effects that rest on one cluster, or on a few."""

import numpy as np
import pandas as pd
import patsy
import pytest

from reportgen.diagnostics.checks.clusters import ClusterCount
from tests.support import build_analysis, compute_results, join_notices

CLUSTERED = {"standard_errors": {"cluster": "state"}}


def make_panel(treated_count, seed=0, state_count=32):
    """Simulate an unbalanced panel in which `treated_count` states adopt a law in quarter 3."""
    rng = np.random.default_rng(seed)
    state, quarter = np.divmod(np.arange(state_count * 6), 6)
    x, y = rng.normal(size=(2, len(state)))
    frame = pd.DataFrame({"state": state, "quarter": quarter, "x": x, "y": y})
    frame["law"] = ((state < treated_count) & (quarter >= 3)).astype(int)
    frame["dose"] = frame["law"] * rng.uniform(1, 2, len(frame)) + 5
    frame["w"] = rng.uniform(0.5, 2, len(frame))
    frame["count"] = rng.poisson(5, len(frame))
    frame["region"] = np.where(state == 9, "c", np.where(state % 2, "a", "b"))
    return frame[(state < treated_count) | (rng.random(len(frame)) < 0.9)]


def find_inestimable_columns(x, clusters):
    """Return a mask of the columns of `x` that the others span once some cluster is left out."""
    is_inestimable = np.zeros(x.shape[1], bool)
    for cluster in np.unique(clusters):
        rows = x[clusters != cluster]
        is_inestimable |= np.diag(np.linalg.pinv(rows, 1e-10) @ rows) < 1 - 1e-8
    return is_inestimable


@pytest.mark.parametrize("treated_count", [1, 2])
@pytest.mark.parametrize(
    ("terms", "absorbed", "options"),
    [
        ("law + x", "", {}),
        ("dose + x", "", {"weights": "w"}),
        ("law + x + x:law", "", {}),
        ("region + law + x", "", {}),
        ("C(state) + law + x", "", {}),
        ("C(state) + C(quarter) + dose + x", "", {"weights": "w"}),
        ("law + x", "", {"family": "poisson"}),
        ("law + x", "quarter", {}),
        ("law + x", "state + quarter", {}),
        ("dose + x", "state + quarter", {"weights": "w"}),
    ],
)
def test_missing_errors_match_leaving_out_each_cluster(terms, absorbed, options, treated_count):
    frame = make_panel(treated_count)
    response = "count" if "family" in options else "y"
    formula = f"{response} ~ {terms}" + (f" | {absorbed}" if absorbed else "")
    dummies = "".join(f" + C({name})" for name in absorbed.split(" + ") if name)
    x = patsy.dmatrix(terms + dummies, frame)
    expected = find_inestimable_columns(np.asarray(x), frame["state"].to_numpy())
    errors = build_analysis(frame, formula, **CLUSTERED, **options).inference.coefficients.std_error
    assert np.isnan(errors).tolist() == expected[-len(errors) :].tolist()


def test_one_treated_cluster_has_no_test_and_a_notice():
    results = compute_results(make_panel(1), "y ~ law + x | state + quarter", **CLUSTERED)
    law, x = results["model"]["coefficients"]
    assert (law["p_value"], law["ci_low"]) == (None, None)
    assert 0 < x["p_value"] < 1
    assert "no standard error or test for law," in join_notices(results)


def test_level_in_one_cluster_leaves_other_contrasts_testable():
    analysis = build_analysis(make_panel(0), "y ~ region + x", **CLUSTERED)
    assert np.isnan(analysis.inference.coefficients.p_value).tolist() == [False, False, True, False]
    region, x = analysis.inference.test_terms([[0], [1]])
    assert np.isnan([region.p_value, x.p_value]).tolist() == [True, False]
    assert "for region[c]," in analysis.inference.notices[0]


@pytest.mark.parametrize("predictor", ["law", "I(1 - law)", "C(law)"])
@pytest.mark.parametrize(("treated_count", "expected"), [(1, "concern"), (4, "concern"), (5, "ok")])
def test_value_in_under_five_clusters_is_a_concern(predictor, treated_count, expected):
    analysis = build_analysis(make_panel(treated_count), f"y ~ {predictor} + x", **CLUSTERED)
    assert analysis.diagnostics.get(ClusterCount).status == expected
