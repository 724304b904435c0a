"""The (restricted) likelihood of a linear model with a covariance over each subject's times.

Subjects with the same number of rows are stacked, and each pattern of observed times is factored
once.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable


@immutable
class SubjectStack:
    """The subjects that have the same number of rows."""

    row_indices: IntArray  # subjects × rows, in order of time
    patterns: IntArray  # the distinct rows of time codes
    pattern_codes: IntArray  # each subject's index in `patterns`

    def select_blocks(self, covariance: FloatArray) -> FloatArray:
        """Return the submatrix of `covariance` for each pattern."""
        return covariance[self.patterns[:, :, None], self.patterns[:, None, :]]


def stack_subjects(subject_codes: IntArray, time_codes: IntArray) -> list[SubjectStack]:
    """Group the rows, whose subjects and times are `subject_codes` and `time_codes`."""
    order = np.lexsort((time_codes, subject_codes))
    _, starts, sizes = np.unique(subject_codes[order], return_index=True, return_counts=True)
    stacks = []
    for size in np.unique(sizes):
        row_indices = order[starts[sizes == size, None] + np.arange(size)]
        patterns, codes = np.unique(time_codes[row_indices], axis=0, return_inverse=True)
        stacks.append(SubjectStack(row_indices, patterns, codes.ravel()))
    return stacks


def decorrelate_rows(
    stacks: Sequence[SubjectStack], covariance: FloatArray, values: FloatArray
) -> FloatArray:
    """Return `values` (rows × columns) times each subject's inverse Cholesky factor."""
    decorrelated = np.empty_like(values)
    for stack in stacks:
        inverses = np.linalg.inv(np.linalg.cholesky(stack.select_blocks(covariance)))
        decorrelated[stack.row_indices] = inverses[stack.pattern_codes] @ values[stack.row_indices]
    return decorrelated


def compute_innovation_sds(stacks: Sequence[SubjectStack], covariance: FloatArray) -> FloatArray:
    """Return the SD of each row of `stacks` under `covariance`, given the earlier rows."""
    sds = np.empty(sum(stack.row_indices.size for stack in stacks))
    for stack in stacks:
        factors = np.linalg.cholesky(stack.select_blocks(covariance))
        sds[stack.row_indices] = factors.diagonal(axis1=1, axis2=2)[stack.pattern_codes]
    return sds


@immutable
class GeneralizedFit:
    """Generalised least squares at one covariance of the times."""

    log_likelihood: float
    by_covariance: FloatArray  # the gradient of the log-likelihood
    coef: FloatArray
    coef_covariance: FloatArray


@immutable
class RepeatedLikelihood:
    """The likelihood of `tables`, which hold each stack's [X y] (subjects × rows × columns)."""

    stacks: Sequence[SubjectStack]
    tables: Sequence[FloatArray]
    is_restricted: bool

    @classmethod
    def from_rows(
        cls, stacks: Sequence[SubjectStack], table: FloatArray, is_restricted: bool
    ) -> Self:
        """Split `table`, which is [X y] with well-conditioned columns, among the `stacks`."""
        return cls(stacks, [table[stack.row_indices] for stack in stacks], is_restricted)

    def evaluate(self, covariance: FloatArray) -> GeneralizedFit:
        """Fit at `covariance`; raise a LinAlgError if that is not positive definite."""
        width = self.tables[0].shape[-1]
        products, log_determinant, row_count = np.zeros((width, width)), 0.0, 0
        by_covariance, solved_tables = np.zeros_like(covariance), []
        for stack, table in zip(self.stacks, self.tables, strict=True):
            blocks, counts = stack.select_blocks(covariance), np.bincount(stack.pattern_codes)
            diagonals = np.linalg.cholesky(blocks).diagonal(axis1=1, axis2=2)
            log_determinant += 2 * counts @ np.log(diagonals).sum(axis=1)
            inverses = np.linalg.inv(blocks)
            _add_by_times(by_covariance, stack.patterns, -counts[:, None, None] * inverses)
            solved_tables.append(solved := inverses[stack.pattern_codes] @ table)
            products += table.reshape(-1, width).T @ solved.reshape(-1, width)
            row_count += stack.row_indices.size

        factor = np.linalg.cholesky(products[:-1, :-1])
        root = np.linalg.inv(factor).T
        coef = root @ (products[:-1, -1] @ root)
        residual_weights = np.append(-coef, 1)
        directions = residual_weights[:, None]
        if self.is_restricted:
            directions = np.column_stack([directions, np.pad(root, ((0, 1), (0, 0)))])
            log_determinant += 2 * np.log(factor.diagonal()).sum()
            row_count -= len(coef)
        for stack, solved in zip(self.stacks, solved_tables, strict=True):
            parts = (solved.reshape(-1, width) @ directions).reshape(*solved.shape[:2], -1)
            times = stack.patterns[stack.pattern_codes]
            _add_by_times(by_covariance, times, parts @ parts.swapaxes(1, 2))
        quadratic = residual_weights @ products @ residual_weights
        deviance = row_count * np.log(2 * np.pi) + log_determinant + quadratic
        return GeneralizedFit(-float(deviance) / 2, by_covariance / 2, coef, root @ root.T)

    def differentiate_information(
        self, covariance: FloatArray, covariance_derivatives: FloatArray
    ) -> FloatArray:
        """Return the derivative of X′V⁻¹X at `covariance`, for each of `covariance_derivatives`."""
        width = self.tables[0].shape[-1] - 1
        derivatives = np.zeros((len(covariance_derivatives), width, width))
        for stack, table in zip(self.stacks, self.tables, strict=True):
            inverses = np.linalg.inv(stack.select_blocks(covariance))
            solved = inverses[stack.pattern_codes] @ table[..., :-1]
            for total, change in zip(derivatives, covariance_derivatives, strict=True):
                changed = stack.select_blocks(change)[stack.pattern_codes] @ solved
                total -= solved.reshape(-1, width).T @ changed.reshape(-1, width)
        return derivatives


def _add_by_times(totals: FloatArray, times: IntArray, blocks: FloatArray) -> None:
    """Add each of `blocks` in place to the submatrix of `totals` at the same row of `times`."""
    cells = times[:, :, None] * len(totals) + times[:, None, :]
    totals += np.bincount(cells.ravel(), blocks.ravel(), totals.size).reshape(totals.shape)
