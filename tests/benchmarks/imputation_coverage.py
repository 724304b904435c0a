"""Simulate the bias and coverage of `imputation`, when x is missing at random given the response.

Run from the repository's root: python -m tests.benchmarks.imputation_coverage [SCENARIO ...]
"""

import argparse

import numpy as np
import pandas as pd

from reportgen.threads import limit_blas_threads
from tests.support import build_analysis

ROW_COUNT = 400


def hide_values(values, log_odds, rng):
    return np.where(rng.logistic(size=len(values)) < log_odds, np.nan, values)


def simulate_interaction(rng):
    x, z = rng.normal(size=(2, ROW_COUNT))
    y = x + z + x * z + rng.normal(size=ROW_COUNT)
    return pd.DataFrame({"y": y, "x": hide_values(x, y - 1, rng), "z": z}), "y ~ x * z", {}


def simulate_curve(rng):
    x = rng.normal(size=ROW_COUNT)
    y = x + x**2 + rng.normal(size=ROW_COUNT)
    return pd.DataFrame({"y": y, "x": hide_values(x, y / 2 - 1, rng)}), "y ~ x + x^2", {}


def simulate_logistic(rng):
    x, z = rng.normal(size=(2, ROW_COUNT))
    y = (rng.logistic(size=ROW_COUNT) < x + z).astype(int)
    frame = pd.DataFrame({"y": y, "x": hide_values(x, y + z - 1, rng), "z": z})
    return frame, "y ~ z + x", {"family": "logistic"}


def simulate_cox(rng):
    x, z = rng.normal(size=(2, ROW_COUNT))
    times, limits = rng.exponential(np.exp(-x - z / 2)), rng.exponential(2, ROW_COUNT)
    events = (times < limits).astype(int)
    frame = pd.DataFrame({"time": np.minimum(times, limits), "event": events, "z": z})
    return frame.assign(x=hide_values(x, 1.5 * events - 1.5, rng)), "Surv(time, event) ~ z + x", {}


# The last coefficient of each is 1.
SCENARIOS = {
    "interaction": simulate_interaction,
    "curve": simulate_curve,
    "logistic": simulate_logistic,
    "cox": simulate_cox,
}


@limit_blas_threads()
def measure_coverage(scenario, run_count, imputation_count):
    """Return the mean estimate and the coverage, of the pooled and the complete-case fits."""
    rng, results = np.random.default_rng(1), []
    for seed in range(run_count):
        frame, formula, options = SCENARIOS[scenario](rng)
        setting = {"count": imputation_count, "seed": seed}
        analysis = build_analysis(frame, formula, imputation=setting, **options)
        tables = (analysis.inference.coefficients, analysis.complete_case_fit.coefficients)
        results.append([(t.estimate[-1], t.ci_low[-1] < 1 < t.ci_high[-1]) for t in tables])
    return np.mean(results, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    for scenario in arguments.scenarios:
        pooled, complete = measure_coverage(scenario, arguments.runs, imputation_count=10)
        print(
            f"{scenario}: pooled {pooled[0]:.3f}, {pooled[1]:.1%}; "
            f"complete cases {complete[0]:.3f}, {complete[1]:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
