"""The first config that `init` writes for a data file."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from reportgen.cli import execute_command
from reportgen.config.loading import load_config
from reportgen.scaffold.config_generator import propose_config
from tests.support import ROOT, load_sample_frame

ROW_COUNT = 70


def test_init_never_overwrites_file(working_directory, capsys):
    before = (working_directory / "config.yaml").read_text()
    assert [execute_command(["init", "data.csv"]), execute_command(["init", "data.csv"])] == [0, 1]
    assert (working_directory / "config.yaml").read_text() == before
    assert "not replaced" in capsys.readouterr().err


def test_init_config_runs_with_special_column_names(working_directory):
    frame = load_sample_frame().rename(columns={"x": "Dose: mg #1", "z": "%a `b`", "y": "null"})
    frame = frame.assign(ID=range(70), name=[f"n{i}" for i in range(70)], same=1, when="01/02/2024")
    frame.to_csv("my data.csv", index=False, sep=";", decimal=",")
    assert execute_command(["init", "my data.csv", "--response", "NULL"]) == 0
    assert execute_command(["run", "my data.yaml", "-o", "r.json"]) == 0
    model = json.loads((working_directory / "r.json").read_text())["model"]
    assert (model["response"], model["terms"][:2]) == ("null", ["Dose: mg #1", "%a `b`"])
    assert {"ID", "name", "same", "when"}.isdisjoint(model["terms"])


def init_and_run(table):
    """Run `init` on `table`, run the config unedited, and return the config and the results."""
    text = table if isinstance(table, str) else table.to_csv(index=False)
    Path("mine.csv").write_text(text)
    assert execute_command(["init", "mine.csv"]) == 0
    assert execute_command(["run", "mine.yaml", "-o", "r.json"]) == 0
    return load_config(Path("mine.yaml")).config, json.loads(Path("r.json").read_text())


def make_frame_with(**columns):
    return load_sample_frame()[["x", "y"]].rename(columns={"y": "height"}).assign(**columns)


def test_ids_and_row_counters_are_excluded(working_directory):
    shuffled = np.random.default_rng(0).permutation(ROW_COUNT)
    frame = make_frame_with(
        n=np.arange(ROW_COUNT) + 501,
        order=shuffled,
        StudentID=shuffled * 37 + 1000,
        subject=shuffled // 2 * 3,
        record=shuffled**2,
        barcode=10**16 + shuffled * 10**9,
    )
    model = init_and_run(frame)[1]["model"]
    assert (model["response"], model["terms"]) == ("height", ["x"])


def test_measurements_resembling_ids_are_included(working_directory):
    rng = np.random.default_rng(0)
    columns = {
        "year": np.arange(ROW_COUNT) + 1950,
        "price index": rng.uniform(90, 130, ROW_COUNT),
        "paid": rng.permutation(ROW_COUNT) * 7,
        "people": rng.integers(19_500_000, 20_500_000, ROW_COUNT),
    }
    config, results = init_and_run(pd.DataFrame(columns).join(load_sample_frame()["y"]))
    assert results["model"]["terms"] == list(columns)
    assert not any(variable.type for variable in config.variables.values())


def test_sole_counter_column_is_predictor(working_directory):
    frame = pd.DataFrame({"x": range(1, 9), "y": [2.1, 3.9, 6.2, 7.7, 10.4, 11.8, 14.1, 16.5]})
    assert init_and_run(frame)[1]["model"]["terms"] == ["x"]


def test_compact_dates_are_typed_as_dates(working_directory):
    days = pd.date_range("2023-12-01", periods=ROW_COUNT)
    frame = make_frame_with(day=days.strftime("%Y%m%d"))
    coefficient = init_and_run(frame)[1]["model"]["coefficients"][-1]
    design = np.column_stack([np.ones(ROW_COUNT), frame["x"], np.arange(ROW_COUNT)])
    per_day = np.linalg.lstsq(design, frame["height"])[0][-1]
    assert (coefficient["name"], coefficient["estimate"]) == ("day", pytest.approx(per_day))


def test_integer_codes_are_categorical_and_marked_as_guess(working_directory, capsys):
    frame = make_frame_with(
        race=np.resize([1, 2, 3], ROW_COUNT), smokes=np.resize([0, 1], ROW_COUNT)
    )
    names = [row["name"] for row in init_and_run(frame)[1]["model"]["coefficients"]]
    assert names == ["Intercept", "x", "race[2]", "race[3]", "smokes"]
    assert "  race:\n    # GUESS" in Path("mine.yaml").read_text()
    assert "variables.race.type: categorical" in capsys.readouterr().out


def test_table_ambiguity_is_resolved_in_config(working_directory):
    months = "".join(f"{x},{2 * x + x % 3}\n" for x in (3, 8, 1, 12, 7, 5, 15, 10))
    config, results = init_and_run(f"rain,crop\n{months}\nYearly\nrain,crop\n610,1300\n580,1150\n")
    assert (config.data.last_row, results["data"]["rows_used"]) == (9, 8)
    assert "  path: mine.csv\n  # GUESS" in Path("mine.yaml").read_text()


def test_guess_for_one_column_does_not_break_another(working_directory):
    days = pd.date_range("2023-12-01", periods=ROW_COUNT).strftime("%Y%m%d")
    born = np.resize(["3/4/1990", "5/6/1991", "7/1/1985"], ROW_COUNT)
    assert init_and_run(make_frame_with(born=born, day=days))[0].variables["day"].type == "date"


def test_sentinel_value_is_declared_missing(working_directory):
    config, results = init_and_run(
        make_frame_with(stress=np.resize([1, 2, 3, 4, 5, 3, 99], ROW_COUNT))
    )
    assert (config.variables["stress"].missing, results["data"]["rows_used"]) == (("99",), 60)
    assert results["model"]["coefficients"][-1]["name"] == "stress[5]"


@pytest.mark.parametrize(
    ("response", "family"),
    [("ill", "logistic"), ("answer", "logistic"), ("visits", "negative_binomial"), ("tried", None)],
)
def test_family_is_guessed_from_response(response, family, tmp_path):
    frame = pd.read_csv(ROOT / "tests/reference/glm.csv")
    frame["answer"] = frame["ill"].map({0: "no", 1: "yes"})
    frame[["x", response]].to_csv(tmp_path / "d.csv", index=False)
    assert (
        yaml.safe_load(propose_config(tmp_path / "d.csv", response).to_yaml()).get("family")
        == family
    )


@pytest.mark.parametrize(("max_gap", "is_shuffled"), [(3, True), (500, False)])
def test_serial_numbers_with_gaps_are_excluded(working_directory, max_gap, is_shuffled):
    rng, frame = np.random.default_rng(0), make_frame_with()
    serial = 93703 + rng.integers(1, max_gap + 1, ROW_COUNT).cumsum()
    frame.insert(0, "HHX", rng.permutation(serial) if is_shuffled else serial)
    assert init_and_run(frame)[1]["model"]["terms"] == ["x"]


@pytest.mark.parametrize(
    ("name", "values", "expected_type"),
    [
        ("c", [0, 1, 2, 5, 10, 20, 50], None),
        ("dose_mg", [1, 2, 3], None),
        ("month", [0, 1, 2, 3], None),
        ("Months employed", [1, 2, 3, 4, 5, 6], None),
        ("race", [1, 2, 3, 4, 6, 7], "categorical"),
        ("tenancy", [1, 2, 3, 9], "categorical"),
        ("site", [10, 20, 30], "categorical"),
        ("age_group", [1, 2, 3], "categorical"),
    ],
)
def test_amounts_stay_numeric(tmp_path, name, values, expected_type):
    make_frame_with(**{name: np.resize(values, ROW_COUNT)}).to_csv(tmp_path / "d.csv", index=False)
    config = yaml.safe_load(propose_config(tmp_path / "d.csv", "height").to_yaml())
    assert config["variables"][name].get("type") == expected_type


@pytest.mark.parametrize(
    "levels", [["Feb", "Apr", "Dec"], ["Monday", "Friday", "Sunday"], ["Jänner", "März", "Juli"]]
)
def test_month_and_weekday_names_are_in_calendar_order(working_directory, levels):
    results = init_and_run(make_frame_with(when=np.resize(levels[::-1], ROW_COUNT)))[1]
    names = [row["name"] for row in results["model"]["coefficients"]]
    assert names[2:] == [f"when[{level}]" for level in levels[1:]]


def test_strongest_columns_are_chosen_and_all_others_listed(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 90)).round(2)).add_prefix("x")
    frame["g"] = rng.choice(list("abc"), 200)
    frame["y"] = 2 * frame.x88 + 3 * (frame.g == "b") + rng.normal(size=200)
    frame.to_csv(tmp_path / "d.csv")
    proposal = propose_config(tmp_path / "d.csv", "y")
    assert {"x88", "g"} <= set(proposal.predictors)
    listed = set(re.findall(r"\w+", proposal.to_yaml().partition("left out:")[2].split("\n\n")[0]))
    assert listed >= {"column1", *frame.columns} - {"y", *proposal.predictors}


def test_predictor_that_the_fit_rejects_is_excluded(working_directory):
    frame = make_frame_with(huge=np.random.default_rng(0).uniform(1, 2, ROW_COUNT) * -1e90)
    assert init_and_run(frame[["huge", "x", "height"]])[1]["model"]["terms"] == ["x"]
    assert "#  huge: huge has a maximum magnitude" in Path("mine.yaml").read_text()


@pytest.mark.parametrize(
    ("values", "fragments"),
    [
        ([1, 2, 3, 4], ["family: ordinal"]),
        (["severe", "mild", "moderate"], ["family: ordinal", "mild, moderate, severe"]),
        (["bus", "car", "train"], ["family: multinomial"]),
    ],
)
def test_init_proposes_a_family_for_categories(values, fragments, tmp_path):
    rows = (f"{i * 37 % 101 / 10},{values[i % len(values)]}" for i in range(60))
    (tmp_path / "data.csv").write_text("\n".join(["x,outcome", *rows]))
    proposal = propose_config(tmp_path / "data.csv", "outcome")
    config = proposal.settings.build_config("outcome ~ x")
    levels = ", ".join(config.variables["outcome"].levels) if config.variables else ""
    assert [f"family: {config.family}", *filter(None, [levels])] == fragments
