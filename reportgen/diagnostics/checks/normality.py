"""The normality check: the Anderson–Darling test, with skewness and kurtosis as effect sizes."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import UNTESTED, Check, Status, has_testable_residuals
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasErrorVariance, HasResiduals

MIN_SKEWNESS, MIN_KURTOSIS = 0.5, 1.0

MAX_SMALL_SAMPLE = 99  # rows, up to which non-normal errors affect tests


@immutable
class Normality:
    """The Anderson–Darling test of the residuals, with their skewness and excess kurtosis."""

    check: Check = UNTESTED
    skewness: float = np.nan
    kurtosis: float = np.nan
    is_handled: bool = False  # whether the limits come from resampling

    name: ClassVar[str] = "normality"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Run the check, if the model of `diagnostics` has residuals and normal errors."""
        model = diagnostics.model
        if not (isinstance(model, HasResiduals) and isinstance(model, HasErrorVariance)):
            return None
        if not has_testable_residuals(model):
            return cls()
        is_handled = model.options.cov_type.kind == "bootstrap"
        return replace(cls.from_values(model.pearson_residuals), is_handled=is_handled)

    @classmethod
    def from_values(cls, values: FloatArray) -> Self:
        """Test whether `values`, which are not all equal, are a normal sample."""
        z, n = (values - values.mean()) / values.std(), len(values)
        squares = z * z
        check = _test_anderson_darling(z * np.sqrt(1 - 1 / n))
        return cls(check, float(squares @ z) / n, float(squares @ squares) / n - 3)

    @property
    def status(self) -> Status:
        departure = max(abs(self.skewness) / MIN_SKEWNESS, abs(self.kurtosis) / MIN_KURTOSIS)
        status = self.check.get_status(departure >= 1)
        return "handled" if status == "concern" and self.is_handled else status

    def serialize(self) -> dict[str, Any]:
        """Return the test, for the results JSON."""
        return {"anderson_darling": self.check.serialize()}


CHECK = Normality


def _test_anderson_darling(z: FloatArray) -> Check:
    """Run the Anderson–Darling test on the standardised values `z`, if there are at least 8.

    The p-value follows D'Agostino and Stephens (1986), table 4.9, as R's nortest does.
    """
    n = len(z)
    if n < 8:
        return Check()
    z = np.sort(z)
    log_probabilities = special.log_ndtr(z) + special.log_ndtr(-z[::-1])
    statistic = float(-n - np.arange(1, 2 * n, 2) @ log_probabilities / n)
    a = statistic * (1 + 0.75 / n + 2.25 / n**2)
    if a < 0.2:
        p = -np.expm1(-13.436 + 101.14 * a - 223.73 * a**2)
    elif a < 0.34:
        p = -np.expm1(-8.318 + 42.796 * a - 59.938 * a**2)
    elif a < 0.6:
        p = np.exp(0.9177 - 4.279 * a - 1.38 * a**2)
    else:
        # The quadratic increases for large a, so p is clamped at the end of the valid range.
        p = np.exp(1.2937 - 5.709 * a + 0.0186 * a**2) if a < 10 else 3.7e-24
    return Check(statistic, float(p))
