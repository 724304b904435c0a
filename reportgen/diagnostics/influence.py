"""Each row's standardised residual and influence, in closed form."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, find_largest_indices
from reportgen.diagnostics.base import Diagnostics
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasInfluence
from reportgen.models.glm.base import HasDeviance
from reportgen.models.qr_model import QRModel

LARGE_RESIDUAL = 2
MAX_UNUSUAL_ROWS = 100
_MAX_LARGEST_RESIDUALS = 5


@immutable
class Influence:
    """Residual and influence measures for each fitted row of `model`."""

    model: HasInfluence

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> "Influence | None":
        """Return the measures, if the model of `diagnostics` has leverages."""
        if not diagnostics.inference.traits.has_row_influence:
            return None
        if isinstance(model := diagnostics.model, HasDeviance):
            return DevianceInfluence(model)
        return Influence(model) if isinstance(model, HasInfluence) else None

    @cached_property
    def one_minus_leverage(self) -> FloatArray:
        """1 − leverage, or NaN where the leverage is 1, so that dividing by it gives NaN."""
        complement = 1 - self.model.leverage
        complement[self.model.unit_leverage_mask] = np.nan
        return complement

    @cached_property
    def standardised(self) -> FloatArray:
        return self.standardised_pearson

    @cached_property
    def standardised_pearson(self) -> FloatArray:
        model = self.model
        return np.asarray(
            model.pearson_residuals / np.sqrt(model.dispersion * self.one_minus_leverage)
        )

    @cached_property
    def cooks_distance(self) -> FloatArray:
        model = self.model
        return (
            self.standardised_pearson**2
            * model.leverage
            / (model.parameters.rank * self.one_minus_leverage)
        )

    @property
    def leverage_limit(self) -> float:
        return min(3 * self.model.parameters.rank / self.model.n, 0.99)

    def compute_deleted_residuals(self, rows: IntArray | slice) -> FloatArray:
        """Return the externally studentised residuals of `rows`."""
        df, r = self.model.df_residual, self.standardised[rows]
        if df < 2:
            return np.full(len(r), np.nan)
        remaining_ss = df - r**2
        with np.errstate(divide="ignore"):
            return np.asarray(
                r * np.sqrt((df - 1) / np.where(remaining_ss < 1e-13 * df, 0, remaining_ss))
            )

    def compute_influence_residuals(self, rows: IntArray | slice) -> FloatArray:
        """Return the residuals of `rows` to which DFFITS and DFBETAS are proportional."""
        return self.compute_deleted_residuals(rows)

    def compute_dffits(self, rows: IntArray | slice) -> FloatArray:
        """Return the DFFITS of `rows`."""
        leverage_ratio = self.model.leverage[rows] / self.one_minus_leverage[rows]
        return self.compute_influence_residuals(rows) * np.sqrt(leverage_ratio)

    def compute_dfbetas(self, rows: IntArray) -> FloatArray:
        """Return the DFBETAS, with a row for each of `rows` and a column for each coefficient."""
        model, loadings = self.model, self.model.linear_map.coefficient_loadings
        directions = model.compute_row_loadings(rows) @ loadings.T
        directions /= np.linalg.norm(loadings, axis=1)
        directions[:, model.parameters.nonfinite_indices] = np.nan
        weights = 1 if model.working_weights is None else model.working_weights[rows]
        with np.errstate(invalid="ignore"):
            scale = np.sqrt(weights / self.one_minus_leverage[rows])
            magnitudes = self.compute_influence_residuals(rows) * scale
            return np.asarray(directions * magnitudes[:, None])

    @cached_property
    def has_large_residual(self) -> BoolArray:
        return np.abs(self.standardised) > LARGE_RESIDUAL

    @cached_property
    def has_high_leverage(self) -> BoolArray:
        # The tolerance stops rounding error from flagging rows that are exactly at the limit.
        return (self.model.leverage > self.leverage_limit * (1 + 1e-12)) & (not self.model.is_exact)

    @cached_property
    def flagged_indices(self) -> IntArray:
        """Indices of the rows with a large residual or high leverage, without frequency copies."""
        if self.model.leverage_unavailable_reason:
            return np.zeros(0, np.intp)
        is_first_occurrence = self.model.design.sample.first_occurrence_mask
        return np.flatnonzero(
            (self.has_large_residual | self.has_high_leverage) & is_first_occurrence
        )

    @cached_property
    def unusual_indices(self) -> IntArray:
        """Indices of the flagged rows with the largest Cook's distances, in descending order."""
        distance = np.nan_to_num(self.cooks_distance[self.flagged_indices], nan=np.inf)
        return self.flagged_indices[find_largest_indices(distance, MAX_UNUSUAL_ROWS)]

    @cached_property
    def influential_indices(self) -> IntArray:
        """Indices of the rows whose Cook's distance exceeds 4/n."""
        is_first_occurrence = self.model.design.sample.first_occurrence_mask
        return np.flatnonzero((self.cooks_distance > 4 / self.model.n) & is_first_occurrence)

    def find_most_influential(self, max_count: int) -> IntArray:
        """Return the indices of up to `max_count` rows with the largest Cook's distances."""
        is_first_occurrence = self.model.design.sample.first_occurrence_mask
        top = find_largest_indices(
            np.where(is_first_occurrence, np.nan_to_num(self.cooks_distance), -1), max_count
        )
        return top[is_first_occurrence[top]]

    @cached_property
    def largest_residual_indices(self) -> IntArray:
        """Indices of the largest absolute residuals, for a model whose leverage is unavailable."""
        is_first_occurrence = self.model.design.sample.first_occurrence_mask
        top = find_largest_indices(
            np.where(is_first_occurrence, np.abs(self.model.pearson_residuals), -1),
            _MAX_LARGEST_RESIDUALS,
        )
        return top[is_first_occurrence[top]]

    def get_flags(self, row_index: int) -> list[str]:
        """Return the flags at `row_index`: R for a large residual, X for high leverage."""
        flags = {"R": self.has_large_residual[row_index], "X": self.has_high_leverage[row_index]}
        return [flag for flag, is_set in flags.items() if is_set]


