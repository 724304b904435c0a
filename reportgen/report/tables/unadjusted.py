"""The table of unadjusted and adjusted effects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reportgen.document.tables import Column, Table
from reportgen.inference.estimates import EstimateTable, concatenate_estimates
from reportgen.report.context import P, ReportContext, build_estimate_columns, to_float_list
from reportgen.report.prose.average_changes import (
    choose_increment_size,
    format_change_label,
    format_source,
    get_effect_name,
    transform_changes,
)
from reportgen.report.prose.multiple_comparisons import describe_unadjusted_p_values
from reportgen.report.prose.wording import EffectFormatter

_MAX_ROWS = 60


def build_unadjusted_table(context: ReportContext) -> Iterator[Table]:
    """Yield the table of each predictor alone and adjusted, if `context` sets `unadjusted`."""
    if not (effects := context.analysis.unadjusted):
        return
    rows = [(effect, level) for effect in effects for level in effect.levels]
    names = [format_source(context, effect.source) for effect, _ in rows]
    changes = [format_change_label(context, e.source, level, e.reference) for e, level in rows]
    sizes = np.array([choose_increment_size(context, effect.source) for effect, _ in rows])
    unadjusted = concatenate_estimates([effect.unadjusted for effect in effects]).scale_by(sizes)
    adjusted = concatenate_estimates([effect.adjusted for effect in effects]).scale_by(sizes)
    notes = [
        "An unadjusted effect is from a model of that variable alone, in the same sample. "
        f"Lower and Upper are {context.confidence_level} confidence limits."
    ]
    if note := describe_unadjusted_p_values(context):
        notes.append(note)
    formula = context.model.design.formula
    if formula.absorbed or formula.random:
        kind = "absorbed" if formula.absorbed else "random"
        notes.append(f"Both models have the same {kind} effects.")
    predictors = context.analysis.effects.predictors.values()
    if any(len(p.terms) > 1 or p.shape == "curve" for p in predictors):
        notes.append(
            "An effect that varies, by a curve or an interaction, is averaged over the sample."
        )
    if np.isnan([unadjusted.std_error, adjusted.std_error]).any():
        notes.append("A blank marks what the data cannot estimate.")
    notes += [
        f"{format_source(context, effect.source)} cannot be fitted alone: {effect.error_message}"
        for effect in effects
        if effect.error_message
    ]
    yield Table(
        "unadjusted",
        f"Unadjusted and adjusted effects on {EffectFormatter(context).response}",
        (
            Column("Variable", "text", names),
            Column("Change", "text", changes),
            *_build_model_columns(context, "Unadjusted", unadjusted),
            *_build_model_columns(context, "Adjusted", adjusted),
        ),
        tuple(notes),
        row_limit=_MAX_ROWS,
        row_groups=names,
    )


def _build_model_columns(
    context: ReportContext, spanner: str, estimates: EstimateTable
) -> Sequence[Column]:
    interval = transform_changes(context, estimates)
    estimate, _, low, high = build_estimate_columns(context, get_effect_name(context), interval)
    p_value = Column(P, "p", to_float_list(estimates.p_value))
    return [replace(column, spanner=spanner) for column in (estimate, low, high, p_value)]
