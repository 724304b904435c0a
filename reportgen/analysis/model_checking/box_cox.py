"""The Box–Cox profile likelihood for a power transformation of the response."""

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray
from reportgen.diagnostics.checks.linearity import residualize_columns
from reportgen.errors import ReportError
from reportgen.formula.sample import format_masked_rows
from reportgen.immutable import immutable
from reportgen.models.qr_model import HasSumsOfSquares

_POWERS = np.linspace(-2, 2, 81)
_SPLINE_DEGREE = 7


@immutable
class BoxCox:
    """The estimated power, its confidence interval, and the profile likelihood to plot.

    A confidence limit outside [-2, 2] is NaN.
    """

    power: float
    ci_low: float
    ci_high: float
    powers: FloatArray
    log_likelihood: FloatArray  # at `powers`, minus its maximum
    cutoff: float


def estimate_box_cox(model: HasSumsOfSquares) -> BoxCox:
    """Estimate the Box–Cox power for the response of `model`, within [-2, 2]."""
    from scipy import interpolate, optimize  # slow to import, and rarely needed

    design = model.design
    if (design.y <= 0).any():
        raise ReportError(
            f"Box–Cox needs a positive response, and {design.formula.response.name} is zero or "
            f"negative in {format_masked_rows(design.sample, design.y <= 0)}. Add a constant to it "
            "in the formula, or remove box_cox."
        )
    if model.is_exact or not model.parameters.has_constant:
        reason = "the fit is exact" if model.is_exact else "the model has no constant"
        raise ReportError(f"the Box–Cox power is undefined, because {reason}. Remove box_cox.")
    if design.offset is not None:
        raise ReportError(
            "a power of the response would change the meaning of the offset. "
            "Remove box_cox or the offset."
        )
    # Dividing by the geometric mean removes the Jacobian from the likelihood.
    log_y = np.log(design.y)
    log_y -= log_y.mean()

    def transform_response(rows: slice) -> FloatArray:
        block = np.expm1(np.outer(_POWERS, log_y[rows])) / np.where(_POWERS, _POWERS, 1)[:, None]
        block[_POWERS == 0] = log_y[rows]
        return block if design.weights is None else block * np.sqrt(design.weights[rows])

    sse = residualize_columns(model, transform_response)[0].diagonal()

    # The error SS is very smooth in the power, so a spline is exact to many digits, and the rows
    # are read only twice.
    error_ss = interpolate.make_interp_spline(_POWERS, sse, k=_SPLINE_DEGREE)

    def compute_log_likelihood(powers: FloatArray | float) -> FloatArray:
        return np.asarray(-model.n / 2 * np.log(np.maximum(error_ss(powers), 1e-300)))

    bracket = np.clip(_POWERS[np.argmin(sse)] + np.array([-0.05, 0.05]), -2, 2)
    best_power = float(
        optimize.minimize_scalar(error_ss, bounds=bracket, options={"xatol": 1e-9}).x
    )
    max_log_likelihood = float(compute_log_likelihood(best_power))
    cutoff = -float(special.chdtri(1, model.options.alpha)) / 2

    def compute_excess_over_cutoff(power: float) -> float:
        return float(compute_log_likelihood(power)) - max_log_likelihood - cutoff

    def find_limit(bound: float) -> float:
        if compute_excess_over_cutoff(bound) < 0:
            return float(optimize.brentq(compute_excess_over_cutoff, best_power, bound))
        return np.nan

    low, high = find_limit(-2), find_limit(2)
    limits = np.array([-2 if np.isnan(low) else low, 2 if np.isnan(high) else high])
    margin = max(1.5 * (limits[1] - limits[0]), 1e-3)
    plot_powers = np.linspace(max(limits[0] - margin, -2), min(limits[1] + margin, 2), 161)
    return BoxCox(
        best_power,
        low,
        high,
        plot_powers,
        compute_log_likelihood(plot_powers) - max_log_likelihood,
        cutoff,
    )
