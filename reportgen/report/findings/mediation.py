"""Sentences on indirect, direct and total effects."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.increments import choose_increment
from reportgen.analysis.findings.mediation import MediationAnswer, QuotedEffects
from reportgen.analysis.mediation.estimation import Mediation
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_list
from reportgen.inference.estimates import EstimateTable
from reportgen.report.context import ReportContext, format_df
from reportgen.report.findings.base import (
    render_apa_sentences,
    render_paper_sentences,
    render_sentences,
)
from reportgen.report.prose.mediation import (
    describe_causal_assumption,
    describe_resampling,
    format_condition,
    format_contrast,
    format_moderator_change,
    format_path,
    list_node_labels,
)
from reportgen.report.prose.wording import EffectFormatter, attach_unit, format_sentence

_MAX_QUOTED_EDGES = 6
_TOTAL_NAMES = {"total_indirect": "total indirect", "direct": "direct", "total": "total"}


def _format_subject(context: ReportContext, group: QuotedEffects, target: str) -> str:
    """Name the effect of `group`. `target` follows "effect", as " on mood" would."""
    first = group.effects[0]
    if group.kind == "index":
        change = format_moderator_change(context, first)
        return f"the change in that effect {change} (the index of moderated mediation)"
    if group.kind == "indirect":
        return f"the indirect effect{target} through {format_path(context, first)}"
    return f"the {_TOTAL_NAMES[group.kind]} effect{target}"


def _describe_unquoted(
    finding: MediationAnswer, context: ReportContext, verb: str
) -> Iterator[str]:
    """Yield the paths with a significant effect, if `finding` has too many effects to quote."""
    if (effects := finding.unquoted_significant) is None:
        return
    subject = f"indirect effect of {context.get_label(finding.focal_name)}"
    if not effects:
        yield f"No {subject} {verb} significant."
        return
    paths = format_list(f"through {format_path(context, effect)}" for effect in effects)
    has_several_per_path = len(finding.mediation.indirect) > len(finding.mediation.paths)
    scope = ", for at least one of the levels or values examined" if has_several_per_path else ""
    yield f"The {subject} {verb} significant {paths}{scope}."


@render_sentences.register
def _describe_mediation(finding: MediationAnswer, formatter: EffectFormatter) -> Iterator[Text]:
    context, mediation = formatter.context, finding.mediation
    yield from _describe_unquoted(finding, context, "is")
    change, size = _describe_increment(formatter, mediation)
    for level, groups in finding.quoted.items():
        lead = f"for {format_contrast(context, mediation, level) if level else change}, "
        target = f" on {context.response_label}"
        for group in groups:
            values = []
            for effect in group.effects:
                condition = format_condition(context, mediation, effect, "is")
                value = _format_value(context, effect.estimates.scale_by(size))
                values.append(f"{value} when {condition}" if condition else value)
            subject = _format_subject(context, group, target)
            yield format_sentence(f"{lead}{subject} is {'; '.join(values)}")
            lead = target = ""
    if finding.quoted:
        yield f"Ranges in brackets are {context.confidence_level} confidence intervals."
    yield describe_causal_assumption(context, mediation)


def _describe_increment(formatter: EffectFormatter, mediation: Mediation) -> tuple[str, float]:
    """Return the change in a numeric focal predictor that the first page uses, and its size."""
    context, source = formatter.context, mediation.direct_edge.source
    predictor, label = context.analysis.effects.focal_predictor, context.format_variable(source)
    if not (predictor and source.expression.column) or predictor.is_factor:
        return f"each increase of 1 in {label}", 1.0
    increment = choose_increment(predictor)
    if predictor.shape == "binary":
        high, low = (formatter.format_value(predictor, v) for v in (predictor.high, predictor.low))
        return f"{label} of {high} against {low}", increment.size
    size = formatter.format_increment_size(increment, predictor)
    return f"each increase of {size} in {label}", increment.size


def _format_value(context: ReportContext, estimates: EstimateTable) -> str:
    value, low, high = (
        context.number_style.format_to_precision(float(v[0]), float(estimates.std_error[0]), 2)
        for v in (estimates.estimate, estimates.ci_low, estimates.ci_high)
    )
    value = attach_unit(value, context.response_difference_unit.replace("%", "percentage points"))
    return f"{value} ({low} to {high}{'' if estimates.significant[0] else ', not significant'})"


@render_apa_sentences.register
def _describe_in_apa_style(finding: MediationAnswer, formatter: EffectFormatter) -> Iterator[Text]:
    context, mediation = formatter.context, finding.mediation
    focal, *mediators, _ = list_node_labels(context, mediation)
    yield (
        f"The indirect effects of {focal} through {format_list(mediators, serial_comma=True)} "
        f"were tested with {describe_resampling(context, mediation)}."
    )
    yield from _describe_for_paper(finding, formatter)
    yield describe_causal_assumption(context, mediation)


@render_paper_sentences.register
def _describe_for_paper(finding: MediationAnswer, formatter: EffectFormatter) -> Iterator[Text]:
    context, mediation = formatter.context, finding.mediation
    yield from _describe_edges(context, mediation)
    yield from _describe_unquoted(finding, context, "was")
    focal, *_, response = list_node_labels(context, mediation)
    for level, groups in finding.quoted.items():
        lead = f"for {format_contrast(context, mediation, level)}, " if level else ""
        target = f" on {response}" if level else f" of {focal} on {response}"
        for group in groups:
            clauses = []
            for effect in group.effects:
                condition = format_condition(context, mediation, effect, "was")
                symbol = "index" if group.kind == "index" else format_markup("*b*")
                clauses.append(_format_clause(context, effect.estimates, symbol, condition))
            subject = format_sentence(lead + _format_subject(context, group, target))[:-1]
            yield format_markup("{} was {}.", subject, join_text(clauses, "; "))
            lead = target = ""


def _describe_edges(context: ReportContext, mediation: Mediation) -> Iterator[Text]:
    """Yield the effect along each edge of the indirect paths, if those are few."""
    edges = [edge for edge in mediation.edges if edge is not mediation.direct_edge]
    if sum(len(edge.average) for edge in edges) > _MAX_QUOTED_EDGES:
        return
    labels = list_node_labels(context, mediation)
    for edge in edges:
        levels = mediation.levels if edge.levels else [None]
        for level, estimates in zip(levels, edge.average.split_rows(), strict=True):
            source = (
                format_contrast(context, mediation, level) if level else labels[edge.source_node]
            )
            moderators = format_list(map(context.get_label, edge.moderators))
            yield format_markup(
                "{} path from {} to {} was {}.",
                f"Averaged over {moderators}, the" if moderators else "The",
                source,
                labels[edge.target_node],
                _format_clause(context, estimates, format_markup("*b*"), ""),
            )


def _format_clause(
    context: ReportContext, estimates: EstimateTable, symbol: Text, condition: str
) -> Text:
    """Format the verdict on the first of `estimates` under `condition`, with its statistics."""
    error, is_significant = float(estimates.std_error[0]), estimates.significant[0]
    # A value near 0 keeps a digit, so that its sign shows.
    value, low, high = (
        context.number_style.format_two_decimals(v, min(error, abs(v)) if abs(v) < 0.005 else error)
        for v in map(float, (estimates.estimate[0], estimates.ci_low[0], estimates.ci_high[0]))
    )
    is_resampled = np.isinf(estimates.df[0]) or not context.inference.traits.has_test_statistics
    test = format_markup(
        ", *t*({}) = {}, {}",
        format_df(estimates.df[0]),
        context.format_number(estimates.statistic[0], "statistic"),
        context.format_p_value(estimates.p_value[0]),
    )
    return format_markup(
        "{}{}, {} = {}, {} {}CI [{}, {}]{}",
        "significant" if is_significant else "not significant",
        f" when {condition}" if condition else "",
        symbol,
        value,
        context.confidence_level,
        "bootstrap " if is_resampled else "",
        low,
        high,
        "" if is_resampled else test,
    )
