"""Type inference for prediction data, where an invalid cell invalidates only its own row."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reportgen.arrays import BoolArray
from reportgen.data.dataset import CategoricalColumn, Column
from reportgen.data.raw_column import RawColumn
from reportgen.data.types.categories import read_ids
from reportgen.data.types.inference_context import InvalidCellsError, TypeInferenceContext
from reportgen.errors import ReportError


def infer_column_leniently(
    cells: RawColumn,
    context: TypeInferenceContext,
    infer: Callable[[RawColumn, TypeInferenceContext], Column],
) -> tuple[Column, CategoricalColumn | None]:
    """Call `infer` on `cells` and `context`, blanking invalid cells until it succeeds.

    Return the column, and the text of the blanked cells (None if there are none). An error that
    concerns the whole column is still raised.
    """
    spec, is_invalid = context.spec, np.zeros(cells.size, bool)
    while True:
        try:
            column = infer(_mask_rows(cells, is_invalid) if is_invalid.any() else cells, context)
            break
        except ReportError as error:
            context.assumptions.clear()
            if isinstance(error, InvalidCellsError) and (error.rows & ~is_invalid).any():
                is_invalid |= error.rows
            elif spec.kind == "group" and not (spec.levels or cells.error):
                # The raw text will be matched against the fitted model's levels.
                return read_ids(cells), None
            else:
                raise
    invalid_cells = read_ids(_mask_rows(cells, ~is_invalid)) if is_invalid.any() else None
    return column, invalid_cells


def _mask_rows(cells: RawColumn, rows: BoolArray) -> RawColumn:
    cells = replace(
        cells,
        numbers=None if cells.numbers is None else np.where(rows, np.nan, cells.numbers),
        dates=None
        if cells.dates is None
        else np.where(rows, np.datetime64("NaT", "us"), cells.dates),
        codes=None if cells.codes is None else np.where(rows, -1, cells.codes),
    )
    if cells.dates is not None and np.isnat(cells.dates).all():
        cells = replace(cells, dates=None)
    return cells.drop_strings(cells.count_strings() == 0)
