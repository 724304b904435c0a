"""Sentences on the imputed values, and on how the complete cases alone compare."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.findings.imputation import (
    CompleteCaseComparison,
    ImputedData,
    UnconvergedImputation,
)
from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import (
    MAX_LISTED_NAMES,
    render_apa_sentences,
    render_brief_sentences,
    render_paper_sentences,
    render_sentences,
)
from reportgen.report.prose.imputation import describe_imputation_method, format_row_share
from reportgen.report.prose.wording import EffectFormatter


def _format_incomplete_rows(finding: ImputedData, context: ReportContext) -> str:
    """Return a clause that names the columns of `finding`, and counts the rows that lack any."""
    imputation = finding.imputation
    names = format_list(map(context.get_label, imputation.predictors), MAX_LISTED_NAMES, "or")
    count = context.noun.format_count(imputation.incomplete_count)
    share = format_row_share(imputation.incomplete_count, len(imputation.observed))
    return f"A value of {names} was missing for {count} ({share})"


@render_sentences.register
def _describe_imputed_data(finding: ImputedData, formatter: EffectFormatter) -> Iterator[Text]:
    yield f"{_format_incomplete_rows(finding, formatter.context)}."
    yield (
        f"The results are pooled over {finding.imputation.count:,} imputations, which assume that "
        "values are missing at random, given those observed."
    )
    if finding.has_high_missing_information:
        yield (
            f"Up to {finding.missing_information:.0%} of the information on a coefficient is "
            "missing, so much rests on that assumption."
        )


@render_paper_sentences.register
def _describe_for_paper(finding: ImputedData, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    yield f"{_format_incomplete_rows(finding, context)}, and was imputed."
    if finding.missing_information >= 0:
        fraction = f"{finding.missing_information:.0%}"
        yield f"The fraction of missing information was at most {fraction}."


@render_apa_sentences.register
def _describe_in_apa_style(finding: ImputedData, formatter: EffectFormatter) -> Iterator[Text]:
    yield from describe_imputation_method(formatter.context, finding.imputation)


@render_brief_sentences.register
def _describe_briefly(finding: ImputedData, formatter: EffectFormatter) -> Iterator[Text]:
    yield f"{_format_incomplete_rows(finding, formatter.context)}."
    yield (
        "Those values were estimated from the rest of the data (multiple imputation), and the "
        "ranges allow for that."
    )


@render_sentences.register
def _describe_unconverged(finding: UnconvergedImputation, _: EffectFormatter) -> Iterator[Text]:
    yield (
        f"The imputation had not converged after {finding.cycle_count:,} cycles, so the estimates "
        "may be biased and their intervals too narrow. This happens when the observed values say "
        "little about a variable in the cases that lack it. Remove the least complete variable, "
        "or restrict the analysis to the cases in which it was measured."
    )


@render_sentences.register
def _describe_complete_cases(
    finding: CompleteCaseComparison, formatter: EffectFormatter
) -> Iterator[Text]:
    context = formatter.context

    def format_clause(names: Sequence[str], singular: str, plural: str) -> str:
        labels = format_list(map(context.get_label, names), MAX_LISTED_NAMES)
        return f"{labels} {singular if len(names) == 1 else plural}" if names else ""

    clauses = [
        format_clause(finding.gained, "becomes significant", "become significant"),
        format_clause(finding.lost, "is no longer significant", "are no longer significant"),
        format_clause(finding.untested, "cannot be tested", "cannot be tested"),
    ]
    conclusion = ", and ".join(filter(None, clauses))
    conclusion = conclusion or f"the same predictors are significant at {context.alpha_text}"
    yield f"In the {finding.row_count:,} complete cases alone, {conclusion}."
