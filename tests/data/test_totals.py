"""Total row detection: no false positives in clean tables, and inserted totals are dropped."""

import itertools

import numpy as np
import pandas as pd
import pytest

from reportgen.config.sources import DataSource
from reportgen.data import limits, table
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_frame, open_table
from reportgen.errors import ReportError
from tests.parameters import mark_slow


def make_count_frame(rng):
    size, width = rng.integers(4, 40), rng.integers(1, 5)
    means = rng.choice([0.5, 2, 5, 20], width)
    dispersed = rng.gamma(0.7, 1.4, (size, 1)) if rng.random() < 0.5 else 1
    return pd.DataFrame(rng.poisson(means * dispersed, (size, width)))


def make_dose_series_frame(rng):
    size, first = rng.integers(5, 22), rng.choice([0.1, 0.25, 1, 3, 50])
    fibonacci = [1, 1]
    while len(fibonacci) < size:
        fibonacci.append(sum(fibonacci[-2:]))
    steps = [fibonacci, [0, 1, *2.0 ** np.arange(size - 2)], [1, *2.0 ** np.arange(size - 1)]]
    steps += [ratio ** np.arange(size) for ratio in (2.0, 3.0, 0.5)]
    dose = first * np.array(steps[rng.integers(len(steps))])[:: rng.choice([1, -1])]
    dose = np.tile(dose, rng.integers(1, 3))
    y = rng.normal(4, 1, len(dose)).round(2) if rng.random() < 0.7 else 3 * dose
    return pd.DataFrame({"dose": dose, "volume": 5 * dose, "y": y})


def make_factorial_frame(rng):
    settings = [(-1, 1), (0, 1), (10, 30), (10, 20, 30), (0.5, 1, 1.5)][rng.integers(5)]
    runs = list(itertools.product(settings, repeat=rng.integers(2, 4))) * rng.integers(1, 3)
    runs = np.array(runs + [np.mean(runs, axis=0)] * rng.integers(4))
    y = 20 + runs @ rng.integers(0, 4, runs.shape[1]) + rng.normal(0, 1, len(runs))
    return pd.DataFrame(runs).assign(y=y.round(rng.integers(3)))


def make_skewed_frame(rng):
    size = rng.integers(5, 200)
    values = rng.lognormal(2, 1.5, (size, 1)) * rng.lognormal(0, 0.3, (size, rng.integers(1, 4)))
    frame = pd.DataFrame(values.round(rng.integers(3))).mask(rng.random(values.shape) < 0.04)
    return frame.assign(cost=frame[0] * 2.5)


