"""The trend and the cycles of a variable that enters the model through sin or cos.

The terms with a sine or cosine of the variable make its cycles, and its other terms its trend. A
period that divides a longer one is a harmonic of that cycle.
"""

import ast
import math

import numpy as np

from reportgen.analysis.effects.engine import CURVE_POINTS, Effects, cache_on_effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray
from reportgen.formula.expressions import Evaluator, Expression
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable, JointTest
from reportgen.models.capabilities import get_limiting_coef

_MIN_OBSERVED_FRACTION = 0.74  # of the longest period; four quarters span 0.75 of a year
_MAX_HARMONIC = 12
_POINTS_PER_CYCLE = 720
_PLOT_POINTS_PER_CYCLE, _MAX_PLOT_POINTS = 12, 1_000


@immutable
class Cycle:
    """A cycle of length `period`, whose first peak and trough in the data are at those values."""

    period: float
    test: JointTest  # of all its terms
    peak: float
    trough: float
    swing: EstimateTable  # the fit at the peak minus the fit at the trough


@immutable
class CyclicEffect:
    """The `cycles` of `predictor`, longest first, and any `trend` beside them."""

    predictor: Predictor
    cycles: list[Cycle]
    trend: EstimateTable | None  # the mean change over the observed range, per longest period
    is_trend_linear: bool


@cache_on_effects
def estimate_cyclic_effects(effects: Effects) -> dict[str, CyclicEffect]:
    """Estimate the trend and cycles of each periodic variable in `effects`, by name."""
    if not effects.has_contrasts:
        return {}
    return {
        predictor.name: _estimate_cyclic_effect(effects, predictor, terms_by_period)
        for predictor in effects.identified_predictors
        if predictor.shape == "curve" and (terms_by_period := _group_terms(effects, predictor))
    }


def count_curve_points(effects: Effects, predictor: Predictor) -> int:
    """Return the number of points that trace the curve in `effects` of `predictor`."""
    if (effect := estimate_cyclic_effects(effects).get(predictor.name)) is None:
        return CURVE_POINTS
    cycle_count = (predictor.high - predictor.low) / effect.cycles[-1].period
    return int(np.clip(_PLOT_POINTS_PER_CYCLE * cycle_count, CURVE_POINTS, _MAX_PLOT_POINTS))


def _group_terms(effects: Effects, predictor: Predictor) -> dict[float, list[int]]:
    """Return the periodic terms of `predictor` by the period of their cycle, longest first.

    The result is empty if a sine has no fixed period or amplitude, or the data span too little.
    """
    terms, term_periods = effects.model.design.formula.terms, {}
    for index in predictor.terms:
        periods = [
            period
            for variable in terms[index].variables
            if predictor.name in variable.expression.columns
            for period in _list_periods(effects, predictor, variable.expression)
        ]
        if all(period is None for period in periods):
            continue
        if len(set(periods)) > 1 or not 0 < (period := periods[0] or 0) < math.inf:
            return {}
        term_periods[index] = period
    groups: dict[float, list[int]] = {}
    for index, period in sorted(term_periods.items(), key=lambda item: -item[1]):
        fundamental = next((longer for longer in groups if _is_harmonic(period, longer)), period)
        groups.setdefault(fundamental, []).append(index)
    spans_cycle = predictor.high - predictor.low >= _MIN_OBSERVED_FRACTION * max(groups, default=0)
    return groups if spans_cycle else {}


def _is_harmonic(period: float, fundamental: float) -> bool:
    order = round(fundamental / period)
    return order <= _MAX_HARMONIC and math.isclose(order * period, fundamental, rel_tol=1e-4)


def _list_periods(
    effects: Effects, predictor: Predictor, expression: Expression
) -> list[float | None]:
    """Return the period of each use of `predictor` in `expression`; None if it is in no sine."""
    if predictor.name not in expression.columns:
        return []
    match expression.node:
        case ast.Call(func=ast.Name(id="sin" | "cos"), args=[argument]):
            return [_measure_period(effects, predictor, expression.get_subexpression(argument))]
        case ast.Name():
            return [None]
    return [
        period
        for node in ast.iter_child_nodes(expression.node)
        if isinstance(node, ast.expr)
        for period in _list_periods(effects, predictor, expression.get_subexpression(node))
    ]


def _measure_period(effects: Effects, predictor: Predictor, angle: Expression) -> float:
    """Return the change in `predictor` that adds 2π to `angle`; NaN unless that is constant."""
    if angle.columns != (predictor.name,):
        return math.nan
    x = predictor.get_grid_values(4)
    column = predictor.build_column(x)
    evaluator = Evaluator(lambda _: column, dict(effects.model.design.transforms))
    rates = np.diff(evaluator.evaluate_numeric(angle)) / np.diff(x)
    if not (rates[0] and np.allclose(rates, rates[0], 1e-6, 0)):
        return math.nan
    return float(f"{2 * math.pi / abs(rates[0]):.9g}")


def _estimate_cyclic_effect(
    effects: Effects, predictor: Predictor, terms_by_period: dict[float, list[int]]
) -> CyclicEffect:
    tests = effects.inference.test_terms(list(terms_by_period.values()))
    cycles = [
        _estimate_cycle(effects, predictor, period, terms, test)
        for (period, terms), test in zip(terms_by_period.items(), tests, strict=True)
    ]
    trend_terms = sorted(set(predictor.terms).difference(*terms_by_period.values()))
    if not trend_terms:
        return CyclicEffect(predictor, cycles, None, is_trend_linear=False)
    rows = _build_term_rows(effects, predictor, trend_terms, predictor.get_grid_values(4))
    steps = np.diff(rows, axis=0)
    cycle_count = (predictor.high - predictor.low) / cycles[0].period
    trend = effects.estimate_rows((rows[-1:] - rows[:1]) / cycle_count)
    return CyclicEffect(predictor, cycles, trend, bool(np.allclose(steps, steps[0], 1e-7, 0)))


def _estimate_cycle(
    effects: Effects, predictor: Predictor, period: float, terms: list[int], test: JointTest
) -> Cycle:
    x = predictor.low + period * np.arange(_POINTS_PER_CYCLE) / _POINTS_PER_CYCLE
    rows = _build_term_rows(effects, predictor, terms, x)
    fit = rows @ get_limiting_coef(effects.model)
    peak, trough = int(np.argmax(fit)), int(np.argmin(fit))
    swing = effects.estimate_rows(rows[[peak]] - rows[[trough]])
    return Cycle(period, test, float(x[peak]), float(x[trough]), swing)


def _build_term_rows(
    effects: Effects, predictor: Predictor, terms: list[int], values: FloatArray
) -> FloatArray:
    """Return the grid's rows at `values` of `predictor`, with 0 in the columns of other terms."""
    rows = effects.grid.build_rows([{predictor.name: value} for value in values])
    columns = [c for index in terms for c in effects.model.design.term_coefficients[index]]
    term_rows = np.zeros_like(rows)
    term_rows[:, columns] = rows[:, columns]
    return term_rows
