"""The precision matrix H = I + A′WA of the spherical random effects, and its selected inverse.

Each row of A has one entry in each slot, a slot being one effect of one random term. The slots of
the grouping with the most effects come first, and their part D of H is block diagonal. Eliminating
it leaves a Schur complement S, which is block diagonal too: one block for each connected component
of the groupings. Nested groupings give many small blocks, and crossed ones a single dense block.

A primary level touches one component, so matrices whose columns belong to S are stored compactly,
with a column for each index within a component.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from reportgen.arrays import FloatArray, IntArray
from reportgen.errors import ReportError
from reportgen.immutable import immutable

MAX_COMPACT_CELLS = 60_000_000


class SlotLayout:
    """The sparsity of H, given the index of each row's effect in each slot (slots × rows).

    The first `primary_width` slots have the indices level × `primary_width` + slot.
    """

    def __init__(self, indices: IntArray, primary_width: int, primary_size: int, size: int) -> None:
        self.indices, self.size = indices, size
        self.primary_width, self.primary_size = primary_width, primary_size
        self.primary_codes = indices[0] // primary_width
        self.level_count = primary_size // primary_width
        self.secondary = indices[primary_width:] - primary_size
        self.secondary_size = size - primary_size
        if self.secondary_size:
            self._index_components()

    def _index_components(self) -> None:
        indices, secondary = self.indices, self.secondary
        edges = np.broadcast_to(indices[0], indices.shape).ravel(), indices.ravel()
        graph = sparse.coo_array((np.ones(indices.size), edges), (self.size, self.size))
        self.labels = connected_components(graph, directed=False)[1]
        labels = self.labels[self.primary_size :]
        order = np.argsort(labels, kind="stable")
        _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
        self.local = np.empty(self.secondary_size, np.intp)
        self.local[order] = np.arange(len(order)) - np.repeat(starts, sizes)
        self.compact_width = int(sizes.max())
        if self.size * self.compact_width > MAX_COMPACT_CELLS:
            raise ReportError(
                f"{self.primary_size:,} random effects crossed with {self.compact_width:,} more "
                f"exceed this model's limit of {MAX_COMPACT_CELLS:,} pairs. Use fewer random "
                "terms, or fewer groups with `where`."
            )
        self.components = [
            order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)
        ]
        primary = indices[: self.primary_width, None]
        pairs, pair_codes = np.unique(
            primary * self.secondary_size + secondary, return_inverse=True
        )
        self.pair_codes = pair_codes.ravel()
        self.pair_rows, self.pair_columns = np.divmod(pairs, self.secondary_size)
        self.pair_pointers = np.searchsorted(self.pair_rows, np.arange(self.primary_size + 1))

    def multiply(self, entries: FloatArray, effects: FloatArray) -> FloatArray:
        """Return A times `effects`, where A has these `entries` (slots × rows)."""
        return np.asarray(np.einsum("si,si->i", entries, effects[self.indices]))

    def multiply_transposed(self, entries: FloatArray, values: FloatArray) -> FloatArray:
        """Return A′ times the rows' `values`, where A has these `entries`."""
        return np.asarray(np.bincount(self.indices.ravel(), (entries * values).ravel(), self.size))


