"""Simulate how often each check flags a correct gamma, Poisson or instrumental-variable model.

Usage: python -m tests.benchmarks.false_alarms [REPLICATIONS] [SCENARIO_PREFIX]
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd

from tests.support import build_analysis

ROW_COUNT = 400
GAMMA, POISSON = {"family": "gamma"}, {"family": "poisson", "standard_errors": "HC1"}
SCENARIOS = {
    "gamma, shape 1": ("skewed_cost ~ x + z", GAMMA),
    "gamma, shape 4": ("cost ~ x + z", GAMMA),
    "poisson, amounts": ("skewed_cost ~ x + z", POISSON),
    "poisson, absorbed counts": ("count ~ x + z | firm + year", {"family": "poisson"}),
    "instruments, classical": ("y ~ x | d ~ z + u", {}),
    "instruments, robust": ("uneven_y ~ x | d ~ z + u", {"standard_errors": "HC1"}),
}


def simulate_frame(rng):
    x, z, u, confounder, noise, error = rng.normal(size=(6, ROW_COUNT))
    mean, d = np.exp(1 + 0.4 * x - 0.3 * z), 0.5 * z + 0.5 * u + confounder + noise
    return pd.DataFrame({"x": x, "z": z, "u": u, "d": d}).assign(
        firm=np.arange(ROW_COUNT) // 10,
        year=np.arange(ROW_COUNT) % 10,
        cost=rng.gamma(4, mean),
        skewed_cost=rng.gamma(1, mean),
        count=rng.poisson(mean),
        y=d + x + confounder + error,
        uneven_y=d + x + (confounder + error) * np.exp(z / 2),
    )


def main(replication_count="1000", prefix=""):
    for name, (formula, options) in SCENARIOS.items():
        if not name.startswith(prefix):
            continue
        rng, counts = np.random.default_rng(0), Counter()
        for _ in range(int(replication_count)):
            analysis = build_analysis(simulate_frame(rng), formula, **options)
            concerns = analysis.check_results.concerns
            counts.update([*concerns, "any"] if concerns else [])
        rates = (f"{k} {count / int(replication_count):.1%}" for k, count in counts.most_common())
        print(f"{name}: {', '.join(rates)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
