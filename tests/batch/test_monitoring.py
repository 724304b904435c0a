"""Nightly runs with a few new rows: shifts, stale groups, a fixed baseline, and their index."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reportgen
from tests.batch.test_index import read_page_text, read_sheet
from tests.benchmarks.drift import simulate_sales
from tests.support import read_title_in_chromium, require_program

SETTINGS = "time: day\nby: store\nfail_on: drift\nsections: [changes]\n"
FIRST_DAY = pd.Timestamp("2026-01-01")


@pytest.fixture
def sales():
    """Return 90 days of three rows for each of three stores. `number` counts the days from 0."""
    rng, numbers = np.random.default_rng(4), np.arange(270) // 3
    stores = (
        simulate_sales(rng, 270).assign(store=name, number=numbers)
        for name in ("Ayr", "Derby", "Leeds")
    )
    frame = pd.concat(stores, ignore_index=True)
    return frame.assign(day=FIRST_DAY + pd.to_timedelta(frame.number, "D"))


@pytest.fixture
def run_night(write_config):
    """Return a function that runs on a frame's first days, and returns the alerts by group."""

    def run_batch(frame, day_count, extra_yaml="", formula="units ~ price + product"):
        frame[frame.number < day_count].drop(columns="number").to_csv("data.csv", index=False)
        config = write_config("a", formula, "out/{group}.md", SETTINGS + extra_yaml)
        run = reportgen.run(config)
        assert not run.failures
        run.clear_pending_alerts()
        return {outcome.group: outcome.due[0].message for outcome in run.outcomes if outcome.due}

    return run_batch


def scale_derby(frame, factor, first_day, last_day=999):
    is_changed = (frame.store == "Derby") & frame.number.between(first_day, last_day)
    return frame.assign(units=frame.units * np.where(is_changed, factor, 1))


def test_fall_in_three_rows_alerts_and_leads_the_index(run_night, sales):
    frame = scale_derby(sales, 0.65, 64)
    assert [run_night(frame, count) for count in (60, 64)] == [{}, {}]
    alerts = run_night(frame, 65)
    assert list(alerts) == ["Derby"]
    assert re.search(r"latest 3 rows, units averages 3\d% below expected", alerts["Derby"])
    table = read_sheet("actual").set_index("Report")
    assert (table.index[0], list(table["Rows"])) == ("Derby", [3, 15, 15])
    actual = frame.query("store == 'Derby' and number == 64").units.mean()
    assert table["Actual"].iloc[0] == pytest.approx(actual)
    assert set(table["Last row"]) == {"2026-03-06"}
    assert Path("out/index.html").read_text("utf-8").count('<svg class="sparkline"') == 3
    assert "Ayr Fine 195" in read_page_text()
    assert read_page_text().count("→") == 2  # only Derby's fit has changed


def test_one_wild_row_does_not_alert(run_night, sales):
    sales.loc[sales.query("number == 60").index[0], "units"] *= 20
    assert [run_night(sales, count) for count in (60, 61)] == [{}, {}]


def test_stopped_group_alerts_once_and_stays_stale_until_it_returns(run_night, sales):
    frame = sales.query("store != 'Leeds' or not 60 <= number < 64")
    alerts = [run_night(frame, count) for count in (60, 62, 63, 64)]
    assert [list(night) for night in alerts] == [[], [], ["Leeds"], []]
    assert "Its last is for 2026-03-01" in alerts[2]["Leeds"]
    assert "Leeds Stale" in read_page_text()
    entries = json.loads(Path("out/index.json").read_text())["reports"]
    assert [entry["timeline"]["stale_at"] for entry in entries] == ["", "", "2026-03-05"]
    assert run_night(frame, 65) == {}
    assert "Stale" not in read_page_text()


def test_usual_closure_and_a_pause_in_all_groups_are_not_stale(run_night, sales):
    frame = sales.query("(store != 'Leeds' or number % 7 < 3) and not 59 <= number < 69")
    assert [run_night(frame, count) for count in (56, 70)] == [{}, {}]
    assert "Stale" not in read_page_text()


def test_fixed_baseline_alerts_until_the_shift_ends(run_night, sales):
    frame, setting = scale_derby(sales, 0.8, 60, 79), "baseline: {until: 2026-03-01}"
    for day_count, expected in ((70, ["Derby"]), (70, ["Derby"]), (80, ["Derby"]), (81, [])):
        assert list(run_night(frame, day_count, setting)) == expected


def test_fixed_baseline_outlives_its_rows_and_skips_a_later_group(run_night, sales):
    frame = scale_derby(sales, 0.8, 70).query("store != 'Ayr' or number > 62")
    setting = "baseline: {until: 2026-03-01}"
    assert run_night(frame.query("number > 30"), 70, setting) == {}
    assert list(run_night(frame.query("number > 59"), 90, setting)) == ["Derby"]
    assert "drift was not tested" in Path("out/Ayr.md").read_text("utf-8")


def test_concern_of_every_group_is_stated_once(run_night, sales):
    run_night(sales.assign(units=sales.units + (sales.price - 11) ** 2), 60)
    text = read_page_text()
    assert re.search(r"Every group has a concern about [^.]*linearity", text)
    assert text.count("linearity") == 1


@pytest.mark.slow
@require_program("chromium")
def test_index_has_no_clipped_content_on_a_phone(run_night, sales, tmp_path):
    frame = scale_derby(sales, 0.65, 60).replace({"Ayr": "Newcastle-under-Lyme Retail Park"})
    for day_count in (60, 62):
        run_night(frame.assign(units=1000 * frame.units), day_count)
    (tmp_path / "phone.html").write_text(
        '<iframe src="out/index.html" style="width:390px;border:0" onload="document.title = '
        "[...this.contentDocument.querySelectorAll('html, .scroll, .panels, td, th')]"
        '.filter(e => e.scrollWidth > e.clientWidth + 1).length"></iframe>'
    )
    assert read_title_in_chromium(tmp_path / "phone.html") == "0"
