import bz2
import gzip
import hashlib
import io
import json
import lzma
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from reportgen.config.sources import DataSource
from reportgen.data import limits
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_frame, open_table
from reportgen.errors import ReportError
from tests.data.reading import get_contents, get_values, join_notices, read_path, read_table

TABLE = {"y": [1.137, None, 4.25], "x": [10, 30, 20], "g": ["north", "south", "north"]}
CSV = pd.DataFrame(TABLE).to_csv(index=False).encode()
WRITERS = {
    "a.xlsx": lambda frame, path: frame.to_excel(path),
    "a.parquet": lambda frame, path: frame.set_index("x").to_parquet(path),
    "b.parquet": lambda frame, path: frame.convert_dtypes().set_axis([7, 2, 5]).to_parquet(path),
    "a.feather": lambda frame, path: frame.to_feather(path),
    "a.dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "a.sav": lambda frame, path: pyreadstat.write_sav(frame, path),
    "a.xpt": lambda frame, path: pyreadstat.write_xport(frame, path),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.dta.zip": lambda frame, path: frame.to_stata(path, write_index=False),
    "a.xls": lambda frame, path: frame.to_csv(path, sep="\t"),
} | {
    f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
    for orient in ("records", "columns", "split", "index")
}


def make_zip(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def serialize_workbook(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def make_ods(rows):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = (
        f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="Data">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    parts = {"META-INF/manifest.xml": "<manifest/>", "content.xml": content}
    return make_zip(mimetype="application/vnd.oasis.opendocument.spreadsheet", **parts)


def make_ods_row(rows=1, columns=1, value='"float" office:value="2"'):
    return (
        f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell '
        f'table:number-columns-repeated="{columns}" office:value-type={value}/></table:table-row>'
    )


@pytest.mark.parametrize("name", WRITERS)
def test_formats_yield_identical_tables(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](pd.DataFrame(TABLE), path)
    dataset = read_path(path)
    assert get_contents(dataset) == TABLE
    assert (dataset.name, dataset.sha256) == (
        name,
        hashlib.sha256(path.read_bytes()).hexdigest(),
    )


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"a.xls", "a.xpt"}))
def test_truncated_file_is_rejected(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](pd.DataFrame(TABLE), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ReportError, match=name):
        read_path(path)


@pytest.mark.parametrize(
    "compressed",
    [
        bz2.compress(CSV),
        lzma.compress(CSV),
        make_zip(**{"d/a.csv": CSV, "__MACOSX/._a": "", "README": ""}),
    ],
    ids=["bz2", "xz", "zip"],
)
def test_compressed_file_is_decompressed(read_content, compressed):
    assert get_contents(read_content(compressed)) == TABLE


@pytest.mark.parametrize("delimiter", [":", "~", "^", "¦", "\x01", "\x1f"])
def test_rare_delimiter_is_detected(read_content, delimiter):
    assert get_contents(read_content(CSV.decode().replace(",", delimiter))) == TABLE


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("'north, upper'", "north, upper"),
        (r"'O\'Brien, J'", "O'Brien, J"),
        (r'"the \"old\" mill"', 'the "old" mill'),
        (r"the \"old\" mill", 'the "old" mill'),
        (r'"size 5\""', 'size 5"'),
        (r'"C:\data\"', "C:\\data\\"),
        (r'"{""a"":""x\""y""}"', r'{"a":"x\"y"}'),
    ],
)
def test_quote_and_escape_characters_are_detected(read_content, cell, expected):
    other = "'south'" if cell.startswith("'") else "south"
    dataset = read_content(f"y,g,x\n1.5,{cell},10\n2.25,{other},30\n7.5,{other},25\n")
    assert get_contents(dataset)["g"] == [expected, "south", "south"]


def test_archive_with_two_tables_is_rejected(read_content):
    with pytest.raises(ReportError, match='"a" and "b"'):
        read_content(make_zip(a=CSV, b=CSV))


def test_missing_file_error_suggests_closest_name(tmp_path):
    (tmp_path / "sales.csv").touch()
    with pytest.raises(ReportError, match=r'not found. Did you mean "sales.csv"'):
        read_path(tmp_path / "sale.csv")


