"""Repeated measures against mmrm, nlme::gls, exact tests and a dense likelihood."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.parameters import mark_slow
from tests.support import ROOT, build_analysis, capture_error_message, compute_results, join_notices

REFERENCE = ROOT / "tests/reference"
FORMULA = "score ~ arm * visit + age"


def build_setting(covariance="unstructured", time="visit"):
    return {"subject": "id", "time": time, "covariance": covariance}


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(REFERENCE / "repeated.csv")


@pytest.fixture(scope="module")
def complete_frame(frame):
    return frame[frame.groupby("id").id.transform("size") == 4]


@pytest.mark.parametrize("covariance", ["unstructured", "ar1"])
def test_fit_matches_mmrm(covariance):
    expected = json.loads((REFERENCE / "mmrm.json").read_text())[covariance]
    frame = pd.read_csv(REFERENCE / "mmrm.csv")
    formula = "mood ~ arm + visit + age + arm:visit"
    analysis = build_analysis(frame, formula, repeated=build_setting(covariance))
    log_likelihood = analysis.model.fit_statistics["log_likelihood"]
    assert log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-4)
    for key in ("estimate", "std_error", "df"):
        assert getattr(analysis.inference.coefficients, key) == pytest.approx(expected[key], 2e-3)


@pytest.mark.parametrize(
    "case",
    json.loads((REFERENCE / "repeated.json").read_text()),
    ids=lambda case: f"{case['covariance']}-{case['weights']}-{case['estimation']}",
)
def test_fit_matches_gls(case, frame):
    settings = {"repeated": build_setting(case["covariance"]), "weights": case["weights"]}
    settings["estimation"] = case["estimation"]
    analysis = build_analysis(frame, "score ~ arm + visit + age + arm:visit", **settings)
    model, coefficients = analysis.model, analysis.inference.coefficients
    assert coefficients.estimate == pytest.approx(list(case["estimate"].values()), abs=1e-4)
    errors = np.array(list(case["std_error"].values()))
    if case["estimation"] == "ml":  # gls rescales the covariance by n / (n − p)
        errors *= np.sqrt(model.df_residual / model.n)
    assert coefficients.std_error == pytest.approx(errors, 1e-4)
    assert model.fit_statistics["log_likelihood"] == pytest.approx(case["log_likelihood"], abs=1e-5)
    assert model.fit_statistics["aic"] == pytest.approx(case["aic"], abs=1e-4)
    if case["covariance"] != "compound_symmetry":  # for which gls uses no Cholesky factor
        assert model.pearson_residuals[:8] == pytest.approx(case["normalized"], abs=1e-3)
    if case["matrix"]:
        assert model.residual_covariance == pytest.approx(np.array(case["matrix"]), 1e-3)


def test_complete_data_give_the_t_test_at_each_visit(complete_frame):
    analysis = build_analysis(complete_frame, "score ~ arm * visit", repeated=build_setting())
    for effects, week in zip(analysis.effects.level_effects["arm"][1:], (0, 2, 6, 12), strict=True):
        rows = complete_frame[complete_frame.week == week]
        expected = stats.ttest_ind(*(rows.score[rows.arm == arm] for arm in ("drug", "control")))
        assert effects.contrasts.p_value == pytest.approx([expected.pvalue], 1e-4)
        assert effects.contrasts.df == pytest.approx([expected.df], 1e-4)


def test_compound_symmetry_gives_the_split_plot_df(complete_frame):
    setting = build_setting("compound_symmetry")
    tests = build_analysis(
        complete_frame, "score ~ arm * visit", repeated=setting
    ).effects.effect_tests
    subject_df = complete_frame.id.nunique() - 2
    assert tests["arm",].df_error == pytest.approx(subject_df, 1e-4)
    assert tests["arm", "visit"].df_error == pytest.approx(3 * subject_df, 1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_fit_maximizes_the_dense_likelihood_in_any_row_order(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": np.arange(120) // 3, "visit": np.arange(120) % 3})
    errors = rng.normal(size=(40, 3)) @ (np.eye(3) + rng.normal(0, 0.5, (3, 3)))
    frame = frame.assign(x=rng.normal(size=120), y=errors.ravel()).sample(
        frac=0.8, random_state=seed
    )
    model = build_analysis(frame, "y ~ x + visit", repeated=build_setting()).model
    x = np.column_stack([np.ones(len(frame)), frame.x, frame.visit])

    def compute_log_likelihood(covariance):
        v = covariance[np.ix_(frame.visit, frame.visit)] * np.equal.outer(*[frame.id.values] * 2)
        information = x.T @ np.linalg.solve(v, x)
        mean = x @ np.linalg.solve(information, x.T @ np.linalg.solve(v, frame.y))
        restriction = np.linalg.slogdet(information / (2 * np.pi)).logabsdet / 2
        return stats.multivariate_normal.logpdf(frame.y, mean, v) - restriction

    best = compute_log_likelihood(model.residual_covariance)
    assert model.fit_statistics["log_likelihood"] == pytest.approx(best, abs=1e-8)
    for change in np.eye(3) + rng.normal(0, 1e-3, (5, 3, 3)):
        assert compute_log_likelihood(change @ model.residual_covariance @ change.T) < best


def test_prediction_interval_uses_the_variance_at_its_visit(frame):
    rows = [{"arm": "drug", "age": 50, "visit": visit} for visit in ("w0", "w12")]
    analysis = build_analysis(frame, FORMULA, repeated=build_setting(), predict=rows)
    predictions = analysis.predictions
    variances = predictions.observation.std_error**2 - predictions.mean.std_error**2
    assert variances == pytest.approx(analysis.model.residual_covariance.diagonal()[[0, 3]])


def test_two_rows_at_one_time_are_an_error(frame):
    message = capture_error_message(
        pd.concat([frame, frame[:1]]), FORMULA, repeated=build_setting()
    )
    assert f'id "1" has more than one row at visit "w0": rows 1 and {len(frame) + 1}' in message


def test_wide_table_error_has_code_that_reshapes_it(frame):
    table = frame.pivot(index=["id", "arm", "age"], columns="visit", values="score")
    table = table.add_prefix("score_").reset_index()
    message = capture_error_message(table, FORMULA, repeated=build_setting())
    assert "one column for each visit" in message
    assignment, expression = (line.strip() for line in message.splitlines()[1:3])
    scope = {"table": table}
    exec(assignment.removeprefix("pandas: "), scope)
    results = compute_results(eval(expression, scope), FORMULA, repeated=build_setting())
    assert results["data"]["rows_used"] == len(frame)


def test_misspelled_time_is_not_taken_for_a_wide_table(frame):
    frame = frame.assign(lab1=frame.age, lab2=frame.w)
    message = capture_error_message(frame, FORMULA, repeated=build_setting(time="vist"))
    assert 'Did you mean "visit"?' in message


def test_alphabetical_times_out_of_order_are_reported(frame):
    names = {"w0": "screening", "w2": "week 2", "w6": "week 6", "w12": "month 3"}
    frame = frame.assign(visit=frame.visit.map(names))
    expected = "rows run screening, week 2, week 6 and month 3"
    assert expected in capture_error_message(frame, FORMULA, repeated=build_setting("ar1"))
    assert expected in join_notices(compute_results(frame, FORMULA, repeated=build_setting()))
    variables = {"visit": {"levels": list(names.values())}}
    model = build_analysis(frame, FORMULA, repeated=build_setting("ar1"), variables=variables).model
    assert model.schedule.times == tuple(names.values())


@pytest.mark.parametrize(
    ("formula", "settings", "expected"),
    [
        ("change ~ arm * visit", {}, 'no residual variance at visit "w0"'),
        mark_slow("filled ~ arm * visit", {}, "does not converge"),
        ("score ~ arm", {"where": "week == 0"}, "nothing is repeated"),
        ("score ~ visit", {"where": "week != 6 * (id % 2)"}, 'both visit "w0" and "w6"'),
        ("score ~ visit + (1 | id)", {}, "cannot be combined with random terms"),
        ("score ~ visit | arm", {}, "cannot be combined with absorbed factors"),
        ("w ~ visit", {"family": "poisson"}, "add (1 | id) to the formula"),
        ("score ~ visit", {"frequencies": "w"}, "cannot be combined with frequencies"),
        ("score ~ visit", {"standard_errors": "HC1"}, "`standard_errors`"),
    ],
)
def test_unusable_design_is_an_error(formula, settings, expected, frame):
    frame = frame.assign(change=frame.score * (frame.week > 0))
    frame["filled"] = frame.score.where(frame.week > 2, frame.id)
    assert expected in capture_error_message(frame, formula, repeated=build_setting(), **settings)
