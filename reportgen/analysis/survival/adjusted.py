"""Adjusted survival curves: a Cox model's curves averaged over the fitted rows, at each level."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.columns import multiply_blocks, sum_block_rows
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.population import Population
from reportgen.analysis.survival.curves import Probabilities
from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.formula.design import Design
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimates import compute_critical_value
from reportgen.inference.rubin import pool_estimates
from reportgen.models.cox.base import HasBaselineHazard
from reportgen.models.cox.baseline import BaselineHazard, compute_survival_limits

MAX_AVERAGED_ROWS = 20_000


@immutable
class AverageSurvival:
    """Mean survival at some times, and its derivatives by the model's estimates.

    Attributes:
        coefficient_gradients: A row for each time, with the baseline's dependence included.
        baseline_gradients: For each stratum and time, the derivative by the cumulative hazard, in
            units of its standard error.
    """

    values: FloatArray
    coefficient_gradients: FloatArray
    baseline_gradients: FloatArray

    def subtract(self, other: "AverageSurvival") -> "AverageSurvival":
        """Return this curve minus `other`."""
        return AverageSurvival(
            self.values - other.values,
            self.coefficient_gradients - other.coefficient_gradients,
            self.baseline_gradients - other.baseline_gradients,
        )

    def compute_std_errors(self, inference: Inference) -> FloatArray:
        """Return the delta method's errors, with the coefficients' covariance from `inference`."""
        is_kept = np.ones(len(inference.vcov), bool)
        is_kept[inference.model.parameters.aliased_indices] = False
        gradients, vcov = (
            self.coefficient_gradients[:, is_kept],
            inference.vcov[is_kept][:, is_kept],
        )
        variances = np.einsum("ij,ij->i", gradients @ vcov, gradients)
        return np.asarray(np.sqrt(variances + np.sum(self.baseline_gradients**2, axis=0)))


@immutable
class Intervention:
    """A level that every row is set to: the values of predictors, or else one stratum."""

    settings: Mapping[str | FormulaVariable, float]
    stratum: int | None = None


@immutable
class AdjustedCurves:
    """The curves of the model of `effects` under each of `interventions`."""

    effects: Effects
    interventions: Sequence[Intervention]
    reference_index: int

    @property
    def model(self) -> HasBaselineHazard:
        assert isinstance(self.effects.model, HasBaselineHazard)
        return self.effects.model

    @cached_property
    def _population(self) -> Population:
        return Population(self.effects.grid, _sample_rows)

    @cached_property
    def _baseline(self) -> BaselineHazard:
        return self.model.get_clustered_baseline(self.effects.inference.clustering.codes)

    @property
    def is_estimable(self) -> bool:
        """Whether the model identifies each curve, which it does not for an empty cell."""
        population, terms = self._population, range(len(self.model.design.formula.terms))
        rows = [
            sum_block_rows(
                population.build_counterfactual_blocks(terms, intervention.settings),
                population.weights[None],
                population.width,
            )[0]
            for intervention in self.interventions
        ]
        columns = self.model.linear_map.columns
        return bool(columns.is_estimable(np.array(rows) - population.mean_row).all())

    def compute_averages(self, times: FloatArray) -> list[AverageSurvival]:
        """Return the curve of each intervention at `times`."""
        return [self._compute_average(intervention, times) for intervention in self.interventions]

    def estimate(self, times: FloatArray) -> tuple[list[Probabilities], list[Probabilities]]:
        """Return each curve at `times`, and each one's difference from the reference curve."""
        unpooled, alpha = self.effects.inference.unpooled, self.model.options.alpha
        if len(unpooled) == 1:
            values, errors = self._compute_estimates(times)
            margins = errors * compute_critical_value(alpha, np.inf)
        else:
            parts = (replace(self, effects=Effects(Diagnostics(member))) for member in unpooled)
            values, errors = np.stack([part._compute_estimates(times) for part in parts], axis=1)
            pooled = pool_estimates(values, errors, self.model.df_residual)
            critical_values = compute_critical_value(alpha, np.nan_to_num(pooled.df, nan=np.inf))
            values = pooled.estimate
            margins = pooled.std_error * critical_values.reshape(values.shape)
        curves, differences = [], []
        for survival, difference, margin, difference_margin in zip(*values, *margins, strict=True):
            with np.errstate(all="ignore"):
                limits = compute_survival_limits(-np.log(survival), margin / survival)
            curves.append(Probabilities(survival, *limits))
            margin = np.where(difference_margin == 0, np.nan, difference_margin)
            differences.append(Probabilities(difference, difference - margin, difference + margin))
        return curves, differences

    def _compute_estimates(self, times: FloatArray) -> FloatArray:
        """Return the values and then the standard errors at `times`, in one fit.

        Each has the curves and then their differences, with a row for each intervention.
        """
        averages = self.compute_averages(times)
        groups = (averages, [a.subtract(averages[self.reference_index]) for a in averages])
        values = [[average.values for average in group] for group in groups]
        inference = self.effects.inference
        errors = [[average.compute_std_errors(inference) for average in group] for group in groups]
        return np.array([values, errors])

    def _compute_average(self, intervention: Intervention, times: FloatArray) -> AverageSurvival:
        model, population = self.model, self._population
        columns, coef = model.linear_map.columns, model.linear_map.limiting_coef
        terms, offset = range(len(model.design.formula.terms)), population.design.offset
        blocks = population.build_counterfactual_blocks(terms, intervention.settings)
        eta = multiply_blocks(blocks, coef, len(population.design)) - columns.mean_row @ coef
        risks = np.exp(eta if offset is None else eta + offset)
        all_strata = model.design.follow_up.strata
        strata: IntArray = all_strata[_sample_rows(model.design)]
        if intervention.stratum is not None:
            strata = np.full(len(strata), intervention.stratum)
        stratum_codes = np.arange(all_strata.max() + 1)
        last_time = model.design.follow_up.stop[np.isin(all_strata, strata)].max()
        values, row_slopes, shifts, baseline_gradients = [], [], [], []
        for time in times:
            baseline = self._baseline.evaluate(stratum_codes, np.full(len(stratum_codes), time))
            survival = population.weights * np.exp(-risks * baseline.values[strata])
            stratum_slopes = np.bincount(strata, survival * risks, len(stratum_codes))
            values.append(min(survival.sum(), 1) if time <= last_time else np.nan)
            row_slopes.append(survival * risks * baseline.values[strata])
            shift = columns.mean_row * (stratum_slopes @ baseline.values)
            shifts.append(shift + baseline.gradients @ stratum_slopes @ columns.coordinates)
            baseline_gradients.append(stratum_slopes * np.sqrt(baseline.variances))
        row_sums = sum_block_rows(blocks, np.array(row_slopes), population.width)
        return AverageSurvival(
            np.array(values), np.array(shifts) - row_sums, np.transpose(baseline_gradients)
        )


def _sample_rows(design: Design) -> BoolArray:
    """Mark every row of `design`, or a seeded sample of about `MAX_AVERAGED_ROWS`."""
    return np.random.default_rng(0).random(len(design)) < MAX_AVERAGED_ROWS / len(design)
