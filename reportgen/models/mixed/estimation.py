"""The profiled likelihood of a linear mixed model, and its maximisation.

The parameters θ are the free entries of each grouping's lower-triangular factor Λ, for which a
group's effects have the covariance σ²ΛΛ′. They are unbounded, so a variance of 0 is an interior
point. The coefficients and σ² have closed forms at each θ.
"""

from dataclasses import field
from functools import cached_property
from itertools import accumulate

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.models.minimization import Minimum, descend, find_minimum
from reportgen.models.mixed.cross_products import CrossProducts
from reportgen.models.mixed.elimination import Elimination, eliminate

_START_SD = 0.7
_RESTART_SDS = (0.1, 3.0)
_MAX_GROUPS_FOR_RESTARTS = 100  # a likelihood of more groups rarely has a second maximum


@immutable
class Profile:
    """The estimates at one θ, in the units of the cross-products.

    Attributes:
        correction: The generalised less the ordinary least-squares effects.
        covariance: That of the effects, over σ².
        variance: σ².
        deviance: −2 times the log-likelihood, less terms that do not depend on θ.
    """

    factors: list[FloatArray]
    elimination: Elimination
    correction: FloatArray
    covariance: FloatArray
    variance: float
    deviance: float

    @property
    def residual_combination(self) -> FloatArray:
        """The weights on the fixed columns that give the marginal residuals."""
        return np.append(-self.correction, 1)


@immutable
class Criterion:
    """The REML or ML criterion of one design's cross-products."""

    products: CrossProducts
    is_restricted: bool
    # Each stage of the minimisation starts at the point where the previous one ended.
    _evaluations: dict[bytes, tuple[float, FloatArray]] = field(default_factory=dict, init=False)

    @property
    def df(self) -> int:
        """The divisor of the penalised residual sum of squares."""
        return self.products.row_count - (self.products.rank if self.is_restricted else 0)

    @cached_property
    def _parameter_offsets(self) -> list[int]:
        return list(accumulate(int(g.free_mask.sum()) for g in self.products.groupings))

    def build_factors(self, theta: FloatArray) -> list[FloatArray]:
        """Return each grouping's factor Λ at `theta`."""
        factors: list[FloatArray] = []
        parts = np.split(theta, self._parameter_offsets)
        for grouping, values in zip(self.products.groupings, parts, strict=False):
            factors.append(factor := np.zeros(grouping.free_mask.shape))
            factor[grouping.free_mask] = values
        return factors

    def select_parameters(self, matrices: list[FloatArray]) -> FloatArray:
        """Return the free entries of `matrices`, which has one for each grouping."""
        pairs = zip(self.products.groupings, matrices, strict=True)
        return np.concatenate([matrix[grouping.free_mask] for grouping, matrix in pairs])

    def compute_profile(self, theta: FloatArray) -> Profile:
        """Return the estimates at `theta`. Raise LinAlgError if they cannot be computed."""
        factors = self.build_factors(theta)
        elimination = eliminate(self.products, factors)
        root = np.linalg.cholesky(elimination.remainder)
        inverse = np.linalg.inv(root[:-1, :-1])
        variance = float(root[-1, -1]) ** 2 / self.df
        deviance = elimination.log_determinant + self.df * (1 + np.log(2 * np.pi * variance))
        if self.is_restricted:
            deviance += 2 * np.log(root.diagonal()[:-1]).sum()
        correction, covariance = root[-1, :-1] @ inverse, inverse.T @ inverse
        return Profile(factors, elimination, correction, covariance, variance, float(deviance))

    def evaluate(self, theta: FloatArray) -> tuple[float, FloatArray]:
        """Return half the deviance at `theta` and its gradient; infinity if it has no value."""
        if (key := theta.tobytes()) not in self._evaluations:
            self._evaluations[key] = self._compute_value_and_gradient(theta)
        return self._evaluations[key]

    def _compute_value_and_gradient(self, theta: FloatArray) -> tuple[float, FloatArray]:
        try:
            profile = self.compute_profile(theta)
        except np.linalg.LinAlgError:
            return np.inf, np.full(len(theta), np.nan)
        combination = profile.residual_combination
        seed = np.outer(combination, combination) / profile.variance
        if self.is_restricted:
            seed[:-1, :-1] += profile.covariance
        gradient = self.select_parameters(profile.elimination.differentiate(seed).by_factor)
        return profile.deviance / 2, gradient / 2

    def build_scaling(self, theta: FloatArray) -> FloatArray:
        """Return a diagonal matrix of the rough standard errors of the parameters `theta`."""
        errors = []
        for grouping, factor in zip(
            self.products.groupings, self.build_factors(theta), strict=True
        ):
            sds = np.sqrt(np.sum(factor**2, axis=1) + grouping.group_count / len(grouping.codes))
            errors.append(np.outer(sds, np.ones(len(sds))) / np.sqrt(2 * grouping.group_count))
        return np.diag(self.select_parameters(errors))

    def minimize(self) -> Minimum:
        """Return the minimum over θ, or raise a ConvergenceError."""
        groupings = self.products.groupings
        identity = self.select_parameters([np.eye(grouping.width) for grouping in groupings])
        is_small = max(grouping.group_count for grouping in groupings) <= _MAX_GROUPS_FOR_RESTARTS
        sds = (_START_SD, *_RESTART_SDS) if is_small else (_START_SD,)
        starts = [sd * identity for sd in sds]
        ends = [descend(self.evaluate, start, self.build_scaling(start)) for start in starts]
        best = min(ends, key=lambda end: self.evaluate(end)[0]) if len(ends) > 1 else ends[0]
        return find_minimum(self.evaluate, best, self.build_scaling(best))
