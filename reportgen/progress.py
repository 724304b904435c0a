"""Progress of long computations, which the command line displays and other callers ignore."""

from collections.abc import Callable
from contextvars import ContextVar

ProgressListener = Callable[[str, int, int], None]
"""Receives a task's label, its count of finished steps, and its total."""

progress_listener: ContextVar[ProgressListener | None] = ContextVar("progress", default=None)


def report_progress(label: str, finished_count: int, total_count: int) -> None:
    """Tell any listener that `finished_count` of the `total_count` steps of `label` are done."""
    if listener := progress_listener.get():
        listener(label, finished_count, total_count)