def test_file_modified_after_opening_is_rejected(tmp_path):
    path = tmp_path / "data.csv"
    path.write_bytes(CSV)
    table = open_table(DataSource(path=path))
    path.write_bytes(CSV + b"1,2,west\n")
    with pytest.raises(ReportError, match="changed"):
        read_table(table)


def test_csv_reader_imports_no_other_format_library(tmp_path):
    path = tmp_path / "data.csv"
    path.write_bytes(CSV)
    code = (
        "import sys; from tests.data.reading import read_path; read_path(sys.argv[1]); "
        "print(*{'sqlalchemy', 'pyreadstat', 'python_calamine'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", code, path], capture_output=True, check=True)
    assert run.stdout.strip() == b""


class TestWorkbooks:
    rows = (["y", "x", "g"], *map(list, zip(*TABLE.values(), strict=True)))

    def test_sheet_with_table_is_selected(self, read_content):
        book = make_workbook(Old=[["y"], [1]], About=[["Read me"], ["Made in May"]], Data=self.rows)
        book["Old"].sheet_state = "hidden"
        dataset = read_content(serialize_workbook(book))
        assert get_contents(dataset) == TABLE
        assert '"Data"' in join_notices(dataset)
        assert (
            get_contents(read_content(serialize_workbook(book), sheet=1))
            == get_contents(read_content(serialize_workbook(book), sheet="old"))
            == {"y": [1]}
        )
        with pytest.raises(ReportError, match='Did you mean "Data"'):
            read_content(serialize_workbook(book), sheet="Dat")

    def test_mixed_cell_types_are_parsed(self, read_content):
        rows = [
            ["y", 2020, "day"],
            [1.137, "#DIV/0!", date(2024, 1, 20)],
            ["2,5", 0.045, "2024-01-22"],
            [3, "n/a", datetime(2024, 1, 21, 12)],
        ]
        expected = {"y": [1.137, 2.5, 3], "2020": [None, 0.045, None], "day": [0, 2, 1.5]}
        assert get_contents(read_content(serialize_workbook(make_workbook(Data=rows)))) == expected

    def test_partially_converted_dates_are_rejected(self, read_content):
        rows = [["y", "day"], [1, date(2024, 3, 1)], [2, "14/01/2024"], [4, date(2024, 5, 2)]]
        with pytest.raises(ReportError, match="swapped"):
            read_content(serialize_workbook(make_workbook(Data=rows)))

    def test_merged_cell_fills_its_rows(self, read_content):
        book = make_workbook(Data=[["g", "y"], ["north", 1], [None, 2], ["south", 4], [None, 9]])
        book["Data"].merge_cells("A2:A3")
        assert get_contents(read_content(serialize_workbook(book)))["g"] == [
            "north",
            "north",
            "south",
            None,
        ]

    def test_error_includes_row_number(self, read_content):
        rows = [["Title"], [], ["y", "x"], [1, 2], ["oops", 3], [4, 5]]
        with pytest.raises(ReportError, match=r'a.xlsx:5: Column "y", row 2'):
            read_content(serialize_workbook(make_workbook(Data=rows)), name="a.xlsx")

    def test_ods_repeated_rows_are_expanded(self, read_content):
        name = make_ods_row(value='"string" office:string-value="y"')
        assert get_contents(read_content(make_ods(name + make_ods_row(3)))) == {"y": [2, 2, 2]}


def test_spss_variable_and_value_labels_are_applied(tmp_path):
    frame = pd.DataFrame({"dose": [3.0, 1, 2], "age": [40.0, 99, 35], "sex": ["m", "f", "m"]})
    labels = {
        "dose": {1: "low", 2: "medium", 3: "high"},
        "age": {99: "Refused"},
        "sex": {"m": "Male", "f": "Female"},
    }
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(
        frame, path, column_labels={"age": "Age in years"}, variable_value_labels=labels
    )
    dataset = read_path(path)
    assert dataset.columns["dose"].levels == ("low", "medium", "high")
    assert get_contents(dataset)["sex"] == ["Male", "Female", "Male"]
    assert (get_values(dataset.columns["age"]), dataset.columns["age"].label) == (
        [40, 99, 35],
        "Age in years",
    )
    assert "99 = Refused" in join_notices(dataset)
    dataset = read_path(path, {"dose": ColumnSpec("numeric")}, missing=["Refused"])
    assert (get_contents(dataset)["dose"], get_contents(dataset)["age"]) == (
        [3, 1, 2],
        [40, None, 35],
    )


