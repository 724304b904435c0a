"""Thread control: one BLAS thread, as matrix blocks are small, and a pool for long columns."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, reduce
from importlib import import_module
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
MIN_ROWS_FOR_THREADS = 100_000
_THREAD_COUNT = min(os.cpu_count() or 1, 4)
_PARTITION_COUNT = 4


def map_in_threads(
    function: Callable[[_Item], _Result], items: Iterable[_Item], row_count: int
) -> list[_Result]:
    """Apply `function` to `items` in order, in a thread pool if `row_count` is large.

    On large arrays most of the time is spent in NumPy, which releases the GIL.
    """
    if row_count < MIN_ROWS_FOR_THREADS:
        return list(map(function, items))
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        # Copy the context, so that workers inherit NumPy's floating-point error settings.
        futures = [pool.submit(copy_context().run, function, item) for item in items]
        return [future.result() for future in futures]


def reduce_in_threads(
    function: Callable[[_Item], _Result],
    combine: Callable[[_Result, _Result], _Result],
    items: Iterable[_Item],
    row_count: int,
) -> _Result:
    """Apply `function` to one or more `items`, and merge the results with `combine`.

    The items form a fixed number of partitions, so rounding does not depend on the thread count.
    Threads are used if `row_count` is large.
    """
    listed = list(items)
    partitions = (listed[i::_PARTITION_COUNT] for i in range(min(_PARTITION_COUNT, len(listed))))
    totals = map_in_threads(lambda p: reduce(combine, map(function, p)), partitions, row_count)
    return reduce(combine, totals)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread within the context."""
    with _get_controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _get_controller() -> Any:
    import_module("scipy.linalg")  # the controller finds only the libraries that are loaded
    return ThreadpoolController()
