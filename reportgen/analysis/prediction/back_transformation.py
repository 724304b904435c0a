"""Inversion of the transformations on a formula's left side, outermost first.

For log(y / 1000 + 1) the inverses are exp, subtracting 1 and multiplying by 1000, which gives y.
For log(y / area) only the logarithm can be inverted, which gives y / area.
"""

import ast
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import reduce

import numpy as np
from scipy import special

from reportgen.analysis.effects.scales import Interval
from reportgen.arrays import BoolArray, FloatArray
from reportgen.data.dataset import NumericColumn
from reportgen.formula.expressions import Evaluator, Expression
from reportgen.formula.functions import Rescaling
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel

InverseFunction = Callable[[FloatArray], FloatArray]

# Each inverse is monotonic, and clamps its argument to the range of the forward function.
_INVERSES: dict[str, InverseFunction] = {
    "I": lambda v: v,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda v: 10**v,
    "log1p": np.expm1,
    "exp": lambda v: np.log(np.maximum(v, 0)),
    "sqrt": lambda v: np.maximum(v, 0) ** 2,
}


@immutable
class BackTransform:
    """A function that maps values of the formula's left side to the response's original units."""

    response: FormulaVariable  # the expression that remains after inversion
    inverses: tuple[InverseFunction, ...] = ()
    origin: datetime | None = None  # set if the response is a date

    def __call__(self, values: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            return reduce(lambda result, inverse: inverse(result), self.inverses, values)

    @property
    def is_nonlinear(self) -> bool:
        """Whether the function is nonlinear, so that it maps a mean to a median."""
        low, middle, high = self(np.array([0.25, 0.5, 0.75]))
        return not np.isclose(high - middle, middle - low, rtol=1e-6, atol=0)

    def transform_interval(self, interval: Interval) -> Interval:
        """Back-transform `interval`, with a finite-difference standard error."""
        if not self.inverses:
            return interval
        estimate, low, high = map(self, (interval.estimate, interval.low, interval.high))
        with np.errstate(all="ignore"):
            std_error = np.abs(self(interval.estimate + interval.std_error / 100) - estimate) * 100
        return Interval(estimate, std_error, np.minimum(low, high), np.maximum(low, high))

    def flag_out_of_range(self, values: FloatArray) -> BoolArray:
        """Return a mask of the `values` outside the transformation's range, such as sqrt(y) < 0."""
        transformed = self(values)
        is_constant = transformed == self(values + np.abs(values) / 2)
        is_at_limit = np.isin(transformed, self(np.array([-np.inf, np.inf])))
        return np.asarray(np.isinf(transformed) | (is_constant & is_at_limit & (values != 0)))


def build_back_transform(model: FittedModel) -> BackTransform:
    """Build the back-transformation for the response of `model`.

    Unless the link is the identity, nothing is inverted: probabilities and counts refer to the left
    side as written.
    """
    design = model.design
    response, inverses = design.formula.response, []
    evaluator = Evaluator(design.sample.get_column, dict(design.transforms))
    expression = response.expression
    while not model.scale.has_link and (
        outermost := _invert_outermost_operation(expression, evaluator)
    ):
        operand, inverse = outermost
        expression = expression.get_subexpression(operand)
        inverses.append(inverse)
    if inverses:
        response = replace(response, name=expression.text, expression=expression)
    column = design.sample.dataset.columns.get(expression.column or "")
    origin = column.origin if isinstance(column, NumericColumn) else None
    return BackTransform(response, tuple(inverses), origin)


def _invert_outermost_operation(
    expression: Expression, evaluator: Evaluator
) -> tuple[ast.expr, InverseFunction] | None:
    """Return the operand and inverse of the outermost operation of `expression`, or None."""

    def evaluate_constant(node: ast.expr) -> float | None:
        part = expression.get_subexpression(node)
        return None if part.columns else float(evaluator.evaluate_numeric(part))

    match expression.node:
        case ast.Call(
            func=ast.Name(id="log"),
            args=[ast.BinOp(numerator, ast.Div(), ast.BinOp(minuend, ast.Sub(), subtrahend))],
        ) if ast.dump(numerator) == ast.dump(subtrahend) and (total := evaluate_constant(minuend)):
            return numerator, lambda v: total * special.expit(v)
        case ast.Call(func=ast.Name(id=name), args=[inner]) if name in _INVERSES:
            return inner, _INVERSES[name]
        case ast.Call(args=[inner]) if isinstance(
            rescaling := evaluator.transforms.get(expression.code), Rescaling
        ):
            return inner, lambda v: v * rescaling.scale + rescaling.centre
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            return inner, np.negative
        case ast.BinOp(left=left, op=op, right=right):
            on_right = evaluate_constant(right) is not None
            inner, k = (
                (left, evaluate_constant(right)) if on_right else (right, evaluate_constant(left))
            )
            if k is not None:
                values = evaluator.evaluate_numeric(expression.get_subexpression(inner))
                inverse = _invert_arithmetic(op, k, on_right, bool((values >= 0).all()))
                return (inner, inverse) if inverse else None
    return None


def _invert_arithmetic(
    op: ast.operator, k: float, on_right: bool, is_nonnegative: bool
) -> InverseFunction | None:
    """Return the inverse of `x op k` if `on_right`, otherwise of `k op x`, or None.

    A power or reciprocal of x is invertible only if x `is_nonnegative`.
    """
    match op, on_right:
        case ast.Add(), _:
            return lambda v: v - k
        case ast.Sub(), _:
            return lambda v: v + k if on_right else k - v
        case ast.Mult(), _:
            return lambda v: v / k
        case ast.Div(), True:
            return lambda v: v * k
        case ast.Div(), False if is_nonnegative:
            return lambda v: 1 / np.maximum(v / k, 0)
        case ast.Pow(), True if is_nonnegative:
            return lambda v: np.maximum(v, 0) ** (1 / k)
        case ast.Pow(), False if k > 0:
            return lambda v: np.log(np.maximum(v, 0)) / np.log(k)
    return None
