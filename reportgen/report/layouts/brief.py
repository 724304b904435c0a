"""The `brief` layout: the answer, one picture, predictive accuracy and warnings, in two pages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.registry import Topic
from reportgen.analysis.findings.survey import SampleDesign
from reportgen.analysis.findings.warnings import ExcludedRows
from reportgen.document.report import Block, Bullets, Paragraph, Section
from reportgen.document.tables import Table
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_count
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import describe_for_brief, format_title
from reportgen.report.findings.summary import describe_other_effects
from reportgen.report.layouts import brief_wording  # noqa: F401 (registers its renderers)
from reportgen.report.layouts.exhibits import select_exhibits
from reportgen.report.layouts.length import count_lines, fit_texts
from reportgen.report.layouts.notices import list_remaining_notices
from reportgen.report.layouts.parts.sample import describe_exclusions, describe_missing_data
from reportgen.report.layouts.registry import collect_exhibits
from reportgen.report.layouts.sample_size import describe_sample_size
from reportgen.report.sections.changes import describe_changes

# Lines of text in two pages, less the title, the headings and a figure that starts a new page.
_MAX_LINES = 57
_MAX_EFFECTS = 4
_MAX_TABLE_ROWS = 6
_TABLE_LINES = 6  # of the caption, headers and spacing
_MAX_ANSWER_LINES, _MAX_WARNING_LINES, _MAX_ACCURACY_LINES = 12, 20, 9
_MIN_EFFECT_LINES, _MIN_REMARK_LINES = 7, 2.5


def build_sections(context: ReportContext) -> tuple[Section, ...]:
    """Build the sections of the brief for `context`. Warnings get their lines before effects."""
    findings = context.findings
    candidates = (exhibit for exhibit in collect_exhibits(context) if exhibit.in_brief)
    exhibits = select_exhibits(context, candidates, max_tables=1, max_figures=1)
    answer = fit_texts(_describe_each(context, findings.get(Topic.ANSWER)), _MAX_ANSWER_LINES)
    fit = [f for f in findings.get(Topic.FIT, Topic.PREDICTION) if not isinstance(f, SampleDesign)]
    accuracy = _describe_each(context, fit)
    accuracy = accuracy or ["This analysis estimates effects, and does not score predictions."]
    accuracy_texts = [join_text(fit_texts(accuracy, _MAX_ACCURACY_LINES))]
    warnings = _list_warnings(context)
    basis = join_text(_describe_basis(context))
    description = context.config.description or ""
    free_lines = _MAX_LINES - count_lines([description, *answer, *accuracy_texts, *warnings, basis])
    tables = []
    for item in exhibits.tables:
        assert isinstance(item.block, Table)
        table = replace(item.block, row_limit=_MAX_TABLE_ROWS)
        line_count = _TABLE_LINES + len(table.truncated) + count_lines(table.notes)
        if free_lines - line_count >= _MIN_EFFECT_LINES:
            tables.append(table)
            free_lines -= line_count
    effects = _build_effects(context, max(free_lines, _MIN_EFFECT_LINES))
    answer_blocks = (*map(Paragraph, answer), *effects, *(item.block for item in exhibits.figures))
    return (
        Section("answer", "The answer", (*answer_blocks, Paragraph(basis))),
        Section(
            "accuracy",
            "How good are the predictions?",
            (*map(Paragraph, accuracy_texts), *tables),
        ),
        Section(
            "warnings",
            "Warnings",
            (Bullets(tuple(warnings)) if warnings else Paragraph("No check raised a concern."),),
        ),
    )


def _describe_basis(context: ReportContext) -> Iterator[Text]:
    """Yield the meaning of the intervals in `context`, and the sample that they come from."""
    if any(f.quoted_changes for f in context.findings.get(Topic.ANSWER, Topic.EFFECT)):
        yield (
            f"Each range in brackets is a {context.confidence_level} confidence interval: the "
            "values that the data leave plausible."
        )
    yield from describe_sample_size(context)
    yield describe_exclusions(context)
    yield describe_missing_data(context)
    others = (f for f in context.findings.get(Topic.SAMPLE) if not isinstance(f, ExcludedRows))
    designs = (f for f in context.findings.get(Topic.FIT) if isinstance(f, SampleDesign))
    yield describe_for_brief(context, [*others, *designs])


def _describe_each(context: ReportContext, findings: Sequence[Finding]) -> list[Text]:
    """Return the sentences on each of `findings` that has any, after any title in bold."""
    texts = ((format_title(context, f), describe_for_brief(context, [f])) for f in findings)
    return [
        format_markup("**{}.** {}", title, text) if title else text for title, text in texts if text
    ]


def _build_effects(context: ReportContext, max_lines: float) -> list[Block]:
    """Build the strongest effects that fit in `max_lines`, and name the others."""
    findings = context.findings.get(Topic.EFFECT)
    bullets = _describe_each(context, findings[:_MAX_EFFECTS])
    remarks = describe_for_brief(context, context.findings.get(Topic.REMARK))
    while True:
        rest = join_text([describe_other_effects(context, findings[len(bullets) :]), remarks])
        if len(bullets) <= 1 or count_lines([*bullets, rest]) <= max_lines:
            break
        bullets.pop()
    if len(bullets) == 1:
        bullets = fit_texts(bullets, max_lines - _MIN_REMARK_LINES)
    paragraphs = fit_texts([rest] if rest else [], max_lines - count_lines(bullets))
    return [*([Bullets(tuple(bullets))] if bullets else []), *map(Paragraph, paragraphs)]


def _list_warnings(context: ReportContext) -> list[Text]:
    """Return the warnings of `context` that fit, and an item that counts any others."""
    findings = context.findings.get(Topic.WARNING, Topic.CAVEAT, Topic.CONCERN)
    findings += [f for f in context.findings.get(Topic.ROBUSTNESS) if f.is_warning]
    texts: list[Text] = [describe_changes(context, context.changes)] if context.changes else []
    texts += [*_describe_each(context, findings), *list_remaining_notices(context.analysis)]
    shown = fit_texts(texts, _MAX_WARNING_LINES)
    if omitted_count := len(texts) - len(shown):
        shown.append(f"The full layout has {format_count(omitted_count, 'more warning')}.")
    return shown
