"""Sentences on the best settings."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.findings.optimum import BestSettings, UnmetGoals
from reportgen.analysis.optimization.optimum import Optimum
from reportgen.analysis.optimization.surface import ResponseSurface, SurfaceValues
from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.report.context import ReportContext
from reportgen.report.findings.base import render_sentences
from reportgen.report.prose.optimum import format_setting, format_surface_label, get_surface_unit
from reportgen.report.prose.wording import (
    EffectFormatter,
    attach_unit,
    conjugate_verb,
    format_sentence,
)

_MAX_LISTED_SETTINGS = 12


def _format_prediction(
    context: ReportContext, surface: ResponseSurface, values: SurfaceValues
) -> str:
    mean, observation = values.predicted.mean, values.predicted.observation
    has_observation = observation is not None and np.isfinite(observation.low[0])
    interval, name = (
        (observation, "prediction") if observation and has_observation else (mean, "confidence")
    )

    def format_value(value: float) -> str:
        return context.number_style.format_to_precision(value, interval.std_error[0], 2)

    label = format_surface_label(context, surface)
    value = attach_unit(format_value(mean.estimate[0]), get_surface_unit(surface))
    text = f"{label} {conjugate_verb(context, 'is')} {value}"
    if np.isfinite(interval.low[0]):
        limits = f"{format_value(interval.low[0])} to {format_value(interval.high[0])}"
        text += f" ({context.confidence_level} {name} interval {limits})"
    return text


def _format_subject(context: ReportContext, optimum: Optimum) -> str:
    first, *others = optimum.space.surfaces
    be = conjugate_verb(context, "is")
    if others:
        labels = (format_surface_label(context, surface) for surface in optimum.space.surfaces)
        desirability = context.format_number(optimum.desirability, "unit")
        return f"The best compromise for {format_list(labels)} (desirability {desirability}) {be}"
    label = format_surface_label(context, first)
    if first.goal.kind == "target":
        target = context.number_style.format_exact(first.goal.target)
        return f"Within the data, the fitted {label} {be} nearest to {target}"
    extreme = "highest" if first.goal.kind == "maximize" else "lowest"
    return f"Within the data, the fitted {label} {be} {extreme}"


@render_sentences.register
def _describe_best_settings(finding: BestSettings, formatter: EffectFormatter) -> Iterator[Text]:
    context, optimum = formatter.context, finding.optimum
    be = conjugate_verb(context, "is")
    settings = (
        f"{context.get_label(predictor.name)} {be} {format_setting(context, predictor, value)}"
        for predictor, value in optimum.settings
    )
    yield (
        f"{_format_subject(context, optimum)} where {format_list(settings, _MAX_LISTED_SETTINGS)}."
    )
    pairs = zip(optimum.space.surfaces, optimum.values, strict=True)
    predictions = format_list(_format_prediction(context, *pair) for pair in pairs)
    yield f"There, the predicted {predictions}."
    if finding.has_ties:
        yield f"Other settings {conjugate_verb(context, 'meet')} the target equally well."
    elif at_limit := [context.get_label(p.name) for p in optimum.predictors_at_limit]:
        subject = "the ends of their ranges" if at_limit[1:] else "the end of its range"
        yield f"With {format_list(at_limit)} at {subject}, better settings may lie beyond the data."
    elif optimum.is_at_edge:
        yield f"This {be} at the edge of the data, and better settings may lie beyond it."
    if point := optimum.stationary_point:
        kind = "saddle point" if point.kind == "saddle" else point.kind
        position = "within" if point.is_within_ranges else "outside"
        subject = "the fitted surface"
        if len(point.settings) < len(optimum.space.predictors):
            labels = format_list(map(context.get_label, point.settings), _MAX_LISTED_SETTINGS)
            subject = f"as a function of {labels} alone, {subject}"
        yield format_sentence(
            f"{subject} {conjugate_verb(context, 'has')} a {kind} {position} the ranges of the data"
        )


@render_sentences.register
def _describe_unmet_goals(finding: UnmetGoals, formatter: EffectFormatter) -> Iterator[Text]:
    labels = format_list(format_surface_label(formatter.context, s) for s in finding.surfaces)
    meet, come, be = (conjugate_verb(formatter.context, verb) for verb in ("meet", "come", "is"))
    yield (
        f"No settings within the data {meet} every limit. These {come} closest, but the prediction "
        f"for {labels} {be} not acceptable."
    )
