"""Estimate the precision and magnitude of numeric columns, mostly from a sample of their rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.data.types.sentinel_values import get_min_max
from reportgen.threads import map_in_threads

# At most this many columns are searched for totals.
MAX_SEARCHED_COLUMNS = 12
_SAMPLE_SIZE = 4000
_RESOLUTION_SAMPLE_SIZE = 200
# Digits are examined up to this many positions after the leading one.
_MAX_TRAILING_DIGITS = 7
_INTEGER_TOLERANCE = 1e-7
_LOG_OFFSET = 1e-30  # avoids log(0)


class PeakedColumn(NamedTuple):
    """A numeric column, and its value of greatest magnitude."""

    values: FloatArray
    peak: float


def sample_finite_values(values: FloatArray) -> FloatArray:
    """Return a sorted, evenly spaced sample of `values`, without NaN or infinities."""
    stride = len(values) // _SAMPLE_SIZE + 1
    sample = values[::stride]
    return np.sort(sample[np.isfinite(sample)])


def sample_nonzero_magnitudes(values: FloatArray) -> FloatArray:
    """Return the absolute values of a sample of `values`, without zeros."""
    magnitudes = np.abs(sample_finite_values(values))
    return np.asarray(magnitudes[magnitudes > 0])


def get_last_digit_unit(values: FloatArray) -> FloatArray:
    """Return the unit of the last non-zero digit of each of `values`: 0.1 for 42.7, 10 for 130."""
    leading_exponent = np.floor(np.log10(np.abs(values) + _LOG_OFFSET))
    unit = 10.0 ** (leading_exponent - _MAX_TRAILING_DIGITS)
    for _ in range(_MAX_TRAILING_DIGITS):
        quotient = values / unit / 10
        ends_in_zero = np.abs(quotient - np.rint(quotient)) < _INTEGER_TOLERANCE
        if not ends_in_zero.any():
            break
        unit = np.where(ends_in_zero, 10 * unit, unit)
    return np.asarray(unit)


def estimate_resolution(sample: FloatArray) -> float:
    """Estimate the unit to which the column of `sample` was rounded, such as 0.01."""
    stride = len(sample) // _RESOLUTION_SAMPLE_SIZE + 1
    units = np.sort(get_last_digit_unit(sample[sample != 0][::stride]))
    if not len(units):
        return 1.0
    # The lower tercile ignores both values that end in 0 and a few unrounded means.
    return float(units[len(units) // 3])


def sort_by_precision(columns: Sequence[FloatArray]) -> list[FloatArray]:
    """Sort `columns` from the most significant digits to the fewest."""
    samples = map(sample_finite_values, columns)
    resolutions = [estimate_resolution(sample) / np.abs(sample).mean() for sample in samples]
    return [columns[index] for index in np.argsort(resolutions)]


def find_peaked_columns(columns: Sequence[FloatArray]) -> list[PeakedColumn]:
    """Return the `columns` with the largest ratio of peak to median magnitude, largest first.

    These are the most likely to contain totals. A column with no non-zero value is omitted.
    """
    row_count = max(map(len, columns), default=0)
    ranges = map_in_threads(get_min_max, columns, row_count)
    ranked = []
    for values, min_max in zip(columns, ranges, strict=True):
        magnitudes = sample_nonzero_magnitudes(values)
        if len(magnitudes):
            peak = max(min_max, key=abs)
            ranked.append((abs(peak) / np.median(magnitudes), PeakedColumn(values, peak)))
    ranked.sort(key=lambda entry: entry[0], reverse=True)
    return [column for _, column in ranked[:MAX_SEARCHED_COLUMNS]]


def compute_relative_sizes(columns: Sequence[FloatArray], is_reference: BoolArray) -> FloatArray:
    """Divide each row's magnitude by the largest among the rows in the mask `is_reference`.

    Return the maximum of that ratio over `columns`.
    """
    relative_sizes = np.zeros(len(is_reference))
    for values in columns:
        magnitudes = np.abs(values)
        reference_max = np.nanmax(magnitudes[is_reference], initial=0)
        if reference_max:
            relative_sizes = np.fmax(relative_sizes, magnitudes / reference_max)
    return relative_sizes
