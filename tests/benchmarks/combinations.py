"""Run random combinations of families, keys and data through every format, and list the faults.

Usage: python -m tests.benchmarks.combinations [COUNT] [FIRST_SEED]
"""

import contextlib
import re
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import reportgen
from reportgen.config.formats import OUTPUT_SUFFIXES

MODELS = [
    ("y", "", {}),
    ("y", "", {}),
    ("log(cost)", "", {}),
    ("won", "", {"family": "logistic"}),
    ("hits", " + offset(log(w))", {"family": "poisson"}),
    ("hits", "", {"family": "negative_binomial"}),
    ("cost", "", {"family": "gamma"}),
    ("grade", "", {"family": "ordinal"}),
    ("choice", "", {"family": "multinomial"}),
    ("Surv(days, died)", "", {}),
    ("Surv(days, died)", " + strata(sex)", {}),
    ("y", " + (1 | site)", {}),
    ("won", " + (1 | site)", {"family": "logistic"}),
    ("y", " + visit", {"repeated": {"subject": "person", "time": "visit"}}),
    ("y", " | site", {}),
    ("y", " + (1 + b | site)", {}),
    ("hits", " + (1 | site)", {"family": "poisson"}),
    ("hits", " | site", {"family": "poisson"}),
    ("y", " | dose ~ distance", {}),
]
TERMS = [
    "arm + age",
    "arm * age + b",
    "arm + log(age) + b + b^2",
    "arm * smoker + age",
    "arm + cr(age, df=3) + smoker",
    "arm * smoker * age",
    "arm + age + I(age > 50)",
]
OPTIONS = [
    {"focal_predictor": "arm"},
    {"focal_predictor": "age"},
    {"focal_predictor": "arm", "subgroups": ["smoker", "age > 50"]},
    {"focal_predictor": "arm", "multiple_comparisons": "dunnett", "unadjusted": True},
    {"focal_predictor": "arm", "mediators": ["age"], "bootstrap": {"resamples": 200}},
    {"unadjusted": True},
    {"describe_by": "arm", "observation_name": "visits"},
    {"weights": "w"},
    {"weights": "1 / age"},
    {"frequencies": "k"},
    {"standard_errors": "HC1"},
    {"standard_errors": {"cluster": "site"}},
    {"survey": {"weights": "w", "clusters": "site"}},
    {"bootstrap": {"resamples": 200}},
    {"imputation": {"count": 3}},
    {"steps": ["arm"]},
    {"compare": {"Older": {"where": "age > 42"}}},
    {"selection": {"method": "backward"}},
    {"validate": {"folds": 3}},
    {"time": "day", "validate": {"rolling": 2}},
    {"time": "day"},
    {
        "predict": [
            {
                "arm": "low",
                "age": 50,
                "b": 0,
                "smoker": "yes",
                "w": 1,
                "sex": "f",
                "site": 1,
                "dose": 0,
                "visit": "v1",
                "days": 1,
            }
        ]
    },
    {"importance": True},
    {"optimize": {"y": "maximize"}},
    {"inverse_prediction": {"for": "age", "response": 0.4, "at": {"arm": "low"}}},
    {"marginal_means": "balanced"},
    {"style": "apa"},
    {"alpha": 0.01, "adjusted_ss": "III"},
    {"standard_errors": {"hac": 2}},
    {"where": "b > -1", "exclude_rows": [3]},
    {"selection": {"method": "stepwise", "criterion": "bic"}},
    {"validate": {"holdout": "site > 8"}},
    {"best_subsets": True},
    {"box_cox": True},
    {"hypotheses": ["age = 0.1"]},
]
LAYOUTS = ["full", "paper", "brief"]
FILE_NAMES = [*(f"report{suffix}" for suffix in OUTPUT_SUFFIXES), "{figure}.svg"]
UNDEFINED_TEXT = re.compile(r".{0,60}(?:\b(?:nan|inf|None)\b|\( to |= [,.] |\w [,;] ).{0,30}")


