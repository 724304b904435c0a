"""The paragraphs of a paper's Results: the sample, the answer, the fit and the other effects."""

from reportgen.analysis.findings.associations import (
    Association,
    InconclusiveAssociations,
    OverallTestConflict,
)
from reportgen.analysis.findings.fit import (
    FittedAccuracy,
    LinearProbability,
    PredictedFit,
    ResidualSpread,
)
from reportgen.analysis.findings.random_effects import GroupedDesign
from reportgen.analysis.findings.registry import Topic
from reportgen.analysis.findings.visits import MissingVisits, RepeatedDesign
from reportgen.analysis.findings.warnings import ExcludedRows, ImputableRows, Selection
from reportgen.document.text import Text, join_text
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import describe_for_paper
from reportgen.report.layouts import paper_wording  # noqa: F401 (registers its renderers)
from reportgen.report.layouts.registry import collect_paragraphs
from reportgen.report.layouts.sample_size import describe_sample_size
from reportgen.report.prose.apa import describe_main_effects

_STATED_IN_METHODS = (
    ExcludedRows,
    GroupedDesign,
    LinearProbability,
    MissingVisits,
    RepeatedDesign,
    Selection,
)
_STATED_AS_MAIN_EFFECTS = (Association, InconclusiveAssociations, OverallTestConflict)
_IN_SAMPLE_ACCURACY = (FittedAccuracy, PredictedFit, ResidualSpread)


def build_results_paragraphs(context: ReportContext) -> list[Text]:
    """Build the paragraphs of Results from the findings of `context`. Some may be empty."""
    findings = context.findings

    def describe_topics(*topics: Topic) -> Text:
        omitted = (
            *_STATED_IN_METHODS,
            *_STATED_AS_MAIN_EFFECTS,
            *_IN_SAMPLE_ACCURACY,
            ImputableRows,
        )
        stated = (f for f in findings.get(*topics) if not isinstance(f, omitted))
        return describe_for_paper(context, sorted(stated, key=lambda f: not f.describes_sample))

    answer = [
        *describe_sample_size(context),
        describe_topics(Topic.SAMPLE, Topic.ANSWER, Topic.FIT),
    ]
    effects = [
        *describe_main_effects(context, findings.get(Topic.EFFECT, Topic.REMARK)),
        describe_topics(Topic.EFFECT, Topic.REMARK, Topic.CAVEAT),
    ]
    # Without an answer, the opening is too short for a paragraph of its own.
    paragraphs = [answer, effects] if findings.get(Topic.ANSWER) else [answer + effects]
    return [
        *map(join_text, paragraphs),
        *collect_paragraphs(context),
        describe_topics(Topic.INTERACTION),
        describe_topics(Topic.PREDICTION),
    ]
