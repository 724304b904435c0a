"""Sentences that compare a factor's levels."""

from collections.abc import Iterator

from reportgen.analysis.effects.difference_in_differences import get_baseline
from reportgen.analysis.effects.engine import LevelEffects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.findings.conclusions import Comparison
from reportgen.analysis.findings.levels import (
    FurthestLevel,
    Jump,
    LargestComparison,
    LevelComparisons,
    MeanRange,
    ModeratedComparison,
)
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_count, format_list
from reportgen.report.findings.base import render_apa_sentences, render_sentences
from reportgen.report.findings.conclusions import (
    format_changes,
    format_pair,
    format_scope,
    format_testable_pair_count,
)
from reportgen.report.prose.apa_statistics import format_apa_estimate
from reportgen.report.prose.wording import EffectFormatter, attach_unit, format_sentence


def format_level_mean(
    formatter: EffectFormatter, factor: Predictor | None, level_effects: LevelEffects, index: int
) -> str:
    """Format mean `index` in `level_effects` of `factor`, by `formatter`: "3.2 kg for male"."""
    level = formatter.format_level(factor, level_effects.levels[index])
    return f"{formatter.format_mean(level_effects.means, index)} for {level}"


def format_apa_level_mean(
    formatter: EffectFormatter, factor: Predictor | None, level_effects: LevelEffects, index: int
) -> Text:
    """Format a mean as `format_level_mean` does, with its SE unless it is back-transformed."""
    context = formatter.context
    if context.model.scale.inverse or formatter.terminology.in_percent:
        return format_level_mean(formatter, factor, level_effects, index)
    mean = float(level_effects.means.estimate[index])
    error = float(level_effects.means.std_error[index])
    value, se = (context.number_style.format_two_decimals(v, error) for v in (mean, error))
    return format_markup(
        "{}{} for {}",
        attach_unit(value, formatter.unit),
        format_markup(" (*SE* = {})", se) if se else "",
        formatter.format_level(factor, level_effects.levels[index]),
    )


@render_sentences.register
def _describe_mean_range(detail: MeanRange, formatter: EffectFormatter) -> Iterator[Text]:
    low, high = (
        format_level_mean(formatter, detail.factor, detail.level_effects, index)
        for index in detail.extreme_indices
    )
    prefix = format_scope(formatter.context, detail.scope)
    noun = "level" if detail.mean_count == len(detail.level_effects.levels) else "estimable level"
    yield format_sentence(
        f"{prefix}over its {format_count(detail.mean_count, noun)}, the "
        f"{formatter.terminology.mean} of {formatter.response} runs from {low} to {high}"
    )


@render_apa_sentences.register
def _describe_apa_mean_range(detail: MeanRange, formatter: EffectFormatter) -> Iterator[Text]:
    low, high = (
        format_apa_level_mean(formatter, detail.factor, detail.level_effects, index)
        for index in detail.extreme_indices
    )
    yield format_markup("The {} ranged from {} to {}.", formatter.means_name, low, high)


@render_sentences.register
def _describe_furthest_level(detail: FurthestLevel, formatter: EffectFormatter) -> Iterator[Text]:
    factor = detail.factor
    baseline = formatter.format_value(factor, get_baseline(factor))
    yield (
        f"Of its {len(factor.levels):,} levels, the furthest from {baseline} that differs "
        f"significantly is {formatter.format_value(factor, detail.level_index)}, where "
        f"{formatter.subject_and_verb} {formatter.format_change(detail.change.estimates)}."
    )


@render_sentences.register
def _describe_largest_comparison(
    detail: LargestComparison, formatter: EffectFormatter
) -> Iterator[Text]:
    counts, comparison = detail.counts, _format_comparison(formatter, detail.comparison)
    pairs = format_testable_pair_count(formatter.context, counts)
    claim = "differ significantly; in the largest of those differences,"
    if counts.significant == 1:
        claim = "differs significantly:"
    yield f"Of the {pairs}, {counts.significant} {claim} {formatter.subject_and_verb} {comparison}."


@render_sentences.register
def _describe_comparisons(detail: LevelComparisons, formatter: EffectFormatter) -> Iterator[Text]:
    prefix = format_scope(formatter.context, detail.scope)
    comparisons = format_list(
        _format_comparison(formatter, comparison, brief=i > 0)
        for i, comparison in enumerate(detail.significant)
    )
    opening = prefix or "comparing its levels, "
    yield format_sentence(f"{opening}{formatter.subject_and_verb} {comparisons}")
    if pairs := [" and ".join(format_pair(formatter, c)) for c in detail.nonsignificant]:
        yield format_sentence(
            f"{prefix}there is no significant difference between {', or between '.join(pairs)}"
        )


def _format_comparison(
    formatter: EffectFormatter, comparison: Comparison, brief: bool = False
) -> str:
    (level, baseline), estimates = format_pair(formatter, comparison), comparison.change.estimates
    change = formatter.format_change(estimates, brief=brief)
    return f"{change} for {level} {formatter.get_comparison_word(estimates)} for {baseline}"


@render_sentences.register
def _describe_moderated_comparison(
    detail: ModeratedComparison, formatter: EffectFormatter
) -> Iterator[Text]:
    level = formatter.format_level(detail.factor, detail.level)
    baseline = formatter.format_level(detail.factor, detail.baseline)
    yield format_sentence(
        f"{format_scope(formatter.context, detail.scope)}for {level} compared with {baseline}, "
        f"{formatter.subject_and_verb} {format_changes(formatter, detail.changes)}"
    )


@render_sentences.register
def _describe_jump(jump: Jump, formatter: EffectFormatter) -> Iterator[Text]:
    prefix, estimates = "at the threshold, " if jump.is_at_threshold else "", jump.change.estimates
    yield format_sentence(
        f"{prefix}where {formatter.context.format_plain_variable(jump.cut)}, "
        f"{formatter.subject_and_verb} {formatter.format_change(estimates)} "
        f"{formatter.get_comparison_word(estimates)} where it is not"
    )


@render_apa_sentences.register
def _describe_apa_jump(jump: Jump, formatter: EffectFormatter) -> Iterator[Text]:
    yield format_markup(
        "The jump where {} {} significant, {}.",
        formatter.context.format_plain_variable(jump.cut),
        "was" if jump.change.is_significant else "was not",
        format_apa_estimate(formatter.context, jump.change.estimates, "difference"),
    )
