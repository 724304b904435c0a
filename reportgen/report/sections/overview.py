"""The overview section: the first page, with the main findings and one figure."""

import math
from collections.abc import Iterable, Iterator

from reportgen.analysis.findings.associations import Association, has_overlapping_predictors
from reportgen.analysis.findings.base import Finding
from reportgen.analysis.findings.evidence import assess_predictors
from reportgen.analysis.findings.registry import Topic
from reportgen.diagnostics.rounding import find_required_digits
from reportgen.document.report import Block, Bullets, Heading, Notice, Paragraph
from reportgen.document.text import Text, format_markup, join_text, to_plain_text
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import describe_findings, describe_with_title
from reportgen.report.findings.summary import MAX_EFFECTS_DESCRIBED, describe_other_effects
from reportgen.report.plots.effects import EffectPlotBuilder
from reportgen.report.plots.lead_figures import find_lead_figure_builder
from reportgen.report.prose.multiple_comparisons import (
    describe_holm_decisions,
    format_interval_method,
)
from reportgen.report.response import get_response_report
from reportgen.report.sections.changes import describe_changes
from reportgen.report.sections.equation import build_equation

TITLE = "Overview"
_MIN_BULLETS = 2
_MAX_EQUATION_TERMS = 6
_LINES_PER_PAGE = 31  # lines of text, excluding the title, headings and figure
_LINE_LENGTH = 98  # characters


def build_blocks(context: ReportContext) -> Iterator[Block]:
    """Yield the fit, findings, predictive accuracy and assumption summary for `context`."""
    opening = list(_build_opening_blocks(context))
    yield from opening
    if build_lead_figure := find_lead_figure_builder(context.analysis):
        yield from build_lead_figure(context)
    elif context.model.design.formula.terms and not context.model.is_exact:
        yield from EffectPlotBuilder(context).build_overview_figure()
    if context.model.is_exact:
        return
    closing = list(_build_closing_blocks(context))
    if context.model.design.formula.terms:
        other_blocks = [Paragraph(context.config.description or ""), *opening, *closing]
        line_count = _LINES_PER_PAGE - _estimate_line_count(other_blocks)
        line_count -= get_response_report(context.model).lead_figure_extra_lines
        blocks = _build_predictor_blocks(context, line_count)
        if not context.analysis.effects.focal_predictor:
            yield Heading("Which predictors matter?")
        elif blocks:
            yield Heading("What else do the data show?")
        yield from blocks
    yield from closing
    if context.number_style.apa:
        from reportgen.report.prose.apa import build_results_paragraphs

        yield Heading("Results")
        yield from map(Paragraph, build_results_paragraphs(context))


def _estimate_line_count(blocks: Iterable[Block]) -> float:
    """Estimate the printed lines of `blocks`, including paragraph and bullet spacing."""
    texts: list[Text] = []
    for block in blocks:
        if isinstance(block, Bullets):
            texts += block.items
        elif isinstance(block, Paragraph | Notice):
            texts.append(block.text)
    return sum(math.ceil(len(to_plain_text(text)) / _LINE_LENGTH) + 0.3 for text in texts if text)


def _build_paragraph(context: ReportContext, topic: Topic) -> list[Block]:
    """Return one paragraph with the findings of `topic`, or no block if there are none."""
    text = describe_findings(context, context.findings.get(topic))
    return [Paragraph(text)] if text else []


def _build_opening_blocks(context: ReportContext) -> Iterator[Block]:
    yield from _build_paragraph(context, Topic.ANSWER)
    yield from _build_paragraph(context, Topic.FIT)
    for finding in context.findings.get(Topic.WARNING):
        yield Notice(describe_with_title(context, finding))
    yield from _build_short_equation(context)
    for finding in context.findings.get(Topic.CAVEAT):
        yield Paragraph(describe_with_title(context, finding))
    if context.changes:
        yield Paragraph(describe_changes(context, context.changes))


def _build_short_equation(context: ReportContext) -> Iterator[Block]:
    """Yield the equation if it is short and each coefficient is interpretable on its own."""
    model, design = context.model, context.model.design
    variables = context.analysis.effects.predictors.values()
    has_only_slopes = all(len(p.terms) == 1 and not p.is_factor and not p.origin for p in variables)
    is_simple = (
        has_only_slopes
        and not design.transforms
        and not design.factors
        and not model.parameters.aliased_indices
    )
    is_short = (is_simple or model.is_exact) and model.parameters.df_model < _MAX_EQUATION_TERMS
    has_link = context.analysis.effects.scale.has_link
    if is_short and not has_link and (digits := find_required_digits(context.model, 3)):
        yield build_equation(context, digits)


def _build_predictor_blocks(context: ReportContext, max_lines: float) -> list[Block]:
    """Build the effects, reducing the weakest from bullets to names until they fit `max_lines`."""
    findings = context.findings.get(Topic.EFFECT)
    bullets = [describe_with_title(context, f) for f in findings[:MAX_EFFECTS_DESCRIBED]]
    remarks = describe_findings(context, context.findings.get(Topic.REMARK))
    while True:
        blocks: list[Block] = []
        if bullets:
            if introduction := join_text(_introduce_bullets(context, findings[: len(bullets)])):
                blocks.append(Paragraph(introduction))
            blocks.append(Bullets(tuple(bullets)))
        if rest := join_text([describe_other_effects(context, findings[len(bullets) :]), remarks]):
            blocks.append(Paragraph(rest))
        if _estimate_line_count(blocks) <= max_lines or len(bullets) <= _MIN_BULLETS:
            return blocks
        bullets.pop()


def _introduce_bullets(context: ReportContext, findings: list[Finding]) -> Iterator[Text]:
    """Yield sentences on the order of `findings`, and on the intervals that they quote."""
    analysis = context.analysis
    if len(findings) > 1 and all(isinstance(finding, Association) for finding in findings):
        yield from _describe_order(context)
    elif len(assess_predictors(analysis.effects)) + len(analysis.differences_in_differences) > 1:
        yield "The other predictors are held fixed."
    if changes := [change for finding in findings for change in finding.quoted_changes]:
        sentence = f"Ranges in brackets are {context.confidence_level} confidence intervals"
        if method := next((change.adjustment for change in changes if change.adjustment), ""):
            noun = "ratios" if context.model.scale.terminology.ratio else "differences"
            sentence += f", adjusted by {format_interval_method(method)} for {noun} between levels"
        yield f"{sentence}.{describe_holm_decisions(method)}"


def _describe_order(context: ReportContext) -> Iterator[Text]:
    """Yield what the order of the predictors means, and when `importance` would change it."""
    if context.analysis.importance:
        yield "The largest shares come first. Each effect is with the other predictors held fixed."
        return
    yield "They are in order of what each adds to the others, which are held fixed."
    if has_overlapping_predictors(context.analysis):
        yield format_markup(
            "Some are correlated, and can hide each other; `importance: true` ranks them by their "
            "shares of the fit."
        )


def _build_closing_blocks(context: ReportContext) -> Iterator[Block]:
    if blocks := _build_paragraph(context, Topic.PREDICTION):
        yield from (Heading("How good are the predictions?"), *blocks)
    blocks = _build_paragraph(context, Topic.ROBUSTNESS)
    if concerns := [describe_with_title(context, f) for f in context.findings.get(Topic.CONCERN)]:
        blocks.insert(0, Bullets(tuple(concerns)))
    if blocks and (note := context.inference.traits.checks_note):
        blocks.insert(0, Paragraph(note))
    if blocks:
        yield from (Heading("Do the assumptions hold?"), *blocks)
