"""Find the header of the table in a sheet or a text file.

    Quarterly sales         a title
    Region  Sales  Rate     the names: the row above the data that names most columns
            (k)    (%)      description rows: units, labels or survey items
    Asia    75.6   2.0      the first row with numbers in the numeric columns

A row with numbers in the numeric columns is never skipped as a description row.
"""

import re
from itertools import pairwise

from reportgen.config.sources import DataSource
from reportgen.data.layout.column_names import SURVEY_PLACEHOLDER, ColumnNaming, name_columns
from reportgen.data.layout.names_row import KEY_VALUE_WIDTH, MAX_PREAMBLE_ROWS, find_names_index
from reportgen.data.layout.rows import (
    Row,
    get_filled_cells,
    has_gap_between,
    is_blank_row,
    is_number_or_date,
    quote_row,
)
from reportgen.data.layout.table_profile import TableProfile, infer_table_profile
from reportgen.data.types.na_values import DASHES
from reportgen.errors import ReportError
from reportgen.immutable import immutable

_MAX_DESCRIPTION_ROWS = 10
# A row of a table is this many times stronger evidence than a line such as "Latitude, 45".
_TABLE_ROW_WEIGHT = 4


@immutable
class Header:
    """A table's header. `cells` has the unprocessed names, and `data_rows` the sampled data.

    `notices` reports the rows that were skipped. `hint` is added to errors about unknown columns
    if the wrong row may have been chosen.
    """

    cells: list[str]
    naming: ColumnNaming
    profile: TableProfile
    data_rows: list[Row]
    notices: list[str]
    hint: str = ""

    @property
    def names(self) -> list[str]:
        return self.naming.names

    def is_repeated_in(self, cells: list[str]) -> bool:
        """Return whether the row `cells` is a copy of this header's row of names."""
        has_same_start = cells[:1] == self.cells[:1]
        return has_same_start and get_filled_cells(cells) == get_filled_cells(self.cells)


def find_header(rows: list[Row], source: DataSource, row_noun: str) -> Header:
    """Find the header in `rows`, respecting `header_row`, `first_row` and `names` in `source`.

    `rows` are the file's first rows, or those from `header_row` on. Messages call a row
    `row_noun`, which is "line" or "row".
    """
    rows = [row for row in rows if not is_blank_row(row.cells)]
    _check_row_settings(rows, source, row_noun)
    first_row = source.first_row or 0
    sample = _take_first_table([row for row in rows if row.line >= first_row])
    profile = infer_table_profile(sample, source)
    if source.names and not source.header_row:
        return _build_configured_header(sample, profile, source, row_noun)

    rows = [row for row in rows if row.line <= sample[-1].line]
    names_index, last_index = _find_header_range(rows, profile, source)
    names_row = rows[names_index]
    description_rows = rows[names_index + 1 : last_index + 1]
    if first_row:
        description_rows = [row for row in description_rows if row.line < first_row]
    data_start = names_index + len(description_rows) + 1
    data_rows = [row for row in rows[data_start:] if row.line >= first_row]

    group_cells = rows[names_index - 1].cells if _is_adjacent_to_previous(rows, names_index) else []
    name_cells = list(source.names) or names_row.cells
    naming = name_columns(group_cells, name_cells, description_rows, profile)

    names_clause = f"The column names were taken from {row_noun} {names_row.line}"
    notices = []
    if names_index > 0:
        notices.append(
            f"{names_clause}, and the text above them ({quote_row(rows[0])}) was skipped."
        )
    for row in description_rows:
        notices.append(
            f"{row_noun.capitalize()} {row.line} ({quote_row(row)}) describes the columns, and was "
            "not read as data."
        )

    # After a blank line near the top the real table may start, as below a station's metadata.
    top_rows = data_rows[:MAX_PREAMBLE_ROWS]
    has_early_gap = any(has_gap_between(upper, lower) for upper, lower in pairwise(top_rows))
    is_uncertain = bool(notices) or has_early_gap
    hint = f"{names_clause}; header_row under data sets another." if is_uncertain else ""
    return Header(names_row.cells, naming, profile, data_rows, notices, hint)


