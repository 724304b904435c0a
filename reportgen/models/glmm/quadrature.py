"""Adaptive Gauss–Hermite quadrature over one random intercept.

For each group, the nodes are centred on the mode m of the spherical effect u and scaled by
s = h^(−1/2), where h is the curvature there. The gradient is exact: it includes the movement of m
and s with the parameters.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from reportgen.arrays import FloatArray, IntArray
from reportgen.models.glmm.conditional import ConditionalLikelihood
from reportgen.models.glmm.integration import (
    MAX_MODE_ITERATIONS,
    MODE_TOLERANCE,
    Integral,
    Integrator,
    ModeNotFoundError,
)

_BATCH_ROWS = 5_000  # so that a batch's values at every node fit in the CPU cache


def compute_normal_nodes(point_count: int) -> tuple[FloatArray, FloatArray]:
    """Return `point_count` nodes and weights for an expectation over a standard normal."""
    nodes, weights = hermegauss(point_count)
    return nodes, weights / weights.sum()


class QuadratureIntegrator(Integrator):
    """Integrates over an intercept for each level of `codes`, on `point_count` points."""

    def __init__(self, codes: IntArray, point_count: int) -> None:
        order = np.argsort(codes, kind="stable")
        starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
        batch_starts = starts[np.unique(starts // _BATCH_ROWS, return_index=True)[1]]
        self._batches = [
            (order[start:stop], _GroupBatch(codes[order[start:stop]], point_count))
            for start, stop in pairwise([*batch_starts, len(codes)])
        ]

    def integrate(
        self, rows: ConditionalLikelihood, eta: FloatArray, factors: Sequence[FloatArray]
    ) -> Integral:
        """Return the marginal likelihood of `rows` at `eta`; `factors` holds the intercept's SD."""
        by_eta, totals = np.empty(len(eta)), np.zeros(3)
        for indices, batch in self._batches:
            part = batch.integrate(rows.select_rows(indices), eta[indices], factors[0].item())
            by_eta[indices] = part.by_eta
            totals += part.log_likelihood, part.by_factors[0].item(), part.by_dispersion
        return Integral(totals[0], by_eta, [np.full((1, 1), totals[1])], totals[2])

    def compute_information(
        self, rows: ConditionalLikelihood, eta: FloatArray, sd: float, x: FloatArray
    ) -> FloatArray:
        """Return the observed information about the coefficients of `x` (columns × rows).

        `rows`, `eta` and the intercept's `sd` are as in `integrate`. This is Louis's formula, which
        holds the nodes fixed, and so is as accurate as the quadrature is.
        """
        information = np.zeros((len(x), len(x)))
        for indices, batch in self._batches:
            batch_rows = rows.select_rows(indices)
            information += batch.compute_information(batch_rows, eta[indices], sd, x[:, indices])
        return information


