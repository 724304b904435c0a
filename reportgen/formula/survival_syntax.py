"""The syntax of a survival model: Surv() as the response, and strata() among the terms."""

import ast

from reportgen.errors import ReportError
from reportgen.formula.variables import FormulaVariable, parse_variable
from reportgen.immutable import immutable

_USAGE = "Write Surv(time, event), Surv(start, stop, event) or Surv(time, status == 2)."
_ARGUMENT_NAMES = ("time", "time2", "event")  # as in R's survival package


@immutable
class SurvivalResponse:
    """The arguments of Surv(). Without `event`, every row ends in an event."""

    stop: FormulaVariable
    event: FormulaVariable | None = None
    start: FormulaVariable | None = None

    @property
    def time_columns(self) -> tuple[str, ...]:
        return tuple(name for v in (self.start, self.stop) if v for name in v.expression.columns)

    @property
    def outcome_columns(self) -> set[str]:
        """The columns that hold the outcome itself, and so cannot be predictors."""
        arguments = (v.expression.columns for v in (self.stop, self.event) if v)
        return {columns[0] for columns in arguments if len(columns) == 1}


def parse_survival_response(response: FormulaVariable) -> SurvivalResponse | None:
    """Return the arguments of `response`, or None if it is not a call of Surv()."""
    node = response.expression.node
    if not (isinstance(node, ast.Call) and ast.unparse(node.func) == "Surv"):
        return None
    keywords = {keyword.arg: keyword.value for keyword in node.keywords}
    if unknown := [name for name in keywords if name not in _ARGUMENT_NAMES]:
        raise ReportError(
            f'Surv() has no argument "{unknown[0]}", and takes only right-censored times. {_USAGE}'
        )
    positional = iter(node.args)
    named = [keywords.get(name) or next(positional, None) for name in _ARGUMENT_NAMES]
    if named[0] is None or next(positional, None):
        raise ReportError(f"{response.name} needs a time and an event. {_USAGE}")
    names = response.expression.names
    variables = [parse_variable(ast.unparse(argument), names) for argument in named if argument]
    if len(variables) == 3:
        start, stop, event = variables
        return SurvivalResponse(stop, event, start)
    return SurvivalResponse(*variables)


def parse_strata(variable: FormulaVariable) -> list[FormulaVariable]:
    """Return the arguments of `variable` if it is a call of strata(), and otherwise none."""
    node = variable.expression.node
    if not (isinstance(node, ast.Call) and ast.unparse(node.func) == "strata"):
        return []
    if node.keywords:
        raise ReportError("strata() takes only columns or conditions, as in strata(site, sex).")
    return [parse_variable(ast.unparse(item), variable.expression.names) for item in node.args]
