"""Sentences on the trend and the cycles of a variable that enters through sin or cos."""

from collections.abc import Iterator
from dataclasses import replace

from reportgen.analysis.effects.increments import Increment
from reportgen.analysis.findings.cycles import CycleSwing, Trend
from reportgen.document.text import Text, format_markup
from reportgen.report.findings.base import render_apa_sentences, render_sentences
from reportgen.report.findings.conclusions import format_held_variables, format_significance
from reportgen.report.prose.apa_statistics import (
    format_apa_estimate,
    format_apa_interval,
    format_apa_test,
)
from reportgen.report.prose.wording import EffectFormatter


@render_sentences.register
def _describe_trend(trend: Trend, formatter: EffectFormatter) -> Iterator[Text]:
    held = format_held_variables(formatter, trend.held, "is")
    scope = "" if trend.is_linear else " and on average over its range"
    if not trend.change.is_significant:
        p = formatter.context.format_p_value(trend.change.estimates.p_value[0])
        yield format_markup(
            "Apart from any cycle{}, there is no significant trend{} ({}).", scope, held, p
        )
        return
    increment = formatter.format_increment(trend.increment, trend.predictor)
    yield (
        f"Apart from any cycle{scope}, {increment} is associated with {formatter.subject} being "
        f"{formatter.format_change(trend.change.estimates)}{held}."
    )


@render_apa_sentences.register
def _describe_apa_trend(trend: Trend, formatter: EffectFormatter) -> Iterator[Text]:
    yield format_markup(
        "Its {}trend (for {}) was {}{}, {}.",
        "" if trend.is_linear else "average ",
        formatter.format_increment(trend.increment, trend.predictor),
        trend.change.conclusion,
        format_held_variables(formatter, trend.held, "was"),
        format_apa_estimate(formatter.context, trend.change.estimates, "*b*"),
    )


@render_sentences.register
def _describe_cycle(detail: CycleSwing, formatter: EffectFormatter) -> Iterator[Text]:
    period, peak, trough = _format_cycle(formatter, detail)
    if change := detail.change:
        yield (
            f"In each cycle of {period}, {formatter.subject_and_verb} "
            f"{formatter.format_change(change.estimates)} at the peak "
            f"{formatter.get_comparison_word(change.estimates)} at the trough"
            f"{format_held_variables(formatter, detail.held, 'is')}. "
            f"The first peak is at {peak}, and the first trough at {trough}."
        )
    else:
        article = "a significant" if detail.verdict.is_significant else "no significant"
        p = formatter.context.format_p_value(detail.verdict.test.p_value)
        yield format_markup("There is {} cycle of {} ({}).", article, period, p)


@render_apa_sentences.register
def _describe_apa_cycle(detail: CycleSwing, formatter: EffectFormatter) -> Iterator[Text]:
    context, (period, peak, trough) = formatter.context, _format_cycle(formatter, detail)
    yield format_markup(
        "Its cycle of {} {}, {}.",
        period,
        format_significance(detail.verdict),
        format_apa_test(context, detail.verdict.test),
    )
    if detail.change:
        yield format_markup(
            "The peak (first at {}) exceeded the trough (first at {}){}, {}.",
            peak,
            trough,
            format_held_variables(formatter, detail.held, "was"),
            format_apa_interval(context, detail.change.estimates, "difference"),
        )


def _format_cycle(formatter: EffectFormatter, detail: CycleSwing) -> tuple[str, str, str]:
    """Format the period, peak and trough of `detail`, to a precision that suits the period."""
    cycle = detail.cycle
    within_cycle = replace(detail.predictor, sd=cycle.period / 3)
    return (
        formatter.format_increment_size(Increment(cycle.period), detail.predictor),
        formatter.format_value(within_cycle, cycle.peak, is_estimate=True),
        formatter.format_value(within_cycle, cycle.trough, is_estimate=True),
    )
