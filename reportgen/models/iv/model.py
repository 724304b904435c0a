"""Two-stage least squares, on the triangle that holds the predictors and the instruments.

Let U and W be orthonormal bases of the predictors and of the instruments, with the exogenous terms
in both. The first stage is C = W′U, whose singular values are the canonical correlations. The
second regresses the response on WC. With C = QR, its effects in U have the covariance σ²(R′R)⁻¹,
and a row's score in whitened coordinates is Q′w times its structural residual.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from statsmodels.regression.linear_model import (
    OLS,
    WLS,
    RegressionResults,
    RegressionResultsWrapper,
)

from reportgen.arrays import BoolArray, FloatArray, IntArray, iter_row_blocks
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.formula.design import Design
from reportgen.formula.instruments import build_first_stage_formula
from reportgen.immutable import immutable
from reportgen.models.base import Engine, Family, FitStatistics
from reportgen.models.capabilities import (
    HasAbsorbedEffects,
    HasLeverage,
    HasStatsmodelsResults,
    Scores,
)
from reportgen.models.iv.base import HasInstruments
from reportgen.models.linalg.basis import Basis, Blocks, build_too_few_rows_error, prepare_basis
from reportgen.models.linalg.columns import concatenate_designs
from reportgen.models.linalg.qr import ALIAS_TOLERANCE, ColumnSpace, RowSource, compute_column_space
from reportgen.models.linear.fixed_effects import FixedEffectsModel
from reportgen.models.linear.model import LinearModel
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex
from reportgen.models.qr_model import BasisMap
from reportgen.models.statsmodels_export import attach_robust_covariance, build_export_frames
from reportgen.models.whitened_map import WhitenedMap
from reportgen.models.within import extend_within_basis

MAX_ENDOGENOUS_COLUMNS = 50
_MIN_CANONICAL_CORRELATION = 1e-7
_CHECKS = (
    "instrument_strength",
    "overidentification",
    "constant_variance",
    "independence",
    "clusters",
    "sample_size",
)


@immutable
class TwoStageModel(HasInstruments, HasLeverage, HasStatsmodelsResults):
    """A two-stage least-squares fit."""

    least_squares: LinearModel  # whose last companion is `first_stage_design`
    first_stage_design: Design
    instrument_terms: Sequence[int]
    instrument_span: ColumnSpace  # W, among the columns of the triangle
    first_stage: FloatArray  # C
    effects: FloatArray  # the coordinates in U of the centred fitted values

    least_squares_class: ClassVar[type[LinearModel]] = LinearModel

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` as `family` with `options`. `companions` are unused."""
        formula, exogenous_count = build_first_stage_formula(design.formula)
        first_stage_design = design.with_formula(formula)
        plain_design = design.with_formula(design.formula.without_instruments())
        least_squares = cls.least_squares_class.fit(
            family, plain_design, replace(options, adjusted_ss="as_coded"), [first_stage_design]
        )
        basis = least_squares.basis
        span = _compute_instrument_span(basis, first_stage_design.width)
        if (rank := len(span.columns) + least_squares.parameters.absorbed_rank) >= len(design):
            raise build_too_few_rows_error(len(design), rank)
        first_stage = OLS(basis.span.q, span.q, hasconst=False).fit().params
        first_stage = first_stage.reshape(len(span.columns), basis.rank)
        _check_identification(design, least_squares, first_stage)
        effects = OLS(basis.reduced[:, -1], span.q @ first_stage, hasconst=False).fit().params
        instrument_terms = range(exogenous_count, len(formula.terms))
        return cls(
            family,
            design,
            options,
            least_squares,
            first_stage_design,
            instrument_terms,
            span,
            first_stage,
            effects,
        )

    @property
    def label(self) -> str:
        return f"{self.family.label} instrumental-variable"

    @property
    def defining_setting(self) -> str:
        return "the instruments in `formula`"

    @property
    def check_names(self) -> tuple[str, ...]:
        return _CHECKS

    @property
    def drift_unavailable_reason(self) -> str:
        return "an instrumental-variable model does not predict the response as it is observed"

    @property
    def engine(self) -> Engine:
        description = (
            "A QR decomposition reduced the rows to a triangle with the same solution, and "
            "statsmodels fitted both stages to that."
        )
        return Engine("statsmodels.OLS", "two-stage least squares", description)

    @cached_property
    def parameters(self) -> ParameterIndex:
        return replace(self.least_squares.parameters, design=self.design)

    @cached_property
    def _first_stage_factors(self) -> tuple[FloatArray, FloatArray]:
        return np.linalg.qr(self.first_stage)

    @cached_property
    def linear_map(self) -> WhitenedMap:
        basis = self.least_squares.basis
        base = BasisMap(basis, self.effects, basis.solve_slopes(self.effects))
        return WhitenedMap(base, np.linalg.inv(self._first_stage_factors[1]))

    @cached_property
    def coef(self) -> FloatArray:
        return self.least_squares.basis.compute_coefficients(self.linear_map.base.slopes)

    @cached_property
    def sse(self) -> float:
        return self.least_squares.sse + float(
            np.sum((self.effects - self.least_squares.effects) ** 2)
        )

    @property
    def dispersion(self) -> float:
        return np.nan if self.least_squares.is_exact else self.sse / self.df_residual

    @property
    def test_df(self) -> int:
        return self.df_residual

    @property
    def fit_statistics(self) -> FitStatistics:
        """There is no R²: the residuals are not orthogonal to the fit, so it can be negative."""
        return {"n": self.n, "s": self.dispersion**0.5}

    @cached_property
    def pearson_residuals(self) -> FloatArray:
        e = self.least_squares.pearson_residuals.copy()
        change = self.effects - self.least_squares.effects
        for rows, block in self.least_squares.basis.multiply_directions(change[:, None]):
            e[rows] -= block[0]
        return e

    @cached_property
    def residuals(self) -> FloatArray:
        weights = self.design.weights
        return self.pearson_residuals if weights is None else self.pearson_residuals / weights**0.5

    def compute_scores(self, allow_sparse: bool) -> Scores:
        """Return the scores, which are never sparse whatever `allow_sparse` is."""
        return Scores(self._iter_projected_blocks(), self.pearson_residuals)

    @property
    def _source(self) -> RowSource:
        """The columns of the triangle."""
        return concatenate_designs([self.design, self.first_stage_design])[0]

    def _iter_projected_blocks(self) -> Blocks:
        """Yield blocks of WQ, the orthonormal columns of the second stage, transposed."""
        span, rotation = self.instrument_span, self._first_stage_factors[0]
        for rows, block in self._source.iter_blocks(self.least_squares.basis.shift):
            yield rows, rotation.T @ span.to_orthonormal(block[span.columns])

    @cached_property
    def leverage(self) -> FloatArray:
        """The leverages of the second stage."""
        leverage = np.array(self.least_squares.absorbed_leverage)
        for rows, block in self._iter_projected_blocks():
            leverage[rows] += np.einsum("ij,ij->j", block, block)
        return leverage

    @property
    def leverage_unavailable_reason(self) -> str:
        return self.least_squares.leverage_unavailable_reason

    @property
    def unit_leverage_mask(self) -> BoolArray:
        return self.leverage > 1 - self.least_squares.leverage_tolerance

    @cached_property
    def endogenous_indices(self) -> list[int]:
        return _list_endogenous_indices(self.design, self.parameters)

    @property
    def sargan_statistic(self) -> float:
        y = self.least_squares.basis.reduced[:, -1]
        explained = y @ self.instrument_span.q - self.first_stage @ self.effects
        return self.n * float(explained @ explained) / self.sse

    def compute_column(self, index: int) -> FloatArray:
        """Return the design column of the coefficient at `index`."""
        blocks = iter_row_blocks(self.n, self.design.width)
        return np.concatenate([self.design.build_matrix(rows)[:, index].copy() for rows in blocks])

    def fit_on_instruments(self, y: FloatArray, options: ModelOptions) -> LinearModel:
        """Regress `y` on the exogenous terms and the instruments, with `options`."""
        design = self.first_stage_design.with_response(y, self.design.weights)
        offset = self.least_squares.basis.companion_offsets[-1]
        basis = self._extend_basis(design, slice(offset, offset + design.width), ())
        return self._fit_auxiliary(basis, options)

    def fit_with_columns(self, columns: Sequence[FloatArray], options: ModelOptions) -> LinearModel:
        """Fit `least_squares` with `options`, and with a last term for each of `columns`."""
        design = self.least_squares.design.add_numeric_terms(columns)
        return self._fit_auxiliary(
            self._extend_basis(design, slice(0, self.design.width), columns), options
        )

    def _extend_basis(self, design: Design, reused: slice, added: Sequence[FloatArray]) -> Basis:
        """Return the basis of `design`, which has the `reused` columns of the fit, then `added`."""
        return prepare_basis(design)

    def _fit_auxiliary(self, basis: Basis, options: ModelOptions) -> LinearModel:
        options = replace(options, adjusted_ss="as_coded")
        return self.least_squares_class.from_basis(self.family, options, basis)

    def to_statsmodels(self, vcov: FloatArray, test_df: float | None) -> Any:
        """Return structural results, which under robust errors carry `vcov` and `test_df`."""
        y, x = build_export_frames(self, *self.least_squares.get_export_columns())
        weights = 1.0 if self.design.weights is None else self.design.weights
        model = WLS(y, x, weights, "none", self.least_squares.basis.has_constant)
        finite_mask = np.isfinite(self.coef)
        loadings = self.linear_map.coefficient_loadings[finite_mask]
        model.rank, model.df_resid = len(loadings), float(self.df_residual)
        results = RegressionResults(
            model, self.coef[finite_mask], loadings @ loadings.T, use_t=True
        )
        return RegressionResultsWrapper(attach_robust_covariance(results, self, vcov, test_df))


