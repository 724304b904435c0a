"""Sentences and tables on categories, survival times and amounts."""

import numpy as np
import pandas as pd
import pytest

from reportgen.document.tables import Table
from reportgen.document.text import to_plain_text
from reportgen.report.categories.wording import format_percentage_value
from tests.benchmarks.category_checks import simulate_rows
from tests.support import ROOT, build_analysis, build_test_report, extract_prose


@pytest.fixture(scope="module")
def ratings():
    frame = simulate_rows(np.random.default_rng(1), "multinomial", 200)
    return frame.assign(arm=np.where(frame.g == "b", "drug", "control"))


@pytest.fixture(scope="module")
def survival():
    return pd.read_csv(ROOT / "tests/reference/cox.csv")


def collect_tables(report):
    return {block.name: block for block in report.iter_blocks() if isinstance(block, Table)}


def test_focal_comparison_and_its_counts_are_tabulated_once(ratings):
    options = {"family": "multinomial", "focal_predictor": "arm", "sections": ["effects"]}
    tables = collect_tables(build_test_report(ratings, "y ~ arm + x", **options))
    stub = [to_plain_text(cell.value) for cell in tables["focal-effect"].columns[0].to_cells()]
    assert [label for label in stub if "Sample" in label] == ["Sample"]
    assert "contrasts" not in tables


@pytest.mark.parametrize(
    ("value", "std_error", "expected"),
    [(0.004, 0.006, "< 0.01"), (99.999, 0.002, "> 99.99"), (0, np.nan, "0.0"), (12.34, 2, "12.3")],
)
def test_estimated_probability_is_not_rounded_to_certainty(value, std_error, expected):
    assert format_percentage_value(value, std_error) == expected


@pytest.mark.slow
def test_ratio_of_means_is_stated_once(ratings):
    options = {"family": "gamma", "focal_predictor": "arm", "sections": ["overview"]}
    additive = extract_prose(build_test_report(ratings, "w ~ arm + x", **options))
    assert "The adjusted mean is" in additive
    assert "a ratio of" not in additive
    assert "a ratio of" in extract_prose(build_test_report(ratings, "w ~ arm * x", **options))


@pytest.mark.parametrize(("cluster", "expected"), [("pair", True), ("clinic", False)])
def test_events_recur_only_in_clusters_whose_rows_never_overlap(cluster, expected, survival):
    gaps = 100 * (survival.index >= len(survival) / 2)
    data = survival.assign(start=survival.start + gaps, time=survival.time + gaps)
    options = {"standard_errors": {"cluster": cluster}}
    analysis = build_analysis(data, "Surv(start, time, died) ~ x", **options)
    assert analysis.response_results.summary.has_recurrent_events == expected


@pytest.mark.parametrize(
    ("event", "label", "expected"),
    [
        ("status", None, "the event"),
        ("status", "death", "death"),
        ("status == 2", "X", "the event"),
    ],
)
@pytest.mark.slow
def test_event_is_named_by_its_label_and_never_by_its_column(event, label, expected, survival):
    variables = {"status": {"label": label}} if label else {}
    options = {"layout": "paper", "focal_predictor": "arm", "variables": variables}
    data = survival.assign(status=survival.died + 1)
    report = build_test_report(data, f"Surv(time, {event}) ~ arm", **options)
    prose = extract_prose(report)
    assert report.title == f"Survival analysis: time to {expected}"
    assert f"hazard ratio of {expected} was" in prose
    assert prose.index(f"There were {survival.died.sum()} events") < prose.index("hazard ratio of")


@pytest.mark.slow
def test_paper_names_the_link_of_a_gamma_model(ratings):
    report = build_test_report(ratings, "w ~ arm", family="gamma", layout="paper")
    assert "by maximum likelihood, with a log link." in extract_prose(report)
