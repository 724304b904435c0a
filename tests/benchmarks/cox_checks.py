"""Simulate how often each check of a Cox model raises a concern when the model is right.

Run it from the repository's root as `python -m tests.benchmarks.cox_checks [REPEATS]`.
"""

import sys

import numpy as np
import pandas as pd

from tests.support import build_analysis

DESIGNS = {
    "plain": {},
    "weighted": {"weights": "w"},
    "clustered": {"standard_errors": {"cluster": "clinic"}},
}


def simulate_rows(rng, row_count):
    """Return `row_count` rows with proportional hazards, of which about a third are censored."""
    frame = pd.DataFrame(
        {
            "arm": rng.choice(["control", "drug"], row_count),
            "g": rng.choice(["a", "b", "c"], row_count),
            "x": rng.normal(size=row_count),
            "skewed": rng.exponential(size=row_count),
            "w": rng.lognormal(0, 0.5, row_count),
            "clinic": np.arange(row_count) % 40,
        }
    )
    eta = -0.5 * (frame.arm == "drug") + 0.3 * (frame.g == "b") + 0.4 * frame.x + 0.2 * frame.skewed
    lifetime = 100 * (rng.exponential(size=row_count) * np.exp(-eta)) ** 0.8
    censoring = rng.uniform(0, 250, row_count)
    time = np.ceil(np.minimum(lifetime, censoring))
    return frame.assign(time=time, died=(lifetime < censoring) * 1)


def simulate_statuses(design, row_count, repeats):
    """Return each check's status in `repeats` samples of `row_count` rows, under `design`."""
    rng, formula = np.random.default_rng(1), "Surv(time, died) ~ arm + g + x + skewed"
    analyses = (
        build_analysis(simulate_rows(rng, row_count), formula, **DESIGNS[design])
        for _ in range(repeats)
    )
    return pd.DataFrame(analysis.check_results.statuses for analysis in analyses)


if __name__ == "__main__":
    for name in DESIGNS:
        for size in (100, 500):
            statuses = simulate_statuses(name, size, int(sys.argv[1]) if sys.argv[1:] else 1000)
            print(name, size, (statuses == "concern").mean().round(3).to_dict())
