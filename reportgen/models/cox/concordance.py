"""Harrell's concordance, in O(n log n) time and with no loop over the rows."""

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.models.cox.risk_sets import RiskSets

_ETA_DECIMALS = 9  # rows with equal covariates can differ by rounding error


def count_concordant_pairs(
    risk_sets: RiskSets, eta: FloatArray, weights: FloatArray
) -> tuple[float, float]:
    """Return the weight of the concordant pairs in `risk_sets`, and that of all comparable pairs.

    A pair is an event and a row that is at risk then without an event. It is concordant if the
    event has the higher `eta`, and counts half if they are equal. Its weight is the product of the
    rows' `weights`.
    """
    event_weights = np.zeros(len(eta))
    event_weights[risk_sets.event_rows] = weights[risk_sets.event_rows]
    # A row is compared with the events that have a lower key. An entry with the opposite weight
    # cancels it for the events before it enters, which include those of earlier strata.
    rows = np.flatnonzero(risk_sets.last < len(risk_sets))
    late_rows = rows[risk_sets.first[rows] > 0]
    keys = np.concatenate([risk_sets.exit_keys[rows], 2 * risk_sets.first[late_rows] - 1])
    scores = np.round(eta, _ETA_DECIMALS)[np.concatenate([rows, late_rows])]
    score_ranks = np.unique(scores, return_inverse=True)[1]
    order = np.argsort(score_ranks * (2 * len(risk_sets)) + keys)
    keys, score_ranks = keys[order], score_ranks[order]
    signed_weights = np.concatenate([weights[rows], -weights[late_rows]])[order]
    event_weights = np.concatenate([event_weights[rows], np.zeros(len(late_rows))])[order]
    later_weights = np.cumsum(np.bincount(keys + 1, signed_weights, 2 * len(risk_sets) + 2)[::-1])
    total = float(event_weights @ later_weights[::-1][keys + 2])
    totals = np.cumsum(signed_weights)
    is_score_end = np.diff(score_ranks, append=-1) != 0
    is_key_end = is_score_end | (np.diff(keys, append=-1) != 0)
    tied_weights = _fill_from_ends(totals, is_score_end) - _fill_from_ends(totals, is_key_end)
    concordant = _sum_inversions(keys, signed_weights, event_weights)
    return concordant + float(event_weights @ tied_weights) / 2, total


def _fill_from_ends(values: FloatArray, is_end: BoolArray) -> FloatArray:
    """Return, for each element, the one of `values` at the end of its run."""
    ends = np.flatnonzero(is_end)
    return np.repeat(values[ends], np.diff(ends, prepend=-1))


def _sum_inversions(
    keys: IntArray, earlier_weights: FloatArray, later_weights: FloatArray
) -> float:
    """Sum `earlier_weights[i]` × `later_weights[j]` over all i < j with `keys[i]` > `keys[j]`.

    A pair is counted at the highest bit in which its keys differ. A stable partition by each bit
    keeps the elements that agree in the higher bits adjacent and in order.
    """
    total, keys = 0.0, keys.astype(np.int32)
    for bit in reversed(range(int(keys.max(initial=0)).bit_length())):
        is_set = (keys >> bit & 1).astype(bool)
        set_weights, unset_weights = earlier_weights * is_set, later_weights * ~is_set
        running = np.cumsum(set_weights)
        starts = np.flatnonzero(np.diff(keys >> (bit + 1), prepend=-1))
        before_run = running[starts] - set_weights[starts]
        total += unset_weights @ running - np.add.reduceat(unset_weights, starts) @ before_run
        order = np.argsort(is_set, kind="stable")
        keys, earlier_weights, later_weights = (
            keys[order],
            earlier_weights[order],
            later_weights[order],
        )
    return float(total)
