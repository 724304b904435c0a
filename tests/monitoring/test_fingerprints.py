"""Row fingerprints: which rows are new, and what history stores."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from reportgen.monitoring.fingerprints import decode_fingerprints, encode_fingerprints, match_rows
from reportgen.monitoring.records import Fingerprints, PreviousRun
from reportgen.monitoring.run_comparison import build_snapshot, compare_with_previous_run
from tests.benchmarks.drift import FORMULA, simulate_purchases, simulate_sales
from tests.support import build_analysis

BINARY_FORMULA = "units ~ product"


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def run_sequence(frames, formula=FORMULA, **options):
    """Return the drift result and the baseline of the last of consecutive runs on `frames`."""
    previous_run = None
    for frame in frames:
        analysis = build_analysis(frame, formula, **options)
        snapshot = build_snapshot(analysis, "2027-01-01", False, False)
        changes, baseline = compare_with_previous_run(analysis, snapshot, previous_run)
        previous_run = PreviousRun(snapshot, baseline)
    return changes and changes.drift, baseline


def count_rows(frame):
    return Counter(frame.itertuples(index=False))


@pytest.mark.parametrize("seed", range(5))
def test_new_rows_are_the_multiset_difference(seed):
    rng = np.random.default_rng(seed)
    pool = simulate_sales(rng, 400)
    old = pool.sample(200, replace=True, random_state=rng)
    current = pd.concat([old[5:], pool.sample(60, replace=True, random_state=rng)])
    current = current.sample(frac=1, random_state=rng)
    analysis = build_analysis(current, FORMULA)
    match = match_rows(run_sequence([old])[1], analysis.inputs, analysis.complete_rows)
    assert count_rows(current.iloc[match.new_rows]) == count_rows(current) - count_rows(old)


@pytest.mark.parametrize(
    ("revise", "expected_count"),
    [
        (lambda frame: frame.assign(units=frame["units"] + (frame.index == 500)), 31),
        (lambda frame: frame[30:], 30),
        (lambda frame: frame.sort_values("price"), 30),
    ],
    ids=["correction", "window", "sorted"],
)
def test_revised_table_hides_no_drift(rng, revise, expected_count):
    old, new = simulate_sales(rng, 1000), simulate_sales(rng, 30, lift=-8)
    drift, _ = run_sequence([old, revise(pd.concat([old, new], ignore_index=True))])
    assert (drift.new_rows, drift.has_alert) == (expected_count, True)


def test_repeated_fingerprints_are_matched_only_while_no_row_was_removed(rng):
    rows = simulate_purchases(rng, 900)

    def count_new_rows(*frames):
        return run_sequence(frames, BINARY_FORMULA, family="logistic")[0].new_rows

    assert count_new_rows(rows[:300], rows[:350].sort_values("product")) == 50
    assert count_new_rows(rows[:300], rows[50:350]) == 300
    # The last window gains more rows of each kind than it loses, so only the second shows removals.
    assert count_new_rows(rows[:300], rows[50:350], rows[100:900]) == 800
    assert count_new_rows(rows[:300], rows[50:350], rows[50:400]) == 50


def test_id_distinguishes_equal_rows(rng):
    rows = simulate_purchases(rng, 350).assign(order=[None, *(f"o{i}" for i in range(349))])
    frames = [rows[:300], rows.drop(range(1, 51))]
    drift, _ = run_sequence(frames, BINARY_FORMULA, family="logistic", data={"id": "order"})
    assert drift.new_rows == 50


def test_increased_frequencies_are_new_rows():
    old = pd.DataFrame({"product": list("aabb"), "units": [0, 1, 0, 1], "n": [50, 60, 70, 80]})
    frames = [old, old.assign(n=old["n"] + [4, 0, 5, 3])]
    assert run_sequence(frames, BINARY_FORMULA, frequencies="n")[0].new_rows == 12


def test_million_fingerprints_take_under_three_bytes_each(rng):
    stored = encode_fingerprints(rng.integers(2**64, size=10**6, dtype=np.uint64), ("y",))
    assert len(stored.gaps) < 3 * 10**6
    assert len(decode_fingerprints(stored)) == 10**6


def test_stored_fingerprints_still_match():
    """History holds this value, so neither the hash nor its encoding may change."""
    stored = Fingerprints(("day", "g", "y"), 32, "eAFb9FJbRfFuTFvQkvfVEwVqY29I+Udo87MwMeAAAG1ICW8=")
    days = pd.date_range("2026-01-01", periods=6)
    frame = pd.DataFrame({"day": days, "g": list("ababab"), "y": [1.5, 2, 4, 3, 5.5, 0]})
    actual = run_sequence([frame], "y ~ day + g")[1].fingerprints
    assert (actual.columns, actual.bit_count) == (stored.columns, stored.bit_count)
    assert decode_fingerprints(actual).tolist() == decode_fingerprints(stored).tolist()
