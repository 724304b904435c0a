"""Tests of whether the focal effect differs by a covariate that the model treats as additive."""

import ast
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reportgen.analysis.effects.engine import Effects, cache_on_effects
from reportgen.analysis.effects.refits import refit_effects
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.terms import Term
from reportgen.formula.variables import FormulaVariable
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.inference.likelihood_ratio import LikelihoodRatioInference
from reportgen.inference.registry import build_inference
from reportgen.inference.restricted_fits import RestrictedFitInference
from reportgen.inference.wald import WaldInference

MAX_COVARIATES_TESTED = 10  # each needs a refit
_MAX_ADDED_COLUMNS = 24


@immutable
class ModificationTest:
    """The `test` of the interaction with `covariate`, and its p-value by Bonferroni's method.

    `is_confirmed` is true if that p-value is significant, and `_confirm_interaction` agrees.
    """

    covariate: str
    test: JointTest
    adjusted_p_value: float
    is_confirmed: bool


@cache_on_effects
def run_modification_tests(effects: Effects) -> list[ModificationTest]:
    """Add to the model of `effects` each omitted interaction of its focal predictor, and test it.

    Only the `MAX_COVARIATES_TESTED` strongest covariates are tried, one at a time.
    """
    focal, design = effects.focal_predictor, effects.model.design
    if focal is None or focal.name in effects.absorbed_variables:
        return []
    terms = design.formula.terms
    interacting_names = {name for i in focal.terms for name in terms[i].columns}

    def list_main_terms(name: str) -> list[int]:
        return [i for i in effects.predictors[name].terms if terms[i].columns == (name,)]

    def count_columns(name: str) -> int:
        return sum(len(design.term_coefficients[i]) for i in list_main_terms(name))

    covariates = [
        p.name
        for p in effects.identified_predictors
        if p.name not in interacting_names
        and 0 < count_columns(focal.name) * count_columns(p.name) <= _MAX_ADDED_COLUMNS
    ]
    products = {
        name: [
            Term((*terms[i].variables, *terms[j].variables))
            for i in list_main_terms(focal.name)
            for j in list_main_terms(name)
        ]
        for name in covariates[:MAX_COVARIATES_TESTED]
    }
    tests = {
        name: test
        for name, added_terms in products.items()
        for test in _test_added_terms(effects, added_terms)[:1]
        if np.isfinite(test.p_value)
    }
    results = []
    for name, test in tests.items():
        p_value = min(1.0, len(tests) * test.p_value)
        numbers = [
            terms[i].variables[0]
            for column in (focal.name, name)
            if effects.predictors[column].shape in ("linear", "log")
            for i in list_main_terms(column)[:1]
        ]
        is_confirmed = p_value < effects.model.options.alpha and _confirm_interaction(
            effects, products[name], numbers, len(tests)
        )
        results.append(ModificationTest(name, test, p_value, is_confirmed))
    return results


def _confirm_interaction(
    effects: Effects, products: Sequence[Term], numbers: Sequence[FormulaVariable], test_count: int
) -> bool:
    """Return whether `products`, one of `test_count` interactions tested, survive two objections.

    An omitted curve can pass for an interaction, so the squares of `numbers` join the model of
    `effects`. In a small sample, a robust Wald test or a likelihood ratio rejects too often, so the
    classical Wald test must reject too.
    """
    tests = _test_added_terms(effects, products, numbers)
    return not any(test_count * test.p_value >= effects.model.options.alpha for test in tests)


def _test_added_terms(
    effects: Effects, added_terms: Sequence[Term], squared: Sequence[FormulaVariable] = ()
) -> list[JointTest]:
    """Test `added_terms` in a refit of `effects` with them and the squares of `squared`.

    Return the report's kind of test and then the classical Wald test, if the first is a likelihood
    ratio, or is robust and has no weights. Return no test if the refit fails.
    """

    def add_terms(design: Design) -> Design:
        for variable in squared:
            design = _add_square(design, variable)
        terms = (*design.formula.terms, *added_terms)
        return replace(design, formula=replace(design.formula, terms=terms))

    try:
        if effects.model.options.bootstrap:
            # Resampling is slow, so sandwich errors first rule out what is far from significant.
            model = effects.model.refit(add_terms(effects.model.design))
            screen = build_inference(replace(model, options=model.options.without_bootstrap()))
            indices = list(range(len(model.design.formula.terms)))[-len(added_terms) :]
            if (tests := screen.test_terms([indices]))[0].p_value > 2 * model.options.alpha:
                return tests
        inference = refit_effects(effects, add_terms).inference
        model, methods = inference.model, [inference]
        if model.is_exact:
            return []
        is_robust = model.options.cov_type.is_robust and model.design.weights is None
        if is_robust or isinstance(inference, LikelihoodRatioInference | RestrictedFitInference):
            methods.append(WaldInference(model))
        indices = list(range(len(model.design.formula.terms)))[-len(added_terms) :]
        return [method.test_terms([indices])[0] for method in methods]
    except ReportError:
        return []


def _add_square(design: Design, variable: FormulaVariable) -> Design:
    """Return `design` with a term for the square of the numeric `variable`."""
    node = ast.BinOp(variable.expression.node, ast.Pow(), ast.Constant(2))
    square = FormulaVariable(f"{variable.name}^2", replace(variable.expression, node=node))
    formula = replace(design.formula, terms=(*design.formula.terms, Term((square,))))
    values = {**design.values, square.key: design.values[variable.key] ** 2.0}
    return replace(design, formula=formula, values=values)
