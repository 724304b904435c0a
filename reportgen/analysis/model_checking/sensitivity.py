"""Sensitivity of the conclusions to the most influential rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np

from reportgen.analysis.effects.averages import AverageSlopes
from reportgen.analysis.effects.engine import MAX_LEVELS_COMPARED, Effects
from reportgen.analysis.effects.grid import ReferenceGrid
from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import IntArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.influence import Influence
from reportgen.errors import ReportError
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.registry import build_inference
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import get_leverage_unavailable_reason

MAX_REMOVED_ROWS = 3


@immutable
class ChangedTest:
    """A test of the variables `names` that is significant in just one of the two fits.

    For a variable in an interaction, `role` says whether it is of the main effect or of all terms.
    """

    names: tuple[str, ...]
    role: Literal["effect", "main effect", "all terms", "comparison", "average effect"]
    p_value: float
    refit_p_value: float
    pair: tuple[str, ...] = ()  # the level and the reference of a comparison

    @property
    def gains_significance(self) -> bool:
        return self.refit_p_value < self.p_value


@immutable
class Sensitivity:
    """A refit without the most influential rows, and the conclusions that change."""

    row_indices: IntArray
    inference: Inference  # of the model without those rows
    coefficient_changes: tuple[str, ...]  # "" for a coefficient whose conclusion is unchanged
    changed_tests: list[ChangedTest]
    changed_estimates: list[ChangedTest]  # of the stated effects that no coefficient tests


@immutable(kw_only=True)
class _RefitEffects(Effects):
    """The effects of a refit, on the reference grid of the `original` fit."""

    original: Effects

    @cached_property
    def predictors(self) -> dict[str, Predictor]:
        return self.original.predictors

    @cached_property
    def grid(self) -> ReferenceGrid:
        return self.original.grid

    @cached_property
    def absorbed_variables(self) -> frozenset[str]:
        return self.original.absorbed_variables


def refit_without_influential_rows(effects: Effects) -> Sensitivity | None:
    """Refit the model of `effects` without its most influential rows, or return None if that fails.

    The row with the largest Cook's distance is removed, with up to two more whose distance exceeds
    4/n.
    """
    model, influence = effects.model, effects.diagnostics.find(Influence)
    if influence is None:
        return None
    if model.is_exact or get_leverage_unavailable_reason(model) or model.df_residual < 3:
        return None
    most_influential = influence.find_most_influential(min(MAX_REMOVED_ROWS, model.df_residual - 2))
    influential_count = int(np.sum(influence.cooks_distance[most_influential] > 4 / model.n))
    for row_count in range(max(1, influential_count), 0, -1):
        if refit := _try_refit(model, row_indices := most_influential[:row_count]):
            break
    else:
        return None
    before, after = effects.inference.coefficients, refit.coefficients
    was_significant, is_significant = before.significant, after.significant
    changes = np.select(
        [
            was_significant & ~is_significant,
            is_significant & ~was_significant,
            was_significant & (np.sign(before.estimate) != np.sign(after.estimate)),
        ],
        ["loses significance", "gains significance", "changes sign"],
        "",
    )
    refit_effects = _RefitEffects(Diagnostics(refit), original=effects)
    tests = list(_iter_changed_tests(effects, refit_effects))
    alpha = model.options.alpha
    estimates = [
        test
        for predictor in effects.predictors.values()
        if has_own_estimates(effects, predictor)
        for test in _iter_estimate_tests(effects, refit_effects, predictor)
        if (test.p_value - alpha) * (test.refit_p_value - alpha) < 0
    ]
    return Sensitivity(np.sort(row_indices), refit, tuple(changes.tolist()), tests, estimates)


def has_own_estimates(effects: Effects, predictor: Predictor) -> bool:
    """Return whether `effects` states p-values for `predictor` that no coefficient has.

    That holds for adjusted comparisons of levels, and for a focal effect that is an average.
    """
    if effects.is_covariate(predictor.name):
        return False
    if predictor is effects.focal_predictor and len(predictor.terms) > 1:
        return True
    is_adjusted = effects.model.options.multiple_comparisons != "none"
    return is_adjusted and 2 < len(predictor.levels) <= MAX_LEVELS_COMPARED


def _iter_estimate_tests(
    effects: Effects, refit: Effects, predictor: Predictor
) -> Iterator[ChangedTest]:
    """Yield the tests in `effects` and `refit` of the slope or comparisons of `predictor`."""
    name = predictor.name
    if predictor.shape == "steps":
        return
    if not predictor.is_factor:
        slope = AverageSlopes(effects.population, [name])
        p_values = [float(fit.inference.estimate(slope).p_value[0]) for fit in (effects, refit)]
        yield ChangedTest((name,), "average effect", p_values[0], p_values[1])
        return
    before = effects.level_effects[name][0]
    (after,) = refit.compare_levels(name, predictor.levels, [{}])
    reference = predictor.reference or predictor.levels[0]
    for i, indices in enumerate(zip(before.level_indices, before.versus_indices, strict=True)):
        pair = sorted((predictor.levels[j] for j in indices), key=lambda level: level == reference)
        if reference in pair:
            p_value, refit_p_value = before.contrasts.p_value[i], after.contrasts.p_value[i]
            yield ChangedTest((name,), "comparison", p_value, refit_p_value, tuple(pair))


def _iter_changed_tests(effects: Effects, refit_effects: Effects) -> Iterator[ChangedTest]:
    """Yield each reported test in `effects` whose conclusion is different in `refit_effects`."""
    interacting_names = {name for names in effects.effect_tests if len(names) > 1 for name in names}
    candidates = [
        ChangedTest(
            (name,),
            "all terms" if name in interacting_names else "effect",
            test.p_value,
            refit_effects.variable_tests[name].p_value,
        )
        for name, test in effects.variable_tests.items()
    ]
    candidates += [
        ChangedTest(
            names,
            "effect" if len(names) > 1 else "main effect",
            test.p_value,
            refit_effects.effect_tests[names].p_value,
        )
        for names, test in effects.effect_tests.items()
        if interacting_names.issuperset(names)
    ]
    alpha = effects.model.options.alpha
    yield from (c for c in candidates if (c.p_value - alpha) * (c.refit_p_value - alpha) < 0)


def _try_refit(model: FittedModel, row_indices: IntArray) -> Inference | None:
    """Refit `model` without `row_indices`, or return None if the refit fails or is exact.

    Also return None if a level is removed, because the coefficients would change their meaning.
    """
    try:
        refit = model.refit_without_rows(row_indices)
        inference = build_inference(refit)
    except ReportError:  # the configured standard errors are undefined on the remaining rows
        return None
    return (
        None
        if refit.is_exact or refit.parameters.df_model < model.parameters.df_model
        else inference
    )
