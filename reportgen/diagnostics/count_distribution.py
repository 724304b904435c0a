"""The fitted distribution of a count response: its CDF, rootogram and quantile residuals."""

import math

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray
from reportgen.diagnostics.base import Diagnostics
from reportgen.immutable import immutable
from reportgen.models.glm.base import HasDistribution

_MAX_BARS, _MAX_ROOTOGRAM_ROWS = 30, 20_000


@immutable
class Rootogram:
    """Observed and expected row counts in each range of the response. `edges` are half-integers."""

    edges: FloatArray
    observed: FloatArray
    expected: FloatArray

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> "Rootogram | None":
        """Build the rootogram, if the model of `diagnostics` is of counts."""
        model = diagnostics.model
        if isinstance(model, HasDistribution) and has_count_response(model):
            return _build_rootogram(model)
        return None


@immutable
class QuantileResiduals:
    """Quantile residuals, which are randomised for counts, whose raw residuals lie in stripes."""

    values: FloatArray

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> "QuantileResiduals | None":
        """Compute them, if the model of `diagnostics` has a distribution that is not binary."""
        model = diagnostics.model
        if not (isinstance(model, HasDistribution) and model.has_exact_distribution):
            return None
        if model.is_discrete and model.design.y.max() <= 1:
            return None
        return cls(_compute_quantile_residuals(model))


def has_count_response(model: HasDistribution) -> bool:
    """Return whether `model` is of counts with no upper limit, and not only of 0 and 1."""
    is_unbounded = model.is_discrete and not model.family.response_type.has_trials
    return is_unbounded and bool(model.design.y.max() > 1)


def _build_rootogram(model: HasDistribution) -> Rootogram:
    """Return the observed and expected frequencies of the response of `model`."""
    y = model.design.y
    low, high = np.quantile(y, [0.005, 0.995], method="nearest")
    low = low if low > high / 3 else 0.0
    width = np.ceil((high + 2 - low) / _MAX_BARS)
    upper_bounds = np.arange(low - 1, high + 1 + width, width)
    # A systematic sample of the sorted means, whose error is too small to be visible in the plot.
    stride = math.ceil(model.n / _MAX_ROOTOGRAM_ROWS)
    eta = np.sort(model.linear_predictor)[::stride]
    cumulative = [
        model.likelihood.compute_cdf(bound, 1.0, eta).mean() if bound >= 0 else 0
        for bound in upper_bounds
    ]
    observed = np.histogram(y, upper_bounds + 0.5)[0].astype(float)
    return Rootogram(upper_bounds + 0.5, observed, model.n * np.maximum(np.diff(cumulative), 0))


def _compute_quantile_residuals(model: HasDistribution) -> FloatArray:
    """Return the randomised quantile residuals of `model` (Dunn and Smyth, 1996).

    They are standard normal if the model is correct. The random seed is fixed.
    """
    p_below, p_at_most = model.compute_cdf_bounds(slice(None))
    probabilities = p_below + np.random.default_rng(0).random(model.n) * (p_at_most - p_below)
    return np.asarray(special.ndtri(np.clip(probabilities, 1e-15, 1 - 1e-15)))
