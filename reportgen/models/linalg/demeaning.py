"""Demeaning: removing the effects of factors from columns, without a dummy for each level.

With one factor, a column's residual is its distance from the mean of its level: x = 1, 3, 10, 14 in
the levels a, a, b, b has the effects 2 and 12, and the residuals −1, 1, −2, 2. By the
Frisch–Waugh–Lovell theorem, a regression on the residuals has the slopes and residuals of the
regression with a dummy for each level.

With more factors, the effects solve normal equations whose entries are the weights that pairs of
levels share. Those of the largest factor are diagonal, so it is eliminated exactly, and conjugate
gradients solve for the rest. The equations are singular, but every solution gives the same
residuals.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from operator import call
from typing import TYPE_CHECKING, Any

import numpy as np

from reportgen.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    add_by_level,
    drop_redundant_factors,
    iter_row_blocks,
)
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.threads import map_in_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

TOLERANCE = 1e-11  # of conjugate gradients, relative to a column's norm
_MAX_ITERATIONS, _MAX_CROSSED_LEVELS = 50_000, 25

Columns = Callable[[slice], FloatArray]
"""Makes some rows of unweighted columns, transposed. The caller may overwrite them."""


@immutable
class FixedEffect:
    """A factor on the fitted rows, whose `codes` run from 0 without gaps."""

    codes: IntArray
    weights: FloatArray | None

    @cached_property
    def total_weights(self) -> FloatArray:
        return np.asarray(np.bincount(self.codes, self.weights), float)

    @cached_property
    def sizes(self) -> FloatArray:
        """The total weight of each level, as a divisor that is never 0."""
        return np.maximum(self.total_weights, 1e-300)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def first_rows(self) -> IntArray:
        first = np.full(len(self), len(self.codes))
        np.minimum.at(first, self.codes, np.arange(len(self.codes)))
        return first

    @cached_property
    def is_first(self) -> BoolArray:
        return np.bincount(self.first_rows, minlength=len(self.codes)) > 0

    @property
    def leverage(self) -> FloatArray:
        """Each row's leverage on the factor alone, which is the square of its normalised dummy."""
        return (1 if self.weights is None else self.weights) / self.sizes[self.codes]

    def sum_by_group(self, groups: IntArray, values: FloatArray) -> "csr_array":
        """Return the sums of `values` in a sparse table of `groups` by levels."""
        from scipy.sparse import csr_array  # slow to import, and seldom needed

        return csr_array((values, (groups.astype(np.int32), self.codes.astype(np.int32))))


@immutable
class FixedEffectProjection:
    """The part of some columns that factors explain: `centre`, and an effect for each level."""

    factors: Sequence[FixedEffect]
    centre: FloatArray
    effects: list[FloatArray]  # for each factor, columns by levels
    norms: FloatArray  # of the weighted columns before demeaning
    within_norms: FloatArray  # their approximate norms within the largest factor

    def residualize(self, block: FloatArray, rows: slice | IntArray) -> FloatArray:
        """Overwrite `block`, the fitted `rows` of the leading columns, with its residuals."""
        return self.residualize_at_levels(block, [factor.codes[rows] for factor in self.factors])

    def residualize_at_levels(self, block: FloatArray, levels: Sequence[IntArray]) -> FloatArray:
        """Overwrite `block` with its residuals, for rows that have these `levels` of each
        factor.
        """
        block -= self.centre[: len(block), None]
        for effects, codes in zip(self.effects, levels, strict=True):
            block -= effects[: len(block)].take(codes, axis=1)
        return block


