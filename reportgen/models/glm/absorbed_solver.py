"""Newton's method for a log-linear model with absorbed factors, as in fixest's fepois.

Each step regresses the working residuals on the columns and the factors, by demeaning at the
current weights. The step's errors are corrected by the next one, so it can be solved coarsely.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, iter_row_blocks
from reportgen.immutable import immutable
from reportgen.models.glm.likelihoods import Likelihood
from reportgen.models.glm.links import MAX_ETA
from reportgen.models.glm.newton import build_convergence_error
from reportgen.models.linalg.demeaning import Demeaner, FixedEffect

_MAX_ITERATIONS, _MAX_HALVINGS, _SCALING_SWEEPS = 200, 40, 3
_DEMEANING_TOLERANCE = 1e-7
_STEP_TOLERANCE = 1e-4  # of the linear predictor; the next step would be about its square
# Both are fractions of a typical row's information.
_GAIN_TOLERANCE, _PERFECT_FIT_TOLERANCE = 1e-10, 1e-7


@immutable
class AbsorbedSolver:
    """Maximises a likelihood with a log link, over some columns and the effects of `factors`."""

    likelihood: Likelihood
    factors: Sequence[IntArray]
    y: FloatArray
    weights: FloatArray
    offset: FloatArray

    def compute_deviance(self, eta: FloatArray) -> float:
        """Return the deviance at the linear predictor `eta`."""
        return float(self.weights @ self.likelihood.compute_deviances(self.y, eta))

    @cached_property
    def start(self) -> FloatArray:
        """A linear predictor of the offset and the factors, by proportional scaling."""
        eta = self.offset - self.offset.max()
        for codes in list(self.factors) * (_SCALING_SWEEPS if len(self.factors) > 1 else 1):
            information = self.weights * self.likelihood.compute_information(eta)
            ratios = self.y / self.likelihood.link.inverse(eta)
            totals = np.bincount(codes, information * ratios)
            eta = eta + np.log(totals / np.bincount(codes, information))[codes]
        return np.asarray(eta)

    def maximize_likelihood(self, columns: FloatArray, start: FloatArray) -> FloatArray:
        """Return the linear predictor at the maximum over the factors and the `columns`.

        `columns` is transposed, and has full rank given the factors. `start` must be a linear
        predictor that the model can produce. Under separation the deviance converges, and the
        linear predictor does not.
        """
        eta, deviance = start, self.compute_deviance(start)
        work = np.vstack([columns, np.empty(len(eta))])
        for _ in range(_MAX_ITERATIONS):
            step, gain = self._compute_step(work, eta)
            if np.abs(step).max() < _STEP_TOLERANCE or gain < _GAIN_TOLERANCE * self._information:
                return self._check_range(eta + step)
            rounding = 1e-9 * (deviance + self._information)
            for _ in range(_MAX_HALVINGS):
                if (candidate := self.compute_deviance(eta + step)) <= deviance + rounding:
                    break
                step /= 2
            else:
                break
            eta, deviance = eta + step, candidate
        raise build_convergence_error()

    def find_perfect_fits(self, eta: FloatArray) -> BoolArray:
        """Mark the zeros that `eta` fits so closely that they carry no information."""
        gaps = self.weights * self.likelihood.link.inverse(eta)
        is_near = gaps < _PERFECT_FIT_TOLERANCE * self._information
        return is_near & self.likelihood.is_boundary(self.y)

    @cached_property
    def _information(self) -> float:
        """The information in a row of average weight, at the mean response."""
        eta = np.log(np.average(self.y, weights=self.weights))
        return float(self.weights.mean() * self.likelihood.compute_information(np.asarray(eta)))

    def _compute_step(self, work: FloatArray, eta: FloatArray) -> tuple[FloatArray, float]:
        """Return Newton's step from `eta`, and the predicted fall in the deviance.

        `work` has the columns and then a row for the working residuals. It is demeaned in place,
        so that each step starts from the columns of the one before.
        """
        score, curvature = self.likelihood.compute_derivatives(self.y, eta)
        residuals, weights = score / curvature, self.weights * curvature
        work[-1] = residuals
        demeaner = Demeaner([FixedEffect(codes, weights) for codes in self.factors])
        projection = demeaner.project(lambda rows: work[:, rows].copy(), _DEMEANING_TOLERANCE)
        products = np.zeros((len(work), len(work)))
        for rows in iter_row_blocks(len(eta), len(work)):
            block = projection.residualize(work[:, rows], rows)
            products += (block * weights[rows]) @ block.T
        if not np.isfinite(products).all():
            raise build_convergence_error()
        norms = np.sqrt(np.maximum(products.diagonal()[:-1], 1e-300))
        correlations = products[:-1, :-1] / np.outer(norms, norms)
        slopes = np.linalg.lstsq(correlations, products[:-1, -1] / norms, rcond=1e-14)[0] / norms
        step = residuals - work[-1] + slopes @ work[:-1]
        return step, float(weights @ step**2)

    def _check_range(self, eta: FloatArray) -> FloatArray:
        """Return `eta`, unless it is clipped in a row whose response is not 0."""
        if (np.abs(eta) > MAX_ETA)[~self.likelihood.is_boundary(self.y)].any():
            raise build_convergence_error()
        return eta
