"""The excess zeros check of a count model."""

from typing import Any, ClassVar

import numpy as np
from scipy import special

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Check, Status, downgrade_if_handled
from reportgen.diagnostics.count_distribution import has_count_response
from reportgen.immutable import immutable
from reportgen.models.glm.base import HasDistribution

_MIN_EXCESS_ZEROS = 0.02


@immutable
class ZeroCounts:
    """The observed and expected numbers of zero counts, and the test of their difference."""

    observed: int
    expected: float
    check: Check  # effect size: the excess zeros, as a fraction of the rows
    is_handled: bool

    name: ClassVar[str] = "zeros"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> "ZeroCounts | None":
        """Run the check, if the model of `diagnostics` is of counts."""
        model = diagnostics.model
        if isinstance(model, HasDistribution) and has_count_response(model):
            return _test_zero_counts(model)
        return None

    @property
    def status(self) -> Status:
        status = self.check.get_status(self.check.effect_size >= _MIN_EXCESS_ZEROS)
        return downgrade_if_handled(status, self.is_handled)

    def serialize(self) -> dict[str, Any]:
        """Return the counts and the test, for the results JSON."""
        counts = {"observed": self.observed, "expected": self.expected}
        return {"zeros": {**counts, "p_value": self.check.p_value}}


CHECK = ZeroCounts


def _test_zero_counts(model: HasDistribution) -> ZeroCounts:
    """Run a one-sided test for more zero counts than `model` predicts.

    The fitted means are treated as known, so the p-value is conservative.
    """
    probabilities = model.compute_zero_probabilities()
    observed, expected = int(np.sum(model.design.y == 0)), float(probabilities.sum())
    # The continuity correction stops a single zero from being significant where none is expected.
    z = (observed - expected - 0.5) / np.sqrt(probabilities @ (1 - probabilities) + 0.25)
    excess = (observed - expected) / model.n
    check = Check(float(z), float(special.ndtr(-z)), excess)
    return ZeroCounts(observed, expected, check, model.options.cov_type.is_robust)
