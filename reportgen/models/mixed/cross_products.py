"""The sums over the rows from which a linear mixed model's likelihood is computed.

The fixed columns are [U e]: the orthonormal basis of the design, and the least-squares residuals
scaled to a mean square of 1. Generalised least squares on them corrects the least-squares fit.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from reportgen.arrays import FloatArray, IntArray, add_by_level
from reportgen.immutable import immutable
from reportgen.models.linalg.basis import Basis
from reportgen.models.mixed.groupings import Grouping


@immutable
class NestedProducts:
    """The cross-products of a grouping whose groups are eliminated independently.

    Attributes:
        products: groups × k × m. Its columns are the group's own effects, those of the group that
            contains it in each outer grouping, and the fixed columns.
        parent_codes: For each outer grouping, the group that contains each group.
    """

    grouping: Grouping
    products: FloatArray
    parent_codes: Sequence[IntArray]


@immutable
class CrossedProducts:
    """The cross-products of the q effects of the groupings that are eliminated as one matrix."""

    groupings: Sequence[Grouping]
    inner: FloatArray  # q × q
    with_fixed: FloatArray  # q × fixed columns
    with_nested: sparse.csr_array  # the effects of the one nested grouping × q


@immutable
class CrossProducts:
    """All the cross-products of one design. Those of the fixed columns are diag(1, ..., 1, n)."""

    row_count: int
    rank: int
    nested: Sequence[NestedProducts]
    crossed: CrossedProducts | None

    @property
    def groupings(self) -> list[Grouping]:
        crossed = self.crossed.groupings if self.crossed else ()
        return [*(level.grouping for level in self.nested), *crossed]


def compute_cross_products(
    basis: Basis, residuals: FloatArray, nested: Sequence[Grouping], crossed: Sequence[Grouping]
) -> CrossProducts:
    """Sum the products of `basis`, `residuals`, and the `nested` and `crossed` groupings."""
    groupings = [*nested, *crossed]
    totals = [np.zeros((g.width, basis.rank + 1, g.group_count)) for g in groupings]
    for rows, block in basis.iter_orthonormal_blocks():
        fixed = np.vstack([block, residuals[rows]])
        for grouping, total in zip(groupings, totals, strict=True):
            for column, column_total in zip(grouping.columns, total, strict=True):
                add_by_level(column_total, grouping.codes[rows], fixed * column[rows])
    with_fixed = [total.transpose(2, 0, 1) for total in totals]
    levels = []
    for i, grouping in enumerate(nested):
        parts = [grouping.sum_products(other.columns) for other in nested[i:]]
        parent_codes = [grouping.find_parent_codes(parent) for parent in nested[i + 1 :]]
        products = np.ascontiguousarray(np.concatenate([*parts, with_fixed[i]], axis=2))
        levels.append(NestedProducts(grouping, products, parent_codes))
    crossed_products = None
    if crossed:
        z = sparse.hstack([grouping.build_sparse_matrix() for grouping in crossed], format="csr")
        crossed_products = CrossedProducts(
            crossed,
            (z.T @ z).toarray(),
            np.vstack([part.reshape(-1, basis.rank + 1) for part in with_fixed[len(nested) :]]),
            sparse.csr_array(nested[0].build_sparse_matrix().T @ z),
        )
    return CrossProducts(len(residuals), basis.rank, levels, crossed_products)
