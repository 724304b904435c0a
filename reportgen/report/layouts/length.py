"""Estimates of the printed length of text, for the layouts that have a page limit."""

import math
import textwrap
from collections.abc import Iterable, Sequence

from reportgen.document.text import Text, to_plain_text

_LINE_LENGTH = 92  # characters of an indented line on A4 paper, which is narrower than Letter
_PARAGRAPH_SPACING = 0.5  # lines


def count_lines(texts: Iterable[Text]) -> float:
    """Estimate the printed lines of `texts`, each of which is a paragraph or a bullet point."""
    lengths = (len(to_plain_text(text)) for text in texts if text)
    return sum(math.ceil(length / _LINE_LENGTH) + _PARAGRAPH_SPACING for length in lengths)


def fit_texts(texts: Sequence[Text], max_lines: float) -> list[Text]:
    """Return the first of `texts` that fit in `max_lines`.

    A first text that does not fit is cut, after a sentence if possible.
    """
    count = max(n for n in range(len(texts) + 1) if n == 0 or count_lines(texts[:n]) <= max_lines)
    if count or not texts:
        return list(texts[:count])
    width = max(1, int(max_lines - _PARAGRAPH_SPACING)) * _LINE_LENGTH
    text = to_plain_text(texts[0])
    sentences, separator, _ = text[: width + 1].rpartition(". ")
    return [f"{sentences}." if separator else textwrap.shorten(text, width, placeholder=" …")]
