"""The random terms of a design, merged by grouping and ordered for elimination."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from reportgen.arrays import BoolArray, FloatArray, IntArray, is_nested
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.random_design import RandomDesign
from reportgen.immutable import immutable

MAX_CROSSED_EFFECTS = 4_000  # their matrix is dense, so the time is cubic in this count
_MIN_RELATIVE_NORM = 1e-9


@immutable
class TermSlot:
    """The location of one random term in a grouping.

    Attributes:
        index: The term's index in `Design.random`.
        effects: Its columns in the grouping.
        groups: The grouping's code for each of the term's groups.
        transform: The term's columns times this matrix are its columns in the grouping.
    """

    index: int
    effects: slice
    groups: IntArray
    transform: FloatArray


@immutable
class Grouping:
    """One partition of the rows, with the k effects of all the terms that use it.

    Attributes:
        columns: k × n, weighted, with a mean square of 1. A correlated term's are orthogonal, so
            that the units and origin of a slope do not affect the optimisation.
        free_mask: The entries of the k × k relative covariance factor that are parameters.
    """

    codes: IntArray
    columns: FloatArray
    free_mask: BoolArray
    slots: Sequence[TermSlot]

    @cached_property
    def group_count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def effect_count(self) -> int:
        return self.group_count * self.width

    def sum_products(self, others: FloatArray) -> FloatArray:
        """Return each group's products of its columns with the rows of `others`: groups × k × m."""
        sums = [
            [np.bincount(self.codes, column * other, self.group_count) for other in others]
            for column in self.columns
        ]
        return np.array(sums).transpose(2, 0, 1)

    def find_parent_codes(self, parent: "Grouping") -> IntArray:
        """Return, for each group, the group of `parent` that contains it."""
        return _map_codes(self.codes, parent.codes)

    def build_sparse_matrix(self) -> sparse.csr_array:
        """Return the grouping's columns of Z, with each group's effects adjacent."""
        return build_sparse_rows(self.codes, self.columns.T, self.group_count)


def build_sparse_rows(codes: IntArray, columns: FloatArray, group_count: int) -> sparse.csr_array:
    """Return rows of Z that hold `columns` in the groups `codes`, out of `group_count`."""
    row_count, width = columns.shape
    indices = (codes.astype(np.intp)[:, None] * width + np.arange(width)).ravel()
    arrays = columns.ravel(), indices, np.arange(row_count + 1) * width
    return sparse.csr_array(arrays, shape=(row_count, group_count * width))


def order_groupings(design: Design) -> tuple[list[Grouping], list[Grouping]]:
    """Return the groupings of `design` that are eliminated group by group, and the crossed rest.

    The first list has every grouping, innermost first, if each is nested in the next. Otherwise
    it has only the one with the most effects.
    """
    partitions: list[list[int]] = []
    for index, random in enumerate(design.random):
        for indices in partitions:
            first = design.random[indices[0]]
            if first.level_count == random.level_count and is_nested(first.codes, random.codes):
                indices.append(index)
                break
        else:
            partitions.append([index])
    groupings = [_build_grouping(design, indices) for indices in partitions]
    groupings.sort(key=lambda grouping: -grouping.group_count)
    if all(is_nested(a.codes, b.codes) for a, b in pairwise(groupings)):
        return groupings, []
    largest, *crossed = sorted(groupings, key=lambda grouping: -grouping.effect_count)
    if (count := sum(grouping.effect_count for grouping in crossed)) > MAX_CROSSED_EFFECTS:
        name = design.random[largest.slots[0].index].group_name
        raise ReportError(
            f"the groupings are crossed, and those other than {name} have {count:,} random "
            f"effects, over the limit of {MAX_CROSSED_EFFECTS:,}. Use fewer random slopes or "
            "groups, or absorb the factors, as in y ~ x | person + item."
        )
    return [largest], crossed


def _build_grouping(design: Design, indices: Sequence[int]) -> Grouping:
    codes = design.random[indices[0]].codes
    root_weights = 1.0 if design.weights is None else np.sqrt(design.weights)
    slots, columns, masks, start = [], [], [], 0
    for index in indices:
        random = design.random[index]
        weighted = random.columns.T * root_weights
        transform, width = _compute_transform(random, weighted), len(weighted)
        groups = _map_codes(random.codes, codes)
        slots.append(TermSlot(index, slice(start, start + width), groups, transform))
        columns.append(transform.T @ weighted)
        masks.append(np.tri(width) if random.term.is_correlated else np.eye(width))
        start += width
    return Grouping(codes, np.vstack(columns), block_diag(*masks) > 0, slots)


def _compute_transform(random: RandomDesign, weighted: FloatArray) -> FloatArray:
    """Return the matrix that standardises the `weighted` columns of `random`."""
    r = np.asarray(np.linalg.qr(weighted.T, mode="r"))
    norms = np.linalg.norm(r, axis=0)
    if len(r) < len(norms) or (np.abs(r.diagonal()) <= _MIN_RELATIVE_NORM * norms).any():
        raise ReportError(
            f"in {random.term.text}, a slope is constant or is an exact combination of the other "
            "effects. Remove that slope."
        )
    root = r * np.sign(r.diagonal())[:, None] if random.term.is_correlated else np.diag(norms)
    return np.asarray(np.linalg.inv(root) * np.sqrt(weighted.shape[1]))


def _map_codes(inner: IntArray, outer: IntArray) -> IntArray:
    outer_by_inner = np.zeros(inner.max() + 1, np.intp)
    outer_by_inner[inner] = outer
    return outer_by_inner
