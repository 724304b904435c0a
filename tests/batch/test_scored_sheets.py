"""`predict.save`: the input rows, written back with prediction columns."""

import csv
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reportgen
from reportgen.config.loading import load_config
from reportgen.document.sheet import SheetColumn, UserSheet
from reportgen.render.csv import render_sheet_csv
from reportgen.render.xlsx import user_sheet
from tests.support import load_sample_frame

DATA = load_sample_frame()
SCORE_COLUMNS = ["prediction", "ci_low", "ci_high", "pi_low", "pi_high", "warning"]
SHEET = [
    ["ref", "card", "part", "note", "x", "price", "g"],
    ["007", "12345678901234567890", "1.1", "=1+1", "10.50", "123456789012", "a"],
    ["12", "3", "1.10", 'a, "b" <c> & _x0041_', "ask", "-4", "b"],
    ["13", "", "2", "NA", "500.25", "", "a"],
]


def predict_with_polyfit(x):
    return np.polyval(np.polyfit(DATA.x, DATA.y, 1), x)


@pytest.fixture
def write_scoring_config(write_config):
    with Path("new.csv").open("w", newline="") as file:
        csv.writer(file).writerows(SHEET)

    def write_yaml(save, path="new.csv", extra_yaml="", **options):
        extra_yaml = f'predict: {{path: {path}, save: "{save}"}}\n{extra_yaml}'
        return write_config(formula="y ~ x", extra_yaml=extra_yaml, **options)

    return write_yaml


def read_xlsx_rows(path, sheet=0):
    worksheet = openpyxl.load_workbook(path).worksheets[sheet]
    assert all(cell.data_type != "f" for row in worksheet.iter_rows() for cell in row)
    return [list(row) for row in worksheet.iter_rows(values_only=True)]


def read_csv_rows(path, **dialect):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, **dialect))


def run_and_get_statuses(*configs):
    return [outcome.status for outcome in reportgen.run(*configs).outcomes]


def test_xlsx_preserves_ids_and_text_and_converts_amounts(write_scoring_config):
    reportgen.run(write_scoring_config("scored.xlsx"))
    header, first, second, third = read_xlsx_rows("scored.xlsx")
    assert header == SHEET[0] + SCORE_COLUMNS
    assert first[:7] == ["007", "12345678901234567890", "1.1", "=1+1", 10.5, 123456789012, "a"]
    assert second[:3] + second[4:12] == ["12", "3", "1.10", "ask", -4, "b", *[None] * 5]
    assert second[3].replace("_x005F", "") == SHEET[2][3]
    assert (first[7], first[12]) == (pytest.approx(predict_with_polyfit(10.5)), None)
    assert second[12] == 'No prediction: x cannot be read from "ask".'
    assert third[3] == "NA"
    assert "x is above" in third[12]


def test_csv_preserves_text_and_escapes_formulas(write_scoring_config):
    reportgen.run(write_scoring_config("scored.csv"))
    actual = read_csv_rows("scored.csv")
    assert [row[:7] for row in actual] == [[c.replace("=", "'=") for c in row] for row in SHEET]
    assert float(actual[1][7]) == pytest.approx(predict_with_polyfit(10.5))


def test_csv_preserves_delimiter_decimal_comma_and_total_row(write_scoring_config):
    text = "name;x;cost\nA;10,5;-1,5\nB;20,25;2\nC;30;7\nD;11;1\nTotal;71,75;8,5\n"
    Path("new.csv").write_text(text)
    reportgen.run(write_scoring_config("scored.csv"))
    actual = read_csv_rows("scored.csv", delimiter=";")
    assert [";".join(row[:3]) for row in actual] == text.splitlines()
    assert float(actual[2][3].replace(",", ".")) == pytest.approx(predict_with_polyfit(20.25))
    assert actual[-1][3] == ""
    assert "total" in actual[-1][-1]
    reportgen.run(write_scoring_config("scored.xlsx"))
    assert read_xlsx_rows("scored.xlsx")[1][:3] == ["A", 10.5, -1.5]


