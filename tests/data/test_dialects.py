"""Rare dialects and header layouts: each is read exactly, or rejected with its setting."""

import csv
import io
import itertools

import pytest

from reportgen.data.dataset import ColumnSpec
from reportgen.errors import ReportError
from tests.data.reading import get_contents
from tests.parameters import mark_slow_except

LABELS = {
    "plain": ["north", "south", "west"],
    "spaces": ["far north", "deep south", "west"],
    "double quotes": ['the "big" one', '5" disk', '"new"'],
    "apostrophes": ["O'Neil", "boys'", "rock 'n' roll"],
    "delimiters": ["a,b", "c;d:e", 'f~g^"h", i'],
}
NUMBERS = {"y": [1.5, 2.25, 4.0, 8.5, 3.5, 7.25], "x": [10.0, 30.0, 20.0, 70.0, 55.0, 41.0]}


def write_rows(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


DELIMITERS = ",;\t|:~^"
# The quick cases have each delimiter and each set of labels at least once.
DIALECTS = mark_slow_except(
    itertools.product(DELIMITERS, LABELS), *zip(DELIMITERS, itertools.cycle(reversed(LABELS)))
)


@pytest.mark.parametrize("dialect", DIALECTS, ids="-".join)
def test_dialect_round_trips(read_content, dialect):
    delimiter, labels = dialect
    columns = NUMBERS | {"g": LABELS[labels] * 2}
    quotings = (csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL)
    for quote, quoting, names in itertools.product("\"'", quotings, ("gyx", "yxg")):
        rows = [names, *zip(*map(columns.get, names), strict=True)]
        text = write_rows(rows, delimiter=delimiter, quotechar=quote, quoting=quoting)
        assert get_contents(read_content(text, delimiter=delimiter, quote=quote)) == columns, text
        if quote == "'" and quoting == csv.QUOTE_MINIMAL and '"' in text:
            continue  # the text may have no single quote, and so is ambiguous
        assert get_contents(read_content(text)) == columns, text
        assert get_contents(read_content(text, delimiter=delimiter)) == columns, text


def test_single_quotes_beyond_the_sample_name_the_quote_setting(read_content):
    text = "g,x\n" + "".join(f"a,{x}\n" for x in range(400)) + "'b, c',7\n"
    with pytest.raises(ReportError, match="quote: "):
        read_content(text)
    assert get_contents(read_content(text, quote="'"))["g"][-1] == "b, c"


def test_single_quoted_cells_between_spaces(read_content):
    text = "g y x\n'far north' 1.5 10\n'deep south' 2 30\n'far west' 4 20\n"
    assert get_contents(read_content(text))["g"] == ["far north", "deep south", "far west"]


def test_apostrophes_in_different_rows_do_not_enclose_a_cell(read_content):
    text = "g,y\n'90s,1\nother,2\nboys',3\n"
    assert get_contents(read_content(text))["g"] == ["'90s", "other", "boys'"]


def test_ambiguous_delimiter_is_named_in_the_unknown_column_error(read_content):
    text, specs = "g,m:f\nx,1:2\ny,3:5\nz,4:4\n", {"g": ColumnSpec()}
    with pytest.raises(ReportError, match='delimiter: ","'):
        read_content(text, specs)
    assert get_contents(read_content(text, specs, delimiter=","))["g"] == ["x", "y", "z"]


def test_times_are_not_split_at_colons(read_content):
    assert list(read_content("lap\n0:01:30\n0:01:45\n0:02:10\n").columns) == ["lap"]


def test_tabs_mixed_with_spaces(read_content):
    text = 'y\tx z\tg\n6.8   20    10\t"a b"\n5.8   61    12\t"c d"\n3.3   32    8\t"a b"\n'
    expected = {"y": [6.8, 5.8, 3.3], "x": [20, 61, 32], "z": [10, 12, 8]}
    assert get_contents(read_content(text)) == expected | {"g": ["a b", "c d", "a b"]}


def test_tab_separated_cell_may_hold_two_numbers(read_content):
    text = "y\tposition\n1\t1.5 2.5\n4\t3.5 1.5\n2\t1.5 2.5\n"
    assert list(read_content(text).columns) == ["y", "position"]


def test_quoted_header_cells_span_hundreds_of_lines(read_content):
    names = [f"Q{index}" for index in range(80)]
    questions = [f"Look at picture {name}.\n\nRate it.\n\nBe quick.\n" for name in names]
    rows = [[(row * 7 + index) % 5 + 1 for index in range(80)] for row in range(12)]
    contents = get_contents(read_content(write_rows([names, questions, *rows])))
    assert contents["Q79"] == [row[79] for row in rows]


@pytest.mark.parametrize("first_name", ["Year", "Ward"])
def test_second_header_row_mixes_units_and_items(read_content, first_name):
    header = f"Visit,age,Pressure,,,Risk\n{first_name},(y),Lying,Seated,Standing,\n"
    first_cell = 2021 if first_name == "Year" else "east"
    rows = "".join(
        f"{first_cell},{20 + i},{90 + i % 4},{80 - i},{70 + i},{i % 3}\n" for i in range(9)
    )
    contents = get_contents(read_content(header + rows))
    assert contents["Pressure: Seated"] == [80 - i for i in range(9)]
