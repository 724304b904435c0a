"""Log-linear models with absorbed factors, such as the Poisson models of trade flows."""

from collections.abc import Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Self

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.formula.design import Design
from reportgen.formula.sample import DropReason
from reportgen.immutable import immutable
from reportgen.models.base import Engine, Family
from reportgen.models.glm.absorbed_solver import AbsorbedSolver
from reportgen.models.glm.base import GLMFamily
from reportgen.models.glm.likelihoods import Likelihood
from reportgen.models.glm.working_fit import WorkingFit, check_cell_count, list_companions
from reportgen.models.linalg.basis import Basis
from reportgen.models.linalg.qr import ColumnSpace, compute_column_space
from reportgen.models.options import ModelOptions
from reportgen.models.parameters import ParameterIndex
from reportgen.models.within import (
    WithinBasis,
    WithinModel,
    check_within_basis,
    prepare_within_basis,
)


@immutable
class AbsorbedGLM(WithinModel, WorkingFit):
    """A maximum-likelihood fit with a log link, within the levels of the absorbed factors."""

    basis: WithinBasis
    unweighted_basis: WithinBasis
    solver: AbsorbedSolver
    _deviances: dict[tuple[int, ...], float] = field(default_factory=dict, init=False)

    @classmethod
    def fit(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design] = (),
    ) -> Self:
        """Fit `design` as `family` with `options`. The columns of `companions` end the triangle."""
        assert isinstance(family, GLMFamily)
        design = cls.drop_uninformative_rows(design)
        check_cell_count(design)
        companions = list_companions(design, options, companions)
        offset = np.zeros(len(design)) if design.offset is None else design.offset

        def build_basis(y: FloatArray, weights: FloatArray | None) -> WithinBasis:
            return prepare_within_basis(design.with_response(y, weights), companions)

        unweighted_basis = build_basis(np.zeros(len(design)), None)
        check_within_basis(unweighted_basis)
        solver = AbsorbedSolver(
            family.likelihood, design.absorbed, design.y, design.prior_weights, offset
        )
        columns = _build_orthonormal_columns(unweighted_basis, unweighted_basis.span)
        eta = solver.maximize_likelihood(columns, solver.start)
        del columns
        weights = solver.weights * family.likelihood.compute_information(eta)
        separated_mask = solver.find_perfect_fits(eta)
        if separated_mask.any():
            remaining = build_basis(eta - offset, np.where(separated_mask, 0, weights))
            separated_mask = _find_separated_rows(unweighted_basis, remaining, separated_mask)
        basis = build_basis(eta - offset, np.where(separated_mask, 0, weights))
        effects = basis.coordinates[:, -1]
        slopes = basis.solve_slopes(effects)
        return cls(
            family,
            design,
            options,
            basis,
            effects,
            slopes,
            unweighted_basis,
            eta,
            separated_mask,
            solver,
        )

    @classmethod
    def drop_uninformative_rows(cls, design: Design) -> Design:
        """Return `design` without its singletons, and without the levels that have only zeros.

        The effect of such a level is not finite, and its rows say nothing about the slopes.
        """
        causes: list[tuple[DropReason, str]] = [
            (reason, term.name)
            for reason in ("zero_level", "singleton")
            for term in design.formula.absorbed
        ]
        cause_indices = _find_uninformative_rows(design.absorbed, design.y != 0)
        if (is_kept := cause_indices < 0).all():
            return design
        if not is_kept.any():
            names = format_list((term.name for term in design.formula.absorbed), conjunction="or")
            raise ReportError(
                f"every row is in a level of {names} that has only zeros or one row, so nothing "
                "is left to fit. Absorb a factor with fewer levels."
            )
        sample = design.sample
        for index, (reason, name) in enumerate(causes):
            sample = sample.drop_rows(cause_indices == index, reason, name)
            cause_indices = cause_indices[cause_indices != index]
        return replace(design.filter_rows(is_kept), sample=sample.merge_dropped_rows())

    @property
    def likelihood(self) -> Likelihood:
        return self.solver.likelihood

    @property
    def engine(self) -> Engine:
        return Engine(
            "reportgen.absorbed_glm",
            self.estimator_name,
            "reportgen fitted the rows by Newton’s method. At each step the absorbed effects were "
            f"taken out of every column, {self.demeaning_method}.",
        )

    @property
    def drift_unavailable_reason(self) -> str:
        return f"the mean of a {self.label} model depends on absorbed effects, which are not stored"

    @cached_property
    def parameters(self) -> ParameterIndex:
        return self.add_absorbed_effects(super().parameters)

    @cached_property
    def limiting_coef(self) -> FloatArray:
        basis = prepare_within_basis(replace(self.basis.design, weights=None), ())
        return np.nan_to_num(
            basis.compute_coefficients(basis.solve_slopes(basis.coordinates[:, -1]))
        )

    @cached_property
    def deviance(self) -> float:
        return self.solver.compute_deviance(self.eta)

    def fit_submodel(self, columns: Sequence[int]) -> tuple[int, float]:
        """Return the rank and deviance of the factors with these `columns` of the triangle."""
        basis = self.unweighted_basis
        span = compute_column_space(basis.coordinates, basis.triangle.norms, sorted(columns))
        if len(span.columns) == basis.rank:
            return basis.rank, self.deviance
        if (key := tuple(span.columns)) not in self._deviances:
            eta = self.solver.maximize_likelihood(
                _build_orthonormal_columns(basis, span), self.solver.start
            )
            self._deviances[key] = self.solver.compute_deviance(eta)
        return len(key), self._deviances[key]


