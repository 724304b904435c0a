"""Block elimination of the random effects from the cross-products, and its reverse pass.

Write Λ for a grouping's relative covariance factor, S = Z′Z for one group, and C = Z′O for its
products with the columns O that are still to be eliminated. With M = Λ(I + Λ′SΛ)⁻¹Λ′, eliminating
the group subtracts C′MC from O′O and adds log|I + Λ′SΛ| to the log-determinant. Nested groupings
are eliminated from the inside, all groups at once. Crossed ones follow as a single large group.
What is left is [U e]′V⁻¹[U e], where V is the covariance of the response over σ².

The reverse pass starts from the derivative B of a criterion by that remainder. The derivative by
a group's [S C] is then [M + MCBC′M, −MCB], which extends B for the groups inside it. For B = 0
its first block is the covariance of the group's effects given the coefficients, over σ².
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from reportgen.arrays import FloatArray, IntArray, iter_row_blocks
from reportgen.immutable import immutable
from reportgen.models.mixed.cross_products import CrossedProducts, CrossProducts


@immutable
class NestedStep:
    """The elimination of one nested grouping. Each array has a matrix for each group."""

    factor: FloatArray  # Λ, shared by the groups
    inner: FloatArray  # S
    outer: FloatArray  # C, without any crossed columns
    solved_factor: FloatArray  # Λ(I + Λ′SΛ)⁻¹
    inverse: FloatArray  # M


@immutable
class CrossedStep:
    """The elimination of all the crossed groupings, as one group of a `NestedStep`."""

    factor: sparse.csr_array
    inner: FloatArray
    outer: FloatArray
    solved_factor: FloatArray
    inverse: FloatArray


@immutable
class Derivatives:
    """The result of a reverse pass, with an item for each grouping."""

    by_factor: list[FloatArray]  # k × k
    by_inner_products: list[FloatArray]  # groups × k × k


@immutable
class Elimination:
    """The random effects eliminated from `products`, at one value of the covariance factors."""

    products: CrossProducts
    steps: Sequence[NestedStep]
    crossed_step: CrossedStep | None
    log_determinant: float
    remainder: FloatArray

    def differentiate(self, seed: FloatArray) -> Derivatives:
        """Differentiate the log-determinant plus a function whose derivative by `remainder` is
        `seed`.
        """
        by_factor: list[FloatArray] = []
        by_products: list[FloatArray] = []  # for the outer nested groupings, by their [S C]
        crossed_derivatives, crossed_blocks = Derivatives([], []), None
        if (crossed := self.products.crossed) and self.crossed_step:
            crossed_derivatives, crossed_blocks = _reverse_crossed(crossed, self.crossed_step, seed)
        for level, step in reversed(list(zip(self.products.nested, self.steps, strict=True))):
            parents = [b[codes] for b, codes in zip(by_products, level.parent_codes, strict=True)]
            weighted = _multiply_by_outer_derivative(step.outer, parents, seed)
            quadratic = weighted @ step.outer.mT  # CBC′
            if crossed and crossed_blocks:
                quadratic += _sum_crossed_quadratic(crossed.with_nested, step, *crossed_blocks)
            transfer = np.eye(len(step.factor)) - step.inner @ step.inverse
            gradient = (step.inner - transfer @ quadratic) @ step.solved_factor
            by_factor.insert(0, 2 * gradient.sum(axis=0))
            by_inner = step.inverse + step.inverse @ quadratic @ step.inverse
            by_products.insert(0, np.concatenate([by_inner, -step.inverse @ weighted], axis=2))
        return Derivatives(
            by_factor + crossed_derivatives.by_factor,
            [b[:, :, : b.shape[1]] for b in by_products] + crossed_derivatives.by_inner_products,
        )

    def solve_modes(self, combination: FloatArray) -> list[FloatArray]:
        """Return each grouping's conditional modes for that `combination` of the fixed columns."""
        modes: list[FloatArray] = []
        crossed_modes: list[FloatArray] = []
        crossed_part: FloatArray | float = 0.0
        if (crossed := self.products.crossed) and self.crossed_step:
            values = self.crossed_step.inverse @ (self.crossed_step.outer @ combination)
            crossed_modes = [values[indices] for indices in _iter_effect_indices(crossed)]
            crossed_part = (crossed.with_nested @ values).reshape(self.steps[0].inner.shape[:2])
        for level, step in reversed(list(zip(self.products.nested, self.steps, strict=True))):
            parents = [-b[codes] for b, codes in zip(modes, level.parent_codes, strict=True)]
            fixed = np.broadcast_to(combination, (len(step.inner), len(combination)))
            sums = np.einsum("gij,gj->gi", step.outer, np.hstack([*parents, fixed])) - crossed_part
            modes.insert(0, np.einsum("gij,gj->gi", step.inverse, sums))
        return modes + crossed_modes


