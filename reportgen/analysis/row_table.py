"""The table of fitted rows. Its column names are a stored format: never rename one."""

from collections.abc import Mapping, Sequence
from itertools import compress
from operator import attrgetter

import numpy as np

from reportgen.analysis.core import Analysis
from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import CategoricalColumn, NumericColumn
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.influence import Influence
from reportgen.formula.sample import Sample
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasResiduals
from reportgen.threads import limit_blas_threads


@limit_blas_threads()
def build_row_table(analysis: Analysis) -> Mapping[str, FloatArray | IntArray | Sequence[str]]:
    """Return each fitted row of `analysis` with its inputs, fit, residuals and influence."""
    sample, resolved = analysis.sample.observed, analysis.inputs.resolved
    measures = _build_row_measures(analysis.diagnostics)
    table: dict[str, FloatArray | IntArray | Sequence[str]] = {"row": sample.row_numbers}
    names = (resolved.id, *resolved.formula.columns, *resolved.required_columns)
    for name in dict.fromkeys(filter(None, names)):
        header = name
        while header in measures or header in table:
            header += " (data)"
        table[header] = get_column_values(sample, name)
    columns, is_first = table | measures, sample.first_occurrence_mask
    if is_first.all():
        return columns
    return {
        name: values[is_first]
        if isinstance(values, np.ndarray)
        else list(compress(values, is_first))
        for name, values in columns.items()
    }


def _build_row_measures(
    diagnostics: Diagnostics,
) -> dict[str, FloatArray | IntArray | Sequence[str]]:
    model = diagnostics.model
    measures: dict[str, FloatArray | IntArray | Sequence[str]] = {"observed": model.design.y}
    measures |= _pool_row_measures(diagnostics.inference.fits)
    if isinstance(model, HasResiduals):
        measures["fit"] = diagnostics.inference.average_over_fits(attrgetter("fitted"))
        measures["residual"] = diagnostics.inference.average_over_fits(attrgetter("residuals"))
    if influence := diagnostics.find(Influence):
        flag_labels, all_rows = np.array(["", "R", "X", "RX"], object), slice(None)
        flag_codes = influence.has_large_residual + 2 * influence.has_high_leverage
        measures |= {
            "std_residual": influence.standardised,
            "deleted_residual": influence.compute_deleted_residuals(all_rows),
            "leverage": influence.model.leverage,
            "cooks_distance": influence.cooks_distance,
            "dffits": influence.compute_dffits(all_rows),
            "flags": flag_labels[flag_codes].tolist(),
        }
    return measures


def _pool_row_measures(fits: Sequence[FittedModel]) -> dict[str, FloatArray | Sequence[str]]:
    """Average the numeric row measures of `fits`, and blank the labels on which they disagree."""
    first, *others = (fit.row_measures for fit in fits)
    pooled: dict[str, FloatArray | Sequence[str]] = {}
    for name, values in first.items():
        if isinstance(values, np.ndarray):
            pooled[name] = sum((np.asarray(other[name]) for other in others), values) / len(fits)
        elif others:
            columns = zip(values, *(other[name] for other in others), strict=True)
            pooled[name] = [labels[0] if len(set(labels)) == 1 else "" for labels in columns]
        else:
            pooled[name] = values
    return pooled


def get_column_values(sample: Sample, name: str) -> FloatArray | list[str]:
    """Return the column `name` of `sample` as numbers, level labels or ISO 8601 dates."""
    column = sample.get_column(name)
    if isinstance(column, NumericColumn) and column.labels:
        column = column.labels
    if isinstance(column, CategoricalColumn):
        return list(np.array([*column.levels, ""], object)[column.codes])
    if column.origin is None:
        return column.values
    timestamps = np.datetime64(column.origin, "s") + np.round(column.values * 86_400).astype(
        "m8[s]"
    )
    return [
        text.replace("NaT", "") for text in np.datetime_as_string(timestamps, unit="auto").tolist()
    ]
