"""Factors that are nested in the data: each level of the inner one occurs in one outer level."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray, IntArray, combine_codes, is_nested
from reportgen.models.base import FittedModel

_SCREENING_ROWS = 1_000  # these rule out most pairs without a pass over all the rows


def mark_nested_predictors(
    model: FittedModel, predictors: Mapping[str, Predictor]
) -> dict[str, Predictor]:
    """Return `predictors` with the `outer_variables` that the rows of `model` show.

    An outer variable is a factor or a two-valued number, which then gets `codes`. It no longer
    counts as interacting with its inner factor, so that `a / b` and `a + b` are described alike.
    """
    marked = dict(predictors)
    factors = [p for p in predictors.values() if len(p.levels) > 1]
    if not (factors and model.parameters.aliased_indices):  # nesting always aliases a column
        return marked
    for p in predictors.values():
        if p.shape == "binary" and p.low < p.high:
            is_high = model.design.sample.get_numeric_values(p.name) == p.high
            marked[p.name] = replace(p, codes=is_high.astype(np.int8))
    candidates = [p for p in marked.values() if len(p.codes) and count_values(p) > 1]
    for inner in factors:
        names = tuple(p.name for p in candidates if _is_outer_variable(p, inner))
        marked[inner.name] = replace(inner, outer_variables=names)
    effects = [remove_outer_variables(term.columns, marked) for term in model.design.formula.terms]
    for name, p in marked.items():
        paired = (
            other for names in effects if len(names) == 2 and name in names for other in names
        )
        others = tuple(other for other in dict.fromkeys(paired) if other != name)
        marked[name] = replace(p, interacting_variables=others)
    return marked


def count_values(predictor: Predictor) -> int:
    """Return the number of values of `predictor`, which is a factor or a two-valued number."""
    return len(predictor.levels) or 2


def _is_outer_variable(outer: Predictor, inner: Predictor) -> bool:
    return count_values(outer) < count_values(inner) and _determines_values(inner, outer)


def _determines_values(inner: Predictor, outer: Predictor) -> bool:
    subsets = (slice(_SCREENING_ROWS), slice(None))
    return all(is_nested(inner.codes[rows], outer.codes[rows]) for rows in subsets)


def remove_outer_variables(
    names: Sequence[str], predictors: Mapping[str, Predictor]
) -> tuple[str, ...]:
    """Return `names` without those of `predictors` in which another of `names` is nested."""
    outer_names = {outer for name in names for outer in predictors[name].outer_variables}
    return tuple(name for name in names if name not in outer_names)


def compute_nest_codes(predictor: Predictor, predictors: Mapping[str, Predictor]) -> IntArray:
    """Return a code for the nest of each value of a factor or two-valued `predictor`.

    A nest is a combination of its outer variables among `predictors`. With none, all codes are 0.
    """
    nest_codes = np.zeros(count_values(predictor), np.intp)
    if outer_codes := [predictors[name].codes for name in predictor.outer_variables]:
        nest_codes[predictor.codes] = combine_codes(*outer_codes)
    return nest_codes


def list_pairs_within_nests(nest_codes: IntArray) -> tuple[IntArray, IntArray]:
    """Return the later and the earlier index of each pair of levels with equal `nest_codes`."""
    versus_indices, level_indices = np.triu_indices(len(nest_codes), 1)
    pairs = np.flatnonzero(nest_codes[level_indices] == nest_codes[versus_indices])
    pairs = pairs[np.argsort(nest_codes[level_indices[pairs]], kind="stable")]
    return level_indices[pairs], versus_indices[pairs]


def list_baseline_pairs(nest_codes: IntArray, reference: int = 0) -> tuple[IntArray, IntArray]:
    """Return the index of each level that is not a baseline, and that of its baseline.

    The baseline is `reference` in its own nest, and otherwise the first level with the same code
    in `nest_codes`.
    """
    _, first_indices, codes = np.unique(nest_codes, return_index=True, return_inverse=True)
    first_indices[codes[reference]] = reference
    level_indices = np.flatnonzero(first_indices[codes] != np.arange(len(codes)))
    return level_indices, first_indices[codes[level_indices]]


def find_nested_groups(predictors: Mapping[str, Predictor]) -> list[list[Predictor]]:
    """Partition the nested ones among `predictors` into groups, each ordered from outer to inner.

    Factors that only relabel each other form a group too.
    """
    links = [(p.name, outer) for p in predictors.values() for outer in p.outer_variables]
    links += find_equivalent_factors([p for p in predictors.values() if len(p.levels) > 1])
    groups: list[set[str]] = []
    for link in links:
        linked = [group for group in groups if group.intersection(link)]
        groups = [*(group for group in groups if group not in linked), set(link).union(*linked)]
    return [
        sorted((p for p in predictors.values() if p.name in group), key=count_values)
        for group in groups
    ]


def find_equivalent_factors(factors: Sequence[Predictor]) -> list[tuple[str, str]]:
    """Return the names of each pair of `factors` that divide the rows in the same way."""
    return [
        (first.name, second.name)
        for first, second in combinations(factors, 2)
        if count_values(first) == count_values(second) and _determines_values(first, second)
    ]


def weight_level_combinations(group: Sequence[Predictor]) -> tuple[FloatArray, FloatArray]:
    """Return the observed level combinations of `group`, weighted equally within each parent."""
    cell_codes = combine_codes(*(factor.codes for factor in group))
    example_rows = np.zeros(cell_codes.max() + 1, np.intp)
    example_rows[cell_codes] = np.arange(len(cell_codes))
    cells = np.array([factor.codes[example_rows] for factor in group])
    weights, parent = np.ones(cells.shape[1]), np.zeros(cells.shape[1], np.intp)
    for depth in range(1, len(group) + 1):
        _, first_indices, child = np.unique(
            cells[:depth], return_index=True, return_inverse=True, axis=1
        )
        weights /= np.bincount(parent[first_indices])[parent]
        parent = child.ravel()
    values = [p.get_grid_values(2)[codes] for p, codes in zip(group, cells, strict=True)]
    return np.array(values), weights
