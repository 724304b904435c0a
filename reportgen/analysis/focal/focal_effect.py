"""The crude and adjusted effects of the focal predictor, as averages over the fitted rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.averages import AverageSlopes
from reportgen.analysis.effects.curve_increments import choose_curve_increment
from reportgen.analysis.effects.engine import MAX_LEVELS_COMPARED, Effects
from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.increments import Increment, choose_increment
from reportgen.analysis.effects.nesting import compute_nest_codes, list_baseline_pairs
from reportgen.analysis.effects.observed import (
    ObservedLevels,
    compute_level_codes,
    summarize_levels,
)
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.refits import fit_unadjusted
from reportgen.analysis.effects.standardization import StandardizedMeans
from reportgen.analysis.effects.transforms import DifferencesAndLogRatios
from reportgen.arrays import FloatArray, IntArray
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable, concatenate_estimates
from reportgen.inference.multiple_comparisons import adjust_comparisons

MAX_FOCAL_LEVELS = 50


@immutable
class FocalEffect:
    """The effect of `predictor` in `effects`. Each result is computed on first access.

    A factor or a two-valued number has a change for each of `pairs`. Any other number has one
    change, for `increment`. Changes are on the scale of the linear predictor.
    """

    effects: Effects
    predictor: Predictor

    @property
    def has_levels(self) -> bool:
        return self.predictor.shape in ("factor", "binary")

    @property
    def has_covariates(self) -> bool:
        """Whether the model has other predictors or absorbed effects, for which it adjusts."""
        return len(self.effects.predictors) > 1 or bool(self.effects.model.design.formula.absorbed)

    @property
    def has_changes(self) -> bool:
        """Whether the effect has estimates, and not only a joint test."""
        if not self.effects.has_contrasts:
            return False
        if self.predictor.is_factor:
            return 1 < len(self.predictor.levels) <= MAX_FOCAL_LEVELS and len(self.pairs[0]) > 0
        return self.predictor.shape != "steps"

    @cached_property
    def increment(self) -> Increment:
        predictor = self.predictor
        if predictor.shape == "curve":
            return choose_curve_increment(self.effects, predictor)
        # A multiple of the value could cross a threshold, which a derivative never does.
        return choose_increment(replace(predictor, shape="curve") if predictor.cuts else predictor)

    @cached_property
    def level_values(self) -> FloatArray:
        """The values that have adjusted means: each level, or a number's quartiles.

        If the quartiles are equal, they are replaced by the number's extremes.
        """
        predictor, design = self.predictor, self.effects.model.design
        if not self.has_levels:
            values = np.concatenate(list(design.sample.iter_completed_values(predictor.name)))
            order, copy_count = np.argsort(values), len(values) // len(design)
            shares = np.cumsum(self.effects.population.weights[order % len(design)]) / copy_count
            quartiles = values[order[np.searchsorted(shares, [0.25, 0.75])]]
            if quartiles[0] < quartiles[1]:
                return np.asarray(quartiles)
        return predictor.get_grid_values(2)

    @property
    def has_quartiles(self) -> bool:
        """Whether `level_values` are a number's quartiles, and not its extremes."""
        extremes = [self.predictor.low, self.predictor.high]
        return not self.has_levels and self.level_values.tolist() != extremes

    @property
    def _points(self) -> list[Point]:
        return [{self.predictor.name: value} for value in self.level_values.tolist()]

    @cached_property
    def pairs(self) -> tuple[IntArray, IntArray]:
        """The index in `level_values` of each compared level, and that of its baseline."""
        predictor = self.predictor
        if not self.has_levels:
            return np.array([1]), np.array([0])
        reference = predictor.levels.index(predictor.reference) if predictor.reference else 0
        nest_codes = compute_nest_codes(predictor, self.effects.predictors)
        return list_baseline_pairs(nest_codes, reference)

    @cached_property
    def means(self) -> EstimateTable:
        """The adjusted mean of each level, on the scale of the linear predictor."""
        return self.effects.estimate_means(self._points)

    @cached_property
    def observed_rows(self) -> tuple[Design, IntArray]:
        """The rows whose predictor is not imputed, and the index of each one's level."""
        design = self.effects.model.design
        is_observed = ~design.sample.find_imputed_rows([self.predictor.name])
        codes = compute_level_codes(design, self.predictor)[is_observed]
        return design.filter_rows(is_observed), codes

    @cached_property
    def observed(self) -> ObservedLevels:
        design, codes = self.observed_rows
        return summarize_levels(design, self.effects.scale, codes, len(self.level_values))

    @property
    def adjustment(self) -> str:
        """The name of the method that adjusts `adjusted` for multiplicity; "" for none."""
        if not (self.predictor.is_factor and self.has_changes):
            return ""
        overall = self.effects.level_effects[self.predictor.name][0]
        if len(self.predictor.levels) > MAX_LEVELS_COMPARED:
            overall = replace(overall, compared_count=len(self.pairs[0]) + 1)
        return overall.adjustment

    @cached_property
    def adjusted(self) -> EstimateTable:
        """The model's changes. A factor's include any adjustment for multiple comparisons."""
        if not self.predictor.is_factor:
            return self.estimate_changes(self.effects)
        if len(self.predictor.levels) > MAX_LEVELS_COMPARED:  # only these pairs are compared
            level_indices, versus_indices = self.pairs
            rows = self.effects.build_contrast_rows(self._points)
            rows, changes = (
                rows[level_indices] - rows[versus_indices],
                self.estimate_changes(self.effects),
            )
            return adjust_comparisons(self.effects.inference, changes, rows, len(rows) + 1)
        overall = self.effects.level_effects[self.predictor.name][0]
        contrasts: dict[tuple[int, int], EstimateTable] = {}
        for level, versus, row in zip(
            overall.level_indices,
            overall.versus_indices,
            overall.contrasts.split_rows(),
            strict=True,
        ):
            contrasts |= {(level, versus): row, (versus, level): row.scale_by(-1)}
        return concatenate_estimates([contrasts[pair] for pair in zip(*self.pairs, strict=True)])

    @cached_property
    def crude(self) -> EstimateTable | None:
        """The changes in a fit of the predictor alone; None if that model cannot be fitted."""
        name = self.predictor.name
        variables = self.effects.population.get_variables(self.predictor.terms)
        if any(name in v.expression.columns and len(v.expression.columns) > 1 for v in variables):
            return None  # an expression of several columns has no fit in this column alone
        try:
            return self.estimate_changes(fit_unadjusted(self.effects, name))
        except ReportError:
            return None

    @cached_property
    def mean_comparisons(self) -> tuple[EstimateTable, EstimateTable] | None:
        """Under a link, the differences and the log ratios of the adjusted means of `pairs`."""
        effects = self.effects
        if not (self.has_changes and effects.scale.has_link and effects.has_means):
            return None
        means = StandardizedMeans(effects.population, self._points, holds_interacting=False)
        estimates = effects.inference.estimate(DifferencesAndLogRatios(means, *self.pairs))
        pair_count = len(self.pairs[0])
        return estimates.take(slice(pair_count)), estimates.take(slice(pair_count, None))

    def estimate_changes(self, effects: Effects) -> EstimateTable:
        """Estimate the changes in the model of `effects`, with no multiplicity adjustment."""
        name = self.predictor.name
        is_log = not self.has_levels and self.increment.is_multiplicative
        if self.has_levels or (is_log and self.predictor.shape != "curve"):
            return effects.estimate_average_changes(name, self._compared_points, *self.pairs)
        slope = effects.inference.estimate(AverageSlopes(effects.population, [name], is_log))
        size = np.log(self.increment.size) if is_log else self.increment.size
        return slope.scale_by(np.nan if name in effects.absorbed_variables else size)

    @property
    def _compared_points(self) -> list[Point]:
        """The points that `pairs` index, for a change between two values."""
        if self.has_levels:
            return self._points
        # The effect is linear in the logarithm, so any two values in this ratio give it.
        name, low = self.predictor.name, self.predictor.low
        return [{name: low}, {name: low * self.increment.size}]


def estimate_focal_effect(effects: Effects) -> FocalEffect | None:
    """Return the effect of the focal predictor of `effects`, or None if there is none."""
    predictor = effects.focal_predictor
    return FocalEffect(effects, predictor) if predictor and not effects.model.is_exact else None
