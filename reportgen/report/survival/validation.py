"""The sentences, table and plot of the validation of a Cox model."""

from collections.abc import Iterator

from reportgen.analysis.findings.validation import ValidationAccuracy
from reportgen.analysis.survival.validation import SurvivalValidation
from reportgen.document.text import Text
from reportgen.formatting import format_significant
from reportgen.report.context import ReportContext
from reportgen.report.findings.validation import describe_scores, format_scheme
from reportgen.report.prose.wording import conjugate_verb
from reportgen.report.sections.validation import MetricSpec, ValidationDisplay, build_display

_METRICS: dict[str, MetricSpec] = {
    "events": ("Events", "integer", ""),
    "expected_events": ("Expected", "rough", "Expected events sum the cumulative hazards."),
    "concordance": ("Concordance", "unit", "The concordance is Harrell’s, within any folds."),
    "calibration_slope": (
        "Calibration slope",
        "ratio",
        "A calibration slope under 1 means that the hazard ratios are too extreme.",
    ),
}


@describe_scores.register
def _describe_scores(
    validation: SurvivalValidation, _: ValidationAccuracy, context: ReportContext
) -> Iterator[Text]:
    metrics, opening = validation.metrics, format_scheme(context, validation)
    be = conjugate_verb(context, "is")
    if validation.beats_baseline is None:
        yield f"{opening}, no pair of times {be} comparable, so there {be} no concordance."
    else:
        verdict = "" if validation.beats_baseline else f", which {be} no better than guessing"
        concordance = context.format_number(metrics["concordance"], "unit")
        yield f"{opening}, the concordance {be} {concordance}{verdict}."
    yield (
        f"The model {conjugate_verb(context, 'expects')} "
        f"{format_significant(metrics['expected_events'], 3)} events there, "
        f"against {metrics['events']:,.0f} observed."
    )


@build_display.register
def _build_display(validation: SurvivalValidation, _: ReportContext) -> ValidationDisplay:
    note = "Each point is a group with like hazard ratios. On the line, they are right."
    labels = "Expected events", "Observed events"
    return ValidationDisplay(_METRICS, validation.calibration, labels, note)
