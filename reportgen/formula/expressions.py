"""Expressions over columns, evaluated by walking an allow-list of AST nodes, never by eval."""

import ast
import operator
from collections.abc import Callable
from dataclasses import field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.data.dataset import CategoricalColumn, Column, NumericColumn, to_categorical
from reportgen.data.types.durations import parse_duration
from reportgen.data.types.number_levels import parse_decimal
from reportgen.errors import ReportError
from reportgen.formula.functions import ELEMENTWISE, STATEFUL_TRANSFORMS, StatefulTransform
from reportgen.formula.identifier_comparison import (
    compare_ids,
    exceeds_float_precision,
    find_matching_levels,
    find_names_compared_as_ids,
    get_literal_text,
    preserve_float_literals,
)
from reportgen.formula.level_matching import find_level
from reportgen.formula.logic import combine_with_and, combine_with_or
from reportgen.formula.names import PLACEHOLDER, NameResolver, normalize_name
from reportgen.immutable import immutable

_ARITHMETIC: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
}
_COMPARISONS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_DAY = timedelta(days=1)


@immutable
class Condition:
    """A boolean result for each row: 1 for true, 0 for false and NaN for unknown."""

    truth: FloatArray


Value = Column | Condition | str


@immutable
class Expression:
    """A parsed expression, whose column names are placeholders that `names` resolves."""

    node: ast.expr
    names: NameResolver

    @classmethod
    def parse(cls, code: str, names: NameResolver) -> "Expression":
        """Parse `code`, which `names` has encoded. Raise `ReportError` if the syntax is invalid."""
        try:
            expression = cls(ast.parse(code.strip(), mode="eval").body, names)
            preserve_float_literals(expression.node, code.strip())
            _ = expression.code
        except SyntaxError:
            text = names.decode(code).strip()[:80]
            raise ReportError(f'cannot read "{text}". Check its operators and brackets.') from None
        except (RecursionError, MemoryError):
            raise ReportError("an expression is too long or too deep. Simplify it.") from None
        return expression

    @cached_property
    def code(self) -> str:
        return ast.unparse(self.node)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.names.find_used_names(self.code)

    @property
    def column(self) -> str | None:
        """The column name if the expression is a bare column, and otherwise None."""
        return self.columns[0] if PLACEHOLDER.fullmatch(self.code) else None

    @property
    def id_columns(self) -> tuple[str, ...]:
        """The columns that are operands of an identifier comparison."""
        return self.names.find_used_names(" ".join(find_names_compared_as_ids(self.node)))

    @property
    def text(self) -> str:
        return self.names.decode(self.code)

    def get_subexpression(self, node: ast.expr) -> "Expression":
        """Return the expression for `node`, with the same name resolver."""
        return Expression(node, self.names)


