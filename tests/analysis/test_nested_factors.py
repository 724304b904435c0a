"""Effects of factors that are nested in the data, against emmeans."""

import json
from operator import itemgetter

import numpy as np
import pandas as pd
import pytest

from tests.support import (
    ROOT,
    assert_contains,
    build_test_report,
    compute_results,
    extract_field,
    extract_prose,
    join_notices,
)

DATA = pd.read_csv(ROOT / "tests/reference/glm.csv")
DATA["plot"] = DATA.g + (DATA.site % DATA.g.map({"a": 2, "b": 3, "c": 4})).astype(str)
DATA["treated"] = np.where(DATA.g == "b", "yes", "no")
R = json.loads((ROOT / "tests/reference/nested.json").read_text())


def select_records(records, name):
    return [record for record in records if record["variable"] == name]


@pytest.mark.parametrize("terms", ["g + plot", "plot + g", "g / plot", "g * plot"])
def test_effects_match_emmeans_for_any_spelling(terms):
    model = compute_results(DATA, f"visits ~ {terms} + x")["model"]
    tests = {tuple(test["variables"]): test for test in model["effect_tests"]}
    assert tests.keys() == {("g",), ("plot",), ("x",)}
    assert_contains(select_records(model["means"], "g"), R["means"])
    for name in ("g", "plot"):
        contrasts = sorted(select_records(model["contrasts"], name), key=itemgetter("level"))
        assert_contains(contrasts, R["contrasts"][name], 1e-4)  # the accuracy of R's qtukey
        assert_contains(tests[name,], R["effect_tests"][name], 1e-5)


def test_anova_still_has_no_adjusted_test_of_the_outer_factor():
    terms = compute_results(DATA, "visits ~ g + plot")["model"]["anova"]["terms"]
    assert extract_field(terms, "df") == [0, 6]


@pytest.mark.parametrize("codes", [(0, 1), (-1, 1)])
def test_two_valued_number_has_the_effect_of_its_factor(codes):
    formula = "visits ~ treated + plot + I(x > 50)"
    (contrast,) = select_records(compute_results(DATA, formula)["model"]["contrasts"], "treated")
    frame = DATA.assign(treated=np.where(DATA.g == "b", codes[1], codes[0]))
    (slope,) = select_records(compute_results(frame, formula)["model"]["slopes"], "treated")
    assert slope["estimate"] * (codes[1] - codes[0]) == pytest.approx(contrast["estimate"])
    assert slope["p_value"] == pytest.approx(contrast["p_value"])


@pytest.mark.parametrize("style", ["standard", "apa"])
def test_outer_variable_is_reported(style):
    prose = extract_prose(build_test_report(DATA, "visits ~ treated + plot + x", style=style))
    assert "higher" in prose
    assert "not identified" not in prose
    assert "plot is nested in treated" in prose


@pytest.mark.parametrize("terms", ["g + copy", "g + copy + plot"])
def test_relabelled_factor_is_not_identified(terms):
    results = compute_results(DATA.assign(copy=DATA.g.str.upper()), f"visits ~ {terms}")
    assert "g or copy is not identified" in join_notices(results)


def test_marginal_effect_of_an_inner_level_is_within_its_nest():
    effects = compute_results(DATA, "visits ~ g + plot", family="poisson")["model"]
    means = DATA.groupby("plot")["visits"].mean()
    plot_effects = select_records(effects["marginal_effects"], "plot")
    assert extract_field(plot_effects, "versus") == ["a0", "b0", "b0", "c0", "c0", "c0"]
    for effect in plot_effects:
        assert effect["estimate"] == pytest.approx(means[effect["level"]] - means[effect["versus"]])
    outer = select_records(effects["marginal_effects"], "g")[0]
    assert outer["ratio"] == pytest.approx(means["b0":"b2"].mean() / means["a0":"a1"].mean())
