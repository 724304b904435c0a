"""The sample size check of a model of categories."""

from typing import Any, ClassVar, Self

import numpy as np

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.diagnostics.checks.sample_size import EVENTS_PER_COEFFICIENT
from reportgen.immutable import immutable
from reportgen.models.categorical.base import HasCategoryProbabilities


@immutable
class CategoryCounts:
    """Whether `limiting_count` is enough for the `slope_count` slopes of one linear predictor.

    For unordered categories it counts the rows of the `rarest`. For ordered ones, where that is
    None, it is Whitehead's effective size n(1 − Σp³).
    """

    limiting_count: int
    slope_count: int
    rarest: str | None
    name: ClassVar[str] = "amount_of_data"
    summary_module: ClassVar[str] = "category_checks"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Count the rows in each category of the model of `diagnostics`."""
        if not isinstance(model := diagnostics.model, HasCategoryProbabilities):
            return None
        counts = np.bincount(model.category_codes)
        slope_count = model.parameters.df_model // model.design.equation_count
        if model.is_ordered:
            effective_size = model.n * (1 - float(np.sum((counts / model.n) ** 3)))
            return cls(round(effective_size), slope_count, None)
        return cls(int(counts.min()), slope_count, model.categories.levels[int(counts.argmin())])

    @property
    def min_count(self) -> int:
        return EVENTS_PER_COEFFICIENT * self.slope_count

    @property
    def status(self) -> Status:
        return "concern" if self.limiting_count < self.min_count else "ok"

    def serialize(self) -> dict[str, Any]:
        """Return no entries: this check has no test."""
        return {}


CHECK = CategoryCounts
