"""Generalised linear models whose every term has coefficients, fitted by statsmodels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from statsmodels.genmod.generalized_linear_model import GLM, GLMResults, GLMResultsWrapper

from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Engine, Family
from reportgen.models.capabilities import (
    HasRowLikelihood,
    HasStatsmodelsResults,
    ParameterDraw,
    RowLikelihood,
)
from reportgen.models.glm.base import GLMFamily
from reportgen.models.glm.engine import fit_with_statsmodels
from reportgen.models.glm.likelihoods import Likelihood
from reportgen.models.glm.newton import NewtonSolution, NewtonSolver
from reportgen.models.glm.separation import find_separated_rows
from reportgen.models.glm.submodels import compute_submodel_deviances
from reportgen.models.glm.working_fit import WorkingFit, check_cell_count, list_companions
from reportgen.models.linalg.basis import Basis, prepare_basis
from reportgen.models.linalg.subspaces import Subspaces
from reportgen.models.options import ModelOptions
from reportgen.models.statsmodels_export import attach_robust_covariance, build_export_frames

_MIN_BATCH_SIZE = 8  # submodels


@immutable
class GeneralizedLinearModel(WorkingFit, HasRowLikelihood, HasStatsmodelsResults):
    """A maximum-likelihood fit of events, counts or amounts."""

    solver: NewtonSolver
    optimum: NewtonSolution  # in the coordinates of `unweighted_basis`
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
        check_cell_count(design)
        basis = _build_working_basis(design, options, companions, np.zeros(len(design)), None)
        solver = NewtonSolver.from_design(family.likelihood, design, basis)
        solver, start = cls.find_start(solver)
        maximize = partial(fit_with_statsmodels, solver, start)
        return cls._from_start(family, design, options, companions, basis, solver, start, maximize)

    @classmethod
    def find_start(cls, solver: NewtonSolver) -> tuple[NewtonSolver, NewtonSolution]:
        """Return `solver`, with any dispersion parameter estimated, and the starting values."""
        return solver, solver.find_start()

    @classmethod
    def _from_start(
        cls,
        family: Family,
        design: Design,
        options: ModelOptions,
        companions: Sequence[Design],
        unweighted_basis: Basis,
        solver: NewtonSolver,
        start: NewtonSolution,
        maximize: Callable[[BoolArray], NewtonSolution],
    ) -> Self:
        """Complete the fit. `maximize` makes the reported fit, given a mask of separated rows."""

        def build_basis(point: NewtonSolution, excluded_mask: BoolArray) -> Basis:
            weights = solver.weights * solver.likelihood.compute_information(point.eta)
            weights[excluded_mask] = 0
            y = point.eta - solver.offset
            return _build_working_basis(design, options, companions, y, weights)

        perfect_mask = solver.find_perfect_fits(start)
        separated_mask = find_separated_rows(
            unweighted_basis, solver, perfect_mask, lambda mask: build_basis(start, mask)
        )
        optimum = maximize(separated_mask)
        basis = build_basis(optimum, separated_mask)
        effects = basis.coordinates[:, -1]
        return cls(
            family,
            design,
            options,
            basis,
            effects,
            basis.solve_slopes(effects),
            unweighted_basis,
            optimum.eta,
            separated_mask,
            solver,
            optimum,
        )

    def refit_without_rows(self, row_indices: IntArray) -> Self:
        """Refit without `row_indices`, starting from this fit and reusing its columns."""
        if self.parameters.nonfinite_indices:
            return super().refit_without_rows(row_indices)
        row_mask = np.ones(self.n, bool)
        row_mask[row_indices] = False
        basis = self.unweighted_basis
        basis = replace(basis, design=basis.design.filter_rows(row_mask), split=None)
        start = self.solver.fit_without_rows(row_indices, self.optimum)

        def maximize(separated_mask: BoolArray) -> NewtonSolution:
            # A weight of 0 removes a row without a copy of the columns.
            full_mask = np.zeros(self.n, bool)
            full_mask[row_mask] = separated_mask
            optimum = fit_with_statsmodels(self.solver.ignore_rows(row_indices), start, full_mask)
            return replace(optimum, eta=optimum.eta[row_mask])

        return self._from_start(
            self.family,
            self.design.filter_rows(row_mask),
            self.options,
            (),
            basis,
            self.solver.select_rows(row_mask),
            replace(start, eta=start.eta[row_mask]),
            maximize,
        )

    @property
    def likelihood(self) -> Likelihood:
        return self.solver.likelihood

    @property
    def engine(self) -> Engine:
        return Engine(
            "statsmodels.GLM",
            self.estimator_name,
            "statsmodels fitted the rows by Newton’s method, on columns made orthonormal by a QR "
            "decomposition, from starting values that reportgen computed.",
        )

    @cached_property
    def limiting_coef(self) -> FloatArray:
        basis = self.unweighted_basis
        return np.nan_to_num(basis.compute_coefficients(basis.solve_slopes(self.optimum.effects)))

    @property
    def deviance(self) -> float:
        return self.optimum.deviance

    def build_row_likelihood(self, draw: ParameterDraw) -> RowLikelihood:
        """Return each row's deviance over minus twice the dispersion of `draw`."""
        y, factors = self.solver.y, self.solver.weights / (-2 * draw.dispersion)
        return lambda rows, eta: factors[rows] * self.likelihood.compute_deviances(y[rows], eta)

    def fit_submodel(self, columns: Sequence[int]) -> tuple[int, float]:
        """Return the rank and deviance of the model of these `columns` of the triangle."""
        key, basis = tuple(sorted(columns)), self.unweighted_basis
        if key in self._deviances:
            return len(key), self._deviances[key]
        is_full_model = list(key) == basis.span.columns
        span = basis.span if is_full_model else self._unweighted_subspaces.compute_span(key)
        if len(span.columns) == basis.rank:
            return basis.rank, self.deviance
        if (key := tuple(span.columns)) not in self._deviances:
            if key == (0,):
                self._deviances[key] = self.solver.fit_constant().deviance
            else:
                self._deviances[key] = self.solver.fit_subspace(span.q, self.optimum).deviance
        return len(key), self._deviances[key]

    def prefit_submodels(self, column_sets: Iterable[Sequence[int]]) -> None:
        """Fit the models of `column_sets` together, if they are many and this one has full rank."""
        all_columns = set(range(self.design.width + 1))
        if self.basis.rank < len(all_columns):
            return
        subsets = (s for s in map(set, column_sets) if {0} < s < all_columns)
        keys = sorted({tuple(sorted(subset)) for subset in subsets} - self._deviances.keys())
        if len(keys) < _MIN_BATCH_SIZE:
            return
        dropped_columns = [sorted(all_columns.difference(key)) for key in keys]
        restrictions = self.linear_map.subspaces.find_lost_directions(
            sorted(all_columns), dropped_columns
        )
        deviances = compute_submodel_deviances(self, restrictions)
        for index in np.flatnonzero(np.isfinite(deviances)):
            self._deviances[keys[index]] = float(deviances[index])

    @cached_property
    def _unweighted_subspaces(self) -> Subspaces:
        basis = self.unweighted_basis
        coordinates = basis.coordinates
        if self.parameters.mixture_terms:
            coordinates = basis.span.q.T @ basis.triangle.unshifted
        return Subspaces(coordinates, basis.triangle.norms, self.optimum.effects)

    def to_statsmodels(self, vcov: FloatArray, test_df: float | None) -> Any:
        """Return GLM results, which under robust errors carry `vcov` and `test_df`."""
        if self.parameters.nonfinite_indices:
            raise ReportError(
                "some rows are predicted perfectly, and statsmodels cannot hold a coefficient "
                "with no finite estimate. Leave those rows out with `where`."
            )
        design = self.design
        y, x = build_export_frames(self, design.y, design.build_matrix(slice(0, self.n)))
        counts = y if design.trials is None else y.to_frame().assign(others=design.trials - y)
        family = self.likelihood.build_statsmodels_family()
        glm = GLM(counts, x, family, design.offset, var_weights=design.weights)
        # Set what `fit` would, but from the basis: on raw columns `fit` can stop short.
        glm.df_model, glm.df_resid = self.parameters.rank - 1, self.df_residual
        glm.mu, glm.weights, glm.scale = self.mean, self.working_weights, self.dispersion
        finite_mask = np.isfinite(self.coef)
        loadings = self.basis.loadings[finite_mask]
        results = GLMResults(
            glm,
            self.coef[finite_mask],
            loadings @ loadings.T,
            self.dispersion,
            use_t=self.test_df is not None,
        )
        results.method, results.converged = "IRLS", True
        results.fit_history, results.mle_settings = {"iteration": 0}, {}
        return GLMResultsWrapper(attach_robust_covariance(results, self, vcov, test_df))


def _build_working_basis(
    design: Design,
    options: ModelOptions,
    companions: Sequence[Design],
    y: FloatArray,
    weights: FloatArray | None,
) -> Basis:
    companions = list_companions(design, options, companions)
    working_design = replace(design, y=y, weights=weights, offset=None)
    return prepare_basis(working_design, companions, is_working=True)
