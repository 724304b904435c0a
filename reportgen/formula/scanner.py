"""The tokenizer that encodes a formula, with a placeholder for each column name."""

import ast
import re
from typing import TYPE_CHECKING

from reportgen.errors import ReportError, format_suggestion
from reportgen.formatting import format_list
from reportgen.formula.functions import (
    FUNCTION_NAMES,
    R_SYNONYMS,
    SUGGESTED_REPLACEMENTS,
)
from reportgen.formula.time_terms import (
    TIME_CALL,
    TIME_FUNCTIONS,
    find_closing_bracket,
)

if TYPE_CHECKING:
    from reportgen.formula.names import NameResolver

MAX_TEXT_LENGTH = 100_000
MAX_BRACKET_DEPTH = 30
DOT_TOKEN = "_every_"
BAR_TOKEN = "_bar_"  # a | after the ~ and outside all brackets
# A | and a || after the ~, directly inside outermost brackets. Any other bar means "or".
CORRELATED_BAR_TOKEN = "_correlated_"
UNCORRELATED_BAR_TOKEN = "_uncorrelated_"
_WORD_CHARACTER = r"[^\W²³]"
NAME_CONTINUATION = re.compile(rf"\.?{_WORD_CHARACTER}")
STRING_LITERAL = re.compile(r"""("|')(.*?)\1""", re.DOTALL)
_QUOTED_NAME = re.compile(r"""`([^`]*)`|Q\(\s*("|')(.*?)\2\s*\)""", re.DOTALL)
_CALL = re.compile(r"(?:np\.|numpy\.)?([A-Za-z_][\w.]*)\s*\(")
_STATA_PREFIX = re.compile(r"(i|c|i?b\d+)\.(?=\w)")
_KEYWORD = re.compile(r"(?:[a-z_]+|time2)\s*=(?!=)")
_NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?(?![^\W²³]|\.)")
_BARE_WORD = re.compile(r"(not|true|false|sum|treatment|pi)\b", re.IGNORECASE)
_OPERATOR = re.compile(
    r"\*\*|[<>=!]=|<>|&&?|\|\|?|%in%|(?i:and|or|not\s+in|in)\b|[-+*/:~∼˜^<>=,)\]%×≤≥≠²³]"
)
_CANONICAL_TOKENS = {
    **{"^": "**", "²": "**2", "³": "**3", "×": "*", "∼": "~", "˜": "~"},
    **{"=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "%in%": "in", "!": "not"},
    **{"&": "and", "&&": "and", "|": "or", "||": "or"},
    **{"true": "True", "false": "False", "sum": "Sum", "treatment": "Treatment"},
}
_WORD_OPERATORS = {"and", "or", "not", "in", "not in"}
RANDOM_BAR_TOKENS = {"|": CORRELATED_BAR_TOKEN, "||": UNCORRELATED_BAR_TOKEN}
_COMPARISONS = {"==", "!=", "<", ">", "<=", ">="}


def _build_error_strata_error(text: str) -> ReportError:
    """Translate aov's Error(), given the `text` that follows its opening bracket."""
    match = re.match(r"(?:[^()]|\([^()]*\))*", text)
    strata = match[0].strip() if match else ""
    return ReportError(
        f"Error({strata}) is the syntax of R's aov. Write the random term (1 | {strata}) instead, "
        "without any innermost stratum that has one row for each level."
    )


class FormulaScanner:
    """A tokenizer that alternates between operands and operators, and emits encoded text."""

    def __init__(
        self, names: "NameResolver", text: str, max_name_length: int = MAX_TEXT_LENGTH
    ) -> None:
        self.names = names
        self.text = text
        self.max_name_length = max_name_length
        self.offset = 0
        self.previous_token = ""
        self.expects_operand = True
        self.is_after_tilde = False
        self.bracket_stack: list[bool] = []  # for each open bracket, whether it starts a call

    def scan(self) -> str:
        tokens = []
        while self.offset < len(self.text):
            if self.text[self.offset].isspace():
                self.offset += 1
                tokens.append(" ")
                continue
            token = self._scan_operand() if self.expects_operand else self._scan_operator()
            tokens.append(f" {token} " if token in _WORD_OPERATORS else token)
            self.previous_token = token
        if self.bracket_stack:
            raise ReportError("a bracket is never closed. Add the missing ).")
        if self.expects_operand:
            raise ReportError(
                f'"{self.text[-40:]}" is incomplete. Add an operand, or remove the last operator.'
            )
        return re.sub(
            f"{STRING_LITERAL.pattern}| +", lambda m: m[0] if m[1] else " ", "".join(tokens)
        )

    def _emit_token(self, length: int, token: str, expects_operand: bool) -> str:
        self.offset += length
        self.expects_operand = expects_operand
        return token

    def _scan_operand(self) -> str:
        text, offset = self.text, self.offset
        if quoted := _QUOTED_NAME.match(text, offset):
            name = self.names.resolve(quoted[1] if quoted[1] is not None else quoted[3])
            return self._emit_token(len(quoted[0]), self.names.get_placeholder(name), False)
        in_call = self.bracket_stack[-1:] == [True] and self.previous_token.endswith((",", "("))
        if in_call and (keyword := _KEYWORD.match(text, offset)) and self.previous_token != "I(":
            return self._emit_token(len(keyword[0]), keyword[0], True)
        spelling = self.names.match_longest_name(text, offset, self.max_name_length)
        call = _CALL.match(text, offset)
        if (
            call
            and len(spelling) < len(call[0])
            and (call[1] in (*FUNCTION_NAMES, *TIME_FUNCTIONS, *R_SYNONYMS) or not spelling)
        ):
            return self._scan_call(call)
        if spelling and not self._is_number(spelling):
            self._reject_ambiguous_name(spelling)
            placeholder = self.names.get_placeholder(self.names.resolve(spelling))
            return self._emit_token(len(spelling), placeholder, False)
        return self._scan_literal()

    def _scan_literal(self) -> str:
        text, offset = self.text, self.offset
        if number := _NUMBER.match(text, offset):
            return self._emit_token(len(number[0]), re.sub(r"^0+(?=[0-9])", "", number[0]), False)
        if string := STRING_LITERAL.match(text, offset):
            return self._emit_token(len(string[0]), repr(string[2]), False)
        if word := _BARE_WORD.match(text, offset):
            token = _CANONICAL_TOKENS.get(word[0].lower(), word[0].lower())
            return self._emit_token(len(word[0]), token, token == "not")
        if text[offset] in "([":
            return self._open_bracket(1, text[offset], is_call=False)
        if text[offset] in "+-!":
            return self._emit_token(1, _CANONICAL_TOKENS.get(text[offset], text[offset]), True)
        if text[offset] == "." and not NAME_CONTINUATION.match(text, offset):
            return self._emit_token(1, DOT_TOKEN, False)
        if text[offset] == ")" and self.previous_token.endswith("("):
            return self._scan_operator()
        raise self._build_operand_error()

    def _scan_call(self, call: re.Match[str]) -> str:
        if call[1] == "c":  # R's vector constructor
            return self._open_bracket(len(call[0]), "(", is_call=False)
        if call[1].lower() == "not":
            return self._emit_token(3, "not", True)
        if call[1] in TIME_FUNCTIONS:
            end = find_closing_bracket(self.text, call.end())
            code = self.names.encode_time_call(call[1], self.text[call.end() : end])
            return self._emit_token(end + 1 - self.offset, code, False)
        if call[1] == "Error":
            raise _build_error_strata_error(self.text[call.end() :])
        name = R_SYNONYMS.get(call[1], call[1])
        if name not in FUNCTION_NAMES:
            replacement = SUGGESTED_REPLACEMENTS.get(name)
            fix = (
                f"Write {replacement}."
                if replacement
                else format_suggestion(name, (*FUNCTION_NAMES, *TIME_FUNCTIONS), "functions")
            )
            raise ReportError(f'unknown function "{name}": it is not allowed here. {fix}')
        return self._open_bracket(len(call[0]), f"{name}(", is_call=True)

    def _open_bracket(self, length: int, token: str, is_call: bool) -> str:
        self.bracket_stack.append(is_call)
        if len(self.bracket_stack) > MAX_BRACKET_DEPTH:
            raise ReportError(f"brackets nest more than {MAX_BRACKET_DEPTH} deep. Simplify this.")
        return self._emit_token(length, token, True)

    def _scan_operator(self) -> str:
        match = _OPERATOR.match(self.text, self.offset)
        if not match:
            remainder = self.text[self.offset :][:30]
            previous_text = self.names.decode(self.previous_token)
            if remainder[0] == "#":
                raise ReportError(
                    "# is Stata's interaction operator. Write a:b for a#b, a*b for a##b."
                )
            raise ReportError(
                f'"{remainder}" is not allowed after "{previous_text}". Join terms with +, and '
                f"check the spelling of each {self.names.noun}."
            )
        spelling = " ".join(match[0].lower().split())
        if spelling in ")]":
            if not self.bracket_stack:
                raise ReportError(f"a {spelling} has no opening bracket. Remove it.")
            self.bracket_stack.pop()
        is_bar = spelling == "|" and self.is_after_tilde and not self.bracket_stack
        token = BAR_TOKEN if is_bar else _CANONICAL_TOKENS.get(spelling, spelling)
        if self.is_after_tilde and self.bracket_stack == [False]:
            token = RANDOM_BAR_TOKENS.get(spelling, token)
        self.is_after_tilde |= token == "~"
        return self._emit_token(len(match[0]), token, spelling not in ")]²³")

    def _is_number(self, spelling: str) -> bool:
        """Return whether `spelling`, which matches a name such as 2020, is a number here.

        It is a name except where only a number is valid. An ambiguous use raises `ReportError`.
        """
        if not _NUMBER.fullmatch(spelling):
            return False
        if self.previous_token in _COMPARISONS or (
            spelling in ("0", "1") and self.previous_token != "-"
        ):
            raise ReportError(
                f"{spelling} is both a number and a {self.names.noun}. Write `{spelling}` in "
                f"backticks for the {self.names.noun}, or {spelling}.0 for the number."
            )
        return spelling in ("0", "1") or self.previous_token.endswith(("**", ",", "=", "["))

    def _reject_ambiguous_name(self, spelling: str) -> None:
        if self.names.noun != "column" or not re.search(r"[-+*/:^(]", spelling):
            return
        if TIME_CALL.fullmatch(spelling):  # a column with such a name takes precedence
            return
        try:
            alternative = FormulaScanner(
                self.names, spelling, max_name_length=len(spelling) - 1
            ).scan()
            ast.parse(alternative.replace(":", "*").strip(), mode="eval")
        except (ReportError, SyntaxError):
            return
        if used_names := self.names.find_used_names(alternative):
            quoted = self.names.decode(alternative, lambda name: f"`{name}`")
            raise ReportError(
                f'"{spelling}" is a column, and also an expression of {format_list(used_names)}. '
                f"Use backticks: `{spelling}` for the column, or {quoted} for the expression."
            )

    def _build_operand_error(self) -> ReportError:
        remainder = self.text[self.offset :]
        if remainder[0] in "`'\"":
            return ReportError(
                f"the quote in {remainder[:30]} is never closed. Add a closing {remainder[0]}."
            )
        word = re.split(r"[+~*:,^<>=!()\]]| [-/] | (?:and|or|in) ", remainder)[0].strip()
        if not word:
            return ReportError(f'a {self.names.noun} is missing before "{remainder[:30]}". Add it.')
        try:
            self.names.resolve(word)
        except ReportError as error:
            if stata := _STATA_PREFIX.match(word):
                return ReportError(
                    f'"{stata[0]}" is a Stata variable prefix. Write C(g) for i.g, x for c.x, '
                    "a:b for a#b and a*b for a##b."
                )
            if self.previous_token in ("==", "!="):
                return ReportError(f"{error.message} A level goes in quotes: '{word}'.")
            return error
        return ReportError(
            f'"{word}" cannot be separated from the text after it. Write `{word}` in backticks.'
        )
