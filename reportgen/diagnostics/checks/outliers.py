"""The influence check: a Bonferroni test of the largest residual, and a Cook's distance limit."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import UNTESTED, Check, Status, has_testable_residuals
from reportgen.diagnostics.checks.dispersion import Dispersion, compute_residual_variance
from reportgen.diagnostics.checks.sample_size import SampleSize
from reportgen.diagnostics.influence import Influence
from reportgen.immutable import immutable
from reportgen.inference.estimates import compute_p_value
from reportgen.models.glm.base import HasDeviance


@immutable
class Outliers:
    """The test of the largest residual, and the row with the largest Cook's distance."""

    check: Check
    outlier_index: int
    influential_index: int
    has_dominant_row: bool  # whether that Cook's distance exceeds the limit
    is_testable: bool  # whether a missing p-value only means that overdispersion hides outliers

    name: ClassVar[str] = "influence"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has measures of influence."""
        model = diagnostics.model
        if (influence := diagnostics.find(Influence)) is None:
            return None
        if isinstance(model, HasDeviance):
            dispersion = diagnostics.find(Dispersion)
            is_overdispersed = bool(dispersion and dispersion.is_overdispersed)
            check, outlier_index = _test_largest_count(model, influence, is_overdispersed)
            is_testable = model.df_residual > 0 and not model.leverage_unavailable_reason
        else:
            check, outlier_index = _test_largest_residual(influence)
            is_testable = not np.isnan(check.p_value)
        influential_index = int(influence.find_most_influential(1)[0])
        variance = compute_residual_variance(diagnostics)
        # In a small designed experiment, every run is influential by construction.
        has_dominant_row = (
            _exceeds_cooks_limit(influence, influential_index, variance)
            and not diagnostics.get(SampleSize).is_designed
        )
        return cls(check, outlier_index, influential_index, has_dominant_row, is_testable)

    @property
    def suspect_index(self) -> int:
        """The dominant row if there is one, and otherwise that of the largest residual."""
        return self.influential_index if self.has_dominant_row else self.outlier_index

    @property
    def status(self) -> Status:
        if self.has_dominant_row:
            return "concern"
        if not self.is_testable:
            return "unchecked"
        return "ok" if np.isnan(self.check.p_value) else self.check.get_status()

    def serialize(self) -> dict[str, Any]:
        """Return the test, for the results JSON."""
        return {"outlier": self.check.serialize()}


CHECK = Outliers


def _test_largest_residual(influence: Influence) -> tuple[Check, int]:
    """Test the largest deleted residual in `influence`, and return the check and row index.

    The p-value has a Bonferroni correction. The effect size is the row's fraction of the error SS.
    """
    model = influence.model
    if model.leverage_unavailable_reason or not has_testable_residuals(model):
        return UNTESTED, 0
    row_index = int(np.nanargmax(np.abs(influence.standardised)))
    statistic = abs(float(influence.compute_deleted_residuals(np.array([row_index]))[0]))
    test_count = model.n - int(model.unit_leverage_mask.sum())
    p = min(1.0, test_count * float(compute_p_value(statistic, model.df_residual - 1)))
    effect_size = float(influence.standardised[row_index]) ** 2 / model.df_residual
    return Check(statistic, p, effect_size), row_index


def _test_largest_count(
    model: HasDeviance, influence: Influence, is_overdispersed: bool
) -> tuple[Check, int]:
    """Test the largest standardised residual in `influence`, and return the check and row index.

    The p-value is the exact tail probability under `model`, with a Bonferroni correction. It is NaN
    if `is_overdispersed`, which would make it too small, or if the model has no distribution.
    """
    if model.leverage_unavailable_reason or model.is_exact:
        return UNTESTED, 0
    magnitudes = np.nan_to_num(np.abs(influence.standardised))
    row_index = int(np.argmax(magnitudes))
    p = np.nan
    if model.has_exact_distribution and not is_overdispersed:
        p_below, p_at_most = model.compute_cdf_bounds([row_index])
        p = min(1.0, 2 * model.n * float(min(1 - p_below[0], p_at_most[0])))
    effect_size = model.dispersion * magnitudes[row_index] ** 2 / max(model.deviance, 1e-12)
    return Check(float(magnitudes[row_index]), p, float(effect_size)), row_index


def _exceeds_cooks_limit(influence: Influence, row_index: int, residual_variance: float) -> bool:
    """Return whether the Cook's distance in `influence` at `row_index` exceeds the limit.

    The limit is the median of its F distribution, at least 0.5, multiplied by `residual_variance`.
    """
    model = influence.model
    limit = max(float(special.fdtri(model.parameters.rank, model.df_residual, 0.5)), 0.5)
    return bool(influence.cooks_distance[row_index] > limit * residual_variance)
