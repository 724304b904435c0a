"""The fit to the complete cases, against which the pooled estimates are compared."""

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.imputation.completion import Imputation
from reportgen.diagnostics.base import build_diagnostics
from reportgen.errors import ReportError
from reportgen.formula.design import ColumnRoles, Design, build_design
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable


@immutable
class CompleteCaseFit:
    """The `effects` in the complete cases. `coefficients` has a row for each pooled one.

    A row is NaN if the complete cases do not estimate the same quantity.
    """

    effects: Effects
    coefficients: EstimateTable


def fit_complete_cases(
    imputation: Imputation, pooled: Effects, roles: ColumnRoles
) -> CompleteCaseFit | None:
    """Fit the model of `pooled` to the rows that `imputation` left unchanged, with `roles`.

    Centres, scales and knots are those of `pooled`. Return None if the fit fails.
    """
    model = pooled.model
    if not len(sample := imputation.observed.drop_missing(imputation.predictors)):
        return None
    try:
        design = build_design(model.design.formula, sample, roles, model.design.transforms)
        effects = Effects(build_diagnostics(model.refit(design)), pooled.configured_values)
        _ = effects.predictors
    except ReportError:
        return None
    indices = {name: i for i, name in enumerate(effects.model.parameters.names)}
    has_same_meaning = _has_same_references(model.design, design) and (
        {effects.model.parameters.names[i] for i in effects.model.parameters.aliased_indices}
        <= {model.parameters.names[i] for i in model.parameters.aliased_indices}
    )
    names = model.parameters.names
    factors = np.array([1 if has_same_meaning and name in indices else np.nan for name in names])
    rows = effects.inference.coefficients.take([indices.get(name, 0) for name in names])
    return CompleteCaseFit(effects, rows.scale_by(factors))


def _has_same_references(first: Design, second: Design) -> bool:
    """Return whether each factor, and the response, has the same baseline in both designs."""
    if first.baseline_outcome != second.baseline_outcome:
        return False
    return all(
        factor == other
        or (
            not factor.sum_coded
            and factor.levels[factor.reference] == other.levels[other.reference]
        )
        for key, factor in first.factors.items()
        if (other := second.factors.get(key))
    )
