"""Sentences on failed checks, with the recommended settings, and on the other checks."""

import json
from collections.abc import Iterator

from reportgen.analysis.findings.checks import FailedCheck, OtherChecks
from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.document.snapshot import CHECK_NAMES
from reportgen.document.text import Text, format_markup, join_text
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import render_sentences, render_title
from reportgen.report.findings.check_summaries import build_check_summary
from reportgen.report.prose.wording import EffectFormatter

_HANDLED_CHECK_PHRASES = {"dispersion": "the dispersion", "zeros": "the excess of zeros"}


@render_title.register
def _format_check_title(finding: FailedCheck, _: EffectFormatter) -> str:
    return CHECK_NAMES[finding.result.name]


@render_sentences.register
def _describe_failed_check(finding: FailedCheck, formatter: EffectFormatter) -> Iterator[Text]:
    summary = build_check_summary(finding.result, formatter.context)
    yield summary.describe_status("concern")
    if finding.possible_cause == "dominant_row":
        yield "Check the influential row first, since one wrong value can cause this."
    yield _describe_recommendations(finding, formatter.context) or summary.advice
    if finding.possible_cause == "missing_term":
        yield "Address linearity first, since a missed term can cause this."


def _describe_recommendations(finding: FailedCheck, context: ReportContext) -> Text:
    """Return the sentences on the settings that `finding` recommends; "" if it has none."""
    template, kinds = "Try {}.", {change.kind for change in finding.recommendations}
    if finding.kind in ("influence", "row_influence"):
        template = "Check that row; if it is a mistake, set {}."
    elif finding.kind == "independence" and "add_term" in kinds and len(kinds) > 1:  # a crossing
        template = (
            "Try {}. The interaction is right if the effect of one factor depends on the other, "
            "and otherwise each combination is one unit, such as a plot."
        )
    elif finding.kind == "independence" and assumes_time_order(finding, context):
        template = (
            "If they are in time order, try {}. If not, the file is sorted by the response or by "
            "something that the model lacks."
        )
    options = list(map(_format_recommendation, finding.recommendations))
    return format_markup(template, join_text(options, ", or ")) if options else ""


def assumes_time_order(finding: FailedCheck, context: ReportContext) -> bool:
    """Return whether `finding` recommends Newey–West errors although `context` has no `time`."""
    is_for_time_series = any(r.is_for_time_series for r in finding.recommendations)
    return is_for_time_series and context.model.options.time is None


@render_sentences.register
def _describe_other_checks(finding: OtherChecks, formatter: EffectFormatter) -> Iterator[Text]:
    def list_checks(*statuses: str) -> list[str]:
        return [CHECK_NAMES[n].lower() for n, s in finding.statuses.items() if s in statuses]

    if passed := list_checks("ok", "slight"):
        subject, verb = ("check", "raises") if len(passed) == 1 else ("checks", "raise")
        yield f"The {subject} of {format_list(passed, len(passed))} {verb} no concern."
    handled = list_checks("handled")
    phrases = [_HANDLED_CHECK_PHRASES[name] for name in handled if name in _HANDLED_CHECK_PHRASES]
    if violated := [name for name in handled if name not in _HANDLED_CHECK_PHRASES]:
        phrases.append(f"a lack of {format_list(violated)}")
    if phrases:
        yield f"The standard errors allow for {format_list(phrases)}."
    if unchecked := list_checks("unchecked"):
        yield f"Not checked: {format_list(unchecked)}."


def _format_recommendation(recommendation: Recommendation) -> Text:
    match recommendation.kind, recommendation.value:
        case "add_term" | "random_term", str(term):
            return format_markup("adding `+ {}` to the formula", term)
        case "replace_term", {"term": str(term), "with": str(replacement)}:
            return format_markup("`{}` in place of `{}` in the formula", replacement, term)
        case "response", str(response):
            return format_markup("`{}` as the response", response)
        case "as_factor", str(name):
            return format_markup("`variables: {}`", _format_yaml({name: {"type": "categorical"}}))
    return format_markup("`{}: {}`", recommendation.kind, _format_yaml(recommendation.value))


def _format_yaml(value: object) -> str:
    if isinstance(value, dict):
        items = (f"{_format_yaml(k)}: {_format_yaml(v)}" for k, v in value.items())
        return "{" + ", ".join(items) + "}"
    is_plain_scalar = isinstance(value, str) and value.isidentifier() and value.lower() != "null"
    return str(value) if is_plain_scalar else json.dumps(value, ensure_ascii=False)
