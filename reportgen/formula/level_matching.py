"""Matching of the labels in a formula or config to the levels of a factor."""

from collections.abc import Sequence
from decimal import Decimal

from reportgen.data.types.number_levels import parse_decimal
from reportgen.errors import ReportError, format_suggestion
from reportgen.formula.names import normalize_name


def find_level(levels: Sequence[str], label: str, variable_name: str) -> int:
    """Return the index of `label` in `levels`, or raise an error that names `variable_name`."""
    (index,) = match_levels(levels, [label])
    if index < 0:
        hint = format_suggestion(label, levels, "levels")
        raise ReportError(f'"{label}" is not a level of {variable_name}. {hint}')
    return index


def match_levels(levels: Sequence[str], labels: Sequence[str]) -> list[int]:
    """Return the index in `levels` of each of `labels`, or -1 if there is no unique match.

    Labels are matched exactly, then by normalised text, and then by numeric value.
    """
    indices = [-1] * len(labels)
    for normalize in (str, normalize_name, _parse_number_or_text):
        if -1 in indices:
            index_by_key: dict[object, int] = {}
            for index, level in enumerate(map(normalize, levels)):
                index_by_key[level] = -1 if level in index_by_key else index
            pairs = zip(indices, labels, strict=True)
            indices = [
                index if index >= 0 else index_by_key.get(normalize(label), -1)
                for index, label in pairs
            ]
    return indices


def _parse_number_or_text(label: str) -> Decimal | str:
    number = parse_decimal(label)
    return label if number is None else number
