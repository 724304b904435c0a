"""Scaling and --watch latency: python -m tests.benchmarks.scaling [rows] [groups] [watch]."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tests.benchmarks.make_data import make_numeric, make_small

MIB = 2**20


def write_config(directory, **keys):
    (directory / "config.yaml").write_text(json.dumps({"output": "out/r.html", **keys}))
    return ["reportgen", "run", str(directory / "config.yaml"), "--force"]


def monitor_process(command):
    """Run `command`; return its seconds and each process's RSS in MiB per 0.1 s, parent first."""
    start, samples = time.perf_counter(), {}
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while True:
        try:
            for member in (process, *process.children()):
                samples.setdefault(member.pid, []).append(member.memory_info().rss / MIB)
        except psutil.NoSuchProcess:
            pass
        try:
            assert process.wait(0.1) == 0
            return time.perf_counter() - start, list(samples.values())
        except psutil.TimeoutExpired:
            continue


def benchmark_rows(directory):
    """Time the default report on 20 predictors."""
    part = pa.Table.from_pandas(make_numeric(np.random.default_rng(3), 1_000_000, 20).round(4))
    for suffix, write in (("csv", pyarrow.csv.write_csv), ("parquet", pyarrow.parquet.write_table)):
        for millions in (1, 10):
            rng = np.random.default_rng(millions)
            parts = (
                pa.table(
                    {
                        n: rng.permutation(c.to_numpy()) if i else c
                        for n, c in zip(part.column_names, part.columns, strict=True)
                    }
                )
                for i in range(millions)
            )
            write(pa.concat_tables(parts), directory / f"data.{suffix}")
            command = write_config(directory, data=f"data.{suffix}", formula="y ~ .")
            runs = [monitor_process(command) for _ in range(3)]
            peak = max(max(memory[0]) for _, memory in runs)
            data_size = 21 * 8e6 * millions / MIB
            seconds = median(seconds for seconds, _ in runs)
            print(
                f"{millions:2} million rows, {suffix:8}{seconds:6.2f} s {peak:5.0f} MiB, "
                f"{peak / data_size:.2f} times the numbers",
                flush=True,
            )


def benchmark_groups(directory):
    """Time the default HTML report for each group of 200 rows."""
    for count in (100, 1_000):
        frame = make_numeric(np.random.default_rng(4), 200 * count, 4).round(4)
        frame.assign(site=frame.index % count).to_csv(directory / "data.csv", index=False)
        keys = {
            "data": "data.csv",
            "formula": "y ~ .",
            "by": "site",
            "output": f"{count}/{{group}}.html",
        }
        seconds, (_, *children) = monitor_process(write_config(directory, **keys))
        worker = max(children, key=max)
        early, peak = max(worker[: len(worker) // 2]), max(worker)
        print(
            f"{count:5} groups {seconds:6.1f} s; a worker's peak: {early:.0f} MiB by half "
            f"way, {peak:.0f} MiB by the end",
            flush=True,
        )


def benchmark_watch(directory):
    """Measure the latency from saving the data to the rewrite of a small HTML report."""
    make_small(np.random.default_rng(0)).to_csv(directory / "data.csv", index=False)
    command = [*write_config(directory, data="data.csv", formula="y ~ ."), "--watch"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        next(text for text in process.stdout if "Watching" in text)
        times = []
        for seed in range(1, 8):
            time.sleep(0.3)
            make_small(np.random.default_rng(seed)).to_csv(directory / "data.csv", index=False)
            start = time.perf_counter()
            next(text for text in process.stdout if "Wrote" in text)
            times.append(time.perf_counter() - start)
        process.terminate()
    print(f"watch: {median(times):.2f} s from a save to the new report")


if __name__ == "__main__":
    benchmarks = {"watch": benchmark_watch, "groups": benchmark_groups, "rows": benchmark_rows}
    for key, benchmark in benchmarks.items():
        if key in (sys.argv[1:] or benchmarks):
            with tempfile.TemporaryDirectory() as name:
                benchmark(Path(name))
