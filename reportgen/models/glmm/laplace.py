"""The Laplace approximation for any random terms, with its exact gradient.

With spherical effects u and η = η₀ + Au, the approximation is ℓ(η) − ‖u‖²/2 − log det H / 2 at the
mode of u, where H = I + A′WA and W is the observed curvature of each row.
"""

from collections.abc import Sequence

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.models.glmm.conditional import ConditionalLikelihood
from reportgen.models.glmm.integration import (
    MAX_MODE_ITERATIONS,
    MODE_TOLERANCE,
    Integral,
    Integrator,
    ModeNotFoundError,
    Posterior,
    RandomBlock,
)
from reportgen.models.glmm.precision import Precision, SlotLayout

_MAX_HALVINGS = 50


class LaplaceIntegrator(Integrator):
    """Integrates over the effects of `blocks`."""

    def __init__(self, blocks: Sequence[RandomBlock]) -> None:
        self._blocks = blocks
        primary_codes = max(blocks, key=lambda block: block.level_count * block.width).codes
        primary = [
            i for i, block in enumerate(blocks) if np.array_equal(block.codes, primary_codes)
        ]
        primary_width = sum(blocks[i].width for i in primary)
        size = primary_size = blocks[primary[0]].level_count * primary_width
        # For each block: its slots, and the index of each effect (levels × width).
        self._slots = [slice(0)] * len(blocks)
        self._effect_indices = [np.zeros(0, np.intp)] * len(blocks)
        slot = 0
        for i in sorted(range(len(blocks)), key=lambda i: i not in primary):
            levels, width = np.arange(blocks[i].level_count)[:, None], blocks[i].width
            if i in primary:
                self._effect_indices[i] = levels * primary_width + slot + np.arange(width)
            else:
                self._effect_indices[i] = size + levels * width + np.arange(width)
                size += levels.size * width
            self._slots[i] = slice(slot, slot + width)
            slot += width
        indices = np.empty((slot, len(primary_codes)), np.intp)
        for block, slots, effects in zip(blocks, self._slots, self._effect_indices, strict=True):
            indices[slots] = effects[block.codes].T
        self._layout = SlotLayout(indices, primary_width, primary_size, size)
        self._modes: FloatArray = np.zeros(size)

    def _build_entries(self, factors: Sequence[FloatArray]) -> FloatArray:
        entries = np.empty(self._layout.indices.shape)
        for block, slots, factor in zip(self._blocks, self._slots, factors, strict=True):
            entries[slots] = factor.T @ block.columns
        return entries

    def _find_modes(
        self, rows: ConditionalLikelihood, eta: FloatArray, entries: FloatArray
    ) -> FloatArray:
        """Return the modes, by Newton's method with step halving."""
        layout = self._layout

        def evaluate(modes: FloatArray) -> tuple[float, FloatArray, FloatArray]:
            full_eta = eta + layout.multiply(entries, modes)
            log_likelihoods, scores = rows.evaluate(full_eta)
            return float(log_likelihoods.sum() - modes @ modes / 2), full_eta, scores

        modes = max(self._modes, np.zeros(layout.size), key=lambda start: evaluate(start)[0])
        value, full_eta, scores = evaluate(modes)
        for _ in range(MAX_MODE_ITERATIONS):
            precision = Precision(layout, entries, rows.compute_curvature(full_eta)[0])
            step = precision.solve(layout.multiply_transposed(entries, scores) - modes)
            if np.abs(step).max() < MODE_TOLERANCE:
                return modes + step
            for _ in range(_MAX_HALVINGS):
                if (candidate := evaluate(modes + step))[0] >= value - 1e-11 * (1 + abs(value)):
                    break
                step /= 2
            else:
                break
            modes, (value, full_eta, scores) = modes + step, candidate
        raise ModeNotFoundError

    def _expand_at_modes(
        self, rows: ConditionalLikelihood, eta: FloatArray, factors: Sequence[FloatArray]
    ) -> tuple[FloatArray, Precision]:
        """Update the modes, and return the linear predictor and precision at them."""
        entries = self._build_entries(factors)
        self._modes = self._find_modes(rows, eta, entries)
        full_eta = eta + self._layout.multiply(entries, self._modes)
        return full_eta, Precision(self._layout, entries, rows.compute_curvature(full_eta)[0])

    def integrate(
        self, rows: ConditionalLikelihood, eta: FloatArray, factors: Sequence[FloatArray]
    ) -> Integral:
        """Return the marginal likelihood of `rows` at `eta` and the blocks' Cholesky `factors`."""
        full_eta, precision = self._expand_at_modes(rows, eta, factors)
        layout, modes, entries = self._layout, self._modes, precision.entries
        log_likelihoods, scores = rows.evaluate(full_eta)
        curvature, curvature_slope = rows.compute_curvature(full_eta)
        row_covariances = precision.compute_row_covariances(layout.indices)
        solved_entries = np.einsum("sti,ti->si", row_covariances, entries)
        variances = np.einsum("si,si->i", solved_entries, entries)

        # The determinant changes with η, both directly and through the movement of the modes.
        determinant_slope = variances * curvature_slope / 2
        adjoint = precision.solve(layout.multiply_transposed(entries, determinant_slope))
        row_adjoint = layout.multiply(entries, adjoint)
        by_eta = scores - determinant_slope + curvature * row_adjoint
        by_entries = (
            by_eta * modes[layout.indices]
            - scores * adjoint[layout.indices]
            - curvature * solved_entries
        )
        by_factors = [
            block.columns @ by_entries[slots].T
            for block, slots in zip(self._blocks, self._slots, strict=True)
        ]
        direct, score_change, curvature_change = rows.differentiate_by_dispersion(full_eta)
        by_dispersion = direct.sum() - variances @ curvature_change / 2 - row_adjoint @ score_change
        log_likelihood = log_likelihoods.sum() - (modes @ modes + precision.log_determinant) / 2
        return Integral(float(log_likelihood), by_eta, by_factors, float(by_dispersion))

    def compute_posterior(
        self, rows: ConditionalLikelihood, eta: FloatArray, factors: Sequence[FloatArray]
    ) -> Posterior:
        """Return the modes and covariances of the effects, given `rows`, `eta` and `factors`."""
        full_eta, precision = self._expand_at_modes(rows, eta, factors)
        row_covariances = precision.compute_row_covariances(self._layout.indices)
        entries = precision.entries
        covariances = []
        for block, slots in zip(self._blocks, self._slots, strict=True):
            by_level = np.tile(np.eye(block.width), (block.level_count, 1, 1))
            by_level[block.codes] = np.moveaxis(row_covariances[slots, slots], -1, 0)
            covariances.append(by_level)
        modes = [self._modes[indices] for indices in self._effect_indices]
        row_variances = np.einsum("si,sti,ti->i", entries, row_covariances, entries)
        return Posterior(modes, covariances, full_eta, row_variances)

    def compute_prediction_variances(
        self,
        rows: ConditionalLikelihood,
        eta: FloatArray,
        factors: Sequence[FloatArray],
        levels: Sequence[IntArray],
        entries: Sequence[FloatArray],
    ) -> FloatArray:
        """Return the conditional variance of new rows' random parts.

        `rows`, `eta` and `factors` are as in `integrate`. For each block, `levels` has the new
        rows' levels, and `entries` their weights on its spherical effects (rows × width).
        """
        shape = len(self._layout.indices), len(levels[0])
        indices, weights = np.empty(shape, np.intp), np.empty(shape)
        for i, slots in enumerate(self._slots):
            indices[slots], weights[slots] = self._effect_indices[i][levels[i]].T, entries[i].T
        covariances = self._expand_at_modes(rows, eta, factors)[1].compute_row_covariances(indices)
        return np.asarray(np.einsum("si,sti,ti->i", weights, covariances, weights))

    def compute_information(
        self,
        rows: ConditionalLikelihood,
        eta: FloatArray,
        factors: Sequence[FloatArray],
        x: FloatArray,
    ) -> tuple[FloatArray, list[FloatArray]]:
        """Return the information about the coefficients of `x` (columns × rows), at fixed W.

        `rows`, `eta` and `factors` are as in `integrate`. The second result has, for each block,
        the derivatives of its modes by the coefficients (levels × width × columns).
        """
        precision = self._expand_at_modes(rows, eta, factors)[1]
        weighted, slopes = x * precision.weights, np.empty((self._layout.size, len(x)))
        information = weighted @ x.T
        for j, column in enumerate(weighted):
            products = self._layout.multiply_transposed(precision.entries, column)
            slopes[:, j] = -precision.solve(products)
            information[j] += weighted @ self._layout.multiply(precision.entries, slopes[:, j])
        return information, [slopes[indices] for indices in self._effect_indices]
