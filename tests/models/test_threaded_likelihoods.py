"""Likelihoods that threads sum over blocks of rows, against the fits of R."""

import json

import pandas as pd
import pytest

from tests.support import ROOT, build_analysis


@pytest.fixture(autouse=True)
def use_threads_and_small_blocks(monkeypatch):
    monkeypatch.setattr("reportgen.threads.MIN_ROWS_FOR_THREADS", 0)
    monkeypatch.setattr("reportgen.arrays._BLOCK_CELLS", 0)
    monkeypatch.setattr("reportgen.arrays._MIN_BLOCK_ROWS", 17)


def load_reference(name):
    path = ROOT / "tests/reference" / name
    return pd.read_csv(path.with_suffix(".csv")), json.loads(path.with_suffix(".json").read_text())


def test_threaded_cox_fit_matches_coxph():
    frame, reference = load_reference("cox")
    expected = next(case for case in reference["fits"] if "zph" in case)
    analysis = build_analysis(frame, expected["formula"])
    analysis.precompute_diagnostics(True)
    std_errors = analysis.inference.coefficients.std_error
    assert std_errors == pytest.approx(expected["std_error"], rel=1e-7)
    assert analysis.diagnostics.summary["concordance"] == pytest.approx(expected["concordance"])
    check = analysis.check_results.results["proportional_hazards"].serialize()
    assert check["proportional_hazards"]["statistic"] == pytest.approx(expected["zph"][-1])


def test_threaded_ordinal_fit_matches_clm():
    frame, reference = load_reference("categories")
    expected = reference["ordinal"]
    analysis = build_analysis(frame, "rating ~ arm + ward + age", family="ordinal")
    std_errors = analysis.inference.coefficients.std_error
    assert std_errors == pytest.approx(expected["std_error"][-len(std_errors) :], rel=2e-5)
    assert analysis.model.log_likelihood == pytest.approx(expected["log_likelihood"])
    check = analysis.check_results.results["proportional_odds"].serialize()
    assert check["proportional_odds"]["statistic"] == pytest.approx(expected["brant"])
