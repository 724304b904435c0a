"""The `paper` layout: Methods, Results and Checks, at the length that a journal prints."""

from collections.abc import Iterator

from reportgen.analysis.findings.checks import FailedCheck, OtherChecks
from reportgen.analysis.findings.influence import UnusualRows
from reportgen.analysis.findings.registry import Topic
from reportgen.analysis.findings.warnings import ImputableRows
from reportgen.document.report import Block, Bullets, Notice, Paragraph, Section
from reportgen.document.snapshot import CHECK_NAMES
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_count
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import describe_findings, describe_with_title
from reportgen.report.findings.check_summaries import build_check_summary
from reportgen.report.layouts.exhibits import ExhibitSelection, select_exhibits
from reportgen.report.layouts.length import fit_texts
from reportgen.report.layouts.notices import list_remaining_notices
from reportgen.report.layouts.paper_results import build_results_paragraphs
from reportgen.report.layouts.registry import collect_clauses, collect_exhibits
from reportgen.report.layouts.remedies import describe_remedies
from reportgen.report.sections.changes import describe_changes

MAX_TABLES, MAX_FIGURES = 5, 3
_MAX_CHECK_LINES = 40  # one page, less the heading and a line that counts the omitted items


def build_sections(context: ReportContext) -> tuple[Section, ...]:
    """Build the three sections of the paper for `context`."""
    candidates = (exhibit for exhibit in collect_exhibits(context) if exhibit.in_paper)
    exhibits = select_exhibits(context, candidates, MAX_TABLES, MAX_FIGURES)
    methods = Paragraph(join_text(clause.text for clause in collect_clauses(context)))
    paragraphs = [*build_results_paragraphs(context), join_text(exhibits.describe_references())]
    results = (
        *map(Paragraph, filter(None, paragraphs)),
        *(item.block for item in (*exhibits.tables, *exhibits.figures)),
    )
    return (
        Section("methods", "Methods", (methods,)),
        Section("results", "Results", results),
        Section("checks", "Checks", tuple(_build_checks(context, exhibits))),
    )


def _build_checks(context: ReportContext, exhibits: ExhibitSelection) -> Iterator[Block]:
    """Yield the warnings, concerns, notices and other checks, in that order, up to one page."""
    findings = context.findings
    warnings = [describe_with_title(context, finding) for finding in findings.get(Topic.WARNING)]
    warnings += exhibits.describe_omissions()
    if context.changes:
        warnings.append(describe_changes(context, context.changes))
    concerns, passed = _describe_checks(context)
    sensitivity = (
        finding
        for finding in findings.get(Topic.ROBUSTNESS)
        if not isinstance(finding, OtherChecks | UnusualRows)
    )
    if text := describe_findings(context, sensitivity):
        passed.append(format_markup("**Sensitivity.** {}", text))
    notices: list[Text] = [*list_remaining_notices(context.analysis)]
    imputable = (f for f in findings.get(Topic.CAVEAT) if isinstance(f, ImputableRows))
    notices += filter(
        None, [describe_findings(context, imputable), context.inference.traits.checks_note]
    )
    texts = [*warnings, *concerns, *notices, *passed]
    shown = fit_texts(texts, _MAX_CHECK_LINES)
    omitted_count = len(texts) - len(shown)
    yield from map(Notice, shown[: len(warnings)])
    items = shown[len(warnings) :]
    notice_slice = slice(len(concerns), len(concerns) + len(notices))
    if checks := (*items[: notice_slice.start], *items[notice_slice.stop :]):
        yield Bullets(checks)
    yield from map(Paragraph, items[notice_slice])
    if omitted_count:
        yield Paragraph(f"The full layout has {format_count(omitted_count, 'more item')}.")
    elif not shown:
        yield Paragraph("No check applies to this model.")


def _describe_checks(context: ReportContext) -> tuple[list[Text], list[Text]]:
    """Return an item for each concern of `context`, and one for each other check."""
    checks = context.analysis.check_results
    results = checks.results if checks else {}
    evidence = {name: build_check_summary(result, context) for name, result in results.items()}
    concerns: list[Text] = []
    for finding in context.findings.get(Topic.CONCERN):
        if isinstance(finding, FailedCheck):
            summary = evidence[finding.kind]
            advice = describe_remedies(context, finding)
            text = join_text([summary.describe_status("concern"), summary.evidence, advice])
            concerns.append(format_markup("**{}.** {}", CHECK_NAMES[finding.kind], text))
        else:
            concerns.append(describe_with_title(context, finding))
    others: list[Text] = [
        format_markup(
            "**{}.** {}",
            CHECK_NAMES[name],
            join_text([evidence[name].describe_status(status), evidence[name].evidence]),
        )
        for name, status in (checks.statuses if checks else {}).items()
        if status != "concern"
    ]
    return concerns, others
