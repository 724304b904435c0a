"""Simulate the coverage of 95% bootstrap intervals, for coefficients and indirect effects.

Run from the repository's root: python -m tests.benchmarks.bootstrap_coverage [SIMULATION_COUNT]
"""

import sys

import numpy as np
import pandas as pd

from reportgen.threads import limit_blas_threads
from tests.support import build_analysis

RESAMPLES = 999


def estimate_slope(rng, row_count, interval):
    x = rng.uniform(0, 2, row_count)
    frame = pd.DataFrame({"x": x, "y": x + x * (rng.exponential(size=row_count) - 1)})
    settings = {"resamples": RESAMPLES, "interval": interval}
    return build_analysis(frame, "y ~ x", bootstrap=settings).inference.coefficients.take([1]), 1


def estimate_log_odds_ratio(rng, row_count, interval):
    x = rng.normal(size=row_count)
    frame = pd.DataFrame({"x": x, "y": (rng.logistic(size=row_count) < 0.5 * x) * 1})
    settings = {"resamples": RESAMPLES, "interval": interval}
    analysis = build_analysis(frame, "y ~ x", family="logistic", bootstrap=settings)
    return analysis.inference.coefficients.take([1]), 0.5


def estimate_indirect_effect(rng, row_count, interval):
    x = rng.normal(size=row_count)
    m = 0.5 * x + rng.normal(size=row_count)
    frame = pd.DataFrame({"x": x, "m": m, "y": 0.3 * x + 0.4 * m + rng.normal(size=row_count)})
    settings = {"resamples": RESAMPLES, "interval": interval}
    analysis = build_analysis(
        frame, "y ~ x + m", focal_predictor="x", mediators="m", bootstrap=settings
    )
    return analysis.mediation.indirect[0].estimates, 0.2


SCENARIOS = [
    (estimate_slope, 30, "percentile"),
    (estimate_slope, 200, "percentile"),
    (estimate_log_odds_ratio, 150, "bca"),
    (estimate_indirect_effect, 100, "percentile"),
]


@limit_blas_threads()
def main(simulation_count):
    for simulate, row_count, interval in SCENARIOS:
        rng = np.random.default_rng(1)
        results = (simulate(rng, row_count, interval) for _ in range(simulation_count))
        coverage = np.mean([table.ci_low[0] < truth < table.ci_high[0] for table, truth in results])
        print(f"{simulate.__name__}, {row_count} rows, {interval}: {coverage:.1%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000)
