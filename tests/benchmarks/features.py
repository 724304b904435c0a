"""Time each feature through the command and the Python API: python -m tests.benchmarks.features.

Arguments select the features whose names contain them, such as `bootstrap` or `"200 x 5 cells"`.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

import reportgen
from tests.benchmarks.make_data import make_numeric
from tests.benchmarks.study_features import STUDY_FEATURES, write_study_data

MAX_REPEATED_SECONDS = 1.0
FORMULA_10 = "y ~ " + " + ".join(f"x{i + 1}" for i in range(10))
FORMULA_20 = "y ~ " + " + ".join(f"x{i + 1}" for i in range(20))
ALL_FORMATS = ("html", "pdf", "docx", "tex", "md", "xlsx", "csv")
READERS = ("csv.gz", "parquet", "feather", "dta", "sav", "jsonl", "xlsx")
# Name: (data, formula, output suffix, extra config keys)
FEATURES = {
    "plain": ("tall.csv", FORMULA_10, "json", {}),
    "factors": ("tall.csv", "y ~ g*h + g*x1 + log(w) + bs(x3, 5)", "json", {}),
    "where": ("tall.csv", FORMULA_10, "json", {"where": "x1 > 45 and g != 'g3'"}),
    "weights": ("tall.csv", FORMULA_10, "json", {"weights": "w"}),
    "HC3": ("tall.csv", FORMULA_10, "json", {"standard_errors": "HC3"}),
    "clusters": ("tall.csv", FORMULA_10, "json", {"standard_errors": {"cluster": "site"}}),
    "Newey-West": ("tall.csv", FORMULA_10, "json", {"standard_errors": {"hac": 30}}),
    "stepwise": ("tall.csv", FORMULA_10, "json", {"selection": {"method": "stepwise"}}),
    "compare": ("tall.csv", FORMULA_10, "json", {"compare": {"a": "y ~ x1", "b": "y ~ x1 + g"}}),
    "box_cox": ("tall.csv", FORMULA_10, "json", {"box_cox": True}),
    "predict 100,000": ("tall.csv", FORMULA_10, "json", {"predict": "new.csv"}),
    "frequencies": ("tall.csv", FORMULA_10, "json", {"frequencies": "count"}),
    "effects": ("tall.csv", "y ~ g*h*x1 + x2*x3 + x4 + x4^2", "html", {"style": "apa"}),
    "steps": ("tall.csv", FORMULA_10, "json", {"steps": ["x1 + x2", "x3 + x4"]}),
    "describe_by": ("tall.csv", FORMULA_10, "json", {"describe_by": "h"}),
    "absorbed": ("tall.csv", f"{FORMULA_10} | site + g", "json", {}),
    "two-way clusters": (
        "tall.csv",
        FORMULA_10,
        "json",
        {"standard_errors": {"cluster": ["site", "g"]}},
    ),
    "validate, 10 folds": ("tall.csv", FORMULA_10, "json", {"validate": {"folds": 10}}),
    "drift": ("tall.csv", FORMULA_10, "json", {"fail_on": "drift"}),
    "logistic": ("tall.csv", f"event{FORMULA_10[1:]}", "html", {"family": "logistic"}),
    "logistic, backward": (
        "new.csv",
        f"event{FORMULA_10[1:]}",
        "html",
        {"family": "logistic", "selection": {"method": "backward"}},
    ),
    "poisson": ("tall.csv", f"count{FORMULA_10[1:]}", "html", {"family": "poisson"}),
    "negative binomial": (
        "tall.csv",
        f"count{FORMULA_10[1:]}",
        "html",
        {"family": "negative_binomial"},
    ),
    "score 100,000 .xlsx": (
        "small.csv",
        "y ~ x1 + x2",
        "json",
        {"predict": {"path": "new.csv", "save": "out/scored.xlsx"}},
    ),
    "1,000 levels": ("levels.csv", "y ~ x1 + x2 + x3 + x4 + x5 + C(site)", "html", {}),
    "small figures": ("small.csv", "y ~ x1*h + x2", "{figure}.png", {}),
    "small logistic": ("small.csv", "event ~ x1 + x2", "pdf", {"family": "logistic"}),
    "200 terms": ("wide.csv", "y ~ .", "html", {}),
    "200 terms, backward": ("wide.csv", "y ~ .", "html", {"selection": {"method": "backward"}}),
    "200 terms, forward": ("wide.csv", "y ~ .", "html", {"selection": {"method": "forward"}}),
    "200 terms, backward, HC3": (
        "wide.csv",
        "y ~ .",
        "html",
        {"selection": {"method": "backward"}, "standard_errors": "HC3"},
    ),
    "20 terms": ("wide.csv", FORMULA_20, "html", {}),
    "20 terms, best subsets": ("wide.csv", FORMULA_20, "html", {"best_subsets": True}),
    **{f"small .{s}": ("small.csv", "y ~ x1 + x2 + h", s, {}) for s in ALL_FORMATS},
    **{f"tall .{s}": ("tall.csv", FORMULA_10, s, {}) for s in ALL_FORMATS},
    "predict 100,000 .xlsx": ("small.csv", "y ~ x1 + x2", "xlsx", {"predict": "new.csv"}),
    **{f"read {s}": (f"new.{s}", FORMULA_10, "json", {}) for s in ("csv", *READERS)},
    "read SQLite": (
        {"url": "sqlite:///new.db", "query": "select * from t"},
        FORMULA_10,
        "json",
        {},
    ),
    **STUDY_FEATURES,
}


def write_data(directory):
    """tall: 500,000 rows; new: 100,000; wide: 5,000 by 200, 10 of them relevant."""
    rng = np.random.default_rng(7)
    tall = make_numeric(rng, 500_000, 10).round(3)
    tall["y"] += 10 - tall["y"].min()
    tall["w"], tall["site"] = (
        rng.uniform(1, 3, len(tall)).round(2),
        rng.integers(5_000, size=len(tall)),
    )
    tall["g"], tall["h"] = (
        rng.choice([f"{n}{i}" for i in range(k)], len(tall)) for n, k in (("g", 8), ("h", 3))
    )
    tall["event"] = (rng.logistic(size=len(tall)) < (tall["x1"] - tall["x2"]) / 20) * 1
    tall["count"] = rng.poisson(rng.gamma(3, np.exp((tall["x1"] - 50) / 40) / 2))
    tall.to_csv(directory / "tall.csv", index=False)
    tall[:200_000].eval("site = site % 1000").to_csv(directory / "levels.csv", index=False)
    tall[:40].to_csv(directory / "small.csv", index=False)
    wide = make_numeric(rng, 5_000, 200)
    wide["y"] = wide.iloc[:, 1:11].sum(axis=1) + rng.normal(0, 30, 5_000)
    wide.round(3).to_csv(directory / "wide.csv", index=False)
    tall[:100_000].to_csv(directory / "new.csv", index=False)


def write_other_formats(directory):
    """Copy new.csv in `directory` to each format that has a reader."""
    new = pd.read_csv(directory / "new.csv")
    new.to_csv(
        directory / "new.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
    )
    new.to_parquet(directory / "new.parquet")
    new.to_feather(directory / "new.feather")
    new.to_stata(directory / "new.dta", write_index=False)
    new.to_json(directory / "new.jsonl", orient="records", lines=True)
    new.to_excel(directory / "new.xlsx", index=False, engine="xlsxwriter")
    pyreadstat.write_sav(new, str(directory / "new.sav"))
    with closing(sqlite3.connect(directory / "new.db")) as database:
        new.to_sql("t", database, index=False)


def measure_call(function, *arguments, **options):
    """Return the minimum time of two calls of `function`, which excludes the API's imports.

    A slow call that imported nothing is not repeated.
    """
    times, module_count = [], len(sys.modules)
    for _ in range(2):
        start = time.perf_counter()
        function(*arguments, **options)
        times.append(time.perf_counter() - start)
        if times[0] > MAX_REPEATED_SECONDS and len(sys.modules) == module_count:
            break
    return min(times)


def main(filters):
    selected = [name for name in FEATURES if not filters or any(word in name for word in filters)]
    if not selected:
        sys.exit(f"No feature matches {filters}. The names are: {'; '.join(FEATURES)}")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_study_data(directory)
        if not STUDY_FEATURES.keys() >= set(selected):
            write_data(directory)
        if any(feature.startswith("read ") for feature in selected):
            write_other_formats(directory)
        config = directory / "config.yaml"
        print(f"{'':28}command    API")
        for feature in selected:
            data, formula, suffix, keys = FEATURES[feature]
            config.write_text(
                json.dumps({"data": data, "formula": formula, "output": f"out/r.{suffix}", **keys})
            )
            command = ["reportgen", "run", config, "--force"]
            command_seconds = measure_call(subprocess.run, command, check=True, capture_output=True)
            api_seconds = measure_call(reportgen.run, config, force=True)
            print(f"{feature:28}{command_seconds:5.2f} s {api_seconds:5.2f} s", flush=True)
        if not filters:
            print_analyze_times(directory)


def print_analyze_times(directory):
    for data, formula in (("small.csv", "y ~ x1 + x2 + h"), ("tall.csv", FORMULA_10)):
        fit_seconds = measure_call(reportgen.analyze, pd.read_csv(directory / data), formula)
        print(f"{f'analyze, {data}':36}{fit_seconds:5.3f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
