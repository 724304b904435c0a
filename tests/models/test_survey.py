"""Design-based inference, against R's survey package, and the report under it."""

import json
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest

from reportgen.analysis.core import Analysis
from reportgen.analysis.inputs.groups import iter_groups
from reportgen.diagnostics.checks.linearity import Linearity
from reportgen.diagnostics.correlations import describe_values
from tests.support import (
    ROOT,
    assert_contains,
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    extract_prose,
    join_notices,
)

EXPECTED = json.loads((ROOT / "tests/reference/survey.json").read_text())
DESIGN = {"weights": "w", "strata": "stratum", "clusters": "psu"}
CASES = {
    "linear": ("z ~ x + g", DESIGN, {}),
    "logistic": ("ill ~ x + g", DESIGN, {"family": "logistic"}),
    "poisson": ("falls ~ x + g + offset(log(years))", DESIGN, {"family": "poisson"}),
    "subpopulation": ("z ~ x", DESIGN, {"where": "x > 58"}),
    "weights": ("z ~ x + g", {"weights": "w"}, {}),
    "strata": ("z ~ x + g", {"weights": "w", "strata": "stratum"}, {}),
    "clusters": ("z ~ x + g", {"clusters": "site"}, {}),
    "population": ("z ~ x", DESIGN | {"fpc": "population"}, {}),
    "fraction": ("z ~ x", {"weights": "w", "strata": "stratum", "fpc": "fraction"}, {}),
    "lonely": ("z ~ x", {"weights": "w", "strata": "lonely", "clusters": "site"}, {}),
    "mean": ("z ~ 1", DESIGN, {}),
}


@pytest.fixture(scope="module")
def frame():
    frame = pd.read_csv(ROOT / "tests/reference/glm.csv")
    stratum = frame.site % 4
    return frame.assign(
        stratum=stratum,
        psu=frame.site // 4,
        population=10 + 5 * stratum,
        fraction=0.1 + 0.2 * stratum,
        lonely=stratum.mask(frame.site == 1, 9),
    )


@pytest.mark.parametrize("name", CASES)
def test_fit_matches_svyglm(frame, name):
    formula, survey, options = CASES[name]
    results = compute_results(frame, formula, survey=survey, **options)
    assert_contains(results["model"], EXPECTED[name], 1e-6)
    assert ("The stratum 9 has only one cluster" in join_notices(results)) == (name == "lonely")


def test_by_groups_and_missing_values_keep_the_whole_design(frame):
    frame = frame.assign(older=np.where(frame.x > 58, "yes", "no"))
    *_, group = iter_groups(build_analysis(frame, "z ~ x", survey=DESIGN, by="older").inputs)
    incomplete = build_analysis(frame.assign(z=frame.z.where(frame.x > 58)), "z ~ x", survey=DESIGN)
    expected = extract_field(EXPECTED["subpopulation"]["coefficients"], "std_error")
    for analysis in (Analysis(group), incomplete):
        assert analysis.inference.coefficients.std_error == pytest.approx(expected)


def test_results_do_not_depend_on_the_scale_of_the_weights_or_the_row_order(frame):
    options = {"survey": DESIGN, "family": "logistic"}
    shuffled = frame.sample(frac=1, random_state=1).assign(w=lambda f: f.w * 12_345.6)
    first, second = (compute_results(f, "ill ~ x + g", **options) for f in (frame, shuffled))
    for key in ("coefficients", "summary", "marginal_effects"):
        assert_contains(second["model"][key], first["model"][key], 1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_weighted_quartiles_match_a_full_sort(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 400)
    values, weights = rng.standard_cauchy(count).round(seed % 3), rng.integers(1, 4, count)
    expected = np.quantile(np.repeat(values, weights), np.linspace(0, 1, 5), method="inverted_cdf")
    assert astuple(describe_values(values, weights / 7))[2:] == tuple(expected)


def test_descriptive_tables_are_weighted(frame):
    results = compute_results(frame, "z ~ x + g", survey=DESIGN, describe_by="g")
    group = frame[frame.g == "a"]
    record = next(r for r in results["descriptives"] if (r["variable"], r["group"]) == ("x", "a"))
    assert_contains(record, {"n": len(group), "mean": np.average(group.x, weights=group.w)})
    blocks = build_test_report(frame, "z ~ x + g", survey=DESIGN).iter_blocks()
    levels = next(block for block in blocks if getattr(block, "name", "") == "levels")
    assert levels.columns[3].entries[0] == pytest.approx(group.w.sum() / frame.w.sum())


def test_report_states_the_design_and_omits_what_assumes_a_simple_sample(frame):
    options = {"survey": DESIGN, "predict": [{"x": 50, "g": "a"}], "steps": ["x", "g"]}
    report = build_test_report(frame, "z ~ x + g", **options)
    df = EXPECTED["linear"]["summary"]["design_df"]
    assert (
        f"4 strata, weighted by w. The model’s intervals and tests allow for that design, on {df} "
        in (extract_prose(report))
    )
    text = repr(report.sections)
    for phrase in ("Deff", "Tests of the terms", "Taylor linearisation"):
        assert phrase in text
    for phrase in ("AIC", "PRESS", "Seq SS", "95% PI", "Breusch", "Durbin", "Correlations"):
        assert phrase not in text


def test_compared_model_with_its_own_weights_ignores_the_design(frame):
    compare = {"Smaller": "z ~ x", "Unweighted": {"weights": None}}
    smaller, unweighted = build_analysis(
        frame, "z ~ x + g", survey=DESIGN, compare=compare
    ).comparison.others
    assert smaller.test.p_value == pytest.approx(
        EXPECTED["linear"]["fixed_effect_tests"][1]["p_value"]
    )
    plain = build_analysis(frame, "z ~ x + g").inference
    assert unweighted.diagnostics.inference.vcov == pytest.approx(plain.vcov)


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("z ~ x", {"survey": {}}, "give at least one of"),
        ("z ~ x", {"survey": {"strata": "nope"}}, "nope"),
        ("z ~ x", {"survey": {"strata": "site", "clusters": "site"}}, "no degrees of freedom"),
        ("z ~ x", {"survey": DESIGN | {"fpc": "x"}}, "varies within a stratum"),
        ("z ~ x", {"survey": {"strata": "stratum", "fpc": "population"}}, "less than the number"),
        ("z ~ x", {"survey": DESIGN, "weights": "w"}, "`survey` cannot be combined with `weights`"),
        ("z ~ x", {"survey": DESIGN, "standard_errors": "HC1"}, "with `standard_errors`"),
        ("z ~ x + (1 | site)", {"survey": {"strata": "stratum"}}, "`survey` needs a score"),
    ],
)
def test_invalid_design_is_refused(frame, formula, options, expected):
    assert expected in capture_error_message(frame, formula, **options)


@pytest.mark.slow
def test_linearity_check_holds_its_level_under_clustering():
    rng, p_values = np.random.default_rng(1), []
    psu = np.repeat(np.arange(40), 20)
    for _ in range(150):
        x = rng.normal(size=40)[psu]
        y = x + rng.normal(size=40)[psu] + rng.normal(size=800)
        frame = pd.DataFrame({"x": x, "y": y, "psu": psu, "w": rng.uniform(1, 9, 800)})
        analysis = build_analysis(frame, "y ~ x", survey={"weights": "w", "clusters": "psu"})
        p_values.append(analysis.diagnostics.get(Linearity).reset.p_value)
    assert 0.01 < np.mean(np.array(p_values) < 0.1) < 0.17
