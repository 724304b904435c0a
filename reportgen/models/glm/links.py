"""The logit and log links."""

import numpy as np
from scipy import special

from reportgen.arrays import FloatArray
from reportgen.models.scale import Link

MAX_ETA = 150.0  # beyond it a probability no longer changes, and a mean's square would overflow


def compute_exp(eta: FloatArray) -> FloatArray:
    """Return exp(`eta`), with `eta` clipped to ±MAX_ETA."""
    return np.asarray(np.exp(np.clip(eta, -MAX_ETA, MAX_ETA)))


def _compute_probability(eta: FloatArray) -> FloatArray:
    return np.asarray(special.expit(np.clip(eta, -MAX_ETA, MAX_ETA)))


def _compute_logistic_density(eta: FloatArray) -> FloatArray:
    """Return μ(1 − μ) in terms of η, which keeps its digits when μ rounds to 1."""
    odds = compute_exp(-np.abs(eta))
    return np.asarray(odds / (1 + odds) ** 2)


def _compute_logistic_density_slope(eta: FloatArray) -> FloatArray:
    return _compute_logistic_density(eta) * (1 - 2 * _compute_probability(eta))


LOGIT = Link(
    "logit",
    "Logit",
    special.logit,
    _compute_probability,
    _compute_logistic_density,
    _compute_logistic_density_slope,
)
LOG = Link("log", "Log", np.log, compute_exp, compute_exp, compute_exp)
