"""Hypotheses that an effect is zero everywhere on the reference grid."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from reportgen.analysis.effects.grid import ReferenceGrid
from reportgen.analysis.effects.nesting import compute_nest_codes, list_baseline_pairs
from reportgen.arrays import FloatArray

_CURVE_POINTS = 49
_MAX_POINTS_TESTED = 5_000


def build_effect_rows(grid: ReferenceGrid, names: Sequence[str]) -> FloatArray:
    """Return combinations that are all 0 if the variables `names` have no joint effect on `grid`.

    They are differences along each variable in turn. A nested factor is differenced only within
    its nests. Each equation has its own rows. There are no rows if the grid would be too large.
    """
    predictors = [grid.predictors[name] for name in names]
    axes = [
        p.get_grid_values(2 if p.shape == "linear" and not p.cuts else _CURVE_POINTS)
        for p in predictors
    ]
    if prod(map(len, axes)) > _MAX_POINTS_TESTED:
        return np.zeros((0, len(grid.model.coef)))
    rows = grid.build_rows([dict(zip(names, values, strict=True)) for values in product(*axes)])
    differences = rows.reshape(*map(len, axes), rows.shape[1])
    for axis, predictor in enumerate(predictors):
        if predictor.outer_variables:
            levels, baselines = list_baseline_pairs(compute_nest_codes(predictor, grid.predictors))
            differences = differences.take(levels, axis) - differences.take(baselines, axis)
        else:
            differences = np.diff(differences, axis=axis)
    differences = differences.reshape(-1, rows.shape[1])
    differences[np.abs(differences) <= 1e-14 * np.abs(rows).max(axis=0, initial=0)] = 0
    identity = np.eye(grid.model.design.equation_count)
    return np.asarray(np.kron(identity, differences[differences.any(axis=1)]), float)
