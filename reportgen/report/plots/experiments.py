"""The Pareto chart of a designed experiment's effects."""

from collections.abc import Iterator

import numpy as np

from reportgen.document.plots import Axis, Figure, HorizontalBars, Panel, ReferenceLine
from reportgen.inference.estimates import compute_critical_value
from reportgen.report.context import ReportContext
from reportgen.report.prose.experiments import list_coded_labels

_MAX_BARS = 20


def build_pareto_chart(context: ReportContext) -> Iterator[Figure]:
    """Yield the sorted sizes of the coded effects in `context`, with the line of significance."""
    coded = context.analysis.coded_model
    if coded is None or not context.inference.traits.has_test_statistics:
        return
    indices, labels = coded.ranked_indices[:_MAX_BARS], list_coded_labels(context, coded)
    estimates = coded.term_estimates.take(indices)
    sizes, axis_label = np.abs(estimates.statistic), "Standardised effect (|t|)"
    threshold = float(compute_critical_value(context.config.alpha, estimates.common_df))
    notes = [f"An effect beyond the dashed line is significant at {context.alpha_text}."]
    if error := coded.pseudo_standard_error:
        sizes, threshold, axis_label = (
            2 * error * sizes,
            2 * error * threshold,
            "Size of the effect",
        )
        notes.append(f"The line is Lenth’s margin of error, {context.format_number(threshold)}.")
    if len(indices) < len(labels):
        notes.append(f"Shown are the {len(indices)} largest of {len(labels):,}.")
    layers = (HorizontalBars(sizes), ReferenceLine(x=threshold, dashed=True))
    yield Figure(
        "pareto-chart",
        f"Pareto chart of the effects on {context.response_label}",
        f"A bar for each term. The largest is that of {labels[indices[0]]}.",
        (Panel(Axis(axis_label), Axis("", tuple(labels[i] for i in indices)), layers),),
        columns=1,
        shape="list",
        notes=tuple(notes),
    )
