"""Findings on differences in differences, which a model with absorbed factors can have."""

from collections.abc import Sequence

import numpy as np

from reportgen.analysis.effects.difference_in_differences import (
    DifferenceInDifferences,
    estimate_differences_in_differences,
)
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.findings.base import Detail, Finding
from reportgen.analysis.findings.conclusions import (
    Change,
    Verdict,
    find_largest_significant_index,
    judge_test,
)
from reportgen.immutable import immutable


@immutable
class DifferenceEstimate(Detail):
    """The only testable difference in differences of an interaction, or its largest significant."""

    change: Change
    is_only: bool


@immutable
class DifferenceFinding(Finding):
    """An interaction of absorbed variables, with its test."""

    did: DifferenceInDifferences
    verdict: Verdict

    kind = "difference_in_differences"

    @property
    def variables(self) -> Sequence[str]:
        return [predictor.name for predictor in self.did.predictors]

    @property
    def largest_change(self) -> Change | None:
        """The largest significant estimate, if there is one."""
        index = find_largest_significant_index(self.did.estimates)
        return None if index is None else self._get_change(index)

    @property
    def quoted_changes(self) -> Sequence[Change]:
        return [change] if (change := self.largest_change) else []

    @property
    def follow_up(self) -> DifferenceEstimate | None:
        """The estimate that follows the interaction's test in the APA results."""
        testable_indices = np.flatnonzero(np.isfinite(self.did.estimates.std_error)).tolist()
        if len(testable_indices) == 1:
            return DifferenceEstimate(self._get_change(testable_indices[0]), is_only=True)
        if self.verdict.is_significant and (change := self.largest_change):
            return DifferenceEstimate(change, is_only=False)
        return None

    def _get_change(self, index: int) -> Change:
        conditions = tuple(zip(self.did.predictors, self.did.values[index], strict=True))
        return Change(self.did.estimates.take([index]), conditions)


@immutable
class UnclearDifferences(Finding):
    """The differences in differences whose tests are not significant."""

    differences: list[DifferenceFinding]

    kind = "no_clear_difference_in_differences"

    @property
    def variables(self) -> Sequence[str]:
        return list(dict.fromkeys(name for d in self.differences for name in d.variables))


def list_difference_findings(effects: Effects) -> list[DifferenceFinding]:
    """Return each difference in differences in `effects`, highest order first."""
    dids = estimate_differences_in_differences(effects)
    return [DifferenceFinding(did, judge_test(effects, did.test)) for did in dids]