def test_json_is_flattened_and_validated(read_content):
    records = [{"y": 1, "at": {"x": "2.5"}}, {"y": "n/a"}]
    expected = {"y": [1, None], "at.x": [2.5, None]}
    assert (
        get_contents(read_content(json.dumps({"count": 2, "rows": records}), name="a.json"))
        == expected
    )
    for text, message in [
        ('[{"y": 1, "y": 2}]', "More than one"),
        ('{"y": 1}\n{"y": }', "a.json:2: This is not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("[1, 2]", "not a table"),
    ]:
        with pytest.raises(ReportError, match=message):
            read_content(text, name="a.json")


class TestFrames:
    def test_dtypes_are_converted(self):
        frame = pd.DataFrame(
            {
                0: np.array([100, 120], np.int8),
                "money": [Decimal("1.10"), None],
                "count": pd.array([1, pd.NA], "Int64"),
                "flag": [True, False],
                "size": pd.Categorical(["small", "big"], ["small", "NA", "big"]),
                "at": [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, 12, tzinfo=UTC)],
                "mixed": [1, "2.5"],
                "key": [2**60, 2**60 + 1],
            },
            index=pd.Index([2001, 2002], name="year"),
        )
        before = frame.copy()
        dataset = read_table(open_frame(frame, DataSource()), {"key": ColumnSpec("group")})
        assert get_contents(dataset) == {
            "year": [2001, 2002],
            "0": [100, 120],
            "money": [1.1, None],
            "count": [1, None],
            "flag": ["TRUE", "FALSE"],
            "size": ["small", "big"],
            "at": [0, 1.5],
            "mixed": [1, 2.5],
            "key": [str(2**60), str(2**60 + 1)],
        }
        assert dataset.columns["size"].levels == ("small", "NA", "big")
        assert dataset.columns["0"].values.dtype == np.float64
        pd.testing.assert_frame_equal(frame, before)

    def test_hash_depends_on_content(self):
        def hash_frame(**changes):
            return read_table(open_frame(pd.DataFrame(TABLE | changes), DataSource())).sha256

        assert hash_frame() == hash_frame()
        assert (
            len(
                {
                    hash_frame(),
                    hash_frame(x=[10, 30, 21]),
                    hash_frame(g=["north", "north", "south"]),
                }
            )
            == 3
        )

    def test_prediction_rows_are_not_dropped_as_totals(self):
        frame = pd.DataFrame({"a": ["1", "2", "3", "6"], "b": ["10", "20", "30", "60"], "c": None})
        dataset = read_table(open_frame(frame, DataSource()), {"c": ColumnSpec("categorical")})
        assert get_contents(dataset) == {"a": [1, 2, 3, 6], "b": [10, 20, 30, 60], "c": [None] * 4}


class TestLimits:
    @pytest.mark.parametrize(
        "compress",
        [gzip.compress, lambda b: make_zip(a=b), lambda b: make_zip(**{"xl/workbook.xml": b})],
        ids=["gzip", "zip", "xlsx"],
    )
    def test_compression_bomb_is_rejected(self, read_content, compress):
        with pytest.raises(ReportError, match="unpacks to more"):
            read_content(compress(b"0,0\n" * 17 * limits.MIB))

    def test_oversized_sheet_extent_is_rejected(self, read_content):
        book = make_workbook(Data=[["y"], [1]])
        book["Data"]["XFD1048576"] = 1
        with pytest.raises(ReportError, match="limit"):
            read_content(serialize_workbook(book))

    def test_oversized_ods_repeat_count_is_rejected(self, read_content):
        with pytest.raises(ReportError, match="limit"):
            read_content(make_ods(make_ods_row(1_000_000, 16_000)))

    def test_oversized_line_is_rejected(self, read_content):
        with pytest.raises(ReportError, match="line is longer"):
            read_content(b"1," * 4 * limits.MIB)

    def test_excess_columns_are_rejected(self, read_content):
        with pytest.raises(ReportError, match="50,000 columns"):
            read_content("a," * 60_000 + "\n" + "1," * 60_000)
