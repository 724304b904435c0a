"""Test a baseline against new rows.

Without drift, the baseline's prediction errors e are noise plus the effect of its coefficients'
sampling error. Let L be a square root of the coefficients' covariance, and U D V′ the SVD of the
new design matrix times L. Then U′e has the covariance of its noise plus D², and its Wald test is
the test of equal coefficients in the old and new rows, in the directions that the new rows
identify.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from reportgen.analysis.core import Analysis
from reportgen.arrays import FloatArray, IntArray
from reportgen.formula.design_info import DesignInfo
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.models.glm.base import GLMFamily
from reportgen.models.registry import get_family
from reportgen.monitoring.baseline import decode_matrix
from reportgen.monitoring.error_distribution import compute_excess_covariance
from reportgen.monitoring.mean_shift import PredictionErrors
from reportgen.monitoring.records import (
    Baseline,
    ChangedVariable,
    CoefficientShift,
    DriftResult,
    ErrorVarianceTest,
    RelationshipTest,
    ResidualStats,
)
from reportgen.monitoring.robust_variance import compute_covariance_root, summarize_residuals
from reportgen.monitoring.scoring import ScoredRows, score_rows, subsample_rows

_MIN_DF = 5
_MIN_UNITS_FOR_VARIANCE_TEST = 3
_MAX_ITERATIONS, _CONVERGENCE_TOLERANCE = 15, 1e-5
# Divided among the variables. It selects those that an alert names, and never triggers an alert.
_VARIABLE_TEST_ALPHA = 0.01


def is_baseline_applicable(baseline: Baseline, analysis: Analysis) -> bool:
    """Return whether `baseline` has the response type of `analysis` and all its columns exist.

    New data can make a response categorical, or remove a column from the formula's dot.
    """
    same_response_type = (
        get_family(baseline.family).response_type.is_discrete
        == analysis.model.family.response_type.is_discrete
    )
    columns = DesignInfo.from_dict(baseline.recipe).columns
    return same_response_type and columns.keys() <= analysis.inputs.dataset.columns.keys()


def detect_drift(
    baseline: Baseline, analysis: Analysis, new_rows: IntArray | None, level: float
) -> DriftResult:
    """Test `baseline` on the new rows of `analysis`, at the significance `level`.

    `new_rows` has their indices among the complete rows. If it is None, all rows are tested.
    """
    rows = np.arange(len(analysis.complete_rows)) if new_rows is None else new_rows
    drift = DriftResult(baseline.date, level, len(rows), new_rows is not None, untested="too_few")
    drift = replace(drift, slopes_only=bool(analysis.inputs.resolved.formula.absorbed))
    if not len(rows):
        return drift
    design_info = DesignInfo.from_dict(baseline.recipe)
    row_indices = subsample_rows(rows, len(baseline.coefficients))
    scored = score_rows(analysis, baseline, design_info, row_indices)
    drift = replace(drift, tested_rows=len(scored.errors), new_levels=scored.new_levels)
    drift = replace(drift, left_out=len(row_indices) - len(scored.errors))
    if not len(scored.errors):
        return drift
    if baseline.error_distribution:
        errors = PredictionErrors(baseline, scored)
        drift = replace(drift, mean_test=errors.test_mean_shift(level))
        drift = replace(drift, needs_more_rows=errors.needs_more_rows(level))
    refit = _Refit(baseline, design_info, scored)
    has_too_few_rows = refit.df_residual < _MIN_DF
    family = get_family(baseline.family)
    converged = None if isinstance(family, GLMFamily) else refit
    if not (converged or has_too_few_rows):
        converged = _refit_to_convergence(
            refit, lambda updated: score_rows(analysis, updated, design_info, row_indices)
        )
    # A Bernoulli response's variance is determined by its mean, so it is not tested.
    if not family.response_type.has_trials or analysis.model.design.trials is not None:
        if has_too_few_rows:
            residual_stats = refit.prediction_error_stats
        else:
            residual_stats = (converged or refit).residual_stats
        drift = replace(drift, growth=_test_variance_increase(baseline.errors, residual_stats))
    if has_too_few_rows:
        return drift
    if scored.clusters is not None and scored.clusters.max() < _MIN_DF:
        return replace(drift, untested="too_few_clusters")
    relationship = refit.test_coefficients()
    if converged:
        relationship = converged.add_coefficient_details(relationship)
    return replace(drift, relationship=relationship, untested="")


def _refit_to_convergence(
    initial_fit: "_Refit", rescore: Callable[[Baseline], ScoredRows]
) -> "_Refit | None":
    """Iterate Fisher scoring on the new rows, starting from `initial_fit`.

    One step suffices for the joint test but biases the per-coefficient shifts. Return None if the
    rank falls or `_MAX_ITERATIONS` is reached: the new rows then have no finite estimates.
    """
    baseline, refit = initial_fit.baseline, initial_fit
    change = np.zeros(len(baseline.coefficients))
    for _ in range(_MAX_ITERATIONS):
        step = refit.coefficient_change - change
        step_norm = float(np.linalg.norm(refit.scored.x @ step))
        if step_norm < _CONVERGENCE_TOLERANCE:
            return refit
        # A full step can overshoot, so the RMS change of the fitted values is capped at 1 SD.
        change += step * min(1, np.sqrt(len(refit.scored.errors)) / step_norm)
        scored = rescore(replace(baseline, coefficients=tuple(baseline.coefficients + change)))
        refit = replace(
            initial_fit, scored=replace(scored, errors=scored.errors + scored.x @ change)
        )
        if len(refit.effects) < len(initial_fit.effects):
            break
    return None


@immutable
class _Refit:
    """The least-squares regression of the baseline's prediction errors on its design matrix.

    For a generalised linear model, this is one step of Fisher scoring.
    """

    baseline: Baseline
    design_info: DesignInfo
    scored: ScoredRows

    @cached_property
    def covariance_root(self) -> FloatArray:
        return decode_matrix(self.baseline.covariance_root, self.baseline)

    @cached_property
    def svd(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        u, d, vt = np.linalg.svd(self.scored.x @ self.covariance_root, full_matrices=False)
        nonzero = d > 1e-6 * max(d[0], 1e-3 * self.baseline.errors.rms)
        return u[:, nonzero], d[nonzero], vt[nonzero].T

    @property
    def df_residual(self) -> int:
        row_count, rank = self.svd[0].shape
        return row_count - rank - self.scored.absorbed_rank if rank else 0

    @cached_property
    def effects(self) -> FloatArray:
        return self.scored.errors @ self.svd[0]

    @cached_property
    def prediction_changes(self) -> FloatArray:
        return self.svd[0] @ self.effects

    @cached_property
    def leverage(self) -> FloatArray:
        u = self.svd[0]
        return np.asarray(np.einsum("ij,ij->i", u, u) + self.scored.absorbed_leverage)

    @cached_property
    def residual_stats(self) -> ResidualStats:
        """Statistics of the refit's residuals, so that a coefficient change is not also noise."""
        return summarize_residuals(
            self.scored.errors - self.prediction_changes, self.leverage, self.scored.clusters
        )

    @property
    def prediction_error_stats(self) -> ResidualStats:
        """Statistics of the raw prediction errors, for when the rows are too few to refit.

        The coefficients' sampling variance enters as a negative leverage.
        """
        u, d, _ = self.svd
        uncertainty = np.sum((u * d) ** 2, axis=1) / self.baseline.errors.rms**2
        leverage = self.scored.absorbed_leverage - uncertainty
        return summarize_residuals(
            self.scored.errors, leverage, self.scored.clusters, centred=False
        )

    @cached_property
    def covariance(self) -> FloatArray:
        """The covariance of `effects`: robust noise plus the baseline's sampling error."""
        (u, d, _), scored, old_stats = self.svd, self.scored, self.baseline.errors
        pooled_variance = np.average(
            [old_stats.rms**2, self.residual_stats.rms**2], weights=[old_stats.df, self.df_residual]
        )
        s = float(np.sqrt(np.fmax(pooled_variance, old_stats.rms**2)))
        residuals = scored.errors - self.prediction_changes
        noise_root = compute_covariance_root(
            [(slice(None), u.T)], residuals, self.leverage, s, scored.clusters
        )
        covariance = noise_root @ noise_root.T + np.diag(d**2)
        if (distribution := self.baseline.error_distribution) and scored.times is not None:
            # The baseline's rows were correlated in the same way.
            variance = s**2 * (1 + len(u) / self.baseline.rows)
            covariance += variance * compute_excess_covariance(distribution, u, scored.times)
        return covariance

    def test_coefficients(self) -> RelationshipTest:
        """Run the Wald test of equal coefficients in the old and new rows."""
        scored, baseline = self.scored, self.baseline
        df = self.df_residual
        if scored.clusters is not None:
            df = min(df, int(scored.clusters.max()))  # the cluster count minus 1
        wald = float(self.effects @ np.linalg.solve(self.covariance, self.effects))
        test = JointTest(len(self.effects), max(min(df, baseline.df), 1), wald / len(self.effects))
        mean_error = float(np.mean(scored.errors * scored.error_scales))
        return RelationshipTest(
            p_value=test.p_value,
            gap=_compute_rms(self.prediction_changes) / baseline.errors.rms,
            gap_in_units=_compute_rms(self.prediction_changes * scored.error_scales),
            excess=np.nan if scored.absorbed_rank else mean_error,
            expected=np.nan if scored.absorbed_rank else float(scored.observed.mean()) - mean_error,
            is_nonnegative=bool(scored.observed.min() >= 0),
        )

    def add_coefficient_details(self, relationship: RelationshipTest) -> RelationshipTest:
        """Return `relationship` with the changed variables and each coefficient's shift."""
        shifts = self._compute_shifts()
        estimable = tuple(shift for shift in shifts if np.isfinite(shift.z))
        return replace(
            relationship, variables=tuple(self._find_changed_variables(shifts)), shifts=estimable
        )

    @property
    def coefficient_change(self) -> FloatArray:
        """The smallest change that fits the new rows, in the baseline's Mahalanobis norm."""
        _, d, v = self.svd
        return self.covariance_root @ (v @ (self.effects / d))

    @cached_property
    def loadings(self) -> FloatArray:
        """The matrix from `effects` to coefficient changes; NaN in rows that are not estimable."""
        _, d, v = self.svd
        projected, norms = self.covariance_root @ v, np.linalg.norm(self.covariance_root, axis=1)
        estimable = np.linalg.norm(self.covariance_root - projected @ v.T, axis=1) < 1e-6 * norms
        return np.where(estimable[:, None], projected / d, np.nan)

    def _compute_shifts(self) -> list[CoefficientShift]:
        design_info, before = self.design_info, self.baseline.coefficients
        changes = self.loadings @ self.effects
        std_errors = np.sqrt(np.einsum("ij,ij->i", self.loadings @ self.covariance, self.loadings))
        terms = ["Intercept"] if design_info.formula.intercept else []
        terms += [
            design_info.formula.terms[column.term].name for column in design_info.coding.columns
        ]
        after = before + changes
        values = zip(before, after.tolist(), (changes / std_errors).tolist(), strict=True)
        return [
            CoefficientShift(name, term, *statistics)
            for name, term, statistics in zip(
                design_info.coefficient_names, terms, values, strict=True
            )
        ]

    def _find_changed_variables(self, shifts: list[CoefficientShift]) -> Iterator[ChangedVariable]:
        """Yield each variable for which the joint test of all its terms is significant."""
        formula, columns = self.design_info.formula, self.design_info.coding.columns
        first_slope = int(formula.intercept)  # `columns` has no entry for the intercept
        column_shifts, column_loadings = shifts[first_slope:], self.loadings[first_slope:]
        for name in formula.predictor_columns:
            indices = [i for i, c in enumerate(columns) if name in formula.terms[c.term].columns]
            estimable = [i for i in indices if np.isfinite(column_shifts[i].z)]
            alpha = _VARIABLE_TEST_ALPHA / len(formula.predictor_columns)
            if not estimable or self._compute_joint_p_value(column_loadings[estimable]) > alpha:
                continue
            largest = max(estimable, key=lambda i: abs(column_shifts[i].z))
            shift = column_shifts[largest]
            (variable, level), *other_parts = columns[largest].parts
            factor = self.design_info.factors.get(variable.key)
            in_one_main_effect = len({columns[i].term for i in indices}) == 1 and not other_parts
            if not (in_one_main_effect and variable.expression.column):
                yield ChangedVariable(name)
            elif factor is None:
                yield ChangedVariable(name, shift.before, shift.after)
            elif factor.sum_coded or len(indices) == len(factor.levels):
                yield ChangedVariable(name)
            else:
                versus = factor.levels[factor.reference]
                yield ChangedVariable(name, shift.before, shift.after, level, versus)

    def _compute_joint_p_value(self, loadings: FloatArray) -> float:
        directions = np.linalg.qr(loadings.T)[0]
        components = self.effects @ directions
        wald = components @ np.linalg.solve(directions.T @ self.covariance @ directions, components)
        return JointTest(len(components), None, float(wald)).p_value


def _test_variance_increase(old: ResidualStats, new: ResidualStats) -> ErrorVarianceTest | None:
    """Run a one-sided Levene test, with the larger of the pooled and Welch standard errors."""
    if min(old.units, new.units) < _MIN_UNITS_FOR_VARIANCE_TEST:
        return None
    pooled = np.average([old.variance, new.variance], weights=[old.df, new.df])
    separate = old.variance / old.df + new.variance / new.df
    std_error = np.sqrt(max(pooled * (1 / old.df + 1 / new.df), separate, 1e-300))
    p_value = special.stdtr(min(old.units, new.units) - 1, (old.mean - new.mean) / std_error)
    return ErrorVarianceTest(float(p_value), old.rms, new.rms)


def _compute_rms(values: FloatArray) -> float:
    return float(np.sqrt(np.mean(values**2)))
