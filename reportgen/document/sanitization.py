"""Sanitization of user-supplied text for XML, TeX and UTF-8 output."""

import re

from reportgen.document.text import Span, Text, to_spans

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
_MAX_NAME_LENGTH = 300


def sanitize_text(text: str) -> str:
    """Replace each run of control, line-break or unencodable characters in `text` with a space."""
    return _UNPRINTABLE.sub(" ", text)


def sanitize_spans(text: Text) -> list[Span]:
    """Return the non-empty spans of `text`, sanitized and without links."""
    return [Span(sanitize_text(span.text), span.emphasis) for span in to_spans(text) if span.text]


def truncate_name(name: str) -> str:
    """Limit `name` to `_MAX_NAME_LENGTH` characters by replacing its middle with an ellipsis.

    A name is repeated in every table and sentence, so an unbounded one would inflate the report.
    """
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    suffix_length = _MAX_NAME_LENGTH // 3
    return f"{name[: _MAX_NAME_LENGTH - suffix_length - 1]}…{name[-suffix_length:]}"


def split_paragraphs(text: str) -> list[str]:
    """Split `text` at blank lines."""
    return [part.strip() for part in re.split(r"\n\s*\n", text) if part.strip()]
