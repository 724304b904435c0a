"""Sentences on the design of a survey sample."""

from collections.abc import Iterator

from reportgen.analysis.findings.survey import SampleDesign
from reportgen.document.text import Text
from reportgen.formatting import format_count
from reportgen.report.findings.base import (
    render_brief_sentences,
    render_paper_sentences,
    render_sentences,
)
from reportgen.report.prose.wording import EffectFormatter


@render_paper_sentences.register
def _omit_from_paper(_: SampleDesign, __: EffectFormatter) -> Iterator[Text]:
    yield from ()  # Methods states the design


@render_brief_sentences.register
def _describe_briefly(finding: SampleDesign, _: EffectFormatter) -> Iterator[Text]:
    weighting = "are weighted to its population and " if finding.weights else ""
    yield f"The data are from a survey, and the results {weighting}allow for how it was sampled."


@render_sentences.register
def _describe_sample_design(finding: SampleDesign, formatter: EffectFormatter) -> Iterator[Text]:
    context = formatter.context
    weighting = f", weighted by {context.get_label(finding.weights)}" if finding.weights else ""
    yield (
        f"The data are a survey sample of {finding.units}{weighting}. The model’s intervals and "
        "tests allow "
        f"for that design, on {format_count(finding.design_df, 'degree')} of freedom."
    )
    if values := list(dict.fromkeys(f"{effect:.1f}" for effect in finding.design_effects)):
        subject = "The design effect is"
        if values[1:]:
            subject = "The coefficients’ design effects run from"
        yield f"{subject} {' to '.join(values)}, where a simple random sample would have 1."
