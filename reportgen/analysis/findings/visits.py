"""Findings on a repeated-measures design: its size, the last visit's differences, and dropout."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import (
    MAX_ITEMS_DESCRIBED,
    Change,
    Comparison,
    Verdict,
    judge_test,
    list_testable_comparisons,
)
from reportgen.immutable import immutable

if TYPE_CHECKING:
    from reportgen.analysis.visits.visit_effects import VisitEffects


@immutable
class RepeatedDesign(Finding):
    """The numbers of subjects and times in `visit_effects`."""

    visit_effects: "VisitEffects"

    kind = "design"


@immutable
class FinalDifferences(Finding):
    """The `comparisons` of the levels of `arm` at `time`, the last value of `time_column`.

    Attributes:
        omitted_count: The number of other comparisons at that time.
        interaction: Whether the differences change over time.
    """

    arm: str
    time_column: str
    time: str
    comparisons: Sequence[Comparison]
    omitted_count: int
    interaction: Verdict

    kind = "visit_differences"

    @property
    def variables(self) -> Sequence[str]:
        return [self.arm]

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [comparison.change for comparison in self.comparisons]


@immutable
class MissingVisits(Finding):
    """Of `subject_count` subjects, `incomplete_count` lack a row at some time."""

    subject_count: int
    incomplete_count: int

    kind = "missing_visits"


def find_repeated_design(analysis: Analysis) -> Iterator[Finding]:
    """Yield the design of `analysis`, if it has repeated measures."""
    if analysis.visit_effects:
        yield RepeatedDesign(analysis.visit_effects)


def find_visit_results(analysis: Analysis) -> Iterator[Finding]:
    """Yield the differences between the arms of `analysis` at the last time, if it has any."""
    if differences := find_final_differences(analysis):
        yield differences


def find_final_differences(analysis: Analysis) -> FinalDifferences | None:
    """Compare the arms of `analysis` at the last time; None if it has no such comparison."""
    visit_effects = analysis.visit_effects
    if not (visit_effects and visit_effects.arm and visit_effects.interaction):
        return None
    arm, schedule = visit_effects.arm, visit_effects.schedule
    differences = visit_effects.visits[-1].differences
    if analysis.effects.is_covariate(arm.name):
        return None
    if differences is None or schedule.describe_order_conflict():
        return None
    comparisons = list_testable_comparisons(arm, differences)
    described = comparisons
    if len(comparisons) > MAX_ITEMS_DESCRIBED:
        reference = arm.reference or arm.levels[0]
        described = [c for c in comparisons if reference in (c.level, c.baseline)]
    if not described:
        return None
    return FinalDifferences(
        arm.name,
        schedule.setting.time,
        schedule.times[-1],
        described,
        len(comparisons) - len(described),
        judge_test(analysis.effects, visit_effects.interaction),
    )


def find_missing_visits(analysis: Analysis) -> Iterator[Finding]:
    """Yield a finding if some subject of `analysis` was not measured at every time."""
    if analysis.visit_effects and (schedule := analysis.visit_effects.schedule).missing_count:
        yield MissingVisits(schedule.subject_count, schedule.incomplete_subject_count)
