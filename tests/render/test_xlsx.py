import csv
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen import render as writers
from reportgen.document.report import Paragraph, Report, Section
from reportgen.document.tables import ArrayEntries, Cell, Column, Table
from reportgen.render.xlsx import writer as xlsx
from tests.render import editable_fixtures as fixtures

TARGET = Path("report.xlsx")


def render_xlsx(report):
    return writers.render_report(report, TARGET)[TARGET]


def load_workbook(report):
    return openpyxl.load_workbook(BytesIO(render_xlsx(report)))


def test_first_sheet_has_title_linked_contents_and_prose():
    book = load_workbook(
        fixtures.build_report(Paragraph("It grows."), fixtures.build_coefficient_table())
    )
    assert book.sheetnames == ["Report", "coefficients"]
    cells = {cell.value: cell for cell in book["Report"]["A"]}
    assert {"Growth", "Contents", "Results", "It grows."} <= cells.keys()
    assert cells["Table 1. Coefficients"].hyperlink.location == "'coefficients'!A1"


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_numbers_round_trip_exactly(values):
    table = Table("t", "T", (Column("x", "number", values),))
    assert [
        cell.value for cell in load_workbook(fixtures.build_report(table))["t"]["A"][3:]
    ] == values


def test_marked_and_bracketed_values_are_numeric_cells():
    sheet = load_workbook(fixtures.build_report(fixtures.build_coefficient_table()))["coefficients"]
    assert (sheet["C6"].value, sheet["D5"].value, sheet["C7"].value) == (0.5, -10.8, None)
    assert "C3:D3" in sheet.merged_cells


def test_rows_beyond_page_and_sheet_limits_are_written(monkeypatch):
    monkeypatch.setattr(xlsx, "ROWS_PER_SHEET", 20)
    book = load_workbook(fixtures.build_report(fixtures.build_long_table(30, row_limit=5)))
    rows = [cell.value for name in ("long", "long (2)") for cell in book[name]["A"][3:]]
    assert rows == list(range(1, 31))


def test_small_value_in_long_column_gets_scientific_format():
    values = [1.25] * 3000 + [3e-9, 3.1e-9, float("nan")]
    table = Table("t", "T", (Column("x", "number", values),))
    cells = load_workbook(fixtures.build_report(table))["t"]["A"][-4:]
    assert [cell.value for cell in cells] == [1.25, 3e-9, 3.1e-9, None]
    assert [cell.number_format for cell in cells[1:3]] == ["0.00E+00"] * 2


def test_sheet_names_are_short_and_distinct():
    names = ("report", "x" * 40, "x" * 41)
    book = load_workbook(
        fixtures.build_report(*(Table(n, "T", (Column("a", "text", []),)) for n in names))
    )
    assert book.sheetnames == ["Report", "report (2)", "x" * 31, "x" * 27 + " (2)"]


@pytest.mark.parametrize("label", [*fixtures.LABELS, "<r>a</r>"])
def test_labels_are_not_parsed_as_formulas(label):
    book = load_workbook(fixtures.build_label_report(label))
    assert [cell.value for cell in book["t0"]["A"][3:7]] == [label] * 4
    assert book["t0"]["B3"].value == book["Report"]["A1"].value == label
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)


@given(fixtures.ANY_TEXT)
def test_arbitrary_text_gives_valid_workbook(text):
    assert [
        cell.value for cell in load_workbook(fixtures.build_label_report(text))["t0"]["B"]
    ].count(1.5) == 1


def test_output_is_reproducible_with_report_timestamp():
    report = fixtures.build_report(fixtures.build_coefficient_table())
    assert render_xlsx(report) == render_xlsx(report)
    assert {m.date_time for m in ZipFile(BytesIO(render_xlsx(report))).infolist()} == {
        fixtures.ZIP_TIME
    }
    assert load_workbook(report).properties.modified == fixtures.CREATED.replace(tzinfo=None)


@pytest.mark.slow
def test_libreoffice_displays_same_digits_as_page_formats(tmp_path):
    extra_table = Table(
        "more",
        "More",
        (
            Column("Name", "text", ["=1+1", "b"]),
            Column("Share", "share", [0.9553, 0.99999]),
            Column("Count", "integer", [1234567, 0]),
        ),
    )
    path = fixtures.write_report(
        fixtures.build_report(fixtures.build_coefficient_table(), extra_table), tmp_path / "r.xlsx"
    )
    formatted_csv_filter = (
        "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,false,true,true,false,false,-1"
    )
    fixtures.convert_with_libreoffice(path, formatted_csv_filter)

    def read_displayed_cells(sheet):
        return list(csv.reader((tmp_path / f"r-{sheet}.csv").read_text("utf-8").splitlines()))

    assert read_displayed_cells("coefficients")[4:7] == [
        ["Intercept", "-19.3858", "-27.90", "(-10.80)", "1.00E-12"],
        ["Basal area", "0.3000", "0.50†", "0.68", "0.04996"],
        ["Site", "2.50E-08", "", "∞", "0.432"],
    ]
    assert read_displayed_cells("more")[3:5] == [
        ["=1+1", "95.53%", "1,234,567"],
        ["b", "99.999%", "0"],
    ]


def test_vectorized_writer_matches_per_cell_writer(monkeypatch):
    values = np.random.default_rng(0).normal(size=2600) * 10.0 ** (np.arange(2600) % 5)
    values[[5, 2400]] = np.nan, 0
    columns = (
        Column("Row", "index", ArrayEntries(np.arange(2600))),
        Column("Value", "number", ArrayEntries(values)),
        Column("Mixed", "number", ["=1+1", 2.5, None, Cell(3.0, strong=True)] * 650),
        Column("Text", "text", ["a", "", "<b> & c", "007"] * 650),
    )
    section = Section("s", "S", (Table("long", "Long", columns, ("A note.",)),))
    report = Report("T", datetime(2024, 1, 1, tzinfo=UTC), (section,))

    def read_cells():
        sheet = load_workbook(report)["long"]
        cells = (cell for row in sheet.iter_rows() for cell in row)
        return [(c.value, c.data_type, c.number_format, c.font.b) for c in cells]

    vectorized = read_cells()
    assert vectorized[4 * (3 + 2500) + 1][0] == values[2500]
    monkeypatch.setattr(xlsx, "_MIN_LONG_RUN_ROWS", 10_000)
    assert vectorized == read_cells()


def test_workbook_only_columns_are_outside_print_area():
    columns = [Column(name, "number", [1.5], workbook_only=name == "c") for name in "abc"]
    sheet = load_workbook(fixtures.build_report(Table("t", "T", tuple(columns), ("Note.",))))["t"]
    assert (sheet["C4"].value, sheet["A6"].value) == (1.5, "Note.")
    assert sheet.print_area == "'t'!$A$1:$B$6"
