"""Type inference for numbers, dates and categories in text."""

from datetime import datetime

import pandas as pd
import pytest

from reportgen.config.sources import DataSource
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_frame
from reportgen.errors import ReportError
from tests.data.reading import get_contents, get_values, join_notices, read_table


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-.18", "3504.", "+2", "1e-3", "1.5E+2"], [-0.18, 3504, 2, 0.001, 150]),
        (["4,5", "1.200", "1.234.567,25"], [4.5, 1200, 1234567.25]),
        (["1,200", "3.5", "12,34,567"], [1200, 3.5, 1234567]),
        (["0,137", "1,137"], [0.137, 1.137]),
        (["1.137", "2.250"], [1.137, 2.25]),
        (["1 234,5", "12\u202f000", "1,5e3"], [1234.5, 12000, 1500]),
        (["1'234.50", "−2", "1e−2"], [1234.5, -2, 0.01]),
        (["$1,137", "-$5", "$-6", "($7)", "$ (8)", "9"], [1137, -5, -6, -7, -8, 9]),
        (["12,50 €", "3 €", "1,5-"], [12.5, 3, -1.5]),
        (["EUR 1.5", "2.5 EUR"], [1.5, 2.5]),
        (["kr. 12.5", "13 kr."], [12.5, 13]),
        (["1", "#WERT!", "#N/D", "2"], [1, None, None, 2]),
        (["4.5%", "12 %", "0"], [4.5, 12, 0]),
        (["1", "NA", "n/a", ".", "..", "?", "-", "***", "#N/A", "NULL", ""], [1, *[None] * 10]),
    ],
)
def test_number_formats_are_parsed(read_column, cells, expected):
    assert get_values(read_column(cells)) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,137", "2,250"], "set decimal"),
        (["4,5", "4.5", "5.5"], r'row 1: "4,5" is not a number with a decimal point'),
        (["1.200", "980", "12.150"], "set decimal"),
        (["1.205 €", "2.351 €"], "set decimal"),
        ([f"{n}kg" for n in range(20)], '"0kg" is not a number'),
        (["4.5%", "0.045"], "mix percentages"),
        (["$5", "€6"], "mix currencies"),
        (["$5", "-", "$6"], "zero or a missing value"),
        (["$5", "$ -", "$6"], "zero or a missing value"),
        (["1", "4.5 approx", "3"], r'data.csv:3: Column "x", row 2: "4.5 approx"'),
        (["<LOD", "<LOD", "1.5", "<LOD", "2.5"], "is not a number"),
        ([f"{n}.5 kg" for n in range(20)], '"0.5 kg" is not a number'),
        (["Jan-24", "Feb-24"], "date_format"),
        (["1", "inf", "3"], "row 2: the value is infinite"),
        (["1", "2", "1e999"], "row 3: the value is infinite"),
        (["1", "1 2", "3"], "is not a number"),
        (["01/02/2024", "03/04/2024"], '"%d/%m/%Y" or "%m/%d/%Y"'),
        (["13/01/2024", "01/13/2024", "14/01/2024"], "row 2.*day first"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "row 2.*not a date"),
        (["14/01/55", "15/01/55"], "either century"),
        (["2024-01-01 10:00Z", "2024-01-02 10:00"], "zone"),
        (["EU", "NA", "AS"], "levels"),
        (["+", "-", "+"], "levels"),
        (["AA", "Aa", "aa"], "letter case"),
        (["AaBb", "AABB", "aabb"], "letter case"),
    ],
)
def test_ambiguous_or_invalid_cells_raise_expected_message(read_column, cells, message):
    with pytest.raises(ReportError, match=message):
        read_column(cells)


def test_data_settings_resolve_ambiguity(read_column):
    assert get_values(read_column(["1,137"], decimal=",")) == [1.137]
    assert get_values(read_column(["1,137"], thousands=",")) == [1137]
    assert get_values(read_column(["1.137"], thousands=".")) == [1137]
    assert get_values(read_column(["$5", "-"], missing=["-"])) == [5, None]
    assert get_values(read_column(["01/02/2024", "03/02/2024"], date_format="%d/%m/%Y")) == [0, 2]


def test_decimal_mark_is_inferred_from_other_columns(read_content):
    assert get_contents(read_content("a;b\n1,5;1.200\n2,5;3.400\n"))["b"] == [1200, 3400]
    assert get_contents(read_content("a;b\n1.5;1,200\n2.5;3,400\n"))["b"] == [1200, 3400]
    with pytest.raises(ReportError, match="thousands"):
        read_content("a;b\n1;1.200\n2;3.400\n")


@pytest.mark.parametrize("cells", [('"1,200"', "980"), ('"$1,205"', '"$2,351"')])
def test_multiple_choice_column_is_not_evidence_of_decimal_comma(read_content, cells):
    with pytest.raises(ReportError, match="thousands"):
        read_content('pay,answers\n{},"1,2"\n{},"2,3"\n'.format(*cells))


@pytest.mark.parametrize(
    ("irregular_cell", "message"),
    [("1.200", "thousands"), (datetime(2024, 5, 1), "row 3: .* holds a date")],
)
def test_text_or_date_among_stored_numbers_is_rejected(irregular_cell, message):
    frame = pd.DataFrame({"x": [9800, 640, irregular_cell, 4900]})
    with pytest.raises(ReportError, match=message):
        read_table(open_frame(frame, DataSource()))


