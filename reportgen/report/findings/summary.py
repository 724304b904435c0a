"""The findings as plain text, for the results JSON, the terminal and a batch's index."""

from collections.abc import Iterator, Sequence

from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.registry import FIRST_PAGE_TOPICS, Topic
from reportgen.analysis.records import Json
from reportgen.document.snapshot import Statement
from reportgen.document.text import to_plain_text
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import MAX_LISTED_NAMES, describe_with_title, format_title

MAX_EFFECTS_DESCRIBED = 6
# A summary has every finding of these topics, and of the others only the warnings.
_SUMMARY_TOPICS = (Topic.ANSWER, Topic.EFFECT, Topic.REMARK)
_INEXPENSIVE_TOPICS = (Topic.SAMPLE, Topic.WARNING, Topic.CAVEAT)


def describe_other_effects(context: ReportContext, findings: Sequence[Finding]) -> str:
    """Return a sentence that only names the significant `findings` of `context`; "" for none."""
    names = format_list((format_title(context, finding) for finding in findings), MAX_LISTED_NAMES)
    return f"There is also a significant association for {names}." if findings else ""


def serialize_findings(context: ReportContext) -> Json:
    """Return the "findings" key for `context`, with a record for each variable of each finding."""
    records = []
    for finding in context.findings.get(*FIRST_PAGE_TOPICS):
        text = to_plain_text(describe_with_title(context, finding))
        variables: Sequence[str | None] = finding.variables
        records += [
            {"kind": finding.kind, "variable": variable, "text": text}
            for variable in variables or [None]
        ]
    return {"findings": records}


def iter_statements(context: ReportContext, with_checks: bool) -> Iterator[Statement]:
    """Yield the findings of `context` that the terminal and the index repeat.

    Unless `with_checks` is true, they are only the warnings that need no further computation.
    """
    for topic in FIRST_PAGE_TOPICS if with_checks else _INEXPENSIVE_TOPICS:
        findings = [
            finding
            for finding in context.findings.get(topic)
            if topic in _SUMMARY_TOPICS or finding.is_warning
        ]
        described_count = MAX_EFFECTS_DESCRIBED if topic == Topic.EFFECT else len(findings)
        for finding in findings[:described_count]:
            yield Statement(topic.value, to_plain_text(describe_with_title(context, finding)))
        if text := describe_other_effects(context, findings[described_count:]):
            yield Statement(topic.value, text)
