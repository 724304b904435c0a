"""The words for times and events, and the Methods paragraphs of a Cox model."""

import math
from collections.abc import Iterator

from reportgen.analysis.survival.adjusted import MAX_AVERAGED_ROWS
from reportgen.analysis.survival.results import get_survival_summary
from reportgen.analysis.survival.summary import SurvivalSummary
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list, format_significant
from reportgen.report.context import ReportContext
from reportgen.report.prose.wording import attach_unit


def get_summary(context: ReportContext) -> SurvivalSummary:
    """Return the survival curves of `context`, which the caller knows to have them."""
    return get_survival_summary(context.analysis)


def format_time_label(context: ReportContext) -> str:
    """Return the label of the time scale of `context`, with its unit."""
    stop = get_summary(context).response.stop
    name = stop.expression.column
    return context.get_label_with_unit(name) if name else stop.format_label(context.get_label)


def format_time(context: ReportContext, value: float, with_unit: bool = True) -> str:
    """Format the time `value` in `context`, exactly if it is short. NaN is "not reached"."""
    if math.isnan(value):
        return "not reached"
    is_short = value == round(value, 1) or value == float(f"{value:.3g}")
    text = context.number_style.format_exact(value) if is_short else format_significant(value, 3)
    unit = context.get_unit(get_summary(context).response.stop.expression.column)
    return attach_unit(text, unit) if with_unit else text


def format_event(context: ReportContext) -> str:
    """Return the condition that marks an event in `context`, such as "status = 2"; "" if none."""
    event, outcomes = get_summary(context).response.event, context.model.design.outcomes
    if event is None:
        return ""
    label = event.format_label(context.get_label)
    if not event.expression.column and event.needs_parentheses and not outcomes:
        return label
    return f"{label} = {truncate_name(outcomes.event) if outcomes else 1}"


def format_strata(context: ReportContext) -> str:
    """List the variables that stratify the baseline hazard of `context`."""
    return format_list(map(context.format_plain_variable, context.model.design.formula.strata))


def get_group_label(context: ReportContext) -> str:
    """Return the label of the column that groups the curves of `context`; "" for one curve."""
    groups = get_summary(context).groups
    return context.get_label(groups.column) if groups else ""


def get_log_rank_name(context: ReportContext) -> str:
    """Return the name of the test that compares the curves of `context`."""
    return "robust log-rank test" if get_summary(context).is_robust else "log-rank test"


def get_curve_variance_name(context: ReportContext) -> str:
    """Return the name of the variance of the Kaplan–Meier curves of `context`."""
    if not get_summary(context).is_robust:
        return "Greenwood’s variance"
    kind = "cluster-robust" if context.inference.clustering.count else "robust"
    return f"the {kind} (infinitesimal jackknife) variance"


def describe_averaging(context: ReportContext) -> Iterator[str]:
    """Yield the sentences that define the adjusted curves of `context`."""
    rows = f"all the {context.noun.plural}"
    if context.model.n > MAX_AVERAGED_ROWS:
        rows = f"a random sample of about {MAX_AVERAGED_ROWS:,} {context.noun.plural}"
    yield (
        f"Adjusted survival is the mean of the model’s curves for {rows}, with "
        f"{get_group_label(context)} set to one level and the other covariates as observed."
    )
    if get_summary(context).response.start:
        yield "Each curve holds its covariates fixed from the first entry."


def describe_survival_conventions(context: ReportContext) -> Iterator[Text]:
    """Yield the Methods paragraphs on the risk sets, curves and checks of `context`."""
    summary = get_summary(context)
    entry = "after its start time and up to" if summary.response.start else "up to"
    robust = ""
    if context.model.options.cov_type.is_robust:
        robust = " Robust errors are from the score residuals."
    if context.model.options.cov_type.clusters:
        robust = " Clustered errors sum the score residuals, with no small-sample factor."
    yield format_markup(
        "**Risk sets.** A row is at risk {} and including its end time. Efron’s method for ties is "
        "the default of R’s coxph; Stata, SAS and SPSS default to Breslow’s. BIC counts events, "
        "and not rows.{}",
        entry,
        robust,
    )
    yield format_markup(
        "**Curves.** Kaplan–Meier limits are on the log scale, from {}, and a median’s limits are "
        "where those cross a half, as in R’s survfit. {}The model’s survival probabilities have "
        "limits on the log–log scale.",
        get_curve_variance_name(context),
        ""
        if math.isnan(summary.median_follow_up)
        else "The median follow-up is by the reverse Kaplan–Meier method. ",
    )
    if context.model.parameters.rank:
        yield format_markup(
            "**Checks.** Proportional hazards are tested as by R’s cox.zph, against a trend in the "
            "Kaplan–Meier transform of time{}. Linearity is tested against a spline with three "
            "knots in each number.",
            ", but with a robust variance" if summary.is_robust else "",
        )
