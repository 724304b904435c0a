"""The strength of the evidence for each variable, on which its findings and its plots are based."""

from collections.abc import Sequence
from typing import Literal

from reportgen.analysis.effects.engine import Effects, cache_on_effects
from reportgen.analysis.effects.increments import Increment, round_increment
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.findings.conclusions import Change, Verdict, judge_test
from reportgen.arrays import is_nested
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable

# "significant": the joint test is. "mixed": it is not, but the main effect or an interaction
# is. "nonsignificant": none is. "untested": the joint test has no p-value.
Strength = Literal["significant", "mixed", "nonsignificant", "untested"]


@immutable
class Evidence:
    """A predictor's joint test, the strength of the evidence, and its significant interactions."""

    predictor: Predictor
    verdict: Verdict
    strength: Strength
    interactions: list[tuple[str, ...]]  # significant ones only, sorted by order and then by p
    # A term of several columns that appear in no other term, such as I(weight / height^2).
    composite: FormulaVariable | None = None

    @property
    def moderator(self) -> str | None:
        """The other variable of the most significant two-way interaction."""
        pair = next((names for names in self.interactions if len(names) == 2), ())
        return next((name for name in pair if name != self.predictor.name), None)


@cache_on_effects
def assess_predictors(effects: Effects) -> list[Evidence]:
    """Return the evidence for each identified predictor in `effects`, strongest first."""
    composites, tests = _find_composite_variables(effects), effects.effect_tests
    ranked = sorted(
        (names for names, test in tests.items() if judge_test(effects, test).is_significant),
        key=lambda names: (len(names), tests[names].p_value),
    )
    results = []
    for predictor in effects.identified_predictors:
        composite = composites.get(predictor.name)
        if composite and composite.expression.columns[0] != predictor.name:
            continue
        if not (composite or predictor.is_factor) and predictor.low == predictor.high:
            continue  # a constant, such as a deflator, has only the tests of the terms that use it
        significant_effects = [] if composite else [n for n in ranked if predictor.name in n]
        verdict = judge_test(effects, effects.variable_tests[predictor.name])
        strength: Strength
        if not verdict.is_tested:
            strength = "untested"
        elif verdict.is_significant:
            strength = "significant"
        else:
            strength = "mixed" if significant_effects else "nonsignificant"
        interactions = [names for names in significant_effects if len(names) > 1]
        results.append(Evidence(predictor, verdict, strength, interactions, composite))
    return results


@cache_on_effects
def list_crossed_interactions(effects: Effects) -> list[tuple[str, ...]]:
    """Return the variables of each interaction in `effects`, except composite terms and nests."""
    composites = {e.composite.expression.columns for e in assess_predictors(effects) if e.composite}
    return [
        names
        for names in effects.effect_tests
        if len(names) > 1 and names not in composites and not are_nested_factors(effects, names)
    ]


def are_nested_factors(effects: Effects, names: Sequence[str]) -> bool:
    """Return whether `names` are two factors in `effects`, one nested in the other."""
    codes = [p.codes for name in names if (p := effects.predictors[name]).is_factor]
    return len(names) == len(codes) == 2 and (is_nested(*codes) or is_nested(*codes[::-1]))


def estimate_composite_change(effects: Effects, evidence: Evidence) -> tuple[Increment, Change]:
    """Return an increment of the composite term of `evidence`, and its estimate from `effects`."""
    (term,) = evidence.predictor.terms
    design = effects.model.design
    design = design.select_observed_rows(*design.formula.terms[term].columns) or design
    values = design.values[design.formula.terms[term].variables[0].key][design.sample.locate()]
    increment = Increment(round_increment(float(values.std())))
    coefficient = effects.inference.coefficients.take(design.term_coefficients[term])
    return increment, Change(coefficient.scale_by(increment.size))


def _find_composite_variables(effects: Effects) -> dict[str, FormulaVariable]:
    """Map each column that enters only through a term like I(weight / height^2) to that term."""
    design = effects.model.design
    return {
        name: term.variables[0]
        for term, coefficients in zip(design.formula.terms, design.term_coefficients, strict=True)
        if len(term.variables) == len(coefficients) == 1 < len(term.columns)
        and term.variables[0].key not in design.factors
        and all(len(effects.predictors[name].terms) == 1 for name in term.columns)
        for name in term.columns
    }
