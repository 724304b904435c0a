"""The separation check: a coefficient has no finite estimate if it predicts some rows perfectly."""

from typing import Any, ClassVar, Self

import numpy as np

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.immutable import immutable
from reportgen.models.capabilities import get_separated_mask


@immutable
class SeparatedRows:
    """The number of rows that the model predicts perfectly."""

    row_count: int

    name: ClassVar[str] = "separation"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Count the separated rows of the model of `diagnostics`; None if it has none."""
        model = diagnostics.model
        is_separated = get_separated_mask(model) & model.design.sample.first_occurrence_mask
        return cls(int(np.count_nonzero(is_separated))) if is_separated.any() else None

    @property
    def status(self) -> Status:
        return "concern"

    def serialize(self) -> dict[str, Any]:
        """Return no entries: this check has no test."""
        return {}


CHECK = SeparatedRows
