"""A user's input table, to be written back with added columns."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reportgen.arrays import FloatArray, IntArray
from reportgen.immutable import immutable

CellFormat = str | int  # an Excel number format code, or the id of a built-in format


@immutable
class SheetColumn:
    """A column whose cells are numbers, dates, text or blank.

    A number read from a text file is in both `numbers` and `text`: a workbook receives the value
    and a text file the original string. `decimals` is the number of decimal digits that all those
    strings have in common. `formats` has each cell's `CellFormat` in a workbook, or None.
    """

    name: str
    numbers: FloatArray | None = None
    dates: NDArray[np.datetime64] | None = None
    text: Any = None  # an Arrow array of strings, null in the other cells
    decimals: int | None = None
    formats: NDArray[np.object_] | None = None

    def take(self, rows: IntArray | slice) -> Self:
        """Return the cells selected by `rows`, an index array or a slice."""
        text = self.text
        if text is not None:
            text = text[rows] if isinstance(rows, slice) else text.take(rows)
        numbers = None if self.numbers is None else self.numbers[rows]
        dates = None if self.dates is None else self.dates[rows]
        formats = None if self.formats is None else self.formats[rows]
        return replace(self, numbers=numbers, dates=dates, text=text, formats=formats)


@immutable
class UserSheet:
    """The table's columns, with the delimiter and decimal mark for CSV output."""

    columns: tuple[SheetColumn, ...]
    row_numbers: IntArray  # 1-based numbers of the data rows; 0 for a total row
    delimiter: str = ","
    decimal: str = "."

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: IntArray | slice) -> Self:
        """Return the rows selected by `rows`, an index array or a slice."""
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])