def _check_row_settings(rows: list[Row], source: DataSource, row_noun: str) -> None:
    """Raise `ReportError` unless the non-blank `rows` include `header_row` and some data."""
    if source.header_row and (not rows or rows[0].line != source.header_row):
        raise ReportError(
            f"header_row is {source.header_row}, but that {row_noun} is empty. Give the "
            f"{row_noun} of the column names, counted from 1."
        )
    if not rows:
        raise ReportError("The file is empty: it has no data.")
    if source.first_row and source.first_row > rows[-1].line:
        raise ReportError(
            f"first_row is {source.first_row}, but the data end at {row_noun} {rows[-1].line}."
        )


def _take_first_table(rows: list[Row]) -> list[Row]:
    """Return `rows` up to the first text row that follows both a table and a blank line."""
    header_width = 0
    # The weighted count of data rows since the last text row. Once it is too large for a
    # preamble, those rows are a table.
    data_weight = 0
    for index, row in enumerate(rows):
        width = len(get_filled_cells(row.cells))
        if any(map(is_number_or_date, row.cells)):
            if 1 < width <= header_width:
                is_table_row = header_width > KEY_VALUE_WIDTH or is_number_or_date(row.cells[0])
                data_weight += _TABLE_ROW_WEIGHT if is_table_row else 1
        elif data_weight <= MAX_PREAMBLE_ROWS:
            header_width = width
            data_weight = 0
        elif has_gap_between(rows[index - 1], row):
            return rows[:index]
    return rows


def _build_configured_header(
    rows: list[Row], profile: TableProfile, source: DataSource, row_noun: str
) -> Header:
    """Build the header of a file that has none, from `names` in `source`."""
    data_start = 0
    if not source.first_row:
        observation_indices = (i for i, row in enumerate(rows) if _is_observation(row, profile))
        data_start = next(observation_indices, 0)
    notices = []
    if data_start > 0:
        line = rows[data_start].line
        notices.append(f"The text above {row_noun} {line} ({quote_row(rows[0])}) was skipped.")
    naming = ColumnNaming(list(source.names), aliases={}, labels={}, units={})
    return Header(naming.names, naming, profile, rows[data_start:], notices)


def _is_observation(row: Row, profile: TableProfile) -> bool:
    """Return whether `row` is data, even with a malformed number, which must not be skipped."""
    has_mostly_values = len(profile.get_values(row)) > len(profile.get_unexpected_text(row))
    return has_mostly_values or profile.is_data_row(row)


def _find_header_range(
    rows: list[Row], profile: TableProfile, source: DataSource
) -> tuple[int, int]:
    """Return the indices in `rows` of the names and of the header's last row."""
    names_index = last_index = 0
    if not source.header_row:
        names_index = last_index = find_names_index(rows, profile, source.first_row or 0)
        has_two_rows_below = names_index + 2 < len(rows)
        if _is_items_row(rows, names_index, profile):
            names_index -= 1
        elif has_two_rows_below and _is_title(rows[names_index], rows[names_index + 1], profile):
            names_index = last_index = names_index + 1

    # The third row of a Qualtrics header has ids in JSON.
    third_index = names_index + 2
    if third_index < len(rows) and rows[third_index].cells[0].startswith('{"ImportId"'):
        last_index = third_index

    # At least one row is left for the data.
    max_index = min(names_index + _MAX_DESCRIPTION_ROWS, len(rows) - 2)
    names_row = rows[names_index]
    while last_index < max_index and _is_description_row(rows[last_index + 1], names_row, profile):
        last_index += 1
    return names_index, last_index


def _is_adjacent_to_previous(rows: list[Row], index: int) -> bool:
    return index > 0 and rows[index - 1].line + 1 == rows[index].line


