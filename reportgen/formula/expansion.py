"""Expansion of a formula's operators into terms, in written order.

patsy parses the operators. Its evaluator would reorder terms, drop a bare x**2 and pass each term
to eval, so the parse tree is expanded here.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from patsy import PatsyError
from patsy.parse_formula import parse_formula as parse_tree

from reportgen.errors import ReportError
from reportgen.formula.names import NameResolver
from reportgen.formula.scanner import DOT_TOKEN
from reportgen.formula.terms import Term
from reportgen.formula.variables import FormulaVariable, parse_variable

MAX_TERMS = 2_000
MAX_INTERACTION_ORDER = 8
_Keys = tuple[str, ...]  # a term, as the keys of its variables


class TermExpander:
    """Expands patsy's parse tree of the right side of a formula into terms."""

    def __init__(self, names: NameResolver, code: str, dot_columns: Iterable[str]) -> None:
        self.names = names
        self.code = code.strip()
        self.dot_columns = dot_columns
        self.variables: dict[str, FormulaVariable] = {}
        self.intercept = True
        self.notices: list[str] = []

    def expand_terms(self) -> tuple[Term, ...]:
        """Return the terms, and set `intercept` and `notices`."""
        try:
            sides = parse_tree(self.code).args
            if len(sides) > 1:
                raise ReportError("a formula has one ~. Remove the others.")
            expanded = self._expand_node(sides[0])
        except PatsyError as error:
            raise ReportError(f"cannot read the formula: {error.message}. Check it.") from None
        except RecursionError:
            raise ReportError("the formula is too deep. Simplify it.") from None
        return tuple(
            Term(tuple(self.variables[key] for key in keys)) for keys in sort_terms(expanded)
        )

    def _expand_node(self, node: Any) -> list[_Keys]:
        match node.type, node.args:
            case (("+" | "-"), _) | (("ZERO" | "ONE"), _):
                return self._expand_sum(node)
            case "PYTHON_EXPR", _ if node.token.extra == DOT_TOKEN:
                return deduplicate_terms(
                    self._add_variable(self.names.get_placeholder(name))
                    for name in self.dot_columns
                )
            case "PYTHON_EXPR", _:
                return [self._add_variable(self._get_code(node))]
            case "**", [base, exponent]:
                return self._expand_power(node, base, exponent)
            case ((":" | "*" | "/") as operator, [left, right]):
                a, b = self._expand_operand(left, node), self._expand_operand(right, node)
                if operator == "/":
                    # Nesting: (a1 + a2) / b is a1 + a2 + a1:a2:b.
                    parent = tuple(dict.fromkeys(key for keys in a for key in keys))
                    return deduplicate_terms([*a, *_cross_terms([parent], b)])
                if len(a) == 1 and a == b:
                    name = self._get_text(left)
                    raise ReportError(
                        f"{name} is crossed with itself. For a square write {name}^2."
                    )
                crossed = _cross_terms(a, b)
                return crossed if operator == ":" else deduplicate_terms([*a, *b, *crossed])
        raise self._build_term_error(node)

    def _expand_sum(self, node: Any) -> list[_Keys]:
        """Expand a chain of + and - iteratively, because it may have thousands of operands."""
        chain = []
        while node is not None and node.type in ("+", "-"):
            chain.append((node.type == "+", node.args[-1]))
            node = node.args[0] if len(node.args) == 2 else None
        terms: dict[frozenset[str], _Keys] = {}
        for is_added, operand in ([(True, node)] if node else []) + chain[::-1]:
            if operand.type in ("ZERO", "ONE", "NUMBER") and float(operand.token.extra) in (0, 1):
                self.intercept = is_added == bool(float(operand.token.extra))
                continue
            for keys in self._expand_node(operand):
                if is_added:
                    terms.setdefault(frozenset(keys), keys)
                elif not terms.pop(frozenset(keys), None):
                    self.notices.append(
                        f"The formula takes away {self._get_text(operand)}, which was not among "
                        "its terms, so that has no effect. Write a difference as I(a - b)."
                    )
            _check_term_count(len(terms))
        return list(terms.values())

    def _expand_power(self, node: Any, base: Any, exponent: Any) -> list[_Keys]:
        terms = self._expand_operand(base, node)
        power = self._get_code(exponent).replace(" ", "")
        if base.type == "PYTHON_EXPR" and base.token.extra != DOT_TOKEN:
            is_unary = len(exponent.args) == 1 and not exponent.args[0].args
            if exponent.args and not is_unary:
                raise self._build_term_error(node)
            variable = parse_variable(f"({self._get_code(base)})**{power}", self.names)
            name = f"{self._get_text(base)}^{self._get_text(exponent)}"
            return [self._register_variable(replace(variable, name=name))]
        if len(terms) == 1 or not power.isdigit() or int(power) < 1:
            raise self._build_term_error(node)
        crossed = terms
        for _ in range(min(int(power), len(terms)) - 1):
            crossed = deduplicate_terms([*crossed, *_cross_terms(crossed, terms)])
        return crossed

    def _expand_operand(self, node: Any, parent: Any) -> list[_Keys]:
        if node.type in ("ZERO", "ONE", "NUMBER") or not (terms := self._expand_node(node)):
            raise self._build_term_error(parent)
        return terms

    def _add_variable(self, code: str) -> _Keys:
        return self._register_variable(parse_variable(code, self.names))

    def _register_variable(self, variable: FormulaVariable) -> _Keys:
        self.variables[variable.key] = self.variables.get(variable.key, variable).merge(variable)
        return (variable.key,)

    def _get_code(self, node: Any) -> str:
        return self.code[node.origin.start : node.origin.end]

    def _get_text(self, node: Any) -> str:
        return self.names.decode(self._get_code(node))

    def _build_term_error(self, node: Any) -> ReportError:
        text = self._get_text(node)
        return ReportError(
            f'"{text}" is not a model term. Put arithmetic in I(), as in I(x / 100).'
        )


def _check_term_count(term_count: int) -> None:
    if term_count > MAX_TERMS:
        raise ReportError(
            f"the formula expands to more than the limit of {MAX_TERMS:,} terms. Use fewer."
        )


def deduplicate_terms(terms: Iterable[_Keys]) -> list[_Keys]:
    """Return `terms` without any whose variables are those of an earlier one."""
    unique: dict[frozenset[str], _Keys] = {}
    for keys in terms:
        if len(keys) > MAX_INTERACTION_ORDER:
            raise ReportError(f"an interaction may join at most {MAX_INTERACTION_ORDER} variables.")
        unique.setdefault(frozenset(keys), keys)
        _check_term_count(len(unique))
    return list(unique.values())


def _cross_terms(left: list[_Keys], right: list[_Keys]) -> list[_Keys]:
    return deduplicate_terms(tuple(dict.fromkeys(a + b)) for a in left for b in right)


def sort_terms(terms: list[_Keys]) -> list[_Keys]:
    """Return `terms` in source order, but with each interaction after its lower-order terms."""
    sets = [frozenset(keys) for keys in terms]

    def get_sort_key(i: int) -> tuple[int, int]:
        lower = (j for j in range(i, len(sets)) if sets[j] <= sets[i])
        return (max(lower) if len(sets[i]) > 1 else i), len(sets[i])

    return [terms[i] for i in sorted(range(len(terms)), key=get_sort_key)]
