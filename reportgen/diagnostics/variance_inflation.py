"""Variance inflation factors (VIF)."""

import numpy as np
from scipy.linalg import qr

from reportgen.arrays import FloatArray
from reportgen.models.base import FittedModel
from reportgen.models.qr_model import QRModel


def compute_vif(model: FittedModel) -> FloatArray:
    """Return the VIF of each coefficient of `model`, or NaN if it has no centred basis.

    This is the diagonal of the inverse correlation matrix of the columns, within any absorbed
    effects.
    """
    if not (isinstance(model, QRModel) and model.design.formula.is_centred):
        return np.full(len(model.coef), np.nan)
    basis = model.basis
    norms = np.append(np.nan, basis.triangle.centred_norms[1:])[basis.coefficient_columns]
    norms[model.parameters.nonfinite_indices] = np.nan
    return np.asarray((np.linalg.norm(basis.loadings, axis=1) * norms) ** 2)


def compute_gvif(model: FittedModel, groups: list[list[int]]) -> list[float]:
    """Return Fox and Monette's generalised VIF for each of the `groups` of columns of `model`.

    Columns that are in no group are ignored.
    """
    if not (isinstance(model, QRModel) and model.design.formula.is_centred):
        return [np.nan] * len(groups)
    estimated_columns = set(model.basis.coefficient_span)
    groups = [[column for column in group if column in estimated_columns] for group in groups]
    constant = model.basis.constant_columns
    span = model.linear_map.subspaces.compute_span(
        [*constant, *(column for group in groups for column in group)]
    )
    column_indices = {column: i for i, column in enumerate(span.columns)}

    def compute_group_gvif(group: list[int]) -> float:
        indices = [column_indices[column] for column in group]
        log_determinant = _compute_log_gram_determinant(span.r[len(constant) :, indices])
        inverse_log_determinant = _compute_log_gram_determinant(span.r_inverse[indices].T)
        return float(np.exp(log_determinant + inverse_log_determinant))

    return [compute_group_gvif(group) if group else np.nan for group in groups]


def _compute_log_gram_determinant(columns: FloatArray) -> float:
    """Return log det(X′X) for X = `columns`, without forming the product."""
    if columns.shape[1] == 1:
        return float(np.log(np.sum(columns**2)))
    return float(2 * np.log(np.abs(qr(columns, mode="r")[0].diagonal())).sum())
