"""Joint tests of a model's variables and interactions, and which of them the data identify."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property

import numpy as np

from reportgen.analysis.effects.grid import ReferenceGrid
from reportgen.analysis.effects.grid_hypotheses import build_effect_rows
from reportgen.analysis.effects.nesting import (
    find_equivalent_factors,
    mark_nested_predictors,
    remove_outer_variables,
)
from reportgen.analysis.effects.predictors import Predictor, build_predictors
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.term_tests import TermTests
from reportgen.immutable import immutable
from reportgen.inference.base import Inference
from reportgen.inference.estimands import LinearCombinations
from reportgen.inference.estimates import JointTest
from reportgen.models.base import FittedModel
from reportgen.models.capabilities import HasAbsorbedEffects, HasVarianceParameters


@immutable
class VariableTests:
    """The predictors of a fitted model, with their lazily computed tests.

    `configured_values` holds the `variables.<name>.at` settings, by variable name.
    """

    diagnostics: Diagnostics
    configured_values: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def model(self) -> FittedModel:
        return self.diagnostics.model

    @property
    def inference(self) -> Inference:
        return self.diagnostics.inference

    @cached_property
    def predictors(self) -> dict[str, Predictor]:
        predictors = build_predictors(self.model.design, self.configured_values)
        return mark_nested_predictors(self.model, predictors)

    @cached_property
    def grid(self) -> ReferenceGrid:
        return ReferenceGrid(self.model, self.predictors)

    @cached_property
    def drop_tests(self) -> dict[str, JointTest]:
        """For each variable, the joint test of all terms that contain it."""
        terms = self.model.design.formula.terms_by_column
        tests = self.inference.test_terms(list(terms.values()))
        return dict(zip(terms, tests, strict=True))

    @cached_property
    def variable_tests(self) -> dict[str, JointTest]:
        """For each variable, the test that it has no effect.

        That is its `drop_tests` entry, unless a factor is nested in it.
        """
        tests = {name: self.inference.test(rows) for name, rows in self.outer_hypotheses.items()}
        return self.drop_tests | tests

    @cached_property
    def outer_hypotheses(self) -> dict[str, LinearCombinations]:
        """For each variable in which a factor is nested, its effects averaged within the nests.

        Dropping its terms would test either nothing or the inner factor as well. A variable that
        another only relabels is left out, because the effect could be that of either.
        """
        names = {name for p in self.predictors.values() for name in p.outer_variables}
        outer = [p for p in self.predictors.values() if p.name in names]
        names.difference_update(*find_equivalent_factors(outer))
        hypotheses = {}
        for name in (p.name for p in outer if p.name in names):
            effects = dict.fromkeys([(name,), *(n for n in self._effect_names if name in n)])
            rows = np.vstack([build_effect_rows(self.grid, effect) for effect in effects])
            if len(rows) and self.model.linear_map.is_estimable(rows).all():
                hypotheses[name] = LinearCombinations(rows)
        return hypotheses

    @cached_property
    def _effect_names(self) -> list[tuple[str, ...]]:
        """The variables of each main effect and interaction. `a:b` is `b` if b is nested in a."""
        effects: dict[frozenset[str], tuple[str, ...]] = {}
        for term in self.model.design.formula.terms:
            names = remove_outer_variables(term.columns, self.predictors)
            effects.setdefault(frozenset(names), names)
        return list(effects.values())

    @cached_property
    def absorbed_variables(self) -> frozenset[str]:
        """The variables that lie in the span of the absorbed factors, whatever their terms."""
        if not isinstance(model := self.model, HasAbsorbedEffects):
            return frozenset()

        def is_absorbed(p: Predictor) -> bool:
            if all(len(model.design.formula.terms[i].columns) == 1 for i in p.terms):
                term_coefficients = model.design.term_coefficients
                return all(
                    c in model.parameters.absorbed_indices
                    for i in p.terms
                    for c in term_coefficients[i]
                )
            if p.is_factor:
                # A random value per level is absorbed only if every level's indicator is.
                return model.is_absorbed(np.random.default_rng(0).random(len(p.levels))[p.codes])
            return model.is_absorbed(model.design.sample.get_numeric_values(p.name))

        return frozenset(p.name for p in self.predictors.values() if is_absorbed(p))

    @property
    def partly_absorbed_variables(self) -> list[str]:
        """Variables with only some columns absorbed, such as age beside its square in a panel."""
        design = self.model.design
        terms = (
            design.formula.terms[design.get_model_column(i).term]
            for i in self.model.parameters.absorbed_indices
        )
        names = dict.fromkeys(term.columns[0] for term in terms if len(term.columns) == 1)
        return [name for name in names if name not in self.absorbed_variables]

    @cached_property
    def identified_predictors(self) -> list[Predictor]:
        """Predictors that can vary with the others fixed, by decreasing deviance increase."""
        tests, mixture_terms = self.variable_tests, set(self.model.parameters.mixture_terms)
        estimable = (
            p
            for p in self.predictors.values()
            if tests[p.name].df and mixture_terms.isdisjoint(p.terms)
        )
        estimable = (p for p in estimable if p.name not in self.absorbed_variables)
        return sorted(estimable, key=lambda p: -float(f"{tests[p.name].deviance_increase:.9g}"))

    @cached_property
    def effect_tests(self) -> dict[tuple[str, ...], JointTest]:
        """The test of each main effect and interaction, averaged over the other variables.

        These are Type III tests with numeric variables at their means, as in emmeans' joint_tests.
        """
        terms = self.model.design.formula.terms
        terms_by_variables: dict[frozenset[str], list[int]] = {}
        for i, term in enumerate(terms):
            terms_by_variables.setdefault(frozenset(term.columns), []).append(i)

        formula_term_keys = {frozenset[str](), *(term.keys for term in terms)}

        def is_self_contained(names: frozenset[str]) -> bool:
            """Return whether the terms of exactly `names` represent this effect and no other."""
            if not self.outer_hypotheses.keys().isdisjoint(names):
                return False
            # Without the term x, dropping x:g tests that the slopes are 0, not that they are equal.
            return self.find_terms_containing(names) == terms_by_variables[names] and all(
                len(variable.expression.columns) == 1
                and terms[i].keys - {variable.key} in formula_term_keys
                for i in terms_by_variables[names]
                for variable in terms[i].variables
            )

        self_contained = list(filter(is_self_contained, terms_by_variables))
        term_groups = [terms_by_variables[names] for names in self_contained]
        group_tests = self.inference.test_terms(term_groups)
        tests = dict(zip(self_contained, group_tests, strict=True))
        return {
            names: self._match_term_test(tests.get(frozenset(names)) or self._test_on_grid(names))
            for names in self._effect_names
        }

    def find_terms_containing(self, names: Iterable[str]) -> list[int]:
        """Return the indices of the terms that contain all of the variables in `names`."""
        return sorted(set.intersection(*(set(self.predictors[name].terms) for name in names)))

    def _test_on_grid(self, names: tuple[str, ...]) -> JointTest:
        """Test that all differences over a grid of the variables in `names` are zero."""
        return self.inference.test(LinearCombinations(build_effect_rows(self.grid, names)))

    def _match_term_test(self, test: JointTest) -> JointTest:
        """Return the test of the same hypothesis in the table of terms, or else `test` itself.

        Satterthwaite's df depend slightly on how a hypothesis is written, and a report has one
        p-value for each.
        """
        if test.df < 2 or not isinstance(self.model, HasVarianceParameters):
            return test
        term_tests = self.diagnostics.get(TermTests).tests
        same_tests = (
            other
            for other in term_tests
            if other.df == test.df
            and np.isclose(other.statistic, test.statistic, rtol=1e-6, atol=0)
        )
        return next(same_tests, test)
