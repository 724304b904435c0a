"""Phrases for the levels of the focal predictor, which read as English if those are no and yes."""

from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.focal.focal_effect import FocalEffect
from reportgen.report.prose.wording import EffectFormatter

_PRESENCE_LEVELS = ({"no", "yes"}, {"false", "true"})


def _get_presence(predictor: Predictor, value: float) -> bool | None:
    """Return whether `value` of `predictor` is its "yes"; None unless its levels are no and yes."""
    levels = [level.lower() for level in predictor.levels]
    return levels[int(value)] in ("yes", "true") if set(levels) in _PRESENCE_LEVELS else None


def format_level_name(formatter: EffectFormatter, predictor: Predictor, value: float) -> str:
    """Name the level `value` of `predictor`, as in "placebo" or "dose 2"."""
    return formatter.format_level(predictor, formatter.format_value(predictor, value))


def format_level_phrase(formatter: EffectFormatter, predictor: Predictor, value: float) -> str:
    """Format the level `value` of `predictor`, as in "for placebo" or "without smoking"."""
    if (is_present := _get_presence(predictor, value)) is None:
        return f"for {format_level_name(formatter, predictor, value)}"
    return f"{'with' if is_present else 'without'} {formatter.context.get_label(predictor.name)}"


def format_pair_phrase(formatter: EffectFormatter, focal: FocalEffect, index: int) -> str:
    """Name the pair of `focal` at `index`, as in "drug versus placebo" or "smoking"."""
    predictor = focal.predictor
    values = [focal.level_values[indices[index]] for indices in focal.pairs]
    label, is_present = (
        formatter.context.get_label(predictor.name),
        _get_presence(predictor, values[0]),
    )
    if is_present is not None:
        return label if is_present else f"the absence of {label}"
    return " versus ".join(format_level_name(formatter, predictor, value) for value in values)
