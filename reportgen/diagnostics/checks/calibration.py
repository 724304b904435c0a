"""The calibration check of a binomial model: the Hosmer–Lemeshow test."""

from typing import Any, ClassVar

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.binning import Binner, Bins
from reportgen.diagnostics.checks.base import Check, Status
from reportgen.diagnostics.checks.dispersion import compute_mean_weight, get_overdispersion
from reportgen.immutable import immutable
from reportgen.models.glm.base import HasDeviance

CALIBRATION_GROUPS = 10
_MIN_EXPECTED_COUNT = 5  # of events and of non-events, below which a group is pooled


@immutable
class Calibration:
    """Event rates in quantile groups of the fitted probability, and their Hosmer–Lemeshow test."""

    bins: Bins
    check: Check  # effect size: χ² − df, as a fraction of the deviance

    name: ClassVar[str] = "calibration"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> "Calibration | None":
        """Run the check, if the model of `diagnostics` is of events out of trials."""
        model = diagnostics.model
        if not (isinstance(model, HasDeviance) and model.family.response_type.has_trials):
            return None
        return _test_calibration(model, diagnostics.get(Binner), get_overdispersion(diagnostics))

    @property
    def status(self) -> Status:
        return self.check.get_status()

    def serialize(self) -> dict[str, Any]:
        """Return the test, for the results JSON."""
        return {"hosmer_lemeshow": self.check.serialize()}


CHECK = Calibration


def _test_calibration(model: HasDeviance, binner: Binner, dispersion: float) -> Calibration:
    """Run the Hosmer–Lemeshow test on `model`, in `CALIBRATION_GROUPS` groups summed by `binner`.

    The counts are divided by `dispersion` to correct for overdispersion.
    """
    weights = model.design.prior_weights
    # Rounded, so that identical rows fall in one group.
    scores = np.round(model.linear_predictor, 8)
    weight_quantiles = np.arange(1, CALIBRATION_GROUPS) / CALIBRATION_GROUPS * weights.sum()
    sorted_weights = weights[np.argsort(scores)] if np.ptp(weights) else weights
    cut_points = np.sort(scores)[np.searchsorted(np.cumsum(sorted_weights), weight_quantiles)]
    groups = np.asarray(np.sum(scores > cut_points[:, None], axis=0, dtype=np.int8))
    bins = binner.bin_by_group(groups, model.mean)
    table = bins.trials * np.array([np.ones(len(bins.x)), bins.predicted, bins.observed])
    pooled_trials, pooled_expected, pooled_events = _pool_sparse_groups(table / dispersion)
    check = Check()
    if (df := len(pooled_trials) - 2) > 0 and model.df_residual:
        variances = pooled_expected * (1 - pooled_expected / pooled_trials)
        statistic = float(np.sum((pooled_events - pooled_expected) ** 2 / variances))
        effect_size = (statistic - df) / max(
            statistic, model.deviance / compute_mean_weight(model) / dispersion, 1e-12
        )
        check = Check(statistic, float(special.chdtrc(df, statistic)), effect_size)
    return Calibration(bins, check)


def _pool_sparse_groups(table: FloatArray) -> FloatArray:
    """Merge adjacent groups until each expects `_MIN_EXPECTED_COUNT` events and non-events.

    Otherwise one unexpected event could decide the test. `table` has a column for each group, and
    rows for trials, expected events and observed events.
    """
    pooled, pending = [], np.zeros(3)
    for group in table.T:
        pending = pending + group
        if min(pending[1], pending[0] - pending[1]) >= _MIN_EXPECTED_COUNT:
            pooled.append(pending)
            pending = np.zeros(3)
    return np.array([*pooled[:-1], pending + sum(pooled[-1:])]).T
