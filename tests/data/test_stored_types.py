"""Types that a file format stores, durations, and errors that affect only one column."""

import struct
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from reportgen.analysis.inputs.loading import read_inputs
from reportgen.config.loading import make_config
from reportgen.config.sources import DataSource
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_frame, open_table
from reportgen.errors import ReportError
from reportgen.pipeline import run_analysis
from tests.data.reading import get_contents, get_values, join_notices, read_path, read_table


def load_inputs(path, formula="y ~ x", data=None, **settings):
    source = {"path": path, **(data or {})}
    return read_inputs(make_config({"data": source, "formula": formula, **settings}))


def test_text_durations_are_read_as_seconds(read_column):
    cells = ["1:06:31", "126:00:00.5", "-0:00:30", ":", "1 day, 0:01:00", "12:00:05 AM"]
    assert get_values(read_column(cells)) == [3991, 453600.5, -30, None, 86460, 5]
    assert read_column(["9:00:00", "14:00:00"], "categorical").levels == ("9:00:00", "14:00:00")
    with pytest.raises(ReportError, match='row 2: "59:30" is not written as h:mm:ss'):
        read_column(["1:02:03", "59:30", "58:00"])


def test_stored_durations_are_read_as_seconds(tmp_path):
    durations = [timedelta(seconds=90), timedelta(hours=30), timedelta(seconds=5)]
    frame = pd.DataFrame({"y": [1.5, 7, 2], "x": durations})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    workbook = openpyxl.Workbook()
    for row in (["y", "x"], [1.5, time(0, 1, 30)], [7, durations[1]], [2, durations[2]]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    datasets = [read_path(path) for path in tmp_path.iterdir()]
    for dataset in [*datasets, read_table(open_frame(frame, DataSource()))]:
        assert get_contents(dataset)["x"] == [90, 108_000, 5]
        assert "seconds" in join_notices(dataset)
    assert len(load_inputs(tmp_path / "a.csv", where="x > '0:01:00'").select_sample()) == 2


def test_integer_categoricals_are_read_as_levels(tmp_path):
    frame = pd.DataFrame({"x": pd.Categorical([10, 2, None, 3], [3, 10, 2], ordered=True), "y": 1})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "a.feather")
    for name, levels in [("a.parquet", ("2", "3", "10")), ("a.feather", ("3", "10", "2"))]:
        column = read_path(tmp_path / name).columns["x"]
        assert (column.levels, get_values(column)) == (levels, ["10", "2", None, "3"])


def test_parquet_periods_and_int96_timestamps_are_read_as_dates(tmp_path):
    months = pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M")
    pd.DataFrame({"x": months}).to_parquet(tmp_path / "a.parquet")
    column = read_path(tmp_path / "a.parquet").columns["x"]
    assert (column.origin, get_values(column)) == (datetime(2024, 1, 1), [0, None, 60])
    times = pa.table({"x": [datetime(1500, 1, 1), datetime(2500, 1, 1)]})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(times, tmp_path / "b.parquet", **options)
    assert get_contents(read_path(tmp_path / "b.parquet"))["x"] == [0, 365_243]


@pytest.mark.parametrize(("name", "writer"), [("a.parquet", "to_parquet"), ("a.dta", "to_stata")])
def test_where_compares_float32_in_single_precision(tmp_path, name, writer):
    frame = pd.DataFrame({"y": [1, 5, 2, 4], "x": np.float32([0.1, 0.1, 0.7, 0.3])})
    getattr(frame, writer)(tmp_path / name)
    for where, row_count in [
        ("x == 0.1", 2),
        ("x <= 0.1", 2),
        ("x >= 0.7", 1),
        ("x in [0.3, 0.7]", 2),
    ]:
        assert len(load_inputs(tmp_path / name, where=where).select_sample()) == row_count


DAYS_1960, DAYS_1582 = (
    (date(2024, 1, 14) - d).days for d in (date(1960, 1, 1), date(1582, 10, 14))
)


