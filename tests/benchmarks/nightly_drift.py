"""Alert rates for a few rows a night: python -m tests.benchmarks.nightly_drift [--groups N]

Each group has 60 days of three rows, and then gains three rows every night. On about one night in
three, the response of an earlier row is corrected. The groups are independent, so a run of R of
them alerts with probability 1 − (1 − f)^R, where f is the fraction of group-nights that alert at
the significance level of such a run.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from reportgen.analysis.core import Analysis
from reportgen.analysis.inputs.groups import iter_groups
from reportgen.analysis.inputs.loading import read_inputs
from reportgen.config.loading import make_config
from reportgen.data.sources import open_frame
from reportgen.immutable import immutable
from reportgen.monitoring.records import PreviousRun, compute_test_level
from reportgen.monitoring.run_comparison import compare_with_previous_run
from tests.benchmarks.drift import FORMULA, build_row_count_snapshot, simulate_sales

HISTORY_DAYS, ROWS_PER_DAY = 60, 3
_QUIET_NIGHTS, _CHANGED_NIGHTS = 25, 14
_MAX_ONSET = 8  # a change starts on a random night up to this one
_CORRECTION_PROBABILITY = 1 / 3


@immutable
class NightlyScenario:
    """The errors of the simulated sales, whose S is about 2.6, and the config's baseline."""

    tails: int = 6  # the df of the t errors; 0 for log-normal errors
    day_sd: float = 0  # of an AR(1) effect, with coefficient 0.5, that a day's rows share
    factor: float = 1  # multiplies the response from the onset of the change
    is_fixed: bool = False


def simulate_group(rng, scenario, day_count, onset):
    row_count = day_count * ROWS_PER_DAY
    frame = simulate_sales(rng, row_count, noise=bool(scenario.tails), tails=scenario.tails or 1)
    days = np.arange(row_count) // ROWS_PER_DAY
    day_effects = np.convolve(rng.normal(size=day_count + 9), 0.5 ** np.arange(10), "valid")
    units = frame["units"] + scenario.day_sd * 0.75**0.5 * day_effects[days]
    units += 0 if scenario.tails else rng.lognormal(size=row_count)
    return frame.assign(day=days, units=units * np.where(days >= onset, scenario.factor, 1))


def run_nights(seed, scenario, group_count, night_count, report_count):
    """Return a matrix of whether each group alerts on each night, from the onset of any change."""
    rng, level = np.random.default_rng(seed), compute_test_level(report_count)
    onsets = np.full(group_count, HISTORY_DAYS)
    if scenario.factor != 1:
        onsets += rng.integers(_MAX_ONSET, size=group_count)
    frames = [simulate_group(rng, scenario, onset + night_count, onset) for onset in onsets]
    table = pd.concat(frames, keys=range(group_count), names=["group", None]).reset_index("group")
    settings = {"data": {}, "formula": FORMULA, "by": "group", "time": "day"}
    if scenario.is_fixed:
        settings["baseline"] = {"until": HISTORY_DAYS - 1}
    config = make_config(settings)
    groups = iter_groups(read_inputs(config, open_frame(table, config.data)))
    alerts = np.zeros((group_count, night_count), bool)
    for group, (inputs, onset) in enumerate(zip(groups, onsets, strict=True)):
        units, previous_run = inputs.dataset.columns["units"].values, None
        for day in range(HISTORY_DAYS - 1, onset + night_count):
            if rng.random() < _CORRECTION_PROBABILITY:
                units[rng.integers(day * ROWS_PER_DAY)] += rng.normal()
            dataset = inputs.dataset.take(np.arange((day + 1) * ROWS_PER_DAY))
            analysis = Analysis(replace(inputs, dataset=dataset))
            snapshot = build_row_count_snapshot(analysis)
            changes, baseline = compare_with_previous_run(analysis, snapshot, previous_run, level)
            previous_run = PreviousRun(snapshot, baseline)
            if day >= onset and changes.drift.has_alert:
                alerts[group, day - onset] = True
                if scenario.factor != 1:
                    break
    return alerts


QUIET_SCENARIOS = {
    "t errors on 6 df": NightlyScenario(),
    "Very heavy tails, on 3 df": NightlyScenario(tails=3),
    "Skewed errors": NightlyScenario(tails=0),
    "Days correlated, within and between": NightlyScenario(day_sd=2),
    "A fixed baseline": NightlyScenario(is_fixed=True),
}
CHANGED_SCENARIOS = {
    "35% lower (8 S)": NightlyScenario(factor=0.65),
    "10% lower (2.4 S)": NightlyScenario(factor=0.9),
    "5% lower (1.2 S)": NightlyScenario(factor=0.95),
    "5% lower, with a fixed baseline": NightlyScenario(factor=0.95, is_fixed=True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=200, help="for each quiet scenario")
    parser.add_argument("--changed-groups", type=int, default=100)
    parser.add_argument("--reports", type=int, default=20, help="the size of the run")
    parser.add_argument("--only", default="", help="run the scenarios whose names contain this")
    options = parser.parse_args()
    print("| Nothing changes | Group-nights | Alerts | Runs that alert |")
    for seed, (name, scenario) in enumerate(QUIET_SCENARIOS.items()):
        if options.only in name and options.groups:
            alerts = run_nights(seed, scenario, options.groups, _QUIET_NIGHTS, options.reports)
            rate = 1 - (1 - alerts.mean()) ** options.reports
            print(f"| {name} | {alerts.size:,} | {alerts.sum()} | {rate:.1%} |", flush=True)
    print("| One group's response | Found in 1 night | 2 | 3 | 7 | 14 |")
    for seed, (name, scenario) in enumerate(CHANGED_SCENARIOS.items(), 100):
        if options.only in name and (group_count := options.changed_groups):
            alerts = run_nights(seed, scenario, group_count, _CHANGED_NIGHTS, options.reports)
            rates = (f"{alerts[:, :count].any(axis=1).mean():.0%}" for count in (1, 2, 3, 7, 14))
            print(f"| {name} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
