"""The orthonormal columns that Newton's method works on, in dense or in factored form."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, add_by_level, iter_row_blocks
from reportgen.immutable import immutable
from reportgen.models.linalg.basis import Basis, Blocks
from reportgen.threads import reduce_in_threads

RowSelection = slice | BoolArray | IntArray
RowDerivatives = Callable[[slice], tuple[FloatArray, FloatArray]]
"""Returns the score and the curvature of each of the given rows."""


class OrthonormalColumns(ABC):
    """The columns U of a model, and the products with them that a fit needs."""

    min_sampled_rows_per_column: ClassVar[int]  # for a fit to a sample to save time

    @property
    @abstractmethod
    def count(self) -> int: ...

    @property
    @abstractmethod
    def matrix(self) -> FloatArray:
        """U, transposed."""

    @abstractmethod
    def multiply(self, effects: FloatArray) -> FloatArray:
        """Return U times `effects`."""

    @abstractmethod
    def compute_sums(self) -> FloatArray:
        """Return the sum of each column."""

    @abstractmethod
    def sum_derivatives(self, derivatives: RowDerivatives) -> tuple[FloatArray, FloatArray]:
        """Return the score vector and information matrix that the rows' `derivatives` sum to."""

    @abstractmethod
    def select_rows(self, rows: RowSelection) -> "OrthonormalColumns":
        """Return `rows` of these columns."""

    @abstractmethod
    def restrict(self, directions: FloatArray) -> "OrthonormalColumns":
        """Return U times the orthonormal `directions`."""


@immutable
class DenseColumns(OrthonormalColumns):
    """U as one array. Any selection of its `rows` is copied only when it is first used."""

    values: FloatArray  # transposed
    rows: RowSelection | None = None

    min_sampled_rows_per_column = 10

    @property
    def count(self) -> int:
        return len(self.values)

    @cached_property
    def matrix(self) -> FloatArray:
        if self.rows is None:
            return self.values
        return self.values.take(np.arange(self.values.shape[1])[self.rows], axis=1)

    def multiply(self, effects: FloatArray) -> FloatArray:
        """Return U times `effects`."""
        return effects @ self.matrix

    def compute_sums(self) -> FloatArray:
        """Return the sum of each column."""
        return np.asarray(self.matrix.sum(axis=1))

    def sum_derivatives(self, derivatives: RowDerivatives) -> tuple[FloatArray, FloatArray]:
        """Return the score vector and information matrix, summing `derivatives` block by block."""
        u, row_count = self.matrix, self.matrix.shape[1]

        def sum_block(rows: slice) -> tuple[FloatArray, FloatArray]:
            row_scores, curvatures = derivatives(rows)
            weighted = u[:, rows] * np.sqrt(curvatures)
            return u[:, rows] @ row_scores, weighted @ weighted.T

        blocks = list(iter_row_blocks(row_count, self.count)) or [slice(0)]
        return reduce_in_threads(
            sum_block, lambda a, b: (a[0] + b[0], a[1] + b[1]), blocks, row_count
        )

    def select_rows(self, rows: RowSelection) -> "DenseColumns":
        """Return `rows` of these columns."""
        return DenseColumns(self.matrix, rows)

    def restrict(self, directions: FloatArray) -> "DenseColumns":
        """Return U times the orthonormal `directions`."""
        return DenseColumns(directions.T @ self.matrix)


@immutable
class FactoredColumns(OrthonormalColumns):
    """U as a rotation of a large factor's dummies and of a few columns that vary within its levels.

    The time of a pass over the rows does not depend on the number of levels.
    """

    codes: IntArray  # each row's level
    within: FloatArray  # transposed
    level_rotation: FloatArray  # the columns of U by the levels
    within_rotation: FloatArray  # the columns of U by those of `within`

    min_sampled_rows_per_column = 200

    @property
    def count(self) -> int:
        return len(self.level_rotation)

    @cached_property
    def matrix(self) -> FloatArray:
        matrix = self.level_rotation.take(self.codes, axis=1)
        for rows in iter_row_blocks(len(self.codes), self.count):
            matrix[:, rows] += self.within_rotation @ self.within[:, rows]
        return matrix

    def multiply(self, effects: FloatArray) -> FloatArray:
        """Return U times `effects`."""
        level_effects = effects @ self.level_rotation
        return level_effects[self.codes] + effects @ self.within_rotation @ self.within

    def compute_sums(self) -> FloatArray:
        """Return the sum of each column."""
        return self._project(np.ones(len(self.codes)))

    def sum_derivatives(self, derivatives: RowDerivatives) -> tuple[FloatArray, FloatArray]:
        """Return the score vector and information matrix, summing `derivatives` by level."""
        row_scores, curvatures = derivatives(slice(None))
        weighted = self.within * curvatures
        level_totals = np.zeros((len(weighted), self.level_rotation.shape[1]))
        add_by_level(level_totals, self.codes, weighted)
        between = self.level_rotation * np.sqrt(self._sum_by_level(curvatures))
        cross = self.within_rotation @ (level_totals @ self.level_rotation.T)
        within = self.within_rotation @ (weighted @ self.within.T) @ self.within_rotation.T
        return self._project(row_scores), between @ between.T + cross + cross.T + within

    def select_rows(self, rows: RowSelection) -> "FactoredColumns":
        """Return `rows` of these columns."""
        return replace(self, codes=self.codes[rows], within=self.within[:, rows])

    def restrict(self, directions: FloatArray) -> "FactoredColumns":
        """Return U times the orthonormal `directions`."""
        return replace(
            self,
            level_rotation=directions.T @ self.level_rotation,
            within_rotation=directions.T @ self.within_rotation,
        )

    def _sum_by_level(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(self.codes, values, self.level_rotation.shape[1]), float)

    def _project(self, values: FloatArray) -> FloatArray:
        """Return U′ times `values`, which has an element for each row."""
        between = self.level_rotation @ self._sum_by_level(values)
        return between + self.within_rotation @ (self.within @ values)


def build_orthonormal_columns(unweighted_basis: Basis) -> OrthonormalColumns:
    """Return the columns of `unweighted_basis`, factored if a large factor has most of them."""
    basis, factor = unweighted_basis, unweighted_basis.fixed_effect
    row_count = len(basis.design)
    if factor is None or 2 * len(factor) < basis.rank:
        return DenseColumns(_join_blocks(basis.iter_orthonormal_blocks(), basis.rank, row_count))
    within = _join_blocks(basis.iter_within_blocks(), basis.rank - len(factor), row_count)
    level_rotation, within_rotation = np.split(basis.split_rotation, [len(factor)], axis=1)
    return FactoredColumns(
        factor.codes, within, level_rotation / np.sqrt(factor.sizes), within_rotation
    )


def _join_blocks(blocks: Blocks, column_count: int, row_count: int) -> FloatArray:
    columns = np.empty((column_count, row_count))
    for rows, block in blocks:
        columns[:, rows] = block
    return columns
