"""Inference on one equation of a model that has several, by the method of the whole model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.inference.base import Clustering, Inference
from reportgen.inference.estimands import Estimand, Linearization
from reportgen.inference.estimates import EstimateTable, JointTest
from reportgen.inference.traits import InferenceTraits
from reportgen.models.base import FittedModel
from reportgen.models.categorical.base import EquationModel, HasEquations


@immutable
class InEquation:
    """`estimand`, which is a function of one linear predictor, in the equation of `outcome`."""

    estimand: Estimand
    outcome: str

    def evaluate(self, model: FittedModel) -> Linearization:
        """Return the quantities in `model`, with their Jacobian by all its coefficients."""
        assert isinstance(model, HasEquations)
        equation = model.get_equation(self.outcome)
        linearization = self.estimand.evaluate(equation)
        jacobian = np.zeros((len(linearization.values), len(model.coef)))
        jacobian[:, equation.parent_indices] = linearization.jacobian
        return replace(linearization, jacobian=jacobian)


@immutable
class EquationInference(Inference):
    """Estimates in the equation `model`, by `parent`. A test of terms spans all the equations."""

    model: EquationModel
    parent: Inference

    @classmethod
    def from_parent(cls, parent: Inference, outcome: str) -> Self:
        """Return the inference by `parent` for the equation of `outcome`."""
        assert isinstance(parent.model, HasEquations)
        return cls(parent.model.get_equation(outcome), parent)

    def estimate(self, estimand: Estimand) -> EstimateTable:
        """Return each quantity of `estimand` in this equation."""
        return self.parent.estimate(InEquation(estimand, self.model.outcome))

    def test(self, estimand: Estimand) -> JointTest:
        """Test that every quantity of `estimand` is 0 in this equation."""
        return self.parent.test(InEquation(estimand, self.model.outcome))

    def test_terms(self, groups: Sequence[Collection[int]]) -> list[JointTest]:
        """Test dropping each of `groups` of terms from every equation."""
        return self.parent.test_terms(groups)

    @property
    def overall_test(self) -> JointTest:
        return self.parent.overall_test

    @property
    def coefficients(self) -> EstimateTable:
        return self.parent.coefficients.take(self.model.parent_indices)

    @property
    def vcov(self) -> FloatArray:
        return self.parent.vcov[self.model.parent_indices, self.model.parent_indices]

    def refit(self, modify_design: Callable[[Design], Design]) -> Self:
        """Return this equation of a refit of the whole model, after `modify_design`."""
        return self.from_parent(self.parent.refit(modify_design), self.model.outcome)

    @property
    def unpooled(self) -> Sequence[Inference]:
        if len(members := self.parent.unpooled) == 1:
            return (self,)
        return [self.from_parent(member, self.model.outcome) for member in members]

    @property
    def traits(self) -> InferenceTraits:
        return self.parent.traits

    @property
    def clustering(self) -> Clustering:
        return self.parent.clustering
