"""Derive column names, aliases, labels and units from a header of one or more rows.

Respondent  Rate these           names; one name can span several columns
            Pay         Hours    items, or labels if every column has one
            (1-5)       (1-5)    units
"""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from reportgen.data.layout.rows import Row
from reportgen.data.layout.table_profile import TableProfile

# What survey tools write under a question that has no items.
SURVEY_PLACEHOLDER = re.compile(r"\{.*\}|(Open-Ended )?Response")
_MAX_LABEL_LENGTH = 100


class ColumnNaming(NamedTuple):
    """The column names, with labels and units by column index.

    `aliases` maps each alternative name that identifies exactly one column to that column's index.
    """

    names: list[str]
    aliases: Mapping[str, int]
    labels: Mapping[int, str]
    units: Mapping[int, str]


def name_columns(
    group_cells: list[str],
    name_cells: list[str],
    description_rows: list[Row],
    profile: TableProfile,
) -> ColumnNaming:
    """Name the columns of the table that `profile` describes, from the header's `name_cells`.

    `group_cells` is the row above the names (a title or column groups), or empty.
    `description_rows` are the rows of items, labels or units below the names.
    """
    unit_rows = [row for row in description_rows if _has_only_units(row, name_cells, profile)]
    units: dict[int, str] = {}
    for row in unit_rows:
        units |= profile.get_units(row)

    item_cells = next((row.cells for row in description_rows if row not in unit_rows), [])
    item_cells = ["" if SURVEY_PLACEHOLDER.fullmatch(cell) else cell for cell in item_cells]
    column_count = len(name_cells)
    groups = _normalize_row(group_cells, column_count)
    base_names = _normalize_row(name_cells, column_count)
    items = _normalize_row(item_cells, column_count)

    names = _join_spanning_names(base_names, items)
    aliases = _find_aliases(names, groups, items)
    labels = _find_labels(items, aliases, profile) if names == base_names else {}
    return ColumnNaming(names, aliases, labels, units)


def _has_only_units(row: Row, name_cells: list[str], profile: TableProfile) -> bool:
    """Return whether `row` holds units. "Hours" in an unnamed column is an item, not a unit."""
    if not profile.is_units_row(row):
        return False
    unnamed_columns = {index for index, name in enumerate(name_cells) if index > 0 and not name}
    return unnamed_columns.isdisjoint(profile.get_units(row))


def _normalize_row(cells: list[str], column_count: int) -> list[str]:
    """Pad or truncate `cells` to `column_count`, and put each cell's text on one line."""
    padded = cells + [""] * column_count
    return [_normalize_whitespace(cell) for cell in padded[:column_count]]


def _normalize_whitespace(name: str) -> str:
    return re.sub(r"\s*[\r\n\xa0]\s*", " ", name).replace("\u200b", "")


def _join_spanning_names(names: list[str], items: list[str]) -> list[str]:
    """Return `names`, with "name: item" wherever one name spans several of `items`."""
    name_counts = Counter(names)
    is_continuation = [bool(item and not name) for name, item in zip(names, items, strict=True)]
    next_is_continuation = [*is_continuation[1:], False]
    joined_names = []
    spanning_name = ""
    for name, item, continues in zip(names, items, next_is_continuation, strict=True):
        spanning_name = name or spanning_name
        is_in_span = continues or not name or name_counts[name] > 1
        if is_in_span and item and item != name:
            joined_names.append(f"{spanning_name}: {item}" if spanning_name else item)
        else:
            joined_names.append(name)
    return joined_names


def _find_aliases(names: list[str], groups: list[str], items: list[str]) -> dict[str, int]:
    """Map each alternative name that is unique, ignoring letter case, to its column index."""
    qualified_names = _join_spanning_names(groups, names)
    uncommented_names = [name.lstrip("# ") for name in names]
    alternative_rows = [items, qualified_names, uncommented_names]
    if all(groups):
        # A title with a cell in every column may be the real row of names.
        alternative_rows.append(groups)

    alternatives = {
        (name, index) for row in alternative_rows for index, name in enumerate(row) if name
    }
    primary_names = {(name, index) for index, name in enumerate(names)}
    name_counts = Counter(name.casefold() for name, _ in alternatives | primary_names)
    return {
        name: index
        for name, index in sorted(alternatives - primary_names)
        if name_counts[name.casefold()] == 1
    }


def _find_labels(
    items: list[str], aliases: Mapping[str, int], profile: TableProfile
) -> dict[int, str]:
    """Return `items` as labels by column index, if they describe every used column."""
    is_complete = all(items[index] for index in profile.used_columns if index < len(items))
    # A row of single words may hold unrecognised units instead.
    has_phrase = any(" " in item for item in items)
    if not (is_complete and has_phrase):
        return {}
    return {
        aliases[item]: item for item in items if item in aliases and len(item) <= _MAX_LABEL_LENGTH
    }
