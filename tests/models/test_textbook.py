"""Minitab's printed output for the forest stands, to its printed digits."""

import pytest

from tests.support import FOREST_FORMULA, compute_results, extract_field, load_forest


def matches_printed_digits(values, expected_texts):
    """Return whether `values` equal `expected_texts` when rounded to the same decimals."""
    decimals = [len(text.partition(".")[2]) for text in expected_texts]
    rounded = [f"{value:.{digits}f}" for value, digits in zip(values, decimals, strict=True)]
    return rounded == expected_texts


@pytest.fixture(scope="module")
def full_results():
    return compute_results(load_forest(), FOREST_FORMULA)


@pytest.mark.parametrize(
    ("measure", "expected_texts"),
    [
        ("estimate", ["-19.3858", "0.591004", "0.0899883", "0.489441"]),
        ("std_error", ["4.15332", "0.04294", "0.11262", "0.05245"]),
        ("t_value", ["-4.6675", "13.7647", "0.7991", "9.3311"]),
        ("ci_low", ["-27.9578", "0.5024", "-0.1424", "0.3812"]),
    ],
)
def test_coefficients_match_minitab(full_results, measure, expected_texts):
    assert matches_printed_digits(
        extract_field(full_results["model"]["coefficients"], measure), expected_texts
    )


def test_summary_matches_minitab(full_results):
    names = ("s", "r_squared", "r_squared_adj", "press", "r_squared_pred")
    values = [full_results["model"]["summary"][name] for name in names]
    assert matches_printed_digits(values, ["3.17736", "0.9553", "0.9497", "322.279", "0.9405"])


def test_anova_matches_minitab(full_results):
    anova = full_results["model"]["anova"]
    assert matches_printed_digits(
        extract_field(anova["terms"], "seq_ss"), ["3611.17", "686.37", "879.02"]
    )
    assert matches_printed_digits(
        extract_field(anova["terms"], "adj_ss"), ["1912.79", "6.45", "879.02"]
    )
    totals = [anova["regression"]["f_value"], anova["error"]["adj_ss"], anova["total"]["adj_ss"]]
    assert matches_printed_digits(totals, ["170.918", "242.30", "5418.86"])


def test_correlations_match_minitab(full_results):
    expected = ["0.816", "0.768", "0.413", "0.588", "-0.144", "0.406"]
    assert matches_printed_digits(extract_field(full_results["correlations"], "r"), expected)


def test_row_7_is_the_only_unusual_row(full_results):
    assert [(row["row"], row["flags"]) for row in full_results["model"]["unusual"]] == [(7, ["R"])]


def test_backward_elimination_drops_site_index():
    results = compute_results(load_forest(), FOREST_FORMULA, selection={"method": "backward"})
    (step,) = results["selection"]["steps"]
    assert (step["term"], round(step["p_value"], 6)) == ("SI", 0.432094)
    estimates = extract_field(results["model"]["coefficients"], "estimate")
    assert matches_printed_digits(estimates[:2], ["-19.1142", "0.615531"])
    summary = results["model"]["summary"]
    assert matches_printed_digits([summary["s"], summary["r_squared_adj"]], ["3.154", "0.9504"])
