"""Property tests: generated tables round-trip, and arbitrary text raises only ReportError."""

import csv
import io
from contextlib import suppress
from datetime import date
from decimal import Decimal
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen.config.sources import DataSource
from reportgen.data import limits
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_table
from reportgen.errors import ReportError
from tests.data.reading import get_contents, read_path
from tests.parameters import limit_examples

STRINGS = ["north", "São Tomé", "left, then right", 'the "old" mill', "two\nlines", "a;b", "None"]
NAMES = ["yield", "BA/ac", "Coût €", "mass, dry", "x 1", "%BA"]
DATE_FORMATS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"]
AMOUNTS = st.integers(-(10**9), 10**9).map(lambda cents: Decimal(cents) / 100)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("random") / "data.csv"


@st.composite
def columns(draw, size, kind, separator_map):
    """Generate a column's cells and their values. The first cell disambiguates the format."""
    if kind == "words":
        strings = draw(st.lists(st.sampled_from(STRINGS), min_size=size, max_size=size))
        return strings, strings
    if kind == "dates":
        days = st.dates(date(1990, 1, 1), date(2040, 1, 1))
        days = [date(2001, 5, 23), *draw(st.lists(days, min_size=size - 1, max_size=size - 1))]
        date_format = draw(st.sampled_from(DATE_FORMATS))
        return [day.strftime(date_format) for day in days], [(day - min(days)).days for day in days]
    other_amounts = st.lists(st.none() | AMOUNTS, min_size=size - 1, max_size=size - 1)
    amounts = [Decimal("0.25"), *draw(other_amounts)]
    style = draw(st.sampled_from(["{:.2f}", "{:,.2f}", "{:,.2f} €", "{:.2f}%", "{:.10e}"]))
    missing = draw(st.sampled_from(["", "NA", "n/a", ".", "#N/A"]))
    cells = [missing if a is None else style.format(a).translate(separator_map) for a in amounts]
    return cells, [None if a is None else float(a) for a in amounts]


@st.composite
def files(draw):
    size = draw(st.integers(3, 12))
    decimal, thousands = draw(st.sampled_from([".,", ",.", ", ", ".'"]))
    separator_map = str.maketrans(".,", decimal + thousands)
    kinds = draw(st.lists(st.sampled_from(["numbers", "words", "dates"]), min_size=1, max_size=4))
    names = draw(st.permutations(NAMES))
    table = {
        n: draw(columns(size, kind, separator_map)) for n, kind in zip(names, kinds, strict=False)
    }
    table["run"] = [str(n + 101) for n in range(size)], [n + 101 for n in range(size)]
    repeats = draw(st.sampled_from([1, 1, 40]))
    rows = [
        list(row) for row in zip(*(cells for cells, _ in table.values()), strict=True)
    ] * repeats

    if draw(st.booleans()):
        rows = [[*row, ""] for row in rows]
    if draw(st.booleans()):
        rows.insert(draw(st.integers(0, len(rows))), draw(st.sampled_from([[], [""] * len(table)])))
    title = draw(st.sampled_from([[], [["Field trial"]], [["Trial of 2024"], []]]))
    notes = draw(st.sampled_from([[], [["Source: our survey"]], [[], ["Provisional"]]]))
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=draw(st.sampled_from(",;\t|")),
        lineterminator=draw(st.sampled_from(["\n", "\r\n"])),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    ).writerows([*title, list(table), *rows, *notes])
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return text.getvalue().encode(encoding), {
        n: expected * repeats for n, (_, expected) in table.items()
    }


@given(files(), st.sampled_from([2000, limits.BLOCK_BYTES]))
@limit_examples(150)
def test_generated_table_round_trips(path, file, block_bytes):
    content, table = file
    path.write_bytes(content)
    with patch.object(limits, "BLOCK_BYTES", block_bytes):
        assert get_contents(read_path(path)) == table


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_floats_round_trip_exactly(path, numbers):
    path.write_text("n,y\n" + "".join(f"a,{number!r}\n" for number in numbers))
    # A generated number can equal the sum of the preceding ones.
    assert get_contents(read_path(path, totals="keep"))["y"] == numbers


CELLS = st.sampled_from(
    [
        *[
            "",
            " ",
            "a",
            "A",
            "y",
            "NA",
            "-",
            "Total",
            "Mean",
            "SD",
            "(kg)",
            "Source: x",
            "#",
            "---",
        ],
        *["0", "1", "2", "01", "1.5", "1,5", "1,137", "1.200", "$3", "4%", "(5)", "1e999", "inf"],
        *["2024-01-02", "01/02/03", "13/01/2024 25:00", "TRUE", '"', '"q"', "'q'", "\\", "é", "٣"],
        *["\0", "\x0c", "sep=;", "1e308", "$ -", "20240102"],
    ]
)
LINES = st.builds(
    str.join, st.sampled_from([",", ",", ",", ";", "\t", " ", "  "]), st.lists(CELLS, max_size=4)
)
SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "header_row": st.integers(1, 3),
        "delimiter": st.sampled_from([",", " ", "é", "::", "\\"]),
        "decimal": st.sampled_from(".,"),
        "thousands": st.sampled_from([".", ",", " ", ""]),
        "date_format": st.sampled_from(["%d/%m/%y", "%Y%m%d", "%Q", "%d%d", "mixed"]),
        "missing": st.lists(CELLS, max_size=2),
    },
)
SPECS = st.builds(
    ColumnSpec, st.sampled_from([None, "numeric", "categorical", "date", "group", "id"])
) | st.just(ColumnSpec(levels=("a", "1", "NA")))


@given(st.lists(LINES, max_size=8), st.just({}) | SETTINGS, SPECS)
@limit_examples(500)
def test_arbitrary_text_is_read_or_raises_report_error(path, lines, options, spec):
    path.write_bytes("\n".join(lines).encode())
    with suppress(ReportError):
        table = open_table(DataSource(path=path, **options))
        assert set(table.infer_all_columns()) == set(table.headers)
        for name in table.headers:
            with suppress(ReportError):
                dataset = table.read({name: spec})
                assert len(dataset.columns[name].missing) == len(dataset) <= len(lines)
