"""Replacement of the column names in a formula with placeholders that a parser accepts.

A column name may contain spaces, operators or keywords, so the text is scanned from the left, and
the longest matching name is taken wherever an operand is expected:

    CuFt ~ BA/ac + log(%BA Bspruce)^2    becomes    _c0_ ~ _c1_ + log(_c2_)**2

The only other tokens accepted are numbers, strings, operators and the allowed functions.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence

from reportgen.errors import ReportError, format_suggestion
from reportgen.formatting import format_list
from reportgen.formula.scanner import (
    BAR_TOKEN,
    DOT_TOKEN,
    MAX_TEXT_LENGTH,
    NAME_CONTINUATION,
    RANDOM_BAR_TOKENS,
    STRING_LITERAL,
    FormulaScanner,
)
from reportgen.formula.time_terms import (
    TIME_CALL,
    TimeTerm,
    parse_lag_arguments,
)

PLACEHOLDER = re.compile(r"_c(\d+)_")

_ASCII_PUNCTUATION = str.maketrans("‘’‚“”„−–", "'''\"\"\"--")


class NameResolver:
    """The names that an expression may use: a table's columns, or a model's coefficients.

    `aliases` maps alternative spellings to names. A column takes the spelling that `formula` uses.
    Only `visible_names` are suggested in errors and included by a dot. `noun` and `hint` are used
    in the error for an unknown name. Each lag or calendar term that is parsed is added to `names`
    and to `time_terms`.
    """

    def __init__(
        self,
        names: Sequence[str],
        noun: str = "column",
        hint: str = "",
        aliases: Mapping[str, str] | None = None,
        formula: str = "",
    ) -> None:
        aliases, text = aliases or {}, normalize_name(formula)
        used_aliases = {
            name: alias
            for alias, name in aliases.items()
            if _contains_name(text, alias) and not _contains_name(text, name)
        }
        self.visible_names = tuple(dict.fromkeys(used_aliases.get(name, name) for name in names))
        name_by_spelling = {
            spelling: used_aliases.get(name, name)
            for alias, name in aliases.items()
            for spelling in (alias, name)
        }
        self.names = tuple(dict.fromkeys((*self.visible_names, *name_by_spelling.values())))
        self.noun = noun
        self.time_terms: dict[str, TimeTerm] = {}
        self._hint = hint
        self._indices = {name: i for i, name in enumerate(self.names)}
        self._by_spelling: dict[str, list[str]] = {}
        for spelling, name in ({name: name for name in self.names} | name_by_spelling).items():
            self._by_spelling.setdefault(normalize_name(spelling), []).append(name)
        self._max_spelling_length = 2 * max(map(len, (*self.names, *name_by_spelling)), default=0)

    def has_name(self, spelling: str) -> bool:
        """Return whether `spelling` matches a name or alias after normalisation."""
        return normalize_name(spelling) in self._by_spelling

    def resolve_setting(self, spelling: str) -> str:
        """Resolve the config value `spelling`, which may be in backticks, to a column name."""
        return self.resolve(spelling if self.has_name(spelling) else spelling.strip("`"))

    def resolve(self, spelling: str) -> str:
        """Return the name that matches `spelling` exactly, or uniquely after normalisation."""
        if spelling in self._indices:
            return spelling
        matches = self._by_spelling.get(normalize_name(spelling), [])
        if len(matches) > 1:
            quoted = format_list((f'"{name}"' for name in matches), conjunction="or")
            raise ReportError(f'"{spelling}" could be {quoted}. Match the letter case.')
        if not matches and (call := TIME_CALL.fullmatch(spelling)):
            code = self.encode_time_call(call[1], call[2])
            matches = list(self.find_used_names(code)) if PLACEHOLDER.fullmatch(code) else []
        if not matches:
            nearest = format_suggestion(spelling, self.visible_names, f"{self.noun}s")
            raise ReportError(f'unknown {self.noun} "{spelling}". {nearest} {self._hint}'.strip())
        return matches[0]

    def encode_time_call(self, function: str, arguments: str) -> str:
        """Return the code for a call of the time `function` on the text `arguments`.

        The lag of an expression is that expression of the lagged columns.
        """
        operand, lag = arguments.strip(), 0
        if function == "lag":
            operand, lag = (operand, 1) if self.has_name(operand) else parse_lag_arguments(operand)
        if self.noun != "column":
            name = TimeTerm(function, operand, lag).name
            if not self.has_name(name):
                hint = format_suggestion(name, self.visible_names, f"{self.noun}s")
                raise ReportError(f'unknown {self.noun} "{name}". {hint}')
            return self.get_placeholder(self.resolve(name))
        if self.has_name(operand):
            code = self.get_placeholder(self.resolve(operand))
        else:
            code = self.encode(operand) if operand else ""
        is_column = bool(PLACEHOLDER.fullmatch(code))
        if not (is_column or (lag and self.find_used_names(code))):
            raise ReportError(f"{function}({arguments}) needs a column, as in {function}(x).")

        def add_term(source: str) -> str:
            term = TimeTerm(function, source, lag)
            if term.name not in self._indices:
                self._indices[term.name] = len(self.names)
                self.names += (term.name,)
                self.time_terms[term.name] = term
            return self.get_placeholder(term.name)

        code = self.decode(code, add_term)
        return code if is_column or re.fullmatch(r"\w+\([^()]*\)", code) else f"I({code})"

    def get_placeholder(self, name: str) -> str:
        """Return the identifier that represents `name` in encoded text."""
        return f"_c{self._indices[name]}_"

    def find_used_names(self, code: str) -> tuple[str, ...]:
        """Return the distinct names whose placeholders occur in `code`, in order."""
        return tuple(
            dict.fromkeys(self.names[int(i)] for i in PLACEHOLDER.findall(_strip_strings(code)))
        )

    def decode(self, code: str, rename: Callable[[str], str] = str) -> str:
        """Replace each placeholder in `code` with its name, passed through `rename`."""

        def replace_placeholder(match: re.Match[str]) -> str:
            return match[0] if match[1] else rename(self.names[int(match[3])])

        pattern = f"{STRING_LITERAL.pattern}|{PLACEHOLDER.pattern}"
        for symbol, token in ((".", DOT_TOKEN), ("|", BAR_TOKEN), *RANDOM_BAR_TOKENS.items()):
            code = code.replace(token, symbol)
        return re.sub(pattern, replace_placeholder, code)

    def encode(self, text: str) -> str:
        """Replace the names in `text` with placeholders, and normalise its operators."""
        if len(text) > MAX_TEXT_LENGTH:
            raise ReportError(
                f"the text is longer than the limit of {MAX_TEXT_LENGTH:,} characters. "
                "A dot stands for every other column: y ~ ."
            )
        return FormulaScanner(self, text.translate(_ASCII_PUNCTUATION).strip()).scan()

    def match_longest_name(self, text: str, start: int, max_length: int) -> str:
        """Return the longest name at offset `start` of `text`, of up to `max_length` characters.

        A match cannot end inside a word. Return "" if there is none.
        """
        max_end = min(len(text), start + min(max_length, self._max_spelling_length))
        for end in range(max_end, start, -1):
            last = text[end - 1]
            if last.isspace() or (
                NAME_CONTINUATION.match(last) and NAME_CONTINUATION.match(text, end)
            ):
                continue
            if self.has_name(text[start:end]):
                return text[start:end]
        return ""


def quote_name(name: str) -> str:
    """Return `name` for use in a formula: in backticks unless it is an identifier."""
    return name if name.isidentifier() else f"`{name}`"


def normalize_name(name: str) -> str:
    """Normalise the case, whitespace, quotes, dashes and Unicode composition of `name`."""
    return " ".join(
        unicodedata.normalize("NFC", name).translate(_ASCII_PUNCTUATION).casefold().split()
    )


def _contains_name(text: str, name: str) -> bool:
    name = normalize_name(name)
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def _strip_strings(code: str) -> str:
    return STRING_LITERAL.sub("", code)
