"""The details of a numeric predictor's effect that the first page states."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.curve_increments import scale_local_slopes
from reportgen.analysis.effects.cycles import estimate_cyclic_effects
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.increments import Increment, choose_increment, scale_to_increment
from reportgen.analysis.effects.johnson_neyman import SignificanceRegion, compute_johnson_neyman
from reportgen.analysis.effects.marginal import MarginalEffect
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.effects.turning_points import TurningPoint, find_turning_points
from reportgen.analysis.findings.base import Detail
from reportgen.analysis.findings.conclusions import (
    MAX_ITEMS_DESCRIBED,
    Change,
    ChangeSelection,
    Conditions,
    list_changes,
    list_typical_conditions,
    select_changes,
)
from reportgen.analysis.findings.cycles import iter_cyclic_details
from reportgen.analysis.findings.scope import (
    UNQUALIFIED,
    HeldVariables,
    Scope,
    build_interaction_scope,
    find_held_variables,
)
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable


@immutable
class Slope(Detail):
    """The changes for each `increment` of `predictor`, which is None for a composite term."""

    predictor: Predictor | None
    increment: Increment
    changes: ChangeSelection
    scope: Scope = UNQUALIFIED

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return self.changes.significant


@immutable
class LocalSlopes(Slope):
    """The slopes of a curve at its typical values."""


@immutable
class CurveExtrema(Detail):
    """The maxima and minima of the curve in `predictor`."""

    predictor: Predictor
    points: list[TurningPoint]
    held: HeldVariables


@immutable
class SlopeRegions(Detail):
    """The observed ranges of `moderator` in which the slope of `predictor` is significant."""

    predictor: Predictor
    moderator: Predictor
    regions: list[SignificanceRegion]
    scope: Scope


@immutable
class MarginalChange(Detail):
    """An average marginal `effect`. For a linear `predictor`, `change` is per increment."""

    effect: MarginalEffect
    change: Change

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [self.change]


def iter_increment_slope(
    predictor: Predictor, slopes: EstimateTable, conditions: Sequence[Conditions], scope: Scope
) -> Iterator[Detail]:
    """Yield the `slopes` of `predictor` under `conditions` per increment, if one is significant."""
    if changes := select_changes(list_changes(scale_to_increment(predictor, slopes), conditions)):
        yield Slope(predictor, choose_increment(predictor), changes, scope)


def iter_slope_details(
    effects: Effects, predictor: Predictor, moderator: Predictor | None, scope: Scope
) -> Iterator[Detail]:
    """Yield the slope of `predictor` in `effects`, at the typical values of any `moderator`."""
    overall, *simple = effects.slopes[predictor.name]
    slopes = next((s for s in simple if moderator and s.moderator is moderator), overall)
    conditions = list_typical_conditions(slopes.moderator)
    typical_slopes = list(iter_increment_slope(predictor, slopes.estimates, conditions, scope))
    yield from typical_slopes
    if moderator is None or (regions := find_slope_regions(effects, predictor, moderator)) is None:
        return
    ranked = [p.name for p in effects.identified_predictors]
    if not typical_slopes:
        if regions.regions:
            yield regions
    # Of two interacting variables with significant slopes, the stronger gets the regions.
    elif moderator.name not in ranked[: ranked.index(predictor.name)]:
        yield replace(regions, scope=UNQUALIFIED)  # the slopes have stated the scope


def find_slope_regions(
    effects: Effects, predictor: Predictor, moderator: Predictor
) -> SlopeRegions | None:
    """Return the Johnson–Neyman regions in `effects` of `predictor` by `moderator`, if any."""
    for result in compute_johnson_neyman(effects):
        if result.variable is predictor and result.moderator is moderator and result.is_reportable:
            scope = build_interaction_scope(effects, predictor.name, moderator.name)
            return SlopeRegions(predictor, moderator, result.regions, scope)
    return None


def find_curve_extrema(effects: Effects, curve: Predictor) -> CurveExtrema | None:
    """Return the turning points of `curve` in `effects`, unless it has none or is periodic."""
    if curve.name in estimate_cyclic_effects(effects):
        return None
    points = find_turning_points(effects).get(curve.name)
    return CurveExtrema(curve, points, find_held_variables(effects, curve)) if points else None


def iter_curve_details(effects: Effects, curve: Predictor, scope: Scope) -> Iterator[Detail]:
    """Yield the trend and cycles of `curve` in `effects`, or its slopes and turning points.

    The slopes hold within `scope`.
    """
    if cyclic_effect := estimate_cyclic_effects(effects).get(curve.name):
        yield from iter_cyclic_details(effects, cyclic_effect)
        return
    increment, estimates = scale_local_slopes(effects, curve)
    if changes := select_changes(list_changes(estimates, list_typical_conditions(curve))):
        yield LocalSlopes(curve, increment, changes, scope)
    if extrema := find_curve_extrema(effects, curve):
        yield extrema


def iter_marginal_change(effects: Effects, predictor: Predictor) -> Iterator[Detail]:
    """Yield the largest significant average marginal effect of `predictor` in `effects`."""
    # A factor with many levels is described by the range of its means instead.
    if len(predictor.levels) > MAX_ITEMS_DESCRIBED:
        return
    candidates = (
        effect
        for effect in effects.marginal_effects
        if effect.predictor is predictor and _agrees_with_link_scale(effects, effect)
    )
    effect = max(candidates, key=lambda e: abs(e.estimates.estimate[0]), default=None)
    if effect is None:
        return
    estimates = effect.estimates
    if predictor.shape == "linear":
        estimates = estimates.scale_by(choose_increment(predictor).size)
    # Over a large increment, the linear approximation can exceed 100 percentage points.
    is_probability = effects.scale.terminology.in_percent
    if not is_probability or max(estimates.ci_high[0], -estimates.ci_low[0]) < 1:
        yield MarginalChange(effect, Change(estimates))


def _agrees_with_link_scale(effects: Effects, effect: MarginalEffect) -> bool:
    """Return whether `effect` and its ratio are both significant, in the same direction."""
    predictor = effect.predictor
    if predictor.is_factor:
        overall = effects.level_effects[predictor.name][0]
        level, versus = (predictor.levels.index(n or "") for n in (effect.level, effect.versus))
        pair_mask = np.isin([overall.level_indices, overall.versus_indices], [level, versus]).all(0)
        signs = np.where(overall.level_indices == level, 1.0, -1.0)
        ratio = overall.contrasts.scale_by(signs).take(np.flatnonzero(pair_mask))
    elif predictor.shape in ("linear", "binary") and not predictor.cuts:
        ratio = effects.slopes[predictor.name][0].estimates
    else:
        return False
    is_consistent = ratio.significant & (ratio.estimate * effect.estimates.estimate > 0)
    return bool(is_consistent.any() and effect.estimates.significant[0])
