"""Detect numbers that may be undeclared missing-value codes, such as 777, 999 and -9.

The candidates are the runs of code-like values at both ends of a column's sorted distinct values.
They are all compared with the values between those runs, so one code cannot mask another.
"""

import re
from typing import NamedTuple

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.raw_column import format_number_label

# A repdigit can be a code on its own. 11 to 66 are too common as the maximum of a skewed column.
_REPDIGIT = re.compile(r"-?(9+(\.9+)?|77|88|([1-9])\3{2,}(\.\3+)?)")
# These are codes only beside a repdigit with as many digits, as 97 and 98 are beside 99.
_COMPANION = re.compile(r"-?(9*[78]|9+[56]|66)")
_MAX_CODES_PER_END = 10
# A repdigit is at least this share of its own magnitude from the others: 99 is no code above 92.
_MIN_RELATIVE_GAP = 0.1
# Negative codes are numbered consecutively, so a value this near a repeated one is a candidate too.
_MAX_NEGATIVE_CODE_DISTANCE = 3
_MAX_OTHER_NEGATIVE_SHARE = 0.2

# The density at the edge of the other values is estimated from at least this many values and rows.
_MIN_EDGE_VALUES = 3
_MIN_EDGE_ROWS = 5
# A gap is significant if that density predicts this many rows in it, and a tie if it has this many
# times the predicted rows.
_MIN_EXPECTED_GAP_ROWS = 5
_MIN_TIE_RATIO = 10
# The density overestimates a declining tail, so a gap there needs more.
_MIN_EXPECTED_TAIL_GAP_ROWS = 12

_MAX_DESIGN_LEVELS = 50
# A balanced design's row counts differ by at most one row, or by this share.
_BALANCE_TOLERANCE = 0.1
_MIN_SCALE_POINTS = 3
# The last point of a rating scale has at least this multiple of the mean row count.
_MIN_SCALE_END_RATIO = 0.4


class _Frequencies(NamedTuple):
    """Distinct `values`, ordered from one end of a column inwards, and their row `counts`."""

    values: FloatArray
    counts: IntArray

    def take(self, indices: slice) -> "_Frequencies":
        """Return the values and counts at `indices`."""
        return _Frequencies(self.values[indices], self.counts[indices])


@np.errstate(over="ignore", invalid="ignore")
def find_sentinel_numbers(values: FloatArray, min_max: tuple[float, float]) -> list[float]:
    """Return the suspected missing-value codes in `values`, whose range is `min_max`."""
    low, high = min_max
    # This check spares most columns the sort.
    if not low < high or not (_is_negative_integer(low) or any(map(_is_code_like, min_max))):
        return []
    ascending = _Frequencies(*np.unique(values[~np.isnan(values)], return_counts=True))
    descending = ascending.take(slice(None, None, -1))
    size = len(ascending.values)
    high_count = min(_count_candidates(descending), size - 1)
    low_count = min(_count_candidates(ascending), size - high_count - 1)

    # The innermost candidate of an end that fails is an ordinary value, which widens the range.
    while True:
        if low_count and not _are_codes(ascending.take(slice(size - high_count)), low_count):
            low_count -= 1
        elif high_count and not _are_codes(descending.take(slice(size - low_count)), high_count):
            high_count -= 1
        else:
            break
    codes = [*ascending.values[:low_count].tolist(), *descending.values[:high_count].tolist()]
    return [] if not codes or _is_design(ascending, codes) else codes


def _is_repdigit(value: float) -> bool:
    return bool(_REPDIGIT.fullmatch(format_number_label(value)))


def _is_code_like(value: float) -> bool:
    return _is_repdigit(value) or bool(_COMPANION.fullmatch(format_number_label(value)))


def _is_negative_integer(value: float) -> bool:
    return value < 0 and value.is_integer()


def _count_digits(value: float) -> int:
    return len(str(int(abs(value))))


def _count_candidates(frequencies: _Frequencies) -> int:
    """Return the length of the run of possible codes at the start of `frequencies`."""
    end = frequencies.take(slice(_MAX_CODES_PER_END))
    repeated_negatives = end.values[(end.values < 0) & (end.counts > 1)]
    for index, value in enumerate(end.values.tolist()):
        is_near_repeated = (np.abs(repeated_negatives - value) <= _MAX_NEGATIVE_CODE_DISTANCE).any()
        if not (_is_code_like(value) or (_is_negative_integer(value) and is_near_repeated)):
            return index
    return len(end.values)


def _are_codes(frequencies: _Frequencies, count: int) -> bool:
    """Return whether the first `count` of `frequencies` are codes, given the remaining values."""
    candidates, others = frequencies.take(slice(count)), frequencies.take(slice(count, None))
    return _are_repdigit_codes(candidates, others) or _are_negative_codes(candidates, others)


