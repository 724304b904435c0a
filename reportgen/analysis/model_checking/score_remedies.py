"""Recommended config changes for the checks that rest on a model's scores."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.config.schema import Config
from reportgen.diagnostics.checks.score_influence import ScoreInfluence
from reportgen.diagnostics.checks.spline_linearity import SplineLinearity
from reportgen.formula.variables import FormulaVariable

_MIN_SPLINE_VALUES = 6


def build_replacement(variable: FormulaVariable, replacement: str) -> Recommendation:
    """Return the change that writes `replacement` instead of `variable` in the formula."""
    return Recommendation("replace_term", {"term": variable.name_with_coding, "with": replacement})


def recommend_spline(effects: Effects, config: Config) -> Iterator[Recommendation]:
    """Yield a spline for the curved term of `effects`, or its square if `config` names the term."""
    index = effects.diagnostics.get(SplineLinearity).term
    assert index is not None
    (variable,) = effects.model.design.formula.terms[index].variables
    has_many_values = len(np.unique(effects.model.design.values[variable.key])) > _MIN_SPLINE_VALUES
    if has_many_values and find_replaceable_variable(effects, config, index):
        yield build_replacement(variable, f"cr({variable.formula_text}, df=3)")
    elif variable.expression.column:
        yield Recommendation("add_term", f"{variable.formula_text}^2")
    else:
        yield Recommendation("add_term", f"I(({variable.formula_text})^2)")


def recommend_exclusion(effects: Effects, config: Config) -> Iterator[Recommendation]:
    """Yield the `exclude_rows` of `config` with the most influential row of `effects` added."""
    row_number = effects.diagnostics.get(ScoreInfluence).row_number
    yield Recommendation("exclude_rows", sorted({*config.exclude_rows, row_number}))


def find_replaceable_variable(
    effects: Effects, config: Config, term_index: int
) -> FormulaVariable | None:
    """Return the variable of the term at `term_index`, if no other term or key may refer to it."""
    formula = effects.model.design.formula
    (name, *others), variables = (
        formula.terms[term_index].columns,
        formula.terms[term_index].variables,
    )
    if others or len(variables) > 1 or len(formula.terms_by_column[name]) > 1:
        return None
    keeps_terms = config.selection is not None and bool(config.selection.keep)
    return None if config.steps or config.hypotheses or keeps_terms else variables[0]
