"""The wording of the two checks of instruments."""

from reportgen.diagnostics.checks.instrument_strength import InstrumentStrength
from reportgen.diagnostics.checks.overidentification import Overidentification
from reportgen.diagnostics.instruments import MIN_FIRST_STAGE_F
from reportgen.document.text import format_markup
from reportgen.report.context import ReportContext
from reportgen.report.findings.check_summaries import (
    CheckSummary,
    format_check_evidence,
    summarize_check,
)
from reportgen.report.prose.instruments import format_strength, get_instrument_noun


@summarize_check.register
def _summarize_strength(result: InstrumentStrength, context: ReportContext) -> CheckSummary:
    if result.status == "unchecked":
        reason = "The first stage has no test: it is exact, or there are too few clusters."
        return CheckSummary("", "", reason)
    noun = get_instrument_noun(context)
    subject = f"The {noun} {'are' if noun.endswith('s') else 'is'}"
    advice = "Find a stronger instrument"
    if result.tests.anderson_rubin:
        advice = "Rely on the Anderson–Rubin set, or find a stronger instrument"
    evidence = format_markup(
        "The {}; {} or more is needed.",
        format_strength(context, result.tests),
        str(MIN_FIRST_STAGE_F),
    )
    return CheckSummary(f"{subject} not weak", f"{subject} weak", evidence, f"{advice}.")


@summarize_check.register
def _summarize_overidentification(
    result: Overidentification, context: ReportContext
) -> CheckSummary:
    name = format_markup("Hansen’s *F*") if result.is_robust else "Sargan’s χ²"
    return CheckSummary(
        "The instruments do not disagree significantly",
        "The instruments give different estimates, so one may be invalid, or the effect may vary",
        format_check_evidence(context, name, result.check),
        "Fit the model with each instrument in turn, and reconsider those that differ.",
        result.check,
    )
