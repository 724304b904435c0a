"""A paper's prose has the past tense, no config key and no repeated test."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.support import build_test_report, extract_prose


def build_paper_text(frame, formula, **options):
    return extract_prose(build_test_report(frame, formula, layout="paper", **options))


@pytest.fixture(scope="module")
def frame():
    rng, row_count = np.random.default_rng(3), 120
    frame = pd.DataFrame({name: rng.uniform(1, 9, row_count) for name in "xz"})
    frame = frame.assign(g=rng.choice(list("abc"), row_count), noise=rng.normal(size=row_count))
    return frame.assign(y=20 + 2 * frame.x + frame.z + 3 * (frame.g == "b") + frame.noise)


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("y ~ x + z", {"validate": {"folds": 3}}, "Their root mean square error was"),
        ("log(y) ~ x + z", {"importance": True}, "y on a log scale that the predictors explained"),
        ("y ~ x + z", {"optimize": {"y": "maximize"}}, "the fitted y was highest where x was"),
        ("y ~ x", {"inverse_prediction": {"for": "x", "response": [35]}}, "x was estimated at"),
    ],
)
def test_results_are_in_past_tense(frame, formula, options, expected):
    text = build_paper_text(frame, formula, **options)
    results = text[text.index("The analysis included") : text.index("Table 1")]
    assert expected in results
    assert not re.search(r"\b(is|are|has|have)\b", results)


def test_checks_name_methods_instead_of_config_keys(frame):
    frame = frame.assign(y=(frame.x - 5) ** 2 + frame.noise, z=frame.z.mask(frame.index < 20))
    text = build_paper_text(frame, "y ~ x + z")
    assert "A possible remedy is to add the term x²." in text
    assert "Multiple imputation would keep the 20 observations" in text
    assert "imputation:" not in text


def test_only_predictor_has_its_f_test_once(frame):
    text = build_paper_text(frame, "y ~ g")
    assert text.count("F(2, 117)") == 1
    assert "R² = " in text


def test_interaction_is_named_if_more_than_two_terms_precede_it(frame):
    assert "z and the x × z interaction was" in build_paper_text(frame, "y ~ x * z + x^2")


def test_coefficient_of_logged_response_states_its_scale(frame):
    text = build_paper_text(frame, "log(y) ~ log(x) + z")
    assert "because it is on the log scale and is per unit of log(x)." in text


def test_odds_ratio_in_table_states_its_increment(frame):
    frame = frame.assign(x=10 * frame.x, y=(frame.x + 4 * frame.noise > 5).astype(int))
    text = build_paper_text(frame, "y ~ x * z")
    assert "differs because it is for one unit and sets z to 0." in text


def test_limits_near_null_value_have_equal_decimals(frame):
    residuals = frame.noise - np.polyval(np.polyfit(frame.x, frame.noise, 1), frame.x)
    margin = 1.9803 * np.sqrt((residuals**2).sum() / 118 / (119 * frame.x.var()))
    text = build_paper_text(frame.assign(y=residuals + (margin + 0.002) * frame.x), "y ~ x")
    decimals = re.search(r"b = 0\.(\d+), 95% CI \[0\.(\d+), 0\.(\d+)\]", text).groups()
    assert {len(digits) for digits in decimals} == {4}
