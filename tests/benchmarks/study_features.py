"""The workloads of `features.py` for study designs, other responses and wide models."""

import numpy as np
import pandas as pd

TERMS = "arm*sex + g + h*x2 + bs(x1, 4) + x3 + x4"
FORMULA_60 = "event ~ " + " + ".join(f"x{i + 1}" for i in range(60))
FOCAL = {"focal_predictor": "arm"}
LOGISTIC = {"family": "logistic"}
# Name: (data, formula, extra config keys). Each writes the default HTML report.
_WORKLOADS = {
    "200 x 5 cells": ("cells.csv", "y ~ region*team", {}),
    "1,000 cells as one factor": ("cells.csv", "y ~ cell", {}),
    "logistic, 1,000 levels": ("cells.csv", "event ~ x1 + x2 + cell", LOGISTIC),
    "logistic, backward from 60": (
        "candidates.csv",
        FORMULA_60,
        {**LOGISTIC, "selection": {"method": "backward"}},
    ),
    "subgroups, paper": (
        "study.csv",
        "event ~ arm + g + bs(x1, 4)",
        {
            **LOGISTIC,
            **FOCAL,
            "subgroups": ["sex", "h", "x3 > 0"],
            "unadjusted": True,
            "layout": "paper",
        },
    ),
    "mixed, crossed": ("study.csv", f"y ~ {TERMS} + (1 + x3 | subject) + (1 | site)", {}),
    "mixed logistic": ("study.csv", f"event ~ {TERMS} + (1 | subject)", LOGISTIC),
    "repeated": (
        "study.csv",
        "y ~ arm*visit + x1",
        {"repeated": {"subject": "subject", "time": "visit"}},
    ),
    "ordinal": ("study.csv", f"grade ~ {TERMS}", {"family": "ordinal"}),
    "multinomial": ("study.csv", f"grade ~ {TERMS}", {"family": "multinomial"}),
    "Cox, 100 strata": ("study.csv", f"Surv(days, died) ~ {TERMS} + strata(site)", {}),
    "gamma": ("study.csv", f"days ~ {TERMS}", {"family": "gamma"}),
    "absorbed Poisson": ("study.csv", "count ~ x1 + h*x2 | subject + site", {"family": "poisson"}),
    "instruments": ("study.csv", "y ~ g + h*x2 | dose ~ arm + x4", {}),
    "survey": (
        "study.csv",
        f"y ~ {TERMS}",
        {"survey": {"weights": "weight", "strata": "site", "clusters": "subject"}},
    ),
    "bootstrap": ("pilot.csv", f"y ~ {TERMS}", {"bootstrap": True}),
    "bootstrap, Cox": (
        "pilot.csv",
        "Surv(days, died) ~ arm + g + x1",
        {"bootstrap": {"resamples": 1_000}},
    ),
    "mediators": ("pilot.csv", "y ~ arm + dose + g + x1", {**FOCAL, "mediators": "dose"}),
    "imputation": ("incomplete.csv", f"y ~ {TERMS}", {"imputation": True}),
    "lags, rolling": (
        "study.csv",
        "y ~ lag(y, 1) + lag(x1, 7) + weekday(day) + h*x2",
        {"time": "day", "validate": {"rolling": 10}},
    ),
    "importance": ("study.csv", f"y ~ {TERMS}", {"importance": True}),
    "optimize, inverse": (
        "pilot.csv",
        "y ~ x1*x2 + x1^2 + x2^2",
        {
            "optimize": {"y": "maximize"},
            "inverse_prediction": {"for": "x1", "response": [0, 0.5], "at": {"x2": 0}},
        },
    ),
}
STUDY_FEATURES = {
    name: (data, formula, "html", keys) for name, (data, formula, keys) in _WORKLOADS.items()
}


def label_codes(prefix, codes):
    return [f"{prefix}{code:04}" for code in codes]


def simulate_study(rng, subject_count):
    """Return eight visits for each of `subject_count` subjects, with a response of each kind."""
    row_count = 8 * subject_count
    subject, visit = np.divmod(np.arange(row_count), 8)
    frame = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=["x1", "x2", "x3", "x4"])
    eta = 0.4 * frame.x1 - 0.3 * frame.x2 + rng.normal(0, 0.5, subject_count)[subject]
    for name, level_count in {"arm": 2, "sex": 2, "g": 5, "h": 3, "site": 100}.items():
        codes = rng.integers(level_count, size=row_count)
        frame[name] = label_codes(name, codes)
        eta += rng.normal(0, 0.3, level_count)[codes]
    dose = (frame.arm == "arm0001") + frame.x4 + rng.normal(size=row_count)
    lifetime, follow_up = rng.exponential(1_000 * np.exp(-eta)), rng.uniform(0, 3_000, row_count)
    return frame.assign(
        subject=label_codes("subject", subject),
        visit=label_codes("visit", visit),
        day=pd.date_range("1960-01-01", periods=row_count).astype(str),
        weight=rng.uniform(1, 5, row_count),
        dose=dose,
        y=eta + 0.2 * dose + rng.normal(size=row_count),
        event=(rng.logistic(size=row_count) < eta) * 1,
        count=rng.poisson(np.exp(eta)),
        grade=1 + np.digitize(eta + rng.logistic(size=row_count), [-1, 0, 1]),
        days=np.ceil(np.minimum(lifetime, follow_up)),
        died=(lifetime < follow_up) * 1,
    )


def simulate_cells(rng):
    """Return 12,000 rows, in which `cell` is the combination of 200 regions and 5 teams."""
    cell = rng.integers(1_000, size=12_000)
    frame = pd.DataFrame(rng.normal(size=(len(cell), 2)), columns=["x1", "x2"])
    eta = 0.4 * frame.x1 + rng.normal(0, 0.3, 1_000)[cell]
    return frame.assign(
        cell=label_codes("cell", cell),
        region=label_codes("region", cell // 5),
        team=label_codes("team", cell % 5),
        y=eta + rng.normal(size=len(cell)),
        event=(rng.logistic(size=len(cell)) < eta) * 1,
    )


def simulate_candidates(rng):
    """Return 2,000 rows of 60 predictors, of which five affect `event`."""
    frame = pd.DataFrame(rng.normal(size=(2_000, 60)), columns=[f"x{i + 1}" for i in range(60)])
    eta = 0.4 * frame.iloc[:, :5].sum(axis=1)
    return frame.assign(event=(rng.logistic(size=len(frame)) < eta) * 1)


def write_study_data(directory):
    """Write to `directory` the files of `STUDY_FEATURES`. study has 20,000 rows; pilot 1,000."""
    rng = np.random.default_rng(11)
    pilot = simulate_study(rng, 125)
    incomplete = {name: pilot[name].mask(rng.random(len(pilot)) < 0.07) for name in ("x1", "g")}
    frames = {
        "study": simulate_study(rng, 2_500),
        "pilot": pilot,
        "incomplete": pilot.assign(**incomplete),
        "cells": simulate_cells(rng),
        "candidates": simulate_candidates(rng),
    }
    for name, frame in frames.items():
        frame.round(4).to_csv(directory / f"{name}.csv", index=False)
