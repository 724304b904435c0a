"""The details of a factor's effect that the first page states."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.effects.difference_in_differences import estimate_level_differences
from reportgen.analysis.effects.engine import Discontinuity, Effects, LevelEffects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.findings.base import Detail
from reportgen.analysis.findings.conclusions import (
    MAX_ITEMS_DESCRIBED,
    Change,
    ChangeSelection,
    Comparison,
    Conditions,
    PairCounts,
    build_comparison,
    find_largest_significant_index,
    list_testable_comparisons,
    select_changes,
)
from reportgen.analysis.findings.scope import UNQUALIFIED, Scope
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable


@immutable
class MeanRange(Detail):
    """The lowest and highest of the `mean_count` estimable means in `level_effects`."""

    factor: Predictor | None
    level_effects: LevelEffects
    extreme_indices: tuple[int, int]
    mean_count: int
    scope: Scope = UNQUALIFIED


@immutable
class FurthestLevel(Detail):
    """The level of `factor` with the largest significant difference from the baseline."""

    factor: Predictor
    level_index: int
    change: Change

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [self.change]


@immutable
class LargestComparison(Detail):
    """The largest significant comparison of a factor that has too many pairs to list."""

    comparison: Comparison
    counts: PairCounts

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [self.comparison.change]


@immutable
class LevelComparisons(Detail):
    """Every testable comparison of a factor, at least one of which is significant."""

    significant: list[Comparison]
    nonsignificant: list[Comparison]
    scope: Scope

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [comparison.change for comparison in self.significant]


@immutable
class ModeratedComparison(Detail):
    """The difference of `level` from `baseline` at the typical values of one or two moderators."""

    factor: Predictor
    level: str
    baseline: str
    changes: ChangeSelection
    scope: Scope

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return self.changes.significant


@immutable
class Jump(Detail):
    """The `change` where the condition `cut` holds."""

    cut: FormulaVariable
    change: Change
    is_at_threshold: bool  # whether it is estimated at the threshold, because a slope may differ

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [self.change]


def build_mean_range(
    factor: Predictor | None, level_effects: LevelEffects, scope: Scope
) -> MeanRange | None:
    """Return the range of the means of `factor` in `level_effects`, if two are estimable."""
    means = level_effects.means.estimate
    mean_count = int((~np.isnan(means)).sum())  # a level with no events is -inf
    if mean_count < 2:
        return None
    extreme_indices = int(np.nanargmin(means)), int(np.nanargmax(means))
    return MeanRange(factor, level_effects, extreme_indices, mean_count, scope)


def iter_level_details(
    effects: Effects, factor: Predictor | None, level_effects: LevelEffects, scope: Scope
) -> Iterator[Detail]:
    """Yield the means and comparisons in `level_effects` of `factor`, which hold within `scope`.

    `factor` is None for the levels of a discretised number.
    """
    contrasts = level_effects.contrasts
    has_many_levels = len(level_effects.levels) > MAX_ITEMS_DESCRIBED
    if has_many_levels and (mean_range := build_mean_range(factor, level_effects, scope)):
        yield mean_range
    if factor and not (len(contrasts) or effects.has_means):
        differences = estimate_level_differences(effects, factor)
        if (index := find_largest_significant_index(differences)) is not None:
            yield FurthestLevel(factor, index, Change(differences.take([index])))
    if (index := find_largest_significant_index(contrasts)) is None:
        return
    if has_many_levels:
        comparison = build_comparison(factor, level_effects, index)
        yield LargestComparison(comparison, PairCounts.from_contrasts(contrasts))
    else:
        comparisons = list_testable_comparisons(factor, level_effects)
        yield LevelComparisons(
            [c for c in comparisons if c.change.is_significant],
            [c for c in comparisons if not c.change.is_significant],
            scope,
        )


def iter_moderated_comparison(
    factor: Predictor, cells: Sequence[LevelEffects], conditions: Sequence[Conditions], scope: Scope
) -> Iterator[Detail]:
    """Yield the contrast of `factor` that varies most over `cells`, which hold under `conditions`.

    Only a pair that is significant in some cell qualifies.
    """
    is_significant = np.any([cell.contrasts.significant for cell in cells], axis=0)
    if not is_significant.any():
        return
    contrasts = np.ma.masked_invalid([cell.contrasts.estimate for cell in cells])
    ranges = np.ma.ptp(contrasts, axis=0).filled(0)
    index = int(np.argmax(np.where(is_significant, ranges, -1)))
    comparisons = [
        build_comparison(factor, cell, index, cell_conditions)
        for cell, cell_conditions in zip(cells, conditions, strict=True)
    ]
    if changes := select_changes([comparison.change for comparison in comparisons]):
        first = comparisons[0]
        yield ModeratedComparison(factor, first.level, first.baseline, changes, scope)


def build_jump(predictor: Predictor, discontinuity: Discontinuity) -> Jump | None:
    """Return `discontinuity` of `predictor` as a jump, or None if it is not a condition."""
    if discontinuity.effects.levels != ("False", "True"):
        return None
    is_at_threshold = discontinuity.threshold is not None and predictor.shape != "steps"
    return Jump(discontinuity.cut, Change(discontinuity.effects.contrasts), is_at_threshold)


def find_only_jump(effects: Effects, predictor: Predictor) -> Jump | None:
    """Return the jump of `predictor` in `effects` if that is its whole effect, or else None."""
    if predictor.shape != "steps" or len(predictor.terms) != 1 or not effects.has_contrasts:
        return None
    cut, *other_variables = effects.model.design.formula.terms[predictor.terms[0]].variables
    if other_variables or cut.expression.columns != (predictor.name,):
        return None
    return build_jump(predictor, next(d for d in effects.discontinuities if d.cut.key == cut.key))


def iter_discontinuity_details(effects: Effects, predictor: Predictor) -> Iterator[Detail]:
    """Yield the significant differences in `effects` between the ranges of a cut `predictor`."""
    for discontinuity in effects.discontinuities:
        if discontinuity.cut not in predictor.cuts:
            continue
        if (jump := build_jump(predictor, discontinuity)) is None:
            scope = Scope(cut=discontinuity.cut)
            yield from iter_level_details(effects, None, discontinuity.effects, scope)
        elif jump.change.is_significant:
            yield jump
