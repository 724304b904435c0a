"""A model's columns in coded units, in which each factor runs from −1 to +1."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from reportgen.analysis.effects.predictors import Predictor
from reportgen.arrays import FloatArray
from reportgen.formula.design import Design
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable

_MAX_POWER = 4


@immutable
class CodedColumn:
    """A product of coded variables. Each part has a level's name if its factor has over two."""

    parts: tuple[tuple[FormulaVariable, str], ...]
    values: FloatArray


def find_coded_range(design: Design, predictor: Predictor) -> tuple[float, float]:
    """Return the values of the numeric `predictor` in `design` that are coded −1 and +1.

    They are the extremes, unless those are the rarer axial points of a central composite design.
    """
    values = design.sample.get_numeric_values(predictor.name)
    levels, counts = np.unique(values, return_counts=True)
    inset = 1 if len(levels) == 5 and counts[0] + counts[-1] < counts[1] + counts[-2] else 0
    return float(levels[inset]), float(levels[-1 - inset])


def build_coded_columns(design: Design, predictors: dict[str, Predictor]) -> list[CodedColumn]:
    """Code each term of `design`, whose columns are `predictors`; empty if one is no polynomial."""
    columns = []
    for term in design.formula.terms:
        choices = [list(_iter_coded_parts(design, predictors, v)) for v in term.variables]
        if not all(choices):
            return []
        for factors in product(*choices):
            parts = tuple(part for factor in factors for part in factor.parts)
            columns.append(CodedColumn(parts, np.prod([f.values for f in factors], axis=0)))
    return columns


def _iter_coded_parts(
    design: Design, predictors: dict[str, Predictor], variable: FormulaVariable
) -> Iterator[CodedColumn]:
    """Yield the coded columns of `variable`; none unless it is a factor or a power of a number."""
    if len(variable.expression.columns) != 1:
        return
    predictor = predictors[variable.expression.columns[0]]
    if predictor.is_factor and variable.expression.column:
        codes, last_code = predictor.codes, len(predictor.levels) - 1
        if last_code == 1:
            yield CodedColumn(((variable, ""),), 2.0 * codes - 1)
            return
        for code, level in enumerate(predictor.levels[:-1]):
            yield CodedColumn(((variable, level),), 1.0 * (codes == code) - (codes == last_code))
    elif not predictor.is_factor and variable.key not in design.factors:
        x = design.sample.get_numeric_values(predictor.name)
        values = design.values[variable.key][design.sample.locate()]
        low, high = find_coded_range(design, predictor)
        powers = (p for p in range(1, _MAX_POWER + 1) if np.array_equal(values, x**p))
        if high > low and (power := next(powers, None)):
            yield CodedColumn(((variable, ""),), ((2 * x - low - high) / (high - low)) ** power)
