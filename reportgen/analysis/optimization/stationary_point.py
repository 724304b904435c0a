"""The stationary point of a quadratic response surface, and its kind."""

from typing import Literal

import numpy as np

from reportgen.analysis.effects.grid import Point
from reportgen.analysis.optimization.search import SettingSpace
from reportgen.arrays import FloatArray
from reportgen.immutable import immutable


@immutable
class StationaryPoint:
    """The `settings` at which the gradient of the fitted surface in those predictors is 0."""

    kind: Literal["maximum", "minimum", "saddle"]
    settings: dict[str, float]
    is_within_ranges: bool


def find_stationary_point(space: SettingSpace, optimum: FloatArray) -> StationaryPoint | None:
    """Return the stationary point of the one surface of `space`, if it is quadratic and has one.

    The Hessian covers each curve and each linear predictor that interacts with one. The other
    predictors stay as they are in `optimum`.
    """
    (surface,) = space.surfaces
    curved_names = {p.name for p in space.predictors if p.shape == "curve"}
    indices = [
        i
        for i, p in enumerate(space.predictors)
        if p.name in curved_names
        or (p.shape == "linear" and not curved_names.isdisjoint(p.interacting_variables))
    ]
    if not indices:
        return None
    predictors = [space.predictors[i] for i in indices]
    low, high = np.array([[p.low for p in predictors], [p.high for p in predictors]])
    # A quadratic is fitted to predictions at random points, and must reproduce them.
    coded = np.random.default_rng(0).uniform(-1, 1, (len(indices), 2 * (len(indices) + 2) ** 2))
    points = np.repeat(optimum[:, None], coded.shape[1], axis=1)
    points[indices] = (low + high)[:, None] / 2 + coded * (high - low)[:, None] / 2
    names = [predictor.name for predictor in space.predictors]
    settings: list[Point] = [dict(zip(names, point, strict=True)) for point in points.T.tolist()]
    heights = surface.effects.estimate_rows(surface.effects.grid.build_rows(settings)).estimate
    rows, columns = np.triu_indices(len(indices))
    basis = np.vstack([np.ones(coded.shape[1]), coded, coded[rows] * coded[columns]]).T
    if not np.isfinite(heights).all():
        return None
    coefficients = np.linalg.lstsq(basis, heights)[0]
    if np.abs(basis @ coefficients - heights).max() > 1e-6 * np.ptp(heights):
        return None
    hessian = np.zeros((len(indices), len(indices)))
    hessian[rows, columns] = coefficients[1 + len(indices) :]
    hessian += hessian.T
    eigenvalues = np.linalg.eigvalsh(hessian)
    if np.abs(eigenvalues).min() < 1e-7 * np.ptp(heights):
        return None
    position = np.linalg.solve(hessian, -coefficients[1 : 1 + len(indices)])
    values = (low + high) / 2 + position * (high - low) / 2
    first, last = surface.back_transform(np.array([heights.min(), heights.max()]))
    curvatures = eigenvalues if last >= first else -eigenvalues  # as 1/y reverses the surface
    return StationaryPoint(
        "maximum" if (curvatures < 0).all() else "minimum" if (curvatures > 0).all() else "saddle",
        {p.name: value for p, value in zip(predictors, values.tolist(), strict=True)},
        bool((np.abs(position) <= 1).all()),
    )
