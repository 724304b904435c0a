"""Annual means coded as an extra month are reported, and a real thirteenth period is kept."""

import numpy as np
import pandas as pd
import pytest

from reportgen.config.sources import DataSource
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_frame
from reportgen.errors import ReportError


def make_series(year_count, period_count=12, seed=0):
    index = pd.MultiIndex.from_product(
        [range(1100, 1100 + year_count), range(1, period_count + 1)], names=["year", "month"]
    )
    values = np.random.default_rng(seed).normal(90, 12, (len(index), 2)).round(1)
    return pd.DataFrame(values, index, ["x", "y"]).reset_index()


def add_annual_rows(series, code=13, statistic="mean", decimals=1):
    annual = series.groupby("year").agg(statistic).round(decimals).reset_index()
    return pd.concat([series, annual.assign(month=code)]).sort_values(["year", "month"])


def read_y(frame, **settings):
    dataset = open_frame(frame, DataSource(**settings)).read({"y": ColumnSpec()})
    return dataset.columns["y"].values.tolist()


@pytest.mark.parametrize(
    "frame",
    [
        add_annual_rows(make_series(6)),
        add_annual_rows(make_series(1)),
        add_annual_rows(make_series(800)),
        add_annual_rows(make_series(6), code=0),
        add_annual_rows(make_series(6), statistic="sum"),
        add_annual_rows(make_series(6).round(), decimals=0),
        add_annual_rows(make_series(6)).drop(columns="x")[4:-3],
        add_annual_rows(make_series(6))[::-1],
        add_annual_rows(make_series(6)).sort_values(["month", "year"]),
    ],
)
def test_extra_month_of_annual_values_is_reported(frame):
    with pytest.raises(ReportError, match="totals: skip"):
        read_y(frame)
    assert read_y(frame, totals="skip") == frame.y[frame.month.between(1, 12)].tolist()


@pytest.mark.parametrize("year_count", [1, 2, 5])
def test_calendar_of_thirteen_periods_keeps_every_row(year_count):
    for seed in range(15):
        frame = make_series(year_count, period_count=13, seed=seed)
        assert read_y(frame) == frame.y.tolist(), seed


def test_centre_point_in_run_13_is_kept():
    settings = [(-1, -1), (1, -1), (-1, 1), (1, 1), (-1.41, 0), (1.41, 0), (0, -1.41), (0, 1.41)]
    frame = make_series(2, period_count=13)
    frame[["a", "b"]] = (settings + [(0, 0)] * 5) * 2
    assert read_y(frame) == frame.y.tolist()
