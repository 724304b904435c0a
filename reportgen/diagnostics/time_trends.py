"""Trends over time in the coefficients of a Cox model, as in R's cox.zph.

Each coefficient b becomes b + θ g(t), where g is 1 − S(t−) from one Kaplan–Meier curve of all the
rows. The test that θ = 0 is the score test at the fitted model.
"""

from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.splines import build_spline_columns
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest, compute_critical_value
from reportgen.inference.score_tests import compute_score_statistic, sum_by_cluster
from reportgen.models.cox.base import HasBaselineHazard
from reportgen.models.cox.kaplan_meier import KaplanMeier

_MAX_SIZE_ROWS = 20_000
_SMOOTH_POINTS, _POSITION_DECIMALS = 40, 4
_MIN_TIMES_PER_KNOT = 5


@immutable
class TermTrend:
    """The test of one term, and the change in its log hazard ratio over the follow-up.

    The hazard ratio is the largest between two levels, or else that for one standard deviation.
    """

    term: int
    test: JointTest
    change: float


@immutable
class CoefficientPath:
    """Scaled Schoenfeld `residuals` at each event's g, and their smooth curve at `grid`."""

    positions: FloatArray
    residuals: FloatArray
    grid: FloatArray
    smooth: FloatArray
    margin: FloatArray


@immutable
class TimeTrends:
    """The trends of `model`. With weights or `clusterings`, the tests have a robust variance."""

    model: HasBaselineHazard
    clusterings: tuple[IntArray, ...]

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Return the trends, if the model of `diagnostics` has a finite hazard ratio."""
        model = diagnostics.model
        if not (isinstance(model, HasBaselineHazard) and model.parameters.rank):
            return None
        return cls(model, tuple(diagnostics.inference.clustering.codes))

    @property
    def is_robust(self) -> bool:
        return bool(self.clusterings) or self.model.design.weights is not None

    @cached_property
    def transformed_times(self) -> FloatArray:
        """g at each event time of the model's risk sets."""
        curve = KaplanMeier.from_risk_sets(self.model.pooled_risk_sets, np.ones(self.model.n))
        indices = np.searchsorted(curve.times, self.model.baseline.risk_sets.times)
        return np.asarray(1 - np.append(1.0, curve.survival)[indices])

    @cached_property
    def _efficient_score(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The score for θ in whitened coordinates, its information and its variance."""
        point, root = self.model.optimum, self.model.unit_weight_root
        g = self.transformed_times
        g = g - np.average(g, weights=point.likelihood.total_event_weights)
        cross = root.T @ point.compute_information(g) @ root
        information = variance = root.T @ point.compute_information(g**2) @ root - cross @ cross
        if self.is_robust:
            residuals = root.T @ sum_by_cluster(point.iter_score_residuals(g), self.clusterings)
            nuisance = root.T @ sum_by_cluster(point.iter_score_residuals(), self.clusterings)
            residuals -= cross @ nuisance
            variance = residuals @ residuals.T
        return point.compute_score(g) @ root, information, variance

    def _test_directions(self, directions: FloatArray) -> JointTest:
        score, _, variance = self._efficient_score
        statistic = compute_score_statistic(
            score @ directions, directions.T @ variance @ directions, scale=1
        )
        # With no more clusters than df, the statistic is the number of clusters whatever the data.
        if any(codes.max() < statistic.df for codes in self.clusterings):
            return JointTest(statistic.df, None)
        return JointTest(statistic.df, None, statistic.value)

    @cached_property
    def global_test(self) -> JointTest:
        return self._test_directions(np.eye(self.model.parameters.rank))

    @cached_property
    def terms(self) -> list[TermTrend]:
        """The trend of each term that is not aliased and has finite estimates."""
        parameters = self.model.parameters
        terms = (
            i for i in parameters.non_aliased_terms if not parameters.has_nonfinite_estimate([i])
        )
        return list(map(self._estimate_trend, terms))

    def _estimate_trend(self, term: int) -> TermTrend:
        model, (score, information, _) = self.model, self._efficient_score
        root, u = model.unit_weight_root, model.optimum.likelihood.u
        coordinates = model.linear_map.columns.coordinates[:, model.parameters.get_indices([term])]
        coordinates = np.linalg.qr(coordinates).Q
        directions = np.linalg.lstsq(root, coordinates)[0]
        slopes = np.linalg.lstsq(directions.T @ information @ directions, score @ directions)[0]
        changes = coordinates @ slopes @ u[:, :: 1 + model.n // _MAX_SIZE_ROWS]
        changes *= np.ptp(self.transformed_times)
        has_levels = model.design.formula.terms[term].keys <= model.design.factors.keys()
        has_levels |= len(np.unique(changes.round(9))) <= 2
        size = np.ptp(changes) if has_levels else changes.std()
        return TermTrend(term, self._test_directions(np.linalg.qr(directions).Q), float(size))

    def compute_path(self, coefficient_index: int) -> CoefficientPath:
        """Return the estimates over time of the coefficient at `coefficient_index`."""
        model, point = self.model, self.model.optimum
        risk_sets, root = point.likelihood.risk_sets, model.unit_weight_root
        weights = point.likelihood.weights[risk_sets.event_rows]
        loadings = model.linear_map.columns.loadings[coefficient_index] @ root
        direction = weights.sum() * (root @ loadings)
        residuals = (direction @ point.likelihood.u)[risk_sets.event_rows]
        residuals -= (direction @ point.risk_set_means)[risk_sets.event_indices]
        residuals += model.coef[coefficient_index]
        positions = self.transformed_times[risk_sets.event_indices]
        # The smooth is a regression on the events' sums at each rounded position.
        distinct, codes = np.unique(
            self.transformed_times.round(_POSITION_DECIMALS), return_inverse=True
        )
        totals, squared_weights, weighted_residuals = (
            np.bincount(codes, risk_sets.sum_over_events(values))
            for values in (weights, weights**2, weights * residuals)
        )
        knot_count = min(4, len(distinct) // _MIN_TIMES_PER_KNOT)
        knots = np.quantile(distinct, np.linspace(0.05, 0.95, knot_count))
        grid = np.linspace(distinct[0], distinct[-1], _SMOOTH_POINTS)
        x, grid_x = (
            np.column_stack([np.ones(len(g)), g, *build_spline_columns(g, knots)])
            for g in (distinct, grid)
        )
        smoother = grid_x @ np.linalg.pinv((x.T * totals) @ x) @ x.T
        variances = smoother**2 @ squared_weights
        variances *= weights.sum() * (loadings @ loadings)
        margin = compute_critical_value(model.options.alpha, np.inf) * np.sqrt(variances)
        return CoefficientPath(positions, residuals, grid, smoother @ weighted_residuals, margin)