def simulate_frame(rng, person_count=60):
    person = np.repeat(np.arange(person_count), 3)
    n = len(person)
    frame = pd.DataFrame(
        {"person": person, "site": person % 12, "visit": np.resize(["v1", "v2", "v3"], n)}
    )
    frame["arm"] = rng.choice(["control", "high", "low"], person_count)[person]
    frame["sex"], frame["smoker"] = rng.choice(["f", "m"], n), rng.choice(["no", "yes"], n)
    frame["age"], frame["b"] = rng.normal(50, 9, n), rng.normal(size=n)
    frame["w"], frame["k"] = rng.uniform(1, 3, n), rng.integers(1, 4, n)
    frame["day"] = pd.date_range("2024-01-01", periods=n)
    frame["distance"] = rng.normal(size=n)
    frame["dose"] = frame.distance + rng.normal(size=n)
    eta = (frame.age - 50) / 15 + 0.6 * (frame.arm == "high") + rng.normal(0, 0.4, 12)[frame.site]
    frame["y"], frame["cost"] = eta + rng.normal(size=n), rng.gamma(3, np.exp(eta))
    frame["won"], frame["hits"] = 1 * (frame.y > 0), rng.poisson(frame.cost / 2)
    frame["grade"] = np.digitize(frame.y, [-0.8, 0.2, 1.2])
    frame["choice"] = np.array(["bus", "car", "rail"])[np.digitize(frame.y, [-0.3, 0.7])]
    frame["days"], frame["died"] = rng.exponential(np.exp(1 - eta)), 1 * (rng.random(n) < 0.7)
    return frame.assign(age=frame.age.mask(rng.random(n) < 0.12))


def add_irregularity(frame, rng):
    """Return `frame` unchanged half of the time, and otherwise with a flaw that real data have."""
    is_low = frame.arm == "low"
    match rng.integers(10):
        case 0:  # few rows
            return frame.head(36)
        case 1:  # a level with one person
            return frame[~is_low | (frame.person == frame.person[is_low].min())]
        case 2:  # separation
            names = ("won", "hits", "died", "grade")
            return frame.assign(**{name: frame[name].mask(is_low, 0) for name in names})
        case 3:  # an empty cell
            return frame.assign(smoker=frame.smoker.mask(is_low, "no"))
        case 4:  # an aliased column
            return frame.assign(b=1.0 * is_low)
    return frame


def analyze_with_accepted_options(frame, formula, options, extras):
    """Add each of `extras` to `options` unless it is refused, and return the last result."""
    result = None
    for extra in extras:
        with contextlib.suppress(reportgen.ReportError):
            result = reportgen.analyze(frame, formula, **(options | extra))
            options = options | extra
    return result or reportgen.analyze(frame, formula, **options)


def run_combination(seed, directory):
    """Return the outcome of the combination for `seed`, and print it if it is a fault."""
    rng = np.random.default_rng(seed)
    response, formula_suffix, options = MODELS[seed % len(MODELS)]
    formula = f"{response} ~ {rng.choice(TERMS)}{formula_suffix}"
    options = options | {"layout": str(rng.choice(LAYOUTS))}
    extras = [OPTIONS[i] for i in rng.choice(len(OPTIONS), rng.integers(2, 6), replace=False)]
    frame = add_irregularity(simulate_frame(rng), rng)
    try:
        result = analyze_with_accepted_options(frame, formula, options, extras)
        for name in FILE_NAMES:
            result.save(directory / name)
        text = result.summary() + (directory / "report.md").read_text("utf-8")
    except reportgen.ReportError:
        return "refused"
    except Exception:
        print(seed, formula, options, extras, traceback.format_exc(-2), flush=True)
        return "internal error"
    if matches := UNDEFINED_TEXT.findall(text):
        print(seed, formula, options, extras, matches[:2], flush=True)
        return "undefined text"
    return "report"


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 500
    first_seed = int(sys.argv[2]) if sys.argv[2:] else 0
    outcomes = Counter()
    for seed in range(first_seed, first_seed + count):
        with tempfile.TemporaryDirectory() as directory:
            outcomes[run_combination(seed, Path(directory))] += 1
    print(dict(outcomes))
    return 1 if outcomes.keys() - {"report", "refused"} else 0


if __name__ == "__main__":
    sys.exit(main())
