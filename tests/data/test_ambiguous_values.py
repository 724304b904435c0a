"""An ambiguous column raises an error, and the setting that the error suggests resolves it."""

import itertools
import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from reportgen.analysis.inputs.loading import read_inputs
from reportgen.config.loading import make_config
from reportgen.config.sources import DataSource
from reportgen.config.yaml_parser import YamlDocument
from reportgen.data.dataset import NumericColumn
from reportgen.data.sources import open_frame, open_table
from reportgen.errors import ReportError
from tests.data.reading import get_values

SCALE = [1, 2, 3, 4, 5]
AMOUNTS = [12.5, 14.1, 13.3, 17.9, 15.2]
BIRTH_DATE = date(date.today().year - 99, 12, 31)


@pytest.fixture
def load_inputs(tmp_path):
    """A function that loads `cells` as column x of a file whose column y has decimal points."""

    def load_inputs(cells, data=None, **settings):
        y = np.random.default_rng(1).uniform(10, 20, len(cells)).round(2)
        frame = pd.DataFrame({"y": y, "x": pd.Series(cells, dtype=object)})
        frame.to_csv(tmp_path / "data.csv", index=False)
        source = {"path": "data.csv", **(data or {})}
        return read_inputs(make_config({"data": source, "formula": "y ~ x", **settings}, tmp_path))

    return load_inputs


def get_x_values(inputs):
    return get_values(inputs.dataset.columns["x"])


def capture_error(load_inputs, cells, **settings):
    with pytest.raises(ReportError) as exc_info:
        load_inputs(cells, **settings)
    return exc_info.value


def parse_suggested_settings(error):
    lines = re.findall(r"`([^`]*)` under (\w+)", error.message)
    return [{section: YamlDocument("", line).parse()} for line, section in lines]


def to_config(setting):
    config = {}
    for (*parents, last), value in setting.items():
        mapping = config
        for parent in parents:
            mapping = mapping.setdefault(parent, {})
        mapping[last] = value
    return config


@pytest.mark.parametrize(
    ("cells", "expected_values"),
    [
        ([*SCALE, 99], [[*SCALE, None], [*SCALE, 99]]),
        ([*SCALE, 9], [[*SCALE, None], [*SCALE, 9]]),
        ([*SCALE, 99, 999], [[*SCALE, None, None], [*SCALE, 99, 999]]),
        ([*AMOUNTS, 999.9], [[*AMOUNTS, None], [*AMOUNTS, 999.9]]),
        ([*AMOUNTS, -999], [[*AMOUNTS, None], [*AMOUNTS, -999]]),
        ([*AMOUNTS, *[-200] * 3], [[*AMOUNTS, *[None] * 3], [*AMOUNTS, *[-200] * 3]]),
        (["1", "1,3", "2"], [["1", "1,3", "2"]]),
        (["1.5 b", ":", "2.5", "3(p)", ": b", "7"], [[1.5, None, 2.5, 3, None, 7]]),
        (["1971", "1973a", "1973b", "1980"], [["1971", "1973a", "1973b", "1980"]]),
        (["own", "No answer", "rent"], [["own", None, "rent"], ["own", "No answer", "rent"]]),
        (["$5", "-", "$6"], [[5, None, 6]]),
        (["EU", "NA", "AS"], [["EU", "NA", "AS"], ["EU", None, "AS"]]),
        (["Asia", "NA", "Europe"], [["Asia", "NA", "Europe"], ["Asia", None, "Europe"]]),
        (["AA", "Aa", "aa"], [["AA", "Aa", "aa"]]),
        (["São Paulo", "SÃ£o Paulo", "S?o Paulo", "Rio"], [[*["São Paulo"] * 3, "Rio"]]),
        (["Jan-24", "Feb-24"], [[0, 31]]),
        ([f"31-Dec-{BIRTH_DATE:%y}", "1-Jan-84"], [[0, (date(1984, 1, 1) - BIRTH_DATE).days]]),
    ],
)
def test_suggested_settings_resolve_ambiguity(load_inputs, cells, expected_values):
    error = capture_error(load_inputs, cells)
    actual = [
        get_x_values(load_inputs(cells, **settings))
        for settings in parse_suggested_settings(error)[: len(expected_values)]
    ]
    assert actual == expected_values
    assert get_x_values(load_inputs(cells, **to_config(error.setting))) in expected_values