def _is_items_row(rows: list[Row], index: int, profile: TableProfile) -> bool:
    """Return whether the row at `index` is incomplete and lies directly under other names."""
    if not _is_adjacent_to_previous(rows, index) or profile.is_full_row(rows[index]):
        return False
    previous_row = rows[index - 1]
    return profile.count_filled_cells(previous_row) > 1 and not profile.get_values(previous_row)


def _is_title(upper: Row, lower: Row, profile: TableProfile) -> bool:
    """Return whether `upper` is a title and `lower` holds the names, though both are full."""
    if not (profile.is_full_row(lower) and profile.is_names_row(lower)):
        return False
    if profile.is_units_row(lower) or not _is_description_row(lower, upper, profile):
        return False

    upper_cells = [cell.casefold() for cell in upper.cells]
    lower_cells = [cell.casefold() for cell in lower.cells]
    # A title such as "Sales, by, region" repeats a name, but in another column.
    changed_cells = set(enumerate(lower_cells)) - set(enumerate(upper_cells))
    if any(cell and cell in upper_cells for _, cell in changed_cells):
        return True

    # Codes such as Q1 are names, and a row of descriptions has some cells of several words.
    upper_has_codes = re.search(r"[\d_{]", "".join(upper_cells))
    lower_has_phrases = re.search("[ {]", "".join(lower_cells))
    has_text_column = profile.used_columns > profile.numeric_columns
    return has_text_column and not upper_has_codes and not lower_has_phrases


def _is_description_row(row: Row, names_row: Row, profile: TableProfile) -> bool:
    """Return whether `row` holds units, labels or survey items for the columns in `names_row`."""
    values = profile.get_values(row)
    is_partial = not row.cells[0] and not profile.is_full_row(row)
    has_placeholder = any(map(SURVEY_PLACEHOLDER.fullmatch, row.cells))
    if is_partial and has_placeholder and len(values) < len(profile.numeric_columns):
        return True
    if values or profile.has_level(row):
        return False
    return (
        profile.is_units_row(row)
        or _has_labels(row, profile)
        or (is_partial and _has_items(row, names_row, profile))
        or _continues_names(row, names_row, profile)
        or set(row.cells) <= {"", *DASHES}
    )


def _has_labels(row: Row, profile: TableProfile) -> bool:
    """Return whether `row` has varied text in every numeric column."""
    texts = profile.get_unexpected_text(row)
    return len(texts) == len(profile.numeric_columns) and _are_varied_labels(texts)


def _continues_names(row: Row, names_row: Row, profile: TableProfile) -> bool:
    """Return whether `row` has varied text in numeric columns where no observation would.

    That is the first column, or a column that `names_row` leaves blank because a name spans it.
    """
    pairs = enumerate(zip(row.cells, names_row.cells, strict=False))
    return _are_varied_labels(profile.get_unexpected_text(row)) and any(
        cell and cell not in profile.na_values and (index == 0 or not name)
        for index, (cell, name) in pairs
        if index in profile.numeric_columns
    )


def _are_varied_labels(texts: list[str]) -> bool:
    """Return whether `texts` differ, unlike an observation with "n.d." or "<5" in each column."""
    if any(text[0] in "<>" for text in texts):
        return False
    # Text that starts with a digit may be a malformed number, so it takes more evidence.
    min_distinct_count = 3 if any(text[0].isdigit() for text in texts) else 2
    return len(set(texts)) >= min_distinct_count


def _has_items(row: Row, names_row: Row, profile: TableProfile) -> bool:
    """Return whether the partly filled `row` holds the items of names that span columns."""
    text_count = len(profile.get_unexpected_text(row))
    pairs = zip(row.cells, names_row.cells, strict=False)
    fills_unnamed_column = any(cell and not name for cell, name in pairs)
    fills_exactly_numeric_columns = (
        profile.count_filled_cells(row) == text_count == len(profile.numeric_columns)
    )
    return text_count > 1 or fills_unnamed_column or fills_exactly_numeric_columns