def eliminate(products: CrossProducts, factors: Sequence[FloatArray]) -> Elimination:
    """Eliminate the random effects from `products`, given each grouping's factor in `factors`.

    Raise LinAlgError if the factors are so large that no precision is left.
    """
    remainder = np.diag([*[1.0] * products.rank, products.row_count])
    blocks = [level.products for level in products.nested]
    steps, log_determinant = [], 0.0
    for i, (level, factor) in enumerate(zip(products.nested, factors, strict=False)):
        width = len(factor)
        inner, outer = blocks[i][:, :, :width], blocks[i][:, :, width:]
        solved, log_part = _invert_stack(np.eye(width) + factor.T @ inner @ factor)
        solved_factor = factor @ solved
        steps.append(
            step := NestedStep(factor, inner, outer, solved_factor, solved_factor @ factor.T)
        )
        log_determinant += log_part
        weighted, start = step.inverse @ outer, 0
        for j, codes in enumerate(level.parent_codes, i + 1):
            parent_count, parent_width = blocks[j].shape[:2]
            update = outer[:, :, start : start + parent_width].mT @ weighted[:, :, start:]
            blocks[j] = blocks[j] - _sum_by_parent(update, codes, parent_count)
            start += parent_width
        remainder -= _flatten(outer[:, :, start:]).T @ _flatten(weighted[:, :, start:])
    crossed_step = None
    if crossed := products.crossed:
        crossed_step, log_part = _eliminate_crossed(crossed, steps[0], factors[1:])
        log_determinant += log_part
        remainder -= crossed_step.outer.T @ crossed_step.inverse @ crossed_step.outer
    return Elimination(products, steps, crossed_step, log_determinant, remainder)


def _eliminate_crossed(
    crossed: CrossedProducts, nested_step: NestedStep, factors: Sequence[FloatArray]
) -> tuple[CrossedStep, float]:
    coupling = crossed.with_nested
    weighted = (_to_block_diagonal(nested_step.inverse) @ coupling).T
    inner = crossed.inner - (weighted @ coupling).toarray()
    outer = crossed.with_fixed - weighted @ _flatten(nested_step.outer)
    pairs = zip(crossed.groupings, factors, strict=True)
    stacks = (np.broadcast_to(f, (g.group_count, *f.shape)) for g, f in pairs)
    factor = sparse.block_diag(list(map(_to_block_diagonal, stacks)), format="csr")
    matrix = factor.T @ (factor.T @ inner).T
    matrix[np.diag_indices_from(matrix)] += 1
    root, failed_minor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed_minor:
        raise np.linalg.LinAlgError("the matrix of the crossed effects is not positive definite")
    log_determinant = 2 * float(np.log(root.diagonal()).sum())
    solved = lapack.dpotri(root, lower=True, overwrite_c=True)[0]
    solved_factor = factor @ (solved + np.tril(solved, -1).T)
    return CrossedStep(
        factor, inner, outer, solved_factor, factor @ solved_factor.T
    ), log_determinant