def make_measurement_frame(rng):
    size, width = int(10 ** rng.uniform(1, 3.6)), rng.integers(1, 5)
    values = rng.normal(rng.choice([0, 50], width), rng.choice([1, 15], width), (size, width))
    is_missing = rng.random(values.shape) < rng.choice([0, 0.01, 0.2])
    frame = pd.DataFrame(values.round(rng.integers(1, 4))).mask(is_missing)
    return frame.assign(person=[f"P{n}" for n in rng.integers(0, size // 4, size)])


FRAME_GENERATORS = [
    make_count_frame,
    make_dose_series_frame,
    make_factorial_frame,
    make_skewed_frame,
    make_measurement_frame,
]


def make_clean_frame(generator, seed):
    rng = np.random.default_rng(seed)
    frame = generator(rng)
    if rng.random() < 0.5:
        frame["site"] = rng.choice(["a", "b", "c", None], len(frame), p=[0.4, 0.3, 0.25, 0.05])
    return frame.sort_values(frame.columns[0]) if rng.random() < 0.2 else frame


def count_rows_read(frame):
    return len(open_frame(frame, DataSource()).read({str(frame.columns[0]): ColumnSpec("id")}))


@pytest.mark.parametrize("generator", FRAME_GENERATORS)
@pytest.mark.parametrize("seed_count", [5, mark_slow(20)])
def test_tables_without_totals_keep_every_row(generator, seed_count):
    for seed in range(seed_count):
        frame = make_clean_frame(generator, seed)
        assert count_rows_read(frame) == len(frame), seed


def test_rows_with_missing_values_are_not_detected_as_block_means():
    values = np.random.default_rng(1).normal(50, 1, (1500, 2)).round(1)
    values[::7, 0] = np.nan
    assert count_rows_read(pd.DataFrame(values)) == 1500


def test_repeated_value_is_not_detected_as_the_mean_of_its_own_level():
    values = np.random.default_rng(0).uniform(1, 20, 600).round(1)
    values[-10:] = values[:10] = values[10:20] = np.arange(10) + 1.3
    assert count_rows_read(pd.DataFrame(values)) == 600


POSITIONS = ["last", "first", "under blocks", "over blocks", "levels below", "nested", "one block"]
LABELS = ["Total", "{} total", None, "{}"]


def make_frames_with_totals(seed, position, label, size=40):
    """Return a frame of observations, and a copy with totals inserted at `position`."""
    rng = np.random.default_rng(seed)
    regions = rng.integers(0, rng.choice([4, size // 8]), size)
    frame = pd.DataFrame(
        {
            "store": [f"S{n}" for n in range(size)],
            "region": [
                f"R{n}" for n in (regions if position == "levels below" else sorted(regions))
            ],
            "ads": rng.normal(rng.choice([0, 60]), 15, size).round(2),
            "staff": rng.integers(3, 25, size),
            "sales": rng.lognormal(6, 0.4, size).round(2),
        }
    )
    amounts = ["ads", "staff", "sales"]
    sums = frame.groupby("region")[amounts].sum().round(2).reset_index()
    sums["store"] = [label and label.format(region) for region in sums.region]
    grand_total = (
        frame[amounts].sum().round(2).to_frame().T.assign(store=label and label.format("The"))
    )
    rows_by_region = frame.index.to_series().groupby(frame.region)
    sums.index = (
        rows_by_region.min() - 0.5 if position == "over blocks" else rows_by_region.max() + 0.5
    )
    totals = {
        "last": [grand_total.set_axis([size])],
        "first": [grand_total.set_axis([-1])],
        "levels below": [sums.set_axis(size + np.arange(len(sums)))],
        "nested": [sums, grand_total.set_axis([size])],
        "one block": [sums.iloc[[rows_by_region.size().argmax()]]],
    }.get(position, [sums])
    return frame, pd.concat([frame, *totals]).sort_index().reset_index(drop=True)


def read_sales(path):
    """Read the sales column, applying the `totals` setting that any error suggests."""
    requests = {"sales": ColumnSpec(), "ads": ColumnSpec()}
    try:
        dataset = open_table(DataSource(path=path)).read(requests)
    except ReportError as error:
        totals_setting = error.setting["data", "totals"]
        dataset = open_table(DataSource(path=path, totals=totals_setting)).read(requests)
    return dataset.columns["sales"].values.tolist()


def write_frame(frame, path):
    write = {
        ".csv": lambda: frame.to_csv(path, index=False),
        ".parquet": lambda: frame.to_parquet(path),
        ".json": lambda: frame.to_json(path, orient="records"),
        ".dta": lambda: frame.to_stata(path, write_index=False),
        ".xlsx": lambda: frame.to_excel(path, index=False),
    }
    write[path.suffix]()
    return path


@pytest.mark.parametrize("position", POSITIONS)
def test_inserted_totals_are_dropped(tmp_path, position):
    for seed, label in enumerate(LABELS, POSITIONS.index(position)):
        suffix = [".csv", ".parquet", ".json", ".xlsx"][seed % 4]
        frame, with_totals = make_frames_with_totals(seed, position, label)
        assert (
            read_sales(write_frame(with_totals, tmp_path / f"t{suffix}")) == frame.sales.tolist()
        ), label


@pytest.mark.parametrize("position", POSITIONS)
def test_totals_in_long_table_are_dropped_when_label_column_is_unused(
    tmp_path, monkeypatch, position
):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(table, "_MAX_SMALL_TABLE_CELLS", 100)
    seed = POSITIONS.index(position)
    frame, with_totals = make_frames_with_totals(seed, position, LABELS[seed % 4], size=10_400)
    path = write_frame(with_totals, tmp_path / ("t.csv" if seed % 2 else "t.parquet"))
    assert read_sales(path) == frame.sales.tolist()


def test_totals_keep_setting_retains_total_rows(read_content):
    text = "g,y,x\na,1.5,10\nb,2.25,30\nc,4,20\nTotal,7.75,60\n"
    assert (len(read_content(text)), len(read_content(text, totals="keep"))) == (3, 4)


def test_total_in_single_column_is_dropped(tmp_path):
    sales = [12.5, 30.1, 44.3, 18.2, 27.7, 35.9, 21.4, 9.9]
    path = write_frame(pd.DataFrame({"sales": [*sales, 200], "ads": None}), tmp_path / "t.csv")
    assert read_sales(path) == sales


def test_small_labelled_subtotal_in_large_file_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 2**16)
    sales = np.random.default_rng(0).lognormal(3, 1, 12_000).round(2).tolist()
    frame = pd.DataFrame({"store": "S", "sales": sales, "ads": 1})
    frame.loc[5999.5] = ["Subtotal", round(sum(sales[5997:6000]), 2), 3]
    assert read_sales(write_frame(frame.sort_index(), tmp_path / "t.csv")) == sales


@pytest.mark.parametrize(("length", "direction"), [(3, 1), (6, -1), (30, 1)])
def test_small_unlabelled_subtotal_in_long_table_is_dropped(monkeypatch, length, direction):
    monkeypatch.setattr(table, "_MAX_SMALL_TABLE_CELLS", 100)
    rng = np.random.default_rng(length)
    frame = pd.DataFrame(rng.lognormal(5, 1.3, (10_400, 2)).round(2), columns=["y", "x"])
    block = frame[5000 - length : 5000] if direction == 1 else frame[5000 : 5000 + length]
    with_totals = frame.assign(store="S")
    with_totals.loc[4999.5] = [*block.sum().round(2), None]
    source_table = open_frame(with_totals.sort_index(), DataSource(totals="skip"))
    dataset = source_table.read({"y": ColumnSpec(), "x": ColumnSpec()})
    assert dataset.columns["y"].values.tolist() == frame.y.tolist()


@pytest.mark.parametrize("suffix", [".parquet", ".dta"])
def test_total_label_in_unused_column_is_detected_in_binary_formats(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(table, "_MAX_SMALL_TABLE_CELLS", 100)
    sales = np.random.default_rng(0).integers(1, 60, 10_400).tolist()
    frame = pd.DataFrame({"store": "S" * 200, "sales": sales, "ads": 1})
    frame.loc[5999.5] = ["Subtotal", sum(sales[5997:6000]), 3]
    assert read_sales(write_frame(frame.sort_index(), tmp_path / f"t{suffix}")) == sales


def test_dropped_rows_do_not_depend_on_requested_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (30, 15)).round(2))
    frame[14] = frame[14] ** 3
    frame.loc[30, [13, 14]] = frame[[13, 14]].sum()
    source_table = open_frame(frame, DataSource(totals="skip"))
    assert [len(source_table.read({name: ColumnSpec()})) for name in ("0", "14")] == [30, 30]


def test_calibration_standards_with_coincidental_sums_are_kept():
    for seed, size in itertools.product(range(10), (6, 10)):
        rng = np.random.default_rng(seed)
        amount = np.array([0, 1, 2, 3, 5, 10, 20, 30, 50, 100][:size])
        height = (0.0123 * amount + rng.normal(0, 0.0005, size)).round(3)
        area = (152.3 * amount + rng.normal(0, 1, size)).round()
        assert (
            count_rows_read(pd.DataFrame({"amount": amount, "height": height, "area": area}))
            == size
        )


def test_yearly_sums_directly_below_months_are_dropped(tmp_path):
    values = np.random.default_rng(0).normal(90, 8, (24, 2)).round(1)
    months = pd.DataFrame(values, columns=["sales", "ads"])
    years = months.groupby(months.index // 12).sum().round(1)
    path = write_frame(pd.concat([months, years]), tmp_path / "t.csv")
    assert read_sales(path) == months.sales.tolist()


def test_describe_output_below_table_is_dropped(read_content):
    values = np.random.default_rng(0).normal(90, 8, (20, 2)).round(1)
    frame = pd.DataFrame(values, columns=["y", "x"], index=pd.Index(list("ab") * 10, name="g"))
    assert len(read_content(frame.to_csv() + frame.describe().round(3).to_csv(header=False))) == 20


MONTHS = pd.period_range("2019-01", periods=48, freq="M")
MONTHLY = pd.DataFrame(
    np.random.default_rng(1).normal(90, 8, (48, 2)).round(1), columns=["sales", "ads"]
)


@pytest.mark.parametrize(
    ("date_format", "statistic", "suffix"),
    [("%Y-%m", "mean", ".csv"), ("%b %Y", "last", ".xlsx"), ("%Y%m", "median", ".parquet")],
)
def test_years_and_quarters_among_months_are_dropped(tmp_path, date_format, statistic, suffix):
    aggregates = [
        MONTHLY.groupby(MONTHS.strftime(period).rename("period")).agg(statistic).reset_index()
        for period in ("%Y-Q%q", "%Y")
    ]
    with_totals = pd.concat(
        [MONTHLY.assign(period=MONTHS.strftime(date_format)), *aggregates]
    ).round(1)
    assert read_sales(write_frame(with_totals, tmp_path / f"t{suffix}")) == MONTHLY.sales.tolist()


def test_years_among_months_of_long_panel_are_dropped(tmp_path):
    periods = [*MONTHS.strftime("%Y-%m"), "2019", "2020", "2021", "2022"]
    values = np.random.default_rng(0).normal(90, 8, (52 * 200, 2)).round(1)
    panel = pd.DataFrame(values, columns=["sales", "ads"]).assign(period=periods * 200)
    months = panel.sales[panel.period.str.len() > 4]
    assert read_sales(write_frame(panel, tmp_path / "t.csv")) == months.tolist()


@pytest.mark.parametrize(
    "periods",
    [
        [*MONTHS[:-1].strftime("%b %Y"), "Dec 2022 (p)"],
        [*map(str, range(1995, 2019)), *MONTHS[:24].strftime("%Y-%m")],
        [*MONTHS[[0, 3, 3, 7, 14, 15, 18, 22, 22, 25, 29, 40]].strftime("%Y-%m"), "2019"],
    ],
)
def test_non_overlapping_periods_in_two_formats_are_kept(periods):
    assert count_rows_read(MONTHLY[: len(periods)].assign(period=periods)) == len(periods)


@pytest.mark.parametrize("label", ["M13", "Annual", None])
def test_annual_mean_level_is_dropped(tmp_path, label):
    months = MONTHLY.assign(year=MONTHS.year, period=MONTHS.strftime("M%m"))
    years = months.groupby("year")[["sales", "ads"]].mean().round(1).reset_index()
    with_totals = pd.concat([months, years.assign(period=label)]).sort_values("year", kind="stable")
    assert read_sales(write_frame(with_totals, tmp_path / "t.csv")) == MONTHLY.sales.tolist()


def test_group_means_in_compact_pivot_table_are_dropped(tmp_path):
    means = MONTHLY.groupby(MONTHLY.index // 12 * 12 - 0.5).mean()
    with_totals = pd.concat([MONTHLY, means]).sort_index().assign(name=[f"N{n}" for n in range(52)])
    assert read_sales(write_frame(with_totals, tmp_path / "t.xlsx")) == MONTHLY.sales.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_low_precision_subtotal_is_detected_by_single_blank_cell(seed):
    values = np.random.default_rng(seed).normal(0, 15, (12_000, 2)).round(2)
    frame = pd.DataFrame(values, columns=["y", "x"]).assign(store="S")
    frame.loc[4999.5] = [*values[4995:5000].sum(axis=0).round(2), None]
    dataset = open_frame(frame.sort_index(), DataSource(totals="skip")).read({"y": ColumnSpec()})
    assert dataset.columns["y"].values.tolist() == values[:, 0].tolist()


def test_scale_scores_in_thirds_keep_every_row():
    for seed in (123, 184, 283, 298):
        rng = np.random.default_rng(1000 + seed)
        size, width, items = rng.integers(10, 300), rng.integers(1, 4), rng.integers(2, 6)
        scores = pd.DataFrame(rng.integers(1, 6, (size, width, items)).mean(axis=2))
        assert count_rows_read(scores.assign(group=rng.choice(list("abcdefg"), size))) == size


def test_outlier_that_sums_the_rows_above_in_small_integers_is_reported():
    rng = np.random.default_rng(3)
    staff = rng.integers(4, 9, 20)
    frame = pd.DataFrame({"staff": staff, "sales": 3 * staff + rng.integers(0, 9, 20)})
    frame.loc[7.5] = frame[4:8].sum()
    frame = frame.sort_index().reset_index(drop=True)
    with pytest.raises(ReportError, match="totals or means of other rows, in row 9"):
        count_rows_read(frame)
    frame.loc[8, "sales"] += 1
    assert count_rows_read(frame) == 21


def test_sum_of_two_rows_in_one_column_is_not_dropped_without_a_question():
    frame = pd.DataFrame({"x": [1, 1.0078125, 2.0078125]})
    with pytest.raises(ReportError, match="in row 3"):
        count_rows_read(frame)
    dataset = open_frame(frame, DataSource(totals="keep")).read({"x": ColumnSpec()})
    assert len(dataset) == 3
