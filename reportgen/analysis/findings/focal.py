"""Findings on the focal predictor: its effect, significant or not, and what modifies it."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import Change, Verdict, judge_test
from reportgen.analysis.findings.evidence import list_crossed_interactions
from reportgen.analysis.findings.levels import find_only_jump
from reportgen.analysis.findings.visits import find_final_differences
from reportgen.analysis.focal.effect_modification import ModificationTest, run_modification_tests
from reportgen.analysis.focal.focal_effect import FocalEffect
from reportgen.immutable import immutable

_MAX_CHANGES_DESCRIBED = 5


@immutable
class FocalAnswer(Finding):
    """The effect of the focal predictor.

    Attributes:
        changes: The adjusted changes to state, by their index in `focal.adjusted`; or the
            jump, if the predictor enters only through one condition.
        verdict: The joint test of the predictor.
        interactions: The test of each significant interaction, by the other variables in it.
        change_count: The number of testable changes. If `changes` has fewer, they are the lowest
            and the highest.
        significant_count: The number of testable changes that are significant.
    """

    focal: FocalEffect
    changes: dict[int, Change]
    verdict: Verdict
    interactions: dict[tuple[str, ...], Verdict]
    change_count: int
    significant_count: int

    kind = "focal_effect"

    @property
    def variables(self) -> Sequence[str]:
        return [self.focal.predictor.name]

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return list(self.changes.values())


@immutable
class OmittedInteraction(Finding):
    """The effect of `focal_name` differs by a covariate, which is one of `test_count` tested."""

    focal_name: str
    modification: ModificationTest
    test_count: int

    kind = "omitted_interaction"
    is_warning = True

    @property
    def variables(self) -> Sequence[str]:
        return [self.focal_name, self.modification.covariate]


def _select_changes(changes: dict[int, Change]) -> dict[int, Change]:
    """Return `changes`, or only the lowest and the highest if they are too many to state."""
    if len(changes) <= _MAX_CHANGES_DESCRIBED:
        return changes
    lowest, *_, highest = sorted(changes.items(), key=lambda item: item[1].value)
    return dict([lowest, highest])


def find_focal_effect(analysis: Analysis) -> Iterator[Finding]:
    """Yield the effect of the focal predictor of `analysis`, if it has one."""
    if (focal := analysis.focal_effect) is None or analysis.mediation:
        return
    effects, name = analysis.effects, focal.predictor.name
    stated_names = [
        {name, *subgroup.variable.expression.columns}
        for subgroup in analysis.subgroups
        if subgroup.variable.expression.column
    ]
    if final_differences := find_final_differences(analysis):
        stated_names.append({final_differences.arm, final_differences.time_column})
    rows = focal.adjusted.split_rows() if focal.has_changes else []
    if jump := find_only_jump(effects, focal.predictor):
        rows = [jump.change.estimates]
    changes = {i: Change(row, adjustment=focal.adjustment) for i, row in enumerate(rows)}
    changes = {i: change for i, change in changes.items() if change.is_testable}
    verdicts = {
        tuple(other for other in names if other != name): judge_test(
            effects, effects.effect_tests[names]
        )
        for names in list_crossed_interactions(effects)
        if name in names and set(names) not in stated_names
    }
    yield FocalAnswer(
        focal,
        _select_changes(changes),
        judge_test(effects, effects.variable_tests[name]),
        {names: verdict for names, verdict in verdicts.items() if verdict.is_significant},
        len(changes),
        sum(change.is_significant for change in changes.values()),
    )


def find_omitted_interactions(analysis: Analysis) -> Iterator[Finding]:
    """Yield each additive covariate of `analysis` that significantly modifies the focal effect."""
    if focal := analysis.focal_effect:
        tests = run_modification_tests(analysis.effects)
        # A subgroup's own finding states its interaction.
        stated_names = {subgroup.variable.expression.column for subgroup in analysis.subgroups}
        for test in tests:
            if test.is_confirmed and test.covariate not in stated_names:
                yield OmittedInteraction(focal.predictor.name, test, len(tests))
