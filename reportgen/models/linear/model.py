"""Least squares, fitted by statsmodels on the orthonormal basis."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from statsmodels.regression.linear_model import (
    OLS,
    WLS,
    OLSResults,
    RegressionResults,
    RegressionResultsWrapper,
)

from reportgen.arrays import FloatArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Engine, Family, FitStatistics
from reportgen.models.capabilities import (
    HasRowLikelihood,
    HasStatsmodelsResults,
    ParameterDraw,
    RowLikelihood,
)
from reportgen.models.fit_statistics import NullModel
from reportgen.models.linalg.basis import Basis, prepare_basis
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex
from reportgen.models.qr_model import HasSumsOfSquares, build_parameter_index
from reportgen.models.statsmodels_export import attach_robust_covariance, build_export_frames

EXACT_TOLERANCE = 1e-14
MAX_UNREDUCED_CELLS = 500_000
_MAX_COLUMNS_PER_FIT = 128


@immutable
class LinearModel(HasSumsOfSquares, HasRowLikelihood, HasStatsmodelsResults):
    """An ordinary or weighted least-squares fit."""

    sse: float
    engine_residuals: FloatArray | None  # √w e from statsmodels, unless it fitted the triangle

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` as `family` with `options`. The columns of `companions` end the triangle."""
        if options.adjusted_ss == "III" and design.has_factor_interaction:
            companions = [design.to_sum_coding(), *companions]
        return cls.from_basis(family, options, cls.build_basis(design, companions))

    @classmethod
    def from_basis(cls, family: Family, options: ModelOptions, basis: Basis) -> Self:
        """Fit the design of `basis` as `family` with `options`."""
        design = basis.design
        if is_unreduced := len(design) * basis.rank <= MAX_UNREDUCED_CELLS:
            columns = np.hstack([block for _, block in basis.iter_blocks()])
            y = basis.compute_response()
        else:  # the triangle's few rows have the same sums of squares and products
            columns, y = basis.reduced.T[basis.span.columns], basis.reduced[:, -1]
        u = basis.to_orthonormal(columns.copy()).T
        effects, pseudoinverse = _fit_with_statsmodels(y, u)
        # One step of iterative refinement measures the rounding error of the basis, with the
        # pseudoinverse that a second `fit` would compute again. Only that error is corrected.
        remainder = y - basis.solve_slopes(pseudoinverse @ y) @ columns
        correction = pseudoinverse @ remainder
        e = remainder - u @ correction
        slopes = basis.solve_slopes(effects) + basis.solve_slopes(correction)
        engine_residuals = e if is_unreduced else None
        return cls(family, design, options, basis, effects, slopes, float(e @ e), engine_residuals)

    @classmethod
    def build_basis(cls, design: Design, companions: Sequence[Design]) -> Basis:
        """Return the orthonormal basis of `design`, with `companions` reduced alongside."""
        return prepare_basis(design, companions)

    @cached_property
    def coef(self) -> FloatArray:
        return self.basis.compute_coefficients(self.slopes)

    @cached_property
    def parameters(self) -> ParameterIndex:
        return build_parameter_index(self.design, self.basis)

    @property
    def engine(self) -> Engine:
        estimator = "ordinary least squares" if self.design.weights is None else "least squares"
        if self.engine_residuals is None:
            description = (
                "A QR decomposition reduced the rows to a triangle with the same solution, and "
                "statsmodels fitted that."
            )
        else:
            description = (
                "statsmodels fitted the rows, on columns made orthonormal by a QR decomposition."
            )
        return Engine("statsmodels.OLS", estimator, description)

    @property
    def rounding_ss(self) -> float:
        return float(EXACT_TOLERANCE * self.basis.triangle.norms[-1]) ** 2

    @cached_property
    def dispersion(self) -> float:
        return np.nan if self.sse <= self.rounding_ss else self.sse / self.df_residual

    @property
    def test_df(self) -> int:
        return self.df_residual

    @cached_property
    def null_model(self) -> NullModel:
        weights = self.design.weights
        log_weights = 0.0 if weights is None else float(np.log(weights).sum())
        df_total = self.n - self.parameters.has_constant
        return NullModel(self.n, self.ssr + self.sse, df_total, log_weights)

    @cached_property
    def fit_statistics(self) -> FitStatistics:
        if self.is_exact:
            undefined = dict.fromkeys(("s", "r_squared_adj", "aic", "aicc", "bic"), np.nan)
            within = {"r_squared_within": 1.0} if self.parameters.absorbed_rank else {}
            return {"n": self.n, "r_squared": 1.0, **within, **undefined}
        return self.null_model.compute_fit_statistics(self.sse, self.parameters.rank)

    @cached_property
    def pearson_residuals(self) -> FloatArray:
        if self.engine_residuals is not None:
            return self.engine_residuals
        e = self.basis.compute_response()
        for rows, block in self.basis.multiply_slopes(self.slopes[None]):
            e[rows] -= block[0]
        return e

    @cached_property
    def residuals(self) -> FloatArray:
        weights = self.design.weights
        return self.pearson_residuals if weights is None else self.pearson_residuals / weights**0.5

    def build_row_likelihood(self, draw: ParameterDraw) -> RowLikelihood:
        """Return the normal likelihood whose variance is that of `draw` over each row's weight."""
        y, factors = self.design.y, self.design.prior_weights / (-2 * draw.dispersion)
        return lambda rows, eta: factors[rows] * (y[rows] - eta) ** 2

    def get_export_columns(self) -> tuple[FloatArray, FloatArray]:
        """Return the response and the design matrix that give these coefficients."""
        return self.design.y_minus_offset, self.design.build_matrix(slice(0, self.n))

    def to_statsmodels(self, vcov: FloatArray, test_df: float | None) -> Any:
        """Return OLS or WLS results, which under robust errors carry `vcov` and `test_df`."""
        y, x = build_export_frames(self, *self.get_export_columns())
        weights, has_constant = self.design.weights, self.basis.has_constant
        if weights is None:
            model, results_class = OLS(y, x, hasconst=has_constant), OLSResults
        else:
            model, results_class = WLS(y, x, weights, "none", has_constant), RegressionResults
        # Set what `fit` would, but from the basis: on raw columns `fit` can lose every digit.
        finite_mask = np.isfinite(self.coef)
        loadings = self.basis.loadings[finite_mask]
        blocks = self.basis.iter_orthonormal_blocks()
        model.pinv_wexog = np.hstack([loadings @ u for _, u in blocks])
        model.normalized_cov_params, model.rank = loadings @ loadings.T, self.basis.rank
        model.df_resid = float(self.df_residual)
        results = results_class(
            model, self.coef[finite_mask], model.normalized_cov_params, use_t=True
        )
        return RegressionResultsWrapper(attach_robust_covariance(results, self, vcov, test_df))


def _fit_with_statsmodels(y: FloatArray, u: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return statsmodels' coefficients of `y` on the orthonormal `u`, and its pseudoinverse.

    Orthogonal columns can be fitted separately. Its SVD takes cubic time, so many are divided.
    """
    parts = np.array_split(u, max(math.ceil(u.shape[1] / _MAX_COLUMNS_PER_FIT), 1), axis=1)
    models = [OLS(y, part, hasconst=False) for part in parts]
    effects = np.concatenate([model.fit().params for model in models])
    return effects, np.vstack([model.pinv_wexog for model in models])