def write_with_display_format(path, x, display_format):
    write = {".dta": pyreadstat.write_dta, ".sav": pyreadstat.write_sav}.get(path.suffix)
    frame = pd.DataFrame({"y": [1.5, 7], "x": np.array(x, float)})
    (write or pyreadstat.write_xport)(frame, path, variable_format={"x": display_format})
    return path


@pytest.mark.parametrize(
    ("name", "display_format", "days", "per_day"),
    [
        ("a.dta", "%tdMonth_dd,_CCYY", DAYS_1960, 1),
        ("a.dta", "%-td", DAYS_1960, 1),
        ("a.dta", "%tcDDmonCCYY_HH:MM", DAYS_1960, 86_400_000),
        ("a.sav", "MOYR8", DAYS_1582, 86_400),
        ("a.sav", "DATETIME22.1", DAYS_1582, 86_400),
        ("a.xpt", "WORDDATE18.", DAYS_1960, 1),
        ("a.xpt", "DATETIME20.", DAYS_1960, 86_400),
    ],
)
def test_date_display_formats_are_read_as_dates(tmp_path, name, display_format, days, per_day):
    path = write_with_display_format(
        tmp_path / name, [days * per_day, (days + 3) * per_day], display_format
    )
    column = read_path(path).columns["x"]
    assert (column.origin, get_values(column)) == (datetime(2024, 1, 14), [0, 3])


@pytest.mark.parametrize(
    ("name", "display_format", "per_second"),
    [("a.sav", "TIME8", 1), ("a.xpt", "TIME8.", 1), ("a.dta", "%tcHH:MM:SS", 1000)],
)
def test_time_display_formats_allow_more_than_24_hours(tmp_path, name, display_format, per_second):
    path = write_with_display_format(
        tmp_path / name, [90 * per_second, 108_000 * per_second], display_format
    )
    assert get_contents(read_path(path))["x"] == [90, 108_000]


def read_y_column(path):
    return get_contents(open_table(DataSource(path=path)).read({"y": ColumnSpec()}))


@pytest.mark.parametrize(("name", "display_format"), [("a.sav", "DATE11"), ("a.xpt", "DATE9.")])
def test_out_of_range_date_fails_only_its_column(tmp_path, name, display_format):
    path = write_with_display_format(tmp_path / name, [1, 1e30], display_format)
    assert read_y_column(path) == {"y": [1.5, 7]}
    with pytest.raises(ReportError, match='"x", row 2: the date lies outside'):
        read_path(path)


@pytest.mark.parametrize("name", ["a.sav", "a.xpt"])
def test_invalid_encoding_fails_only_its_column(tmp_path, name):
    path = tmp_path / name
    write = pyreadstat.write_sav if name == "a.sav" else pyreadstat.write_xport
    write(pd.DataFrame({"note": ["caf#s", "b"], "y": [1.5, 7]}), path)
    path.write_bytes(path.read_bytes().replace(b"caf#s", b"caf\xe9s"))
    assert read_y_column(path) == {"y": [1.5, 7]}
    with pytest.raises(ReportError, match=r'"note".*encoding'):
        read_path(path)
    assert get_contents(read_path(path, encoding="latin1"))["note"] == ["cafés", "b"]


@pytest.mark.parametrize("version", [5, 8])
def test_truncated_sas_transport_file_is_rejected(tmp_path, version):
    path = tmp_path / "a.xpt"
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(41, 3)), columns=list("abc"))
    pyreadstat.write_xport(frame, path, file_format_version=version)
    content = path.read_bytes()
    assert len(read_path(path)) == 41
    for removed_bytes in (56 + 24, 100, 160, 400):
        path.write_bytes(content[:-removed_bytes])
        if version == 5 and (1040 - removed_bytes) % 240 == 0:
            continue  # a cut at both a row and a record boundary is undetectable
        with pytest.raises(ReportError, match="cut short"):
            read_path(path)


