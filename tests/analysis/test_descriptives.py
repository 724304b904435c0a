"""Descriptive statistics by group, and the comparison of incomplete with complete rows."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from reportgen.document.tables import Table
from reportgen.document.text import to_plain_text
from tests.support import (
    ROOT,
    assert_contains,
    build_test_report,
    capture_error_message,
    compute_results,
    extract_field,
    extract_prose,
    join_notices,
    load_sample_frame,
)

R_REFERENCE = json.loads((ROOT / "tests/reference/tables.json").read_text())
INCOMPLETE_DATA = load_sample_frame()
INCOMPLETE_DATA.loc[(INCOMPLETE_DATA.x > 48) | (INCOMPLETE_DATA.index == 2), "z"] = np.nan
INCOMPLETE_DATA.loc[[4, 5], "h"] = None


def extract_table_rows(report, name):
    table = next(
        b for b in report.iter_blocks() if isinstance(b, Table) and b.name == name
    ).truncated
    rows = zip(*([cell.value for cell in c.to_cells()] for c in table.columns), strict=True)
    return {to_plain_text(label): rest for label, *rest in rows}


def test_descriptives_match_r_on_untransformed_columns():
    descriptives = compute_results(INCOMPLETE_DATA, "y ~ log(x) + z + h + g", describe_by="g")[
        "descriptives"
    ]
    for name in "xz":
        assert_contains([row for row in descriptives if row["variable"] == name], R_REFERENCE[name])
    *groups, overall = (row for row in descriptives if row["level"] == "q")
    assert extract_field(groups, "share") == pytest.approx(R_REFERENCE["h"]["shares"])
    assert overall["std_difference"] == pytest.approx(R_REFERENCE["h"]["std_difference"])
    assert (overall["group"], overall["missing"]) == (None, 2)


def test_incomplete_row_tests_match_r_and_appear_in_overview():
    results = compute_results(INCOMPLETE_DATA, "y ~ x + z + h + g")
    variables = results["incomplete_rows"]["variables"]
    assert extract_field(variables, "p_value") == pytest.approx(R_REFERENCE["incomplete"])
    assert [row["variable"] for row in variables if row["differs"]] == ["y", "x"]
    assert "differ in y and x from those kept" in join_notices(results)
    overview = build_test_report(INCOMPLETE_DATA, "y ~ x + z + h + g").sections[0]
    assert "differ in y and x from those kept" in repr(overview)


@pytest.mark.parametrize(("missing_count", "is_compared"), [(6, False), (7, True)])
def test_incomplete_rows_need_ten_percent_and_a_significant_difference(missing_count, is_compared):
    frame = load_sample_frame()
    frame.loc[: missing_count - 1, "z"] = np.nan
    results = compute_results(frame, "y ~ x + z")
    assert ("incomplete_rows" in results) == is_compared
    assert "differ" not in join_notices(results)


def test_descriptives_treat_frequencies_as_repeated_rows():
    frame = INCOMPLETE_DATA.assign(times=np.arange(70) % 3)
    with_frequencies = compute_results(frame, "y ~ z + h", describe_by="g", frequencies="times")
    repeated = compute_results(
        frame.loc[frame.index.repeat(frame.times)], "y ~ z + h", describe_by="g"
    )
    assert_contains(with_frequencies["descriptives"], repeated["descriptives"])


def test_table_one_formats_each_column_type():
    frame = pd.DataFrame(
        {
            "y": [10, 20, 30, 40, 50, 60, 70, 80, 90],
            "stay": [1, 2, 3, 4, 5, 6, 7, 8, 100],
            "smoker": [0, 1, 1, 0, 0, 1, None, 0, 0],
            "seen": pd.date_range("2024-01-01", periods=9, freq="10D"),
            "arm": [1, 1, 1, 2, 2, 2, 2, 3, None],
        }
    )
    variables = {"arm": {"levels": {1: "A", 2: "B", 3: "C"}}}
    options = {"describe_by": "arm", "variables": variables, "sections": "descriptives"}
    report = build_test_report(frame, "y ~ stay + smoker + seen", **options)
    rows = extract_table_rows(report, "table-one")
    assert rows["y, mean (SD)"][:4] == ["20.0 (10.0)", "55.0 (12.9)", "80.0", "50.0 (27.4)"]
    assert rows["stay, median [Q1, Q3]"][0] == "2.00 [1.50, 2.50]"
    assert rows["1"][:2] == ["2 (66.7)", "1 (33.3)"]
    assert rows["Missing"][:4] == ["0", "1", "0", "1"]
    assert rows["seen, median [Q1, Q3]"][0] == "2024-01-11 [2024-01-06, 2024-01-16]"
    assert "Overall includes 1 row with no arm" in repr(report)


def test_describe_by_rejects_too_many_groups():
    assert "1 to 12 groups" in capture_error_message(INCOMPLETE_DATA, "y ~ x", describe_by="u")


def test_table_one_omits_decimals_for_integer_quartiles():
    frame = pd.DataFrame({"y": range(10), "falls": [0, 1, 1, 2, 30] * 2, "arm": [*"aaaaabbbbb"]})
    rows = extract_table_rows(build_test_report(frame, "y ~ falls", describe_by="arm"), "table-one")
    assert rows["falls, median [Q1, Q3]"][:3] == ["1 [1, 2]"] * 3


def simulate_visits(seed):
    """Simulate patients with 1 to 5 visits each, in clinics that are each in one arm."""
    rng = np.random.default_rng(seed)
    patients = pd.DataFrame({"patient": np.arange(60), "clinic": np.arange(60) % 12})
    patients["arm"] = np.where(patients.clinic % 2, "drug", "control")
    patients["beds"] = rng.uniform(20, 90, 12)[patients.clinic]
    patients["age"] = rng.normal(50, 10, 60)
    visits = patients.loc[patients.index.repeat(rng.integers(1, 6, 60))].reset_index(drop=True)
    visits["week"] = visits.groupby("patient").cumcount()
    visits["bmi"] = np.where(visits.week == 0, rng.normal(26, 3, len(visits)), np.nan)
    visits["y"] = rng.normal(size=60)[visits.patient] + rng.normal(size=len(visits))
    return visits


@pytest.mark.parametrize("seed", range(3))
def test_table_one_describes_each_column_for_its_largest_constant_unit(seed):
    visits = simulate_visits(seed)
    results = compute_results(
        visits,
        "y ~ arm + week",
        standard_errors={"cluster": ["patient", "clinic"]},
        describe=["beds", "age", "bmi", "y"],
        describe_by="arm",
    )
    records = {r["variable"]: r for r in results["descriptives"] if r["group"] == "drug"}
    treated = visits[visits.arm == "drug"]
    for name, unit in (("beds", "clinic"), ("age", "patient"), ("bmi", "patient"), ("y", None)):
        values = treated.groupby(unit)[name].first() if unit else treated[name]
        expected = {"unit": unit, "n": len(values), "missing": 0, "sd": values.std()}
        assert_contains(records[name], expected)


def test_table_one_counts_rows_if_the_groups_vary_within_units():
    visits = simulate_visits(1).assign(is_late=lambda frame: frame.week > 1)
    options = {"standard_errors": {"cluster": "patient"}, "describe_by": "is_late"}
    records = compute_results(visits, "y ~ age", **options)["descriptives"]
    assert records[-1]["variable"] == "age"
    assert (records[-1]["n"], records[-1]["unit"]) == (len(visits), None)


def test_paper_table_one_omits_the_response_and_the_visit_number():
    visits = simulate_visits(1)
    report = build_test_report(
        visits,
        "y ~ arm + age + week",
        standard_errors={"cluster": "patient"},
        focal_predictor="arm",
        observation_name="visits",
        layout="paper",
    )
    table = next(b for b in report.iter_blocks() if getattr(b, "name", "") == "table-one")
    assert [to_plain_text(entry) for entry in table.columns[0].entries] == ["age, mean (SD)"]
    assert to_plain_text(table.columns[3].header) == f"n = 60 ({len(visits)} visits)"


def test_table_one_replaces_the_other_descriptive_tables():
    report = build_test_report(load_sample_frame(), "y ~ x + g + h", describe_by="g")
    names = {getattr(block, "name", "") for block in report.iter_blocks()}
    assert names & {"table-one", "descriptives", "levels"} == {"table-one"}


def test_observation_name_replaces_rows_on_the_first_page():
    options = {"observation_name": "children", "sections": "overview"}
    prose = extract_prose(build_test_report(load_sample_frame(), "y ~ x + g", **options))
    assert "70 children" in prose
    assert "A child typically lies" in prose
    assert not re.search(r"\b[Rr]ows?\b(?! \d)", prose)


def test_observation_name_of_a_unit_with_several_rows_is_rejected():
    options = {"standard_errors": {"cluster": "patient"}, "observation_name": "patients"}
    message = capture_error_message(simulate_visits(1), "y ~ arm", **options)
    assert 'only 60 values of "patient"' in message
