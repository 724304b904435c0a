"""Run jobs on a Dask cluster, whose machines may have a different operating system."""

import asyncio
import contextlib
import io
import logging
import pickle
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

from reportgen.batch.jobs import Job, JobResult, run_job
from reportgen.batch.workers import Key
from reportgen.errors import ReportError

_CONNECT_TIMEOUT_SECONDS, _NO_WORKERS_TIMEOUT_SECONDS = 15, 120
_NO_WORKERS_MESSAGE = "the cluster has no workers. Start a Dask worker."
_SCHEDULER_LOST_MESSAGE = (
    "the Dask scheduler was lost. Run again when it is back; finished reports are skipped."
)


class _PortablePickler(pickle.Pickler):
    """Pickles paths as strings, because a WindowsPath cannot be unpickled on Linux."""

    def reducer_override(self, value: object) -> Any:
        """Reduce `value` to its POSIX string if it is a path."""
        if isinstance(value, PurePath):
            return _build_native_path, (value.as_posix(),)
        return NotImplemented


def _build_native_path(text: str) -> Path:
    return Path(text)


def serialize_portably(value: Job | JobResult) -> bytes:
    """Pickle `value` so that any operating system can load its paths."""
    _PortablePickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def run_serialized_job(job: bytes) -> bytes:
    """Run the pickled `job` and return its pickled result."""
    return serialize_portably(run_job(pickle.loads(job)))


def _should_log(record: logging.LogRecord) -> bool:
    """Filter out Dask's warnings about a result that it recomputes and a cancelled reconnection."""
    is_cancellation = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    return not (is_cancellation or record.getMessage().startswith("Couldn't gather"))


class DaskWorkers:
    """Runs jobs through a Dask scheduler.

    Dask reschedules a dead worker's job, and fails a job that kills several workers.
    """

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise ReportError(
                'Dask is not installed. In the reportgen directory, run: pip install ".[dask]"',
                "--scheduler",
            ) from None
        self._dask = distributed
        logging.getLogger("distributed.client").addFilter(_should_log)
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS)
        except (OSError, ValueError):
            raise ReportError(
                "cannot connect to a Dask scheduler. Check the address, such as tcp://host:8786.",
                address,
            ) from None

    def run(self, jobs: Iterator[tuple[Key, Job]]) -> Iterator[tuple[Key, JobResult]]:
        """Run `jobs`, yielding each key and result in order of completion.

        If the scheduler is lost or has no workers, each remaining job gets an error result.
        """
        unfinished: list[tuple[Key, Job]] = []
        try:
            yield from self._run_while_workers_exist(jobs, unfinished)
            problem = _NO_WORKERS_MESSAGE
        except Exception:  # without a scheduler, each client call raises a different type
            if self._is_scheduler_reachable():
                raise
            problem = _SCHEDULER_LOST_MESSAGE
        for key, job in chain(unfinished, jobs):
            yield key, JobResult(error=f"{job.config_file.path}: {problem}")

    def _run_while_workers_exist(
        self, jobs: Iterator[tuple[Key, Job]], unfinished: list[tuple[Key, Job]]
    ) -> Iterator[tuple[Key, JobResult]]:
        """Run `jobs` until all finish or the cluster has had no workers for the timeout.

        `unfinished` is updated in place with the jobs that were submitted and have no result yet.
        """
        futures: list[Any] = []  # parallel to `unfinished`
        workers_seen_at = time.monotonic()
        while time.monotonic() - workers_seen_at < _NO_WORKERS_TIMEOUT_SECONDS:
            thread_count = sum(self._client.nthreads().values())
            while len(futures) < 2 * max(thread_count, 1) and (item := next(jobs, None)):
                unfinished.append(item)
                futures.append(
                    self._client.submit(run_serialized_job, serialize_portably(item[1]), pure=False)
                )
            if not futures:
                return
            with contextlib.suppress(TimeoutError, CancelledError):
                self._dask.wait(futures, timeout=5, return_when="FIRST_COMPLETED")
            for future in [future for future in futures if future.done()]:
                index = futures.index(future)
                result = self._get_result(future, unfinished[index][1])
                del futures[index]
                yield unfinished.pop(index)[0], result
            if thread_count:
                workers_seen_at = time.monotonic()

    def _get_result(self, future: Any, job: Job) -> JobResult:
        try:
            result: JobResult = pickle.loads(future.result())
        except Exception as error:  # a job that kills its workers, or a missing module
            if not self._is_scheduler_reachable():
                raise
            return JobResult(error=f"{job.config_file.path}: Dask could not run it: {error}")
        return result

    def _is_scheduler_reachable(self) -> bool:
        with contextlib.suppress(Exception):
            if self._client.status == "running":
                self._client.nthreads()
                return True
        return False

    def close(self) -> None:
        """Disconnect from the scheduler."""
        with contextlib.suppress(OSError):  # a failed disconnect must not prevent the summary
            self._client.close()
