"""The wording of the checks that rest on a model's scores."""

from reportgen.diagnostics.checks.score_influence import MAX_DFBETAS, ScoreInfluence
from reportgen.diagnostics.checks.spline_linearity import SplineLinearity
from reportgen.report.context import ReportContext
from reportgen.report.findings.check_summaries import (
    CheckSummary,
    format_check_evidence,
    summarize_check,
)


@summarize_check.register
def _summarize_spline_linearity(result: SplineLinearity, context: ReportContext) -> CheckSummary:
    terms = context.model.design.formula.terms
    name = "" if result.term is None else context.format_plain_term(terms[result.term])
    adjustment = f"adjusted for {result.tested_count} tests" if result.tested_count > 1 else ""
    statistic_name = f"Curve in {name}: χ²({result.df})"
    return CheckSummary(
        "There is no significant curvature",
        f"The effect of {name} is curved {context.model.scale.terminology.link_scale}",
        format_check_evidence(context, statistic_name, result.check, adjustment),
        test=result.check,
    )


@summarize_check.register
def _summarize_score_influence(result: ScoreInfluence, context: ReportContext) -> CheckSummary:
    row = context.format_row(result.row_index)
    name = context.get_coefficient_labels(context.model.design)[result.coefficient_index]
    return CheckSummary(
        "No row dominates a coefficient",
        f"The coefficient of {name} depends heavily on {row}",
        f"The largest DFBETAS is {context.format_number(result.dfbetas, 'ratio')}, for {name} in "
        f"{row}; the limit is {MAX_DFBETAS:g}.",
    )
