"""The plot of an event study's path."""

from collections.abc import Iterator

import numpy as np

from reportgen.document.plots import Axis, Figure, Intervals, Panel, Points, ReferenceLine, Region
from reportgen.report.context import ReportContext
from reportgen.report.prose.average_changes import get_effect_name, transform_changes
from reportgen.report.prose.event_study import format_reference
from reportgen.report.prose.wording import EffectFormatter


def build_event_study_figure(context: ReportContext) -> Iterator[Figure]:
    """Yield the plot of the path of `context`, if that is an identified event study."""
    study, formatter = context.analysis.event_study, EffectFormatter(context)
    if not (study and study.is_identified):
        return
    is_estimated = study.is_lead | study.is_lag
    interval = transform_changes(context, study.path.take(is_estimated))
    null_value = 1.0 if interval.is_ratio else 0.0
    reference_time = float(study.times[study.reference_index])
    event_time = (reference_time + float(study.times[study.is_lag].min())) / 2
    layers = (
        Region(event_time, np.inf, "After the event"),
        ReferenceLine(y=null_value),
        ReferenceLine(x=reference_time, dashed=True),
        Intervals(study.times[is_estimated], interval.estimate, interval.low, interval.high),
        Points(np.array([reference_time]), np.array([null_value])),
    )
    x = Axis(
        context.get_label_with_unit(study.predictor.name),
        integer_ticks=bool((study.times % 1 == 0).all()),
    )
    y = Axis(get_effect_name(context), log=interval.is_ratio)
    caption = (
        f"The effect on {formatter.response} in each period, with pointwise "
        f"{context.confidence_level} confidence intervals"
    )
    note = f"The dashed line marks the reference period, {format_reference(formatter, study)}."
    panels = (Panel(x, y, layers),)
    yield Figure("event-study-plot", caption, f"{caption}. {note}", panels, 1, notes=(note,))
