"""The analysis of deviance: each term's sequential deviance and its adjusted test."""

from functools import cached_property
from typing import Self

import numpy as np

from reportgen.config.schema import AdjustedSS
from reportgen.diagnostics.base import Diagnostics
from reportgen.diagnostics.sums_of_squares import (
    choose_ss_type,
    compute_adjusted_directions,
    get_adjustment_sets,
)
from reportgen.immutable import immutable
from reportgen.inference.estimates import JointTest
from reportgen.inference.likelihood_ratio import (
    can_refit_submodels,
    compute_likelihood_ratio,
    list_submodel_columns,
)
from reportgen.inference.wald import WaldInference
from reportgen.models.glm.base import HasDeviance


@immutable
class DevianceRow:
    """A term's adjusted test, and its sequential df and deviance."""

    test: JointTest
    seq_df: int
    seq_deviance: float


@immutable
class DevianceAnalysis:
    """The analysis of deviance of a generalised linear model."""

    model: HasDeviance
    inference: WaldInference

    @classmethod
    def from_diagnostics(cls, diagnostics: Diagnostics) -> Self | None:
        """Return the analysis, if the model of `diagnostics` has a deviance."""
        model, inference = diagnostics.model, diagnostics.inference
        if not inference.traits.has_decomposition:
            return None
        if isinstance(model, HasDeviance) and isinstance(inference, WaldInference):
            return cls(model, inference)
        return None

    @cached_property
    def ss_type(self) -> AdjustedSS:
        return choose_ss_type(self.model)

    @property
    def can_refit(self) -> bool:
        return can_refit_submodels(self.model)

    @property
    def uses_likelihood_ratio(self) -> bool:
        return self.can_refit and not self.inference.traits.covariance_name

    @cached_property
    def terms(self) -> tuple[DevianceRow, ...]:
        model, rows = self.model, []
        independent_columns = set(model.span_basis.span.columns)
        groups = model.design.coding.term_columns
        if self.can_refit:
            model.prefit_submodels(
                list_submodel_columns(model, range(i)) for i in range(len(groups))
            )
        for i, group in enumerate(groups):
            reduction = np.nan
            if (df := len(independent_columns.intersection(group))) and self.can_refit:
                reduced_columns = list_submodel_columns(model, range(i))
                full_columns = list_submodel_columns(model, range(i + 1))
                test = compute_likelihood_ratio(model, reduced_columns, full_columns)
                reduction = test.deviance_increase if test.df > 0 else np.nan
            untested = JointTest(0, self.inference.covariance.df)
            rows.append(DevianceRow(self._adjusted_tests.get(i, untested), df, reduction))
        return tuple(rows)

    @cached_property
    def _adjusted_tests(self) -> dict[int, JointTest]:
        model = self.model
        if not self.uses_likelihood_ratio:
            return {
                i: self.inference.test_directions([i], directions)
                for i, directions in compute_adjusted_directions(model, self.ss_type).items()
            }
        groups, adjusting_terms = get_adjustment_sets(model, self.ss_type)
        constant = model.linear_map.submodel_constant
        submodels = {
            i: [*constant, *(column for j in other_terms for column in groups[j])]
            for i, other_terms in adjusting_terms.items()
        }
        model.prefit_submodels(submodels.values())
        return {
            i: compute_likelihood_ratio(model, columns, [*columns, *groups[i]])
            for i, columns in submodels.items()
        }
