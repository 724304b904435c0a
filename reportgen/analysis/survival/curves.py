"""Kaplan–Meier curves of groups of rows, and the log-rank test that compares them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.inference.score_tests import compute_score_statistic, sum_by_cluster
from reportgen.models.cox.base import HasBaselineHazard
from reportgen.models.cox.kaplan_meier import KaplanMeier
from reportgen.models.cox.partial_likelihood import PartialLikelihood
from reportgen.models.cox.risk_sets import RiskSets


@immutable
class Probabilities:
    """Survival probabilities or their differences, with confidence limits."""

    estimate: FloatArray
    low: FloatArray
    high: FloatArray


@immutable
class GroupCurve:
    """The Kaplan–Meier `curve` of the rows with one `level`, which is None for all the rows.

    `starts` and `stops` are those rows' sorted times, and `alpha` is the level of the limits.
    """

    level: str | None
    curve: KaplanMeier
    starts: FloatArray | None
    stops: FloatArray
    censoring_times: FloatArray
    alpha: float

    @property
    def event_count(self) -> int:
        return len(self.stops) - len(self.censoring_times)

    @property
    def median(self) -> tuple[float, float, float]:
        """The median and its limits. Each is NaN if its curve does not fall to a half."""
        curve, (low, high) = self.curve, self.curve.compute_limits(self.alpha)
        return curve.find_median(curve.survival), curve.find_median(low), curve.find_median(high)

    def count_at_risk(self, times: FloatArray) -> IntArray:
        """Count the rows at risk at each of `times`. At the first entry, count those that enter."""
        entered: IntArray | int = len(self.stops)
        if self.starts is not None:
            entered = np.searchsorted(self.starts, times)
            entered[times == self.starts[0]] = np.count_nonzero(self.starts == self.starts[0])
        return entered - np.searchsorted(self.stops, times)

    def evaluate(self, times: FloatArray) -> Probabilities:
        """Return the estimates at `times`; NaN after the follow-up, unless the curve is at 0."""
        curve = self.curve
        estimate, low, high = (
            curve.evaluate(values, times)
            for values in (curve.survival, *curve.compute_limits(self.alpha))
        )
        is_unknown = (times > self.stops[-1]) & (estimate > 0)
        has_no_limits = is_unknown | (estimate == 1)
        return Probabilities(
            np.where(is_unknown, np.nan, estimate),
            np.where(has_no_limits, np.nan, low),
            np.where(has_no_limits, np.nan, high),
        )


def estimate_curve(
    model: HasBaselineHazard,
    level: str | None,
    row_mask: BoolArray,
    clusterings: Sequence[IntArray],
) -> GroupCurve:
    """Estimate the curve, named `level`, of the fitted rows of `model` in `row_mask`.

    With weights or `clusterings`, its variance is robust.
    """
    follow_up, weights = model.design.follow_up, model.optimum.likelihood.weights
    if not clusterings and model.design.weights is not None:
        clusterings = [np.arange(model.n)]
    return GroupCurve(
        level,
        KaplanMeier.from_risk_sets(model.pooled_risk_sets, weights * row_mask, clusterings),
        None if follow_up.start is None else np.sort(follow_up.start[row_mask]),
        np.sort(follow_up.stop[row_mask]),
        follow_up.stop[row_mask & (model.design.y == 0)],
        model.options.alpha,
    )


def compute_median_follow_up(model: HasBaselineHazard) -> float:
    """Return the median time to censoring in `model` (reverse Kaplan–Meier), or NaN if none."""
    design = model.design
    if design.follow_up.start is not None:
        return np.nan
    follow_up = replace(design.follow_up, strata=np.zeros(model.n, np.intp))
    risk_sets = RiskSets.from_follow_up(follow_up, 1 - design.y)
    curve = KaplanMeier.from_risk_sets(risk_sets, model.optimum.likelihood.weights)
    return curve.find_median(curve.survival)


def compute_log_rank_test(
    model: HasBaselineHazard, codes: IntArray, clusterings: Sequence[IntArray]
) -> JointTest:
    """Test that the groups `codes` of the rows of `model` have one curve. −1 is in no group.

    With weights or `clusterings`, it is the score test of the groups with a robust variance.
    """
    risk_sets, design = model.pooled_risk_sets, model.design
    if (codes < 0).any():
        design, is_known = design.filter_rows(codes >= 0), codes >= 0
        codes, clusterings = codes[is_known], [clusters[is_known] for clusters in clusterings]
        follow_up = replace(design.follow_up, strata=np.zeros(len(design), np.intp))
        risk_sets = RiskSets.from_follow_up(follow_up, design.y)
    members = np.array([codes == code for code in range(1, codes.max() + 1)], float)
    weights = design.prior_weights / design.prior_weights.mean()
    if clusterings or design.weights is not None:
        likelihood = PartialLikelihood(risk_sets, members, design.y, weights)
        point = likelihood.evaluate(np.zeros(len(members)))
        residuals = sum_by_cluster(point.iter_score_residuals(), clusterings)
        score, variance = point.score, residuals @ residuals.T
    else:
        at_risk, events = risk_sets.sum_at_risk(weights), risk_sets.event_counts
        shares = np.array([risk_sets.sum_at_risk(member) for member in members]) / at_risk
        score = members @ design.y - shares @ events
        spreads = events * (at_risk - events) / np.maximum(at_risk - 1, 1)
        variance = np.diag(shares @ spreads) - (shares * spreads) @ shares.T
    statistic = compute_score_statistic(score, variance, scale=float(design.y.sum()))
    if any(len(np.unique(clusters)) <= statistic.df for clusters in clusterings):
        return JointTest(statistic.df, None)
    return JointTest(statistic.df, None, statistic.value)
