"""Sentences on an event study."""

from collections.abc import Iterator

from reportgen.analysis.findings.event_study import AverageEventEffect, PreTrend, UnidentifiedPath
from reportgen.document.text import Text, format_markup
from reportgen.report.findings.base import (
    render_apa_sentences,
    render_brief_sentences,
    render_paper_sentences,
    render_sentences,
)
from reportgen.report.findings.conclusions import format_significance
from reportgen.report.prose.apa_statistics import format_apa_estimate
from reportgen.report.prose.event_study import describe_groups, format_periods, format_reference
from reportgen.report.prose.journal_statistics import format_change, get_change_name
from reportgen.report.prose.wording import EffectFormatter

_NO_STANDARD_ERROR = "That average has no standard error with these data."
_VIOLATION = "so the average effect may reflect a trend that began before the event"


@render_sentences.register
def _describe_effect(finding: AverageEventEffect, formatter: EffectFormatter) -> Iterator[Text]:
    context, study, change = formatter.context, finding.study, finding.change
    test: Text = ""
    if change.is_testable:
        test = format_markup(
            " ({}{})",
            "" if change.is_significant else "not significant, ",
            context.format_p_value(change.estimates.p_value[0]),
        )
    yield format_markup(
        "After the event ({}), {} on average {} {} in the reference period, {}{}.",
        format_periods(formatter, study, study.is_lag),
        formatter.subject_and_verb,
        formatter.format_change(change.estimates),
        formatter.get_comparison_word(change.estimates),
        format_reference(formatter, study),
        test,
    )
    if study.group:
        yield describe_groups(formatter, study, "is")
    if change.is_testable:
        yield f"The range in brackets is the {context.confidence_level} confidence interval."
    else:
        yield _NO_STANDARD_ERROR


@render_apa_sentences.register
def _describe_apa_effect(finding: AverageEventEffect, formatter: EffectFormatter) -> Iterator[Text]:
    study, change = finding.study, finding.change
    if not change.is_testable:
        yield from _describe_effect(finding, formatter)
        return
    yield format_markup(
        "The average effect after the event ({}), relative to {}, was {}, {}.",
        format_periods(formatter, study, study.is_lag),
        format_reference(formatter, study),
        "significant" if change.is_significant else "not significant",
        format_apa_estimate(formatter.context, change.estimates, "*b*"),
    )
    if study.group:
        yield describe_groups(formatter, study, "was")


@render_paper_sentences.register
def _describe_paper_effect(
    finding: AverageEventEffect, formatter: EffectFormatter
) -> Iterator[Text]:
    study, change = finding.study, finding.change
    if not change.is_testable:
        yield from _describe_effect(finding, formatter)
        return
    yield format_markup(
        "Averaged over the periods after the event ({}), the {} was {}.",
        format_periods(formatter, study, study.is_lag),
        get_change_name(formatter, with_response=True),
        format_change(formatter, change.estimates, "relative to the reference period"),
    )
    if study.group:
        yield describe_groups(formatter, study, "was")


@render_brief_sentences.register
def _describe_brief_effect(
    finding: AverageEventEffect, formatter: EffectFormatter
) -> Iterator[Text]:
    change = finding.change
    yield (
        f"After the event, {formatter.subject_and_verb} on average "
        f"{formatter.format_change(change.estimates)} "
        f"{formatter.get_comparison_word(change.estimates)} would be expected without it."
    )
    if not change.is_significant:
        yield "That difference could be due to chance."


@render_sentences.register
def _describe_pre_trend(finding: PreTrend, formatter: EffectFormatter) -> Iterator[Text]:
    verdict = finding.verdict
    periods = format_periods(formatter, finding.study, finding.study.is_lead)
    if not verdict.is_tested:
        yield f"A trend before the event ({periods}) cannot be tested with these data."
        return
    yield format_markup(
        "Before the event ({}), there is {} difference from the reference period: {}{}.",
        periods,
        "a significant" if verdict.is_significant else "no significant",
        formatter.context.format_test(verdict.test),
        f", {_VIOLATION}" if verdict.is_significant else "",
    )


@render_apa_sentences.register
def _describe_apa_pre_trend(finding: PreTrend, formatter: EffectFormatter) -> Iterator[Text]:
    verdict = finding.verdict
    periods = format_periods(formatter, finding.study, finding.study.is_lead)
    if not verdict.is_tested:
        yield f"The leads ({periods}) could not be tested."
        return
    yield format_markup(
        "The joint test of the leads ({}) {}, {}{}.",
        periods,
        format_significance(verdict),
        formatter.context.format_test(verdict.test),
        f", {_VIOLATION}" if verdict.is_significant else "",
    )


@render_brief_sentences.register
def _describe_brief_pre_trend(finding: PreTrend, _: EffectFormatter) -> Iterator[Text]:
    if finding.verdict.is_significant:
        yield f"The earlier periods already differ from one another, {_VIOLATION}."
    elif finding.verdict.is_tested:
        yield "The differences before the event could be due to chance."
    else:
        yield "These data cannot show whether a trend began before the event."


@render_sentences.register
@render_apa_sentences.register
def _describe_unidentified_path(
    finding: UnidentifiedPath, formatter: EffectFormatter
) -> Iterator[Text]:
    label = formatter.context.get_label(finding.study.predictor.name)
    yield (
        f"The path of the effect over {label} is not identified, so no effect is reported, and "
        f"the coefficients of {label} cannot be interpreted. Its periods are collinear with the "
        "fixed effects or the other terms, as happens when every unit has the event. Add units "
        "that never have it, coded as the reference period, or combine the earliest periods into "
        "one level."
    )
