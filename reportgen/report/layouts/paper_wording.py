"""A paper's sentences on the findings whose APA wording is not what a journal prints."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.analysis.effects.increments import Increment
from reportgen.analysis.effects.scales import (
    Interval,
    transform_log_ratios,
    transform_means,
)
from reportgen.analysis.findings.fit import OverallFit
from reportgen.analysis.findings.focal import FocalAnswer, OmittedInteraction
from reportgen.analysis.findings.interactions import TabulatedInteractions
from reportgen.analysis.findings.random_effects import RandomSlope
from reportgen.analysis.findings.visits import FinalDifferences
from reportgen.analysis.focal.focal_effect import FocalEffect
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_list
from reportgen.report.findings.base import render_apa_sentences, render_paper_sentences
from reportgen.report.findings.conclusions import format_pair, format_significance
from reportgen.report.layouts.levels import format_level_phrase, format_pair_phrase
from reportgen.report.prose.journal_statistics import (
    format_change,
    format_interval,
    get_change_name,
)
from reportgen.report.prose.wording import EffectFormatter, attach_unit


def _join_estimates(formatter: EffectFormatter, clauses: Sequence[Text]) -> Text:
    """Join `clauses`, which contain commas in APA style, with "and" before the last."""
    is_apa = formatter.context.number_style.apa
    separator = "; " if is_apa and len(clauses) > 2 else ", "
    conjunction = f"{separator}and " if is_apa or len(clauses) > 2 else " and "
    return join_text([join_text(clauses[:-1], separator), clauses[-1]], conjunction)


@render_paper_sentences.register
def _describe_answer(finding: FocalAnswer, formatter: EffectFormatter) -> Iterator[Text]:
    context, focal = formatter.context, finding.focal
    predictor, label = focal.predictor, context.get_label(focal.predictor.name)
    if not finding.changes or predictor.cuts or len(finding.changes) < len(focal.adjusted.estimate):
        yield from render_apa_sentences(finding, formatter)
        return
    formula = context.model.design.formula
    has_means = focal.has_levels and focal.effects.has_means
    if has_means:
        yield from _describe_means(focal, formatter)
    if focal.has_levels:
        clauses = [
            format_change(formatter, c.estimates, f"for {format_pair_phrase(formatter, focal, i)}")
            for i, c in finding.changes.items()
        ]
    else:
        clauses = [_format_slope(focal, formatter)]
    varies = predictor.shape == "curve" or any(
        len(formula.terms[i].columns) > 1 for i in predictor.terms
    )
    yield format_markup(
        "{} {}{} was {}.",
        "Averaged over the sample, the" if varies else "The",
        "adjusted " if focal.has_covariates else "",
        get_change_name(formatter, with_response=not has_means),
        _join_estimates(formatter, clauses),
    )
    if finding.verdict.is_tested and len(clauses) > 1:
        yield format_markup(
            "The overall effect of {} {}, {}.",
            label,
            format_significance(finding.verdict),
            context.format_test(finding.verdict.test),
        )
    if focal.effects.has_means and formatter.terminology.in_percent:
        yield from _describe_risks(focal, formatter)


def _format_slope(focal: FocalEffect, formatter: EffectFormatter) -> Text:
    """Format the effect of the numeric `focal`. A difference has the step of the tables."""
    increment, estimates = focal.increment, focal.adjusted
    has_increment_tables = formatter.context.config.unadjusted or formatter.context.config.subgroups
    if not (increment.is_multiplicative or formatter.terminology.ratio or has_increment_tables):
        increment, estimates = Increment(1), estimates.scale_by(1 / increment.size)
    label = formatter.context.get_label(focal.predictor.name)
    phrase = formatter.format_increment(increment, focal.predictor, label)
    return format_change(formatter, estimates, f"for {phrase}")


def _describe_means(focal: FocalEffect, formatter: EffectFormatter) -> Iterator[Text]:
    means, terminology = transform_means(focal.effects.scale, focal.means), formatter.terminology
    if not np.isfinite(means.estimate).all():
        return
    format_number = formatter.context.number_style.format_two_decimals
    items = []
    error = float(means.std_error.min())  # gives every mean the same decimals
    for i, (value, mean) in enumerate(
        zip(focal.level_values, means.estimate.tolist(), strict=True)
    ):
        text = attach_unit(format_number(mean, error), formatter.unit)
        if terminology.in_percent:
            text = formatter.format_mean(focal.means, i)
        items.append(f"{text} {format_level_phrase(formatter, focal.predictor, value)}")
    subject = f"{terminology.mean} of {formatter.response} {formatter.exposure}".strip()
    subject = subject if focal.has_covariates else subject.removeprefix("adjusted ")
    yield (
        f"The {subject} was {format_list(items, serial_comma=formatter.context.number_style.apa)}."
    )


def _describe_risks(focal: FocalEffect, formatter: EffectFormatter) -> Iterator[Text]:
    """Yield the standardised risk difference and risk ratio, if `focal` has one pair of levels."""
    if not focal.mean_comparisons or len(focal.pairs[0]) > 1:
        return
    differences, log_ratios = focal.mean_comparisons
    if np.isfinite([differences.std_error, log_ratios.std_error]).all():
        points = Interval.from_estimates(differences.scale_by(100))
        context, opening = formatter.context, "The"
        if not focal.has_levels:
            low, high = (formatter.format_value(focal.predictor, v) for v in focal.level_values)
            quartiles = " (its quartiles)" if focal.has_quartiles else ""
            label = context.get_label(focal.predictor.name)
            opening = f"For {label} at {high} versus {low}{quartiles}, the"
        yield format_markup(
            "{} risk difference was {}, and the risk ratio was {}.",
            opening,
            format_interval(context, points, "percentage points", is_percentage=True),
            format_interval(context, transform_log_ratios(log_ratios)),
        )


@render_paper_sentences.register
def _describe_final_differences(
    finding: FinalDifferences, formatter: EffectFormatter
) -> Iterator[Text]:
    clauses = [
        format_change(
            formatter, c.change.estimates, f"for {' versus '.join(format_pair(formatter, c))}"
        )
        for c in finding.comparisons
    ]
    yield format_markup(
        "At the last {} ({}), the {} was {}.",
        formatter.context.get_label(finding.time_column),
        truncate_name(finding.time),
        get_change_name(formatter, with_response=True),
        _join_estimates(formatter, clauses),
    )


@render_paper_sentences.register
def _describe_omitted_interaction(
    finding: OmittedInteraction, formatter: EffectFormatter
) -> Iterator[Text]:
    context, modification = formatter.context, finding.modification
    focal_label, covariate_label = map(context.get_label, finding.variables)
    adjustment: Text = ""
    if finding.test_count > 1:
        p_value = context.format_p_value(modification.adjusted_p_value)
        adjustment = format_markup(
            " ({} with Bonferroni’s adjustment for {} covariates)", p_value, str(finding.test_count)
        )
    yield format_markup(
        "The model assumes that the effect of {} does not depend on {}, but their interaction was "
        "significant when it was added, {}{}.",
        focal_label,
        covariate_label,
        context.format_test(modification.test),
        adjustment,
    )


@render_paper_sentences.register
def _describe_overall_fit(finding: OverallFit, formatter: EffectFormatter) -> Iterator[Text]:
    """Yield the overall test, unless a focal predictor makes it beside the point outside APA."""
    context = formatter.context
    is_relevant = context.number_style.apa or not context.analysis.effects.focal_predictor
    if context.model.parameters.df_model and is_relevant:
        yield from render_apa_sentences(finding, formatter)


@render_paper_sentences.register
def _omit_random_slope(_: RandomSlope, __: EffectFormatter) -> Iterator[Text]:
    """Yield nothing, since the table of variance components has the SD."""
    yield from ()


@render_paper_sentences.register
def _describe_tabulated_interactions(
    _: TabulatedInteractions, __: EffectFormatter
) -> Iterator[Text]:
    yield "The table of estimates gives the terms of the remaining interactions."
