"""The overview's claims and advice hold under the conditions that once made them false."""

import re

import numpy as np
import pandas as pd
import pytest

from reportgen.document.report import Paragraph
from reportgen.document.text import to_plain_text
from tests.support import build_test_report, compute_results, extract_prose


def build_overview_text(frame, formula, **options):
    return extract_prose(build_test_report(frame, formula, sections=["overview"], **options))


@pytest.fixture(scope="module")
def frame():
    rng, row_count = np.random.default_rng(5), 400
    frame = pd.DataFrame({name: rng.uniform(-2, 2, row_count) for name in "xz"})
    return frame.assign(noise=rng.normal(size=row_count))


def test_stationary_point_includes_linear_predictor_that_interacts(frame):
    # The Hessian [[−2, 2], [2, 0]] has a negative determinant.
    frame = frame.assign(y=2 * frame.x * frame.z - frame.x**2 + frame.noise / 10)
    text = build_overview_text(frame, "y ~ x * z + x^2", optimize={"y": "maximize"})
    assert "The fitted surface has a saddle point within" in text


def test_stationary_point_names_its_predictors_if_others_are_held(frame):
    frame = frame.assign(y=frame.z - frame.x**2 + frame.noise / 10)
    text = build_overview_text(frame, "y ~ x + x^2 + z", optimize={"y": "maximize"})
    assert "As a function of x alone, the fitted surface has a maximum" in text


def test_serial_correlation_in_known_time_order(frame):
    frame = frame.assign(day=frame.index, y=5 * frame.x + np.sin(frame.index / 9) + frame.noise / 2)
    text = build_overview_text(frame, "y ~ x", time="day")
    assert "are correlated. Try standard_errors: {hac: 5}." in text
    assert "may be optimistic, since the rows are not independent" in text
    assert "about as well" not in text


def test_batches_sorted_by_binary_response_have_no_serial_test(frame):
    frame = frame.assign(y=(frame.x + 2 * frame.noise > 0).astype(int))
    frame = pd.concat([frame[:200].sort_values("y"), frame[200:].sort_values("y")])
    results = compute_results(frame[["y", "x"]].reset_index(drop=True), "y ~ x")
    assert "independence" not in {finding["kind"] for finding in results["findings"]}


@pytest.mark.parametrize("is_curve", [True, False])
def test_omitted_integer_column_is_a_grouping_unless_residuals_follow_a_curve(frame, is_curve):
    rng = np.random.default_rng(0)
    age, effects = rng.integers(20, 60, len(frame)), (np.arange(60) - 40) ** 2 / 100
    effects = effects if is_curve else rng.permutation(effects) / 4
    frame = frame.assign(age=age, y=frame.x + effects[age] + frame.noise)
    assert ("cluster: age" in build_overview_text(frame, "y ~ x")) != is_curve


def test_dominant_row_precedes_advice_on_model_form(frame):
    frame = frame[:60].assign(y=3 * frame.x + frame.noise / 3)
    frame.loc[7, "x"] = 15
    text = build_overview_text(frame, "y ~ x")
    assert "curve in x. Check the influential row first" in text
    assert "Address linearity first" not in text


def test_sampling_weights_do_not_qualify_residual_spread(frame):
    frame = frame.assign(y=frame.x + frame.noise, weight=frame.z + 3)
    assert "A row typically" in build_overview_text(frame, "y ~ x", survey={"weights": "weight"})
    assert "A row of average weight" in build_overview_text(frame, "y ~ x", weights="weight")


def test_apa_prints_adjusted_r_squared_in_one_notation(frame):
    frame = frame.assign(y=3 * frame.x + frame.noise)
    text = build_overview_text(frame, "y ~ x + z", style="apa", selection={"method": "backward"})
    percentages = set(re.findall(r"\d+\.\d+(?=%)", text))
    assert percentages == {f"{100 * frame.x.corr(frame.y) ** 2:.1f}"}


def test_logistic_report_uses_technical_terms(frame):
    frame = frame.assign(y=(frame.x + frame.noise > 0).astype(int))
    text = extract_prose(build_test_report(frame, "y ~ x + z"))
    assert "no significant association for z" in text
    assert not re.search("chance|clear|No curve is|is steady", text)


def test_repeated_measures_answer_has_its_own_paragraph(frame):
    frame = frame[:90].assign(subject=np.arange(90) // 3, visit=np.arange(90) % 3)
    frame = frame.assign(arm=np.array(list("abc"))[frame.subject % 3], y=frame.noise)
    repeated = {"subject": "subject", "time": "visit"}
    report = build_test_report(
        frame, "y ~ arm * C(visit)", repeated=repeated, sections=["overview"]
    )
    answer, design, *_ = (
        to_plain_text(block.text) for block in report.iter_blocks() if isinstance(block, Paragraph)
    )
    assert answer.startswith("At the last visit (2), y is")
    assert ";" not in answer
    assert "30 subjects (10 for a, 10 for b and 10 for c)" in design


def test_rows_sorted_by_response_within_cells_have_no_serial_test(frame):
    frame = pd.DataFrame({"g": np.where(frame.x > 0, "a", "b"), "y": frame.x + frame.noise})
    text = build_overview_text(frame.sort_values(["g", "y"], ignore_index=True), "y ~ g")
    assert "neighbouring" not in text
    assert "independence" in text[text.index("Not checked") :]


def test_trend_across_cells_keeps_its_serial_test(frame):
    frame = pd.DataFrame({"after": frame.index >= 200, "y": frame.index + frame.noise / 3})
    assert "neighbouring rows are correlated" in build_overview_text(frame, "y ~ after")


def test_crossing_with_fixed_factor_is_not_counted_as_its_levels(frame):
    frame = frame[:54].assign(worker=np.arange(54) // 9, machine=np.tile(list("abc"), 18))
    frame = frame.assign(y=frame.noise + frame.worker + np.sin(frame.worker * (frame.index % 3)))
    text = build_overview_text(frame, "y ~ machine + (1 | worker) + (1 | worker:machine)")
    assert "54 rows in 18 groups of worker × machine" in text


def test_level_count_says_when_some_means_are_inestimable(frame):
    frame = frame.assign(g=np.tile(list("abcde"), 80), h=np.where(frame.x > 0, "u", "v"))
    frame = frame.assign(y=frame.index % 5 + frame.noise).query("g != 'e' or h == 'u'")
    assert "ver its 4 estimable levels" in build_overview_text(frame, "y ~ g * h")


def test_constant_column_has_no_association(frame):
    frame = frame.assign(deflator=1.5, y=frame.x + frame.z + frame.noise)
    results = compute_results(frame, "y ~ I(x / deflator) + I(z / deflator)")
    variables = {finding["variable"] for finding in results["findings"]}
    assert {"x", "z"} <= variables
    assert "deflator" not in variables


def test_spline_basis_coefficient_does_not_count_as_a_changed_conclusion():
    rng = np.random.default_rng(6)
    x = rng.uniform(0, 6, 60)
    text = build_overview_text(
        pd.DataFrame({"x": x, "y": x + rng.normal(size=60)}), "y ~ bs(x, df=6)"
    )
    assert "the same predictors are significant" in text
    assert "single coefficients" not in text


def test_means_with_similar_errors_have_equal_decimals(frame):
    frame = frame.assign(
        g=np.where(frame.z > -0.8, "a", "b"), y=np.round(np.exp(frame.noise / 4) * 2.5)
    )
    text = build_overview_text(frame, "y ~ g", family="poisson", focal_predictor="g")
    first, second = re.search(r"is \d\.(\d+) for b against \d\.(\d+) for a", text).groups()
    assert len(first) == len(second)
