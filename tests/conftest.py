import gc
import hashlib
import itertools
import os
import pickle
import signal

import pytest
from hypothesis import HealthCheck, settings

from reportgen.batch import runner
from reportgen.batch.jobs import run_job
from tests.parameters import DEFAULT_EXAMPLE_COUNT

_SLOW_TEST_TIMEOUT = 900  # seconds

# Tests run in parallel processes, so multithreaded BLAS would oversubscribe the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# At the default threshold of 700 allocations, garbage collection takes a tenth of the CPU time.
gc.set_threshold(200_000)

# A background shell job ignores SIGINT, and the subprocesses of the tests would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=DEFAULT_EXAMPLE_COUNT,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.register_profile(
    "quick", settings.get_profile("seeded"), max_examples=DEFAULT_EXAMPLE_COUNT // 5
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.timeout(_SLOW_TEST_TIMEOUT))


@pytest.fixture(autouse=True, scope="session")
def small_row_blocks():
    """Reduce the block size, so that a table of a few thousand rows spans several blocks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("reportgen.arrays._BLOCK_CELLS", 60_000)
        yield


@pytest.fixture(scope="session")
def total_rows_by_digest():
    return {}


@pytest.fixture(autouse=True)
def cached_total_search(total_rows_by_digest, monkeypatch):
    """Search each distinct table for total rows once, because most tests share a few tables."""
    from reportgen.data.source_table import find_totals

    def find_cached_totals(*arguments):
        digest = hashlib.sha256(pickle.dumps(arguments)).digest()
        if digest not in total_rows_by_digest:
            total_rows_by_digest[digest] = find_totals(*arguments)
        return total_rows_by_digest[digest]

    monkeypatch.setattr("reportgen.data.source_table.find_totals", find_cached_totals)


class InProcessWorkers:
    starmap = itertools.starmap

    def __init__(self, *_):
        pass

    def run(self, jobs):
        return ((key, run_job(job)) for key, job in jobs)

    def prestart(self, _count):
        pass

    def close(self):
        pass


@pytest.fixture(autouse=True)
def in_process_workers(request, monkeypatch):
    """Run jobs in this process, except in slow tests: a worker takes a second to start."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(runner, "LocalWorkers", InProcessWorkers)
