"""The survival curves that a report of a Cox model shows, and the times at which it states them."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.survival.adjusted import AdjustedCurves, Intervention
from reportgen.analysis.survival.curves import (
    GroupCurve,
    Probabilities,
    compute_log_rank_test,
    compute_median_follow_up,
    estimate_curve,
)
from reportgen.analysis.survival.periods import PeriodEffects, estimate_period_effects
from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import NumericColumn, to_categorical
from reportgen.data.raw_column import format_number_label
from reportgen.data.types.number_levels import parse_decimal
from reportgen.errors import ReportError
from reportgen.formula.expressions import Evaluator
from reportgen.formula.survival_syntax import SurvivalResponse
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.models.cox.base import HasBaselineHazard

MAX_GROUPS = 30
MAX_STATED_TIMES = 50
_MAX_INTERVALS = 6
_STEP_MULTIPLES = (1, 2, 2.5, 5, 10)


@immutable
class CurveGroups:
    """The `levels` of `column`, and each fitted row's index among them, or −1 if it is missing."""

    column: str
    levels: Sequence[str]
    codes: IntArray


@immutable
class SurvivalSummary:
    """The curves of the model of `effects`. Each result is computed on first access.

    They are grouped by the focal predictor, or else `describe_by`, or else an only predictor.
    """

    effects: Effects
    describe_by: str | None
    configured_values: Mapping[str, Sequence[str]]

    @property
    def model(self) -> HasBaselineHazard:
        assert isinstance(self.effects.model, HasBaselineHazard)
        return self.effects.model

    @property
    def response(self) -> SurvivalResponse:
        assert self.model.design.formula.survival
        return self.model.design.formula.survival

    @cached_property
    def groups(self) -> CurveGroups | None:
        predictors = self.model.design.formula.predictor_columns
        only_predictor = predictors[0] if len(predictors) == 1 else None
        names = (self.model.options.focal_predictor, self.describe_by, only_predictor)
        candidates = (self._find_groups(name) for name in names if name)
        return next((g for g in candidates if g and 1 < len(g.levels) <= MAX_GROUPS), None)

    def _find_groups(self, name: str) -> CurveGroups | None:
        sample, predictor = self.model.design.sample.observed, self.effects.predictors.get(name)
        if name in self.response.outcome_columns:
            return None
        if predictor and predictor.is_factor:
            codes = np.where(sample.get_column(name).missing, -1, predictor.codes)
            return CurveGroups(name, predictor.levels, codes)
        if predictor and predictor.shape == "binary" and predictor.low < predictor.high:
            is_high = sample.get_numeric_values(name) == predictor.high
            codes = np.where(sample.get_column(name).missing, -1, is_high)
            levels = list(map(format_number_label, (predictor.low, predictor.high)))
            return CurveGroups(name, levels, codes)
        if name != self.describe_by:
            return None
        column = to_categorical(sample.get_column(name))
        present = np.unique(column.codes[column.codes >= 0])
        codes = np.where(column.codes < 0, -1, np.searchsorted(present, column.codes))
        return CurveGroups(name, [column.levels[code] for code in present], codes)

    @property
    def _clusterings(self) -> Sequence[IntArray]:
        return self.effects.inference.clustering.codes

    @cached_property
    def overall_curve(self) -> GroupCurve:
        return estimate_curve(self.model, None, np.ones(self.model.n, bool), self._clusterings)

    @cached_property
    def curves(self) -> list[GroupCurve]:
        """The curve of each group, or that of all the rows."""
        if (groups := self.groups) is None:
            return [self.overall_curve]
        return [
            estimate_curve(self.model, level, groups.codes == i, self._clusterings)
            for i, level in enumerate(groups.levels)
        ]

    @cached_property
    def log_rank(self) -> JointTest | None:
        if self.groups is None:
            return None
        return compute_log_rank_test(self.model, self.groups.codes, self._clusterings)

    @property
    def is_robust(self) -> bool:
        """Whether the curves' limits and the log-rank test allow for weights or clusters."""
        return self.model.design.weights is not None or bool(self._clusterings)

    @cached_property
    def has_recurrent_events(self) -> bool:
        """Whether the clusters are subjects, whose rows never overlap, and one has two events."""
        design = self.model.design
        start, stop = design.follow_up.start, design.follow_up.stop
        if start is None:
            return False
        for codes in self._clusterings:
            order = np.lexsort((start, codes))
            overlaps = (np.diff(codes[order]) == 0) & (start[order][1:] < stop[order][:-1])
            if not overlaps.any() and np.bincount(codes, design.y).max() > 1:
                return True
        return False

    @cached_property
    def median_follow_up(self) -> float:
        return compute_median_follow_up(self.model)

    @cached_property
    def time_range(self) -> tuple[float, float]:
        """The first entry and the last exit."""
        follow_up = self.model.design.follow_up
        first = 0.0 if follow_up.start is None else float(follow_up.start.min())
        return first, float(follow_up.stop.max())

    @cached_property
    def round_times(self) -> FloatArray:
        """Evenly spaced round times within `time_range`."""
        first, last = self.time_range
        min_step = (last - first or 1) / (_MAX_INTERVALS + 1)
        magnitude = 10.0 ** math.floor(math.log10(min_step))
        step = next(m * magnitude for m in _STEP_MULTIPLES if m * magnitude > min_step)
        multiples = np.arange(math.ceil(first / step), math.floor(last / step) + 1)
        return np.array([float(f"{multiple * step:.12g}") for multiple in multiples])

    @cached_property
    def configured_times(self) -> FloatArray | None:
        return parse_stated_times(self.response, self.configured_values)

    @property
    def stated_times(self) -> FloatArray:
        """The times of the tables: those under `at` for the time column, or else round ones."""
        if self.configured_times is not None:
            return self.configured_times
        return self.round_times[self.round_times > self.time_range[0]]

    @cached_property
    def adjusted(self) -> AdjustedCurves | None:
        """The groups' adjusted curves, if the model has their column and something else."""
        formula, groups = self.model.design.formula, self.groups
        model_columns = {*formula.value_columns, *formula.strata_columns}
        if groups is None or groups.column not in model_columns or len(model_columns) == 1:
            return None
        predictor, reference_index = self.effects.predictors.get(groups.column), 0
        if predictor and groups.column not in formula.strata_columns:
            values = predictor.get_grid_values(2).tolist()
            interventions = [Intervention({predictor.name: value}) for value in values]
            if predictor.reference:
                reference_index = predictor.levels.index(predictor.reference)
        elif not predictor and [v.expression.column for v in formula.strata] == [groups.column]:
            strata = self.model.design.follow_up.strata
            rows = (np.argmax(groups.codes == code) for code in range(len(groups.levels)))
            interventions = [Intervention({}, int(strata[row])) for row in rows]
        else:
            return None
        curves = AdjustedCurves(self.effects, interventions, reference_index)
        return curves if len(groups.levels) == len(interventions) and curves.is_estimable else None

    @cached_property
    def adjusted_estimates(self) -> tuple[list[Probabilities], list[Probabilities]]:
        """Each adjusted curve at `stated_times`, and its difference from the reference curve."""
        if self.adjusted is None or not len(self.stated_times):
            return [], []
        return self.adjusted.estimate(self.stated_times)

    @cached_property
    def period_effects(self) -> PeriodEffects | None:
        return estimate_period_effects(self.effects.diagnostics)


def parse_stated_times(
    response: SurvivalResponse, configured_values: Mapping[str, Sequence[str]]
) -> FloatArray | None:
    """Return the times of `response` at the `configured_values` of its time column, if any."""
    name, *other_columns = response.stop.expression.columns
    if other_columns or not (texts := configured_values.get(name)):
        return None
    key = ("variables", name, "at")
    if len(texts) > MAX_STATED_TIMES:
        raise ReportError(f"at lists over {MAX_STATED_TIMES} times. Use fewer.", key=key)
    if invalid := [text for text in texts if parse_decimal(text) is None]:
        raise ReportError(f'"{invalid[0]}" is not a value of {name}. Give a number.', key=key)
    column = NumericColumn(np.array([parse_decimal(text) for text in texts], float))
    return np.unique(Evaluator(lambda _: column).evaluate_numeric(response.stop.expression))
