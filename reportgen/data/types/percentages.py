"""The scale of a column of percentages: 4.5% is 4.5 in text, and 0.045 in a workbook's cell."""

from dataclasses import replace

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.data.dataset import NumericColumn
from reportgen.data.raw_column import RawColumn
from reportgen.data.types.number_formats import NumberFormats

# Rounding removes the error of the conversion, as in 0.07 * 100 = 7.000000000000001.
_DECIMALS = 13


def infer_percent_scale(cells: RawColumn, formats: NumberFormats, values: FloatArray) -> int | None:
    """Return the value that means 100% in `cells`, or None if they are not percentages.

    `formats` are those of its strings, and `values` its parsed numbers.
    """
    if any(fmt.unit == "%" for fmt in formats.numeric_formats):
        return 100
    if cells.is_percent_formatted:
        return 1
    # Under a header's unit of %, values up to 1 could be on either scale.
    return 100 if cells.unit == "%" and (np.abs(values) > 1).any() else None


def convert_percent_scale(column: NumericColumn, percent_scale: int | None) -> NumericColumn:
    """Return `column` on `percent_scale`, or unchanged if either scale is None."""
    if not (column.percent_scale and percent_scale) or column.percent_scale == percent_scale:
        return column
    values = np.round(column.values * percent_scale / column.percent_scale, _DECIMALS)
    return replace(column, values=values, percent_scale=percent_scale)
