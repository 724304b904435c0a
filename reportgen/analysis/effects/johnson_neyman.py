"""Johnson–Neyman bounds: the values of a moderator at which a slope is significant."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from reportgen.analysis.effects.engine import Effects, cache_on_effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray
from reportgen.immutable import immutable
from reportgen.models.base import FittedModel


@immutable
class SignificanceRegion:
    """A range of the moderator in which the slope is significant.

    `low` or `high` is None if the region extends to that end of the observed range.
    """

    low: float | None
    high: float | None
    is_positive: bool
    row_fraction: float  # fraction of the fitted rows in the region


@immutable
class JohnsonNeyman:
    """The values of `moderator` at which the slope of `variable` is exactly at significance."""

    effects: Effects
    variable: Predictor
    moderator: Predictor
    bounds: list[float]  # ascending; may lie outside the observed range

    @property
    def is_reportable(self) -> bool:
        """False for a curve, whose bounds hold only at its mean, and for a binary moderator."""
        return self.variable.shape != "curve" and self.moderator.shape != "binary"

    @cached_property
    def regions(self) -> list[SignificanceRegion]:
        """The observed ranges of the moderator in which the slope is significant."""
        return _find_significance_regions(self.effects, self)


@cache_on_effects
def compute_johnson_neyman(effects: Effects) -> list[JohnsonNeyman]:
    """Compute the bounds of each slope in `effects` that is linear in a moderator or its log."""
    numeric_predictors = {name: effects.predictors[name] for name in effects.slopes}
    return [
        JohnsonNeyman(effects, predictor, numeric_predictors[name], bounds)
        for predictor in numeric_predictors.values()
        if predictor.name not in effects.absorbed_variables
        for name in predictor.interacting_variables
        if name in numeric_predictors
        and (bounds := _solve_bounds(effects, predictor, numeric_predictors[name])) is not None
    ]


def _solve_bounds(
    effects: Effects, predictor: Predictor, moderator: Predictor
) -> list[float] | None:
    """Solve (a + b u)² = t² Var(a + b u), where a + b u is the slope of `predictor`.

    u is `moderator`, or its logarithm, scaled to [-1, 1]. Return None if the slope is constant,
    nonlinear in u or has no finite interval.
    """
    is_log = moderator.shape == "log"
    low, high = (np.log if is_log else np.asarray)([moderator.low, moderator.high])

    def to_moderator_values(u: FloatArray) -> list[float]:
        scaled = (low + high) / 2 + (high - low) / 2 * u
        with np.errstate(over="ignore"):
            return list((np.exp(scaled) if is_log else scaled).tolist())

    probes = np.array([-1, 0, 1, 0.3])  # three to fit the quadratic, and one to check linearity
    probe_values = np.clip(to_moderator_values(probes), moderator.low, moderator.high)
    rows = effects.grid.build_slope_rows(
        [(predictor.name, {moderator.name: value}) for value in probe_values]
    )
    change = (rows[2] - rows[0]) / 2
    tolerance = 1e-7 * np.abs(rows).max(axis=0)
    is_linear = np.abs(rows - rows[1] - np.outer(probes, change)) <= tolerance
    if not is_linear.all() or (np.abs(change) <= tolerance).all():
        return None
    if not effects.inference.traits.has_test_statistics:
        return to_moderator_values(_interpolate_crossings(effects, rows[1], change))
    estimates = effects.estimate_rows(rows[:3])
    left, middle, right = estimates.ci_low * estimates.ci_high
    if not np.isfinite([left, middle, right]).all():
        return None
    roots = np.roots([(left + right) / 2 - middle, (right - left) / 2, middle])
    return [
        bound
        for bound in to_moderator_values(np.sort(roots[np.isreal(roots)].real))
        if np.isfinite(bound)
    ]


def _interpolate_crossings(effects: Effects, centre: FloatArray, change: FloatArray) -> FloatArray:
    """Return each u in [-1, 1] at which a limit of the combination `centre` + u `change` is 0.

    Resampled limits follow no formula, so they are interpolated on a grid.
    """
    u = np.linspace(-1, 1, 101)
    estimates = effects.estimate_rows(centre + np.outer(u, change))
    crossings = []
    for limits in (estimates.ci_low, estimates.ci_high):
        i = np.flatnonzero(limits[:-1] * limits[1:] < 0)
        crossings.append(u[i] + (u[i + 1] - u[i]) * limits[i] / (limits[i] - limits[i + 1]))
    return np.sort(np.concatenate(crossings))


def _find_significance_regions(
    effects: Effects, johnson_neyman: JohnsonNeyman
) -> list[SignificanceRegion]:
    """Return the observed ranges between the `johnson_neyman` bounds with a significant slope.

    The slope is estimated with `effects` at the midpoint of each range.
    """
    moderator = johnson_neyman.moderator
    bounds_in_range = [
        bound for bound in johnson_neyman.bounds if moderator.low < bound < moderator.high
    ]
    edges = np.array([moderator.low, *bounds_in_range, moderator.high])
    midpoints = (edges[1:] + edges[:-1]) / 2
    slopes = effects.estimate_slopes(
        johnson_neyman.variable.name, [{moderator.name: value} for value in midpoints]
    )

    def compute_row_fractions(model: FittedModel) -> FloatArray:
        values = model.design.sample.get_numeric_values(moderator.name)
        return np.asarray(np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / len(values))

    row_fractions = effects.inference.average_over_fits(compute_row_fractions)
    return [
        SignificanceRegion(low, high, bool(slopes.estimate[i] > 0), float(row_fractions[i]))
        for i, (low, high) in enumerate(pairwise([None, *bounds_in_range, None]))
        if slopes.significant[i]
    ]
