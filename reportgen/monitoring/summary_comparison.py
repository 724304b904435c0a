"""Drift tests for a history record that has coefficients and S, but no baseline.

This applies to format 1 and to very large models. The two fits are treated as independent, which
understates a change if they share rows.
"""

import numpy as np
from scipy import special

from reportgen.document.snapshot import Coefficient, Snapshot
from reportgen.formula.design import Design
from reportgen.formula.design_info import DesignInfo
from reportgen.inference.base import Inference
from reportgen.inference.estimates import EstimateTable
from reportgen.models.qr_model import HasSumsOfSquares, QRModel
from reportgen.monitoring.records import (
    ChangedVariable,
    CoefficientShift,
    DriftResult,
    ErrorVarianceTest,
    RelationshipTest,
    UntestedReason,
)
from reportgen.monitoring.scoring import subsample_rows


def detect_drift_from_summary(
    previous: Snapshot, inference: Inference, level: float
) -> DriftResult:
    """Test `inference` against the coefficients and S in the `previous` snapshot, at `level`.

    Only least-squares fits are tested.
    """
    model, relationship, growth = inference.model, None, None
    df = max(min(previous.rows_used - len(previous.coefficients), model.df_residual), 1)
    is_supported = isinstance(model, QRModel) and not (
        model.options.survey or model.drift_unavailable_reason or len(inference.fits) > 1
    )
    has_error_variance = is_supported and 0 < previous.s < np.inf and not model.is_exact
    if isinstance(model, HasSumsOfSquares) and has_error_variance:
        relationship = _test_coefficient_changes(previous, model, inference.coefficients, df)
        growth = _test_s_increase(previous, model, df)
    reason: UntestedReason = "no_model" if is_supported else "unsupported"
    return DriftResult(
        previous.date,
        level,
        model.n,
        tested_rows=model.n,
        relationship=relationship,
        untested="" if relationship else reason,
        growth=growth,
        from_headlines=True,
    )


def _find_comparable_coefficients(design: Design, previous: dict[str, Coefficient]) -> list[int]:
    """Return the indices of the coefficients that mean the same in `design` and in `previous`.

    A coefficient is excluded if a data-dependent reference level, date origin, centre or spline
    basis can have changed its meaning.
    """
    design_info, formula = DesignInfo.from_design(design), design.formula
    names, term_indices = design.coefficient_names, design.term_coefficients
    recoded_keys = {
        variable.key
        for variable in formula.variables
        if any(key in variable.key for key in design_info.transforms)
        or any(design_info.columns[name].origin for name in variable.expression.columns)
    }
    for term, indices in zip(formula.terms, term_indices, strict=True):
        if any(names[i] not in previous for i in indices):
            recoded_keys |= term.keys & design.factors.keys()
    for variable in formula.variables:
        if any(name.startswith(f"{variable.name}[") for name in previous.keys() - names):
            recoded_keys.add(variable.key)
    if any(key in formula.response.key for key in design_info.transforms):
        return []
    recoded_terms = [term.keys for term in formula.terms if term.keys & recoded_keys]
    is_intercept_comparable = formula.intercept and not recoded_keys and len(previous) == len(names)
    comparable = [0] if is_intercept_comparable else []
    for term, indices in zip(formula.terms, term_indices, strict=True):
        # Recoding a variable also changes the lower-order terms of its interactions.
        if not any(term.keys <= keys for keys in recoded_terms):
            comparable += indices
    return [i for i in comparable if names[i] in previous]


def _test_coefficient_changes(
    previous: Snapshot, model: HasSumsOfSquares, current: EstimateTable, df: int
) -> RelationshipTest | None:
    """Run a Bonferroni-adjusted t test on each comparable coefficient; None if there is none."""
    design = model.design
    previous_by_name, names = {c.name: c for c in previous.coefficients}, design.coefficient_names
    comparable, old_values = [], []
    for i in _find_comparable_coefficients(design, previous_by_name):
        old = previous_by_name[names[i]]
        if current.std_error[i] > 0 and np.isfinite([old.estimate, old.std_error]).all():
            comparable.append(i)
            old_values.append((old.estimate, old.std_error))
    if not comparable:
        return None
    old_estimates, old_std_errors = np.array(old_values).T
    changes = current.estimate[comparable] - old_estimates
    rows = subsample_rows(np.arange(model.n), len(names))
    x = design.build_matrix(rows)[:, comparable]
    # A classical standard error is too small if the residuals are larger at a column's extremes.
    leverage = (x - x.mean(axis=0)) ** 2 + 1e-300
    squared_residuals = model.pearson_residuals[rows] ** 2
    inflation = np.maximum(
        squared_residuals @ leverage / leverage.sum(axis=0) / squared_residuals.mean(), 1
    )
    z = changes / np.hypot(old_std_errors, current.std_error[comparable]) / np.sqrt(inflation)
    p_values = np.minimum(2 * special.stdtr(df, -np.abs(z)) * len(z), 1)
    prediction_changes = x @ changes
    all_comparable = len(comparable) == len(names)
    if not all_comparable:
        prediction_changes -= prediction_changes.mean()
    weights = 1 if design.weights is None else design.weights[rows]
    shifts = tuple(
        CoefficientShift(
            names[i],
            design.coefficient_terms[i],
            float(b),
            float(current.estimate[i]),
            float(z_value),
        )
        for i, b, z_value in zip(comparable, old_estimates, z, strict=True)
    )
    changed: dict[str, ChangedVariable] = {}
    for i, shift, p_value in zip(comparable, shifts, p_values, strict=True):
        if i >= design.formula.intercept and p_value < 0.01:
            for name in design.formula.terms[design.get_model_column(i).term].columns:
                in_one_term = sum(name in term.columns for term in design.formula.terms) == 1
                if in_one_term and shift.name == name:
                    changed[name] = ChangedVariable(name, shift.before, shift.after)
                else:
                    changed[name] = ChangedVariable(name)
    return RelationshipTest(
        p_value=float(p_values.min()),
        gap=float(np.sqrt(np.mean(weights * prediction_changes**2))) / previous.s,
        gap_in_units=float(np.sqrt(np.mean(prediction_changes**2))),
        excess=float(prediction_changes.mean()) if all_comparable else np.nan,
        variables=tuple(changed.values()),
        shifts=shifts,
    )


def _test_s_increase(previous: Snapshot, model: HasSumsOfSquares, df: int) -> ErrorVarianceTest:
    """Test whether S has increased, one-sided.

    The variance of log S depends on the kurtosis, which is estimated from the current residuals
    because the previous ones are not stored.
    """
    squared_residuals, s = model.pearson_residuals**2, model.fit_statistics["s"]
    kurtosis = max(float(np.mean(squared_residuals**2) / np.mean(squared_residuals) ** 2), 3)
    z = np.log(s / previous.s) / np.sqrt((kurtosis - 1) / (2 * df))
    return ErrorVarianceTest(float(special.stdtr(df, -z)), previous.s, s)