@immutable
class Precision:
    """H for the matrix A with these `entries` (slots × rows) and the diagonal W of `weights`."""

    layout: SlotLayout
    entries: FloatArray
    weights: FloatArray

    @cached_property
    def _primary_blocks(self) -> FloatArray:
        layout, width = self.layout, self.layout.primary_width
        blocks = np.empty((layout.level_count, width, width))
        for j, k in zip(*np.tril_indices(width), strict=True):
            products = self.weights * self.entries[j] * self.entries[k]
            totals = np.bincount(layout.primary_codes, products, layout.level_count)
            blocks[:, j, k] = blocks[:, k, j] = totals + (j == k)
        return blocks

    @cached_property
    def _primary_inverse(self) -> FloatArray:
        return np.asarray(np.linalg.inv(self._primary_blocks))

    def _solve_primary(self, values: FloatArray) -> FloatArray:
        blocks = values.reshape(self.layout.level_count, self.layout.primary_width, -1)
        return np.asarray(np.einsum("gjk,gkc->gjc", self._primary_inverse, blocks)).reshape(
            values.shape
        )

    @cached_property
    def _coupling(self) -> sparse.csr_array:
        """The part B of H whose rows are primary and whose columns are not."""
        layout, width = self.layout, self.layout.primary_width
        products = (self.weights * self.entries[:width])[:, None] * self.entries[width:]
        data = np.bincount(layout.pair_codes, products.ravel())
        shape = layout.primary_size, layout.secondary_size
        return sparse.csr_array((data, layout.pair_columns, layout.pair_pointers), shape)

    @cached_property
    def _eliminated(self) -> FloatArray:
        """D⁻¹B, stored compactly."""
        layout = self.layout
        compact = np.zeros((layout.primary_size, layout.compact_width))
        compact[layout.pair_rows, layout.local[layout.pair_columns]] = self._coupling.data
        return self._solve_primary(compact)

    @cached_property
    def _complement_blocks(self) -> list[FloatArray]:
        """The blocks of S, stacked as the layout's components are."""
        layout, entries = self.layout, self.entries[self.layout.primary_width :]
        shape = layout.secondary_size, layout.compact_width
        cells = layout.secondary[:, None] * shape[1] + layout.local[layout.secondary]
        products = (self.weights * entries)[:, None] * entries
        compact = np.bincount(cells.ravel(), products.ravel(), shape[0] * shape[1]).reshape(shape)
        compact = compact - self._coupling.T @ self._eliminated
        compact[np.arange(shape[0]), layout.local] += 1
        return [compact[members, : members.shape[1]] for members in layout.components]

    @property
    def log_determinant(self) -> float:
        complement = self._complement_blocks if self.layout.secondary_size else []
        blocks = (self._primary_blocks, *complement)
        return float(sum(np.linalg.slogdet(stack).logabsdet.sum() for stack in blocks))

    @cached_property
    def _complement_inverse(self) -> FloatArray:
        """S⁻¹, stored compactly."""
        layout = self.layout
        compact = np.zeros((layout.secondary_size, layout.compact_width))
        for members, stack in zip(layout.components, self._complement_blocks, strict=True):
            compact[members, : members.shape[1]] = np.linalg.inv(stack)
        return compact

    def solve(self, values: FloatArray) -> FloatArray:
        """Return H⁻¹ times the vector `values`."""
        layout = self.layout
        primary = self._solve_primary(values[: layout.primary_size])
        if not layout.secondary_size:
            return primary
        remainder = values[layout.primary_size :] - self._coupling.T @ primary
        secondary = np.empty(layout.secondary_size)
        for members in layout.components:
            inverse = self._complement_inverse[members, : members.shape[1]]
            secondary[members] = np.einsum("gjk,gk->gj", inverse, remainder[members])
        primary -= self._solve_primary(self._coupling @ secondary)
        return np.concatenate([primary, secondary])

    def compute_row_covariances(self, indices: IntArray) -> FloatArray:
        """Return H⁻¹ among the effects at each column of `indices` (slots × slots × rows)."""
        layout, width = self.layout, self.layout.primary_width
        covariances = np.empty((len(indices), *indices.shape))
        primary = self._primary_inverse
        if layout.secondary_size:
            secondary = indices[width:] - layout.primary_size
            local, inverse = layout.local[secondary], self._complement_inverse
            cross = self._solve_primary(self._coupling @ inverse)
            shape = layout.level_count, width, layout.compact_width
            primary = primary + np.einsum(
                "gjc,gkc->gjk", cross.reshape(shape), self._eliminated.reshape(shape)
            )
            covariances[:width, width:] = -cross[indices[:width, None], local]
            covariances[width:, :width] = covariances[:width, width:].swapaxes(0, 1)
            covariances[width:, width:] = inverse[secondary[:, None], local]
            labels = layout.labels[indices]  # a new row may join two components
            covariances[labels[:, None] != labels] = 0
        covariances[:width, :width] = np.moveaxis(primary, 0, -1)[..., indices[0] // width]
        return covariances
