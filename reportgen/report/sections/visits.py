"""The visits section: means and differences at each time, and the covariance between times."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.effects.scales import Interval, transform_differences, transform_means
from reportgen.analysis.visits.visit_effects import VisitEffects
from reportgen.document.report import Block
from reportgen.document.sanitization import truncate_name
from reportgen.document.tables import Column, Ranking, Table
from reportgen.document.text import Text, format_markup
from reportgen.inference.estimates import concatenate_estimates
from reportgen.models.repeated.base import HasRepeatedMeasures
from reportgen.report.context import (
    N,
    P,
    ReportContext,
    build_df_column,
    build_estimate_columns,
    to_float_list,
)
from reportgen.report.plots.visits import VisitPlotBuilder
from reportgen.report.prose.averaging import describe_mean_averaging
from reportgen.report.prose.multiple_comparisons import describe_visit_adjustment

TITLE = "Repeated measures"
REQUIRES = HasRepeatedMeasures
_MAX_ROWS, _MAX_MATRIX_TIMES = 60, 12


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the tables and figures of the visits of the model of `context`."""
    model, visit_effects = context.model, context.analysis.visit_effects
    assert isinstance(model, HasRepeatedMeasures)
    assert visit_effects
    plots = VisitPlotBuilder(context, visit_effects)
    if not context.has_overview:
        yield plots.build_means_figure()
    yield _build_means_table(plots)
    if visit_effects.visits[0].differences:
        yield _build_differences_table(plots)
    yield plots.build_profiles_figure()
    yield _build_covariance_table(context, model)


def _build_time_column(context: ReportContext, visit_effects: VisitEffects, size: int) -> Column:
    """Build a column that names each time in the first of its `size` rows."""
    schedule = visit_effects.schedule
    entries = [
        text for time in schedule.times for text in (truncate_name(time), *[""] * (size - 1))
    ]
    return Column(context.get_label(schedule.setting.time), "text", entries)


def _select_estimate_columns(
    context: ReportContext, header: Text, estimates: Interval
) -> Sequence[Column]:
    """Build the columns of `estimates`. A back-transformed interval gets no standard error."""
    estimate, error, *limits = build_estimate_columns(context, header, estimates)
    return [estimate, *limits] if context.model.scale.inverse else [estimate, error, *limits]


def _build_visit_table(
    name: str, caption: str, columns: Sequence[Column], notes: Sequence[str], size: int
) -> Table:
    """Build a table with `size` rows for each time. Truncation keeps the last times whole."""
    row_count = len(columns[0].entries)
    return Table(
        name,
        caption,
        tuple(columns),
        tuple(notes),
        frozenset(range(size, row_count, size) if size > 1 else ()),
        row_limit=_MAX_ROWS // size * size,
        ranking=Ranking(range(row_count), "those of the last times"),
    )


def _build_means_table(plots: VisitPlotBuilder) -> Table:
    context, visit_effects, scale = plots.context, plots.visit_effects, plots.context.model.scale
    visits, arm, size = visit_effects.visits, visit_effects.arm, len(visit_effects.arm_values)
    means = transform_means(scale, concatenate_estimates([visit.means for visit in visits]))
    observed = np.concatenate([visit.observed_means for visit in visits])
    observed = scale.inverse(observed) if scale.inverse else observed
    counts = np.concatenate([visit.counts for visit in visits])
    columns = [_build_time_column(context, visit_effects, size)]
    if arm:
        columns.append(Column(context.get_label(arm.name), "text", plots.arm_labels * len(visits)))
    errors = to_float_list(means.std_error)
    columns += [
        Column(N, "integer", to_float_list(counts)),
        Column("Observed", "number", to_float_list(observed), errors=errors),
        *_select_estimate_columns(context, "Adjusted", means),
    ]
    notes = []
    if visit_effects.schedule.missing_count:
        notes.append(
            "An observed mean is of the subjects measured then. An adjusted mean also allows for "
            "the others, from their measurements at other times."
        )
    shown = [*visit_effects.time_names, *([arm.name] if arm else [])]
    notes += describe_mean_averaging(context, [shown])
    if np.isnan(means.estimate).any():
        notes.append("A blank marks what the data cannot estimate.")
    kind = plots.means_name.removeprefix("adjusted ").capitalize()
    caption = f"{kind} of {plots.axis_label} at each {columns[0].header}"
    return _build_visit_table("visit-means", caption, columns, notes, size)


def _build_differences_table(plots: VisitPlotBuilder) -> Table:
    context, visit_effects, labels = plots.context, plots.visit_effects, plots.arm_labels
    differences = [
        visit.differences.orient_to_reference()
        for visit in visit_effects.visits
        if visit.differences
    ]
    contrasts = concatenate_estimates([effects.contrasts for effects in differences])
    operator, noun = (" / ", "Ratio") if plots.terminology.ratio else (" − ", "Difference")
    pairs = [
        labels[level] + operator + labels[versus]
        for effects in differences
        for level, versus in zip(effects.level_indices, effects.versus_indices, strict=True)
    ]
    size = len(pairs) // len(differences)
    time_column = _build_time_column(context, visit_effects, size)
    transformed = transform_differences(context.model.scale, contrasts)
    adjustment = f"No adjustment is made for testing at each {time_column.header}."
    if size > 1:
        adjustment = describe_visit_adjustment(context)
    subject = "Ratios of" if plots.terminology.ratio else "Differences in"
    return _build_visit_table(
        "visit-differences",
        f"{subject} {plots.response} at each {time_column.header}",
        (
            time_column,
            Column("Comparison", "text", pairs),
            *_select_estimate_columns(context, noun, transformed),
            build_df_column(context, to_float_list(contrasts.df)),
            Column(format_markup("*t*"), "statistic", to_float_list(contrasts.statistic)),
            Column(P, "p", to_float_list(contrasts.p_value)),
        ),
        (f"The degrees of freedom are Satterthwaite’s. {adjustment}",),
        size,
    )


def _build_covariance_table(context: ReportContext, model: HasRepeatedMeasures) -> Table:
    covariance, schedule = model.residual_covariance, model.schedule
    times, sds = list(map(truncate_name, schedule.times)), np.sqrt(covariance.diagonal())
    correlations = np.where(np.tri(len(sds), k=-1), covariance / np.outer(sds, sds), np.nan)
    notes = [f"The covariance is {model.structure_label}, and the same for every subject."]
    if model.design.weights is not None:
        notes.append("The SDs are for a weight of 1.")
    if len(times) > _MAX_MATRIX_TIMES:
        notes.append(f"The first {_MAX_MATRIX_TIMES - 1} columns of correlations are shown.")
    return Table(
        "residual-covariance",
        f"SDs and correlations of the residuals of {context.response_label}",
        (
            Column(context.get_label(schedule.setting.time), "text", times),
            Column("SD", "rough", to_float_list(sds)),
            *(
                Column(
                    time,
                    "unit",
                    to_float_list(correlations[:, i]),
                    "Correlation",
                    workbook_only=i >= _MAX_MATRIX_TIMES - 1,
                )
                for i, time in enumerate(times[:-1])
            ),
        ),
        tuple(notes),
        row_limit=_MAX_MATRIX_TIMES,
    )
