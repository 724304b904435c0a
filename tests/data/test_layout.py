"""Locating a table among titles, notes and totals, in files with different dialects."""

import gzip
import pickle
import random

import pandas as pd
import pytest

from reportgen.config.sources import DataSource
from reportgen.data import limits
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_table
from reportgen.errors import ReportError
from tests.data.reading import get_contents, join_notices
from tests.parameters import mark_slow

HEADER = "g,y,x\n"
ROWS = "north,1.5,10\nsouth,2.25,30\nnorth,4,20\nwest,8.5,70\n"
TABLE = {"g": ["north", "south", "north", "west"], "y": [1.5, 2.25, 4, 8.5], "x": [10, 30, 20, 70]}
CLEAN = HEADER + ROWS

EQUIVALENT_FILES = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "pipes": CLEAN.replace(",", " | "),
    "colons": CLEAN.replace(",", ":"),
    "spaces and decimal commas": CLEAN.replace(",", "   ").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "padded quotes": 'y, x, g\n1.5, 10, "north"\n2.25, 30, "south"\n4, 20, north\n8.5, 70, "west"',
    "single quotes": "'g','y','x'\n'north',1.5,10\n'south',2.25,30\n'north',4,20\n'west',8.5,70\n",
    "trailing commas": HEADER + ROWS.replace("\n", ",\n"),
    "trailing commas throughout": CLEAN.replace("\n", ",,\n"),
    "row names": HEADER + "".join(f"r{n},{row}\n" for n, row in enumerate(ROWS.split())),
    "shuffled row names": HEADER
    + "".join(f'"{n}",{r}\n' for n, r in zip("7295", ROWS.split(), strict=True)),
    "saved index": "Unnamed: 0,g,y,x\n" + "".join(f"{n},{r}\n" for n, r in enumerate(ROWS.split())),
    "title": "Yields, by site, in spring\n\n" + CLEAN,
    "wide title": "Yields, by site, in spring\n" + CLEAN,
    "metadata": "Station,Alpha\nYear,2024\nExported,2024-05-01\n\n" + CLEAN,
    "comments": "# made by a logger\n" * 80 + CLEAN.replace("west", "# moved\nwest"),
    "grouped header": ",Measured,\n" + CLEAN,
    "units": HEADER + ",kg,m/s\n" + ROWS,
    "units that are dashes": HEADER + ",-,-\n" + ROWS,
    "types": HEADER + "STRING,DOUBLE,INT\n" + ROWS,
    "descriptions": HEADER + "Site of the plot,Dry mass,Wind speed\n" + ROWS,
    "blank rows": CLEAN.replace("\nsouth", "\n\n,,\n , ,\nsouth") + ",,\n\n",
    "repeated header": CLEAN.replace("west", HEADER + "west"),
    "notes": CLEAN + "\nSource: survey, 2023\nFigures are provisional, and may, in time, change\n",
    "row count": CLEAN + "(4 rows)\n",
    "total": CLEAN + "Total,16.25,130\nSource: survey\n",
    "stale total": CLEAN + "Total,20,170\n",
    "unlabelled total": CLEAN + ",16.25,130\n",
    "summaries": CLEAN + "\nMean,4.06,32.5\nMax,8.5,70\nSD,3.14,26.3\n",
    "summaries of other kinds": CLEAN + "Mean,4.06,32.5\nSE,1.57,13.1\n% of total,12,40\n",
    "numbers in a preamble": "alpha,0.05,1\nbeta,2,4\n\n" + CLEAN,
    "title of single words": "Yields,spring,final\n" + CLEAN,
    "NUL padding": CLEAN.replace("west", "west\0"),
    "subtotals of one row": CLEAN.replace("west", "A total,7.75,60\nwest") + "B total,8.5,70\n",
    "total first": HEADER + "Total,16.25,130\n" + ROWS,
    "subtotals": CLEAN.replace("north,4", "Subtotal,3.75,40\nnorth,4") + "Subtotal,12.5,90\n",
    "Markdown": "|g|y|x|\n|---|---|---|\n"
    + "".join(f"|{r}|\n" for r in ROWS.split()).replace(",", "|"),
}


