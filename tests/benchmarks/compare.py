#!/usr/bin/env python3
"""Time reportgen and two peers that write the same report: compare.py [-n RUNS] [WORKLOAD ...].

Run it with the project's environment active and its bytecode compiled. The R peer needs Debian's
r-cran-car, r-cran-rmarkdown, r-cran-data.table and pandoc. The programs run in turn, as separate
processes; each result is the median wall time and the peak memory of the largest process.
`same` is reportgen restricted to the peers' sections; `full` is its default report.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
SECTIONS = [
    "scatterplots",
    "correlations",
    "coefficients",
    "summary",
    "anova",
    "unusual",
    "residual_plots",
]
# Workload: (dataset, format, target speed-up of `same` over the faster peer).
WORKLOADS = {
    "small-pdf": ("small", "pdf", 1.5),
    "small-html": ("small", "html", 1.25),
    "medium": ("medium", "html", 1.25),
    "large": ("large", "html", 6.0),
    "wide": ("wide", "html", 10.0),
    "factor": ("factor", "html", 8.0),
    "batch-html": ("batch", "html", 8.0),
    "batch-pdf": ("batch", "pdf", 5.0),
}


def build_commands(directory: Path, dataset: str, suffix: str) -> dict[str, list[str]]:
    data, formula = directory / f"{dataset}.csv", (directory / f"{dataset}.formula").read_text()
    group = ["group"] if dataset == "batch" else []
    output_path = str(directory / "out" / f"{'{group}' if group else 'report'}.{suffix}")
    arguments = [str(data), formula, output_path, *group]
    commands = {
        "R": ["Rscript", str(HERE / "report.R"), *arguments],
        "statsmodels": [sys.executable, str(HERE / "plain_statsmodels.py"), *arguments],
    }
    config = {"data": str(data), "formula": formula, "output": output_path}
    config |= {"by": "group"} if group else {}
    for name, extra in {"same": {"sections": SECTIONS}, "full": {}}.items():
        (directory / f"{name}.yaml").write_text(json.dumps({**config, **extra}))
        commands[name] = ["reportgen", "run", str(directory / f"{name}.yaml"), "--force"]
    return {name: command for name, command in commands.items() if shutil.which(command[0])}


def measure_command(
    command: list[str], output_directory: Path, suffix: str, report_count: int
) -> tuple[float, float]:
    shutil.rmtree(output_directory, ignore_errors=True)
    output_directory.mkdir()
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status or len(list(output_directory.glob(f"*.{suffix}"))) < report_count:
            log.seek(0)
            sys.exit(f"{log.read()[-2000:]}\n{' '.join(command[:2])} did not write its reports")
    return seconds, usage.ru_maxrss / 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("-n", "--runs", type=int, default=3)
    options = parser.parse_args()
    failures = []
    for workload in options.workloads:
        dataset, suffix, goal = WORKLOADS[workload]
        with tempfile.TemporaryDirectory() as temporary:
            directory = Path(temporary)
            subprocess.run([sys.executable, HERE / "make_data.py", directory, dataset], check=True)
            commands = build_commands(directory, dataset, suffix)
            runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
            for _ in range(options.runs):
                for name, command in commands.items():
                    reports = 100 if dataset == "batch" else 1
                    runs[name].append(measure_command(command, directory / "out", suffix, reports))
        wall = {
            name: median(seconds for seconds, _ in measurements)
            for name, measurements in runs.items()
        }
        cells = [f"{n} {wall[n]:.2f} s {max(m for _, m in runs[n]):.0f} MiB" for n in runs]
        peer = min(seconds for name, seconds in wall.items() if name in ("R", "statsmodels"))
        ratio = peer / wall["same"] if "same" in wall else 0.0
        print(f"{workload}: {' | '.join(cells)} | {ratio:.2f}x, goal {goal}x", flush=True)
        if ratio < goal:
            failures.append(f"{workload} {ratio:.2f}x of {goal}x")
        if "same" in wall and wall["full"] > 2 * wall["same"]:
            failures.append(f"{workload} full takes {wall['full'] / wall['same']:.2f}x of same")
    print(f"short of the goal: {', '.join(failures)}" if failures else "every goal met")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
