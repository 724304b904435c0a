"""Resolution of the `mediators` key to a formula for each mediator."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from reportgen.config.schema import Config
from reportgen.errors import ReportError, attach_config_key
from reportgen.formula.names import NameResolver
from reportgen.formula.parsing import parse_formula
from reportgen.formula.terms import Formula
from reportgen.formula.variables import FormulaVariable

MAX_MEDIATORS = 10


def resolve_mediator_formulas(
    config: Config, names: NameResolver, formula: Formula, reserved: Collection[str]
) -> tuple[Formula, ...]:
    """Return the formula of each item of `config.mediators`, whose columns are in `names`.

    A plain name gets the terms of the outcome's `formula` that hold no mediator. A `.` does not
    expand to the `reserved` columns.
    """
    with attach_config_key("mediators"):
        if config.focal_predictor is None:
            raise ReportError(
                "`mediators` needs `focal_predictor`. Add that key, with the predictor whose "
                "effect passes through them."
            )
        if len(config.mediators) > MAX_MEDIATORS:
            raise ReportError(f"the limit is {MAX_MEDIATORS} mediators. Remove some.")
        reserved = {*reserved, *formula.response.expression.columns}
        items = [_parse_item(text, names, formula, reserved) for text in config.mediators]
        responses = [item.response if isinstance(item, Formula) else item for item in items]
        columns = {name for response in responses for name in response.expression.columns}
        terms = tuple(term for term in formula.terms if columns.isdisjoint(term.columns))
        default = replace(formula, terms=terms, offsets=(), notices=())
        formulas = [
            item if isinstance(item, Formula) else replace(default, response=item) for item in items
        ]
        if formula.absorbed:
            formulas = [replace(f, absorbed=formula.absorbed, intercept=False) for f in formulas]
        _check_order(formulas, formula)
    return tuple(formulas)


def _parse_item(
    text: str, names: NameResolver, outcome: Formula, reserved: Collection[str]
) -> Formula | FormulaVariable:
    """Parse `text` as a formula, or else return the variable of `outcome` that it names."""
    if "~" in text and not names.has_name(text):
        formula = parse_formula(text, names, reserved)
        absorbed_keys = {term.keys for term in formula.absorbed}
        if formula.random or formula.offsets or absorbed_keys - {t.keys for t in outcome.absorbed}:
            raise ReportError(
                f"the formula of {formula.response.name} can have no random term, offset or "
                "absorbed factor of its own. Remove that part."
            )
        return formula
    if written := [variable for variable in outcome.variables if variable.name == text]:
        return written[0]
    name = names.resolve_setting(text)
    if not (variables := [v for v in outcome.variables if name in v.expression.columns]):
        raise ReportError(
            f'the mediator "{name}" is not a predictor in the formula. Add it there, as in '
            f"{outcome.response.name} ~ ... + {name}."
        )
    return variables[0]


def _check_order(formulas: Sequence[Formula], outcome: Formula) -> None:
    """Raise a ReportError unless each mediator's model uses no later mediator, nor the outcome."""
    for i, formula in enumerate(formulas):
        name, mediator_columns = formula.response.name, set(formula.response.expression.columns)
        later = [other.response for other in (*formulas[i + 1 :], outcome)]
        if mediator_columns.intersection(c for v in later for c in v.expression.columns):
            raise ReportError(f"{name} is listed twice, or is the response. Remove it.")
        for variable in later:
            if not set(variable.expression.columns).isdisjoint(formula.predictor_columns):
                raise ReportError(
                    f"the formula of {name} uses {variable.name}, which comes after it. List the "
                    "mediators in their causal order, and use only earlier ones as predictors."
                )
        if not any(
            mediator_columns & set(f.predictor_columns) for f in (*formulas[i + 1 :], outcome)
        ):
            raise ReportError(
                f"the mediator {name} predicts neither {outcome.response.name} nor a later "
                "mediator. Add it to the formula."
            )
