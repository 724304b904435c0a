import codecs
import csv
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen import render as writers
from tests.render.editable_fixtures import MARKUP_TEXT, build_report

TARGET = Path("rows.csv")


def render_csv(rows):
    return writers.render_report(build_report(rows=rows), TARGET)[TARGET]


def render_and_parse(rows):
    return list(csv.reader(io.StringIO(render_csv(rows).decode("utf-8-sig"), newline="")))


def test_csv_has_one_record_per_row_and_empty_field_for_nan():
    rows = {"Row": np.array([1, 2]), "Plot": ["a", 'b, "c"\nd'], "Fit": np.array([-0.5, np.nan])}
    assert render_and_parse(rows) == [
        ["Row", "Plot", "Fit"],
        ["1", "a", "-0.5"],
        ["2", 'b, "c"\nd', ""],
    ]


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_numbers_round_trip_exactly(values):
    assert [float(cell) for (cell,) in render_and_parse({"x": np.array(values)})[1:]] == values


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(1)", " =1", "\t1", "\r=1", "＝1"])
def test_formulas_are_escaped_in_cells_and_headers(text):
    assert render_and_parse({text: [text]}) == [["'" + text], ["'" + text]]


@pytest.mark.parametrize("text", ["-1", "+2.5", "-1e-3", "a=b", "<b>", "Высота"])
def test_non_formula_text_is_unchanged(text):
    assert render_and_parse({text: np.array([text], dtype=object)}) == [[text], [text]]


@given(MARKUP_TEXT | st.text())
def test_arbitrary_text_preserves_fields_and_is_not_a_formula(text):
    _, (cell, number) = render_and_parse({"a": [text], "b": np.array([1])})
    assert number == "1"
    assert not cell.lstrip().startswith(("=", "@"))


def test_byte_order_mark_is_written_only_for_non_ascii_text():
    assert render_csv({"a": ["é"]}).startswith(codecs.BOM_UTF8)
    assert render_csv({"a": ["e"]}).isascii()
