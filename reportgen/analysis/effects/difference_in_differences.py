"""Differences from a baseline, which replace means in a model with absorbed factors.

A variable that the fixed effects absorb, as worker effects absorb sex, has no estimable difference.
For an interaction of such variables, only the difference in differences is estimable.
"""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from reportgen.analysis.effects.engine import Effects, cache_on_effects
from reportgen.analysis.effects.grid import Point
from reportgen.analysis.effects.increments import choose_increment
from reportgen.analysis.effects.predictors import Predictor
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable, JointTest

_MAX_CELLS = 500


@immutable
class DifferenceInDifferences:
    """An interaction of absorbed variables, at each combination of non-baseline values."""

    predictors: list[Predictor]
    test: JointTest
    values: list[tuple[float, ...]]
    estimates: EstimateTable


def get_baseline(predictor: Predictor) -> float:
    """Return the reference level index of `predictor`, its lower value if binary, or its mean."""
    if predictor.is_factor:
        return float(predictor.levels.index(predictor.reference or predictor.levels[0]))
    return predictor.low if predictor.shape == "binary" else predictor.mean


def estimate_baseline_differences(
    effects: Effects, points: Sequence[Point], predictors: Sequence[Predictor]
) -> EstimateTable:
    """Estimate, with `effects`, the difference between each of `points` and its baseline.

    Differencing is applied once for each of `predictors`, so two give a difference in differences.
    """
    total, magnitudes = np.zeros((2, len(points), len(effects.model.design.coefficient_names)))
    for at_baseline in product((False, True), repeat=len(predictors)):
        baselines: Point = {
            p.name: get_baseline(p)
            for p, is_reset in zip(predictors, at_baseline, strict=True)
            if is_reset
        }
        rows = effects.build_contrast_rows([{**point, **baselines} for point in points])
        total = total + (-1) ** len(baselines) * rows
        magnitudes = magnitudes + np.abs(rows)
    return effects.estimate_rows(np.where(np.abs(total) <= 1e-14 * magnitudes, 0, total))


def estimate_level_differences(effects: Effects, factor: Predictor) -> EstimateTable:
    """Estimate, with `effects`, the difference of each level of `factor` from its baseline."""
    return estimate_baseline_differences(
        effects, [{factor.name: i} for i in range(len(factor.levels))], [factor]
    )


@cache_on_effects
def estimate_differences_in_differences(effects: Effects) -> list[DifferenceInDifferences]:
    """Estimate each interaction of absorbed variables in `effects`, highest order first.

    A lower-order interaction is averaged over the variables that it does not contain.
    """
    results = []
    for names, test in effects.effect_tests.items():
        if len(names) > 1 and test.df and effects.absorbed_variables.issuperset(names):
            predictors = [effects.predictors[name] for name in names]
            axes = list(map(_list_non_baseline_values, predictors))
            values = list(product(*axes)) if prod(map(len, axes)) <= _MAX_CELLS else []
            points: list[Point] = [dict(zip(names, cell, strict=True)) for cell in values]
            estimates = estimate_baseline_differences(effects, points, predictors)
            results.append(DifferenceInDifferences(predictors, test, values, estimates))
    return sorted(results, key=lambda did: -len(did.predictors))


def _list_non_baseline_values(predictor: Predictor) -> list[float]:
    """Return the other levels of `predictor`, or the value one increment above its baseline."""
    baseline_value = get_baseline(predictor)
    if predictor.shape in ("factor", "binary"):
        return [value for value in predictor.get_grid_values(2).tolist() if value != baseline_value]
    increment = choose_increment(predictor)
    if increment.is_multiplicative:
        return [baseline_value * increment.size]
    return [baseline_value + increment.size]
