"""Observed and predicted event rates in bins of rows, for plots of a binomial response."""

from dataclasses import field
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray, compress_codes, iter_row_blocks
from reportgen.diagnostics.base import Diagnostics
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasResiduals
from reportgen.models.random_effects import HasRandomEffects

_FINE_BIN_COUNT, _MIN_BINS, _MAX_BINS = 4096, 3, 30


@immutable
class Bins:
    """Observed and predicted event rates, with one array element for each bin."""

    x: FloatArray
    trials: FloatArray
    observed: FloatArray  # events / trials
    predicted: FloatArray
    residual_error: FloatArray  # the standard error of observed − predicted, under the model

    @property
    def residuals(self) -> FloatArray:
        return self.observed - self.predicted

    def compute_wilson_limits(self, z: float) -> tuple[FloatArray, FloatArray]:
        """Return the Wilson confidence limits of the observed rates, at the normal quantile `z`."""
        shrinkage = z * z / self.trials
        half_width = np.sqrt(shrinkage * self.observed * (1 - self.observed) + shrinkage**2 / 4)
        centre = self.observed + shrinkage / 2
        return (centre - half_width) / (1 + shrinkage), (centre + half_width) / (1 + shrinkage)


@immutable
class Binner:
    """Bins the rows of a binomial model. Weights affect the rates but do not add trials."""

    model: HasResiduals
    _bins_by_column: dict[str, Bins] = field(default_factory=dict, init=False)

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Return the binner, if the model of `diagnostics` has fitted values."""
        return cls(model) if isinstance(model := diagnostics.model, HasResiduals) else None

    def bin_by_fitted_probability(self) -> Bins:
        """Bin the rows by their fitted probability, without any random effects.

        Those are shrunk, which would give the residuals a trend even under a correct model.
        """
        model = self.model
        eta = (
            model.fixed_predictor if isinstance(model, HasRandomEffects) else model.linear_predictor
        )
        return self.bin_by_value(model.scale.link.inverse(eta))

    def bin_by_column(self, name: str) -> Bins:
        """Bin the rows by the levels or the values of the column `name`."""
        design = self.model.design
        if name not in self._bins_by_column:
            if column := design.get_factor_column(name):
                groups = compress_codes(column.codes)
                bins = self.bin_by_group(groups, groups.astype(float))
            else:
                bins = self.bin_by_value(design.sample.get_numeric_values(name))
            self._bins_by_column[name] = bins
        return self._bins_by_column[name]

    @cached_property
    def _summands(self) -> FloatArray:
        """An n × 5 array of the per-row quantities, so that one matrix product sums them by bin."""
        design, summands = self.model.design, np.empty((self.model.n, 5))
        for rows in iter_row_blocks(self.model.n, 5):
            weights = self.model.design.prior_weights[rows]
            trials = 1 if design.trials is None else design.trials[rows]
            probabilities, squares = self.model.fitted[rows] / trials, weights**2 / trials
            variances = squares * np.abs(probabilities * (1 - probabilities))
            events = weights * design.y[rows] / trials
            summands[rows].T[:] = weights, squares, events, weights * probabilities, variances
        return summands

    @cached_property
    def _indicator_arrays(self) -> tuple[FloatArray, IntArray]:
        return np.ones(self.model.n), np.arange(self.model.n + 1)

    @cached_property
    def _target_bin_count(self) -> int:
        effective_trials = self._summands[:, 0].sum() ** 2 / self._summands[:, 1].sum()
        return int(np.clip(np.sqrt(effective_trials) / 1.5, _MIN_BINS, _MAX_BINS))

    def bin_by_value(self, x: FloatArray) -> Bins:
        """Bin the rows by `x`, with approximately equal row counts.

        Fine equal-width bins are merged, which avoids sorting.
        """
        minimum, fine_bins = x.min(), np.empty(len(x), np.intp)
        scale = (_FINE_BIN_COUNT - 1) / (x.max() - minimum or 1)
        for rows in iter_row_blocks(len(x), 1):
            fine_bins[rows] = (x[rows] - minimum) * scale
        sizes = np.bincount(fine_bins)
        target_count = self._target_bin_count
        group_bins = (np.cumsum(sizes) - sizes / 2) * target_count // len(x)
        if np.count_nonzero(sizes) <= target_count:
            return self.bin_by_group(fine_bins, x)
        return self.bin_by_group(fine_bins, x, group_bins.astype(np.intp))

    def bin_by_group(
        self, groups: IntArray, x: FloatArray, group_bins: IntArray | None = None
    ) -> Bins:
        """Bin the rows by the codes in `groups`, and locate each bin at its weighted mean of `x`.

        `group_bins` maps each group to a bin. By default each group is its own bin.
        """
        from scipy.sparse import csc_array  # a linear model starts sooner without it

        if self.model.design.weights is not None or self.model.design.trials is not None:
            x = x * self.model.design.prior_weights
        ones, index_pointers = self._indicator_arrays
        membership = csc_array((ones, groups, index_pointers), (int(groups.max()) + 1, len(x)))
        sums = [*(membership @ self._summands).T, membership @ x]
        table = np.array(sums if group_bins is None else [np.bincount(group_bins, s) for s in sums])
        total, squares, events, expected, variances, x_sums = table[:, table[0] > 0]
        proportions = np.clip(events / total, 0, 1), expected / total
        return Bins(x_sums / total, total**2 / squares, *proportions, np.sqrt(variances) / total)
