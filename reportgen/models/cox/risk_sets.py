"""The rows at risk at each event time, held as index ranges so that every sum is cumulative.

The distinct event times of each stratum are numbered consecutively, stratum after stratum. A row
is at risk at the numbers `first` to `last`, so no sum needs the rows to be sorted.
"""

from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from reportgen.arrays import FloatArray, IntArray, compress_codes
from reportgen.formula.follow_up import FollowUp
from reportgen.immutable import immutable

_TIE_TOLERANCE = 1.5e-8  # relative to the mean time; 0.1 + 0.2 ties with 0.3, as in R
_MAX_STRATA_IN_LOOP = 200


@immutable
class RiskSets:
    """The risk sets of some rows.

    Attributes:
        times: Each distinct event time, ascending within each stratum.
        strata: The stratum of each of `times`.
        first: For each row, the index of the first of `times` at which it is at risk.
        last: The index of the last. A row that is never at risk has `len(times)` for both.
        event_rows: The rows that end in an event, in the order of their `last`.
    """

    times: FloatArray
    strata: IntArray
    first: IntArray
    last: IntArray
    event_rows: IntArray
    has_late_entry: bool

    @classmethod
    def from_follow_up(cls, follow_up: FollowUp, events: FloatArray) -> Self:
        """Build the risk sets of the rows of `follow_up`, where `events` is 1 for an event."""
        row_count, start, stop = len(events), follow_up.start, follow_up.stop
        values, ranks = _rank_times(stop if start is None else np.concatenate([stop, start]))
        stratum_keys = follow_up.strata.astype(np.int64) * (len(values) + 1)
        stop_keys = stratum_keys + ranks[:row_count] + 1
        start_keys = stratum_keys if start is None else stratum_keys + ranks[row_count:] + 1
        event_rows = np.flatnonzero((events > 0) & (start_keys < stop_keys))
        codes = compress_codes(np.concatenate([start_keys, stop_keys]))
        start_codes, stop_codes = codes[:row_count], codes[row_count:]
        has_event = np.bincount(stop_codes[event_rows], minlength=codes.max() + 1) > 0
        time_counts = np.cumsum(has_event, dtype=np.intp)
        first, last = time_counts[start_codes], (time_counts - 1)[stop_codes]
        keys = np.empty(time_counts[-1], np.int64)
        # NumPy uses a radix sort for integers of up to 16 bits.
        event_indices = last[event_rows].astype(np.min_scalar_type(len(keys)))
        keys[event_indices] = stop_keys[event_rows]
        event_rows = event_rows[np.argsort(event_indices, kind="stable")]
        is_never_at_risk = first > last
        first[is_never_at_risk] = last[is_never_at_risk] = len(keys)
        strata, time_ranks = np.divmod(keys, len(values) + 1)
        return cls(values[time_ranks - 1], strata, first, last, event_rows, start is not None)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def event_indices(self) -> IntArray:
        """The index in `times` of each of `event_rows`."""
        return self.last[self.event_rows]

    @cached_property
    def event_counts(self) -> IntArray:
        return np.bincount(self.event_indices, minlength=len(self))

    @cached_property
    def event_starts(self) -> IntArray:
        """For each of `times`, the index in `event_rows` of its first event."""
        return np.cumsum(self.event_counts) - self.event_counts

    @cached_property
    def exit_keys(self) -> IntArray:
        """For each row, twice its `last`, plus 1 unless it is one of `event_rows`."""
        keys = 2 * self.last + 1
        keys[self.event_rows] -= 1
        return keys

    @cached_property
    def stratum_bounds(self) -> IntArray:
        """The index in `times` at which each stratum with an event starts, and then their count."""
        return np.append(np.flatnonzero(np.diff(self.strata, prepend=-1)), len(self))

    @cached_property
    def _before_entry(self) -> IntArray:
        """For each row, the last of its stratum's `times` before entry; `len(times)` if none."""
        starts_stratum = np.zeros(len(self) + 1, bool)
        starts_stratum[self.stratum_bounds] = True
        return np.where(starts_stratum[self.first], len(self), self.first - 1)

    def sum_at_risk(self, values: FloatArray) -> FloatArray:
        """Return, for each of `times`, the sum of the rows' `values` over its risk set."""
        return self.sum_at_risk_and_tied(values)[0]

    def sum_at_risk_and_tied(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the sums of the rows' `values` over each risk set, and over its tied events."""
        exits = np.bincount(self.exit_keys, values, 2 * len(self) + 2)
        changes = exits[::2] + exits[1::2]
        if self.has_late_entry:
            changes -= np.bincount(self._before_entry, values, len(self) + 1)
        bounds = len(self) - self.stratum_bounds[::-1]
        at_risk = _accumulate_segments(changes[-2::-1].astype(float), bounds)[::-1]
        return at_risk, exits[:-2:2].astype(float)

    def sum_over_events(self, values: FloatArray) -> FloatArray:
        """Return, for each of `times`, the sum of `values`, which has one for each event row."""
        return np.add.reduceat(values, self.event_starts, dtype=float)

    def accumulate(self, increments: FloatArray) -> FloatArray:
        """Return the cumulative sums of `increments`, one for each of `times`, in each stratum."""
        return _accumulate_segments(increments, self.stratum_bounds)

    def sum_over_follow_up(self, increments: FloatArray) -> FloatArray:
        """Return, for each row, the sum of `increments` over the `times` at which it is at risk."""
        totals = np.append(self.accumulate(increments), 0)
        sums: FloatArray = totals[self.last]
        return sums - totals[self._before_entry] if self.has_late_entry else sums

    def find_time_indices(self, strata: IntArray, times: FloatArray) -> IntArray:
        """Return the index of the last event time up to each of `times` in its one of `strata`.

        It is `len(self)` where the stratum has had no event by then.
        """
        values = np.unique(self.times)
        tolerance = _TIE_TOLERANCE * np.abs(values).mean()
        keys = self.strata * (len(values) + 1) + np.searchsorted(values, self.times) + 1
        ranks = np.searchsorted(values, times + tolerance, side="right")
        indices = np.searchsorted(keys, strata * (len(values) + 1) + ranks, side="right") - 1
        return np.where((indices >= 0) & (self.strata[indices] == strata), indices, len(self))


def _rank_times(times: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the distinct `times`, merged if they differ by rounding error, and each one's rank."""
    ranks, values = pd.factorize(times, sort=True)
    is_distinct = np.diff(values, prepend=-np.inf) > _TIE_TOLERANCE * np.abs(values).mean()
    return values[is_distinct], (np.cumsum(is_distinct) - 1)[ranks]


def _accumulate_segments(values: FloatArray, bounds: IntArray) -> FloatArray:
    """Return the cumulative sums of `values`, which restart at each of `bounds`.

    Differences of one cumulative sum would lose the digits of a segment with small values.
    """
    if len(bounds) <= _MAX_STRATA_IN_LOOP:
        parts = (np.cumsum(values[start:stop]) for start, stop in pairwise(bounds))
        return np.concatenate([np.zeros(0), *parts])
    sums, step = values.copy(), 1
    depths = np.arange(len(values)) - np.repeat(bounds[:-1], np.diff(bounds))
    while step <= depths.max():
        sums[step:] += np.where(depths[step:] >= step, sums[:-step], 0)
        step *= 2
    return sums
