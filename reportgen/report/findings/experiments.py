"""Sentences on the significant terms of a designed experiment."""

from collections.abc import Iterator

from reportgen.analysis.findings.experiments import ActiveEffects
from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.report.findings.base import MAX_LISTED_NAMES, render_sentences
from reportgen.report.prose.experiments import list_coded_labels
from reportgen.report.prose.wording import EffectFormatter


@render_sentences.register
def _describe_active_effects(finding: ActiveEffects, formatter: EffectFormatter) -> Iterator[Text]:
    context, coded = formatter.context, finding.coded
    labels, estimates = list_coded_labels(context, coded), coded.term_estimates
    names = [labels[i] for i in finding.indices]
    method = "In coded units"
    if coded.pseudo_standard_error:
        yield (
            f"The {context.model.n:,} runs leave no degrees of freedom for error, so the effects "
            f"on {context.response_label} are judged against the smaller ones."
        )
        method, precision = "By Lenth’s method", 2 * coded.pseudo_standard_error
        names = [
            f"{labels[i]} "
            f"({context.number_style.format_to_precision(2 * estimates.estimate[i], precision, 2)})"
            for i in finding.indices
        ]
    if not names:
        yield f"{method}, none of the {len(labels):,} terms is significant at {context.alpha_text}."
        return
    count = "all" if len(names) == len(labels) else f"{len(names):,} of the"
    verb = "is" if len(names) == 1 else "are"
    yield (
        f"{method}, {count} {len(labels):,} terms {verb} significant at "
        f"{context.alpha_text}: {format_list(names, MAX_LISTED_NAMES)}."
    )
    if coded.pseudo_standard_error:
        yield "Each number is an effect: the mean at the term’s high level, less that at its low."
    if any(coded.aliases[i] for i in finding.indices):
        yield "The design cannot tell apart terms that are joined by “=”."
