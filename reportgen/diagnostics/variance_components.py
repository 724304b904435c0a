"""The variance components of a mixed model: their intervals, their tests, and the null model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Self

import numpy as np

from reportgen.diagnostics.base import Diagnostics
from reportgen.errors import ReportError
from reportgen.formula.design import Design
from reportgen.formula.terms import RandomTerm, Term
from reportgen.immutable import immutable
from reportgen.inference.estimates import compute_critical_value
from reportgen.inference.random_term_tests import BoundaryTest, compare_random_submodel
from reportgen.models.random_effects import HasRandomEffects, RandomEffects

# A Wald interval with a larger standard error on the log or Fisher scale is uninformative.
_MAX_TRANSFORMED_ERROR = 2.0


@immutable
class Bounded:
    """An estimate and its confidence limits, which are NaN at or near the boundary."""

    estimate: float
    low: float = np.nan
    high: float = np.nan


@immutable
class Component:
    """The SD of the effect at `index` in a random term's `effects`."""

    effects: RandomEffects
    index: int
    sd: Bounded

    @property
    def name(self) -> str:
        return self.effects.design.effect_names[self.index]


@immutable
class Correlation:
    """The correlation of the two effects at `indices` in a random term's `effects`."""

    effects: RandomEffects
    indices: tuple[int, int]
    r: Bounded


@immutable
class VarianceComponents:
    """The SDs and correlations, with Wald limits on the log and Fisher scales, as nlme gives."""

    components: Sequence[Component]
    correlations: Sequence[Correlation]
    residual_sd: Bounded | None

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Compute the intervals, if the model of `diagnostics` has random effects."""
        model = diagnostics.model
        if not isinstance(model, HasRandomEffects):
            return None
        z = float(compute_critical_value(model.options.alpha, None))
        components, correlations = [], []
        for effects in model.random_effects:
            for i, variance in enumerate(effects.covariance.diagonal()):
                sd = _bound_sd(variance, effects.covariance_vcov[i, i, i, i], z)
                components.append(Component(effects, i, sd))
            if effects.design.term.is_correlated:
                for pair in combinations(range(len(effects.covariance)), 2):
                    correlations.append(Correlation(effects, pair, _bound_r(effects, *pair, z)))
        residual_sd = None
        if "s" in model.fit_statistics:
            residual_sd = _bound_sd(model.dispersion, model.dispersion_variance, z)
        return cls(components, correlations, residual_sd)


def _bound_sd(variance: float, sampling_variance: float, z: float) -> Bounded:
    sd = float(np.sqrt(variance))
    if not 0 < sampling_variance < (2 * variance * _MAX_TRANSFORMED_ERROR) ** 2:
        return Bounded(sd)
    factor = float(np.exp(z * np.sqrt(sampling_variance) / (2 * variance)))
    return Bounded(sd, sd / factor, sd * factor)


def _bound_r(effects: RandomEffects, i: int, j: int, z: float) -> Bounded:
    r, covariance = float(effects.correlations[i, j]), effects.covariance
    if effects.is_singular:
        return Bounded(r)
    gradient = np.zeros_like(covariance)
    gradient[i, j] = 1 / (effects.sds[i] * effects.sds[j])
    gradient[[i, j], [i, j]] = -r / (2 * covariance.diagonal()[[i, j]])
    variance = np.einsum("ij,ijkl,kl", gradient, effects.covariance_vcov, gradient)
    if not 0 < variance < ((1 - r**2) * _MAX_TRANSFORMED_ERROR) ** 2:
        return Bounded(r)
    margin = z * np.sqrt(variance) / (1 - r**2)
    return Bounded(r, *np.tanh(np.arctanh(r) + np.array([-margin, margin])).tolist())


@immutable
class RandomTermTest:
    """The test of one random `slope` of `term` or, if that is None, of the whole term."""

    term: RandomTerm
    slope: Term | None
    test: BoundaryTest


@immutable
class RandomTermTests:
    """A likelihood-ratio test of each random term, and of each slope that can leave its term."""

    tests: Sequence[RandomTermTest]

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Refit without each part, if the model of `diagnostics` has random effects."""
        model = diagnostics.model
        if not isinstance(model, HasRandomEffects):
            return None
        return cls(
            [
                RandomTermTest(term, slope, compare_random_submodel(model, design))
                for term, slope, design in _iter_submodels(model.design)
            ]
        )


def _iter_submodels(design: Design) -> Iterator[tuple[RandomTerm, Term | None, Design]]:
    terms = design.formula.random
    for i, term in enumerate(terms):
        before, after = terms[:i], terms[i + 1 :]
        yield term, None, design.with_random_terms((*before, *after))
        for slope in term.terms:
            others = tuple(other for other in term.terms if other is not slope)
            if (others or term.intercept) and not any(o.contains_term(slope) for o in others):
                reduced = replace(term, terms=others)
                yield term, slope, design.with_random_terms((*before, reduced, *after))


@immutable
class InterceptOnlyFit:
    """The null model: a constant, and a random intercept for each grouping."""

    model: HasRandomEffects

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Fit it; None if the model of `diagnostics` is not mixed, or is already that model."""
        model = diagnostics.model
        if not isinstance(model, HasRandomEffects):
            return None
        formula = model.design.formula
        random = tuple(
            {term.group.keys: RandomTerm(term.group) for term in formula.random}.values()
        )
        if not formula.terms and random == formula.random:
            return None
        null_formula = replace(formula, terms=(), intercept=True, random=random)
        try:
            return cls(model.refit(replace(model.design, formula=null_formula)))
        except ReportError:
            return None

    def get_sd(self, component: Component) -> float:
        """Return the null model's SD for the full model's `component`; NaN for a slope."""
        term = component.effects.design.term
        if component.index or not term.intercept:
            return np.nan
        sds = {e.design.term.group.keys: float(e.sds[0]) for e in self.model.random_effects}
        return sds[term.group.keys]
