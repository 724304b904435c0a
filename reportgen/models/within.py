"""What every model with absorbed factors shares: a basis of demeaned columns, and predictions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray, iter_row_blocks
from reportgen.errors import ReportError
from reportgen.formatting import format_count, format_list
from reportgen.formula.design import Design
from reportgen.formula.sample import find_singletons
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasAbsorbedEffects
from reportgen.models.linalg.basis import Basis
from reportgen.models.linalg.columns import concatenate_designs
from reportgen.models.linalg.demeaning import (
    TOLERANCE,
    Columns,
    Demeaner,
    FixedEffect,
    FixedEffectProjection,
    count_absorbed_effects,
)
from reportgen.models.linalg.qr import ALIAS_TOLERANCE, RowSource, compute_column_space, reduce_rows
from reportgen.models.parameters import ParameterIndex
from reportgen.models.qr_model import QRModel
from reportgen.threads import map_in_threads

_MAX_CACHED_CELLS = 20_000_000
# The relative residual that conjugate gradients may leave in a column that the factors span.
_ITERATION_RESIDUAL = 1e3 * TOLERANCE
_SUM_OF_SQUARES_TOLERANCE = 1e-7  # the error of a sum of squares is its square


@immutable
class WithinColumns:
    """The demeaned columns of the design, of any companions, and of the response."""

    source: RowSource
    demeaner: Demeaner

    @cached_property
    def projection(self) -> FixedEffectProjection:
        return self.demeaner.project(self.source.get_columns)

    def fill(self, out: FloatArray, rows: slice | IntArray) -> None:
        """Write `rows` of the leading columns into `out`, as many columns as it holds."""
        out[:] = (
            self._compute_block(rows)[: len(out)]
            if self._cache is None
            else self._cache[: len(out), rows]
        )

    @cached_property
    def response(self) -> FloatArray:
        if self._cache is not None:
            return np.asarray(self._cache[-1])
        return np.concatenate([self._compute_block(rows)[-1].copy() for rows in self._blocks])

    @property
    def _blocks(self) -> Iterator[slice]:
        return iter_row_blocks(self.source.length, self.source.width)

    def _compute_block(self, rows: slice | IntArray) -> FloatArray:
        return self.projection.residualize(self.source.get_columns(rows), rows)

    @cached_property
    def _cache(self) -> FloatArray | None:
        if self.source.length * self.source.width > _MAX_CACHED_CELLS:
            return None
        cache = np.empty((self.source.width, self.source.length))
        _ = self.projection

        def store_block(rows: slice) -> None:
            cache[:, rows] = self._compute_block(rows)

        map_in_threads(store_block, self._blocks, self.source.length)
        return cache


@immutable
class _ExtendedColumns(WithinColumns):
    """The `reused` range of the demeaned columns of `parent`, followed by the raw `added` ones."""

    parent: WithinColumns
    reused: slice
    added: FloatArray

    @cached_property
    def _added_projection(self) -> FixedEffectProjection:
        return self.demeaner.project(lambda rows: self.added[:, rows].copy())

    @cached_property
    def projection(self) -> FixedEffectProjection:
        old, new = self.parent.projection, self._added_projection

        def join_rows(old_rows: FloatArray, new_rows: FloatArray) -> FloatArray:
            return np.concatenate([old_rows[self.reused], new_rows])

        return FixedEffectProjection(
            old.factors,
            join_rows(old.centre, new.centre),
            list(map(join_rows, old.effects, new.effects)),
            join_rows(old.norms, new.norms),
            join_rows(old.within_norms, new.within_norms),
        )

    def _compute_block(self, rows: slice | IntArray) -> FloatArray:
        added = self._added_projection.residualize(self.added[:, rows].copy(), rows)
        leading = np.empty((self.reused.stop, added.shape[1]))
        self.parent.fill(leading, rows)
        return np.vstack([leading[self.reused], added])


@immutable(kw_only=True)
class WithinBasis(Basis):
    """A basis of the demeaned columns."""

    within: WithinColumns

    @property
    def source(self) -> RowSource:
        return replace(super().source, fill=self.within.fill)

    @property
    def full_source(self) -> RowSource:
        """Every demeaned column of the triangle, with those of the companions and the response."""
        return replace(self.within.source, fill=self.within.fill)

    @property
    def fixed_effect(self) -> FixedEffect:
        return self.within.demeaner.largest

    def compute_response(self) -> FloatArray:
        """Return the demeaned and weighted response."""
        y, weights = self.within.response, self.design.weights
        return y.copy() if weights is None else y * np.sqrt(weights)

    def get_rows(self, row_indices: IntArray) -> FloatArray:
        """Return the demeaned rows at `row_indices`."""
        return self.source.get_columns(row_indices).T

    def build_demeaning_function(
        self, columns: Columns
    ) -> Callable[[FloatArray, slice], FloatArray]:
        """Return a function that removes the absorbed effects from a block of the weighted
        `columns`.
        """
        weights, demeaner = self.design.weights, self.within.demeaner
        if weights is None:
            return demeaner.project(columns, _SUM_OF_SQUARES_TOLERANCE).residualize
        roots = np.sqrt(weights)
        divisors = np.where(roots > 0, roots, 1)  # a separated row has a weight of 0
        projection = demeaner.project(
            lambda rows: columns(rows) / divisors[rows], _SUM_OF_SQUARES_TOLERANCE
        )
        return lambda block, rows: (
            projection.residualize(block / divisors[rows], rows) * roots[rows]
        )


def prepare_within_basis(design: Design, companions: Sequence[Design]) -> WithinBasis:
    """Return the basis of `design` after demeaning, with `companions` reduced alongside."""
    source, offsets = concatenate_designs([design, *companions])
    demeaner = Demeaner([FixedEffect(codes, design.weights) for codes in design.absorbed])
    return _reduce_within_columns(design, WithinColumns(source, demeaner), offsets)


def extend_within_basis(
    basis: WithinBasis, design: Design, reused: slice, added: Sequence[FloatArray]
) -> WithinBasis:
    """Return the basis of `design`, without demeaning again the columns that `basis` has.

    The columns of `design` are the `reused` range of those, and then the `added` ones.
    """
    source, parent = concatenate_designs([design])[0], basis.within
    columns = np.array([*added, design.y_minus_offset])
    within = _ExtendedColumns(source, parent.demeaner, parent, reused, columns)
    return _reduce_within_columns(design, within, ())


def _reduce_within_columns(
    design: Design, within: WithinColumns, offsets: tuple[int, ...]
) -> WithinBasis:
    triangle = reduce_rows(replace(within.source, fill=within.fill))
    projection = within.projection
    inexact = bool(within.demeaner.others) * _ITERATION_RESIDUAL / ALIAS_TOLERANCE
    # A row of weight 0 can add rounding error to a column whose own weighted norm is 0.
    norms = np.maximum(
        projection.norms + inexact * projection.within_norms, projection.within_norms
    )
    triangle = replace(triangle, source_norms=np.append(0, norms))
    varies = triangle.centred_norms > ALIAS_TOLERANCE * triangle.norms
    columns = [column for column in range(1, design.width + 1) if varies[column]]
    span = compute_column_space(triangle.unshifted, triangle.norms, columns)
    return WithinBasis(design, triangle, span, span.columns, offsets, within=within)


def check_within_basis(basis: WithinBasis, needs_varying_response: bool = False) -> None:
    """Raise a ReportError unless `basis` leaves a coefficient and an error to estimate.

    With `needs_varying_response`, the absorbed factors must not determine its response either.
    """
    design, triangle = basis.design, basis.triangle
    factors = format_list(term.name for term in design.formula.absorbed)
    if (effects := count_absorbed_effects(design.absorbed)) + basis.rank >= len(design):
        raise ReportError(
            f"too few rows: {format_count(len(design), 'usable row')} cannot estimate "
            f"{format_count(effects, 'effect')} of {factors}, the coefficients and the error. "
            "Absorb fewer factors."
        )
    is_response_constant = triangle.centred_norms[-1] <= ALIAS_TOLERANCE * triangle.norms[-1]
    if not basis.rank or (needs_varying_response and is_response_constant):
        constant_name = design.formula.response.name if basis.rank else "every predictor"
        raise ReportError(
            f"{constant_name} is determined by {factors}, so nothing is left to estimate. "
            "Absorb a factor with fewer levels, or cluster on this one instead of absorbing it."
        )


class WithinModel(QRModel, HasAbsorbedEffects):
    """A model whose basis spans the demeaned columns, and so has no constant."""

    basis: WithinBasis

    @classmethod
    def drop_uninformative_rows(cls, design: Design) -> Design:
        """Return `design` without the rows that are alone in an absorbed level."""
        while (is_singleton := find_singletons(design.absorbed)).any() and not is_singleton.all():
            design = design.filter_rows(~is_singleton)
        return design

    def refit(self, design: Design) -> Self:
        """Fit `design` without the rows that the effect of a level would fit exactly."""
        return super().refit(self.drop_uninformative_rows(design))

    def add_absorbed_effects(self, parameters: ParameterIndex) -> ParameterIndex:
        """Return `parameters`, which are those of the demeaned columns, with the levels counted."""
        triangle, absorbed_rank = (
            self.span_basis.triangle,
            count_absorbed_effects(self.design.absorbed),
        )
        is_absorbed = (triangle.norms > 0) & (
            triangle.centred_norms <= ALIAS_TOLERANCE * triangle.norms
        )
        return replace(
            parameters,
            rank=parameters.rank + absorbed_rank,
            has_constant=True,
            absorbed_indices=[i for i in parameters.aliased_indices if is_absorbed[i + 1]],
            absorbed_rank=absorbed_rank,
        )

    @property
    def demeaning_method(self) -> str:
        """How the absorbed effects are removed, as a clause for Methods."""
        if len(self.design.absorbed) > 1:
            return "the factor with the most levels exactly, and the rest by conjugate gradients"
        return "by subtracting the mean of each level"

    def is_absorbed(self, values: FloatArray) -> bool:
        """Return whether the absorbed factors account for `values`, one for each fitted row."""
        assert isinstance(self.span_basis, WithinBasis)
        projection = self.span_basis.within.demeaner.project(lambda rows: values[None, rows].copy())
        residuals = projection.residualize(values[None].copy(), slice(None))
        return bool(residuals.std() <= _ITERATION_RESIDUAL * values.std())

    @property
    def leverage_unavailable_reason(self) -> str:
        if len(self.design.absorbed) > 1:
            return "leverage is not computed when more than one factor is absorbed"
        return ""

    @property
    def prediction_errors_unavailable_reason(self) -> str:
        if self.leverage_unavailable_reason or not self.options.cov_type.is_robust:
            return self.leverage_unavailable_reason
        return "robust standard errors are not computed for an absorbed effect"

    def predict_at_levels(
        self, rows: FloatArray, levels: Sequence[IntArray]
    ) -> tuple[FloatArray, FloatArray]:
        """Return the prediction and leverage of design `rows` at the absorbed `levels`.

        The prediction is NaN where the fitted rows do not identify it.
        """
        within, linear_map = self.basis.within, self.linear_map
        x = within.projection.residualize_at_levels(rows.T.copy(), levels).T
        zeros = np.zeros((within.source.width, len(x)))
        level_effects = -within.projection.residualize_at_levels(zeros, levels)[-1]
        is_estimable = linear_map.is_estimable(x) & within.demeaner.are_connected(levels)
        leverage = np.full(len(x), np.nan)
        if not self.leverage_unavailable_reason:
            leverage = linear_map.compute_leverage(x) + 1 / self.basis.fixed_effect.sizes[levels[0]]
        return np.where(is_estimable, linear_map.evaluate(x) + level_effects, np.nan), leverage
