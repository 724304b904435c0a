"""The wording of the checks of a model of categories."""

import numpy as np

from reportgen.diagnostics.checks.absent_categories import AbsentCategories
from reportgen.diagnostics.checks.category_counts import CategoryCounts
from reportgen.diagnostics.checks.proportional_odds import ProportionalOdds
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import format_count
from reportgen.report.context import ReportContext
from reportgen.report.findings.check_summaries import (
    CheckSummary,
    format_check_evidence,
    summarize_check,
)


@summarize_check.register
def _summarize_proportional_odds(result: ProportionalOdds, context: ReportContext) -> CheckSummary:
    details = []
    if not np.isnan(difference := result.check.effect_size):
        details.append(
            f"a multinomial model’s probabilities differ by up to {100 * difference:.1f} "
            "percentage points"
        )
    if result.has_merged_categories:
        details.append("rare categories were merged for the test")
    statistic = f"Brant’s χ²({result.df})"
    return CheckSummary(
        "No odds ratio differs significantly between thresholds",
        "The odds ratios differ between thresholds, so one ratio for each predictor misleads",
        format_check_evidence(context, statistic, result.check, "; ".join(details)),
        "Fit a logistic model at each threshold that matters, or merge categories and fit a "
        "multinomial model.",
        result.check,
    )


@summarize_check.register
def _summarize_category_counts(result: CategoryCounts, context: ReportContext) -> CheckSummary:
    slopes, noun = format_count(result.slope_count, "slope"), context.noun
    if result.rarest is None:
        return CheckSummary(
            f"There are enough {noun.plural}",
            f"There are few {noun.plural} for a model of this size",
            f"An effective sample size of {result.limiting_count:,} for {slopes}.",
            f"Aim for an effective size of {result.min_count:,} or more, or remove terms.",
        )
    rarest = truncate_name(result.rarest)
    return CheckSummary(
        f"Every category has enough {noun.plural}",
        f"The category {rarest} has few {noun.plural} for a model of this size",
        f"{noun.format_count(result.limiting_count)} in {rarest}, for {slopes} in each equation.",
        f"Aim for {result.min_count:,} or more, merge categories, or remove terms.",
    )


@summarize_check.register
def _summarize_absent_categories(result: AbsentCategories, _: ReportContext) -> CheckSummary:
    return CheckSummary(
        "",
        "Some odds ratios have no finite estimate",
        f"The likelihood has no maximum in {format_count(len(result.indices), 'coefficient')}.",
        "Merge the category or the level concerned with another, or remove its term.",
    )