@pytest.mark.parametrize("content", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_layout_variants_give_same_table(read_content, content):
    dataset = read_content(content)
    assert get_contents(dataset) == TABLE
    assert dataset.row_numbers.tolist() == [1, 2, 3, 4]


def test_preamble_as_wide_as_table_is_skipped(read_content):
    assert get_contents(read_content("Site,Alpha\nYear,2024\n\ng,y\na,1\nb,2\n"))["y"] == [1, 2]
    assert get_contents(read_content("g,y\nc,7\n\ng,y\na,1\nb,2\n", last_row=6))["y"] == [7, 1, 2]


def test_invisible_characters_are_removed_from_names(read_content):
    assert list(read_content("dry\xa0mass,wi\u200bnd\n1,2\n3,5\n").columns) == ["dry mass", "wind"]


def test_skipped_rows_are_reported_in_notices(read_content):
    dataset = read_content(
        "Yields\n" + HEADER + ",(kg),(m)\n" + ROWS + "Sum,16.25,130\nSource: survey\n"
    )
    for expected in ("Yields", "(kg)", "total", "Source"):
        assert expected in join_notices(dataset)
    assert dataset.columns["y"].unit == "kg"
    assert get_contents(pickle.loads(pickle.dumps(dataset))) == TABLE


@pytest.mark.parametrize(
    "text",
    [
        "a,b,y\n-1,-1,4\n1,-1,7\n-1,1,5\n1,1,12\n0,0,7\n",
        "a,b,y\n10,1,4\n30,1,7\n10,3,5\n30,3,12\n20,2,7\n",
        "a,b,y\n1,0,4\n0,1,7\n0,0,5\n0,0,12\n0,0,3\n0,0,4\n1,1,9\n",
        "a,b,y\n1,2,5\n2,4,3\n3,6,8\n6,12,9\n",
        "g,y\nGood,1\nAverage,2\nPoor,3\nAverage,2\n",
        "g,y,x\nShell,5,7\nTotal,4.5,6\nBP,4,9\nEni,3,2\n",
        "g,y,x\nPeru,1,2\nChad,3,5\nZambia,,\n",
        "g,y,x\nPeru,NA,NA\nChad,3,5\nMali,4,7\n",
        "g,y,x\n#1,1,2\n#2,3,5\n# 3,4,9\n",
        "g,y\nAnn,1\nBob,3\nMax,4\nEve,2\nN,2\nIda,5\n",
        "g,y,x\nBanks,5,7\nFood,4,9\nOil,3,2\nMedia,9,1\n",
        "g,y\nAnn,5\nBob,3\nEve,4\nMax,5\n",
        "g,y\nSource A,1\nSource B,3\nNote,9\n",
        "g,h\nred,big\nblue,small\nred,small\n",
        "g,2019,2020\nPeru,1,2\nChad,3,5\n",
        "y\n1,5\n2,5\n3,25\n",
    ],
)
def test_observations_resembling_totals_or_notes_are_kept(read_content, text):
    assert len(read_content(text)) == text.count("\n") - 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "data.csv: The file is empty"),
        ("\n \n", "empty"),
        (HEADER, "no rows"),
        (ROWS, "not with column names"),
        (CLEAN.replace("2.25", "2,25"), "data.csv:3: Line 3 has 4 fields"),
        (CLEAN.replace("2.25,30", "2,25,").replace("70", ""), "Line 3 has 4 fields"),
        (CLEAN.replace("2.25,", ""), "Line 3 has 2 fields"),
        ("a,b\n10,5,2\n20,25,3\n30,5,4\n", "Line 2 has 3 fields"),
        ("a,b\n1,5,2\n1,25,3\n2,5,4\n", "Line 2 has 3 fields"),
        ("year,pay\n2001,1,200\n2002,2,300\n2003,3,100\n", "Line 2 has 3 fields"),
        ("land,pay\nPeru,1,200\nChad,2,300\nMali,3,100\n", "Line 2 has 3 fields"),
        (CLEAN + "Total,16.25,130\nPer head,0.2,1.3\n", "numbers below the total"),
        ('y,x,g\n1,2,"a\n3,4,b\n5,6,c\n', "data.csv:2: A quotation mark"),
        ('y,x,g\n1,2,a\n3,4,"\n5,6,"\n7,8,b\n', "data.csv:3: A quotation mark"),
        (HEADER + "east,n.d.,n.d.\n" + ROWS, 'row 1: "n.d."'),
        (HEADER + "east,<5,<1\n" + ROWS, 'row 1: "<5"'),
        ("y,g\n1,a\n2,b\n3,a\n4.5 approx,b\n", '"4.5 approx"'),
        ("y,g\nabout 5%,c\n2,b\n3,a\n4,b\n", '"about 5%"'),
        ("Site name,Dry mass\na,pending\nb,2\na,3\nb,4\n", 'row 1: "pending"'),
        (CLEAN + "Total,4.5,41\n", "totals: keep"),
        ("y,x,x\n1,2,3\n4,5,6\n", 'More than one column is named "x"'),
        ("y x z\n1 2 3\n4 5\n6 7 8\n10 11 12\n", "Line 3"),
        (b"\0\1\2\3" * 20, "neither text"),
    ],
)
def test_malformed_table_raises_expected_message(read_content, text, message):
    with pytest.raises(ReportError, match=message):
        read_content(text)


