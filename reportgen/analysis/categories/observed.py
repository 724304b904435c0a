"""The observed shares of the categories, by the values of a predictor."""

import numpy as np

from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray, compress_codes
from reportgen.immutable import immutable
from reportgen.models.categorical.base import HasCategoryProbabilities

_MAX_UNBINNED_VALUES = 7
_BIN_COUNT = 5


@immutable
class ObservedShares:
    """A row of `shares` for each of `values`, which are the medians of bins if `is_binned`."""

    values: FloatArray
    shares: FloatArray
    is_binned: bool = False


def compute_observed_shares(
    model: HasCategoryProbabilities, predictor: Predictor
) -> ObservedShares:
    """Return the weighted shares of the categories of `model`, by observed `predictor`."""
    is_observed = ~model.design.sample.find_imputed_rows([predictor.name])
    design = model.design.filter_rows(is_observed)
    values, is_binned = predictor.get_grid_values(2), False
    if predictor.is_factor:
        groups = predictor.codes[is_observed]
    else:
        x = design.sample.get_numeric_values(predictor.name)
        ordered = np.sort(x)
        values = ordered[np.diff(ordered, prepend=-np.inf) > 0]
        is_binned = len(values) > _MAX_UNBINNED_VALUES
        edges = ordered[np.arange(1, _BIN_COUNT) * len(x) // _BIN_COUNT] if is_binned else values
        groups = compress_codes(np.searchsorted(edges, x))
        sizes = np.bincount(groups)
        values = ordered[sizes.cumsum() - sizes // 2 - 1]
    count = len(model.categories.levels)
    cells = groups * count + model.category_codes[is_observed]
    totals = np.bincount(cells, design.weights, len(values) * count).reshape(-1, count)
    return ObservedShares(values, totals / totals.sum(axis=1, keepdims=True), is_binned)