@immutable
class Evaluator:
    """Evaluates expressions on the columns that `get_column` returns.

    `transforms` caches the fitted state of center(), poly() and the other stateful transforms, so
    that new rows get the same coding. If `is_lenient`, a row outside a transform's domain gives NaN
    instead of an error.
    """

    get_column: Callable[[str], Column]
    transforms: dict[str, StatefulTransform] = field(default_factory=dict)
    is_lenient: bool = False

    def evaluate(self, expression: Expression) -> Value:
        """Evaluate `expression` to a column, a condition or a string literal."""
        with np.errstate(all="ignore"):
            return self._evaluate_node(expression)

    def evaluate_numeric(self, expression: Expression) -> FloatArray:
        """Evaluate `expression` to numbers. Raise `ReportError` if it is not numeric."""
        return to_numeric(self.evaluate(expression), expression)

    def evaluate_condition(self, expression: Expression) -> FloatArray:
        """Evaluate `expression` to 1, 0 or NaN. Raise `ReportError` if it is not a condition."""
        value = self.evaluate(expression)
        if isinstance(value, Condition):
            return value.truth
        if isinstance(value, CategoricalColumn):
            levels = [normalize_name(level) for level in value.levels]
            if set(levels) <= {"true", "false"}:
                return np.array([*(level == "true" for level in levels), np.nan])[value.codes]
        raise ReportError(
            f'"{expression.text}" is not a condition. Write a comparison, as in x > 3.'
        )

    def _evaluate_node(self, expression: Expression) -> Value:
        subexpression = expression.get_subexpression
        match expression.node:
            case ast.Name(id=name) if PLACEHOLDER.fullmatch(name):
                return self.get_column(expression.columns[0])
            case ast.Name(id="pi"):
                return NumericColumn(np.array(np.pi))
            case ast.Constant(value=str() | bool() as label):
                return str(label)
            case ast.Constant(value=int() | float() as number):
                return NumericColumn(np.array(float(str(number))))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Condition(1 - self.evaluate_condition(subexpression(operand)))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                values = self.evaluate_numeric(subexpression(operand))
                return NumericColumn(-values if isinstance(sign, ast.USub) else values)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                return self._evaluate_arithmetic(subexpression(left), op, subexpression(right))
            case ast.BoolOp(op=op, values=operands):
                conditions = [self.evaluate_condition(subexpression(node)) for node in operands]
                combine = combine_with_and if isinstance(op, ast.And) else combine_with_or
                return Condition(combine(conditions))
            case ast.Compare(left=left, ops=ops, comparators=rights):
                comparisons = zip([left, *rights], ops, rights, strict=False)
                results = [
                    self._evaluate_comparison(subexpression(a), op, subexpression(b))
                    for a, op, b in comparisons
                ]
                return Condition(combine_with_and(results))
            case ast.Call(func=ast.Name(id="I"), args=[inner], keywords=[]):
                return self._evaluate_node(subexpression(inner))
            case ast.Call(func=ast.Name(id=name), args=[inner], keywords=[]) if name in ELEMENTWISE:
                return NumericColumn(ELEMENTWISE[name](self.evaluate_numeric(subexpression(inner))))
            case ast.Call(func=ast.Name(id=name), args=[_, *_]) as call if (
                name in STATEFUL_TRANSFORMS
            ):
                return NumericColumn(self._apply_transform(expression, name, call))
        raise ReportError(
            f'"{expression.text}" is not allowed here. Use columns, numbers, arithmetic, '
            "comparisons, and functions of one column such as log(x)."
        )

    def _evaluate_arithmetic(
        self, left: Expression, op: ast.operator, right: Expression
    ) -> NumericColumn:
        a, b = self._evaluate_node(left), self._evaluate_node(right)
        result = _ARITHMETIC[type(op)](_to_numeric_vector(a, left), _to_numeric_vector(b, right))
        return NumericColumn(
            result + _compute_origin_difference(a, b) if isinstance(op, ast.Sub) else result
        )

    def _evaluate_comparison(
        self, left: Expression, op: ast.cmpop, right: Expression
    ) -> FloatArray:
        if isinstance(op, ast.In | ast.NotIn):
            items = (
                right.node.elts if isinstance(right.node, ast.List | ast.Tuple) else [right.node]
            )
            candidates = map(right.get_subexpression, items)
            matches = [self._evaluate_comparison(left, ast.Eq(), item) for item in candidates]
            is_member = combine_with_or(matches)
            return np.asarray(is_member if isinstance(op, ast.In) else 1 - is_member)
        a, b = self._evaluate_node(left), self._evaluate_node(right)
        compare = _COMPARISONS[type(op)]
        if (
            isinstance(op, ast.Eq | ast.NotEq)
            and (is_equal := _compare_labels(a, left, b, right)) is not None
        ):
            for side in (a, b):
                if isinstance(side, Column):
                    is_equal = np.where(side.missing, np.nan, is_equal)
            return is_equal if isinstance(op, ast.Eq) else 1 - is_equal
        for column, other, predicate in (
            (a, right, compare),
            (b, left, lambda x, y: compare(y, x)),
        ):
            ids, number = _get_id_labels(column), parse_decimal(get_literal_text(other.node) or "")
            if (
                ids
                and ids.level_values is not None
                and number
                and exceeds_float_precision(other.node)
            ):
                return compare_ids(ids, predicate, number)
        x, y = _to_common_scale(a, left, b, right), _to_common_scale(b, right, a, left)
        if origin_difference := _compute_origin_difference(a, b):
            x, y = np.round(x + origin_difference, 8), np.round(y, 8)
        if any(isinstance(side, NumericColumn) and side.is_float32 for side in (a, b)):
            # Compare at float32 precision, in which 0.1 is stored as 0.10000000149.
            x, y = (side.astype(np.float32).astype(float) for side in (x, y))
        return np.where(np.isnan(x) | np.isnan(y), np.nan, compare(x, y))

    def _apply_transform(self, expression: Expression, name: str, call: ast.Call) -> FloatArray:
        inner = expression.get_subexpression(call.args[0])
        x = _to_numeric_vector(self._evaluate_node(inner), inner)
        if self.is_lenient:
            return self.transforms[expression.code](np.where(np.isfinite(x), x, np.nan))
        # A non-finite row gives NaN: unknown in a condition, and an error in a model term.
        is_finite = np.isfinite(x)
        if not is_finite.any():
            return x
        x = x if is_finite.all() else x[is_finite]
        try:
            if expression.code not in self.transforms:
                options = {str(k.arg): ast.literal_eval(k.value) for k in call.keywords}
                arguments = map(ast.literal_eval, call.args[1:])
                self.transforms[expression.code] = STATEFUL_TRANSFORMS[name](
                    x, *arguments, **options
                )
            transformed = self.transforms[expression.code](x)
        except (ValueError, TypeError, IndexError) as error:
            problem = "check its arguments" if isinstance(error, TypeError) else error
            raise ReportError(f"{expression.text} cannot be computed: {problem}.") from None
        if name == "bs" and np.isnan(transformed).any():
            raise ReportError(
                f"{expression.text} is not defined outside the range of the fitted rows. "
                "Use cr(), which extrapolates linearly, or widen lower_bound and upper_bound."
            )
        if is_finite.all():
            return transformed
        padded = np.full((len(is_finite), *transformed.shape[1:]), np.nan)
        padded[is_finite] = transformed
        return padded


