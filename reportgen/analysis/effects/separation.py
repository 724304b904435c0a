"""Predictions of a model with separation, in the limit as its infinite coefficients diverge."""

from collections.abc import Collection

import numpy as np

from reportgen.analysis.effects.grid import ReferenceGrid
from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import get_limiting_coef, get_separated_mask
from reportgen.models.mean_function import MeanFunction

_DIVERGENCE_FACTOR = 30.0
_INFINITE_ETA = 100.0  # a linear predictor of greater magnitude counts as infinite


def compute_divergent_coef(model: FittedModel) -> FloatArray:
    """Return finite coefficients of `model` that give each separated row an extreme η.

    The optimiser stops at an arbitrary η, so the direction in which it diverged is extrapolated.
    """
    coef = get_limiting_coef(model).copy()
    if indices := model.parameters.nonfinite_indices:
        finite_coef = model.linear_map.evaluate(np.eye(len(coef))[indices])
        coef[indices] += _DIVERGENCE_FACTOR * (coef[indices] - finite_coef)
    return coef


@immutable
class LimitingMeanFunction(MeanFunction):
    """`function`, with its limits at an infinite η. A limit that is not identified is NaN."""

    function: MeanFunction
    has_lower_limit: bool
    has_upper_limit: bool

    def evaluate(self, eta: FloatArray, order: int = 0) -> FloatArray:
        """Return the derivative of `order` at `eta`. The limits are 0 or 1, and have no slope."""
        values = self.function.evaluate(eta, order)
        limits = np.zeros_like(values) if order else values.round()
        limits[~np.where(eta < 0, self.has_lower_limit, self.has_upper_limit)] = np.nan
        return np.where(np.abs(eta) > _INFINITE_ETA, limits, values)

    def compute_auxiliary_gradients(self, eta: FloatArray, order: int = 0) -> FloatArray:
        """Return the gradients of `function` for `order`, which are 0 where `eta` is infinite."""
        gradients = self.function.compute_auxiliary_gradients(eta, order)
        return np.where(np.abs(eta) > _INFINITE_ETA, 0, gradients)


def add_separation_limits(
    function: MeanFunction, grid: ReferenceGrid, changed_terms: Collection[int]
) -> MeanFunction:
    """Return `function` with the limits that hold for rows in which `changed_terms` are altered.

    A level with no events predicts none in any row. Such a limit is not identified if it depends
    on the relative rates at which coefficients diverge, or on an aliased coefficient.
    """
    model, parameters = grid.model, grid.model.parameters
    if not parameters.nonfinite_indices:
        return function
    terms, term_coefficients = model.design.formula.terms, model.design.term_coefficients
    has_events = model.design.y[get_separated_mask(model)] > 0
    has_lower_limit, has_upper_limit = not has_events.all(), bool(has_events.any())
    divergent_terms = {i for i in range(len(terms)) if parameters.has_nonfinite_estimate([i])}
    is_identified = True
    if divergent_terms.intersection(changed_terms):
        aliased = set(parameters.aliased_indices)
        is_identified = all(aliased.isdisjoint(term_coefficients[i]) for i in changed_terms)
        if has_lower_limit and has_upper_limit:
            shapes = {grid.predictors[n].shape for i in divergent_terms for n in terms[i].columns}
            is_identified &= divergent_terms <= {*changed_terms} and shapes <= {"factor", "binary"}
    return LimitingMeanFunction(
        function, has_lower_limit and is_identified, has_upper_limit and is_identified
    )
