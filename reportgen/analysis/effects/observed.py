"""Counts and observed means of the fitted rows, by the levels of a predictor."""

import numpy as np

from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray, IntArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.scale import EffectScale


@immutable
class ObservedLevels:
    """Summaries of the fitted rows at each level. `means` are on the response's scale."""

    row_counts: IntArray
    trial_counts: FloatArray | None
    event_counts: FloatArray | None
    means: FloatArray


def compute_level_codes(design: Design, predictor: Predictor) -> IntArray:
    """Return each row's level index of `predictor`, a factor or two-valued number of `design`."""
    if predictor.is_factor:
        return predictor.codes
    values = design.sample.get_numeric_values(predictor.name)
    return np.asarray(values == predictor.high, np.intp)


def summarize_levels(
    design: Design, scale: EffectScale, codes: IntArray, level_count: int
) -> ObservedLevels:
    """Summarise the rows of `design` by `codes`, which are below `level_count`.

    `scale` decides whether the response counts events, and whether its means are geometric.
    """

    def sum_by_level(values: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(codes, values, level_count), float)

    denominators = weights = design.prior_weights
    if scale.terminology.is_rate and design.offset is not None:
        denominators = weights * np.exp(design.offset)
    with np.errstate(invalid="ignore"):  # a level may have no rows
        means = sum_by_level(weights * design.y_per_trial) / sum_by_level(denominators)
    if not scale.has_observed_mean:
        means = np.full(level_count, np.nan)
    is_count = scale.terminology.in_percent or scale.terminology.is_rate or scale.marks_events
    has_events = is_count and (design.y == design.y.round()).all()
    return ObservedLevels(
        np.bincount(codes, minlength=level_count),
        None if design.trials is None else sum_by_level(design.trials),
        sum_by_level(design.y) if has_events else None,
        scale.inverse(means) if scale.is_logged_response and scale.inverse else means,
    )
