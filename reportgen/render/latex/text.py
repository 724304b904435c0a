"""Escaping of text for pdflatex, lualatex and xelatex."""

import re
import unicodedata
from itertools import groupby

from reportgen.document.font_metrics import estimate_text_width
from reportgen.document.sanitization import sanitize_spans
from reportgen.document.text import Text

_ZERO_WIDTH_SPACE = "\u200b"  # marks an allowed line break
_MAX_WORD_WIDTH = 10.0  # em; fits the narrowest text column
_FONT_COMMANDS = {"italic": r"\textit", "bold": r"\textbf", "code": r"\texttt"}
_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True))
_MATHS_NAMES = (
    "times cdot cdot pm leq geq neq approx surd infty checkmark rightarrow leftarrow uparrow "
    "downarrow in sum ast sim circ bullet blacktriangle"
)
_MATHS = dict(zip("×·⋅±≤≥≠≈√∞✓→←↑↓∈∑∗∼○●▲", _MATHS_NAMES.split(), strict=True))
_COMMANDS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"$\\{name}$" for character, name in (_GREEK | _MATHS).items()},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
    "|": r"\textbar{}",
    "<": "$<$",
    ">": "$>$",
    "−": "$-$",
    "′": "$'$",
    "\u00a0": "~",
    "\u00ad": r"\-",
    "\u2009": r"\,",
    "\u202f": r"\,",
    "\u2010": r"\mbox{-}",
    "\u2011": r"\mbox{-}",
    "\u2060": r"\nobreak{}",
    _ZERO_WIDTH_SPACE: r"\allowbreak{}",
}
_SUPERSCRIPTS, _SUBSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "₀₁₂₃₄₅₆₇₈₉₊₋ₚᵢⱼ"
# The characters that are in both pdflatex's T1 or TS1 encoding and Latin Modern.
_WESTERN = re.compile("(?![ĦħĸĿŀŉŦŧ])[ -~¡-žȘ-ț–—‘’‚“”„†‡•…‰‹›€™]")
_LIGATURE = re.compile("(?<=[-–])(?=-)|(?<=,)(?=,)|(?<=[!?‘])(?=‘)|(?<=[’'])(?=[’'])")
_GREEK_WORD = re.compile("[Ά-ώ]*[Ά-ΐά-ΰϊ-ώἀ-ῼ][Ά-ώἀ-ῼ]*|[Ά-ώ]{3,}")  # excludes single symbols


def to_latex(text: Text) -> str:
    """Convert `text` to LaTeX that prints its characters literally, with their emphasis."""
    pieces = []
    for span in sanitize_spans(text):
        escaped = _escape_text(unicodedata.normalize("NFC", span.text))
        command = _FONT_COMMANDS.get(span.emphasis)
        pieces.append(f"{command}{{{escaped}}}" if command else escaped)
    # After \\ or \item, a bracket or a star would be read as part of that command.
    return re.sub(r"^[\[*]", r"{\g<0>}", "".join(pieces).strip(" "))


def _escape_text(text: str) -> str:
    text = re.sub(r"[^ \u00a0]{10,}", _insert_break_points, text)
    in_greek_word = {i for word in _GREEK_WORD.finditer(text) for i in range(*word.span())}
    kinds = (
        "reportother" if i in in_greek_word else _classify_character(c) for i, c in enumerate(text)
    )
    pieces = []
    for kind, pairs in groupby(zip(kinds, text, strict=True), key=lambda pair: pair[0]):
        run = "".join(character for _, character in pairs)
        if kind == "western":
            run = r"\mbox{}".join(_escape_western(piece) for piece in _LIGATURE.split(run))
        elif kind in ("textsuperscript", "textsubscript"):
            run = _escape_western(unicodedata.normalize("NFKC", run))
        elif kind == "reportcjk":
            run = r"\allowbreak ".join(run)
        pieces.append(run if kind == "western" else f"\\{kind}{{{run}}}")
    return "".join(pieces)


def _escape_western(text: str) -> str:
    return "".join(_COMMANDS.get(character, character) for character in text)


def _classify_character(character: str) -> str:
    """Return the name of the command that typesets `character`, or "western" if it needs none."""
    if character in _SUPERSCRIPTS:
        return "textsuperscript"
    if character in _SUBSCRIPTS:
        return "textsubscript"
    if character in _COMMANDS or _WESTERN.match(character):
        return "western"
    name = unicodedata.name(character, "")
    if "HANGUL" in name:
        return "reporthangul"
    return "reportcjk" if unicodedata.east_asian_width(character) in "WFH" else "reportother"


def _insert_break_points(match: re.Match[str]) -> str:
    """Allow an overlong word to break after punctuation or, failing that, every 6 characters."""
    if estimate_text_width(match[0]) <= _MAX_WORD_WIDTH:
        return match[0]
    pieces = re.findall(r".+?(?:[_/:\\-]+|[.,](?!\d)|$)", match[0])
    return _ZERO_WIDTH_SPACE.join(
        piece
        if estimate_text_width(piece) <= _MAX_WORD_WIDTH
        else _ZERO_WIDTH_SPACE.join(re.findall(".{1,6}", piece))
        for piece in pieces
    )
