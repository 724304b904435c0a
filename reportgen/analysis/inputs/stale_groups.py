"""Detection of the `by` groups whose rows have stopped while the others went on."""

from collections.abc import Mapping

import numpy as np

from reportgen.arrays import BoolArray, IntArray
from reportgen.formula.sample import Sample
from reportgen.formula.time_index import TimeIndex

_MISSED_INTERVALS = 3
# A group's usual interval is this quantile of its gaps, so that weekly closures are usual.
_USUAL_GAP_QUANTILE = 0.9
_MIN_TIMES = 3

_Levels = tuple[str, ...]


def find_stale_groups(
    rows: Sample, index: TimeIndex, is_usable: BoolArray, groups: Mapping[_Levels, IntArray]
) -> dict[_Levels, str]:
    """Return the `groups` that have missed three usual intervals, each with the data's last time.

    `groups` has indices into `rows`, of which only those that are `is_usable` count. Intervals are
    counted in the distinct times of all groups, so a pause in all of them is not missed.
    """
    times = index.get_times(rows)
    is_usable = is_usable & ~np.isnan(times)
    calendar, stale_groups = np.unique(times[is_usable]), {}
    for levels, indices in groups.items():
        steps = np.searchsorted(calendar, np.unique(times[indices[is_usable[indices]]]))
        if len(steps) >= _MIN_TIMES:
            usual_gap = np.quantile(np.diff(steps), _USUAL_GAP_QUANTILE, method="inverted_cdf")
            if len(calendar) - 1 - steps[-1] >= _MISSED_INTERVALS * usual_gap:
                stale_groups[levels] = index.format_time(rows, calendar[-1])
    return stale_groups
