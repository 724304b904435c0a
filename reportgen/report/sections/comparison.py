"""The model comparison section: a conclusion for each model, then their table."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.comparison.model_comparison import ComparedModel, ModelComparison
from reportgen.analysis.notices.general import list_comparison_notices
from reportgen.document.report import Block, Bullets, Notice
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.sections.summary import METRIC_FORMATS
from reportgen.report.tables.comparison import (
    build_comparison_table,
    get_base_model_name,
    get_information_criterion,
)

TITLE = "Model comparison"
_INCOMPARABLE_REASONS = {
    "other rows": "is fitted to other rows",
    "other response": "has another response",
    "other weights": "has other weights",
    "other strata": "has other strata",
    "other family": "is of another family",
}


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield a conclusion per comparison model, notices and the table, if `context` has them."""
    comparison = context.analysis.comparison
    if comparison is None:
        return
    if comparison.others:
        yield Bullets(
            tuple(_describe_comparison(context, comparison, other) for other in comparison.others)
        )
    yield from map(Notice, list_comparison_notices(context.analysis))
    yield from _build_standard_error_notices(comparison)
    yield build_comparison_table(context, comparison)


def _build_standard_error_notices(comparison: ModelComparison) -> Iterator[Notice]:
    """Yield the comparison models' standard error notices; the base model's appear elsewhere."""
    names_by_notice: dict[str, list[str]] = {}
    for other in comparison.others:
        for notice in other.diagnostics.inference.notices:
            names_by_notice.setdefault(notice, []).append(other.name)
    for notice, names in names_by_notice.items():
        yield Notice(format_markup("**{}.** {}", format_list(names), notice))


def _describe_comparison(
    context: ReportContext, comparison: ModelComparison, other: ComparedModel
) -> Text:
    base, subject = get_base_model_name(context), format_markup("**{}**", other.name)
    if not other.has_comparable_likelihood:
        incomparable_reason = _INCOMPARABLE_REASONS[other.relation]
        return format_markup(
            "{} {}, so its fit cannot be ranked with that of {}.",
            subject,
            incomparable_reason,
            base,
        )
    if other.relation == "equivalent":
        same_cov_type = other.model.options.cov_type == comparison.base.model.options.cov_type
        distinction = "written another way" if same_cov_type else "with other standard errors"
        return format_markup("{} is {} {}.", subject, base, distinction)
    if other.test is None:
        criterion, ranking = get_information_criterion(comparison.base), ""
        other_value, base_value = (
            compared.model.comparable_statistics.get(criterion, np.nan)
            for compared in (other, comparison.base)
        )
        difference = other_value - base_value
        has_quasi_likelihood = other.has_quasi_likelihood or comparison.base.has_quasi_likelihood
        is_omitted = criterion in context.inference.traits.omitted_statistics
        if not (np.isnan(difference) or has_quasi_likelihood or is_omitted):
            direction = "higher (worse)" if difference > 0 else "lower (better)"
            magnitude = context.format_number(abs(difference), "statistic")
            ranking = f"; its {METRIC_FORMATS[criterion][0]} is {magnitude} {direction}"
        reason = {
            "other family": "is of a different family from",
            "other instruments": "differs in its instruments from",
            "other effects": "has other fixed effects than",
        }.get(other.relation, "is not nested with")
        return format_markup("{} {} {}, so there is no test{}.", subject, reason, base, ranking)
    relation = "is nested in" if other.relation == "smaller" else "extends"
    if np.isnan(other.test.p_value):
        larger = comparison.base if other.relation == "smaller" else other
        robust = larger.diagnostics.inference.traits.covariance_name
        reason = (
            "these standard errors cannot test the extra terms"
            if robust
            else "the test is undefined"
        )
        return format_markup("{} {} {}, but {}.", subject, relation, base, reason)
    conclusion = (
        "improve" if other.test.p_value < context.config.alpha else "do not significantly improve"
    )
    test = context.format_test(other.test)
    if other.model.design.formula.instruments:  # two stages do not maximise the fit
        verb = "are" if other.test.p_value < context.config.alpha else "are not"
        return format_markup(
            "{} {} {}. The extra terms {} significant: {}.", subject, relation, base, verb, test
        )
    return format_markup(
        "{} {} {}. The extra terms {} the fit: {}.", subject, relation, base, conclusion, test
    )
