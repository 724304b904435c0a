"""The details that follow a significant test in the APA results, significant or not."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from reportgen.analysis.effects.curve_increments import scale_local_slopes
from reportgen.analysis.effects.cycles import estimate_cyclic_effects
from reportgen.analysis.effects.engine import Effects, LevelEffects
from reportgen.analysis.effects.increments import Increment, choose_increment, scale_to_increment
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.three_way import ThreeWayEffects
from reportgen.analysis.findings.base import Detail
from reportgen.analysis.findings.conclusions import (
    Change,
    Comparison,
    Conditions,
    PairCounts,
    has_likelihood_ratio_tests,
    list_changes,
    list_testable_comparisons,
    list_typical_conditions,
)
from reportgen.analysis.findings.cycles import iter_cyclic_details
from reportgen.analysis.findings.levels import build_jump, build_mean_range
from reportgen.analysis.findings.scope import UNQUALIFIED
from reportgen.analysis.findings.slopes import find_curve_extrema, find_slope_regions
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable

_MAX_LEVELS_LISTED, _MAX_SIMPLE_EFFECTS = 4, 9
TableName = Literal["contrasts", "slopes", "cells"]


@immutable
class LevelMeans(Detail):
    """The means of `factor` in `level_effects`, at the estimable `level_indices`."""

    factor: Predictor
    level_effects: LevelEffects
    level_indices: list[int]


@immutable
class PairTally(Detail):
    """The number of significant pairs of a factor that has too many to list."""

    counts: PairCounts


@immutable
class PairTests(Detail):
    """The testable `comparisons` of a factor whose test is significant."""

    comparisons: list[Comparison]
    counts: PairCounts
    contradicts_test: bool  # whether the only pair's Wald test contradicts a likelihood ratio


@immutable
class CellComparisons:
    """The reported `comparisons` of a factor under `conditions`."""

    conditions: Conditions
    comparisons: list[Comparison]
    counts: PairCounts


@immutable
class SimpleContrasts(Detail):
    """The comparisons of `factor` in each of `cells` that has a testable pair."""

    factor: Predictor
    cells: list[CellComparisons]
    is_adjusted: bool


@immutable
class SimpleSlopes(Detail):
    """The testable slopes of `predictor`: per `increment`, or per unit if that is None."""

    predictor: Predictor
    increment: Increment | None
    changes: list[Change]


@immutable
class TabulatedEffects(Detail):
    """Simple effects or slopes that are too many for sentences, and that `table` gives."""

    table: TableName
    are_slopes: bool


def scale_for_apa(
    effects: Effects, predictor: Predictor, slopes: EstimateTable
) -> tuple[Increment | None, EstimateTable]:
    """Return an increment of `predictor`, and `slopes` scaled to it.

    By APA convention b is per unit, and the increment is then None. One is used for a binary,
    logged or date predictor, and if the scale of `effects` has ratios or probabilities.
    """
    terminology = effects.scale.terminology
    has_natural_increment = predictor.shape in ("binary", "log") or predictor.origin
    if has_natural_increment or terminology.ratio or terminology.in_percent:
        return choose_increment(predictor), scale_to_increment(predictor, slopes)
    return None, slopes


def iter_follow_ups(effects: Effects, predictor: Predictor) -> Iterator[Detail]:
    """Yield the comparisons, slopes, turning points and jumps of `predictor` in `effects`."""
    if predictor.is_factor:
        yield from _iter_comparisons(effects, predictor)
    elif cyclic_effect := estimate_cyclic_effects(effects).get(predictor.name):
        yield from iter_cyclic_details(effects, cyclic_effect)
    elif predictor.shape != "steps":
        curve = predictor if predictor.shape == "curve" else None
        slopes = effects.slopes[predictor.name][-1 if curve else 0].estimates
        yield from _iter_simple_slopes(effects, predictor, slopes, list_typical_conditions(curve))
        if extrema := find_curve_extrema(effects, predictor):
            yield extrema
    for discontinuity in effects.discontinuities:
        jump = build_jump(predictor, discontinuity) if discontinuity.cut in predictor.cuts else None
        if jump and jump.change.is_testable:
            yield jump


def _iter_comparisons(effects: Effects, factor: Predictor) -> Iterator[Detail]:
    level_effects = effects.level_effects[factor.name][0]
    counts = PairCounts.from_contrasts(level_effects.contrasts)
    if len(level_effects.levels) > _MAX_LEVELS_LISTED:
        if mean_range := build_mean_range(factor, level_effects, UNQUALIFIED):
            yield mean_range
        if counts.testable:
            yield PairTally(counts)
        return
    estimable_indices = np.flatnonzero(~np.isnan(level_effects.means.estimate)).tolist()
    if len(estimable_indices) > 1:
        yield LevelMeans(factor, level_effects, estimable_indices)
    if counts.testable:
        contradicts_test = (
            counts.total == 1 and not counts.significant and has_likelihood_ratio_tests(effects)
        )
        yield PairTests(list_testable_comparisons(factor, level_effects), counts, contradicts_test)


def iter_simple_effects(effects: Effects, first: Predictor, second: Predictor) -> Iterator[Detail]:
    """Yield the simple effects in `effects` of `first` at the typical values of `second`.

    If one is a factor and the other numeric, those of `second` follow.
    """
    for focal, moderator in ((first, second), (second, first)):
        if focal.name in effects.absorbed_variables or effects.is_covariate(focal.name):
            continue
        if focal.name in estimate_cyclic_effects(effects):  # it has no meaningful local slope
            continue
        conditions = list_typical_conditions(moderator)
        if focal.is_factor and (focal is first or not first.is_factor):
            cells = [c for c in effects.level_effects[focal.name] if c.moderator is moderator]
            table: TableName | None = "contrasts" if focal is first else None
            yield from _iter_simple_contrasts(focal, cells, conditions, table)
        elif focal.name in effects.slopes and (focal is first or first.is_factor):
            slopes = next(s for s in effects.slopes[focal.name] if s.moderator is moderator)
            yield from _iter_simple_slopes(effects, focal, slopes.estimates, conditions)
            if regions := find_slope_regions(effects, focal, moderator):
                yield regions


def iter_cell_effects(effects: Effects, three_way: ThreeWayEffects) -> Iterator[Detail]:
    """Yield the simple effects of `three_way` in `effects`, with each number low and high."""
    focal, indices = three_way.focal_predictor, three_way.extreme_cell_indices
    conditions = [three_way.conditions[i] for i in indices]
    if three_way.level_effects:
        cells = [three_way.level_effects[i] for i in indices]
        yield from _iter_simple_contrasts(focal, cells, conditions, "cells")
    else:
        slopes = three_way.slopes.take(indices)
        yield from _iter_simple_slopes(effects, focal, slopes, conditions, "cells")


def _iter_simple_contrasts(
    factor: Predictor,
    cells: Sequence[LevelEffects],
    conditions: Sequence[Conditions],
    table: TableName | None,
) -> Iterator[Detail]:
    """Yield the contrasts of `factor` in `cells` or, if there are too many, any `table` of them."""
    if len(cells) * len(cells[0].contrasts) > _MAX_SIMPLE_EFFECTS:
        if table:
            yield TabulatedEffects(table, are_slopes=False)
        return
    testable_cells = []
    for cell, cell_conditions in zip(cells, conditions, strict=True):
        counts = PairCounts.from_contrasts(cell.contrasts)
        comparisons = list_testable_comparisons(factor, cell)
        reported = [c for c in comparisons if counts.total == 1 or c.change.is_significant]
        if comparisons:
            testable_cells.append(CellComparisons(cell_conditions, reported, counts))
    if testable_cells:
        is_adjusted = any(cell.counts.testable > 1 for cell in testable_cells)
        yield SimpleContrasts(factor, testable_cells, is_adjusted)


def _iter_simple_slopes(
    effects: Effects,
    predictor: Predictor,
    slopes: EstimateTable,
    conditions: Sequence[Conditions],
    table: TableName = "slopes",
) -> Iterator[Detail]:
    increment, estimates = scale_for_apa(effects, predictor, slopes)
    is_local = any(variable is predictor for variable, _ in conditions[0])
    if increment and is_local:
        increment, estimates = scale_local_slopes(effects, predictor)
    if len(estimates) > _MAX_SIMPLE_EFFECTS:
        yield TabulatedEffects(table, are_slopes=True)
    elif changes := [c for c in list_changes(estimates, conditions) if c.is_testable]:
        yield SimpleSlopes(predictor, increment, changes)
