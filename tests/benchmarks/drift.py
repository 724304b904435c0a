"""Alert rates of `fail_on: drift`: python -m tests.benchmarks.drift [--quiet-nights N]

Each trial is one group in two consecutive runs, using the batch code. Groups are independent,
so a run of R of them alerts with probability 1 − (1 − f)^R, where f is the fraction of trials that
alert at the significance level of such a run.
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
from reportgen.document.snapshot import Snapshot
from reportgen.monitoring.records import PreviousRun, compute_test_level
from reportgen.monitoring.run_comparison import compare_with_previous_run

RUN_SIZES = (1, 20, 500)
ROWS = 150
_GROUPS_PER_TABLE = 250
FORMULA = "units ~ price + product"


def simulate_sales(rng, rows, slope=2.0, noise=1.0, lift=0.0, cheese=6.0, blank=0.0, tails=6):
    """Simulate sales with heavy-tailed errors whose scale increases with price. S is about 2.6."""
    price, product = rng.uniform(2, 20, rows), rng.choice(3, rows)
    mean = 40 + lift + slope * price + np.array([0, cheese, -3])[product]
    units = mean + noise * (1 + price / 10) * rng.standard_t(tails, rows)
    units[rng.random(rows) < blank] = np.nan
    names = np.array(["Bread", "Cheese", "Eggs"])
    return pd.DataFrame({"price": price, "product": names[product], "units": units})


def simulate_purchases(rng, rows, lift=0.0):
    frame = simulate_sales(rng, rows)
    probability = 1 / (1 + np.exp(-(lift + 1 - 0.15 * frame["price"])))
    return frame.assign(units=(rng.random(rows) < probability).astype(float))


def simulate_counts(rng, rows, lift=0.0):
    """Simulate overdispersed counts."""
    frame = simulate_sales(rng, rows)
    mean = np.exp(lift + 2 - 0.05 * frame["price"])
    return frame.assign(units=rng.poisson(mean * rng.gamma(4, 1 / 4, rows)))


def simulate_skewed(rng, rows):
    """Simulate sales with log-normal errors."""
    frame = simulate_sales(rng, rows, noise=0)
    return frame.assign(units=frame["units"] + rng.lognormal(size=rows))


def simulate_panel(rng, rows, slope=2.0):
    frame, shop = simulate_sales(rng, rows, slope), np.arange(rows) % 30
    return frame.assign(shop=shop, units=frame["units"] + rng.normal(0, 9, 30)[shop])


def simulate_clustered(rng, rows, slope=2.0):
    frame, shop = simulate_sales(rng, rows, slope), np.arange(rows) % 30
    return frame.assign(shop=shop, units=frame["units"] + rng.normal(0, 3, 30)[shop])


def append_rows(old, new):
    return pd.concat([old, new])


def roll_window(old, new):
    """Replace the oldest rows of `old` with `new`, correct five others, and sort by price."""
    kept = old[len(new) :]
    corrected = kept.assign(units=kept["units"] + (np.arange(len(kept)) < 5))
    return pd.concat([corrected, new]).sort_values("price")


def _analyze_groups(rng, simulate, group_count, settings):
    """Analyse `group_count` groups from one table, so that type inference runs only once."""
    config = make_config({"data": {}, "formula": FORMULA, "by": "group", **settings})
    frames = [simulate(rng) for _ in range(group_count)]
    table = pd.concat(frames, keys=range(group_count), names=["group", None]).reset_index("group")
    return map(Analysis, iter_groups(read_inputs(config, open_frame(table, config.data))))


def build_row_count_snapshot(analysis):
    """Return a snapshot with only the row counts, which is all that the drift tests use."""
    rows_read, rows_used = len(analysis.inputs.dataset), len(analysis.sample)
    return Snapshot("2027-01-01", "units", rows_read, rows_used, *[np.nan] * 4, (), {}, rows_read)


def run_trials(seed, count, first, second=None, merge=None, **settings):
    """Return each trial's drift result. Without `second`, each run is the next one's baseline.

    `merge` maps the old and the new rows to the second run's table. Without it, all rows are new.
    """
    rng, results = np.random.default_rng(seed), []
    while len(results) < count:
        group_count, frames = min(count - len(results), _GROUPS_PER_TABLE), []

        def simulate_next(rng, frames=frames):
            is_second_run = second and len(frames) % 2
            frame = second(rng) if is_second_run else first(rng)
            frames.append(merge(frames[-1], frame) if is_second_run and merge else frame)
            return frames[-1]

        previous_run = None
        for analysis in _analyze_groups(
            rng, simulate_next, 2 * group_count if second else group_count + 1, settings
        ):
            snapshot = build_row_count_snapshot(analysis)
            changes, baseline = compare_with_previous_run(analysis, snapshot, previous_run)
            results += [changes.drift] if changes else []
            previous_run = None if changes and second else PreviousRun(snapshot, baseline)
    return results


def compute_alert_rate(results, report_count):
    return np.mean(
        [replace(drift, level=compute_test_level(report_count)).has_alert for drift in results]
    )


def compute_false_alarm_rate(results, report_count):
    return 1 - (1 - compute_alert_rate(results, report_count)) ** report_count


def make_sampler(simulate=simulate_sales, rows=ROWS, **changes):
    return lambda rng: simulate(rng, rows, **changes)


NULL_SCENARIOS = {
    "150 rows, all new": {"first": make_sampler()},
    "30 rows, all new": {"first": make_sampler(rows=30)},
    "150 rows, very heavy tails": {"first": make_sampler(tails=3)},
    "150 rows, skewed errors": {"first": make_sampler(simulate_skewed)},
    "20 rows appended to 150": {
        "first": make_sampler(),
        "second": make_sampler(rows=20),
        "merge": append_rows,
    },
    "Logistic": {"first": make_sampler(simulate_purchases), "family": "logistic"},
    "Poisson, overdispersed": {"first": make_sampler(simulate_counts), "family": "poisson"},
    "30 absorbed levels": {"first": make_sampler(simulate_panel), "formula": f"{FORMULA} | shop"},
    "30 clusters": {
        "first": make_sampler(simulate_clustered),
        "standard_errors": {"cluster": "shop"},
    },
    "Rolling window, 20 new rows and 5 corrected": {
        "first": make_sampler(),
        "second": make_sampler(rows=20),
        "merge": roll_window,
    },
    "Rolling window, yes/no on one factor": {
        "first": make_sampler(simulate_purchases),
        "second": make_sampler(simulate_purchases, rows=50),
        "merge": lambda old, new: pd.concat([old[len(new) :], new]),
        "formula": "units ~ product",
        "family": "logistic",
    },
}
CHANGE_SCENARIOS = {
    "Slope 10% steeper": {"second": make_sampler(slope=2.2)},
    "Slope 25% steeper, in 30 appended rows": {
        "second": make_sampler(rows=30, slope=2.5),
        "merge": append_rows,
    },
    "Every response higher by S/2": {"second": make_sampler(lift=1.3)},
    "Every response higher by S": {"second": make_sampler(lift=2.6)},
    "One level higher by 2 S": {"second": make_sampler(cheese=11.2)},
    "Errors twice as large": {"second": make_sampler(noise=2)},
    "Errors three times as large": {"second": make_sampler(noise=3)},
    "60% of responses blank": {"second": make_sampler(blank=0.6)},
    "A third of the rows": {"second": make_sampler(rows=50)},
    "Logistic, odds 4 times as high": NULL_SCENARIOS["Logistic"]
    | {"second": make_sampler(simulate_purchases, lift=np.log(4))},
    "Counts 50% higher": NULL_SCENARIOS["Poisson, overdispersed"]
    | {"second": make_sampler(simulate_counts, lift=np.log(1.5))},
    "Absorbed, slope 25% steeper": NULL_SCENARIOS["30 absorbed levels"]
    | {"second": make_sampler(simulate_panel, slope=2.5)},
    "Slope 25% steeper, in 30 rows of a rolling window": {
        "second": make_sampler(rows=30, slope=2.5),
        "merge": roll_window,
    },
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quiet-nights",
        type=int,
        default=20_000,
        help="trials for the first scenario; the others use a fifth",
    )
    parser.add_argument("--changed-nights", type=int, default=200)
    parser.add_argument("--only", default="", help="run the scenarios whose names contain this")
    options = parser.parse_args()
    print("| False alarms | Trials | 1 group | 20 | 500 |")
    for seed, (name, case) in enumerate(NULL_SCENARIOS.items()):
        if options.only in name and (count := options.quiet_nights // (5 if seed else 1)):
            results = run_trials(seed, count, **case)
            rates = (f"{compute_false_alarm_rate(results, size):.1%}" for size in RUN_SIZES)
            print(f"| {name} | {count:,} | {' | '.join(rates)} |", flush=True)
    print("| Change in one group | 1 group | 20 | 500 |")
    for seed, (name, case) in enumerate(CHANGE_SCENARIOS.items(), 100):
        if options.only in name and options.changed_nights:
            results = run_trials(seed, options.changed_nights, **{"first": make_sampler(), **case})
            rates = (f"{compute_alert_rate(results, size):.0%}" for size in RUN_SIZES)
            print(f"| {name} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
