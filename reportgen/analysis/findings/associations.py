"""Findings on whether, and how, each variable is associated with the response.

A direction or a magnitude is stated only if its confidence interval excludes the null value.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.analysis.effects.engine import MAX_LEVELS_COMPARED, Effects
from reportgen.analysis.effects.three_way import compute_three_way_effects
from reportgen.analysis.findings.base import Detail, Finding
from reportgen.analysis.findings.conclusions import (
    Change,
    Verdict,
    has_likelihood_ratio_tests,
    judge_test,
    list_typical_conditions,
    select_changes,
)
from reportgen.analysis.findings.differences import (
    DifferenceFinding,
    UnclearDifferences,
    list_difference_findings,
)
from reportgen.analysis.findings.evidence import (
    Evidence,
    Strength,
    assess_predictors,
    estimate_composite_change,
)
from reportgen.analysis.findings.levels import (
    find_only_jump,
    iter_discontinuity_details,
    iter_level_details,
    iter_moderated_comparison,
)
from reportgen.analysis.findings.response import get_response_findings
from reportgen.analysis.findings.scope import Scope, build_interaction_scope
from reportgen.analysis.findings.slopes import (
    Slope,
    iter_curve_details,
    iter_increment_slope,
    iter_marginal_change,
    iter_slope_details,
)
from reportgen.analysis.findings.visits import find_final_differences
from reportgen.config.compatibility import is_key_compatible
from reportgen.immutable import immutable
from reportgen.models.qr_model import HasSumsOfSquares

_MAX_LEADING_DIFFERENCES = 2  # differences in differences that precede the variables
_OVERLAP_CORRELATION = 0.5
_KINDS_BY_STRENGTH = {
    "nonsignificant": "no_clear_association",
    "mixed": "mixed_evidence",
    "untested": "untested",
}


@immutable
class Moderation(Detail):
    """The variables on which an association depends, with the test if there is just one."""

    moderator_names: list[str]
    verdict: Verdict | None


@immutable
class JointAssociation(Detail):
    """A significant joint test, none of whose estimates is significant.

    `reason` is "wald" if a likelihood-ratio test contradicts the only Wald interval, "comparisons"
    if no comparison is significant, and "many_levels" if the levels are not compared.
    """

    verdict: Verdict
    reason: Literal["wald", "comparisons", "many_levels"]


@immutable
class InfiniteEffect(Detail):
    """A variable that separates some rows. `verdict` is set if no other detail precedes this."""

    verdict: Verdict | None
    is_in_interaction: bool


class UnexplainedModeration(Detail):
    """A significant interaction, none of whose simple effects is significant."""


@immutable
class Association(Finding):
    """A variable whose joint test is significant."""

    effects: Effects
    evidence: Evidence

    kind = "association"

    @property
    def variables(self) -> Sequence[str]:
        return [self.evidence.predictor.name]

    @cached_property
    def details(self) -> list[Detail]:
        closing_details = get_response_findings(self.effects).iter_closing_details(self.evidence)
        return [*_iter_details(self.effects, self.evidence), *closing_details]

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [change for detail in self.details for change in detail.quoted_changes]


@immutable
class InconclusiveAssociations(Finding):
    """The variables for which the evidence has the same `strength`, other than "significant"."""

    strength: Strength
    evidence: list[Evidence]

    @property
    def kind(self) -> str:
        return _KINDS_BY_STRENGTH[self.strength]

    @property
    def variables(self) -> Sequence[str]:
        return [evidence.predictor.name for evidence in self.evidence]


@immutable
class OverallTestConflict(Finding):
    """The overall test disagrees with the tests of the variables."""

    verdict: Verdict

    kind = "overall_test_conflict"
    is_warning = True


def find_significant_effects(analysis: Analysis) -> Iterator[Finding]:
    """Yield the significant differences in differences and variables of `analysis`."""
    if analysis.event_study:  # its own findings describe the focal predictor
        return
    effects = analysis.effects
    differences = [d for d in _list_stated_differences(effects) if d.verdict.is_significant]
    yield from differences[:_MAX_LEADING_DIFFERENCES]
    ranked = assess_predictors(effects)
    if importance := analysis.importance:
        ranked = sorted(ranked, key=lambda e: importance.variables.index(e.predictor.name))
    for evidence in ranked:
        if evidence.strength == "significant" and _needs_association(effects, evidence):
            yield Association(effects, evidence)
    yield from differences[_MAX_LEADING_DIFFERENCES:]


def has_overlapping_predictors(analysis: Analysis) -> bool:
    """Return whether `analysis` has correlated predictors, which `importance` could rank."""
    can_rank = isinstance(analysis.model, HasSumsOfSquares) and analysis.design.formula.is_centred
    if not can_rank or not is_key_compatible(analysis.config, "importance"):
        return False
    r = np.triu(analysis.correlations.r[1:, 1:], 1)
    return len(analysis.effects.predictors) > 2 and bool((np.abs(r) > _OVERLAP_CORRELATION).any())


def _list_stated_differences(effects: Effects) -> list[DifferenceFinding]:
    """Return the differences in differences in `effects`, except those among covariates."""
    return [d for d in list_difference_findings(effects) if not effects.is_covariate(*d.variables)]


def _needs_association(effects: Effects, evidence: Evidence) -> bool:
    """Return whether `evidence` adds to the finding on the focal predictor of `effects`, if any."""
    if (focal := effects.focal_predictor) is None:
        return True
    if find_only_jump(effects, focal):
        return False
    is_constant = not (evidence.interactions or focal.cuts or focal.shape == "curve")
    return evidence.predictor is focal and not is_constant


def find_inconclusive_effects(analysis: Analysis) -> Iterator[Finding]:
    """Yield the effects in `analysis` that are not significant, have mixed evidence or no test."""
    if analysis.event_study:
        return
    effects, final_differences = analysis.effects, find_final_differences(analysis)

    def find_variables(strength: Strength) -> list[Finding]:
        evidence = [e for e in assess_predictors(effects) if e.strength == strength]
        if final_differences:  # they already state the evidence for the arm
            evidence = [e for e in evidence if e.predictor.name != final_differences.arm]
        return [InconclusiveAssociations(strength, evidence)] if evidence else []

    if effects.focal_predictor is None:  # otherwise its own finding is the only verdict
        yield from (nonsignificant := find_variables("nonsignificant"))
        yield from find_variables("mixed")
        overall = judge_test(effects, analysis.inference.overall_test)
        if any(find_significant_effects(analysis)):
            if overall.is_nonsignificant:
                yield OverallTestConflict(overall)
        elif overall.is_significant and nonsignificant:
            yield OverallTestConflict(overall)
        yield from find_variables("untested")
    if differences := [d for d in _list_stated_differences(effects) if d.verdict.is_nonsignificant]:
        yield UnclearDifferences(differences)


def _iter_details(effects: Effects, evidence: Evidence) -> Iterator[Detail]:
    predictor, interactions = evidence.predictor, evidence.interactions
    estimates = list(_iter_three_way_details(effects, evidence))
    # With empty cells, only the simple effects by another moderator may be estimable.
    for moderator_name in (evidence.moderator, *predictor.interacting_variables):
        if not estimates:
            estimates = list(_iter_estimate_details(effects, evidence, moderator_name))
    if interactions:
        names = dict.fromkeys(n for names in interactions for n in names if n != predictor.name)
        verdict = judge_test(effects, effects.effect_tests[interactions[0]])
        yield Moderation(list(names), verdict if len(interactions) == 1 else None)
    yield from estimates
    is_described = bool(interactions or estimates)
    model = effects.model
    if model.parameters.has_nonfinite_estimate(predictor.terms):
        is_in_interaction = bool(predictor.interacting_variables)
        yield InfiniteEffect(None if is_described else evidence.verdict, is_in_interaction)
    elif not is_described:
        yield _build_joint_association(effects, evidence)
    if {len(names) for names in interactions} == {2} and effects.has_contrasts and not estimates:
        yield UnexplainedModeration()


def _build_joint_association(effects: Effects, evidence: Evidence) -> JointAssociation:
    if evidence.verdict.test.df == 1 and has_likelihood_ratio_tests(effects):
        return JointAssociation(evidence.verdict, "wald")
    has_few_levels = len(evidence.predictor.levels) <= MAX_LEVELS_COMPARED
    has_comparisons = effects.has_contrasts and has_few_levels
    return JointAssociation(evidence.verdict, "comparisons" if has_comparisons else "many_levels")


def _iter_three_way_details(effects: Effects, evidence: Evidence) -> Iterator[Detail]:
    """Yield the cell effects of a predictor that is focal in a significant three-way effect."""
    focal = evidence.predictor
    for three_way in compute_three_way_effects(effects):
        if three_way.focal_predictor is focal and three_way.names in evidence.interactions:
            scope, cells = build_interaction_scope(effects, *three_way.names), three_way.conditions
            if focal.is_factor:
                yield from iter_moderated_comparison(focal, three_way.level_effects, cells, scope)
            else:
                yield from iter_increment_slope(focal, three_way.slopes, cells, scope)
            return


def _iter_estimate_details(
    effects: Effects, evidence: Evidence, moderator_name: str | None
) -> Iterator[Detail]:
    """Yield the significant estimates of a predictor, by the values of any `moderator_name`."""
    predictor = evidence.predictor
    if not effects.has_contrasts:
        yield from get_response_findings(effects).iter_estimates(evidence)
        return
    moderator = effects.predictors[moderator_name] if moderator_name else None
    scope = overall_scope = Scope(is_average=bool(evidence.interactions))
    if moderator:
        scope = build_interaction_scope(effects, predictor.name, moderator.name)
    if evidence.composite:
        increment, change = estimate_composite_change(effects, evidence)
        if changes := select_changes([change]):
            yield Slope(None, increment, changes)
    elif predictor.is_factor:
        overall, *all_cells = effects.level_effects[predictor.name]
        cells = [cell for cell in all_cells if moderator and cell.moderator is moderator]
        if len(predictor.levels) > 2 or not cells:
            yield from iter_level_details(effects, predictor, overall, overall_scope)
        if cells:
            conditions = list_typical_conditions(moderator)
            yield from iter_moderated_comparison(predictor, cells, conditions, scope)
    elif predictor.shape == "curve":
        yield from iter_curve_details(effects, predictor, overall_scope)
    elif predictor.shape != "steps":
        yield from iter_slope_details(effects, predictor, moderator, scope)
    yield from iter_discontinuity_details(effects, predictor)
    if not (evidence.interactions or evidence.composite):
        yield from iter_marginal_change(effects, predictor)
