"""Multi-row headers, second tables, short rows, and the settings for a table's row range."""

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from reportgen.config.sources import DataSource
from reportgen.data import limits
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_table
from reportgen.errors import ReportError
from reportgen.formula.names import NameResolver
from tests.data.reading import get_contents, join_notices, read_path

Y = [4.5, 7.25, 3.1, 9.4, 6.6, 5.2]
X = [12, 31, 17, 44, 23, 19]


def format_rows(row_template):
    return "".join(
        row_template.format(n=n + 1, y=y, x=x) + "\n"
        for n, (y, x) in enumerate(zip(Y, X, strict=True))
    )


def format_import_ids(column_count):
    return ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(column_count)) + "\n"


DEVICE_LINE = '"TOA5","Mast","CR1000","E41","CR1000.Std.30","CPU:mast.CR1","2222","Hourly"\n'
EXPORTS = {
    "Qualtrics": "StartDate,Status,Duration (in seconds),Email,y,x,Q3,Q4,Q5\n"
    + 'Start Date,Response Type,Duration (in seconds),Email,"How much,\nin all?",Age,Why,Why,Or\n'
    + format_import_ids(9)
    + format_rows("2024-03-0{n} 10:00:00,IP Address,{n}7,,{y},{x},,,"),
    "SurveyMonkey": "Respondent ID,Start Date,Email,y,Pets,,,x\n"
    + ",,,Open-Ended Response,Cat,Dog,Other (please specify),Response\n"
    + format_rows("1180{n}3,2024-03-0{n},,{y},Cat,,,{x}"),
    "TOA5": DEVICE_LINE
    + '"TIMESTAMP","RECORD","y","x"\n"TS","RN","Deg C","%"\n"","","Avg","Smp"\n'
    + format_rows('"2024-06-01 0{n}:00:00",{n},{y},{x}'),
    "TOA5 without units, as wide as its device line": DEVICE_LINE
    + '"TIMESTAMP","RECORD","y","x","a","b","c","d"\n"TS","RN","","","","","",""\n'
    + '"","","Avg","Avg","Avg","Avg","Avg","Avg"\n'
    + format_rows('"2024-06-01 0{n}:00:00",{n},{y},{x},1,2,3,"NAN"'),
    "HOBO": '"Plot Title: Creek"\n"#","Date Time, GMT-07:00","y","x","Coupler (LGR S/N: 1)",'
    + '"Stopped (LGR S/N: 1)","End Of File (LGR S/N: 1)"\n'
    + format_rows("{n},11/23/23 0{n}:30:00 AM,{y},{x}").replace("12\n", "12,Logged,,\n"),
    "station": "Northtown\nLocation 5078E 1767N, Lat 51.4 Lon -0.4, 25 m amsl\n"
    + "Estimated data is marked with a * after the value.\n"
    + "   yyyy  mm      y      af       x\n              degC    days      mm\n"
    + format_rows("   1948{n:4}{y:7}     ---{x:8}").replace("19\n", "19  Provisional\n"),
    "buoy": "#YY  MM    y  x  TIDE\n#yr  mo  m/s  m    ft\n"
    + format_rows("2024 0{n} {y:4} {x}    MM"),
    "a remark on every row": "    y    x\n" + format_rows("{y:5}{x:5}  checked"),
    "remarks": "    y    x\n" + format_rows("{y:5}{x:5}").replace("31\n", "31  (new gauge, 2 m)\n"),
}


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
def test_unedited_exports_are_read(tmp_path, text):
    (path := tmp_path / "data.txt").write_text(text)
    dataset = open_table(DataSource(path=path)).read({"y": ColumnSpec(), "x": ColumnSpec()})
    assert get_contents(dataset) == {"y": Y, "x": X}


def test_description_rows_supply_labels_and_units(read_content):
    assert read_content(EXPORTS["Qualtrics"]).columns["y"].label == "How much, in all?"
    assert read_content(EXPORTS["station"]).columns["y"].unit == "degC"
    logger_column = read_content(EXPORTS["TOA5"]).columns["y"]
    assert (logger_column.unit, logger_column.label) == ("Deg C", None)


def test_spanning_name_is_joined_with_its_items(tmp_path):
    (path := tmp_path / "data.csv").write_text(
        "id,Rate these,\n,Pay,Hours\n" + format_rows("R{n},{y},{x}")
    )
    table = open_table(DataSource(path=path))
    assert table.headers == ("id", "Rate these: Pay", "Rate these: Hours")
    assert get_contents(table.read({"Hours": ColumnSpec()})) == {"Hours": X}
    names = NameResolver(table.headers, aliases=table.aliases, formula="pay ~ .")
    assert names.visible_names == ("id", "Pay", "Rate these: Hours")
    assert names.resolve("Rate these: Pay") == "Pay"
    mixed = NameResolver(table.headers, aliases=table.aliases, formula="Pay ~ Rate these: Hours")
    assert mixed.visible_names == names.visible_names


def test_unnamed_column_has_positional_alias(read_content):
    text = ",,x\n" + format_rows("R{n},{y},{x}")
    assert get_contents(read_content(text, {"column2": ColumnSpec()})) == {"x": X, "column2": Y}


def read_with_suggested_setting(read, content, **settings):
    """Expect an error, then return the table that is read with the setting that it suggests."""
    with pytest.raises(ReportError) as exc_info:
        read(content, **settings)
    suggested_settings = {key: value for (_, key), value in exc_info.value.setting.items()}
    for key, value in suggested_settings.items():
        assert f"{key}: {value}".replace("'", "") in exc_info.value.message
    return get_contents(read(content, **settings, **suggested_settings))


