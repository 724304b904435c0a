"""Run jobs in local worker processes.

A job is submitted only when a worker is free, so memory does not grow with the batch size.
"""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import cycle
from typing import Any, Protocol, TypeVar

from reportgen.batch.jobs import Job, JobResult, run_job
from reportgen.immutable import immutable

Key = TypeVar("Key")
Result = TypeVar("Result")
_WORKER_DIED_MESSAGE = (
    "its worker died, perhaps for lack of memory. Run it again, or with fewer --jobs."
)
_SINGLE_THREAD_ENV = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


class Workers(Protocol):
    """An executor of jobs, local or on a cluster."""

    def run(self, jobs: Iterator[tuple[Key, Job]]) -> Iterator[tuple[Key, JobResult]]:
        """Run `jobs`, yielding each key and result in order of completion."""

    def close(self) -> None:
        """Release the workers."""


@immutable
class WorkerRoutine:
    """A local worker's initialiser and its job function. Both must be picklable."""

    prepare: Callable[[], None] | None = None
    run: Callable[[Job], JobResult] = run_job


class LocalWorkers:
    """One single-process pool for each worker, because a dead process fails its whole pool."""

    def __init__(self, max_workers: int | None, routine: WorkerRoutine) -> None:
        import loky

        self._routine = routine
        self.max_workers: int = max_workers or loky.cpu_count()
        self._create_pool: Callable[[], Any] = lambda: loky.ProcessPoolExecutor(
            1,
            initializer=_initialize_worker,
            initargs=(os.getpid(), routine.prepare),
            env=_SINGLE_THREAD_ENV,
        )
        self._idle: list[Any] = []
        self._busy: dict[Future[JobResult], tuple[Any, Any, Job]] = {}

    def prestart(self, worker_count: int) -> None:
        """Start up to `worker_count` workers, so that their imports overlap with data loading."""
        while len(self._idle) < min(worker_count, self.max_workers):
            self._idle.append(self._start_pool())

    def _start_pool(self) -> Any:
        pool = self._create_pool()
        with _mask_interrupts():  # the worker inherits the mask until it ignores SIGINT itself
            pool.submit(int)
        return pool

    def run(self, jobs: Iterator[tuple[Key, Job]]) -> Iterator[tuple[Key, JobResult]]:
        """Run `jobs`, yielding each key and result in order of completion."""
        finished: list[tuple[Key, JobResult]] = []
        while True:
            while len(self._busy) < self.max_workers and (item := next(jobs, None)):
                self._submit_job(*item)
            # Yield after submitting, so that the workers are busy while the caller writes files.
            yield from finished
            if not self._busy:
                return
            done = wait(self._busy, return_when=FIRST_COMPLETED).done
            finished = [self._collect_result(future) for future in done]

    def _submit_job(self, key: object, job: Job) -> None:
        pool = self._idle.pop() if self._idle else self._start_pool()
        try:
            self._busy[pool.submit(self._routine.run, job)] = pool, key, job
        except BrokenExecutor:  # the worker died while idle, so retry on another
            self._submit_job(key, job)

    def _collect_result(self, future: Future[JobResult]) -> tuple[Any, JobResult]:
        pool, key, job = self._busy.pop(future)
        try:
            result = future.result()
        except BrokenExecutor:
            return key, JobResult(error=f"{job.config_file.path}: {_WORKER_DIED_MESSAGE}")
        self._idle.append(pool)
        return key, result

    def starmap(
        self, function: Callable[..., Result], argument_lists: Sequence[Sequence[Any]]
    ) -> list[Result]:
        """Call `function` with each of `argument_lists`.

        Use the idle workers, which have already imported the libraries, or else this process.
        """
        with contextlib.suppress(BrokenExecutor):
            futures = [
                pool.submit(function, *arguments)
                for arguments, pool in zip(argument_lists, cycle(self._idle))
            ]
            if futures:
                return [future.result() for future in futures]
        return [function(*arguments) for arguments in argument_lists]

    def close(self) -> None:
        """Kill the busy workers and shut down the idle ones."""
        for pool, _, _ in self._busy.values():
            pool.shutdown(kill_workers=True)
        for pool in self._idle:
            pool.shutdown(wait=False)


@contextlib.contextmanager
def _mask_interrupts() -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker(parent_pid: int, prepare: Callable[[], None] | None) -> None:
    bind_to_parent(parent_pid)
    if prepare:
        prepare()


def bind_to_parent(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent handles, and on POSIX exit when `parent_pid` dies."""

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=exit_when_orphaned, daemon=True).start()
