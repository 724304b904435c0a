"""The details of a variable that enters the model through sin or cos: its trend and its cycles."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.effects.cycles import Cycle, CyclicEffect
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.increments import Increment
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.findings.base import Detail
from reportgen.analysis.findings.conclusions import Change, Verdict, judge_test
from reportgen.analysis.findings.scope import HeldVariables, find_held_variables
from reportgen.immutable import immutable


@immutable
class Trend(Detail):
    """The `change` for each `increment` of `predictor`, apart from its cycles."""

    predictor: Predictor
    increment: Increment
    change: Change
    is_linear: bool  # otherwise `change` is the average over the observed range
    held: HeldVariables

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [self.change] if self.change.is_significant else []


@immutable
class CycleSwing(Detail):
    """A `cycle` of `predictor` with its test, and any significant rise from trough to peak."""

    predictor: Predictor
    cycle: Cycle
    verdict: Verdict
    change: Change | None
    held: HeldVariables

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [self.change] if self.change else []


def iter_cyclic_details(effects: Effects, effect: CyclicEffect) -> Iterator[Detail]:
    """Yield the trend and the cycles of `effect` that have a test in `effects`."""
    predictor = effect.predictor
    held = find_held_variables(effects, predictor)
    if effect.trend and (trend := Change(effect.trend)).is_testable:
        increment = Increment(effect.cycles[0].period)
        yield Trend(predictor, increment, trend, effect.is_trend_linear, held)
    for cycle in effect.cycles:
        verdict, swing = judge_test(effects, cycle.test), Change(cycle.swing)
        if verdict.is_tested:
            is_clear = verdict.is_significant and swing.is_significant
            yield CycleSwing(predictor, cycle, verdict, swing if is_clear else None, held)
