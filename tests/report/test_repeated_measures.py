"""The report of a repeated-measures model, and both correlated models with other features."""

import json

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.cli import execute_command
from reportgen.config.formats import OUTPUT_SUFFIXES
from reportgen.diagnostics.checks.subject_influence import SubjectInfluence
from tests.monitoring.test_drift import compute_drift
from tests.support import ROOT, build_analysis, build_test_report, compute_results, extract_prose

FORMULA = "score ~ arm * visit + age"
REPEATED = {"subject": "id", "time": "visit"}
MODELS = {
    "repeated": {"formula": FORMULA, "repeated": REPEATED},
    "glmm": {"formula": "visits ~ x + g + (1 | unit)", "family": "negative_binomial"},
}


def load_frame(name):
    return pd.read_csv(ROOT / f"tests/reference/{name}.csv")


@pytest.fixture(scope="module")
def frame():
    return load_frame("repeated")


def test_visit_tables_match_the_data_and_the_contrasts(frame):
    result = reportgen.analyze(frame, FORMULA, repeated=REPEATED)
    expected = frame.groupby(["week", "arm"]).score.agg(["size", "mean"])
    assert result.visit_means.n.tolist() == expected["size"].tolist()
    assert result.visit_means.observed_mean.tolist() == pytest.approx(expected["mean"].tolist())
    differences = result.visit_differences.set_index("time").estimate
    coef = result.coefficients.estimate
    assert differences["w12"] == pytest.approx(coef["arm[drug]"] + coef["arm[drug]:visit[w12]"])
    assert np.diff(result.visit_means.estimate)[::2] == pytest.approx(differences.tolist())
    assert result.results["model"]["residual_covariance"]["times"] == ["w0", "w2", "w6", "w12"]


def test_first_page_states_the_design_the_final_difference_and_dropout(frame):
    report = build_test_report(frame, FORMULA, repeated=REPEATED)
    prose, counts = extract_prose(report), frame.groupby("id").size()
    arm_counts = frame.groupby("arm").id.nunique()
    arms = f"{arm_counts.control} for control and {arm_counts.drug} for drug"
    assert f"{len(counts)} subjects ({arms})" in prose
    assert "At the last visit (w12), score is " in prose
    assert "for drug than for control" in prose
    assert f"{(counts < 4).sum()} lack some measurements" in prose
    names = [block.name for block in report.iter_blocks() if hasattr(block, "name")]
    assert len(names) == len(set(names))
    assert "interaction-1" not in names


def test_dropout_over_time_is_not_reported_as_a_difference_of_incomplete_rows():
    prose = extract_prose(
        build_test_report(load_frame("mmrm"), "mood ~ arm * visit", repeated=REPEATED)
    )
    assert "Apart from visit, the 61 rows left out as incomplete (19%) show no difference" in prose


def test_numeric_arm_and_time_give_the_same_differences(frame):
    expected = reportgen.analyze(frame, "score ~ arm * week", repeated=REPEATED).visit_differences
    frame = frame.assign(dose=np.where(frame.arm == "drug", 50, 0))
    actual = reportgen.analyze(frame, "score ~ dose * week", repeated=REPEATED).visit_differences
    assert actual.time.tolist() == ["w0", "w2", "w6", "w12"]
    assert actual.estimate.tolist() == pytest.approx(expected.estimate.tolist(), abs=1e-5)
    assert actual.df.tolist() == pytest.approx(expected.df.tolist(), 1e-3)


@pytest.mark.parametrize("terms", ["1", "visit", "arm + visit", "C(w) * visit", "age * visit"])
def test_design_without_differences_has_a_report(terms, frame):
    prose = extract_prose(build_test_report(frame, f"score ~ {terms}", repeated=REPEATED))
    assert "A repeated-measures model of score" in prose
    assert "At the last" not in prose
    assert ("The formula lacks visit" in prose) == (terms == "1")