def test_xlsx_preserves_cell_types(write_scoring_config):
    book, timestamp = openpyxl.Workbook(), datetime(2024, 3, 1, 9, 30)
    table = [["x", "when", "code", "prediction"], [10, timestamp, "12", 1], [20.5, "soon", 12, 2]]
    for row in table:
        book.active.append(row)
    book.save("new.xlsx")
    reportgen.run(write_scoring_config("scored.xlsx", "new.xlsx"))
    header, *actual = read_xlsx_rows("scored.xlsx")
    assert header == ["x", "when", "code", "prediction (data)", *SCORE_COLUMNS]
    assert [row[:4] for row in actual] == table[1:]
    reportgen.run(write_scoring_config("scored.csv", "new.xlsx"))
    assert read_csv_rows("scored.csv")[1][:4] == ["10", "2024-03-01 09:30:00", "12", "1"]


def test_rows_over_sheet_limit_continue_on_next_sheet(write_scoring_config, monkeypatch):
    monkeypatch.setattr(user_sheet, "ROWS_PER_SHEET", 2)
    reportgen.run(write_scoring_config("scored.xlsx"))
    assert [row[0] for row in read_xlsx_rows("scored.xlsx", 1)] == ["ref", "13"]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_csv_numbers_round_trip_exactly(values):
    column = SheetColumn("v", np.array(values))
    sheet = UserSheet((column,), np.arange(len(values)) + 1)
    assert list(map(float, render_sheet_csv(sheet).split()[1:])) == values


def test_sheet_is_regenerated_only_when_changed_or_deleted(write_scoring_config):
    config = write_scoring_config("sheets/scored.csv")
    assert run_and_get_statuses(config) + run_and_get_statuses(config) == ["written", "up to date"]
    Path("sheets/scored.csv").unlink()
    assert run_and_get_statuses(config) == ["written"]
    Path("new.csv").write_text(Path("new.csv").read_text().replace("007", "008"))
    assert run_and_get_statuses(config) == ["written"]
    assert read_csv_rows("sheets/scored.csv")[1][0] == "008"
    assert [path.name for path in Path("sheets").glob("*.csv")] == ["scored.csv"]


def test_edited_sheet_is_backed_up(write_scoring_config):
    config = write_scoring_config("scored.csv")
    reportgen.run(config)
    Path("scored.csv").write_text("my notes")
    reportgen.run(config)
    assert "my notes" in [path.read_text() for path in Path().glob("scored*")]


@pytest.mark.parametrize(
    ("save", "extra_yaml", "expected_text"),
    [
        ("new.csv", "", "input"),
        ("data.csv", "", "input"),
        ("out/a.csv", "", "its own name"),
        ("scored.pdf", "", ".xlsx or .csv"),
        ("scored.csv", "by: g", "{group}"),
    ],
)
def test_invalid_save_path_is_rejected(write_scoring_config, save, extra_yaml, expected_text):
    before = [Path(name).read_bytes() for name in ("new.csv", "data.csv")]
    output = "out/{group}.json" if extra_yaml else "out/a.csv"
    with pytest.raises(reportgen.ReportError) as exc_info:
        reportgen.run(write_scoring_config(save, extra_yaml=extra_yaml, output=output))
    assert expected_text in str(exc_info.value)
    assert [Path(name).read_bytes() for name in ("new.csv", "data.csv")] == before


def test_each_group_gets_its_rows(write_scoring_config):
    config = write_scoring_config("{group}.xlsx", extra_yaml="by: g", output="out/{group}.json")
    assert (
        run_and_get_statuses(config) + run_and_get_statuses(config)
        == ["written"] * 3 + ["up to date"] * 3
    )
    refs = [[row[0] for row in read_xlsx_rows(f"{group}.xlsx")[1:]] for group in "abc"]
    assert refs == [["007", "13"], ["12"], []]
    group_rows = DATA[DATA.g == "a"]
    assert read_xlsx_rows("a.xlsx")[1][7] == pytest.approx(
        np.polyval(np.polyfit(group_rows.x, group_rows.y, 1), 10.5)
    )


