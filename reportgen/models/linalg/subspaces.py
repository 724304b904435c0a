"""Submodels as subspaces of a fitted model, so that none is refitted from the rows.

In the fit's orthonormal basis the response has coordinates z, the effects. Every test of terms asks
about some directions H in that basis: those that the terms add to a smaller model. Their sum of
squares is ‖H′z‖², and a robust test needs only the covariance of H′z.

Take y ~ a + b, with basis vectors for the constant, a, and what is left of b after those. Dropping
b loses the third, so its sum of squares is z₃². If b has the coordinates (0, 0.6, 0.8), dropping a
loses the direction at right angles to that, (0, 0.8, −0.6), and so (0.8 z₂ − 0.6 z₃)².
"""

from collections.abc import Sequence

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.models.linalg.qr import ColumnSpace, compute_column_space

Groups = Sequence[Sequence[int]]
_MAX_SMALL_GROUP = 100  # columns


@immutable
class Subspaces:
    """The columns of the triangle, as coordinates in the fit's basis."""

    coordinates: FloatArray
    norms: FloatArray
    effects: FloatArray

    def compute_span(self, columns: Sequence[int]) -> ColumnSpace:
        """Return the space that `columns` span."""
        return compute_column_space(self.coordinates, self.norms, columns)

    def find_added_directions(self, columns: Sequence[int], added: Sequence[int]) -> FloatArray:
        """Return the orthonormal directions that the columns `added` contribute to `columns`."""
        combined = self.compute_span([*columns, *added])
        return combined.q[:, np.isin(combined.columns, added)]

    def find_lost_directions(self, columns: Sequence[int], groups: Groups) -> list[FloatArray]:
        """Return the directions lost when each of `groups` alone is removed from `columns`."""
        full_span = self.compute_span(columns)
        if len(full_span.columns) < len(columns):
            return [
                self.find_added_directions([c for c in columns if c not in g], sorted(g))
                for g in map(set, groups)
            ]
        position = {column: i for i, column in enumerate(columns)}
        indices = [[position[c] for c in group] for group in groups]
        return [full_span.expand_coordinates(_find_complement(full_span, i)) for i in indices]

    def find_gained_directions(self, columns: Sequence[int], groups: Groups) -> list[FloatArray]:
        """Return the directions gained when each of `groups` alone is added to `columns`."""
        all_columns = [*columns, *(column for group in groups for column in group)]
        full_span = self.compute_span(all_columns)
        if len(full_span.columns) < len(all_columns):
            return [self.find_added_directions(columns, group) for group in groups]
        position = {column: i for i, column in enumerate(all_columns)}
        remainders = full_span.q[:, len(columns) :] @ full_span.r[len(columns) :]
        return _orthogonalize_groups(remainders, [[position[c] for c in group] for group in groups])


def _find_complement(span: ColumnSpace, indices: Sequence[int]) -> FloatArray:
    """Return, in `span.q`, the orthonormal directions that only its columns at `indices` reach."""
    other_count = len(span.r) - len(indices)
    if len(indices) > max(_MAX_SMALL_GROUP, 2 * other_count):  # the others factorise faster
        others = np.delete(span.r, list(indices), axis=1)
        return np.asarray(np.linalg.qr(others, mode="complete").Q[:, other_count:])
    duals = span.r_inverse[list(indices)].T
    return _orthogonalize_groups(duals, [range(len(indices))])[0]


def _orthogonalize_groups(vectors: FloatArray, groups: Groups) -> list[FloatArray]:
    lengths = np.linalg.norm(vectors, axis=0)
    unit = vectors / np.where(lengths > 0, lengths, 1)
    return [
        unit[:, g[0] : g[0] + 1] if len(g) == 1 else np.linalg.qr(unit[:, list(g)]).Q
        for g in groups
    ]
