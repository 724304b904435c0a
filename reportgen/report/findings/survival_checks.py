"""The wording of the checks of a Cox model."""

from reportgen.diagnostics.checks.infinite_coefficients import InfiniteCoefficients
from reportgen.diagnostics.checks.proportional_hazards import ProportionalHazards
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_count, format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.check_summaries import (
    CheckSummary,
    format_check_evidence,
    summarize_check,
)


@summarize_check.register
def _summarize_proportional_hazards(
    result: ProportionalHazards, context: ReportContext
) -> CheckSummary:
    terms, df = context.model.design.formula.terms, result.trends.global_test.df
    names = [context.format_plain_term(terms[trend.term]) for trend in result.changing_terms]
    subject = "ratios of {} change" if len(names) > 1 else "ratio of {} changes"
    evidence: list[Text] = [format_check_evidence(context, f"Schoenfeld χ²({df})", result.check)]
    if len(ranked := result.ranked_terms) > 1:
        name = context.format_plain_term(terms[ranked[0].term])
        p_value = context.format_p_value(ranked[0].test.p_value)
        evidence.append(format_markup("The most significant trend is for {} ({}).", name, p_value))
    return CheckSummary(
        "No hazard ratio changes significantly over time",
        f"The hazard {subject.format(format_list(names, 4))} over time, so the model gives only "
        "an average over the follow-up",
        join_text(evidence),
        "Look at the plot of the hazard ratios over time.",
        result.check,
    )


@summarize_check.register
def _summarize_infinite_coefficients(
    result: InfiniteCoefficients, context: ReportContext
) -> CheckSummary:
    labels = context.get_coefficient_labels(context.model.design)
    return CheckSummary(
        "",
        f"There is no finite hazard ratio for {format_list(labels[i] for i in result.indices)}",
        f"The likelihood has no maximum in {format_count(len(result.indices), 'coefficient')}.",
        "Merge the level concerned with another, or put its factor in strata().",
    )
