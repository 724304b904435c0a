"""Event studies, against R's fixest."""

import json
from pathlib import Path

import pandas as pd
import pytest

from reportgen.document.plots import Figure, ReferenceLine
from tests.support import assert_contains, build_test_report, compute_results, extract_prose

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "reference"
FORMULA = "y ~ C(since) + x | unit + year"
OPTIONS = {"focal_predictor": "since", "variables": {"since": {"reference": -1, "missing": []}}}
BY_YEAR = {"focal_predictor": "year", "variables": {"year": {"reference": 3}}}


@pytest.fixture(scope="module")
def panel():
    return pd.read_csv(REFERENCE_DIRECTORY / "event_study.csv")


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("staggered", FORMULA, OPTIONS),
        ("staggered", "y ~ C(since):treated + x | unit + year", OPTIONS),
        ("by_group", "y ~ C(year) * treated + x | unit + year", BY_YEAR),
    ],
)
def test_estimates_match_fixest(panel, name, formula, options):
    expected = json.loads((REFERENCE_DIRECTORY / "event_study.json").read_text())[name]
    results = compute_results(panel, formula, standard_errors={"cluster": "unit"}, **options)
    study = results["event_study"]
    path = [row["estimate"] for row in study["path"] if row["level"] != study["reference"]]
    assert_contains({**study, "path": path}, expected, 1e-6)
    kinds = [finding["kind"] for finding in results["findings"]]
    assert kinds[:2] == ["event_study_effect", "pre_trend"]
    assert "association" not in kinds


def test_path_without_untreated_units_is_not_identified(panel):
    results = compute_results(panel[panel.treated == 1], FORMULA, **OPTIONS)
    study = results["event_study"]
    assert not study["identified"]
    assert pd.isna([row["estimate"] for row in [study["average_effect"], *study["path"]]]).all()
    assert "not identified" in results["findings"][0]["text"]


@pytest.mark.parametrize("layout", ["full", "paper", "brief"])
def test_trend_before_the_event_is_reported(panel, layout):
    frame = panel.assign(y=panel.y + 2 * panel.since.clip(upper=-1))
    report = build_test_report(frame, FORMULA, layout=layout, **OPTIONS)
    assert "a trend that began before the event" in extract_prose(report)
    blocks = (block for section in report.sections for block in section.blocks)
    figure = next(block for block in blocks if isinstance(block, Figure))
    assert ReferenceLine(x=-1, dashed=True) in figure.panels[0].layers


def test_first_level_as_reference_is_no_event_study(panel):
    variables = {"since": {"reference": -5, "missing": []}}
    results = compute_results(panel, FORMULA, focal_predictor="since", variables=variables)
    assert "event_study" not in results
    assert results["findings"][0]["kind"] == "focal_effect"
