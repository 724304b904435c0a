"""Simulate how often the proportional-odds check raises a concern about a correct model."""

import sys

import numpy as np
import pandas as pd

from reportgen.diagnostics.checks.proportional_odds import ProportionalOdds
from tests.support import build_analysis

OPTIONS = {
    "plain": {},
    "weighted": {"weights": "w"},
    "clustered": {"standard_errors": {"cluster": "site"}},
}


def simulate_false_alarm_rate(design, row_count, category_count, runs):
    """Return the share of `runs` tables of `row_count` rows, from `design`, with a concern."""
    rng, alarm_count = np.random.default_rng(row_count + category_count), 0
    thresholds = np.linspace(-2, 2, category_count - 1)
    for _ in range(runs):
        x, z, errors = (
            rng.normal(size=row_count),
            rng.normal(size=row_count),
            rng.logistic(size=row_count),
        )
        g, site = rng.integers(3, size=row_count), np.arange(row_count) % 50
        if design == "clustered":  # half of the rows share their site's error
            errors = np.where(rng.random(row_count) < 0.5, rng.logistic(size=50)[site], errors)
        frame = pd.DataFrame({"x": x, "z": z, "g": np.array(["a", "b", "c"])[g], "site": site})
        frame["w"] = rng.lognormal(0, 0.6, row_count)
        frame["y"] = np.digitize(0.7 * x + 0.5 * (g == 1) + errors, thresholds)
        analysis = build_analysis(frame, "y ~ x + z + g", family="ordinal", **OPTIONS[design])
        alarm_count += analysis.diagnostics.get(ProportionalOdds).status == "concern"
    return alarm_count / runs


if __name__ == "__main__":
    run_count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    cases = [("plain", 100, 4), ("plain", 400, 4), ("plain", 200, 11)]
    for case in [*cases, ("weighted", 400, 4), ("clustered", 400, 4)]:
        print(*case, f"{simulate_false_alarm_rate(*case, run_count):.1%}", flush=True)
