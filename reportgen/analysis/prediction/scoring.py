"""The prediction columns that are appended to the user's table, in the response's units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from reportgen.analysis.inputs.loading import Inputs
from reportgen.analysis.prediction.predictions import Predictions, complete_new_rows, predict_rows
from reportgen.data.sources import open_frame
from reportgen.document.sheet import SheetColumn, UserSheet
from reportgen.formatting import format_list
from reportgen.inference.base import Inference
from reportgen.threads import limit_blas_threads

SCORE_COLUMNS = ("prediction", "ci_low", "ci_high", "pi_low", "pi_high", "warning")
_TOTAL_ROW_WARNING = "No prediction: this row is a total or summary of others."


def build_score_columns(predictions: Predictions) -> dict[str, NDArray[Any]]:
    """Return the columns of `predictions` for the user's table: by default `SCORE_COLUMNS`."""
    columns = predictions.values.build_score_columns(predictions.back_transform)
    return {**columns, "warning": predictions.warnings}


@limit_blas_threads()
def score_frame(inference: Inference, inputs: Inputs, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the score columns by `inference` for `frame`, read with the types of `inputs`."""
    if not len(frame):
        return pd.DataFrame(index=frame.index, columns=list(SCORE_COLUMNS), dtype=float)
    table = open_frame(frame, inputs.config.data.to_new_data_source())
    weights = inputs.resolved.roles.weights
    rows = inputs.reader.read(
        table, [*inference.model.design.formula.input_columns, *filter(None, [weights])]
    )
    predictions = predict_rows(inference, complete_new_rows(inference, inputs, rows), weights)
    return pd.DataFrame(build_score_columns(predictions), frame.index)


def append_score_columns(sheet: UserSheet, predictions: Predictions | None) -> UserSheet:
    """Return `sheet` with the score columns of `predictions` appended.

    An existing column that has the name of a score column gets the suffix " (data)".
    """
    existing_names, data_columns = {column.name for column in sheet.columns}, []
    scores = build_score_columns(predictions) if predictions else {}
    for column in sheet.columns:
        name = column.name
        while name in (scores or SCORE_COLUMNS) or (name != column.name and name in existing_names):
            name += " (data)"
        data_columns.append(replace(column, name=name))
    if predictions is None:  # a group with no rows
        return replace(sheet, columns=(*data_columns, *map(SheetColumn, SCORE_COLUMNS)))
    score_columns, is_data = [], sheet.row_numbers > 0
    for name, values in scores.items():
        cells = np.full(len(sheet), _TOTAL_ROW_WARNING if name == "warning" else None, values.dtype)
        cells[is_data] = values
        if values.dtype == object:
            score_columns.append(SheetColumn(name, text=pa.array(cells, pa.large_string())))
        elif predictions.back_transform.origin:
            score_columns.append(SheetColumn(name, dates=cells))
        else:
            score_columns.append(SheetColumn(name, cells, decimals=_choose_decimals(predictions)))
    return replace(sheet, columns=(*data_columns, *score_columns))


def append_ungrouped_warning(sheet: UserSheet, by: Sequence[str]) -> UserSheet:
    """Return `sheet`, whose rows are in no group of `by`, with a warning and no predictions."""
    *columns, warning = append_score_columns(sheet, None).columns
    text = f"No prediction: no report is for this row's {format_list(by)}."
    warning = replace(warning, text=pa.array([text] * len(sheet), pa.large_string()))
    return replace(sheet, columns=(*columns, warning))


def _choose_decimals(predictions: Predictions) -> int | None:
    """Return the decimals that a workbook needs to show two digits of a small standard error."""
    std_errors = predictions.in_response_units.mean.std_error
    if not len(std_errors := std_errors[np.isfinite(std_errors) & (std_errors > 0)]):
        return None
    decimals = max(0, 1 - int(np.floor(np.log10(np.quantile(std_errors, 0.1)))))
    return decimals if decimals < 10 else None
