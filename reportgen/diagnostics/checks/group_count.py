"""The check that each grouping of a mixed model has enough groups."""

from typing import Any, ClassVar, Self

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.diagnostics.group_structure import GroupStructure
from reportgen.formula.random_design import RandomDesign
from reportgen.immutable import immutable

MIN_GROUPS_FOR_VARIANCE = 5
MIN_GROUPS_FOR_Z_TESTS = 20  # which, unlike t tests, treat the variances as known


@immutable
class GroupCount:
    """The grouping with the fewest groups, and the number that the model's tests need."""

    grouping: RandomDesign
    min_count: int

    name: ClassVar[str] = "groups"
    summary_module: ClassVar[str] = "grouped_checks"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Count the groups, if the model of `diagnostics` has random terms."""
        if (structure := diagnostics.find(GroupStructure)) is None:
            return None
        uses_z = diagnostics.model.test_df is None
        min_count = MIN_GROUPS_FOR_Z_TESTS if uses_z else MIN_GROUPS_FOR_VARIANCE
        return cls(structure.groupings[-1], min_count)

    @property
    def status(self) -> Status:
        return "concern" if self.grouping.level_count < self.min_count else "ok"

    def serialize(self) -> dict[str, Any]:
        """Return no entries: this check has no test."""
        return {}


CHECK = GroupCount
