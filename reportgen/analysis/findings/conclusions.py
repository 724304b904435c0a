"""Estimates and tests paired with their conclusions, from which findings are composed."""

from collections.abc import Iterable, Sequence
from typing import Literal, Self

import numpy as np

from reportgen.analysis.effects.engine import Effects, LevelEffects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.diagnostics.deviance import DevianceAnalysis
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable, JointTest
from reportgen.inference.restricted_fits import RestrictedFitInference

MAX_ITEMS_DESCRIBED = 3  # pairs of levels, or values of a moderator
_MAX_CELLS_DESCRIBED = 4  # combinations of two moderators' values

Conditions = tuple[tuple[Predictor, float], ...]
"""The value at which each moderator is held."""


@immutable
class Verdict:
    """A joint `test`, judged at the significance level `alpha`."""

    test: JointTest
    alpha: float

    @property
    def is_tested(self) -> bool:
        return not np.isnan(self.test.p_value)

    @property
    def is_significant(self) -> bool:
        return self.test.p_value < self.alpha

    @property
    def is_nonsignificant(self) -> bool:
        """Whether the test was made and did not reject."""
        return self.test.p_value >= self.alpha


@immutable
class Change:
    """One slope or contrast, on the scale of the linear predictor."""

    estimates: EstimateTable  # a single row
    conditions: Conditions = ()
    adjustment: str = ""  # the name of the method that adjusts it for multiple comparisons

    @property
    def value(self) -> float:
        return float(self.estimates.estimate[0])

    @property
    def is_testable(self) -> bool:
        return bool(np.isfinite(self.estimates.std_error[0]))

    @property
    def is_significant(self) -> bool:
        return bool(self.estimates.significant[0])

    @property
    def conclusion(self) -> Literal["positive", "negative", "not significant"]:
        if not self.is_significant:
            return "not significant"
        return "positive" if self.value > 0 else "negative"


@immutable
class Comparison:
    """The `change` from `baseline` to `level`. `factor` is None for a discretised number."""

    factor: Predictor | None
    level: str
    baseline: str
    change: Change


@immutable
class PairCounts:
    """The numbers of pairs of a factor's levels: in all, with a test, and significant."""

    total: int
    testable: int
    significant: int

    @classmethod
    def from_contrasts(cls, contrasts: EstimateTable) -> Self:
        """Count the rows of `contrasts`."""
        testable_count = int(np.isfinite(contrasts.std_error).sum())
        return cls(len(contrasts), testable_count, int(contrasts.significant.sum()))

    @property
    def are_all_testable(self) -> bool:
        return self.testable == self.total


@immutable
class ChangeSelection:
    """Those changes of one effect, under different conditions, that the first page reports."""

    significant: list[Change]
    nonsignificant: list[Change]
    bounds_omitted: bool = False  # whether other changes are omitted, and lie between these


def judge_test(effects: Effects, test: JointTest) -> Verdict:
    """Return the verdict of `test` at the significance level of the model of `effects`."""
    return Verdict(test, effects.model.options.alpha)


def has_likelihood_ratio_tests(effects: Effects) -> bool:
    """Return whether the tests in `effects` are likelihood ratios, unlike its Wald intervals."""
    if isinstance(effects.inference, RestrictedFitInference):
        return effects.inference.uses_likelihood_ratio
    table = effects.diagnostics.find(DevianceAnalysis)
    return table is not None and table.uses_likelihood_ratio


def list_typical_conditions(moderator: Predictor | None) -> list[Conditions]:
    """Return a condition for each typical value of `moderator`, or one empty condition for None."""
    if moderator is None:
        return [()]
    return [((moderator, value),) for value in moderator.typical_values.tolist()]


def list_changes(estimates: EstimateTable, conditions: Iterable[Conditions]) -> list[Change]:
    """Pair each row of `estimates` with its `conditions`."""
    return [Change(*pair) for pair in zip(estimates.split_rows(), conditions, strict=True)]


def find_largest_significant_index(estimates: EstimateTable) -> int | None:
    """Return the index of the significant row of `estimates` that is furthest from 0, if any."""
    if not estimates.significant.any():
        return None
    return int(np.argmax(np.where(estimates.significant, np.abs(estimates.estimate), -1)))


def build_comparison(
    factor: Predictor | None, level_effects: LevelEffects, index: int, conditions: Conditions = ()
) -> Comparison:
    """Return contrast `index` of `level_effects`, estimated under `conditions`.

    The pair is reversed if necessary, so that the reference level of `factor` is the baseline.
    """
    level = level_effects.levels[level_effects.level_indices[index]]
    baseline = level_effects.levels[level_effects.versus_indices[index]]
    estimates = level_effects.contrasts.take([index])
    if factor and level == factor.reference:
        level, baseline, estimates = baseline, level, estimates.scale_by(-1)
    return Comparison(
        factor, level, baseline, Change(estimates, conditions, level_effects.adjustment)
    )


def list_testable_comparisons(
    factor: Predictor | None, level_effects: LevelEffects
) -> list[Comparison]:
    """Return each contrast of `factor` in `level_effects` that has a standard error."""
    indices = np.flatnonzero(np.isfinite(level_effects.contrasts.std_error)).tolist()
    return [build_comparison(factor, level_effects, index) for index in indices]


def select_changes(changes: Sequence[Change]) -> ChangeSelection | None:
    """Select the testable `changes` to report; return None if none is significant.

    Of many, keep the largest significant change and the one that differs most from it.
    """
    selected = [change for change in changes if change.is_testable]
    significant = [change for change in selected if change.is_significant]
    if not significant:
        return None
    bounds_omitted = False
    max_count = _MAX_CELLS_DESCRIBED if len(changes[0].conditions) > 1 else MAX_ITEMS_DESCRIBED
    if len(selected) > max_count:
        values = [change.value for change in selected]
        largest = max(significant, key=lambda change: abs(change.value))
        most_different = max(selected, key=lambda change: abs(change.value - largest.value))
        selected = [largest, most_different]
        bounds_omitted = largest.value in (min(values), max(values))
    return ChangeSelection(
        [change for change in selected if change.is_significant],
        [change for change in selected if not change.is_significant],
        bounds_omitted,
    )
