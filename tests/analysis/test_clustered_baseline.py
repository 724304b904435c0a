"""The limits of a Cox model's own survival curves, when rows are clustered."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.models.cox.baseline import BaselineHazard
from tests.support import ROOT, build_analysis, capture_error_message


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(ROOT / "tests/reference/cox.csv")


@pytest.mark.parametrize("response", ["Surv(time, died)", "Surv(start, time, died)"])
def test_clustered_baseline_variance_is_that_of_perturbed_weights(response, frame):
    data = frame.assign(clinic=frame.time // 3 + frame.index % 2 * 100)  # strongly correlated
    formula, options = f"{response} ~ x + strata(arm)", {"standard_errors": {"cluster": "clinic"}}
    analysis = build_analysis(data, formula, weights="w", **options)
    point, (codes,) = analysis.model.optimum, analysis.inference.clustering.codes
    baseline, squares = analysis.model.get_clustered_baseline([codes]).totals, 0
    for code in np.unique(codes):
        weights = point.likelihood.weights * (1 + 1e-7 * (codes == code))
        perturbed = replace(point.likelihood, weights=weights).evaluate(point.effects)
        changes = BaselineHazard.from_optimum(perturbed).totals.values - baseline.values
        squares += (changes / 1e-7) ** 2
    assert baseline.design_effects.max() > 2
    expected = np.maximum(squares, baseline.independent_variances)
    assert baseline.variances == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_copies_of_a_row_in_one_cluster_do_not_narrow_the_models_survival(frame):
    data = frame.assign(time=frame.time + frame.index / 1000, subject=frame.index)
    options = {"focal_predictor": "arm", "variables": {"time": {"at": [20]}}}
    widths = []
    for count in (1, 6):
        result = reportgen.analyze(
            pd.concat([data] * count, ignore_index=True),
            "Surv(time, died) ~ arm + x",
            standard_errors={"cluster": "subject"},
            **options,
        )
        tables = result.adjusted_survival, result.predict(pd.DataFrame({"arm": ["drug"], "x": 50}))
        widths.append(np.concatenate([table.ci_high - table.ci_low for table in tables]))
    assert widths[1] == pytest.approx(widths[0], rel=0.05)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w", "standard_errors": {"cluster": "clinic"}},
        {"survey": {"weights": "w", "clusters": "clinic"}},
    ],
    ids=["cluster", "survey"],
)
def test_model_without_terms_has_the_robust_limits_of_survfit(options, frame):
    expected = json.loads((ROOT / "tests/reference/cox.json").read_text())["robust_curves"][2]
    result = reportgen.analyze(frame, "Surv(start, time, died) ~ 1", describe_by="arm", **options)
    assert result.survival["median_low"].tolist() == expected["median_low"]


@pytest.mark.slow
def test_model_without_terms_takes_two_clusterings_but_no_bootstrap(frame):
    formula, errors = "Surv(time, died) ~ 1", {"cluster": ["clinic", "pair"]}
    assert reportgen.analyze(frame, formula, standard_errors=errors).survival.median_low[0] > 0
    assert "no coefficient to resample" in capture_error_message(frame, formula, bootstrap=True)