@immutable
class Demeaner:
    """Projects columns onto the dummies of one or more factors."""

    factors: Sequence[FixedEffect]

    @cached_property
    def largest(self) -> FixedEffect:
        return max(self.factors, key=len)

    @cached_property
    def others(self) -> list[FixedEffect]:
        return [factor for factor in self.factors if factor is not self.largest]

    def project(self, columns: Columns, tolerance: float = TOLERANCE) -> FixedEffectProjection:
        """Return the projection of `columns`, iterating to the relative `tolerance`."""
        main, others = self.largest, self.others
        tasks: list[Callable[[], Any]] = [
            lambda: self._accumulate_totals(columns),
            lambda: others and self._equations.explicit_matrix,  # independent of `columns`
        ]
        (projection, totals), _ = map_in_threads(call, tasks, len(main.codes))
        means, effects = totals[0] / main.sizes, []
        if others:
            equations = self._equations
            right_hand_side = np.hstack(totals[1:]).T - equations.cross_weights.T @ means.T
            solved = equations.solve(right_hand_side, (tolerance * projection.within_norms) ** 2)
            means -= (equations.cross_weights @ solved).T / main.sizes
            ends = np.cumsum([len(factor) for factor in others])[:-1]
            effects = [np.ascontiguousarray(part.T) for part in np.split(solved, ends)]
        main_index = [factor is main for factor in self.factors].index(True)
        effects.insert(main_index, projection.effects[0] + means)
        return FixedEffectProjection(
            self.factors, projection.centre, effects, projection.norms, projection.within_norms
        )

    def _accumulate_totals(
        self, columns: Columns
    ) -> tuple[FixedEffectProjection, list[FloatArray]]:
        """Sum `columns` by each factor's levels, in one pass over the rows.

        The first row of each level of the largest factor is subtracted first, and is returned as a
        provisional projection.
        """
        main, others, weights = self.largest, self.others, self.largest.weights
        first_block = columns(slice(0, min(len(main.codes), 1000)))
        centre, width = first_block.mean(axis=1), len(first_block)
        starts, (squared_norms, squared_within_norms) = (
            np.zeros((width, len(main))),
            np.zeros((2, width)),
        )
        totals: list[FloatArray] = [np.zeros((width, len(factor))) for factor in (main, *others)]
        for rows in iter_row_blocks(len(main.codes), width):
            block, codes, first = columns(rows), main.codes[rows], main.is_first[rows]
            w = None if weights is None else weights[rows]
            squared_norms += np.einsum("ij,ij->i", block, block if w is None else block * w)
            block -= centre[:, None]
            # Subtracting each level's first row makes a column that is constant there exactly 0.
            starts[:, codes[first]] = block[:, first]
            block -= starts.take(codes, axis=1)
            weighted = block if w is None else block * w
            squared_within_norms += np.einsum("ij,ij->i", block, weighted)
            for table, factor in zip(totals, (main, *others), strict=True):
                add_by_level(table, factor.codes[rows], weighted)
        return FixedEffectProjection(
            [main], centre, [starts], np.sqrt(squared_norms), np.sqrt(squared_within_norms)
        ), totals

    def are_connected(self, levels: Sequence[IntArray]) -> BoolArray:
        """Return whether the fitted rows identify the summed effects of each combination of
        `levels`.

        They do not for a worker and a firm that no chain of movers connects. Two solutions of the
        normal equations differ there, and nowhere else.
        """
        gaps = self._null_space_sample.residualize_at_levels(
            np.zeros((len(self._null_space_sample.centre), len(levels[0]))), levels
        )
        return np.asarray((np.abs(gaps) < 1e-5).all(axis=0))

    @cached_property
    def _null_space_sample(self) -> FixedEffectProjection:
        """Random vectors in the null space: random effects minus their estimates from the rows."""
        rng = np.random.default_rng(0)
        drawn = [rng.normal(size=(2, len(factor))) for factor in self.factors]
        pairs = list(zip(drawn, self.factors, strict=True))
        projection = self.project(
            lambda rows: np.sum([e[:, f.codes[rows]] for e, f in pairs], axis=0)
        )
        return replace(
            projection, effects=[a - b for a, b in zip(projection.effects, drawn, strict=True)]
        )

    @cached_property
    def _equations(self) -> "_NormalEquations":
        from scipy import sparse

        def tabulate_weights(a: FixedEffect, b: FixedEffect) -> "csr_array":
            if a is b:
                return sparse.diags_array(a.sizes, format="csr")
            return b.sum_by_group(
                a.codes, np.ones(len(a.codes)) if a.weights is None else a.weights
            )

        others = self.others
        pairs = [[tabulate_weights(a, b) for b in others[i:]] for i, a in enumerate(others)]
        gram_blocks = [[pairs[j][i - j].T for j in range(i)] + row for i, row in enumerate(pairs)]
        return _NormalEquations(
            sparse.block_array(gram_blocks, format="csr"),
            sparse.hstack(
                [tabulate_weights(self.largest, other) for other in others], format="csr"
            ),
            self.largest.sizes[:, None],
        )


