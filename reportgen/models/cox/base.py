"""The capability of a proportional-hazards model, without its engine."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from reportgen.arrays import FloatArray, IntArray
from reportgen.models.base import FittedModel

if TYPE_CHECKING:
    from reportgen.models.cox.baseline import BaselineHazard
    from reportgen.models.cox.columns import HazardRatioMap
    from reportgen.models.cox.partial_likelihood import LikelihoodPoint
    from reportgen.models.cox.risk_sets import RiskSets


class HasBaselineHazard(FittedModel):
    """Models the time to an event. `design.y` marks events, and `design.follow_up` has times."""

    description = "a baseline hazard"

    @property
    @abstractmethod
    def linear_map(self) -> "HazardRatioMap": ...

    @property
    @abstractmethod
    def optimum(self) -> "LikelihoodPoint":
        """The partial likelihood at the estimates."""

    @property
    @abstractmethod
    def baseline(self) -> "BaselineHazard": ...

    @abstractmethod
    def get_clustered_baseline(self, clusterings: Sequence[IntArray]) -> "BaselineHazard":
        """Return `baseline`, with variances that allow for `clusterings` of the rows."""

    @property
    @abstractmethod
    def pooled_risk_sets(self) -> "RiskSets":
        """The risk sets without the strata."""

    @property
    def unit_weight_root(self) -> FloatArray:
        """The finite directions of `optimum`, as columns that whiten its information."""
        return self.linear_map.root * math.sqrt(self.design.prior_weights.mean())

    @property
    def linear_predictor(self) -> FloatArray:
        """Each row's log hazard ratio against the mean design row, plus its offset."""
        return self.optimum.eta

    @property
    def cumulative_hazards(self) -> FloatArray:
        """The cumulative baseline hazard over each row's follow-up, at a linear predictor of 0."""
        return self.baseline.risk_sets.sum_over_follow_up(self.baseline.increments)

    @property
    def has_means(self) -> bool:
        return False
