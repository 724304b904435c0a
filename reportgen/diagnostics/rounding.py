"""The number of digits at which printed coefficients reproduce the fitted values."""

import numpy as np

from reportgen.models.base import FittedModel
from reportgen.models.linalg.basis import prepare_basis
from reportgen.models.qr_model import QRModel

_ROUNDING_TOLERANCE = 0.005  # how far rounding may move the fitted values, in residual SDs
_MAX_DIGITS = 15


def find_required_digits(model: FittedModel, min_digits: int) -> int | None:
    """Return the fewest significant digits of the coefficients that reproduce the fit of `model`.

    The search starts at `min_digits`. Return None if `_MAX_DIGITS` (15) is not enough.
    """
    basis = (
        model.basis if isinstance(model, QRModel) else prepare_basis(model.design, is_working=True)
    )
    columns = basis.triangle.unshifted[:, basis.coefficient_columns]
    residual_tolerance = np.sqrt(model.n * model.dispersion) * _ROUNDING_TOLERANCE
    tolerance = 1e-9 * basis.triangle.norms[-1] if model.is_exact else residual_tolerance
    coef = np.nan_to_num(model.coef)
    for digits in range(min_digits, _MAX_DIGITS + 1):
        rounded = np.array([float(f"{b:.{digits}g}") for b in coef])
        if np.linalg.norm(columns @ (rounded - coef)) <= tolerance:
            return digits
    return None
