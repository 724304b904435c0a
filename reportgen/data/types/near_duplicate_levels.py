"""Detect levels that differ only in letter case or through encoding errors (mojibake)."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress

from reportgen.data.raw_column import RawColumn
from reportgen.data.types.inference_context import (
    Setting,
    TypeInferenceContext,
    format_setting_hint,
    quote_values,
    truncate_value,
)

# Short strings that are ordinary words rather than case-sensitive codes.
_SHORT_WORDS = re.compile(
    r"yes|no|on|off|low|mid|med|top|old|new|men|man|boy|red|dry|wet|hot|big|bad|oui|non|ja|nee"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
)
MAX_LEVELS_IN_HINT = 60
_MAX_MERGES_IN_NOTICE = 8


def normalize_level(string: str) -> str:
    """Return `string` without differences of case, spacing, Unicode form or a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", string).casefold().split()).removesuffix(".")


def merge_case_variants(
    strings: list[str], cells: RawColumn, context: TypeInferenceContext
) -> list[str]:
    """Replace each of `strings` with its most frequent case variant in `cells`.

    The merges are recorded in `context`. Raise `ReportError` if case could be significant.
    """
    variants_by_key = defaultdict(list)
    for string in strings:
        variants_by_key[normalize_level(string)].append(string)
    if len(variants_by_key) == len(strings) or cells.ordered:
        return strings
    counts = dict(zip(strings, cells.count_strings().tolist(), strict=True))
    level_by_variant: dict[str, str] = {}
    merges = []
    for normalized, variants in variants_by_key.items():
        if len(variants) == 1:
            continue
        if _is_case_significant(normalized, variants):
            if context.spec.kind == "group":
                continue
            raise _build_case_variants_error(variants, strings, context)
        most_frequent = max(
            variants,
            key=lambda string: (counts[string], string[:1].isupper(), not string.isupper()),
        )
        level_by_variant |= dict.fromkeys(variants, most_frequent)
        others = quote_values(variant for variant in variants if variant != most_frequent)
        merges.append(f'{others} as "{truncate_value(most_frequent)}"')
    record_merges(merges, context)
    return [level_by_variant.get(string, string) for string in strings]


def _build_case_variants_error(
    variants: list[str], levels: list[str], context: TypeInferenceContext
) -> Exception:
    setting: Setting = {("variables", context.name, "levels"): sorted(levels)}
    is_short = len(levels) <= MAX_LEVELS_IN_HINT
    hint = format_setting_hint(setting) if is_short else "all the levels under variables"
    return context.build_error(
        f"{quote_values(sorted(variants))} differ only in letter case or a full stop, and could be "
        f"one level or several. To keep them separate, add {hint}. To merge them, list only one of "
        "them there.",
        setting=setting,
    )


def record_merges(merges: list[str], context: TypeInferenceContext) -> None:
    """Record the first few of `merges` as an assumption in `context`."""
    if not merges:
        return
    listed = "; ".join(merges[:_MAX_MERGES_IN_NOTICE])
    if len(merges) > _MAX_MERGES_IN_NOTICE:
        listed += f"; and {len(merges) - _MAX_MERGES_IN_NOTICE:,} more"
    context.record_assumption(f"spellings of one level were merged: {listed}.")


def _is_case_significant(normalized: str, variants: list[str]) -> bool:
    """Return whether `variants` could be distinct codes, such as Aa and AA, or mW and MW."""
    are_equivalent = len({unicodedata.normalize("NFKC", variant) for variant in variants}) == 1
    if are_equivalent or _SHORT_WORDS.fullmatch(normalized):
        return False
    has_mixed_case = any(
        not (variant.isupper() or variant.islower() or variant.istitle()) for variant in variants
    )
    is_code = " " not in normalized and (len(normalized) <= 6 or any(map(str.isdigit, normalized)))
    return len(normalized) <= 3 or (has_mixed_case and is_code)


def check_mojibake(strings: list[str], context: TypeInferenceContext) -> None:
    """Raise an error from `context` if `strings` has a level and a corrupted copy of it.

    For example, "São Paulo" together with "SÃ£o Paulo" or "S?o Paulo".
    """
    original_by_corrupted = {
        corrupted: string
        for string in strings
        if not string.isascii()
        for corrupted in _generate_mojibake(string)
    }
    if not original_by_corrupted:
        return
    example = next((string for string in strings if string in original_by_corrupted), None)
    if example is None:
        return
    original = original_by_corrupted[example]
    key = ("variables", context.name, "levels")
    corrections = {string: original_by_corrupted.get(string, string) for string in strings}
    setting: Setting = {key: corrections}
    if len(strings) <= MAX_LEVELS_IN_HINT:
        hint = format_setting_hint(setting)
    else:
        hint = f"{format_setting_hint({key: {example: original}})}, with every other level too"
    raise context.build_error(
        f"{quote_values([original, example])} seem to be one level, once with an encoding error. "
        f"Correct the file, or merge them: add {hint}.",
        setting=setting,
    )


def _generate_mojibake(string: str) -> set[str]:
    """Return the corrupted forms that `string` takes when it is decoded with the wrong encoding."""
    variants = set()
    for replacement in ("?", "\ufffd"):
        variants.add("".join(c if c.isascii() else replacement for c in string))
        variants.add("".join(c if c.isascii() else replacement * len(c.encode()) for c in string))
    # A variant with no letters left could have come from any string.
    variants = {variant for variant in variants if any(map(str.isalpha, variant))}
    for encoding in ("cp1252", "latin-1", "mac_roman"):
        with suppress(UnicodeError):
            variants.add(string.encode().decode(encoding).rstrip("\xa0"))
    return variants - {string}
