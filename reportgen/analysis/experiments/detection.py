"""The inexpensive test that a model's predictors could be the factors of a designed experiment."""

import numpy as np

from reportgen.models.base import FittedModel
from reportgen.models.qr_model import HasSumsOfSquares

MAX_LEVELS = 5
_MAX_RUNS, _MAX_COLUMNS = 5_000, 300


def has_planned_levels(model: FittedModel) -> bool:
    """Return whether each number in `model` has few levels, with its extremes equally frequent.

    One run of any design may be lost. A model of only factors and 0/1 indicators qualifies only if
    it is saturated.
    """
    design, formula = model.design, model.design.formula
    is_small = model.n <= _MAX_RUNS and design.width <= _MAX_COLUMNS
    is_plain = formula.intercept and not formula.absorbed and len(formula.predictor_columns) > 1
    if not (isinstance(model, HasSumsOfSquares) and is_small and is_plain):
        return False
    numbers = [name for name in formula.predictor_columns if not design.is_factor_column(name)]
    has_quantity = False
    for name in numbers:
        levels, counts = np.unique(design.sample.get_numeric_values(name), return_counts=True)
        has_quantity |= not np.array_equal(levels, [0, 1])
        if len(counts) > MAX_LEVELS or abs(counts[0] - counts[-1]) > max(1, counts[0] / 10):
            return False
    return has_quantity or not model.df_residual
