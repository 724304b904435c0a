"""Sentences on each variable's main effect in APA style."""

from collections.abc import Iterator

from reportgen.analysis.findings.main_effects import (
    CombinedTest,
    ConflictingTest,
    MainEffectTest,
    MainSlope,
    UntestedEffect,
)
from reportgen.document.text import Text, format_markup, join_text
from reportgen.report.findings.base import render_apa_sentences
from reportgen.report.findings.conclusions import format_predictor_name, format_significance
from reportgen.report.findings.slopes import format_apa_increment
from reportgen.report.prose.apa_statistics import (
    format_apa_effect_size,
    format_apa_estimate,
    format_apa_test,
)
from reportgen.report.prose.wording import EffectFormatter


@render_apa_sentences.register
def _describe_main_slope(slope: MainSlope, formatter: EffectFormatter) -> Iterator[Text]:
    context, change = formatter.context, slope.change
    name = format_predictor_name(context, slope.evidence)
    predictor = None if slope.evidence.composite else slope.evidence.predictor
    increment = format_apa_increment(
        formatter, predictor, slope.increment, name if change.is_significant else ""
    )
    effect_size = format_apa_effect_size(context, slope.verdict.test) if slope.verdict else ""
    estimate = format_apa_estimate(context, change.estimates, "*b*")
    statistics = join_text([estimate, effect_size], ", ")
    # An instrumented slope is not the association that the data show.
    is_instrumented = (
        slope.evidence.predictor.name in context.model.design.formula.endogenous_columns
    )
    if not change.is_significant:
        yield format_markup(
            "The effect of {}{} on {} was not significant, {}."
            if is_instrumented
            else "The association of {}{} with {} was not significant, {}.",
            name,
            f" ({increment})" if increment else "",
            formatter.response,
            statistics,
        )
        return
    direction = "higher" if change.conclusion == "positive" else "lower"
    subject, article = formatter.subject, ""
    if subject != formatter.response:  # "the rate of y" becomes "a higher rate of y"
        subject = subject.replace("the ", "", 1)
        article = "a " if formatter.terminology.verb == "is" else ""
    opening = f"Higher values of {name} were"
    if increment:
        opening = f"{increment[0].upper()}{increment[1:]} was"
    relation = "estimated to lead to" if is_instrumented else "associated with"
    yield format_markup(
        "{} {} {}{} {}, {}.", opening, relation, article, direction, subject, statistics
    )


@render_apa_sentences.register
def _describe_main_effect_test(
    detail: MainEffectTest, formatter: EffectFormatter
) -> Iterator[Text]:
    yield format_markup(
        "The {} of {} {}, {}.",
        detail.role,
        format_predictor_name(formatter.context, detail.evidence),
        format_significance(detail.verdict),
        format_apa_test(formatter.context, detail.verdict.test),
    )


@render_apa_sentences.register
def _describe_conflicting_test(
    detail: ConflictingTest, formatter: EffectFormatter
) -> Iterator[Text]:
    yield format_markup(
        "Its likelihood-ratio test, however, {}, {}.",
        format_significance(detail.verdict),
        format_apa_test(formatter.context, detail.verdict.test),
    )


@render_apa_sentences.register
def _describe_combined_test(detail: CombinedTest, formatter: EffectFormatter) -> Iterator[Text]:
    yield format_markup(
        "Taken together with its interactions, however, {} was significant, {}.",
        format_predictor_name(formatter.context, detail.evidence),
        format_apa_test(formatter.context, detail.evidence.verdict.test),
    )


@render_apa_sentences.register
def _describe_untested_effect(detail: UntestedEffect, formatter: EffectFormatter) -> Iterator[Text]:
    name = format_predictor_name(formatter.context, detail.evidence)
    yield f"The model allowed for {name}, of which there was no test."
