"""The data that belong beside a response curve."""

import numpy as np

from reportgen.analysis.effects.observed_values import MAX_PLOTTED_ROWS, ObservedValues
from reportgen.analysis.inverse_prediction.curve import ResponseCurve
from reportgen.arrays import FloatArray
from reportgen.data.dataset import CategoricalColumn, to_categorical
from reportgen.formula.names import normalize_name
from reportgen.immutable import immutable
from reportgen.models.capabilities import HasResiduals


@immutable
class ObservedPoints:
    """Points in the response's units. They are the means of bins if `is_binned`."""

    x: FloatArray
    y: FloatArray
    is_binned: bool
    is_adjusted: bool  # whether they are moved to the curve's values of other numeric columns


def compute_observed_points(curve: ResponseCurve) -> ObservedPoints:
    """Return `curve` plus the residuals of the rows that have its levels of the factors."""
    model = curve.inference.model
    assert isinstance(model, HasResiduals)
    observed, mask = ObservedValues(model, curve.inference), np.ones(model.n, bool)
    is_adjusted = False
    for name, condition in (curve.conditions.columns if curve.conditions else {}).items():
        if not isinstance(condition, CategoricalColumn):
            is_adjusted |= name in model.design.formula.input_columns
            continue
        column = to_categorical(model.design.sample.get_column(name))
        level = normalize_name(condition.levels[condition.codes[0]])
        mask &= np.array([normalize_name(other) == level for other in column.levels])[column.codes]
    x, row_indices = observed.get_values(curve.predictor), np.flatnonzero(mask)
    if not len(row_indices) or (model.scale.has_link and model.design.offset is not None):
        return ObservedPoints(np.zeros(0), np.zeros(0), is_binned=False, is_adjusted=False)
    if model.scale.has_link:
        bins = observed.average_in_bins(x, row_indices, is_discrete=False)
        y = curve.predict(bins.x).estimate + bins.residuals if is_adjusted else bins.observed
        return ObservedPoints(bins.x, y, is_binned=True, is_adjusted=is_adjusted)
    row_indices = row_indices[:: 1 + (len(row_indices) - 1) // MAX_PLOTTED_ROWS]
    fitted = curve.predict_on_formula_scale(x[row_indices]).estimate
    y = curve.back_transform(fitted + observed.residuals[row_indices])
    return ObservedPoints(x[row_indices], y, is_binned=False, is_adjusted=is_adjusted)
