"""Undeclared missing-value codes are reported, and real values that resemble them are not."""

import numpy as np
import pandas as pd
import pytest

from reportgen.analysis.inputs.groups import iter_groups
from reportgen.analysis.inputs.loading import read_inputs
from reportgen.config.loading import make_config
from reportgen.config.sources import DataSource
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_frame
from reportgen.errors import ReportError

RATINGS = [1, 2, 3, 4, 5] * 6
AGES = list(range(18, 89))
INCOMES = [0] * 20 + [317 * n**2 % 90_001 for n in range(1, 90)]
TENURES = ["owns", "rents", "lodges"] * 4


def find_sentinels(cells):
    table = open_frame(pd.DataFrame({"x": cells}), DataSource(totals="keep"))
    return list(table.read({"x": ColumnSpec()}).columns["x"].suspected_sentinels)


def load_inputs(columns, **settings):
    frame = pd.DataFrame(columns)
    frame["y"] = np.random.default_rng(0).normal(size=len(frame))
    config = make_config({"data": "unused.csv", "formula": "y ~ .", **settings})
    return read_inputs(config, open_frame(frame, DataSource()))


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (RATINGS, [98, 99]),
        (RATINGS, [77, 88, 99]),
        (RATINGS, [8, 9]),
        (RATINGS, [7, 8, 9]),
        (RATINGS, [-9, -8]),
        (RATINGS, [-1] * 3),
        (RATINGS, [99] * 6),
        ([*RATINGS, *[6, 7] * 6], [9]),
        ([0, 1] * 20, [8, 9]),
        (list(range(41)), [77, 99]),
        (AGES, [777]),
        (AGES, [777, 999]),
        (AGES, [997, 998, 999]),
        (AGES, [-999, 888, 999, 9999]),
        (AGES, [-9, -9]),
        (AGES, [-9, -9, -8]),
        (AGES, [-100, -100, -99, -98, -97]),
        (AGES, [-1] * 300),
        (INCOMES, [-100] * 15),
        (INCOMES, [-1] * 15),
        ([0, 500, 1000, 1500, 4000] * 3 + [0] * 9, [-1] * 4),
        ([-1, -1, *range(12)] * 3, [-9] * 4),
        ([n / 10 for n in range(-19, 300)], [-200] * 5),
        ([5.8, 3.3, 6.1, 7.4], [777.7, 999.9]),
    ],
)
def test_every_code_is_found(values, codes):
    assert find_sentinels(values + codes) == sorted(set(codes))


@pytest.mark.parametrize(
    "values",
    [
        [97, 98, 99, 95, 96, 94],
        [92, 96, 97, 97, 98, 99, 99],
        [20, 45, 71, 60, 98, 99],
        [1, 2, 2, 3, 5, 8, 33],
        [-1] * 3 + list(range(25)) * 4,
        [-5, -5, 0, 0, 0, 5, 5, 5, 5, 5, 10, 15],
        [-2] * 4 + [-1] * 9 + [1] * 30 + [2] * 40,
        [*range(-5, 5), *range(-5, 5), 0, 0, 9],
        [*AGES, -40],
    ],
)
def test_values_that_continue_the_scale_are_not_codes(values):
    assert not find_sentinels(values)


@pytest.mark.parametrize(
    "settings",
    [
        [1, 3, 5, 7, 9],
        [0, 1, 3, 9],
        [0, 333, 666, 999],
        [0, 10, 25, 99],
        [5, 20, 77],
        [-80, -20, 4, 25],
        [-1, *range(0, 30, 2)],
    ],
)
def test_design_settings_are_not_codes(settings):
    assert not find_sentinels(settings * 6)
    assert not find_sentinels((settings * 6)[1:])


def test_codes_injected_into_random_columns_are_found():
    rng = np.random.default_rng(0)
    code_sets = [[777, 999], [-9, -9], [-99, 8888, 9999], [-100] * 4 + [999]]
    for trial in range(40):
        values = rng.uniform(10, rng.uniform(30, 200), rng.integers(60, 300)).round(trial % 3)
        codes = code_sets[trial % len(code_sets)]
        assert find_sentinels(rng.permutation([*values, *codes])) == sorted(set(codes)), trial


@pytest.mark.parametrize(
    "label", [".n:  No answer", ".i: IAP", "Refused", "Don’t know", "-9. Not applicable", "MISSING"]
)
def test_non_response_labels_are_found(label):
    assert find_sentinels([*TENURES, label]) == [label]


@pytest.mark.parametrize(
    "levels",
    [["Approved", "Refused"], ["Complete", "Partial", "No response"], ["a", "b", "Missing teeth"]],
)
def test_real_outcomes_are_not_non_response_labels(levels):
    assert not find_sentinels(levels * 3)


def test_one_error_lists_the_codes_of_every_column():
    columns = {
        "age": [*AGES[:12], 777, 999],
        "years": [-9, -9, *RATINGS[:12]],
        "home": ["Refused", *TENURES, ".n: No answer"],
    }
    expected = {"age": ["777", "999"], "years": ["-9"], "home": [".n: No answer", "Refused"]}
    with pytest.raises(ReportError) as exc_info:
        load_inputs(columns)
    error = exc_info.value
    assert error.setting == {("variables", name, "missing"): expected[name] for name in columns}
    assert [line.split('"')[1] for line in error.message.splitlines()] == list(columns)
    variables = {name: {"missing": codes} for name, codes in expected.items()}
    assert len(load_inputs(columns, variables=variables).select_sample()) == 10


def test_labels_are_not_reported_in_excluded_rows_or_grouping_columns():
    columns = {"x": range(13), "home": [*TENURES, "Refused"]}
    assert len(load_inputs(columns, where="home != 'Refused'").select_sample()) == 12
    assert len(list(iter_groups(load_inputs(columns, by="home")))) == 4


def test_label_among_many_levels_can_be_declared_real():
    columns = {"job": [f"job {n}" for n in range(70)] + ["Refused", "NA"]}
    with pytest.raises(ReportError, match=r"real, add `job: \{missing: \[NA\], type: categorical"):
        load_inputs(columns)
    inputs = load_inputs(columns, variables={"job": {"missing": ["NA"], "type": "categorical"}})
    assert len(inputs.select_sample()) == 71
