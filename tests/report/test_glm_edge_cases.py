"""Overview text for edge cases of logistic and count models."""

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.document.plots import Figure
from reportgen.errors import ReportError
from tests.support import ROOT, build_test_report, extract_prose

DATA = pd.read_csv(ROOT / "tests/reference/glm.csv")
GRADE = np.arange(len(DATA)) % 5


def build_overview_text(frame, formula, family="logistic", **options):
    return extract_prose(
        build_test_report(frame, formula, family=family, sections=["overview"], **options)
    )


def make_2x2_table(*counts, arms=(1, 0)):
    return pd.DataFrame({"arm": np.repeat(arms, 2), "ill": [1, 0, 1, 0], "people": counts})


@pytest.mark.parametrize(
    ("formula", "ill", "condition"),
    [
        ("ill ~ x + b", DATA["ill"] | DATA["b"], "b is 1"),
        ("ill ~ g*b", DATA["ill"] * ((DATA["g"] != "c") | (DATA["b"] == 0)), "g is c and b is 1"),
        ("ill ~ x + grade", np.where(GRADE == 2, DATA["ill"], GRADE > 2), "grade is not 2"),
    ],
)
def test_separation_notice_names_predictor_values(formula, ill, condition):
    text = build_overview_text(DATA.assign(ill=ill, grade=GRADE), formula, style="apa")
    assert f"rows where {condition} " in text
    assert f"observations where {condition.replace(' is ', ' was ')}, so" in text
    assert "the outcome of some observations" in text
    assert "no two levels differed" not in text


@pytest.mark.parametrize(
    ("arms", "expected"),
    [
        ((1, 0), "Its likelihood-ratio test, however, was significant, χ²(1) = 4.72"),
        (("b", "a"), "By Wald’s test, however, the odds of ill were not significantly"),
    ],
)
def test_overview_explains_likelihood_ratio_and_wald_disagreement(arms, expected):
    """R gives p = 0.030 by likelihood ratio, and 0.065 by Wald's test."""
    table = make_2x2_table(6, 14, 1, 19, arms=arms)
    text = build_overview_text(table, "ill ~ arm", frequencies="people", style="apa")
    assert "Wald interval of its odds ratio includes 1" in text
    assert expected in text


def test_confidence_limit_just_above_one_is_not_rounded_to_one():
    """The expected limit is computed by Woolf's method."""
    text = build_overview_text(make_2x2_table(10, 10, 5, 19), "ill ~ arm", frequencies="people")
    low = np.exp(np.log(3.8) - 1.959964 * np.sqrt(1 / 10 + 1 / 10 + 1 / 5 + 1 / 19))
    assert f"3.8 times as high ({low:.2f} to" in text


def test_extreme_ratio_limits_keep_significant_digits():
    frame = pd.DataFrame({"arm": [0, 0, 1, 1], "falls": [10**7, 10**7, 1, 0]})
    assert "5.0×10⁻⁸ times as high (7.0×10⁻⁹ to 3.5×10⁻⁷)" in build_overview_text(
        frame, "falls ~ arm", "poisson"
    )


def test_robust_errors_require_residual_df_outside_separated_rows():
    frame = pd.DataFrame({"g": list("aaabb"), "x": [1, 2, 3, 1, 2], "falls": [0, 0, 0, 7, 2]})
    with pytest.raises(ReportError, match="no residuals"):
        reportgen.analyze(frame, "falls ~ g + x", family="poisson", standard_errors="HC0")


def test_dispersion_is_invariant_to_weight_scale():
    overviews = (
        build_overview_text(DATA.assign(w=w), "falls ~ x", "poisson", weights="w")
        for w in (1.0, 50.0)
    )
    unit_weight_dispersion, large_weight_dispersion = (
        overview.split("The dispersion is ")[1][:4] for overview in overviews
    )
    assert unit_weight_dispersion == large_weight_dispersion


def test_nonlinearity_recommends_adding_a_term_despite_overdispersion():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    frame = pd.DataFrame(
        {"x": x, "birds": rng.poisson(np.exp(3 - x * x / 4) * rng.gamma(1, 1, 300))}
    )
    assert "curve in x. Try adding" in build_overview_text(frame, "birds ~ x", "poisson")


def test_rare_event_rate_keeps_significant_digits():
    assert "(0.040%)" in build_overview_text(
        make_2x2_table(1, 2499, 1, 2499), "ill ~ arm", frequencies="people"
    )


def test_weights_with_classical_errors_are_reported_as_frequencies():
    table = make_2x2_table(60, 140, 10, 190)
    assert "copies of its row (400 in all)" in build_overview_text(
        table, "ill ~ arm", weights="people", standard_errors="classical"
    )
    assert "copies" not in build_overview_text(
        table, "ill ~ arm", weights="people", standard_errors="HC1"
    )


def test_whole_number_weights_with_default_errors_propose_frequencies():
    table = make_2x2_table(60, 140, 10, 190)
    assert "give them as frequencies" in build_overview_text(table, "ill ~ arm", weights="people")


def test_unlogged_exposure_offset_produces_notice():
    frame = DATA.assign(months=3 * DATA["years"], logged=np.log(30 * DATA["years"]))
    assert "offset(log(months))" in build_overview_text(
        frame, "falls ~ x + offset(months)", "poisson"
    )
    assert "offset(log(" not in build_overview_text(frame, "falls ~ x + offset(logged)", "poisson")


def test_fitted_risk_above_one_produces_notice():
    x = np.arange(60.0)
    frame = pd.DataFrame({"x": x, "ill": ((x > 35) | (x % 9 == 0)).astype(int)})
    text = build_overview_text(frame, "ill ~ x", "poisson", standard_errors="HC0")
    assert "The fitted risk passes 100%" in text
    assert "the probability" not in text


def test_scatterplot_divides_counts_by_exposure():
    formula = "falls ~ x + offset(log(years))"
    report = build_test_report(DATA, formula, family="poisson", sections=["scatterplots"])
    (panel,) = next(block for block in report.iter_blocks() if isinstance(block, Figure)).panels
    y_values = np.concatenate([panel.layers[0].y, panel.layers[-1].y])
    assert np.sort(y_values) == pytest.approx(np.sort(DATA["falls"] / DATA["years"]))


def test_source_of_dichotomised_response_is_not_suggested_as_cluster():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"grams": 50 * rng.integers(30, 80, 200), "age": rng.normal(size=200)})
    assert "cluster" not in build_overview_text(
        frame.assign(low=frame["grams"] < 2500), "low ~ age"
    )


def test_apa_results_report_event_and_trial_counts():
    text = build_overview_text(DATA, "hits ~ x", trials="tried", style="apa")
    assert f"held {DATA['hits'].sum():,} events in {DATA['tried'].sum():,} trials" in text


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("word ~ x", {"trials": "tried"}, "use `frequencies`"),
        ("falls ~ x", {"family": "quasipoisson"}, "standard_errors: HC3"),
    ],
)
def test_invalid_glm_options_raise_report_error(formula, options, message):
    with pytest.raises(ReportError, match=message):
        reportgen.analyze(DATA.assign(word=np.where(DATA["ill"], "yes", "no")), formula, **options)
