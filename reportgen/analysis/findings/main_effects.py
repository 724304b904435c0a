"""The details of a variable's main effect that the APA results state, significant or not."""

from collections.abc import Iterator
from typing import Literal

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.increments import Increment
from reportgen.analysis.findings.base import Detail
from reportgen.analysis.findings.conclusions import (
    Change,
    Verdict,
    has_likelihood_ratio_tests,
    judge_test,
)
from reportgen.analysis.findings.evidence import (
    Evidence,
    estimate_composite_change,
    list_crossed_interactions,
)
from reportgen.analysis.findings.follow_ups import iter_follow_ups, scale_for_apa
from reportgen.analysis.findings.response import get_response_findings
from reportgen.analysis.findings.table_coefficients import find_differing_coefficient
from reportgen.immutable import immutable


@immutable
class MainSlope(Detail):
    """A constant slope: per `increment`, or per unit if that is None."""

    evidence: Evidence
    increment: Increment | None
    change: Change
    verdict: Verdict | None  # of the main effect, if that has a test


@immutable
class MainEffectTest(Detail):
    """The test of a variable. In an interaction it is of the main effect, or of all its terms."""

    evidence: Evidence
    verdict: Verdict
    role: Literal["effect", "main effect", "overall effect"]


@immutable
class ConflictingTest(Detail):
    """A likelihood-ratio test that contradicts the Wald test of the preceding slope."""

    verdict: Verdict


@immutable
class CombinedTest(Detail):
    """A significant joint test of a variable, none of whose separate effects is significant."""

    evidence: Evidence


@immutable
class UntestedEffect(Detail):
    """A variable that has no test."""

    evidence: Evidence


def iter_main_effect_details(effects: Effects, evidence: Evidence) -> Iterator[Detail]:
    """Yield the test or slope in `effects` of the predictor of `evidence`, and its follow-ups."""
    if evidence.strength == "untested":
        yield UntestedEffect(evidence)
        return
    yield from _iter_main_effect(effects, evidence)
    tests = [t for names, t in effects.effect_tests.items() if evidence.predictor.name in names]
    if (
        evidence.strength == "significant"
        and not any(judge_test(effects, test).is_significant for test in tests)
        and sum(bool(test.df) for test in tests) > 1
    ):
        yield CombinedTest(evidence)


def _iter_main_effect(effects: Effects, evidence: Evidence) -> Iterator[Detail]:
    predictor = evidence.predictor
    main_verdict = None
    if (test := effects.effect_tests.get((predictor.name,))) and judge_test(
        effects, test
    ).is_tested:
        main_verdict = judge_test(effects, test)
    verdict = main_verdict or evidence.verdict
    if evidence.composite and effects.has_contrasts:
        yield MainSlope(evidence, *estimate_composite_change(effects, evidence), verdict)
        return
    has_one_slope = effects.has_contrasts and not predictor.cuts
    if predictor.shape in ("linear", "log", "binary") and has_one_slope:
        overall = effects.slopes[predictor.name][0].estimates
        increment, estimates = scale_for_apa(effects, predictor, overall)
        if (change := Change(estimates)).is_testable:
            yield MainSlope(evidence, increment, change, main_verdict)
            is_conflicting = verdict.is_significant != change.is_significant
            if main_verdict and is_conflicting and has_likelihood_ratio_tests(effects):
                yield ConflictingTest(main_verdict)
            if coefficient := find_differing_coefficient(effects, predictor, change):
                yield coefficient
            return
    if any(predictor.name in names for names in list_crossed_interactions(effects)):
        yield MainEffectTest(evidence, verdict, "main effect" if main_verdict else "overall effect")
    else:
        yield MainEffectTest(evidence, verdict, "effect")
    if verdict.is_significant and not effects.has_contrasts:
        yield from get_response_findings(effects).iter_estimates(evidence)
    elif verdict.is_significant:
        yield from iter_follow_ups(effects, predictor)
        if predictor.is_factor and (coefficient := find_differing_coefficient(effects, predictor)):
            yield coefficient
