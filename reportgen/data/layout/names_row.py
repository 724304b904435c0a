"""Choose the row that holds the column names, when the config does not set `header_row`."""

import re
from itertools import pairwise
from typing import NamedTuple

from reportgen.data.layout.rows import Row, get_filled_cells, has_gap_between, quote_row
from reportgen.data.layout.table_profile import TableProfile
from reportgen.data.types.date_formats import is_date
from reportgen.errors import ReportError

# A preamble is a block of titles or "key, value" lines above the table.
MAX_PREAMBLE_ROWS = 10
KEY_VALUE_WIDTH = 2
_YEARS = range(1800, 2201)
_MAX_NAMES_IN_MESSAGE = 50


class _NamesScore(NamedTuple):
    """Evidence that a row holds the names. Fields are in order of priority; greater is better."""

    is_not_units: bool
    has_no_json: bool
    name_count: int
    fits_data_width: bool
    is_not_comment: bool
    has_no_level: bool
    adjoins_next_row: bool
    # Of two full rows of text, the one with more words is a title or a row of descriptions.
    negated_space_count: int
    negated_index: int


def find_names_index(rows: list[Row], profile: TableProfile, first_row: int) -> int:
    """Return the index in `rows` of the column names, or raise `ReportError` if there are none.

    `profile` describes the table. `first_row` is the configured first line of data, or 0.
    """
    search_start = _find_search_start(rows, profile, first_row)
    block_start = _find_text_block_start(rows, search_start, profile)
    data_indices = (i for i in range(search_start, len(rows)) if profile.is_data_row(rows[i]))
    data_index = next(data_indices, len(rows) - 1)
    if not profile.numeric_columns:
        # In a table of text alone, the first mostly filled row holds the names.
        return data_index

    def score_candidate(index: int) -> _NamesScore:
        return _score_names_row(rows, index, len(rows[data_index].cells), profile)

    best_index = max(range(block_start, data_index + 1), key=score_candidate)
    if not profile.is_data_row(rows[best_index]) or _has_numeric_names(rows[best_index], profile):
        return best_index

    # The best candidate is an observation, so try the rows above the data.
    if block_start < data_index:
        best_index = max(range(block_start, data_index), key=score_candidate)
        if not _is_single_cell_title(rows[best_index], profile):
            return best_index
    raise _build_missing_names_error(rows[data_index])


def _find_search_start(rows: list[Row], profile: TableProfile, first_row: int) -> int:
    """Return the index of the last row of names above `first_row`, or of the preamble's end."""
    names_indices = [
        index
        for index, row in enumerate(rows)
        if row.line < first_row and profile.is_names_row(row)
    ]
    return names_indices[-1] if names_indices else _find_preamble_end(rows, profile)


def _find_preamble_end(rows: list[Row], profile: TableProfile) -> int:
    """Return the index of a full row of names that follows a preamble, or 0 if there is none.

    Preamble lines such as "Year, 2024" could otherwise be mistaken for data.
    """
    table_width = max(len(profile.used_columns), KEY_VALUE_WIDTH + 1)
    preamble_width = 0
    for index, row in enumerate(rows[:-1]):
        if index > 0 and _is_table_start(rows, index, preamble_width, profile):
            return index
        preamble_width = max(preamble_width, len(get_filled_cells(row.cells)))
        can_be_preamble = index < MAX_PREAMBLE_ROWS and profile.is_data_row(row)
        if preamble_width >= table_width and not can_be_preamble:
            break
    return 0


def _is_table_start(
    rows: list[Row], index: int, preamble_width: int, profile: TableProfile
) -> bool:
    """Return whether the row at `index` has new names, is above data, and is unlike a preamble."""
    previous_row, row, next_row = rows[index - 1 : index + 2]
    if not (profile.is_names_row(row) and profile.is_data_row(next_row)):
        return False
    if any(earlier_row.cells == row.cells for earlier_row in rows[:index]):
        return False
    if len(get_filled_cells(row.cells)) > preamble_width:
        return True

    # A row that is no wider must follow exactly one blank line, and adjoin its data.
    is_separated = has_gap_between(previous_row, row) and next_row.line == previous_row.line + 3
    if not is_separated or index > MAX_PREAMBLE_ROWS:
        return False
    return preamble_width == KEY_VALUE_WIDTH or not profile.is_units_row(row)


def _find_text_block_start(rows: list[Row], index: int, profile: TableProfile) -> int:
    """Move `index` up over adjacent rows that have no values, and return it."""
    while index > 0:
        previous_row = rows[index - 1]
        if profile.get_values(previous_row) or has_gap_between(previous_row, rows[index]):
            break
        index -= 1
    return index


def _score_names_row(
    rows: list[Row], index: int, data_width: int, profile: TableProfile
) -> _NamesScore:
    row = rows[index]
    filled_cells = get_filled_cells(row.cells)
    text = "".join(filled_cells)

    is_units_under_names = False
    if index > 0 and not has_gap_between(rows[index - 1], row):
        count_above = profile.count_filled_cells(rows[index - 1])
        is_under_names = count_above > 1 and count_above >= len(filled_cells) - 1
        is_units_under_names = is_under_names and profile.is_units_row(row)

    # Distinct text in a numeric column counts twice.
    name_count = profile.count_filled_cells(row) + len(set(profile.get_unexpected_text(row)))
    last_line = row.line + text.count("\n")
    is_last_row = index == len(rows) - 1
    return _NamesScore(
        is_not_units=not is_units_under_names,
        has_no_json=not any(cell.startswith("{") for cell in filled_cells),
        name_count=name_count,
        fits_data_width=len(row.cells) <= data_width,
        is_not_comment=not row.cells[0].startswith("#"),
        has_no_level=not profile.has_level(row),
        adjoins_next_row=is_last_row or rows[index + 1].line == last_line + 1,
        negated_space_count=-text.count(" "),
        negated_index=-index,
    )


def _has_numeric_names(row: Row, profile: TableProfile) -> bool:
    """Return whether `row` has distinct dates, years or evenly spaced integers (wavelengths)."""
    values = profile.get_values(row)
    if len(values) < 2 or len(set(values)) < len(values):
        return False
    if all(map(is_date, values)):
        return True
    if not all(re.fullmatch(r"[0-9]{1,6}", value) for value in values):
        return False

    integers = [int(value) for value in values]
    if len(set(integers)) < len(integers):
        return False
    are_years = all(integer in _YEARS for integer in integers)
    steps = {following - current for current, following in pairwise(integers)}
    are_evenly_spaced = len(integers) > 2 and len(steps) == 1
    return are_years or are_evenly_spaced


def _is_single_cell_title(row: Row, profile: TableProfile) -> bool:
    """Return whether `row` fills at most the first cell of a table of three or more columns."""
    max_filled_count = 1 if row.cells[0] else 0
    return len(profile.used_columns) > 2 and profile.count_filled_cells(row) <= max_filled_count


def _build_missing_names_error(first_data_row: Row) -> ReportError:
    names = [f"column{index + 1}" for index in range(len(first_data_row.cells))]
    name_list = ", ".join(names[:_MAX_NAMES_IN_MESSAGE])
    return ReportError(
        f"The table starts with data ({quote_row(first_data_row)}), not with column names. Under "
        f'data, set "names: [{name_list}]", or "header_row: {first_data_row.line}" if these are '
        "the names.",
        setting={("data", "names"): names},
    )
