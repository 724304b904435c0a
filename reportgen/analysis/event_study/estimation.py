"""The path of an event study, the joint test of its leads, and its average effect."""

import numpy as np

from reportgen.analysis.effects.averages import AveragePredictions
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import BoolArray, FloatArray, IntArray
from reportgen.immutable import immutable
from reportgen.inference.estimands import LinearCombinations
from reportgen.inference.estimates import EstimateTable, JointTest


@immutable
class EventStudy:
    """The effect of each level of `predictor` against its reference, on the scale of the fit.

    Attributes:
        times: The levels as numbers. They, `row_counts` and `path` are in the levels' order.
        group: The two-valued variable whose difference the path follows, if the model has one.
        path: The pointwise estimates. The reference is NaN, as is all of an unidentified path.
        pre_trend: The joint test of the levels before the reference; None if not identified.
        average_effect: The unweighted mean of the levels after the reference, as one row.
    """

    predictor: Predictor
    group: Predictor | None
    times: FloatArray
    reference_index: int
    row_counts: IntArray
    path: EstimateTable
    pre_trend: JointTest | None
    average_effect: EstimateTable

    @property
    def is_identified(self) -> bool:
        return self.pre_trend is not None

    @property
    def is_lead(self) -> BoolArray:
        return np.asarray(self.times < self.times[self.reference_index])

    @property
    def is_lag(self) -> BoolArray:
        return np.asarray(self.times > self.times[self.reference_index])


def estimate_event_study(effects: Effects) -> EventStudy | None:
    """Return the event study of `effects`, or None if its model is not one.

    It is one if the model has absorbed effects, and the focal predictor is a factor of numbers
    with levels on both sides of its reference.
    """
    predictor, model = effects.focal_predictor, effects.model
    if not (predictor and predictor.reference and model.design.formula.absorbed) or model.is_exact:
        return None
    try:
        times = np.array(predictor.levels, float)
    except ValueError:
        return None
    reference_index = predictor.levels.index(predictor.reference)
    is_lead, is_lag = times < times[reference_index], times > times[reference_index]
    if not (is_lead.any() and is_lag.any()):
        return None
    group = _find_treatment_group(effects, predictor)
    rows = _build_level_rows(effects, predictor, group)
    rows = rows - rows[reference_index]
    is_identified = bool(model.linear_map.is_estimable(rows).all())
    mask = 1 if is_identified else np.nan
    return EventStudy(
        predictor,
        group,
        times,
        reference_index,
        np.bincount(predictor.codes),
        effects.estimate_rows(rows).scale_by(np.where(is_lead | is_lag, mask, np.nan)),
        effects.inference.test(LinearCombinations(rows[is_lead])) if is_identified else None,
        effects.estimate_rows(rows[is_lag].mean(axis=0, keepdims=True)).scale_by(mask),
    )


def _find_treatment_group(effects: Effects, predictor: Predictor) -> Predictor | None:
    """Return the two-valued variable through which alone `predictor` has an effect, if any.

    That is `treated` in `C(year) * treated | firm + year`, and in `C(since):treated`.
    """
    terms = effects.model.design.formula.terms
    has_main_term = any(terms[i].columns == (predictor.name,) for i in predictor.terms)
    if has_main_term and predictor.name not in effects.absorbed_variables:
        return None
    partners = (effects.predictors[name] for name in predictor.interacting_variables)
    return next((p for p in partners if p.shape == "binary" or len(p.levels) == 2), None)


def list_group_values(group: Predictor) -> list[float]:
    """Return the treated and then the comparison value of the two-valued `group`."""
    values: list[float] = group.get_grid_values(2).tolist()
    return values if group.is_factor and group.reference == group.levels[1] else values[::-1]


def _build_level_rows(
    effects: Effects, predictor: Predictor, group: Predictor | None
) -> FloatArray:
    """Return each level's mean design row, or the difference between those of `group`'s values."""

    def build_rows(setting: Point) -> FloatArray:
        points: list[Point] = [{predictor.name: i, **setting} for i in range(len(predictor.levels))]
        return AveragePredictions(effects.population, points, holds_interacting=False).build_rows(
            effects.inference
        )

    if group is None:
        return build_rows({})
    treated, comparison = (build_rows({group.name: value}) for value in list_group_values(group))
    return treated - comparison
