"""The sentence on the variables with the largest shares of R²."""

from collections.abc import Iterator

from reportgen.analysis.findings.importance import LeadingShares
from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.report.findings.base import render_sentences
from reportgen.report.prose.wording import EffectFormatter, conjugate_verb, format_modelled_response


@render_sentences.register
def _describe_leading_shares(finding: LeadingShares, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    pairs = zip(finding.variables, finding.importance.shares, strict=False)
    first, *others = (f"{context.get_label(name)} ({share:.1%})" for name, share in pairs)
    explain, be = conjugate_verb(context, "explain"), conjugate_verb(context, "is")
    yield (
        f"Of the variation in {format_modelled_response(context)} that the predictors {explain}, "
        f"the largest share {be} that of {first}, followed by {format_list(others)}."
    )
    if hidden := finding.hidden_variables:
        names = format_list(map(context.get_label, hidden))
        verb = conjugate_verb(context, "explain" if hidden[1:] else "explains")
        effects = "their own effects are" if hidden[1:] else "its own effect is"
        yield (
            f"Other predictors also {explain} most of what {names} {verb}, so {effects} uncertain."
        )
