"""The receiver operating characteristic (ROC) curve."""

from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable

_TIE_TOLERANCE = 1e-10  # rounding makes the scores of identical rows differ by less


@immutable
class RocCurve:
    """The proportions of non-events and of events at or above each score, from the highest down."""

    false_positives: FloatArray
    true_positives: FloatArray

    @cached_property
    def area(self) -> float:
        """The AUC, in which a tie counts half."""
        heights = (self.true_positives[1:] + self.true_positives[:-1]) / 2
        return float(np.diff(self.false_positives) @ heights)


def compute_roc_curve(
    scores: FloatArray, events: FloatArray, weights: FloatArray | None = None
) -> RocCurve:
    """Return the ROC curve of `scores` for the 0/1 `events`, with optional row `weights`."""
    if weights is None:
        # The score's last bit stores the outcome, since a sort is much faster than an argsort.
        sorted_scores = ((-scores).view(np.int64) & ~1 | (events > 0)).view(float)
        sorted_scores.sort()
        is_event = sorted_scores.view(np.int64) & 1
        parts: tuple[FloatArray | IntArray, ...] = 1 - is_event, is_event
    else:
        order = np.argsort(-scores)
        sorted_scores, parts = (
            -scores[order],
            (((1 - events) * weights)[order], (events * weights)[order]),
        )
    last_of_ties = np.append(np.diff(sorted_scores) > _TIE_TOLERANCE, True)
    false, true = (np.append(0, np.cumsum(part)[last_of_ties]) for part in parts)
    return RocCurve(false / false[-1], true / true[-1])
