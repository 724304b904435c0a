"""The variance of predictions that use both the coefficients and the conditional modes."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from reportgen.arrays import FloatArray, IntArray, iter_row_blocks
from reportgen.models.mixed.estimation import Profile
from reportgen.models.mixed.groupings import build_sparse_rows


def compute_prediction_variances(
    profile: Profile, fixed: FloatArray, codes: Sequence[IntArray], columns: Sequence[FloatArray]
) -> FloatArray:
    """Return w′A⁻¹w for each new row w, where A is the matrix of the mixed-model equations.

    Each row goes through the same elimination as the cross-products in `profile`.

    Args:
        profile: The estimates.
        fixed: The rows in the orthonormal basis.
        codes: For each grouping, each row's group, or -1 for a new one.
        columns: For each grouping, each row's standardised columns; 0 for a new group.
    """
    elimination, codes = profile.elimination, list(codes)
    products, nested_count = elimination.products, len(elimination.steps)
    rows = np.hstack([*columns[:nested_count], fixed])
    variances = np.zeros(len(fixed))
    for i, (level, step) in enumerate(zip(products.nested, elimination.steps, strict=True)):
        inner, rows = np.hsplit(rows, [level.grouping.width])
        solved = np.einsum("nij,nj->ni", step.inverse[codes[i]], inner)
        variances += np.einsum("ni,ni->n", solved, inner)
        rows = rows - np.einsum("nij,ni->nj", step.outer[codes[i], :, :-1], solved)
        for j, parent_codes in enumerate(level.parent_codes, i + 1):
            codes[j] = np.where(codes[i] >= 0, parent_codes[codes[i]], codes[j])
    if (crossed := products.crossed) and (crossed_step := elimination.crossed_step):
        solved_rows, *parts = (
            build_sparse_rows(group_codes.clip(0), values, grouping.group_count)
            for grouping, group_codes, values in zip(
                products.groupings, codes, [solved, *columns[1:]], strict=True
            )
        )
        crossed_rows = sparse.hstack(parts, format="csr")
        for block in iter_row_blocks(len(rows), len(crossed.inner)):
            reduced = crossed_rows[block] - solved_rows[block] @ crossed.with_nested
            product = reduced @ crossed_step.inverse
            variances[block] += reduced.multiply(product).sum(axis=1)
            rows[block] -= product @ crossed_step.outer[:, :-1]
    return np.asarray(variances + np.einsum("ij,ij->i", rows @ profile.covariance, rows))
