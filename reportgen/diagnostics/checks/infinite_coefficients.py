"""The check that every hazard ratio has a finite estimate."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.immutable import immutable


@immutable
class InfiniteCoefficients:
    """The indices of the coefficients along which the likelihood rises without bound."""

    indices: Sequence[int]

    name: ClassVar[str] = "separation"
    summary_module: ClassVar[str] = "survival_checks"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Return the infinite coefficients of the model of `diagnostics`; None if it has none."""
        indices = diagnostics.model.parameters.nonfinite_indices
        return cls(indices) if indices else None

    @property
    def status(self) -> Status:
        return "concern"

    def serialize(self) -> dict[str, Any]:
        """Return no entries: this check has no test."""
        return {}


CHECK = InfiniteCoefficients
