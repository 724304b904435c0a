"""The functions that a formula may call."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from patsy.mgcv_cubic_splines import CR
from patsy.splines import BS

from reportgen.arrays import FloatArray
from reportgen.immutable import immutable

MAX_BASIS_COLUMNS = 100

ELEMENTWISE: dict[str, Callable[[FloatArray], FloatArray]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
}


@immutable
class Rescaling:
    """The fitted state of center() or standardize()."""

    centre: float
    scale: float
    sd: float

    def __call__(self, x: FloatArray) -> FloatArray:
        return (x - self.centre) / self.scale

    def compute_centre_digits(self, digits: int) -> int:
        """Return the significant digits of `centre` that give centred values `digits` digits."""
        return digits + int(np.log10(max(abs(self.centre) / (self.sd or np.inf), 1)))


@immutable
class Polynomials:
    """Orthonormal polynomials, as R's poly() defines them.

    Row d of `recurrence` holds the projections of (x − centre) × polynomial d on polynomials 0 to
    d, followed by the norm of the remainder. The normalised remainder is polynomial d + 1.
    """

    centre: float
    constant: float
    recurrence: list[list[float]]

    def __call__(self, x: FloatArray) -> FloatArray:
        columns = np.full((len(self.recurrence) + 1, len(x)), self.constant)
        for d, (*projections, norm) in enumerate(self.recurrence):
            remainder = (x - self.centre) * columns[d] - projections @ columns[: d + 1]
            columns[d + 1] = remainder / norm
        return columns[1:].T


@immutable
class BSplines:
    """The B-spline basis on `knots`, without its first function. It is NaN outside the knots.

    `knots` includes the repeated boundary knots.
    """

    knots: list[float]
    degree: int

    def __call__(self, x: FloatArray) -> FloatArray:
        from scipy.interpolate import splev

        unit_vectors = np.eye(len(self.knots) - self.degree - 1)[1:]
        columns = np.array([splev(x, (self.knots, unit, self.degree)) for unit in unit_vectors])
        return np.where((x < self.knots[0]) | (x > self.knots[-1]), np.nan, columns).T


@immutable
class NaturalSplines:
    """A natural cubic spline basis, which is linear outside the boundary knots.

    `heights` has a row for each knot, with the value of each basis function at that knot.
    """

    knots: list[float]
    heights: list[list[float]]

    def __call__(self, x: FloatArray) -> FloatArray:
        from scipy.interpolate import CubicSpline

        splines = CubicSpline(self.knots, self.heights, bc_type="natural")
        clipped = np.clip(x, self.knots[0], self.knots[-1])
        return np.asarray(splines(clipped) + splines(clipped, 1) * (x - clipped)[:, None])


# A transform with state from the fitted rows. History stores the field names: do not rename them.
StatefulTransform = Rescaling | Polynomials | BSplines | NaturalSplines


def _fit_center(x: FloatArray) -> StatefulTransform:
    return Rescaling(float(x.mean()), 1.0, float(x.std()))


def _fit_standardize(x: FloatArray) -> StatefulTransform:
    if x.min() == x.max():
        raise ValueError("its values do not vary")
    sd = float(x.std(ddof=1))
    return Rescaling(float(x.mean()), sd, sd)


def _fit_poly(x: FloatArray, degree: float = 1) -> StatefulTransform:
    column_count = _validate_basis_size(degree)
    if column_count >= len(np.unique(x)):
        raise ValueError("the degree must be below the number of distinct values")
    centre, constant = float(x.mean()), len(x) ** -0.5
    columns, recurrence = np.full((column_count + 1, len(x)), constant), []
    for d in range(column_count):
        next_column = (x - centre) * columns[d]
        projections = columns[: d + 1] @ next_column
        next_column -= projections @ columns[: d + 1]
        recurrence.append([*projections.tolist(), float(np.linalg.norm(next_column))])
        columns[d + 1] = next_column / recurrence[d][-1]
    return Polynomials(centre, constant, recurrence)


def _fit_bs(
    x: FloatArray,
    df: float | None = None,
    knots: Sequence[float] | None = None,
    degree: float = 3,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> StatefulTransform:
    column_count = None if df is None and knots else _validate_basis_size(df or degree)
    bounds = {"lower_bound": lower_bound, "upper_bound": upper_bound}
    all_knots = _compute_knots(
        BS(), x, df=column_count, knots=knots, degree=_validate_basis_size(degree), **bounds
    )
    return BSplines(all_knots, _validate_basis_size(degree))


def _fit_cr(
    x: FloatArray,
    df: float | None = None,
    knots: Sequence[float] | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str = "center",
) -> StatefulTransform:
    column_count = None if df is None else _validate_basis_size(df)
    bounds = {"lower_bound": lower_bound, "upper_bound": upper_bound}
    spline = CR()
    all_knots = _compute_knots(
        spline, x, df=column_count, knots=knots, constraints=constraints, **bounds
    )
    return NaturalSplines(all_knots, spline.transform(np.array(all_knots)).tolist())


def _compute_knots(spline: Any, x: FloatArray, **options: Any) -> list[float]:
    _validate_basis_size(len(options["knots"] or [0]))
    spline.memorize_chunk(x, **options)
    spline.memorize_finish()
    return [float(knot) for knot in spline._all_knots]


def _validate_basis_size(size: float) -> int:
    if not 1 <= size <= MAX_BASIS_COLUMNS or size != int(size):
        raise ValueError(f"a degree or df must be an integer from 1 to {MAX_BASIS_COLUMNS}")
    return int(size)


# Each function fits a transform on the fitted rows. The same transform encodes new rows.
STATEFUL_TRANSFORMS: dict[str, Callable[..., StatefulTransform]] = {
    "center": _fit_center,
    "standardize": _fit_standardize,
    "poly": _fit_poly,
    "bs": _fit_bs,
    "cr": _fit_cr,
}

FUNCTION_NAMES = (
    *ELEMENTWISE,
    *STATEFUL_TRANSFORMS,
    "I",
    "C",
    "Treatment",
    "Sum",
    "offset",
    "Surv",
    "strata",
)
R_SYNONYMS = {"factor": "C", "as.factor": "C", "scale": "standardize"}

# The replacement to suggest for each unsupported R or Stata function.
SUGGESTED_REPLACEMENTS = {
    "cbind": "the count of events alone, with its total under `trials`",
    **dict.fromkeys(("ns", "rcs", "s", "mkspline"), "cr(x, df=3), a natural cubic spline"),
    **dict.fromkeys(("relevel", "fct_relevel"), "C(g, Treatment('level'))"),
    **dict.fromkeys(("ordered", "as.character"), "C(g)"),
    **dict.fromkeys(("as.numeric", "as.integer"), "the column alone, with `type: numeric`"),
    **dict.fromkeys(("ifelse", "cut", "cond"), "a condition, as in I(x > 30)"),
    **dict.fromkeys(("cluster", "vce"), "`standard_errors: {cluster: COLUMN}` outside the formula"),
    "frailty": "`standard_errors: {cluster: COLUMN}` outside the formula, or strata(g)",
    "pspline": "cr(x, df=3), a natural cubic spline",
    "tt": "one row for each period, with Surv(start, stop, event)",
    "surv": "Surv(time, event), with a capital S",
    "interaction": "a:b",
    "exposure": "offset(log(x))",
    "ln": "log(x)",
    "std": "standardize(x)",
}
