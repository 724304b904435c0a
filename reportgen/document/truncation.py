"""Row selection for tables that exceed a row limit."""

from collections import Counter
from collections.abc import Hashable, Sequence


def select_round_robin(
    groups: Sequence[Hashable], max_rows: int, ranking: Sequence[float] = ()
) -> list[int]:
    """Return the sorted indices of at most `max_rows` rows, selected round-robin across groups.

    `groups` holds each row's group. No group gets a second row until every group has one, so a
    factor with many levels cannot displace another predictor. Rows with a higher `ranking` are
    selected first, and ties go to the earlier row.
    """
    order = list(range(len(groups)))
    if ranking:
        order.sort(key=ranking.__getitem__, reverse=True)
    group_counts: Counter[Hashable] = Counter()
    rank_in_group = {}
    for row in order:
        rank_in_group[row] = group_counts[groups[row]]
        group_counts[groups[row]] += 1
    return sorted(sorted(order, key=rank_in_group.__getitem__)[:max_rows])
