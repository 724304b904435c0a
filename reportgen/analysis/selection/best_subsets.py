"""Best subsets regression by exhaustive search.

Terms are processed one at a time, vectorised over all subsets of the earlier terms. Each subset
holds the triangular factor of the remaining columns and the response. Including the first column
deletes a row and a column. Excluding it deletes the column, and Givens rotations restore the
triangular form. The factors shrink as their number doubles, so a million subsets cost about ten
million operations.
"""

import numpy as np
from scipy.linalg import qr

from reportgen.analysis.selection.candidates import CandidateTerms, build_candidate_terms
from reportgen.arrays import FloatArray, find_largest_indices
from reportgen.diagnostics.press import add_press_statistics, compute_submodel_press
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.models.base import FitStatistics
from reportgen.models.qr_model import HasSumsOfSquares

MAX_TERMS = 22
MAX_CELLS = 50_000_000
SUBSETS_PER_SIZE = 2


@immutable
class Subset:
    """A subset of the terms, with its fit statistics and Mallows' Cp."""

    terms: list[int]
    summary: FitStatistics
    cp: float


def find_best_subsets(model: HasSumsOfSquares) -> list[Subset]:
    """Return the `SUBSETS_PER_SIZE` best hierarchical subsets of each size for `model`."""
    candidates = build_candidate_terms(model)
    # Terms with many columns are processed first, while there are few triangular factors.
    order = sorted(
        candidates.prerequisites, key=lambda term: -len(candidates.get_column_groups([term])[0])
    )
    _check_size([len(group) for group in candidates.get_column_groups(order)])
    excess_sse = _compute_excess_sse(candidates, order)
    masks = np.arange(len(excess_sse))
    bit = {term: 1 << i for i, term in enumerate(order)}
    for term, prerequisites in candidates.prerequisites.items():
        if required_bits := sum(bit[other] for other in prerequisites):
            violates_hierarchy = (masks & bit[term] > 0) & (masks & required_bits != required_bits)
            excess_sse[violates_hierarchy] = np.inf
    sizes = np.bitwise_count(masks)
    best_terms = []
    for size in range(1, len(order) + 1):
        allowed = np.flatnonzero((sizes == size) & np.isfinite(excess_sse))
        for mask in allowed[find_largest_indices(-excess_sse[allowed], SUBSETS_PER_SIZE)]:
            best_terms.append(sorted(term for term in order if mask & bit[term]))
    if not best_terms:
        return []
    bases = [
        model.linear_map.subspaces.compute_span(candidates.get_columns(terms)).q
        for terms in best_terms
    ]
    widths = [basis.shape[1] for basis in bases]
    ranks = [width + model.parameters.absorbed_rank for width in widths]
    membership = np.repeat(np.eye(len(bases)), widths, axis=1)
    press = compute_submodel_press(model, np.hstack(bases), membership)
    subsets = []
    for terms, basis, rank, subset_press in zip(best_terms, bases, ranks, press, strict=True):
        sse = candidates.compute_sse(basis)
        summary = model.null_model.compute_fit_statistics(sse, rank)
        summary = add_press_statistics(summary, float(subset_press), model.null_model.sst)
        cp = sse / model.dispersion - model.n + 2 * rank
        subsets.append(Subset(terms, summary, cp))
    return subsets


def _check_size(widths: list[int]) -> None:
    cells = (2**i * (sum(widths[i:]) + 1) ** 2 for i in range(len(widths)))
    if len(widths) > MAX_TERMS or max(cells, default=0) > MAX_CELLS:
        raise ReportError(
            f"best subsets tries every combination, and takes at most {MAX_TERMS} terms (fewer "
            f"when many are factors); this model has {len(widths)} terms in {sum(widths)} columns. "
            "Use `selection`, or fewer terms."
        )


def _compute_excess_sse(candidates: CandidateTerms, order: list[int]) -> FloatArray:
    """Return each subset's error sum of squares minus that of the full model.

    Bit i of an index into the result is set if the subset includes the term `order[i]`.
    """
    model, columns = candidates.model, candidates.get_columns(order)
    augmented = np.column_stack([model.linear_map.subspaces.coordinates[:, columns], model.effects])
    square = np.vstack(
        [augmented, np.zeros((augmented.shape[1] - len(augmented), augmented.shape[1]))]
    )
    constant_count = len(model.basis.constant_columns)
    triangles = qr(square, mode="r")[0][constant_count:, constant_count:, None]
    for group in candidates.get_column_groups(order):
        excluded = included = triangles
        for column in group:
            excluded = _drop_first_column(excluded)
            reduced = included[1:, 1:]
            if (
                model.parameters.aliased_indices
            ):  # a column adds nothing to the subsets that already span it
                is_independent = np.abs(included[0, 0]) > 1e-11 * model.basis.triangle.norms[column]
                reduced = np.where(is_independent, reduced, _drop_first_column(included))
            included = reduced
        triangles = np.concatenate([excluded, included], axis=2)
    return np.asarray(triangles[0, 0] ** 2)


def _drop_first_column(triangles: FloatArray) -> FloatArray:
    """Delete the first column of each of `triangles`, and retriangularise by Givens rotations."""
    r = triangles[:, 1:].copy()
    for i in range(len(r) - 1):
        upper, lower = r[i, i:], r[i + 1, i:]
        norm = np.hypot(upper[0], lower[0])
        is_zero = norm == 0
        cosine, sine = (upper[0] + is_zero) / (norm + is_zero), lower[0] / (norm + is_zero)
        upper[:], lower[:] = cosine * upper + sine * lower, cosine * lower - sine * upper
    return r[:-1]
