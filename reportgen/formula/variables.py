"""Formula variables, of which terms are products: a column, or one expression such as log(x)."""

import ast
import copy
import re
from collections.abc import Callable
from dataclasses import replace

from reportgen.errors import ReportError
from reportgen.formatting import format_superscript
from reportgen.formula.expressions import Expression
from reportgen.formula.functions import STATEFUL_TRANSFORMS
from reportgen.formula.names import NameResolver, quote_name
from reportgen.immutable import immutable

# A regex prefix that captures string literals first, so that later alternatives skip them.
_OUTSIDE_STRINGS = r"""('[^']*'|"[^"]*")|"""
_OPERATOR_SYMBOLS = {
    " * ": " × ",
    " - ": " − ",
    " ** ": "^",
    " >= ": " ≥ ",
    " <= ": " ≤ ",
    " != ": " ≠ ",
    " == ": " = ",
    " / ": "/",
}


@immutable
class FactorOptions:
    """The options given in C()."""

    sum_coded: bool = False
    reference: str | None = None
    levels: tuple[str, ...] = ()


class _TransformStripper(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Replace `node` with its first argument if it calls a stateful transform."""
        is_stateful = isinstance(node.func, ast.Name) and node.func.id in STATEFUL_TRANSFORMS
        return self.visit(node.args[0]) if is_stateful else self.generic_visit(node)


@immutable
class FormulaVariable:
    """A column or expression in a formula. R calls it a variable, and patsy a factor."""

    name: str  # as written, without quoting
    expression: Expression
    factor: FactorOptions | None = None

    @property
    def key(self) -> str:
        """The canonical code, which is equal for g and C(g), and for x^2 and I(x**2)."""
        return self.expression.code

    @property
    def power(self) -> tuple[str, int]:
        """The key of the base and the integer exponent: (x, 3) for x^3, and (x, 1) for x."""
        match self.expression.node:
            case ast.BinOp(left=base, op=ast.Pow(), right=ast.Constant(value=int(power))) if power:
                return ast.unparse(base), power
        return self.key, 1

    @property
    def call(self) -> tuple[str, Expression] | None:
        """The function name and first argument, or None if the variable is not a call."""
        match self.expression.node:
            case ast.Call(func=ast.Name(id=function), args=[argument, *_]):
                return function, self.expression.get_subexpression(argument)
        return None

    def format_label(self, get_column_label: Callable[[str], str]) -> str:
        """Return the display label, with mathematical symbols and `get_column_label` applied."""

        def format_operator(match: re.Match[str]) -> str:
            string_literal, exponent = match[1], match[2]
            if string_literal:
                return string_literal
            return format_superscript(int(exponent)) if exponent else _OPERATOR_SYMBOLS[match[0]]

        def format_column(column: str) -> str:
            label = get_column_label(column)
            is_operand = isinstance(self.expression.node, ast.BinOp)
            return f"({label})" if is_operand and re.search(r"[ /+-]", label) else label

        operators = "|".join(map(re.escape, _OPERATOR_SYMBOLS))
        code = re.sub(
            rf"{_OUTSIDE_STRINGS} \*\* (\d+)(?![\d.])|{operators}", format_operator, self.key
        )
        return self.expression.names.decode(code, format_column)

    @property
    def without_stateful_transforms(self) -> "FormulaVariable":
        """The variable with its stateful transforms removed: x for center(x) or cr(x, df=3)."""

        node = _TransformStripper().visit(copy.deepcopy(self.expression.node))
        return replace(self, expression=self.expression.get_subexpression(node))

    @property
    def needs_parentheses(self) -> bool:
        """Whether the expression needs parentheses after a multiplication sign."""
        match self.expression.node:
            case ast.BinOp(op=op):
                return isinstance(op, ast.Add | ast.Sub | ast.Mod)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp():
                return True
        return False

    @property
    def name_with_coding(self) -> str:
        """The name, wrapped in C() if the formula declares it a factor."""
        if self.factor is None:
            return self.name
        return f"C({self.name}, Sum)" if self.factor.sum_coded else f"C({self.name})"

    @property
    def term_text(self) -> str:
        """`formula_text`, inside C() or I() where a term needs that."""
        if self.factor:
            return f"C({self.formula_text})"
        is_operand = self.expression.column or self.call
        return self.formula_text if is_operand else f"I({self.formula_text})"

    @property
    def formula_text(self) -> str:
        """The expression as valid formula text, with column names quoted and without C()."""
        return self.expression.names.decode(self.key, quote_name)

    def merge(self, other: "FormulaVariable") -> "FormulaVariable":
        """Merge with `other`, which has the same key, keeping the C() options of either."""
        options = {self.factor, other.factor} - {None, FactorOptions()}
        if len(options) > 1:
            raise ReportError(f"{self.name} is coded in two ways. Give C() its options once.")
        return replace(self, factor=options.pop() if options else self.factor or other.factor)


def parse_variable(code: str, names: NameResolver) -> FormulaVariable:
    """Parse `code`, which `names` has encoded, and unwrap an outer C() or I()."""
    parsed = Expression.parse(code, names)
    node, name, factor = parsed.node, names.decode(code).strip(), None
    match node:
        case ast.Call(func=ast.Name(id="C"), args=[inner, *_]):
            name = parsed.get_subexpression(inner).text
            factor = _parse_factor_options(parsed, node)
            node = inner
    match node:
        case ast.Call(func=ast.Name(id="I"), args=[inner], keywords=[]):
            node = inner
    expression = parsed if node is parsed.node else parsed.get_subexpression(node)
    if not expression.columns:
        raise ReportError(f'"{name}" uses no column. Remove it.')
    return FormulaVariable(expression.column or name, expression, factor)


def _parse_factor_options(expression: Expression, call: ast.Call) -> FactorOptions:
    options = FactorOptions()
    positional = [(None, argument) for argument in call.args[1:]]
    keywords = [(argument.arg, argument.value) for argument in call.keywords]
    for keyword, node in [*positional, *keywords]:
        match keyword, node:
            case "levels", (ast.List(elts=items) | ast.Tuple(elts=items)):
                options = replace(options, levels=tuple(_parse_level(expression, i) for i in items))
            case ((None | "contrast"), ast.Name(id="Treatment" | "Sum" as coding)):
                options = replace(options, sum_coded=coding == "Sum")
            case ((None | "contrast"), ast.Call(func=ast.Name(id="Treatment" | "Sum" as coding))):
                arguments = [*node.args, *(k.value for k in node.keywords)]
                reference = _parse_level(expression, arguments[0]) if arguments else None
                options = replace(options, sum_coded=coding == "Sum", reference=reference)
            case _:
                raise ReportError(
                    f'"{expression.get_subexpression(node).text}" is not allowed in C(). '
                    "It takes Treatment('level'), Sum and levels=[...]."
                )
    return options


def _parse_level(expression: Expression, node: ast.expr) -> str:
    try:
        value = ast.literal_eval(node)
    except ValueError:
        raise ReportError(f"in {expression.text}, put each level in quotes.") from None
    return str(value)
