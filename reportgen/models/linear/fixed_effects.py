"""Least squares with absorbed factors, whose levels are fitted but get no coefficients.

The basis spans the demeaned columns. So it has no constant, and every test of terms is adjusted for
the factors. The degrees of freedom are counted as fixest counts them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from reportgen.arrays import FloatArray
from reportgen.formula.design import Design
from reportgen.immutable import immutable
from reportgen.models.base import Engine
from reportgen.models.fit_statistics import NullModel
from reportgen.models.linear.model import LinearModel
from reportgen.models.parameters import ParameterIndex
from reportgen.models.within import (
    WithinBasis,
    WithinModel,
    check_within_basis,
    prepare_within_basis,
)


@immutable
class FixedEffectsModel(WithinModel, LinearModel):
    """A least-squares fit within the levels of the absorbed factors."""

    basis: WithinBasis

    @classmethod
    def build_basis(cls, design: Design, companions: Sequence[Design]) -> WithinBasis:
        """Return the basis of `design` after demeaning, with `companions` reduced alongside."""
        basis = prepare_within_basis(design, companions)
        check_within_basis(basis, needs_varying_response=True)
        return basis

    @cached_property
    def parameters(self) -> ParameterIndex:
        return self.add_absorbed_effects(super().parameters)

    @property
    def engine(self) -> Engine:
        return self.describe_demeaning(super().engine)

    def describe_demeaning(self, engine: Engine) -> Engine:
        """Return `engine`, with a first sentence on how the absorbed effects were removed."""
        demeaning = (
            f"The absorbed effects were first taken out of every column, {self.demeaning_method}."
        )
        return replace(engine, description=f"{demeaning} {engine.description}")

    @cached_property
    def null_model(self) -> NullModel:
        y, weights = self.design.y_minus_offset, self.design.weights
        squares = (y - np.average(y, weights=weights)) ** 2
        sst = float(squares.sum() if weights is None else squares @ weights)
        return replace(super().null_model, sst=sst, within_ss=self.ssr + self.sse)

    @property
    def absorbed_leverage(self) -> FloatArray:
        if self.leverage_unavailable_reason:
            return np.full(self.n, np.nan)
        return self.basis.fixed_effect.leverage

    def get_export_columns(self) -> tuple[FloatArray, FloatArray]:
        """Return the demeaned response and design matrix."""
        return self.basis.within.response, self.basis.source.get_columns(slice(0, self.n)).T
