"""The number of subjects, the means and the differences between the arms at each visit."""

from collections.abc import Mapping, Sequence

import numpy as np

from reportgen.analysis.effects.engine import Effects, LevelEffects
from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray, IntArray, is_nested
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable, JointTest
from reportgen.models.repeated.base import HasRepeatedMeasures
from reportgen.models.repeated.schedule import Schedule

MAX_ARMS = 6


@immutable
class Visit:
    """One time. Each array has an entry for each arm, or one entry if there are no arms.

    `differences` is None unless the arm interacts with the time.
    """

    counts: IntArray
    observed_means: FloatArray
    means: EstimateTable
    differences: LevelEffects | None


@immutable
class VisitEffects:
    """The visits of `schedule`, in order, for each level of the predictor `arm`.

    Attributes:
        arm: A predictor of a few levels that is constant within each subject, or None.
        arm_codes: Each fitted row's index in `arm_values`.
        time_names: The predictors that the time determines.
        interaction: The test that the differences are the same at every visit, or None.
    """

    schedule: Schedule
    arm: Predictor | None
    arm_values: FloatArray
    arm_codes: IntArray
    time_names: Sequence[str]
    visits: Sequence[Visit]
    interaction: JointTest | None

    @property
    def subject_arm_codes(self) -> IntArray:
        """Each subject's index in `arm_values`."""
        return self.arm_codes[np.unique(self.schedule.subject_codes, return_index=True)[1]]


def estimate_visit_effects(effects: Effects) -> VisitEffects | None:
    """Return the visits of the model of `effects`, or None unless it has repeated measures."""
    if not isinstance(model := effects.model, HasRepeatedMeasures):
        return None
    schedule, design = model.schedule, model.design
    values = {
        name: predictor.codes if predictor.is_factor else design.sample.get_numeric_values(name)
        for name, predictor in effects.predictors.items()
    }
    time_names = schedule.list_time_columns(effects.predictors)
    arm = _choose_arm(effects, schedule, values, time_names)
    arm_values, arm_codes = np.unique(
        values[arm.name] if arm else np.zeros(model.n), return_inverse=True
    )
    terms = _find_time_interactions(effects, arm, time_names) if arm else []
    visits = []
    for code in range(len(schedule.times)):
        rows = np.flatnonzero(schedule.time_codes == code)
        point: Point = {name: float(values[name][rows[0]]) for name in time_names}
        points = [{**point, arm.name: value} for value in arm_values.tolist()] if arm else [point]
        counts = np.bincount(arm_codes[rows], minlength=len(points))
        totals = np.bincount(arm_codes[rows], design.y_minus_offset[rows], len(points))
        means = effects.estimate_means(points)
        differences = _compare_arms(effects, arm, point, means) if arm and terms else None
        visits.append(Visit(counts, totals / np.where(counts, counts, np.nan), means, differences))
    interaction = effects.inference.test_terms([terms])[0] if terms else None
    return VisitEffects(
        schedule, arm, arm_values.astype(float), arm_codes, time_names, visits, interaction
    )


def _find_time_interactions(
    effects: Effects, predictor: Predictor, time_names: Sequence[str]
) -> list[int]:
    """Return the terms of `effects` that contain `predictor` and any of `time_names`."""
    terms = effects.model.design.formula.terms
    return [i for i in predictor.terms if not set(time_names).isdisjoint(terms[i].columns)]


def _choose_arm(
    effects: Effects,
    schedule: Schedule,
    values: Mapping[str, FloatArray | IntArray],
    time_names: Sequence[str],
) -> Predictor | None:
    """Return the grouping of subjects that is focal, else interacts with time, else is alone."""
    candidates = [
        predictor
        for name, predictor in effects.predictors.items()
        if (predictor.shape == "binary" or 2 <= len(predictor.levels) <= MAX_ARMS)
        and is_nested(schedule.subject_codes, np.unique(values[name], return_inverse=True)[1])
    ]
    if focal := next((p for p in candidates if p is effects.focal_predictor), None):
        return focal
    interacting = (p for p in candidates if _find_time_interactions(effects, p, time_names))
    return next(interacting, candidates[0] if len(candidates) == 1 else None)


def _compare_arms(
    effects: Effects, arm: Predictor, point: Point, means: EstimateTable
) -> LevelEffects:
    """Compare the levels of `arm` at `point`, or the two values of a number with these `means`."""
    if arm.is_factor:
        return effects.compare_levels(arm.name, arm.levels, [point])[0]
    difference = effects.estimate_slopes(arm.name, [point]).scale_by(arm.high - arm.low)
    levels = (f"{arm.low:g}", f"{arm.high:g}")
    return LevelEffects(levels, means, np.array([1]), np.array([0]), difference, 2)
