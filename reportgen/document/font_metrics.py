"""Text width estimates, in em, for a Times-like font."""

import unicodedata
from functools import cache, lru_cache

_CHARACTER_WIDTHS = {
    **dict.fromkeys(" .,", 0.25),
    **dict.fromkeys("ijlt:;/'|", 0.28),
    **dict.fromkeys("frI()[]-", 0.34),
    **dict.fromkeys("⁰¹²³⁴⁵⁶⁷⁸⁹s", 0.4),
    **dict.fromkeys("acez", 0.45),
    **dict.fromkeys("−+<>=±", 0.685),
    **dict.fromkeys("%mw&", 0.75),
    **dict.fromkeys("MW@—…", 0.95),
    "×": 0.6,  # between STIX and Times
}


@lru_cache(maxsize=8192)
def estimate_text_width(text: str) -> float:
    """Estimate the width of `text` in em."""
    return sum(map(_estimate_character_width, text))


@cache
def _estimate_character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return _CHARACTER_WIDTHS.get(character, 0.7 if character.isupper() else 0.5)
