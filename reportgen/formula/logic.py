"""Three-valued logic, as in SQL, on arrays of 1 (true), 0 (false) and NaN (unknown)."""

from collections.abc import Iterable

import numpy as np

from reportgen.arrays import FloatArray


def combine_with_or(conditions: Iterable[FloatArray]) -> FloatArray:
    """Return 1 where any of `conditions` is true, 0 where all are false, and otherwise NaN."""
    stacked = np.array(np.broadcast_arrays(*conditions))
    return np.where((stacked == 1).any(axis=0), 1.0, stacked.max(axis=0))


def combine_with_and(conditions: Iterable[FloatArray]) -> FloatArray:
    """Return 0 where any of `conditions` is false, 1 where all are true, and otherwise NaN."""
    return 1 - combine_with_or(1 - condition for condition in conditions)