@pytest.mark.parametrize(
    ("cells", "expected"), [(["1,137", "2,250"], [1137, 2250]), (["01/02/24", "03/02/24"], [0, 2])]
)
def test_file_level_ambiguity_suggests_data_setting(read_column, cells, expected):
    with pytest.raises(ReportError) as exc_info:
        read_column(cells)
    assert get_values(read_column(cells, **to_config(exc_info.value.setting)["data"])) == expected


@pytest.mark.parametrize(
    "cells",
    [
        [10, 40, 55, 99],
        [*SCALE, 98],
        [*AMOUNTS, -200],
        [-1, -1, -1, 0, 1, 2],
        [-1, -1, -1, 1, 1, 1],
        [3, 6, 9, 3, 6, 9],
        [1, 3, 9, 1, 3, 9],
        [0, 9, 0, 9],
        [0.1, 0.2, 0.99],
    ],
)
def test_valid_values_are_not_flagged_as_sentinels(load_inputs, cells):
    assert get_x_values(load_inputs(cells)) == cells


def test_sentinels_are_checked_only_in_selected_rows(load_inputs):
    assert len(load_inputs([*SCALE, 99], where="x < 90").select_sample()) == 5
    assert len(load_inputs([*SCALE, 99], exclude_rows=6).select_sample()) == 5
    assert len(load_inputs([*SCALE, 99], where="x == 99").select_sample()) == 1
    assert "99" in capture_error(load_inputs, [*SCALE, 99], where="x > 1").message
    new = load_inputs(SCALE, predict=[{"x": x} for x in (1, 2, 4, 99)]).new_rows
    assert get_values(new.columns["x"]) == [1, 2, 4, 99]


def test_column_missing_codes_combine_with_file_codes(load_inputs):
    cells, data = [*SCALE, 99, -7], {"missing": [-7]}
    missing, valid = parse_suggested_settings(capture_error(load_inputs, cells, data=data))
    assert get_x_values(load_inputs(cells, data, **missing)) == [*SCALE, None, None]
    assert get_x_values(load_inputs(cells, data, **valid)) == [*SCALE, 99, None]
    assert get_x_values(load_inputs(cells, data, variables={"x": {"missing": []}})) == cells
    assert "99" in capture_error(load_inputs, cells, variables={"x": {"missing": [-7]}}).message


def test_inference_of_all_columns_reports_sentinels():
    table = open_frame(pd.DataFrame({"x": [1, 5, 2, 99, 4]}), DataSource())
    assert table.infer_all_columns()["x"].setting == {("variables", "x", "missing"): ["99"]}


def test_na_is_missing_if_numeric_column_contains_it(read_content):
    assert get_values(read_content("y,g\n1,Asia\nNA,NA\n3,Europe\n").columns["g"]) == [
        "Asia",
        None,
        "Europe",
    ]
    assert get_values(read_content("y,g\n1,TRUE\n5,NA\n3,FALSE\n").columns["g"]) == [
        "TRUE",
        None,
        "FALSE",
    ]


def test_decimal_commas_are_not_read_as_multiple_choice(load_inputs, read_content):
    assert get_x_values(load_inputs(["1,3", "0,05", "2"])) == [1.3, 0.05, 2]
    assert get_x_values(load_inputs(["1,3", "2"], variables={"x": {"type": "numeric"}})) == [1.3, 2]
    assert get_values(read_content("y;x\n1,5;1,3\n2,5;2\n").columns["x"]) == [1.3, 2]


def test_many_distinct_quoted_decimal_commas_are_numbers(load_inputs):
    values = [tenths / 10 for tenths in range(15, 60)]
    assert get_x_values(load_inputs([f"{value:g}".replace(".", ",") for value in values])) == values
    pairs = [f"{first},{second}" for first, second in itertools.combinations(range(1, 8), 2)]
    assert "list of answers" in capture_error(load_inputs, ["1", "2", *pairs]).message


@pytest.mark.parametrize("levels", [["YES", "NO"], ["R13", "R14"]])
def test_na_is_missing_among_levels_that_are_not_letter_codes(load_inputs, levels):
    assert get_x_values(load_inputs([*levels * 3, "NA"])) == [*levels * 3, None]


