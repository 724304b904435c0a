"""Sentences on each interaction in APA style."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.findings.interactions import (
    Interaction,
    TabulatedInteractions,
    UntestedInteractions,
)
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import describe_in_apa_style, render_apa_sentences
from reportgen.report.findings.conclusions import format_significance
from reportgen.report.prose.apa_statistics import format_apa_interval, format_apa_test
from reportgen.report.prose.wording import EffectFormatter


def format_interaction_name(context: ReportContext, names: Sequence[str]) -> str:
    """Return the product of the labels in `context` of the variables `names`."""
    return " × ".join(map(context.get_label, names))


@render_apa_sentences.register
def _describe_interaction(finding: Interaction, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    statistics = [format_apa_test(context, finding.verdict.test)]
    if finding.coefficient:
        statistics.append(format_apa_interval(context, finding.coefficient.estimates, "*b*"))
    yield format_markup(
        "The {} interaction {}, {}.",
        format_interaction_name(context, finding.names),
        format_significance(finding.verdict),
        join_text(statistics, ", "),
    )
    yield describe_in_apa_style(context, finding.details)


@render_apa_sentences.register
def _describe_tabulated_interactions(
    _: TabulatedInteractions, __: EffectFormatter
) -> Iterator[Text]:
    yield "The table of tests gives the remaining interactions."


@render_apa_sentences.register
def _describe_untested_interactions(
    finding: UntestedInteractions, formatter: EffectFormatter
) -> Iterator[Text]:
    labels = (format_interaction_name(formatter.context, names) for names in finding.interactions)
    yield f"There was no test of the {format_list(labels, 5, conjunction='or')} interaction."