def test_declared_level_is_not_treated_as_total(read_content):
    text = "sex,y\nmale,1\nfemale,2\nTotal,3\nmale,4\nfemale,6\nTotal,10\n"
    assert get_contents(read_content(text))["y"] == [1, 2, 4, 6]
    assert len(read_content(text, {"sex": ColumnSpec(levels=("male", "female", "Total"))})) == 6


@pytest.mark.parametrize("label", ["Total", "Total knee", "Subtotal"])
@pytest.mark.parametrize("size", [12, 60, 600])
@pytest.mark.parametrize("seed_count", [2, mark_slow(10)])
def test_level_named_like_total_is_kept(read_content, label, size, seed_count):
    for rng in map(random.Random, range(seed_count)):
        rows = [
            f"{rng.choice([label, 'Partial'])},{rng.randint(0, 1)},{rng.randint(1, 5)}\n"
            for _ in range(size)
        ]
        assert len(read_content(HEADER + "".join(rows))) == size
        assert len(read_content(HEADER + "".join(sorted([*rows, f"{label},,\n"])))) == size + 1


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", ",32.5,260\n,4.06,32.5\n"),
        ("", ",4.06,32.5\n,32.5,260\n"),
        ("", ",4.06,32.5\n,2.91,24.3\n"),
    ],
)
def test_unlabelled_summary_rows_are_dropped(read_content, above, below):
    dataset = read_content(HEADER + above + 2 * ROWS + below)
    assert get_contents(dataset)["y"] == 2 * TABLE["y"]
    assert "Totals" in join_notices(dataset)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize(
    "columns",
    [
        {"g": ["Asia", "Europe", "Asia"], "day": ["d2024-01-01", "d2024-01-02", "d2024-01-09"]},
        {"g": ["San Jose", "New York", "New York"], "x": [1.5, 2.5, 3.5]},
        {"x": [1.5, 2.5, 3.5], "g": ["Oslo", "San Jose", "San Jose"]},
    ],
)
def test_dataframe_to_string_output_round_trips(read_content, columns, index):
    table = {"y": [98, 64, 7]} | columns
    assert get_contents(read_content(pd.DataFrame(table).to_string(index=index))) == table


