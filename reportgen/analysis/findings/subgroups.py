"""The finding on whether the focal effect differs between subgroups."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.core import Analysis
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.conclusions import judge_test
from reportgen.analysis.subgroups.estimation import Subgroup
from reportgen.immutable import immutable


@immutable
class SubgroupInteractions(Finding):
    """The subgroups, by the result of the test of their interaction with `focal_name`."""

    focal_name: str
    significant: list[Subgroup]
    nonsignificant: list[Subgroup]
    untested: list[Subgroup]

    kind = "subgroups"

    @property
    def variables(self) -> Sequence[str]:
        return [self.focal_name]


def find_subgroup_interactions(analysis: Analysis) -> Iterator[Finding]:
    """Yield the conclusions of the interaction tests of the subgroups of `analysis`."""
    if not (analysis.subgroups and (focal := analysis.effects.focal_predictor)):
        return
    verdicts = [(s, judge_test(analysis.effects, s.interaction)) for s in analysis.subgroups]
    yield SubgroupInteractions(
        focal.name,
        [subgroup for subgroup, verdict in verdicts if verdict.is_significant],
        [subgroup for subgroup, verdict in verdicts if verdict.is_nonsignificant],
        [subgroup for subgroup, verdict in verdicts if not verdict.is_tested],
    )
