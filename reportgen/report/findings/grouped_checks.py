"""The wording of the checks of mixed and repeated-measures models."""

from reportgen.diagnostics.checks.covariance_structure import CovarianceFit
from reportgen.diagnostics.checks.group_count import MIN_GROUPS_FOR_VARIANCE, GroupCount
from reportgen.diagnostics.checks.group_influence import GroupInfluence
from reportgen.diagnostics.checks.random_normality import RandomNormality
from reportgen.diagnostics.checks.subject_influence import SubjectInfluence
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import format_markup
from reportgen.report.context import ReportContext
from reportgen.report.findings.check_summaries import (
    CheckSummary,
    format_check_evidence,
    summarize_check,
)
from reportgen.report.prose.random_effects import format_component, format_grouping


@summarize_check.register
def _summarize_random_normality(result: RandomNormality, context: ReportContext) -> CheckSummary:
    if result.component is None:
        return CheckSummary("", "", "Too few groups, or too little information in each, to test.")
    name = format_component(context, result.component)
    statistic = format_markup("Anderson–Darling *A*²")
    return CheckSummary(
        "The random effects look normal",
        "A random effect is not normal, which mainly affects its SD and the predictions",
        format_check_evidence(context, statistic, result.normality.check, name),
        "Look at the plot of the groups for an outlier, or for a predictor that divides them.",
        result.normality.check,
    )


@summarize_check.register
def _summarize_group_influence(result: GroupInfluence, context: ReportContext) -> CheckSummary:
    if (grouping := result.grouping) is None:
        return CheckSummary("", "", "Too few groups to test.")
    level = truncate_name(grouping.level_labels[result.group_index])
    name = f"{format_grouping(context, grouping)} {level}"
    return CheckSummary(
        "No group dominates the fit",
        f"Leaving out {name} moves the coefficients strongly",
        f"Largest Cook’s distance {context.format_number(result.distance, 'ratio')}, for {name}.",
        "Check its rows. If a slope differs between the groups, add it to the random term.",
    )


@summarize_check.register
def _summarize_group_count(result: GroupCount, context: ReportContext) -> CheckSummary:
    name, count = format_grouping(context, result.grouping), result.grouping.level_count
    if count < MIN_GROUPS_FOR_VARIANCE:
        problem = f"With {count} levels of {name}, the variance between them is poorly estimated"
        advice = f"Consider {name} as a fixed factor."
    else:
        problem = f"With {count} levels of {name}, the p-values tend to be too small"
        advice = (
            "Treat borderline tests with caution, above all of predictors that describe groups."
        )
    evidence = f"{count:,} levels of {name}; {result.min_count} or more are needed."
    return CheckSummary("There are enough groups", problem, evidence, advice)


@summarize_check.register
def _summarize_covariance_fit(result: CovarianceFit, context: ReportContext) -> CheckSummary:
    if not result.df:
        return CheckSummary("", "", "Too many times, or too few subjects, for an unstructured fit.")
    statistic = f"Against an unstructured covariance, χ²({result.df})"
    return CheckSummary(
        "The covariance structure fits",
        "The covariance structure does not fit, so the standard errors are unreliable",
        format_check_evidence(context, statistic, result.check),
        format_markup("Set `covariance: unstructured` under `repeated`."),
    )


@summarize_check.register
def _summarize_subject_influence(result: SubjectInfluence, context: ReportContext) -> CheckSummary:
    name = f"{context.get_label(result.column)} {truncate_name(result.subject)}"
    return CheckSummary(
        "No subject dominates the fit",
        f"Leaving out {name} moves the coefficients strongly",
        f"Largest Cook’s distance {context.format_number(result.distance, 'ratio')}, for {name}.",
        format_markup("Check its rows, and compare a fit that leaves it out with `where`."),
    )
