"""Data sets, runners and assertions shared by the test modules."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.analysis.core import Analysis
from reportgen.analysis.inputs.loading import read_inputs
from reportgen.config.loading import make_config
from reportgen.config.theme import Theme
from reportgen.data.sources import open_frame
from reportgen.document.report import Bullets, Notice, Paragraph
from reportgen.document.text import to_plain_text
from reportgen.pipeline import build_report
from reportgen.storage import get_report_time

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / "configs"
FOREST_FORMULA = "CuFt ~ BA/ac + SI + %BA Bspruce"
CLI_COMMAND = [sys.executable, "-m", "reportgen"]


def load_forest():
    return pd.read_csv(CONFIGS / "forest.csv")


def load_sample_frame():
    """Load numeric x, z, u, v, k; factors g, h; weights w; clusters site; and the response y."""
    return pd.read_csv(ROOT / "tests/reference/data.csv")


def load_r_reference():
    return json.loads((ROOT / "tests/reference/expected.json").read_text())


def make_random_frame(seed, rows, columns=3):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        rng.normal(size=(rows, columns)), columns=[f"x{i}" for i in range(columns)]
    )
    frame["y"] = frame.to_numpy() @ rng.uniform(0.5, 1.5, columns) + rng.normal(size=rows)
    frame["g"] = rng.permutation(np.resize(["a", "b", "c"], rows))
    frame["w"] = rng.uniform(0.3, 3, rows)
    return frame


def make_panel_frame(seed, workers=40, components=1, min_rows=1):
    """Simulate `workers` workers from `seed`, each observed in `min_rows` to 8 years.

    The worker-firm graph has `components` disconnected parts, with four firms in each.
    """
    rng = np.random.default_rng(seed)
    years = [np.sort(rng.permutation(8)[: rng.integers(min_rows, 9)]) for _ in range(workers)]
    worker, year = np.repeat(np.arange(workers), list(map(len, years))), np.concatenate(years)
    n, skill = len(worker), rng.normal(size=workers)[worker]
    firm = 4 * (worker % components) + rng.integers(4, size=n)
    frame = pd.DataFrame(
        {"worker": worker, "firm": firm, "year": 2000 + year, "female": worker % 2}
    )
    frame = frame.assign(x=rng.normal(size=n) + skill, z=rng.normal(size=n), w=rng.uniform(1, 3, n))
    frame = frame.assign(union=rng.integers(2, size=n), g=rng.choice(["a", "b", "c"], n))
    effects = skill + np.sin(firm) / 4 + 0.1 * year
    return frame.assign(y=20 + frame.x + frame.union + effects + rng.normal(size=n))


def build_analysis(frame, formula, **options):
    config = make_config({"data": {}, "formula": formula, **options})
    return Analysis(read_inputs(config, open_frame(frame, config.data)))


def compute_results(frame, formula, **options):
    return reportgen.analyze(frame, formula, **options).results


def build_test_report(frame, formula, **options):
    return build_report(
        build_analysis(frame, formula, **options), [".pdf"], get_report_time(), Theme()
    )


def extract_prose(report):
    texts = [b.text for b in report.iter_blocks() if isinstance(b, Paragraph | Notice)]
    texts += [item for b in report.iter_blocks() if isinstance(b, Bullets) for item in b.items]
    return " ".join(map(to_plain_text, texts))


def capture_error_message(frame, formula, **options):
    with pytest.raises(reportgen.ReportError) as exc_info:
        compute_results(frame, formula, **options)
    return str(exc_info.value)


def join_notices(results):
    return " ".join(notice["message"] for notice in results["notices"])


def extract_field(records, key):
    return [record[key] for record in records]


def assert_contains(actual, expected, tolerance=1e-8, path="results"):
    """Assert that `actual` matches `expected` recursively, ignoring its extra dict keys.

    `tolerance` is relative and applies to floats. `path` locates a mismatch in the failure message.
    """
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, tolerance, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for i, (a, e) in enumerate(zip(actual, expected, strict=True)):
            assert_contains(a, e, tolerance, f"{path}[{i}]")
    elif isinstance(expected, float):
        assert math.isclose(actual, expected, rel_tol=tolerance), (path, actual, expected)
    else:
        assert actual == pytest.approx(expected), path


def run_cli(*arguments, cwd, **options):
    argv = [*CLI_COMMAND, *map(str, arguments)]
    process = subprocess.run(
        argv, cwd=cwd, capture_output=True, encoding="utf-8", timeout=120, **options
    )
    assert "Traceback" not in process.stderr, process.stderr
    return process


def require_program(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def read_title_in_chromium(page):
    """Load the HTML file `page` in headless Chromium, and return the title that its script sets."""
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, f"--user-data-dir={page.parent / 'profile'}", "--dump-dom"]
    process = subprocess.run([*command, page.as_uri()], capture_output=True, text=True, timeout=90)
    return re.search("<title>(.*?)</title>", process.stdout)[1]
