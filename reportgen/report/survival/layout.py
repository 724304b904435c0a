"""The Methods clauses, tables and curves of a Cox model."""

from collections.abc import Iterator

from reportgen.report.context import ReportContext
from reportgen.report.layouts.base import (
    Exhibit,
    MethodsClause,
    MethodsSlot,
    Position,
    Priority,
    omit_exhibit,
)
from reportgen.report.layouts.parts.regression import format_predictors
from reportgen.report.survival.plots import (
    build_adjusted_survival_figure,
    build_kaplan_meier_figure,
)
from reportgen.report.survival.tables import (
    build_medians_table,
    build_period_table,
    build_survival_table,
)
from reportgen.report.survival.wording import (
    format_event,
    format_strata,
    format_time_label,
    get_curve_variance_name,
    get_group_label,
    get_log_rank_name,
    get_summary,
)


def iter_clauses(context: ReportContext) -> Iterator[MethodsClause]:
    """Yield the clauses on the model, the risk sets and the curves of `context`."""
    summary, event = get_summary(context), format_event(context)
    text = f"The outcome was the time to the event ({event})" if event else "The outcome was time"
    text += f", measured by {format_time_label(context)}."
    if has_terms := bool(context.model.design.formula.terms):
        text += (
            f" A Cox proportional-hazards regression on {format_predictors(context)} was fitted by "
            "maximum partial likelihood, with Efron’s method for ties."
        )
    yield MethodsClause(MethodsSlot.MODEL, text, is_override=True)
    if start := summary.response.start:
        label = context.format_plain_variable(start)
        text = f"Each observation entered the risk set after its start time ({label})."
        yield MethodsClause(MethodsSlot.DESIGN, text)
    if strata := format_strata(context):
        yield MethodsClause(MethodsSlot.DESIGN, f"The baseline hazard was stratified by {strata}.")
    text = "Survival was estimated by the Kaplan–Meier method"
    if summary.is_robust:
        text += f" with {get_curve_variance_name(context)}"
    if group := get_group_label(context):
        text += f", and compared between the levels of {group} by the {get_log_rank_name(context)}"
    yield MethodsClause(MethodsSlot.ESTIMATES, f"{text}.", is_override=not has_terms)
    if summary.adjusted:
        text = "Adjusted survival was standardised to the covariates of the whole sample."
        yield MethodsClause(MethodsSlot.ESTIMATES, text)
    if context.model.parameters.rank:
        text = "Proportional hazards were tested with the scaled Schoenfeld residuals."
        yield MethodsClause(MethodsSlot.ANALYSES, text)


def iter_exhibits(context: ReportContext) -> Iterator[Exhibit]:
    """Yield the curves of `context` in place of the effect plot, and its tables of survival."""
    summary = get_summary(context)
    yield Exhibit(
        "effect-plot",
        build_kaplan_meier_figure,
        "the Kaplan–Meier estimate of survival",
        Priority.ANSWER,
        Position.ANSWER,
        in_brief=True,
    )
    if not len(context.model.coef):
        yield omit_exhibit("estimates")
    content = "the hazard ratios in early and late follow-up"
    yield Exhibit("periods", build_period_table, content, Priority.ANSWER)
    is_requested = summary.configured_times is not None
    yield Exhibit(
        "survival",
        build_survival_table if is_requested or not summary.groups else build_medians_table,
        "survival at stated times" if is_requested or not summary.groups else "the median survival",
        Priority.REQUESTED if is_requested else Priority.DEFAULT,
        Position.ANSWER,
    )
    content = "the adjusted survival curves"
    yield Exhibit("adjusted-survival", build_adjusted_survival_figure, content, Priority.DEFAULT)
