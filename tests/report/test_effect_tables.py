"""Counts, scales, notes and repetition in the tables of effects."""

import numpy as np
import pandas as pd
import pytest

from reportgen.document.plots import Figure
from reportgen.document.tables import Table
from reportgen.document.text import to_plain_text
from tests.support import build_test_report, compute_results, extract_prose


@pytest.fixture(scope="module")
def visits():
    """Return 4 visits of each of 10 control patients and 14 treated ones."""
    rng = np.random.default_rng(3)
    patient = np.repeat(np.arange(24), 4)
    frame = pd.DataFrame(
        {
            "patient": [f"p{i}" for i in patient],
            "arm": np.where(patient < 10, "control", "drug"),
            "sex": np.where(patient % 3, "female", "male"),
            "dose": rng.choice(["high", "low", "none"], 96),
            "age": rng.uniform(30, 80, 96),
        }
    )
    frame["y"] = rng.normal(size=24)[patient] + 0.05 * frame.age + rng.normal(size=96)
    frame["event"] = rng.binomial(1, 0.4, 96)
    return frame


@pytest.fixture(scope="module")
def assay():
    concentration = np.repeat(0.05 * 2.0 ** np.arange(9), 2)
    noise = np.random.default_rng(1).normal(0, 0.03, 18)
    log_signal = 0.7 * np.log(concentration) - 0.1 * np.log(concentration) ** 2 + noise
    return pd.DataFrame({"conc": concentration, "signal": np.exp(log_signal)})


def collect_exhibits(frame, formula, **options):
    blocks = build_test_report(frame, formula, **options).iter_blocks()
    return {block.name: block for block in blocks if isinstance(block, Table | Figure)}


def get_values(table, header):
    column = next(c for c in table.columns if to_plain_text(c.header) == header)
    return [cell.value for cell in column.to_cells() if not pd.isna(cell.value)]


def join_notes(exhibit):
    return " ".join(map(to_plain_text, exhibit.notes))


def compute_log_slopes(assay, concentrations):
    coefficients = np.polyfit(np.log(assay.conc), np.log(assay.signal), 2)
    return np.polyval(np.polyder(coefficients), np.log(concentrations))


def test_local_slopes_of_curve_in_logs_are_per_doubling(assay):
    formula = "log(signal) ~ poly(log(conc), 2)"
    mean, sd = assay.conc.mean(), assay.conc.std()
    expected = 2 ** compute_log_slopes(assay, [mean, 0.05, mean, mean + sd])
    table = collect_exhibits(assay, formula)["slopes"]
    assert get_values(table, "Ratio") == pytest.approx(expected, rel=1e-3)
    prose = extract_prose(build_test_report(assay, formula, layout="paper"))
    assert f"(each doubling) was positive where conc was 0.05, ratio = {expected[1]:.2f}" in prose


def test_focal_curve_in_logs_is_averaged_per_doubling(assay):
    results = compute_results(assay, "log(signal) ~ poly(log(conc), 2)", focal_predictor="conc")
    (effect,) = results["focal_effect"]["adjusted"]
    expected = np.log(2) * compute_log_slopes(assay, assay.conc).mean()
    assert (effect["multiplier"], effect["estimate"]) == (2, pytest.approx(expected, rel=1e-3))


def test_tables_of_trial_count_patients_and_observations(visits):
    options = {"focal_predictor": "arm", "subgroups": ["sex"], "observation_name": "visits"}
    exhibits = collect_exhibits(visits, "y ~ arm + age + (1 | patient)", **options)
    assert get_values(exhibits["focal-effect"], "Patients") == [10, 14]
    assert get_values(exhibits["focal-effect"], "Visits") == [40, 56]
    assert get_values(exhibits["subgroups"], "Patients") == [16, 8]
    assert exhibits["subgroup-plot"].panels[0].text_columns[1].texts[1:] == ("40 (10)", "16 (4)")


def test_linear_probability_tables_are_in_percentage_points(visits):
    table = collect_exhibits(visits, "event ~ arm + age", unadjusted=True)["unadjusted"]
    control, drug = visits.groupby("arm").event.mean()
    assert get_values(table, "Percentage points")[0] == pytest.approx(100 * (drug - control))


def test_focal_table_without_covariates_has_one_difference(visits):
    exhibits = collect_exhibits(visits, "y ~ arm", focal_predictor="arm")
    labels = get_values(exhibits["focal-effect"], "Quantity")
    assert labels == ["Mean", "control", "drug", "Difference", "drug − control"]
    assert not {"adjusted-means", "contrasts"} & exhibits.keys()


def test_pairs_that_focal_table_lacks_are_printed(visits):
    exhibits = collect_exhibits(visits, "y ~ dose + age", focal_predictor="dose")
    assert "none − low" in get_values(exhibits["contrasts"], "Comparison")


def test_variable_tests_omit_tests_of_single_terms(visits):
    formula = "y ~ arm * age + dose"
    assert get_values(collect_exhibits(visits, formula)["variables"], "Test") == [
        "arm, in all its terms",
        "age, in all its terms",
        "arm, main effect",
    ]
    table = collect_exhibits(visits, formula, sections=["effects"])["variables"]
    assert {"dose", "arm × age"} <= {*get_values(table, "Test")}


def test_notes_name_only_variables_that_are_held(visits):
    exhibits = collect_exhibits(visits, "y ~ arm * age + dose", observation_name="visits")
    assert join_notes(exhibits["adjusted-means"]) == (
        "Estimates are averaged over the visits. Where an interacting variable is not shown, age "
        "is at its mean."
    )
    assert not collect_exhibits(visits, "y ~ dose")["adjusted-means"].notes
