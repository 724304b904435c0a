"""Recommended config changes for the checks of a Cox model."""

import re
from collections.abc import Iterator

from reportgen.analysis.effects.engine import Effects
from reportgen.analysis.model_checking.config_change import Recommendation
from reportgen.analysis.model_checking.score_remedies import (
    build_replacement,
    find_replaceable_variable,
)
from reportgen.analysis.survival.periods import choose_split_time
from reportgen.config.schema import Config
from reportgen.data.raw_column import format_number_label
from reportgen.diagnostics.checks.proportional_hazards import ProportionalHazards
from reportgen.formula.design import Design
from reportgen.formula.expressions import Condition, Evaluator
from reportgen.formula.variables import FormulaVariable


def recommend_time_varying_effects(effects: Effects, config: Config) -> Iterator[Recommendation]:
    """Yield strata for the clearest changing term of `effects`, or else a fit for each period.

    A stratified term has no hazard ratio, so that is only for a covariate with levels.
    """
    design = effects.model.design
    trend, *_ = effects.diagnostics.get(ProportionalHazards).changing_terms
    variable = find_replaceable_variable(effects, config, trend.term)
    if variable and _is_covariate_with_levels(effects, variable):
        yield build_replacement(variable, f"strata({variable.formula_text})")
    elif (split_time := choose_split_time(design)) is not None:
        yield Recommendation("compare", dict(_iter_period_formulas(design, config, split_time)))


def _is_covariate_with_levels(effects: Effects, variable: FormulaVariable) -> bool:
    predictor = effects.predictors[variable.expression.columns[0]]
    has_levels = variable.key in effects.model.design.factors or predictor.shape == "binary"
    return has_levels and predictor is not effects.focal_predictor and len(effects.predictors) > 1


def _iter_period_formulas(
    design: Design, config: Config, split_time: float
) -> Iterator[tuple[str, str]]:
    """Yield the name and the formula of a model of the events on each side of `split_time`."""
    response, predictors = design.formula.survival, re.split("[~∼˜]", config.formula, maxsplit=1)[1]
    assert response is not None
    times = ", ".join(v.formula_text for v in (response.start, response.stop) if v)
    event_conditions = [_format_event_condition(design, response.event)] if response.event else []
    for name, operator in (("Early", "<="), ("Late", ">")):
        period = f"{response.stop.formula_text} {operator} {format_number_label(split_time)}"
        event = " and ".join([*event_conditions, period])
        yield name, f"Surv({times}, {event}) ~ {' '.join(predictors.split())}"


def _format_event_condition(design: Design, event: FormulaVariable) -> str:
    value = Evaluator(design.sample.get_column).evaluate(event.expression)
    if isinstance(value, Condition):
        return f"({event.formula_text})"
    label = design.outcomes.event if design.outcomes else "1"
    return f"{event.formula_text} == {label if label.isdigit() else repr(label)}"
