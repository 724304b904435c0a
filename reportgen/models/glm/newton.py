"""Starting values for a generalised linear model, and the deviances of its submodels.

`GLM.fit` cannot shorten a step that overshoots, and reports convergence under separation. So
Newton's method with step halving first finds the neighbourhood of the maximum, on orthonormal
columns, and `engine.py` then has statsmodels make the reported fit from there.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, iter_row_blocks
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.glm.columns import (
    DenseColumns,
    OrthonormalColumns,
    RowSelection,
    build_orthonormal_columns,
)
from reportgen.models.glm.likelihoods import Likelihood
from reportgen.models.glm.links import MAX_ETA
from reportgen.models.linalg.basis import Basis
from reportgen.models.linalg.information import solve_information
from reportgen.threads import map_in_threads

_MAX_SAMPLED_CELLS = 200_000
_MAX_ITERATIONS, _MAX_HALVINGS = 200, 60
# Both are fractions of a typical row's information.
_CONVERGENCE_TOLERANCE, _PERFECT_FIT_TOLERANCE = 1e-11, 1e-7


@immutable
class NewtonSolution:
    """A point in the search for the maximum, with its linear predictor and deviance."""

    effects: FloatArray  # a coefficient for each orthonormal column
    eta: FloatArray
    deviance: float
    information: FloatArray | float = 0.0  # about the effects, at the previous iterate


@immutable
class NewtonSolver:
    """Maximises a likelihood over the coefficients of orthonormal columns."""

    likelihood: Likelihood
    columns: OrthonormalColumns
    y: FloatArray
    weights: FloatArray
    offset: FloatArray

    @classmethod
    def from_design(cls, likelihood: Likelihood, design: Design, unweighted_basis: Basis) -> Self:
        """Return the solver of `likelihood` for `design`, on the columns of `unweighted_basis`."""
        offset = np.broadcast_to(0.0, len(design)) if design.offset is None else design.offset
        return cls(
            likelihood,
            build_orthonormal_columns(unweighted_basis),
            design.y_per_trial,
            design.prior_weights,
            offset,
        )

    def select_rows(self, rows: RowSelection) -> "NewtonSolver":
        """Return the solver for `rows`, with the same columns."""
        y, weights, offset = (values[rows] for values in (self.y, self.weights, self.offset))
        return NewtonSolver(self.likelihood, self.columns.select_rows(rows), y, weights, offset)

    def restrict(self, directions: FloatArray) -> "NewtonSolver":
        """Return the solver of the submodel that the orthonormal `directions` span."""
        return replace(self, columns=self.columns.restrict(directions))

    def sample_rows(self) -> "NewtonSolver":
        """Return the solver for evenly spaced rows of a large table, or this one if it is small."""
        count, rows_per_column = self.columns.count, self.columns.min_sampled_rows_per_column
        max_rows = max(_MAX_SAMPLED_CELLS // count, rows_per_column * count)
        stride = -(-len(self.y) // max_rows)
        return self if stride == 1 else self.select_rows(slice(None, None, stride))

    def find_start(self) -> NewtonSolution:
        """Return a point close to the maximum, or raise a ReportError if none is reached."""
        starts = [self.null_start]
        if (sampled := self.sample_rows()) is not self:
            with suppress(ReportError):  # the null start remains
                starts.append(sampled.maximize_likelihood(self.null_start).effects)
        optimum = self.maximize_likelihood(*starts)
        # Beyond MAX_ETA the mean is clipped, which would misfit a row that is not on a boundary.
        if (np.abs(optimum.eta) > MAX_ETA)[~self.likelihood.is_boundary(self.y)].any():
            raise build_convergence_error()
        return optimum

    def fit_constant(self) -> NewtonSolution:
        """Fit a constant alone."""
        n = len(self.y)
        constant = replace(self, columns=DenseColumns(np.broadcast_to(n**-0.5, (1, n))))
        start = constant.null_start
        return (
            constant.maximize_likelihood(start) if self.offset.any() else constant.evaluate(start)
        )

    def fit_subspace(self, directions: FloatArray, start: NewtonSolution) -> NewtonSolution:
        """Fit the submodel that the orthonormal `directions` span, beginning near `start`."""
        return self.restrict(directions).maximize_likelihood(
            start.effects @ directions, self.null_start @ directions
        )

    def ignore_rows(self, row_indices: IntArray) -> "NewtonSolver":
        """Return the solver in which the rows at `row_indices` have a weight of 0."""
        weights = self.weights.copy()
        weights[row_indices] = 0
        return replace(self, weights=weights)

    def fit_without_rows(self, row_indices: IntArray, start: NewtonSolution) -> NewtonSolution:
        """Refit from `start` with the rows at `row_indices` given a weight of 0.

        The first step needs no pass over the rows, since only the removed rows change the score.
        """
        u, weights = self.columns.select_rows(row_indices).matrix, self.weights[row_indices]
        first, second = self.likelihood.compute_derivatives(
            self.y[row_indices], start.eta[row_indices]
        )
        information = start.information - (u * second * weights) @ u.T
        step = solve_information(information, u @ (first * weights))
        # A long step may overshoot.
        starts = (
            [start.effects - step, start.effects] if step @ step > 1 else [start.effects - step]
        )
        return self.ignore_rows(row_indices).maximize_likelihood(*starts)

    def maximize_likelihood(self, *starts: FloatArray) -> NewtonSolution:
        """Iterate from the best of `starts`. Under separation the deviance converges, and η does
        not.
        """
        optimum = self._select_best_start(starts)
        for _ in range(_MAX_ITERATIONS):
            full_step, gain, information = self._compute_step(optimum.eta)
            step = full_step
            rounding = 1e-9 * (optimum.deviance + self._typical_information)
            for _ in range(_MAX_HALVINGS):
                candidate = self.evaluate(optimum.effects + step)
                if candidate.deviance <= optimum.deviance + rounding:
                    break
                step = step / 2
            else:
                break
            eta_change = candidate.eta - optimum.eta
            optimum = replace(candidate, information=information)
            # The next step would be about the square of this one.
            if full_step @ full_step < 1e-9 * len(eta_change) and np.abs(eta_change).max() < 1e-3:
                return optimum
            if gain <= _CONVERGENCE_TOLERANCE * min(
                self._typical_information, 100 * self.weights.mean()
            ):
                return optimum
        raise build_convergence_error()

    def find_perfect_fits(self, optimum: NewtonSolution) -> BoolArray:
        """Mark the boundary responses that `optimum` fits so closely that they carry no
        information.
        """
        gaps = self.weights * np.abs(self.y - self.likelihood.link.inverse(optimum.eta))
        near = gaps < _PERFECT_FIT_TOLERANCE * self._typical_information
        return near & self.likelihood.is_boundary(self.y)

    @cached_property
    def _null_eta(self) -> float:
        """The link of the mean response."""
        mean = np.clip(np.average(self.y, weights=self.weights), 1e-12, None)
        return float(self.likelihood.build_statsmodels_family().link(mean))

    @property
    def _typical_offset(self) -> float:
        """The log of the mean exposure."""
        top = self.offset.max()
        return float(top + np.log(np.mean(np.exp(self.offset - top))))

    @cached_property
    def null_start(self) -> FloatArray:
        return self.columns.compute_sums() * (self._null_eta - self._typical_offset)

    @cached_property
    def _typical_information(self) -> float:
        return float(
            self.weights.mean() * self.likelihood.compute_information(np.array(self._null_eta))
        )

    def _select_best_start(self, starts: Iterable[FloatArray]) -> NewtonSolution:
        return min(
            map(self.evaluate, starts), key=lambda at: np.nan_to_num(at.deviance, nan=np.inf)
        )

    def evaluate(self, effects: FloatArray) -> NewtonSolution:
        """Return the linear predictor and the deviance at `effects`."""
        eta = self.columns.multiply(effects) + self.offset

        def sum_deviances(rows: slice) -> float:
            deviances = self.likelihood.compute_deviances(self.y[rows], eta[rows])
            return float(np.sum(self.weights[rows] * deviances))

        deviance = sum(map_in_threads(sum_deviances, iter_row_blocks(len(eta), 3), len(eta)))
        return NewtonSolution(effects, eta, float(deviance))

    def compute_derivatives(self, eta: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the score vector and the information matrix at the linear predictor `eta`."""

        def compute_row_derivatives(rows: slice) -> tuple[FloatArray, FloatArray]:
            first, second = self.likelihood.compute_derivatives(self.y[rows], eta[rows])
            return first * self.weights[rows], second * self.weights[rows]

        return self.columns.sum_derivatives(compute_row_derivatives)

    def _compute_step(self, eta: FloatArray) -> tuple[FloatArray, float, FloatArray]:
        """Return Newton's step, the predicted fall in deviance, and the information matrix."""
        score, information = self.compute_derivatives(eta)
        if not np.isfinite(information).all():
            raise build_convergence_error()
        step = solve_information(information, score)
        return step, float(step @ score), information


def build_convergence_error() -> ReportError:
    """Return the error for a fit that does not converge."""
    return ReportError(
        "the fit does not converge, so there is nothing to report. The usual causes are an offset "
        "that lacks its log(), a few extreme values, and too many terms for the events. Check "
        "those, or remove terms."
    )