def test_errors_in_unused_columns_are_ignored(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("y,x,x,z\n1,2,3,4\n5,6,7,oops\n8,9,1,2\n")
    table = open_table(DataSource(path=path))
    assert get_contents(table.read({"y": ColumnSpec()})) == {"y": [1, 5, 8]}
    failed = [
        name
        for name, result in table.infer_all_columns().items()
        if isinstance(result, ReportError)
    ]
    assert failed == ["x", "z"]


def test_fixed_width_cells_can_contain_spaces_or_be_blank(read_content):
    text = (
        "Census extract\n\n"
        "City          Unit cost  Size\n"
        "------------  ---------  ----\n"
        "New York            1.5    10\n"
        "Oslo                       20\n"
        "San Luis Rey       12.5     5\n"
    )
    assert get_contents(read_content(text)) == {
        "City": ["New York", "Oslo", "San Luis Rey"],
        "Unit cost": [1.5, None, 12.5],
        "Size": [10, 20, 5],
    }


def test_header_row_delimiter_and_encoding_are_applied_and_validated(read_content):
    assert get_contents(read_content("1,2\n5,6\n7,9\n", header_row=1)) == {"1": [5, 7], "2": [6, 9]}
    assert get_contents(read_content("a::b\n5::6\n", delimiter="::")) == {"a": [5], "b": [6]}
    assert get_contents(read_content("вес,y\n5,6\n".encode("cp1251"), encoding="cp1251"))[
        "вес"
    ] == [5]
    assert "encoding" in join_notices(read_content("Coût €,y\n5,6\n".encode("cp1252")))
    for settings in ({"header_row": 99}, {"encoding": "klingon"}, {"delimiter": '"'}):
        with pytest.raises(ReportError, match=next(iter(settings))):
            read_content(CLEAN, **settings)


class TestManyBlocks:
    """Rows after the sampled ones are parsed as they would be in a small file."""

    rows = tuple(f"{n}.5,{n % 7},site{n % 3}" for n in range(1000))

    @pytest.fixture(autouse=True)
    def small_block_size(self, monkeypatch):
        monkeypatch.setattr(limits, "BLOCK_BYTES", 1024)

    def make_text(self, index, row, end=""):
        return "\n".join(["y,x,g", *self.rows[:index], row, *self.rows[index + 1 :], end])

    @pytest.mark.parametrize(
        ("row", "expected"),
        [
            ("NA,1,site0", None),
            ("nan,1,site0", None),
            ('"1,234.5",1,site0', 1234.5),
            ('\n,,\n7,1,"two\nlines"', 7),
            ("7,1,café".encode("cp1252").decode("latin-1"), 7),
        ],
    )
    def test_irregular_row_in_later_block_is_parsed(self, read_content, row, expected):
        y = [n + 0.5 for n in range(1000)]
        y[700] = expected
        assert get_contents(read_content(self.make_text(700, row).encode("latin-1")))["y"] == y

    @pytest.mark.parametrize("row", ["oops,1,site0", "1,2,site0,4", '1,2,"open', "inf,1,a"])
    def test_error_in_later_block_reports_line_number(self, read_content, row):
        with pytest.raises(ReportError, match=r"data\.csv:702: "):
            read_content(self.make_text(700, row))

    def test_thousands_separator_in_later_block_is_not_read_as_decimal_mark(self, read_content):
        rows = [f"{n % 7}\t{n:_}".replace("_", ".") for n in range(1300)]
        with pytest.raises(ReportError, match="thousands"):
            read_content("\n".join(["x\ty", *rows]))

    def test_total_is_detected_from_unused_columns(self, tmp_path):
        path = tmp_path / "data.csv"
        path.write_text(self.make_text(0, self.rows[0], "500000,2997,\nSource: survey"))
        assert len(open_table(DataSource(path=path)).read({"y": ColumnSpec()})) == 1000


def make_site_frame(seed):
    rng = random.Random(seed)
    levels = [rng.choice(["east", "north", "west"]) for _ in range(30)]
    columns = {name: [round(rng.uniform(5, 60), 1) for _ in levels] for name in "yx"}
    return pd.DataFrame({"g": levels, **columns})


def test_group_means_below_data_raise_error(read_content):
    frame = make_site_frame(0)
    means = frame.groupby("g").mean().round(2).to_csv(header=False)
    with pytest.raises(ReportError, match="lines 32, 33 and 34"):
        read_content(frame.to_csv(index=False) + means)


@pytest.mark.parametrize("seed_count", [20, mark_slow(100)])
def test_ordinary_last_rows_are_not_detected_as_group_summaries(read_content, seed_count):
    for seed in range(seed_count):
        assert len(read_content(make_site_frame(seed).to_csv(index=False))) == 30, seed


@pytest.mark.parametrize("pad", [str.ljust, str.rjust])
def test_fixed_width_names_with_spaces_are_split_by_alignment(read_content, pad):
    table = {"plot no": [8.7, 2.3, 4.1], "mean air temp": [6.2, 8.5, 1.9], "y": [164, 780, 351]}
    columns = [[name, *map(str, cells)] for name, cells in table.items()]
    padded = [[pad(cell, max(map(len, column))) for cell in column] for column in columns]
    assert get_contents(read_content("\n".join(map(" ".join, zip(*padded, strict=True))))) == table


def test_unalignable_header_raises_error_that_suggests_names(read_content):
    text = "dry mass x\n3.5 29816\n5.3 687\n13.1 18478\n"
    with pytest.raises(ReportError, match=r"names: \[column1, column2\]"):
        read_content(text)
    assert get_contents(read_content(text, names=["dry mass", "x"]))["x"] == [29816, 687, 18478]