def test_covariance_check_finds_a_growing_variance(frame):
    frame = frame.assign(score=(frame.score - 25) * (1 + frame.week / 6))
    setting = REPEATED | {"covariance": "compound_symmetry"}
    analysis = build_analysis(frame, FORMULA, repeated=setting)
    assert analysis.check_results.statuses["covariance"] == "concern"
    full = build_analysis(frame, FORMULA, repeated=REPEATED)
    assert "covariance" not in full.check_results.statuses


def test_subject_distance_matches_a_dense_refit(frame):
    analysis = build_analysis(frame, FORMULA, repeated=REPEATED)
    model, influence = analysis.model, analysis.diagnostics.get(SubjectInfluence)
    rows = (frame.id != int(influence.subject)).to_numpy()
    times, x = model.schedule.time_codes[rows], model.design.build_matrix(np.flatnonzero(rows))
    v = model.residual_covariance[np.ix_(times, times)] * np.equal.outer(
        *[frame.id.values[rows]] * 2
    )
    solved = np.linalg.solve(v, x)
    change = np.linalg.solve(x.T @ solved, solved.T @ frame.score[rows]) - model.coef
    expected = change @ np.linalg.solve(analysis.inference.vcov, change) / len(change)
    assert influence.distance == pytest.approx(expected)


def test_models_are_compared_by_f_test_and_validated_on_new_subjects(frame):
    settings = {"compare": {"Parallel": "score ~ arm + visit + age"}, "validate": {"folds": 3}}
    analysis = build_analysis(frame, FORMULA, repeated=REPEATED, **settings)
    test, interaction = analysis.comparison.others[0].test, analysis.visit_effects.interaction
    assert (test.statistic, test.df_error) == pytest.approx(
        (interaction.statistic, interaction.df_error)
    )
    assert analysis.validation.split.source == "id"


def test_selection_ranks_by_maximum_likelihood(frame):
    selection = {"method": "backward", "criterion": "bic"}
    analysis = build_analysis(frame, FORMULA, repeated=REPEATED, selection=selection)
    expected = compute_results(frame, FORMULA, repeated=REPEATED, estimation="ml")
    assert analysis.selection.summaries[0]["bic"] == pytest.approx(
        expected["model"]["summary"]["bic"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_every_format_is_written_and_verified(name, tmp_path):
    load_frame(name).to_csv(tmp_path / "data.csv", index=False)
    outputs = [f"r{suffix}" for suffix in OUTPUT_SUFFIXES]
    config = {"data": "data.csv", "output": outputs, "style": "apa", **MODELS[name]}
    (tmp_path / "r.yaml").write_text(json.dumps(config))
    reportgen.run(tmp_path / "r.yaml")
    assert all((tmp_path / output).stat().st_size > 100 for output in outputs)
    words = (tmp_path / "r.md").read_text().replace("|", " ").split()
    assert {"nan", "None", "inf"}.isdisjoint(word.strip(".,;()") for word in words)
    arguments = ["verify", str(tmp_path / "r.pdf"), "--data", str(tmp_path / "data.csv")]
    assert execute_command(arguments) == 0


@pytest.mark.parametrize("name", MODELS)
def test_export_to_statsmodels_is_an_error(name):
    with pytest.raises(reportgen.ReportError, match="a fit made by statsmodels"):
        reportgen.analyze(load_frame(name), **MODELS[name]).to_statsmodels()


@pytest.mark.parametrize(("name", "unit"), [("repeated", "id"), ("glmm", "unit")])
def test_groups_are_fitted_apart_and_drift_is_untested(name, unit):
    frame = load_frame(name)
    frame = frame.assign(half=np.where(frame[unit] > frame[unit].median(), "late", "early"))
    early, late = (frame[frame.half == half] for half in ("early", "late"))
    expected = reportgen.analyze(late, **MODELS[name]).coefficients
    actual = reportgen.analyze(frame, by="half", **MODELS[name])["late"].coefficients
    assert actual.std_error.tolist() == pytest.approx(expected.std_error.tolist())
    assert compute_drift(early, late, **MODELS[name]).untested == "unsupported"
