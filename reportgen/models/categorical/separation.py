"""The warning that some categories never occur in some rows, so that estimates are infinite."""

from collections.abc import Iterator

import numpy as np

from reportgen.arrays import IntArray, combine_codes
from reportgen.data.raw_column import format_number_label
from reportgen.formatting import format_list
from reportgen.formula.design import Design
from reportgen.formula.variables import FormulaVariable
from reportgen.models.categorical.base import HasCategoryProbabilities
from reportgen.models.categorical.likelihood import VANISHING_PROBABILITY

_MAX_CELLS_NAMED = 3
_MAX_COEFFICIENTS_NAMED = 4


def describe_separation(model: HasCategoryProbabilities) -> str:
    """Return the warning for `model`, which names the empty cells and infinite coefficients."""
    design = model.design
    response = _format_variable(design, design.formula.response)
    cells = list(_iter_empty_cells(model, response))
    cause = "; ".join(cells[:_MAX_CELLS_NAMED])
    if len(cells) > _MAX_CELLS_NAMED:
        cause += f"; and likewise in {len(cells) - _MAX_CELLS_NAMED:,} more"
    cause = cause or f"the predictors rule out some categories of {response} in some rows"
    names = [_format_coefficient(design, i) for i in model.parameters.nonfinite_indices]
    subject = format_list(names, _MAX_COEFFICIENTS_NAMED)
    return (
        f"Separation: {cause}. So {subject} {'has' if len(names) == 1 else 'have'} no finite "
        "estimate. The other estimates are the limits as those diverge."
    )


def _format_variable(design: Design, variable: FormulaVariable) -> str:
    return variable.without_stateful_transforms.format_label(design.sample.dataset.get_label)


def _format_coefficient(design: Design, index: int) -> str:
    equation, index = divmod(index, len(design.coefficient_names) // design.equation_count)
    suffix = f" for {design.equations[equation]}" if design.equations else ""
    if index < design.formula.intercept:
        return f"the constant{suffix}"
    parts = (
        _format_variable(design, variable) + (f" ({level})" if level else "")
        for variable, level in design.get_model_column(index).parts
    )
    return " × ".join(parts) + suffix


def _get_levels(design: Design, variable: FormulaVariable) -> tuple[IntArray, list[str]] | None:
    """Return the codes and levels of a categorical or two-valued `variable`, otherwise None."""
    if variable.key in design.factors:
        return design.get_level_codes(variable.key), list(design.factors[variable.key].levels)
    if not (name := variable.expression.column):
        return None
    values, codes = np.unique(design.sample.get_numeric_values(name), return_inverse=True)
    return (codes, list(map(format_number_label, values.tolist()))) if len(values) == 2 else None


def _iter_empty_cells(model: HasCategoryProbabilities, response: str) -> Iterator[str]:
    """Yield a clause for each cell of a term of `model` in which a category has probability 0."""
    design, categories = model.design, np.array(model.categories.levels, object)
    is_possible = model.fitted_probabilities > VANISHING_PROBABILITY
    is_described = np.zeros_like(is_possible)
    for index, term in sorted(enumerate(design.formula.terms), key=lambda t: len(t[1].variables)):
        if not model.parameters.has_nonfinite_estimate([index]):
            continue
        parts = [coding for v in term.variables if (coding := _get_levels(design, v))]
        if len(parts) < len(term.variables):
            continue
        cell_codes = combine_codes(*(codes for codes, _ in parts))
        for cell in np.unique(cell_codes):
            rows = np.flatnonzero(cell_codes == cell)
            is_absent = ~is_possible[:, rows].any(axis=1)
            if is_described[np.ix_(is_absent, rows)].all():
                continue
            is_described[np.ix_(is_absent, rows)] = True
            condition = " and ".join(
                f"{_format_variable(design, variable)} is {levels[codes[rows[0]]]}"
                for variable, (codes, levels) in zip(term.variables, parts, strict=True)
            )
            outcome = f"never {format_list(categories[is_absent], conjunction='or')}"
            if np.count_nonzero(~is_absent) == 1:
                outcome = f"always {categories[~is_absent][0]}"
            yield f"where {condition}, {response} is {outcome}"
