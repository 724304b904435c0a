"""Infer from a sample which columns are numeric, and classify rows by how they fit that."""

import re
from collections import Counter
from dataclasses import replace

from reportgen.config.sources import DataSource
from reportgen.data.layout.rows import (
    UNCALCULATED_FORMULA,
    Row,
    get_filled_cells,
    is_number_or_date,
)
from reportgen.data.types.na_values import NUMERIC_NA_VALUES
from reportgen.data.types.number_formats import CURRENCY
from reportgen.immutable import immutable

_TYPE_NAME = re.compile(
    r"(?i)<?(str(ing)?|text|ch(a)?r(acter)?|int(eger)?\d*|long|double|dbl|float\d*|real|decimal"
    r"|num(ber|eric)?|cat(egory|egorical)?|factor|fct|bool(ean)?|logical|date(time)?|object"
    r"|continuous|discrete|nominal|ordinal)>?"
)
_UNIT = re.compile(
    # Anything in brackets, or a short string with a unit symbol that is not a measurement.
    r"[(\[].*[)\]]"
    rf"|(?![<>])(?!(?!1/|1,?000).*(?<![\w^-])\d).{{0,12}}([/%°²³µμ‰^]|{CURRENCY}).{{0,12}}"
    # SI units, then other common units in any letter case.
    r"|[kcmnd]?[gmlLs][23]?|[kMGm]?(W|Wh|J|Pa|V|A|Hz|N)|(?i:units?|t|ha|h|hrs?|hours|min|sec|d"
    r"|days?|yrs?|years?|in|ft|mi|lbs?|oz|ppm|ppb|psi|bar|hpa|mph|mpg|rpm|kcal|mol|mmhg|[kcf]"
    r"|deg ?[cft]?|ts|rn|volts?|mbar|percent|count|thousands?|millions?|dollars|euros|tonnes"
    r"|tons|points)"
)
_BRACKETED = re.compile(r"^[(\[](.*)[)\]]$")

# The profile is computed from about this many cells, but from no fewer rows than this.
_PROFILE_CELL_COUNT = 4000
_MIN_PROFILE_ROWS = 12
# The number of rows that it takes to establish the table's width.
_MIN_FULL_ROWS = 3
# A column is in use if more than this share of its cells are filled.
_MIN_FILLED_SHARE = 0.25
# In a table of up to this many rows, the names and units can outnumber a column's values.
_MAX_SHORT_TABLE_ROWS = 5
_USUAL_HEADER_ROWS = 2


@immutable
class TableProfile:
    """The indices of the columns that are in use, and of those that hold numbers or dates.

    `levels` has a (column index, text) pair for each category seen in the data rows.
    """

    used_columns: frozenset[int]
    numeric_columns: frozenset[int]
    na_values: frozenset[str]
    levels: frozenset[tuple[int, str]] = frozenset()

    def has_level(self, row: Row) -> bool:
        """Return whether `row` has a category that occurs in the data, as no header row does."""
        return not self.levels.isdisjoint(enumerate(row.cells))

    def get_values(self, row: Row) -> list[str]:
        """Return the numbers and dates that `row` has in numeric columns."""
        return [cell for cell in self._get_numeric_column_cells(row) if is_number_or_date(cell)]

    def get_unexpected_text(self, row: Row) -> list[str]:
        """Return the text, other than NA values, that `row` has in numeric columns."""
        return [
            cell
            for cell in self._get_numeric_column_cells(row)
            if cell and cell not in self.na_values and not is_number_or_date(cell)
        ]

    def count_filled_cells(self, row: Row) -> int:
        """Count the non-empty cells that `row` has in used columns."""
        return sum(1 for index, cell in enumerate(row.cells) if cell and index in self.used_columns)

    def is_full_row(self, row: Row) -> bool:
        """Return whether `row` has a non-empty cell in every used column."""
        return self.count_filled_cells(row) == len(self.used_columns)

    def is_data_row(self, row: Row) -> bool:
        """Return whether `row` is mostly filled, with values and no text in numeric columns."""
        has_values = len(self.get_values(row)) >= len(self.numeric_columns) / 2
        is_mostly_filled = self.count_filled_cells(row) > len(self.used_columns) / 2
        return has_values and is_mostly_filled and not self.get_unexpected_text(row)

    def is_units_row(self, row: Row) -> bool:
        """Return whether the numeric columns of `row` hold mostly units or type names."""
        texts = self.get_unexpected_text(row)
        if not texts or self.get_values(row):
            return False
        units = [text for text in texts if _UNIT.fullmatch(text) or _TYPE_NAME.fullmatch(text)]
        return len(units) >= len(texts) / 2

    def get_units(self, row: Row) -> dict[int, str]:
        """Map each numeric column's index to its unit in `row`, without enclosing brackets."""
        units = {}
        for index, cell in enumerate(row.cells):
            is_unit = cell and cell not in self.na_values and not _TYPE_NAME.fullmatch(cell)
            if is_unit and index in self.numeric_columns:
                units[index] = _BRACKETED.sub(r"\1", cell).strip()
        return units

    def is_names_row(self, row: Row) -> bool:
        """Return whether `row` has distinct text in every numeric column, and no category."""
        if not self.numeric_columns:
            return False
        distinct_texts = set(self.get_unexpected_text(row))
        return len(distinct_texts) == len(self.numeric_columns) and not self.has_level(row)

    def _get_numeric_column_cells(self, row: Row) -> list[str]:
        return [cell for index, cell in enumerate(row.cells) if index in self.numeric_columns]


