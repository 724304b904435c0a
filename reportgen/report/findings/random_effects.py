"""Sentences on the groupings and variance components of a mixed model."""

import math
from collections.abc import Iterator

from reportgen.analysis.findings.random_effects import (
    GroupedDesign,
    RandomSlope,
    ReusedIds,
    SingularFit,
    VarianceShares,
)
from reportgen.analysis.notices.random_effects import describe_reused_ids, describe_singular_term
from reportgen.diagnostics.group_structure import GroupStructure
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list, format_significant
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import render_apa_sentences, render_sentences
from reportgen.report.findings.fit import format_rows_used
from reportgen.report.prose.random_effects import (
    format_group_count,
    format_grouping,
    list_effect_labels,
)
from reportgen.report.prose.wording import EffectFormatter


def _format_groupings(context: ReportContext, structure: GroupStructure) -> str:
    """List the groupings of `structure` with their counts, and say how they relate."""
    names = [format_group_count(context, grouping) for grouping in structure.groupings]
    if not structure.crossed:
        return ", nested in ".join(names)
    if not structure.nested:
        return f"{format_list(names)}, which are crossed"
    nestings = format_list(
        f"{format_grouping(context, inner)} nested in {format_grouping(context, outer)}"
        for inner, outer in structure.nested
    )
    return f"{format_list(names)}, with {nestings} and the rest crossed"


@render_sentences.register
def _describe_design(finding: GroupedDesign, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    groupings = _format_groupings(context, finding.structure)
    yield f"The data are {format_rows_used(context)} in {groupings}."
    yield f"A {context.model.label} model was fitted to {formatter.response}."


@render_apa_sentences.register
def _describe_apa_design(finding: GroupedDesign, formatter: EffectFormatter) -> Iterator[Text]:
    context, model = formatter.context, formatter.context.model
    yield f"Observations were grouped in {_format_groupings(context, finding.structure)}."
    parts = (
        f"a random {format_list(list_effect_labels(context, random))} for "
        f"{format_grouping(context, random)}"
        for random in model.design.random
    )
    method = "REML" if model.estimation == "reml" else "maximum likelihood"
    df_clause = "" if model.test_df is None else ", with Satterthwaite’s degrees of freedom"
    terms = format_list(parts, serial_comma=True)
    yield f"The model included {terms}, and was fitted by {method}{df_clause}."


@render_sentences.register
def _describe_variance_shares(
    finding: VarianceShares, formatter: EffectFormatter
) -> Iterator[Text]:
    context, scale = formatter.context, formatter.context.model.scale
    variation = "the variation"
    if scale.has_link or scale.is_logged_response:
        variation += f" {scale.terminology.link_scale if scale.has_link else 'on a log scale'}"
    if finding.r_squared:
        marginal, conditional = map(context.format_percentage, finding.r_squared)
        yield (
            f"The predictors account for {marginal} of {variation}, and with the differences "
            f"between groups, for {conditional}."
        )
        variation = "the variation that the predictors leave"
    if not math.isnan(finding.icc):
        share = context.format_percentage(finding.icc)
        yield f"Of {variation}, {share} is between groups (the ICC)."


@render_apa_sentences.register
def _describe_apa_shares(finding: VarianceShares, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    if finding.r_squared:
        values = (context.format_number(value, "share") for value in finding.r_squared)
        yield format_markup("Marginal *R*² was {}, and conditional *R*² was {}.", *values)
    if not math.isnan(finding.icc):
        yield f"The intraclass correlation was {context.format_number(finding.icc, 'unit')}."


@render_sentences.register
def _describe_random_slope(finding: RandomSlope, formatter: EffectFormatter) -> Iterator[Text]:
    context, component = formatter.context, finding.component
    random, scale = component.effects.design, context.model.scale
    effect = list_effect_labels(context, random)[component.index]
    units = f" {scale.terminology.link_scale}" if scale.has_link else ""
    units = " on a log scale" if scale.is_logged_response else units
    yield (
        f"From one {format_grouping(context, random)} to another, the {effect} has an estimated "
        f"SD of {format_significant(component.sd.estimate, 3)}{units}."
    )


@render_sentences.register
def _describe_singular_fit(finding: SingularFit, formatter: EffectFormatter) -> Iterator[Text]:
    yield describe_singular_term(finding.effects, formatter.context.get_label)


@render_apa_sentences.register
def _describe_apa_singular_fit(finding: SingularFit, formatter: EffectFormatter) -> Iterator[Text]:
    group = format_grouping(formatter.context, finding.effects.design)
    yield f"The estimated covariance of the random effects for {group} was singular."


@render_sentences.register
def _describe_reused_ids(finding: ReusedIds, formatter: EffectFormatter) -> Iterator[Text]:
    yield describe_reused_ids(finding.outer, finding.inner, formatter.context.get_label)