def test_missing_codes_match_by_value(read_column):
    assert get_values(read_column(["-999.0", "1", "-999", "x"], missing=[-999, "x"])) == [
        None,
        1,
        None,
        None,
    ]
    assert get_values(read_column(["-99,9", "1,5"], missing=[-99.9])) == [None, 1.5]
    assert get_values(read_column(["9", "1", "9.0"], "categorical", missing=[9])) == [
        None,
        "1",
        None,
    ]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-14", "2024-03-01"],
        ["2024/1/14", "2024/3/1"],
        ["14.01.2024", "01.03.2024"],
        ["1/14/24", "3/1/24"],
        ["14/01/24", "01/03/24"],
        ["14-Jan-24", "1-MAR-24"],
        ["14JAN2024", "01MAR2024"],
        ["January 14, 2024", "Fri, Mar 1st 2024"],
        ["14. Januar 2024", "1. März 2024"],
        ["2024年1月14日", "2024年3月1日"],
        ["2024-01-14T01:00:00+01:00", "2024-02-29T19:00:00-05:00"],
        ["1/14/2024 12:00 AM", "3/1/2024 12:00:00 am"],
    ],
)
def test_dates_are_days_since_the_earliest(read_column, cells):
    dates = read_column(cells)
    assert (get_values(dates), dates.origin) == ([0, 47], datetime(2024, 1, 14))
    assert dates.type_description == "Dates, as days since 2024-01-14"


def test_times_are_fractions_of_a_day(read_column):
    assert get_values(read_column(["2024-01-02 18:00", "NA", "2024-01-01 06:00"])) == [1.5, None, 0]


@pytest.mark.parametrize("cells", [["20240114", "20240301"], ["45305", "45352"]])
def test_numbers_are_read_as_dates_when_type_is_date(read_column, cells):
    dates = read_column(cells, "date")
    assert (get_values(dates), dates.origin) == ([0, 47], datetime(2024, 1, 14))


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["s10", "s2", "S1x"], ("S1x", "s2", "s10")),
        (["Europe", "europe", "EUROPE ", "Europe", "Asia"], ("Asia", "Europe")),
        (["Asia", "Asia.", "Ａｓｉａ", "Asia"], ("Asia",)),
        (["Yes", "yes", "Yes", "No"], ("No", "Yes")),
        (["None", "Some"] * 3 + ["NA"], ("None", "Some")),
        (["Na", "Mg", "Ca"], ("Ca", "Mg", "Na")),
        (["true", "False", "TRUE"], ("FALSE", "TRUE")),
        (["2011/12", "2010/11"], ("2010/11", "2011/12")),
        (["1.2.10", "1.2.9"], ("1.2.9", "1.2.10")),
    ],
)
def test_levels_are_normalized_and_sorted(read_column, cells, levels):
    assert read_column(cells).levels == levels


def test_numeric_levels_are_sorted_by_value(read_column):
    factor = read_column(["10", "2.0", "2", "01", "001", "-1", "2.50"], "categorical")
    assert factor.levels == ("-1", "001", "01", "2", "2.5", "10")
    assert factor.level_values.tolist() == [-1, 1, 1, 2, 2.5, 10]
    assert read_column(["1.1", "1.10"], "group").levels == ("1.1", "1.10")
    long_codes = ["12345678901234567890", "12345678901234567891"]
    assert get_values(read_column(long_codes, "group")) == long_codes


def test_cells_are_matched_to_declared_levels(read_column):
    factor = read_column(["EU", "NA", "eu", "n/a"], levels=("NA", "EU", "AS"))
    assert (get_values(factor), factor.levels) == (["EU", "NA", "EU", None], ("NA", "EU", "AS"))
    assert get_values(read_column(["2.0", "1"], levels=("2", "1"))) == ["2", "1"]
    assert get_values(read_column(["9", "1"], levels=("1", "9"), missing=[9])) == ["9", "1"]
    with pytest.raises(ReportError, match='row 2: "aa" is not one of the listed'):
        read_column(["AA", "aa"], levels=("AA", "Aa"))


def test_groups_and_ids_keep_exact_text(read_column):
    assert get_values(read_column(["a", "A"], "group")) == ["a", "A"]
    assert get_values(read_column(["NA", "1.0", "Ann", "ann"], "id")) == ["NA", "1.0", "Ann", "ann"]


def test_booleans_are_zero_and_one_when_type_is_numeric(read_column):
    assert get_values(read_column(["TRUE", "false", ""], "numeric")) == [1, 0, None]


def test_assumptions_are_reported_as_notices(read_content):
    assert read_content("y,g\n1.5,a\n,b\n").notices == ()
    dataset = read_content("y;z;p\n1,5;2,5;3%\nNA;3,5;4%\n")
    assert 'In "y" and "z", the comma was read as the decimal mark.' in dataset.notices
    assert '"NA" was read as missing' in join_notices(dataset)
    assert (dataset.columns["y"].type_description, dataset.columns["p"].unit) == (
        "Numbers, decimal comma",
        "%",
    )


def test_text_is_rejected_when_type_is_numeric(read_content):
    with pytest.raises(ReportError, match='"a" is not a number'):
        read_content("y,g\n1,a\n2,b\n", {"g": ColumnSpec("numeric")})