def _reverse_crossed(
    crossed: CrossedProducts, step: CrossedStep, seed: FloatArray
) -> tuple[Derivatives, tuple[FloatArray, FloatArray]]:
    """Return the crossed groupings' derivatives, and the two blocks of that by their [S C]."""
    solved = step.inverse @ step.outer
    by_outer = -solved @ seed
    by_inner = step.inverse - by_outer @ solved.T
    left = (step.outer - step.inner @ solved) @ seed
    right = step.solved_factor.T @ step.outer
    derivatives = Derivatives([], [])
    for indices in _iter_effect_indices(crossed):
        direct = np.einsum("giq,qgj->ij", step.inner[indices], step.solved_factor[:, indices])
        indirect = np.einsum("gip,gjp->ij", left[indices], right[indices])
        derivatives.by_factor.append(2 * (direct - indirect))
        derivatives.by_inner_products.append(by_inner[indices[:, :, None], indices[:, None, :]])
    return derivatives, (by_inner, by_outer)


def _sum_crossed_quadratic(
    coupling: sparse.csr_array, step: NestedStep, by_inner: FloatArray, by_outer: FloatArray
) -> FloatArray:
    """Return the part of each nested group's CBC′ that involves the crossed columns `coupling`."""
    group_count, width = step.inner.shape[:2]
    mixed = (coupling @ by_outer).reshape(step.outer.shape) @ step.outer.mT
    quadratic: FloatArray = mixed + mixed.mT
    for groups in iter_row_blocks(group_count, width * len(by_inner)):
        rows = coupling[groups.start * width : groups.stop * width]
        product, entries = rows @ by_inner, rows.tocoo()
        first_rows = entries.row - entries.row % width
        for j in range(width):
            terms = entries.data * product[first_rows + j, entries.col]
            sums = np.bincount(entries.row, terms, len(product))
            quadratic[groups, :, j] += sums.reshape(-1, width)
    return quadratic


def _multiply_by_outer_derivative(
    outer: FloatArray, parents: Sequence[FloatArray], seed: FloatArray
) -> FloatArray:
    """Return CB, where the symmetric B is given by the rows of `parents` and by `seed`."""
    product, start = np.zeros(outer.shape), 0
    for rows in parents:
        stop = start + rows.shape[1]
        product[:, :, start:] += outer[:, :, start:stop] @ rows
        product[:, :, start:stop] += outer[:, :, stop:] @ rows[:, :, stop - start :].mT
        start = stop
    product[:, :, start:] += (_flatten(outer[:, :, start:]) @ seed).reshape(*outer.shape[:2], -1)
    return product


def _iter_effect_indices(crossed: CrossedProducts) -> Iterator[IntArray]:
    """Yield, for each crossed grouping, the groups × k indices of its effects."""
    start = 0
    for grouping in crossed.groupings:
        yield start + np.arange(grouping.effect_count).reshape(-1, grouping.width)
        start += grouping.effect_count


def _invert_stack(matrices: FloatArray) -> tuple[FloatArray, float]:
    """Return the inverses of positive definite `matrices`, and the sum of their log-determinants.

    Gauss–Jordan elimination over the whole stack is several times as fast as LAPACK on each.
    """
    inverse, log_determinant = np.ascontiguousarray(matrices.transpose(1, 2, 0)), 0.0
    for i in range(len(inverse)):
        pivot, column = inverse[i, i].copy(), inverse[:, i].copy()
        if not (pivot > 0).all():
            raise np.linalg.LinAlgError("the matrix of a group is not positive definite")
        log_determinant += float(np.log(pivot).sum())
        inverse[:, i], inverse[i, i], column[i] = 0, 1, 0
        inverse[i] /= pivot
        inverse -= column[:, None] * inverse[i]
    return np.ascontiguousarray(inverse.transpose(2, 0, 1)), log_determinant


def _sum_by_parent(blocks: FloatArray, codes: IntArray, parent_count: int) -> FloatArray:
    arrays = np.ones(len(codes)), codes, np.arange(len(codes) + 1)
    membership = sparse.csc_array(arrays, shape=(parent_count, len(codes)))
    sums = membership @ blocks.reshape(len(codes), -1)
    return np.asarray(sums.reshape(parent_count, *blocks.shape[1:]))


def _to_block_diagonal(blocks: FloatArray) -> sparse.csr_array:
    indices = np.arange(len(blocks) + 1)
    return sparse.bsr_array((np.ascontiguousarray(blocks), indices[:-1], indices)).tocsr()


def _flatten(blocks: FloatArray) -> FloatArray:
    return blocks.reshape(-1, blocks.shape[2])
