"""Phrases that name the periods and the groups of an event study."""

import numpy as np

from reportgen.analysis.event_study.estimation import EventStudy, list_group_values
from reportgen.arrays import BoolArray
from reportgen.report.prose.wording import EffectFormatter


def format_time(formatter: EffectFormatter, time: float) -> str:
    """Format `time`, a level of the event-time factor, without a thousands separator."""
    return formatter.context.number_style.format_exact(time).replace(",", "")


def format_periods(formatter: EffectFormatter, study: EventStudy, is_included: BoolArray) -> str:
    """Format the range of the times of `study` where `is_included` holds: "since = 0 to 5"."""
    times = study.times[is_included]
    limits = (format_time(formatter, time) for time in np.unique([times.min(), times.max()]))
    return f"{formatter.context.get_label(study.predictor.name)} = {' to '.join(limits)}"


def format_reference(formatter: EffectFormatter, study: EventStudy) -> str:
    """Format the reference period of `study`, as in "since = −1"."""
    return format_periods(formatter, study, ~(study.is_lead | study.is_lag))


def describe_groups(formatter: EffectFormatter, study: EventStudy, verb: str) -> str:
    """Return a sentence with `verb` on the groups that `study` compares; "" if it has none."""
    if (group := study.group) is None:
        return ""
    treated, comparison = (formatter.format_value(group, v) for v in list_group_values(group))
    label = formatter.context.get_label(group.name)
    return (
        f"Each effect {verb} the change where {label} is {treated}, net of that where it is "
        f"{comparison}."
    )
