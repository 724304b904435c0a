"""The baseline: a fitted model in stored form, which the next run applies to new rows."""

import base64
from dataclasses import replace

import numpy as np

from reportgen.arrays import BoolArray, FloatArray
from reportgen.formula.design_info import DesignInfo
from reportgen.formula.sample import Sample
from reportgen.models.glm.base import HasDistribution
from reportgen.models.linalg.basis import Basis
from reportgen.models.qr_model import QRModel
from reportgen.monitoring.error_distribution import summarize_errors
from reportgen.monitoring.fingerprints import combine_row_hashes, encode_fingerprints, hash_rows
from reportgen.monitoring.records import Baseline
from reportgen.monitoring.robust_variance import (
    MAX_LEVERAGE,
    compute_covariance_root,
    get_cluster_codes,
    summarize_residuals,
)

MAX_COEFFICIENTS = 1_000
_MAX_DEFAULT_COST = 1e8  # rows × (coefficients + 20)²; the 20 is the fixed cost of a row
_EXACT_FIT_RELATIVE_S = 1e-8  # the S assumed for an exact fit, relative to the response's RMS


def should_store_baseline(model: QRModel, drift_requested: bool) -> bool:
    """Return whether a baseline of `model` is cheap enough to compute and store.

    Its covariance costs as much as a fit, so a large model gets one only if `drift_requested`, that
    is, if `fail_on` lists drift.
    """
    if model.drift_unavailable_reason:
        return False
    width = model.design.width
    cost = model.n * (width + 20) ** 2
    return width < MAX_COEFFICIENTS and (drift_requested or cost <= _MAX_DEFAULT_COST)


def build_baseline(
    model: QRModel, sample: Sample, fingerprint_columns: tuple[str, ...], date: str
) -> Baseline:
    """Return the baseline of `model`, fitted on `date` to the complete rows in `sample`.

    The rows are identified by their values in `fingerprint_columns`.
    """
    row_hashes = hash_rows(sample, fingerprint_columns)
    design, basis, residuals = model.design, model.basis, model.pearson_residuals
    leverage = np.nan_to_num(model.leverage, nan=1 - model.df_residual / model.n)
    clusters = get_cluster_codes(design.sample, model.options.cov_type)
    residual_stats = summarize_residuals(residuals, leverage, clusters)
    if model.is_exact:
        s = _EXACT_FIT_RELATIVE_S * float(basis.triangle.norms[-1]) / model.n**0.5
    elif (
        isinstance(model, HasDistribution) and model.is_discrete
    ):  # the family's variance is a lower bound
        s = float(np.fmax(residual_stats.rms, 1))
    elif residual_stats.rms > 0:
        s = residual_stats.rms
    else:  # too few rows have a leverage below 1
        s = model.dispersion**0.5
    basis_root = compute_covariance_root(
        basis.iter_orthonormal_blocks(), residuals, leverage, s, clusters
    )
    root = np.nan_to_num(basis.loadings) @ basis_root
    coefficients = np.nan_to_num(basis.compute_coefficients(model.slopes))
    null_space = _compute_null_space(basis)
    error_distribution = None
    if not design.formula.absorbed and (is_informative := leverage < MAX_LEVERAGE).sum() > 1:
        studentized = residuals[is_informative] / np.sqrt(1 - leverage[is_informative]) / s
        index = model.options.time
        error_distribution = summarize_errors(
            np.nan_to_num(studentized),
            index.get_times(design.sample)[is_informative] if index else None,
            None if clusters is None else clusters[is_informative],
        )
    if design.formula.absorbed:  # absorbed effects are not stored; an intercept of 0 replaces them
        design = replace(design, formula=replace(design.formula, intercept=True, absorbed=()))
        coefficients, root = np.append(0, coefficients), np.vstack([0 * root[0], root])
        null_space = null_space[:, :0]
    return Baseline(
        date=date,
        family=model.family.name,
        recipe=DesignInfo.from_design(design).to_dict(),
        coefficients=tuple(coefficients.tolist()),
        covariance_root=_encode_matrix(root),
        ties=_encode_matrix(null_space),
        df=model.df_residual if clusters is None else min(model.df_residual, int(clusters.max())),
        errors=replace(residual_stats, rms=s),
        rows=len(row_hashes),
        rows_sha256=combine_row_hashes(row_hashes),
        theta=model.fit_statistics.get("theta"),
        event=design.outcomes.event if design.outcomes else None,
        fingerprints=encode_fingerprints(row_hashes, fingerprint_columns),
        error_distribution=error_distribution,
    )


def _compute_null_space(basis: Basis) -> FloatArray:
    """Return a basis of the design's null space, with one column for each aliased column.

    Each is the aliased column minus its projection on the others, scaled by the aliased column's
    norm.
    """
    aliased, triangle = basis.aliased_columns, basis.triangle
    null_space = -np.nan_to_num(basis.loadings) @ basis.span.q.T @ triangle.unshifted[:, aliased]
    null_space[np.array(aliased, int) - basis.coefficient_columns.start, range(len(aliased))] = 1
    column_norms = triangle.norms[aliased] / abs(triangle.shifted[0, 0])
    return np.asarray(null_space / np.where(column_norms > 0, column_norms, 1))


def is_estimable(baseline: Baseline, design_rows: FloatArray) -> BoolArray:
    """Return a mask of the `design_rows` whose prediction is estimable from `baseline`.

    A row is not estimable if it lies in an empty cell of an interaction, or if it changes a column
    that was constant.
    """
    null_space = decode_matrix(baseline.ties, baseline)
    tolerance = 1e-6 + 1e-9 * np.abs(design_rows) @ np.abs(null_space)
    return np.asarray((np.abs(design_rows @ null_space) <= tolerance).all(axis=1))


def _encode_matrix(matrix: FloatArray) -> str:
    """Encode `matrix` as little-endian doubles in Base64."""
    return base64.b64encode(matrix.astype("<f8").tobytes()).decode()


def decode_matrix(encoded: str, baseline: Baseline) -> FloatArray:
    """Decode the Base64 matrix `encoded`, which has one row for each coefficient of `baseline`."""
    values, row_count = np.frombuffer(base64.b64decode(encoded), "<f8"), len(baseline.coefficients)
    return values.reshape(row_count, len(values) // row_count)
