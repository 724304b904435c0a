"""Sentences agree with their tables and with independent fits, and advice fits its concern."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import reportgen
from reportgen.document.tables import Table
from reportgen.document.text import to_plain_text
from tests.support import build_test_report, compute_results, extract_prose, make_random_frame


def build_overview_text(frame, formula, **options):
    return extract_prose(build_test_report(frame, formula, sections=["overview"], **options))


def format_decimal(value):
    return f"{value:.2f}".replace("-", "−")


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(1), 400
    frame = pd.DataFrame({"t": rng.uniform(0, 240, n), "x": rng.normal(5, 1, n)})
    frame = frame.assign(m=rng.normal(10, 2, n), g=rng.choice(["a", "b"], n))
    return frame.assign(noise=rng.normal(size=n))


def test_apa_slope_says_how_its_coefficient_differs(frame):
    frame = frame.assign(y=0.2 * frame.x * (frame.m - 8) + frame.noise)
    params = smf.ols("y ~ x * m", frame).fit().params
    text = build_overview_text(frame, "y ~ x * m", style="apa")
    assert f"b = {format_decimal(params['x'] + params['x:m'] * frame.m.mean())}," in text
    coefficient = format_decimal(params["x"])
    assert f"of x in the table, {coefficient}, differs because it sets m to 0." in text


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ x + m + g", None),
        ("y ~ center(x) * center(m)", None),
        ("y ~ standardize(m)", "differs because it is per unit of standardised m."),
        ("y ~ x * g", "differs because it sets g to a."),
        ("y ~ x * g", "differs because it sets x to 0."),
    ],
)
def test_apa_explains_only_a_coefficient_that_differs(frame, formula, expected):
    frame = frame.assign(y=frame.x * (1 + (frame.g == "b")) + frame.m + frame.noise)
    text = build_overview_text(frame, formula, style="apa")
    assert expected in text if expected else "differs because" not in text


def test_turning_point_names_the_value_of_an_interacting_variable(frame):
    frame = frame.assign(y=-((frame.x - frame.m / 2) ** 2) + frame.noise)
    params = smf.ols("y ~ x * m + I(x**2)", frame).fit().params
    peak = -(params["x"] + params["x:m"] * frame.m.mean()) / (2 * params["I(x ** 2)"])
    expected = f"peaks at {peak:.1f}, where m is at its mean ({frame.m.mean():.1f})."
    assert expected in build_overview_text(frame, "y ~ x * m + x^2")


@pytest.mark.parametrize("phase", [3, 9, 15, 21])
def test_sine_and_cosine_give_a_trend_and_a_cycle(frame, phase):
    angle = 2 * np.pi * frame.t / 24
    frame = frame.assign(s=np.sin(angle), c=np.cos(angle))
    frame["y"] = 0.01 * frame.t + 2 * np.cos(angle - 2 * np.pi * phase / 24) + frame.noise
    fit = smf.ols("y ~ t + s + c", frame).fit()
    result = reportgen.analyze(frame, "y ~ t + sin(2*pi*t/24) + cos(2*pi*t/24)")
    (cycle,) = result.results["model"]["cycles"]
    assert cycle["period"] == 24
    assert cycle["trend"]["estimate"] == pytest.approx(24 * fit.params["t"])
    assert cycle["trend"]["std_error"] == pytest.approx(24 * fit.bse["t"])
    assert cycle["swing"]["estimate"] == pytest.approx(2 * np.hypot(*fit.params[["s", "c"]]), 1e-4)
    expected_peak = np.arctan2(*fit.params[["s", "c"]]) * 24 / (2 * np.pi) % 24
    assert cycle["peak"] == pytest.approx(expected_peak, abs=0.04)
    assert cycle["test"]["f_value"] == pytest.approx(fit.f_test("s = 0, c = 0").fvalue)
    summary = result.summary()
    assert f"each increase of 24 is associated with y being {24 * fit.params['t']:.3f}" in summary
    assert f"y is {cycle['swing']['estimate']:.2f} higher" in summary
    assert "local slope" not in summary


@pytest.mark.parametrize(
    ("terms", "expected_periods"),
    [
        ("sin(2*pi*t/24) + cos(4*pi*t/24) + I(2 * sin(2*pi*t/7))", [24, 7]),
        ("sin(2*pi*t/2400)", []),
        ("sin(t^2 / 1000)", []),
        ("t:sin(2*pi*t/24)", []),
    ],
)
def test_cycles_need_a_fixed_period_that_the_data_span(frame, terms, expected_periods):
    cycles = compute_results(frame, f"noise ~ {terms}")["model"]["cycles"]
    assert [cycle["period"] for cycle in cycles] == expected_periods


def test_region_is_stated_when_no_typical_slope_is_significant(frame):
    frame = frame.assign(y=0.3 * frame.x * (frame.m - 10) + frame.noise)
    text = build_overview_text(frame, "y ~ x * m", variables={"m": {"at": [10]}})
    assert re.search(
        r"x\. Its [^.]*\.\d+\)\. The slope is significantly negative where m is below", text
    )


def test_intervals_are_explained_only_if_quoted():
    frame = make_random_frame(0, 300).assign(site=np.resize(list("abcdefghijklmno"), 300))
    frame["y"] = frame.x0 + frame.site.map(ord)
    assert "Ranges in brackets" not in build_overview_text(frame, "y ~ site")
    frame["y"] += 20 * (frame.g == "b")
    assert "adjusted by Tukey" in build_overview_text(frame, "y ~ g + site")


@pytest.mark.parametrize("seed", range(12))
def test_sensitivity_sentence_matches_refit(seed):
    rng, n = np.random.default_rng(seed), 36
    frame = pd.DataFrame({"x": rng.normal(size=n), "g": np.resize(["a", "b", "c"], n)})
    frame["y"] = 0.45 * frame.x + 0.9 * (frame.g == "b") + rng.standard_t(4, n)
    results = compute_results(frame, "y ~ x + g", multiple_comparisons="none")
    (text,) = (f["text"] for f in results["findings"] if f["kind"] == "sensitivity")
    remaining = frame.drop(np.array(results["sensitivity"]["rows"]) - 1)
    fits = [smf.ols("y ~ x + g", rows).fit() for rows in (frame, remaining)]
    before, after = (
        {
            "x": fit.pvalues["x"] < 0.05,
            "g": fit.f_test("g[T.b] = 0, g[T.c] = 0").pvalue < 0.05,
            "g (b)": fit.pvalues["g[T.b]"] < 0.05,
            "g (c)": fit.pvalues["g[T.c]"] < 0.05,
        }
        for fit in fits
    )
    for name in before:
        match = re.search(rf" {re.escape(name)} (?:and g )?(gain|lose)", text)
        expected = None if before[name] == after[name] else "gain" if after[name] else "lose"
        assert (match and match[1]) == expected, text


def test_passed_check_is_not_worded_as_proof():
    def build_row(seed):
        report = build_test_report(make_random_frame(seed, 60), "y ~ x0", sections=["assumptions"])
        table = next(block for block in report.iter_blocks() if isinstance(block, Table))
        checks, _, findings, _ = (column.entries for column in table.columns)
        return to_plain_text(findings[list(checks).index("Independence")])

    def compute_p_value(seed):
        checks = compute_results(make_random_frame(seed, 60), "y ~ x0")["model"]["checks"]
        return checks["durbin_watson"]["p_value"]

    seed = next(seed for seed in range(100) if 0.01 < compute_p_value(seed) < 0.05)
    assert "some sign of a departure" in build_row(seed)


def test_terms_are_recommended_only_for_linearity():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": np.linspace(-1, 3, 300)})
    frame["y"] = frame.x**2 + rng.normal(0, 0.3, 300)
    results = compute_results(frame, "y ~ x")
    recommendations = results["remedies"]
    assert recommendations.pop("linearity") == [{"kind": "add_term", "value": "x^2"}]
    assert {"independence", "normality"} <= set(recommendations)
    assert all(r["kind"] != "add_term" for changes in recommendations.values() for r in changes)
    (text,) = (f["text"] for f in results["findings"] if f["kind"] == "independence")
    assert "Address linearity first" in text


def test_validation_leads_with_median_and_names_rows():
    frame = make_random_frame(0, 200).assign(period=np.repeat([1, 2], 100))
    frame.loc[[119, 149], "y"] += [60, -50]
    frame.loc[179, "g"] = "new"
    fit = smf.ols("y ~ x0 + g", frame[:100]).fit()
    tested = frame[100:].drop(179)
    errors = tested.y - fit.predict(tested)
    result = reportgen.analyze(frame, "y ~ x0 + g", validate={"holdout": "period == 2"})
    median = errors.abs().median()
    assert result.results["validation"]["median_absolute_error"] == pytest.approx(median)
    summary = result.summary()
    assert f"typically off by {median:#.3g} (the median error)" in summary
    assert f"Row 120 alone has {errors[119] ** 2 / (errors**2).sum():.2%} of the squared" in summary
    assert f"error is {stats.pmean(errors.drop(119).abs(), 2):#.3g}." in summary
    assert "Another 1 row could not be predicted: row 180." in summary


def test_huge_ratio_limit_has_few_digits(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"year": rng.integers(1975, 2025, 240), "y": rng.poisson(3, 240)})
    formula = "y ~ year + year^2 + year^3"
    result = reportgen.analyze(frame, formula, family="poisson", sections=["coefficients"])
    text = result.save(tmp_path / "report.md").read_text("utf-8")
    assert "×10" in text
    assert not re.search(r"\d{8}×", text)
