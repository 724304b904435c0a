"""The Anderson–Rubin confidence set for one instrumented coefficient, under any covariance.

A value β is rejected if the instruments predict y − βx. Their coefficients g in that regression are
linear in β, and their covariance V is quadratic. So the test is at its critical value c where the
matrix cV − gg′ is singular, and those β are the eigenvalues of a quadratic eigenproblem.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg, special

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest


@immutable
class AndersonRubin:
    """The tests of β = `centre` + `unit` × t, which hold however weak the instruments are.

    Attributes:
        coefficients: The terms in 1 and t of the instruments' coefficients.
        covariances: The terms in 1, t and t² of their covariance.
    """

    centre: float
    unit: float
    coefficients: tuple[FloatArray, FloatArray]
    covariances: tuple[FloatArray, FloatArray, FloatArray]
    df_error: float
    alpha: float

    def test(self, value: float) -> JointTest:
        """Return the F test that the coefficient is `value`."""
        t = (value - self.centre) / self.unit
        g = self.coefficients[0] + t * self.coefficients[1]
        constant, linear, quadratic = self.covariances
        wald = float(g @ np.linalg.solve(constant + t * linear + t * t * quadratic, g))
        return JointTest.from_wald(len(g), self.df_error, wald)

    @cached_property
    def intervals(self) -> list[tuple[float, float]]:
        """The values that are not rejected, as ascending intervals whose ends may be infinite."""
        roots = self.centre + self.unit * self._find_roots()
        margin = self.unit + np.abs(roots - self.centre).max(initial=0)
        ends = [-np.inf, *roots.tolist(), np.inf]
        probes = [self.centre - 2 * margin, *roots.tolist(), self.centre + 2 * margin]
        intervals: list[tuple[float, float]] = []
        for (low, high), pair in zip(pairwise(ends), pairwise(probes), strict=True):
            if self.test(sum(pair) / 2).p_value < self.alpha:
                continue
            if intervals and intervals[-1][1] == low:
                low = intervals.pop()[0]
            intervals.append((low, high))
        return intervals

    @property
    def limits(self) -> tuple[float, float]:
        """The ends of the set if it is one bounded interval, and otherwise NaN."""
        if len(self.intervals) == 1 and np.isfinite(self.intervals[0]).all():
            return self.intervals[0]
        return np.nan, np.nan

    def _find_roots(self) -> FloatArray:
        """Return the ascending t at which the test is at its critical value."""
        g0, g1 = self.coefficients
        size = len(g0)
        critical_value = size * special.fdtri(size, self.df_error, 1 - self.alpha)
        products = np.outer(g0, g0), np.outer(g0, g1) + np.outer(g1, g0), np.outer(g1, g1)
        errors = np.sqrt(self.covariances[0].diagonal())
        m0, m1, m2 = (
            (critical_value * covariance - product) / np.outer(errors, errors)
            for covariance, product in zip(self.covariances, products, strict=True)
        )
        zero, identity = np.zeros((size, size)), np.eye(size)
        roots = linalg.eigvals(
            np.block([[zero, identity], [-m0, -m1]]), np.block([[identity, zero], [zero, m2]])
        )
        is_real = np.isfinite(roots) & (np.abs(roots.imag) <= 1e-9 * np.abs(roots))
        return np.unique(roots.real[is_real])
