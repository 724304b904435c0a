"""Findings on each interaction: its test and, if that is significant, its simple effects."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.core import Analysis
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.three_way import (
    MAX_THREE_WAYS,
    ThreeWayEffects,
    compute_three_way_effects,
)
from reportgen.analysis.findings.base import Detail, Finding
from reportgen.analysis.findings.conclusions import Change, Verdict, judge_test
from reportgen.analysis.findings.differences import list_difference_findings
from reportgen.analysis.findings.evidence import list_crossed_interactions
from reportgen.analysis.findings.follow_ups import iter_cell_effects, iter_simple_effects
from reportgen.immutable import immutable

_MAX_INTERACTIONS = 10


@immutable
class Interaction(Finding):
    """The tested interaction of `names`. A product of two numbers also has its `coefficient`."""

    names: tuple[str, ...]
    verdict: Verdict
    coefficient: Change | None
    details: list[Detail]

    kind = "interaction"

    @property
    def variables(self) -> Sequence[str]:
        return self.names


class TabulatedInteractions(Finding):
    """There are too many interactions for sentences, and the table of tests has the rest."""

    kind = "tabulated_interactions"


@immutable
class UntestedInteractions(Finding):
    """The `interactions` that have no test."""

    interactions: list[tuple[str, ...]]

    kind = "untested_interactions"


def find_interactions(analysis: Analysis) -> Iterator[Finding]:
    """Yield the interactions of `analysis`, in the order of the formula.

    With mediators there are none: their finding gives the direct effect at each moderator value.
    """
    if analysis.mediation:
        return
    effects = analysis.effects
    verdicts = {
        names: judge_test(effects, effects.effect_tests[names])
        for names in list_crossed_interactions(effects)
        if not effects.is_covariate(*names)
    }
    tested = [names for names, verdict in verdicts.items() if verdict.is_tested]
    reported = tested[:_MAX_INTERACTIONS]
    three_ways = [
        three_way
        for three_way in compute_three_way_effects(effects)[:MAX_THREE_WAYS]
        if three_way.names in reported and verdicts[three_way.names].is_significant
    ]
    for names in reported:
        details = list(_iter_details(effects, names, verdicts[names], three_ways))
        coefficient = _find_product_coefficient(effects, names)
        yield Interaction(names, verdicts[names], coefficient, details)
    if len(tested) > len(reported):
        yield TabulatedInteractions()
    if untested := [names for names in verdicts if names not in tested]:
        yield UntestedInteractions(untested)


def _iter_details(
    effects: Effects, names: tuple[str, ...], verdict: Verdict, three_ways: list[ThreeWayEffects]
) -> Iterator[Detail]:
    """Yield the follow-ups of the interaction `names`, given the significant `three_ways`."""
    if not effects.has_contrasts:
        return
    for difference in list_difference_findings(effects):
        if difference.did.test is verdict.test and (estimate := difference.follow_up):
            yield estimate
    for three_way in three_ways:
        if three_way.names == names:
            yield from iter_cell_effects(effects, three_way)
    # A significant three-way interaction makes the two-way simple effects misleading, because they
    # average over its third variable.
    is_qualified = any({*names} < {*three_way.names} for three_way in three_ways)
    needs_simple_effects = len(names) == 2 and verdict.is_significant and not is_qualified
    if needs_simple_effects and {*names} - (absorbed := effects.absorbed_variables):
        pair = sorted(names, key=lambda name: (name in absorbed, effects.is_covariate(name)))
        yield from iter_simple_effects(effects, *(effects.predictors[name] for name in pair))


def _find_product_coefficient(effects: Effects, names: tuple[str, ...]) -> Change | None:
    """Return the coefficient of a product of two numbers, which does not depend on centring."""
    design = effects.model.design
    term_indices = effects.find_terms_containing(names)
    is_absorbed = effects.absorbed_variables.issuperset(names)
    if len(term_indices) != 1 or effects.scale.has_link or is_absorbed:
        return None
    is_linear = all(effects.predictors[name].shape in ("linear", "binary") for name in names)
    variables = design.formula.terms[term_indices[0]].variables
    expressions = (
        v.call[1] if v.call and v.call[0] == "center" else v.expression for v in variables
    )
    if not is_linear or len(variables) != 2 or not all(e.column for e in expressions):
        return None
    return Change(effects.inference.coefficients.take(design.term_coefficients[term_indices[0]]))