@pytest.mark.parametrize("template", ["1973{}", "1973 {}", "1973({})"])
def test_footnotes_are_not_suggested_for_lettered_ids(load_inputs, template):
    cells = ["1971", "1972", template.format("a"), template.format("b"), "1980"]
    error = capture_error(load_inputs, cells)
    assert "footnotes" not in error.message
    assert get_x_values(load_inputs(cells, **to_config(error.setting))) == cells


def test_footnotes_setting_merges_lettered_ids_only_in_a_numeric_column(load_inputs):
    cells, data = ["1971", "1973a", "1973b", "1980"], {"footnotes": ["a", "b"]}
    assert "differ only by a letter" in capture_error(load_inputs, cells, data=data).message
    inputs = load_inputs(cells, data, variables={"x": {"type": "numeric"}})
    assert get_x_values(inputs) == [1971, 1973, 1973, 1980]


def test_unit_suffix_is_not_suggested_as_footnote(load_inputs):
    assert not capture_error(load_inputs, ["1", "2", "3k", "4"]).setting


def test_footnote_stripping_preserves_category_suffixes(load_inputs):
    data, as_levels = {"footnotes": ["b", "*"]}, {"x": {"type": "categorical"}}
    assert get_x_values(load_inputs(["1*", "2b*", "3"], data)) == [1, 2, 3]
    assert get_x_values(load_inputs(["1a", "1b", "Club"], data)) == ["1a", "1b", "Club"]
    assert get_x_values(load_inputs(["1", "1b", "1 b"], data, variables=as_levels)) == [
        "1",
        "1b",
        "1",
    ]


@pytest.mark.parametrize("data_settings", [{}, {"date_format": "%d/%m/%y"}])
def test_century_setting_resolves_two_digit_years(load_inputs, data_settings):
    cells = ["28/03/44", "15/01/05", "20/06/84"]
    assert "century" in capture_error(load_inputs, cells, data=data_settings).message
    for first_year, origin in [(1900, datetime(1905, 1, 15)), (1930, datetime(1944, 3, 28))]:
        assert (
            load_inputs(cells, data_settings | {"century": first_year}).dataset.columns["x"].origin
            == origin
        )


def test_level_mapping_renames_codes(load_inputs):
    variables = {"x": {"levels": {3: "Coast", 1: "Hills", 2: "Hills"}, "reference": 1}}
    actual = load_inputs(
        ["1", "3.0", "2", "NA"], variables=variables, predict=[{"x": "Coast"}, {"x": 2}]
    )
    assert get_x_values(actual) == ["Hills", "Coast", "Hills", None]
    assert actual.dataset.columns["x"].levels == ("Coast", "Hills")
    assert actual.resolved.roles.references == {"x": "Hills"}
    assert get_values(actual.new_rows.columns["x"]) == ["Coast", "Hills"]
    assert (
        "not one of the listed" in capture_error(load_inputs, [1, 4], variables=variables).message
    )


def test_prediction_dates_use_fitted_origin(load_inputs):
    new = load_inputs(["2024-01-01", "2024-01-05"], predict=[{"x": "2024-02-01"}]).new_rows
    assert (get_values(new.columns["x"]), new.notices) == ([31], ())


def make_clean_columns(rng):
    n = int(rng.integers(30, 200))
    return [
        rng.normal(rng.uniform(-100, 100), rng.uniform(0.1, 50), n).round(rng.integers(0, 3)),
        rng.lognormal(rng.uniform(0, 8), rng.uniform(0.1, 1.5), n).round(2),
        rng.poisson(rng.uniform(0.2, 120), n),
        rng.integers(1, rng.integers(3, 12), n),
        rng.integers(-3, 4, n),
        rng.integers(0, 101, n),
        rng.choice(rng.integers(1, 10) * np.arange(1, rng.integers(3, 7)), n),
        rng.choice(rng.integers(2, 11) ** np.arange(rng.integers(2, 6)), n),
        rng.choice([-1, 1], n),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_clean_numeric_columns_raise_no_error(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        frame = pd.DataFrame(dict(zip("abcdefghi", make_clean_columns(rng), strict=True)))
        comma = {"sep": ";", "decimal": ","} if rng.random() < 0.3 else {}
        frame.to_csv(tmp_path / "clean.csv", index=False, **comma)
        for name, actual in (
            open_table(DataSource(path=tmp_path / "clean.csv")).infer_all_columns().items()
        ):
            assert isinstance(actual, NumericColumn), actual
            assert get_values(actual) == frame[name].tolist()
