"""Inference from multiply imputed data, which pools a fit to each completed data set."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.document.text import format_markup
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.formula.completion import rebuild_design
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.base import Clustering, Inference, ScoreCovarianceEstimator
from reportgen.inference.estimands import CoefficientCombinations, Estimand
from reportgen.inference.estimates import EstimateTable, JointTest
from reportgen.inference.rubin import (
    PooledEstimates,
    pool_estimates,
    pool_r_squared,
    pool_wald_tests,
)
from reportgen.inference.traits import LIKELIHOOD_STATISTICS, PRESS_STATISTICS, InferenceTraits
from reportgen.inference.wald import WaldInference
from reportgen.models.base import FitStatistics, FittedModel

_UNPOOLED_STATISTICS = LIKELIHOOD_STATISTICS | PRESS_STATISTICS | {"deviance", "null_deviance"}
_UNPOOLED_SECTIONS = ("scatterplots", "correlations", "unusual")
_R_SQUARED_KEYS = ("r_squared", "r_squared_adj")


@immutable
class PooledInference(Inference):
    """Rubin's rules over `members`, which have one completed data set each.

    `model` is the fit to the first of those. It supplies the coding and the assumption checks.
    """

    members: Sequence[WaldInference]
    build_member: Callable[[FittedModel], Inference]

    @classmethod
    def from_model(
        cls, model: FittedModel, build_member: Callable[[FittedModel], Inference]
    ) -> Self:
        """Refit `model` to each completion of its data, with the inference of `build_member`."""
        dataset, members = model.design.sample.dataset, []
        for completed in dataset.iter_completions():
            fit = model.refit(rebuild_design(model.design, completed, dataset.imputed))
            _check_same_aliasing(model, fit)
            member = build_member(fit)
            assert isinstance(member, WaldInference)
            members.append(member)
        return cls(model, members, build_member)

    def refit(self, modify_design: Callable[[Design], Design]) -> Self:
        """Pool refits that all have the coding of the first design after `modify_design`."""
        model = self.model.refit(modify_design(self.model.design))
        return self.from_model(model, self.build_member)

    @property
    def unpooled(self) -> Sequence[Inference]:
        return self.members

    @property
    def _complete_df(self) -> float:
        """The df that a test would have with no missing values; for a z test, the residual df."""
        return float(self.members[0].covariance.df or max(self.model.df_residual, 1))

    def _pool_tables(self, tables: Sequence[EstimateTable]) -> PooledEstimates:
        df = np.mean([table.df for table in tables], axis=0)
        return pool_estimates(
            np.array([table.estimate for table in tables]),
            np.array([table.std_error for table in tables]),
            np.where(np.isfinite(df), df, self._complete_df),
        )

    def _build_table(self, pooled: PooledEstimates) -> EstimateTable:
        df = np.where(np.isnan(pooled.df), self._complete_df, pooled.df)
        alpha = self.model.options.alpha
        return EstimateTable.from_std_errors(pooled.estimate, pooled.std_error, df, alpha)

    def estimate(self, estimand: Estimand) -> EstimateTable:
        """Return each quantity of `estimand`, pooled over its values in the completed data sets."""
        tables = [member.estimate(estimand) for member in self.members]
        return self._build_table(self._pool_tables(tables))

    @cached_property
    def _pooled_coefficients(self) -> PooledEstimates:
        return self._pool_tables([member.coefficients for member in self.members])

    @cached_property
    def coefficients(self) -> EstimateTable:
        return self._build_table(self._pooled_coefficients)

    @property
    def missing_information(self) -> FloatArray:
        return self._pooled_coefficients.missing_information

    @property
    def vcov(self) -> FloatArray:
        return self.parameter_vcov[: len(self.model.coef), : len(self.model.coef)]

    @cached_property
    def parameter_vcov(self) -> FloatArray:
        count, estimates = len(self.members), np.array([f.parameter_estimates for f in self.fits])
        deviations = estimates - estimates.mean(axis=0)
        within = sum(member.parameter_vcov for member in self.members) / count
        return np.asarray(within + (1 + 1 / count) * deviations.T @ deviations / (count - 1))

    def test(self, estimand: Estimand) -> JointTest:
        """Return the D1 test that `estimand` is 0; of 0 df if it is inestimable."""
        tests = [member.test(estimand) for member in self.members]
        df = tests[0].df
        if not df or any(test.df != df or np.isnan(test.statistic) for test in tests):
            return JointTest(df, self._complete_df)
        estimates, covariances, reduction = [], [], None
        for member in self.members:
            linearization = estimand.evaluate(member.model)
            loadings = member.model.linear_map.compute_loadings(linearization.jacobian)
            if reduction is None:  # to `df` independent combinations of the quantities
                vectors, singular_values, _ = np.linalg.svd(loadings, full_matrices=False)
                reduction = (vectors[:, :df] / singular_values[:df]).T
            estimates.append(reduction @ linearization.values)
            covariances.append(member.covariance.transform(reduction @ loadings))
        pooled = pool_wald_tests(np.array(estimates), np.array(covariances), self._complete_df)
        return replace(pooled, deviance_increase=fmean(test.deviance_increase for test in tests))

    def test_terms(self, groups: Sequence[Collection[int]]) -> list[JointTest]:
        """Return the D1 test of each of `groups` of terms."""
        directions = self.model.linear_map.find_term_directions(groups)
        return [self._test_directions(*pair) for pair in zip(groups, directions, strict=True)]

    @cached_property
    def overall_test(self) -> JointTest:
        all_terms = range(len(self.model.design.formula.terms))
        return self._test_directions(all_terms, self.model.linear_map.regression_directions)

    def _test_directions(self, terms: Collection[int], directions: FloatArray) -> JointTest:
        """Test the combinations of coefficients that are `directions` in the effects of `model`."""
        if any(fit.parameters.has_nonfinite_estimate(terms) for fit in self.fits):
            return JointTest(len(self.model.parameters.get_indices(terms)), self._complete_df)
        if not set(self.clustering.untestable_terms).isdisjoint(terms):
            return JointTest(directions.shape[1], self._complete_df)
        loadings = self.model.linear_map.coefficient_loadings
        is_estimated = np.isfinite(self.model.coef)
        norms = np.linalg.norm(loadings[is_estimated], axis=1)
        rows = np.zeros((directions.shape[1], len(loadings)))
        solution = np.linalg.lstsq(loadings[is_estimated].T / norms, directions, rcond=None)[0]
        rows[:, is_estimated] = solution.T / norms
        return self.test(CoefficientCombinations(rows))

    @property
    def traits(self) -> InferenceTraits:
        return InferenceTraits(
            errors_detail=f", pooled over {len(self.members):,} imputations",
            covariance_name="pooled",
            tests_note=format_markup("Each combines the imputations by the *D*₁ method."),
            checks_note=(
                f"The checks of the fit are of the first of the {len(self.members):,} completed "
                "data sets. Its imputed values follow the model, which can hide a departure."
            ),
            df_name="Barnard and Rubin’s",
            has_decomposition=False,
            has_row_influence=False,
            omitted_statistics=_UNPOOLED_STATISTICS,
            omitted_checks=("outliers",),
            omitted_sections=_UNPOOLED_SECTIONS,
        )

    @cached_property
    def fit_statistics(self) -> FitStatistics:
        """R² pooled on Fisher's z scale, S through its square, and other measures by their mean."""
        statistics = dict(super().fit_statistics)
        for key, first in statistics.items():
            values = np.array([fit.fit_statistics.get(key, np.nan) for fit in self.fits], float)
            if key in _R_SQUARED_KEYS:
                statistics[key] = pool_r_squared(values)
            elif key == "s":
                statistics[key] = float(np.sqrt(np.mean(values**2)))
            elif (values != first).any():
                statistics[key] = float(values.mean())
        return statistics

    @property
    def score_covariance_estimator(self) -> ScoreCovarianceEstimator | None:
        return self.members[0].score_covariance_estimator

    @property
    def clustering(self) -> Clustering:
        untestable = {term for m in self.members for term in m.clustering.untestable_terms}
        return replace(self.members[0].clustering, untestable_terms=sorted(untestable))

    @property
    def notices(self) -> list[str]:
        notices = list(self.members[0].notices)
        is_finite = np.isfinite([fit.coef for fit in self.fits])
        if len(indices := np.flatnonzero(is_finite.any(axis=0) & ~is_finite.all(axis=0))):
            names = format_list(self.model.parameters.names[i] for i in indices)
            notices.append(
                f"There is no pooled estimate for {names}: separation leaves no finite one in some "
                "of the completed data sets. Merge the rare levels, or use fewer terms."
            )
        return notices


def _check_same_aliasing(model: FittedModel, other: FittedModel) -> None:
    """Raise a ReportError unless the coefficients of `model` and `other` have the same meaning."""
    if indices := set(model.parameters.aliased_indices) ^ set(other.parameters.aliased_indices):
        names = format_list(model.parameters.names[i] for i in sorted(indices))
        raise ReportError(
            f"{names} can be estimated in only some of the completed data sets, because a "
            "combination of levels is never observed. Merge levels, or remove the interaction.",
            key=("imputation",),
        )