def test_labelled_sentinels_are_flagged_but_scale_endpoints_are_not(tmp_path):
    frame = pd.DataFrame({"y": [1, 2, 3, 4, 5.0], "x": [18, 90, 40, 41, 98.0]})
    labels = {"y": {1: "Never", 5: "Always"}, "x": {98: "Don't know"}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    with pytest.raises(ReportError, match=r'"x": 98 \("Don\'t know"\)'):
        load_inputs(tmp_path / "a.sav")
    assert (
        len(load_inputs(tmp_path / "a.sav", variables={"x": {"missing": [98]}}).select_sample())
        == 4
    )


def read_labelled_column(path, codes, labels):
    frame = pd.DataFrame({"x": np.array(codes, float)})
    pyreadstat.write_sav(frame, path, variable_value_labels={"x": labels})
    return read_path(path).columns["x"]


def test_unlabelled_codes_of_a_labelled_factor_are_levels(tmp_path):
    labels = {1: "Urdu", 2: "English", 4: "Welsh"}
    column = read_labelled_column(tmp_path / "a.sav", [1, 2, 4] * 10 + [3, 1.2], labels)
    assert column.levels == ("Urdu", "1.2", "English", "3", "Welsh")


@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ([1, 2, 3, 4, 5] * 10, {1: "Never", 5: "Always"}),
        ([0] * 60 + [99, 2, 3], {0: "None", 99: "Refused"}),
        ([0, 30] * 50 + [1, 2, 3, 5, 7, 10, 14], {0: "No days", 30: "Every day"}),
    ],
)
def test_amounts_with_a_few_labelled_values_are_numeric(tmp_path, codes, labels):
    assert get_values(read_labelled_column(tmp_path / "a.sav", codes, labels)) == codes


def test_error_for_labelled_response_suggests_numeric_type(tmp_path):
    frame = pd.DataFrame({"y": [1, 2, 3, 2, 3.0], "x": [18, 50, 40, 41, 37.0]})
    labels = {"y": {1: "Poor", 2: "Fair", 3: "Good"}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    with pytest.raises(ReportError, match="type: numeric"):
        run_analysis(load_inputs(tmp_path / "a.sav"))
    inputs = load_inputs(tmp_path / "a.sav", variables={"y": {"type": "numeric"}})
    assert get_values(inputs.dataset.columns["y"]) == frame.y.tolist()


def test_spss_weight_by_sets_frequencies(tmp_path):
    path = tmp_path / "a.sav"
    frame = pd.DataFrame({"note": "n" * 20, "y": [1, 4, 2.5], "x": [3, 1, 7], "count": [2, 1, 3]})
    pyreadstat.write_sav(frame, path, column_labels={"y": "Yield"})
    assert load_inputs(path).resolved.roles.frequencies is None
    content = bytearray(path.read_bytes())
    struct.pack_into("<i", content, 76, 6)  # the text column occupies three variable records
    path.write_bytes(content)
    weighted = load_inputs(path)
    assert (weighted.resolved.roles.frequencies, len(weighted.select_sample())) == ("count", 6)
    assert "WEIGHT BY" in join_notices(weighted.dataset)
    assert len(load_inputs(path, data={"weight_by": False}).select_sample()) == 3
    assert len(load_inputs(path, weights="count").select_sample()) == 3
    path.write_bytes(content.replace(struct.pack("<d", 2), struct.pack("<d", 0.5)))
    with pytest.raises(ReportError, match="weight_by: false") as exc_info:
        load_inputs(path)
    assert (
        len(
            load_inputs(
                path, **{key: v for (key,), v in exc_info.value.setting.items()}
            ).select_sample()
        )
        == 3
    )


@pytest.mark.parametrize(("record", "expected"), [("", 3), ("65/COUNT", 6)])
def test_spss_portable_weight_by_sets_frequencies(tmp_path, record, expected):
    path = tmp_path / "a.por"
    pyreadstat.write_por(pd.DataFrame({"Y": [1, 4, 2.5], "X": [3, 1, 7], "COUNT": [2, 1, 3]}), path)
    text = "".join(path.read_text().splitlines()).replace("70/1/Y", f"{record}70/1/Y")
    text = text.rstrip("Z") + "Z" * 80
    path.write_text(
        "".join(f"{text[start : start + 80]}\n" for start in range(0, len(text) - 79, 80))
    )
    assert len(load_inputs(path).select_sample()) == expected
