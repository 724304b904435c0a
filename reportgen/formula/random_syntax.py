"""Separation of lme4's random terms, such as (1 + x | g), from the rest of an encoded formula."""

import re
from collections.abc import Iterator

from reportgen.errors import ReportError
from reportgen.formula.names import NameResolver
from reportgen.formula.scanner import CORRELATED_BAR_TOKEN, UNCORRELATED_BAR_TOKEN
from reportgen.immutable import immutable

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BAR = re.compile(rf"{_STRING}|({CORRELATED_BAR_TOKEN}|{UNCORRELATED_BAR_TOKEN})")
_CONDITION_OPERATOR = re.compile(r"[<>]|[=!]=|\b(?:and|or|not|in)\b")


@immutable
class RandomTermCode:
    """The encoded text on each side of a random term's bar."""

    effects: str
    groups: str
    is_correlated: bool


def split_random_terms(code: str, names: NameResolver) -> tuple[str, list[RandomTermCode]]:
    """Return the right side `code` without its random terms, and those terms.

    Brackets that hold a comparison, as (a > 1 | b > 1) does, are a condition: their bar is "or".
    `names` decodes the text for error messages.
    """
    terms = []
    for start, stop in reversed(list(_iter_outer_brackets(code))):
        before, inner, after = code[:start], code[start + 1 : stop - 1], code[stop:]
        if not (bars := [match for match in _BAR.finditer(inner) if match[1]]):
            continue
        if _CONDITION_OPERATOR.search(_remove_brackets(inner)):
            condition = _BAR.sub(lambda match: " or " if match[1] else match[0], inner)
            code = f"{before}({condition}){after}"
            continue
        before, after = before.rstrip(), after.lstrip()
        if len(bars) > 1 or before[-1:] not in ("", "+") or after[:1] not in ("", "+", "-"):
            raise ReportError(
                f"({names.decode(inner)}) is not a valid random term. A random term has one bar "
                'and is joined to the others with +, as in y ~ x + (1 | g). For "or", write '
                "I(a | b)."
            )
        (bar,) = bars
        is_correlated = bar[1] == CORRELATED_BAR_TOKEN
        terms.append(RandomTermCode(inner[: bar.start()], inner[bar.end() :], is_correlated))
        code = before.removesuffix("+") + (after if before else after.removeprefix("+"))
    return code.strip() or "1", terms[::-1]


def _iter_outer_brackets(code: str) -> Iterator[tuple[int, int]]:
    """Yield the start and stop offsets of each pair of parentheses that no other encloses."""
    depth = start = 0
    for match in re.finditer(rf"{_STRING}|[()]", code):
        if match[0] == "(":
            start = start if depth else match.start()
            depth += 1
        elif match[0] == ")":
            depth -= 1
            if not depth:
                yield start, match.end()


def _remove_brackets(code: str) -> str:
    for start, stop in reversed(list(_iter_outer_brackets(code))):
        code = code[:start] + code[stop:]
    return code