def to_numeric(value: Value, expression: Expression) -> FloatArray:
    """Return `value` as numbers, or raise a `ReportError` that names `expression`."""
    match value:
        case NumericColumn():
            return value.values
        case Condition():
            return value.truth
        case CategoricalColumn(level_values=np.ndarray() as numbers):
            return np.append(numbers, np.nan)[value.codes]
        case CategoricalColumn(levels=levels) if levels:
            raise ReportError(
                f'"{expression.text}" holds categories such as "{levels[0]}", and a number is '
                "needed here. Choose a numeric column."
            )
    raise ReportError(f"{expression.text} is text, and a number is needed here. Remove the quotes.")


def _get_id_labels(value: Value) -> CategoricalColumn | None:
    if isinstance(value, NumericColumn):
        return value.labels
    return value if isinstance(value, CategoricalColumn) else None


def _compare_labels(a: Value, left: Expression, b: Value, right: Expression) -> FloatArray | None:
    """Return 1 where `a` and `b` have the same level or id, or None if they compare as numbers."""
    both_columns = left.columns and right.columns
    if both_columns and type(a) is type(b) and (_get_id_labels(a) or _get_id_labels(b)):
        sides = (to_categorical(side) for side in (a, b) if isinstance(side, Column))
        first, second = (np.array([*side.levels, None], object)[side.codes] for side in sides)
        return np.asarray(first == second, float)
    for column, column_expression, other, other_expression in (
        (a, left, b, right),
        (b, right, a, left),
    ):
        label = get_literal_text(other_expression.node)
        if label is None and isinstance(other, NumericColumn) and other.values.ndim == 0:
            label = repr(float(other.values))
        if label is not None and (ids := _get_id_labels(column)):
            if ids is column:
                code = find_level(ids.levels, label, column_expression.text)
                return np.asarray(ids.codes == code, float)
            return np.isin(ids.codes, find_matching_levels(ids.levels, label)).astype(float)
    return None


def _to_numeric_vector(value: Value, expression: Expression) -> FloatArray:
    values = to_numeric(value, expression)
    if values.ndim > 1:
        raise ReportError(f"{expression.text} has several columns. Write it as a term by itself.")
    return values


def _get_date_origin(value: Value) -> datetime | None:
    return value.origin if isinstance(value, NumericColumn) else None


def _compute_origin_difference(a: Value, b: Value) -> float:
    """Return the days from the date origin of `b` to that of `a`, or 0 unless both are dates.

    Each date column counts days from its own origin.
    """
    first, second = _get_date_origin(a), _get_date_origin(b)
    return (first - second) / _DAY if first and second else 0.0


def _to_common_scale(
    value: Value, expression: Expression, other: Value, other_expression: Expression
) -> FloatArray:
    is_time = isinstance(other, NumericColumn) and other.is_duration and isinstance(value, str)
    if is_time and not np.isnan(seconds := parse_duration(str(value))):
        return np.array(seconds)
    origin = _get_date_origin(other)
    if origin is None or _get_date_origin(value):
        return _to_numeric_vector(value, expression)
    try:
        date = datetime.fromisoformat(value if isinstance(value, str) else "")
    except ValueError:
        raise ReportError(
            f"{other_expression.text} holds dates. Compare it with a date in quotes, "
            "such as '2024-03-01'."
        ) from None
    return np.array((date.replace(tzinfo=None) - origin) / _DAY)
