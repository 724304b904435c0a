"""Sentences on differences in differences."""

from collections.abc import Iterator

from reportgen.analysis.effects.difference_in_differences import get_baseline
from reportgen.analysis.findings.associations import JointAssociation
from reportgen.analysis.findings.conclusions import Change
from reportgen.analysis.findings.differences import (
    DifferenceEstimate,
    DifferenceFinding,
    UnclearDifferences,
)
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.report.findings.base import (
    MAX_LISTED_NAMES,
    describe_findings,
    render_apa_sentences,
    render_sentences,
    render_title,
)
from reportgen.report.prose.apa_statistics import format_apa_estimate
from reportgen.report.prose.wording import EffectFormatter, format_sentence


@render_title.register
def _format_difference_title(finding: DifferenceFinding, formatter: EffectFormatter) -> str:
    return " × ".join(map(formatter.context.get_label, finding.variables))


@render_sentences.register
def _describe_difference(finding: DifferenceFinding, formatter: EffectFormatter) -> Iterator[Text]:
    if (change := finding.largest_change) is None:
        joint_association = JointAssociation(finding.verdict, "comparisons")
        yield describe_findings(formatter.context, [joint_association])
        return
    lower_order = "each brings alone" if len(finding.variables) == 2 else "fewer of them bring"
    prefix = "in the largest significant contrast, and " if len(finding.did.estimates) > 1 else ""
    yield format_sentence(
        f"{prefix}beyond what {lower_order}, {formatter.subject_and_verb} "
        f"{formatter.format_change(change.estimates)} where "
        f"{_format_contrasted_values(formatter, change, 'is')}: a difference in differences"
    )


@render_sentences.register
def _describe_unclear_differences(
    finding: UnclearDifferences, formatter: EffectFormatter
) -> Iterator[Text]:
    titles = (_format_difference_title(d, formatter) for d in finding.differences)
    names = format_list(titles, MAX_LISTED_NAMES, "or")
    yield f"There is no significant difference in differences for {names}."


@render_apa_sentences.register
def _describe_apa_estimate(
    detail: DifferenceEstimate, formatter: EffectFormatter
) -> Iterator[Text]:
    yield format_markup(
        "The {}difference in differences, where {}, was {}, {}.",
        "" if detail.is_only else "largest significant ",
        _format_contrasted_values(formatter, detail.change, "was"),
        detail.change.conclusion,
        format_apa_estimate(formatter.context, detail.change.estimates, "*b*"),
    )


def _format_contrasted_values(formatter: EffectFormatter, change: Change, verb: str) -> str:
    """Format the conditions of `change` with `verb`, as in "treated is 1 rather than 0 and ..."."""
    return format_list(
        f"{formatter.context.get_label(p.name)} {verb} {formatter.format_value(p, value)} rather "
        f"than {formatter.format_value(p, get_baseline(p))}"
        for p, value in change.conditions
    )
