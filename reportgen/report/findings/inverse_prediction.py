"""Sentences on inverse predictions and the limits of detection."""

import math
from collections.abc import Iterator

from reportgen.analysis.findings.inverse_prediction import (
    AssayLimits,
    InverseEstimate,
    InverseEstimateRange,
)
from reportgen.analysis.inverse_prediction.estimation import InversePredictions
from reportgen.document.text import Text
from reportgen.formatting import format_significant
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import render_sentences
from reportgen.report.prose.inverse_prediction import (
    format_conditions,
    format_response,
    format_response_label,
    format_solution,
    get_band_name,
)
from reportgen.report.prose.wording import (
    EffectFormatter,
    attach_unit,
    conjugate_verb,
    format_sentence,
)


def _format_opening(context: ReportContext, predictions: InversePredictions) -> str:
    conditions = format_conditions(context, predictions)
    return f"where {conditions}, " if conditions else ""


def _format_limits(context: ReportContext, predictions: InversePredictions, index: int) -> str:
    low, high = float(predictions.low[index]), float(predictions.high[index])
    name = f"{context.confidence_level} {get_band_name(predictions)}"
    be = conjugate_verb(context, "is")
    if math.isnan(low) and math.isnan(high):
        return f"the {name} interval {be} unbounded"
    if math.isnan(low) or math.isnan(high):
        side, limit = ("upper", high) if math.isnan(low) else ("lower", low)
        return (
            f"only the {side} {name} limit {be} finite: "
            f"{format_solution(context, predictions, limit)}"
        )
    limits = (format_solution(context, predictions, limit, high - low) for limit in (low, high))
    return f"{name} interval {' to '.join(limits)}"


@render_sentences.register
def _describe_estimate(finding: InverseEstimate, formatter: EffectFormatter) -> Iterator[Text]:
    context, predictions, index = formatter.context, finding.predictions, finding.index
    name = predictions.curve.predictor.name
    label, opening = context.get_label(name), _format_opening(context, predictions)
    response_label = format_response_label(context, predictions)
    be = conjugate_verb(context, "is")
    response, estimate = format_response(context, predictions, index), predictions.estimates[index]
    if math.isnan(estimate):
        yield format_sentence(
            f"{opening}the fitted {response_label} {be} not {response} at any value of {label}"
        )
        return
    width = float(predictions.high[index] - predictions.low[index])
    value = format_solution(context, predictions, float(estimate), width)
    if not predictions.curve.predictor.origin:
        value = attach_unit(value, context.get_unit(name))
    if predictions.curve.has_prediction_band:
        claim = f"for a new {response_label} of {response}, {label} {be} estimated at {value}"
    else:
        reaches = conjugate_verb(context, "reaches")
        claim = f"the fitted {response_label} {reaches} {response} when {label} {be} {value}"
    caveat = ""
    if predictions.undetected_mask[index]:
        caveat = f", which {be} below the detection limit"
    elif predictions.extrapolation_mask[index]:
        caveat = f", which {be} outside the range of the data"
    yield format_sentence(
        f"{opening}{claim} ({_format_limits(context, predictions, index)}){caveat}"
    )


@render_sentences.register
def _describe_range(finding: InverseEstimateRange, formatter: EffectFormatter) -> Iterator[Text]:
    context, predictions = formatter.context, finding.predictions
    label, opening = (
        context.get_label(predictions.curve.predictor.name),
        _format_opening(context, predictions),
    )
    given = (
        f"the {len(predictions.responses):,} given values of "
        f"{format_response_label(context, predictions)}"
    )
    if finding.limits is None:
        equals = conjugate_verb(context, "equals")
        yield format_sentence(f"{opening}the fit {equals} none of {given} at any value of {label}")
        return
    low, high = (format_solution(context, predictions, limit) for limit in finding.limits)
    run = conjugate_verb(context, "run")
    yield format_sentence(
        f"{opening}for {given}, the estimates of {label} {run} from {low} to {high}"
    )
    for count, singular, plural, predicate in (
        (finding.unsolved_count, "has", "have", "no solution"),
        (int(predictions.extrapolation_mask.sum()), "is", "are", "outside the range of the data"),
        (int(predictions.undetected_mask.sum()), "is", "are", "below the detection limit"),
    ):
        if count:
            verb = conjugate_verb(context, singular if count == 1 else plural)
            yield f"Of these, {count:,} {verb} {predicate}."


@render_sentences.register
def _describe_assay_limits(finding: AssayLimits, formatter: EffectFormatter) -> Iterator[Text]:
    unit = formatter.context.get_unit(finding.predictions.curve.predictor.name)
    detection, quantitation = (
        attach_unit(format_significant(limit, 3), unit)
        for limit in (finding.limits.detection, finding.limits.quantitation)
    )
    be = conjugate_verb(formatter.context, "is")
    yield f"The detection limit {be} {detection}, and the quantitation limit {be} {quantitation}."
