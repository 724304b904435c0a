"""Detection of new rows that lie outside the region of the fitted data."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from reportgen.arrays import BoolArray, FloatArray, IntArray, iter_row_blocks
from reportgen.data.dataset import NumericColumn
from reportgen.formatting import format_list
from reportgen.formula.new_data import EncodedRows
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import (
    HasInfluence,
    get_separated_mask,
)

# Attributing a high leverage to a column costs one leverage computation for each column.
_MAX_ATTRIBUTION_COLUMNS = 50


@immutable
class RowWarning:
    """A warning message, and the indices of the new rows that it applies to."""

    text: str
    rows: IntArray


def detect_extrapolation(
    model: FittedModel, encoded: EncodedRows, leverage: FloatArray, has_prediction: BoolArray
) -> Iterator[RowWarning]:
    """Yield warnings for the `encoded` rows that lie outside the data of `model`.

    A row is flagged if a value is outside its fitted range, or if its `leverage` exceeds that of
    every fitted row. Only rows in the mask `has_prediction` are checked.
    """
    is_reported = np.zeros(len(leverage), bool)
    for warning in _detect_out_of_range(model, encoded, has_prediction):
        is_reported[warning.rows] = True
        yield warning
    if not isinstance(model, HasInfluence) or model.leverage_unavailable_reason:
        return
    is_high_leverage = leverage > compute_max_leverage(model) * (1 + 1e-9)
    outlying_rows = np.flatnonzero(is_high_leverage & has_prediction & ~is_reported)
    if not len(outlying_rows):
        return
    names = model.design.formula.predictor_columns
    if absorbed := model.design.formula.absorbed_columns:
        predictors = format_list(names, 4, "or")
        text = f"the {predictors} of the row is unusual for its {format_list(absorbed)}"
        yield RowWarning(text, outlying_rows)
        return
    if not 0 < len(names) <= _MAX_ATTRIBUTION_COLUMNS:
        yield RowWarning("the values together are unlike those of any fitted row", outlying_rows)
        return
    predictor_indices = _attribute_leverage(model, encoded, outlying_rows)
    for index in np.unique(predictor_indices):
        text = f"the values together, most of all {names[index]}, are unlike the fitted rows"
        yield RowWarning(text, outlying_rows[predictor_indices == index])


def _detect_out_of_range(
    model: FittedModel, encoded: EncodedRows, mask: BoolArray
) -> Iterator[RowWarning]:
    for name in model.design.formula.value_columns:
        if not isinstance(new_column := encoded.columns.get(name), NumericColumn):
            continue
        fitted = model.design.select_observed_rows(name).sample.get_numeric_values(name)
        low, high = float(fitted.min()), float(fitted.max())
        fitted_column = model.design.sample.get_column(name)
        is_float32 = new_column.is_float32 or getattr(fitted_column, "is_float32", False)
        tolerance = (1e-7 if is_float32 else 1e-14) * max(abs(low), abs(high))
        low_text, high_text = _format_value(low, new_column), _format_value(high, new_column)
        range_text = f"its fitted range, {low_text} to {high_text}"
        for side, is_outside in (
            ("below", new_column.values < low - tolerance),
            ("above", new_column.values > high + tolerance),
        ):
            if len(rows := np.flatnonzero(is_outside & mask)):
                yield RowWarning(f"{name} is {side} {range_text}", rows)


def _format_value(value: float, column: NumericColumn) -> str:
    if column.origin is None:
        return f"{value:.10g}" if value % 1 == 0 else f"{value:.6g}"
    timestamp = column.origin + timedelta(days=value)
    return timestamp.isoformat(" ", "minutes").removesuffix(" 00:00")


def compute_max_leverage(model: HasInfluence) -> float:
    """Return the largest leverage of a row of `model`, without its weight, as for a new row.

    Rows with a leverage of 1, such as the only row of a level, are excluded: with them, almost no
    new row would be flagged.
    """
    mask, weights = ~(model.unit_leverage_mask | get_separated_mask(model)), model.working_weights
    leverage = model.leverage[mask] / (1 if weights is None else weights[mask])
    return float(np.nanmax(leverage, initial=0))


def _attribute_leverage(model: FittedModel, encoded: EncodedRows, rows: IntArray) -> IntArray:
    """Return, for each of `rows`, the index of the predictor that contributes most to its leverage.

    That is the predictor whose terms lower the leverage most when they are set to their means.
    """
    design, formula = model.design, model.design.formula
    column_sums = sum(
        design.build_matrix(block).sum(axis=0) for block in iter_row_blocks(model.n, design.width)
    )
    coefficient_masks = np.zeros(
        (len(formula.predictor_columns), len(design.coefficient_names)), bool
    )
    for term, coefficients in zip(formula.terms, design.term_coefficients, strict=True):
        for name in term.columns:
            coefficient_masks[formula.predictor_columns.index(name), coefficients] = True
    predictor_indices = np.empty(len(rows), int)
    for block in iter_row_blocks(len(rows), design.width):
        x = encoded.build_matrix(rows[block])
        leverages = [
            model.linear_map.compute_leverage(np.where(mask, column_sums / model.n, x))
            for mask in coefficient_masks
        ]
        predictor_indices[block] = np.argmin(leverages, axis=0)
    return predictor_indices
