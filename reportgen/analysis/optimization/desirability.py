"""Derringer and Suich's desirability of predicted responses."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.config.goals import GoalConfig
from reportgen.errors import ReportError
from reportgen.immutable import immutable

_TIE_BREAK = 1e-6  # the weight of the scores beyond 1, which separate fully desirable settings


@immutable
class Goal:
    """What is desirable of one response. `target` is NaN unless that is the `kind`."""

    kind: Literal["maximize", "minimize", "target"]
    low: float
    high: float
    target: float

    @classmethod
    def from_config(cls, setting: GoalConfig, observed: FloatArray) -> "Goal":
        """Return the goal of `setting`, whose limits default to the range of `observed`."""
        low = float(observed.min()) if setting.min is None else setting.min
        high = float(observed.max()) if setting.max is None else setting.max
        target = np.nan if setting.target is None else setting.target
        if not low < high or target < low or target > high:
            subject = (
                "the limits"
                if setting.target is None
                else f"the target {target:g} needs limits around it, and they"
            )
            raise ReportError(
                f"{subject} run from {low:g} to {high:g}. An omitted limit is the extreme of the "
                "observed values. Set both `min` and `max`."
            )
        return cls(setting.goal or "target", low, high, target)

    def compute_scores(self, values: FloatArray) -> FloatArray:
        """Return the desirability of `values`, continued in straight lines below 0 and above 1."""
        width = self.high - self.low
        if self.kind != "target":
            return (values - self.low if self.kind == "maximize" else self.high - values) / width
        distances = values - self.target
        margins = np.where(distances < 0, self.target - self.low, self.high - self.target)
        return np.asarray(1 - np.abs(distances) / np.maximum(margins, 1e-9 * width))


def combine_scores(scores: Sequence[FloatArray]) -> FloatArray:
    """Return the geometric mean of each response's `scores`, each within 0 and 1.

    A single response's is not capped at 1.
    """
    capped = np.clip(scores, 0, 1 if len(scores) > 1 else None)
    return np.asarray(np.prod(capped, axis=0) ** (1 / len(scores)))


def compute_merit(scores: Sequence[FloatArray]) -> FloatArray:
    """Return the desirability of `scores`, with slopes on its plateaus for a search to follow."""
    shortfall = np.minimum(scores, 0).sum(axis=0)
    surplus = np.maximum(np.subtract(scores, 1), 0).sum(axis=0)
    return np.asarray(combine_scores(scores) + shortfall + _TIE_BREAK * surplus)