def test_analyze_saves_scored_sheet(write_scoring_config):
    reportgen.analyze(DATA, "y ~ x", predict={"path": "new.csv", "save": "scored.csv"})
    assert float(read_csv_rows("scored.csv")[1][7]) == pytest.approx(predict_with_polyfit(10.5))


def test_changed_test_data_trigger_rerun_and_attachment_omits_directories(write_scoring_config):
    DATA[:9].to_csv("test.csv", index=False)
    config = write_scoring_config("secret.csv", extra_yaml="validate: {data: test.csv}")
    assert run_and_get_statuses(config) + run_and_get_statuses(config) == ["written", "up to date"]
    DATA[:12].to_csv("test.csv", index=False)
    assert run_and_get_statuses(config) == ["written"]
    assert json.loads(Path("out/a.json").read_text())["validation"]["n"] == 12
    attached = load_config(Path(config).absolute()).config.to_portable_dict()
    assert attached["predict"] == {"path": "new.csv"}
    assert attached["validate"] == {"data": {"path": "test.csv"}}


def test_rows_of_unknown_or_blank_groups_get_their_own_sheet(write_scoring_config):
    config = write_scoring_config("{group}.csv", extra_yaml="by: g", output="out/{group}.json")
    Path("new.csv").write_text("ref,x,g\nfirst,10,a\nsecond,11,mars\nthird,12,\n")
    assert run_and_get_statuses(config) == ["written"] * 3
    assert run_and_get_statuses(config) == ["up to date"] * 3
    Path("_ungrouped.csv").unlink()
    assert run_and_get_statuses(config).count("written") == 1
    header, *rows = read_csv_rows("_ungrouped.csv")
    assert [row[:4] for row in rows] == [["second", "11", "mars", ""], ["third", "12", "", ""]]
    assert rows[0][-1] == "No prediction: no report is for this row's g."
    Path("new.csv").write_text("ref,x,g\nfirst,10,a\nsecond,11,b\n")
    reportgen.run(config)
    assert read_csv_rows("_ungrouped.csv") == [header]


def test_analyze_saves_ungrouped_rows_only_if_there_are_any(write_scoring_config):
    predict = {"path": "new.csv", "save": "{group}.xlsx"}
    reportgen.analyze(DATA, "y ~ x", by="g", predict=predict)
    assert not Path("_ungrouped.xlsx").exists()
    reportgen.analyze(DATA, "y ~ x", by="g", where="g != 'b'", predict=predict)
    assert [row[0] for row in read_xlsx_rows("_ungrouped.xlsx")] == ["ref", "12"]


@pytest.mark.parametrize("path", ["new.xlsx", "new*.xlsx"])
def test_xlsx_preserves_number_formats(write_scoring_config, path):
    formats = [["0.0%", '"$"#,##0.00', "d mmm yyyy"], ["0%", "General", "mm-dd-yy"]]
    values = [[0.045, 1200.5, datetime(2024, 3, 1)], [0.5, 7.25, datetime(2024, 4, 2)]]
    book = openpyxl.Workbook()
    for row in (["Listings"], [], ["rate", "cost", "when", "x"]):
        book.active.append(row)
    for row, row_formats in zip(values, formats, strict=True):
        book.active.append([*row, 10])
        for cell, number_format in zip(book.active[book.active.max_row], row_formats, strict=False):
            cell.number_format = number_format
    book.save("new.xlsx")
    reportgen.run(write_scoring_config("scored.xlsx", path))
    cells = openpyxl.load_workbook("scored.xlsx").active["A2:C3"]
    assert [[cell.number_format for cell in row] for row in cells] == formats
    assert [[cell.value for cell in row] for row in cells] == values


def test_xlsx_rejects_more_columns_than_excel_holds():
    sheet = UserSheet((SheetColumn("v", np.ones(1)),) * 16_385, np.ones(1, int))
    with pytest.raises(reportgen.ReportError, match=r"16,384\. Save the rows as \.csv"):
        user_sheet.render_sheet_xlsx(sheet, datetime(2024, 3, 1))
