"""Sentences on effects that the data cannot identify."""

from collections.abc import Iterator

from reportgen.analysis.findings.identification import EmptyCells, UnidentifiedVariables
from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import MAX_LISTED_NAMES, render_apa_sentences, render_sentences
from reportgen.report.prose.wording import EffectFormatter


@render_sentences.register
def _describe_unidentified_variables(
    finding: UnidentifiedVariables, formatter: EffectFormatter
) -> Iterator[Text]:
    context = formatter.context
    labels = list(map(context.get_label, finding.names))
    alternatives = format_list(labels, MAX_LISTED_NAMES, "or")
    match finding.cause:
        case "absorbed":
            yield (
                f"Nothing can be said of {alternatives} by itself: the absorbed effects account "
                "for it."
            )
        case "partly_absorbed":
            names = format_list(labels)
            yield f"Of {names}, only the part that the absorbed effects leave can be tested."
        case "aliased":
            others = "the other predictors"
            if context.model.parameters.absorbed_rank:
                others += " and the absorbed effects"
            varies, effect = "it does not vary", "its effect is"
            if len(labels) > 1:
                varies, effect = "none varies", "their effects are"
            yield (
                f"Nothing can be said of {alternatives}: in these data {varies} apart from "
                f"{others}, so {effect} not identified."
            )
        case "mixture":
            names = format_list(labels, MAX_LISTED_NAMES)
            yield f"The parts {names} add up to a constant, so none can change alone."


@render_apa_sentences.register
def _describe_apa_unidentified_variables(
    finding: UnidentifiedVariables, formatter: EffectFormatter
) -> Iterator[Text]:
    names = format_list(map(formatter.context.get_label, finding.names), conjunction="or")
    match finding.cause:
        case "absorbed":
            yield f"The fixed effects absorbed any main effect of {names}."
        case "partly_absorbed":
            yield from _describe_unidentified_variables(finding, formatter)
        case "aliased":
            yield (
                f"The effect of {names} could not be separated from those of the other predictors."
            )


@render_sentences.register
def _describe_empty_cells(finding: EmptyCells, formatter: EffectFormatter) -> Iterator[Text]:
    have = "has" if finding.empty_count == 1 else "have"
    yield _format_empty_cells(formatter.context, finding, have, "are")


@render_apa_sentences.register
def _describe_apa_empty_cells(finding: EmptyCells, formatter: EffectFormatter) -> Iterator[Text]:
    yield _format_empty_cells(formatter.context, finding, "had", "were")


def _format_empty_cells(context: ReportContext, finding: EmptyCells, have: str, are: str) -> str:
    factors = format_list(map(context.get_label, finding.names))
    return (
        f"Of the {finding.cell_count:,} combinations of {factors}, {finding.empty_count:,} {have} "
        f"no rows, so some means and comparisons {are} not estimable."
    )