@immutable
class DevianceInfluence(Influence):
    """Influence measures as R defines them for a glm, by one-step approximations to the refits."""

    model: HasDeviance

    @cached_property
    def standardised(self) -> FloatArray:
        variances = self.model.dispersion * self.one_minus_leverage
        return np.asarray(self.model.deviance_residuals / np.sqrt(variances))

    def compute_deleted_residuals(self, rows: IntArray | slice) -> FloatArray:
        """Return Williams' (1987) approximation to the deleted residuals of `rows`."""
        deviance = self.model.deviance_residuals[rows] / np.sqrt(self.model.dispersion)
        leverage_term = self.model.leverage[rows] * self.standardised_pearson[rows] ** 2
        return np.asarray(np.sign(deviance) * np.sqrt(deviance**2 + leverage_term))

    def compute_influence_residuals(self, rows: IntArray | slice) -> FloatArray:
        """Return the standardised Pearson residuals of `rows`."""
        return self.standardised_pearson[rows]


def iter_added_variables(
    model: QRModel, coefficients: Sequence[int] | IntArray
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield the x and y of the added-variable plot for each index in `coefficients`.

    They are the residuals of that column and of the response, regressed on the other columns of
    `model`.
    """
    basis = model.basis
    loadings = basis.loadings[list(coefficients)]
    # float32 suffices for a density plot, and halves the largest array of a large report.
    x_residuals = np.empty((len(loadings), model.n), np.float32 if model.n > 100_000 else float)
    sqrt_weights = 1 if basis.design.weights is None else np.sqrt(basis.design.weights)
    for rows, block in basis.multiply_directions(loadings.T / np.sum(loadings**2, axis=1)):
        x_residuals[:, rows] = block
    x_residuals /= sqrt_weights
    residuals = model.pearson_residuals / sqrt_weights
    for i, x in zip(coefficients, x_residuals, strict=True):
        yield x, np.multiply(x, model.coef[i], dtype=float) + residuals
