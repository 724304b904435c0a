"""Adjustments for multiple comparisons, against statsmodels, SciPy and printed tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from reportgen import analyze
from reportgen.inference.dunnett import MaxAbsoluteT
from reportgen.inference.estimates import EstimateTable
from reportgen.inference.multiple_comparisons import adjust_by_holm


@pytest.fixture
def frame():
    generator = np.random.default_rng(1)
    codes = np.repeat(np.arange(4), [12, 20, 9, 30])
    y = 0.6 * codes + generator.normal(size=len(codes))
    return pd.DataFrame({"arm": np.array(list("abcd"))[codes], "y": y})


def test_table_of_pairs_reads_level_minus_reference(frame, tmp_path):
    result = analyze(frame, "y ~ arm", variables={"arm": {"reference": "c"}}, sections="effects")
    result.save(tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    assert "a − c" in text
    assert "c − a" not in text


def test_dunnett_compares_with_the_reference_as_scipy_does(frame):
    formula = "y ~ C(arm, Treatment('c'))"
    contrasts = analyze(frame, formula, multiple_comparisons="dunnett").contrasts
    a, b, c, d = (group.y for _, group in frame.groupby("arm"))
    expected = stats.dunnett(a, b, d, control=c, random_state=0)
    assert list(contrasts.level + contrasts.versus) == ["ac", "bc", "dc"]
    np.testing.assert_allclose(contrasts.t_value, expected.statistic)
    np.testing.assert_allclose(contrasts.p_value, expected.pvalue, atol=1e-3)


@pytest.mark.parametrize(("count", "df", "expected"), [(2, 10, 2.57), (9, np.inf, 2.69)])
def test_dunnett_critical_values_match_the_printed_table(count, df, expected):
    distribution = MaxAbsoluteT.from_correlation((np.eye(count) + 1) / 2)
    assert distribution.compute_quantile(0.05, df) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("statistic", [1.0, 1.5, 2.0, 2.5, 3.0])
def test_tail_of_independent_statistics_matches_the_closed_form(statistic):
    tail = MaxAbsoluteT.from_correlation(np.eye(11)).compute_tail(statistic, np.inf)
    assert tail == pytest.approx(1 - (1 - 2 * stats.norm.sf(statistic)) ** 11, abs=1e-3)


def test_holm_significance_follows_p_and_ignores_inestimable_rows():
    table = EstimateTable.from_std_errors(np.array([5, np.nan, 2.1]), np.ones(3), None, 0.05)
    adjusted = adjust_by_holm(table, 0.05)
    assert adjusted.ci_low[2] < 0
    assert adjusted.p_value[2] == pytest.approx(2 * stats.norm.sf(2.1))
    assert adjusted.significant.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("method", "expected"),
    [("dunnett", "Dunnett’s"), ("holm", "Holm’s"), ("none", "no adjustment for multiple")],
)
def test_report_names_the_configured_method(frame, tmp_path, method, expected):
    sections = ["overview", "effects", "methods"]
    result = analyze(frame, "y ~ arm", multiple_comparisons=method, style="apa", sections=sections)
    result.save(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text()
    assert expected in text
    assert "Tukey" not in text