class _GroupBatch:
    """Whole groups whose rows are adjacent."""

    def __init__(self, sorted_codes: IntArray, point_count: int) -> None:
        _, self._starts, self._sizes = np.unique(sorted_codes, True, return_counts=True)
        nodes, weights = compute_normal_nodes(point_count)
        self._nodes = nodes[:, None]
        self._log_weights = (np.log(weights) + nodes**2 / 2)[:, None]
        self._modes: FloatArray = np.zeros(len(self._starts))

    def _sum_by_group(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.add.reduceat(values, self._starts, axis=-1))

    def _expand_to_rows(self, values: FloatArray) -> FloatArray:
        return np.repeat(values, self._sizes, axis=-1)

    def _find_modes(self, rows: ConditionalLikelihood, eta: FloatArray, sd: float) -> FloatArray:
        """Run Newton's method in each group, with a limit on the step that halves on overshoot."""
        modes, previous_step = self._modes, np.zeros(len(self._modes))
        limit = np.full(len(modes), 2 / max(abs(sd), 0.1))
        for _ in range(MAX_MODE_ITERATIONS):
            scores, curvature = rows.compute_derivatives(eta + self._expand_to_rows(sd * modes))
            gradient = sd * self._sum_by_group(scores) - modes
            step = gradient / (1 + sd**2 * self._sum_by_group(curvature))
            if np.abs(step).max() * max(abs(sd), 1) < MODE_TOLERANCE:
                self._modes = modes + step
                return self._modes
            limit[(step * previous_step < 0) & (np.abs(step) > limit / 2)] /= 2
            previous_step = np.clip(step, -limit, limit)
            modes = modes + previous_step
        raise ModeNotFoundError

    def _weigh_nodes(
        self, log_likelihoods: FloatArray, nodes: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each group's posterior weight for its `nodes`, and the log of their raw sum."""
        log_terms = self._sum_by_group(log_likelihoods) - nodes**2 / 2 + self._log_weights
        largest = log_terms.max(axis=0)
        terms = np.exp(log_terms - largest)
        totals = terms.sum(axis=0)
        return terms / totals, largest + np.log(totals)

    def compute_information(
        self, rows: ConditionalLikelihood, eta: FloatArray, sd: float, x: FloatArray
    ) -> FloatArray:
        """Return the posterior mean curvature along `x`, less the variance of the score."""
        expand, modes = self._expand_to_rows, self._find_modes(rows, eta, sd)
        group_curvature = self._sum_by_group(rows.compute_curvature(eta + expand(sd * modes))[0])
        nodes = modes + self._nodes / np.sqrt(1 + sd**2 * group_curvature)
        node_eta = eta + expand(sd * nodes)
        log_likelihoods, scores = rows.evaluate(node_eta)
        posterior = self._weigh_nodes(log_likelihoods, nodes)[0]
        row_posterior = expand(posterior)
        curvature = np.einsum("ki,ki->i", row_posterior, rows.compute_curvature(node_eta)[0])
        scores -= np.einsum("ki,ki->i", row_posterior, scores)
        deviations = np.array([self._sum_by_group(scores * column) for column in x])
        deviations = (deviations * np.sqrt(posterior)).reshape(len(x), -1)
        return np.asarray((x * curvature) @ x.T - deviations @ deviations.T)

    def integrate(self, rows: ConditionalLikelihood, eta: FloatArray, sd: float) -> Integral:
        """Return the marginal likelihood of `rows` at `eta` and the intercept's `sd`."""
        sum_by_group, expand = self._sum_by_group, self._expand_to_rows
        modes = self._find_modes(rows, eta, sd)
        mode_eta = eta + expand(sd * modes)
        curvature, curvature_slope = rows.compute_curvature(mode_eta)
        group_curvature, group_slope = sum_by_group(curvature), sum_by_group(curvature_slope)
        precision = 1 + sd**2 * group_curvature
        offsets = self._nodes / np.sqrt(precision)
        nodes = modes + offsets

        node_eta = eta + expand(sd * nodes)
        log_likelihoods, scores = rows.evaluate(node_eta)
        posterior, log_totals = self._weigh_nodes(log_likelihoods, nodes)
        row_posterior = expand(posterior)

        group_scores = sum_by_group(scores)
        node_gradients = posterior * (sd * group_scores - nodes)
        by_precision = -(1 + (node_gradients * offsets).sum(axis=0)) / (2 * precision)
        by_mode = node_gradients.sum(axis=0) + by_precision * sd**3 * group_slope
        by_mode_equation = by_mode / precision
        curvature_weights = expand(by_precision * sd**2)
        score_weights = expand(by_mode_equation * sd)

        by_eta = np.einsum("ki,ki->i", row_posterior, scores)
        by_eta += curvature_weights * curvature_slope - score_weights * curvature
        mode_scores = sum_by_group(rows.compute_derivatives(mode_eta)[0])
        by_sd = (
            np.sum(posterior * nodes * group_scores)
            + by_precision @ (2 * sd * group_curvature + sd**2 * modes * group_slope)
            + by_mode_equation @ (mode_scores - sd * modes * group_curvature)
        )
        by_dispersion = 0.0
        if rows.dispersion_count:
            _, score_change, curvature_change = rows.differentiate_by_dispersion(mode_eta)
            by_dispersion = float(
                np.sum(row_posterior * rows.differentiate_by_dispersion(node_eta)[0])
                + curvature_weights @ curvature_change
                + score_weights @ score_change
            )
        log_likelihood = float(np.sum(log_totals - np.log(precision) / 2))
        return Integral(log_likelihood, by_eta, [np.full((1, 1), by_sd)], by_dispersion)
