"""The check that a mixed model's random effects are normal, from their conditional modes."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import SEVERITY, Status
from reportgen.diagnostics.checks.normality import Normality
from reportgen.diagnostics.variance_components import Component, VarianceComponents
from reportgen.immutable import immutable

# The modes of a discrete response are not normal unless each group has much information.
_MIN_RELIABILITY, _MIN_DISCRETE_RELIABILITY = 0.05, 0.7


@immutable
class RandomNormality:
    """The least normal random effect's test, whose p-value has a Bonferroni correction."""

    normality: Normality
    component: Component | None = None

    name: ClassVar[str] = "random_effects"
    summary_module: ClassVar[str] = "grouped_checks"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Test the standardised modes, if the model of `diagnostics` has random effects."""
        if (table := diagnostics.find(VarianceComponents)) is None:
            return None
        is_discrete = diagnostics.model.family.response_type.is_discrete
        min_reliability = _MIN_DISCRETE_RELIABILITY if is_discrete else _MIN_RELIABILITY
        results = []
        for component in table.components:
            effects, i = component.effects, component.index
            variance = effects.covariance[i, i]
            mode_variances = variance - effects.conditional_covariances[:, i, i]
            if mode_variances.mean() > min_reliability * variance:
                is_informed = mode_variances > 1e-6 * variance
                scores = effects.modes[is_informed, i] / np.sqrt(mode_variances[is_informed])
                results.append(cls(Normality.from_values(scores), component))
        if not (results := [result for result in results if result.status != "unchecked"]):
            return cls(Normality())
        worst = max(results, key=lambda r: (SEVERITY.index(r.status), -r.normality.check.p_value))
        check = worst.normality.check
        check = replace(check, p_value=min(1.0, check.p_value * len(results)))
        return cls(replace(worst.normality, check=check), worst.component)

    @property
    def status(self) -> Status:
        return self.normality.status

    def serialize(self) -> dict[str, Any]:
        """Return the test, for the results JSON."""
        return {"random_effects_normality": self.normality.check.serialize()}


CHECK = RandomNormality
