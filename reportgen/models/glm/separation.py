"""Separation: rows that a model predicts perfectly, which leave coefficients with no estimate.

If no one in the west ward fell ill, the likelihood rises without bound as that ward's coefficient
falls. In the limit its rows have a working weight of 0. Without them the ward's column is all
zeros, and so is aliased, and the usual test of estimability identifies the finite coefficients.
"""

from collections.abc import Callable

import numpy as np

from reportgen.arrays import BoolArray, iter_row_blocks
from reportgen.errors import ReportError
from reportgen.formatting import format_list
from reportgen.models.glm.newton import NewtonSolver
from reportgen.models.linalg.basis import Basis
from reportgen.models.linalg.subspaces import Subspaces


def find_separated_rows(
    unweighted_basis: Basis,
    solver: NewtonSolver,
    perfect_mask: BoolArray,
    build_basis_without: Callable[[BoolArray], Basis],
) -> BoolArray:
    """Return the rows of `perfect_mask` whose fit the other rows do not determine.

    `build_basis_without` returns the working basis without the rows of a mask, for comparison with
    `unweighted_basis`. If every row is fitted perfectly, `solver` finds the terms to name in the
    error.
    """
    if perfect_mask.all():
        raise _build_complete_separation_error(unweighted_basis, solver)
    separated = np.zeros(len(perfect_mask), bool)
    if (
        perfect_mask.any()
        and (remaining_basis := build_basis_without(perfect_mask)).rank < unweighted_basis.rank
    ):
        row_indices = np.flatnonzero(perfect_mask)
        for part in iter_row_blocks(len(row_indices), unweighted_basis.design.width):
            separated[row_indices[part]] = ~remaining_basis.is_estimable(
                unweighted_basis.design.build_matrix(row_indices[part])
            )
    return separated


def _build_complete_separation_error(unweighted_basis: Basis, solver: NewtonSolver) -> ReportError:
    """Return an error that names a minimal set of terms that separates every row."""
    design, needed = (
        unweighted_basis.design,
        list(range(len(unweighted_basis.design.formula.terms))),
    )
    space = Subspaces(
        unweighted_basis.coordinates,
        unweighted_basis.triangle.norms,
        np.zeros(unweighted_basis.rank),
    )
    sampled_solver = solver.sample_rows()
    for term in reversed(range(len(needed))):
        columns = (c for i in needed if i != term for c in design.coding.term_columns[i])
        reduced_solver = sampled_solver.restrict(
            space.compute_span([*unweighted_basis.constant_columns, *columns]).q
        )
        if reduced_solver.find_perfect_fits(
            reduced_solver.maximize_likelihood(np.zeros(reduced_solver.columns.count))
        ).all():
            needed.remove(term)
    names = format_list(design.formula.terms[i].name for i in needed) or "the offset"
    return ReportError(
        f"{names} {'together predict' if len(needed) > 1 else 'predicts'} "
        f"{design.formula.response.name} perfectly in every row (complete separation), so no "
        f"coefficient has a finite estimate. Remove {'one of them' if len(needed) > 1 else 'it'}, "
        "above all if it follows from the response, or add rows."
    )
