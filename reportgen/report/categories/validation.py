"""The sentences, table and plot of the validation of a model of categories."""

from collections.abc import Iterator

from reportgen.analysis.categories.validation import CategoryValidation
from reportgen.analysis.findings.validation import ValidationAccuracy
from reportgen.document.text import Text
from reportgen.report.context import ReportContext
from reportgen.report.findings.validation import describe_scores, format_scheme
from reportgen.report.prose.wording import conjugate_verb
from reportgen.report.sections.validation import (
    MetricSpec,
    ValidationDisplay,
    build_calibration_display,
    build_display,
)

_METRICS: dict[str, MetricSpec] = {
    "accuracy": (
        "Accuracy",
        "share",
        "Accuracy is the share whose most probable category is right.",
    ),
    "log_loss": (
        "Log loss",
        "ratio",
        "Log loss is the mean of −log of the observed category’s probability.",
    ),
    "brier": (
        "Brier score",
        "unit",
        "The Brier score is the mean squared error of the probabilities, summed over the "
        "categories.",
    ),
}


@describe_scores.register
def _describe_scores(
    validation: CategoryValidation, _: ValidationAccuracy, context: ReportContext
) -> Iterator[Text]:
    metrics = validation.metrics
    be, has = conjugate_verb(context, "is"), conjugate_verb(context, "has")
    yield (
        f"{format_scheme(context, validation)}, the most probable category {be} the observed one "
        f"for {context.format_percentage(metrics['accuracy'])}, where the commonest category "
        f"{has} {context.format_percentage(metrics['baseline_accuracy'])}."
    )
    if validation.beats_baseline is not None:
        yield (
            f"The Brier score {be} {context.format_number(metrics['brier'], 'unit')}, "
            f"{'against' if validation.beats_baseline else 'no better than'} the "
            f"{context.format_number(validation.null_brier_score, 'unit')} of giving every "
            f"{context.noun.singular} the same probabilities."
        )


@build_display.register
def _build_display(validation: CategoryValidation, _: ReportContext) -> ValidationDisplay:
    return build_calibration_display(_METRICS, validation.calibration)
