"""Sentences on a numeric predictor's slopes, turning points and regions of significance."""

from collections.abc import Iterator

from reportgen.analysis.effects.increments import Increment
from reportgen.analysis.effects.johnson_neyman import SignificanceRegion
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.findings.slopes import (
    CurveExtrema,
    LocalSlopes,
    MarginalChange,
    Slope,
    SlopeRegions,
)
from reportgen.document.text import Text
from reportgen.formatting import format_list
from reportgen.report.findings.base import render_apa_sentences, render_sentences
from reportgen.report.findings.conclusions import (
    format_changes,
    format_held_variables,
    format_scope,
)
from reportgen.report.prose.wording import EffectFormatter, format_sentence


def format_apa_increment(
    formatter: EffectFormatter, predictor: Predictor | None, increment: Increment | None, name: str
) -> str:
    """Format `increment` of `predictor` by `formatter`, with any `name`; "" if it is None."""
    if predictor and predictor.shape == "binary":
        contrast = _format_binary_contrast(formatter, predictor)
        return f"a value of {contrast} for {name}" if name else contrast
    return formatter.format_increment(increment, predictor, name) if increment else ""


def _format_binary_contrast(formatter: EffectFormatter, predictor: Predictor) -> str:
    high, low = (formatter.format_value(predictor, v) for v in (predictor.high, predictor.low))
    return f"{high} rather than {low}"


@render_sentences.register
def _describe_slope(slope: Slope, formatter: EffectFormatter) -> Iterator[Text]:
    predictor, prefix = slope.predictor, format_scope(formatter.context, slope.scope)
    if predictor and predictor.shape == "binary":
        changes = format_changes(formatter, slope.changes)
        contrast = _format_binary_contrast(formatter, predictor)
        text = f"where it is {contrast}, {formatter.subject_and_verb} {changes}"
    else:
        qualifier = "apart from any jump, " if predictor and predictor.cuts else ""
        increment = formatter.format_increment(slope.increment, predictor)
        relation = f"is associated with {formatter.subject} being"
        if (
            predictor
            and predictor.name in formatter.context.model.design.formula.endogenous_columns
        ):
            relation = f"is estimated to make {formatter.subject}"
        changes = format_changes(formatter, slope.changes, "slope")
        text = f"{qualifier}{increment} {relation} {changes}"
    yield format_sentence(prefix + text)


@render_sentences.register
def _describe_local_slopes(slopes: LocalSlopes, formatter: EffectFormatter) -> Iterator[Text]:
    prefix = format_scope(formatter.context, slopes.scope)
    increment = formatter.format_increment(slopes.increment, slopes.predictor).removeprefix("each ")
    yield format_sentence(
        f"{prefix}at the local slope, per {increment}, {formatter.subject_and_verb} "
        f"{format_changes(formatter, slopes.changes, 'slope')}"
    )


def format_extrema(
    formatter: EffectFormatter, extrema: CurveExtrema, past_tense: bool = False
) -> str:
    """List the maxima and minima in `extrema` by `formatter`. `past_tense` selects APA wording."""
    verbs = ("had a maximum", "had a minimum") if past_tense else ("peaks", "bottoms out")
    points = format_list(
        f"{verbs[0] if point.is_maximum else verbs[1]} at "
        f"{formatter.format_value(extrema.predictor, point.value)}"
        for point in extrema.points
    )
    return points + format_held_variables(formatter, extrema.held, "was" if past_tense else "is")


@render_sentences.register
def _describe_extrema(extrema: CurveExtrema, formatter: EffectFormatter) -> Iterator[Text]:
    yield f"The curve {format_extrema(formatter, extrema)}."


@render_apa_sentences.register
def _describe_apa_extrema(extrema: CurveExtrema, formatter: EffectFormatter) -> Iterator[Text]:
    yield f"The fitted curve {format_extrema(formatter, extrema, past_tense=True)}."


def format_regions(
    formatter: EffectFormatter, regions: SlopeRegions, past_tense: bool = False
) -> str:
    """Format by `formatter` the sign of a slope in `regions`. `past_tense` selects APA wording."""
    if not regions.regions:
        label = formatter.context.get_label(regions.moderator.name)
        return f"not significant at any observed value of {label}"
    return format_list(
        _format_region(formatter, regions.moderator, region, past_tense)
        for region in regions.regions
    )


def _format_region(
    formatter: EffectFormatter, moderator: Predictor, region: SignificanceRegion, past_tense: bool
) -> str:
    verb = "was" if past_tense else "is"
    sign = f"significantly {'positive' if region.is_positive else 'negative'}"
    label = formatter.context.get_label(moderator.name)
    low, high = (
        v if v is None else formatter.format_value(moderator, v) for v in (region.low, region.high)
    )
    if low is None and high is None:
        return f"{sign} at every observed value of {label}"
    if low and high:
        range_text = f"between {low} and {high}"
    else:
        range_text = f"above {low}" if low else f"below {high}"
    percentage = f"{region.row_fraction:.0%}"
    percentage = {"0%": "under 1%", "100%": "over 99%"}.get(percentage, percentage)
    return (
        f"{sign} where {label} {verb} {range_text} ({percentage} of "
        f"{formatter.context.noun.plural})"
    )


@render_sentences.register
def _describe_regions(regions: SlopeRegions, formatter: EffectFormatter) -> Iterator[Text]:
    noun = "difference" if regions.predictor.shape == "binary" else "slope"
    prefix = format_scope(formatter.context, regions.scope)
    yield format_sentence(f"{prefix}the {noun} is {format_regions(formatter, regions)}")


@render_apa_sentences.register
def _describe_apa_regions(regions: SlopeRegions, formatter: EffectFormatter) -> Iterator[Text]:
    text = format_regions(formatter, regions, past_tense=True)
    yield f"By the Johnson–Neyman method, the slope was {text}."


@render_sentences.register
def _describe_marginal_change(detail: MarginalChange, formatter: EffectFormatter) -> Iterator[Text]:
    effect, terminology = detail.effect, formatter.terminology
    qualifier = " per such increase" if effect.predictor.shape == "linear" else ""
    if effect.predictor.is_factor:
        level, versus = (
            formatter.format_level(effect.predictor, n or "") for n in (effect.level, effect.versus)
        )
        qualifier = f" for {level} than for {versus}"
    probability_name = terminology.mean.replace("adjusted", "the")
    quantity = probability_name if terminology.in_percent else terminology.row_value
    change = formatter.format_marginal_effect(detail.change.estimates)
    yield f"On average {quantity} is {change}{qualifier}."
