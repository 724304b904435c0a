"""The infinitesimal jackknife variance of a cumulative sum over risk sets, by clusters of rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from reportgen.arrays import FloatArray, IntArray, combine_codes
from reportgen.immutable import immutable
from reportgen.models.cox.risk_sets import RiskSets


@immutable
class CumulativeInfluence:
    """Each row's influence on a log survival curve or a cumulative hazard, over `risk_sets`.

    At each event time, a row at risk adds its one of `row_factors` times that time's one of
    `increments`. At its own event it also subtracts its one of `event_jumps`.

    So with G(t) the cumulative sum of `increments`, a cluster's influence is a + b·G(t), where a
    and b change only when one of its rows enters or leaves. The sum of the squared influences
    therefore needs no clusters × times matrix.
    """

    risk_sets: RiskSets
    row_factors: FloatArray
    increments: FloatArray
    event_jumps: FloatArray  # one for each of `risk_sets.event_rows`

    def compute_variances(self, clusterings: Sequence[IntArray]) -> FloatArray:
        """Return the variance at each event time, for one or two `clusterings` of the rows.

        A two-way variance subtracts that of the intersections, and is at least each one-way one.
        It is NaN if the rows have only one cluster.
        """
        variances = [self._sum_squares(codes) for codes in clusterings]
        if len(clusterings) > 1:
            variances.append(sum(variances) - self._sum_squares(combine_codes(*clusterings)))
        return np.asarray(np.max(variances, axis=0))

    def _sum_squares(self, codes: IntArray) -> FloatArray:
        """Return the sum of the squared influences of the clusters `codes`, at each event time."""
        risk_sets, time_count = self.risk_sets, len(self.risk_sets)
        rows = np.flatnonzero((self.row_factors > 0) & (risk_sets.first < time_count))
        if not len(rows) or np.ptp(codes[rows]) == 0:
            return np.full(time_count, np.nan)
        first, last, factors = risk_sets.first[rows], risk_sets.last[rows], self.row_factors[rows]
        sums, jumps = risk_sets.accumulate(self.increments), np.zeros(len(codes))
        jumps[risk_sets.event_rows] = self.event_jumps
        entry_steps = [-factors * (sums - self.increments)[first], factors]
        exit_steps = [factors * sums[last] - jumps[rows], -factors]
        groups = np.tile(combine_codes(codes[rows], risk_sets.strata[first]), 2)
        indices = np.concatenate([first, last])
        order = np.argsort(groups.astype(np.int64) * time_count + indices, kind="stable")
        steps, indices = np.hstack([entry_steps, exit_steps])[:, order], indices[order]
        after = pd.DataFrame(steps.T).groupby(groups[order], sort=False).cumsum().to_numpy().T
        before = after - steps

        def sum_products(i: int, j: int) -> FloatArray:
            changes = after[i] * after[j] - before[i] * before[j]
            return risk_sets.accumulate(np.bincount(indices, changes, time_count).astype(float))

        variances = sum_products(0, 0) + sums * (2 * sum_products(0, 1) + sums * sum_products(1, 1))
        return np.maximum(variances, 0)
