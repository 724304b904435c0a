"""Sentences on each variable, worded as association and not as causation."""

from collections.abc import Iterator

from reportgen.analysis.findings.associations import (
    Association,
    InconclusiveAssociations,
    InfiniteEffect,
    JointAssociation,
    Moderation,
    OverallTestConflict,
    UnexplainedModeration,
)
from reportgen.document.text import Text, format_markup
from reportgen.formatting import format_list
from reportgen.report.findings.base import (
    MAX_LISTED_NAMES,
    describe_findings,
    render_sentences,
    render_title,
)
from reportgen.report.findings.conclusions import format_predictor_name
from reportgen.report.prose.wording import EffectFormatter


@render_title.register
def _format_association_title(finding: Association, formatter: EffectFormatter) -> str:
    return format_predictor_name(formatter.context, finding.evidence)


@render_sentences.register
def _describe_association(finding: Association, formatter: EffectFormatter) -> Iterator[Text]:
    yield describe_findings(formatter.context, finding.details)


@render_sentences.register
def _describe_moderation(detail: Moderation, formatter: EffectFormatter) -> Iterator[Text]:
    context, verdict = formatter.context, detail.verdict
    yield format_markup(
        "Its association with {} depends on {}{}.",
        formatter.response,
        format_list(map(context.get_label, detail.moderator_names), 4),
        format_markup(" ({})", context.format_p_value(verdict.test.p_value)) if verdict else "",
    )


@render_sentences.register
def _describe_unexplained_moderation(
    _: UnexplainedModeration, __: EffectFormatter
) -> Iterator[Text]:
    yield "No one comparison shows how."


@render_sentences.register
def _describe_joint_association(
    detail: JointAssociation, formatter: EffectFormatter
) -> Iterator[Text]:
    p = formatter.context.format_p_value(detail.verdict.test.p_value)
    if detail.reason == "wald":
        yield format_markup(
            "It is associated with {} by the likelihood-ratio test ({}), though the less exact "
            "Wald interval of its {} includes {}.",
            formatter.response,
            p,
            formatter.terminology.ratio or "effect",
            "1" if formatter.terminology.ratio else "0",
        )
    else:
        yield format_markup(
            "It is associated with {} taken as a whole ({}){}.",
            formatter.response,
            p,
            ", though no one comparison shows how" if detail.reason == "comparisons" else "",
        )


@render_sentences.register
def _describe_infinite_effect(detail: InfiniteEffect, formatter: EffectFormatter) -> Iterator[Text]:
    if detail.verdict:
        p = formatter.context.format_p_value(detail.verdict.test.p_value)
        yield format_markup("It is associated with {} ({}).", formatter.response, p)
    subject = "It" if detail.verdict else "The variable also"
    verb = "helps to settle" if detail.is_in_interaction else "settles"
    quantity = formatter.terminology.ratio or "coefficient"
    yield (
        f"{subject} {verb} the outcome of some {formatter.context.noun.plural}, which no finite "
        f"{quantity} can express."
    )


@render_sentences.register
def _describe_inconclusive_associations(
    finding: InconclusiveAssociations, formatter: EffectFormatter
) -> Iterator[Text]:
    context = formatter.context
    labels = (format_predictor_name(context, evidence) for evidence in finding.evidence)
    names = format_list(
        labels, MAX_LISTED_NAMES, "or" if finding.strength == "nonsignificant" else "and"
    )
    if finding.strength == "nonsignificant":
        has_several = len(context.model.design.formula.predictor_columns) > 1
        first, *others = finding.evidence
        scope = " in any of its terms" if first.predictor.interacting_variables else ""
        p = format_markup("{} ({})", scope, context.format_p_value(first.verdict.test.p_value))
        yield format_markup(
            "{} is no significant association for {}{}.",
            "Given the other predictors, there" if has_several else "There",
            names,
            "" if others else p,
        )
    elif finding.strength == "mixed":
        yield (
            f"The evidence for {names} is mixed: a main effect or an interaction is significant "
            "by itself, but the joint test of all its terms is not."
        )
    else:
        yield f"The model allows for {names}, but these standard errors give no test of that."


@render_sentences.register
def _describe_overall_conflict(finding: OverallTestConflict, _: EffectFormatter) -> Iterator[Text]:
    if finding.verdict.is_significant:
        yield "The predictors matter together, but the data cannot tell which of them do."
    else:
        yield "The model as a whole is not significant, so any finding may be a false positive."
