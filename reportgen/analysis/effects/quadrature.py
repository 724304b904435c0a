"""Weighted sums over the rows of a smooth function of their linear predictor η.

A curve or a large factor needs such a sum at many shifts of η. Cubic interpolation on a fine grid
moves the rows' weights to a few thousand nodes, so the function is evaluated only there.
"""

from collections.abc import Iterable

import numpy as np

from reportgen.analysis.effects.columns import ColumnBlock, RowWeights, sum_block_rows
from reportgen.arrays import FloatArray, compress_codes, iter_row_blocks
from reportgen.immutable import immutable

_NODES_PER_UNIT = 128  # the error is under 1e-10 times the function's fourth derivative
_STENCIL = np.arange(-1, 3)
_LAGRANGE_COEFFICIENTS = np.linalg.inv(np.vander(_STENCIL, increasing=True))
# Interpolation costs about as much as this many evaluations for each row, plus a fixed cost.
_COST_PER_ROW, _FIXED_COST = 4, 100_000


@immutable
class Quadrature:
    """Values of η and their weights, which stand for the rows in a weighted sum.

    `row_weights` divides each node's weight among the rows. It is None if the nodes are the rows.
    """

    nodes: FloatArray
    weights: FloatArray
    row_weights: "RowWeights | None" = None

    def sum_rows(
        self, multipliers: FloatArray, blocks: Iterable[ColumnBlock], width: int
    ) -> FloatArray:
        """Return weighted sums of the rows of `blocks`, in a design of `width` columns.

        Each row of `multipliers` gives one sum, and has a further weight for each node.
        """
        if self.row_weights is None:
            return sum_block_rows(blocks, multipliers * self.weights, width)
        return multipliers @ sum_block_rows(blocks, self.row_weights, width)


def build_quadrature(eta: FloatArray, weights: FloatArray, shift_count: int) -> Quadrature:
    """Return the cheaper quadrature for `shift_count` sums over rows with `eta` and `weights`."""
    if (shift_count - _COST_PER_ROW) * len(eta) <= _FIXED_COST or not np.isfinite(eta).all():
        return Quadrature(eta, weights)
    from scipy.sparse import csc_array  # a linear model starts sooner without it

    origin, stencil_size = eta.min(), len(_STENCIL)
    fractions = (eta - origin) * _NODES_PER_UNIT
    intervals = fractions.astype(np.int64)
    fractions -= intervals
    interval_codes = compress_codes(intervals)
    occupied_intervals = np.zeros(interval_codes.max() + 1, np.int64)
    occupied_intervals[interval_codes] = intervals
    positions, node_indices = np.unique(occupied_intervals[:, None] + _STENCIL, return_inverse=True)
    # 32-bit indices speed up the products, which are limited by memory bandwidth.
    interval_nodes = node_indices.astype(np.int32).reshape(-1, stencil_size)
    shares = np.empty((len(eta), stencil_size))
    for rows in iter_row_blocks(len(eta), stencil_size):
        powers = [weights[rows]]
        while len(powers) < stencil_size:
            powers.append(powers[-1] * fractions[rows])
        np.matmul(np.array(powers).T, _LAGRANGE_COEFFICIENTS, out=shares[rows])
    row_weights = csc_array(
        (
            shares.ravel(),
            interval_nodes.take(interval_codes, axis=0).ravel(),
            np.arange(0, shares.size + 1, stencil_size, dtype=np.int32),
        ),
        (len(positions), len(eta)),
    )
    nodes = origin + positions / _NODES_PER_UNIT
    return Quadrature(nodes, row_weights @ np.ones(len(eta)), row_weights)
