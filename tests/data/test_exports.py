"""Irregularities of real exported files, compared with the equivalent clean tables."""

import pandas as pd
import pytest

from reportgen.config.sources import DataSource
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_table
from reportgen.errors import ReportError
from tests.data.reading import get_contents, get_values, read_path

Y = [12.5, 14.1, 11.8, 15.3, 13.7, 12.2]
ROWS = "".join(f"{'ab'[i % 2]},{30 + i * i % 7},{y}\n" for i, y in enumerate(Y))
YEARS = "2021,360,150.1\n2022,371,161.3\n2023,340,149.2\n"


@pytest.mark.parametrize("units", ["-,-,-", ",—,—", "--,--,--"])
def test_units_row_of_dashes_is_skipped(read_content, units):
    assert get_contents(read_content(f"g,x,y\n{units}\n{ROWS}"))["y"] == Y


@pytest.mark.parametrize("separator", ["year,x,y\n", "Annual summary,,\n", "\n"])
@pytest.mark.parametrize("totals", [None, "keep"])
def test_second_table_is_detected_after_minimal_separator(read_content, separator, totals):
    with pytest.raises(ReportError, match="last_row: 7"):
        read_content(f"g,x,y\n{ROWS}{separator}{YEARS}", totals=totals)


@pytest.mark.parametrize("comment", ["*", "<- odd", "2nd try"])
def test_fixed_width_comment_can_start_with_any_character(read_content, comment):
    lines = [f"{i + 20:4} {y:6}{f'  {comment}' if i == 2 else ''}\n" for i, y in enumerate(Y)]
    assert get_contents(read_content("   x      y\n" + "".join(lines)))["y"] == Y


def test_row_range_applies_to_stata_file(tmp_path):
    pd.DataFrame({"y": Y}).to_stata(tmp_path / "t.dta", write_index=False)
    assert get_contents(read_path(tmp_path / "t.dta", first_row=2, last_row=4))["y"] == Y[1:4]


def test_levels_are_normalized_to_nfc(read_column):
    assert read_column(["Zu\u0308rich", "Bern", "Zu\u0308rich"]).levels == ("Bern", "Zürich")


@pytest.mark.parametrize(
    "cells", [["20240310", "20240313"], ["45300", "45303"], ["13.03.2024", "16.03.2024"]]
)
def test_date_format_does_not_affect_columns_in_other_formats(read_column, cells):
    assert get_values(read_column(cells, "date", date_format="%d/%m/%Y")) == [0, 3]


def test_date_without_time_is_parsed_as_midnight(read_column):
    column = read_column(["01/02/2024 06:00", "03/02/2024"], date_format="%d/%m/%Y %H:%M")
    assert get_values(column) == [0, 1.75]


def test_long_ids_in_unused_column_stay_distinct(tmp_path):
    rows = (f"{20240100000000001 + i // 3},{i * i % 17}.5\n" for i in range(60))
    (tmp_path / "t.csv").write_text("id,y\n" + "".join(rows))
    dataset = open_table(DataSource(path=tmp_path / "t.csv")).read({"y": ColumnSpec()}, {"y"})
    assert len(set(dataset.groupings["id"].codes)) == 20


def test_suggested_footnotes_setting_strips_unit_suffix(read_content):
    text = "hour,heat\n" + "".join(f"{hour},{50 + hour / 2} °F\n" for hour in range(20))
    with pytest.raises(ReportError, match="Move the unit") as exc_info:
        read_content(text)
    dataset = read_content(text, footnotes=exc_info.value.setting["data", "footnotes"])
    assert dataset.columns["heat"].values.tolist() == [50 + hour / 2 for hour in range(20)]


@pytest.mark.parametrize("date_format", ["%m/%d/%Y %H:%M", "%d/%m/%Y %H:%M"])
@pytest.mark.parametrize("step", ["h", "MS"])
def test_suggested_date_format_gives_regular_intervals(read_column, date_format, step):
    with pytest.raises(ReportError, match="date_format") as exc_info:
        read_column(pd.date_range("2024-03-01", periods=60, freq=step).strftime(date_format))
    assert exc_info.value.setting == {("data", "date_format"): date_format}
