"""How the groupings of a mixed model relate: their sizes, and which are nested or crossed."""

from collections.abc import Sequence
from itertools import combinations
from typing import Self

import numpy as np

from reportgen.arrays import combine_codes, is_nested
from reportgen.diagnostics.base import Diagnostics
from reportgen.formula.random_design import RandomDesign
from reportgen.immutable import immutable

_MAX_REUSED_IDS, _MIN_ROWS_PER_CELL, _MIN_FILLED_SHARE = 12, 2, 0.5

GroupingPair = tuple[RandomDesign, RandomDesign]


@immutable
class GroupStructure:
    """The distinct groupings of a model's random terms, those with the most groups first.

    Attributes:
        nested: Each grouping with the next larger one that contains it.
        crossed: The pairs in which neither grouping contains the other.
    """

    groupings: Sequence[RandomDesign]
    nested: Sequence[GroupingPair]
    crossed: Sequence[GroupingPair]

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Compare the groupings, if the model of `diagnostics` has random terms."""
        distinct = {r.term.group.keys: r for r in diagnostics.model.design.random}
        if not distinct:
            return None
        groupings = sorted(distinct.values(), key=lambda random: -random.level_count)
        nested: list[GroupingPair] = []
        crossed = []
        for inner, outer in combinations(groupings, 2):
            if not is_nested(inner.codes, outer.codes):
                crossed.append((inner, outer))
            elif not any(a is inner and is_nested(b.codes, outer.codes) for a, b in nested):
                nested.append((inner, outer))
        return cls(groupings, nested, crossed)

    def find_reused_ids(self) -> list[GroupingPair]:
        """Return the crossed (outer, inner) pairs that look like nesting with reused inner ids.

        There, a few ids recur under most outer ids, each time with several rows.
        """
        keys, pairs = {random.term.group.keys for random in self.groupings}, []
        for outer, inner in self.crossed:
            if inner.level_count > _MAX_REUSED_IDS or len(inner.term.group.columns) > 1:
                continue
            if outer.term.group.keys | inner.term.group.keys in keys:
                continue
            cell_count = int(np.max(combine_codes(outer.codes, inner.codes))) + 1
            is_filled = cell_count >= _MIN_FILLED_SHARE * outer.level_count * inner.level_count
            if is_filled and len(outer.codes) >= _MIN_ROWS_PER_CELL * cell_count:
                pairs.append((outer, inner))
        return pairs
