"""Sentences on the follow-up, the median survival and the concordance of a Cox model."""

import math
from collections.abc import Iterator

from reportgen.analysis.survival.curves import GroupCurve
from reportgen.analysis.survival.findings import Concordance, EventCount, MedianSurvival
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_count, format_list
from reportgen.report.findings.base import (
    render_apa_sentences,
    render_brief_sentences,
    render_paper_sentences,
    render_sentences,
)
from reportgen.report.prose.wording import EffectFormatter
from reportgen.report.survival.wording import (
    format_event,
    format_strata,
    format_time,
    get_group_label,
    get_log_rank_name,
)

_MAX_MEDIANS = 4


def _iter_counts(finding: EventCount, formatter: EffectFormatter, is_past: bool) -> Iterator[Text]:
    context, summary = formatter.context, finding.summary
    events, rows = int(summary.model.design.y.sum()), summary.model.n
    verb = ("was", "were") if is_past else ("is", "are")
    definition = f" ({condition})" if (condition := format_event(context)) else ""
    text = f"There {verb[events != 1]} {format_count(events, 'event')}{definition}"
    if summary.response.start is None:
        censored_count = rows - events
        censored = context.noun.format_count(censored_count)
        if not censored_count:
            censored = f"no {context.noun.plural}"
        text += f", and {censored} {verb[censored_count != 1]} censored"
    yield f"{text}."
    if not math.isnan(summary.median_follow_up):
        yield f"The median follow-up {verb[0]} {format_time(context, summary.median_follow_up)}."


@render_sentences.register
def _describe_event_count(finding: EventCount, formatter: EffectFormatter) -> Iterator[Text]:
    yield from _iter_counts(finding, formatter, is_past=False)
    if strata := format_strata(formatter.context):
        count = int(finding.summary.model.design.follow_up.strata.max()) + 1
        strata_text = format_count(count, "stratum", "strata")
        yield f"The baseline hazard is stratified by {strata} ({strata_text})."


@render_apa_sentences.register
def _describe_apa_event_count(finding: EventCount, formatter: EffectFormatter) -> Iterator[Text]:
    yield from _iter_counts(finding, formatter, is_past=True)
    if strata := format_strata(formatter.context):
        yield f"The baseline hazard was stratified by {strata}."


@render_paper_sentences.register
def _describe_paper_event_count(finding: EventCount, formatter: EffectFormatter) -> Iterator[Text]:
    yield from _iter_counts(finding, formatter, is_past=True)


def _format_median(formatter: EffectFormatter, curve: GroupCurve, with_level: bool) -> str:
    context, (median, low, high) = formatter.context, curve.median
    text = format_time(context, median)
    if not math.isnan(median):
        low_text, high_text = (format_time(context, v, with_unit=False) for v in (low, high))
        prefix = f"{context.confidence_level} CI " if with_level else ""
        text += "" if math.isnan(low) else f" ({prefix}{low_text} to {high_text})"
    if curve.level is None:
        return text
    level = truncate_name(curve.level)
    needs_label = level.lstrip("-").replace(".", "").isdigit() or level.lower() in ("true", "false")
    return f"{text} for {f'{get_group_label(context)} {level}' if needs_label else level}"


def _describe_medians(
    finding: MedianSurvival, formatter: EffectFormatter, is_past: bool
) -> Iterator[Text]:
    summary, verb = finding.summary, "was" if is_past else "is"
    curves = summary.curves if len(summary.curves) <= _MAX_MEDIANS else [summary.overall_curve]
    reached = [i for i, curve in enumerate(curves) if not math.isnan(curve.median[0])]
    subject = "The unadjusted median" if len(curves) > 1 else "The median"
    subject += " survival time (Kaplan–Meier)"
    if not reached:
        yield f"{subject} {verb} not reached{' in any group' if len(curves) > 1 else ''}."
        return
    medians = (_format_median(formatter, c, i == reached[0]) for i, c in enumerate(curves))
    yield f"{subject} {verb} {format_list(medians)}."
    if summary.has_recurrent_events:
        yield (
            "The curves count repeated events, so they describe the time to the first one only "
            "if an event leaves the hazard unchanged."
        )


def _describe_log_rank(
    finding: MedianSurvival, formatter: EffectFormatter, is_past: bool
) -> Iterator[Text]:
    context, verdict = formatter.context, finding.log_rank
    if verdict is None or not verdict.is_tested:
        return
    conclusion = "differed" if is_past else "differ"
    if not verdict.is_significant:
        conclusion = "did not differ significantly" if is_past else "do not differ significantly"
    yield format_markup(
        "The survival curves by {} {} ({}, {}).",
        get_group_label(context),
        conclusion,
        get_log_rank_name(context),
        context.format_test(verdict.test),
    )


@render_sentences.register
def _describe_survival(finding: MedianSurvival, formatter: EffectFormatter) -> Iterator[Text]:
    yield from _describe_medians(finding, formatter, is_past=False)
    yield from _describe_log_rank(finding, formatter, is_past=False)


@render_apa_sentences.register
def _describe_apa_survival(finding: MedianSurvival, formatter: EffectFormatter) -> Iterator[Text]:
    yield from _describe_medians(finding, formatter, is_past=True)
    yield from _describe_log_rank(finding, formatter, is_past=True)


@render_brief_sentences.register
def _describe_brief_survival(finding: MedianSurvival, formatter: EffectFormatter) -> Iterator[Text]:
    yield from _describe_medians(finding, formatter, is_past=False)


@render_sentences.register
def _describe_concordance(finding: Concordance, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    scope = " in one stratum" if context.model.design.formula.strata else ""
    yield (
        f"The concordance is {context.format_number(finding.value, 'unit')}, which is "
        f"{finding.rating} discrimination. It is the share of comparable pairs{scope} in which the "
        "earlier event has the higher fitted hazard, and guessing gives a half."
    )
    if not context.analysis.validation:
        yield f"It is measured on the fitted {context.noun.plural}, and so is optimistic."


@render_apa_sentences.register
def _describe_apa_concordance(finding: Concordance, formatter: EffectFormatter) -> Iterator[Text]:
    yield f"Harrell’s concordance was {formatter.context.format_number(finding.value, 'unit')}."


@render_brief_sentences.register
def _describe_brief_concordance(finding: Concordance, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    scope = " in the same stratum" if context.model.design.formula.strata else ""
    yield (
        f"Given two {context.noun.plural}{scope}, the model picks the one with the earlier event "
        f"{finding.value:.0%} of the time; guessing would get 50%. That is {finding.rating}."
    )
    if not context.analysis.validation:
        yield "Expect it to do somewhat worse on new data."


@render_brief_sentences.register
def _describe_brief_event_count(finding: EventCount, _: EffectFormatter) -> Iterator[Text]:
    events = format_count(int(finding.summary.model.design.y.sum()), "event")
    yield f"The model was fitted to {events}."
