"""Sentences on a repeated-measures design."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.findings.visits import FinalDifferences, MissingVisits, RepeatedDesign
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_count, format_list
from reportgen.report.findings.base import render_apa_sentences, render_sentences
from reportgen.report.findings.conclusions import format_pair
from reportgen.report.findings.fit import format_rows_used
from reportgen.report.prose.apa_statistics import format_apa_estimate
from reportgen.report.prose.multiple_comparisons import (
    describe_holm_decisions,
    format_interval_method,
)
from reportgen.report.prose.wording import EffectFormatter


def _format_subjects(finding: RepeatedDesign, formatter: EffectFormatter) -> str:
    """Format the subjects and times, as in "80 subjects (40 for control and 40 for drug)"."""
    visit_effects, schedule = finding.visit_effects, finding.visit_effects.schedule
    text = format_count(schedule.subject_count, "subject")
    if arm := visit_effects.arm:
        counts = np.bincount(visit_effects.subject_arm_codes).tolist()
        levels = (formatter.format_value(arm, value) for value in visit_effects.arm_values)
        labels = (formatter.format_level(arm, level) for level in levels)
        sizes = [f"{count:,} for {label}" for label, count in zip(labels, counts, strict=True)]
        text += f" ({format_list(sizes, len(sizes))})"
    quantifier = "up to " if schedule.missing_count else ""
    time_label = formatter.context.get_label(schedule.setting.time)
    return f"{text}, measured at {quantifier}{len(schedule.times):,} values of {time_label}"


@render_sentences.register
def _describe_design(finding: RepeatedDesign, formatter: EffectFormatter) -> Iterator[Text]:
    yield (
        f"A repeated-measures model of {formatter.response} was fitted to "
        f"{format_rows_used(formatter.context)} from {_format_subjects(finding, formatter)}."
    )


@render_apa_sentences.register
def _describe_apa_design(finding: RepeatedDesign, formatter: EffectFormatter) -> Iterator[Text]:
    yield (
        f"There were {_format_subjects(finding, formatter)}. The model was fitted by "
        f"{formatter.context.model.engine.estimator}, and tests used Satterthwaite’s degrees of "
        "freedom."
    )


def _format_final_time(finding: FinalDifferences, formatter: EffectFormatter) -> str:
    label = formatter.context.get_label(finding.time_column)
    return f"At the last {label} ({truncate_name(finding.time)})"


@render_sentences.register
def _describe_final_differences(
    finding: FinalDifferences, formatter: EffectFormatter
) -> Iterator[Text]:
    context, clauses = formatter.context, []
    for i, comparison in enumerate(finding.comparisons):
        estimates, (level, baseline) = (
            comparison.change.estimates,
            format_pair(formatter, comparison),
        )
        clauses.append(
            format_markup(
                "{} for {} {} for {} ({}{})",
                formatter.format_change(estimates, brief=i > 0),
                level,
                formatter.get_comparison_word(estimates),
                baseline,
                "" if comparison.change.is_significant else "not significant, ",
                context.format_p_value(estimates.p_value[0]),
            )
        )
    final_time = _format_final_time(finding, formatter)
    for i, clause in enumerate(clauses):
        opening = "It is" if i else f"{final_time}, {formatter.subject_and_verb}"
        yield format_markup("{} {}.", opening, clause)
    method = next((c.adjustment for c in finding.quoted_changes if c.adjustment), "")
    pair_count = len(finding.comparisons) + finding.omitted_count
    adjustment = (
        f", adjusted for {pair_count} pairs by {format_interval_method(method)}" if method else ""
    )
    subject = "Ranges in brackets are" if len(clauses) > 1 else "The range in brackets is the"
    noun = "intervals" if len(clauses) > 1 else "interval"
    sentence = f"{subject} {context.confidence_level} confidence {noun}{adjustment}."
    if not context.analysis.focal_effect:  # whose sentences precede these, and say so
        yield sentence + describe_holm_decisions(method)
    if (interaction := finding.interaction).is_tested:
        noun = "ratio" if formatter.terminology.ratio else "difference"
        claim = f"{noun}s change" if pair_count > 1 else f"{noun} changes"
        opening = (
            "The" if interaction.is_significant else "There is no significant evidence that the"
        )
        yield format_markup(
            "{} {} with {}: {}.",
            opening,
            claim,
            context.get_label(finding.time_column),
            context.format_test(interaction.test),
        )


@render_apa_sentences.register
def _describe_apa_final_differences(
    finding: FinalDifferences, formatter: EffectFormatter
) -> Iterator[Text]:
    noun, operator = ("ratio", "/") if formatter.terminology.ratio else ("difference", "−")
    for comparison in finding.comparisons:
        level, baseline = format_pair(formatter, comparison)
        yield format_markup(
            "{}, the {} {} {} {} was {}, {}.",
            _format_final_time(finding, formatter),
            noun,
            level,
            operator,
            baseline,
            "significant" if comparison.change.is_significant else "not significant",
            format_apa_estimate(formatter.context, comparison.change.estimates, "*b*"),
        )


@render_sentences.register
@render_apa_sentences.register
def _describe_missing_visits(finding: MissingVisits, _: EffectFormatter) -> Iterator[Text]:
    verb = "lacks" if finding.incomplete_count == 1 else "lack"
    yield (
        f"Of the {finding.subject_count:,} subjects, {finding.incomplete_count:,} {verb} some "
        "measurements. The model uses those that were made, and assumes that the others are "
        "missing at random: that their absence depends only on what was observed."
    )
