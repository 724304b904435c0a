"""Follow-ups to a significant test in APA style: means, contrasts, simple effects and slopes."""

from collections.abc import Iterator

from reportgen.analysis.findings.conclusions import Comparison
from reportgen.analysis.findings.follow_ups import (
    LevelMeans,
    PairTally,
    PairTests,
    SimpleContrasts,
    SimpleSlopes,
    TabulatedEffects,
)
from reportgen.document.text import Text, format_markup
from reportgen.report.findings.base import render_apa_sentences
from reportgen.report.findings.conclusions import (
    format_conditions,
    format_pair,
    format_testable_pair_count,
    join_clauses,
)
from reportgen.report.findings.levels import format_apa_level_mean
from reportgen.report.findings.slopes import format_apa_increment
from reportgen.report.prose.apa_statistics import format_apa_estimate
from reportgen.report.prose.multiple_comparisons import compares_with_reference, format_adjustment
from reportgen.report.prose.wording import EffectFormatter

_TABLE_NAMES = {
    "contrasts": "pairwise comparisons",
    "slopes": "slopes",
    "cells": "effects in each cell",
}


@render_apa_sentences.register
def _describe_level_means(detail: LevelMeans, formatter: EffectFormatter) -> Iterator[Text]:
    means = [
        format_apa_level_mean(formatter, detail.factor, detail.level_effects, index)
        for index in detail.level_indices
    ]
    yield format_markup("The {} were {}.", formatter.means_name, join_clauses(means, ", "))


@render_apa_sentences.register
def _describe_pair_tally(detail: PairTally, formatter: EffectFormatter) -> Iterator[Text]:
    context, counts = formatter.context, detail.counts
    pairs = f"{counts.significant} of the {format_testable_pair_count(context, counts)}"
    yield f"With {format_adjustment(context)}, {pairs} differed significantly."


@render_apa_sentences.register
def _describe_pair_tests(detail: PairTests, formatter: EffectFormatter) -> Iterator[Text]:
    if len(detail.comparisons) > 1:
        opening = f"With {format_adjustment(formatter.context)}"
    elif not detail.counts.are_all_testable:
        opening = "In the one pair that could be compared"
    else:
        opening = "By Wald’s test, however" if detail.contradicts_test else "That is"
    yield format_markup("{}, {}.", opening, _format_comparisons(formatter, detail.comparisons))


def _format_comparisons(formatter: EffectFormatter, comparisons: list[Comparison]) -> Text:
    context, clauses = formatter.context, []
    for comparison in comparisons:
        (level, baseline), change = format_pair(formatter, comparison), comparison.change
        relation = {
            "positive": f"higher for {level} than for",
            "negative": f"lower for {level} than for",
            "not significant": f"not significantly different for {level} and",
        }[change.conclusion]
        cohens_d = context.analysis.effects.compute_cohens_d(change.estimates)
        statistics = format_apa_estimate(context, change.estimates, "difference", cohens_d)
        clauses.append(format_markup("{} {}, {}", relation, baseline, statistics))
    verb = "was" if formatter.terminology.verb == "is" else "were"
    return format_markup("{} {} {}", formatter.subject, verb, join_clauses(clauses))


@render_apa_sentences.register
def _describe_simple_contrasts(
    detail: SimpleContrasts, formatter: EffectFormatter
) -> Iterator[Text]:
    if detail.is_adjusted:
        name = formatter.context.get_label(detail.factor.name)
        adjustment = format_adjustment(formatter.context)
        yield f"The simple effects of {name} were tested with {adjustment}."
    is_against_reference = compares_with_reference(formatter.context)
    for cell in detail.cells:
        condition = format_conditions(formatter, cell.conditions, "was")
        if cell.comparisons:
            comparisons = _format_comparisons(formatter, cell.comparisons)
            yield format_markup("Where {}, {}.", condition, comparisons)
            if len(cell.comparisons) < cell.counts.testable:
                yield (
                    "No other level differed significantly from the reference."
                    if is_against_reference
                    else "No other pair differed significantly."
                )
        else:
            qualifier = "" if cell.counts.are_all_testable else " that could be compared"
            claim = f"no two levels{qualifier} differed significantly"
            if is_against_reference:
                claim = f"no level{qualifier} differed significantly from the reference"
            yield f"Where {condition}, {claim}."


@render_apa_sentences.register
def _describe_simple_slopes(detail: SimpleSlopes, formatter: EffectFormatter) -> Iterator[Text]:
    context, clauses = formatter.context, []
    for change in detail.changes:
        verdict: str = change.conclusion
        if change.conditions:
            verdict += f" where {format_conditions(formatter, change.conditions, 'was')}"
        statistics = format_apa_estimate(context, change.estimates, "*b*")
        clauses.append(format_markup("{}, {}", verdict, statistics))
    name = context.get_label(detail.predictor.name)
    increment = format_apa_increment(formatter, detail.predictor, detail.increment, "")
    subject = f"The effect of {name} ({increment})" if increment else f"The slope of {name}"
    yield format_markup("{} was {}.", subject, join_clauses(clauses))


@render_apa_sentences.register
def _describe_tabulated_effects(detail: TabulatedEffects, _: EffectFormatter) -> Iterator[Text]:
    noun = "slopes" if detail.are_slopes else "effects"
    yield f"The table of {_TABLE_NAMES[detail.table]} gives the simple {noun}."