def _are_repdigit_codes(candidates: _Frequencies, others: _Frequencies) -> bool:
    """Return whether `candidates` are outlying repdigits and their companions, beside `others`."""
    innermost, edge = float(candidates.values[-1]), float(others.values[0])
    gap, spread = abs(innermost - edge), float(np.ptp(others.values))
    if not _is_code_like(innermost):
        return False
    if innermost in (7, 8, 9) and 9 in candidates.values and _ends_rating_scale(others, gap):
        return True
    if innermost in (7, 8) or (innermost == 9 and len(others.values) == 1):
        return False

    outlying_repdigits = [
        value
        for value in candidates.values.tolist()
        if _is_repdigit(value) and abs(value - edge) >= max(spread, _MIN_RELATIVE_GAP * abs(value))
    ]
    if innermost in outlying_repdigits:
        return True
    has_repdigit = _count_digits(innermost) in map(_count_digits, outlying_repdigits)
    is_minority = candidates.counts.sum() < others.counts.sum()
    # A companion may be nearer than its repdigit, but not among the other values.
    return bool(has_repdigit and is_minority and gap >= max(spread / 2, 2))


def _ends_rating_scale(descending: _Frequencies, gap: float) -> bool:
    """Return whether `descending` is a rating scale that ends `gap` below the next value.

    Small counts have gaps too, but they start at 0, or their frequencies decline gradually.
    """
    values, counts = descending
    if not _is_rating_scale(values) or (gap - 1) * counts[0] < _MIN_EXPECTED_GAP_ROWS:
        return False
    if values[-1] == 0:
        return bool(gap >= values[0])
    return bool(gap > 2 or counts[0] >= _MIN_SCALE_END_RATIO * counts.mean())


def _are_negative_codes(candidates: _Frequencies, others: _Frequencies) -> bool:
    """Return whether `candidates` are repeated negatives that are off the scale of `others`."""
    values = others.values
    innermost = float(candidates.values[-1])
    if innermost >= min(values[0], 0) or len(values) < 2:
        return False
    if values[0] >= 0 and _is_repdigit(innermost) and _count_digits(innermost) > 1:
        return True
    negative_share = others.counts[values < 0].sum() / others.counts.sum()
    if candidates.counts.max() < 2 or negative_share > _MAX_OTHER_NEGATIVE_SHARE:
        return False
    # A bipolar scale may omit 0, as -2, -1, 1, 2 does.
    if np.array_equal(-candidates.values[::-1], values):
        return False

    step, gap = np.diff(values).min(), values[0] - innermost
    edge_size = int(np.searchsorted(others.counts.cumsum(), _MIN_EDGE_ROWS)) + 1
    edge = others.take(slice(max(edge_size, _MIN_EDGE_VALUES)))
    rows_per_step = edge.counts.sum() / (np.ptp(edge.values) / step + 1)
    expected_gap_rows = (gap / step - 1) * rows_per_step
    is_conventional = _is_rating_scale(values) or any(map(_is_repdigit, candidates.values.tolist()))
    if expected_gap_rows >= _MIN_EXPECTED_GAP_ROWS and (is_conventional or gap >= np.ptp(values)):
        return True
    # Any other gap or tie may belong to a sparse tail, unless the column is otherwise non-negative.
    return bool(values[0] >= 0) and bool(
        expected_gap_rows >= _MIN_EXPECTED_TAIL_GAP_ROWS
        or candidates.counts.max() - 1 >= _MIN_TIE_RATIO * rows_per_step
        or gap <= step / 2  # as -1 is below 0, 5, 10
    )


def _is_rating_scale(values: FloatArray) -> bool:
    """Return whether the distinct `values` are consecutive integers from 0 or 1."""
    is_consecutive = len(values) > 1 and (np.abs(np.diff(values)) == 1).all()
    return bool(is_consecutive and values.min() in (0, 1))


def _is_design(ascending: _Frequencies, codes: list[float]) -> bool:
    """Return whether the values in `ascending`, with `codes`, are an experiment's settings."""
    values, counts = ascending
    if len(values) > _MAX_DESIGN_LEVELS:
        return False
    if _is_progression(values) or _is_progression(values[values != 0]):
        return True
    others = values[~np.isin(values, codes)]
    is_rating = len(others) >= _MIN_SCALE_POINTS and _is_rating_scale(others) and codes != [9]
    is_long_code = any(_is_repdigit(code) and _count_digits(code) > 2 for code in codes)
    if is_rating or is_long_code or len(others) == 1:
        return False
    return bool(counts.min() > 1 and np.ptp(counts) <= max(1, _BALANCE_TOLERANCE * counts.max()))


def _is_progression(values: FloatArray) -> bool:
    """Return whether three or more sorted `values` have a constant difference or ratio."""
    if len(values) < 3:
        return False
    first, middle, last = values[:-2], values[1:-1], values[2:]
    is_geometric = np.allclose(first * last, middle**2, atol=0)
    return is_geometric or np.allclose(first + last, 2 * middle, atol=0)
