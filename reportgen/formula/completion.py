"""Evaluation of a design's variables on other values of its columns, with the same coding."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from reportgen.arrays import FloatArray, IntArray
from reportgen.data.dataset import (
    CategoricalColumn,
    Column,
    Dataset,
    NumericColumn,
    to_categorical,
)
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.expressions import Condition, Evaluator, to_numeric
from reportgen.formula.level_matching import match_levels
from reportgen.formula.variables import FormulaVariable


def encode_variable(
    design: Design, variable: FormulaVariable, get_column: Callable[[str], Column]
) -> FloatArray | IntArray:
    """Return the numbers or level codes of `variable` of `design`, for columns from `get_column`.

    An undefined number is not finite, and a level that `design` lacks is -1.
    """
    evaluator = Evaluator(get_column, dict(design.transforms), is_lenient=True)
    value = evaluator.evaluate(variable.expression)
    if (factor := design.factors.get(variable.key)) is None:
        return to_numeric(value, variable.expression)
    if isinstance(value, Condition):
        value = CategoricalColumn(np.nan_to_num(value.truth, nan=-1).astype(int), ("False", "True"))
    elif not isinstance(value, CategoricalColumn):
        value = to_categorical(NumericColumn(to_numeric(value, variable.expression)))
    return np.array([*match_levels(factor.levels, value.levels), -1])[value.codes]


def list_dependent_variables(design: Design, names: Collection[str]) -> list[FormulaVariable]:
    """Return the variables in the terms of `design` that use any of the columns `names`."""
    return [v for v in design.formula.variables if not set(names).isdisjoint(v.expression.columns)]


def rebuild_design(design: Design, dataset: Dataset, changed_names: Collection[str]) -> Design:
    """Return `design` on `dataset`, which differs from its own only in the `changed_names`."""
    values = dict(design.values)
    for variable in list_dependent_variables(design, changed_names):
        encoded = values[variable.key] = encode_variable(
            design, variable, dataset.columns.__getitem__
        )
        if variable.key in design.factors and (encoded[design.sample.locate()] < 0).any():
            raise ReportError(
                f"a level of {variable.name} occurs only among the imputed values. Merge it with "
                "another level."
            )
    return replace(design, sample=replace(design.sample, dataset=dataset), values=values)
