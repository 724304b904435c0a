"""Text encoding detection, for config files and data files."""

import math

from charset_normalizer import CharsetMatch, from_bytes


def detect_encoding(raw: bytes) -> CharsetMatch | None:
    """Decode `raw` as UTF-8, UTF-16 or, as a last choice, Windows-1252. Return None if all fail."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = from_bytes(
        raw, cp_isolation=encodings, threshold=math.inf, preemptive_behaviour=False
    )
    # charset_normalizer can rank Windows-1252 above valid UTF-8, which corrupts a minus sign.
    return min(matches, key=lambda match: match.encoding == "cp1252", default=None)
