"""Sandwich standard errors, for any model that has scores: HC0 to HC3, clustered and Newey–West."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from operator import call
from typing import Any

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.document.sanitization import truncate_name
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.formula.sample import format_masked_rows
from reportgen.immutable import immutable
from reportgen.inference.base import Clustering, ScoreBlocks, ScoreCovarianceEstimator
from reportgen.inference.covariance import Covariance
from reportgen.inference.sandwich_estimator import LEVERAGE_POWERS, SandwichEstimator
from reportgen.inference.wald import WaldInference
from reportgen.models.capabilities import (
    HasLeverage,
    HasScores,
    Scores,
    get_leverage_unavailable_reason,
)
from reportgen.models.single_cluster import SingleClusterEffects, find_single_cluster_effects
from reportgen.threads import map_in_threads

_CONFIG_KEY = ("standard_errors",)


@immutable
class SandwichInference(WaldInference):
    """Wald inference from the robust covariance that the model's options name."""

    model: HasScores

    @cached_property
    def estimator(self) -> SandwichEstimator:
        model, cov_type = self.model, self.model.options.cov_type
        if cov_type.lags >= model.n:
            raise ReportError(
                f"{cov_type.lags} lags need more than the {model.n} fitted rows. Use fewer.",
                key=_CONFIG_KEY,
            )
        return SandwichEstimator(
            cov_type,
            model.test_df is not None,
            self._cluster_codes,
            model.design.absorbed,
            model.has_small_sample_factors,
            time_positions=self._compute_time_positions(),
        )

    def _compute_time_positions(self) -> IntArray | None:
        """Return each row's position in time for Newey–West errors; None for the row order."""
        options, sample = self.model.options, self.model.design.sample
        if options.cov_type.kind != "hac" or options.time is None:
            return None
        lags, time_count = options.cov_type.lags, len(np.unique(options.time.get_times(sample)))
        if lags >= time_count:
            raise ReportError(
                f"{lags} lags need more than the {time_count} distinct values of "
                f'"{options.time.column}". Use fewer.',
                key=_CONFIG_KEY,
            )
        return options.time.compute_positions(sample, lags)

    @cached_property
    def covariance(self) -> Covariance:
        model, cov_type = self.model, self.model.options.cov_type
        scores = model.compute_scores(allow_sparse=cov_type.kind != "hac")
        rank = model.n - model.df_residual
        leverage = self._get_leverage()
        passes: list[Callable[[], Any]] = [
            lambda: self.estimator.compute_covariance(scores, leverage, rank),
            lambda: self._single_cluster.directions,
        ]
        estimate, directions = map_in_threads(call, passes, model.n)
        covariance: Covariance = replace(estimate, untestable_directions=directions)
        if len(cov_type.clusters) > 1 and len(model.linear_map.effects):
            loadings = model.linear_map.coefficient_loadings
            return covariance.to_semidefinite(loadings[np.isfinite(loadings[:, 0])])
        return covariance

    @property
    def score_covariance_estimator(self) -> ScoreCovarianceEstimator | None:
        """The sandwich, if the family's variance cannot describe the response at all."""
        if not self.model.family.response_type.needs_robust_errors(self.model.design):
            return None
        residuals = np.ones(self.model.n)  # the blocks are already multiplied by the residuals

        def estimate_covariance(blocks: ScoreBlocks) -> tuple[FloatArray, int | None]:
            parts = self.estimator.iter_meat_parts(Scores(blocks, residuals), 0.0)
            meat = sum(weight * (part @ part.T) for weight, part in parts)
            return np.asarray(meat), self.covariance.df

        return estimate_covariance

    def _get_leverage(self) -> FloatArray | float:
        """Return the leverages if the covariance divides by 1 − leverage, and otherwise 0."""
        model, kind = self.model, self.model.options.cov_type.kind
        if kind not in LEVERAGE_POWERS:
            return 0.0
        if not isinstance(model, HasLeverage) or model.leverage_unavailable_reason:
            reason = (
                model.leverage_unavailable_reason
                if isinstance(model, HasLeverage)
                else get_leverage_unavailable_reason(model)
            )
            raise ReportError(
                f"{kind} divides by 1 − leverage, and {reason}. Use HC1, or clustered errors.",
                key=_CONFIG_KEY,
            )
        if model.unit_leverage_mask.any():
            rows = format_masked_rows(model.design.sample, model.unit_leverage_mask)
            raise ReportError(
                f"{kind} divides by 1 − leverage, and the leverage is 1 in {rows}, as for a level "
                "with one row. Merge that level, exclude the row, or use HC1.",
                key=_CONFIG_KEY,
            )
        return model.leverage

    @cached_property
    def _cluster_codes(self) -> list[IntArray]:
        codes_by_column = []
        for name in self.model.options.cov_type.clusters:
            codes_by_column.append(codes := self.model.design.sample.compute_crossed_codes([name]))
            if not codes.any():
                raise ReportError(
                    f'every fitted row has the same "{name}", and clustered errors need two '
                    "clusters or more. Cluster on another column, or use HC1.",
                    key=_CONFIG_KEY,
                )
        return codes_by_column

    @cached_property
    def _single_cluster(self) -> SingleClusterEffects:
        return find_single_cluster_effects(self.model, self._cluster_codes)

    @cached_property
    def clustering(self) -> Clustering:
        return Clustering(self._cluster_codes, self._single_cluster.terms)

    @cached_property
    def indices_without_error(self) -> list[int]:
        """The coefficients of the untestable terms, unless `covariance` has their directions."""
        if self._single_cluster.directions is not None:
            return []
        return self.model.parameters.get_indices(self._single_cluster.terms)

    def _iter_untestable_names(self, lacks_error: BoolArray) -> Iterator[str]:
        """Yield each untestable term's name or, if only some `lacks_error`, its coefficients'."""
        design = self.model.design
        for term in self.clustering.untestable_terms:
            indices = self.model.parameters.get_indices([term])
            if np.isnan(self.coefficients.std_error[indices]).all():
                yield design.formula.terms[term].name
            else:
                names = design.coefficient_names
                yield from (truncate_name(names[i]) for i in indices if lacks_error[i])

    @property
    def notices(self) -> list[str]:
        design, coefficients, notices = self.model.design, self.coefficients, []
        if self.covariance.is_repaired:
            notices.append(
                "Clustering on two columns gave a covariance matrix with negative eigenvalues, "
                "which were set to 0. That happens with few clusters, and makes the standard "
                "errors less certain."
            )
        lacks_error = np.isnan(coefficients.std_error) & ~np.isnan(coefficients.estimate)
        if names := format_list(self._iter_untestable_names(lacks_error)):
            notices.append(
                f"There is no standard error or test for {names}, nor for a mean or joint test "
                "that rests on it: it depends on a single cluster, which cannot show how it varies."
            )
        elif lacks_error.any():
            indices = np.flatnonzero(lacks_error)
            names = format_list(truncate_name(design.coefficient_names[i]) for i in indices)
            notices.append(
                f"There is no robust standard error for {names}: it rests on one row or one "
                "cluster."
            )
        return notices
