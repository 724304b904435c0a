"""Sentences on the effect of the focal predictor."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.scales import transform_log_ratios
from reportgen.analysis.findings.conclusions import Change
from reportgen.analysis.findings.focal import FocalAnswer, OmittedInteraction
from reportgen.analysis.focal.focal_effect import FocalEffect
from reportgen.document.text import Text, format_markup
from reportgen.inference.estimates import EstimateTable
from reportgen.report.findings.base import render_apa_sentences, render_sentences
from reportgen.report.findings.conclusions import format_significance, join_clauses
from reportgen.report.prose.apa_statistics import format_apa_estimate
from reportgen.report.prose.wording import EffectFormatter


def _format_pair(formatter: EffectFormatter, focal: FocalEffect, index: int) -> tuple[str, str]:
    """Return the labels of the level and the baseline of the pair at `index`."""
    predictor = focal.predictor
    values = (focal.level_values[indices[index]] for indices in focal.pairs)
    level, baseline = (formatter.format_value(predictor, value) for value in values)
    return formatter.format_level(predictor, level), formatter.format_level(predictor, baseline)


def _format_p_value(formatter: EffectFormatter, change: Change) -> Text:
    return format_markup(
        "{}{}",
        "" if change.is_significant else "not significant, ",
        formatter.context.format_p_value(change.estimates.p_value[0]),
    )


def _format_increment(formatter: EffectFormatter, focal: FocalEffect) -> str:
    label = formatter.context.get_label(focal.predictor.name)
    phrase = formatter.format_increment(focal.increment, focal.predictor, label)
    return f"{phrase} that crosses no threshold" if focal.predictor.cuts else phrase


def _format_ratio(formatter: EffectFormatter, log_ratio: EstimateTable) -> str:
    ratio = transform_log_ratios(log_ratio)
    value, low, high = (
        formatter.context.number_style.format_to_precision(
            float(values[0]), float(ratio.get_precision(values)[0]), 2, 2
        )
        for values in (ratio.estimate, ratio.low, ratio.high)
    )
    return f"{value} ({low} to {high})"


def _describe_means(finding: FocalAnswer, formatter: EffectFormatter, verb: str) -> Iterator[Text]:
    """Yield the adjusted means of each pair under a link, with their difference and ratio."""
    focal = finding.focal
    if not (finding.changes and focal.mean_comparisons):
        return
    differences, log_ratios = focal.mean_comparisons
    name = f"{formatter.terminology.mean} {formatter.exposure}".strip()
    for i in finding.changes:
        if not np.isfinite([differences.std_error[i], log_ratios.std_error[i]]).all():
            continue
        level, baseline = _format_pair(formatter, focal, i)
        level_phrase, baseline_phrase = f"for {level}", f"for {baseline}"
        if not focal.has_levels:
            low, high = (formatter.format_value(focal.predictor, v) for v in focal.level_values)
            label = formatter.context.get_label(focal.predictor.name)
            level_phrase, baseline_phrase = f"with {label} at {high}", f"at {low}"
            if focal.has_quartiles:
                baseline_phrase += " (its upper and lower quartiles)"
        mean, baseline_mean = (formatter.format_mean(focal.means, p[i]) for p in focal.pairs)
        ratio = f", a ratio of {_format_ratio(formatter, log_ratios.take([i]))}"
        # Under a log link it can be the ratio that the previous sentence states.
        if np.isclose(log_ratios.estimate[i], focal.adjusted.estimate[i]):
            ratio = ""
        yield (
            f"The {name} {verb} {mean} {level_phrase} against {baseline_mean} {baseline_phrase}: "
            f"{formatter.format_marginal_effect(differences.take([i]))}{ratio}."
        )


def _describe_scope(finding: FocalAnswer, formatter: EffectFormatter, verb: str) -> Iterator[Text]:
    """Yield what the effect is averaged over, and its significant interactions."""
    context, predictor = formatter.context, finding.focal.predictor
    terms = (context.model.design.formula.terms[i] for i in predictor.terms)
    varies = predictor.shape == "curve" or any(len(term.columns) > 1 for term in terms)
    if finding.changes and varies:
        yield f"The effect {verb} averaged over all the {context.noun.plural}."
    if clauses := [
        format_markup(
            "{} ({})",
            " × ".join(map(context.get_label, names)),
            context.format_test(verdict.test),
        )
        for names, verdict in finding.interactions.items()
    ]:
        yield format_markup("It {} modified by {}.", verb, join_clauses(clauses))


def _describe_other_changes(finding: FocalAnswer, verb: str) -> Iterator[Text]:
    """Yield how many comparisons are significant, if `finding` states only the extreme ones."""
    if len(finding.changes) < finding.change_count:
        count = finding.significant_count
        count_verb = {"are": "is", "were": "was"}[verb] if count <= 1 else verb
        yield (
            f"Those {verb} the lowest and the highest of {finding.change_count} comparisons with "
            f"the reference, of which {count or 'none'} {count_verb} significant."
        )


def _describe_missing_changes(finding: FocalAnswer, formatter: EffectFormatter) -> Iterator[Text]:
    """Yield why `finding` has no estimate, if the cause is that the data identify none."""
    focal = finding.focal
    label = formatter.context.get_label(focal.predictor.name)
    if not focal.has_changes:
        if not finding.verdict.is_tested:
            yield f"The effect of {label} cannot be tested with these data."
    elif np.isnan(focal.adjusted.estimate).all():
        yield f"The overall effect of {label} is not identified, or is not finite, in these data."
    elif not np.isfinite(focal.adjusted.std_error).any():
        yield f"The overall effect of {label} has no standard error with these data."
    elif not np.isfinite(focal.adjusted.std_error).all():
        yield f"Some comparisons of the levels of {label} cannot be estimated."


def _needs_joint_test(finding: FocalAnswer) -> bool:
    """Return whether the test of `finding` adds to its estimates, and has a p-value."""
    predictor = finding.focal.predictor
    is_nonlinear = predictor.shape == "curve" or (
        bool(predictor.cuts) and finding.focal.has_changes
    )
    return finding.verdict.is_tested and (len(finding.changes) != 1 or is_nonlinear)


@render_sentences.register
def _describe_answer(finding: FocalAnswer, formatter: EffectFormatter) -> Iterator[Text]:
    context, focal = formatter.context, finding.focal
    label = context.get_label(focal.predictor.name)
    if finding.changes and focal.has_levels:
        clauses = []
        for i, change in finding.changes.items():
            level, baseline = _format_pair(formatter, focal, i)
            clauses.append(
                format_markup(
                    "{} for {} {} for {} ({})",
                    formatter.format_change(change.estimates),
                    level,
                    formatter.get_comparison_word(change.estimates),
                    baseline,
                    _format_p_value(formatter, change),
                )
            )
        yield format_markup(
            "Comparing the levels of {}, {} {}.",
            label,
            formatter.subject_and_verb,
            join_clauses(clauses),
        )
        yield from _describe_other_changes(finding, "are")
    elif finding.changes and focal.predictor.shape == "steps":
        estimates = finding.changes[0].estimates
        yield format_markup(
            "Where {}, {} {} {} where it is not ({}).",
            context.format_plain_variable(focal.predictor.cuts[0]),
            formatter.subject_and_verb,
            formatter.format_change(estimates),
            formatter.get_comparison_word(estimates),
            _format_p_value(formatter, finding.changes[0]),
        )
    elif finding.changes:
        yield format_markup(
            "For {}, {}{} {}, {}.",
            _format_increment(formatter, focal),
            formatter.subject_and_verb,
            " on average" if focal.predictor.shape == "curve" else "",
            formatter.format_change(finding.changes[0].estimates),
            _format_p_value(formatter, finding.changes[0]),
        )
    yield from _describe_missing_changes(finding, formatter)
    if _needs_joint_test(finding):
        yield format_markup(
            "Overall, there is {} evidence that {} varies with {}: {}.",
            "significant" if finding.verdict.is_significant else "no significant",
            formatter.response,
            label,
            context.format_test(finding.verdict.test),
        )
    yield from _describe_means(finding, formatter, "is")
    yield from _describe_scope(finding, formatter, "is")
    if finding.changes:
        yield f"Ranges in brackets are {context.confidence_level} confidence intervals."
        yield from _describe_adjustment(finding, formatter, "are")


def _describe_adjustment(
    finding: FocalAnswer, formatter: EffectFormatter, verb: str
) -> Iterator[Text]:
    if method := next((c.adjustment for c in finding.quoted_changes if c.adjustment), ""):
        noun = formatter.terminology.ratio or "difference"
        intervals = ", with Bonferroni intervals" if method == "Holm" else ""
        yield (
            f"The {noun}s {verb} adjusted for multiple comparisons by {method}’s method{intervals}."
        )


@render_apa_sentences.register
def _describe_apa_answer(finding: FocalAnswer, formatter: EffectFormatter) -> Iterator[Text]:
    context, focal = formatter.context, finding.focal
    label = context.get_label(focal.predictor.name)
    noun, operator = ("ratio", "/") if formatter.terminology.ratio else ("difference", "−")
    for i, change in finding.changes.items():
        if focal.has_levels:
            level, baseline = _format_pair(formatter, focal, i)
            subject = f"For {label}, the {noun} {level} {operator} {baseline}"
        elif focal.predictor.shape == "steps":
            subject = f"The jump where {context.format_plain_variable(focal.predictor.cuts[0])}"
        else:
            subject = f"The effect of {_format_increment(formatter, focal)}"
        yield format_markup(
            "{} was {}, {}.",
            subject,
            "significant" if change.is_significant else "not significant",
            format_apa_estimate(context, change.estimates, "*b*"),
        )
    yield from _describe_other_changes(finding, "were")
    yield from _describe_adjustment(finding, formatter, "were")
    yield from _describe_missing_changes(finding, formatter)
    if _needs_joint_test(finding):
        yield format_markup(
            "The joint test of {} {}, {}.",
            label,
            format_significance(finding.verdict),
            context.format_test(finding.verdict.test),
        )
    yield from _describe_means(finding, formatter, "was")
    yield from _describe_scope(finding, formatter, "was")


@render_sentences.register
@render_apa_sentences.register
def _describe_omitted_interaction(
    finding: OmittedInteraction, formatter: EffectFormatter
) -> Iterator[Text]:
    context, modification = formatter.context, finding.modification
    focal_label, covariate_label = map(context.get_label, finding.variables)
    adjustment: Text = ""
    if finding.test_count > 1:
        adjustment = format_markup(
            " ({} after Bonferroni’s adjustment for {} covariates)",
            context.format_p_value(modification.adjusted_p_value),
            str(finding.test_count),
        )
    yield format_markup(
        "The effect of {} differs by {}, which the model treats as additive: for their "
        "interaction, {}{}.",
        focal_label,
        covariate_label,
        context.format_test(modification.test),
        adjustment,
    )
