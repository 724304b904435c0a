"""Descriptive statistics and correlations of the fitted rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.formula.design import Design
from reportgen.formula.sample import Sample
from reportgen.immutable import immutable
from reportgen.inference.estimates import compute_p_value
from reportgen.models.base import FittedModel
from reportgen.models.linalg.qr import RowSource
from reportgen.models.qr_model import HasSumsOfSquares

STRONG_CORRELATION = 0.7
_QUANTILE_BINS = 1_000


@immutable
class SummaryStatistics:
    """The mean, standard deviation and five-number summary of one column."""

    mean: float
    sd: float
    minimum: float
    lower_quartile: float
    median: float
    upper_quartile: float
    maximum: float


def describe_values(values: FloatArray, weights: FloatArray | None = None) -> SummaryStatistics:
    """Return the summary statistics of `values`, under any sampling `weights`."""
    if weights is not None:
        return _describe_weighted_values(values, weights)
    sorted_values = np.sort(values)
    fractional_indices = np.linspace(0, len(values) - 1, 5)  # R's default quantiles
    lower = sorted_values[np.floor(fractional_indices).astype(int)]
    upper = sorted_values[np.ceil(fractional_indices).astype(int)]
    quantiles = lower + (fractional_indices % 1) * (upper - lower)
    sd = float(values.std(ddof=1)) if sorted_values[0] < sorted_values[-1] else 0.0
    sd = sd if len(values) > 1 else np.nan
    return SummaryStatistics(float(values.mean()), sd, *quantiles.tolist())


def _describe_weighted_values(values: FloatArray, weights: FloatArray) -> SummaryStatistics:
    """Follow `svyvar` and `svyquantile` of R's survey package."""
    total, n = weights.sum(), len(values)
    mean = float(weights @ values / total)
    correction = n / (n - 1) if n > 1 else np.nan
    variance = weights @ (values - mean) ** 2 / total * correction
    quantiles = [values.min(), *_find_weighted_quartiles(values, weights), values.max()]
    return SummaryStatistics(mean, float(np.sqrt(variance)), *map(float, quantiles))


def _find_weighted_quartiles(values: FloatArray, weights: FloatArray) -> Iterator[float]:
    """Yield the smallest of `values` at which the `weights` reach each quarter of their sum.

    Only the bin that holds a quartile is sorted, which is several times as fast on a long column.
    """
    low, high = values.min(), values.max()
    bins = ((values - low) / ((high - low) or 1) * _QUANTILE_BINS).astype(np.int16)
    bin_totals = np.append(0, np.bincount(bins, weights).cumsum())
    for target in bin_totals[-1] * (np.array([0.25, 0.5, 0.75]) - 1e-9):
        index = int(np.searchsorted(bin_totals, target)) - 1
        rows = np.flatnonzero(bins == index)
        rows = rows[np.argsort(values[rows])]
        position = np.searchsorted(bin_totals[index] + weights[rows[:-1]].cumsum(), target)
        yield float(values[rows[position]])


@immutable
class Correlations:
    """A Pearson correlation matrix. Index 0 is the response, followed by `columns`."""

    columns: tuple[str, ...]
    r: FloatArray
    n: int

    def compute_p_values(self, r: FloatArray) -> FloatArray:
        """Return the two-sided p-values of the correlations `r`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            t = r * np.sqrt((self.n - 2) / ((1 - r) * (1 + r)))
        return compute_p_value(t, self.n - 2)


def list_numeric_predictors(design: Design) -> list[str]:
    """Return the predictor columns of `design` that are not factors."""
    predictors = design.formula.predictor_columns
    return [name for name in predictors if not design.is_factor_column(name)]


def compute_correlations(model: FittedModel, columns: Sequence[str]) -> Correlations:
    """Return the correlations among the response of `model` and `columns`."""
    sums = _get_cross_products_from_qr(model, columns)
    if sums is None:
        sums = _compute_cross_products(model.design, columns)
    products = sums[1:, 1:] - np.outer(sums[0, 1:], sums[0, 1:]) / sums[0, 0]
    has_variance = products.diagonal() > 1e-10 * sums.diagonal()[1:]
    norms = np.sqrt(np.where(has_variance, products.diagonal(), np.nan))
    r = np.clip(products / np.outer(norms, norms), -1, 1)
    return Correlations(tuple(columns), r, model.n)


def _compute_cross_products(design: Design, columns: Sequence[str]) -> FloatArray:
    """Return the cross-products of the constant, response and `columns`, roughly centred."""
    sample, y = design.sample, design.y_per_trial
    series = [Sample(sample.dataset).get_numeric_values(name) for name in columns]

    def fill_block(out: FloatArray, rows: slice | IntArray) -> None:
        dataset_rows = sample.locate(rows)
        out[0] = y[rows]
        for target, values in zip(out[1:], series, strict=True):
            target[:] = values[dataset_rows]

    source = RowSource(fill_block, len(columns) + 1, len(sample))
    blocks = source.iter_blocks(source.estimate_means())
    return np.asarray(sum(block @ block.T for _, block in blocks))


def _get_cross_products_from_qr(model: FittedModel, columns: Sequence[str]) -> FloatArray | None:
    """Return the same cross-products from the QR factor of `model`, without a pass over the rows.

    Return None unless the model is linear, has no weights, offset or absorbed factor, and has each
    of `columns` untransformed in its design.
    """
    design = model.design
    if not isinstance(model, HasSumsOfSquares):
        return None
    if design.weights is not None or design.offset is not None or design.formula.absorbed:
        return None
    column_indices = {
        column.parts[0][0].expression.column: index
        for index, column in enumerate(design.coding.columns, 1)
        if [level for _, level in column.parts] == [""]
    }
    if not column_indices.keys() >= set(columns):
        return None
    r = model.basis.triangle.shifted[:, [0, -1, *(column_indices[name] for name in columns)]]
    return r.T @ r
