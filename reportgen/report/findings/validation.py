"""Sentences on validation results, in the units of the response."""

from collections.abc import Iterator
from functools import singledispatch

from reportgen.analysis.findings.validation import DominantRows, ValidationAccuracy
from reportgen.analysis.validation.base import Validation
from reportgen.analysis.validation.means import MeanValidation
from reportgen.document.sanitization import truncate_name
from reportgen.document.text import Text
from reportgen.formatting import format_significant
from reportgen.formula.sample import format_row_numbers
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import import_renderers, render_sentences
from reportgen.report.prose.wording import (
    EffectFormatter,
    attach_unit,
    conjugate_verb,
    format_sentence,
)

_MAX_ROWS_NAMED = 5


@render_sentences.register
def _describe_validation(finding: ValidationAccuracy, formatter: EffectFormatter) -> Iterator[Text]:
    context, validation = formatter.context, finding.validation
    if not len(validation.observed):
        yield f"No {context.noun.singular} was available to validate the model."
        return
    if not isinstance(validation, MeanValidation):
        import_renderers(validation)
    yield from describe_scores(validation, finding, context)
    if len(rows := finding.unpredicted_rows):
        yield (
            f"Another {context.noun.format_count(len(rows))} could not be predicted: "
            f"{format_row_numbers(rows, _MAX_ROWS_NAMED)}."
        )


@singledispatch
def describe_scores(
    validation: Validation, finding: ValidationAccuracy, context: ReportContext
) -> Iterator[Text]:
    """Yield the sentences of `finding` on the metrics of `validation`, for `context`.

    A type of validation other than `MeanValidation` registers its own function.
    """
    assert isinstance(validation, MeanValidation)
    if validation.predicts_probabilities:
        return _describe_probability_scores(context, validation)
    return _describe_prediction_errors(context, validation, finding.dominant_rows)


def format_scheme(context: ReportContext, validation: Validation) -> str:
    """Return the phrase that opens a sentence on `validation`, with the labels of `context`."""
    split, rows = validation.split, context.noun.format_count(len(validation.observed))
    match split.kind:
        case "random":
            grouping = (
                f", with each {context.get_label(split.source)} in one fold" if split.source else ""
            )
            return f"In {len(split.fold_names)}-fold cross-validation of {rows}{grouping}"
        case "column":
            return f"With each {context.get_label(split.source)} predicted from the others ({rows})"
        case "rolling":
            if (block_count := len(split.fold_names)) == 1:
                return f"On the latest {rows}, predicted from the earlier ones"
            return f"In rolling validation of {rows}, with {block_count} blocks of time"
        case "holdout":
            return (
                f"On {rows} with {truncate_name(split.source)}, predicted from the other "
                f"{context.noun.plural}"
            )
    return f"On {rows} of {truncate_name(split.source)}"


def _describe_prediction_errors(
    context: ReportContext, validation: MeanValidation, dominant: DominantRows | None
) -> Iterator[Text]:
    metrics = validation.metrics
    median, rmse, r_squared = map(
        validation.get_error_metric, ("median_absolute_error", "rmse", "r_squared")
    )
    response = context.model.design.formula.response
    if validation.has_response_metrics:
        response = validation.back_transform.response
    unit = (
        "days" if validation.back_transform.origin else context.get_unit(response.expression.column)
    )
    be, are = conjugate_verb(context, "is"), conjugate_verb(context, "are")
    if validation.beats_baseline is None:
        variance_clause = ""
    elif validation.beats_baseline:
        account, share = conjugate_verb(context, "account"), context.format_percentage(r_squared)
        variance_clause = f", and they {account} for {share} of its variation there"
    else:
        do = conjugate_verb(context, "do")
        variance_clause = f", and they {do} no better than the mean of those values would"
    label = response.format_label(context.get_label)

    def format_error(size: float) -> str:
        return attach_unit(format_significant(size, 3), unit.replace("%", "percentage points"))

    yield (
        f"{format_scheme(context, validation)}, predictions of {label} {are} typically "
        f"off by {format_error(median)} (the median error). Their "
        f"root mean square error {be} {format_error(rmse)}{variance_clause}."
    )
    if "mape" in metrics:
        percentage = context.format_percentage(metrics["mape"])
        yield f"The mean absolute percentage error {be} {percentage}."
    if dominant:
        verb, pronoun = ("has", "it") if len(dominant.row_numbers) == 1 else ("have", "them")
        yield format_sentence(
            f"{format_row_numbers(dominant.row_numbers)} alone {conjugate_verb(context, verb)} "
            f"{context.format_percentage(dominant.error_fraction)} of the squared error; without "
            f"{pronoun} the root mean square error {be} {format_error(dominant.other_rmse)}"
        )
    if "coverage" in metrics:
        coverage = context.format_percentage(metrics["coverage"])
        yield (
            f"The {context.confidence_level} prediction intervals "
            f"{conjugate_verb(context, 'cover')} {coverage} of those {context.noun.plural}."
        )


def _describe_probability_scores(
    context: ReportContext, validation: MeanValidation
) -> Iterator[Text]:
    auc, brier = validation.metrics["auc"], validation.metrics["brier"]
    opening, score = format_scheme(context, validation), context.format_number(brier, "unit")
    be, have = conjugate_verb(context, "is"), conjugate_verb(context, "have")
    if validation.beats_baseline is None:
        yield f"{opening}, the Brier score {be} {score}."
        yield f"All {have} one outcome, so there {be} no AUC."
        return
    verdict = "against" if validation.beats_baseline else "no better than"
    null_score = context.format_number(validation.null_brier_score, "unit")
    comparison = (
        f"{verdict} the {null_score} of giving every {context.noun.singular} the same probability."
    )
    if auc_text := context.format_number(auc, "unit"):
        yield f"{opening}, the AUC {be} {auc_text} and the Brier score {score}, {comparison}"
    else:
        yield f"{opening}, the Brier score {be} {score}, {comparison}"
        yield f"Each fold {conjugate_verb(context, 'has')} one outcome, so there {be} no AUC."
