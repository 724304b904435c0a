"""The data, in the forms that can be drawn beside a curve of adjusted means."""

from functools import cached_property
from operator import attrgetter

import numpy as np

from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.models.capabilities import HasResiduals
from reportgen.models.random_effects import HasRandomEffects

MAX_PLOTTED_ROWS = 400
_MAX_BINS, _MIN_ROWS_PER_BIN = 12, 15


@immutable
class BinnedValues:
    """The weighted means, in each bin, of a predictor, the response and the residuals."""

    x: FloatArray
    observed: FloatArray
    residuals: FloatArray


@immutable
class ObservedValues:
    """The rows of `model`, with residuals about its fixed part, as `inference` pools that."""

    model: HasResiduals
    inference: Inference

    @cached_property
    def residuals(self) -> FloatArray:
        """The residuals of each trial. They keep any random effects, as the means' limits do."""
        model, design = self.model, self.model.design
        if not isinstance(model, HasRandomEffects):
            residuals = self.inference.average_over_fits(attrgetter("residuals"))
            return residuals if design.trials is None else residuals / design.trials
        eta = model.fixed_predictor + (0 if design.offset is None else design.offset)
        if not model.scale.has_link:
            return design.y - eta
        columns = [random.columns for random in design.random]
        return design.y_per_trial - model.mean_function.with_random_columns(columns).evaluate(eta)

    @cached_property
    def complete_indices(self) -> IntArray:
        """The rows that have no imputed predictor."""
        design = self.model.design
        return np.flatnonzero(~design.sample.find_imputed_rows(design.formula.predictor_columns))

    @cached_property
    def plotted_indices(self) -> IntArray:
        """`complete_indices`, or a seeded random sample of `MAX_PLOTTED_ROWS` of them."""
        count = min(len(self.complete_indices), MAX_PLOTTED_ROWS)
        return np.sort(np.random.default_rng(0).choice(self.complete_indices, count, replace=False))

    def get_values(self, predictor: Predictor) -> FloatArray:
        """Return each row's value of `predictor`, which for a factor is its level's index."""
        if predictor.is_factor:
            return predictor.codes.astype(float)
        return self.model.design.sample.get_numeric_values(predictor.name)

    def average_in_bins(
        self, x: FloatArray, row_indices: IntArray, is_discrete: bool
    ) -> BinnedValues:
        """Average the rows at `row_indices` in bins of `x`, per unit of exposure for a rate.

        Each value is a bin if `x` `is_discrete` or has few. Otherwise the bins have equal counts.
        """
        design, values = self.model.design, x[row_indices]
        thinned = values[:: max(1, len(values) // 10_000)]
        edges = np.unique(values if is_discrete else thinned)
        if len(edges) > _MAX_BINS and not is_discrete:
            trial_count = len(values) if design.trials is None else design.trials[row_indices].sum()
            bin_count = int(np.clip(trial_count // _MIN_ROWS_PER_BIN, 2, _MAX_BINS))
            edges = np.quantile(thinned, np.linspace(0, 1, bin_count + 1)[1:-1])
        bins = np.searchsorted(edges, values)
        weights = design.prior_weights[row_indices]
        exposures = weights
        if design.offset is not None:
            exposures = weights * np.exp(design.offset[row_indices])
        totals = np.bincount(bins, exposures)
        is_used = totals > 0
        x_sums, observed_sums, residual_sums = (
            np.bincount(bins, summands)[is_used]
            for summands in (
                exposures * values,
                weights * design.y_per_trial[row_indices],
                weights * self.residuals[row_indices],
            )
        )
        totals = totals[is_used]
        return BinnedValues(x_sums / totals, observed_sums / totals, residual_sums / totals)
