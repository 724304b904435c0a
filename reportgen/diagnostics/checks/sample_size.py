"""The sample size check: the minimum numbers of rows and of events."""

from typing import Any, ClassVar, Self

import numpy as np

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.base import Status
from reportgen.diagnostics.checks.collinearity import Collinearity
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel

ROWS_PER_PREDICTOR, MIN_ERROR_DF, MIN_DESIGNED_DF = 5, 10, 3
EVENTS_PER_COEFFICIENT = 10


@immutable
class EventCounts:
    """The number of events, and the smaller of that and the number of non-events."""

    events: int
    limiting_count: int
    min_count: int


@immutable
class SampleSize:
    """Whether there are enough rows or, for a discrete response, enough events."""

    row_count: int
    min_rows: int
    event_counts: EventCounts | None
    is_designed: bool  # a designed experiment, which is exempt from `min_rows`

    name: ClassVar[str] = "amount_of_data"

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self:
        """Run the check on the model of `diagnostics`."""
        model, parameters = diagnostics.model, diagnostics.model.parameters
        min_rows = max(ROWS_PER_PREDICTOR * parameters.df_model, parameters.rank + MIN_ERROR_DF)
        response_type = model.family.response_type
        has_events = response_type.is_discrete and not response_type.needs_robust_errors(
            model.design
        )
        counts = _count_events(model) if has_events else None
        has_few_events = counts is not None and counts.limiting_count < counts.min_count
        is_designed = False
        if model.n < min_rows and not has_few_events:
            collinearity = diagnostics.find(Collinearity)
            is_designed = bool(
                collinearity and _is_designed_experiment(model, collinearity.max_vif)
            )
        return cls(model.n, min_rows, counts, is_designed)

    @property
    def status(self) -> Status:
        if counts := self.event_counts:
            return "concern" if counts.limiting_count < counts.min_count else "ok"
        return "concern" if self.row_count < self.min_rows and not self.is_designed else "ok"

    def serialize(self) -> dict[str, Any]:
        """Return no entries: this check has no test."""
        return {}


CHECK = SampleSize


def _count_events(model: FittedModel) -> EventCounts:
    design = model.design
    limiting_count = events = int(design.y.sum())
    if model.family.response_type.has_trials:
        trials = model.n if design.trials is None else int(design.trials.sum())
        limiting_count = min(events, trials - events)
    return EventCounts(events, limiting_count, EVENTS_PER_COEFFICIENT * model.parameters.df_model)


def _is_designed_experiment(model: FittedModel, max_vif: float) -> bool:
    """Return whether `model` has orthogonal predictors with few levels, as in a factorial design.

    Orthogonality is judged by `max_vif`, the largest VIF of a main effect.
    """
    sample, names = model.design.sample, model.design.formula.predictor_columns
    has_few_levels = all(
        len(np.unique(sample.get_numeric_values(name))) <= model.n / 2 for name in names
    )
    return has_few_levels and max_vif < 1.01 and model.df_residual >= MIN_DESIGNED_DF
