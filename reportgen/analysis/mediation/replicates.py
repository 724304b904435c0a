"""Sums and products of estimates from several models, with their joint bootstrap distribution."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.arrays import BoolArray, FloatArray
from reportgen.config.settings import BootstrapConfig
from reportgen.immutable import immutable
from reportgen.inference.bootstrap import BootstrapInference
from reportgen.inference.bootstrap_intervals import summarize_replicates
from reportgen.inference.bootstrap_resamples import Resamples, check_failed_count
from reportgen.inference.estimates import EstimateTable
from reportgen.models.capabilities import HasScores, require_capability


@immutable
class Replicated:
    """Quantities, one to a row of each array. A single row is broadcast against several.

    Attributes:
        values: A column of the estimates.
        replicates: A column for each resample.
        influence: A column for each resampled unit; no columns unless the limits are BCa.
    """

    values: FloatArray
    replicates: FloatArray
    influence: FloatArray

    def __add__(self, other: Self) -> "Replicated":
        return Replicated(
            self.values + other.values,
            self.replicates + other.replicates,
            self.influence + other.influence,
        )

    def __mul__(self, other: Self) -> "Replicated":
        return Replicated(
            self.values * other.values,
            self.replicates * other.replicates,
            self.influence * other.values + self.values * other.influence,
        )

    def scale_by(self, factor: float) -> "Replicated":
        """Multiply each quantity by `factor`."""
        return Replicated(self.values * factor, self.replicates * factor, self.influence * factor)

    def summarize(self, alpha: float) -> EstimateTable:
        """Return the quantities with their bootstrap limits at level `alpha`."""
        influence = self.influence if self.influence.size else None
        return summarize_replicates(self.values[:, 0], self.replicates, influence, alpha)


@immutable
class JointResamples:
    """The refits of several `equations` of the same rows to the same resamples."""

    equations: Sequence[Effects]
    settings: BootstrapConfig

    @cached_property
    def by_equation(self) -> list[Resamples]:
        return [
            equation.inference.resamples
            if isinstance(equation.inference, BootstrapInference)
            else Resamples(
                require_capability(equation.model, HasScores, "mediators"), self.settings
            )
            for equation in self.equations
        ]

    @cached_property
    def fitted_mask(self) -> BoolArray:
        """The resamples to which every equation could be fitted."""
        has_failed = np.any([np.isnan(r.shifts[:, 0]) for r in self.by_equation], axis=0)
        check_failed_count(int(has_failed.sum()), self.settings.resamples, self.settings.resamples)
        return np.asarray(~has_failed)

    def replicate(self, equation_index: int, rows: FloatArray) -> Replicated:
        """Return the combinations `rows` of the coefficients of the equation at that index."""
        resamples = self.by_equation[equation_index]
        linear_map = resamples.model.linear_map
        values, loadings = linear_map.evaluate(rows)[:, None], linear_map.compute_loadings(rows)
        replicates = values + (loadings @ resamples.shifts.T)[:, self.fitted_mask]
        is_bca = self.settings.interval == "bca"
        return Replicated(
            values, replicates, loadings @ resamples.influence if is_bca else values[:, :0]
        )