def infer_table_profile(rows: list[Row], source: DataSource) -> TableProfile:
    """Profile the table in the non-blank `rows`, treating the missing codes of `source` as NA."""
    na_values = NUMERIC_NA_VALUES | {UNCALCULATED_FORMULA, *source.missing}
    rows = _select_table_rows(rows)
    cells = [(index, cell) for row in rows for index, cell in enumerate(row.cells) if cell]
    non_na_cells = [(index, cell) for index, cell in cells if cell not in na_values]
    filled_counts = Counter(index for index, _ in cells)
    non_na_counts = Counter(index for index, _ in non_na_cells)
    value_counts = Counter(index for index, cell in non_na_cells if is_number_or_date(cell))

    used_columns = frozenset(
        index for index, count in filled_counts.items() if count > _MIN_FILLED_SHARE * len(rows)
    )
    header_allowance = _USUAL_HEADER_ROWS if len(rows) <= _MAX_SHORT_TABLE_ROWS else 0
    numeric_columns = frozenset(
        index
        for index, count in value_counts.items()
        if index in used_columns and count >= (non_na_counts[index] - header_allowance) / 2
    )
    profile = TableProfile(used_columns, numeric_columns, na_values)

    # Only nearly full columns supply levels. A survey's checkbox column is sparse, and repeats
    # its own name where it is checked, which would make the header look like data.
    blank_limit = len(rows) / 10 + _USUAL_HEADER_ROWS
    categorical_columns = {
        index
        for index in used_columns - numeric_columns
        if len(rows) - filled_counts[index] < blank_limit
    }
    levels = frozenset(
        (index, cell)
        for row in rows
        if profile.get_values(row)
        for index, cell in enumerate(row.cells)
        if index in categorical_columns and cell and cell not in na_values
    )
    return replace(profile, levels=levels)


def _select_table_rows(rows: list[Row]) -> list[Row]:
    """Return the last of the `rows` that are more than half as wide as the table.

    This excludes titles, notes, comments and "key, value" lines.
    """
    rows = [row for row in rows if not row.cells[0].startswith("# ")] or rows
    rows_with_values = [row for row in rows if any(map(is_number_or_date, row.cells))]
    measured_rows = rows_with_values if len(rows_with_values) >= _MIN_FULL_ROWS else rows
    widths = sorted(len(get_filled_cells(row.cells)) for row in measured_rows)
    median_index = len(widths) // 2
    table_width = widths[max(len(widths) - _MIN_FULL_ROWS, median_index)]

    wide_rows = [row for row in rows if len(get_filled_cells(row.cells)) > table_width / 2]
    row_count = max(_MIN_PROFILE_ROWS, _PROFILE_CELL_COUNT // len(wide_rows[-1].cells))
    return wide_rows[-row_count:]
