"""Hazard ratios in the early and the late part of the follow-up, where they are not constant."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.checks.proportional_hazards import ProportionalHazards
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable


@immutable
class PeriodEffects:
    """The coefficients at `indices`, from the events up to `split_time` and from the later ones."""

    split_time: float
    indices: Sequence[int]
    early: EstimateTable
    late: EstimateTable
    event_counts: tuple[int, int]


def choose_split_time(design: Design) -> float | None:
    """Return a round time near the median event time of `design`; None if no event is later."""
    times = design.follow_up.stop[design.y > 0]
    median = float(np.quantile(times, 0.5, method="lower"))
    for candidate in (float(f"{median:.{digits}g}") for digits in range(2, 18)):
        if abs(np.mean(times <= candidate) - np.mean(times <= median)) < 0.05:
            break
    return candidate if times.min() <= candidate < times.max() else None


def estimate_period_effects(diagnostics: Diagnostics) -> PeriodEffects | None:
    """Refit the model of `diagnostics` to each period's events, if a hazard ratio changes.

    The risk sets are unchanged, so the two fits equal one with coefficients that step at the split.
    """
    check, model = diagnostics.find(ProportionalHazards), diagnostics.model
    if check is None or check.status != "concern":
        return None
    if (split_time := choose_split_time(model.design)) is None:
        return None
    indices = model.parameters.get_indices(sorted(trend.term for trend in check.changing_terms))

    def fit_period(is_late: bool) -> EstimateTable:
        def keep_events(design: Design) -> Design:
            return replace(design, y=design.y * ((design.follow_up.stop > split_time) == is_late))

        return diagnostics.inference.refit(keep_events).coefficients.take(indices)

    try:
        early, late = fit_period(is_late=False), fit_period(is_late=True)
    except ReportError:  # a period has too few events
        return None
    late_count = int(model.design.y @ (model.design.follow_up.stop > split_time))
    event_counts = (int(model.design.y.sum()) - late_count, late_count)
    return PeriodEffects(split_time, indices, early, late, event_counts)
