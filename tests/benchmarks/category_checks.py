"""Simulate how often three checks raise a concern about a correct ordinal or multinomial model.

Run it from the repository's root as `python -m tests.benchmarks.category_checks [REPEATS]`.
"""

import sys

import numpy as np
import pandas as pd

from reportgen.diagnostics.checks.independence import Independence
from reportgen.diagnostics.checks.score_influence import ScoreInfluence
from reportgen.diagnostics.checks.spline_linearity import SplineLinearity
from reportgen.threads import limit_blas_threads
from tests.support import build_analysis

FORMULA = "y ~ x + skewed + g + region"
CHECKS = (SplineLinearity, Independence, ScoreInfluence)
DESIGNS = {
    "plain": {},
    "weighted": {"weights": "w"},
    "clustered": {"standard_errors": {"cluster": "site"}},
}
SITE_COUNT = 40


def simulate_rows(rng, family, row_count, shared_error_share=0.0, build_extra_effect=None):
    """Return `row_count` rows whose four categories follow `FORMULA` under `family`.

    A fraction `shared_error_share` of the rows have their site's error. `build_extra_effect` maps
    the table to an addition to its linear predictor.
    """
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=row_count),
            "skewed": rng.exponential(size=row_count),
            "g": rng.choice(list("abc"), row_count),
            "region": rng.choice(list("nsew"), row_count),
            "site": rng.permutation(row_count) % SITE_COUNT,
            "w": rng.lognormal(0, 0.5, row_count),
        }
    )
    eta = np.asarray(0.7 * frame.x + 0.3 * frame.skewed + 0.5 * (frame.g == "b"))
    if build_extra_effect:
        eta = eta + np.asarray(build_extra_effect(frame))
    errors = rng.gumbel(size=(4, row_count))
    is_shared = rng.random(row_count) < shared_error_share
    errors = np.where(is_shared, rng.gumbel(size=(4, SITE_COUNT))[:, frame.site], errors)
    if family == "ordinal":  # the difference of two Gumbel errors is logistic
        return frame.assign(y=np.digitize(eta + errors[0] - errors[1], [-1, 0.5, 2]))
    return frame.assign(y=np.argmax(np.outer([0, 0.5, 1, -0.5], eta) + errors, axis=0))


@limit_blas_threads()
def simulate_false_alarm_rates(family, design, row_count, repeats):
    """Return each check's share of concerns in `repeats` samples of `row_count` rows."""
    rng, concerns = np.random.default_rng(1), []
    for _ in range(repeats):
        frame = simulate_rows(rng, family, row_count, 0.5 if design == "clustered" else 0)
        diagnostics = build_analysis(frame, FORMULA, family=family, **DESIGNS[design]).diagnostics
        concerns.append({c.name: diagnostics.get(c).status == "concern" for c in CHECKS})
    return pd.DataFrame(concerns).mean()


if __name__ == "__main__":
    repeat_count = int(sys.argv[1]) if sys.argv[1:] else 300
    for family_name in ("ordinal", "multinomial"):
        for case in (("plain", 100), *((name, 400) for name in DESIGNS)):
            rates = simulate_false_alarm_rates(family_name, *case, repeat_count)
            print(family_name, *case, rates.round(3).to_dict(), flush=True)
