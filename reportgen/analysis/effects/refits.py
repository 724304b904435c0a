"""Refits of the reported model with other terms, under the same method of inference."""

from collections.abc import Callable
from dataclasses import replace

from reportgen.analysis.effects.engine import Effects, cache_on_effects
from reportgen.diagnostics.base import Diagnostics
from reportgen.formula.design import Design
from reportgen.formula.terms import Term
from reportgen.formula.variables import FormulaVariable


def refit_effects(effects: Effects, modify_design: Callable[[Design], Design]) -> Effects:
    """Return the effects of the model of `effects`, refitted to its design after `modify_design`.

    Raises:
        ReportError: If that model cannot be fitted, or has no standard errors.
    """
    inference = effects.inference.refit(modify_design)
    _ = inference.coefficients
    return Effects(Diagnostics(inference))


def fit_unadjusted(effects: Effects, source: str | FormulaVariable) -> Effects:
    """Return the effects of a fit of the column or expression `source` alone.

    The fit keeps the rows, family, weights, offset, method of inference, and absorbed or random
    effects of `effects`, and any constant that its design spans. Each is made only once.

    Raises:
        ReportError: If that model cannot be fitted.
    """
    design = effects.model.design
    terms: dict[frozenset[str], Term] = {}
    for term in design.formula.terms:
        if isinstance(source, str):
            variables = tuple(v for v in term.variables if v.expression.columns == (source,))
        else:
            variables = tuple(v for v in term.variables if v.key == source.key)
        if variables:
            terms.setdefault(Term(variables).keys, Term(variables))
    if list(terms) == [term.keys for term in design.formula.terms]:
        return effects
    fits, key = _get_unadjusted_fits(effects), tuple(terms)
    if key not in fits:
        intercept = design.to_sum_coding().formula.intercept
        formula = replace(design.formula, terms=tuple(terms.values()), intercept=intercept)
        fits[key] = refit_effects(effects, lambda original: replace(original, formula=formula))
    return fits[key]


@cache_on_effects
def _get_unadjusted_fits(_: Effects) -> dict[tuple[frozenset[str], ...], Effects]:
    return {}
