"""Rich text as spans, so that user-supplied strings are never parsed as markup."""

import re
from collections.abc import Iterable
from typing import Literal

from reportgen.immutable import immutable

Emphasis = Literal["plain", "italic", "bold", "code"]
_MARKUP = re.compile(r"\*\*(?P<bold>.+?)\*\*|\*(?P<italic>.+?)\*|`(?P<code>.+?)`|(?P<plain>[^*`]+)")


@immutable
class Span:
    """A run of text with one emphasis."""

    text: str
    emphasis: Emphasis = "plain"
    link: str = ""  # a relative URL, used only in HTML output
    bars: tuple[float, ...] = ()  # heights from −1 to 1, which HTML draws in place of the text


Text = str | tuple[Span, ...]
"""A plain string is literal text: it is never parsed as markup."""


def format_markup(template: str, *values: Text) -> tuple[Span, ...]:
    """Parse *italic*, **bold** and `code` in `template` and substitute `values` for its {} fields.

    Values are not parsed: format_markup("**{}**", label) preserves any asterisks in the label.
    """
    remaining = iter(values)
    result: list[Span] = []
    for match in _MARKUP.finditer(template):
        emphasis: Emphasis = match.lastgroup  # type: ignore[assignment]
        first, *rest = match[emphasis].split("{}")
        result.append(Span(first, emphasis))
        for piece in rest:
            value = next(remaining)
            result += [Span(value, emphasis)] if isinstance(value, str) else value
            result.append(Span(piece, emphasis))
    return _merge_spans(result)


def join_text(texts: Iterable[Text], separator: str = " ") -> tuple[Span, ...]:
    """Concatenate the non-empty `texts` with `separator`."""
    parts = [span for text in texts if text for span in (Span(separator), *to_spans(text))]
    return _merge_spans(parts[1:])


def to_spans(text: Text) -> tuple[Span, ...]:
    """Return `text` as a tuple of spans."""
    return (Span(text),) if isinstance(text, str) else text


def to_plain_text(text: Text) -> str:
    """Return `text` as a string without emphasis or links."""
    return text if isinstance(text, str) else "".join(span.text for span in text)


def _merge_spans(parts: Iterable[Span]) -> tuple[Span, ...]:
    merged: list[Span] = []
    for span in parts:
        is_mergeable = not any(part.link or part.bars for part in (*merged[-1:], span))
        if merged and merged[-1].emphasis == span.emphasis and is_mergeable:
            merged[-1] = Span(merged[-1].text + span.text, span.emphasis)
        elif span.text:
            merged.append(span)
    return tuple(merged)
