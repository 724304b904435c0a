"""Simulate how often a report says that the focal effect differs by an additive covariate.

Usage: python tests/benchmarks/effect_modification.py [REPLICATES [SCENARIO ...]]
"""

import sys

import numpy as np
import pandas as pd

import reportgen
from reportgen.analysis.focal.effect_modification import run_modification_tests

ROW_COUNT = 200
CLUSTER_COUNT = 20
OPTIONS = {
    "linear": {},
    "logistic": {"family": "logistic"},
    "omitted curve": {},
    "HC1": {"standard_errors": "HC1"},
    "20 clusters": {"standard_errors": {"cluster": "site"}},
    "true interaction": {},
}


def simulate_trial(rng, scenario):
    site = np.arange(ROW_COUNT) % CLUSTER_COUNT
    x, z = rng.normal(size=ROW_COUNT), rng.lognormal(size=ROW_COUNT)
    arm = rng.integers(3, size=ROW_COUNT)
    mean = 0.3 * (arm > 0) + 0.5 * x
    if scenario == "omitted curve":
        arm = np.digitize(x + rng.normal(size=ROW_COUNT), [-0.6, 0.6])
        mean = 0.5 * x + 0.4 * x**2
    elif scenario == "20 clusters":
        arm = site % 3
        mean = 0.5 * x + 0.5 * rng.normal(size=CLUSTER_COUNT)[site]
    elif scenario == "true interaction":
        mean += 0.6 * x * (arm == 2)
    y = mean + rng.normal(size=ROW_COUNT)
    if scenario == "logistic":
        y = (mean + rng.logistic(size=ROW_COUNT) > 0.5).astype(int)
    region = rng.choice(list("nsew"), ROW_COUNT)
    columns = {"y": y, "x": x, "z": z, "site": site, "region": region}
    return pd.DataFrame({**columns, "arm": np.array(list("abc"))[arm]})


def has_warning(frame, options):
    result = reportgen.analyze(frame, "y ~ arm + x + z + region", focal_predictor="arm", **options)
    return any(test.is_confirmed for test in run_modification_tests(result._analysis.effects))


if __name__ == "__main__":
    replicate_count = int(sys.argv[1]) if sys.argv[1:] else 200
    for scenario in sys.argv[2:] or OPTIONS:
        rng, options = np.random.default_rng(0), OPTIONS[scenario]
        warnings = [
            has_warning(simulate_trial(rng, scenario), options) for _ in range(replicate_count)
        ]
        print(f"{scenario}: {np.mean(warnings):.1%}", flush=True)
