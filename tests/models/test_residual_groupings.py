"""The grouping half of the independence check."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.anova import anova_lm

from reportgen.diagnostics.checks.independence import Independence
from tests.support import build_analysis, build_test_report, compute_results, extract_prose

SPLIT_PLOT_FORMULA = "crop ~ block + variety * nitrogen"


def run_check(frame, formula, **options):
    return build_analysis(frame, formula, **options).diagnostics.get(Independence)


def make_pupils():
    """Simulate 50 schools of 60 pupils, with an intraclass correlation of about 0.05."""
    rng = np.random.default_rng(0)
    school = rng.permutation(np.repeat(np.arange(50), 60))
    ses, noise = rng.normal(size=(2, len(school)))
    score = ses + rng.normal(0, 0.23, 50)[school] + noise
    names = [f"s{i}" for i in school]
    return pd.DataFrame({"school": names, "sector": school % 2, "ses": ses, "score": score})


def make_split_plot(seed=0, plot_sd=1.5):
    rng = np.random.default_rng(seed)
    rows = product("abcdef", ["gold", "marvel", "victory"], ["n0", "n1", "n2", "n3"])
    frame = pd.DataFrame(rows, columns=["block", "variety", "nitrogen"])
    frame["crop"] = np.repeat(rng.normal(0, plot_sd, 18), 4) + rng.normal(size=72)
    return frame.sample(frac=1, random_state=seed)


def test_small_correlation_is_a_concern_if_clustering_widens_an_error():
    frame, formula = make_pupils(), "score ~ ses + sector"
    model = smf.ols(formula, frame)
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": frame["school"].factorize()[0]})
    grouping = run_check(frame, formula).grouping
    assert (grouping.columns, grouping.status) == (("school",), "concern")
    assert grouping.check.effect_size < 0.1
    assert grouping.std_error_ratio == pytest.approx((clustered.bse / model.fit().bse)["sector"])
    assert run_check(frame, formula, standard_errors={"cluster": "school"}).status == "handled"


def test_widening_only_the_intercept_error_is_no_concern():
    assert run_check(make_pupils().drop(columns="sector"), "score ~ ses").grouping is None


@pytest.mark.parametrize("formula", [SPLIT_PLOT_FORMULA, "crop ~ variety * nitrogen | block"])
def test_crossing_matches_f_test_of_whole_plots(formula):
    frame = make_split_plot()
    fits = (smf.ols(SPLIT_PLOT_FORMULA + term, frame).fit() for term in ("", " + block:variety"))
    expected = anova_lm(*fits).iloc[1]
    grouping = run_check(frame, formula).grouping
    assert (grouping.columns, grouping.status) == (("block", "variety"), "concern")
    # The other candidate is block by nitrogen.
    assert (grouping.check.statistic, grouping.check.p_value) == pytest.approx(
        (expected["F"], 2 * expected["Pr(>F)"])
    )


def test_advice_for_a_crossing_runs_and_resolves_the_concern():
    frame = make_split_plot()
    results = compute_results(frame, SPLIT_PLOT_FORMULA)
    assert results["model"]["checks"]["grouping"]["columns"] == ["block", "variety"]
    errors = results["remedies"]["independence"][0]["value"]
    assert run_check(frame, SPLIT_PLOT_FORMULA, standard_errors=errors).status == "handled"
    prose = extract_prose(build_test_report(frame, SPLIT_PLOT_FORMULA, sections="overview"))
    assert "The rows with the same block and variety resemble each other" in prose


def test_omitted_interaction_is_recommended():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.choice(list("pqrs"), 600), "b": rng.choice(list("xyz"), 600)})
    frame["y"] = 2 * frame.eval("a == 'p' and b == 'x'") + rng.normal(size=600)
    recommendations = compute_results(frame, "y ~ a + b")["remedies"]["independence"]
    assert {"kind": "add_term", "value": "a:b"} in recommendations
    assert run_check(frame, "y ~ a + b + a:b").grouping is None


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"family": "poisson"}])
def test_crossings_of_independent_rows_rarely_raise_a_concern(options):
    concern_count = 0
    for seed in range(40):
        rng, frame = np.random.default_rng(seed), make_split_plot(seed, plot_sd=0)
        frame["w"] = rng.lognormal(size=len(frame))
        if "weights" in options:
            frame["crop"] /= np.sqrt(frame["w"])
        if "family" in options:
            frame["crop"] = rng.poisson(4, len(frame))
        concern_count += run_check(frame, SPLIT_PLOT_FORMULA, **options).grouping is not None
    assert concern_count <= 2


def test_recoded_response_is_not_a_candidate():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=500), "count": rng.geometric(0.1, 500)})
    assert run_check(frame.assign(y=np.log(frame["count"])), "y ~ x").grouping is None
