"""Sentences on warnings about the model, and on caveats about its rows and terms."""

from collections.abc import Iterator

from reportgen.analysis.findings.warnings import (
    ExcludedRows,
    ImputableRows,
    IncompleteRowsDiffer,
    ModelWarning,
    Selection,
    Separation,
)
from reportgen.analysis.notices.general import describe_dropped_rows, describe_incomplete_rows
from reportgen.analysis.notices.separation import describe_separated_rows, describe_separation
from reportgen.document.text import Text, format_markup
from reportgen.report.findings.base import render_apa_sentences, render_sentences
from reportgen.report.prose.selection import describe_selection
from reportgen.report.prose.wording import EffectFormatter


@render_sentences.register
def _describe_excluded_rows(finding: ExcludedRows, formatter: EffectFormatter) -> Iterator[Text]:
    yield describe_dropped_rows(formatter.context.analysis, finding.dropped)


@render_sentences.register
def _describe_model_warning(finding: ModelWarning, _: EffectFormatter) -> Iterator[Text]:
    yield finding.text


@render_sentences.register
def _describe_separation(finding: Separation, formatter: EffectFormatter) -> Iterator[Text]:
    yield describe_separation(finding.model, formatter.context.get_label)


@render_apa_sentences.register
def _describe_apa_separation(finding: Separation, formatter: EffectFormatter) -> Iterator[Text]:
    rows = formatter.context.noun.format_count(int(finding.model.separated_mask.sum()))
    condition = describe_separated_rows(finding.model, formatter.context.get_label, "was")
    yield (
        f"The outcome was predicted perfectly (separation) for the {rows} {condition}, so some "
        "coefficients had no finite estimate."
    )


@render_sentences.register
def _describe_selection(finding: Selection, formatter: EffectFormatter) -> Iterator[Text]:
    yield describe_selection(formatter.context, finding.path)
    yield "Tests that follow selection are optimistic."


@render_apa_sentences.register
def _describe_apa_selection(finding: Selection, _: EffectFormatter) -> Iterator[Text]:
    yield f"The terms were chosen by {finding.path.setting.method} selection."


@render_sentences.register
def _describe_incomplete_rows(
    _: IncompleteRowsDiffer, formatter: EffectFormatter
) -> Iterator[Text]:
    yield describe_incomplete_rows(formatter.context.analysis, formatter.context.get_label)


@render_sentences.register
def _describe_imputable_rows(finding: ImputableRows, formatter: EffectFormatter) -> Iterator[Text]:
    context, incomplete = formatter.context, finding.incomplete
    method = "Multiple imputation" if context.is_short_layout else "Setting `imputation: true`"
    yield format_markup(
        "{} would keep {}the {} left out as incomplete ({} of the sample).",
        format_markup(method),
        "" if finding.row_count == incomplete.n else f"{finding.row_count:,} of ",
        context.noun.format_count(incomplete.n),
        f"{incomplete.proportion:.0%}",
    )
