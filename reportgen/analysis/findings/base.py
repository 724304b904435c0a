"""The base classes of a finding and of its details."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from reportgen.analysis.findings.conclusions import Change


class Finding(ABC):
    """One statement of a report, with the estimate or test that supports it and its conclusion."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """A stable identifier, for the results JSON."""

    @property
    def variables(self) -> Sequence[str]:
        """The columns that the finding is about; empty if it is about the whole model."""
        return ()

    @property
    def is_warning(self) -> bool:
        """Whether it limits trust in the results, so that every summary must repeat it."""
        return False

    @property
    def describes_sample(self) -> bool:
        """Whether it counts outcomes in the sample, so that a paper states it before any effect."""
        return False

    @property
    def quoted_changes(self) -> Sequence[Change]:
        """The estimates that the first page quotes with their intervals."""
        return ()


class Detail:
    """One sentence of a finding, such as a slope or a comparison of levels."""

    @property
    def quoted_changes(self) -> Sequence[Change]:
        """The estimates that the first page quotes with their intervals."""
        return ()