@immutable
class _NormalEquations:
    """The equations of the other factors once the largest is eliminated.

    Their matrix is gram − cross_weights′ cross_weights / sizes.
    """

    gram: "csr_array"
    cross_weights: "csr_array"
    sizes: FloatArray

    @cached_property
    def explicit_matrix(self) -> "csr_array | None":
        """The matrix, or None if it would be dense because the factors cross in many cells."""
        crossed_counts = np.diff(self.cross_weights.indptr).astype(float)
        if crossed_counts @ crossed_counts > _MAX_CROSSED_LEVELS * crossed_counts.sum():
            return None
        scaled = self.cross_weights.copy()
        scaled.data /= np.repeat(self.sizes, crossed_counts.astype(int))
        return self.gram - self.cross_weights.T.tocsr() @ scaled

    def multiply(self, x: FloatArray) -> FloatArray:
        if self.explicit_matrix is not None:
            return np.asarray(self.explicit_matrix @ x)
        return np.asarray(
            self.gram @ x - self.cross_weights.T @ (self.cross_weights @ x / self.sizes)
        )

    def solve(self, right_hand_side: FloatArray, tolerance: FloatArray) -> FloatArray:
        """Solve for each column of `right_hand_side` by conjugate gradients, to `tolerance`.

        SciPy's solver takes one column at a time, which is much slower.
        """
        weights = self.gram.diagonal()[:, None]
        # Only rows that move between levels count, so a level that has none needs no update.
        diagonal = weights - self.cross_weights.power(2).T @ (1 / self.sizes)
        diagonal[diagonal < 1e-12 * weights] = np.inf
        x, residual = np.zeros(right_hand_side.shape), np.array(right_hand_side, order="C")
        direction = residual / diagonal
        squared_norm, is_active = (
            _compute_column_dots(residual, direction),
            np.ones(len(tolerance), bool),
        )
        for _ in range(_MAX_ITERATIONS):
            is_active &= squared_norm > tolerance
            if not is_active.any():
                return np.asarray(x)
            image = self.multiply(direction)
            curvature = _compute_column_dots(direction, image)
            # A direction that changes no row is only rounding error.
            is_active &= curvature > 1e-14 * (weights[:, 0] @ direction**2)
            step = is_active * squared_norm / np.where(is_active, curvature, 1)
            x += step * direction
            residual -= step * image
            scaled = residual / diagonal
            previous_norm, squared_norm = squared_norm, _compute_column_dots(residual, scaled)
            direction = (
                scaled
                + is_active * squared_norm / np.where(is_active, previous_norm, 1) * direction
            )
        raise ReportError(
            "the absorbed effects cannot be told apart, as too few rows link the levels of one "
            "factor to those of another. Absorb fewer factors."
        )


def count_absorbed_effects(factors: Sequence[IntArray]) -> int:
    """Count the constant and all but one level of each of `factors` that no other determines."""
    return 1 + sum(int(codes.max()) for codes in drop_redundant_factors(factors))


def _compute_column_dots(a: FloatArray, b: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("ij,ij->j", a, b))