def _build_orthonormal_columns(basis: WithinBasis, span: ColumnSpace) -> FloatArray:
    """Return the demeaned columns of `basis` that `span` keeps, orthonormal and transposed."""
    columns = np.empty((len(span.columns), len(basis.design)))
    if span.columns:
        for rows, block in basis.full_source.iter_blocks(basis.shift):
            columns[:, rows] = span.to_orthonormal(block[span.columns])
    return columns


def _find_separated_rows(
    unweighted_basis: Basis, remaining_basis: Basis, perfect_mask: BoolArray
) -> BoolArray:
    """Return the rows of `perfect_mask` that a coefficient with no finite estimate fits.

    `remaining_basis` is `unweighted_basis` at the working weights, without those rows.
    """
    if not remaining_basis.rank:
        design = unweighted_basis.design
        names = format_list(term.name for term in design.formula.terms)
        raise ReportError(
            f"within the absorbed levels, {names} only sets apart rows in which "
            f"{design.formula.response.name} is 0 (separation), so no coefficient has a finite "
            "estimate. Add another predictor, or absorb fewer factors."
        )
    separated_mask = np.zeros(len(perfect_mask), bool)
    if remaining_basis.rank < unweighted_basis.rank:
        row_indices = np.flatnonzero(perfect_mask)
        rows = remaining_basis.get_rows(row_indices)
        separated_mask[row_indices] = ~remaining_basis.is_estimable(rows)
    return separated_mask


def _find_uninformative_rows(factors: Sequence[IntArray], is_nonzero: BoolArray) -> IntArray:
    """Return for each row why it is dropped, or -1. Dropping one row can expose another.

    The value is the index among `factors` of a level in which no row `is_nonzero`, or that index
    plus the number of factors for a level of one row.
    """
    causes = np.full(len(is_nonzero), -1)
    checks = [(codes, is_nonzero, 0) for codes in factors]
    checks += [(codes, np.ones_like(is_nonzero), 1) for codes in factors]
    has_changed = True
    while has_changed:
        has_changed = False
        for index, (codes, is_counted, max_count) in enumerate(checks):
            is_kept = causes < 0
            is_uninformative = np.bincount(codes, is_kept & is_counted) <= max_count
            if is_uninformative.any() and (is_dropped := is_kept & is_uninformative[codes]).any():
                causes[is_dropped], has_changed = index, True
    return causes
