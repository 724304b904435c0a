"""Sentences on whether the focal effect differs between subgroups."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.findings.subgroups import SubgroupInteractions
from reportgen.analysis.subgroups.estimation import Subgroup
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import (
    MAX_LISTED_NAMES,
    render_apa_sentences,
    render_brief_sentences,
    render_sentences,
)
from reportgen.report.prose.wording import EffectFormatter


def _format_name(context: ReportContext, subgroup: Subgroup) -> str:
    name = context.format_plain_variable(subgroup.variable)
    return (
        f"whether {name}"
        if subgroup.is_condition and not subgroup.variable.expression.column
        else name
    )


def _list_names(context: ReportContext, subgroups: Sequence[Subgroup]) -> list[str]:
    """Name `subgroups` for a list that follows "by", which is repeated before a clause."""
    names = [_format_name(context, subgroup) for subgroup in subgroups]
    return [
        f"by {name}" if i and name.startswith("whether ") else name for i, name in enumerate(names)
    ]


def _format_names(context: ReportContext, subgroups: Sequence[Subgroup], conjunction: str) -> str:
    return format_list(_list_names(context, subgroups), MAX_LISTED_NAMES, conjunction)


def _format_tests(context: ReportContext, subgroups: Sequence[Subgroup], conjunction: str) -> Text:
    """List `subgroups` with their interaction p-values, or only by name if they are many."""
    if len(subgroups) > MAX_LISTED_NAMES:
        return _format_names(context, subgroups, conjunction)
    names = _list_names(context, subgroups)
    items = [
        format_markup(
            "{} ({}{})",
            names[i],
            "" if i else "interaction ",
            context.format_p_value(subgroup.interaction.p_value),
        )
        for i, subgroup in enumerate(subgroups)
    ]
    return join_text([join_text(items[:-1], ", "), items[-1]], f" {conjunction} ")


def _describe_tests(
    finding: SubgroupInteractions, context: ReportContext, is_past: bool
) -> Iterator[Text]:
    subject = f"the effect of {context.get_label(finding.focal_name)}"
    be, differ = ("was", "differed") if is_past else ("is", "differs")
    if finding.significant:
        tests = _format_tests(context, finding.significant, "and")
        yield format_markup("In the subgroup analysis, {} {} by {}.", subject, differ, tests)
        subject = "it"
    if finding.nonsignificant:
        tests = _format_tests(context, finding.nonsignificant, "or")
        template = "There {} no significant evidence that {} {} by {}."
        yield format_markup(template, be, subject, differ, tests)
    test_count = len(finding.significant) + len(finding.nonsignificant)
    if finding.significant and test_count > 1:
        yield (
            f"These {test_count} tests {'were' if is_past else 'are'} not adjusted for multiple "
            "comparisons."
        )
    if finding.untested:
        names = _format_names(context, finding.untested, "or")
        yield (
            f"A difference in the effect by {names} {'could not' if is_past else 'cannot'} be "
            "tested."
        )


@render_sentences.register
def _describe_subgroups(
    finding: SubgroupInteractions, formatter: EffectFormatter
) -> Iterator[Text]:
    return _describe_tests(finding, formatter.context, is_past=False)


@render_apa_sentences.register
def _describe_apa_subgroups(
    finding: SubgroupInteractions, formatter: EffectFormatter
) -> Iterator[Text]:
    return _describe_tests(finding, formatter.context, is_past=True)


@render_brief_sentences.register
def _describe_brief_subgroups(
    finding: SubgroupInteractions, formatter: EffectFormatter
) -> Iterator[Text]:
    context = formatter.context
    if finding.significant:
        yield (
            f"The effect appears to differ by {_format_names(context, finding.significant, 'and')}."
        )
    if finding.nonsignificant:
        names = _format_names(context, finding.nonsignificant, "or")
        yield f"The data do not show that the effect differs by {names}."
