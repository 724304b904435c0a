"""The distributions of the imputed and the observed values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reportgen.analysis.imputation.completion import Imputation
from reportgen.arrays import FloatArray
from reportgen.data.dataset import CategoricalColumn, Column
from reportgen.data.raw_column import format_number_label
from reportgen.document.plots import Axis, Figure, Line, Panel, Points
from reportgen.document.sanitization import truncate_name
from reportgen.formatting import format_list
from reportgen.imputation.columns import get_values
from reportgen.report.context import ReportContext
from reportgen.report.plots.scatter_panels import choose_column_count

_MAX_PANELS, _MAX_CATEGORIES = 6, 12
_GRID_POINTS = 120
_SERIES_NAMES = ("Observed", "Imputed")


def build_imputed_values_figure(context: ReportContext, imputation: Imputation) -> Iterator[Figure]:
    """Yield a panel for each column with the most values in `imputation`, labelled by `context`."""
    draws = imputation.chain.draws
    names = sorted(draws, key=lambda name: -draws[name].shape[1])[:_MAX_PANELS]
    panels = tuple(_build_panel(context, imputation, name) for name in names)
    notes = [
        f"The imputed values of all {imputation.count:,} data sets are combined. They can rightly "
        "differ from the observed ones, if missingness depends on other variables."
    ]
    if len(names) < len(draws):
        notes.append(f"Shown are the {len(names)} of {len(draws):,} with the most missing values.")
    yield Figure(
        "imputed-values",
        "Observed and imputed values",
        f"The distributions of the observed and the imputed values of "
        f"{format_list(map(context.get_label, names))}.",
        panels,
        columns=choose_column_count(panels),
        notes=tuple(notes),
    )


def _build_panel(context: ReportContext, imputation: Imputation, name: str) -> Panel:
    column, method = imputation.observed.get_column(name), imputation.chain.methods[name]
    samples = (get_values(column)[~column.missing], imputation.chain.draws[name].ravel())
    support, origin = np.unique(samples[0]), context.get_date_origin(name)
    label = context.get_label(name) if origin else context.get_label_with_unit(name)
    is_few_numbers = method not in ("normal", "lognormal") and len(support) <= _MAX_CATEGORIES
    if isinstance(column, CategoricalColumn) or (is_few_numbers and not origin):
        return _build_shares_panel(label, column, support, samples)
    is_logged = method == "lognormal"
    observed, imputed = (np.log(values) if is_logged else values for values in samples)
    low, high = np.quantile(imputed, [0.001, 0.999])
    edges = np.linspace(min(low, observed.min()), max(high, observed.max()), _GRID_POINTS + 1)
    grid = (edges[1:] + edges[:-1]) / 2
    bandwidth = 0.9 * float(observed.std()) * len(observed) ** -0.2  # Silverman's rule
    layers = tuple(
        Line(np.exp(grid) if is_logged else grid, _estimate_density(values, edges, bandwidth), i)
        for i, values in enumerate((observed, imputed))
    )
    y_axis = Axis("Density of the logarithm" if is_logged else "Density", included_values=(0,))
    return Panel(Axis(label, log=is_logged, origin=origin), y_axis, layers, legend=_SERIES_NAMES)


def _estimate_density(values: FloatArray, edges: FloatArray, bandwidth: float) -> FloatArray:
    """Return the Gaussian kernel density of `values` at the middle of each bin of `edges`."""
    shares = np.histogram(values, edges)[0] / len(values)
    bandwidth = max(bandwidth, edges[1] - edges[0])
    distances = (edges[1:, None] - edges[1:]) / bandwidth
    return np.asarray(np.exp(-(distances**2) / 2) @ shares / (bandwidth * np.sqrt(2 * np.pi)))


def _build_shares_panel(
    label: str, column: Column, support: NDArray[Any], samples: tuple[NDArray[Any], ...]
) -> Panel:
    """Build the share of each value of `support` in each of `samples` of `column`."""
    if isinstance(column, CategoricalColumn):
        levels = tuple(truncate_name(column.levels[code]) for code in support)
    else:
        levels = tuple(map(format_number_label, support.tolist()))
    counts = (np.bincount(np.searchsorted(support, s), minlength=len(support)) for s in samples)
    layers = tuple(
        Points(np.arange(len(support)) + (i - 0.5) / 5, 100 * count / count.sum(), i)
        for i, count in enumerate(counts)
    )
    y_axis = Axis("Share (%)", included_values=(0,))
    return Panel(Axis(label, levels), y_axis, layers, legend=_SERIES_NAMES)
