"""Removal of terms from a least-squares submodel without a new QR factorisation.

For the columns X = QR, the rows of R⁻¹Q′ form the dual basis. Each dual vector is orthogonal to
every other column, so it is the direction that the span loses when its column is removed.
Projecting that direction out of the other dual vectors gives the dual basis of the reduced model.
For p columns this costs O(p²), and a new QR costs O(p³).
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from reportgen.analysis.selection.candidates import CandidateTerms
from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.inference.covariance import Covariance
from reportgen.inference.estimates import JointTest
from reportgen.models.capabilities import Scores

# Cancellation costs a dual vector one digit for each factor of 10 by which its norm shrinks.
# Beyond this factor, the submodel is refactorised.
_MAX_SHRINKAGE = 1e3
_DEPENDENCY_TOLERANCE = 1e-10


@immutable
class RowArrays:
    """A submodel's arrays over the data rows, which only robust tests need."""

    residuals: FloatArray  # weighted
    leverage: FloatArray
    duals: FloatArray


@immutable
class Submodel:
    """A least-squares fit of a subset of the candidate terms, stored as its dual basis."""

    candidates: CandidateTerms
    terms: list[int]
    sse: float
    columns: list[int]  # indices of the non-aliased columns
    duals: FloatArray  # one row for each of `columns`
    initial_norms: FloatArray  # norms of `duals` at the last factorisation
    # Terms in a linear dependency with an aliased column. The dual update is invalid for them.
    collinear_terms: frozenset[int]
    row_arrays: RowArrays | None

    @classmethod
    def from_terms(cls, candidates: CandidateTerms, terms: list[int]) -> "Submodel":
        """Factorise the submodel that has the given `terms` of `candidates`."""
        model, columns = candidates.model, candidates.get_columns(terms)
        space, effects = model.linear_map.subspaces, model.effects
        span = space.compute_span(columns)
        duals = span.r_inverse @ span.q.T
        aliased = sorted(set(columns) - set(span.columns))
        contributions = (
            np.abs(duals @ space.coordinates[:, aliased]) * np.linalg.norm(span.r, axis=0)[:, None]
        )
        aliased_norms = np.linalg.norm(space.coordinates[:, aliased], axis=0)
        is_dependency = (contributions > _DEPENDENCY_TOLERANCE * aliased_norms).any(1)
        collinear_columns = {*aliased, *np.array(span.columns, int)[is_dependency].tolist()}
        groups = zip(terms, candidates.get_column_groups(terms), strict=True)
        collinear_terms = frozenset(
            term for term, group in groups if collinear_columns.intersection(group)
        )
        row_arrays = None
        if candidates.sandwich:
            row_basis = span.q.T @ candidates.basis
            residuals = (
                model.pearson_residuals + (effects - span.q @ (effects @ span.q)) @ candidates.basis
            )
            leverage = model.absorbed_leverage + np.einsum("ij,ij->j", row_basis, row_basis)
            row_arrays = RowArrays(residuals, leverage, span.r_inverse @ row_basis)
        sse = candidates.compute_sse(span.q)
        return cls(
            candidates,
            terms,
            sse,
            span.columns,
            duals,
            _compute_row_norms(duals),
            collinear_terms,
            row_arrays,
        )

    @property
    def rank(self) -> int:
        return len(self.columns) + self.candidates.model.parameters.absorbed_rank

    @cached_property
    def _dual_norms(self) -> FloatArray:
        return _compute_row_norms(self.duals)

    @cached_property
    def _column_indices(self) -> dict[int, int]:
        return {column: i for i, column in enumerate(self.columns)}

    def _get_dual_indices(self, term: int) -> list[int]:
        return [
            self._column_indices[column] for column in self.candidates.get_column_groups([term])[0]
        ]

    def remove_term(self, term: int) -> "Submodel":
        """Return the submodel without `term`, refactorising only if an update is inaccurate."""
        terms = [other for other in self.terms if other != term]
        if term in self.collinear_terms or not terms:
            return self.from_terms(self.candidates, terms)
        directions, row_directions = self._compute_term_directions(term)
        remaining = np.delete(np.arange(len(self.columns)), self._get_dual_indices(term))
        overlap = (self.duals @ directions)[remaining]
        projections = self.candidates.model.effects @ directions
        row_arrays = self.row_arrays and RowArrays(
            self.row_arrays.residuals + projections @ row_directions,
            self.row_arrays.leverage - np.sum(row_directions * row_directions, axis=0),
            _subtract_product(self.row_arrays.duals[remaining], overlap, row_directions),
        )
        reduced = Submodel(
            self.candidates,
            terms,
            self.sse + float(projections @ projections),
            [self.columns[i] for i in remaining.tolist()],
            _subtract_product(self.duals[remaining], overlap, directions.T),
            self.initial_norms[remaining],
            self.collinear_terms,
            row_arrays,
        )
        has_lost_precision = (reduced._dual_norms * _MAX_SHRINKAGE < reduced.initial_norms).any()
        return self.from_terms(self.candidates, terms) if has_lost_precision else reduced

    def _compute_term_directions(self, term: int) -> tuple[FloatArray, FloatArray]:
        """Return the orthonormal directions that the span loses without `term`.

        The second array holds those directions over the data rows, and is empty unless tests are
        robust.
        """
        candidates, empty = self.candidates, np.zeros((0, 0))
        if term in self.collinear_terms:
            other_columns = candidates.get_columns([other for other in self.terms if other != term])
            directions = candidates.model.linear_map.subspaces.find_added_directions(
                other_columns, candidates.get_column_groups([term])[0]
            )
            return directions, (directions.T @ candidates.basis if self.row_arrays else empty)
        indices = self._get_dual_indices(term)
        directions, r = np.linalg.qr(self.duals[indices].T)
        if not self.row_arrays:
            return directions, empty
        return directions, np.linalg.inv(r).T @ self.row_arrays.duals[indices]

    def iter_removal_candidates(
        self, terms: list[int], by_test: bool
    ) -> Iterator[tuple[int, FloatArray, JointTest]]:
        """Yield each of `terms` that could be the best to remove, with its directions and test.

        Single-column terms are ranked in one vectorised step: by test statistic if `by_test`,
        otherwise by the increase in the error sum of squares. Multi-column and collinear terms are
        all yielded.
        """
        single_column_terms = {}
        for term, group in zip(terms, self.candidates.get_column_groups(terms), strict=True):
            if len(group) == 1 and term not in self.collinear_terms:
                single_column_terms[self._column_indices[group[0]]] = term
            else:
                yield term, *self._test_term(term)
        variances = self._dual_norms**2
        if (
            by_test
            and single_column_terms
            and (row_arrays := self.row_arrays)
            and (sandwich := self.candidates.sandwich)
        ):
            parts = sandwich.iter_meat_parts(
                Scores([(slice(None), row_arrays.duals)], row_arrays.residuals), row_arrays.leverage
            )
            variances = np.asarray(
                sum(sign * _compute_row_norms(part) ** 2 for sign, part in parts)
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = ((self.duals @ self.candidates.model.effects) ** 2 / variances).tolist()
        for i in sorted((i for i in single_column_terms if scores[i] >= 0), key=scores.__getitem__):
            directions, test = self._test_term(single_column_terms[i])
            yield single_column_terms[i], directions, test
            if not (by_test and np.isnan(test.statistic)):
                return

    def _test_term(self, term: int) -> tuple[FloatArray, JointTest]:
        model = self.candidates.model
        directions, row_directions = self._compute_term_directions(term)
        df, projections = model.n - self.rank, model.effects @ directions
        covariance = Covariance(self.sse / df, df)
        if (
            (row_arrays := self.row_arrays)
            and (sandwich := self.candidates.sandwich)
            and len(projections)
        ):
            scores = Scores([(slice(None), row_directions)], row_arrays.residuals)
            covariance = sandwich.compute_covariance(scores, row_arrays.leverage, self.rank)
        return directions, covariance.test(np.eye(len(projections)), projections)


def _compute_row_norms(rows: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def _subtract_product(matrix: FloatArray, left: FloatArray, right: FloatArray) -> FloatArray:
    """Compute `matrix - left @ right` in place."""
    return np.asarray(blas.dgemm(-1.0, right.T, left.T, 1.0, matrix.T, overwrite_c=True).T)
