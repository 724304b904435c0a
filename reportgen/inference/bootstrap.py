"""Bootstrap inference, from the refits of a model to resamples of its rows or clusters."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.config.settings import BootstrapConfig
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_count
from reportgen.immutable import immutable
from reportgen.inference.base import Clustering
from reportgen.inference.bootstrap_intervals import INTERVAL_NAMES, summarize_replicates
from reportgen.inference.bootstrap_resamples import Resamples
from reportgen.inference.covariance import Covariance
from reportgen.inference.estimands import Estimand, evaluate_replicates
from reportgen.inference.estimates import EstimateTable, JointTest, concatenate_estimates
from reportgen.inference.traits import InferenceTraits
from reportgen.inference.wald import WaldInference
from reportgen.models.capabilities import HasScores

_MAX_BATCH_CELLS = 200_000
_MIN_RELIABLE_ROWS = 50


@immutable(kw_only=True)
class BootstrapCovariance(Covariance):
    """The covariance of the resampled effects, where a single direction is tested by its interval.

    `summarize` returns the table of the combinations with the given values and loadings.
    """

    summarize: Callable[[FloatArray, FloatArray], EstimateTable]

    def test(self, directions: FloatArray, effects: FloatArray) -> JointTest:
        """Return the test that `effects` are 0 along the orthonormal `directions`."""
        test = super().test(directions, effects)
        if test.df != 1 or np.isnan(test.statistic):
            return test
        p_value = self.summarize(effects @ directions, directions.T).p_value[0]
        return replace(test, bootstrap_p_value=float(p_value))


@immutable
class BootstrapInference(WaldInference):
    """Limits and p-values from the resampled estimates, and Wald tests on their covariance."""

    model: HasScores
    settings: BootstrapConfig

    @cached_property
    def resamples(self) -> Resamples:
        return Resamples(self.model, self.settings)

    @cached_property
    def _shifts(self) -> FloatArray:
        """The shifts of the effects, with a column for each resample that could be fitted."""
        shifts = self.resamples.shifts
        return np.ascontiguousarray(shifts[~np.isnan(shifts[:, 0])].T)

    @cached_property
    def covariance(self) -> BootstrapCovariance:
        matrix, df = np.atleast_2d(np.cov(self._shifts)), self.model.test_df
        max_df = self.resamples.unit_count - 1
        if df is not None and self.clustering.count:
            df = max_df
        variance = float(np.trace(matrix)) / len(matrix)
        return BootstrapCovariance(variance, df, matrix, max_df, summarize=self._summarize)

    def estimate(self, estimand: Estimand) -> EstimateTable:
        """Return each quantity of `estimand` with its bootstrap limits; NaN if not estimable.

        One that cannot be evaluated in each resample is linearised in the coefficients.
        """
        linear_map, linearization = self.model.linear_map, estimand.evaluate(self.model)
        values = np.where(linearization.is_estimable, linearization.values, np.nan)
        replicates = evaluate_replicates(estimand, self.model, self._coefficient_replicates)
        loadings = linear_map.compute_loadings(linearization.jacobian)
        return self._summarize(values, loadings, replicates)

    @cached_property
    def coefficients(self) -> EstimateTable:
        return self._summarize(self.model.coef, self.model.linear_map.coefficient_loadings)

    @cached_property
    def _coefficient_replicates(self) -> FloatArray:
        shifts = self.model.linear_map.coefficient_loadings @ self._shifts
        return np.nan_to_num(self.model.coef[:, None] + shifts)

    def _summarize(
        self, values: FloatArray, loadings: FloatArray, replicates: FloatArray | None = None
    ) -> EstimateTable:
        """Return the table of `values`, whose `replicates` default to those of their `loadings`."""
        is_bca = self.settings.interval == "bca"
        has_error = np.isfinite(values) & np.isfinite(self.covariance.compute_std_errors(loadings))
        width = max(self._shifts.shape[1], self.resamples.unit_count if is_bca else 0)
        batch_size, tables = max(_MAX_BATCH_CELLS // width, 1), []
        for start in range(0, max(len(values), 1), batch_size):
            rows = slice(start, start + batch_size)
            if replicates is None:
                batch: FloatArray = values[rows, None] + loadings[rows] @ self._shifts
            else:
                batch = replicates[rows]
            influence = loadings[rows] @ self.resamples.influence if is_bca else None
            with np.errstate(invalid="ignore"):  # an inestimable row is NaN
                alpha = self.model.options.alpha
                tables.append(summarize_replicates(values[rows], batch, influence, alpha))
        table = concatenate_estimates(tables).scale_by(np.where(has_error, 1, np.nan))
        # The df serve only where limits come from the standard errors, as adjusted ones do.
        wald = self._build_table(values, table.std_error, loadings)
        return replace(wald, ci_low=table.ci_low, ci_high=table.ci_high, p_value=table.p_value)

    @property
    def clustering(self) -> Clustering:
        codes = self.resamples.cluster_codes
        return Clustering() if codes is None else Clustering([codes])

    @cached_property
    def traits(self) -> InferenceTraits:
        resamples = f"{self.settings.resamples:,} resamples of {self.resamples.describe_units()}"
        interval = "BCa" if self.settings.interval == "bca" else "percentile"
        return InferenceTraits(
            errors_name="bootstrap",
            errors_detail=f" and {interval} intervals, from {resamples}",
            covariance_name="bootstrap",
            tests_note=format_markup(
                "With one degree of freedom, *p* is instead that of the bootstrap interval."
            ),
            conventions=(self._describe_method(resamples),),
            has_test_statistics=False,
        )

    def _describe_method(self, resamples: str) -> Text:
        means_note = (
            " Means and marginal effects are averaged over the original rows, and are linearised "
            "in the coefficients where they are too many to evaluate in each resample."
        )
        return format_markup(
            "**Bootstrap.** The model was refitted to {}, drawn with replacement (seed {}). A "
            "standard error is the SD of the resampled estimates, and intervals are {} intervals. "
            "A *p*-value is the smallest α at which the interval excludes 0, so the number of "
            "resamples limits how small it can be. Joint tests of several coefficients, and "
            "comparisons that are adjusted for multiplicity, are Wald’s with the bootstrap "
            "covariance.{}",
            resamples,
            str(self.settings.seed),
            INTERVAL_NAMES[self.settings.interval],
            means_note if self.model.scale.has_link else "",
        )

    @property
    def notices(self) -> list[str]:
        notices = describe_failed_resamples(self._shifts.shape[1], self.settings.resamples)
        if self.model.n < _MIN_RELIABLE_ROWS and not self.clustering.count:  # which has a check
            notices.append(
                f"With fewer than {_MIN_RELIABLE_ROWS} observations, bootstrap intervals tend to "
                "be too narrow."
            )
        return notices


def describe_failed_resamples(fitted_count: int, total_count: int) -> list[str]:
    """Return a notice unless all `total_count` resamples are among the `fitted_count`."""
    if not (failed_count := total_count - fitted_count):
        return []
    return [
        f"The bootstrap leaves out {format_count(failed_count, 'resample')} of {total_count:,} "
        "that could not be fitted, as when one lacks a rare level or outcome."
    ]
