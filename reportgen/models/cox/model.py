"""Cox regression: a maximum of the partial likelihood, with Efron's method for ties."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special
from statsmodels.duration.hazard_regression import PHReg, PHRegResults

from reportgen.arrays import BoolArray, FloatArray, IntArray, iter_row_blocks
from reportgen.errors import ReportError
from reportgen.formatting import format_count, format_list
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.added_columns import AugmentedScores, HasAugmentedScores
from reportgen.models.base import Engine, Family, FitStatistics
from reportgen.models.capabilities import (
    HasResampleLikelihood,
    HasRestrictedFits,
    HasRowLikelihood,
    HasStatsmodelsResults,
    HasWarnings,
    ParameterDraw,
    RowLikelihood,
    Scores,
    ShiftDerivatives,
)
from reportgen.models.cox.base import HasBaselineHazard
from reportgen.models.cox.baseline import BaselineHazard
from reportgen.models.cox.columns import HazardRatioMap, IdentifiedColumns
from reportgen.models.cox.concordance import count_concordant_pairs
from reportgen.models.cox.estimation import (
    evaluate_at_origin,
    fit_with_statsmodels,
    maximize_likelihood,
    maximize_whitened_likelihood,
    split_directions,
    whiten_directions,
)
from reportgen.models.cox.partial_likelihood import LikelihoodPoint, PartialLikelihood
from reportgen.models.cox.risk_sets import RiskSets
from reportgen.models.fit_statistics import compute_information_criteria
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex
from reportgen.models.statsmodels_export import build_export_frames

MAX_CELLS = 100_000_000  # the orthonormal columns, and sums of them by event time, are in memory
MAX_REFIT_COST = 30_000_000  # rows × coefficients × terms, at which the refits take a few seconds


@immutable
class CoxModel(
    HasBaselineHazard,
    HasAugmentedScores,
    HasRestrictedFits,
    HasRowLikelihood,
    HasResampleLikelihood,
    HasWarnings,
    HasStatsmodelsResults,
):
    """A proportional-hazards fit. Its likelihood has the design's weights over their mean."""

    point: LikelihoodPoint
    hazard_ratio_map: HazardRatioMap
    null_log_likelihood: float

    has_small_sample_factors = False

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` as `family` with `options`. `companions` are ignored."""
        if len(design) * design.width > MAX_CELLS:
            raise ReportError(
                f"{len(design):,} rows by {design.width:,} model columns passes this family's "
                f"limit of {MAX_CELLS:,} cells. Put a factor with many levels in strata(), or use "
                "fewer rows with `where`."
            )
        columns, origin = _prepare_likelihood(design)
        result = maximize_likelihood(origin, np.eye(len(origin.effects)))
        if not result.has_converged:
            raise _build_divergence_error(design, columns, result.point)
        null_log_likelihood = origin.log_likelihood
        del origin  # frees its sums
        finite_directions, infinite_directions = split_directions(result.point)
        point = fit_with_statsmodels(result.point, finite_directions)
        root = whiten_directions(point, finite_directions) / np.sqrt(_get_mean_weight(design))
        linear_map = HazardRatioMap(columns, point.effects, root, infinite_directions)
        return cls(family, design, options, point, linear_map, null_log_likelihood)

    @property
    def optimum(self) -> LikelihoodPoint:
        return self.point

    @property
    def linear_map(self) -> HazardRatioMap:
        return self.hazard_ratio_map

    @cached_property
    def baseline(self) -> BaselineHazard:
        return BaselineHazard.from_optimum(self.point)

    def get_clustered_baseline(self, clusterings: Sequence[IntArray]) -> BaselineHazard:
        """Return `baseline`, with variances that allow for `clusterings` of the rows."""
        if not clusterings:
            return self.baseline
        return BaselineHazard.from_optimum(self.point, clusterings)

    @cached_property
    def pooled_risk_sets(self) -> RiskSets:
        if not self.design.formula.strata:
            return self.point.likelihood.risk_sets
        follow_up = replace(self.design.follow_up, strata=np.zeros(self.n, np.intp))
        return RiskSets.from_follow_up(follow_up, self.design.y)

    @property
    def row_measures(self) -> Mapping[str, FloatArray]:
        events = self.design.y
        expected = self.point.expected_events / self.point.likelihood.weights
        deviances = 2 * (expected - events - special.xlogy(events, expected))
        return {
            "linear_predictor": self.linear_predictor,
            "martingale_residual": events - expected,
            "deviance_residual": np.sign(events - expected) * np.sqrt(np.maximum(deviances, 0)),
        }

    @cached_property
    def parameters(self) -> ParameterIndex:
        linear_map = self.linear_map
        return ParameterIndex(
            self.design,
            rank=len(linear_map.effects),
            has_constant=True,
            aliased_indices=linear_map.columns.aliased,
            nonfinite_indices=linear_map.nonfinite_indices,
            nonfinite_rank=linear_map.infinite_directions.shape[1],
        )

    @cached_property
    def coef(self) -> FloatArray:
        coef, parameters = self.linear_map.limiting_coef.copy(), self.parameters
        coef[[*parameters.aliased_indices, *parameters.nonfinite_indices]] = np.nan
        return coef

    @property
    def engine(self) -> Engine:
        return Engine(
            "statsmodels.PHReg",
            "maximum partial likelihood, as a Cox proportional-hazards regression with Efron’s "
            "method for tied times",
            "statsmodels maximised the partial likelihood by Newton’s method, on columns made "
            "orthonormal by a QR decomposition. reportgen computed the sums over the risk sets "
            "and the starting values.",
        )

    @property
    def drift_unavailable_reason(self) -> str:
        return "a censored time cannot be compared with its prediction"

    def _to_design_weights(self, log_likelihood: float) -> float:
        """Convert `log_likelihood` from weights with a mean of 1 to those of the design."""
        mean_weight, event_weights = (
            _get_mean_weight(self.design),
            self.point.likelihood.event_weights,
        )
        return float(mean_weight * (log_likelihood - np.log(mean_weight) * event_weights.sum()))

    @property
    def log_likelihood(self) -> float:
        return self._to_design_weights(self.point.log_likelihood)

    @cached_property
    def comparable_statistics(self) -> FitStatistics:
        """The statistics of the likelihood. BIC and AICc count events, as R's do."""
        event_count = int(self.design.y.sum())
        return {
            "n": self.n,
            "events": event_count,
            "log_likelihood": self.log_likelihood,
            **compute_information_criteria(
                -2 * self.log_likelihood, self.parameters.df_model, event_count
            ),
        }

    @cached_property
    def fit_statistics(self) -> FitStatistics:
        likelihood = self.point.likelihood
        concordant, total = count_concordant_pairs(
            likelihood.risk_sets, self.point.eta, likelihood.weights
        )
        return {**self.comparable_statistics, "concordance": concordant / (total or np.nan)}

    @property
    def has_affordable_refits(self) -> bool:
        cost = self.n * self.parameters.rank * len(self.design.formula.terms)
        return cost <= MAX_REFIT_COST

    def compute_deviance_increase(self, directions: FloatArray) -> float:
        """Return twice the fall in the log-likelihood with the effects along `directions` at 0."""
        point, linear_map, mean_weight = self.point, self.linear_map, _get_mean_weight(self.design)
        if directions.shape[1] == len(point.effects):
            return 2 * mean_weight * max(point.log_likelihood - self.null_log_likelihood, 0)
        free_directions = np.linalg.qr(directions, mode="complete").Q[:, directions.shape[1] :]
        removed = linear_map.root @ directions @ (linear_map.effects @ directions)
        result = maximize_whitened_likelihood(
            point.likelihood.evaluate(point.effects - removed),
            self.unit_weight_root @ free_directions,
        )
        decrease = max(point.log_likelihood - result.point.log_likelihood, 0)
        return 2 * mean_weight * decrease if result.has_converged else np.nan

    @property
    def finite_coef(self) -> FloatArray:
        return self.linear_map.limiting_coef

    def build_row_likelihood(self, draw: ParameterDraw) -> RowLikelihood:
        """Draw the baseline hazard given `draw`, and return the likelihood of each follow-up.

        An increment has a gamma posterior, whose mean is Breslow's estimate.
        """
        risk_sets, events, shift = self.point.likelihood.risk_sets, self.design.y, draw.eta.max()
        at_risk = np.maximum(risk_sets.sum_at_risk(np.exp(draw.eta - shift)), 1e-300)
        hazards = risk_sets.sum_over_follow_up(draw.rng.gamma(risk_sets.event_counts) / at_risk)
        return lambda rows, eta: events[rows] * eta - hazards[rows] * np.exp(eta - shift)

    def build_resample_derivatives(self, counts: IntArray) -> ShiftDerivatives:
        """Return the derivatives of the likelihood that has each fitted row `counts` times.

        The rows are repeated and not weighted, because Efron's method counts the tied events.
        """
        rows = np.repeat(np.arange(self.n), counts)
        events = self.design.y[rows]
        likelihood = PartialLikelihood(
            RiskSets.from_follow_up(self.design.follow_up.take(rows), events),
            self._whitened_columns.take(rows, axis=1),
            events,
            self.design.prior_weights[rows],
            self.point.eta[rows],
        )

        def compute_derivatives(shift: FloatArray) -> tuple[FloatArray, FloatArray]:
            point = likelihood.evaluate(shift)
            return point.score, point.information

        return compute_derivatives

    @cached_property
    def _whitened_columns(self) -> FloatArray:
        return self.linear_map.root.T @ self.point.likelihood.u

    def compute_scores(self, allow_sparse: bool) -> Scores:
        """Return the score residuals, which are never sparse whatever `allow_sparse` is."""
        directions = self.linear_map.root.T * _get_mean_weight(self.design)
        residuals = np.empty((len(directions), self.n))
        for i, column in enumerate(self.point.iter_score_residuals(directions=directions)):
            residuals[i] = column
        blocks = ((rows, residuals[:, rows]) for rows in iter_row_blocks(self.n, len(directions)))
        return Scores(blocks, np.ones(self.n))

    def compute_augmented_scores(self, columns: FloatArray, row_mask: BoolArray) -> AugmentedScores:
        """Add the transposed `columns`, which have the fitted rows in `row_mask`, on those rows."""
        likelihood = self.optimum.likelihood
        if not row_mask.all():
            design = self.design.filter_rows(row_mask)
            risk_sets = RiskSets.from_follow_up(design.follow_up, design.y)
            weights = likelihood.weights[row_mask]
            likelihood = replace(likelihood, risk_sets=risk_sets, events=design.y, weights=weights)
        u = self.unit_weight_root.T @ likelihood.u[:, row_mask]
        offset = self.optimum.eta[row_mask]
        augmented = replace(likelihood, u=np.vstack([u, columns]), offset=offset)
        point = augmented.evaluate(np.zeros(len(augmented.u)))
        return AugmentedScores(
            point.score,
            point.information,
            np.arange(len(u), len(augmented.u))[:, None],
            float(augmented.event_weights.sum()),
            lambda directions: np.array([*point.iter_score_residuals(directions=directions)]),
        )

    def iter_warnings(self) -> Iterator[tuple[str, str]]:
        """Yield a warning that names any infinite coefficients."""
        if indices := self.parameters.nonfinite_indices:
            names = format_list(self.parameters.names[i] for i in indices)
            verb = "has" if len(indices) == 1 else "have"
            yield (
                "infinite_coefficients",
                f"Infinite {'coefficient' if len(indices) == 1 else 'coefficients'}: {names} "
                f"{verb} "
                "no finite hazard ratio, as when a level has no events, or all of its events come "
                "before or after the others. Any other coefficients are estimated at that limit.",
            )

    def to_statsmodels(self, vcov: FloatArray, test_df: float | None) -> Any:
        """Return PHReg results with the covariance `vcov`. They have z tests at any `test_df`."""
        if self.parameters.nonfinite_indices or not self.parameters.rank:
            raise ReportError(
                "statsmodels cannot hold a Cox model with an infinite coefficient, or with none. "
                "Change the terms."
            )
        design, follow_up = self.design, self.design.follow_up
        stop, x = build_export_frames(self, follow_up.stop, design.build_matrix(slice(0, self.n)))
        entry = None
        if follow_up.start is not None:
            # statsmodels needs times of 0 or more, and counts a row as at risk at its entry time.
            origin = min(follow_up.start.min(), 0)
            stop, entry = stop - origin, np.nextafter(follow_up.start - origin, np.inf)
        strata = follow_up.strata if design.formula.strata else None
        model = PHReg(stop, x, design.y, entry, strata, design.offset, ties="efron")
        finite_mask = np.isfinite(self.coef)
        covariance = vcov[np.ix_(finite_mask, finite_mask)]
        kind = "robust" if self.options.cov_type.is_robust else "naive"
        return PHRegResults(model, self.coef[finite_mask], covariance, covariance_type=kind)


def _get_mean_weight(design: Design) -> float:
    return 1.0 if design.weights is None else float(design.weights.mean())


def _prepare_likelihood(design: Design) -> tuple[IdentifiedColumns, LikelihoodPoint]:
    """Return the columns of `design` that have information, and their likelihood at 0."""
    weights: FloatArray = np.ones(len(design))
    if design.weights is not None:
        weights = design.weights / _get_mean_weight(design)
    columns = IdentifiedColumns.from_design(design)
    likelihood = PartialLikelihood(
        RiskSets.from_follow_up(design.follow_up, design.y),
        columns.build_columns(),
        design.y,
        weights,
        0.0 if design.offset is None else design.offset,
    )
    origin = evaluate_at_origin(likelihood)
    if not np.isfinite(origin.log_likelihood):
        raise ReportError("the offset is too large for a log hazard ratio. Give its logarithm.")
    identified = columns.drop_uninformative(origin.information, likelihood.event_weights.sum())
    if identified is columns:
        return columns, origin
    return identified, evaluate_at_origin(replace(likelihood, u=identified.build_columns()))


def _build_divergence_error(
    design: Design, columns: IdentifiedColumns, point: LikelihoodPoint
) -> ReportError:
    """Name the terms that contribute most to the linear predictor at the last `point`."""
    spreads = np.abs(columns.loadings @ point.effects) * np.linalg.norm(columns.coordinates, axis=0)
    largest = np.flatnonzero(spreads >= spreads.max() / 10)
    names = list(dict.fromkeys(design.coefficient_terms[i] for i in largest))
    return ReportError(
        f"{format_list(names)} {'orders' if len(names) == 1 else 'together order'} the "
        f"{format_count(int(design.y.sum()), 'event')} almost perfectly, so the hazard ratios are "
        "infinite. Remove any predictor that follows from the outcome, or use fewer terms."
    )
