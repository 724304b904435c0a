"""The notice on separation: the rows affected, the terms that separate them, and the fix."""

from collections.abc import Callable, Iterator

import numpy as np

from reportgen.arrays import BoolArray, IntArray, combine_codes
from reportgen.data.raw_column import format_number_label
from reportgen.formatting import format_count, format_list
from reportgen.formula.design import Design
from reportgen.formula.sample import format_masked_rows
from reportgen.formula.variables import FormulaVariable
from reportgen.models.capabilities import HasSeparation

_MAX_CONDITIONS = 3
LabelFunction = Callable[[str], str]


def describe_separation(model: HasSeparation, label: LabelFunction | None = None) -> str:
    """Return the separation notice for `model`.

    `label` maps a column name to its display label. If it is given, the text is for the first page
    and contains no formula syntax.
    """
    design, separated = model.design, model.separated_mask
    events = design.y[separated] > 0
    row_count = int(np.count_nonzero(separated & design.sample.first_occurrence_mask))
    subject = f"the {format_count(row_count, 'row')} {describe_separated_rows(model, label)}"
    statement = f"the model predicts the outcomes of {subject} perfectly"
    if events.all() or not events.any():
        verb = "has" if row_count == 1 else "have"
        quantifier = "only" if events.all() else "no"
        statement = f"{subject} {verb} {quantifier} events, which the model predicts perfectly"
    nonfinite_names = list(
        dict.fromkeys(
            _format_coefficient(design, i, label) for i in model.parameters.nonfinite_indices
        )
    )
    advice = "".join(_suggest_reference_levels(model, label))
    verb = "has" if len(nonfinite_names) == 1 else "have"
    return (
        f"Separation: {statement}. So {format_list(nonfinite_names)} {verb} no finite "
        f"estimate. The other estimates rest on the remaining rows.{advice}"
    )


def _format_variable(variable: FormulaVariable, label: LabelFunction | None) -> str:
    return variable.without_stateful_transforms.format_label(label) if label else variable.name


def _format_coefficient(design: Design, index: int, label: LabelFunction | None) -> str:
    if label is None:
        return design.coefficient_names[index]
    if index < design.formula.intercept:
        return "the constant"
    parts = []
    for variable, level in design.get_model_column(index).parts:
        name = _format_variable(variable, label)
        parts.append(f"{name} ({level})" if variable.key in design.factors else name)
    return " × ".join(parts)


def describe_separated_rows(
    model: HasSeparation, label: LabelFunction | None, verb: str = "is"
) -> str:
    """Return a phrase that identifies the separated rows of `model`, such as "where ward is west".

    If no short condition selects them, the phrase lists the terms and row numbers. `label` maps a
    column name to its display label, and `verb` joins a variable to its value.
    """
    design, separated = model.design, model.separated_mask
    covered, conditions = np.zeros(model.n, bool), []
    for condition, rows in _iter_separating_conditions(design, separated, label, verb):
        if (rows & ~covered).any():
            covered |= rows
            conditions.append(condition)
    if (covered == separated).all() and len(conditions) <= _MAX_CONDITIONS:
        return f"where {', or '.join(conditions)}"
    slopes = (i for i in model.parameters.nonfinite_indices if i >= design.formula.intercept)
    separating_terms = (design.formula.terms[design.get_model_column(i).term] for i in slopes)
    separator = " × " if label else ":"
    terms = dict.fromkeys(
        separator.join(_format_variable(variable, label) for variable in term.variables)
        for term in separating_terms
    )
    return f"set apart by {format_list(terms)} ({format_masked_rows(design.sample, separated)})"


def _iter_separating_conditions(
    design: Design, separated: BoolArray, label: LabelFunction | None, verb: str
) -> Iterator[tuple[str, BoolArray]]:
    """Yield the text and row mask of conditions that select only `separated` rows.

    Levels come first, then interaction cells, then numeric values.
    """
    discrete = {
        variable.key: coding
        for variable in design.formula.variables
        if (coding := _get_discrete_levels(design, variable))
    }
    for variable in design.formula.variables:
        if variable.key in discrete:
            codes, levels = discrete[variable.key]
            rows = ~np.isin(codes, codes[~separated])
            level_names = format_list((levels[i] for i in np.unique(codes[rows])), conjunction="or")
            yield f"{_format_variable(variable, label)} {verb} {level_names}", rows
    for term in design.formula.terms:
        if len(term.variables) > 1 and term.keys <= discrete.keys():
            parts = [
                (_format_variable(variable, label), *discrete[variable.key])
                for variable in term.variables
            ]
            cells = combine_codes(*(codes for _, codes, _ in parts))
            for cell in np.setdiff1d(cells, cells[~separated]):
                row = int(np.argmax(cells == cell))
                clauses = (f"{name} {verb} {levels[codes[row]]}" for name, codes, levels in parts)
                yield " and ".join(clauses), cells == cell
    for variable in design.formula.variables:
        if variable.key not in discrete and (name := variable.expression.column):
            x = design.sample.get_numeric_values(name)
            other_values = x[~separated]
            if not np.ptp(other_values):  # quasi-complete separation: overlap at a single value
                value_text = format_number_label(float(other_values[0]))
                condition = f"{_format_variable(variable, label)} {verb} not {value_text}"
                yield condition, x != other_values[0]


def _get_discrete_levels(
    design: Design, variable: FormulaVariable
) -> tuple[IntArray, list[str]] | None:
    """Return the codes and levels of a categorical or two-valued `variable`, otherwise None."""
    if variable.key in design.factors:
        return design.get_level_codes(variable.key), list(design.factors[variable.key].levels)
    if not (name := variable.expression.column):
        return None
    values, codes = np.unique(design.sample.get_numeric_values(name), return_inverse=True)
    return (codes, [format_number_label(v) for v in values.tolist()]) if len(values) == 2 else None


def _suggest_reference_levels(model: HasSeparation, label: LabelFunction | None) -> Iterator[str]:
    design = model.design
    for variable in design.formula.variables:
        if variable.key not in design.factors:
            continue
        factor, codes = design.factors[variable.key], design.get_level_codes(variable.key)
        unseparated_counts = np.bincount(codes, ~model.separated_mask, len(factor.levels))
        is_separated = factor.reference in np.setdiff1d(codes, codes[~model.separated_mask])
        if is_separated and not factor.sum_coded and np.count_nonzero(unseparated_counts) > 1:
            level = factor.levels[int(np.argmax(unseparated_counts))]
            yield (
                f" The reference of {_format_variable(variable, label)} is such a level: make it "
                f'"{level}" to get the others’ coefficients.'
            )