@immutable
class AbsorbedTwoStageModel(TwoStageModel, HasAbsorbedEffects):
    """A two-stage least-squares fit within the levels of the absorbed factors."""

    least_squares: FixedEffectsModel

    least_squares_class = FixedEffectsModel

    @classmethod
    def drop_uninformative_rows(cls, design: Design) -> Design:
        """Return `design` without the rows that are alone in an absorbed level."""
        return FixedEffectsModel.drop_uninformative_rows(design)

    def refit(self, design: Design) -> Self:
        """Fit `design` without the rows that it leaves alone in an absorbed level."""
        return super().refit(self.drop_uninformative_rows(design))

    @property
    def engine(self) -> Engine:
        return self.least_squares.describe_demeaning(super().engine)

    @property
    def _source(self) -> RowSource:
        return self.least_squares.basis.full_source

    def _extend_basis(self, design: Design, reused: slice, added: Sequence[FloatArray]) -> Basis:
        return extend_within_basis(self.least_squares.basis, design, reused, added)

    def is_absorbed(self, values: FloatArray) -> bool:
        """Return whether the absorbed factors account for `values`, one for each fitted row."""
        return self.least_squares.is_absorbed(values)

    @property
    def prediction_errors_unavailable_reason(self) -> str:
        return "standard errors are not computed for an absorbed effect beside instruments"

    def predict_at_levels(
        self, rows: FloatArray, levels: Sequence[IntArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the prediction for design `rows` at the absorbed `levels`, and NaN leverages."""
        slopes = self.linear_map.base.slopes
        structural = replace(self.least_squares, effects=self.effects, slopes=slopes)
        return structural.predict_at_levels(rows, levels)[0], np.full(len(rows), np.nan)


def _compute_instrument_span(basis: Basis, width: int) -> ColumnSpace:
    """Return the span of any constant of `basis` and its last companion, of `width` columns."""
    triangle, offset = basis.triangle, basis.companion_offsets[-1]
    columns = list(range(offset + 1, offset + width + 1))
    if basis.design.formula.absorbed:
        varies = triangle.centred_norms > ALIAS_TOLERANCE * triangle.norms
        columns = [column for column in columns if varies[column]]
    if not (columns := [*basis.constant_columns, *columns]):
        raise ReportError(
            "the absorbed factors account for every instrument. Absorb fewer, or use an "
            "instrument that varies within their levels."
        )
    return compute_column_space(basis.reduced, triangle.norms, columns)


def _list_endogenous_indices(design: Design, parameters: ParameterIndex) -> list[int]:
    formula = design.formula
    return parameters.get_indices(
        [i for i, t in enumerate(formula.terms) if formula.is_endogenous(t)]
    )


def _check_identification(
    design: Design, least_squares: LinearModel, first_stage: FloatArray
) -> None:
    """Raise a ReportError unless `first_stage` identifies every column of `least_squares`."""
    formula, parameters = design.formula, least_squares.parameters
    endogenous_count = len(_list_endogenous_indices(design, parameters))
    if endogenous_count > MAX_ENDOGENOUS_COLUMNS:
        raise ReportError(
            f"{endogenous_count:,} columns are instrumented, over the limit of "
            f"{MAX_ENDOGENOUS_COLUMNS}. Instrument fewer terms, or merge levels."
        )
    names = format_list(term.name for term in formula.terms if formula.is_endogenous(term))
    if (shortfall := first_stage.shape[1] - first_stage.shape[0]) > 0:
        others = "the other predictors" + (" and the absorbed factors" if formula.absorbed else "")
        raise ReportError(
            f"the model is not identified: there are too few instruments for {names}. It needs "
            f"one for each instrumented coefficient ({endogenous_count}), and has "
            f"{max(endogenous_count - shortfall, 0)} that {others} do not determine. Add "
            "instruments."
        )
    if np.linalg.svd(first_stage, compute_uv=False)[-1] < _MIN_CANONICAL_CORRELATION:
        raise ReportError(
            f"the model is not identified: given the other terms, the instruments do not predict "
            f"{names} at all, or not separately. Use other instruments."
        )
