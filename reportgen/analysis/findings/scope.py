"""The scope of an effect: what it is averaged over."""

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.findings.conclusions import judge_test
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable


@immutable
class Scope:
    """The qualification with which an effect holds. The default is none."""

    is_average: bool = False  # whether it is an average over significant moderators
    averaged_names: tuple[str, ...] = ()  # those moderators, if other moderators are held fixed
    cut: FormulaVariable | None = None  # the discretised number whose ranges are compared


UNQUALIFIED = Scope()


@immutable
class HeldVariables:
    """The variables that interact with a curve, whose shape therefore depends on their values."""

    at_means: list[Predictor]
    averaged: list[Predictor]  # factors, whose levels have equal weight


def find_held_variables(effects: Effects, predictor: Predictor) -> HeldVariables:
    """Return the variables that share a term with `predictor` in `effects`, significant or not."""
    terms = effects.model.design.formula.terms
    names = dict.fromkeys(name for i in predictor.terms for name in terms[i].columns)
    others = [effects.predictors[name] for name in names if name != predictor.name]
    return HeldVariables([p for p in others if not p.is_factor], [p for p in others if p.is_factor])


def build_interaction_scope(effects: Effects, *names: str) -> Scope:
    """Return the scope of the interaction of `names` in `effects`.

    It is averaged over the other variables of each significant interaction that contains it.
    """
    higher_order = (
        other_names
        for other_names, test in effects.effect_tests.items()
        if {*names} <= {*other_names} and judge_test(effects, test).is_significant
    )
    averaged = dict.fromkeys(n for others in higher_order for n in others if n not in names)
    return Scope(bool(averaged), tuple(averaged))
