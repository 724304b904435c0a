"""Parsing of a linear hypothesis, such as 2*x - g[b] = 1, into weights on the coefficients."""

import ast
from functools import reduce
from itertools import product

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.errors import ReportError
from reportgen.formula.coding import ModelColumn
from reportgen.formula.design import Design
from reportgen.formula.expressions import Expression
from reportgen.formula.names import PLACEHOLDER, NameResolver


def parse_hypothesis(text: str, design: Design) -> tuple[FloatArray, float]:
    """Parse the equation `text` over the coefficients of `design`.

    Return the weights and the constant of its left side minus its right side.
    """
    coefficients, implied = design.coefficient_names, _find_implied_coefficients(design)
    names = NameResolver([*coefficients, *implied], noun="coefficient")
    expression = Expression.parse(names.encode(text), names)

    def evaluate_linear_form(node: ast.expr) -> FloatArray:
        """Return the coefficient weights of `node`, followed by its constant."""
        form = np.zeros(len(coefficients) + 1)
        match node:
            case ast.Name(id=name) if PLACEHOLDER.fullmatch(name):
                (coefficient_name,) = names.find_used_names(name)
                if coefficient_name in coefficients:
                    form[coefficients.index(coefficient_name)] = 1
                else:
                    start, weights = implied[coefficient_name]
                    form[start : start + len(weights)] = weights
                return form
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                form[-1] = float(str(number))  # via str, a huge integer gives inf and no error
                return form
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                a = evaluate_linear_form(operand)
                return -a if isinstance(sign, ast.USub) else a
            case ast.BinOp(left=left, op=op, right=right):
                a, b = evaluate_linear_form(left), evaluate_linear_form(right)
                a_is_number, b_is_number = not a[:-1].any(), not b[:-1].any()
                if isinstance(op, ast.Add | ast.Sub):
                    return a + b if isinstance(op, ast.Add) else a - b
                if isinstance(op, ast.Mult) and (a_is_number or b_is_number):
                    return np.asarray(a[-1] * b if a_is_number else b[-1] * a)
                if isinstance(op, ast.Div) and b_is_number and b[-1]:
                    return np.asarray(a / b[-1])
        raise ReportError(
            f'"{expression.get_subexpression(node).text}" is not allowed: a hypothesis is linear '
            "in the coefficients, as in 2*x - z = 1."
        )

    match expression.node:
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
            with np.errstate(all="ignore"):
                difference = evaluate_linear_form(left) - evaluate_linear_form(right)
            if difference[:-1].any() and np.isfinite(difference).all():
                return difference[:-1], float(difference[-1])
    raise ReportError(f'"{text}" must be one equation in the coefficients, as in x = 0.5.')


def _find_implied_coefficients(design: Design) -> dict[str, tuple[int, FloatArray]]:
    """Return the coefficients of levels that have no column, each as a start index and weights.

    A reference level's coefficient is 0. Under sum coding the omitted level's coefficient is minus
    the sum of the others.
    """
    implied, start = {}, int(design.formula.intercept)
    for term, components in design.coding.products:
        options = []
        for component in components:
            factor = design.factors.get(component.variable.key)
            labels = factor.levels if factor else component.suffixes
            coding = np.eye(len(labels)) if component.contrasts is None else component.contrasts.T
            options.append([(component, label, coding[i]) for i, label in enumerate(labels)])
        for combination in product(*options):
            if any(label not in component.suffixes for component, label, _ in combination):
                parts = tuple((component.variable, label) for component, label, _ in combination)
                weights = reduce(np.kron, [row for *_, row in combination[::-1]])
                implied[ModelColumn(term, parts).name] = start, weights
        start += int(np.prod([len(component.suffixes) for component in components]))
    equations = enumerate(design.equations)
    return {
        f"{outcome}:{name}": (k * design.matrix_width + offset, weights)
        for k, outcome in equations
        for name, (offset, weights) in implied.items()
    } or implied
