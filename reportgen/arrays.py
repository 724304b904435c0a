"""NumPy array type aliases and shared array operations."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]

_BLOCK_CELLS = 200_000
_MIN_BLOCK_ROWS = 1_000


def iter_row_blocks(row_count: int, column_count: int) -> Iterator[slice]:
    """Yield slices that partition `row_count` rows into blocks.

    A block of `column_count` columns fits in the CPU cache, and is long enough to amortize the
    overhead of a thread.
    """
    step = max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // (column_count + 1))
    return (slice(start, min(start + step, row_count)) for start in range(0, row_count, step))


def find_largest_indices(values: FloatArray, count: int) -> IntArray:
    """Return the indices of the `count` largest `values`, in descending order with stable ties."""
    threshold = np.partition(values, -count)[-count] if len(values) > count else -np.inf
    ties = np.flatnonzero(values == threshold)[:count]
    indices = np.append(np.flatnonzero(values > threshold), ties)
    return indices[np.argsort(-values[indices], kind="stable")][:count]


def compress_codes(codes: IntArray) -> IntArray:
    """Renumber `codes` as consecutive integers from 0, preserving their order."""
    if codes.max() > 8 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def combine_codes(first: IntArray, *others: IntArray) -> IntArray:
    """Return one code for each observed combination of the level codes `first` and `others`."""
    for codes in others:
        first = compress_codes(first.astype(np.int64) * (int(codes.max()) + 1) + codes)
    return first


def add_by_level(totals: FloatArray, codes: IntArray, block: FloatArray) -> None:
    """Add each row of `block` in place to the same row of `totals`, at the indices `codes`."""
    for total, values in zip(totals, block, strict=True):
        if len(total) < len(codes):  # partial sums reduce rounding error
            total += np.bincount(codes, values, len(total))
        else:
            np.add.at(total, codes, values)


def is_nested(inner: IntArray, outer: IntArray) -> bool:
    """Return whether each level of `inner` (coded from 0) occurs with only one level of `outer`."""
    outer_by_inner = np.zeros(inner.max() + 1, outer.dtype)
    outer_by_inner[inner] = outer
    return bool((outer_by_inner[inner] == outer).all())


def drop_redundant_factors(factors: Sequence[IntArray]) -> list[IntArray]:
    """Return the level codes in `factors`, without those that another of them determines."""
    kept: list[IntArray] = []
    for codes in sorted(factors, key=np.max, reverse=True):
        if not any(is_nested(finer, codes) for finer in kept):
            kept.append(codes)
    return kept
