"""A linear model through the Python interface: its frames, settings and errors."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import reportgen
from reportgen.config.theme import Theme
from reportgen.pipeline import build_report
from tests.support import (
    assert_contains,
    build_analysis,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    extract_prose,
    join_notices,
    load_sample_frame,
)

DATA = load_sample_frame()


def test_anova_frame_matches_the_report_table():
    table = reportgen.analyze(DATA, "y ~ x + g").anova
    expected = smf.ols("y ~ x + g", DATA).fit()
    assert list(table.index[[0, 1, 2, 3, -1]]) == ["Regression", "x", "g", "Error", "Total"]
    assert table.loc["x", "p_value"] == pytest.approx(expected.pvalues["x"])
    assert table.loc["Error", "adj_ss"] == pytest.approx(expected.ssr)


@pytest.mark.parametrize("has_unit_leverage", [False, True])
def test_unix_seconds_in_interactions_match_the_centred_fit(has_unit_leverage):
    frame = DATA.assign(
        t=1.7e9 + DATA["x"], one=(DATA.index == 0) * 1 if has_unit_leverage else DATA["z"]
    )
    raw, centred = (reportgen.analyze(frame, f"y ~ {t}*g*h + one") for t in ("t", "center(t)"))
    for measure in ("fit", "leverage", "std_residual"):
        assert_allclose(raw.rows[measure], centred.rows[measure], atol=1e-4)
    assert_allclose(raw.contrasts["p_value"], centred.contrasts["p_value"], atol=1e-5)
    assert raw.results["verdicts"] == centred.results["verdicts"]


def test_frequencies_match_repeated_rows():
    frame = DATA.assign(n=DATA.index % 4)
    options = {"standard_errors": "HC3", "weights": "w"}
    with_frequencies = compute_results(frame, "y ~ center(x)*g", frequencies="n", **options)
    repeated = compute_results(
        frame.loc[frame.index.repeat(frame["n"])], "y ~ center(x)*g", **options
    )
    keys = ("summary", "coefficients", "anova", "wald", "means", "contrasts", "slopes")
    assert_contains(with_frequencies["model"], {key: repeated["model"][key] for key in keys})
    assert (
        with_frequencies["data"]["rows_used"],
        with_frequencies["verdicts"]["independence"],
    ) == (52, "unchecked")
    assert "18 rows with a frequency of 0" in join_notices(with_frequencies)
    assert len(reportgen.analyze(frame, "y ~ x", frequencies="n").rows) == 52
    assert "give it as `weights`" in capture_error_message(frame, "y ~ x", frequencies="w")


def test_offset_has_a_coefficient_of_one():
    result = reportgen.analyze(DATA, "y ~ scale(x) + factor(k) + offset(log(z))", predict=DATA)
    reference = smf.ols("I(y - np.log(z)) ~ x + C(k)", DATA).fit()
    assert_allclose(result.rows["fit"], reference.fittedvalues + np.log(DATA["z"]))
    assert_allclose(extract_field(result.results["predictions"], "fit"), result.rows["fit"])


@pytest.mark.parametrize(
    ("formula", "options", "replacement"),
    [
        ("y ~ ns(x, 3)", {}, "cr(x, df=3)"),
        ("y ~ i.g", {}, "C(g)"),
        ("y ~ x##z", {}, "a*b"),
        ("y ~ ln(x)", {}, "log(x)"),
        ("y ~ x", {"standard_errors": "robust"}, "HC1"),
        ("y ~ x", {"robust": True}, "standard_errors"),
        ("y ~ x", {"vce": "robust"}, "standard_errors"),
        ("y ~ x", {"subset": "x > 3"}, "where"),
    ],
)
def test_r_or_stata_syntax_error_suggests_the_replacement(formula, options, replacement):
    assert replacement in capture_error_message(DATA, formula, **options)


@pytest.mark.parametrize("coding", ["g", "C(g, Sum)", "C(g, Treatment('b'))"])
def test_hypothesis_accepts_a_level_without_a_column(coding):
    results = compute_results(DATA, f"y ~ {coding} + x", hypotheses=["g[c] = g[a]", "g[b] = g[a]"])
    reference = smf.ols("y ~ g + x", DATA).fit()
    assert extract_field(results["hypotheses"], "p_value") == pytest.approx(
        reference.pvalues[[*reference.params.index[2:0:-1]]].tolist()
    )


def test_factor_whose_levels_are_the_clusters_has_no_test():
    frame = DATA.assign(site_name="p" + DATA["site"].astype(str))
    model = compute_results(frame, "y ~ x + site_name", standard_errors={"cluster": "site"})[
        "model"
    ]
    assert [c["name"] for c in model["coefficients"] if c["p_value"] is not None] == ["x"]
    assert [v["p_value"] is None for v in model["variables"]] == [False, True]
    assert {c["p_value"] for c in model["contrasts"]} <= {None}


@pytest.mark.parametrize("formula", ["y ~ x*g + z", "y ~ x + z | site + h", "h ~ x + g"])
def test_threaded_results_match_serial_results(formula, monkeypatch):
    serial = build_test_report(DATA, formula)
    monkeypatch.setattr("reportgen.threads.MIN_ROWS_FOR_THREADS", 0)
    analysis = build_analysis(DATA, formula)
    analysis.precompute_diagnostics(True)
    threaded = build_report(analysis, [".pdf"], serial.created, Theme())
    assert (threaded.results_json, extract_prose(threaded)) == (
        serial.results_json,
        extract_prose(serial),
    )
