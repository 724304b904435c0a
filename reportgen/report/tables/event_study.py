"""The table of an event study's effect in each period."""

from collections.abc import Iterator

import numpy as np

from reportgen.document.tables import Column, Table
from reportgen.document.text import Text, format_markup
from reportgen.inference.estimates import concatenate_estimates
from reportgen.report.context import P, ReportContext, build_estimate_columns, to_float_list
from reportgen.report.prose.average_changes import get_effect_name, transform_changes
from reportgen.report.prose.event_study import describe_groups, format_reference, format_time
from reportgen.report.prose.wording import EffectFormatter

_MAX_ROWS = 80


def build_event_study_table(context: ReportContext) -> Iterator[Table]:
    """Yield the average effect and the path of `context`, if that is an identified event study."""
    study, formatter = context.analysis.event_study, EffectFormatter(context)
    if not (study and study.is_identified):
        return
    order = np.argsort(study.times)
    labels = [
        format_time(formatter, study.times[i])
        + (" (reference)" if i == study.reference_index else "")
        for i in order
    ]
    estimates = concatenate_estimates([study.average_effect, study.path.take(order)])
    interval = transform_changes(context, estimates)
    estimate, _, low, high = build_estimate_columns(context, get_effect_name(context), interval)
    counts = [int(study.row_counts[study.is_lag].sum()), *study.row_counts[order].tolist()]
    notes: list[Text] = [
        format_markup(
            "Each period is compared with {}, and the average gives equal weight to each later "
            "period. Neither *p* nor the intervals are adjusted for multiple comparisons.",
            format_reference(formatter, study),
        )
    ]
    if study.group:
        notes.append(describe_groups(formatter, study, "is"))
    if np.isnan(study.path.std_error[study.is_lead | study.is_lag]).any():
        notes.append("A blank interval marks what the data cannot estimate.")
    yield Table(
        "event-study",
        f"The effect on {formatter.response} in each period of the event study",
        (
            Column(
                context.get_label_with_unit(study.predictor.name),
                "text",
                ["Average after the event", *labels],
            ),
            Column("n", "integer", counts),
            estimate,
            low,
            high,
            Column(P, "p", to_float_list(estimates.p_value)),
        ),
        tuple(notes),
        rules_above=frozenset({1}),
        row_limit=_MAX_ROWS,
    )
