"""A batch in real worker processes, which the other quick tests replace."""

import json
from pathlib import Path

import pytest

import reportgen
from tests.support import load_sample_frame


@pytest.fixture
def in_process_workers():
    """Override the fixture in tests/conftest.py, so that workers start."""


def test_worker_process_fits_each_group(write_config):
    reportgen.run(write_config(output="out/{group}.json", extra_yaml="by: h"), jobs=1)
    for level, rows in load_sample_frame().groupby("h"):
        results = json.loads(Path(f"out/{level}.json").read_text())
        assert results["data"]["rows_used"] == len(rows)
