"""How a main effect in the APA results differs from its row in the table of coefficients."""

import numpy as np

from reportgen.analysis.effects.difference_in_differences import (
    estimate_level_differences,
    get_baseline,
)
from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.effects.predictors import Predictor
from reportgen.analysis.findings.base import Detail
from reportgen.analysis.findings.conclusions import Change
from reportgen.arrays import FloatArray
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.estimates import EstimateTable


@immutable
class DifferingCoefficient(Detail):
    """The `coefficients` of `variable`, which are not the effect that the sentence quotes."""

    variable: FormulaVariable
    coefficients: EstimateTable
    is_rescaled: bool  # whether a unit of `variable` differs from a unit of its column
    moderators: list[FormulaVariable]  # it holds where each is 0, or at its reference level
    has_increment: bool  # whether the quoted slope is for an increment other than one unit


def find_differing_coefficient(
    effects: Effects, predictor: Predictor, quoted: Change | None = None
) -> DifferingCoefficient | None:
    """Return the coefficients of `predictor` if its main effect in `effects` is another quantity.

    `quoted` is the slope that the sentence gives, and None for a factor.
    """
    design = effects.model.design
    terms = design.formula.terms
    main_term_indices = [i for i in predictor.terms if terms[i].columns == (predictor.name,)]
    if len(main_term_indices) != 1:
        return None
    variable = terms[main_term_indices[0]].variables[0]
    coefficients = effects.inference.coefficients.take(
        design.term_coefficients[main_term_indices[0]]
    )
    moderators = {
        v.expression.columns: v
        for i in reversed(predictor.terms)
        for v in terms[i].variables
        if predictor.name not in v.expression.columns
        and not (v.key in design.factors and design.factors[v.key].sum_coded)
    }
    column = variable.call[1] if variable.call and variable.call[0] == "center" else None
    is_rescaled = not (predictor.is_factor or (column or variable.expression).column)
    if not (moderators or is_rescaled) or np.isnan(coefficients.estimate).all():
        return None
    has_increment = False
    if quoted:
        unit_slope = effects.slopes[predictor.name][0].estimates.estimate
        candidates = [quoted.estimates.estimate, unit_slope]
        has_increment = not _are_equal(unit_slope, quoted.estimates)
    elif predictor.reference:
        differences = estimate_level_differences(effects, predictor).estimate
        candidates = [np.delete(differences, int(get_baseline(predictor)))]
    else:
        return None
    if any(_are_equal(values, coefficients) for values in candidates):
        return None
    return DifferingCoefficient(
        variable, coefficients, is_rescaled, [*moderators.values()][::-1], has_increment
    )


def _are_equal(values: FloatArray, coefficients: EstimateTable) -> bool:
    """Return whether `values` are `coefficients`, to far less than a standard error."""
    if len(values) != len(coefficients):
        return False
    return not (np.abs(values - coefficients.estimate) > 1e-4 * coefficients.std_error).any()
