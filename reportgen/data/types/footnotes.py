"""Footnote markers after values, such as the p of "94.5 p" for a provisional figure."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow.compute as pc

from reportgen.data.raw_column import RawColumn
from reportgen.data.types.inference_context import TypeInferenceContext, quote_values
from reportgen.data.types.number_formats import NumberFormats, detect_number_format

# The flags that statistical agencies use, except units and multipliers: k, m, g, h, s.
_COMMON_MARKER = r"[a-fnpruzEPR]|[*†‡§¹²³⁴⁵ᵃᵇᶜ]"
_SEPARATOR = r"[ \xa0,()\[\]]"
# After a space or bracket, other letters are usually flags: "12 e" and "12 p" are both 12.
_LETTERED_INTEGER = r"^([0-9]+)(?:([a-f])| ?\(?([ab])\)?)$"


def strip_footnotes(cells: RawColumn, context: TypeInferenceContext) -> RawColumn:
    """Remove from `cells` the trailing markers that `context` lists under `footnotes`."""
    markers = sorted(filter(None, context.source.footnotes), key=len, reverse=True)
    if not markers or not len(cells.unique_strings):
        return cells
    # Escape ASCII punctuation, so that each marker matches literally.
    any_marker = "|".join(re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", marker) for marker in markers)
    value = r"^([^\pL]*?[0-9%):€])"
    suffix = rf"(?:{_SEPARATOR}*(?:{any_marker}))+[)\]]?$"
    pattern = value + suffix
    sample = pc.replace_substring_regex(cells.unique_strings[:1000], pattern, r"\1")
    is_mostly_text = (
        cells.numbers is None
        and NumberFormats.from_strings(sample).has_format([None]).mean() >= 0.5
    )
    kind = context.spec.kind
    has_siblings = kind is None and find_lettered_siblings(cells)
    if is_mostly_text or has_siblings or kind in ("categorical", "group"):
        # The level 1b may differ from the level 1, so a marker must follow a separator.
        pattern = rf"{value}[ \xa0(\[]{suffix}"
    has_marker = cells.match_regex(pattern)
    if not has_marker.any():
        return cells
    example = cells.find_first(has_marker)[1]
    context.record_assumption(
        f"footnote marks were taken off values such as {quote_values([example])}."
    )
    stripped = pc.replace_substring_regex(cells.unique_strings, pattern, r"\1")
    return replace(cells.rename_strings(stripped.to_pylist()), ordered=cells.ordered)


def find_lettered_siblings(cells: RawColumn) -> list[str]:
    """Return two of `cells` that are one integer with different letters, or [] if there are none.

    The letters of 1973a and 1973b distinguish the values, so they are not footnote markers.
    """
    first_by_number: dict[str, tuple[str, str]] = {}
    for string in cells.unique_strings.filter(cells.match_regex(_LETTERED_INTEGER)).to_pylist():
        number, letter = re.sub(_LETTERED_INTEGER, r"\1 \2\3", string).split()
        first_letter, first_string = first_by_number.setdefault(number, (letter, string))
        if letter != first_letter:
            return [first_string, string]
    return []


def find_common_unit(cells: RawColumn) -> str:
    """Return the suffix that follows the number in all `cells`, as in 53.5 °F, or "" if none."""
    units = pc.unique(
        pc.replace_substring_regex(cells.unique_strings, r"^-?[0-9][0-9.,]*[ \xa0]?", "")
    )
    if len(units) != 1 or len(cells.unique_strings) < 2:
        return ""
    unit = str(units[0])
    # A single letter may be a multiplier, such as k, in another column.
    return unit if len(unit) > 1 else ""


def detect_footnote_markers(strings: Sequence[str]) -> list[str]:
    """Return the markers whose removal makes all `strings` numbers, or [] if there are none.

    Eurostat's ":" for a missing value counts as a number.
    """
    markers: set[str] = set()
    for string in strings:
        parts = re.fullmatch(
            rf"(.*?)((?:{_SEPARATOR}*(?:{_COMMON_MARKER})){{1,3}})[)\]]?", string[:80]
        )
        if not parts or not (parts[1] == ":" or detect_number_format(parts[1])):
            return []
        markers.update(re.findall(_COMMON_MARKER, parts[2]))
    return sorted(markers)
