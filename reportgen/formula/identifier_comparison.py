"""Exact comparison of numeric identifiers, by their digits and never by their float values."""

import ast
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, Self

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.data.dataset import CategoricalColumn
from reportgen.data.raw_column import MAX_EXACT_INTEGER
from reportgen.data.types.number_levels import parse_decimal

_EQUALITIES = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)


class FloatLiteral(float):
    """A float whose repr is its source text, so that the id 1.10 does not become 1.1."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.text,)

    def __repr__(self) -> str:
        return self.text


def _find_id_operands(tree: ast.expr) -> list[ast.expr]:
    """Return the operands of equality tests and of comparisons that exceed float precision."""
    operands = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            is_equality = any(isinstance(op, _EQUALITIES) for op in node.ops)
            if is_equality or any(map(exceeds_float_precision, sides)):
                operands += [item for side in sides for item in getattr(side, "elts", [side])]
    return operands


def preserve_float_literals(tree: ast.expr, code: str) -> None:
    """Replace each float id operand in `tree` with a `FloatLiteral` of its text in `code`."""
    for node in _find_id_operands(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, float):
            node.value = FloatLiteral(ast.get_source_segment(code, node) or repr(node.value))


def find_names_compared_as_ids(tree: ast.expr) -> list[str]:
    """Return the names in `tree` that are operands of an identifier comparison."""
    return [node.id for node in _find_id_operands(tree) if isinstance(node, ast.Name)]


def get_literal_text(node: ast.expr) -> str | None:
    """Return the text of `node`, or None if it is not a number, string or boolean literal."""
    match node:
        case ast.Constant(value=str() | bool() as label):
            return str(label)
        case ast.Constant(value=int() | float() as number):
            return repr(number)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return f"-{number!r}"
    return None


def exceeds_float_precision(node: ast.expr) -> bool:
    """Return whether `node` is a numeric literal beyond the integers that a float holds exactly."""
    number = parse_decimal(get_literal_text(node) or "")
    return number is not None and abs(number) >= MAX_EXACT_INTEGER


def find_matching_levels(levels: Sequence[str], label: str) -> list[int]:
    """Return the indices of the `levels` that match `label`, as text or else as a number.

    A plain integer always matches as a number, so 1 also matches 01.
    """
    if label in levels and not re.fullmatch(r"-?(0|[1-9][0-9]*)", label):
        return [levels.index(label)]
    number = parse_decimal(label)
    return [
        index
        for index, level in enumerate(levels)
        if number is not None and parse_decimal(level) == number
    ]


def compare_ids(
    ids: CategoricalColumn, compare: Callable[[Any, Any], Any], number: Decimal
) -> FloatArray:
    """Return `compare`(id, `number`) for each row of `ids` as 1 or 0, with NaN for a missing id."""
    assert ids.level_values is not None
    level_pairs = zip(ids.levels, ids.level_values.tolist(), strict=True)
    results = [
        compare(parse_decimal(level) or Decimal(value), number) for level, value in level_pairs
    ]
    return np.array([*results, np.nan], float)[ids.codes]
