"""Process-wide start-up optimisations. They suit a short-lived command; the API uses none."""

import atexit
import contextlib
import ctypes
import gc
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from reportgen.cli.lazy_imports import defer_imports
from reportgen.errors import ReportError

if TYPE_CHECKING:
    from reportgen.batch.jobs import Job, JobResult
    from reportgen.rendering import Renderer

# Only these are imported while proxies are installed, so reportgen's modules never get a proxy.
_FITTING_LIBRARIES = (
    "statsmodels.regression.linear_model",
    "statsmodels.genmod.generalized_linear_model",
)
_FAMILY_LIBRARIES = ("statsmodels.discrete.discrete_model",)  # no default family needs these
# statsmodels imports these for features that a fit seldom uses. They take half of the start-up.
_DEFERRED_FITTING_MODULES = (
    "numpy.f2py",
    "numpy.testing",
    "scipy.stats",
    "scipy.optimize",
    "statsmodels.distributions",
)
# glibc's M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD.
_MALLOC_OPTIONS = {-8: 1, -3: 32 * 2**20, -1: 256 * 2**20}
_JOBS_PER_FULL_COLLECTION = 10


@cache  # a forked process is already configured
def configure_process() -> None:
    """Tune garbage collection, BLAS threading and malloc for generating reports."""
    # Imports make many objects and little garbage, so collect seldom.
    gc.set_threshold(2_000_000, 2, 2)
    # The matrices are narrow, so BLAS threads would mostly spin and compete with the renderer.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Page faults cost more than most passes over an array, so make malloc reuse freed memory.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _MALLOC_OPTIONS.items():
            mallopt(option, value)


def run_and_exit(command: Callable[[], int]) -> NoReturn:
    """Run `command` and the exit handlers, then exit without the slow interpreter teardown."""
    statuses: list[int] = []

    @atexit.register  # the first to be registered is the last to run
    def exit_immediately() -> None:
        if statuses:
            for stream in filter(None, (sys.stdout, sys.stderr)):
                with contextlib.suppress(OSError):  # a closed pipe or a full disk
                    stream.flush()
            os._exit(statuses[0])

    try:
        statuses.append(command())
    except SystemExit as exit_request:  # from argparse, after --help or a usage error
        statuses.append(int(exit_request.code or 0))
    sys.exit(statuses[0])


def prepare_worker(suffixes: frozenset[str]) -> None:
    """Configure a long-lived process, and preload the libraries for the formats in `suffixes`."""
    configure_process()
    import_fitting()
    import_writers(suffixes)
    gc.freeze()


def run_job_and_collect_garbage(job: "Job") -> "JobResult":
    """Run `job`, then collect garbage: a report's layout becomes unreachable only at its end."""
    from reportgen.batch.jobs import run_job

    result = run_job(job)
    # The garbage is in the young generations. A full collection also scans the modules imported
    # after gc.freeze, so it runs seldom.
    gc.collect(2 if gc.get_count()[2] >= _JOBS_PER_FULL_COLLECTION else 1)
    return result


def import_fitting(has_family: bool = True) -> None:
    """Import statsmodels and the pipeline, deferring the modules that a fit seldom uses.

    `has_family` says whether a config may set `family`.
    """
    if "statsmodels" not in sys.modules:
        # statsmodels has a second, optional formula engine, which this marks as absent.
        os.environ["SM_FORMULA_ENGINE"] = "patsy"
        sys.modules.setdefault("formulaic", None)  # type: ignore[arg-type]
        with defer_imports(_DEFERRED_FITTING_MODULES):
            for name in _FITTING_LIBRARIES + (_FAMILY_LIBRARIES if has_family else ()):
                import_module(name)
    import_module("reportgen.pipeline")


def import_writers(suffixes: frozenset[str]) -> None:
    """Import the writers of the output formats in `suffixes`."""
    from reportgen.render import preload_writer

    for suffix in suffixes:
        # A writer that fails to load raises the same error again when it is used.
        with contextlib.suppress(ReportError):
            preload_writer(suffix)


@contextlib.contextmanager
def open_renderer(suffixes: frozenset[str]) -> Iterator["Renderer"]:
    """Yield a renderer for the output formats in `suffixes`.

    Where it is faster, rendering runs in a second process, which imports the plotting libraries
    while this one fits the model.
    """
    from reportgen.config.formats import DATA_SUFFIXES
    from reportgen.rendering import render_all, render_pages_with

    if suffixes <= DATA_SUFFIXES or "matplotlib" in sys.modules or (os.cpu_count() or 1) < 2:
        yield render_all
        return
    import multiprocessing
    import tempfile
    from concurrent.futures import ProcessPoolExecutor

    # Forking is safe only on Linux, and before any library with threads is loaded.
    can_fork = sys.platform == "linux" and "numpy" not in sys.modules
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    if can_fork:  # both processes need this; NumPy's BLAS stops any threads before a fork
        import_module("reportgen.render")
    # A forked process may skip its exit handlers, so this process deletes its temporary files.
    with (
        tempfile.TemporaryDirectory(prefix="reportgen-", ignore_cleanup_errors=True) as directory,
        ProcessPoolExecutor(1, context, _prepare_renderer, (os.getpid(), directory)) as pool,
    ):
        pool.submit(import_writers, suffixes)
        yield partial(
            render_pages_with, lambda *arguments: pool.submit(render_all, *arguments).result()
        )


def _prepare_renderer(parent_pid: int, temporary_directory: str) -> None:
    import tempfile

    from reportgen.batch.workers import bind_to_parent

    configure_process()
    bind_to_parent(parent_pid)
    tempfile.tempdir = temporary_directory
