"""Splitting of a formula with comma-separated responses into one formula for each."""

import re

from reportgen.errors import ReportError
from reportgen.formula.names import NameResolver, quote_name
from reportgen.formula.scanner import DOT_TOKEN
from reportgen.formula.variables import parse_variable

MAX_RESPONSES = 2_000  # the inputs of all of them are in memory at once
_STRING_OR_DELIMITER = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[][(),]""")


def split_by_response(text: str, names: NameResolver) -> dict[str, str]:
    """Split the formula `text`, whose columns are in `names`, into a formula for each response.

    The result is keyed by response name, and is empty unless there are several responses. A dot
    excludes all of the responses, as in R.
    """
    left, tilde, right = names.encode(text).partition("~")
    segments = _split_top_level_commas(left)
    if not tilde or len(segments) < 2:
        return {}
    if len(segments) > MAX_RESPONSES:
        raise ReportError(
            f"the formula has {len(segments):,} responses, over the limit of {MAX_RESPONSES:,}. "
            "Divide them among several configs."
        )
    used_names = names.find_used_names(left) if DOT_TOKEN in right else ()
    responses = [parse_variable(segment, names) for segment in segments]
    formulas: dict[str, str] = {}
    for segment, response in zip(segments, responses, strict=True):
        if response.name in formulas:
            raise ReportError(f"the response {response.name} is listed twice. Remove one of them.")
        other_responses = (name for name in used_names if name not in response.expression.columns)
        dot = " - ".join((DOT_TOKEN, *map(names.get_placeholder, other_responses)))
        code = f"{segment} ~ {right.strip().replace(DOT_TOKEN, f'({dot})')}"
        formulas[response.name] = names.decode(code, quote_name)
    return formulas


def _split_top_level_commas(code: str) -> list[str]:
    segments, start, depth = [], 0, 0
    for token in _STRING_OR_DELIMITER.finditer(code):
        if token[0] in "([":
            depth += 1
        elif token[0] in ")]":
            depth -= 1
        elif token[0] == "," and not depth:
            segments.append(code[start : token.start()].strip())
            start = token.end()
    return [*segments, code[start:].strip()]
