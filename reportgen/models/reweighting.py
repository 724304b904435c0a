"""Refits of one design under many sets of row counts at once, as the bootstrap needs.

A refit is the shift of the model's whitened effects. In those coordinates the information matrix
of the original fit is the identity, so each refit's is well conditioned.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasResampleLikelihood
from reportgen.models.glm.base import HasDeviance
from reportgen.models.linear.model import LinearModel

_MAX_PRODUCT_CELLS = 25_000_000
_MAX_ITERATIONS = 20
_MIN_INFORMATION = 1e-9  # along any direction, as a fraction of the original fit's
_ETA_TOLERANCE = 1e-3  # the error after such a step of Newton's method is about its square
_STEP_TOLERANCE = 1e-3  # the same, in standard errors

_Derivatives = Callable[[FloatArray], tuple[FloatArray, FloatArray]]


@immutable
class BatchSolver:
    """Solves the weighted estimating equations of a linear predictor by Newton's method.

    Attributes:
        loadings: The derivative of each row's linear predictor by the effects.
        compute_derivatives: Returns each row's score and curvature, given the change in its linear
            predictor.
        is_quadratic: Whether one step is exact, as for least squares.
    """

    loadings: FloatArray
    compute_derivatives: _Derivatives
    is_quadratic: bool

    def solve(self, counts: FloatArray) -> FloatArray:
        """Return the shift of the effects for each row of `counts`; NaN where none is found.

        `counts` has a column for each fitted row.
        """
        shifts = np.zeros((len(counts), self.loadings.shape[1]))
        pending, eta_changes = np.arange(len(counts)), np.zeros(len(self.loadings))
        for _ in range(_MAX_ITERATIONS):
            with np.errstate(all="ignore"):  # a diverging refit ends as NaN
                scores, curvatures = self.compute_derivatives(eta_changes)
                information = self._sum_products(counts * curvatures)
                steps = _solve_stack(information, (counts * scores) @ self.loadings)
            shifts[pending] += steps
            if self.is_quadratic:
                return shifts
            eta_steps = steps @ self.loadings.T
            is_pending = np.abs(eta_steps).max(axis=1) > _ETA_TOLERANCE
            pending, counts = pending[is_pending], counts[is_pending]
            eta_changes = (eta_changes + eta_steps)[is_pending]
            if not len(pending):
                break
        shifts[pending] = np.nan
        return shifts

    @cached_property
    def _row_products(self) -> FloatArray:
        """The upper triangle of each row's outer product."""
        columns = np.ascontiguousarray(self.loadings.T)
        first, second = np.triu_indices(len(columns))
        products = np.empty((len(first), len(self.loadings)))
        for product, i, j in zip(products, first, second, strict=True):
            np.multiply(columns[i], columns[j], out=product)
        return products.T

    def _sum_products(self, weights: FloatArray) -> FloatArray:
        """Return the sum of the rows' outer products under each row of `weights`."""
        rank = self.loadings.shape[1]
        if self.loadings.size * (rank + 1) / 2 > _MAX_PRODUCT_CELLS:
            roots = (self.loadings[w > 0] * np.sqrt(w[w > 0, None]) for w in weights)
            return np.array([root.T @ root for root in roots])
        first, second = np.triu_indices(rank)
        sums = np.empty((len(weights), rank, rank))
        sums[:, first, second] = sums[:, second, first] = weights @ self._row_products
        return sums


def _solve_stack(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Solve each of the symmetric `matrices` for its row of `vectors`; NaN if it is singular."""
    matrices = np.nan_to_num(matrices, nan=0, posinf=0, neginf=0)
    try:  # several times as fast as the eigenvalues, and nearly every batch passes
        np.linalg.cholesky(matrices - _MIN_INFORMATION * np.eye(vectors.shape[1]))
        is_regular = np.ones(len(matrices), bool)
    except np.linalg.LinAlgError:
        is_regular = np.linalg.eigvalsh(matrices)[:, 0] > _MIN_INFORMATION
    solutions = np.full(vectors.shape, np.nan)
    solutions[is_regular] = np.linalg.solve(matrices[is_regular], vectors[is_regular, :, None])[
        ..., 0
    ]
    return solutions


def solve_resample(model: HasResampleLikelihood, counts: IntArray) -> FloatArray:
    """Return the shift of the effects of `model` when its rows have these `counts`.

    It is NaN unless Newton's method converges with full steps.
    """
    shift = np.zeros(len(model.linear_map.effects))
    with np.errstate(all="ignore"):  # a diverging refit ends as NaN
        compute_derivatives = model.build_resample_derivatives(counts)
        for _ in range(_MAX_ITERATIONS):
            score, information = compute_derivatives(shift)
            (step,) = _solve_stack(information[None], score[None])
            shift += step
            if not np.linalg.norm(step) > _STEP_TOLERANCE:
                return shift
    return shift * np.nan


def build_batch_solver(model: FittedModel) -> BatchSolver | None:
    """Return the solver for `model`, or None if each resample needs a refit of its own.

    A generalised linear model keeps any dispersion parameter at its estimate.
    """
    design, rows = model.design, np.arange(model.n)
    weights = design.prior_weights
    if type(model) is LinearModel:  # a subclass may solve other equations
        derivatives = weights * model.residuals, weights
        return BatchSolver(model.compute_row_loadings(rows), lambda _: derivatives, True)
    if not isinstance(model, HasDeviance) or design.formula.absorbed:
        return None
    y, eta, likelihood = design.y_per_trial, model.linear_predictor, model.likelihood

    def compute_derivatives(eta_changes: FloatArray) -> tuple[FloatArray, FloatArray]:
        scores, curvatures = likelihood.compute_derivatives(y, eta + eta_changes)
        return weights * scores, weights * curvatures

    return BatchSolver(model.compute_row_loadings(rows), compute_derivatives, False)
