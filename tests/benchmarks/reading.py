"""Time the reader against plain pandas: python -m tests.benchmarks.reading [ROWS]."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.data.reading import read_path

COLUMNS, REPEATS = 20, 7


def write_files(directory, rows):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(50, 10, (rows, COLUMNS)).round(4)).add_prefix("x")
    frame.to_csv(directory / "clean.csv", index=False)
    frame.to_parquet(directory / "clean.parquet")
    with (directory / "messy.csv").open("w") as messy:
        messy.write("Survey results\n\n")
        with_missing = frame.mask(rng.random(frame.shape) < 0.002)
        with_missing.to_csv(messy, index=False, sep=";", decimal=",", na_rep="n/a")


def main(rows):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_files(directory, rows)
        runs = [("pandas.read_csv", pd.read_csv, "clean.csv")]
        runs += [(file, read_path, file) for file in ("clean.csv", "messy.csv", "clean.parquet")]
        best = {}
        for label, read, file in runs * REPEATS:
            start = time.perf_counter()
            read(directory / file)
            best[label] = min(best.get(label, np.inf), time.perf_counter() - start)
    for label, seconds in best.items():
        sys.stdout.write(f"{label:16} {seconds:6.2f} s {seconds / best[runs[0][0]]:5.2f}×\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
