"""The effects that become inestimable when one cluster is left out.

If some combination of the design's columns is zero outside one cluster, the residuals of that
cluster are orthogonal to it. A clustered covariance then omits that cluster's noise, and its
standard error is far too small.

Let U be the orthonormal basis of the design, and V its rows in one cluster. Without that cluster
the cross-product matrix is I − V′V, so the lost directions are the eigenvectors of V′V whose
eigenvalue is 1. A quantity stays estimable if its loadings are orthogonal to them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reportgen.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compress_codes,
    iter_row_blocks,
)
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.linalg.basis import Basis, prepare_basis
from reportgen.models.linalg.demeaning import Demeaner, FixedEffect
from reportgen.models.linear_map import depends_on_directions
from reportgen.models.qr_model import QRModel

_EIGENVALUE_TOLERANCE = 1e-10
# The eigenvalue bound is exact for one factor. Several absorbed factors get this safety factor.
_ABSORBED_MARGIN = 0.5


@immutable
class SingleClusterEffects:
    """What a model cannot estimate without one of its clusters."""

    terms: Sequence[int] = ()  # those with such a coefficient
    directions: FloatArray | None = None  # among the linear map's effects, if they are in a basis


def find_single_cluster_effects(
    model: FittedModel, clusterings: Sequence[IntArray]
) -> SingleClusterEffects:
    """Return the effects of `model` that rest on one cluster of any of `clusterings`.

    For a model without a basis, its design with a constant gives the terms, but no directions.
    """
    if not clusterings:
        return SingleClusterEffects()
    if isinstance(model, QRModel):
        basis = model.basis
    else:
        formula = replace(model.design.formula, intercept=True, absorbed=())
        basis = prepare_basis(replace(model.design, formula=formula), is_working=True)
    directions = np.hstack([_find_lost_directions(basis, codes) for codes in clusterings])
    is_affected = depends_on_directions(basis.loadings, directions)
    groups = basis.design.term_coefficients
    terms = [term for term, indices in enumerate(groups) if is_affected[indices].any()]
    return SingleClusterEffects(terms, directions if isinstance(model, QRModel) else None)


def _find_lost_directions(basis: Basis, clusters: IntArray) -> FloatArray:
    """Return, as unit columns, the directions in `basis` that only one cluster identifies.

    `clusters` has each fitted row's cluster code.
    """
    design, split = basis.design, basis.split
    directions: list[FloatArray] = [np.zeros((basis.rank, 0))]
    if split:
        factors, blocks = [split.fixed_effect], basis.iter_within_blocks()
        dummies = basis.split_rotation
        is_lost = _find_nested_levels(factors[0], clusters) & (factors[0].total_weights > 0)
        directions.append(dummies[:, np.flatnonzero(is_lost)])
    else:
        factors = [FixedEffect(codes, design.weights) for codes in design.absorbed]
        blocks = basis.iter_orthonormal_blocks()
    leverage = np.concatenate([np.einsum("ij,ij->j", u, u) for _, u in blocks])
    # By Weyl's inequality, the other columns must supply the part of 1 that the factors do not.
    thresholds = 1 - _compute_largest_shares(factors, clusters) - _EIGENVALUE_TOLERANCE
    if len(factors) > 1:
        thresholds *= _ABSORBED_MARGIN
    for cluster in np.flatnonzero(np.bincount(clusters, leverage) >= thresholds):
        is_inside = clusters == cluster
        eigenvalues, eigenvectors = _decompose_rows(basis, np.flatnonzero(is_inside))
        if not design.absorbed:
            directions.append(eigenvectors[:, eigenvalues > 1 - _EIGENVALUE_TOLERANCE])
        elif eigenvalues.max() >= thresholds[cluster]:
            directions.append(_find_absorbed_directions(basis, np.flatnonzero(~is_inside)))
    return np.hstack(directions)


def _find_nested_levels(factor: FixedEffect, clusters: IntArray) -> BoolArray:
    """Return a mask of the levels of `factor` whose rows all lie in one of `clusters`."""
    is_elsewhere = clusters != clusters[factor.first_rows][factor.codes]
    return np.asarray(np.bincount(factor.codes, is_elsewhere) == 0)


def _compute_largest_shares(factors: list[FixedEffect], clusters: IntArray) -> FloatArray:
    """Return each cluster's largest share of the weight of a level that spans several clusters."""
    largest = np.zeros(clusters.max() + 1)
    for factor in factors:
        is_shared = ~_find_nested_levels(factor, clusters)[factor.codes]
        if is_shared.any():
            from scipy.sparse import csr_array  # slow to import, and seldom needed

            # The conversion to rows sums the entries of each cluster and level.
            shares = csr_array((factor.leverage * is_shared, (clusters, factor.codes)))
            np.maximum(largest, shares.max(axis=1).toarray().ravel(), out=largest)
    return largest


def _iter_basis_rows(basis: Basis, row_indices: IntArray) -> Iterator[FloatArray]:
    """Yield the rows of U at `row_indices`, in blocks."""
    weights = basis.design.weights
    for block in iter_row_blocks(len(row_indices), basis.rank):
        rows = row_indices[block]
        loadings = basis.compute_loadings(basis.get_rows(rows))
        yield loadings if weights is None else loadings * np.sqrt(weights[rows, None])


def _decompose_rows(basis: Basis, row_indices: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the eigenvalues and eigenvectors of V′V, where V is the rows of U at `row_indices`."""
    blocks = _iter_basis_rows(basis, row_indices)
    if len(row_indices) < basis.rank:
        _, singular_values, vectors = np.linalg.svd(np.vstack(list(blocks)), full_matrices=False)
        return singular_values**2, vectors.T
    return np.linalg.eigh(np.asarray(sum(block.T @ block for block in blocks)))


def _find_absorbed_directions(basis: Basis, row_indices: IntArray) -> FloatArray:
    """Return the directions in `basis` that the absorbed factors span on `row_indices`."""
    design = basis.design
    weights = None if design.weights is None else design.weights[row_indices]

    def build_columns(block: slice) -> FloatArray:
        return basis.compute_loadings(basis.get_rows(row_indices[block])).T

    factors = [FixedEffect(compress_codes(c[row_indices]), weights) for c in design.absorbed]
    projection = Demeaner(factors).project(build_columns)
    cross_products = np.zeros((basis.rank, basis.rank))
    for block in iter_row_blocks(len(row_indices), basis.rank):
        columns = projection.residualize(build_columns(block), block)
        cross_products += (columns if weights is None else columns * weights[block]) @ columns.T
    eigenvalues, eigenvectors = np.linalg.eigh(cross_products)
    return np.asarray(eigenvectors[:, eigenvalues < _EIGENVALUE_TOLERANCE])