FIRST_TABLE = "month,y,x\n" + format_rows("M-0{n},{y},{x}")
SECOND_TABLES = {
    "same header": "\nmonth,y,x\nA,5,20\nB,6,21\n",
    "title and header": "Yearly,,\nmonth,y,x\nA,5,20\nB,6,21\n",
    "another header": "\nyear,mean y,mean x\n2001,5,20\n2002,6,21\n",
    "a wider table": "\nyear,a,b,c,d\n" + format_rows("200{n},{y},{x},{n},7"),
    "title alone": "\nYearly\nA,5,20\nB,6,21\n",
    "no header, larger": "\nM-11,50,200\nM-12,61,210\n",
    "no header, other dates": "\n2001,5,20\n2002,6,21\n",
}


@pytest.mark.parametrize("second", SECOND_TABLES.values(), ids=SECOND_TABLES)
def test_second_table_raises_error_that_suggests_last_row(read_content, second):
    assert read_with_suggested_setting(read_content, FIRST_TABLE + second)["y"] == Y


@pytest.mark.parametrize("second", ["same header", "title and header", "title alone"])
def test_last_row_can_include_both_tables(read_content, second):
    text = FIRST_TABLE + SECOND_TABLES[second]
    assert get_contents(read_content(text, last_row=text.count("\n")))["y"] == [*Y, 5, 6]


def test_second_table_with_reordered_columns_is_rejected(read_content):
    with pytest.raises(ReportError, match="another order"):
        read_content(FIRST_TABLE + "\nmonth,x,y\nA,20,5\n", last_row=10)


def test_first_row_selects_nearest_header_above(read_content):
    text = FIRST_TABLE + SECOND_TABLES["a wider table"]
    assert get_contents(read_content(text, first_row=11, last_row=13))["a"] == Y[1:4]
    assert get_contents(read_content(FIRST_TABLE, first_row=4))["y"] == Y[2:]


def test_row_range_applies_beyond_first_block(read_content, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1024)
    text = "y,g\n" + "".join(f"{n}.5,a\n" for n in range(2000))
    assert get_contents(read_content(text, first_row=902, last_row=1701))["y"] == [
        n + 0.5 for n in range(900, 1700)
    ]
    assert len(read_with_suggested_setting(read_content, text + "\ny,g\n1,a\n2,b\n")["y"]) == 2000


def test_row_range_applies_to_parquet(tmp_path):
    pd.DataFrame({"y": Y}).to_parquet(path := tmp_path / "data.parquet")
    assert get_contents(read_path(path, first_row=2, last_row=4)) == {"y": Y[1:4]}


@pytest.mark.parametrize("row_template", ["{y},{x}", "{y:7} {x:5}", "{y};{x}"])
def test_file_without_header_requires_names(read_content, row_template):
    text = "# Station 5\n#\n" + format_rows(row_template)
    assert get_contents(read_content(text, names=["y", "x"])) == {"y": Y, "x": X}
    assert read_with_suggested_setting(read_content, format_rows(row_template)) == {
        "column1": Y,
        "column2": X,
    }


def test_short_rows_are_padded_with_missing_values(read_content):
    assert read_with_suggested_setting(
        read_content, FIRST_TABLE.replace(",31", "").replace(",44", "")
    )["x"][1:4] == [
        None,
        17,
        None,
    ]
    assert get_contents(read_content("y,x,note\n1,2\n3,5,late\n4,9\n"))["x"] == [2, 5, 9]


def write_workbook(path, cells, hidden=()):
    workbook = openpyxl.Workbook()
    for row in cells:
        workbook.active.append(row)
    for row in hidden:
        workbook.active.row_dimensions[row].hidden = True
    workbook.save(path)
    return path.read_bytes()


def test_layout_detection_applies_to_worksheets(read_content, tmp_path):
    data, path = list(zip(Y, X, strict=True)), tmp_path / "made.xlsx"
    two_tables = write_workbook(
        path, [("y", "x"), *data, (), ("Yearly",), ("y", "x"), (5, 20), (6, 21)]
    )
    assert read_with_suggested_setting(read_content, two_tables, name="data.xlsx") == {
        "y": Y,
        "x": X,
    }
    assert (
        get_contents(read_content(write_workbook(path, data), names=["y", "x"], first_row=2))["y"]
        == Y[1:]
    )
    dataset = read_content(write_workbook(path, [("y", "x"), *data], hidden=[3, 4]))
    assert get_contents(dataset)["y"] == Y
    assert "hidden or filtered out in the sheet were read too (rows 3 and 4)" in join_notices(
        dataset
    )


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_uncalculated_formula_fails_only_its_column(tmp_path, writer):
    path = tmp_path / "data.xlsx"
    frame = pd.DataFrame({"y": Y, "twice": [f"=2*A{n + 2}" for n in range(6)]})
    frame.to_excel(path, index=False, engine=writer)
    table = open_table(DataSource(path=path))
    assert get_contents(table.read({"y": ColumnSpec()})) == {"y": Y}
    with pytest.raises(ReportError, match=r"xlsx:2: .* formula with no stored value"):
        table.read({"twice": ColumnSpec()})


def test_formula_cell_is_read_as_cached_value(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "data.xlsx") as workbook:
        worksheet = workbook.add_worksheet()
        worksheet.write(0, 0, "y")
        for row, y in enumerate([0, *Y], 1):
            worksheet.write_formula(row, 0, f"={y}", value=y)
    assert get_contents(read_path(path)) == {"y": [0, *Y]}
