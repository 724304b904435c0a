"""Standardised coefficients and partial η², which a least-squares fit has."""

from operator import attrgetter

import numpy as np

from reportgen.inference.base import Inference
from reportgen.inference.estimates import EstimateTable, JointTest
from reportgen.models.qr_model import HasSumsOfSquares


def standardize_coefficients(inference: Inference) -> EstimateTable | None:
    """Return the coefficients of `inference` in SDs; None without sums of squares."""
    model = inference.model
    if not isinstance(model, HasSumsOfSquares):
        return None
    norms = inference.average_over_fits(attrgetter("basis.triangle.centred_norms"))
    sd_ratios = np.append(np.nan, norms[1:] / (norms[-1] or np.nan))
    return inference.coefficients.scale_by(sd_ratios[model.basis.coefficient_columns])


def compute_partial_eta_squared(inference: Inference, test: JointTest) -> float | None:
    """Return the partial η² of `test`; None if `inference` has no sums of squares."""
    model = inference.model
    if not (isinstance(model, HasSumsOfSquares) and inference.traits.has_decomposition):
        return None
    if model.is_exact:
        return np.nan
    return test.deviance_increase / (test.deviance_increase + model.sse)
