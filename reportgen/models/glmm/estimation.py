"""Maximisation of the marginal likelihood over the coefficients, covariances and dispersion.

The parameters are the coefficients of whitened columns, then the lower triangle of each block's
Cholesky factor, then any dispersion parameter. The factors are unbounded, so a variance of 0 is an
interior point.
"""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.models.glmm.conditional import ConditionalLikelihood
from reportgen.models.glmm.integration import Integrator, ModeNotFoundError, RandomBlock
from reportgen.models.glmm.laplace import LaplaceIntegrator
from reportgen.models.glmm.quadrature import QuadratureIntegrator
from reportgen.models.minimization import ConvergenceError, Minimum, descend, find_minimum

DEFAULT_POINT_COUNT, _ROUGH_POINT_COUNT = 15, 3
_MAX_CELLS_FOR_DIFFERENCES, _DIFFERENCE_STEP = 20_000, 1e-6
_START_SD, _MIN_RESTART_SD = 0.5, 0.05
_MAX_SLOPE = 1e-3  # of a submodel's criterion, per standard error, for it to count as converged


@immutable
class MarginalLikelihood:
    """The likelihood of `rows`, whose fixed linear predictor is coefficients @ `x` + `offset`.

    `point_count` is the number of quadrature points, and above 1 needs one random intercept.
    """

    rows: ConditionalLikelihood
    x: FloatArray  # columns × rows
    offset: FloatArray
    blocks: Sequence[RandomBlock]
    point_count: int
    _evaluations: dict[bytes, tuple[float, FloatArray]] = field(default_factory=dict, init=False)

    @cached_property
    def laplace(self) -> LaplaceIntegrator:
        return LaplaceIntegrator(self.blocks)

    @cached_property
    def _integrator(self) -> Integrator:
        if self.point_count == 1:
            return self.laplace
        return QuadratureIntegrator(self.blocks[0].codes, self.point_count)

    @cached_property
    def factor_slices(self) -> list[slice]:
        """The indices of the parameters of each block's factor."""
        sizes = [int(block.free_mask.sum()) for block in self.blocks]
        stops = len(self.x) + np.cumsum(sizes)
        return [slice(stop - size, stop) for size, stop in zip(sizes, stops, strict=True)]

    def pack_parameters(
        self, coef: FloatArray, factors: Sequence[FloatArray], dispersion: Sequence[float]
    ) -> FloatArray:
        """Return one vector of `coef`, the lower triangles of `factors`, and `dispersion`."""
        triangles = (f[block.free_mask] for f, block in zip(factors, self.blocks, strict=True))
        return np.concatenate([coef, *triangles, dispersion[: self.rows.dispersion_count]])

    def unpack_parameters(
        self, point: FloatArray
    ) -> tuple[ConditionalLikelihood, FloatArray, list[FloatArray]]:
        """Return the rows' likelihood, fixed linear predictor and Cholesky factors at `point`."""
        factors: list[FloatArray] = [np.zeros((block.width, block.width)) for block in self.blocks]
        for factor, block, indices in zip(factors, self.blocks, self.factor_slices, strict=True):
            factor[block.free_mask] = point[indices]
        rows = self.rows.with_dispersion(point[self.factor_slices[-1].stop :])
        return rows, point[: len(self.x)] @ self.x + self.offset, factors

    def evaluate(self, point: FloatArray) -> tuple[float, FloatArray]:
        """Return minus the log-likelihood at `point`, and its gradient."""
        if (key := point.tobytes()) not in self._evaluations:
            self._evaluations[key] = self._integrate(point)
        return self._evaluations[key]

    def _integrate(self, point: FloatArray) -> tuple[float, FloatArray]:
        try:
            with np.errstate(all="ignore"):
                integral = self._integrator.integrate(*self.unpack_parameters(point))
        except (ModeNotFoundError, np.linalg.LinAlgError):
            return np.inf, np.full(len(point), np.nan)
        by_coef = self.x @ integral.by_eta
        gradient = self.pack_parameters(by_coef, integral.by_factors, [integral.by_dispersion])
        return -integral.log_likelihood, -gradient

    def build_start(self, coef: FloatArray) -> FloatArray:
        """Return a starting point with the coefficients `coef` and uncorrelated effects."""
        factors = [_START_SD * np.eye(block.width) for block in self.blocks]
        return self.pack_parameters(coef, factors, [1.0])

    def _build_scaling(self, point: FloatArray) -> FloatArray:
        """Return a root of a rough covariance of the parameters near `point`."""
        rows, eta, factors = self.unpack_parameters(point)
        try:
            information = self.laplace.compute_information(rows, eta, factors, self.x)[0]
            root = np.linalg.inv(np.linalg.cholesky(information)).T
        except (ModeNotFoundError, np.linalg.LinAlgError):
            raise ConvergenceError(point) from None
        errors = [np.full((b.width, b.width), b.level_count**-0.5) for b in self.blocks]
        others = self.pack_parameters(np.zeros(0), errors, [3 / np.sqrt(len(eta))])
        return np.asarray(block_diag(root, np.diag(others)))

    def maximize(self, start: FloatArray) -> Minimum:
        """Return the maximum reached from `start`, or raise a ConvergenceError."""
        scaling = self._build_scaling(start)
        if self.x.size <= _MAX_CELLS_FOR_DIFFERENCES or self.point_count < DEFAULT_POINT_COUNT:
            return find_minimum(self.evaluate, start, scaling)
        # The maximum on a few points is near, and much cheaper to find.
        start = descend(replace(self, point_count=_ROUGH_POINT_COUNT).evaluate, start, scaling)
        return find_minimum(self.evaluate, start, self._build_scaling(start), self._compute_hessian)

    def _compute_hessian(self, point: FloatArray) -> FloatArray:
        """Return the Hessian at `point`, with differences only for the variance parameters."""
        assert isinstance(self._integrator, QuadratureIntegrator)
        rows, eta, (factor,) = self.unpack_parameters(point)
        width, gradient, hessian = len(self.x), self.evaluate(point)[1], np.eye(len(point))
        hessian[:width, :width] = self._integrator.compute_information(
            rows, eta, factor.item(), self.x
        )
        for i, step in enumerate(_DIFFERENCE_STEP * np.eye(len(point))[width:], width):
            hessian[i] = hessian[:, i] = (self.evaluate(point + step)[1] - gradient) / step[i]
        return hessian

    def maximize_restricted(self, full: Minimum, excluded: FloatArray) -> float:
        """Return the minimum of `evaluate` where the coefficients are orthogonal to `excluded`.

        `excluded` has linearly independent columns, and `full` is the unrestricted minimum.
        """
        width = len(self.x)
        kept = np.linalg.qr(excluded, mode="complete").Q[:, excluded.shape[1] :]
        reduced = replace(self, x=kept.T @ self.x)

        # Start from the minimum of the quadratic approximation in the coefficients.
        covariance, coef = full.covariance[:width, :width], full.point[:width]
        solved = np.linalg.solve(excluded.T @ covariance @ excluded, coef @ excluded)
        projected = (coef - covariance @ excluded @ solved) @ kept
        # A variance of 0 is a stationary point, which descent alone would never leave.
        factors = self.unpack_parameters(full.point)[2]
        for factor in factors:
            sizes = np.maximum(np.abs(factor.diagonal()), _MIN_RESTART_SD)
            np.fill_diagonal(factor, np.copysign(sizes, factor.diagonal()))
        start = self.pack_parameters(projected, factors, full.point[-1:].tolist())
        scaling = reduced._build_scaling(start)
        point = descend(reduced.evaluate, start, scaling)
        value, gradient = reduced.evaluate(point)
        if np.abs(gradient @ scaling).max() < _MAX_SLOPE:
            return value
        return reduced.maximize(point).value
